"""The options of tb-export neighbours, and those that the geometry panel shares with tb-export report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tb_export.errors import RunError

SpaceName = Literal["raw", "centred", "language-centred", "standardised"]
Metric = Literal["cosine", "euclidean"]
Method = Literal["pca", "tsne", "umap"]
Points = Literal["tokens", "sentences"]


def conditions_from(written: Sequence[str], flag: str = "--where") -> dict[str, list[str]]:
    """For each column, the values that it may have, from conditions written as COLUMN=VALUE."""
    where: dict[str, list[str]] = {}
    for condition in [written] if isinstance(written, str) else written:
        column, equals, value = condition.partition("=")
        if not equals:
            raise RunError(f"{flag} {condition} names no value. Write COLUMN=VALUE, such as lang=en.")
        where.setdefault(column, []).append(value)
    return where


def conditions_text(where: Mapping[str, Sequence[str]]) -> str:
    return " and ".join(f"{column} = {' or '.join(values)}" for column, values in where.items())


@dataclass(frozen=True, kw_only=True)
class MapOptions:
    """What the geometry panel's controls choose, for the tables that show the same."""

    points: Points = "tokens"
    """For map and map_layers. Without --layer, sentences are the model's own embeddings if it has any."""

    method: Method = "pca"
    """For map: the layout."""

    metric: Metric = "cosine"
    """For map, neighbours, duplicates and outliers: the distance."""

    colour: str = "lang"
    """For map and map_layers: the column to colour by."""

    where: tuple[str, ...] = ()
    """For map and map_layers: show only the points with COLUMN=VALUE, such as lang=en. May repeat."""

    search: str | None = None
    """For map and map_layers: select the points that have this text."""

    lasso: str | None = None
    """For map and map_layers: select the points in a lasso, given as the JSON in the panel's address."""

    fit: str | None = None
    """For map and map_layers: the points to fit on, as the JSON in the panel's address, such as {"search": "bank"}."""

    zoom: tuple[float, float, float, float] | None = None
    """For map: the left, bottom, right and top of the part to draw."""

    no_labels: bool = False
    """For map: name no point."""

    paths: bool = False
    """For map: follow the row's tokens through the layers."""

    arrows: bool = False
    """For map: join sentences to their translations."""

    span: int | None = None
    """For map and neighbours: the query's last position, where --token is its first."""

    typed: Path | None = None
    """For map, neighbours and attention_edit: a run of the same model, whose first row is the new text."""

    minus: str | None = None
    """For map and neighbours: a word to subtract from the query, for an analogy."""

    plus: str | None = None
    """For map and neighbours: a word to add to the query."""

    other: tuple[str, ...] = ()
    """For map and neighbours: a column in which a neighbour must differ from the query. May repeat."""

    near: tuple[str, ...] = ()
    """For map and neighbours: COLUMN=VALUE, which a neighbour must have. May repeat."""

    k: int = 20
    """For neighbours, duplicates and outliers: how many to list."""


@dataclass(frozen=True, kw_only=True)
class NeighbourOptions:
    """What to search for, and where."""

    layer: str | None = None
    """A layer, or all. Default: the last."""

    row: int | None = None
    """Take the query from this row. With no TOKEN, list the sentences that are nearest to the row's."""

    k: int = 10
    """How many neighbours to list."""

    metric: Metric = "cosine"
    """The distance."""

    space: SpaceName = "raw"
    """How the vectors are transformed first."""

    include_massive: bool = False
    """Count massive tokens in the query's mean, and in the means of --space."""

    where: tuple[str, ...] = ()
    """COLUMN=VALUE, such as lang=en. May repeat."""

    other: tuple[str, ...] = ()
    """A column whose value must differ from the query's, such as lang, row or word. May repeat."""

    minus: str | None = None
    """For an analogy, TOKEN − MINUS + PLUS."""

    plus: str | None = None
    """For an analogy, TOKEN − MINUS + PLUS."""
