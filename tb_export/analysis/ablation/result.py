"""A finished ablation, as tables. Its 95% intervals are over windows, which are often too few to resample."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy

from tb_export.analysis.ablation.descriptions import keeps_only
from tb_export.analysis.tables import grid_columns, make_table, notes
from tb_export.base.arrays import Floats
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError, RunError
from tb_export.store.ablation import FIXED, FORMAT, RANGES, TRAINED, Folder, Record
from tb_export.store.files import damage_explained, read_arrays, read_json, read_table

MODELS = {
    FIXED: "One fixed model reads every context, so its figures mix lost information with unfamiliar input.",
    TRAINED: "A copy was fine-tuned for each ablation and baseline, so the trained figures are of lost information.",
}

# The baselines' places along the axis of ablations.
_UNTOUCHED, _EMPTY = slice(0, 1), slice(1, 2)


class Ablation:
    """The result of `ablate`. *Mid range* is the first half of the targets, and *long range* the second."""

    def __init__(self, path: Path) -> None:
        self.path = path
        folder = Folder(path)
        if not folder.record.is_file():
            raise RunError(f"{path} was not written by tb-export ablate. Name a folder that it wrote under --logdir.")
        owner = f"ablation {path.name}"
        with damage_explained(owner, folder.record):
            self.record = read_json(folder.record, Record, FORMAT, owner)
        with damage_explained(owner, folder.measures):
            self._measures = read_arrays(folder.measures)
        with damage_explained(owner, folder.texts):
            self._texts = read_table(folder.texts)
        self.models = [model for model in MODELS if model in self._measures]

    def __repr__(self) -> str:
        return f"<Ablation {self.path}: {self.record.model}, {counted(self.record.windows, 'window')}>"

    def description(self) -> list[str]:
        """Sentences that say what was measured, with any notes, and which ablations were not run and why."""
        record = self.record
        lines = [
            f"{record.model} on {record.corpus}: {counted(record.windows, 'window')} "
            f"of {record.context} context and {record.targets} target tokens. Intervals are 95%.",
            *(MODELS[model] for model in self.models or [FIXED]),
            *record.notes,
        ]
        if keeping := list(filter(keeps_only, record.ablations)):
            lines.append(f"Named for the only words that are kept, while the rest are deleted: {', '.join(keeping)}.")
        for reason in dict.fromkeys(record.skipped.values()):
            names = [name for name, own in record.skipped.items() if own == reason]
            lines.append(f"Not run: {', '.join(names)}. {'Each' if len(names) > 1 else 'It'} {reason}.")
        return lines

    def information(self) -> pa.Table:
        """How much of the context's information each ablation loses, for a causal language model.

        Returns:
            One row per `ablation`, `model` (fixed or trained) and `range` (mid or long). `loss` is the targets' mean
            loss in nats. `share` is its rise over the untouched context, as a share of the empty context's rise, with
            a 95% interval from `share_low` to `share_high`. `note` says why a value is null.
        """
        if not self.models:
            raise NotApplicableError(
                "The information lost needs a causal language model: tb-export ablate --model gpt2 corpus.txt"
            )
        losses = np.stack([self._measures[model] for model in self.models], 2)  # (window, ablation, model, range)
        shares = _shares(losses - losses[:, _UNTOUCHED])
        undefined = np.isnan(shares["share"])
        unbounded = np.isnan(shares["share_low"]) & ~undefined
        reasons = {
            "the untouched context does not lower the loss": undefined,
            "the windows are too few to show that the context helps, so there is no interval": unbounded,
        }
        axes = grid_columns(ablation=self.record.ablations, model=self.models, range=RANGES)
        return make_table({**axes, **shares, "loss": losses.mean(0).ravel(), "note": notes(losses[0].size, reasons)})

    def movement(self) -> pa.Table:
        """How far each ablation moves the fixed model's target vectors.

        Returns:
            One row per `ablation`, `range` (mid or long) and `layer`. `distance` is the mean cosine distance from the
            vectors under the untouched context, and `share` is that over the empty context's distance. The columns
            that end in `_low` and `_high` give their 95% intervals. `note` says why a value is null.
        """
        distances = self._measures["distance"].swapaxes(2, 3)
        # A mean is a ratio to 1, for which Fieller's interval is Student's.
        mean, low, high = (values.ravel() for values in ratio_interval(distances, np.ones_like(distances)))
        shares = _shares(distances)
        reasons = {
            "no context reaches this layer, so it has no share": np.isnan(shares["share"]),
            "one window gives no interval": self.record.windows == 1,
        }
        columns = {"distance": mean, "distance_low": low.clip(0), "distance_high": high, **shares}
        layers = list(map(str, range(distances.shape[3])))
        axes = grid_columns(ablation=self.record.ablations, range=RANGES, layer=layers)
        return make_table({**axes, **columns, "note": notes(len(mean), reasons)})

    def overview(self) -> pa.Table:
        """The table of `information`; for a model that is not causal, the last layer's rows of `movement`."""
        if self.models:
            return self.information()
        table = self.movement()
        return table.filter(table["layer"].to_numpy() == table["layer"][-1].as_py())

    def examples(self, ablation: str) -> pa.Table:
        """The texts behind one ablation's figures.

        Args:
            ablation: Its name, such as "shuffle-words".

        Returns:
            One row per `window`: the damaged `context`, its length in `tokens`, the `original` context, the `targets`
            and their `distance` at the last layer. For a causal model, `fixed_mid` and `fixed_long` are the loss that
            the damage adds, in nats, and `trained_mid` and `trained_long` the same for the trained copies.
        """
        names = self.record.ablations
        if ablation not in names:
            raise RunError(f"{self.path.name} has no ablation {ablation!r}. It has {', '.join(names)}.")
        index = names.index(ablation)
        firsts = np.arange(self.record.windows) * len(names)
        own, untouched = self._texts.take(firsts + index), self._texts.take(firsts)
        columns = {"window": own["window"], "tokens": own["tokens"]}
        for model in self.models:
            added = self._measures[model][:, index] - self._measures[model][:, 0]
            columns |= {f"{model}_{name}": values for name, values in zip(RANGES, added.T, strict=True)}
        columns["distance"] = self._measures["distance"][:, index, -1].mean(1)
        texts = {"context": own["context"], "original": untouched["context"], "targets": untouched["targets"]}
        return make_table(columns | texts)


def open_ablation(path: str | os.PathLike[str]) -> Ablation:
    """Open a finished ablation. It needs no model library.

    Args:
        path: The folder that `ablate` or `tb-export ablate` wrote.

    Returns:
        The result, as `ablate` gave it.
    """
    return Ablation(Path(path).expanduser())


def _shares(changes: Floats) -> dict[str, Floats]:
    """Each ablation's change over the empty context's."""
    values = ratio_interval(changes, changes[:, _EMPTY])
    return {name: part.ravel() for name, part in zip(("share", "share_low", "share_high"), values, strict=True)}


def ratio_interval(above: Floats, below: Floats) -> tuple[Floats, Floats, Floats]:
    """The ratio of the means over the first axis, which is the window, and the ends of Fieller's interval.

    The ratio is NaN unless `below` is positive on average, and the ends are NaN unless it is clearly so.
    """
    top, bottom = above.mean(0), below.mean(0)
    ratio = top / np.where(bottom > 0, bottom, np.nan)
    # The ratios r that a t-test of `above - r * below` does not reject. About the estimate, that is a quadratic.
    rest = above - ratio * below
    a = bottom**2 - _spread(below, below)
    b = _spread(rest, below)
    c = _spread(rest, rest)
    a = np.where(a > 0, a, np.nan)
    half = np.sqrt(b**2 + a * c)
    return ratio, ratio + (-b - half) / a, ratio + (-b + half) / a


def _spread(one: Floats, other: Floats) -> Floats:
    """The covariance of the two means, times the square of the critical t."""
    count = len(one)
    scatter: Floats = ((one - one.mean(0)) * (other - other.mean(0))).sum(0)
    scale = float(scipy.special.stdtrit(count - 1, 0.975)) ** 2 / count / (count - 1) if count > 1 else np.nan
    return scatter * scale
