"""Heads over the corpus, and one row's attention."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tb_export.analysis.heads import STATISTICS
from tb_export.errors import NotApplicableError
from tb_export.options.report import ReportOptions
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


def draw_heads(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    figure.set_size_inches(14, 9)
    figure.suptitle(run.path.name)
    layers, heads = run.manifest.attention_layers, run.manifest.model.heads
    for place, name in enumerate((name for name in STATISTICS if not table[name].null_count), 1):
        axes = figure.add_subplot(3, 4, place, title=name, xlabel="head", ylabel="layer")
        extent = (0.5, heads + 0.5, layers + 0.5, 0.5)
        figure.colorbar(axes.imshow(numbers(table, name).reshape(layers, heads), vmin=0, extent=extent, aspect="auto"))
        axes.locator_params(integer=True)


def draw_attention(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    row, layer = chosen_row(run, options), options.layer or run.manifest.attention_layers
    drawn = run.attention_view(row, layer, options.head, **options.switches)
    figure.set_size_inches(10, 9)
    head = "mean over heads" if options.head is None or options.rollout else f"head {options.head}"
    title = ", ".join([f"row {row}", f"layer {layer}", head, *(name for name, on in options.switches.items() if on)])
    axes = figure.add_subplot(title=f"{run.path.name}\n{title}", xlabel="key", ylabel="query")
    peak = float(np.abs(drawn.values).max())
    image = axes.imshow(
        drawn.values, "RdBu_r" if options.unusual else "viridis", vmin=-peak * options.unusual, vmax=peak
    )
    quantity = "attention" + " (renormalised)" * options.hide_special + " minus the usual" * options.unusual
    figure.colorbar(image, label=quantity, shrink=0.7)
    ticks = range(0, len(drawn.labels), 1 + len(drawn.labels) // _MOST_LABELS)
    axes.set_xticks(ticks, [drawn.labels[tick] for tick in ticks], rotation=90, fontsize=8)
    axes.set_yticks(ticks, [drawn.labels[tick] for tick in ticks], fontsize=8)


REPORTS = {
    "heads": Report(lambda run, options: run.heads(), draw_heads),
    "attention": Report(_top_attended, draw_attention),
}
