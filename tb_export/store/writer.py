"""Write vectors and attention maps at their places in the store, in whatever order the batches come."""

import errno
import io
import math
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import write_array_header_1_0
from numpy.typing import NDArray

from tb_export.base.arrays import Flags, Ints, offsets_of
from tb_export.schema.attention_sums import AttentionSums
from tb_export.schema.layers import Layer
from tb_export.store.layout import Layout
from tb_export.store.pages import Fragment, Fragments, fragments_size, whole_pages

# numpy pads the header of every array that we write to this size.
HEADER = 128
_BULKY = 2**28
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Captured:
    """What the model gave for one batch."""

    rows: Ints
    vectors: list[NDArray[np.float32]]  # for each layer, (token, dim) in the order of `rows`
    ragged: list[NDArray[Any]]  # for the attention maps and then each of the shelves' extras, these rows' end to end
    sums: AttentionSums
    finite: bool


@dataclass(frozen=True)
class Extra:
    dtype: str
    sizes: Ints  # numbers for each original row; 0 if it has none


@dataclass(frozen=True)
class StoragePlan:
    """Where everything goes. Identical rows are computed once, as their `original`, and share their maps."""

    widths: dict[Layer, int]
    dtype: str
    token_offsets: Ints
    original: Ints
    map_sizes: Ints  # numbers in each original row's maps; 0 if they are not kept
    extras: dict[str, Extra] = field(default_factory=dict)


class _Ragged:
    """A file that holds a different amount for each row, and the file that says where each row's starts."""

    def __init__(self, path: Path, index: Path, extra: Extra) -> None:
        self.path, self.index, self.dtype, self.sizes = path, index, extra.dtype, extra.sizes
        self.offsets = offsets_of(extra.sizes)

    def places(self, rows: Ints) -> list[tuple[list[int], int]]:
        rows, width = rows[self.sizes[rows] > 0], np.dtype(self.dtype).itemsize
        spans = zip(self.offsets[rows].tolist(), self.sizes[rows].tolist(), strict=True)
        return [([HEADER + width * start], width * size) for start, size in spans]


class StoreWriter:
    """Plain positioned writes: a memory map would count as our memory, and kill the process on a full disk."""

    def __init__(self, storage: StoragePlan) -> None:
        self._storage, self._layout = storage, Layout(Path())  # paths are relative until `open` gives their folder
        self._root: Path | None = None
        self._page: int | None = None
        self._fragments: dict[int, list[Fragment]] = {}  # by the first row of their batch
        layout = self._layout
        self._ragged = [_Ragged(layout.attention, layout.attention_offsets, Extra("float16", storage.map_sizes))]
        self._ragged += [
            _Ragged(layout.extra(name), layout.extra_offsets(name), extra) for name, extra in storage.extras.items()
        ]
        self.copies = np.bincount(storage.original, minlength=len(storage.original))
        self._by_original, self._copy_offsets = np.argsort(storage.original, kind="stable"), offsets_of(self.copies)

    def open(self, root: Path, shared_page: int | None) -> None:
        """Write to the run in this folder. `shared_page` is the size of a page, if other processes write there too."""
        self._root, self._page = root, shared_page

    def _path(self, relative: Path) -> Path:
        assert self._root is not None
        return self._root / relative

    @property
    def files(self) -> list[Path]:
        return [self._path(path) for path, _, _ in self._arrays()]

    @property
    def bulky_files(self) -> list[Path]:
        """Large files of maps, which are read a row at a time and so need not stay in the system's file cache."""
        sizes = {ragged.path: _file_size((int(ragged.offsets[-1]),), ragged.dtype) for ragged in self._ragged}
        return [self._path(path) for path, size in sizes.items() if size > _BULKY]

    def size(self) -> int:
        """Of the files that `create` makes."""
        indices = len(self._ragged) * (HEADER + 8 * len(self._storage.original))
        return indices + sum(_file_size(shape, dtype) for _, shape, dtype in self._arrays())

    def fragments_size(self, page: int) -> int:
        """What the shards' records hold besides, if several processes write."""
        storage = self._storage
        width = np.dtype(storage.dtype).itemsize
        offsets = [storage.token_offsets * width * dims for dims in storage.widths.values()]
        offsets += [ragged.offsets * np.dtype(ragged.dtype).itemsize for ragged in self._ragged]
        return sum(fragments_size(HEADER + own[:-1], np.diff(own), page) for own in offsets)

    def create(self) -> None:
        self._path(self._layout.store).mkdir(parents=True, exist_ok=True)
        for path, shape, dtype in self._arrays():
            _allocate(self._path(path), shape, dtype)
        self.write_indices()

    def write_indices(self) -> None:
        for ragged in self._ragged:
            starts = np.where(ragged.sizes > 0, ragged.offsets[:-1], -1)
            np.save(self._path(ragged.index), starts[self._storage.original])

    def exists(self) -> bool:
        """Whether every array is there, with its header and at its full size."""
        return all(_is_whole(self._path(path), shape, dtype) for path, shape, dtype in self._arrays())

    def _arrays(self) -> Iterator[tuple[Path, tuple[int, ...], str]]:
        for layer, width in self._storage.widths.items():
            yield self._layout.vectors(layer), (int(self._storage.token_offsets[-1]), width), self._storage.dtype
        for ragged in self._ragged:
            yield ragged.path, (int(ragged.offsets[-1]),), ragged.dtype

    def keeps_maps(self, rows: Ints) -> Flags:
        return self._storage.map_sizes[rows] > 0

    def write(self, captured: Captured) -> int:
        """Write a batch, and return its checksum."""
        ends = np.cumsum(np.diff(self._storage.token_offsets)[captured.rows]).tolist()
        pieces: list[list[NDArray[Any]]] = [
            [layer[a:b] for a, b in zip([0, *ends], ends, strict=False)] for layer in captured.vectors
        ]
        for ragged, numbers in zip(self._ragged, captured.ragged, strict=True):
            pieces.append([part for part in np.split(numbers, np.cumsum(ragged.sizes[captured.rows])) if len(part)])
        checksum = 0
        fragments: list[Fragment] = []
        for number, ((path, places), arrays) in enumerate(zip(self._places(captured.rows), pieces, strict=True)):
            with self._path(path).open("r+b") as file:
                for (starts, size), array in zip(places, arrays, strict=True):
                    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
                    for start in starts:
                        first, last = whole_pages(start, size, self._page) if self._page else (0, size)
                        file.seek(start + first)
                        file.write(data[first:last].data)
                        if first > 0:
                            fragments.append((number, start, data[:first].tobytes()))
                        if last < size:
                            fragments.append((number, start + last, data[last:].tobytes()))
                    checksum += _checksum(data) * len(starts)
        self._fragments[int(captured.rows[0])] = fragments
        return checksum

    def take_fragments(self, rows: Ints) -> Fragments:
        """What `write` held back of these rows, because it shares a page with other rows."""
        return Fragments.of([fragment for row in rows.tolist() for fragment in self._fragments.pop(row, ())])

    def write_fragments(self, fragments: Fragments) -> None:
        """Only for the leader, and while no other process writes."""
        for number in np.unique(fragments.places[:, 0]).tolist():
            with self.files[number].open("r+b") as file:
                for start, data in fragments.in_file(number):
                    file.seek(start)
                    file.write(data)

    def checksum(self, rows: Ints) -> int:
        """What `write` returned for these rows, if all of it reached the disk."""
        checksum = 0
        for path, places in self._places(rows):
            data = np.memmap(self._path(path), mode="r").view(np.ndarray)
            checksum += sum(_checksum(data[start : start + size]) for starts, size in places for start in starts)
        return checksum

    def _places(self, rows: Ints) -> Iterator[tuple[Path, list[tuple[list[int], int]]]]:
        """For each file, the byte offsets and the size of each row's data in it."""
        storage = self._storage
        copies = [self._by_original[self._copy_offsets[row] : self._copy_offsets[row + 1]] for row in rows]
        starts = [storage.token_offsets[same].tolist() for same in copies]
        lengths = (storage.token_offsets[rows + 1] - storage.token_offsets[rows]).tolist()
        for layer, width in storage.widths.items():
            size = width * np.dtype(storage.dtype).itemsize
            places = [([HEADER + size * t for t in own], size * n) for own, n in zip(starts, lengths, strict=True)]
            yield self._layout.vectors(layer), places
        for ragged in self._ragged:
            yield ragged.path, ragged.places(rows)


def _file_size(shape: tuple[int, ...], dtype: str) -> int:
    return HEADER + math.prod(shape) * np.dtype(dtype).itemsize


def _header(shape: tuple[int, ...], dtype: str) -> bytes:
    header = io.BytesIO()
    write_array_header_1_0(header, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape})
    assert header.tell() == HEADER
    return header.getvalue()


def _is_whole(path: Path, shape: tuple[int, ...], dtype: str) -> bool:
    if not path.is_file() or path.stat().st_size != _file_size(shape, dtype):
        return False
    with path.open("rb") as file:
        return file.read(HEADER) == _header(shape, dtype)


def _allocate(path: Path, shape: tuple[int, ...], dtype: str) -> None:
    with path.open("wb") as file:
        file.write(_header(shape, dtype))
        file.truncate(_file_size(shape, dtype))
        if sys.platform != "linux":
            return
        # Reserved space fills quicker, and nothing else can take it meanwhile. Where the file system cannot reserve,
        # glibc would write to every block instead, but gives up at once on a file that is not open for reading.
        try:
            os.posix_fallocate(file.fileno(), 0, _file_size(shape, dtype))
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise


def _checksum(data: NDArray[np.uint8]) -> int:
    """Several bytes of every disk page: enough to notice one that a power cut left empty, at almost no cost."""
    return sum(data[::509].tobytes()) + int(data[-1])
