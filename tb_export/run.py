"""A finished run, as Python users see it."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tb_export.analysis.attention import Map, RowAttention, Switches, top_table
from tb_export.analysis.contextuality import Settings, curves_table, dimensions_table, words_table
from tb_export.analysis.heads import heads_table
from tb_export.analysis.occurrences import MIN_CONTEXTS
from tb_export.analysis.syntax import syntax_table
from tb_export.layers import Layer
from tb_export.options.probe import ProbeOptions
from tb_export.probing.probe import Probe
from tb_export.store.manifest import Manifest
from tb_export.store.reader import Store
from tb_export.summary import summarise


class Run:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = Store(path.absolute())

    def __repr__(self) -> str:
        return (
            f"<Run {self.path}: {self.manifest.model.name}, {self.manifest.rows} rows, {self.manifest.tokens} tokens>"
        )

    @property
    def manifest(self) -> Manifest:
        """The model, its revision, the options, the corpus's hash and the library versions."""
        return self.store.manifest

    @property
    def layers(self) -> list[Layer]:
        """The stored layers: "lookup", 0, 1, ..."""
        return list(self.store.layers)

    @property
    def rows(self) -> pa.Table:
        """row, sentence_id, lang, text, text_pair, then the corpus's own columns."""
        return self.store.rows

    @property
    def tokens(self) -> pa.Table:
        """row, position, token, token_id, word, start, end, segment, special, unknown and more, in corpus order."""
        return self.store.tokens

    @property
    def attention_rows(self) -> list[int]:
        """The rows whose attention maps were kept."""
        return np.flatnonzero(self.store.attention_offsets >= 0).tolist()

    def embeddings(self, layer: Layer | str) -> NDArray[np.float32]:
        """(token, dim), in the order of `tokens`. Read-only, and read from disk as it is used."""
        return self.store.vectors(layer).astype(np.float32, copy=False)

    def attention(self, row: int, layer: int | str) -> NDArray[np.float32]:
        """(head, query, key) in block `layer`, which counts from 1."""
        return self.store.attention(row)[self.store.attention_layer(layer)].astype(np.float32)

    def attention_view(self, row: int, layer: int | str, head: int | None = None, **switches: bool) -> Map:
        """One map as the attention panel draws it, with its labels.

        Without a head it is the mean over heads. The switches are `hide_special`, `words`, `rollout` and `unusual`.
        """
        return RowAttention(self.store, row, Switches(**switches)).map(layer, head)

    def top_attended(
        self, row: int, layer: int | str | None = None, head: int | None = None, **switches: bool
    ) -> pa.Table:
        """For each token, the 5 tokens it attends to most: in one head, or in every head of one layer or of all."""
        return top_table(RowAttention(self.store, row, Switches(**switches)), layer, head)

    def heads(self) -> pa.Table:
        """A line for each head: entropy, mean distance, and where its attention goes, over the whole corpus."""
        return heads_table(self.store.attention_sums)

    def contextuality(
        self, by: str | None = None, standardised: bool = False, spread: bool = False, min_contexts: int = MIN_CONTEXTS
    ) -> pa.Table:
        """A line for each layer: anisotropy, self-similarity, intra-sentence similarity and MEV, raw and adjusted.

        `by` measures each value of a column on its own. `spread` adds the quartiles over types or rows.
        """
        return curves_table(self.store, Settings(standardised, min_contexts), by, spread)

    def words(
        self, layer: Layer | str | None = None, standardised: bool = False, min_contexts: int = MIN_CONTEXTS
    ) -> pa.Table:
        """A line for each type at a layer, by default the last, the most context-dependent first."""
        return words_table(self.store, Settings(standardised, min_contexts), layer)

    def dimensions(self, top: int = 5) -> pa.Table:
        """For each layer, the dimensions that add most to its anisotropy."""
        return dimensions_table(self.store, Settings(), top)

    def probe(self, target: str, **options: Any) -> pa.Table:
        """A line for each layer: how well a linear probe reads a column, or "segmentation", beside its baselines.

        The options are those of `tb-export probe`, such as `train_lang="en"`.
        """
        return self.probe_details(target, **options).scores()

    def probe_details(self, target: str, **options: Any) -> Probe:
        """The same probe, with its scores by label, confusion matrix, errors and segmented sentences."""
        return Probe(self.store, target, ProbeOptions(**options))

    def syntax(self, relation: str | None = None, top: int | None = 1) -> pa.Table:
        """The `top` heads, or all, for each dependency relation and direction, beside the best fixed offset."""
        return syntax_table(self.store, relation, top)

    def summary(self) -> str:
        """What the command line prints after an export."""
        return summarise(self.store, self.path)


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open the run in this folder."""
    return Run(Path(path).expanduser())
