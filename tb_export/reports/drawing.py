"""The kinds of plot that figures are made of. Each draws on a matplotlib Axes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Floats
from tb_export.reports.charts import Chart

# The panels' colours: Okabe and Ito's palette, then Tol's muted one.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#999933", "#aa4499", "#44aa99", "#882255", "#7766cc", "#888888"),
)
# With more cells, points or lines than this, a vector file is slow to open, so they become an image inside it.
MOST_VECTOR_MARKS = 20_000

_IMAGE_SIDE = 2400  # pixels: 300 dpi across a page
_CELL = 1.5 * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_UNDEFINED = "0.85"
_LONGEST_LABEL = 30
_TOKENS_PER_INCH = 6
_PAGE_WIDTH = 6.75


def numbers(table: pa.Table, column: str) -> Floats:
    values: Floats = table[column].to_numpy().astype(float)
    return values


def shorten(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"


def label_layers(axes: Any, layers: list[str], places: Sequence[float] | None = None) -> None:
    """`places` are by default 0, 1, 2 and so on."""
    inches = axes.figure.get_figwidth() / axes.get_gridspec().ncols
    step = math.ceil(len(layers) / max(1, 6 * (inches - 0.5)))
    place_of = dict(zip(layers, places or range(len(layers)), strict=True))
    numbered = [layer for layer in layers if layer != "lookup"]
    shown = [layer for layer in layers if layer == "lookup" or layer in numbered[::step]]
    axes.set_xticks([place_of[layer] for layer in shown], shown)
    axes.set_xlabel("layer")
    if layers[0] == "lookup":  # centred, it would run into layer 0
        axes.get_xticklabels()[0].set_horizontalalignment("right")


def draw_curve(
    axes: Any, table: pa.Table, column: str, style: str = "o-", band: Sequence[str] = (), **line: Any
) -> Any:
    """Draw a column of a table with one entry per layer, and return its colour.

    `band` holds the suffixes of the two columns between which to shade.
    """
    layers = table["layer"].to_pylist()
    places = layer_places(layers)
    colour = axes.plot(places, numbers(table, column), style, **line)[0].get_color()
    if band:
        draw_band(axes, places, table, column, band, colour)
    label_layers(axes, layers, places)
    return colour


def layer_places(layers: list[str]) -> list[float]:
    return [-1 if layer == "lookup" else int(layer) for layer in layers]


def draw_band(axes: Any, places: Any, table: pa.Table, column: str, suffixes: Sequence[str], colour: Any) -> None:
    low, high = (numbers(table, column + suffix) for suffix in suffixes)
    axes.fill_between(places, low, high, color=colour, alpha=0.18, linewidth=0)


def bars_size(count: int, width: float = 3.3) -> tuple[float, float]:
    """Of a plot with this many labelled bars."""
    return width, 0.7 + 0.135 * count


def draw_bars(axes: Any, labels: Sequence[str], values: Floats, quantity: str, **bars: Any) -> None:
    axes.barh(range(len(labels)), values, **bars)
    axes.set(yticks=range(len(labels)), yticklabels=list(map(shorten, labels)), xlabel=quantity)
    axes.set_ylim(max(1, len(labels)) - 0.4, -0.6)


def draw_token_bars(
    chart: Chart, subject: str, labels: Sequence[str], values: Floats, quantity: str, source: str | None = None
) -> list[Any]:
    """A bar for each token of a row, which are returned. Each has a label, so a long row goes on in another plot."""
    count = math.ceil(len(labels) / (_TOKENS_PER_INCH * (chart.width or _PAGE_WIDTH)))
    per_plot = math.ceil(len(labels) / count)
    size = max(3.3, per_plot / _TOKENS_PER_INCH), 2.0
    bars = []
    for index, axes in enumerate(chart.plots(subject, size, count, columns=1, source=source, sharey=True)):
        part = slice(index * per_plot, (index + 1) * per_plot)
        places = range(len(labels[part]))
        bars += axes.bar(places, values[part])
        axes.set_xticks(places, list(map(shorten, labels[part])), rotation=90)
        axes.set(xlim=(-0.6, per_plot - 0.4), ylabel=quantity)
    return bars


def colour_scale(
    values: Floats, vmin: float | None, vmax: float | None, cmap: str = "viridis", root: bool = False
) -> Any:
    """An end that is None is that of the values. With `root`, the scale is the signed square root's."""
    from matplotlib import cm, colormaps, colors

    defined = values[np.isfinite(values)]
    low = float(defined.min(initial=np.inf)) if vmin is None and len(defined) else vmin or 0
    high = float(defined.max(initial=low)) if vmax is None else vmax
    high = high if high > low else low + 1
    norm = colors.FuncNorm((_root, _square), low, high) if root else colors.Normalize(low, high)
    return cm.ScalarMappable(norm, colormaps[cmap].with_extremes(bad=_UNDEFINED))


def _root(values: Any) -> Any:
    return np.sign(values) * np.sqrt(np.abs(values))


def _square(values: Any) -> Any:
    return values * np.abs(values)


def draw_cells(axes: Any, values: Floats, scale: Any, plots: int = 1) -> None:
    """A (row, column) array, with its cells' centres at whole numbers. `plots` such arrays share the figure."""
    from matplotlib.collections import PolyCollection

    rows, columns = values.shape
    if plots * values.size <= MOST_VECTOR_MARKS:
        # Viewers show hairlines between cells that only touch, so each reaches under those that are drawn after it.
        starts = np.indices((rows, columns)).reshape(2, -1).T[:, ::-1] - 0.5
        corners = np.minimum(starts[:, None] + _CELL, (columns - 0.5, rows - 0.5))
        cells = PolyCollection(corners, array=values.ravel(), norm=scale.norm, cmap=scale.cmap, linewidth=0)
        axes.add_collection(cells, autolim=False)
    else:
        # Some viewers smooth every image, so each cell is many pixels wide.
        repeats = math.ceil(_IMAGE_SIDE / math.sqrt(plots) / max(rows, columns))
        pixels = scale.to_rgba(np.ma.masked_invalid(values), bytes=True).repeat(repeats, 0).repeat(repeats, 1)
        axes.imshow(pixels, extent=(-0.5, columns - 0.5, rows - 0.5, -0.5), interpolation="none", aspect="auto")
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    axes.set_box_aspect(float(np.clip(rows / columns, 0.4, 1.25)))
    axes.spines[:].set_visible(False)


def draw_colour_bar(plots: list[Any], scale: Any, quantity: str, below: bool = False) -> None:
    """`below` leaves the whole width to the plots."""
    from matplotlib import colors, ticker

    is_root = isinstance(scale.norm, colors.FuncNorm)
    label = f"{quantity} (square-root scale)" if is_root else quantity
    place = {"location": "bottom", "aspect": 40, "shrink": 0.8} if below else {"aspect": 25}
    bar = plots[0].figure.colorbar(scale, ax=plots, label=label, pad=0.02, **place)
    bar.locator = (
        ticker.FixedLocator(_root_ticks(scale.norm)) if is_root else ticker.MaxNLocator(4, steps=[1, 2, 5, 10])
    )
    bar.formatter = ticker.FuncFormatter(lambda value, _: f"{value:.4g}".replace("-", "−"))
    bar.outline.set_visible(False)
    bar.solids.set(rasterized=False, edgecolor="face", linewidth=0.5)


def _root_ticks(norm: Any) -> list[float]:
    """Zero, and round values from the largest down that are far enough apart along a square-root scale."""
    power = math.floor(math.log10(norm.vmax))
    rounds = [digit * 10.0 ** (power - drop) for drop in range(3) for digit in (8, 6, 5, 4, 3, 2, 1)]
    ticks = [0.0]
    for value in rounds:
        if value <= norm.vmax and all(abs(norm(value) - norm(tick)) > 0.2 for tick in ticks):
            ticks.append(value)
    return sorted({*ticks, *(-tick for tick in ticks[1:] if -tick >= norm.vmin)})


def label_cells(axes: Any, rows: Sequence[str], columns: Sequence[str]) -> None:
    """Every row and column gets its label, which the layout makes no thicker than the cell."""
    axes.figure.cell_labels[axes.yaxis] = list(map(shorten, rows))
    axes.figure.cell_labels[axes.xaxis] = list(map(shorten, columns))


def draw_matrix(
    axes: Any,
    values: Floats,
    rows: Sequence[str],
    columns: Sequence[str],
    quantity: str,
    vmin: float | None = None,
    vmax: float | None = None,
    cmap: str = "viridis",
    root: bool = False,
) -> Any:
    """`values` may be flat. Returns the colour scale."""
    scale = colour_scale(values, vmin, vmax, cmap, root)
    draw_cells(axes, values.reshape(len(rows), len(columns)), scale)
    label_cells(axes, rows, columns)
    draw_colour_bar([axes], scale, quantity, below=max(map(len, rows)) > _LONGEST_LABEL / 2)
    return scale


def draw_head_map(
    axes: Any, table: pa.Table, column: str, quantity: str = "", vmax: float | None = None, scale: Any = None
) -> None:
    """A column of a table with one entry per head, in any order, as a layer × head map from 0 or on this `scale`."""
    from matplotlib.ticker import MaxNLocator

    layer, head = (numbers(table, name).astype(int) for name in ("layer", "head"))
    values = np.full((layer.max(), head.max()), np.nan)
    values[layer - 1, head - 1] = numbers(table, column)
    scale = scale or colour_scale(values, 0, vmax)
    draw_cells(axes, values, scale)
    draw_colour_bar([axes], scale, quantity)
    axes.set(xlabel="head", ylabel="layer")
    # Unlike tokens, the numbers between two labels are known.
    most = int(5 * axes.figure.get_figwidth() / axes.get_gridspec().ncols) - 2
    for axis, count in zip((axes.yaxis, axes.xaxis), values.shape, strict=True):
        ticks = np.array(MaxNLocator(most, integer=True, min_n_ticks=1).tick_values(1, count), int)
        ticks = ticks[(ticks >= 1) & (ticks <= count)]
        axis.set_ticks(ticks - 1, ticks.astype(str))
