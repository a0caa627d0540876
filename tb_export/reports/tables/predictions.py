"""What a classifier, a tagger or a question-answering model predicts."""

import pyarrow as pa

from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_confusion, numbers
from tb_export.reports.report import Report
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


REPORTS = {
    "predictions": Report("A classifier's predictions and confidence", Run.predictions, _draw_predictions, _LABELS),
    "confusion": Report("Its confusion matrix against the gold labels", Run.confusion, _draw_confusion, _LABELS),
}
