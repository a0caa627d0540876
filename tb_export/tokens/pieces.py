"""Run the tokenizer, and place each piece in the text."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tb_export.base.arrays import Flags, Ints, group_starts, members, offsets_of
from tb_export.schema.kinds import Kind
from tb_export.tokens.alignment import align, stretch_cuts
from tb_export.tokens.normalising import deleted_openings, widen
from tb_export.tokens.text import MARK, SPACE, Text
from tb_export.tokens.vocabulary import Entries, Vocabulary

# `start` and `end` index `Text.string`. `added` pieces are the tokenizer's own, and cover no text.
PIECE = np.dtype(
    [("row", "i4"), ("id", "i4"), ("type", "i1"), ("segment", "i1"), ("added", "?"), ("start", "i8"), ("end", "i8")]
)
Pieces = NDArray[np.void]


def encode(text: Text, spans: Ints, vocabulary: Vocabulary, word_edges: Ints, plain_specials: bool) -> Pieces:
    """Tokenise the (row, segment, start or end) spans as they stand, except that no piece may cross a word edge.

    A row with such a piece is cut there and tokenised again, until none is left.
    """
    deleted = deleted_openings(text, np.append(spans[..., 0], word_edges), vocabulary)
    if not deleted:
        return _encode(text, spans, vocabulary, word_edges, plain_specials)
    kept = np.delete(np.arange(len(text.string)), deleted)
    edges = np.unique(np.searchsorted(kept, word_edges))
    pieces = _encode(text.only(kept), np.searchsorted(kept, spans), vocabulary, edges, plain_specials)
    start = np.where(pieces["added"], text.starts[pieces["row"], pieces["segment"]], kept[pieces["start"]])
    pieces["end"] = np.where(pieces["start"] < pieces["end"], kept[pieces["end"] - 1] + 1, start)
    pieces["start"] = start
    return pieces


def _encode(text: Text, spans: Ints, vocabulary: Vocabulary, word_edges: Ints, plain_specials: bool) -> Pieces:
    pieces = np.empty(0, PIECE)
    searched = [] if vocabulary.tokenizer.is_fast else spans.reshape(-1, 2).tolist()
    cuts = np.array([cut for start, end in searched for cut in stretch_cuts(text.string, start, end)], np.int64)
    rows = np.arange(len(spans))
    while len(rows):
        fresh = np.concatenate(list(_encode_rows(text, vocabulary, spans, rows, cuts, plain_specials)))
        fresh = fresh[np.argsort(fresh["row"], kind="stable")]
        if vocabulary.normalizer is not None:
            widen(fresh, spans, text, vocabulary.normalizer)
        fresh = _close_cuts(fresh, text, vocabulary, cuts)
        _tighten(fresh, text, vocabulary)
        pieces = np.concatenate([pieces[~np.isin(pieces["row"], rows)], fresh])

        first, last = np.searchsorted(word_edges, fresh["start"], "right"), np.searchsorted(word_edges, fresh["end"])
        crossing = np.flatnonzero(last > first)
        wanted = word_edges[members(np.stack([first, last], axis=1).ravel(), 2 * crossing)]
        if plain_specials:  # SentencePiece finds <sep> in its vocabulary even when told not to look for it
            typed = fresh[typed_specials(fresh, text, vocabulary)]
            sources = text.slices(typed["start"], typed["end"])  # <unk> is fused with any unknown text before it
            lead = np.array([max(0, source.find(vocabulary.tokenizer.unk_token or "")) for source in sources], int)
            wanted = np.concatenate([wanted, typed["start"] + lead + 1])
        wanted = np.setdiff1d(wanted, cuts)
        cuts = np.union1d(cuts, wanted)
        rows = np.unique(np.searchsorted(text.starts[:, 0], wanted, "right") - 1)
    return pieces[np.argsort(pieces["row"], kind="stable")]


def shift_right(pieces: Pieces, start_id: int) -> Pieces:
    """A decoder's input: its start token, then the target without the end token, which it predicts but never reads."""
    first = group_starts(pieces["row"])
    last = np.roll(first, -1)
    starts = pieces[first]
    starts["end"] = starts["start"]
    starts["added"] = True
    starts["id"] = start_id
    shifted = np.concatenate([starts, pieces[~(last & pieces["added"])]])
    return shifted[np.argsort(shifted["row"], kind="stable")]


def typed_specials(pieces: Pieces, text: Text, vocabulary: Vocabulary) -> Flags:
    """The special tokens that stand in the text, the unknown token among them."""
    typed: Flags = np.isin(pieces["id"], vocabulary.special_ids)
    unknown = pieces["id"] == vocabulary.unknown_id
    sources = text.slices(pieces["start"][unknown], pieces["end"][unknown])
    typed[unknown] = [vocabulary.tokenizer.unk_token in source for source in sources]
    typed[pieces["added"]] = False
    return typed


def describe(pieces: Pieces, text: Text, vocabulary: Vocabulary) -> Entries:
    """An unknown token that is also the start or end token is special where it is typed or added, else unknown."""
    entries = vocabulary.look_up(pieces["id"])
    if vocabulary.unknown_id in vocabulary.special_ids:
        entries["unknown"] &= ~pieces["added"] & ~typed_specials(pieces, text, vocabulary)
        entries["kind"][entries["unknown"]] = Kind.WORD
    return entries


def _encode_rows(
    text: Text, vocabulary: Vocabulary, spans: Ints, rows: Ints, cuts: Ints, plain_specials: bool
) -> Iterator[Pieces]:
    for width in (1, 2):
        chosen = rows[text.paired[rows] == (width == 2)]
        if not len(chosen):
            continue
        # A segment goes in whole, or as the stretches between its cuts.
        edges = [[_edges(start, end, cuts) for start, end in row] for row in spans[chosen, :width].tolist()]
        stretches = [[[text.string[a:b] for a, b in pairwise(segment)] for segment in row] for row in edges]
        batch = vocabulary.tokenizer(
            *([row[s] if len(cuts) else row[s][0] for row in stretches] for s in range(width)),
            add_special_tokens=vocabulary.framed,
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
                _place_by_search(pieces[start:end], vocabulary, stretches[index], edges[index], plain_specials)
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
    pieces: Pieces, vocabulary: Vocabulary, stretches: list[list[str]], edges: list[list[int]], plain_specials: bool
) -> None:
    places = [
        (segment, base + start, base + end)
        for segment in range(len(edges))
        for stretch, base in zip(stretches[segment], edges[segment], strict=False)
        for start, end in align(vocabulary, stretch, plain_specials)
    ]
    own = ~pieces["added"]
    pieces["segment"][own], pieces["start"][own], pieces["end"][own] = np.array(places, int).reshape(-1, 3).T
    pieces["segment"] = np.maximum.accumulate(pieces["segment"])


def _close_cuts(pieces: Pieces, text: Text, vocabulary: Vocabulary, cuts: Ints) -> Pieces:
    """Take out the space that SentencePiece puts at each cut, because the text has none there."""
    cuts = cuts[(text.classes[cuts] != SPACE) & (text.classes[cuts - 1] != SPACE)]
    at_cut = np.flatnonzero(np.isin(pieces["start"], cuts) & ~pieces["added"])
    is_marker = vocabulary.look_up(pieces["id"][at_cut])["marker"]
    pieces["id"][at_cut] = [vocabulary.without_space(token_id) for token_id in pieces["id"][at_cut].tolist()]
    return np.delete(pieces, at_cut[is_marker])


def _tighten(pieces: Pieces, text: Text, vocabulary: Vocabulary) -> None:
    """Make each span the piece's own text: without spaces, and with any accents that the tokenizer dropped.

    A bare space marker gets an empty span where the next piece starts.
    """
    added = pieces["added"]
    pieces["start"][added] = pieces["end"][added] = text.starts[pieces["row"][added], pieces["segment"][added]]
    own = pieces[~added]
    start, end = text.skip(own["start"], SPACE), text.skip_back(own["end"], SPACE)
    start, end = np.where(start < end, (start, end), (own["start"], own["end"]))  # a tab may be a piece
    empty = vocabulary.look_up(own["id"])["marker"] | (start == end)
    start = np.where(empty, text.ends[own["row"], own["segment"]], start)
    start = np.minimum.accumulate(start[::-1])[::-1]
    with_accents = np.minimum(text.skip(end, MARK), np.append(start, len(text.string))[np.searchsorted(start, end)])
    pieces["start"][~added] = start
    pieces["end"][~added] = np.where(empty, start, np.maximum(end, with_accents))
