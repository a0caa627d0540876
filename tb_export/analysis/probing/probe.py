"""A linear probe for one target at every layer: its scores, its baselines and its mistakes."""

import itertools
import os
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.contexts import context_columns, contexts, joined_texts
from tb_export.analysis.probing.examples import column_examples, split_examples
from tb_export.analysis.probing.logistic import NotConvergedError, fit_predict
from tb_export.analysis.probing.segmentation import segmentation_examples, spell
from tb_export.analysis.scoring import Tally, resamples
from tb_export.analysis.tables import confusion_counts, confusion_table, make_table, notes
from tb_export.analysis.vectors.pooling import span_means
from tb_export.base.arrays import Floats, Ints, group_starts
from tb_export.base.progress import Progress, ignore_progress
from tb_export.base.threads import with_progress
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.probe import SEGMENTATION, ProbeOptions
from tb_export.schema.layers import LOOKUP, Layer
from tb_export.store.cache import Arrays
from tb_export.store.reader import Store

BRIEF = ("accuracy", "accuracy_low", "accuracy_high", "f1", "f1_low", "f1_high", "control_accuracy", "selectivity")

_SCORES = ("accuracy", "f1")
_MEASURES = [f"{name}{end}" for name in _SCORES for end in ("", "_low", "_high")]


class Probe:
    """A linear probe, from `Run.probe_details`. Each layer is fitted when it is first needed, and then cached."""

    def __init__(self, store: Store, target: str, options: ProbeOptions) -> None:
        self.store, self.target, self._options = store, target, options
        self._scores: dict[Layer, dict[str, Any]] = {}
        self.examples = segmentation_examples(store) if target == SEGMENTATION else column_examples(store, target)
        self.split = split_examples(store, self.examples, options)
        self._gold, self._rows = self.examples.label[self.split.test], self.examples.row[self.split.test]
        self._first = group_starts(self._rows)
        self._tested, self._sentence = np.unique(self.split.sentence[self._rows], return_inverse=True)
        self._majority = np.bincount(self.examples.label[self.split.train]).argmax()
        self._majority_scores = self._measure(np.full(len(self._gold), self._majority))

    @property
    def f1_name(self) -> str:
        return "word F1" if self.target == SEGMENTATION else "span F1" if self.examples.scheme else "macro F1"

    def description(self) -> list[str]:
        """What was trained and tested, the baselines, and whatever else bears on the scores."""
        accuracy, f1 = self._majority_scores
        lines = [
            f"Trained on {counted(len(self.split.train), self.examples.unit)}, and tested on {len(self._gold):,} from "
            f"{counted(len(self._tested), 'other sentence')}. F1 is {self.f1_name}, and intervals are 95%.",
            f"Always answering {self.examples.names[self._majority]} has accuracy {accuracy:.3f}"
            + (f" and F1 {f1:.3f}." if np.isfinite(f1) else "."),
        ]
        return [*lines, *self.examples.notes, *self.split.notes]

    def scores(self, progress: Progress = ignore_progress) -> pa.Table:
        """The probe's scores on the test sentences, beside its baselines.

        Args:
            progress: Called with a stage's name, the layers done and their total.

        Returns:
            For each `layer`: `accuracy` and `f1`, with 95% intervals in `_low` and `_high`; both again for the
            commonest label (`majority_`) and the bare token embedding (`lookup_`); `control_accuracy`, on random
            labels; `selectivity`, which is `accuracy` minus that; and a `note` on any empty cell.
        """
        if len(self._scores) < len(self.store.layers):
            with_progress("Fitting probes", progress, self._score, self.store.layers)
        return self.scores_so_far()

    def scores_so_far(self) -> pa.Table:
        """The rows that are ready, while `scores` runs in another thread."""
        layers = list(itertools.takewhile(self._scores.__contains__, self.store.layers))
        columns = {name: np.array([self._scores[layer][name] for layer in layers]) for name in _MEASURES}
        lookup = self._scores.get(LOOKUP, {})
        baselines = {"majority": self._majority_scores, "lookup": [lookup.get(n, np.nan) for n in _SCORES]}
        for baseline, values in baselines.items():
            columns |= {f"{baseline}_{n}": np.full(len(layers), v) for n, v in zip(_SCORES, values, strict=True)}
        control = np.array([self._scores[layer]["control_accuracy"] for layer in layers])
        columns |= {"control_accuracy": control, "selectivity": columns["accuracy"] - control}
        converged = np.isfinite(columns["accuracy"])
        reasons = {
            "the run was exported without the layer lookup": LOOKUP not in self.store.layers,
            "one test sentence gives no interval": len(self._tested) == 1,
            "the test sentences have no spans": np.isnan(columns["f1"]) & converged,
            "the fit did not converge, which a larger --penalty cures": ~converged,
            "the fit at the layer lookup did not converge": converged & np.isnan(lookup.get("accuracy", 0)),
        }
        return make_table({"layer": list(map(str, layers)), **columns, "note": notes(len(layers), reasons)})

    def labels(self, layer: Layer | str | None = None) -> pa.Table:
        """The scores of each label, or each kind of span, the commonest first.

        Args:
            layer: A stored layer. By default, the one with the best F1.

        Returns:
            For each `label`: the `layer`, its gold count (`support`) and `predicted` count, `precision`, `recall` and
            `f1`.
        """
        layer = self.layer(layer)
        scheme = self.examples.scheme
        tally = self._span_tally(self._fit(layer)["predicted"]).summed()
        names = [kind or "span" for kind in scheme.kinds] if scheme else self.examples.names
        columns = {"label": ["word"] if self.target == SEGMENTATION else names, "layer": [str(layer)] * len(names)}
        table = make_table(columns | tally.columns)
        return table.filter(np.isfinite(tally.f1)).sort_by([("support", "descending")])

    def confusion(self, layer: Layer | str | None = None) -> pa.Table:
        """The confusion matrix of the test examples.

        Args:
            layer: A stored layer. By default, the one with the best F1.

        Returns:
            For each `gold` and `predicted` label: the `layer`, their `count`, and its `share` of the gold label's.
        """
        layer = self.layer(layer)
        table = confusion_table(*confusion_counts(self.examples.names, self._gold, self._fit(layer)["predicted"]))
        return table.add_column(2, "layer", pa.repeat(str(layer), len(table)))

    def errors(self, layer: Layer | str | None = None) -> pa.Table:
        """The test examples that got a wrong label, the most confident mistake first.

        Args:
            layer: A stored layer. By default, the one with the best F1.

        Returns:
            For each: its `row` and `lang`, the `layer`, the `gold` and `predicted` labels, the probe's probability for
            the latter (`confidence`), and its `text` with the context `before` and `after` it.
        """
        layer = self.layer(layer)
        examples = self.examples
        result = self._fit(layer)
        wrong = np.flatnonzero(result["predicted"] != self._gold)
        wrong = wrong[np.argsort(-result["confidence"][wrong], kind="stable")]
        chosen = self.split.test[wrong]
        first, last = examples.tokens[examples.offsets[chosen]], examples.tokens[examples.offsets[chosen + 1] - 1]
        rows = self.store.rows.take(examples.row[chosen])
        names = pa.array(examples.names)
        if examples.unit == "row":
            around = [("", text, "") for text in joined_texts(rows).to_pylist()]
        else:
            # The word's later pieces are at the start of what follows its first.
            ends = self.store.tokens["end"].to_numpy()
            found = zip(contexts(self.store, first), (ends[last] - ends[first]).tolist(), strict=True)
            around = [(before, own + after[:rest], after[rest:]) for (before, own, after), rest in found]
        columns = {
            "row": examples.row[chosen],
            "lang": rows["lang"],
            "layer": pa.repeat(str(layer), len(wrong)),
            "gold": names.take(self._gold[wrong]),
            "predicted": names.take(result["predicted"][wrong]),
            "confidence": result["confidence"][wrong],
        }
        return make_table(columns | context_columns(around))

    def segmented(self, layer: Layer | str | None = None) -> pa.Table:
        """The test rows with spaces between their words, for the target "segmentation".

        Args:
            layer: A stored layer. By default, the one with the best F1.

        Returns:
            For each test `row`: its words as `predicted`, and as the corpus has them (`gold`).
        """
        if self.target != SEGMENTATION:
            raise NotApplicableError(f"Only the target {SEGMENTATION} gives segmented sentences.")
        rows = self._rows[self._first]
        gold, predicted = self._spans(self._fit(self.layer(layer))["predicted"])
        texts = {"predicted": spell(self.store, rows, predicted[:, 2:]), "gold": spell(self.store, rows, gold[:, 2:])}
        return pa.table({"row": rows, **texts})

    def write_segmented(self, path: str | os.PathLike[str], layer: Layer | str | None = None) -> None:
        """Write the predicted segmentation, with one test row per line.

        Args:
            path: The UTF-8 text file to write.
            layer: A stored layer. By default, the one with the best F1.
        """
        lines = self.segmented(layer)["predicted"].to_pylist()
        file = Path(path).expanduser()
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        except OSError as error:
            raise RunError(f"Cannot write {file}: {error.strerror}. Choose another file.") from error

    def layer(self, name: Layer | str | None = None) -> Layer:
        """The layer with this name, or else the best."""
        if name is not None:
            return self.store.layer(name)
        return self.store.layers[int(self.scores()["f1"].fill_null(-1).to_numpy().argmax())]

    def _fit(self, layer: Layer) -> Arrays:
        result = self._attempt(layer)
        if "predicted" not in result:
            raise NotApplicableError(
                f"The probe did not converge at layer {layer}, so it has no scores there. Give a larger --penalty "
                f"than {self._options.penalty:g}."
            )
        return result

    def _attempt(self, layer: Layer) -> Arrays:
        def compute() -> Arrays:
            examples = self.examples
            train = self.split.train
            # Segmentation must tag every token, but a massive one would rule the standardisation and the fit.
            massive = np.logical_or.reduceat(self.store.left_out[examples.tokens], examples.offsets[:-1])
            train = train if massive[train].all() else train[~massive[train]]
            vectors = span_means(self.store.vectors(layer), examples.tokens, examples.offsets, train)
            test = span_means(self.store.vectors(layer), examples.tokens, examples.offsets, self.split.test)
            tasks = [examples.label[train], self._control[train]]
            try:
                scores, control = fit_predict(vectors, tasks, test, len(examples.names), self._options.penalty)
            except NotConvergedError:
                return {}  # cached too, since a fit that fails takes longest
            predicted = examples.scheme.viterbi(scores, self._first) if examples.scheme else scores.argmax(1)
            confidence = np.exp(scores[np.arange(len(scores)), predicted])
            return {"predicted": predicted, "confidence": confidence, "control": control.argmax(1)}

        settings = [getattr(self._options, field.name) for field in fields(ProbeOptions)]
        return self.store.cache.get("probe-fit", (self.target, str(layer), *settings), compute)

    @cached_property
    def _control(self) -> Ints:
        """A random label per word type, as common as the real ones (Hewitt and Liang 2019), or per row."""
        examples = self.examples
        types = self.store.first_identical_row[examples.row] if examples.types is None else examples.types
        random = np.random.default_rng([self._options.seed, 1])
        labels: Ints = random.choice(examples.label[self.split.train], types.max() + 1)
        return labels[types]

    @cached_property
    def _resamples(self) -> Floats:
        return resamples(len(self._tested), self._options.seed)

    def _score(self, layer: Layer) -> None:
        result = self._attempt(layer)
        if "predicted" not in result:
            self._scores[layer] = dict.fromkeys([*_MEASURES, "control_accuracy"], np.nan)
            return
        scores = {"control_accuracy": np.mean(result["control"] == self._control[self.split.test])}
        points, draws = (self._measure(result["predicted"], weights) for weights in (None, self._resamples))
        for name, point, drawn in zip(_SCORES, points, draws, strict=True):
            defined = drawn[np.isfinite(drawn)]
            low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) and len(self._tested) > 1 else [np.nan] * 2
            scores |= {name: point, f"{name}_low": low, f"{name}_high": high}
        self._scores[layer] = scores

    def _measure(self, predicted: Ints, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """Accuracy and F1: once, or for each resample."""
        tally = self._label_tally(predicted).summed(weights)
        accuracy = tally.pooled().recall[..., 0]
        if self.examples.scheme is None:
            return accuracy, tally.mean_f1
        return accuracy, self._span_tally(predicted).summed(weights).pooled().mean_f1

    def _label_tally(self, predicted: Ints) -> Tally:
        gold, found = (np.stack([self._sentence, labels, self.split.test], 1) for labels in (self._gold, predicted))
        return Tally.of(gold, found, len(self._tested), len(self.examples.names))

    def _span_tally(self, predicted: Ints) -> Tally:
        if self.examples.scheme is None:
            return self._label_tally(predicted)
        return Tally.of(*self._spans(predicted), len(self._tested), len(self.examples.scheme.kinds))

    def _spans(self, predicted: Ints) -> tuple[Ints, Ints]:
        """The gold spans and the predicted ones, each as (sentence, kind, start, end)."""
        scheme, extents, words = self.examples.scheme, self.examples.extents, self.examples.gold
        assert scheme is not None

        def spans(tags: Ints) -> Ints:
            start, end, kind = scheme.spans(scheme.repair(tags, self._first), self._first).T
            edges = (start, end) if extents is None else extents[self.split.test[[start, end]], [[0], [1]]]
            return np.stack([self._sentence[start], kind, *edges], 1)

        if words is None:
            return spans(self._gold), spans(predicted)
        start, end, row = words[np.isin(words[:, 2], self._rows)].T
        sentence = np.searchsorted(self._tested, self.split.sentence[row])
        return np.stack([sentence, np.zeros_like(row), start, end], 1), spans(predicted)
