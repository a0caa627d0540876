"""Tokens chosen on the map: by columns, by text, and by a lasso drawn on some layout."""

import msgspec
import numpy as np

from tb_export.analysis.columns import tokens_where
from tb_export.analysis.geometry.layouts import Layouts
from tb_export.analysis.geometry.matches import find_matches
from tb_export.analysis.geometry.points import points_with, sentences_of, tokens_of
from tb_export.analysis.vectors.spaces import check_choice
from tb_export.base.arrays import Flags, Floats
from tb_export.options.geometry import Method, Metric, Points, SpaceName
from tb_export.store.reader import Store


class Selection(msgspec.Struct):
    """The tokens that meet all of these. A sentence is selected if one of its tokens is."""

    where: dict[str, list[str]] = {}
    hide_special: bool = False
    search: str = ""
    lasso: "Lasso | None" = None
    within: "Selection | None" = None  # what the map was fitted on when this was selected

    @property
    def highlights(self) -> bool:
        """Whether it picks some of the tokens that it shows."""
        return bool(self.search.strip() or self.lasso)

    def shown(self, store: Store) -> Flags:
        shown = tokens_where(store, self.where)
        if self.hide_special:
            shown &= ~store.tokens["special"].to_numpy()
        if self.within:
            shown &= self.within.chosen(store)
        return shown

    def chosen(self, store: Store) -> Flags:
        chosen = self.shown(store)
        if self.search.strip():
            chosen &= find_matches(store, self.search).found
        if self.lasso:
            view = self.lasso.view
            layouts = view.layouts(store)
            places = layouts.places(view.layer or store.layers[-1], view.method)
            chosen &= tokens_of(layouts.points, inside(places, self.lasso.polygon))
        return chosen


class MapView(msgspec.Struct):
    layer: str | None = None  # without one, the last, or for sentences the model's own embeddings
    method: Method = "pca"
    space: SpaceName = "raw"
    metric: Metric = "cosine"
    fit: Selection = msgspec.field(default_factory=Selection)
    points: Points = "tokens"

    def points_of(self, store: Store) -> Store:
        check_choice("points", self.points, Points)
        return sentences_of(store, self.layer) if self.points == "sentences" else store

    def layouts(self, store: Store) -> Layouts:
        points = self.points_of(store)
        return Layouts(points, np.flatnonzero(points_with(points, self.fit.chosen(store))), self.space, self.metric)


class Lasso(msgspec.Struct):
    view: MapView
    polygon: list[tuple[float, float]]


def inside(places: Floats, polygon: list[tuple[float, float]]) -> Flags:
    from matplotlib.path import Path  # slow to import, and needed only here

    return Path(polygon).contains_points(places) if len(polygon) > 2 else np.zeros(len(places), bool)
