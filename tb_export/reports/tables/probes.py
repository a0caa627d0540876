"""A probe's scores by layer, and its details at one layer."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

import pyarrow as pa

from tb_export.analysis.probing.probe import BRIEF, Probe
from tb_export.errors import NotApplicableError
from tb_export.options.probe import ProbeOptions
from tb_export.reports.charts import Chart, run_name
from tb_export.reports.confusion import draw_confusion
from tb_export.reports.curves import INTERVAL, draw_layer_curves
from tb_export.reports.drawing import bars_size, draw_bars, numbers
from tb_export.reports.report import Report, commonest, filled
from tb_export.run import Run

_BARS = 40
_BASELINES = {"lookup": "--", "majority": ":", "control": "-."}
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


def _chosen(chart: Chart) -> Probe:
    return _probe(chart.run, **{name: chart.options[name] for name in _PROBE})


def _subject(chart: Chart) -> str:
    options = chart.options
    parts = [f"A linear probe for {options['target']}"]
    parts += [f"{verb}ed on {options[f'{verb}_lang']}" for verb in ("train", "test") if options[f"{verb}_lang"]]
    if "layer" in options:
        parts.append(f"layer {_chosen(chart).layer(options['layer'])}")
    return ", ".join(parts)


def _draw_scores(chart: Chart, table: pa.Table) -> None:
    quantities = {"f1": _chosen(chart).f1_name, "accuracy": "accuracy"}
    names = chart.measures(list(quantities))
    for axes, name in zip(chart.plots(_subject(chart), (3.3, 2.1), len(names)), names, strict=True):
        alone = "probe" if len(chart.tables) == 1 else ""
        draw_layer_curves(chart, axes, name, band=INTERVAL, name=partial(str, alone))
        places = axes.lines[0].get_xdata()
        for baseline, dashes in _BASELINES.items():
            if (column := f"{baseline}_{name}") in table.column_names and filled(table, column):
                axes.plot(places, numbers(table, column), dashes, color="0.45", linewidth=1, label=baseline)
        axes.set_ylabel(quantities[name])
        chart.legend(axes)
    chart.explain("Bands: 95% intervals. Lookup has no context, and majority always gives the commonest label.")
    if "control" in chart.keys:
        chart.explain("Control has random labels.")
    if len(chart.tables) > 1:
        chart.explain(f"The baselines are those of {run_name(chart.run)}.")


def _draw_labels(chart: Chart, table: pa.Table) -> None:
    top = table[:_BARS]
    (axes,) = chart.plots(_subject(chart), bars_size(len(top)))
    draw_bars(axes, top["label"].to_pylist(), numbers(top, "f1"), "F1")


def _draw_errors(chart: Chart, table: pa.Table) -> None:
    top = commonest(table, "gold", "predicted")[:_BARS]
    labels = [f"{error['gold']} taken for {error['predicted']}" for error in top.to_pylist()]
    (axes,) = chart.plots(_subject(chart), bars_size(len(top)))
    draw_bars(axes, labels, numbers(top, "count_all"), "errors")


def _draw_confusion(chart: Chart, table: pa.Table) -> None:
    draw_confusion(chart, table, _subject(chart))


REPORTS = {
    "probe": Report(
        "A linear probe's scores by layer, beside its baselines",
        _scores,
        _draw_scores,
        _PROBE,
        BRIEF,
        draws=("measure", "overlay"),
    ),
    "probe_labels": Report(
        "Its precision, recall and F1 for each label", partial(_details, Probe.labels), _draw_labels, _DETAILS
    ),
    "probe_confusion": Report("Its confusion matrix", partial(_details, Probe.confusion), _draw_confusion, _DETAILS),
    "probe_errors": Report("Its errors, in context", partial(_details, Probe.errors), _draw_errors, _DETAILS),
}
