"""A probe's scores by layer, and its details at one layer."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

import pyarrow as pa

from tb_export.analysis.probing.probe import BRIEF, Probe
from tb_export.errors import NotApplicableError
from tb_export.options.probe import ProbeOptions
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_bars, draw_confusion, draw_curve, numbers
from tb_export.reports.report import Report, commonest
from tb_export.run import Run

_BARS = 40
_PROBE = ("target", "include_massive", *(field.name for field in fields(ProbeOptions)))
_DETAILS = (*_PROBE, "layer")


def _probe(run: Run, target: str | None, **options: Any) -> Probe:
    if target is None:
        raise NotApplicableError("A probe needs something to look for. Name a column, or segmentation, with --target.")
    return run.probe_details(target, **options)


def _scores(run: Run, **options: Any) -> pa.Table:
    return _probe(run, **options).scores()


def _details(method: Callable[..., pa.Table], run: Run, layer: str | None, **options: Any) -> pa.Table:
    return method(_probe(run, **options), layer)


def _subject(chart: Chart) -> str:
    return f"{chart.run.path.name}: a linear probe for {chart.options['target']}"


def _draw_scores(chart: Chart, table: pa.Table) -> None:
    measures = {"f1": _probe(chart.run, **chart.options).f1_name, "accuracy": "accuracy"}
    plots = chart.plots(f"{_subject(chart)} (bands: 95% intervals)", (6, 4.5), 2)
    for axes, (name, quantity) in zip(plots, measures.items(), strict=True):
        draw_curve(axes, table, name, band=("_low", "_high"), label="probe")
        for baseline in ("lookup", "majority", "control"):
            if f"{baseline}_{name}" in table.column_names:
                draw_curve(axes, table, f"{baseline}_{name}", "--", label=baseline)
        axes.set_ylabel(quantity)
        axes.legend()


def _draw_labels(chart: Chart, table: pa.Table) -> None:
    top = table[:_BARS]
    (axes,) = chart.plots(_subject(chart), (8, 1 + 0.25 * len(top)))
    draw_bars(axes, top["label"].to_pylist(), numbers(top, "f1"), "F1")


def _draw_errors(chart: Chart, table: pa.Table) -> None:
    top = commonest(table, "gold", "predicted")[:_BARS]
    labels = [f"{error['gold']} taken for {error['predicted']}" for error in top.to_pylist()]
    (axes,) = chart.plots(_subject(chart), (8, 1 + 0.25 * len(top)))
    draw_bars(axes, labels, numbers(top, "count_all"), "errors")


def _draw_confusion(chart: Chart, table: pa.Table) -> None:
    (axes,) = chart.plots(f"{_subject(chart)}, layer {table['layer'][0]}", (10, 8.5))
    draw_confusion(axes, table)


REPORTS = {
    "probe": Report("A linear probe's scores by layer, beside its baselines", _scores, _draw_scores, _PROBE, BRIEF),
    "probe_labels": Report(
        "Its precision, recall and F1 for each label", partial(_details, Probe.labels), _draw_labels, _DETAILS
    ),
    "probe_confusion": Report("Its confusion matrix", partial(_details, Probe.confusion), _draw_confusion, _DETAILS),
    "probe_errors": Report("Its errors, in context", partial(_details, Probe.errors), _draw_errors, _DETAILS),
}
