"""A probe's scores by layer, and its details at one layer."""

from dataclasses import fields
from typing import TYPE_CHECKING

import pyarrow as pa

from tb_export.analysis.probing.probe import BRIEF, Probe
from tb_export.base.arrays import codes
from tb_export.errors import NotApplicableError
from tb_export.options.probe import ProbeOptions
from tb_export.options.report import ReportOptions
from tb_export.reports.charts import label_layers, numbers
from tb_export.reports.matrices import draw_matrix
from tb_export.reports.report import Report
from tb_export.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS = 40
_PROBE = ("target", "include_massive", *(field.name for field in fields(ProbeOptions)))
_DETAILS = (*_PROBE, "layer")


def _probe(run: Run, options: ReportOptions) -> Probe:
    if options.target is None:
        raise NotApplicableError("A probe needs something to look for. Name a column, or segmentation, with --target.")
    return Probe(run.store.including_massive(options.include_massive), options.target, options)


def draw_scores(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    figure.set_size_inches(12, 5)
    figure.suptitle(f"{run.path.name}: a linear probe for {options.target} (bands: 95% intervals)")
    measures = {"f1": _probe(run, options).f1_name, "accuracy": "accuracy"}
    for axes, (name, title) in zip(figure.subplots(1, 2), measures.items(), strict=True):
        axes.plot(numbers(table, name), "o-", markersize=3, label="probe")
        axes.fill_between(range(len(table)), numbers(table, f"{name}_low"), numbers(table, f"{name}_high"), alpha=0.2)
        for baseline in ("lookup", "majority", "control"):
            if f"{baseline}_{name}" in table.column_names:
                axes.plot(numbers(table, f"{baseline}_{name}"), "--", label=baseline)
        axes.set_ylabel(title)
        axes.legend(frameon=False)
        label_layers(axes, table["layer"].to_pylist())


def draw_labels(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    part = table.slice(0, _MOST_BARS)
    _draw_bars(figure, f"{run.path.name}: {options.target}", part["label"].to_pylist(), part, "f1", "F1")


def draw_errors(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    counts = table.group_by(["gold", "predicted"]).aggregate([([], "count_all")])
    part = counts.sort_by([("count_all", "descending")]).slice(0, _MOST_BARS)
    names = [f"{line['gold']} taken for {line['predicted']}" for line in part.to_pylist()]
    _draw_bars(figure, f"{run.path.name}: {options.target}", names, part, "count_all", "errors")


def draw_confusion(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    names = codes(table["gold"])[1]
    figure.set_size_inches(10, 9)
    title = f"{run.path.name}: {options.target}, layer {table['layer'][0]}"
    axes = figure.add_subplot(title=title, xlabel="predicted", ylabel="gold")
    draw_matrix(axes, numbers(table, "share").reshape(len(names), -1), names, names, "share of the gold label", 1)


def _draw_bars(figure: "Figure", title: str, names: list[str], table: pa.Table, column: str, quantity: str) -> None:
    figure.set_size_inches(8, 1.5 + 0.25 * len(names))
    axes = figure.add_subplot(title=title, xlabel=quantity, yticks=range(len(names)), yticklabels=names)
    axes.barh(range(len(names)), numbers(table, column))
    axes.invert_yaxis()


REPORTS = {
    "probe": Report(lambda run, options: _probe(run, options).scores(), draw_scores, BRIEF, takes=_PROBE),
    "probe_labels": Report(
        lambda run, options: _probe(run, options).labels(options.layer), draw_labels, takes=_DETAILS
    ),
    "probe_confusion": Report(
        lambda run, options: _probe(run, options).confusion(options.layer), draw_confusion, takes=_DETAILS
    ),
    "probe_errors": Report(
        lambda run, options: _probe(run, options).errors(options.layer), draw_errors, takes=_DETAILS
    ),
}
