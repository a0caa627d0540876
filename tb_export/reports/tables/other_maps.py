"""One row's gradient-weighted attention, and a decoder's attention to its source."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tb_export.options.report import ReportOptions
from tb_export.reports.matrices import draw_matrix
from tb_export.reports.report import Report
from tb_export.reports.tables.attention import chosen_row
from tb_export.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_QUANTITIES = {"gradients": "attention × gradient", "cross": "cross-attention"}


def _top(switch: str, run: Run, options: ReportOptions) -> pa.Table:
    return run.top_attended(chosen_row(run, options), options.layer, options.head, **options.switches, **{switch: True})


def _draw(switch: str, figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    row, layer = chosen_row(run, options), options.layer or run.manifest.attention_layers
    drawn = run.attention_view(row, layer, options.head, **options.switches, **{switch: True})
    figure.set_size_inches(9, 8)
    head = f"head {options.head}" if options.head else "mean over heads"
    axes = figure.add_subplot(title=f"row {row}, layer {layer}, {head}", xlabel="key", ylabel="query")
    peak = float(np.abs(drawn.values).max())
    draw_matrix(axes, drawn.values, drawn.labels, drawn.keys, _QUANTITIES[switch], peak, switch == "gradients")


REPORTS = {
    name: Report(
        partial(_top, switch),
        partial(_draw, switch),
        takes=("row", "layer", "head", "hide_special", "hide_first", "words"),
    )
    for name, switch in (("gradients", "gradients"), ("cross_attention", "cross"))
}
