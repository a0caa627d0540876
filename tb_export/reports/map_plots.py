"""The marks of a map: its points and their legend, and what is drawn over them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tb_export.analysis.geometry.colours import Categories, point_colours
from tb_export.analysis.geometry.maps import Map
from tb_export.analysis.geometry.overlays import Arrows, Paths, TypedPoints
from tb_export.base.arrays import Flags, Floats
from tb_export.base.sampling import spread
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import MOST_VECTOR_MARKS, colour_scale, draw_colour_bar

QUERY_COLOUR = "#c2185b"
_UNSELECTED = "#e4e4e4"
_NO_VALUE = "#999999"
_MARGIN = 0.04
_OVER_LABELS = 4


def point_paint(chart: Chart, plots: list[Any], drawn: Map) -> Floats:
    """(point, 4) colours, which the figure's legend or colour bar then explains."""
    from matplotlib.colors import to_rgba_array

    column = chart.options["colour"]
    colours = point_colours(drawn.points, column, drawn.shown)
    if isinstance(colours, Categories):
        for value, colour in colours.legend:
            add_key(chart, f"{column} = {value}" if len(colours.legend) <= 4 else value, color=colour)
        more = f" The legend lacks its {colours.unlisted:,} rarest values." if colours.unlisted else ""
        if len(colours.legend) > 4:
            chart.explain(f"Colour: {column}.{more}")
        return to_rgba_array(colours.palette)[colours.ranks]
    scale = colour_scale(colours.numbers, colours.low, colours.high)
    scale.set_cmap(scale.cmap.with_extremes(bad=_NO_VALUE))
    draw_colour_bar(plots, scale, column, below=True)
    if colours.missing:
        add_key(chart, f"no {column}", color=_NO_VALUE)
    return np.asarray(scale.to_rgba(colours.numbers))


def add_key(chart: Chart, label: str, **mark: Any) -> None:
    from matplotlib.lines import Line2D

    dot: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 4}
    chart.keys[label] = Line2D([], [], **(dot | mark))


def draw_points(chart: Chart, axes: Any, places: Floats, paint: Floats, chosen: Flags, plots: int = 1) -> None:
    """Those that are not chosen lie underneath, and the order favours no part of the corpus.

    `plots` such sets of points share the figure.
    """
    area = np.clip(20_000 / max(1, len(places)), 0.3, 14) / plots**0.7  # in square points
    style = {"s": area, "linewidths": 0, "rasterized": plots * len(places) > MOST_VECTOR_MARKS}
    if not chosen.all():
        axes.scatter(*places[~chosen].T, color=_UNSELECTED, **style)
        add_key(chart, "not selected", color=_UNSELECTED)
    index = np.flatnonzero(chosen)[spread(int(chosen.sum()))]
    axes.scatter(*places[index].T, facecolors=paint[index], **style)


def with_margin(extents: Sequence[Sequence[float]], narrowest: float = 0.6) -> Sequence[float]:
    """A frame around all of these. Its shorter side is at least the share `narrowest` of its longer one."""
    corners = np.concatenate(extents).reshape(-1, 2)
    low, high = corners.min(0), corners.max(0)
    reach = (high - low) / 2 + _MARGIN * ((high - low).max() or 1)
    reach = reach.clip(narrowest * reach.max())
    return [*((low + high) / 2 - reach), *((low + high) / 2 + reach)]


def frame(axes: Any, sides: Sequence[float]) -> None:
    """On one scale for both directions, which have no ticks because they mean nothing by themselves."""
    left, bottom, right, top = sides
    axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], box_aspect=(top - bottom) / (right - left))
    axes.spines[:].set(visible=True, color="0.75")


def draw_rings(chart: Chart, axes: Any, places: Floats, label: str, colour: str, size: float, width: float) -> None:
    if len(places):
        axes.scatter(*places.T, size**2, facecolors="none", edgecolors=colour, linewidths=width, zorder=_OVER_LABELS)
        add_key(chart, label, color=colour, markerfacecolor="none", markersize=size, markeredgewidth=width)


def draw_arrows(chart: Chart, axes: Any, arrows: Arrows) -> None:
    if len(arrows.ends):
        tails, heads = arrows.ends[:, 0], arrows.ends[:, 1]
        to_scale = {"angles": "xy", "scale_units": "xy", "scale": 1}
        axes.quiver(*tails.T, *(heads - tails).T, color="0.15", width=0.002, headwidth=6, headlength=7, **to_scale)
    chart.explain(arrows.note)


def draw_paths(chart: Chart, axes: Any, paths: Paths) -> None:
    for places in paths.others:
        axes.plot(*places.T, color="black", alpha=0.15, linewidth=0.6)
    axes.plot(*paths.followed.T, color=QUERY_COLOUR, linewidth=1.3)
    axes.scatter(*paths.followed.T, 12, "white", edgecolors=QUERY_COLOUR, zorder=_OVER_LABELS)
    chart.explain(paths.note)


def draw_typed(chart: Chart, axes: Any, typed: TypedPoints) -> None:
    for places, colour in ((typed.places[~typed.picked], "black"), (typed.places[typed.picked], QUERY_COLOUR)):
        axes.scatter(*places.T, 22, colour, marker="D", edgecolors="white", linewidths=0.5, zorder=_OVER_LABELS)
    chart.explain(typed.note)
