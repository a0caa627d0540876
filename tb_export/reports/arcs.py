"""A sentence's gold arcs beside one head's attention. The words run downwards, so any sentence fits a column."""

from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.attention.syntax import DIRECTIONS, EVERY_RELATION
from tb_export.base.arrays import Floats
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import COLOURS, shorten

_FOUND = {"color": COLOURS[2], "linestyle": "-"}
_MISSED = {"color": COLOURS[5], "linestyle": (0, (3, 1.5))}
_ATTENTION = COLOURS[0]
_FAINTEST = 0.04
_UNSTRESSED = 0.2


def draw_arcs(
    chart: Chart, subject: str, words: list[str], values: Floats, arcs: pa.Table, relation: str, direction: str
) -> None:
    """`values` are (query, key). Arcs of other relations than `relation` are faint."""
    (whole,) = chart.plots(subject, (3.3, 0.4 + 0.14 * len(words)))
    gold, attention = whole.get_subplotspec().subgridspec(1, 2).subplots()  # side by side at any width
    whole.remove()
    for axes, title in ((gold, "gold arcs"), (attention, "attention")):
        axes.set(title=title, xticks=[], ylim=(len(words) - 0.5, -0.5))
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    _draw_gold(gold, arcs.to_pylist(), relation)
    relations = dict(
        zip(
            arcs["query" if direction == DIRECTIONS[0] else "key"].to_pylist(),
            arcs["relation"].to_pylist(),
            strict=True,
        )
    )
    gold.yaxis.tick_right()
    gold.set_yticks(list(relations), list(relations.values()), color="0.4", fontsize=6)
    attention.set_yticks(range(len(words)), list(map(shorten, words)))
    _draw_attention(attention, values)

    gold.plot([], [], label="gold arc that the head finds", **_FOUND)
    gold.plot([], [], label="gold arc that it misses", **_MISSED)
    chart.legend(gold)
    chart.explain(
        "Arrows go from the word that attends to the word attended to, and a relation stands by its dependent."
    )
    chart.explain(f"The stronger the attention, the bolder. Attention below {_FAINTEST} is left out.")
    if relation != EVERY_RELATION:
        chart.explain(f"Relations other than {relation} are faint.")


def _draw_gold(axes: Any, arcs: list[dict[str, Any]], relation: str) -> None:
    """Each arc lies outside every shorter one that it spans or crosses."""
    placed: list[tuple[int, int, int]] = []
    for arc in sorted(arcs, key=lambda arc: abs(arc["query"] - arc["key"])):
        top, bottom = sorted((arc["query"], arc["key"]))
        level = 1 + max((level for start, end, level in placed if start < bottom and top < end), default=0)
        placed.append((top, bottom, level))
        style = _FOUND if arc["found"] else _MISSED
        alpha = 1 if relation in (EVERY_RELATION, arc["relation"]) else _UNSTRESSED
        # Each end is on the side of its word that faces the other, so that arcs up and down do not merge.
        inset = 0.2 * np.sign(arc["key"] - arc["query"])
        start, end = arc["query"] + inset, arc["key"] - inset
        axes.plot([0, level, level, 0], [start, start, end, end], linewidth=0.8, alpha=alpha, **style)
        axes.plot(0, end, ">", color=style["color"], alpha=alpha, clip_on=False, markeredgewidth=0, markersize=4)
    axes.set_xlim(max((level for *_, level in placed), default=1) + 0.2, -0.2)


def _draw_attention(axes: Any, values: Floats) -> None:
    turn = np.linspace(0, np.pi, 40)
    widest = 1.0
    for query, key in zip(*np.nonzero(values >= _FAINTEST), strict=True):
        if query != key:
            value = min(1, float(values[query, key]))
            reach = abs(key - query) ** 0.6
            widest = max(widest, reach)
            start = query + 0.25 * np.sign(key - query)
            heights = start + (key - start) * (1 - np.cos(turn)) / 2
            line = {"color": _ATTENTION, "alpha": value**0.5}
            axes.plot(reach * np.sin(turn), heights, linewidth=0.4 + 1.6 * value, **line)
            axes.plot(0, key, "<", clip_on=False, markeredgewidth=0, markersize=4, **line)
    axes.set_xlim(-0.03 * widest, 1.03 * widest)
