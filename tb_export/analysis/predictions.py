"""A run's predictions against the corpus's gold labels."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.contexts import context_table
from tb_export.analysis.labels import CONFIDENCE, PREDICTION, Labelling, LabelMap, label_map, read_labels
from tb_export.analysis.tables import make_table
from tb_export.arrays import Ints
from tb_export.errors import NotApplicableError
from tb_export.store.reader import Store
from tb_export.words import word_firsts

# A model that gains this much accuracy from another matching of labels probably numbers its classes differently.
_SUSPICIOUS_GAIN = 0.25


class Predictions:
    """One decision for each row, or for each word of a tagger's run."""

    def __init__(self, store: Store, column: str | None = None, labels: str | LabelMap | None = None) -> None:
        facts, options = store.manifest.predictions, store.manifest.options
        if facts is None:
            raise NotApplicableError(
                "This run has no predictions. Export a model that has a classification head, such as: tb-export "
                "--model distilbert/distilbert-base-uncased-finetuned-sst-2-english corpus.tsv"
            )
        self.store, self.facts = store, facts
        self.index = np.arange(len(store.rows)) if facts.unit == "row" else np.flatnonzero(word_firsts(store.tokens))
        self.decisions = store.rows if facts.unit == "row" else store.tokens.take(self.index)
        exported = column in (None, options.get("label_column"))
        self._column = column or options.get("label_column")
        self._given = label_map(options.get("label_map") if exported else None) | label_map(labels)

    @cached_property
    def labelling(self) -> Labelling:
        return read_labels(self.decisions, self.facts, self._column, self._given)

    def confusion(self) -> pa.Table:
        """A line for each gold label and each predicted one: their count, and its share of the gold label's."""
        names, counts = self._counts()
        share = counts / np.where(counts.any(1), counts.sum(1), np.nan)[:, None]
        gold, predicted = np.array(names, object)[np.indices(counts.shape).reshape(2, -1)].tolist()
        return make_table({"gold": gold, "predicted": predicted, "count": counts.ravel(), "share": share.ravel()})

    def accuracy(self) -> float:
        counts = self._counts()[1]
        return float(np.trace(counts) / counts.sum())

    def doubt(self) -> str | None:
        """Class numbers are a convention, which a model and a corpus need not share."""
        import scipy.optimize  # slow, and every run that is opened imports this module

        names, counts = self._counts()
        gold, predicted = scipy.optimize.linear_sum_assignment(counts, maximize=True)
        best = counts[gold, predicted].sum() / counts.sum()
        if not self.labelling.by_number or self.store.manifest.snapshot or best - self.accuracy() < _SUSPICIOUS_GAIN:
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
        table = pa.table(columns | {"index": self.index})
        for name, wanted in (("gold", gold), (PREDICTION, predicted)):
            table = table if wanted is None else table.filter(pc.equal(table[name], wanted))
        index, table = table["index"].to_numpy()[:most], table.drop_columns("index")[:most]
        if self.facts.unit == "word":
            place = self._in_context(index)
        else:
            place = self.store.rows.select(["row", "text", "text_pair"]).take(index)
        return pa.table([*place.columns, *table.columns], [*place.column_names, *table.column_names])

    def _in_context(self, index: Ints) -> pa.Table:
        """The whole word stands out, and not just its first piece."""
        table, words = context_table(self.store, index), self.store.tokens["word"].take(index)
        texts = zip(table["text"].to_pylist(), table["after"].to_pylist(), words.to_pylist(), strict=True)
        after = pa.array([(piece + rest)[len(word) :] for piece, rest, word in texts], pa.string())
        return table.select(["row", "position", "before"]).append_column("text", words).append_column("after", after)

    @cached_property
    def _gold(self) -> pa.ChunkedArray:
        if question := self.labelling.question:
            raise NotApplicableError(question)
        if (gold := self.labelling.gold).null_count == len(gold):
            raise NotApplicableError(
                f"The column {self.labelling.column!r} has no labels. Choose another --label-column."
            )
        return gold

    def _counts(self) -> tuple[list[str], Ints]:
        """The labels that occur, in the model's order, and the (gold, predicted) counts."""
        labels, known = pa.array(self.facts.labels), self._gold.is_valid()
        codes = [
            pc.index_in(side.filter(known), labels).to_numpy() for side in (self._gold, self.decisions[PREDICTION])
        ]
        used, places = np.unique(codes, return_inverse=True)
        gold, predicted = places.reshape(2, -1)
        counts = np.bincount(gold * len(used) + predicted, minlength=len(used) ** 2).reshape(len(used), -1)
        return labels.take(used).to_pylist(), counts
