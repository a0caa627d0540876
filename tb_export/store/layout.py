"""The name of every file in a run."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tb_export.schema.layers import Layer

# What some runs hold beside their attention, in the same way: each row's numbers, end to end.
CROSS = "cross-attention"  # (layer, head, target token, source token) float16, for the rows that keep their maps
GRADIENTS = "attention-gradients"  # (layer, head, query, key) float32, for the same rows
LOGITS = "logits"  # (decision, label) float32
EMBEDDINGS = "sentence-embeddings"  # (dim,) float32, from a sentence-embedding model's own head


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def manifest(self) -> Path:
        return self.store / "manifest.json"

    @property
    def rows(self) -> Path:
        return self.store / "rows.parquet"

    @property
    def tokens(self) -> Path:
        return self.store / "tokens.parquet"

    def vectors(self, layer: Layer) -> Path:
        return self.store / f"vectors-{layer}.npy"

    @cached_property
    def attention(self) -> Path:
        """Each kept row's (layer, head, query, key) float16 maps, end to end."""
        return self.store / "attention.npy"

    @property
    def attention_offsets(self) -> Path:
        """Where each row's maps start in `attention`, or -1 if they were not kept."""
        return self.store / "attention-offsets.npy"

    def extra(self, name: str) -> Path:
        return self.store / f"{name}.npy"

    def extra_offsets(self, name: str) -> Path:
        return self.store / f"{name}-offsets.npy"

    @property
    def source_tokens(self) -> Path:
        """In a decoder's run, the tokens that its cross-attention looks at."""
        return self.store / "source-tokens.parquet"

    @property
    def unstored_decisions(self) -> Path:
        """In a classifier's run that holds a sample, its decisions on other rows of the corpus."""
        return self.store / "unstored-decisions.parquet"

    @property
    def corpus_rows(self) -> Path:
        """For each row, the number of the corpus's row that it is, or is a part of."""
        return self.store / "corpus-rows.npy"

    @property
    def outliers(self) -> Path:
        """For each token, whether its norm is far above the median at some layer."""
        return self.store / "norm-outliers.npy"

    @property
    def attention_sums(self) -> Path:
        return self.store / "attention-sums.npz"

    @property
    def cache(self) -> Path:
        """Results that can be computed again from the store. The only part of a finished run that changes."""
        return self.root / "cache"

    @property
    def projector(self) -> Path:
        return self.root / "projector"

    @property
    def projector_config(self) -> Path:
        return self.root / "projector_config.pbtxt"

    @property
    def checkpoint_state(self) -> Path:
        return self.root / "checkpoint"

    @property
    def checkpoint_prefix(self) -> Path:
        return self.projector / "vectors.ckpt"

    @property
    def events(self) -> Path:
        """TensorBoard lists a folder as a run once it holds this file."""
        return self.root / "events.out.tfevents.0.tb-export"

    @property
    def pending_events(self) -> Path:
        return self.root / "pending-events"
