"""Tokens chosen on the map: by columns, by text, and by a lasso drawn on some layout."""

import msgspec
import numpy as np

from tb_export.analysis.columns import tokens_where
from tb_export.analysis.finding import search_tokens
from tb_export.analysis.geometry.layouts import Layouts
from tb_export.base.arrays import Flags, Floats
from tb_export.options.geometry import Method, Metric, SpaceName
from tb_export.store.reader import Store


class Selection(msgspec.Struct):
    """The tokens that meet all of these."""

    where: dict[str, list[str]] = {}
    hide_special: bool = False
    search: str = ""
    lasso: "Lasso | None" = None

    def shown(self, store: Store) -> Flags:
        shown = tokens_where(store, self.where)
        return shown & ~store.tokens["special"].to_numpy() if self.hide_special else shown

    def chosen(self, store: Store) -> Flags:
        chosen = self.shown(store)
        if self.search:
            chosen &= search_tokens(store, self.search)
        if self.lasso:
            view = self.lasso.view
            chosen &= inside(view.layouts(store).places(view.layer, view.method), self.lasso.polygon)
        return chosen


class MapView(msgspec.Struct):
    layer: str
    method: Method = "pca"
    space: SpaceName = "raw"
    metric: Metric = "cosine"
    fit: Selection = msgspec.field(default_factory=Selection)

    def layouts(self, store: Store) -> Layouts:
        return Layouts(store, np.flatnonzero(self.fit.chosen(store)), self.space, self.metric)


class Lasso(msgspec.Struct):
    view: MapView
    polygon: list[tuple[float, float]]


def inside(places: Floats, polygon: list[tuple[float, float]]) -> Flags:
    from matplotlib.path import Path  # slow to import, and needed only here

    return Path(polygon).contains_points(places) if len(polygon) > 2 else np.zeros(len(places), bool)
