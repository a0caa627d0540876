"""The tokens table, of pieces or of words, and the model input that goes with it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tb_export.base.arrays import Flags, Ints, positions_in
from tb_export.options.export import ExportOptions
from tb_export.schema.kinds import Kind
from tb_export.tokens.parts import Parts
from tb_export.tokens.pieces import Pieces, describe, typed_specials
from tb_export.tokens.text import Text
from tb_export.tokens.vocabulary import SPACE_MARKERS, Entries, Vocabulary
from tb_export.tokens.words import GivenWords

# Every piece repeats its word, so a run of letters with no end, such as base64, would fill the memory.
LONGEST_WORD = 100

# `unit` is the position, within the row, of the token or word that the piece's vector goes into, with this `weight`.
INPUT = np.dtype([("id", "i4"), ("type", "i1"), ("segment", "i1"), ("unit", "i4"), ("weight", "f4")])


def tabulate(
    parts: Parts, text: Text, vocabulary: Vocabulary, given: GivenWords | None, options: ExportOptions
) -> tuple[pa.Table, NDArray[np.void]]:
    """The tokens table and the model's input. A unit, which is a row of the table, is a piece or a word."""
    pieces = parts.pieces
    entries = describe(parts.pieces, text, vocabulary)
    labels = pa.array(_labels(pieces, entries, text, vocabulary), pa.string())
    words = _words(parts, labels, text, given)

    is_head = parts.first if options.unit == "word" else np.ones(len(pieces), bool)
    heads = np.flatnonzero(is_head)
    unit_of = np.cumsum(is_head, dtype=np.int64) - 1
    units = pieces[heads]
    words = words.take(np.cumsum(parts.first)[heads] - 1)
    position = positions_in(np.bincount(units["row"])).astype(np.int32)
    origin = parts.starts[units["row"], units["segment"]]
    # A word has the least special kind of its pieces, space markers aside.
    kind = np.minimum.reduceat(np.where(entries["marker"], len(Kind), entries["kind"]), heads)
    kind[kind == len(Kind)] = Kind.WORD
    columns = {
        "row": units["row"],
        "position": position,
        "token": words["word"] if options.unit == "word" else labels,
        "token_id": units["id"],
        "word": words["word"],
        "start": (units["start"] - origin).astype(np.int32),
        "end": (np.maximum.reduceat(pieces["end"], heads) - origin).astype(np.int32),
        "segment": units["segment"],
        "special": kind >= Kind.CLASS,
        "unknown": np.logical_or.reduceat(entries["unknown"], heads),
        "typed": np.logical_or.reduceat(typed_specials(pieces, text, vocabulary), heads),
        "kind": kind.astype(np.int8),
    }

    inputs = np.empty(len(pieces), INPUT)
    for name in ("id", "type", "segment"):
        inputs[name] = pieces[name]
    inputs["unit"] = position[unit_of]
    inputs["weight"] = _pooling_weights(heads, unit_of, entries["marker"], options.pooling)
    return pa.table(columns | {name: words[name] for name in words.column_names}), inputs


def _labels(pieces: Pieces, entries: Entries, text: Text, vocabulary: Vocabulary) -> list[str]:
    """The vocabulary's own spelling, except where that hides the source: `[UNK]:鎖`, and `鎖(1/3)` for its bytes."""
    labels = list(map(vocabulary.label, pieces["id"].tolist()))
    start, end = pieces["start"], pieces["end"]
    unknown = np.flatnonzero(entries["unknown"])
    for index, source in zip(unknown, text.slices(start[unknown], end[unknown]), strict=True):
        if source and source != labels[index]:
            labels[index] += f":{source}"

    fragments = np.flatnonzero(entries["fragment"])
    start, end = start[fragments], end[fragments]
    group = np.cumsum(start >= np.concatenate([[0], end[:-1]]))
    number = np.arange(len(group)) - np.searchsorted(group, group) + 1
    for index, source, k, n in zip(fragments, text.slices(start, end), number, np.bincount(group)[group], strict=True):
        space = labels[index][0] if labels[index].startswith(SPACE_MARKERS) else ""
        labels[index] = f"{space}{source}({k}/{n})" if n > 1 else space + source
    return labels


def _words(parts: Parts, labels: pa.Array, text: Text, given: GivenWords | None) -> pa.Table:
    """One entry per word: its text, its number in the row, and the corpus's own columns."""
    heads = np.flatnonzero(parts.first)
    start, end = parts.pieces["start"][heads], np.maximum.reduceat(parts.pieces["end"], heads)
    spelled = [
        word if len(word) <= LONGEST_WORD else word[: LONGEST_WORD - 1] + "…" for word in text.slices(start, end)
    ]
    # The frame, and white space that the tokenizer keeps, are no words of the text, and go by their labels.
    in_text = np.array([bool(word.strip()) for word in spelled])
    index = np.full(len(heads), -1, np.int32)
    tags = {}
    if given is None:
        index[in_text] = positions_in(np.bincount(parts.pieces["row"][heads][in_text]))
    else:
        found = np.where(in_text, given.find(start), -1)
        index[found >= 0] = given.index[found[found >= 0]]
        tags = {name: given.columns[name].take(pa.array(found, mask=found < 0)) for name in given.columns.column_names}
    word = pc.if_else(in_text, pa.array(spelled, pa.string()), labels.take(heads))
    return pa.table({"word": word, "word_index": index, **tags})


def _pooling_weights(heads: Ints, unit_of: Ints, marker: Flags, pooling: str) -> NDArray[np.float32]:
    sizes = np.bincount(unit_of)
    if pooling == "mean":
        return (1 / sizes)[unit_of].astype(np.float32)
    chosen = heads + sizes - 1
    if pooling == "first":  # a bare space marker says nothing about its word, so take the piece after it
        chosen = np.minimum.reduceat(np.where(marker, chosen[unit_of], np.arange(len(marker))), heads)
    weights = np.zeros(len(unit_of), np.float32)
    weights[chosen] = 1
    return weights
