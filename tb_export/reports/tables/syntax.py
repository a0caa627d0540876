"""The heads that find each dependency relation."""

from typing import Any

import pyarrow as pa

from tb_export.analysis.attention.syntax import DIRECTIONS, EVERY_RELATION, arcs_table, coverage, rows_with
from tb_export.base.arrays import Floats
from tb_export.reports.arcs import draw_arcs
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import bars_size, draw_bars, draw_head_map, numbers
from tb_export.reports.report import Report, require_head, where
from tb_export.run import Run

_BARS = 30
_RULE = "A head is right when the word that it attends to most is the gold one."


def _syntax(run: Run, relation: str | None) -> pa.Table:
    return run.syntax(relation, None if relation else 1)


def _draw_best(chart: Chart, table: pa.Table) -> None:
    size = bars_size(min(_BARS, len(table) // len(DIRECTIONS)))
    plots = chart.plots("The heads that best find dependency relations", size, len(DIRECTIONS))
    for axes, direction in zip(plots, DIRECTIONS, strict=True):
        top = where(table, "direction", direction)[:_BARS]
        labels = [f"{head['relation']} {head['layer']}-{head['head']}" for head in top.to_pylist()]
        draw_bars(axes, labels, numbers(top, "accuracy"), "accuracy", label="head")
        axes.plot(numbers(top, "offset_accuracy"), range(len(top)), "D", color="C1", label="best fixed offset")
        axes.set(title=direction.replace("_", " "), xlim=(0, 1.02))
    chart.legend(plots[-1])
    chart.explain(f"{_RULE} {coverage(chart.run.store)}")


def _heads(run: Run, relation: str | None, direction: str) -> pa.Table:
    return where(run.syntax(relation or EVERY_RELATION, None), "direction", direction)


def _draw_heads(chart: Chart, table: pa.Table) -> None:
    (best,) = table[:1].to_pylist()
    relation = "all relations" if best["relation"] == EVERY_RELATION else best["relation"]
    (axes,) = chart.plots(f"Every head on {relation}, {best['direction'].replace('_', ' ')}", (3.3, 3))
    draw_head_map(axes, table, "accuracy", "accuracy", vmax=1)
    chart.explain(f"{_RULE} The best fixed offset scores {best['offset_accuracy']:.3f}. {coverage(chart.run.store)}")


def _arcs(
    run: Run, row: int | None, layer: str | None, head: int | None, relation: str | None, direction: str
) -> tuple[str, list[str], Floats, pa.Table]:
    """A title, and what `arcs_table` gives: by default for the best head, on the first row that has the relation."""
    ranked = _heads(run, relation, direction)
    if layer is not None:
        ranked = where(ranked, "layer", str(run.store.attention_layer(layer) + 1))
    if head is not None:
        require_head(run, head)
        ranked = where(ranked, "head", head)
    (best,) = ranked[:1].to_pylist()
    if row is None:
        row = int(rows_with(run.store, best["relation"])[0])
    words, values, table = arcs_table(run.store, row, best["layer"], best["head"], direction)
    for name, value in {"head": best["head"], "layer": best["layer"], "row": row}.items():
        table = table.add_column(0, name, pa.repeat(value, len(table)))
    for end in ("query", "key"):
        table = table.append_column(f"{end}_word", pa.array(words, pa.string()).take(table[end]))
    return f"Head {best['layer']}-{best['head']}, row {row}", words, values, table


def _arcs_table(run: Run, **options: Any) -> pa.Table:
    return _arcs(run, **options)[-1]


def _draw_arcs(chart: Chart, table: pa.Table) -> None:
    subject, words, values, _ = _arcs(chart.run, **chart.options)
    relation = chart.options["relation"] or EVERY_RELATION
    draw_arcs(chart, subject, words, values, table, relation, chart.options["direction"])


REPORTS = {
    "syntax": Report("The heads that best find each dependency relation", _syntax, _draw_best, ("relation",)),
    "syntax_heads": Report("Every head's accuracy on one relation", _heads, _draw_heads, ("relation", "direction")),
    "arcs": Report(
        "One row's gold arcs, and whether a head finds them",
        _arcs_table,
        _draw_arcs,
        ("row", "layer", "head", "relation", "direction"),
    ),
}
