"""Array types, and the index arithmetic for rows of different lengths that lie end to end."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


def offsets_of(lengths: Ints | Flags | list[int]) -> Ints:
    """Where each row starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def positions_in(lengths: Ints) -> Ints:
    """0, 1, 2, ... afresh in each row."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)


def group_starts(*columns: NDArray[Any]) -> Flags:
    """Where a group of equal neighbours starts: at the first element, and wherever any of the columns changes."""
    starts = np.ones(len(columns[0]), bool)
    starts[1:] = np.any([column[1:] != column[:-1] for column in columns], 0)
    return starts


def offsets_at(starts: Flags) -> Ints:
    """Where each group starts, and where the last one ends."""
    return np.append(np.flatnonzero(starts), len(starts))


def members(offsets: Ints, rows: Ints) -> Ints:
    """The indices of everything in these rows."""
    lengths = offsets[rows + 1] - offsets[rows]
    return np.repeat(offsets[rows], lengths) + positions_in(lengths)


def first_identical(values: NDArray[Any], offsets: Ints) -> Ints:
    """For each row, the first row that holds the same values."""
    width = values[:1].nbytes
    buffers = [None, pa.py_buffer(offsets.astype(np.int64) * width), pa.py_buffer(values.tobytes())]
    kinds = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers).dictionary_encode().indices.to_numpy()
    return np.asarray(np.unique(kinds, return_index=True)[1][kinds])


def codes(column: pa.ChunkedArray | pa.Array) -> tuple[Ints, list[Any]]:
    """A column as its distinct values, in order of appearance, and an index into them for each cell."""
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary.to_pylist()


def with_columns(table: pa.Table, columns: dict[str, Any]) -> pa.Table:
    """With new values, of the old types, in some of its columns."""
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names}).cast(table.schema)
