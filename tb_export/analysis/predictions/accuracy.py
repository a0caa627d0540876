"""A run's predictions against the corpus's gold labels."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from tb_export.analysis.contexts import context_columns, in_context
from tb_export.analysis.predictions.decisions import CORPUS_ROW, SENTENCE, decisions_table
from tb_export.analysis.predictions.labels import Labelling, LabelMap, label_map, read_labels
from tb_export.analysis.tables import confusion_counts, confusion_table
from tb_export.base.arrays import Flags, Ints
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError
from tb_export.schema.columns import CONFIDENCE, PREDICTION
from tb_export.store.layout import LOGITS
from tb_export.store.reader import Store

_Z = NormalDist().inv_cdf(0.975)
# A model that gains this much accuracy from another matching of labels probably numbers its classes differently.
_SUSPICIOUS_GAIN = 0.25


@dataclass(frozen=True)
class Accuracy:
    value: float
    low: float | None  # the ends of its 95% interval, if only a sample of the corpus was predicted
    high: float | None
    description: str  # the value, and what it was measured on


class Predictions:
    """One decision for each row of the corpus, or for each word of a tagger's run."""

    def __init__(self, store: Store, column: str | None = None, labels: str | LabelMap | None = None) -> None:
        if (facts := store.manifest.predictions) is None:
            raise NotApplicableError(
                "This run has no predictions. Export a model that has a classification head, such as: tb-export "
                "--model distilbert/distilbert-base-uncased-finetuned-sst-2-english corpus.tsv"
            )
        self.store, self.facts = store, facts
        options = store.manifest.options
        exported = column in (None, options.get("label_column"))
        self._column = column or options.get("label_column")
        self._given = label_map(options.get("label_map") if exported else None) | label_map(labels)

    @cached_property
    def decisions(self) -> pa.Table:
        """In corpus order. `row` is null for a decision on a row whose vectors were not kept."""
        store = self.store
        logits = store.row_vectors(LOGITS, len(self.facts.labels))
        own = decisions_table(store.rows, store.tokens, store.corpus_rows, self.facts, logits)
        if store.unstored_decisions is None:
            return own
        both = pa.concat_tables([own, store.unstored_decisions.drop_columns("row")], promote_options="default")
        return both.sort_by(CORPUS_ROW)

    @cached_property
    def labelling(self) -> Labelling:
        return read_labels(self.decisions, self.facts, self._column, self._given)

    def confusion(self) -> pa.Table:
        table = confusion_table(*self._counts())
        accuracy = self.accuracy()
        if accuracy.low is None:
            return table
        return table.append_column("sample", pa.repeat(f"accuracy {accuracy.description}", len(table)))

    def accuracy(self) -> Accuracy:
        correct = pc.equal(self._gold, self.decisions[PREDICTION])
        corpus_row = self.decisions[CORPUS_ROW].filter(correct.is_valid()).to_numpy()
        hits = correct.drop_null().to_numpy()
        predicted = pc.count_distinct(self.decisions[CORPUS_ROW]).as_py()
        total = self.store.manifest.corpus.sampled_from
        value = float(hits.mean())
        scored = counted(len(hits), self.facts.unit)
        if total is None or predicted == total:
            return Accuracy(value, None, None, f"{value:.1%} of {scored}")
        low, high = _wilson_interval(hits, corpus_row)
        sample = f"a sample of {predicted:,} of the corpus's {total:,} rows"
        if (len(hits), self.facts.unit) != (predicted, "row"):
            sample = f"{scored} in {sample}"
        return Accuracy(value, low, high, f"{value:.1%} of {sample} (95% interval {low:.1%} to {high:.1%})")

    def doubt(self) -> str | None:
        """Class numbers are a convention, which a model and a corpus need not share."""
        names, counts = self._counts()
        gold, predicted = scipy.optimize.linear_sum_assignment(counts, maximize=True)
        best = counts[gold, predicted].sum() / counts.sum()
        gain = best - np.trace(counts) / counts.sum()
        if not self.labelling.by_number or self.store.manifest.snapshot or gain < _SUSPICIOUS_GAIN:
            return None
        better = {names[old]: names[new] for old, new in zip(gold, predicted, strict=True)}
        pairs = ",".join(f"{value}={better[name]}" for value, name in self.labelling.names.items() if name)
        return (
            f"Does the corpus number its classes differently? With --label-map {pairs}, accuracy would be {best:.1%}."
        )

    def listing(self, gold: str | None = None, predicted: str | None = None, most: int | None = None) -> pa.Table:
        """The decisions in their text, all or those of one cell. Gold labels are there if they can be matched."""
        columns = {
            name: self.decisions[name] for name in (PREDICTION, CONFIDENCE) if name in self.decisions.column_names
        }
        try:
            columns = {"gold": self._gold} | columns
        except NotApplicableError:
            if gold is not None:
                raise
        table = pa.table(columns | {"index": np.arange(len(self.decisions))})
        for name, wanted in (("gold", gold), (PREDICTION, predicted)):
            table = table if wanted is None else table.filter(pc.equal(table[name], wanted))
        index, table = table["index"].to_numpy()[:most], table.drop_columns("index")[:most]
        if self.facts.unit == "word":
            place = _in_context(self.decisions.select(["row", "position", "word", "start", SENTENCE]).take(index))
        else:
            place = self.decisions.select(["row", "text", "text_pair"]).take(index)
        return pa.table([*place.columns, *table.columns], [*place.column_names, *table.column_names])

    @cached_property
    def _gold(self) -> pa.ChunkedArray:
        if question := self.labelling.question:
            raise NotApplicableError(question)
        if (gold := self.labelling.gold(self.decisions)).null_count == len(gold):
            raise NotApplicableError(
                f"The column {self.labelling.column!r} has no labels. Choose another --label-column."
            )
        return gold

    def _counts(self) -> tuple[list[str], Ints]:
        labels = pa.array(self.facts.labels)
        sides = (side.filter(self._gold.is_valid()) for side in (self._gold, self.decisions[PREDICTION]))
        return confusion_counts(self.facts.labels, *(pc.index_in(side, labels).to_numpy() for side in sides))


def _in_context(words: pa.Table) -> pa.Table:
    sentences = words[SENTENCE].combine_chunks()
    texts = sentences.dictionary.to_pylist()
    spans = zip(sentences.indices.to_pylist(), words["start"].to_pylist(), words["word"].to_pylist(), strict=True)
    found = [in_context(texts[sentence], start, start + len(word)) for sentence, start, word in spans]
    return pa.table(
        {"row": words["row"], "position": words["position"]} | context_columns(found) | {"text": words["word"]}
    )


def _wilson_interval(hits: Flags, corpus_row: Ints) -> tuple[float, float]:
    """Wilson's 95% interval for the share of hits.

    Rows are drawn whole, and a row's words tend to be right or wrong together. So the sample counts as the number of
    independent decisions that would give the same variance (Kish's effective size), which for whole rows is theirs.
    """
    share = hits.mean()
    residuals = np.bincount(np.unique(corpus_row, return_inverse=True)[1], hits - share)
    variance = residuals @ residuals / len(hits) ** 2
    size = min(len(hits), share * (1 - share) / variance) if variance > 1e-15 else len(residuals)
    centre = (share + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    reach = _Z * np.sqrt(share * (1 - share) / size + (_Z / (2 * size)) ** 2) / (1 + _Z**2 / size)
    return max(0.0, float(centre - reach)), min(1.0, float(centre + reach))
