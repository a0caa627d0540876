"""Write vectors and attention maps at their places in the store, in whatever order the batches come."""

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

from tb_export.arrays import Flags, Ints, offsets_of
from tb_export.attention_sums import AttentionSums
from tb_export.layers import Layer
from tb_export.store.layout import Layout

# numpy pads the header of every array that we write to this size.
_HEADER = 128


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
class Shelves:
    """Where everything goes. Identical rows are computed once, as their `original`, and share their maps."""

    widths: dict[Layer, int]
    dtype: str
    token_offsets: Ints
    original: Ints
    map_sizes: Ints  # numbers in each original row's maps; 0 if they are not kept
    extras: dict[str, Extra] = field(default_factory=dict)

    @property
    def size(self) -> int:
        vectors = int(self.token_offsets[-1]) * sum(self.widths.values()) * np.dtype(self.dtype).itemsize
        extras = sum(int(extra.sizes.sum()) * np.dtype(extra.dtype).itemsize for extra in self.extras.values())
        return vectors + 2 * int(self.map_sizes.sum()) + extras


class _Ragged:
    """A file that holds a different amount for each row, and the file that says where each row's starts."""

    def __init__(self, path: Path, index: Path, extra: Extra) -> None:
        self.path, self.index, self.dtype, self.sizes = path, index, extra.dtype, extra.sizes
        self.offsets = offsets_of(extra.sizes)

    def places(self, rows: Ints) -> list[tuple[list[int], int]]:
        rows, width = rows[self.sizes[rows] > 0], np.dtype(self.dtype).itemsize
        spans = zip(self.offsets[rows].tolist(), self.sizes[rows].tolist(), strict=True)
        return [([_HEADER + width * start], width * size) for start, size in spans]


class StoreWriter:
    """Plain positioned writes: a memory map would count as our memory, and kill the process on a full disk."""

    def __init__(self, layout: Layout, shelves: Shelves) -> None:
        self._layout, self._shelves = layout, shelves
        self._ragged = [_Ragged(layout.attention, layout.attention_offsets, Extra("float16", shelves.map_sizes))]
        self._ragged += [
            _Ragged(layout.extra(name), layout.extra_offsets(name), extra) for name, extra in shelves.extras.items()
        ]
        self.copies = np.bincount(shelves.original, minlength=len(shelves.original))
        self._by_original, self._copy_offsets = np.argsort(shelves.original, kind="stable"), offsets_of(self.copies)

    def create(self) -> None:
        shelves, layout = self._shelves, self._layout
        layout.store.mkdir(parents=True, exist_ok=True)
        for array in self._arrays():
            _allocate(*array)
        for ragged in self._ragged:
            np.save(ragged.index, np.where(ragged.sizes > 0, ragged.offsets[:-1], -1)[shelves.original])

    def exists(self) -> bool:
        """Whether every file is there at its full size."""
        sizes = {path: _HEADER + math.prod(shape) * np.dtype(dtype).itemsize for path, shape, dtype in self._arrays()}
        whole = all(path.is_file() and path.stat().st_size == size for path, size in sizes.items())
        return whole and all(ragged.index.exists() for ragged in self._ragged)

    def _arrays(self) -> Iterator[tuple[Path, tuple[int, ...], str]]:
        for layer, width in self._shelves.widths.items():
            yield self._layout.vectors(layer), (int(self._shelves.token_offsets[-1]), width), self._shelves.dtype
        for ragged in self._ragged:
            yield ragged.path, (int(ragged.offsets[-1]),), ragged.dtype

    def keeps_maps(self, rows: Ints) -> Flags:
        return self._shelves.map_sizes[rows] > 0

    def write(self, captured: Captured) -> int:
        """Write a batch, and return its checksum."""
        ends = np.cumsum(np.diff(self._shelves.token_offsets)[captured.rows]).tolist()
        pieces: list[list[NDArray[Any]]] = [
            [layer[a:b] for a, b in zip([0, *ends], ends, strict=False)] for layer in captured.vectors
        ]
        for ragged, numbers in zip(self._ragged, captured.ragged, strict=True):
            pieces.append([part for part in np.split(numbers, np.cumsum(ragged.sizes[captured.rows])) if len(part)])
        checksum = 0
        for (path, places), arrays in zip(self._places(captured.rows), pieces, strict=True):
            with path.open("r+b") as file:
                for (starts, _), array in zip(places, arrays, strict=True):
                    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
                    for start in starts:
                        file.seek(start)
                        file.write(data.data)
                    checksum += _checksum(data) * len(starts)
        return checksum

    def checksum(self, rows: Ints) -> int:
        """What `write` returned for these rows, if all of it reached the disk."""
        checksum = 0
        for path, places in self._places(rows):
            data = np.memmap(path, mode="r").view(np.ndarray)
            checksum += sum(_checksum(data[start : start + size]) for starts, size in places for start in starts)
        return checksum

    def _places(self, rows: Ints) -> Iterator[tuple[Path, list[tuple[list[int], int]]]]:
        """For each file, the byte offsets and the size of each row's data in it."""
        shelves = self._shelves
        copies = [self._by_original[self._copy_offsets[row] : self._copy_offsets[row + 1]] for row in rows]
        starts = [shelves.token_offsets[same].tolist() for same in copies]
        lengths = (shelves.token_offsets[rows + 1] - shelves.token_offsets[rows]).tolist()
        for layer, width in shelves.widths.items():
            size = width * np.dtype(shelves.dtype).itemsize
            places = [([_HEADER + size * t for t in own], size * n) for own, n in zip(starts, lengths, strict=True)]
            yield self._layout.vectors(layer), places
        for ragged in self._ragged:
            yield ragged.path, ragged.places(rows)


def _allocate(path: Path, shape: tuple[int, ...], dtype: Any) -> None:
    with path.open("wb") as file:
        write_array_header_1_0(file, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape})
        assert file.tell() == _HEADER
        size = _HEADER + math.prod(shape) * np.dtype(dtype).itemsize
        file.truncate(size)
        if sys.platform == "linux":  # reserved space fills quicker, and nothing else can take it meanwhile
            os.posix_fallocate(file.fileno(), 0, size)


def _checksum(data: NDArray[np.uint8]) -> int:
    """Several bytes of every disk page: enough to notice one that a power cut left empty, at almost no cost."""
    return sum(data[::509].tobytes()) + int(data[-1])
