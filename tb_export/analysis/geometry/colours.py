"""The colours of a map's points, by any column."""

import colorsys
import contextlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tb_export.analysis.columns import token_codes
from tb_export.analysis.geometry.phrases import codes_with_phrases
from tb_export.analysis.geometry.points import SentenceStore
from tb_export.base.arrays import Flags, Floats, Ints
from tb_export.schema.columns import Role, has_role
from tb_export.store.reader import Store

# Okabe and Ito's palette, then Tol's muted one. Grey is kept for the points that are not selected.
_DISTINCT = [
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#999933", "#aa4499", "#44aa99", "#882255", "#7766cc", "#ddcc77"),
]
_MOST_COLOURS = 360
_MOST_IN_LEGEND = 48


@dataclass(frozen=True)
class Categories:
    ranks: Ints  # each point's place in the palette
    palette: list[str]
    legend: list[tuple[str, str]]  # a value that is on the map, and its colour
    unlisted: int  # how many more values are on the map


@dataclass(frozen=True)
class Gradient:
    numbers: Floats  # NaN where a point has no value
    low: float
    high: float
    missing: int  # how many points on the map have none


def point_colours(points: Store, column: str, shown: Flags) -> Categories | Gradient:
    """The legend and the ends of a gradient are those of the `shown` points."""
    if column in points.tokens.column_names and pa.types.is_floating(points.tokens[column].type):
        return _gradient(points.tokens[column].to_numpy(), shown)
    code, values = (token_codes if isinstance(points, SentenceStore) else codes_with_phrases)(points, column)
    counts = np.bincount(code[shown], minlength=len(values))
    if len(values) <= len(_DISTINCT):  # in the corpus's order, so that a language has one colour in every map
        return _categories(code, values, counts, np.arange(len(values)))
    if not has_role(column, Role.IDENTIFIER):
        with contextlib.suppress(ValueError):  # they are not all numbers
            numbers = np.array([value or "nan" for value in values], np.float32)
            if not np.isinf(numbers).any():
                return _gradient(numbers[code], shown)
    return _categories(code, values, counts, np.argsort(-counts, kind="stable"))


def _gradient(numbers: Floats, shown: Flags) -> Gradient:
    known = numbers[shown & np.isfinite(numbers)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
    return Gradient(numbers, low, high, int(np.isnan(numbers[shown]).sum()))


def _categories(code: Ints, values: list[str], counts: Ints, order: Ints) -> Categories:
    """The values take the palette's colours in this order."""
    palette = [_colour(rank) for rank in range(min(len(values), _MOST_COLOURS))]
    present = np.flatnonzero(counts[order])
    legend = [(values[order[rank]] or "(blank)", palette[rank]) for rank in present[:_MOST_IN_LEGEND]]
    return Categories(np.argsort(order)[code] % len(palette), palette, legend, len(present) - len(legend))


def _colour(rank: int) -> str:
    if rank < len(_DISTINCT):
        return _DISTINCT[rank]
    # Steps of the golden angle keep each hue far from those just before it.
    channels = colorsys.hls_to_rgb(rank * 137.5 % 360 / 360, (0.35, 0.55, 0.72)[rank % 3], 0.65)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
