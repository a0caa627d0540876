"""Context ablations: one that is named itself, or those of a run's model that lie beside the run."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.ablation.result import MODELS, Ablation
from tb_export.errors import NotApplicableError, RunError
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_matrix, numbers
from tb_export.reports.report import Report, distinct, where
from tb_export.run import Run
from tb_export.store.ablation import FIXED, RANGES, Folder


def _gather(table_of: Callable[[Ablation], pa.Table], subject: Run | Ablation) -> pa.Table:
    def named(result: Ablation) -> pa.Table:
        table = table_of(result)
        return table.add_column(0, "result", pa.repeat(result.path.name, len(table)))

    if isinstance(subject, Ablation):
        return named(subject)
    model = subject.manifest.model.name
    tables = []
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


def _plots(chart: Chart, title: str, table: pa.Table) -> Iterator[tuple[Any, pa.Table]]:
    """A plot for each result and range, with its part of the table."""
    parts = list(itertools.product(distinct(table, "result"), RANGES))
    plots = chart.plots(title, (6.5, 6), len(parts), len(RANGES), sharey="row")
    for axes, (result, reach) in zip(plots, parts, strict=True):
        axes.set_title(f"{result}, {reach} range")
        yield axes, where(where(table, "result", result), "range", reach)


def _draw_information(chart: Chart, table: pa.Table) -> None:
    title = "\n".join(MODELS[model] for model in distinct(table, "model"))
    for axes, part in _plots(chart, title, table):
        names = distinct(part, "ablation")
        models = distinct(part, "model")
        for index, model in enumerate(models):
            share, low, high = (numbers(where(part, "model", model), f"share{end}") for end in ("", "_low", "_high"))
            places = np.arange(len(names)) + 0.8 * ((index + 0.5) / len(models) - 0.5)
            axes.barh(places, share, 0.8 / len(models), xerr=np.abs([share - low, high - share]), label=model)
        axes.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names), -1))
        axes.set_xlabel("share of the context's information lost, with 95% intervals")
        axes.legend()


def _draw_movement(chart: Chart, table: pa.Table) -> None:
    for axes, part in _plots(chart, MODELS[FIXED], table):
        labels = distinct(part, "ablation"), distinct(part, "layer")
        draw_matrix(axes, numbers(part, "distance"), *labels, "cosine distance that the targets move", vmin=0)
        axes.set_xlabel("layer")


REPORTS = {
    "ablation": Report(
        "The share of the context's information that each ablation loses",
        partial(_gather, Ablation.information),
        _draw_information,
    ),
    "movement": Report(
        "How far each ablation moves the target tokens' vectors, by layer",
        partial(_gather, Ablation.movement),
        _draw_movement,
    ),
}
