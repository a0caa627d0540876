"""A run against another run of its corpus."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.attention.maps import peak
from tb_export.analysis.attention.switches import Switches
from tb_export.analysis.comparing.comparison import Comparison, Maps
from tb_export.errors import NotApplicableError
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_attention, draw_bars, draw_curve, draw_head_map, draw_matrix, numbers
from tb_export.reports.report import Report, distinct, filled, where
from tb_export.reports.tables.attention import map_options
from tb_export.reports.titles import quantity_of
from tb_export.run import Run, compare

_BARS = 25


def _maps(comparison: Comparison, row: int | None, layer: str | None, head: int | None, **switches: bool) -> Maps:
    if row is None:
        row = int(comparison.attention_rows()[0, 1])
    depth = min(store.manifest.attention_layers for store in (comparison.a, comparison.b))
    return comparison.attention(row, layer or depth, head, **switches)


def _cells(comparison: Comparison, **options: Any) -> pa.Table:
    maps = _maps(comparison, **options)
    query, key = np.indices(maps.difference.shape).reshape(2, -1)
    places = {"query": np.take(maps.b.positions, query), "key": np.take(maps.b.positions, key)}
    labels = {f"{name}_token": pa.array(maps.b.labels).take(index) for name, index in (("query", query), ("key", key))}
    values = {"a": maps.a.values.ravel(), "b": maps.b.values.ravel(), "difference": maps.difference.ravel()}
    return pa.table(places | labels | values)


def _plots(chart: Chart, size: tuple[float, float], count: int = 1) -> list[Any]:
    return chart.plots(f"A: {chart.options['against'].name}\nB: {chart.run.path.name}", size, count)


def _draw_layers(chart: Chart, table: pa.Table) -> None:
    names = [name for name in ("cka", "moved", "neighbours_kept") if filled(table, name)]
    for axes, name in zip(_plots(chart, (3.7, 3.1), len(names)), names, strict=True):
        draw_curve(axes, table, name, band=("_q1", "_q3") if name == "moved" else ())
        axes.set(ylabel=quantity_of(name), ylim=(0, None if name == "moved" else 1.03))


def _draw_cka(chart: Chart, table: pa.Table) -> None:
    (axes,) = _plots(chart, (6, 5))
    axes.set(xlabel="layer of B", ylabel="layer of A")
    labels = distinct(table, "layer_a"), distinct(table, "layer")
    draw_matrix(axes, numbers(table, "cka"), *labels, "CKA", vmin=0, vmax=1)


def _draw_heads(chart: Chart, table: pa.Table) -> None:
    (axes,) = _plots(chart, (6, 4.5))
    draw_head_map(axes, table, "change", "share of attention moved")


def _draw_most_changed(chart: Chart, table: pa.Table) -> None:
    top = table[:_BARS]
    labels = top["word"].to_pylist() if "word" in top.column_names else [f"row {n}" for n in top["row"].to_pylist()]
    (axes,) = _plots(chart, (8, 1.1 + 0.25 * len(top)))
    draw_bars(axes, labels, numbers(top, "change"), "change")


def _draw_maps(chart: Chart, table: pa.Table) -> None:
    maps = _of_comparison(_maps, chart.run, **chart.options)
    switches = Switches(**{name: value for name, value in chart.options.items() if hasattr(Switches, name)})
    plots = _plots(chart, (6, 5.5), 3)
    for axes, title in zip(plots, ("A", "B", "B − A"), strict=True):
        axes.set_title(title)
    for axes, drawn in zip(plots[:2], (maps.a, maps.b), strict=True):
        draw_attention(axes, drawn, switches.quantity, peak(maps.a.values, maps.b.values), switches.signed)
    difference = replace(maps.b, values=maps.difference)
    draw_attention(plots[2], difference, switches.quantity, peak(maps.difference), signed=True)


def _draw_curves(chart: Chart, table: pa.Table) -> None:
    measures = distinct(table, "measure")
    plots = _plots(chart, (3.5, 3), len(measures))
    for axes, measure in zip(plots, measures, strict=True):
        for column, label, style in (("a", "A", "o-"), ("b", "B", "o-"), ("difference", "B − A", "--")):
            draw_curve(axes, where(table, "measure", measure), column, style, label=label)
        axes.set_ylabel(quantity_of(measure))
    plots[0].legend()


def _of_comparison(
    method: Callable[..., Any], run: Run, against: Path | None, include_massive: bool, **options: Any
) -> Any:
    if against is None:
        raise NotApplicableError("A comparison needs another run of this corpus. Name it with --against.")
    return method(compare(against, run, include_massive=include_massive), **options)


def _report(
    description: str, method: Callable[..., pa.Table], draw: Callable[[Chart, pa.Table], None], *takes: str
) -> Report:
    return Report(description, partial(_of_comparison, method), draw, ("against", "include_massive", *takes))


REPORTS = {
    "compare_layers": _report("How far two runs' vectors agree at each layer", Comparison.layers, _draw_layers),
    "compare_cka": _report("CKA between each layer of one run and each of another", Comparison.cka, _draw_cka),
    "compare_words": _report("The words whose vectors changed most", Comparison.words, _draw_most_changed, "layer"),
    "compare_rows": _report("The rows whose vectors changed most", Comparison.rows, _draw_most_changed, "layer"),
    "compare_heads": _report("The heads whose attention changed most", Comparison.heads, _draw_heads),
    "compare_attention": _report("One row's attention map in both runs", _cells, _draw_maps, *map_options()),
    "compare_contextuality": _report("Both runs' contextuality by layer", Comparison.contextuality, _draw_curves),
    "compare_structure": _report("Both runs' neighbour purity by layer", Comparison.structure, _draw_curves),
}
