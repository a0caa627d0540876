"""The name of every file in a run."""

from pathlib import Path

from tb_export.schema.layers import Layer

# The ragged arrays, which hold each row's numbers end to end. All but the first are the manifest's `extras`.
ATTENTION = "attention"  # (layer, head, query, key) float16, for the rows that keep their maps
CROSS = "cross-attention"  # (layer, head, target token, source token) float16, for the same rows
GRADIENTS = "attention-gradients"  # (layer, head, query, key) float32, for the same rows
VALUE_NORMS = "value-norms"  # (layer, head, key) float32, for the same rows. float16 would overflow in T5
CROSS_VALUE_NORMS = "cross-value-norms"  # (layer, head, source token) float32, for the same rows
LOGITS = "logits"  # (decision, label) float32
NEXT_TOKENS = "next-tokens"  # (piece, 2) float32: the next piece's surprisal in bits, and the id that was predicted
EMBEDDINGS = "sentence-embeddings"  # (dim,) float32, from a sentence-embedding model's own head


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.store = root / "store"
        self.manifest = self.store / "manifest.json"
        self.rows = self.store / "rows.parquet"
        self.tokens = self.store / "tokens.parquet"
        self.attention_sums = self.store / "attention-sums.npz"
        # The sums over tokens that repeat an earlier one, which release 0.1.0 did not store.
        self.repeat_sums = self.store / "repeat-sums.npz"
        # In a decoder's run, the tokens that its cross-attention looks at.
        self.source_tokens = self.store / "source-tokens.parquet"
        # In a classifier's run that holds a sample, its decisions on other rows of the corpus.
        self.unstored_decisions = self.store / "unstored-decisions.parquet"
        # For each row, the number of the corpus's row that it is, or is a part of.
        self.corpus_rows = self.store / "corpus-rows.npy"
        # For each token, whether its norm is far above the median at some layer.
        self.outliers = self.store / "norm-outliers.npy"
        # Results that can be computed again from the store. The only part of a finished run that changes.
        self.cache = root / "cache"
        self.projector = root / "projector"
        self.projector_config = root / "projector_config.pbtxt"
        self.checkpoint_state = root / "checkpoint"
        self.checkpoint_prefix = self.projector / "vectors.ckpt"
        # TensorBoard lists a folder as a run once it holds this file.
        self.events = root / "events.out.tfevents.0.tb-export"
        self.pending_events = root / "pending-events"

    def events_of(self, kind: str) -> Path:
        """The event file of a result that is not a run. Its name differs, so that neither is taken for the other."""
        return self.root / f"{self.events.name}-{kind}"

    def vectors(self, layer: Layer) -> Path:
        return self.store / f"vectors-{layer}.npy"

    def extra(self, name: str) -> Path:
        """A ragged array."""
        return self.store / f"{name}.npy"

    def extra_offsets(self, name: str) -> Path:
        """Where each row's numbers start in it, or -1 if they were not kept."""
        return self.store / f"{name}-offsets.npy"
