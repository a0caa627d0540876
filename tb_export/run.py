"""A finished run, as Python users see it."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tb_export.errors import RunError
from tb_export.layers import Layer
from tb_export.store.manifest import Manifest
from tb_export.store.reader import Store
from tb_export.summary import summarise


class Run:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._store = Store(path.absolute())

    def __repr__(self) -> str:
        return (
            f"<Run {self.path}: {self.manifest.model.name}, {self.manifest.rows} rows, {self.manifest.tokens} tokens>"
        )

    @property
    def manifest(self) -> Manifest:
        """The model, its revision, the options, the corpus's hash and the library versions."""
        return self._store.manifest

    @property
    def layers(self) -> list[Layer]:
        """The stored layers: "lookup", 0, 1, ..."""
        return list(self._store.layers)

    @property
    def rows(self) -> pa.Table:
        """row, sentence_id, lang, text, text_pair, then the corpus's own columns."""
        return self._store.rows

    @property
    def tokens(self) -> pa.Table:
        """row, position, token, token_id, word, start, end, segment, special, unknown and more, in corpus order."""
        return self._store.tokens

    @property
    def attention_rows(self) -> list[int]:
        """The rows whose attention maps were kept."""
        return np.flatnonzero(self._store.attention_offsets >= 0).tolist()

    def embeddings(self, layer: Layer | str) -> NDArray[np.float32]:
        """(token, dim), in the order of `tokens`. Read-only, and read from disk as it is used."""
        return self._store.vectors(layer).astype(np.float32, copy=False)

    def attention(self, row: int, layer: int | str) -> NDArray[np.float32]:
        """(head, query, key) in block `layer`, which counts from 1."""
        depth = self.manifest.attention_layers
        if str(layer) not in map(str, range(1, depth + 1)):
            raise RunError(f"This run has no attention at layer {layer}. Attention layers count from 1 to {depth}.")
        return self._store.attention(row)[int(layer) - 1].astype(np.float32)

    def summary(self) -> str:
        """What the command line prints after an export."""
        return summarise(self._store, self.path)


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open the run in this folder."""
    return Run(Path(path).expanduser())
