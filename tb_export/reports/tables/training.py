"""A training's curves."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.comparing.training import MEASURES, drift_table
from tb_export.errors import NotApplicableError
from tb_export.reports.charts import Chart, run_name
from tb_export.reports.curves import INTERVAL
from tb_export.reports.drawing import COLOURS, draw_band, numbers
from tb_export.reports.report import Report, at_layer, distinct, filled, where
from tb_export.reports.titles import quantity_of
from tb_export.run import Run
from tb_export.schema.columns import CONFIDENCE
from tb_export.store.groups import open_series


def _drift(run: Run, include_massive: bool) -> pa.Table:
    return drift_table(open_series(run.store, include_massive))


def _draw_steps(offered: tuple[str, ...], chart: Chart, table: pa.Table) -> None:
    """A plot for each measure, with a curve for each layer. Accuracy is the whole model's, and has its confidence."""
    from matplotlib.ticker import MaxNLocator

    defined = [name for name in offered if filled(table, CONFIDENCE if name == "accuracy" else name)]
    names = chart.measures(offered, default=defined)
    if undefined := [name for name in names if name not in defined]:
        raise NotApplicableError(f"These snapshots have no {quantity_of(undefined[0])}, so there is none to draw.")
    manifest = chart.run.manifest
    source = f"{manifest.model.name} on {manifest.corpus.name} ({run_name(chart.run).rpartition('/')[0]})"
    size = (3.3, 2.1) if len(names) < 3 else (2.25, 1.8)
    for axes, name in zip(chart.plots("Training", size, len(names), 3, source), names, strict=True):
        if name == "accuracy":
            _draw_decisions(chart, axes, where(table, "layer", table["layer"][0]))
        else:
            _draw_layers(axes, table, name)
        axes.set_xlabel("step")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        chart.legend(axes)


def _draw_layers(axes: Any, table: pa.Table, name: str) -> None:
    from matplotlib import colormaps

    layers = distinct(table, "layer")
    for layer, colour in zip(layers, colormaps["viridis"](np.linspace(0.88, 0, len(layers))), strict=True):
        part = where(table, "layer", layer)
        if filled(part, name):
            label = layer if layer == "lookup" else f"layer {layer}"
            axes.plot(numbers(part, "step"), numbers(part, name), "o-", color=colour, label=label)
    axes.set_ylabel(quantity_of(name))


def _draw_decisions(chart: Chart, axes: Any, table: pa.Table) -> None:
    steps = numbers(table, "step")
    styles = {"accuracy": (COLOURS[5], "s-"), CONFIDENCE: ("0.4", "s--")}
    shown = [name for name in styles if filled(table, name)]
    for name in shown:
        colour, style = styles[name]
        axes.plot(steps, numbers(table, name), style, color=colour, label=name)
    axes.set_ylabel(" and ".join(shown))
    if filled(table, "accuracy_low"):
        draw_band(axes, steps, table, "accuracy", INTERVAL, COLOURS[5])
        chart.explain("Accuracy is on a sample of the corpus. Band: its 95% interval.")
    chart.figure.problems += table["note"].drop_null().unique().to_pylist()


REPORTS = {
    "steps": Report(
        "Contextuality, attention entropy and accuracy over a training's snapshots",
        partial(at_layer, Run.steps),
        partial(_draw_steps, (*MEASURES, "attention_entropy", "accuracy")),
        ("layer", "include_massive", "label_column", "label_map"),
        draws=("measure",),
    ),
    "drift": Report(
        "How far each layer's vectors have moved since a training's first snapshot",
        partial(at_layer, _drift),
        partial(_draw_steps, ("moved",)),
        ("layer", "include_massive"),
        draws=("measure",),
    ),
}
