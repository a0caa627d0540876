"""The tokens table, of pieces or of words, and the model input that goes with it."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tb_export.arrays import Flags, Ints, positions_in
from tb_export.kinds import Kind
from tb_export.options import ExportOptions
from tb_export.tokens.labels import piece_labels, word_spans
from tb_export.tokens.pieces import Pieces
from tb_export.tokens.text import Text
from tb_export.tokens.vocabulary import Entries
from tb_export.tokens.words import GivenWords

# `unit` is the position, within the row, of the token or word that the piece's vector goes into, with this `weight`.
INPUT = np.dtype([("id", "i4"), ("type", "i1"), ("segment", "i1"), ("unit", "i4"), ("weight", "f4")])


def tabulate(
    pieces: Pieces,
    first: Flags,
    entries: Entries,
    text: Text,
    starts: Ints,
    given: GivenWords | None,
    options: ExportOptions,
) -> tuple[pa.Table, NDArray[np.void]]:
    """The tokens table and the model's input for one chunk, whose rows' texts begin at `starts`."""
    heads, word_of = np.flatnonzero(first), np.cumsum(first) - 1
    labels = np.array(piece_labels(pieces, entries, text), object)
    word_start, word_end = word_spans(pieces, first, text)
    words = np.array(text.slices(word_start, word_end), object)
    words = np.where(word_start == word_end, labels[heads], words)
    added = pieces["added"][heads]
    word_index = np.full(len(heads), -1)
    if given is None:
        word_index[~added] = positions_in(np.bincount(pieces["row"][heads][~added]))
    else:
        found = np.where(added, -1, given.find(word_start))
        word_index = np.append(given.index, -1)[found]

    special = entries.kind >= Kind.CLASS
    typed = ~pieces["added"] & (special | (entries.unknown & (labels == np.array(entries.label, object))))
    inputs = np.ones(len(pieces), INPUT)
    for name in ("id", "type", "segment"):
        inputs[name] = pieces[name]
    if options.unit == "word":
        units, unit_word, unit_of = heads, np.arange(len(heads)), word_of
        labels, start, end = words, word_start, word_end
        kind = np.minimum.reduceat(np.where(entries.marker, len(Kind), entries.kind), heads) % len(Kind)
        unknown, typed = (np.logical_or.reduceat(flags, heads) for flags in (entries.unknown, typed))
        inputs["weight"] = _pooling_weights(heads, word_of, entries.marker, options.pooling)
    else:
        units, unit_word, unit_of = np.arange(len(pieces)), word_of, np.arange(len(pieces))
        start, end, kind, unknown = pieces["start"], pieces["end"], entries.kind, entries.unknown

    own = pieces[units]
    position = positions_in(np.bincount(own["row"])).astype(np.int32)
    inputs["unit"] = position[unit_of]
    origin = starts[own["row"], own["segment"]]
    columns = {
        "row": own["row"],
        "position": position,
        "token": pa.array(labels, pa.string()),
        "token_id": own["id"],
        "word": pa.array(words[unit_word], pa.string()),
        "start": np.where(own["added"], 0, start - origin).astype(np.int32),
        "end": np.where(own["added"], 0, end - origin).astype(np.int32),
        "segment": own["segment"],
        "special": special[units],
        "unknown": unknown,
        "typed": typed,
        "kind": kind.astype(np.int8),
        "word_index": word_index[unit_word].astype(np.int32),
    }
    if given is not None:
        tags = given.columns.take(pa.array(found[unit_word], mask=found[unit_word] < 0))
        columns |= {name: tags[name] for name in tags.column_names}
    return pa.table(columns), inputs


def _pooling_weights(heads: Ints, word_of: Ints, marker: Flags, pooling: str) -> NDArray[np.float32]:
    sizes = np.bincount(word_of)
    if pooling == "mean":
        return (1 / sizes)[word_of].astype(np.float32)
    # A bare space marker says nothing about its word, so the first piece is the one after it.
    chosen = heads + (sizes - 1 if pooling == "last" else marker[heads] & (sizes > 1))
    weights = np.zeros(len(word_of), np.float32)
    weights[chosen] = 1
    return weights
