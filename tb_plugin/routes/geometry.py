"""The geometry panel's map."""

from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.finding import token_indices
from tb_export.analysis.geometry.colours import Categories, Gradient, point_colours
from tb_export.analysis.geometry.layouts import extent
from tb_export.analysis.geometry.maps import Map
from tb_export.analysis.geometry.matches import find_matches
from tb_export.analysis.geometry.overlays import Arrows, TypedPoints, row_paths, translation_arrows, typed_points
from tb_export.analysis.geometry.points import point_labels, point_table
from tb_export.analysis.geometry.selections import MapView, Selection
from tb_export.base.progress import Progress, ignore_progress
from tb_export.schema.columns import Role, with_role
from tb_plugin.jobs import in_background
from tb_plugin.query import Query
from tb_plugin.routes.neighbours import focus_of

_MATCHES_LISTED = 50


def _map(query: Query) -> Map:
    selection = query.json("selection", Selection) if query.optional("selection") else None
    return Map(query.store, query.json("view", MapView), selection)


def places(query: Query) -> Any:
    drawn = _map(query)

    def answer(progress: Progress) -> dict[str, Any]:
        found = drawn.places(progress)
        return {"places": found, "extent": drawn.extent(found), "subject": drawn.subject(), "fit": drawn.fit()}

    return answer(ignore_progress) if drawn.view.method == "pca" else in_background("layout", query, answer)


def marks(query: Query) -> dict[str, Any]:
    """For each point: 0 if it is not on the map, 1 if it is, and 2 if it is also selected."""
    drawn = _map(query)
    selection = drawn.selection
    if selection.search.strip() and drawn.view.points == "tokens":
        matches = find_matches(query.store, selection.search).listed(query.store, drawn.chosen, _MATCHES_LISTED)
    else:
        listed = np.flatnonzero(drawn.chosen)[: _MATCHES_LISTED if selection.highlights else 0]
        matches = point_table(drawn.points, listed).to_pylist()
    return {
        "marks": drawn.shown.astype(np.int8) + drawn.chosen,
        "shown": drawn.shown.sum(),
        "chosen": drawn.chosen.sum(),
        "counts": drawn.counts(),
        "notes": drawn.notes(),
        "matches": matches,
        "moreMatches": len(matches) == _MATCHES_LISTED,
    }


def row_columns(query: Query) -> list[str]:
    """Those that sentences can be coloured by."""
    return with_role(query.store.rows.column_names, Role.GROUPING)


def colours(query: Query) -> Categories | Gradient:
    drawn = _map(query)
    return point_colours(drawn.points, query.text("column"), drawn.shown)


def labels(query: Query) -> dict[str, Any]:
    """Of the points in `first` that are on the map, and then of some that are spread over the part in sight."""
    drawn = _map(query)
    first = token_indices(drawn.points, query.json("first", list[int]) if query.optional("first") else [])
    zoom = query.json("zoom", list[float]) if query.optional("zoom") else []
    index = drawn.labelled(drawn.places(), first, zoom)
    return {"index": index, "labels": point_labels(drawn.points, index)}


def strip(query: Query) -> dict[str, Any]:
    """Every layer's sketch."""
    drawn = _map(query)
    sketches = drawn.layouts.sketches()
    extents = list(map(extent, sketches))
    return {"index": drawn.layouts.sample, "places": sketches, "extents": extents, "note": drawn.sketch_note()}


def paths(query: Query) -> Any:
    return in_background("paths", query, lambda progress: row_paths(_map(query), focus_of(query), progress))


def typed(query: Query) -> TypedPoints:
    return typed_points(_map(query), query.open(query.text("typed")), focus_of(query))


def arrows(query: Query) -> Arrows:
    drawn = _map(query)
    return translation_arrows(drawn.points, drawn.places(), drawn.shown)


def points(query: Query) -> pa.Table:
    own = query.json("view", MapView).points_of(query.store)
    return point_table(own, token_indices(own, query.json("index", list[int])))


def save(query: Query) -> dict[str, Any]:
    from tb_export.projector.selection import write_selection

    drawn = _map(query)
    index = np.flatnonzero(drawn.chosen)
    return {"name": write_selection(drawn.points, index, None, drawn.layer), "count": len(index)}


ROUTES = [places, marks, row_columns, colours, labels, strip, paths, typed, arrows, points]
WRITES = [save]
