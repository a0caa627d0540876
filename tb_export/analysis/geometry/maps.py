"""What is on a map, and how to say so. The panel, its Save and the saved figure all ask here."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tb_export.analysis.geometry.layouts import extent
from tb_export.analysis.geometry.points import SentenceStore, layer_title, point_noun, points_with
from tb_export.analysis.geometry.selections import MapView, Selection
from tb_export.base.arrays import Flags, Floats, Ints
from tb_export.base.progress import Progress, ignore_progress
from tb_export.base.sampling import even_pick, spread
from tb_export.base.wording import counted
from tb_export.errors import RunError
from tb_export.store.reader import Store

METHOD_NAMES = {"pca": "PCA", "tsne": "t-SNE", "umap": "UMAP"}
# Up to this many points in sight are all offered a label. Past it, one in each cell of a grid is.
_ALL_LABELLED = 150
_LABEL_GRID = {"token": (5, 10), "sentence": (2, 10)}
_LABEL_CANDIDATES = 20_000


class Map:
    """A layout of a run's tokens or sentences, and a selection on it."""

    def __init__(self, store: Store, view: MapView, selection: Selection | None = None) -> None:
        self.store = store
        self.view = view
        self.selection = selection or Selection()
        self.layouts = view.layouts(store)
        self.points = self.layouts.points
        self.noun = point_noun(self.points)
        self.layer = store.layer(view.layer or store.layers[-1])

    def places(self, progress: Progress = ignore_progress) -> Floats:
        return self.layouts.places(self.layer, self.view.method, progress)

    def extent(self, places: Floats) -> list[float]:
        """Massive tokens may lie outside it."""
        return extent(places[self.layouts.fitted])

    @cached_property
    def shown(self) -> Flags:
        """The points that the layout places and that the filters leave."""
        placed = np.zeros(len(self.points.tokens), bool)
        placed[self.layouts.placed(self.view.method)] = True
        return placed & points_with(self.points, self.selection.shown(self.store))

    @cached_property
    def chosen(self) -> Flags:
        """Those of them that the search and the lasso leave."""
        if not self.selection.highlights:
            return self.shown
        return self.shown & points_with(self.points, self.selection.chosen(self.store))

    def counts(self) -> str:
        text = f"{counted(self.shown.sum(), self.noun)} on the map"
        return f"{text}, {self.chosen.sum():,} selected" if self.selection.highlights else text

    def subject(self) -> str:
        return f"{METHOD_NAMES[self.view.method]} of {self.noun}s, {layer_title(self.points, self.layer)}"

    def fit(self) -> str:
        """What the layout was computed from."""
        fitted = len(self.layouts.fitted)
        length = " unit" if self.view.metric == "cosine" else ""
        vectors = f"{fitted:,} {self.view.space}{length} vectors"
        if self.view.method == "pca":
            return f"Fitted on {vectors}, with {float(self.layouts.plane(self.layer)['share']):.1%} of their variance"
        placed = len(self.layouts.placed(self.view.method))
        return f"Fitted on an even sample of {placed:,} of {vectors}" if placed < fitted else f"Fitted on {vectors}"

    def sketch_note(self) -> str:
        sample, fitted = len(self.layouts.sample), len(self.layouts.fitted)
        points = (
            counted(sample, self.noun)
            if sample == fitted
            else f"an even sample of {sample:,} of {fitted:,} {self.noun}s"
        )
        return f"Each layer's PCA is fitted on {points}, and turned to match the next layer's."

    def notes(self) -> list[str]:
        """On the points that are treated differently from the rest."""
        notes = []
        if massive := len(self.layouts.placed("pca")) - len(self.layouts.fitted):
            fate = "left out of the fit, and perhaps outside the frame" if self.view.method == "pca" else "left out"
            notes.append(f"{counted(massive, 'token')} with massive norms {fate}.")
        if isinstance(self.points, SentenceStore) and (lacking := len(self.points.rows) - len(self.points.tokens)):
            notes.append(f"{counted(lacking, 'row')} with no ordinary token: left out.")
        return notes

    def labelled(self, places: Floats, first: Ints, zoom: Sequence[float] | None = None) -> Ints:
        """The points to label, in the order in which they get room.

        Those of `first` that are on the map lead. Selected points follow, spread over the part of the map that is in
        sight, whose left, bottom, right and top are `zoom`.
        """
        sides = check_zoom(zoom) or self.extent(places)
        candidates = self.chosen & in_sight(places, sides)
        candidates[first] = False
        index = even_pick(np.flatnonzero(candidates), _LABEL_CANDIDATES)
        index = index[spread(len(index))]
        if len(index) > _ALL_LABELLED:
            low, high = np.reshape(sides, (2, 2))
            grid = np.array(_LABEL_GRID[self.noun])
            column, line = ((places[index] - low) / (high - low).clip(1e-30) * grid).astype(int).clip(0, grid - 1).T
            index = index[np.unique(line * grid[0] + column, return_index=True)[1]]
        return np.concatenate([first[self.shown[first]], index])


def in_sight(places: Floats, sides: Sequence[float]) -> Flags:
    left, bottom, right, top = sides
    x, y = places.T
    return np.asarray((x >= left) & (x <= right) & (y >= bottom) & (y <= top))


def check_zoom(zoom: Sequence[float] | None) -> Sequence[float] | None:
    if zoom and not (len(zoom) == 4 and np.isfinite(zoom).all() and zoom[0] < zoom[2] and zoom[1] < zoom[3]):
        raise RunError("--zoom names no part of the map. Give its left, bottom, right and top, such as -1 -1 1 1.")
    return zoom
