"""Which pieces make up a word.

Words come from the text, not from the tokenizer, so they mean the same for every model: runs of letters and digits, and
single punctuation marks. In scripts without spaces each piece is a word, unless WordPiece joins it to the one before.
The corpus's own words replace all of that, whether it lists them or puts spaces in a script that has none.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Flags, Ints, codes, group_starts, positions_in
from tb_export.corpus import Corpus
from tb_export.schema.kinds import Kind
from tb_export.tokens.pieces import Pieces
from tb_export.tokens.text import EDGE, LETTER, MARK, SPACE, UNSPACED, Text
from tb_export.tokens.vocabulary import Entries

# Rows of each language that decide whether its text is segmented.
_ROWS_TO_JUDGE = 500


@dataclass(frozen=True)
class GivenWords:
    """The corpus's own words, as spans of `Text.string`."""

    row: Ints
    start: Ints
    end: Ints
    index: Ints  # within the corpus's row
    columns: pa.Table

    @classmethod
    def of(cls, corpus: Corpus, span: range, text: Text) -> "GivenWords | None":
        """The words of the rows that `text` holds."""
        if corpus.words is None:
            return None
        low, high = np.searchsorted(corpus.words["row"].to_numpy(), [span.start, span.stop]).tolist()
        words = corpus.words.slice(low, high - low)
        row = words["row"].to_numpy() - span.start
        start, end = (text.starts[row, 0] + words[name].to_numpy() for name in ("start", "end"))
        return cls(row, start, end, positions_in(np.bincount(row)), words.drop_columns(["row", "start", "end"]))

    def find(self, positions: Ints) -> Ints:
        """The word at each position, or -1."""
        found = np.searchsorted(self.start, positions, "right") - 1
        return np.where(positions < np.append(self.end, 0)[found], found, -1)


def segmented_languages(rows: pa.Table) -> list[str]:
    """Languages whose script has no spaces, but whose rows have them between words."""
    language, names = codes(rows["lang"])
    segmented = []
    for code, name in enumerate(names):
        texts = rows["text"].take(np.flatnonzero(language == code)[:_ROWS_TO_JUDGE]).to_pylist()
        classes = Text.join([text[:1000] for text in texts], [None] * len(texts)).classes
        unspaced = classes == UNSPACED
        joined = np.sum(unspaced[:-1] & unspaced[1:])
        apart = np.sum(unspaced[:-2] & (classes[1:-1] == SPACE) & unspaced[2:])
        if 3 * apart > joined:  # words average under four characters; a space inside a name is far rarer
            segmented.append(name)
    return segmented


def character_starts(pieces: Pieces, marker: Flags) -> Flags:
    """Whether each piece shares no character with an earlier one, and is not the piece that a space marker opens."""
    covered = np.concatenate([[0], np.maximum.accumulate(pieces["end"])[:-1]])
    return (pieces["start"] >= covered) & ~np.roll(marker, 1)


def word_starts(pieces: Pieces, entries: Entries, text: Text, segmented: Flags, given: GivenWords | None) -> Flags:
    """Whether each piece is the first of a word. A special token is a word of its own."""
    start = pieces["start"]
    here, before = text.classes[start], text.classes[text.skip_back(start, MARK) - 1]
    # Rows of other scripts may share the language, if the corpus names none.
    segmented = segmented & text.unspaced_rows()
    joins = (
        ((here == LETTER) & (before == LETTER)) | (here == MARK) | entries["continuation"] | segmented[pieces["row"]]
    )
    first: Flags = ~joins | np.isin(before, (SPACE, EDGE)) | np.isin(here, (SPACE, EDGE))
    if given is not None:
        word = given.find(start)
        first = np.where(word >= 0, word != np.roll(word, 1), first | (np.roll(word, 1) >= 0))

    alone = entries["kind"] >= Kind.CLASS
    first &= character_starts(pieces, entries["marker"])
    first |= alone | np.roll(alone, 1) | group_starts(pieces["row"], pieces["segment"])
    return first
