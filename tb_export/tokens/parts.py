"""Fit rows to the model's length limit: cut single texts into parts, and shorten pairs or slide over their contexts."""

import math
from dataclasses import dataclass

import numpy as np

from tb_export.base.arrays import Flags, Ints, group_starts, offsets_of, positions_in
from tb_export.tokens.pieces import Pieces
from tb_export.tokens.text import SPACE, Text
from tb_export.tokens.words import character_starts

# Pieces that neighbouring parts of a context share, so that an answer at a cut is whole in one of them.
_OVERLAP = 128


@dataclass(frozen=True)
class Parts:
    """Rows as the model gets them: whole corpus rows, or parts of them."""

    pieces: Pieces  # whose `row` counts parts
    first: Flags  # (piece,): whether it starts a word
    source: Ints  # (part,): the row of the `Text` that it comes from
    starts: Ints  # (part, segment): its texts, as spans of `Text.string`
    ends: Ints


def fit(pieces: Pieces, first: Flags, marker: Flags, text: Text, limit: int, whole: Flags, slide: bool) -> Parts:
    """Leave out rows with no pieces of their own, split long texts, and truncate the rows that must stay `whole`.

    With `slide`, those are not truncated: each part has the first text and a stretch of the second.
    """
    added = pieces["added"]
    after_space = text.classes[pieces["start"] - 1] == SPACE
    edges = np.stack([first & after_space, first, character_starts(pieces, marker)], axis=1)
    offsets = offsets_of(np.bincount(pieces["row"])).tolist()
    kept: list[Ints] = []
    for row in np.unique(pieces["row"][~added]).tolist():
        own = np.arange(offsets[row], offsets[row + 1])
        if len(own) <= limit:
            kept.append(own)
        elif whole[row] and slide:
            in_context = ~added[own] & (pieces["segment"][own] == 1)
            question, context = own[~in_context], own[in_context]
            room = limit - len(question)
            overlap = min(_OVERLAP, room // 2)
            kept += [
                np.union1d(question, context[at : at + room]) for at in range(0, len(context) - overlap, room - overlap)
            ]
        elif whole[row]:
            kept.append(own[_truncate_pair(added[own], first[own], pieces["segment"][own], limit)])
        else:  # every part gets the special tokens that frame the row
            frame, body = own[added[own]], own[~added[own]]
            kept += [np.union1d(frame, part) for part in np.split(body, _cut_points(edges[body], limit - len(frame)))]

    lengths = np.array([len(part) for part in kept])
    heads = offsets_of(lengths)[:-1]
    pieces, first = pieces[np.concatenate(kept)], first[np.concatenate(kept)]
    first |= np.roll(pieces["added"], 1)
    first[heads] = True
    source = pieces["row"][heads]
    pieces["row"] = np.repeat(np.arange(len(kept)), lengths)

    # A part's text runs from its first piece to the next part's, so the parts add up to the whole. A pair's
    # parts all keep both its texts.
    starts, ends = text.starts[source], text.ends[source]
    later = np.flatnonzero(~group_starts(source) & ~whole[source])
    first_text = np.minimum.reduceat(np.where(pieces["added"], len(text.string), pieces["start"]), heads)
    starts[later, 0] = ends[later - 1, 0] = first_text[later]
    place = pieces["row"], pieces["segment"]
    for name in ("start", "end"):  # a cut inside a character, or the frame, lies outside the part's text
        pieces[name] = np.clip(pieces[name], starts[place], ends[place])
    return Parts(pieces, first, source, starts, ends)


def within_limit(pieces: Pieces, limit: int) -> Flags:
    """The pieces that a tokenizer's own truncation keeps: each row's frame, and as many of the first as then fit."""
    row = pieces["row"]
    own = ~pieces["added"]
    room = limit - np.bincount(row, pieces["added"])
    kept = np.ones(len(pieces), bool)
    kept[own] = positions_in(np.bincount(row[own])) < room[row[own]]
    return kept


def _cut_points(edges: Flags, room: int) -> list[int]:
    """Where to cut a text so that its parts are even and hold at most `room` pieces.

    `edges` says of each piece whether it comes after a space, starts a word and starts a character: a cut takes the
    first of these that is in reach.
    """
    cuts = [0]
    sizes = np.arange(1, room + 1)
    while (left := len(edges) - cuts[-1]) > room:
        target = math.ceil(left / math.ceil(left / room))
        space, word, character = edges[cuts[-1] + sizes].T
        choices = (sizes[space & (2 * sizes >= target)], sizes[word], sizes[character], sizes)
        allowed = next(choice for choice in choices if len(choice))
        cuts.append(cuts[-1] + int(allowed[np.abs(allowed - target).argmin()]))
    return cuts[1:]


def _truncate_pair(added: Flags, first: Flags, segment: Ints, limit: int) -> Ints:
    """The pieces of a pair that remain when the longer text loses words from its end until the pair fits."""
    room = limit - int(added.sum())
    bodies = [np.flatnonzero(~added & (segment == index)) for index in (0, 1)]
    kept = [np.flatnonzero(added)]
    for index, (body, other) in enumerate(zip(bodies, reversed(bodies), strict=True)):
        size = max(room - len(other), (room + index) // 2)
        if size < len(body):
            size = int(np.flatnonzero(first[body[: size + 1]]).max()) or size
        kept.append(body[:size])
    return np.sort(np.concatenate(kept))
