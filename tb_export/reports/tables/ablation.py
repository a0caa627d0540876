"""Context ablations: one that is named itself, or those of a run's model that lie beside the run."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.ablation.result import MODELS, Ablation
from tb_export.base.arrays import codes
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.report import ReportOptions
from tb_export.reports.charts import label_layers, numbers
from tb_export.reports.report import Report
from tb_export.run import Run
from tb_export.store.ablation import FIXED, RANGES, Folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _gather(subject: Run | Ablation, table_of: Callable[[Ablation], pa.Table]) -> pa.Table:
    def named(result: Ablation) -> pa.Table:
        table = table_of(result)
        return table.add_column(0, "result", pa.repeat(result.path.name, len(table)))

    if isinstance(subject, Ablation):
        return named(subject)
    tables, model = [], subject.manifest.model.name
    for path in sorted(subject.path.resolve().parent.glob("*")):
        with contextlib.suppress(RunError, OSError):  # a neighbour's faults are not this run's
            if Folder(path).events.exists() and (result := Ablation(path)).record.model == model:
                tables.append(named(result))
    if not tables:
        raise NotApplicableError(
            f"No ablation beside this run gives that table, and the information lost needs a causal model. "
            f"Make one in the same --logdir: tb-export ablate --model {model} corpus.txt"
        )
    return pa.concat_tables(tables)


def _where(table: pa.Table, column: str, value: str) -> pa.Table:
    return table.filter(pc.equal(table[column], value))


def draw_information(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    results = codes(table["result"])[1]
    figure.set_size_inches(12, 7 * len(results))
    for result, pair in zip(results, figure.subplots(len(results), 2, squeeze=False, sharey="row"), strict=True):
        for axes, reach in zip(pair, RANGES, strict=True):
            part = _where(_where(table, "result", result), "range", reach)
            names, models = (codes(part[column])[1] for column in ("ablation", "model"))
            for index, model in enumerate(models):
                share, low, high = (
                    numbers(_where(part, "model", model), f"share{end}") for end in ("", "_low", "_high")
                )
                places = np.arange(len(names)) + 0.8 * ((index + 0.5) / len(models) - 0.5)
                axes.barh(places, share, 0.8 / len(models), xerr=np.abs([share - low, high - share]), label=model)
            axes.set(title=f"{result}, {reach} range", yticks=range(len(names)), yticklabels=names)
            axes.set(xlabel="share of the context's information lost, with 95% intervals", ylim=(len(names), -1))
            axes.legend(frameon=False)
    figure.suptitle("\n".join(MODELS[model] for model in codes(table["model"])[1]), fontsize=10)


def draw_movement(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    results = codes(table["result"])[1]
    figure.set_size_inches(13, 6 * len(results))
    figure.suptitle(MODELS[FIXED], fontsize=10)
    for result, pair in zip(results, figure.subplots(len(results), 2, squeeze=False, sharey="row"), strict=True):
        own = _where(table, "result", result)
        names, layers = (codes(own[column])[1] for column in ("ablation", "layer"))
        for axes, reach in zip(pair, RANGES, strict=True):
            image = axes.imshow(numbers(_where(own, "range", reach), "distance").reshape(len(names), -1), vmin=0)
            axes.set(title=f"{result}, {reach} range", yticks=range(len(names)), yticklabels=names)
            label_layers(axes, layers)
            figure.colorbar(image, label="cosine distance that the targets move", shrink=0.7)


REPORTS = {
    "ablation": Report(lambda run, options: _gather(run, Ablation.information), draw_information),
    "movement": Report(lambda run, options: _gather(run, Ablation.movement), draw_movement),
}
