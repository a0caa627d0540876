"""Read a run's store. Nothing is loaded until it is asked for."""

import contextlib
import zipfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tb_export.arrays import Flags, Floats, Ints, first_identical, offsets_of
from tb_export.attention_sums import AttentionSums
from tb_export.errors import DamagedRunError, RunError
from tb_export.layers import Layer, from_name
from tb_export.store.cache import Cache
from tb_export.store.layout import Layout
from tb_export.store.manifest import read_manifest


class Store:
    def __init__(self, path: Path) -> None:
        self.layout = Layout(path)
        with self._reading(self.layout.manifest):
            self.manifest = read_manifest(self.layout)
        self.layers: list[Layer] = [from_name(name) for name in self.manifest.widths]
        self.cache = Cache(self.layout.cache)
        self.coded_columns: dict[str, tuple[Ints, list[str]]] = {}

    @cached_property
    def rows(self) -> pa.Table:
        return self._table(self.layout.rows, self.manifest.rows)

    @cached_property
    def tokens(self) -> pa.Table:
        return self._table(self.layout.tokens, self.manifest.tokens)

    @cached_property
    def token_rows(self) -> Ints:
        rows: Ints = self.tokens["row"].to_numpy()
        return rows

    @cached_property
    def token_offsets(self) -> Ints:
        return offsets_of(np.bincount(self.token_rows))

    @cached_property
    def ordinary(self) -> Flags:
        return ordinary_tokens(self.tokens)

    @cached_property
    def first_identical_row(self) -> Ints:
        return first_identical(self.tokens["token_id"].to_numpy(), self.token_offsets)

    @cached_property
    def attention_offsets(self) -> Ints:
        return np.array(self._array(self.layout.attention_offsets))

    @cached_property
    def attention_sums(self) -> AttentionSums:
        with self._reading(self.layout.attention_sums), np.load(self.layout.attention_sums) as arrays:
            return AttentionSums(**arrays)

    def layer(self, name: Layer | str) -> Layer:
        """The stored layer with this name or number."""
        if str(name) not in self.manifest.widths:
            raise RunError(f"This run has no layer {name}. Its layers are {', '.join(self.manifest.widths)}.")
        return from_name(str(name))

    def vectors(self, layer: Layer | str) -> Floats:
        """(token, dim), mapped from disk, in the type it was stored in."""
        return self._array(self.layout.vectors(self.layer(layer)))

    def row_tokens(self, row: int) -> pa.Table:
        if not 0 <= row < self.manifest.rows:
            raise RunError(f"This run has no row {row}. Its rows are 0 to {self.manifest.rows - 1}.")
        start, end = self.token_offsets[row : row + 2].tolist()
        return self.tokens.slice(start, end - start)

    def attention_layer(self, layer: int | str) -> int:
        """The index of a block that people count from 1."""
        if str(layer) not in map(str, range(1, self.manifest.attention_layers + 1)):
            raise RunError(
                f"This run has no attention at layer {layer}. Its blocks are 1 to {self.manifest.attention_layers}."
            )
        return int(layer) - 1

    def attention(self, row: int) -> NDArray[np.float16]:
        """(layer, head, query, key), mapped from disk."""
        length, start = len(self.row_tokens(row)), self.attention_offsets[row]
        if start < 0:
            raise RunError(
                f"Row {row} is not among the {np.sum(self.attention_offsets >= 0):,} rows whose attention maps fit the "
                "budget. Choose one that is, or export again with a larger --attention-budget."
            )
        shape = (self.manifest.attention_layers, self.manifest.model.heads, length, length)
        return self._array(self.layout.attention)[start : start + np.prod(shape)].reshape(shape)

    def _table(self, path: Path, length: int) -> pa.Table:
        with self._reading(path), path.open("rb") as file:
            table = pq.ParquetFile(file).read().combine_chunks()
            if len(table) != length:
                raise ValueError(f"it has {len(table)} rows where the manifest says {length}")
            return table

    def _array(self, path: Path) -> NDArray[Any]:
        with self._reading(path):
            return np.asarray(np.load(path, mmap_mode="r"))

    @contextlib.contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, msgspec.MsgspecError, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or error
            raise DamagedRunError(
                f"The run {self.layout.root.name} is damaged: {path.name} cannot be read ({reason}). "
                "Copy the run again, or export it again."
            ) from error


def ordinary_tokens(tokens: pa.Table) -> Flags:
    """Neither special nor unknown."""
    ordinary: Flags = ~(tokens["special"].to_numpy() | tokens["unknown"].to_numpy())
    return ordinary
