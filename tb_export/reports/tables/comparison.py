"""A run against another run of its corpus."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.attention.maps import peak
from tb_export.analysis.comparing.comparison import Comparison, Maps
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError
from tb_export.reports.attention_plots import attention_scale, draw_heatmap
from tb_export.reports.charts import Chart, describe
from tb_export.reports.curves import QUARTILES
from tb_export.reports.drawing import (
    bars_size,
    draw_bars,
    draw_colour_bar,
    draw_curve,
    draw_head_map,
    draw_matrix,
    numbers,
)
from tb_export.reports.report import Report, distinct, filled, where
from tb_export.reports.tables.attention import switch_options, switches_in
from tb_export.reports.titles import quantity_of
from tb_export.run import Run, compare, open_run

_BARS = 25
_SIDE_BY_SIDE = 20  # tokens
_SIDES = {"a": "A", "b": "B", "difference": "B − A"}


def _maps(comparison: Comparison, **options: Any) -> tuple[str, Maps]:
    """With their title."""
    row = int(comparison.attention_rows()[0, 1]) if options["row"] is None else options["row"]
    layer = options["layer"] or min(store.manifest.attention_layers for store in (comparison.a, comparison.b))
    head = None if options["mean"] else options["head"]
    switches = switches_in(options)
    return f"{switches.title(layer, head)}, row {row}", comparison.attention(row, layer, head, **vars(switches))


def _cells(comparison: Comparison, **options: Any) -> pa.Table:
    _, maps = _maps(comparison, **options)
    query, key = np.indices(maps.difference.shape).reshape(2, -1)
    places = {"query": np.take(maps.b.positions, query), "key": np.take(maps.b.key_positions, key)}
    labels = {"query_token": pa.array(maps.b.labels).take(query), "key_token": pa.array(maps.b.keys).take(key)}
    values = {"a": maps.a.values.ravel(), "b": maps.b.values.ravel(), "difference": maps.difference.ravel()}
    return pa.table(places | labels | values)


def _plots(chart: Chart, subject: str, size: tuple[float, float], count: int = 1, columns: int = 3) -> list[Any]:
    source = f"A: {describe(open_run(chart.options['against']))}\nB: {describe(chart.run)}"
    return chart.plots(subject, size, count, columns, source)


def _draw_layers(chart: Chart, table: pa.Table) -> None:
    (axes,) = _plots(chart, "Layer by layer", (3.3, 2.1))
    for name in chart.measures([name for name in ("cka", "neighbours_kept", "moved") if filled(table, name)]):
        draw_curve(axes, table, name, band=QUARTILES if name == "moved" else (), label=quantity_of(name))
        if name == "moved":
            chart.explain("Band: the middle half of the tokens.")
    axes.set(xlabel="layer of B", ylabel="A against B", ylim=(-0.03, max(1.03, axes.get_ylim()[1])))
    chart.legend(axes)


def _draw_cka(chart: Chart, table: pa.Table) -> None:
    (axes,) = _plots(chart, "Every layer against every layer", (3.3, 3))
    axes.set(xlabel="layer of B", ylabel="layer of A")
    labels = distinct(table, "layer_a"), distinct(table, "layer")
    draw_matrix(axes, numbers(table, "cka"), *labels, "CKA", vmin=0, vmax=1)


def _draw_heads(chart: Chart, table: pa.Table) -> None:
    (axes,) = _plots(chart, "How much each head changed", (3.3, 3))
    column, maps = ("cross_change", "cross-attention") if chart.options["cross"] else ("change", "attention")
    draw_head_map(axes, table, column, f"share of {maps} moved")
    chart.explain(f"Over the {counted(table['rows'][0].as_py(), 'row')} whose maps both runs kept.")


def _draw_most_changed(chart: Chart, table: pa.Table) -> None:
    top = table[:_BARS]
    of_words = "word" in top.column_names
    labels = top["word"].to_pylist() if of_words else [f"row {n}" for n in top["row"].to_pylist()]
    comparison = compare(chart.options["against"], chart.run, include_massive=chart.options["include_massive"])
    layer = chart.options["layer"] or list(comparison.pairs)[-1]
    subject = f"The {'words' if of_words else 'rows'} that changed most at layer {layer}"
    (axes,) = _plots(chart, subject, bars_size(len(top)))
    quantity = "1 − cosine" if comparison.related else "1 − correlation of cosines to other tokens"
    draw_bars(axes, labels, numbers(top, "change"), f"change ({quantity})")


def _draw_maps(chart: Chart, table: pa.Table) -> None:
    """A and B have one scale, and their difference its own."""
    subject, maps = _of_comparison(_maps, chart.run, **chart.options)
    switches = switches_in(chart.options)
    names = chart.measures(list(_SIDES))
    # Side by side, long rows' labels would make the figure wider than a page.
    columns = len(names) if max(maps.difference.shape) <= _SIDE_BY_SIDE else 1
    size = (2.25, 3.2) if columns == len(_SIDES) else (3.3, 4.5)
    for axes, name in zip(_plots(chart, subject, size, len(names), columns), names, strict=True):
        axes.set_title(_SIDES[name])
        if name == "difference":
            drawn = replace(maps.b, values=maps.difference)
            scale = attention_scale(peak(maps.difference), signed=True, linear=True)
            quantity = f"B − A: {switches.quantity}"
        else:
            drawn = getattr(maps, name)
            scale = attention_scale(peak(maps.a.values, maps.b.values), switches.signed, chart.options["linear"])
            quantity = switches.quantity
        draw_heatmap(chart, axes, drawn, scale, plots=len(names))
        draw_colour_bar([axes], scale, quantity, below=True)


def _draw_curves(subject: str, quantity: Callable[[str], str], chart: Chart, table: pa.Table) -> None:
    measures = chart.measures(distinct(table, "measure"))
    plots = _plots(chart, subject, (3.3, 2.1) if len(measures) < 3 else (2.25, 1.8), len(measures))
    for axes, measure in zip(plots, measures, strict=True):
        for column, label in _SIDES.items():
            style = "--" if column == "difference" else "o-"
            draw_curve(axes, where(table, "measure", measure), column, style, label=label)
        axes.set(xlabel="layer of B", ylabel=quantity(measure))
    chart.legend(plots[0])


def _of_comparison(
    method: Callable[..., Any], run: Run, against: Path | None, include_massive: bool, **options: Any
) -> Any:
    if against is None:
        raise NotApplicableError("A comparison needs another run of this corpus. Name it with --against.")
    return method(compare(against, run, include_massive=include_massive), **options)


def _report(
    description: str,
    method: Callable[..., pa.Table],
    draw: Callable[[Chart, pa.Table], None],
    *takes: str,
    draws: tuple[str, ...] = (),
) -> Report:
    takes = ("against", "include_massive", *takes)
    return Report(description, partial(_of_comparison, method), draw, takes, draws=draws)


REPORTS = {
    "compare_layers": _report(
        "How far two runs' vectors agree at each layer", Comparison.layers, _draw_layers, draws=("measure",)
    ),
    "compare_cka": _report("CKA between each layer of one run and each of another", Comparison.cka, _draw_cka),
    "compare_words": _report("The words whose vectors changed most", Comparison.words, _draw_most_changed, "layer"),
    "compare_rows": _report("The rows whose vectors changed most", Comparison.rows, _draw_most_changed, "layer"),
    "compare_heads": _report("The heads whose attention changed most", Comparison.heads, _draw_heads, "cross"),
    "compare_attention": _report(
        "One row's attention map in both runs",
        _cells,
        _draw_maps,
        *("row", "layer", "head", *switch_options()),
        draws=("measure", "linear"),
    ),
    "compare_contextuality": _report(
        "Both runs' contextuality by layer",
        Comparison.contextuality,
        partial(_draw_curves, "Contextuality", quantity_of),
        draws=("measure",),
    ),
    "compare_structure": _report(
        "Both runs' neighbour purity by layer",
        Comparison.structure,
        partial(_draw_curves, "Neighbour purity", "purity of {}".format),
        draws=("measure",),
    ),
}
