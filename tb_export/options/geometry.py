"""The options of tb-export neighbours, and the choices that the geometry panel shares with it."""

from dataclasses import dataclass
from typing import Literal

SpaceName = Literal["raw", "centred", "language-centred", "standardised"]
Metric = Literal["cosine", "euclidean"]
Method = Literal["pca", "tsne", "umap"]


@dataclass(frozen=True, kw_only=True)
class NeighbourOptions:
    """What to search for, and where."""

    layer: str | None = None
    """A layer, or all. Default: the last."""

    row: int | None = None
    """Take the query from this row. With no TOKEN, the whole row is the query."""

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
