"""Exact nearest neighbours: of one query over the whole run, and of many queries in blocks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from tb_export.analysis.columns import Where, token_codes, tokens_where
from tb_export.analysis.finding import token_indices
from tb_export.analysis.geometry.points import point_table, points_with, run_of
from tb_export.analysis.vectors.reading import Reader, blocks, inverse_norms, mean_of
from tb_export.analysis.vectors.spaces import Space, check_choice
from tb_export.base.arrays import Flags, Floats, Ints
from tb_export.base.sampling import spread
from tb_export.errors import RunError
from tb_export.options.geometry import Metric, SpaceName
from tb_export.schema.columns import Role, has_role
from tb_export.schema.layers import Layer
from tb_export.store.reader import Store

Tokens = int | Sequence[int] | Ints
Vector = Sequence[float] | Floats

# The quick pass over all tokens rounds, so this many more than were asked for are measured again in float64.
_SPARE = 100


@dataclass(frozen=True)
class Search:
    """The query is a vector or the mean of some tokens, − mean(minus) + mean(plus). Its own tokens are never listed.

    A mean leaves out massive tokens, unless it has no others.
    """

    query: Tokens | Vector
    minus: Tokens = ()
    plus: Tokens = ()
    k: int = 10
    metric: Metric = "cosine"
    space: SpaceName = "raw"
    where: Where = field(default_factory=dict)
    other: Sequence[str] = ()
    source: Store | None = None  # the run that has the query's tokens, if that is not the one searched


def is_vector(query: Tokens | Vector) -> bool:
    array = np.asarray(query)
    return array.dtype.kind == "f" and array.size > 0


def neighbours_table(points: Store, search: Search, layer: Layer | str | None) -> pa.Table:
    """At one layer, by default the last, or at "all" of them."""
    check_choice("metric", search.metric, Metric)
    if search.k < 1 or not np.size(search.query):
        raise RunError("Give at least one token as the query, and ask for at least one neighbour.")
    allowed = _candidates(points, search)
    layers = points.layers if layer == "all" else [points.layer(points.layers[-1] if layer is None else layer)]
    found = [_nearest(Space(points, one, search.space), allowed, search) for one in layers]
    index, distance = (np.concatenate(part) for part in zip(*found, strict=True))
    count = len(index) // len(layers)
    table = point_table(points, index)
    columns = {name: table[name] for name in ("index", "token", "row") if name in table.column_names}
    columns["distance"] = distance
    columns["layer"] = pa.array([str(one) for one in layers for _ in range(count)], pa.string())
    columns["rank"] = np.tile(np.arange(1, count + 1), len(layers))
    return pa.table(columns | {name: table[name] for name in table.column_names})


def _candidates(points: Store, search: Search) -> Flags:
    source = search.source or points
    other = [search.other] if isinstance(search.other, str) else search.other
    if other and is_vector(search.query):
        raise RunError(f"A vector has no {other[0]} for a neighbour to differ in. Use --where in place of --other.")
    query = token_indices(source, () if is_vector(search.query) else search.query)  # type: ignore[arg-type]
    terms = np.concatenate([token_indices(points, term) for term in (search.minus, search.plus)])

    allowed = points_with(points, tokens_where(run_of(points), search.where))
    allowed[terms] = False
    if source is points:
        allowed[query] = False
    for name in other:
        code, values = token_codes(points, name)
        query_code, query_values = token_codes(source, name)
        taken = {query_values[one] for one in query_code[query]}
        # An analogy's answer is none of its three words, but it is likely to be in the language of one of them.
        if has_role(name, Role.IDENTIFIER):
            taken |= {values[one] for one in code[terms]}
        allowed &= np.array([value not in taken for value in values])[code]
    return allowed


def _query_vector(space: Space, search: Search) -> Floats:
    def mean(source: Store, tokens: Tokens | Vector) -> Floats:
        index = source.without_outliers(np.atleast_1d(np.asarray(tokens, np.int64)))
        return mean_of(partial(space.read_from, source), index)

    if is_vector(search.query):
        vector = np.asarray(search.query, np.float64)
        if vector.shape != (space.width,) or not np.isfinite(vector).all():
            raise RunError(
                f"A query vector for layer {space.layer} is {space.width:,} finite numbers, and this has the shape "
                f"{vector.shape} or a NaN. To name tokens, give their indices as integers."
            )
        first = space.transform(vector)
    else:
        first = mean(search.source or space.store, search.query)
    return np.asarray(first, np.float64) - mean(space.store, search.minus) + mean(space.store, search.plus)


def _nearest(space: Space, allowed: Flags, search: Search) -> tuple[Ints, Floats]:
    query = _query_vector(space, search)
    dots = space.dot(query[None])[:, 0]
    rough = -dots / space.norms.clip(1e-30) if search.metric == "cosine" else space.norms**2 - 2 * dots
    index = np.flatnonzero(allowed)
    if len(index) > search.k + _SPARE:
        index = np.sort(index[np.argpartition(rough[index], search.k + _SPARE)[: search.k + _SPARE]])
    distance = distances(space.read(index), query[None], search.metric)
    order = np.argsort(distance, kind="stable")[: search.k]
    return index[order], distance[order]


def distances(vectors: Floats, others: Floats, metric: Metric) -> Floats:
    """From each vector to its counterpart, in float64. Cosine distance is 1 − cosine."""
    vectors, others = vectors.astype(np.float64), others.astype(np.float64)
    if metric == "euclidean":
        lengths: Floats = np.linalg.norm(vectors - others, axis=1)
        return lengths
    cosines: Floats = np.vecdot(vectors, others) * inverse_norms(vectors) * inverse_norms(others)
    return (1 - cosines).clip(0)


def nearest_among(vectors: Floats, allowed: Iterable[Flags], k: int, metric: Metric) -> list[tuple[Ints, Floats]]:
    """Each of a few thousand vectors' nearest among the others, under each (query, candidate) mask in `allowed`.

    For each mask, (query, k) indices and distances. Where too few are allowed, the indices end in -1.
    """
    # Copies of a vector, as in the lookup layer, get the very same distances, so that the first of them comes first.
    _, first, copy_of = np.unique([vector.tobytes() for vector in vectors], return_index=True, return_inverse=True)
    distinct = vectors[first].astype(np.float64)
    dots = distinct @ distinct.T
    if metric == "euclidean":
        between = np.sqrt((np.add.outer(dots.diagonal(), dots.diagonal()) - 2 * dots).clip(0))
    else:
        between = (1 - dots * np.outer(inverse_norms(distinct), inverse_norms(distinct))).clip(0)
    between = between.astype(np.float32)[np.ix_(copy_of, copy_of)]
    queries = np.arange(len(vectors))
    results = []
    for mask in allowed:
        left = np.where(mask, between, np.float32(np.inf))
        index, distance = np.zeros((len(vectors), k), np.int64), np.zeros((len(vectors), k), np.float32)
        for rank in range(k):
            nearest = index[:, rank] = left.argmin(1)
            distance[:, rank] = left[queries, nearest]
            left[queries, nearest] = np.inf
        results.append((np.where(np.isinf(distance), -1, index), distance))
    return results


def nearest_in_blocks(read: Reader, queries: Ints, candidates: Ints, k: int) -> Ints:
    """(query, k): the candidates with the largest dot products, best first. A query is not its own neighbour.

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
