"""The row or the tokens that a user has picked, and their neighbours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from tb_export.analysis.finding import find_text, row_span
from tb_export.analysis.geometry.neighbours import Search, neighbours_table
from tb_export.analysis.geometry.points import SentenceStore, point_labels, sentences_of, shortened
from tb_export.base.arrays import Ints
from tb_export.errors import RunError
from tb_export.options.geometry import Metric, SpaceName, conditions_text
from tb_export.store.reader import Store


@dataclass(frozen=True)
class Focus:
    """The positions from `token` to `span` of a row, or without them the whole row.

    The row is the run's own, or else the one of `typed`, a run of the same model on a sentence that was typed.
    """

    store: Store
    row: int
    token: int | None = None
    span: int | None = None
    typed: Store | None = None
    metric: Metric = "cosine"
    space: SpaceName = "raw"
    minus: str | None = None
    plus: str | None = None
    other: Sequence[str] = ()
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    hide_special: bool = False

    def __post_init__(self) -> None:
        if self.span is not None and self.token is None:
            raise RunError("--span is the last position of a query. Give its first with --token.")
        widths = self.store.manifest.widths.items()
        if self.typed and not widths <= self.typed.manifest.widths.items():
            raise RunError("--typed must be a run of this run's model, with all of its layers.")

    @property
    def source(self) -> Store:
        return self.typed or self.store

    def counterpart(self, points: Store) -> Store:
        """The points of the same kind in the run that holds the row."""
        if isinstance(points, SentenceStore):
            return sentences_of(self.source, None if points.own_embeddings else points.layers[-1])
        return self.source

    def index(self, points: Store) -> Ints:
        """What is picked, among `counterpart(points)`."""
        own = self.counterpart(points)
        return (
            own.index_of(self.row) if isinstance(own, SentenceStore) else row_span(own, self.row, self.token, self.span)
        )

    def title(self) -> str:
        place = "the typed sentence" if self.typed else f"row {self.row}"
        if self.token is None:
            return f"Sentences nearest to {place}"
        words = shortened(" ".join(point_labels(self.source, self.index(self.store))), 30)
        terms = "".join(f" {sign} {text}" for sign, text in (("−", self.minus), ("+", self.plus)) if text)
        return f"Neighbours of {words} in {place}{terms}"

    def restrictions(self) -> str:
        """What a neighbour must be, in words; empty if it may be anything."""
        parts = [conditions_text(self.where)] if self.where else []
        parts += [f"another {column}" for column in self.other]
        return f"Neighbours must have {' and '.join(parts)}." if parts else ""

    def neighbours(self, layer: str | None, k: int) -> pa.Table:
        """The nearest tokens to tokens, and the nearest sentences to a whole row."""
        if self.token is None and (self.minus or self.plus):
            raise RunError("An analogy is between tokens, and the query is a whole row. Name a token of it.")
        points = sentences_of(self.store, layer) if self.token is None else self.store
        minus, plus = (find_text(self.store, text) if text else () for text in (self.minus, self.plus))
        where = {**self.where, "special": False} if self.hide_special else self.where
        search = Search(self.index(points), minus, plus, k, self.metric, self.space, where, self.other)
        return neighbours_table(points, replace(search, source=self.counterpart(points)), layer)
