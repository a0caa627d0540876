"""What the map draws over its points: a row's paths through the layers, a typed sentence, and arrows."""

from dataclasses import dataclass

import numpy as np

from tb_export.analysis.finding import row_span
from tb_export.analysis.geometry.focus import Focus
from tb_export.analysis.geometry.layouts import extent
from tb_export.analysis.geometry.maps import METHOD_NAMES, Map
from tb_export.analysis.geometry.points import SentenceStore, point_labels, shortened
from tb_export.analysis.geometry.translations import Sentences
from tb_export.analysis.vectors.pooling import means_or_nan
from tb_export.base.arrays import Flags, Floats, Ints
from tb_export.base.progress import Progress, ignore_progress
from tb_export.base.sampling import even_pick
from tb_export.errors import NotApplicableError
from tb_export.store.reader import Store

_MOST_ARROWS = 300


@dataclass(frozen=True)
class Paths:
    followed: Floats  # (layer, 2)
    others: Floats  # (token, layer, 2)
    extent: list[float]  # what the frame should hold, which is nothing of a massive token
    note: str


@dataclass(frozen=True)
class TypedPoints:
    """A typed sentence's tokens, or the sentence itself."""

    labels: list[str]
    places: Floats  # (point, 2)
    picked: Flags
    extent: list[float]
    note: str


@dataclass(frozen=True)
class Arrows:
    ends: Floats  # (arrow, tail or head, 2)
    note: str


def row_paths(drawn: Map, focus: Focus, progress: Progress = ignore_progress) -> Paths:
    """The row on every layer's plane. The centre of its picked tokens is followed, or else its first ordinary one."""
    if drawn.view.method != "pca":
        raise NotApplicableError("Paths need the PCA layout, whose planes hold any point.")
    layers = drawn.points.layers
    if len(layers) < 2:
        raise NotApplicableError("Paths need two layers, and these points have one.")
    source, index, picked = _row(drawn, focus)
    if not picked.any():
        picked = np.arange(len(index)) == 0
    steps: list[Floats] = []
    for layer in layers:
        progress("Laying out every layer", len(steps), len(layers))
        steps.append(drawn.layouts.project(layer, index, source))
    places = np.stack(steps, 1)
    counted = np.isin(index, source.without_outliers(index[picked]))
    followed = places[counted].mean(0)
    name = shortened(" ".join(point_labels(source, index[counted])), 30)
    subject = f"the centre of “{name}”" if counted.sum() > 1 else f"“{name}”"
    note = f"The bold path joins the places of {subject} on each layer's own map, and its numbers are layers."
    if len(index) > 1:
        note += " The faint ones are the row's other tokens."
    bounds = [] if source.left_out[index[counted]].any() else extent(followed)
    return Paths(followed, places[~picked], bounds, note)


def typed_points(drawn: Map, typed: Store, focus: Focus) -> TypedPoints:
    """A typed sentence on the corpus's map, which it does not change. None of it is picked unless it is the focus."""
    source, index, picked = _row(drawn, focus if focus.typed else Focus(drawn.store, 0, typed=typed))
    picked &= focus.typed is not None
    if drawn.view.method == "pca":
        places = drawn.layouts.project(drawn.layer, index, source)
        note = "Diamonds: the typed sentence, projected on the corpus's plane."
    else:
        places = drawn.places()[drawn.layouts.nearest_placed(drawn.layer, drawn.view.method, index, source)]
        note = (
            f"Diamonds: the typed sentence. {METHOD_NAMES[drawn.view.method]} has no place for a new point, "
            f"so each stands on its nearest {drawn.noun} in the layout, however far that is."
        )
    usual = places[~source.left_out[index]]
    return TypedPoints(point_labels(source, index), places, picked, extent(usual) if len(usual) else [], note)


def _row(drawn: Map, focus: Focus) -> tuple[Store, Ints, Flags]:
    """The store that holds the row's ordinary and picked points, their indices, and which of them are picked."""
    source = focus.counterpart(drawn.points)
    picked = focus.index(drawn.points)
    if isinstance(source, SentenceStore):
        return source, picked, np.ones(1, bool)
    index = np.union1d(row_span(source, focus.row), picked)
    return source, index, np.isin(index, picked) & (focus.token is not None)


def translation_arrows(points: Store, places: Floats, shown: Flags) -> Arrows:
    """From the centre of each sentence in the first language to the centre of each of its translations."""
    sentences = Sentences.of(points)
    directions = sentences.directions()
    source = directions[0][0]
    pairs = np.hstack([sentences.pairs(*pair) for pair in directions if pair[0] == source])
    placed = shown[sentences.index]
    centres = means_or_nan(places, sentences.index[placed], sentences.of_token[placed], len(sentences.group))
    drawn = np.flatnonzero(~np.isnan(centres[pairs]).any((0, 2)))
    ends = centres[pairs[:, even_pick(drawn, _MOST_ARROWS)].T]
    count = f"{len(ends):,} of the {len(drawn):,} pairs on the map"
    return Arrows(ends, f"Arrows lead from sentences in {sentences.languages[source]} to their translations: {count}.")
