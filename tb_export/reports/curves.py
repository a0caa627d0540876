"""Curves over layers, for one run or for several laid over each other."""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from tb_export.reports.charts import Chart
from tb_export.reports.drawing import COLOURS, draw_band, label_layers, layer_places, numbers
from tb_export.reports.report import curves_in

QUARTILES = ("_q1", "_q3")
INTERVAL = ("_low", "_high")

DASHES = ("-", (0, (4, 2)), (0, (5, 1.5, 1, 1.5)), (0, (2, 2)), (0, (8, 2)), (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^vDPX<>*h"
_REFERENCE = {"linestyle": ":", "linewidth": 1}
_NEUTRAL = "0.3"
# The lookup layer keeps one place, whatever the model's depth.
_LOOKUP_DEPTH = -0.1


def draw_layer_curves(
    chart: Chart,
    axes: Any,
    column: str,
    split: Sequence[str] = (),
    band: Sequence[str] = (),
    reference: tuple[str, str] | None = None,
    name: Callable[..., str] = lambda *values: " → ".join(map(str, values)),
    narrow: Callable[[pa.Table], pa.Table] = lambda table: table,
) -> None:
    """Draw a column of each run's table, and add the legend's entries.

    Args:
        chart: Holds the runs and their tables.
        axes: Where to draw.
        column: What to draw.
        split: Columns that give a curve for each of their values. These differ by colour in one run, and where there
            are several runs, which then have the colours, by dashes.
        band: The suffixes of the two columns between which to shade.
        reference: A column to draw dotted beside each curve, such as its chance level, and its name.
        name: Gives a curve's name from its values of `split`.
        narrow: Gives the part of a table to draw.
    """
    is_overlay = len(chart.tables) > 1
    is_relative = len({run.manifest.model.depth for run, _ in chart.tables}) > 1
    groups: dict[str, int] = {}
    every_layer: dict[str, float] = {}
    for number, (run, table) in enumerate(chart.tables):
        for part in curves_in(narrow(table)):
            group = name(*(part[own][0].as_py() for own in split))
            place = groups.setdefault(group, len(groups))
            style = _style(number, place) if is_overlay else _style(place, place // len(COLOURS))
            layers = part["layer"].to_pylist()
            places = layer_places(layers)
            every_layer |= dict(zip(layers, places, strict=True))
            if is_relative:
                places = [_LOOKUP_DEPTH if level < 0 else level / run.manifest.model.depth for level in places]
            axes.plot(places, numbers(part, column), **style)
            if band:
                draw_band(axes, places, part, column, band, style["color"])
            if reference:
                axes.plot(places, numbers(part, reference[0]), color=style["color"], **_REFERENCE)
        if is_overlay:
            _add_key(chart, chart.name_of(run), _style(number, 0))
    for group, place in groups.items():
        if group:
            style = _style(0, place) | {"color": _NEUTRAL} if is_overlay else _style(place, place // len(COLOURS))
            _add_key(chart, group, style)
    if reference:
        _add_key(chart, reference[1], _REFERENCE | {"color": _NEUTRAL})

    if is_relative:
        ticks = {"lookup": _LOOKUP_DEPTH} if "lookup" in every_layer else {}
        ticks |= {f"{depth:g}": depth for depth in (0, 0.25, 0.5, 0.75, 1)}
        label_ticks = axes.set_xticks(list(ticks.values()), list(ticks))
        axes.set_xlabel("relative depth")
        if "lookup" in ticks:
            label_ticks[0].label1.set_horizontalalignment("right")
    elif every_layer:
        layers = sorted(every_layer, key=every_layer.__getitem__)
        label_layers(axes, layers, layer_places(layers))


def _style(colour: int, dashes: int) -> dict[str, Any]:
    return {
        "color": COLOURS[colour % len(COLOURS)],
        "linestyle": DASHES[dashes % len(DASHES)],
        "marker": _MARKERS[dashes % len(_MARKERS)],
    }


def _add_key(chart: Chart, label: str, style: dict[str, Any]) -> None:
    from matplotlib.lines import Line2D

    chart.keys[label] = Line2D([], [], **style)
