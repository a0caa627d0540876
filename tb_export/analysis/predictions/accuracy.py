"""A run's predictions against the corpus's gold labels."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from tb_export.analysis.contexts import context_columns, in_context
from tb_export.analysis.predictions.decisions import CORPUS_ROW, SCORES, SENTENCE, run_decisions, sample_of
from tb_export.analysis.predictions.labels import Labelling, LabelMap, label_map, read_labels
from tb_export.analysis.tables import confusion_counts, confusion_table
from tb_export.base.arrays import Flags, Ints
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError
from tb_export.schema.columns import CONFIDENCE, PREDICTION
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
        if facts.unit == "answer":
            raise NotApplicableError(
                "This run's model answers questions, and has no classes. See run.answers() or the table 'answers'."
            )
        self.store, self.facts = store, facts
        self.decisions = run_decisions(store, facts)
        options = store.manifest.options
        exported = column in (None, options.get("label_column"))
        self._column = column or options.get("label_column")
        self._given = label_map(options.get("label_map") if exported else None) | label_map(labels)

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
        correct = pc.equal(self.gold, self.decisions[PREDICTION])
        corpus_row = self.decisions[CORPUS_ROW].filter(correct.is_valid()).to_numpy()
        hits = correct.drop_null().to_numpy()
        value = float(hits.mean())
        scored = counted(len(hits), self.facts.unit)
        if not (sample := sample_of(self.store, self.decisions)):
            return Accuracy(value, None, None, f"{value:.1%} of {scored}")
        low, high = _wilson_interval(hits, corpus_row)
        if self.facts.unit == "word" or len(hits) < len(self.decisions):
            sample = f"{scored} in {sample}"
        return Accuracy(value, low, high, f"{value:.1%} of {sample} (95% interval {low:.1%} to {high:.1%})")

    def doubt(self, in_tab: bool = False) -> str | None:
        """Class numbers are a convention, which a model and a corpus need not share."""
        names, counts = self._counts()
        gold, predicted = scipy.optimize.linear_sum_assignment(counts, maximize=True)
        best = counts[gold, predicted].sum() / counts.sum()
        # Most words are outside every span under any numbering, and would hide the difference.
        outside = counts[names.index("O"), names.index("O")] if "O" in names else 0
        gain = (counts[gold, predicted].sum() - np.trace(counts)) / max(1, counts.sum() - outside)
        if not self.labelling.by_number or self.store.manifest.snapshot or gain < _SUSPICIOUS_GAIN:
            return None
        better = {names[old]: names[new] for old, new in zip(gold, predicted, strict=True)}
        pairs = ",".join(f"{value}={better[name]}" for value, name in self.labelling.names.items() if name)
        remedy = f"{pairs} under “Gold labels” in the sidebar" if in_tab else f"--label-map {pairs}"
        return f"Does the corpus number its classes differently? With {remedy}, accuracy would be {best:.1%}."

    def listing(self, gold: str | None = None, predicted: str | None = None, most: int | None = None) -> pa.Table:
        """The decisions in their text, all or those of one cell. Gold labels are there if they can be matched."""
        columns = {
            name: self.decisions[name] for name in (PREDICTION, CONFIDENCE) if name in self.decisions.column_names
        }
        try:
            columns = {"gold": self.gold} | columns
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
        parts = (place, table, self._probabilities(index))
        return pa.table({name: part[name] for part in parts for name in part.column_names})

    def _probabilities(self, index: Ints) -> pa.Table:
        if self.facts.scores == "value":
            return pa.table({})
        scores = self.decisions[SCORES].take(index)
        columns: dict[str, pa.ChunkedArray] = {}
        for number, label in enumerate(self.facts.labels):
            name = f"probability_{label}"
            name += f"_{number}" if name in columns else ""  # a model may give two classes one name
            columns[name] = pc.round(pc.list_element(scores, number).cast(pa.float64()), 6)
        return pa.table(columns)

    @cached_property
    def gold(self) -> pa.ChunkedArray:
        """Each decision's gold label under the model's name for it, or null."""
        if question := self.labelling.question:
            in_tab = f"{question.rpartition(' Say so with')[0]} Say so in the sidebar."
            raise NotApplicableError(question, in_tab=in_tab)
        if (gold := self.labelling.gold(self.decisions)).null_count == len(gold):
            problem = f"The column {self.labelling.column!r} has no labels."
            raise NotApplicableError(
                f"{problem} Choose another --label-column.",
                in_tab=f"{problem} Choose another under “Gold labels” in the sidebar.",
            )
        return gold

    def _counts(self) -> tuple[list[str], Ints]:
        labels = pa.array(self.facts.labels)
        sides = (side.filter(self.gold.is_valid()) for side in (self.gold, self.decisions[PREDICTION]))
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
