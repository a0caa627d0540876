"""Accuracy and F1 from counts that are kept by sentence, so that whole sentences can be resampled."""

from dataclasses import dataclass

import numpy as np

from tb_export.base.arrays import Floats, Ints

RESAMPLES = 1000


@dataclass(frozen=True)
class Tally:
    """Each field is (sentence, label), or (label,) once summed."""

    right: Floats
    gold: Floats
    predicted: Floats

    @classmethod
    def of(cls, gold: Ints, predicted: Ints, sentences: int, labels: int) -> "Tally":
        """Each row of the two is (sentence, label, whatever else must match), and none repeats."""
        entries = np.concatenate([gold, predicted])
        entries = entries[np.lexsort(entries.T)]

        def count(items: Ints) -> Floats:
            cells = np.bincount(items[:, 0] * labels + items[:, 1], minlength=sentences * labels)
            return cells.reshape(sentences, labels).astype(np.float64)

        return cls(count(entries[1:][(entries[1:] == entries[:-1]).all(1)]), count(gold), count(predicted))

    def summed(self, weights: Floats | None = None) -> "Tally":
        """Over all sentences, or over each resample's, with (resample, sentence) weights."""
        weights = np.ones(len(self.gold)) if weights is None else weights
        return Tally(weights @ self.right, weights @ self.gold, weights @ self.predicted)

    def pooled(self) -> "Tally":
        """With all labels as one."""
        return Tally(*(counts.sum(-1, keepdims=True) for counts in (self.right, self.gold, self.predicted)))

    @property
    def precision(self) -> Floats:
        return _ratio(self.right, self.predicted)

    @property
    def recall(self) -> Floats:
        return _ratio(self.right, self.gold)

    @property
    def f1(self) -> Floats:
        return _ratio(2 * self.right, self.gold + self.predicted)

    @property
    def columns(self) -> dict[str, Ints | Floats]:
        """Once summed, for a table with one row per label."""
        counts = {"support": self.gold.astype(int), "predicted": self.predicted.astype(int)}
        return {**counts, "precision": self.precision, "recall": self.recall, "f1": self.f1}

    @property
    def mean_f1(self) -> Floats:
        """Over the labels that are gold or predicted."""
        return _ratio(np.nansum(self.f1, -1), np.isfinite(self.f1).sum(-1))


def resamples(sentences: int, seed: int) -> Floats:
    """(resample, sentence): how often each is drawn."""
    random = np.random.default_rng(seed)
    draws = (np.bincount(random.integers(sentences, size=sentences), minlength=sentences) for _ in range(RESAMPLES))
    return np.array(list(draws), np.float64)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0))
