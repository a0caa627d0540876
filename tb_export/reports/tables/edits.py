"""An edited text's attention, minus that of the row that it started from."""

from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.attention.edits import Difference, edit_difference
from tb_export.analysis.attention.maps import Map, RowAttention, peak
from tb_export.errors import NotApplicableError, RunError
from tb_export.reports.attention_plots import attention_scale, draw_heatmap, masked
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_colour_bar
from tb_export.reports.report import Report
from tb_export.reports.tables.attention import switch_options, switches_in
from tb_export.run import Run, open_run
from tb_export.store.typed import StoreBesideCorpus


def _place(run: Run, options: dict[str, Any]) -> tuple[int | str, int | None]:
    return options["layer"] or run.manifest.attention_layers, None if options["mean"] else options["head"]


def _difference(run: Run, options: dict[str, Any]) -> tuple[RowAttention, Difference]:
    if options["typed"] is None:
        raise NotApplicableError(
            "Name the run whose first row is the edited text with --typed, and its original with --row."
        )
    typed = StoreBesideCorpus(open_run(options["typed"]).path, run.store)
    own, other = run.manifest.model, typed.manifest.model
    if (own.type, own.depth, own.heads) != (other.type, other.depth, other.heads):
        raise RunError(f"--typed must be a run of this run's model, {own.name}.")
    original = RowAttention(run.store, options["row"] or 0, switches_in(options))
    edited = RowAttention(typed, 0, original.switches)
    place = _place(run, options)
    return original, edit_difference(original.map(*place), edited.map(*place))


def _changes(run: Run, **options: Any) -> pa.Table:
    _, found = _difference(run, options)
    columns = {}
    for side, index in zip(("query", "key"), np.indices(found.values.shape).reshape(2, -1), strict=True):
        columns[f"{side}_position"] = np.array(found.positions)[index]
        columns[side] = pa.array(found.labels).take(index)
    return pa.table(columns | {"difference": found.values.ravel()})


def _draw(chart: Chart, table: pa.Table) -> None:
    original, found = _difference(chart.run, chart.options)
    switches = original.switches
    title = switches.title(*_place(chart.run, chart.options))
    (axes,) = chart.plots(f"{title}, the edit minus row {original.row}", (3.3, 4.5))
    scale = attention_scale(peak(found.values), True, chart.options["linear"])
    values = masked(chart, found.values, original.causal)
    drawn = Map(found.labels, found.positions, values, found.boundary, found.labels, found.positions)
    draw_heatmap(chart, axes, drawn, scale)
    draw_colour_bar([axes], scale, f"change in {switches.quantity}", below=True)
    for verb, tokens in (("Added", found.added), ("Removed", found.removed)):
        if tokens:
            chart.explain(f"{verb} by the edit, and not drawn: “{' '.join(tokens)}”.")


REPORTS = {
    "attention_edit": Report(
        "An edited text's attention, minus that of its original row",
        _changes,
        _draw,
        ("typed", "row", "layer", "head", *switch_options()),
        draws=("linear",),
    ),
}
