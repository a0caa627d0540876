"""Keep a corpus's word boundaries from the model, and tell when they reached it.

In a script without spaces they reach it as spaces, or as cuts through its pieces. Either gives away the answer to a
probe that asks where words end.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.base.arrays import Flags, Ints, offsets_of, with_columns
from tb_export.corpus import Corpus
from tb_export.errors import CorpusError
from tb_export.tokens.pieces import Pieces, encode
from tb_export.tokens.text import LETTER, Text, character_class
from tb_export.tokens.vocabulary import Vocabulary
from tb_export.tokens.words import segmented_languages


def hide_boundaries(corpus: Corpus) -> Corpus:
    """The corpus as its writers would have typed it, with its words in the column `segmented` and nowhere else."""
    rows = corpus.rows
    if "segmented" in rows.column_names:
        raise CorpusError("--hide-boundaries fills the column 'segmented', which the corpus has already. Rename it.")
    texts = rows["text"].to_pylist()
    spaced = pc.is_in(rows["lang"], pa.array(segmented_languages(rows), pa.string())).to_numpy()
    marked = Text.join(texts, [None] * len(texts)).unspaced_rows() & (spaced | (corpus.words is not None))
    if not marked.any():
        raise CorpusError(
            "--hide-boundaries needs Chinese, Japanese or Thai with its words marked: CoNLL-U, BIO, or spaces between "
            "the words. Leave it out for this corpus."
        )
    segmented = texts
    if corpus.words is not None:
        row, start = (corpus.words[name].to_numpy() for name in ("row", "start"))
        cuts = np.split(start, np.searchsorted(row, np.arange(1, len(texts))))
        segmented = [
            " ".join(text[a:b].strip() for a, b in pairwise([0, *at[1:].tolist(), len(text)]))
            for text, at in zip(texts, cuts, strict=True)
        ]
    rows = rows.append_column("segmented", pc.if_else(marked, pa.array(segmented, pa.string()), ""))
    rows = with_columns(rows, {"text": _natural(texts, marked & spaced)})
    return replace(corpus, rows=rows, words=None)


def boundaries_seen(
    text: Text, pieces: Pieces, marked: Flags, spaced: Flags, vocabulary: Vocabulary, plain_specials: bool
) -> pa.Array:
    """Whether each row's pieces differ from those of its natural text. Null for rows that have no such boundaries."""
    marked = marked & text.unspaced_rows()
    seen = np.zeros(len(marked), bool)
    if len(rows := np.flatnonzero(marked)):
        texts, pairs = (text.slices(text.starts[rows, side], text.ends[rows, side]) for side in (0, 1))
        natural = Text.join(_natural(texts, spaced[rows]), [*pairs])
        spans = np.stack([natural.starts, natural.ends], axis=-1)
        plain = encode(natural, spans, vocabulary, np.empty(0, np.int64), plain_specials)
        read, expected = _ids_by_row(pieces, len(marked)), _ids_by_row(plain, len(rows))
        seen[rows] = [not np.array_equal(read[row], ids) for row, ids in zip(rows, expected, strict=True)]
    return pa.array(seen, mask=~marked)


def _natural(texts: list[str], spaced: Flags) -> list[str]:
    """Without the spaces that mark words. Those between letters, as in "New York", are the writer's own."""

    def close(text: str) -> str:
        words = text.split()
        apart = (character_class(a[-1]) == character_class(b[0]) == LETTER for a, b in pairwise(words))
        return "".join(f"{word} " if space else word for word, space in zip(words, [*apart, False], strict=False))

    return [close(text) if has_spaces else text for text, has_spaces in zip(texts, spaced, strict=True)]


def _ids_by_row(pieces: Pieces, rows: int) -> list[Ints]:
    return np.split(pieces["id"], offsets_of(np.bincount(pieces["row"], minlength=rows))[1:-1])
