"""What a classifier, a tagger or a question-answering model predicts."""

from functools import partial

import pyarrow as pa

from tb_export.reports.charts import Chart
from tb_export.reports.confusion import draw_confusion
from tb_export.reports.drawing import draw_bars, numbers
from tb_export.reports.report import Report
from tb_export.run import Run
from tb_export.schema.columns import CONFIDENCE, PREDICTION

_LABELS = ("label_column", "label_map")


def _draw_predictions(chart: Chart, table: pa.Table) -> None:
    name = CONFIDENCE if CONFIDENCE in table.column_names else PREDICTION
    (axes,) = chart.plots("Predictions", (3.3, 2.1))
    axes.hist(numbers(table, name), 25)
    axes.set(xlabel=name, ylabel="predictions")


def _draw_confusion(chart: Chart, table: pa.Table) -> None:
    draw_confusion(chart, table, "Gold labels against predictions")
    if "sample" in table.column_names:
        chart.explain(str(table["sample"][0]))


def _draw_scores(chart: Chart, table: pa.Table, subject: str, measures: dict[str, str], count: str) -> None:
    """The table's first column names its groups, and `count` gives their sizes."""
    groups = zip(table.column(0).to_pylist(), table[count].to_pylist(), strict=True)
    labels = [f"{name} ({size:,})" for name, size in groups]
    sample = f", on {table['sample'][0]}" if "sample" in table.column_names else ""
    plots = chart.plots(subject + sample, (2.2, 0.9 + 0.2 * len(table)), len(measures), sharey=True)
    for axes, (name, title) in zip(plots, measures.items(), strict=True):
        draw_bars(axes, labels, numbers(table, name), title)
        axes.set_xlim(0, 1)


_draw_span_scores = partial(
    _draw_scores,
    subject="Spans by type",
    measures={"precision": "precision", "recall": "recall", "f1": "F1"},
    count="support",
)
_draw_answer_scores = partial(
    _draw_scores, subject="Answers", measures={"exact_match": "exact match", "f1": "F1"}, count="count"
)

REPORTS = {
    "predictions": Report("A classifier's predictions and confidence", Run.predictions, _draw_predictions, _LABELS),
    "confusion": Report("Its confusion matrix against the gold labels", Run.confusion, _draw_confusion, _LABELS),
    "span_scores": Report(
        "A tagger's span precision, recall and F1 by type", Run.span_scores, _draw_span_scores, _LABELS
    ),
    "answers": Report(
        "A question-answering model's answers",
        Run.answers,
        _draw_predictions,
        ("label_column",),
        brief=("row", "question", "answer", CONFIDENCE),
    ),
    "answer_scores": Report("Their exact match and F1", Run.answer_scores, _draw_answer_scores, ("label_column",)),
}
