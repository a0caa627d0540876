"""Make up for the offsets that a tokenizer's normaliser gets wrong.

Where several characters become one, the tokenizers library reports the offset of only one of them: the first if Unicode
composes them, as with Hangul's jamo, and the last if a rule replaces them, as with TeX's `` under ALBERT and XLNet.
And where SentencePiece's normaliser deletes the first character that it is given, it shifts all the offsets after it.
"""

import re
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tb_export.base.arrays import Ints
from tb_export.tokens.text import EDGE, MARK, SPACE, Text
from tb_export.tokens.vocabulary import Vocabulary

_CONTROLS = re.compile(r"[\x01-\x08\x0b\x0e-\x1f\x7f-\x9f]+")


def deleted_openings(text: Text, starts: Ints, vocabulary: Vocabulary) -> list[int]:
    """The control characters that the normaliser would delete at one of these starts, or after a typed token."""
    if vocabulary.normalizer is None:
        return []
    openings = set(starts.tolist())
    typed = tuple(vocabulary.tokenizer.added_tokens_encoder)
    deleted: list[int] = []
    for run in _CONTROLS.finditer(text.string):
        first = run.start()
        while text.classes[first - 1] == MARK:  # ALBERT strips accents first, which may leave the run at the start
            first -= 1
        for place in range(first, run.end()):
            opens = place in openings or text.string.endswith(typed, 0, place)
            if opens and not vocabulary.normalizer.normalize_str(text.string[place]):
                deleted.append(place)
                openings.add(place + 1)
    return deleted


def widen(pieces: NDArray[np.void], spans: Ints, text: Text, normalizer: Any) -> None:
    """Give each piece all the characters that the normaliser merged into it, within the `spans` that were tokenised.

    Pieces that share an edge, such as the bytes of one character, still share it afterwards.
    """
    own = ~pieces["added"]
    start, end = pieces["start"][own], pieces["end"][own]
    bounds = spans[pieces["row"][own], pieces["segment"][own]]
    following = np.minimum(np.append(start[1:], len(text.string)), bounds[:, 1])
    before_gap = np.flatnonzero((end < following) & (text.classes[end] != SPACE))
    ends = [_composed_end(text.string, start[piece], end[piece], following[piece]) for piece in before_gap]
    end = _moved(end, end[before_gap], ends)

    covered = np.maximum(np.append(0, np.maximum.accumulate(end)[:-1]), bounds[:, 0])
    after_gap = np.flatnonzero((covered < start) & (text.classes[start - 1] != SPACE))
    starts = [_replaced_start(text, start[piece], covered[piece], normalizer) for piece in after_gap]
    pieces["start"][own], pieces["end"][own] = _moved(start, start[after_gap], starts), end


def _composed_end(string: str, start: int, end: int, limit: int) -> int:
    length = len(unicodedata.normalize("NFKC", string[start:end]))
    while end < limit and len(unicodedata.normalize("NFKC", string[start : end + 1])) == length:
        end += 1
    return end


def _replaced_start(text: Text, start: int, limit: int, normalizer: Any) -> int:
    """The model does not see a character that the normaliser deletes, and a mark goes with the letter before it."""
    while start > limit and text.classes[start - 1] not in (SPACE, MARK, EDGE):
        if not normalizer.normalize_str(text.string[start - 1]).strip():
            break
        start -= 1
    return start


def _moved(positions: Ints, old: Ints, new: list[int]) -> Ints:
    target = np.arange(positions.max(initial=0) + 1)
    target[old] = new
    return target[positions]
