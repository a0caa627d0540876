"""A stretch of the corpus as one string, with a class for each character."""

import unicodedata
from dataclasses import dataclass
from functools import cache

import numpy as np

from tb_export.base.arrays import Flags, Ints, offsets_of

LETTER, SPACE, PUNCTUATION, UNSPACED, MARK, EDGE = range(6)

# Scripts that are written without spaces between words.
_UNSPACED = ("CJK ", "IDEOGRAPHIC ", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


@cache
def character_class(character: str) -> int:
    category = unicodedata.category(character)
    if character.isspace():
        return SPACE
    if category[0] in "PS":
        return PUNCTUATION
    if category[0] == "M" or category == "Cf" or character in "ﾞﾟ":  # half-width voicing marks count as letters
        return MARK
    return UNSPACED if unicodedata.name(character, "").startswith(_UNSPACED) else LETTER


def classify(string: str) -> Ints:
    points = np.frombuffer(string.encode("utf-32-le"), np.uint32)
    table = np.zeros(points.max(initial=0) + 1, np.uint8)
    present = np.flatnonzero(np.bincount(points))
    table[present] = [character_class(chr(point)) for point in present]
    return table[points]


@dataclass(frozen=True)
class Text:
    """Every row's text and pair, end to end, each followed by one character of class EDGE."""

    string: str
    classes: Ints
    starts: Ints  # (row, segment)
    ends: Ints  # (row, segment)
    paired: Flags  # (row,)

    @classmethod
    def join(cls, texts: list[str], pairs: list[str | None]) -> "Text":
        segments = [segment for text, pair in zip(texts, pairs, strict=True) for segment in (text, pair or "")]
        string = "\0".join(segments) + "\0"
        offsets = offsets_of([len(segment) + 1 for segment in segments])
        classes = classify(string)
        classes[offsets[1:] - 1] = EDGE
        paired = np.array([bool(pair) for pair in pairs])
        return cls(string, classes, offsets[:-1].reshape(-1, 2), offsets[1:].reshape(-1, 2) - 1, paired)

    def only(self, kept: Ints) -> "Text":
        """With only the characters at these positions, which ascend and include every EDGE."""
        string = "".join(self.string[place] for place in kept.tolist())
        starts, ends = np.searchsorted(kept, self.starts), np.searchsorted(kept, self.ends)
        return Text(string, self.classes[kept], starts, ends, self.paired)

    def slices(self, starts: Ints, ends: Ints) -> list[str]:
        return [self.string[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def unspaced_rows(self) -> Flags:
        """The rows that hold a script which is written without spaces."""
        return np.logical_or.reduceat(self.classes == UNSPACED, self.starts[:, 0])

    def skip(self, positions: Ints, character_class: int) -> Ints:
        """Each position moved right, past any characters of this class."""
        others = np.flatnonzero(self.classes != character_class)
        return others[np.searchsorted(others, positions)]

    def skip_back(self, positions: Ints, character_class: int) -> Ints:
        """Each position moved left, past any characters of this class."""
        after_others = np.concatenate([[0], np.flatnonzero(self.classes != character_class) + 1])
        return after_others[np.searchsorted(after_others, positions, side="right") - 1]
