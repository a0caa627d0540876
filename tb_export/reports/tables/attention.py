"""Heads over the corpus, and one row's attention."""

from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.attention.head_statistics import STATISTICS, undefined_statistics
from tb_export.analysis.attention.maps import Map, RowAttention, peak, top_table
from tb_export.analysis.attention.switches import CHECKBOXES, OTHER_MAPS, Switches
from tb_export.base.arrays import Floats
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.report import ReportOptions
from tb_export.reports.attention_plots import attention_scale, draw_heatmap, draw_lines, lines_size, masked
from tb_export.reports.charts import Chart, row_name
from tb_export.reports.drawing import draw_cells, draw_colour_bar, draw_head_map
from tb_export.reports.report import Report, distinct, require_head, where
from tb_export.reports.titles import quantity_of
from tb_export.run import Run

# In a grid of maps, the most cells along the side of one.
_THUMBNAIL = 160


def switch_options(*fixed: str) -> tuple[str, ...]:
    """The switches of one row's map that are left to choose when the `fixed` ones are on."""
    settled = OTHER_MAPS if fixed else ()
    allowed = (box.name for box in CHECKBOXES if not set(box.excluded_by).intersection(fixed))
    return tuple(name for name in allowed if hasattr(ReportOptions, name) and name not in settled)


def switches_in(options: dict[str, Any]) -> Switches:
    return Switches(**{field.name: options[field.name] for field in fields(Switches) if field.name in options})


def _row(run: Run, options: dict[str, Any]) -> RowAttention:
    row = options["row"]
    if row is None and not run.attention_rows:
        raise NotApplicableError("This run kept no attention maps. Export it again with a larger --attention-budget.")
    return RowAttention(run.store, run.attention_rows[0] if row is None else row, switches_in(options))


def _top_attended(run: Run, **options: Any) -> pa.Table:
    return top_table(_row(run, options), options["layer"], options["head"], options["mean"])


def _heads(run: Run, layer: str | None, head: int | None) -> pa.Table:
    table = run.heads()
    if layer is not None:
        table = where(table, "layer", str(run.store.attention_layer(layer) + 1))
    if head is not None:
        require_head(run, head)
        table = where(table, "head", head)
    return table


def _draw_heads(chart: Chart, table: pa.Table) -> None:
    undefined = undefined_statistics(chart.run.store.attention_sums)
    for name in chart.options["measure"]:
        if name in undefined:
            raise NotApplicableError(f"--measure {name} is undefined here: {undefined[name]}.")
    names = chart.measures([name for name in STATISTICS if name not in undefined])
    if len(names) == 1:
        (axes,) = chart.plots("Heads over the whole corpus", (3.3, 3))
        draw_head_map(axes, table, names[0], quantity_of(names[0]))
        chart.explain(STATISTICS[names[0]])
        return
    for axes, name in zip(chart.plots("Heads over the whole corpus", (1.7, 1.6), len(names)), names, strict=True):
        axes.set_title(quantity_of(name))
        draw_head_map(axes, table, name)


def _query(row: RowAttention, drawn: Map, token: int | None) -> int | None:
    """The query that holds this position. Under some switches it lies inside a word, or is hidden."""
    if token is None:
        return None
    length = len(row.store.row_tokens(row.row))
    if not 0 <= token < length:
        raise RunError(f"Row {row.row} has no position {token}. Give a --token from 0 to {length - 1}.")
    before = np.flatnonzero(np.array(drawn.positions) <= token)
    return int(before[-1]) if len(before) else None


def _draw_map(chart: Chart, table: pa.Table, **fixed: bool) -> None:
    options = chart.options | fixed
    row = _row(chart.run, options)
    switches = row.switches
    layer = options["layer"] or chart.run.manifest.attention_layers
    head = None if options["mean"] else options["head"]
    drawn = row.map(layer, head)
    query = _query(row, drawn, options["token"])
    subject = f"{switches.title(layer, head)}, {row_name(chart.run, row.row)}"
    if switches.signed or switches.value_weighted:
        chart.explain(switches.how_to_read)
    if options["lines"]:
        (axes,) = chart.plots(subject, lines_size(drawn))
        draw_lines(chart, axes, drawn, peak(drawn.values), switches.signed, switches.quantity, query)
        return
    (axes,) = chart.plots(subject, (3.3, 4.5))
    scale = attention_scale(peak(drawn.values), switches.signed, options["linear"])
    draw_heatmap(chart, axes, replace(drawn, values=masked(chart, drawn.values, row.causal)), scale, query)
    draw_colour_bar([axes], scale, switches.quantity, below=True)


def _thumbnails(run: Run, options: dict[str, Any]) -> tuple[RowAttention, list[int], Floats]:
    row = _row(run, options)
    layer = options["layer"]
    blocks = [run.store.attention_layer(layer)] if layer else list(range(run.manifest.attention_layers))
    return row, blocks, row.thumbnails(blocks, _THUMBNAIL, options["mean"])


def _peaks(run: Run, **options: Any) -> pa.Table:
    row, blocks, maps = _thumbnails(run, options)
    block, head = np.indices(maps.shape[:2]).reshape(2, -1)
    averaged = options["mean"] or row.switches.rollout
    return pa.table(
        {
            "row": np.full(len(head), row.row),
            "layer": [str(blocks[place] + 1) for place in block],
            "head": pa.array(head + 1, mask=np.full(len(head), averaged)),
            "peak": np.abs(maps).max((2, 3)).ravel(),
        }
    )


def _draw_grid(chart: Chart, table: pa.Table) -> None:
    row, blocks, maps = _thumbnails(chart.run, chart.options)
    switches = row.switches
    shares = masked(chart, maps / np.abs(maps).max((2, 3), keepdims=True).clip(1e-30), row.causal)
    scale = attention_scale(1, switches.signed, chart.options["linear"])
    layers, heads, side, _ = shares.shape
    if layers > 1 and heads > 1:
        plots = chart.plots(f"Every head, {row_name(chart.run, row.row)}", (6.75, 8))
        _draw_every_head(plots[0], shares, scale, distinct(table, "layer"))
    else:
        subject = "Every layer" if layers > 1 else f"Layer {blocks[0] + 1}"
        plots = chart.plots(f"{subject}, {row_name(chart.run, row.row)}", (1.65, 2), len(table))
        for axes, entry, values in zip(plots, table.to_pylist(), shares.reshape(-1, side, side), strict=True):
            draw_cells(axes, values, scale, len(plots))
            axes.set(title=switches.title(entry["layer"], entry["head"]), xticks=[], yticks=[])
    draw_colour_bar(plots, scale, f"{switches.quantity}, as a share of each map's peak", below=True)

    drawn = row.map(blocks[0] + 1, None)
    if max(drawn.values.shape) > side:
        chart.explain("Each pixel shows the strongest of its cells.")
    if switches.cross:
        chart.explain(f"Queries, from the top: {' '.join(drawn.labels)}")
        chart.explain(f"Keys, from the left: {' '.join(drawn.keys)}")
    else:
        chart.explain(f"Queries from the top, and keys from the left: {' '.join(drawn.labels)}")


def _draw_every_head(axes: Any, shares: Floats, scale: Any, layer_names: list[str]) -> None:
    """One array with white lines between the maps, since hundreds of Axes would be slow."""
    layers, heads, side, _ = shares.shape
    draw_cells(axes, shares.swapaxes(1, 2).reshape(layers * side, heads * side), scale)
    axes.set(xlabel="head", ylabel="layer", box_aspect=layers / heads)
    head_names = [str(head + 1) for head in range(heads)]
    for axis, names, rule in ((axes.xaxis, head_names, axes.axvline), (axes.yaxis, layer_names, axes.axhline)):
        axis.set_ticks((np.arange(len(names)) + 0.5) * side - 0.5, names)
        for place in range(1, len(names)):
            rule(place * side - 0.5, color="white", linewidth=0.4)
    axes.tick_params(length=0)


def _map_report(description: str, **fixed: Any) -> Report:
    return Report(
        description,
        partial(_top_attended, **fixed),
        partial(_draw_map, **fixed),
        ("row", "layer", "head", *switch_options(*fixed)),
        draws=("linear", "lines", "token"),
    )


REPORTS = {
    "heads": Report(
        "Each head's entropy, mean distance and targets over the corpus",
        _heads,
        _draw_heads,
        ("layer", "head"),
        chart_ignores=("layer", "head"),
        draws=("measure",),
    ),
    "attention": _map_report("The 5 keys that each token of one row attends to most"),
    "gradients": _map_report("The same by attention × gradient, in a run made with --gradients", gradients=True),
    "cross_attention": _map_report("The same for a decoder's attention to its source", cross=True),
    "attention_grid": Report(
        "The peak of each head's map of one row, whose figure shows all those maps",
        _peaks,
        _draw_grid,
        ("row", "layer", *switch_options()),
        draws=("linear",),
    ),
}
