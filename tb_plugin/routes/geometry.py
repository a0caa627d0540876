"""The geometry panel's map."""

from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.contexts import context_table
from tb_export.analysis.finding import row_span, token_indices
from tb_export.analysis.geometry.phrases import codes_with_phrases
from tb_export.analysis.geometry.selections import MapView, Selection
from tb_export.analysis.geometry.translations import Sentences
from tb_export.analysis.vectors.pooling import group_means
from tb_export.base.arrays import Floats
from tb_export.base.progress import Progress
from tb_export.base.sampling import even_pick
from tb_plugin.jobs import in_background
from tb_plugin.query import Query

_LEGEND = 12
_MATCHES_LISTED = 50
_MOST_ARROWS = 300


def places(query: Query) -> Any:
    store, view = query.store, query.json("view", MapView)

    def answer(progress: Progress) -> dict[str, Any]:
        layouts = view.layouts(store)
        found = layouts.places(view.layer, view.method, progress)
        share = float(layouts.plane(view.layer)["share"])
        placed = int(np.count_nonzero(found[:, 0] == found[:, 0]))
        sizes = {"placed": placed, "fitted": len(layouts.fitted), "outliers": layouts.left_out}
        return {"places": found, "share": share, "extent": _extent(found[layouts.fitted])} | sizes

    return answer(lambda *_: None) if view.method == "pca" else in_background("layout", query, answer)


def _extent(found: Floats) -> list[float]:
    return [float(end(found[:, axis])) for end in (np.nanmin, np.nanmax) for axis in (0, 1)]


def strip(query: Query) -> dict[str, Any]:
    """Every layer's sketch."""
    layouts = query.json("view", MapView).layouts(query.store)
    sketches = [layouts.sketch(layer) for layer in query.store.layers[::-1]][::-1]
    return {"index": layouts.sample, "places": sketches, "extents": [_extent(sketch) for sketch in sketches]}


def paths(query: Query) -> Any:
    """(layer, token, 2): one row's tokens on every layer's plane."""
    store, view = query.store, query.json("view", MapView)
    index = row_span(store, query.number("row"))

    def answer(progress: Progress) -> dict[str, Any]:
        layouts = view.layouts(store)
        steps: list[Floats] = []
        for layer in store.layers:
            progress("Laying out every layer", len(steps), len(store.layers))
            steps.append(layouts.project(layer, index))
        return {"index": index, "tokens": store.tokens["token"].take(index).to_pylist(), "places": np.stack(steps)}

    return in_background("paths", query, answer)


def arrows(query: Query) -> dict[str, Any]:
    """From the centre of each sentence in the first language to the centre of each of its translations."""
    store, view = query.store, query.json("view", MapView)
    sentences = Sentences.of(store)
    directions = sentences.directions()
    pairs = np.hstack([sentences.pairs(*pair) for pair in directions if pair[0] == directions[0][0]])
    found = view.layouts(store).places(view.layer, view.method)
    placed = ~np.isnan(found[sentences.index, 0]) & query.json("selection", Selection).shown(store)[sentences.index]
    centres = np.full((len(sentences.group), 2), np.nan, np.float32)
    centres[np.unique(sentences.of_token[placed])] = group_means(
        found, sentences.index[placed], sentences.of_token[placed]
    )
    drawn = np.flatnonzero(~np.isnan(centres[pairs]).any((0, 2)))
    ends = centres[pairs[:, even_pick(drawn, _MOST_ARROWS)].T]
    return {"ends": ends, "total": len(drawn), "source": sentences.languages[directions[0][0]]}


def colours(query: Query) -> dict[str, Any]:
    """Each token's value: a number, or its rank among the column's values, of which the commonest are named."""
    code, values = codes_with_phrases(query.store, query.text("column"))
    if len(values) > _LEGEND and query.text("column") not in ("row", "sentence_id", "phrase", "token", "word"):
        try:
            numbers = np.array([value or "nan" for value in values], np.float32)
        except ValueError:
            pass
        else:
            if not np.isinf(numbers).any():
                return {"numbers": numbers[code], "low": np.nanmin(numbers), "high": np.nanmax(numbers)}
    # A few values keep the corpus's order, so that a language has one colour in every model's map.
    order = np.argsort(-np.bincount(code) * (len(values) > _LEGEND), kind="stable")
    return {"ranks": np.argsort(order)[code], "names": [values[rank] for rank in order[:_LEGEND]], "count": len(values)}


def marks(query: Query) -> dict[str, Any]:
    """For each token: 0 if it is filtered out, 1 if it is shown, and 2 if it is chosen."""
    store, selection = query.store, query.json("selection", Selection)
    shown, chosen = selection.shown(store), selection.chosen(store)
    listed = np.flatnonzero(chosen)[: _MATCHES_LISTED if selection.search or selection.lasso else 0]
    return {"marks": shown.astype(np.int8) + chosen, "count": chosen.sum(), "table": context_table(store, listed)}


def tokens(query: Query) -> pa.Table:
    return context_table(query.store, token_indices(query.store, query.json("index", list[int])))


def save(query: Query) -> dict[str, str]:
    from tb_export.projector.selection import write_selection

    chosen = query.json("selection", Selection).chosen(query.store)
    return {"name": write_selection(query.store, np.flatnonzero(chosen), None)}


ROUTES = [places, strip, paths, arrows, colours, marks, tokens]
WRITES = [save]
