"""A finished run, as Python users see it."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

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
from tb_export.analysis.geometry.neighbours import Search, Vector, is_vector, neighbours_table
from tb_export.analysis.geometry.points import points_with, sentences_of
from tb_export.analysis.geometry.sentences import duplicates_table, outliers_table
from tb_export.analysis.predictions.accuracy import Predictions
from tb_export.analysis.predictions.answers import Answers
from tb_export.analysis.predictions.labels import LabelMap
from tb_export.analysis.predictions.spans import span_scores
from tb_export.analysis.probing.probe import Probe
from tb_export.analysis.summary import summarise
from tb_export.analysis.vectors.norms import massive_table, norms_table
from tb_export.analysis.vectors.pooling import sentence_vectors
from tb_export.base.notebook import preformatted
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError
from tb_export.options.geometry import Method, Metric, NeighbourOptions, SpaceName
from tb_export.options.probe import ProbeOptions
from tb_export.schema.layers import Layer
from tb_export.store.groups import open_series, other_stack, series_of
from tb_export.store.manifest import Manifest, Stack
from tb_export.store.reader import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tb_export.page.page import Page


class Run:
    """A finished export.

    Measures count the ordinary tokens: those that are not special, unknown or massive. Tables are pyarrow's. In them
    `layer` is a string, and a value that is undefined is null, with the reason in the column `note`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = Store(path.absolute())

    def __repr__(self) -> str:
        size = f"{counted(self.manifest.rows, 'row')}, {counted(self.manifest.tokens, 'token')}"
        return f"<Run {self.path}: {self.manifest.model.name}, {size}>"

    def _repr_html_(self) -> str:
        return preformatted(self.summary())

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
        """The corpus: `row`, `sentence_id`, `lang`, `text`, `text_pair`, and then its own columns."""
        return self.store.rows

    @property
    def tokens(self) -> pa.Table:
        """Every token in corpus order. A token's index is its place in this table.

        `row` and `position` say where it stands, and `segment` is 1 in a pair's second sentence. `token` and `token_id`
        are its label and id. `word` is the word that it belongs to, which is number `word_index` of its row. `start`
        and `end` are its span in the text. `special`, `unknown` and `massive` flag the tokens that measures leave out,
        and `typed` a special token that was in the text. `kind` is 0 for a word, 1 for punctuation, 2 for a class
        token, 3 for a separator and 4 for other special tokens. The corpus's own columns for words follow. A causal
        model adds each token's `surprisal` in bits and its predicted `next_token`, and `perplexity` to the rows.
        """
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
        """Every token's vector at one layer.

        Args:
            layer: A stored layer: a number, or "lookup".

        Returns:
            A read-only (token, dim) array in the order of `tokens`, which is read from disk as it is used.
        """
        return self.store.vectors(layer).astype(np.float32, copy=False)

    def sentence_embeddings(
        self, layer: Layer | str | None = None, *, include_massive: bool = False
    ) -> NDArray[np.float32]:
        """A vector for each row: the mean of its ordinary tokens, or NaN if it has none.

        Args:
            layer: A stored layer. Default: a sentence-embedding model's own embedding, or else the last layer.
            include_massive: Also count the massive tokens.

        Returns:
            A (row, dim) array in the order of `rows`.
        """
        return sentence_vectors(self.store.including_massive(include_massive), layer)

    def norms(self) -> pa.Table:
        """The norms of the vectors, by layer.

        Returns:
            For each `layer`: the `median_norm`, how many `massive_tokens` pass 3 times that, and as multiples of it
            `largest_ordinary`, `largest_massive` and `largest_special`.
        """
        return norms_table(self.store)

    def massive_tokens(self) -> pa.Table:
        """The massive tokens, the largest first.

        Returns:
            Each one's `index`, `row`, `position`, `token` and `lang`; its `text`, with what comes `before` and `after`;
            and the `layer` where it stands out most, with its `norm` there and that norm's `ratio` to the median.
        """
        return massive_table(self.store)

    def attention(self, row: int, layer: int | str) -> NDArray[np.float32]:
        """One row's attention in one block.

        Args:
            row: A row, counted from 0.
            layer: A block, counted from 1.

        Returns:
            A (head, query, key) array.
        """
        return np.asarray(self.store.attention(row)[self.store.attention_layer(layer)], np.float32)

    def cross_attention(self, row: int, layer: int | str) -> NDArray[np.float32]:
        """A decoder's attention to the source of one row.

        Args:
            row: A row, counted from 0.
            layer: A block, counted from 1.

        Returns:
            A (head, query, key) array whose keys are the source's tokens.
        """
        return np.array(self.store.cross_attention(row)[self.store.attention_layer(layer)], np.float32)

    def gradients(self, row: int, layer: int | str) -> NDArray[np.float32]:
        """Attention times the gradient of the predicted class's logit, in a run exported with `gradients=True`.

        Args:
            row: A row, counted from 0.
            layer: A block, counted from 1.

        Returns:
            A (head, query, key) array.
        """
        return np.array(self.store.gradients(row)[self.store.attention_layer(layer)])

    def attention_view(self, row: int, layer: int | str, head: int | None = None, **switches: bool) -> Map:
        """One attention map as the panel draws it.

        Args:
            row: A row, counted from 0.
            layer: A block, counted from 1.
            head: A head, counted from 1. Default: the mean over heads.
            switches: Set any of these to True. `hide_special` and `hide_first` drop special tokens or the first token,
                and renormalise. `words` merges pieces into words. `rollout` follows attention back to the input.
                `unusual` subtracts the head's corpus mean. `gradients` and `cross` show those maps instead.
                `value_weighted` first multiplies each key's attention by the length of the vector that it passes on,
                and renormalises (Kobayashi et al. 2020).

        Returns:
            The (query, key) `values`, with the queries' `labels` and `positions`.
        """
        return RowAttention(self.store, row, Switches(**switches)).map(layer, head)

    def top_attended(
        self, row: int, layer: int | str | None = None, head: int | None = None, **switches: bool
    ) -> pa.Table:
        """The five tokens that each token of a row attends to most.

        Args:
            row: A row, counted from 0.
            layer: A block, counted from 1. Default: every block.
            head: A head, counted from 1. Default: every head.
            switches: As in `attention_view`.

        Returns:
            For each `row`, `layer`, `head`, `position` and `token`: `top_1`, `top_2`, `top_3`, `top_4` and `top_5`,
            each written as token{position} (share).
        """
        return top_table(RowAttention(self.store, row, Switches(**switches)), layer, head)

    def heads(self) -> pa.Table:
        """What each head does, on average over every query of the corpus.

        Returns:
            For each `layer` and `head`: its `entropy` in nats; its mean `distance` in tokens, and
            `distance_without_sinks`, where the first token and special tokens count as 0; and its share of attention on
            `self`, `previous`, `next`, `nearby` (within 3 tokens), `same_sentence`, `other_sentence`, `first_token`,
            `class_token`, `separator` and `punctuation`. Over the queries whose token occurred earlier in the row,
            `duplicate` is the share on those occurrences, and `induction` the share on the tokens just after them.
            `note` says why any is null.
        """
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
        """How much vectors depend on their context, by layer (Ethayarajh 2019).

        Args:
            by: A column, each of whose values is measured as a corpus of its own.
            standardised: First give every dimension mean 0 and variance 1.
            spread: Add each measure's quartiles over word types or rows, with the endings `_q1` and `_q3`.
            min_contexts: The fewest different rows that a word type must occur in.
            include_massive: Also count the massive tokens.

        Returns:
            For each `layer`: `anisotropy`, the mean cosine between tokens of different rows; `self_similarity`, between
            a word type's occurrences; `intra_similarity`, between a token and its row's mean; and maximum explainable
            variance as `mev`, `mev_centred` and `mev_truncated_svd`. A name that ends in `_baseline` is that MEV over
            all tokens, and one in `_adjusted` has its baseline or the anisotropy subtracted. `tokens` and `types` say
            how many were counted.
        """
        store = self.store.including_massive(include_massive)
        return curves_table(store, Settings(standardised, min_contexts), by, spread)

    def words(
        self,
        layer: Layer | str | None = None,
        standardised: bool = False,
        min_contexts: int = MIN_CONTEXTS,
        *,
        by: str | None = None,
        include_massive: bool = False,
    ) -> pa.Table:
        """Each word type's contextuality at one layer, the most context-dependent first.

        Args:
            layer: A stored layer. Default: the last.
            standardised: First give every dimension mean 0 and variance 1.
            min_contexts: The fewest different rows that a word type must occur in.
            by: Measure each value of this column on its own. It becomes the table's first column.
            include_massive: Also count the massive tokens.

        Returns:
            The `token`, `token_id` and `layer`; how many `occurrences` it has in how many `rows`; and its
            `self_similarity`, `mev`, `mev_centred` and `mev_truncated_svd`, each also `_adjusted`, as in
            `contextuality`.
        """
        store = self.store.including_massive(include_massive)
        return words_table(store, Settings(standardised, min_contexts), layer, by)

    def dimensions(self, top: int = 5, *, include_massive: bool = False) -> pa.Table:
        """The dimensions that add most to each layer's anisotropy (Timkey and van Schijndel 2021).

        Args:
            top: How many to list for each layer.
            include_massive: Also count the massive tokens.

        Returns:
            For each `layer` and `rank`: the `dimension`, counted from 0; its `contribution` to the layer's
            `anisotropy`, and the `share` that this is; and the `cumulative` contribution of the ranks so far.
        """
        return dimensions_table(self.store.including_massive(include_massive), Settings(), top)

    def find(self, text: str, row: int | None = None) -> list[int]:
        """Find the first word, token or phrase with some text.

        Args:
            text: What to look for, in its exact case.
            row: The row to look in. Default: any.

        Returns:
            The indices of its tokens.
        """
        indices: list[int] = find_text(self.store, text, row).tolist()
        return indices

    def neighbours(
        self,
        index: int | Sequence[int] | Vector,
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
        """The exact nearest tokens to a token, to the mean of several, or to a vector.

        Args:
            index: The query's token or tokens, as `find` gives them. Or a raw vector of floats, such as a row of
                another run's `embeddings`, which `space` then transforms as it does this run's.
            layer: A stored layer, or "all". Default: the last.
            k: How many neighbours to list for each layer.
            metric: "cosine", whose distance is 1 − cosine, or "euclidean".
            where: The value or values that a neighbour must have in each column, such as {"lang": "ja"}.
            other: Columns in which a neighbour must differ from the query, such as ["row"]. In `row`, `word`, `token`
                and `sentence_id` it must also differ from `minus` and `plus`.
            space: How the vectors are transformed first: "raw", "centred", "language-centred" or "standardised".
            minus: Tokens whose mean is subtracted from the query, for an analogy.
            plus: Tokens whose mean is added to it.
            include_massive: Also count massive tokens in those means and in the means of `space`.

        Returns:
            For each `layer` and `rank`: the neighbour's `distance`, `index`, `token`, `row`, `position` and `lang`, and
            its `text` with what comes `before` and `after`.
        """
        search = Search(index, minus, plus, k, metric, space, where or {}, other)
        store = self.store.including_massive(include_massive)
        return neighbours_table(store, search, layer)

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
        """Each token's place on the geometry panel's map.

        Args:
            layer: A stored layer: a number, or "lookup".
            method: "pca", "tsne" or "umap". The last two place an even sample of 3,000 tokens.
            metric: "cosine", which first gives the vectors unit length, or "euclidean".
            space: How the vectors are transformed first: "raw", "centred", "language-centred" or "standardised".
            where: The value or values that a token must have in each column to be on the map.
            include_massive: Also fit the map on the massive tokens.

        Returns:
            A (token, 2) array, with NaN for the tokens that are not placed.
        """
        chosen = np.flatnonzero(tokens_where(self.store, where or {}))
        layouts = Layouts(self.store.including_massive(include_massive), chosen, space, metric)
        return layouts.places(layer, method).astype(np.float32, copy=False)

    def sentence_neighbours(
        self,
        row: int | Vector,
        layer: Layer | str | None = None,
        k: int = NeighbourOptions.k,
        metric: Metric = NeighbourOptions.metric,
        where: Where | None = None,
        *,
        other: Sequence[str] = (),
        space: SpaceName = NeighbourOptions.space,
        include_massive: bool = False,
    ) -> pa.Table:
        """The exact nearest sentences to a row or to a vector, among `sentence_embeddings`.

        Args:
            row: A row, counted from 0, or a raw vector of floats.
            layer: A stored layer, or "all". Default: a sentence-embedding model's own embedding, or the last layer.
            k: How many neighbours to list for each layer.
            metric: "cosine", whose distance is 1 − cosine, or "euclidean".
            where: The value or values that a neighbour, or one of its tokens, must have in each column.
            other: Columns of the rows in which a neighbour must differ from the query, such as ["lang"].
            space: How the vectors are transformed first, with the means and deviations of the sentences.
            include_massive: Also count massive tokens in a sentence's mean.

        Returns:
            For each `layer` and `rank`: the neighbour's `distance`, `row`, `lang` and `text`.
        """
        points = sentences_of(self.store.including_massive(include_massive), layer)
        query = row if is_vector(row) else points.index_of(cast(int, row))
        search = Search(query, k=k, metric=metric, space=space, where=where or {}, other=other)
        return neighbours_table(points, search, layer).drop_columns("index")

    def sentence_layout(
        self,
        layer: Layer | str | None = None,
        method: Method = "pca",
        metric: Metric = NeighbourOptions.metric,
        space: SpaceName = NeighbourOptions.space,
        where: Where | None = None,
        *,
        include_massive: bool = False,
    ) -> NDArray[np.float32]:
        """Each row's place on the geometry panel's map of sentences.

        Args:
            layer: A stored layer. Default: a sentence-embedding model's own embedding, or else the last layer.
            method: "pca", "tsne" or "umap". The last two place an even sample of 3,000 sentences.
            metric: "cosine", which first gives the vectors unit length, or "euclidean".
            space: How the vectors are transformed first, with the means and deviations of the sentences.
            where: The value or values that a row, or one of its tokens, must have in each column to be on the map.
            include_massive: Also count massive tokens in a sentence's mean.

        Returns:
            A (row, 2) array, with NaN for the rows that are not placed.
        """
        points = sentences_of(self.store.including_massive(include_massive), layer)
        chosen = np.flatnonzero(points_with(points, tokens_where(self.store, where or {})))
        layouts = Layouts(points, chosen, space, metric)
        places = np.full((self.manifest.rows, 2), np.nan, np.float32)
        places[points.token_rows] = layouts.places(self.layers[-1] if layer is None else layer, method)
        return places

    def near_duplicates(
        self,
        layer: Layer | str | None = None,
        k: int = 20,
        metric: Metric = NeighbourOptions.metric,
        space: SpaceName = NeighbourOptions.space,
        *,
        include_massive: bool = False,
    ) -> pa.Table:
        """The sentences that are closest to an earlier one, the closest first.

        Args:
            layer: A stored layer. Default: a sentence-embedding model's own embedding, or else the last layer.
            k: How many to list.
            metric: "cosine", whose distance is 1 − cosine, or "euclidean".
            space: How the vectors are transformed first, with the means and deviations of the sentences.
            include_massive: Also count massive tokens in a sentence's mean.

        Returns:
            For each `rank`: a `row` with its `lang` and `text`; the nearest row before it, as `other_row`, `other_lang`
            and `other_text`; and their `distance`.
        """
        points = sentences_of(self.store.including_massive(include_massive), layer)
        return duplicates_table(points, layer, k, metric, space)

    def outlying_sentences(
        self,
        layer: Layer | str | None = None,
        k: int = 20,
        metric: Metric = NeighbourOptions.metric,
        space: SpaceName = NeighbourOptions.space,
        *,
        include_massive: bool = False,
    ) -> pa.Table:
        """The sentences that are furthest from their fifth nearest (Ramaswamy et al. 2000), the furthest first.

        Args:
            layer: A stored layer. Default: a sentence-embedding model's own embedding, or else the last layer.
            k: How many to list.
            metric: "cosine", whose distance is 1 − cosine, or "euclidean".
            space: How the vectors are transformed first, with the means and deviations of the sentences.
            include_massive: Also count massive tokens in a sentence's mean.

        Returns:
            For each `rank`: a `row` with its `lang` and `text`, and that `distance`.
        """
        points = sentences_of(self.store.including_massive(include_massive), layer)
        return outliers_table(points, layer, k, metric, space)

    def structure(
        self,
        columns: Sequence[str] | None = None,
        space: SpaceName = "raw",
        queries: int = structure.QUERIES,
        *,
        include_massive: bool = False,
    ) -> pa.Table:
        """Neighbour purity: how many of a token's 10 nearest neighbours share its language, or another column.

        Args:
            columns: The columns to score. Default: lang, row, phrase, token, and the corpus's own that have few values.
            space: How the vectors are transformed first: "raw", "centred", "language-centred" or "standardised".
            queries: The most tokens whose neighbours are found. Past it, they are an even sample.
            include_massive: Also count the massive tokens.

        Returns:
            For each `layer` and `column`: the `purity`, what `chance` would give, the number of `queries`, and for
            phrases their `source`.
        """
        return structure.structure_table(self.store.including_massive(include_massive), columns, space, queries)

    def purity_by_length(self, space: SpaceName = "raw", *, include_massive: bool = False) -> pa.Table:
        """The neighbour purity of `row`, in up to 8 bands of row length.

        Args:
            space: How the vectors are transformed first: "raw", "centred", "language-centred" or "standardised".
            include_massive: Also count the massive tokens.

        Returns:
            For each `layer` and band: its mean `length`, the `purity`, what `chance` would give, the `most` that rows
            so short allow, and the number of `queries`.
        """
        return structure.length_table(self.store.including_massive(include_massive), space)

    def language_variance(self, *, include_massive: bool = False) -> pa.Table:
        """How much of the variance lies between the languages' means.

        Args:
            include_massive: Also count the massive tokens.

        Returns:
            For each `layer`: that `share`, and what `chance` would give.
        """
        return translations.variance_table(self.store.including_massive(include_massive))

    def retrieval(self, *, include_massive: bool = False) -> pa.Table:
        """How well sentences find their translations by cosine.

        Args:
            include_massive: Also count the massive tokens.

        Returns:
            For each `layer`, `source` language and `target` language: the `accuracy`, `accuracy_centred` after
            subtracting each language's mean, and `chance`; `parallel`, the mean cosine between the offsets to
            translations, and `parallel_chance` for offsets to other sentences; and how many `sentences` were queries.
        """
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
        """The cosine between each token of a row and each token of another.

        Args:
            row: A row, counted from 0.
            layer: A stored layer: a number, or "lookup".
            other_row: Default: the row's first translation.
            space: How the vectors are transformed first: "raw", "centred", "language-centred" or "standardised".
            include_massive: Also count the massive tokens.

        Returns:
            For each `row`, `position` and `token`, and each `other_row`, `other_position` and `other_token`: their
            `cosine`, and whether they are `mutual` best matches.
        """
        return translations.alignment_table(self.store.including_massive(include_massive), row, layer, other_row, space)

    def cka(self, *, include_massive: bool = False) -> pa.Table:
        """Linear centred kernel alignment between every two layers (Kornblith et al. 2019).

        Args:
            include_massive: Also count the massive tokens.

        Returns:
            For each `layer` and `other_layer`: the `cka`, and how many `tokens` were compared.
        """
        return cka_table(self.store.including_massive(include_massive))

    def save_selection(self, index: Sequence[int], name: str | None = None, layer: Layer | str | None = None) -> Path:
        """Write some tokens, at every layer, as a run for the stock projector beside this one.

        Args:
            index: The indices of 2 to 100,000 tokens.
            name: The new run's name. Default: RUN-selection.
            layer: The layer that the projector opens on. Default: the first by name.

        Returns:
            Its folder.
        """
        from tb_export.projector.selection import write_selection

        return self.path.parent / write_selection(self.store, token_indices(self.store, index), name, layer)

    def probe(self, target: str, *, include_massive: bool = False, **options: Any) -> pa.Table:
        """How well a linear classifier reads a property from each layer.

        Args:
            target: A column of the rows or of the words, such as "upos", or "segmentation".
            include_massive: Also count the massive tokens.
            options: Those of `tb-export probe`, such as `train_lang="en"`.

        Returns:
            For each `layer`: `accuracy` and `f1`, with 95% intervals from `_low` to `_high`; the baselines
            `majority_accuracy`, `majority_f1`, `lookup_accuracy` and `lookup_f1`; `control_accuracy` on random labels;
            and `selectivity`, the accuracy minus that.
        """
        return self.probe_details(target, include_massive=include_massive, **options).scores()

    def probe_details(self, target: str, *, include_massive: bool = False, **options: Any) -> Probe:
        """The same probe, with its scores by label, its confusion matrix and its errors.

        Args:
            target: A column of the rows or of the words, such as "upos", or "segmentation".
            include_massive: Also count the massive tokens.
            options: As in `probe`.
        """
        return Probe(self.store.including_massive(include_massive), target, ProbeOptions(**options))

    def syntax(self, relation: str | None = None, top: int | None = 1) -> pa.Table:
        """How well each head finds the treebank's dependency relations (Clark et al. 2019).

        Args:
            relation: One relation, such as "obj". Default: all of them.
            top: How many heads to list for each, or None for all.

        Returns:
            For each `relation`, `direction` and `rank`: the head's `layer`, `head` and `accuracy` on that many `arcs`;
            the best fixed `offset` and its `offset_accuracy`; and the `rows` that were scored.
        """
        return syntax_table(self.store, relation, top)

    def predictions(self, label_column: str | None = None, label_map: str | LabelMap | None = None) -> pa.Table:
        """A classifier's prediction for each row of the corpus, or a tagger's for each word.

        Args:
            label_column: The column of gold labels. Default: the export's.
            label_map: The model's label for each of that column's values, as a dict or as "0=NEGATIVE,1=POSITIVE".

        Returns:
            The `row`, which is null if its vectors were not kept; its `text` and `text_pair`, or a word's `position`,
            `before`, `text` and `after`; and the `gold` label if known, the `prediction` and its `confidence`. Each
            class's probability follows, as `probability_LABEL`.
        """
        return Predictions(self.store, label_column, label_map).listing()

    def confusion(self, label_column: str | None = None, label_map: str | LabelMap | None = None) -> pa.Table:
        """The confusion matrix of those predictions.

        Args:
            label_column: The column of gold labels. Default: the export's.
            label_map: The model's label for each of that column's values, as a dict or as "0=NEGATIVE,1=POSITIVE".

        Returns:
            For each `gold` label and each `predicted` one: their `count`, and its `share` of the gold label's. If only
            a sample of the corpus was predicted, `sample` says so, with the accuracy and its interval.
        """
        return Predictions(self.store, label_column, label_map).confusion()

    def span_scores(self, label_column: str | None = None, label_map: str | LabelMap | None = None) -> pa.Table:
        """A tagger's scores on whole spans, such as named entities. A span is right if its edges and its type are.

        Args:
            label_column: The column of gold tags. Default: the export's.
            label_map: The model's label for each of that column's values, as a dict or as "1=B-PER,2=I-PER".

        Returns:
            For "all" spans and then for each `type`: how many are gold (`support`) and `predicted`, and their
            `precision`, `recall` and `f1`. If only a sample of the corpus was predicted, `sample` says so.
        """
        return span_scores(Predictions(self.store, label_column, label_map))

    def answers(self, label_column: str | None = None) -> pa.Table:
        """An extractive question-answering model's answer to each question of the corpus.

        Args:
            label_column: The column of gold answers. Default: the export's, or one named `answers` or `answer`.

        Returns:
            The `row` that gave the answer, which is null if its vectors were not kept; the `question`, the `answer`
            and its probability (`confidence`); if known, the `gold` answers between bars, `exact_match` and `f1`; and
            the answer's `start` in the context, with the text `before` and `after` it.
        """
        return Answers(self.store, label_column).listing()

    def answer_scores(self, label_column: str | None = None) -> pa.Table:
        """The mean exact match and F1 of those answers, as SQuAD defines them but from 0 to 1.

        Args:
            label_column: The column of gold answers. Default: the export's, or one named `answers` or `answer`.

        Returns:
            For "all" `questions`, and for the answerable and unanswerable ones if there are both: their `count`,
            `exact_match` and `f1`. If only a sample of the corpus was predicted, `sample` says so.
        """
        return Answers(self.store, label_column).scores()

    def snapshots(self) -> list["Run"]:
        """The series that this snapshot belongs to, by step."""
        return [Run(path) for path in series_of(self.store)]

    def steps(
        self, label_column: str | None = None, label_map: str | LabelMap | None = None, *, include_massive: bool = False
    ) -> pa.Table:
        """How the model changed over the snapshots of this run's series.

        Args:
            label_column: The column of gold labels. Default: the export's.
            label_map: The model's label for each of that column's values, as in `confusion`.
            include_massive: Also count the massive tokens.

        Returns:
            For each `step` and `layer`: `anisotropy`, `self_similarity_adjusted`, `intra_similarity_adjusted` and
            `mev_adjusted`, as in `contextuality`; the mean `attention_entropy`; and the model's `accuracy` and mean
            `confidence`, with `accuracy_low` and `accuracy_high` if it was scored on a sample. If a classifier has no
            accuracy, `note` says why.
        """
        return steps_table(open_series(self.store, include_massive), label_column, label_map)

    def plot(self, table: str, **options: Any) -> "Figure":
        """Draw the figure that `tb-export report` writes, and that a panel saves.

        Args:
            table: Its name, such as "attention". `tb-export report --table list` lists them.
            options: Those of `tb-export report`, such as `row=3`, `width=3.3` or `title=""`. `against` and `overlay`
                take runs or their folders.

        Returns:
            A matplotlib Figure, which pyplot does not manage. It shows itself in a notebook, and has `savefig`.
        """
        from tb_export.reports.figures import draw_figure, read_options

        figure = draw_figure(self, table, read_options(options))
        for problem in figure.problems:
            warnings.warn(problem, stacklevel=2)
        return figure

    def show(
        self,
        rows: int | str | Iterable[int] | None = None,
        *,
        columns: Sequence[str] = (),
        switches: Sequence[str] | None = None,
        **view: Any,
    ) -> "Page":
        """Record some rows' attention, map and neighbours, and the run's curves, as a page that needs no Python.

        Args:
            rows: A row's number, several, or text such as "0-9,17". No other row's text goes in. Default: the first
                ten rows that have attention maps, or as many of them as fit 10 MB.
            columns: The corpus's columns to colour and split by. No others go in, apart from `lang`.
            switches: The attention switches to record, such as ["words", "mean"]. Default: the main ones.
            view: What the page opens on, under the names in the tab's address, such as `panel="geometry"`, `layer=8`,
                `head=10`, `token=2`, `show="lines"` or `hide_special=True`.

        Returns:
            A `Page`, which shows itself in a notebook, and has `save`.
        """
        from tb_export.page.recording import make_page

        return make_page(self.store, rows, columns, switches, view)

    def summary(self) -> str:
        """What the command line prints after an export."""
        return summarise(self.store, self.path)


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open a finished run.

    Args:
        path: Its folder.
    """
    return Run(Path(path).expanduser())


def compare(
    a: Run | str | os.PathLike[str], b: Run | str | os.PathLike[str], *, include_massive: bool = False
) -> Comparison:
    """Compare two runs of one corpus. Differences are b minus a, and each table is computed when it is asked for.

    Args:
        a: The run to start from, or its folder.
        b: The other run, or its folder.
        include_massive: Also count the tokens that are massive in either run.
    """
    first, second = (run if isinstance(run, Run) else open_run(run) for run in (a, b))
    return Comparison(first.store.including_massive(include_massive), second.store.including_massive(include_massive))
