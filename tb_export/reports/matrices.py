"""A labelled matrix with its colour bar."""

from collections.abc import Sequence
from typing import Any

from tb_export.base.arrays import Floats

_MOST_LABELS = 48


def draw_matrix(
    axes: Any,
    values: Floats,
    rows: Sequence[str],
    columns: Sequence[str],
    quantity: str,
    peak: float,
    signed: bool = False,
) -> None:
    peak = peak or 1
    image = axes.imshow(values, "RdBu_r" if signed else "viridis", vmin=-peak * signed, vmax=peak)
    axes.figure.colorbar(image, label=quantity, shrink=0.7)
    for labels, place in ((rows, axes.set_yticks), (columns, axes.set_xticks)):
        step = 1 + len(labels) // _MOST_LABELS
        upright = place == axes.set_xticks and max(map(len, labels)) > 2
        place(range(0, len(labels), step), labels[::step], fontsize=8, rotation=90 * upright)
