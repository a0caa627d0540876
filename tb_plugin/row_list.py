"""The sidebar's list of rows: which of them match a search and a filter, and which values a filter offers."""

import functools

import msgspec
import numpy as np
import pyarrow.compute as pc

from tb_export.analysis.columns import column_codes, tokens_where
from tb_export.base.arrays import Flags, Ints
from tb_export.errors import ExportError
from tb_export.store.reader import Store

_VALUES_OFFERED = 300


def commonest_values(store: Store, column: str) -> tuple[list[str], int]:
    """In the corpus's order, with the number of all distinct values."""
    index, names = column_codes(store, column)
    common = np.sort(np.argsort(-np.bincount(index), kind="stable")[:_VALUES_OFFERED])
    return [names[code] for code in common], len(names)


@functools.lru_cache(4)
def matching_rows(store: Store, search: str | None, where: bytes, with_maps: bool) -> Ints:
    """`where` is JSON, so that it can be a key of the cache."""
    chosen: Flags = store.attention_offsets >= (0 if with_maps else -1)
    if search:
        if len(search) > 1000:
            raise ExportError("Search for at most 1,000 characters.")
        hits = [pc.match_substring(store.rows[name], search, ignore_case=True) for name in ("text", "text_pair")]
        chosen &= pc.or_kleene(*hits).fill_null(False).to_numpy()
    if conditions := msgspec.json.decode(where):
        chosen &= np.logical_or.reduceat(tokens_where(store, conditions), store.token_offsets[:-1])
    return np.flatnonzero(chosen)
