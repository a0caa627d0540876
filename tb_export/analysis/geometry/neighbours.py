"""Exact nearest neighbours: of one query over the whole run, and of many queries in blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tb_export.analysis.columns import Where, token_codes, tokens_where
from tb_export.analysis.contexts import context_table
from tb_export.analysis.finding import token_indices
from tb_export.analysis.vectors.reading import Reader, blocks, inverse_norms, mean_of
from tb_export.analysis.vectors.spaces import Space, check_choice
from tb_export.base.arrays import Flags, Floats, Ints
from tb_export.base.sampling import spread
from tb_export.errors import RunError
from tb_export.options.geometry import Metric, SpaceName
from tb_export.schema.layers import Layer
from tb_export.store.reader import Store

Tokens = int | Sequence[int] | Ints

# The quick pass over all tokens rounds, so this many more than were asked for are measured again in float64.
_SPARE = 100


@dataclass(frozen=True)
class Search:
    """The query is mean(index) − mean(minus) + mean(plus). Its own tokens are never listed.

    A mean leaves out massive tokens, unless it has no others.
    """

    index: Tokens
    minus: Tokens = ()
    plus: Tokens = ()
    k: int = 10
    metric: Metric = "cosine"
    space: SpaceName = "raw"
    where: Where = field(default_factory=dict)
    other: Sequence[str] = ()


def neighbours_table(store: Store, search: Search, layer: Layer | str) -> pa.Table:
    """At one layer, or at "all" of them."""
    check_choice("metric", search.metric, Metric)
    terms = [token_indices(store, term) for term in (search.index, search.minus, search.plus)]
    if search.k < 1 or not len(terms[0]):
        raise RunError("Give at least one token as the query, and ask for at least one neighbour.")
    own = np.concatenate(terms)
    allowed = tokens_where(store, search.where)
    allowed[own] = False
    for name in [search.other] if isinstance(search.other, str) else search.other:
        value = token_codes(store, name)[0]
        allowed &= ~np.isin(value, value[own])

    layers = store.layers if layer == "all" else [store.layer(layer)]
    found = [_nearest(Space(store, one, search.space), terms, allowed, search) for one in layers]
    index, distance = (np.concatenate(part) for part in zip(*found, strict=True))
    count = len(index) // len(layers)
    table = context_table(store, index)
    columns = {name: table[name] for name in ("index", "token", "row")} | {"distance": distance}
    columns["layer"] = pa.array([str(one) for one in layers for _ in range(count)], pa.string())
    columns["rank"] = np.tile(np.arange(1, count + 1), len(layers))
    return pa.table(columns | {name: table[name] for name in table.column_names})


def _nearest(space: Space, terms: list[Ints], allowed: Flags, search: Search) -> tuple[Ints, Floats]:
    first, minus, plus = (mean_of(space.read, space.store.without_outliers(term)) if len(term) else 0 for term in terms)
    query = np.asarray(first, np.float64) - minus + plus
    dots = space.dot(query[None])[:, 0]
    rough = -dots / space.norms.clip(1e-30) if search.metric == "cosine" else space.norms**2 - 2 * dots
    index = np.flatnonzero(allowed)
    if len(index) > search.k + _SPARE:
        index = np.sort(index[np.argpartition(rough[index], search.k + _SPARE)[: search.k + _SPARE]])
    vectors = space.read(index).astype(np.float64)
    if search.metric == "cosine":
        distance = (1 - np.vecdot(vectors, query) * inverse_norms(vectors) * inverse_norms(query[None])).clip(0)
    else:
        distance = np.linalg.norm(vectors - query, axis=1)
    order = np.argsort(distance, kind="stable")[: search.k]
    return index[order], distance[order]


def nearest_in_blocks(read: Reader, queries: Ints, candidates: Ints, k: int) -> Ints:
    """(query, k): the candidates with the largest dot dots, best first. A query is not its own neighbour.

    Give a reader of unit vectors for cosine. There must be more than `k` candidates, or `k` if no query is among them.
    """
    vectors = read(queries)
    best = np.zeros((len(queries), k), np.int64)
    scores = np.full((len(queries), k), -np.inf, np.float32)
    query_of = np.full(max(queries.max(), candidates.max()) + 1, -1, np.int32)
    query_of[queries] = np.arange(len(queries))
    # Of equally near candidates the first seen stays, so an order that favours no part of the corpus keeps ties fair.
    for block in blocks(candidates[spread(len(candidates))], 1024):
        dots = vectors @ read(block).T
        itself = np.flatnonzero(query_of[block] >= 0)
        dots[query_of[block[itself]], itself] = -np.inf
        # After the first blocks, few queries find anything better than what they have.
        improving = np.flatnonzero(dots.max(1) > scores[:, -1])
        dots = dots[improving]
        while len(improving):
            column = dots.argmax(1)
            score = dots[np.arange(len(improving)), column]
            better = score > scores[improving, -1]
            improving, column = improving[better], column[better]
            dots = dots if better.all() else dots[better]
            dots[np.arange(len(improving)), column] = -np.inf
            best[improving, -1], scores[improving, -1] = block[column], score[better]
            order = np.argsort(-scores[improving], 1, kind="stable")
            best[improving], scores[improving] = (
                np.take_along_axis(part[improving], order, 1) for part in (best, scores)
            )
    return best
