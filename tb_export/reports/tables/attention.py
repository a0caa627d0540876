"""Heads over the corpus, and one row's attention."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tb_export.analysis.attention.head_statistics import STATISTICS
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.report import SWITCHES, ReportOptions
from tb_export.reports.charts import numbers
from tb_export.reports.report import Report
from tb_export.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LABELS = 64


def chosen_row(run: Run, options: ReportOptions) -> int:
    if options.row is None and not run.attention_rows:
        raise NotApplicableError("This run kept no attention maps. Export it again with a larger --attention-budget.")
    return run.attention_rows[0] if options.row is None else options.row


def _top_attended(run: Run, options: ReportOptions) -> pa.Table:
    return run.top_attended(chosen_row(run, options), options.layer, options.head, **options.switches)


def _heads(run: Run, options: ReportOptions) -> pa.Table:
    table, heads = run.heads(), run.manifest.model.heads
    if options.layer is not None:
        table = table.slice(run.store.attention_layer(options.layer) * heads, heads)
    if options.head is not None:
        if not 1 <= options.head <= heads:
            raise RunError(f"This run has no head {options.head}. Its heads are 1 to {heads}.")
        table = table.take(np.arange(options.head - 1, len(table), heads))
    return table


def draw_heads(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    names = [name for name in STATISTICS if not table[name].null_count]
    columns = 4 if len(names) % 3 else 3
    lines = math.ceil(len(names) / columns)
    figure.set_size_inches(3.5 * columns, 3 * lines)
    figure.suptitle(run.path.name)
    layers, heads = run.manifest.attention_layers, run.manifest.model.heads
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(lines, columns, place, title=name.replace("_", " "), xlabel="head", ylabel="layer")
        extent = (0.5, heads + 0.5, layers + 0.5, 0.5)
        figure.colorbar(axes.imshow(numbers(table, name).reshape(layers, heads), vmin=0, extent=extent, aspect="auto"))
        axes.locator_params(integer=True)


def draw_attention(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    row, layer = chosen_row(run, options), options.layer or run.manifest.attention_layers
    drawn = run.attention_view(row, layer, options.head, **options.switches)
    figure.set_size_inches(10, 9)
    head = "mean over heads" if options.head is None or options.rollout else f"head {options.head}"
    title = f"row {row}, layer {layer}, {head}"
    axes = figure.add_subplot(title=f"{run.path.name}\n{title}", xlabel="key", ylabel="query")
    peak = float(np.abs(drawn.values).max())
    image = axes.imshow(
        drawn.values, "RdBu_r" if options.unusual else "viridis", vmin=-peak * options.unusual, vmax=peak
    )
    if drawn.boundary:
        for line in (axes.axhline, axes.axvline):
            line(drawn.boundary - 0.5, color="#e91e63", linestyle="--")
    quantity = ("rollout" if options.rollout else "attention") + ", minus the usual" * options.unusual
    hidden = [
        name for name, on in (("special tokens", options.hide_special), ("the first token", options.hide_first)) if on
    ]
    if hidden:
        quantity += f", renormalised without {' or '.join(hidden)}"
    figure.colorbar(image, label=quantity, shrink=0.7)
    ticks = range(0, len(drawn.labels), 1 + len(drawn.labels) // _MOST_LABELS)
    labels, size = [drawn.labels[tick] for tick in ticks], min(12, 460 // len(ticks))
    axes.set_xticks(ticks, labels, rotation=90, fontsize=size)
    axes.set_yticks(ticks, labels, fontsize=size)


REPORTS = {
    "heads": Report(_heads, draw_heads, takes=("layer", "head"), chart_ignores=("layer", "head")),
    "attention": Report(_top_attended, draw_attention, takes=("row", "layer", "head", *SWITCHES)),
}
