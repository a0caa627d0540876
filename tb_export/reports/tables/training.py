"""A training's curves."""

from functools import partial

import pyarrow as pa

from tb_export.reports.charts import Chart
from tb_export.reports.drawing import numbers
from tb_export.reports.report import Report, at_layer, filled, where
from tb_export.reports.titles import quantity_of
from tb_export.run import Run


def _draw_steps(chart: Chart, table: pa.Table) -> None:
    layer = str(chart.run.store.layer(chart.options["layer"] or chart.run.layers[-1]))
    table = where(table, "layer", layer)
    steps = numbers(table, "step")
    names = [
        name for name in table.column_names[2:] if filled(table, name) and not name.endswith(("_low", "_high", "note"))
    ]
    plots = chart.plots(f"{chart.run.path.absolute().parent.name}, layer {layer}", (3.3, 2.9), len(names))
    for axes, name in zip(plots, names, strict=True):
        axes.plot(steps, numbers(table, name), "o-", markersize=3)
        axes.set(xlabel="step", ylabel=quantity_of(name))
        if name == "accuracy" and filled(table, "accuracy_low"):
            axes.fill_between(steps, numbers(table, "accuracy_low"), numbers(table, "accuracy_high"), alpha=0.2)
            axes.set_ylabel("accuracy on a sample (95% interval)")


REPORTS = {
    "steps": Report(
        "Contextuality, attention entropy and accuracy over a training's snapshots",
        partial(at_layer, Run.steps),
        _draw_steps,
        ("layer", "include_massive", "label_column", "label_map"),
    ),
}
