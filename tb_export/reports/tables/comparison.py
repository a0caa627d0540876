"""A run against another run of its corpus."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.comparing.comparison import Comparison, Maps
from tb_export.base.arrays import codes
from tb_export.errors import NotApplicableError
from tb_export.options.report import SWITCHES, ReportOptions
from tb_export.reports.charts import label_layers, numbers
from tb_export.reports.matrices import draw_matrix
from tb_export.reports.report import Report
from tb_export.run import Run, compare

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BARS = 25
_PAIR = ("against", "include_massive")


def _comparison(run: Run, options: ReportOptions) -> Comparison:
    if options.against is None:
        raise NotApplicableError("A comparison needs another run of this corpus. Name it with --against.")
    return compare(options.against, run, include_massive=options.include_massive)


def _names(run: Run, options: ReportOptions) -> tuple[str, str]:
    assert options.against
    return options.against.name, run.path.name


def _title(figure: "Figure", run: Run, options: ReportOptions, width: float, height: float) -> None:
    figure.set_size_inches(width, height)
    figure.suptitle("A: {}\nB: {}".format(*_names(run, options)), fontsize=10)


def _maps(run: Run, options: ReportOptions) -> Maps:
    comparison = _comparison(run, options)
    row = int(comparison.attention_rows()[0, 1]) if options.row is None else options.row
    depth = min(store.manifest.attention_layers for store in (comparison.a, comparison.b))
    return comparison.attention(row, options.layer or depth, options.head, **options.switches)


def _cells(run: Run, options: ReportOptions) -> pa.Table:
    maps = _maps(run, options)
    query, key = np.indices(maps.difference.shape).reshape(2, -1)
    places = {"query": np.take(maps.b.positions, query), "key": np.take(maps.b.positions, key)}
    labels = {f"{name}_token": pa.array(maps.b.labels).take(index) for name, index in (("query", query), ("key", key))}
    values = {"a": maps.a.values.ravel(), "b": maps.b.values.ravel(), "difference": maps.difference.ravel()}
    return pa.table(places | labels | values)


def draw_layers(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    titles = {"cka": "CKA", "moved": "moved (1 − cosine)", "neighbours_kept": "share of neighbours kept"}
    names = [name for name in titles if table[name].null_count < len(table)]
    _title(figure, run, options, 3.7 * max(1, len(names)), 3.6)
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(1, len(names), place, ylabel=titles[name])
        axes.plot(numbers(table, name), "o-", markersize=4)
        if name == "moved":
            axes.fill_between(range(len(table)), numbers(table, "moved_q1"), numbers(table, "moved_q3"), alpha=0.2)
        axes.set_ylim(0, None if name == "moved" else 1.03)
        label_layers(axes, table["layer"].to_pylist())


def draw_cka(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    _title(figure, run, options, 6, 5.4)
    rows, columns = (codes(table[name])[1] for name in ("layer_a", "layer"))
    axes = figure.add_subplot(xlabel="layer of B", ylabel="layer of A")
    draw_matrix(axes, numbers(table, "cka").reshape(len(rows), -1), rows, columns, "CKA", 1)


def draw_heads(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    _title(figure, run, options, 7, 4.6)
    layer, head = numbers(table, "layer").astype(int) - 1, numbers(table, "head").astype(int) - 1
    values = np.zeros((layer.max() + 1, head.max() + 1))
    values[layer, head] = numbers(table, "change")
    rows, columns = ([str(number + 1) for number in range(size)] for size in values.shape)
    draw_matrix(
        figure.add_subplot(xlabel="head", ylabel="layer"),
        values,
        rows,
        columns,
        "share of attention moved",
        values.max(),
    )


def draw_most_changed(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    top = table[:_BARS]
    _title(figure, run, options, 8, 1.6 + 0.25 * len(top))
    labels = top["word"].to_pylist() if "word" in top.column_names else [f"row {n}" for n in top["row"].to_pylist()]
    figure.add_subplot(xlabel="change").barh(range(0, -len(top), -1), numbers(top, "change"), tick_label=labels)


def draw_maps(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    maps = _maps(run, options)
    _title(figure, run, options, 18, 6)
    shown = {"A": maps.a.values, "B": maps.b.values, "B − A": maps.difference}
    peak = max(maps.a.values.max(), maps.b.values.max())
    for place, (title, values) in enumerate(shown.items(), 1):
        axes, signed = figure.add_subplot(1, 3, place, title=title, xlabel="key", ylabel="query"), place == 3
        draw_matrix(
            axes, values, maps.b.labels, maps.b.labels, "attention", np.abs(values).max() if signed else peak, signed
        )


def draw_curves(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    measures = codes(table["measure"])[1]
    lines = math.ceil(len(measures) / 4)
    _title(figure, run, options, 3.5 * min(4, max(1, len(measures))), 0.6 + 3 * lines)
    for place, measure in enumerate(measures, 1):
        axes = figure.add_subplot(lines, min(4, len(measures)), place, ylabel=measure.replace("_", " "))
        part = table.filter(pc.equal(table["measure"], measure))
        for column, label, style in (("a", "A", "o-"), ("b", "B", "o-"), ("difference", "B − A", "--")):
            axes.plot(numbers(part, column), style, markersize=3, label=label)
        label_layers(axes, part["layer"].to_pylist())
        if place == 1:
            axes.legend(frameon=False)


REPORTS = {
    "compare_layers": Report(lambda run, options: _comparison(run, options).layers(), draw_layers, takes=_PAIR),
    "compare_cka": Report(lambda run, options: _comparison(run, options).cka(), draw_cka, takes=_PAIR),
    "compare_words": Report(
        lambda run, options: _comparison(run, options).words(options.layer), draw_most_changed, takes=(*_PAIR, "layer")
    ),
    "compare_rows": Report(
        lambda run, options: _comparison(run, options).rows(options.layer), draw_most_changed, takes=(*_PAIR, "layer")
    ),
    "compare_heads": Report(lambda run, options: _comparison(run, options).heads(), draw_heads, takes=_PAIR),
    "compare_attention": Report(_cells, draw_maps, takes=(*_PAIR, "row", "layer", "head", *SWITCHES)),
    "compare_contextuality": Report(
        lambda run, options: _comparison(run, options).contextuality(), draw_curves, takes=_PAIR
    ),
    "compare_structure": Report(lambda run, options: _comparison(run, options).structure(), draw_curves, takes=_PAIR),
}
