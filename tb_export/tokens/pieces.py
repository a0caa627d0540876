"""Run the tokenizer, and place each piece in the text."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tb_export.arrays import Ints, members, offsets_of
from tb_export.tokens.alignment import align
from tb_export.tokens.text import SPACE, Text
from tb_export.tokens.vocabulary import Vocabulary

# `start` and `end` index `Text.string`. `added` pieces are the tokenizer's own, and cover no text.
PIECE = np.dtype(
    [("row", "i4"), ("id", "i4"), ("type", "i1"), ("segment", "i1"), ("added", "?"), ("start", "i8"), ("end", "i8")]
)
Pieces = NDArray[np.void]


def encode(text: Text, vocabulary: Vocabulary, word_edges: Ints, plain_specials: bool) -> Pieces:
    """Tokenise every row as it stands, except that no piece may cross one of the corpus's own word edges."""
    spans = np.stack([text.starts, text.starts], axis=-1)  # (row, segment, start or end)
    segments = text.slices(text.starts.ravel(), text.ends.ravel())
    inside = [(0, len(segment)) if plain_specials else vocabulary.inside_frame(segment) for segment in segments]
    spans += np.reshape(inside, spans.shape)

    pieces = np.empty(0, PIECE)
    cuts = np.empty(0, np.int64)
    rows = np.arange(len(spans))
    while len(rows):
        fresh = np.concatenate(list(_encode_rows(text, vocabulary.tokenizer, spans, rows, cuts, plain_specials)))
        _tighten(fresh, text, vocabulary)
        pieces = np.concatenate([pieces[~np.isin(pieces["row"], rows)], fresh])

        first, last = np.searchsorted(word_edges, fresh["start"], "right"), np.searchsorted(word_edges, fresh["end"])
        crossing = np.flatnonzero(last > first)
        wanted = word_edges[members(np.stack([first, last], axis=1).ravel(), 2 * crossing)]
        if plain_specials:  # SentencePiece finds <sep> in its vocabulary even when told not to look for it
            is_special = np.isin(fresh["id"], vocabulary.special_ids) & ~fresh["added"]
            wanted = np.concatenate([wanted, fresh["start"][is_special] + 1])
        wanted = np.setdiff1d(wanted, cuts)
        cuts = np.union1d(cuts, wanted)
        rows = np.unique(np.searchsorted(text.starts[:, 0], wanted, "right") - 1)
    return pieces[np.argsort(pieces["row"], kind="stable")]


def _encode_rows(
    text: Text, tokenizer: Any, spans: Ints, rows: Ints, cuts: Ints, plain_specials: bool
) -> Iterator[Pieces]:
    for width in (1, 2):
        chosen = rows[text.paired[rows] == (width == 2)]
        if not len(chosen):
            continue
        # A segment goes in whole, or as the stretches between its cuts.
        edges = [[_edges(start, end, cuts) for start, end in row] for row in spans[chosen, :width].tolist()]
        stretches = [[[text.string[a:b] for a, b in pairwise(segment)] for segment in row] for row in edges]
        batch = tokenizer(
            *([row[s] if len(cuts) else row[s][0] for row in stretches] for s in range(width)),
            is_split_into_words=bool(len(cuts)),
            split_special_tokens=plain_specials,
            return_token_type_ids=True,
            return_attention_mask=False,
            return_special_tokens_mask=True,
            verbose=False,
        )
        lengths = np.array([len(ids) for ids in batch["input_ids"]])
        pieces = np.zeros(lengths.sum(), PIECE)
        pieces["row"] = np.repeat(chosen, lengths)
        for field, key in (("id", "input_ids"), ("type", "token_type_ids"), ("added", "special_tokens_mask")):
            pieces[field] = [value for row in batch[key] for value in row]
        for index, (start, end) in enumerate(pairwise(offsets_of(lengths).tolist())):
            if batch.encodings:
                _place_by_offsets(pieces[start:end], batch.encodings[index], edges[index])
            else:
                _place_by_search(pieces[start:end], tokenizer, stretches[index], edges[index], plain_specials)
        yield pieces


def _edges(start: int, end: int, cuts: Ints) -> list[int]:
    if not len(cuts):
        return [start, end]
    return [start, *cuts[np.searchsorted(cuts, start, "right") : np.searchsorted(cuts, end)].tolist(), end]


def _place_by_offsets(pieces: Pieces, encoding: Any, edges: list[list[int]]) -> None:
    places = []
    segment = 0
    for sequence, stretch, (start, end) in zip(encoding.sequence_ids, encoding.word_ids, encoding.offsets, strict=True):
        segment = segment if sequence is None else sequence
        base = edges[segment][stretch if sequence is not None and len(edges[segment]) > 2 else 0]
        places.append((segment, sequence is None, base + start, base + end))
    if places:
        pieces["segment"], pieces["added"], pieces["start"], pieces["end"] = zip(*places, strict=True)


def _place_by_search(
    pieces: Pieces, tokenizer: Any, stretches: list[list[str]], edges: list[list[int]], plain_specials: bool
) -> None:
    places = [
        (segment, base + start, base + end)
        for segment in range(len(edges))
        for stretch, base in zip(stretches[segment], edges[segment], strict=False)
        for start, end in align(tokenizer, stretch, tokenizer.tokenize(stretch, split_special_tokens=plain_specials))
    ]
    typed = ~pieces["added"]
    pieces["segment"][typed], pieces["start"][typed], pieces["end"][typed] = np.array(places, int).reshape(-1, 3).T
    pieces["segment"] = np.maximum.accumulate(pieces["segment"])


def _tighten(pieces: Pieces, text: Text, vocabulary: Vocabulary) -> None:
    """Take the spaces off each span. A bare space marker gets an empty span at the start of its word."""
    if not len(pieces):
        return
    start, end = text.skip(pieces["start"], SPACE), text.skip_back(pieces["end"], SPACE)
    empty = vocabulary.look_up(pieces["id"]).marker | (pieces["start"] == pieces["end"])
    has_text = (start < end) & ~empty
    pieces["end"] = np.where(empty, start, np.where(has_text, end, pieces["end"]))
    pieces["start"] = np.where(empty | has_text, start, pieces["start"])
    added = pieces["added"]
    pieces["start"][added] = pieces["end"][added] = text.starts[pieces["row"][added], pieces["segment"][added]]
