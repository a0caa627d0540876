"""Record the map of a page's rows at every layer, and their neighbours among them.

The page's points are numbered from 0, in the run's order.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tb_export.analysis.columns import token_codes
from tb_export.analysis.geometry.colours import Categories, Gradient, point_colours
from tb_export.analysis.geometry.layouts import extent
from tb_export.analysis.geometry.maps import Map
from tb_export.analysis.geometry.neighbours import nearest_among
from tb_export.analysis.geometry.points import point_labels, point_table, sentences_of
from tb_export.analysis.geometry.selections import MapView, Selection
from tb_export.analysis.vectors.spaces import Space
from tb_export.base.arrays import Flags, Ints, members
from tb_export.base.sampling import spread
from tb_export.errors import NotApplicableError
from tb_export.options.geometry import Metric, Points, SpaceName
from tb_export.page.packing import Parts, byte_planes, pack
from tb_export.store.reader import Store

NEIGHBOURS = 10
_DISTANCE_STEP = 0.001
_FEWEST_POINTS = 3


class Geometry:
    def __init__(self, store: Store, rows: Sequence[int], space: SpaceName, metric: Metric) -> None:
        self._store = store
        self._rows = list(rows)
        self._space = space
        self._metric = metric
        self._points: dict[Points, Store] = {"tokens": store}
        if len(rows) > 1:
            self._points["sentences"] = sentences_of(store, store.layers[-1])
        self._index = {kind: members(points.token_offsets, np.array(rows)) for kind, points in self._points.items()}
        self._special = store.tokens["special"].to_numpy()[self._index["tokens"]]

    @property
    def mapped(self) -> list[Points]:
        """The kinds of point that the panel offers."""
        return [kind for kind, index in self._index.items() if kind == "tokens" or len(index) >= _FEWEST_POINTS]

    @property
    def has_special(self) -> bool:
        return bool(self._special.any())

    @property
    def restrictions(self) -> list[str]:
        """The columns in which a neighbour can be asked to differ."""
        return [name for name in ("lang", "row", "word") if len(np.unique(self._codes("tokens", name))) > 1]

    def record(self, colours: list[str]) -> Parts:
        parts: Parts = {}
        for kind, points in self._points.items():
            index = self._index[kind]
            table = point_table(points, index).drop_columns("index")
            listed = {"table": table, "labels": point_labels(points, index), "labelOrder": spread(len(index))}
            parts[kind] = pack(listed)
            if len(index):
                parts |= self._neighbours(kind)
        for kind in self.mapped:
            for hide_special in self._hidings(kind):
                parts[_name("map", kind, hide_special)] = pack(self._map(kind, hide_special, colours))
        return parts

    def _hidings(self, kind: Points) -> list[bool]:
        """Special tokens have no part in a sentence's vector."""
        return [False, True] if kind == "tokens" and self.has_special else [False]

    def _codes(self, kind: Points, column: str) -> Ints:
        return token_codes(self._points[kind], column)[0][self._index[kind]]

    def _map(self, kind: Points, hide_special: bool, colours: list[str]) -> dict[str, Any]:
        fit = Selection(where={"row": list(map(str, self._rows))}, hide_special=hide_special)
        views = [MapView(str(layer), "pca", self._space, self._metric, fit, kind) for layer in self._store.layers]
        try:
            maps = [Map(self._store, view) for view in views]
        except NotApplicableError:
            return {"note": f"A map needs at least {_FEWEST_POINTS} {kind}, and this page has fewer to fit one on."}
        last, index = maps[-1], self._index[kind]
        sketches = last.layouts.sketches()
        shown = last.shown[index]
        columns = [name for name in colours if kind == "tokens" or name in self._store.rows.column_names]
        return {
            "places": {str(drawn.layer): self._places(drawn, index) for drawn in maps},
            "marks": {
                "marks": 2 * shown.astype(np.int8),
                "shown": shown.sum(),
                "chosen": shown.sum(),
                "counts": last.counts(),
                "notes": last.notes() if kind == "tokens" else [],  # those on sentences are of the whole run
            },
            "colours": {name: _of_points(point_colours(last.points, name, last.shown), index) for name in columns},
            "strip": {
                "index": np.searchsorted(index, last.layouts.sample),
                "places": sketches,
                "extents": list(map(extent, sketches)),
                "note": last.sketch_note(),
            },
        }

    def _places(self, drawn: Map, index: Ints) -> dict[str, Any]:
        places = drawn.layouts.project(drawn.layer, index)
        fitted = places[np.isin(index, drawn.layouts.fitted)]
        fit = drawn.fit()
        if len(self._rows) < self._store.manifest.rows:
            fit += ". The run's other rows are left out of the fit"
        return {"places": places, "extent": extent(fitted), "subject": drawn.subject(), "fit": fit}

    def _neighbours(self, kind: Points) -> Parts:
        """For each set of restrictions, (layer, point, rank) arrays."""
        points, index = self._points[kind], self._index[kind]
        columns = [name for name in self.restrictions if kind == "tokens" or name == "lang"]
        differs = {name: np.not_equal.outer(*[self._codes(kind, name)] * 2) for name in columns}
        allowed: dict[str, Flags] = {}
        for hide_special, count in itertools.product(self._hidings(kind), range(len(columns) + 1)):
            for other in itertools.combinations(columns, count):
                mask = np.logical_and.reduce([~np.eye(len(index), dtype=bool), *(differs[name] for name in other)])
                if hide_special:
                    mask &= ~self._special
                allowed[_name("neighbours", kind, hide_special, *other)] = mask
        layers = [
            nearest_among(Space(points, layer, self._space).read(index), allowed.values(), NEIGHBOURS, self._metric)
            for layer in points.layers
        ]
        parts = {}
        for name, of_layers in zip(allowed, zip(*layers, strict=True), strict=True):
            found, distances = map(np.stack, zip(*of_layers, strict=True))
            codes = np.rint(np.where(found < 0, 0, distances) / _DISTANCE_STEP).astype(np.int32)
            numbers = {"index": byte_planes(found.astype(np.int16)), "codes": byte_planes(codes)}
            parts[name] = pack(numbers | {"step": _DISTANCE_STEP, "k": NEIGHBOURS}, numbers=True)
        return parts


def _name(what: str, kind: Points, hide_special: bool, *other: str) -> str:
    return " ".join([what, kind, *(["hide_special"] if hide_special else []), *sorted(other)])


def _of_points(colours: Categories | Gradient, index: Ints) -> Categories | Gradient:
    """A legend names only the values on the map, but every point of the run has a colour."""
    if isinstance(colours, Gradient):
        return replace(colours, numbers=colours.numbers[index])
    used, ranks = np.unique(colours.ranks[index], return_inverse=True)
    return replace(colours, ranks=ranks, palette=[colours.palette[rank] for rank in used])
