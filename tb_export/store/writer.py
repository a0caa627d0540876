"""Write vectors and attention maps at their places in the store, in whatever order the batches come.

An NFS client sends back whole pages, so two machines that write different bytes of one page can undo each other's
work. Each process therefore writes only the pages that lie wholly within one of its rows. What is left at the row's two
ends travels in the shard's record, and the leader writes all of those fragments once the others have finished.
"""

import errno
import io
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.lib.format import write_array_header_1_0
from numpy.typing import NDArray

from tb_export.base.arrays import Floats, Ints, offsets_of
from tb_export.schema.attention_sums import AttentionSums
from tb_export.schema.layers import Layer
from tb_export.store.layout import Layout

# numpy pads the header of every array that we write to this size.
HEADER = 128
_BULKY = 2**28
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

# The number of a file, an offset in it, and the bytes that belong there.
Fragment = tuple[int, int, bytes]


@dataclass(frozen=True)
class Captured:
    """What the model gave for one batch."""

    rows: Ints
    vectors: list[Floats]  # for each layer, (token, dim) in the order of `rows`
    ragged: dict[str, Floats]  # for each ragged array, these rows' numbers end to end
    sums: AttentionSums
    finite: bool


@dataclass(frozen=True)
class Array:
    """A file to be written, whose first axis is divided among the rows."""

    dtype: str
    offsets: Ints  # where each row starts on that axis, and where the last one ends
    width: int | None = None  # of vectors. A ragged array has one axis

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def stride(self) -> int:
        return (self.width or 1) * np.dtype(self.dtype).itemsize

    @property
    def file_size(self) -> int:
        return HEADER + self.stride * int(self.offsets[-1])

    @property
    def header(self) -> bytes:
        length = int(self.offsets[-1])
        shape = (length, self.width) if self.width else (length,)
        header = io.BytesIO()
        write_array_header_1_0(header, {"descr": np.dtype(self.dtype).str, "fortran_order": False, "shape": shape})
        assert header.tell() == HEADER
        return header.getvalue()


@dataclass(frozen=True)
class StoragePlan:
    """Where everything goes. Identical rows are computed once, as their `original`, and share its ragged numbers."""

    vectors: dict[Layer, Array]
    ragged: dict[str, Array]
    original: Ints

    @property
    def arrays(self) -> list[Array]:
        return [*self.vectors.values(), *self.ragged.values()]

    @cached_property
    def copies(self) -> Ints:
        """For each row, how many rows it is the original of."""
        return np.bincount(self.original, minlength=len(self.original))

    def size(self, shared_page: int | None) -> int:
        """Bytes of the files, and of the fragments in the shards' records if several processes write."""
        size = len(self.ragged) * (HEADER + 8 * len(self.original))
        for array in self.arrays:
            size += array.file_size
            if shared_page:
                sizes = array.stride * array.sizes
                heads = np.minimum(sizes, -(HEADER + array.stride * array.offsets[:-1]) % shared_page)
                fragments = np.array([heads, (sizes - heads) % shared_page])
                size += int(fragments.sum() + 24 * np.count_nonzero(fragments))  # at most 24 bytes say where one goes
        return size


class StoreWriter:
    """Plain positioned writes: a memory map would count as our memory, and kill the process on a full disk."""

    def __init__(self, storage: StoragePlan, layout: Layout, shared_page: int | None) -> None:
        """`shared_page` is the size of a page, if other processes write to this run too."""
        self._storage = storage
        self._layout = layout
        self._page = shared_page or 1
        self._fragments: dict[int, list[Fragment]] = {}  # by the first row of their batch
        self._by_original = np.argsort(storage.original, kind="stable")
        self._copy_offsets = offsets_of(storage.copies)
        self.files = [*map(layout.vectors, storage.vectors), *map(layout.extra, storage.ragged)]
        self.bulky_files = [layout.extra(name) for name, array in storage.ragged.items() if array.file_size > _BULKY]
        """Large files of maps, which are read a row at a time and so need not stay in the system's file cache."""

    def create(self) -> None:
        self._layout.store.mkdir(parents=True, exist_ok=True)
        for path, array in zip(self.files, self._storage.arrays, strict=True):
            _allocate(path, array)

    def write_indices(self) -> None:
        for name, array in self._storage.ragged.items():
            starts = np.where(array.sizes > 0, array.offsets[:-1], -1)
            np.save(self._layout.extra_offsets(name), starts[self._storage.original])

    def exists(self) -> bool:
        """Whether every array is there, with its header and at its full size."""
        return all(map(_is_whole, self.files, self._storage.arrays))

    def write(self, captured: Captured) -> int:
        """Write a batch, and return its checksum."""
        arrays = [*captured.vectors, *(captured.ragged[name] for name in self._storage.ragged)]
        checksum = 0
        fragments: list[Fragment] = []
        for number, (array, places) in enumerate(zip(arrays, self._places(captured.rows), strict=True)):
            remaining = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
            with self.files[number].open("r+b") as file:
                for starts, size in places:
                    data, remaining = remaining[:size], remaining[size:]
                    for start in starts:
                        first = min(size, -start % self._page)
                        last = size - (size - first) % self._page
                        file.seek(start + first)
                        file.write(data[first:last].data)
                        if first > 0:
                            fragments.append((number, start, data[:first].tobytes()))
                        if last < size:
                            fragments.append((number, start + last, data[last:].tobytes()))
                    checksum += _checksum(data) * len(starts)
            assert not len(remaining)
        self._fragments[int(captured.rows[0])] = fragments
        return checksum

    def take_fragments(self, rows: Ints) -> list[Fragment]:
        """What `write` held back of these rows, because it shares a page with other rows."""
        return [fragment for row in rows.tolist() for fragment in self._fragments.pop(row, ())]

    def write_fragments(self, fragments: list[Fragment]) -> None:
        """Only for the leader, and while no other process writes."""
        for number, own in groupby(sorted(fragments), itemgetter(0)):
            with self.files[number].open("r+b") as file:
                for _, start, data in own:
                    file.seek(start)
                    file.write(data)

    def checksum(self, rows: Ints) -> int:
        """What `write` returned for these rows, if all of it reached the disk."""
        checksum = 0
        for path, places in zip(self.files, self._places(rows), strict=True):
            data = np.memmap(path, mode="r").view(np.ndarray)
            checksum += sum(_checksum(data[start : start + size]) for starts, size in places for start in starts)
        return checksum

    def _places(self, rows: Ints) -> Iterator[list[tuple[list[int], int]]]:
        """For each file, the byte offsets and the size of each row's data in it. Vectors go to every copy of a row."""
        copies = [self._by_original[self._copy_offsets[row] : self._copy_offsets[row + 1]].tolist() for row in rows]
        for array in self._storage.arrays:
            sizes = array.stride * (array.offsets[rows + 1] - array.offsets[rows])
            owners = copies if array.width else rows[:, None].tolist()
            starts = [[HEADER + array.stride * array.offsets.item(row) for row in same] for same in owners]
            yield [(own, size) for own, size in zip(starts, sizes.tolist(), strict=True) if size]


def _is_whole(path: Path, array: Array) -> bool:
    if not path.is_file() or path.stat().st_size != array.file_size:
        return False
    with path.open("rb") as file:
        return file.read(HEADER) == array.header


def _allocate(path: Path, array: Array) -> None:
    with path.open("wb") as file:
        file.write(array.header)
        file.truncate(array.file_size)
        if sys.platform != "linux":
            return
        # Reserved space fills quicker, and nothing else can take it meanwhile. Where the file system cannot reserve,
        # glibc would write to every block instead, but gives up at once on a file that is not open for reading.
        try:
            os.posix_fallocate(file.fileno(), 0, array.file_size)
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise


def _checksum(data: NDArray[np.uint8]) -> int:
    """Several bytes of every disk page: enough to notice one that a power cut left empty, at almost no cost."""
    return sum(data[::509].tobytes()) + int(data[-1])
