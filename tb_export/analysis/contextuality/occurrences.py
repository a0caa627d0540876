"""Which tokens the contextuality measures count, and how alike one word type's occurrences are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from tb_export.analysis.columns import tokens_where
from tb_export.analysis.contexts import context_table
from tb_export.analysis.vectors.reading import normalise
from tb_export.analysis.vectors.spaces import Space
from tb_export.base.arrays import Flags, Ints, group_starts, offsets_at, offsets_of
from tb_export.base.sampling import even_pick
from tb_export.base.threads import limit_blas_threads
from tb_export.errors import NotApplicableError
from tb_export.schema.layers import Layer
from tb_export.store.reader import Store

MIN_CONTEXTS = 5
MOST_SHOWN = 100


@dataclass(frozen=True)
class Occurrences:
    index: Ints  # ordinary tokens of distinct rows, in corpus order
    row_offsets: Ints  # into `index`
    by_type: Ints  # the tokens of frequent word types, one type after another
    type_offsets: Ints  # into `by_type`
    type_rows: Ints  # how many rows each word type occurs in


def find_occurrences(store: Store, chosen: Flags | None = None, min_contexts: int = MIN_CONTEXTS) -> Occurrences:
    """Among the chosen tokens. Identical rows count once, and a word type must occur in `min_contexts` rows."""
    ids = store.tokens["token_id"].to_numpy()
    index = np.flatnonzero(store.ordinary if chosen is None else store.ordinary & chosen)
    rows = np.unique(store.token_rows[index])
    distinct = rows[np.unique(store.first_identical_row[rows], return_index=True)[1]]
    index = index[np.isin(store.token_rows[index], distinct)]

    by_type = index[np.argsort(ids[index], kind="stable")]
    type_of = np.cumsum(group_starts(ids[by_type])) - 1
    type_rows = np.bincount(type_of[group_starts(type_of, store.token_rows[by_type])])
    frequent = type_rows >= max(2, min_contexts)
    return Occurrences(
        index=index,
        row_offsets=offsets_at(group_starts(store.token_rows[index])),
        by_type=by_type[frequent[type_of]],
        type_offsets=offsets_of(np.bincount(type_of)[frequent]),
        type_rows=type_rows[frequent],
    )


def compare_occurrences(
    store: Store, token_id: int, layer: Layer | str, standardise: bool, group: tuple[str, str] | None = None
) -> dict[str, Any]:
    """Their `total`; a `table` of an even sample, with similar ones next to each other; and the sample's `cosines`.

    `group` is a column and one of its values, whose tokens are then taken as a corpus of their own.
    """
    chosen = tokens_where(store, dict([group] if group else []))
    index = find_occurrences(store, chosen & (store.tokens["token_id"].to_numpy() == token_id)).index
    if len(index) < 2:
        raise NotApplicableError(
            "This token does not occur twice as an ordinary token, so there is nothing to compare."
        )
    shown = even_pick(index, MOST_SHOWN)
    space = Space(store, layer)
    if standardise:
        space = Space(store, layer, "standardised", find_occurrences(store, chosen).index)
    units = normalise(space.read(shown))
    with limit_blas_threads():
        cosines = (units @ units.T).clip(-1, 1)
    distances = 1 - cosines[np.triu_indices(len(shown), 1)].astype(np.float64)
    tree = scipy.cluster.hierarchy.linkage(distances, "average", optimal_ordering=True)
    order = scipy.cluster.hierarchy.leaves_list(tree)
    cosines = cosines[np.ix_(order, order)]
    with_others = (cosines.sum(1) - cosines.diagonal()) / (len(shown) - 1)
    table = context_table(store, shown[order]).append_column("mean_cosine", [with_others])
    return {"total": len(index), "cosines": cosines, "table": table}
