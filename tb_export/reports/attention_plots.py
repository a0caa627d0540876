"""One row's attention, as a heatmap and as lines between tokens."""

from typing import Any

import numpy as np

from tb_export.analysis.attention.maps import Map
from tb_export.base.arrays import Floats
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import MOST_VECTOR_MARKS, colour_scale, draw_cells, label_cells, shorten

_BOUNDARY = {"color": "#e91e63", "linestyle": "--", "linewidth": 0.7}
_SELECTED = "#f57c00"
# As a share of the strongest. Fainter lines cannot be seen.
_FAINTEST = 0.02


def attention_scale(peak: float, signed: bool, linear: bool) -> Any:
    peak = peak or 1
    return colour_scale(np.empty(0), -peak if signed else 0, peak, "RdBu_r" if signed else "viridis", not linear)


def masked(chart: Chart, values: Floats, causal: bool) -> Floats:
    """Without the later keys, which a decoder cannot see. The last two axes are query and key."""
    if not causal:
        return values
    chart.explain("Grey: later tokens, which are masked.")
    return np.where(np.tri(values.shape[-1]), values, np.nan)


def draw_heatmap(chart: Chart, axes: Any, drawn: Map, scale: Any, query: int | None = None, plots: int = 1) -> None:
    from matplotlib.patches import Rectangle

    axes.set(xlabel="key", ylabel="query")
    draw_cells(axes, drawn.values, scale, plots)
    label_cells(axes, drawn.labels, drawn.keys)
    if drawn.boundary:
        axes.axhline(drawn.boundary - 0.5, **_BOUNDARY)
        axes.axvline(drawn.boundary - 0.5, **_BOUNDARY)
        chart.explain("Dashed: where the second sentence starts.")
    if query is not None:
        outline = Rectangle((-0.5, query - 0.5), len(drawn.keys), 1, fill=False, color=_SELECTED, clip_on=False)
        axes.add_patch(outline)
        chart.explain(f"Outlined: the query “{drawn.labels[query]}”, at position {drawn.positions[query]}.")


def lines_size(drawn: Map) -> tuple[float, float]:
    return 3.3, 0.4 + 0.11 * max(drawn.values.shape)


def draw_lines(
    chart: Chart, axes: Any, drawn: Map, peak: float, signed: bool, quantity: str, query: int | None
) -> None:
    """Queries on the left, joined to keys on the right. With `query`, only its own lines, and their values."""
    from matplotlib.collections import LineCollection
    from matplotlib.colors import to_rgba_array

    strength = np.abs(drawn.values) / (peak or 1)
    shown = strength >= _FAINTEST
    keys = list(map(shorten, drawn.keys))
    if query is not None:
        shown[np.arange(len(shown)) != query] = False
        keys = [f"{key}  {value:.2g}" for key, value in zip(keys, drawn.values[query], strict=True)]
        chart.explain(f"The lines of the query “{drawn.labels[query]}”, at position {drawn.positions[query]}.")
    starts, ends = np.nonzero(shown)
    positive = "#e64632" if signed else _SELECTED
    colours = to_rgba_array(["#218ce6", positive])[(drawn.values[shown] > 0).astype(int)]
    colours[:, 3] = strength[shown].clip(0, 1)
    segments = [np.array([(0, start), (1, end)]) for start, end in zip(starts, ends, strict=True)]
    axes.add_collection(LineCollection(segments, colors=colours, rasterized=len(segments) > MOST_VECTOR_MARKS))
    chart.explain(f"Opacity: {quantity}, up to {peak:.2g}. Lines below {_FAINTEST:.0%} of that are left out.")
    if drawn.boundary:
        axes.axhline(drawn.boundary - 0.5, **_BOUNDARY)
        chart.explain("Dashed: where the second sentence starts.")

    for side, labels, title in ((axes, list(map(shorten, drawn.labels)), "query"), (axes.twinx(), keys, "key")):
        side.set(xlim=(0, 1), xticks=[], ylim=(max(drawn.values.shape) - 0.5, -0.5), ylabel=title)
        side.set_yticks(range(len(labels)), labels)
        side.tick_params(length=0)
        side.spines[:].set_visible(False)
