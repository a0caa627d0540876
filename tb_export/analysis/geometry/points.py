"""The points of a map or a search: a run's tokens, or its sentences."""

import functools
import itertools
import unicodedata

import msgspec
import numpy as np
import pyarrow as pa

from tb_export.analysis.contexts import context_table, joined_texts
from tb_export.analysis.vectors.pooling import sentence_vectors
from tb_export.base.arrays import Flags, Floats, Ints, offsets_of
from tb_export.errors import NotApplicableError, RunError
from tb_export.schema.layers import Layer
from tb_export.store.cache import Arrays, Cache
from tb_export.store.manifest import find_manifest
from tb_export.store.reader import Store


class SentenceStore(Store):
    """A run in which each row has one "token": its sentence vector. A row that has no such vector has none.

    Whatever maps, searches or transforms a store's tokens thus does the same for sentences. A sentence-embedding
    model's own embeddings stand in the last layer, which is then the only one.
    """

    def __init__(self, source: Store, own_embeddings: bool) -> None:
        self.layout = source.layout
        self.include_massive = source.include_massive
        self.coded_columns = {}
        self.source = source
        self.own_embeddings = own_embeddings
        has_vector = np.logical_or.reduceat(source.ordinary, source.token_offsets[:-1]) | own_embeddings
        count = int(has_vector.sum())
        self.rows = source.rows
        self.tokens = pa.table({"row": np.flatnonzero(has_vector)})
        self.token_offsets = offsets_of(has_vector)
        self.ordinary = np.ones(count, bool)
        self.outliers = np.zeros(count, bool)
        self.manifest = msgspec.structs.replace(source.manifest, tokens=count)
        self.layers = source.layers[-1:] if own_embeddings else source.layers
        self.identity = f"{source.identity}, {'own embeddings' if own_embeddings else 'means'} of sentences"
        self.cache = Cache(self.layout.cache, self.identity, lambda: find_manifest(self.layout) == source.manifest)

    def vectors(self, layer: Layer | str) -> Floats:
        def compute() -> Arrays:
            return {"vectors": sentence_vectors(self.source, None if self.own_embeddings else layer)[self.token_rows]}

        return self.cache.get("sentences", (self.layer(layer),), compute)["vectors"]

    def index_of(self, row: int) -> Ints:
        if not isinstance(row, int | np.integer):
            raise RunError(f"The query is {row!r}. Give a row's number, or a vector of floats.")
        if not len(self.row_tokens(row)):
            raise NotApplicableError(
                f"Row {row} has only special, unknown or massive tokens, and so no sentence vector. Choose another."
            )
        return self.token_offsets[row : row + 1]


def sentences_of(store: Store, layer: Layer | str | None) -> SentenceStore:
    """The means of the rows' ordinary tokens. Without a layer, the model's own embeddings if it has any."""
    return _sentence_store(store, layer is None and store.manifest.embedding is not None)


_sentence_store = functools.lru_cache(4)(SentenceStore)


def points_with(points: Store, tokens: Flags) -> Flags:
    """These tokens of the run, or the sentences that have one of them."""
    if not isinstance(points, SentenceStore):
        return tokens
    rows: Flags = np.logical_or.reduceat(tokens, points.source.token_offsets[:-1])
    return rows[points.token_rows]


def tokens_of(points: Store, chosen: Flags) -> Flags:
    """These tokens, or the tokens of these sentences."""
    if not isinstance(points, SentenceStore):
        return chosen
    return np.isin(points.source.token_rows, points.token_rows[chosen])


def run_of(points: Store) -> Store:
    return points.source if isinstance(points, SentenceStore) else points


def point_noun(points: Store) -> str:
    return "sentence" if isinstance(points, SentenceStore) else "token"


def layer_title(points: Store, layer: Layer | str) -> str:
    own = isinstance(points, SentenceStore) and points.own_embeddings
    return "the model's sentence embeddings" if own else f"layer {layer}"


def point_table(points: Store, index: Ints) -> pa.Table:
    """Tokens in their context, or sentences with their text."""
    if not isinstance(points, SentenceStore):
        return context_table(points, index)
    rows = points.rows.take(points.token_rows[index])
    return pa.table({"index": index, "row": rows["row"], "lang": rows["lang"], "text": joined_texts(rows)})


def point_labels(points: Store, index: Ints) -> list[str]:
    """Short enough to stand on a map."""
    if isinstance(points, SentenceStore):
        return [shortened(text, 20) for text in joined_texts(points.rows.take(points.token_rows[index])).to_pylist()]
    return [shortened(text, 16) for text in points.tokens["token"].take(index).to_pylist()]


def shortened(text: str, width: int) -> str:
    """To about the width of that many Latin letters. A kanji is as wide as two."""
    widths = itertools.accumulate(
        2 if unicodedata.east_asian_width(one) in ("W", "F") else 1 for one in text[: width + 1]
    )
    kept = sum(total <= width for total in widths)
    return text if kept == len(text) else f"{text[: kept - 1]}…"
