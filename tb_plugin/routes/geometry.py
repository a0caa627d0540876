"""The geometry panel's map."""

from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.contexts import context_table
from tb_export.analysis.finding import row_span, token_indices
from tb_export.analysis.geometry.layouts import extent
from tb_export.analysis.geometry.overlays import token_colours, translation_arrows
from tb_export.analysis.geometry.selections import MapView, Selection
from tb_export.base.progress import Progress, ignore_progress
from tb_plugin.jobs import in_background
from tb_plugin.query import Query

_MATCHES_LISTED = 50


def places(query: Query) -> Any:
    view = query.json("view", MapView)

    def answer(progress: Progress) -> dict[str, Any]:
        layouts = view.layouts(query.store)
        found = layouts.places(view.layer, view.method, progress)
        return {"places": found} | layouts.summary(view.layer, found)

    return answer(ignore_progress) if view.method == "pca" else in_background("layout", query, answer)


def strip(query: Query) -> dict[str, Any]:
    """Every layer's sketch."""
    layouts = query.json("view", MapView).layouts(query.store)
    sketches = [layouts.sketch(layer) for layer in query.store.layers[::-1]][::-1]  # each builds on the one above
    return {"index": layouts.sample, "places": sketches, "extents": list(map(extent, sketches))}


def paths(query: Query) -> Any:
    """(layer, token, 2): one row's tokens on every layer's plane."""
    view = query.json("view", MapView)
    index = row_span(query.store, query.number("row"))

    def answer(progress: Progress) -> dict[str, Any]:
        steps = view.layouts(query.store).paths(index, progress)
        return {"index": index, "tokens": query.store.tokens["token"].take(index).to_pylist(), "places": steps}

    return in_background("paths", query, answer)


def arrows(query: Query) -> dict[str, Any]:
    view = query.json("view", MapView)
    found = view.layouts(query.store).places(view.layer, view.method)
    return translation_arrows(query.store, found, query.json("selection", Selection).shown(query.store))


def colours(query: Query) -> dict[str, Any]:
    return token_colours(query.store, query.text("column"))


def marks(query: Query) -> dict[str, Any]:
    """For each token: 0 if it is filtered out, 1 if it is shown, and 2 if it is chosen."""
    selection = query.json("selection", Selection)
    shown = selection.shown(query.store)
    chosen = selection.chosen(query.store)
    listed = np.flatnonzero(chosen)[: _MATCHES_LISTED if selection.search or selection.lasso else 0]
    return {"marks": shown.astype(np.int8) + chosen, "count": chosen.sum(), "table": context_table(query.store, listed)}


def tokens(query: Query) -> pa.Table:
    return context_table(query.store, token_indices(query.store, query.json("index", list[int])))


def save(query: Query) -> dict[str, str]:
    from tb_export.projector.selection import write_selection

    chosen = query.json("selection", Selection).chosen(query.store)
    return {"name": write_selection(query.store, np.flatnonzero(chosen), None)}


ROUTES = [places, strip, paths, arrows, colours, marks, tokens]
WRITES = [save]
