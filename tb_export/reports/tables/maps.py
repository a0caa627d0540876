"""The map of a run's tokens or sentences, at one layer or at all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from tb_export.analysis.geometry.layouts import extent
from tb_export.analysis.geometry.maps import Map, check_zoom, in_sight
from tb_export.analysis.geometry.overlays import Arrows, Paths, TypedPoints, row_paths, translation_arrows, typed_points
from tb_export.analysis.geometry.points import point_labels, point_table
from tb_export.analysis.geometry.selections import Lasso, MapView, Selection
from tb_export.analysis.tables import make_table
from tb_export.base.arrays import Floats, Ints
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.geometry import conditions_from, conditions_text
from tb_export.reports import map_plots as marks
from tb_export.reports.charts import Chart
from tb_export.reports.report import Report
from tb_export.reports.tables.neighbours import QUERY_OPTIONS, focus_from, typed_store
from tb_export.run import Run
from tb_export.schema.layers import LOOKUP

Value = TypeVar("Value")

_NEIGHBOURS_RINGED = 10
_LABEL_STYLES = {
    "query": {"color": marks.QUERY_COLOUR, "fontweight": "bold"},
    "typed": {"fontweight": "bold"},
    "neighbour": {"color": "black"},
    "other": {"color": "0.35"},
}


def _decoded(options: dict[str, Any], name: str, kind: type[Value]) -> Value | None:
    try:
        return msgspec.json.decode(options[name], type=kind) if options[name] else None
    except msgspec.MsgspecError as error:
        raise RunError(f"--{name} is not what the geometry panel writes in its address: {error}.") from error


def _map(run: Run, options: dict[str, Any]) -> Map:
    fit = _decoded(options, "fit", Selection) or Selection()
    fit.hide_special |= options["hide_special"]
    layer = options.get("layer", str(run.layers[-1]))
    view = MapView(layer, options.get("method", "pca"), options["space"], options["metric"], fit, options["points"])
    lasso = _decoded(options, "lasso", Lasso)
    selection = Selection(conditions_from(options["where"]), search=options["search"] or "", lasso=lasso)
    return Map(run.store.including_massive(options["include_massive"]), view, selection)


def _entries(drawn: Map, index: Ints, places: Floats) -> pa.Table:
    if drawn.view.points == "tokens":
        columns = {name: drawn.store.tokens[name].take(index) for name in ("row", "position", "token")}
        columns = {"index": index} | columns | {"lang": drawn.store.rows["lang"].take(columns["row"])}
    else:
        sentences = point_table(drawn.points, index)
        columns = {name: sentences[name] for name in ("row", "lang", "text")}
    return make_table(columns | {"x": places[:, 0], "y": places[:, 1], "selected": drawn.chosen[index]})


def _map_table(run: Run, **options: Any) -> pa.Table:
    drawn = _map(run, options)
    return _entries(drawn, np.flatnonzero(drawn.shown), drawn.places()[drawn.shown])


@dataclass(frozen=True)
class _Overlays:
    query: Ints
    neighbours: Ints
    paths: Paths | None
    typed: TypedPoints | None
    arrows: Arrows | None


def _overlays(chart: Chart, drawn: Map, places: Floats) -> _Overlays:
    """As on the card, one that does not apply to this run costs only itself."""
    options = chart.options
    focus = focus_from(chart.run, options)

    def attempt(is_asked: object, compute: Callable[[], Value]) -> Value | None:
        try:
            return compute() if is_asked else None
        except NotApplicableError as error:
            chart.figure.problems.append(str(error))
            return None

    def marked() -> tuple[Ints, Ints]:
        own = focus if drawn.view.points == "tokens" else replace(focus, token=None, span=None)
        nearest = own.neighbours(drawn.view.layer, _NEIGHBOURS_RINGED)["index"].to_numpy()
        if restrictions := own.restrictions():
            chart.explain(restrictions)
        query = nearest[:0] if own.typed else own.index(drawn.points)
        return query[drawn.shown[query]], nearest[drawn.shown[nearest]]

    has_row = options["row"] is not None or focus.typed
    has_query = focus.token is not None if drawn.view.points == "tokens" else has_row
    query, neighbours = attempt(has_query, marked) or (np.zeros(0, int), np.zeros(0, int))
    return _Overlays(
        query,
        neighbours,
        attempt(options["paths"], lambda: row_paths(drawn, focus)),
        attempt(options["typed"], lambda: typed_points(drawn, typed_store(options), focus)),
        attempt(options["arrows"], lambda: translation_arrows(drawn.points, places, drawn.shown)),
    )


def _draw_map(chart: Chart, table: pa.Table) -> None:
    drawn = _map(chart.run, chart.options)
    places = drawn.places()
    zoom = check_zoom(chart.options["zoom"])
    (axes,) = chart.plots(drawn.subject(), (4.5, 4.5))
    visible = drawn.shown & in_sight(places, zoom) if zoom else drawn.shown
    count = int(visible.sum())
    part = f" This part holds {count:,}." if zoom else ""
    chart.explain(" ".join([f"{drawn.counts()}.{part} {drawn.fit()}.", *drawn.notes()]))
    _explain_selection(chart, drawn.selection)

    over = _overlays(chart, drawn, places)
    paint = marks.point_paint(chart, [axes], drawn)
    if over.paths:
        paint[:, 3] = 0.3
    marks.draw_points(chart, axes, places[visible], paint[visible], drawn.chosen[visible])
    marks.draw_rings(chart, axes, places[over.query], "query", marks.QUERY_COLOUR, 8, 1.5)
    if over.arrows:
        marks.draw_arrows(chart, axes, over.arrows)
    if over.typed:
        marks.draw_typed(chart, axes, over.typed)
    if over.paths:
        marks.draw_paths(chart, axes, over.paths)
    else:
        marks.draw_rings(
            chart, axes, places[over.neighbours], f"among the {_NEIGHBOURS_RINGED} nearest", "black", 6, 0.6
        )
    extents = [drawn.extent(places), *(one.extent for one in (over.paths, over.typed) if one)]
    marks.frame(axes, zoom or marks.with_margin(extents))
    _label(chart, axes, drawn, places, over)


def _explain_selection(chart: Chart, selection: Selection) -> None:
    """A figure has no sidebar to show it."""
    if selection.where:
        chart.explain(f"Shown: {conditions_text(selection.where)}.")
    if chart.options["hide_special"]:
        chart.explain("Special tokens are left out.")
    ways = [f"the text “{selection.search}”"] if selection.search.strip() else []
    if selection.lasso:
        ways.append("a lasso")
    if ways:
        chart.explain(f"Selected by {' and '.join(ways)}.")


def _label(chart: Chart, axes: Any, drawn: Map, places: Floats, over: _Overlays) -> None:
    """The query gets its room first. A path's layers follow, and hide all other labels."""
    from tb_export.reports.point_labels import PointLabels

    named: list[tuple[str, Floats, str]] = []
    if not chart.options["no_labels"]:
        if typed := over.typed:
            named += zip(typed.labels, typed.places, np.where(typed.picked, "query", "typed"), strict=True)
        index = drawn.labelled(places, np.concatenate([over.query, over.neighbours]), chart.options["zoom"])
        kinds = np.select(
            [np.isin(index, over.query), np.isin(index, over.neighbours)], ["query", "neighbour"], "other"
        )
        named += zip(point_labels(drawn.points, index), places[index], kinds, strict=True)
    first = [label for label in named if label[2] == "query"]
    rest = [label for label in named if label[2] != "query"]
    if over.paths:
        steps = zip(drawn.points.layers, over.paths.followed, strict=True)
        *earlier, last = ((str(layer), place, "query") for layer, place in steps)
        rest = [last, *earlier]
    labels = PointLabels(axes)
    for text, place, kind in first + rest:
        labels.add(text, place, important=kind != "other", **_LABEL_STYLES[kind])


def _layers_table(run: Run, **options: Any) -> pa.Table:
    drawn = _map(run, options)
    shown = drawn.shown[drawn.layouts.sample]
    tables = []
    for layer, places in zip(run.layers, drawn.layouts.sketches(), strict=True):
        table = _entries(drawn, drawn.layouts.sample[shown], places[shown])
        tables.append(table.add_column(0, "layer", pa.repeat(str(layer), len(table))))
    return pa.concat_tables(tables)


def _draw_layers(chart: Chart, table: pa.Table) -> None:
    drawn = _map(chart.run, chart.options)
    layers = chart.run.layers
    plots = chart.plots(f"PCA of {drawn.noun}s at every layer", (1.35, 1.5), len(layers), columns=5)
    chart.explain(drawn.sketch_note())
    _explain_selection(chart, drawn.selection)
    shown = drawn.shown[drawn.layouts.sample]
    index = drawn.layouts.sample[shown]
    paint = marks.point_paint(chart, plots, drawn)
    for axes, layer, places in zip(plots, layers, drawn.layouts.sketches(), strict=True):
        marks.draw_points(chart, axes, places[shown], paint[index], drawn.chosen[index], len(layers))
        marks.frame(axes, marks.with_margin([extent(places)], narrowest=1))
        axes.set_title(layer if layer == LOOKUP else f"layer {layer}")


_SELECTION = ("points", "space", "metric", "where", "hide_special", "search", "lasso", "fit", "include_massive")
REPORTS = {
    "map": Report(
        "Each token's or sentence's place on the geometry panel's map",
        _map_table,
        _draw_map,
        ("layer", "method", *_SELECTION),
        draws=("colour", "no_labels", "zoom", "paths", "arrows", *QUERY_OPTIONS),
        in_workbook=False,
    ),
    "map_layers": Report(
        "The map of a sample of the tokens or sentences at every layer",
        _layers_table,
        _draw_layers,
        _SELECTION,
        draws=("colour",),
        in_workbook=False,
    ),
}
