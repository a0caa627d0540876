"""Fit a drawing to its figure's width. Text keeps its size and wraps, and the height follows."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator

from tb_export.options.report import WIDEST
from tb_export.reports.charts import Chart
from tb_export.reports.fonts import make_readable
from tb_export.reports.paper import PaperFigure

# In points. Most journals ask for no text smaller than 5.
SMALLEST_LABEL = 5
_LARGEST_LABEL = 7
_LABEL_PER_CELL = 0.92
_MARGIN = 0.05  # inches
_MOST_PASSES = 15


def lay_out(chart: Chart) -> None:
    """Put the title above the plots, and the legend and the explanations below them."""
    figure = chart.figure
    title = figure.suptitle(chart.title, va="top")
    foot = figure.text(0.5, 0, " ".join(chart.explanations), ha="center", va="bottom", fontsize=7, color="0.25")
    keys = figure.legend(chart.keys.values(), chart.keys) if chart.keys else None
    make_readable(figure, [title])
    captions = {text: text.get_text() for text in (title, foot)}
    labels = {text: text.get_text() for text, _ in _plot_texts(figure)}
    entries = keys.get_texts() if keys else []
    for axis in figure.cell_labels:
        _set_label_size(axis, _fitting_size(axis))

    plots_height = figure.get_figheight()
    for left in reversed(range(_MOST_PASSES)):
        width = figure.get_figwidth()
        for text, whole in captions.items():
            _wrap(text, whole, width - 2 * _MARGIN)
        legend = _legend(chart, entries) if entries else None
        _stack(figure, title, plots_height, legend, foot)
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]

        changed = [_wrap(text, labels[text], room) for text, room in _plot_texts(figure)]
        wider = _width_lacking(figure) if chart.width is None else 0
        wider = min(wider, WIDEST - width)
        changed += [_resize_labels(axis, is_last=left < _MOST_PASSES / 3) for axis in figure.cell_labels]
        taller = _height_lacking(figure, wider)
        if not any(changed) and max(wider, abs(taller)) < 0.02:
            break
        figure.set_figwidth(width + wider)
        plots_height += taller
    else:
        _stack(figure, title, plots_height, legend, foot)
    _settle_ticks(figure)

    smallest = min(map(_label_size, figure.cell_labels), default=SMALLEST_LABEL)
    if smallest < SMALLEST_LABEL - 0.25:
        needed = math.ceil(figure.get_figwidth() + _width_lacking(figure))
        figure.problems.append(
            f"Every cell is labelled, but at this width the labels are {smallest:.1f} pt, which is too small to print. "
            f"They need a width of {needed} inches."
        )


def _settle_ticks(figure: PaperFigure) -> None:
    """The number of ticks follows a plot's size, which follows their labels. Left to alternate, they get clipped."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(locator := axis.get_major_locator(), AutoLocator):
                locator.set_params(nbins=min(9, max(2, axis.get_tick_space())))


def _inches(artist: Artist | None) -> tuple[float, float]:
    if artist is None or (isinstance(artist, Text) and not artist.get_text()):
        return 0, 0
    box = artist.get_window_extent()
    return box.width / artist.figure.dpi, box.height / artist.figure.dpi


def _room(axes: Axes) -> tuple[float, float]:
    """In inches, of which a plot of fixed shape may use only a part."""
    box = axes.get_position(original=True).transformed(axes.figure.transSubfigure)
    return box.width / axes.figure.dpi, box.height / axes.figure.dpi


def _plot_texts(figure: PaperFigure) -> Iterator[tuple[Text, float]]:
    """Each plot's title and axis labels, with the length that they may have."""
    for axes in figure.axes:
        width, height = _room(axes)
        yield axes.title, max(width, 0.8)
        yield axes.xaxis.label, max(width, 1.2)
        yield axes.yaxis.label, max(height, 1.2)


def _wrap(text: Text, whole: str, room: float) -> bool:
    """Break lines until they fit. Returns whether the text changed."""
    before = text.get_text()
    along = 1 if text.get_rotation() == 90 else 0
    text.set_text(whole)
    longest = max(map(len, whole.split("\n")))
    while longest > 4 and (length := _inches(text)[along]) > room:
        longest = min(longest - 1, max(4, int(longest * room / length)))
        text.set_text("\n".join(textwrap.fill(line, longest) for line in whole.split("\n")))
    return text.get_text() != before


def _legend(chart: Chart, entries: list[Text]) -> Legend:
    """The figure's legend anew, in the fewest rows that fit its width."""
    figure = chart.figure
    room = figure.get_figwidth() - 2 * _MARGIN
    for rows in range(1, len(entries) + 1):
        figure.legends.clear()
        legend = figure.legend(
            chart.keys.values(),
            [entry.get_text() for entry in entries],
            prop=entries[0].get_fontproperties(),
            ncols=math.ceil(len(entries) / rows),
            loc="lower center",
            borderaxespad=0,
            columnspacing=1.2,
            handlelength=2.6,
        )
        if _inches(legend)[0] <= room:
            break
    for text, entry in zip(legend.get_texts(), entries, strict=True):
        _wrap(text, entry.get_text(), room - 0.5)
        if entry in figure.outlined:
            figure.outlined.append(text)
    return legend


def _stack(figure: PaperFigure, title: Text, plots_height: float, legend: Legend | None, foot: Text) -> None:
    """From the bottom up: the explanations, the legend, the plots and the title."""
    legend_bottom = 2 * _MARGIN + _inches(foot)[1]
    plots_bottom = legend_bottom + _inches(legend)[1]
    height = plots_bottom + plots_height + _inches(title)[1] + 2 * _MARGIN
    figure.set_figheight(height)
    foot.set_y(_MARGIN / height)
    title.set(y=1 - _MARGIN / height, in_layout=False)
    if legend:
        legend.set_bbox_to_anchor((0.5, legend_bottom / height))
    engine: Any = figure.get_layout_engine()
    engine.set(rect=(0, plots_bottom / height, 1, plots_height / height))


def _label_size(axis: Axis) -> float:
    """The size in points at which a label is no thicker than its row or column, once the plot has its shape."""
    axes = axis.axes
    width, height = _room(axes)
    if shape := axes.get_box_aspect():
        height = width * shape
    length = width if isinstance(axis, XAxis) else height
    labels = axis.get_majorticklabels()
    abreast = isinstance(axis, XAxis) and all(label.get_rotation() == 0 for label in labels)
    digits = max((len(line) for label in labels for line in label.get_text().split("\n")), default=1)
    thickness = max(1, 0.75 * digits) if abreast else 1
    return _LABEL_PER_CELL * 72 * length / len(axis.get_majorticklocs()) / thickness


def _fitting_size(axis: Axis) -> float:
    """FreeType has no size below 1."""
    return min(_LARGEST_LABEL, max(1, math.floor(10 * _label_size(axis)) / 10))


def _set_label_size(axis: Axis, size: float) -> None:
    axis.set_tick_params(labelsize=size, length=2, width=min(0.6, size / 12), pad=1.5)


def _resize_labels(axis: Axis, is_last: bool) -> bool:
    """Returns whether their size changed.

    Larger labels leave less room for the cells, which then call for smaller ones. So a large change is made by halves,
    and in the last passes labels only shrink.
    """
    size = axis.get_tick_params()["labelsize"]
    fitting = _fitting_size(axis)
    if size <= fitting and (is_last or fitting < size + 0.25) and (size >= SMALLEST_LABEL or fitting < SMALLEST_LABEL):
        return False
    _set_label_size(axis, fitting if is_last or abs(fitting - size) < 0.6 else (fitting + size) / 2)
    return True


def _width_lacking(figure: PaperFigure) -> float:
    """How much wider the figure must be for every cell's label to be legible."""
    lacking = [0.0]
    for axis in figure.cell_labels:
        growth = (SMALLEST_LABEL + 0.05) / _label_size(axis) - 1
        lacking.append(growth * _room(axis.axes)[0] * _grid(axis.axes)[1])
    return max(lacking)


def _height_lacking(figure: PaperFigure, wider: float) -> float:
    """How much taller the figure must be for its plots of fixed shape to fill its width, once that is `wider`."""
    lacking = []
    for axes in figure.axes:
        if axes.get_subplotspec() and (shape := axes.get_box_aspect()):
            width, height = _room(axes)
            rows, columns = _grid(axes)
            lacking.append(rows * ((width + wider / columns) * shape - height))
    return max(lacking, default=0)


def _grid(axes: Any) -> tuple[int, int]:
    rows, columns = axes.get_gridspec().get_geometry()
    return rows, columns
