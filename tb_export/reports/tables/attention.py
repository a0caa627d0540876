"""Heads over the corpus, and one row's attention."""

from functools import partial
from typing import Any

import pyarrow as pa

from tb_export.analysis.attention.head_statistics import STATISTICS
from tb_export.analysis.attention.maps import peak
from tb_export.analysis.attention.switches import CHECKBOXES, Switches
from tb_export.errors import NotApplicableError
from tb_export.options.report import ReportOptions
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_attention, draw_head_map
from tb_export.reports.report import Report, require_head, where
from tb_export.reports.titles import quantity_of
from tb_export.run import Run


def map_options(*fixed: str) -> tuple[str, ...]:
    """The options of one row's map, when the `fixed` switches are on."""
    allowed = (box.name for box in CHECKBOXES if not set(box.excluded_by).intersection(fixed))
    return ("row", "layer", "head", *(name for name in allowed if hasattr(ReportOptions, name)))


def _chosen_row(run: Run, row: int | None) -> int:
    if row is None and not run.attention_rows:
        raise NotApplicableError("This run kept no attention maps. Export it again with a larger --attention-budget.")
    return run.attention_rows[0] if row is None else row


def _top_attended(run: Run, row: int | None, layer: str | None, head: int | None, **switches: bool) -> pa.Table:
    return run.top_attended(_chosen_row(run, row), layer, head, **switches)


def _heads(run: Run, layer: str | None, head: int | None) -> pa.Table:
    table = run.heads()
    if layer is not None:
        table = where(table, "layer", str(run.store.attention_layer(layer) + 1))
    if head is not None:
        require_head(run, head)
        table = where(table, "head", head)
    return table


def _draw_heads(chart: Chart, table: pa.Table) -> None:
    names = [name for name in STATISTICS if not table[name].null_count]
    plots = chart.plots(chart.run.path.name, (3.5, 3), len(names), columns=4 if len(names) % 3 else 3)
    for axes, name in zip(plots, names, strict=True):
        axes.set_title(quantity_of(name))
        draw_head_map(axes, table, name)


def _draw_map(chart: Chart, table: pa.Table, **fixed: bool) -> None:
    run = chart.run
    options = chart.options | fixed
    row = _chosen_row(run, options.pop("row"))
    layer = options.pop("layer") or run.manifest.attention_layers
    head = options.pop("head")
    drawn = run.attention_view(row, layer, head, **options)
    switches = Switches(**options)
    (axes,) = chart.plots(f"{run.path.name}\n{switches.title(layer, head)}, row {row}", (10, 8.5))
    draw_attention(axes, drawn, switches.quantity, peak(drawn.values), switches.signed)


def _map_report(description: str, **fixed: Any) -> Report:
    return Report(description, partial(_top_attended, **fixed), partial(_draw_map, **fixed), map_options(*fixed))


REPORTS = {
    "heads": Report(
        "Each head's entropy, mean distance and targets over the corpus",
        _heads,
        _draw_heads,
        ("layer", "head"),
        chart_ignores=("layer", "head"),
    ),
    "attention": _map_report("The 5 keys that each token of one row attends to most"),
    "gradients": _map_report("The same by attention × gradient, in a run made with --gradients", gradients=True),
    "cross_attention": _map_report("The same for a decoder's attention to its source", cross=True),
}
