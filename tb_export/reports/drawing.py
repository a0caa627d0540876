"""The kinds of plot that charts are made of. Each draws on a matplotlib Axes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.attention.maps import Map
from tb_export.base.arrays import Floats

# In points. Where a matrix's cells are smaller, only some of them are labelled.
_ROOM_FOR_A_LABEL = 7


def numbers(table: pa.Table, column: str) -> Floats:
    values: Floats = table[column].to_numpy().astype(float)
    return values


def label_layers(axes: Any, layers: list[str]) -> None:
    step = 1 + len(layers) // 16
    axes.set_xticks(range(0, len(layers), step), layers[::step])
    axes.set_xlabel("layer")
    if layers[0] == "lookup":  # centred, it would run into layer 0
        axes.get_xticklabels()[0].set_horizontalalignment("right")


def draw_curve(
    axes: Any, table: pa.Table, column: str, style: str = "o-", band: Sequence[str] = (), **line: Any
) -> Any:
    """Draw a column of a table with one entry per layer, and return its colour.

    `band` holds the suffixes of the two columns between which to shade.
    """
    colour = axes.plot(numbers(table, column), style, markersize=3, **line)[0].get_color()
    if band:
        low, high = (numbers(table, column + suffix) for suffix in band)
        axes.fill_between(range(len(table)), low, high, color=colour, alpha=0.2, linewidth=0)
    label_layers(axes, table["layer"].to_pylist())
    return colour


def draw_bars(axes: Any, labels: Sequence[str], values: Floats, quantity: str, **bars: Any) -> None:
    axes.barh(range(len(labels)), values, **bars)
    axes.set(yticks=range(len(labels)), yticklabels=labels, xlabel=quantity)
    axes.invert_yaxis()


def draw_matrix(
    axes: Any, values: Floats, rows: Sequence[str], columns: Sequence[str], quantity: str, **image: Any
) -> None:
    """`values` may be flat, and `image` goes to `imshow`."""
    drawn = axes.imshow(values.reshape(len(rows), len(columns)), **image)
    axes.figure.colorbar(drawn, label=quantity, shrink=0.7)
    width, height = axes.get_position().size * axes.figure.get_size_inches() * 72
    rotation = 90 if max(map(len, columns)) > 2 else 0
    for axis, labels, length, angle in ((axes.yaxis, rows, height, 0), (axes.xaxis, columns, width, rotation)):
        cell = length / len(labels)
        step = math.ceil(_ROOM_FOR_A_LABEL / cell)
        axis.set_ticks(range(0, len(labels), step), labels[::step], fontsize=min(10, 0.8 * cell * step), rotation=angle)


def draw_head_map(axes: Any, table: pa.Table, column: str, quantity: str = "") -> None:
    """A column of a table with one entry per head, in any order, as a layer × head map."""
    layer, head = (numbers(table, name).astype(int) for name in ("layer", "head"))
    values = np.full((layer.max(), head.max()), np.nan)
    values[layer - 1, head - 1] = numbers(table, column)
    layers, heads = ([str(number + 1) for number in range(size)] for size in values.shape)
    axes.set(xlabel="head", ylabel="layer")
    draw_matrix(axes, values, layers, heads, quantity, vmin=0, aspect="auto")


def draw_attention(axes: Any, drawn: Map, quantity: str, peak: float, signed: bool) -> None:
    peak = peak or 1
    scale = {"cmap": "RdBu_r", "vmin": -peak} if signed else {"vmin": 0}
    axes.set(xlabel="key", ylabel="query")
    draw_matrix(axes, drawn.values, drawn.labels, drawn.keys, quantity, vmax=peak, **scale)
    if drawn.boundary:
        for line in (axes.axhline, axes.axvline):
            line(drawn.boundary - 0.5, color="#e91e63", linestyle="--")


def draw_confusion(axes: Any, table: pa.Table) -> None:
    labels = table["gold"].unique().to_pylist()
    axes.set(xlabel="predicted", ylabel="gold")
    draw_matrix(axes, numbers(table, "share"), labels, labels, "share of the gold label", vmin=0, vmax=1)
