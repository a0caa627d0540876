"""A classifier's predictions, and a training's curves."""

from typing import TYPE_CHECKING

import pyarrow as pa

from tb_export.base.arrays import codes
from tb_export.options.report import ReportOptions
from tb_export.reports.charts import numbers
from tb_export.reports.matrices import draw_matrix
from tb_export.reports.report import Report, at_layer
from tb_export.run import Run
from tb_export.schema.columns import CONFIDENCE, PREDICTION

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LABELS = ("label_column", "label_map")


def draw_predictions(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    name = CONFIDENCE if CONFIDENCE in table.column_names else PREDICTION
    figure.add_subplot(title=run.path.name, xlabel=name, ylabel="predictions").hist(numbers(table, name), 25)


def draw_confusion(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    names = codes(table["gold"])[1]
    figure.set_size_inches(7, 6)
    axes = figure.add_subplot(xlabel="predicted", ylabel="gold")
    figure.suptitle(run.path.name, fontsize=10)
    draw_matrix(axes, numbers(table, "share").reshape(len(names), -1), names, names, "share of the gold label", 1)


def draw_steps(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    layer = str(run.store.layer(options.layer or run.layers[-1]))
    table = at_layer(table, run, layer)
    names = [name for name in table.column_names[2:] if table[name].null_count < len(table)]
    names = [name for name in names if not name.endswith(("_low", "_high"))]
    figure.set_size_inches(13, 6)
    figure.suptitle(f"{run.path.absolute().parent.name}, layer {layer}")
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(2, 4, place, xlabel="step", ylabel=name.replace("_", " "))
        axes.plot(numbers(table, "step"), numbers(table, name), "o-", markersize=3)
        if name == "accuracy" and table["accuracy_low"].null_count < len(table):
            band = numbers(table, "accuracy_low"), numbers(table, "accuracy_high")
            axes.fill_between(numbers(table, "step"), *band, alpha=0.2)
            axes.set_ylabel("accuracy on a sample (95% interval)")


REPORTS = {
    "predictions": Report(
        lambda run, options: run.predictions(options.label_column, options.label_map), draw_predictions, takes=_LABELS
    ),
    "confusion": Report(
        lambda run, options: run.confusion(options.label_column, options.label_map), draw_confusion, takes=_LABELS
    ),
    "steps": Report(
        lambda run, options: at_layer(run.steps(include_massive=options.include_massive), run, options.layer),
        draw_steps,
        takes=("layer", "include_massive"),
    ),
}
