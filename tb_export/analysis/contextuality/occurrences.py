"""Which tokens the contextuality measures count, grouped by row and by word type."""

from dataclasses import dataclass

import numpy as np

from tb_export.base.arrays import Flags, Ints, group_starts, offsets_at, offsets_of
from tb_export.store.reader import Store

MIN_CONTEXTS = 5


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
