"""A finished ablation, as tables."""

import os
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tb_export.analysis.ablation.intervals import mean_interval, ratio_interval
from tb_export.analysis.tables import make_table, notes
from tb_export.base.arrays import Floats
from tb_export.base.wording import counted
from tb_export.errors import DamagedRunError, NotApplicableError, RunError
from tb_export.store.ablation import FIXED, FORMAT, RANGES, TRAINED, Folder, Record

MODELS = {
    FIXED: "One fixed model reads every context, so its figures mix lost information with unfamiliar input.",
    TRAINED: "A copy was fine-tuned for each ablation and baseline, so the trained figures are of lost information.",
}

# The baselines' places along the axis of ablations.
_UNTOUCHED, _EMPTY = slice(0, 1), slice(1, 2)


class Ablation:
    def __init__(self, path: Path) -> None:
        self.path, folder = path, Folder(path)
        if not folder.record.is_file():
            raise RunError(f"{path} was not written by tb-export ablate. Name a folder that it wrote under --logdir.")
        try:
            content = msgspec.json.decode(folder.record.read_bytes(), type=dict)
            if content["format"] > FORMAT:
                raise RunError(
                    f"The ablation {path.name} has format {content['format']}. Upgrade tb-export to open it."
                )
            self.record = msgspec.convert(content, Record)
            with folder.measures.open("rb") as measures, folder.texts.open("rb") as texts:
                self._measures: dict[str, Floats] = dict(np.load(measures))
                self._texts = pq.ParquetFile(texts).read()
        except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile, msgspec.MsgspecError) as error:
            raise DamagedRunError(f"The ablation {path.name} is damaged ({error}). Copy it or run it again.") from error
        self.models = [model for model in MODELS if model in self._measures]

    def __repr__(self) -> str:
        return f"<Ablation {self.path}: {self.record.model}, {counted(self.record.windows, 'window')}>"

    def description(self) -> list[str]:
        record = self.record
        lines = [
            f"{record.model} on {record.corpus}: {counted(record.windows, 'window')} "
            f"of {record.context} context and {record.targets} target tokens. Intervals are 95%.",
            *(MODELS[model] for model in self.models or [FIXED]),
            *record.notes,
        ]
        for reason in dict.fromkeys(record.skipped.values()):
            names = [name for name, own in record.skipped.items() if own == reason]
            lines.append(f"Not run: {', '.join(names)}. {'Each' if len(names) > 1 else 'It'} {reason}.")
        return lines

    def information(self) -> pa.Table:
        """A line for each ablation, model and range: the loss, and the share of the context's information lost."""
        if not self.models:
            raise NotApplicableError(
                "The information lost needs a causal language model: tb-export ablate --model gpt2 corpus.txt"
            )
        losses = np.stack([self._measures[model] for model in self.models], 2)  # (window, ablation, model, range)
        shares = _shares(losses - losses[:, _UNTOUCHED])
        reasons = {
            "the untouched context does not lower the loss": np.isnan(shares["share"]),
            "the windows are too few to show that the context helps, so there is no interval": np.isnan(
                shares["share_low"]
            )
            & ~np.isnan(shares["share"]),
        }
        axes = _axes(ablation=self.record.ablations, model=self.models, range=RANGES)
        return make_table({**axes, **shares, "loss": losses.mean(0).ravel(), "note": notes(losses[0].size, reasons)})

    def movement(self) -> pa.Table:
        """A line for each ablation, range and layer: the cosine distance that the fixed model's target vectors move.

        `share` is that distance over the one with no context at all.
        """
        distances = self._measures["distance"].swapaxes(2, 3)
        mean, low, high = (values.ravel() for values in mean_interval(distances))
        shares, layers = _shares(distances), list(map(str, range(distances.shape[3])))
        reasons = {
            "no context reaches this layer, so it has no share": np.isnan(shares["share"]),
            "one window gives no interval": self.record.windows == 1,
        }
        columns = {"distance": mean, "distance_low": low.clip(0), "distance_high": high, **shares}
        axes = _axes(ablation=self.record.ablations, range=RANGES, layer=layers)
        return make_table({**axes, **columns, "note": notes(len(mean), reasons)})

    def overview(self) -> pa.Table:
        """The information lost; for a model that is not causal, the movement at its last layer."""
        if self.models:
            return self.information()
        table = self.movement()
        return table.filter(table["layer"].to_numpy() == table["layer"][-1].as_py())

    def examples(self, ablation: str) -> pa.Table:
        """A line for each window: its damaged context, the original, the targets, and what the damage did there."""
        names = self.record.ablations
        if ablation not in names:
            raise RunError(f"{self.path.name} has no ablation {ablation!r}. It has {', '.join(names)}.")
        index, firsts = names.index(ablation), np.arange(self.record.windows) * len(names)
        own, untouched = self._texts.take(firsts + index), self._texts.take(firsts)
        columns = {"window": own["window"], "tokens": own["tokens"]}
        for model in self.models:
            added = self._measures[model][:, index] - self._measures[model][:, 0]
            columns |= {f"{model}_{name}": values for name, values in zip(RANGES, added.T, strict=True)}
        columns["distance"] = self._measures["distance"][:, index, -1].mean(1)
        texts = {"context": own["context"], "original": untouched["context"], "targets": untouched["targets"]}
        return make_table(columns | texts)


def open_ablation(path: str | os.PathLike[str]) -> Ablation:
    """Open the result of `ablate` in this folder."""
    return Ablation(Path(path).expanduser())


def _shares(changes: Floats) -> dict[str, Floats]:
    """Each ablation's change over the empty context's."""
    values = ratio_interval(changes, changes[:, _EMPTY])
    return {name: part.ravel() for name, part in zip(("share", "share_low", "share_high"), values, strict=True)}


def _axes(**axes: "list[str] | tuple[str, ...]") -> dict[str, list[str]]:
    """Columns that name the cells of a flattened array."""
    grids = np.meshgrid(*axes.values(), indexing="ij")
    return {name: grid.ravel().tolist() for name, grid in zip(axes, grids, strict=True)}
