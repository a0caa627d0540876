"""A finished run, as Python users see it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tb_export.analysis.attention.head_statistics import heads_table
from tb_export.analysis.attention.maps import Map, RowAttention, top_table
from tb_export.analysis.attention.switches import Switches
from tb_export.analysis.attention.syntax import syntax_table
from tb_export.analysis.columns import Where, tokens_where
from tb_export.analysis.comparing.comparison import Comparison
from tb_export.analysis.comparing.training import steps_table
from tb_export.analysis.contextuality.curves import Settings, curves_table, dimensions_table, words_table
from tb_export.analysis.contextuality.occurrences import MIN_CONTEXTS
from tb_export.analysis.finding import find_text, token_indices
from tb_export.analysis.geometry import purity as structure
from tb_export.analysis.geometry import translations
from tb_export.analysis.geometry.cka import cka_table
from tb_export.analysis.geometry.layouts import Layouts
from tb_export.analysis.geometry.neighbours import Search, neighbours_table
from tb_export.analysis.predictions.accuracy import Predictions
from tb_export.analysis.predictions.labels import LabelMap
from tb_export.analysis.probing.probe import Probe
from tb_export.analysis.summary import summarise
from tb_export.analysis.vectors.norms import massive_table, norms_table
from tb_export.analysis.vectors.sentences import sentence_vectors
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError
from tb_export.options.geometry import Method, Metric, NeighbourOptions, SpaceName
from tb_export.options.probe import ProbeOptions
from tb_export.schema.layers import Layer
from tb_export.store.groups import open_series, other_stack, series_of
from tb_export.store.manifest import Manifest, Stack
from tb_export.store.reader import Store


class Run:
    """A finished export.

    Every measure over the corpus leaves out the massive tokens, whose norms would rule it. `include_massive=True`
    counts them, as older papers did.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = Store(path.absolute())

    def __repr__(self) -> str:
        size = f"{counted(self.manifest.rows, 'row')}, {counted(self.manifest.tokens, 'token')}"
        return f"<Run {self.path}: {self.manifest.model.name}, {size}>"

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
        """row, position, token, token_id, word, start, end, segment, special, unknown, massive and more."""
        return self.store.tokens

    @property
    def attention_rows(self) -> list[int]:
        """The rows whose attention maps were kept."""
        return np.flatnonzero(self.store.attention_offsets >= 0).tolist()

    @property
    def step(self) -> int | None:
        """The training step, if the run is a snapshot."""
        return self.manifest.snapshot.step if self.manifest.snapshot else None

    @property
    def encoder(self) -> "Run":
        """Of an encoder-decoder, the run of the stack that reads `text`."""
        return self._stack("encoder")

    @property
    def decoder(self) -> "Run":
        """Of an encoder-decoder, the run of the stack that reads the target."""
        return self._stack("decoder")

    def _stack(self, wanted: Stack) -> "Run":
        own = self.manifest.model.stack
        if own == wanted:
            return self
        if own and (path := other_stack(self.store.layout.root, own, wanted)):
            return Run(path)
        raise NotApplicableError(f"No {wanted} lies beside this run. Export T5 or BART on a corpus with a text_pair.")

    def embeddings(self, layer: Layer | str) -> NDArray[np.float32]:
        """(token, dim), in the order of `tokens`. Read-only, and read from disk as it is used."""
        return self.store.vectors(layer).astype(np.float32, copy=False)

    def sentence_embeddings(
        self, layer: Layer | str | None = None, *, include_massive: bool = False
    ) -> NDArray[np.float32]:
        """(row, dim), in the order of `rows`: the mean of each row's ordinary tokens, or NaN if it has none.

        Without a layer, it is a sentence-embedding model's own embedding, or for any other model the last layer's mean.
        """
        return sentence_vectors(self.store.including_massive(include_massive), layer)

    def norms(self) -> pa.Table:
        """One row per layer: the median norm, and the largest norm of each kind of token as a multiple of it."""
        return norms_table(self.store)

    def massive_tokens(self) -> pa.Table:
        """One row per massive token, the largest first, with its context and the layer where its norm peaks."""
        return massive_table(self.store)

    def attention(self, row: int, layer: int | str) -> NDArray[np.float32]:
        """(head, query, key) in block `layer`, which counts from 1."""
        return np.asarray(self.store.attention(row)[self.store.attention_layer(layer)], np.float32)

    def cross_attention(self, row: int, layer: int | str) -> NDArray[np.float32]:
        """(head, query, key) in a decoder's block, where the keys are the tokens of the row's source."""
        return np.array(self.store.cross_attention(row)[self.store.attention_layer(layer)], np.float32)

    def gradients(self, row: int, layer: int | str) -> NDArray[np.float32]:
        """(head, query, key): attention times the gradient of the predicted class's logit with respect to it."""
        return np.array(self.store.gradients(row)[self.store.attention_layer(layer)])

    def attention_view(self, row: int, layer: int | str, head: int | None = None, **switches: bool) -> Map:
        """One map as the attention panel draws it, with its labels.

        Without a head it is the mean over heads. The switches are `hide_special`, `hide_first`, `words`, `rollout`,
        `unusual`, `gradients` and `cross`.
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
        self,
        by: str | None = None,
        standardised: bool = False,
        spread: bool = False,
        min_contexts: int = MIN_CONTEXTS,
        *,
        include_massive: bool = False,
    ) -> pa.Table:
        """A line for each layer: anisotropy, self-similarity, intra-sentence similarity and MEV, raw and adjusted.

        `by` measures each value of a column on its own. `spread` adds the quartiles over types or rows.
        """
        store = self.store.including_massive(include_massive)
        return curves_table(store, Settings(standardised, min_contexts), by, spread)

    def words(
        self,
        layer: Layer | str | None = None,
        standardised: bool = False,
        min_contexts: int = MIN_CONTEXTS,
        *,
        include_massive: bool = False,
    ) -> pa.Table:
        """A line for each type at a layer, by default the last, the most context-dependent first."""
        return words_table(self.store.including_massive(include_massive), Settings(standardised, min_contexts), layer)

    def dimensions(self, top: int = 5, *, include_massive: bool = False) -> pa.Table:
        """For each layer, the dimensions that add most to its anisotropy."""
        return dimensions_table(self.store.including_massive(include_massive), Settings(), top)

    def find(self, text: str, row: int | None = None) -> list[int]:
        """The indices of the first token, word or phrase that reads `text`, in one row or in any."""
        indices: list[int] = find_text(self.store, text, row).tolist()
        return indices

    def neighbours(
        self,
        index: int | Sequence[int],
        layer: Layer | str | None = None,
        k: int = NeighbourOptions.k,
        metric: Metric = NeighbourOptions.metric,
        where: Where | None = None,
        *,
        other: Sequence[str] = (),
        space: SpaceName = NeighbourOptions.space,
        minus: int | Sequence[int] = (),
        plus: int | Sequence[int] = (),
        include_massive: bool = False,
    ) -> pa.Table:
        """The exact nearest tokens to a token, or to the mean of several, at a layer or at "all"; by default the last.

        `where` fixes columns, `other` names columns that must differ from the query's, and `minus` and `plus` make the
        query an analogy.
        """
        search = Search(index, minus, plus, k, metric, space, where or {}, other)
        store = self.store.including_massive(include_massive)
        return neighbours_table(store, search, self.layers[-1] if layer is None else layer)

    def layout(
        self,
        layer: Layer | str,
        method: Method = "pca",
        metric: Metric = NeighbourOptions.metric,
        space: SpaceName = NeighbourOptions.space,
        where: Where | None = None,
        *,
        include_massive: bool = False,
    ) -> NDArray[np.float32]:
        """(token, 2) places on the geometry panel's map. Tokens outside `where`, or outside a sample, get NaN."""
        chosen = np.flatnonzero(tokens_where(self.store, where or {}))
        layouts = Layouts(self.store.including_massive(include_massive), chosen, space, metric)
        return layouts.places(layer, method).astype(np.float32, copy=False)

    def structure(
        self,
        columns: Sequence[str] | None = None,
        space: SpaceName = "raw",
        queries: int = structure.QUERIES,
        *,
        include_massive: bool = False,
    ) -> pa.Table:
        """A line for each layer and column: the share of a token's 10 neighbours that have its value, and chance."""
        return structure.structure_table(self.store.including_massive(include_massive), columns, space, queries)

    def purity_by_length(self, space: SpaceName = "raw", *, include_massive: bool = False) -> pa.Table:
        """The purity of `row`, for each layer and each band of row lengths."""
        return structure.length_table(self.store.including_massive(include_massive), space)

    def language_variance(self, *, include_massive: bool = False) -> pa.Table:
        """A line for each layer: the share of its variance that lies between the languages' means."""
        return translations.variance_table(self.store.including_massive(include_massive))

    def retrieval(self, *, include_massive: bool = False) -> pa.Table:
        """A line for each layer and pair of languages: how often a row's nearest row is its translation."""
        return translations.retrieval_table(self.store.including_massive(include_massive))

    def alignment(
        self,
        row: int,
        layer: Layer | str,
        other_row: int | None = None,
        space: SpaceName = "raw",
        *,
        include_massive: bool = False,
    ) -> pa.Table:
        """The cosine of each token of a row with each token of its translation, with the mutual best matches."""
        return translations.alignment_table(self.store.including_massive(include_massive), row, layer, other_row, space)

    def cka(self, *, include_massive: bool = False) -> pa.Table:
        """Linear CKA between every two layers."""
        return cka_table(self.store.including_massive(include_massive))

    def save_selection(self, index: Sequence[int], name: str | None = None) -> Path:
        """Write these tokens, at every layer, as a run for the stock projector beside this one. Gives its folder."""
        from tb_export.projector.selection import write_selection

        return self.path.parent / write_selection(self.store, token_indices(self.store, index), name)

    def probe(self, target: str, *, include_massive: bool = False, **options: Any) -> pa.Table:
        """A line for each layer: how well a linear probe reads a column, or "segmentation", beside its baselines.

        The options are those of `tb-export probe`, such as `train_lang="en"`.
        """
        return self.probe_details(target, include_massive=include_massive, **options).scores()

    def probe_details(self, target: str, *, include_massive: bool = False, **options: Any) -> Probe:
        """The same probe, with its scores by label, confusion matrix, errors and segmented sentences."""
        return Probe(self.store.including_massive(include_massive), target, ProbeOptions(**options))

    def syntax(self, relation: str | None = None, top: int | None = 1) -> pa.Table:
        """The `top` heads, or all, for each dependency relation and direction, beside the best fixed offset."""
        return syntax_table(self.store, relation, top)

    def predictions(self, label_column: str | None = None, label_map: str | LabelMap | None = None) -> pa.Table:
        """A line for each row, or each word of a tagger's run: the gold label if any, prediction and confidence."""
        return Predictions(self.store, label_column, label_map).listing()

    def confusion(self, label_column: str | None = None, label_map: str | LabelMap | None = None) -> pa.Table:
        """A line for each gold label and each predicted one. `label_map` gives the model's label for each value."""
        return Predictions(self.store, label_column, label_map).confusion()

    def snapshots(self) -> list["Run"]:
        """The series that this snapshot belongs to, by step."""
        return [Run(path) for path in series_of(self.store)]

    def steps(self, *, include_massive: bool = False) -> pa.Table:
        """A line for each step of the series and each layer: contextuality, attention entropy and accuracy."""
        return steps_table(open_series(self.store, include_massive))

    def summary(self) -> str:
        """What the command line prints after an export."""
        return summarise(self.store, self.path)


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open the run in this folder."""
    return Run(Path(path).expanduser())


def compare(
    a: Run | str | os.PathLike[str], b: Run | str | os.PathLike[str], *, include_massive: bool = False
) -> Comparison:
    """Compare two runs of one corpus, given as runs or as folders. Each table is computed when it is asked for.

    A token that is massive in either run is left out, unless `include_massive` is set.
    """
    first, second = (run if isinstance(run, Run) else open_run(run) for run in (a, b))
    return Comparison(first.store.including_massive(include_massive), second.store.including_massive(include_massive))
