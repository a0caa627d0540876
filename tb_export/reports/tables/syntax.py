"""The heads that find each dependency relation."""

import pyarrow as pa

from tb_export.analysis.attention.syntax import DIRECTIONS, coverage
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_bars, numbers
from tb_export.reports.report import Report, where
from tb_export.run import Run

_BARS = 30


def _syntax(run: Run, relation: str | None) -> pa.Table:
    return run.syntax(relation, None if relation else 1)


def _draw(chart: Chart, table: pa.Table) -> None:
    plots = chart.plots(f"{chart.run.path.name}\n{coverage(chart.run.store)}", (6, 8.5), len(DIRECTIONS))
    for axes, direction in zip(plots, DIRECTIONS, strict=True):
        top = where(table, "direction", direction)[:_BARS]
        labels = [f"{head['relation']} {head['layer']}-{head['head']}" for head in top.to_pylist()]
        draw_bars(axes, labels, numbers(top, "accuracy"), "accuracy", label="head")
        axes.plot(numbers(top, "offset_accuracy"), range(len(top)), "D", color="C1", label="best fixed offset")
        axes.set(title=direction.replace("_", " "), xlim=(0, 1))
    chart.legend(plots[-1])


REPORTS = {"syntax": Report("The heads that best find each dependency relation", _syntax, _draw, ("relation",))}
