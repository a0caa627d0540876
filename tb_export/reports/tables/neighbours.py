"""A query's neighbours, and the near-duplicates and outliers among the sentences."""

from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.geometry.focus import Focus
from tb_export.analysis.geometry.points import layer_title, sentences_of, shortened
from tb_export.errors import NotApplicableError
from tb_export.options.geometry import conditions_from
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import bars_size, draw_bars, numbers
from tb_export.reports.report import Report, distinct, where
from tb_export.run import Run, open_run
from tb_export.store.reader import Store

QUERY_OPTIONS = ("row", "token", "span", "typed", "minus", "plus", "other", "near")
_MEASURING = ("layer", "k", "metric", "space", "include_massive")
_DISTANCES = {"cosine": "cosine distance", "euclidean": "Euclidean distance"}
_LETTERS_PER_INCH = 13  # of the figure's width, which leaves the bars about a third
_ARRIVED = "#ffe0b2"


def typed_store(options: dict[str, Any]) -> Store:
    return open_run(options["typed"]).store.including_massive(options["include_massive"])


def focus_from(run: Run, options: dict[str, Any]) -> Focus:
    """Without a row, the query is in the typed sentence if there is one, and else in row 0."""
    is_typed = options["typed"] and options["row"] is None
    same = ("token", "span", "metric", "space", "minus", "plus", "other", "hide_special")
    return Focus(
        run.store.including_massive(options["include_massive"]),
        options["row"] or 0,
        typed=typed_store(options) if is_typed else None,
        where=conditions_from(options["near"], "--near"),
        **{name: options[name] for name in same},
    )


def _neighbours(run: Run, **options: Any) -> pa.Table:
    table = focus_from(run, options).neighbours(options["layer"], options["k"])
    return table if "token" in table.column_names else table.drop_columns("index")


def _quantity(chart: Chart) -> str:
    return f"{_DISTANCES[chart.options['metric']]} between {chart.options['space']} vectors"


def _layer_title(chart: Chart) -> str:
    layer = chart.options["layer"]
    return layer_title(sentences_of(chart.run.store, layer), chart.run.layers[-1] if layer is None else layer)


def _draw_neighbours(chart: Chart, table: pa.Table) -> None:
    if not len(table):
        raise NotApplicableError("Nothing meets these restrictions, so there is nothing to draw. Lift one of them.")
    focus = focus_from(chart.run, chart.options)
    if restrictions := focus.restrictions():
        chart.explain(restrictions)
    if focus.hide_special:
        chart.explain("Special tokens are left out.")
    if chart.options["layer"] == "all":
        _draw_through_layers(chart, table, focus.title())
        return
    if focus.token is None:
        _draw_sentences(chart, table, f"{focus.title()}, {_layer_title(chart)}", _quantity(chart))
        return
    (axes,) = chart.plots(f"{focus.title()}, layer {table['layer'][0]}", bars_size(len(table)))
    labels = [f"{entry['token']} (row {entry['row']})" for entry in table.to_pylist()]
    draw_bars(axes, labels, numbers(table, "distance"), _quantity(chart))


def _draw_through_layers(chart: Chart, table: pa.Table, title: str) -> None:
    """A line of text for each layer, since a page is too narrow for a column each."""
    layers = distinct(table, "layer")
    count = len(table) // len(layers)
    (axes,) = chart.plots(f"{title}, at every layer", (max(3.3, 0.6 + 0.76 * count), 0.6 + 0.19 * len(layers)))
    chart.explain(f"By {_quantity(chart)}. Shaded: not on the list a layer before.")
    identity = "index" if "token" in table.column_names else "row"
    before = None
    for line, layer in enumerate(layers):
        part = where(table, "layer", layer)
        for entry in part.to_pylist():
            text = shortened(entry["token"], 13) if identity == "index" else f"row {entry['row']}"
            axes.text(entry["rank"], line, text, ha="center", va="center", fontsize="small")
            if before is not None and entry[identity] not in before:
                axes.barh(line, 0.96, 0.9, entry["rank"] - 0.48, color=_ARRIVED)
        before = part[identity].to_pylist()
    axes.set(xlim=(0.5, count + 0.5), xticks=range(1, count + 1), xlabel="rank", ylabel="layer")
    axes.set(ylim=(len(layers) - 0.5, -0.5), yticks=range(len(layers)), yticklabels=layers)


def _draw_sentences(chart: Chart, table: pa.Table, subject: str, quantity: str) -> None:
    """A bar for each entry, beside its sentence or its two sentences."""
    sides = [prefix for prefix in ("", "other_") if f"{prefix}text" in table.column_names]
    (axes,) = chart.plots(subject, bars_size(len(table), 6.75))
    letters = max(8, int(_LETTERS_PER_INCH * (chart.figure.get_figwidth() - 1) / len(sides)) - 5)
    labels = [
        "  |  ".join(f"{entry[f'{side}row']}: {shortened(entry[f'{side}text'], letters)}" for side in sides)
        for entry in table.to_pylist()
    ]
    draw_bars(axes, labels, numbers(table, "distance"), quantity)
    axes.set_yticks(np.arange(len(labels)), labels)  # at their full length
    axes.set_ylabel("row")


def _draw_duplicates(chart: Chart, table: pa.Table) -> None:
    _draw_sentences(chart, table, f"Near-duplicate sentences, {_layer_title(chart)}", _quantity(chart))
    chart.explain("Each sentence stands beside the nearest one before it.")


def _draw_outliers(chart: Chart, table: pa.Table) -> None:
    _draw_sentences(chart, table, f"Outlying sentences, {_layer_title(chart)}", _quantity(chart))
    chart.explain("The distance is to the fifth nearest sentence.")


REPORTS = {
    "neighbours": Report(
        "The nearest tokens to a token, or the nearest sentences to a row",
        _neighbours,
        _draw_neighbours,
        (*QUERY_OPTIONS, "hide_special", *_MEASURING),
    ),
    "duplicates": Report(
        "The sentences that are closest to an earlier one", Run.near_duplicates, _draw_duplicates, _MEASURING
    ),
    "outliers": Report(
        "The sentences that are furthest from the others", Run.outlying_sentences, _draw_outliers, _MEASURING
    ),
}
