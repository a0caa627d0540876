"""A classifier's predictions, and a training's curves."""

from functools import partial

import pyarrow as pa

from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_confusion, numbers
from tb_export.reports.report import Report, at_layer, filled, where
from tb_export.reports.titles import quantity_of
from tb_export.run import Run
from tb_export.schema.columns import CONFIDENCE, PREDICTION

_LABELS = ("label_column", "label_map")


def _draw_predictions(chart: Chart, table: pa.Table) -> None:
    name = CONFIDENCE if CONFIDENCE in table.column_names else PREDICTION
    (axes,) = chart.plots(chart.run.path.name, (6.4, 4.3))
    axes.hist(numbers(table, name), 25)
    axes.set(xlabel=name, ylabel="predictions")


def _draw_confusion(chart: Chart, table: pa.Table) -> None:
    sample = f"\n{table['sample'][0]}" if "sample" in table.column_names else ""
    (axes,) = chart.plots(chart.run.path.name + sample, (8, 5.5))
    draw_confusion(axes, table)


def _draw_steps(chart: Chart, table: pa.Table) -> None:
    layer = str(chart.run.store.layer(chart.options["layer"] or chart.run.layers[-1]))
    table = where(table, "layer", layer)
    steps = numbers(table, "step")
    names = [name for name in table.column_names[2:] if filled(table, name) and not name.endswith(("_low", "_high"))]
    plots = chart.plots(f"{chart.run.path.absolute().parent.name}, layer {layer}", (3.3, 2.9), len(names))
    for axes, name in zip(plots, names, strict=True):
        axes.plot(steps, numbers(table, name), "o-", markersize=3)
        axes.set(xlabel="step", ylabel=quantity_of(name))
        if name == "accuracy" and filled(table, "accuracy_low"):
            axes.fill_between(steps, numbers(table, "accuracy_low"), numbers(table, "accuracy_high"), alpha=0.2)
            axes.set_ylabel("accuracy on a sample (95% interval)")


REPORTS = {
    "predictions": Report("A classifier's predictions and confidence", Run.predictions, _draw_predictions, _LABELS),
    "confusion": Report("Its confusion matrix against the gold labels", Run.confusion, _draw_confusion, _LABELS),
    "steps": Report(
        "Contextuality, attention entropy and accuracy over a training's snapshots",
        partial(at_layer, Run.steps),
        _draw_steps,
        ("layer", "include_massive"),
    ),
}
