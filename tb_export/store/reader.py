"""Read a run's store. Nothing is loaded until it is asked for."""

import contextlib
import math
import weakref
from collections.abc import Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tb_export.base.arrays import Flags, Floats, Ints, first_identical, offsets_of, positions_in
from tb_export.errors import NotApplicableError, RunError
from tb_export.schema.attention_sums import AttentionSums
from tb_export.schema.layers import Layer, from_name
from tb_export.store.cache import Arrays, Cache
from tb_export.store.files import damage_explained, read_arrays, read_table
from tb_export.store.layout import ATTENTION, CROSS, CROSS_VALUE_NORMS, GRADIENTS, VALUE_NORMS, Layout
from tb_export.store.manifest import find_manifest, read_manifest, why_no_value_norms
from tb_export.store.norms import find_outliers, text_tokens


class Store:
    """Measures count its `ordinary` tokens. With `include_massive`, those are all that are not special or unknown."""

    def __init__(self, path: Path, include_massive: bool = False) -> None:
        self.layout = Layout(path)
        self.include_massive = include_massive
        with damage_explained(f"run {path.name}", self.layout.manifest):
            self.manifest = read_manifest(self.layout)
        self.layers: list[Layer] = [from_name(name) for name in self.manifest.widths]
        self._mapped: weakref.WeakValueDictionary[Path, NDArray[Any]] = weakref.WeakValueDictionary()
        self.identity = f"{self.manifest.id} with massive tokens" if include_massive else self.manifest.id
        """The same for two stores only if every measure of them is the same."""
        self.cache = Cache(self.layout.cache, self.identity, partial(_is_in_place, self.layout, self.manifest.id))
        self._paths = cache(self.layout.extra)  # making a path takes longer than finding a row's map
        self.coded_columns: dict[str, tuple[Ints, list[str]]] = {}

    def including_massive(self, wanted: bool) -> "Store":
        """This store, or one of the same run whose measures also count the massive tokens."""
        return self._with_massive if wanted and not self.include_massive and self.outliers.any() else self

    @cached_property
    def _with_massive(self) -> "Store":
        store = Store(self.layout.root, include_massive=True)
        self._require_in_place()
        vars(store).update(rows=self.rows, _stored_tokens=self._stored_tokens, outliers=self.outliers)
        return store

    @cached_property
    def rows(self) -> pa.Table:
        return self._table(self.layout.rows, self.manifest.rows)

    @cached_property
    def _stored_tokens(self) -> pa.Table:
        return self._table(self.layout.tokens, self.manifest.tokens)

    @cached_property
    def tokens(self) -> pa.Table:
        return self._stored_tokens.append_column("massive", pa.array(self.massive))

    @cached_property
    def outliers(self) -> Flags:
        """The massive tokens, and the special or unknown ones whose norms are as far above the median."""
        if self.layout.outliers.exists():
            return np.array(self._array(self.layout.outliers))

        def compute() -> Arrays:  # release 0.1.0 did not store them
            return {"outliers": find_outliers(self._stored_tokens, self.layers, self.vectors)}

        return self.cache.get("outliers", (), compute)["outliers"]

    @cached_property
    def massive(self) -> Flags:
        return self.outliers & text_tokens(self._stored_tokens)

    @cached_property
    def left_out(self) -> Flags:
        """The tokens that no mean and no fit may count, since their norms would rule it."""
        return np.zeros_like(self.outliers) if self.include_massive else self.outliers

    def without_outliers(self, index: Ints) -> Ints:
        """Those of these tokens that a mean may count. Tokens that are all outliers were chosen as such, and stay."""
        kept: Ints = index[~self.left_out[index]]
        return kept if len(kept) else index

    @cached_property
    def ordinary(self) -> Flags:
        return text_tokens(self.tokens) & ~self.left_out

    @cached_property
    def token_rows(self) -> Ints:
        return np.asarray(self.tokens["row"].to_numpy())

    @cached_property
    def token_offsets(self) -> Ints:
        return offsets_of(np.bincount(self.token_rows))

    @cached_property
    def corpus_rows(self) -> Ints:
        """For each row, the corpus's row that it is, or is a part of. Runs of one corpus agree on these."""
        return np.array(self._array(self.layout.corpus_rows))

    @cached_property
    def _source_tokens(self) -> pa.Table:
        return self._table(self.layout.source_tokens)

    def source_tokens(self, row: int) -> pa.Table:
        """What the encoder read for one of a decoder's rows."""
        if CROSS not in self.manifest.extras:
            raise NotApplicableError(
                "Only a decoder's run has cross-attention. Export T5 or BART on a corpus whose text_pair is the target."
            )
        start, end = np.searchsorted(self._source_tokens["row"].to_numpy(), [row, row + 1]).tolist()
        return self._source_tokens.slice(start, end - start)

    @cached_property
    def first_identical_row(self) -> Ints:
        return first_identical(self.tokens["token_id"].to_numpy(), self.token_offsets)

    @cached_property
    def attention_offsets(self) -> Ints:
        return np.array(self.extra_offsets(ATTENTION))

    @cached_property
    def attention_sums(self) -> AttentionSums:
        arrays: Arrays = {}
        if self.layout.repeat_sums.exists():
            with self._reading(self.layout.repeat_sums):
                arrays = read_arrays(self.layout.repeat_sums)
        with self._reading(self.layout.attention_sums):
            return AttentionSums(**read_arrays(self.layout.attention_sums), **arrays)

    def layer(self, name: Layer | str) -> Layer:
        """The stored layer with this name or number."""
        if str(name) not in self.manifest.widths:
            raise RunError(f"This run has no layer {name}. Its layers are {', '.join(self.manifest.widths)}.")
        return from_name(str(name))

    def vectors(self, layer: Layer | str) -> Floats:
        """(token, dim), mapped from disk, in the type it was stored in."""
        return self._array(self.layout.vectors(self.layer(layer)))

    def row_tokens(self, row: int) -> pa.Table:
        length = self._length(row)
        return self.tokens.slice(self.token_offsets.item(row), length)

    def _length(self, row: int) -> int:
        if not 0 <= row < self.manifest.rows:
            raise RunError(f"This run has no row {row}. Its rows are 0 to {self.manifest.rows - 1}.")
        return int(self.token_offsets.item(row + 1) - self.token_offsets.item(row))

    def attention_layer(self, layer: int | str) -> int:
        """The index of a block that people count from 1."""
        if str(layer) not in map(str, range(1, self.manifest.attention_layers + 1)):
            raise RunError(
                f"This run has no attention at layer {layer}. Its blocks are 1 to {self.manifest.attention_layers}."
            )
        return int(layer) - 1

    def attention(self, row: int) -> NDArray[np.float16]:
        """(layer, head, query, key), mapped from disk."""
        length = self._length(row)
        if self.attention_offsets.item(row) < 0:
            raise RunError(
                f"Row {row} is not among the {np.sum(self.attention_offsets >= 0):,} rows whose attention maps fit the "
                "budget. Choose one that is, or export again with a larger --attention-budget."
            )
        return self._ragged(ATTENTION, row, (self.manifest.attention_layers, self.manifest.model.heads, length, length))

    def gradients(self, row: int) -> NDArray[np.float32]:
        """(layer, head, query, key): attention times the gradient of the predicted class's logit."""
        if GRADIENTS not in self.manifest.extras:
            raise NotApplicableError(
                "This run has no gradients. Export a model that has a classification head, with --gradients."
            )
        return self._ragged(GRADIENTS, row, self.attention(row).shape)

    def cross_attention(self, row: int) -> NDArray[np.float16]:
        """(layer, head, query, key), where the keys are `source_tokens(row)`."""
        keys = len(self.source_tokens(row))
        return self._ragged(CROSS, row, (*self.attention(row).shape[:3], keys))

    def value_norms(self, row: int, cross: bool = False) -> NDArray[np.float32]:
        """(layer, head, key): the length of each key's value, after the head's output projection."""
        if problem := why_no_value_norms(self.manifest, f"The run {self.layout.root.name}"):
            raise NotApplicableError(problem)
        layers, heads, _, keys = (self.cross_attention(row) if cross else self.attention(row)).shape
        return self._ragged(CROSS_VALUE_NORMS if cross else VALUE_NORMS, row, (layers, heads, keys))

    def extra_offsets(self, name: str) -> Ints:
        """Where each row's numbers start in a ragged array, or -1."""
        return self._array(self.layout.extra_offsets(name))

    def row_vectors(self, name: str, width: int, counts: Ints | None = None) -> NDArray[np.float32]:
        """(vector, width), of a ragged array that holds `counts` vectors for each row, or one."""
        index = self.extra_offsets(name) // width
        if counts is not None:
            index = np.repeat(index, counts) + positions_in(counts)
        vectors: NDArray[np.float32] = self._array(self.layout.extra(name)).reshape(-1, width)[index]
        return vectors

    @cached_property
    def unstored_decisions(self) -> pa.Table | None:
        return self._table(self.layout.unstored_decisions) if self.layout.unstored_decisions.exists() else None

    def _ragged(self, name: str, row: int, shape: tuple[int, ...]) -> NDArray[Any]:
        start = (self.attention_offsets if name == ATTENTION else self.extra_offsets(name)).item(row)
        return self._array(self._paths(name))[start : start + math.prod(shape)].reshape(shape)

    def _table(self, path: Path, length: int | None = None) -> pa.Table:
        with self._reading(path):
            table = read_table(path)
            if length not in (None, len(table)):
                raise ValueError(f"it has {len(table)} rows where the manifest says {length}")
        # Release 0.1.0 let a corpus use this name, which is now the run's own.
        return table.rename_columns({"massive": "corpus_massive"}) if "massive" in table.column_names else table

    def _array(self, path: Path) -> NDArray[Any]:
        """A file stays mapped while any view of it lives, and no longer."""
        if (mapped := self._mapped.get(path)) is None:
            with self._reading(path):
                mapped = np.load(path, mmap_mode="r")
            self._mapped[path] = mapped
        return np.asarray(mapped)

    @contextlib.contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        """The check comes last, so that the file that was opened is known to have been this run's."""
        try:
            with damage_explained(f"run {self.layout.root.name}", path):
                yield
        finally:
            self._require_in_place()

    def _require_in_place(self) -> None:
        if not _is_in_place(self.layout, self.manifest.id):
            raise RunError(
                f"The run {self.layout.root.name} was deleted, moved or replaced after it was opened. Open it again."
            )


def _is_in_place(layout: Layout, run_id: str) -> bool:
    """A run never changes, but it may be deleted and another given its name."""
    manifest = find_manifest(layout)
    return manifest is not None and manifest.id == run_id
