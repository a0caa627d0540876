"""Fit rows to the model's length limit: cut single texts into parts, and shorten pairs."""

import math

import numpy as np

from tb_export.arrays import Flags, Ints


def cut_points(first: Flags, after_space: Flags, room: int) -> list[int]:
    """Where each part of a text starts, and where the last ends, so that parts are even and hold at most `room` pieces.

    Cuts fall at a space if there is one in reach, else between words, and inside a word only if it alone is too long.
    """
    cuts = [0]
    while (left := len(first) - cuts[-1]) > room:
        target = math.ceil(left / math.ceil(left / room))
        reach = slice(cuts[-1] + 1, cuts[-1] + room + 1)
        sizes = np.arange(1, room + 1)
        choices = (sizes[first[reach] & after_space[reach] & (2 * sizes >= target)], sizes[first[reach]], sizes)
        allowed = next(choice for choice in choices if len(choice))
        cuts.append(cuts[-1] + int(allowed[np.abs(allowed - target).argmin()]))
    return [*cuts, len(first)]


def split_text(added: Flags, first: Flags, after_space: Flags, limit: int) -> list[Ints]:
    """The pieces of each part of one row. Every part gets the special tokens that frame the row."""
    frame, body = np.flatnonzero(added), np.flatnonzero(~added)
    cuts = cut_points(first[body], after_space[body], limit - len(frame))
    return [np.union1d(frame, part) for part in np.split(body, cuts[1:-1])]


def truncate_pair(added: Flags, first: Flags, segment: Ints, limit: int) -> Ints:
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
