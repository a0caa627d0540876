"""The figure of a confusion matrix, a classifier's or a probe's."""

import numpy as np
import pyarrow as pa

from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_matrix, numbers

_AROUND_THE_CELLS = 1.5  # inches, for the labels and the colour bar


def draw_confusion(chart: Chart, table: pa.Table, subject: str) -> None:
    labels = table["gold"].unique().to_pylist()
    shares = numbers(table, "share")
    counts = table["count"].to_pylist()
    side = float(np.clip(_AROUND_THE_CELLS + 0.22 * len(labels), 3.3, 6.75))
    (axes,) = chart.plots(subject, (side, side))
    axes.set(xlabel="predicted", ylabel="gold")
    scale = draw_matrix(axes, shares, labels, labels, "share of the gold label", 0, 1, root=True)
    if np.isnan(shares).any():
        chart.explain("Grey: the label is never gold.")
    cell = 72 * (chart.figure.get_figwidth() - _AROUND_THE_CELLS) / len(labels)
    size = min(8, 1.4 * cell / len(str(max(counts))), 0.8 * cell)
    if size < 5:
        return
    chart.explain("The numbers are counts.")
    for index in np.flatnonzero(counts):
        row, column = divmod(index, len(labels))
        colour = "black" if scale.norm(shares[index]) > 0.55 else "white"
        axes.text(column, row, counts[index], ha="center", va="center", color=colour, fontsize=size, in_layout=False)
