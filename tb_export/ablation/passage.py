"""A corpus as one running text, with its words and sentences."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.ablation.descriptions import COMMON_SHARE
from tb_export.base.arrays import Flags, Ints, codes, offsets_of
from tb_export.corpus import Corpus
from tb_export.options.export import ExportOptions
from tb_export.tokens.text import SPACE, UNSPACED, character_class, classify
from tb_export.tokens.tokenize import tokenize

_FULL_STOPS = (".", "!", "?")
_WIDE_STOPS = ("。", "！", "？")
_WIDE_MARKS = (*_WIDE_STOPS, "、", "，")
_PUNCTUATION = r"""^[.,;:!?"'\p{Ps}\p{Pe}\p{Pi}\p{Pf}]+$"""
_NO_LIMIT = 2**30


@dataclass(frozen=True)
class Passage:
    """Each array has one entry per word."""

    text: str  # the rows, joined by spaces unless their script has none
    start: Ints
    end: Ints
    pieces: Ints  # about how many tokens the word takes
    sentence: Ints
    spelling: Ints  # the same number for the same word, whatever its case
    columns: pa.Table  # the corpus's own tags

    @cached_property
    def common(self) -> Flags:
        counts = np.bincount(self.spelling)
        order = np.argsort(-counts, kind="stable")
        enough = np.searchsorted(np.cumsum(counts[order]), COMMON_SHARE * len(self.spelling)) + 1
        return np.isin(self.spelling, order[:enough])

    @cached_property
    def after_space(self) -> Flags:
        spaced: Flags = classify(self.text)[self.start - 1] == SPACE
        return spaced

    def write(self, words: Ints) -> str:
        """These words in this order. Neighbours keep what stood between them, and the others get a space."""
        runs = np.split(words, np.flatnonzero(np.diff(words) != 1) + 1) if len(words) else []
        texts = [self.text[self.start[run[0]] : self.end[run[-1]]] for run in runs]
        return "".join(_gap(before, text) + text for before, text in zip(["", *texts], texts, strict=False))


def read_passage(corpus: Corpus, tokenizer: Any) -> Passage:
    """Words are the corpus's own, if it has them. The second text of a pair follows its first."""
    tokenized = tokenize(corpus, tokenizer, _NO_LIMIT, ExportOptions(unit="word"))
    piece_rows = np.repeat(np.arange(len(tokenized.rows)), np.diff(tokenized.input_offsets))
    is_word = tokenized.tokens["word_index"].to_numpy() >= 0
    pieces = np.bincount(tokenized.token_offsets[piece_rows] + tokenized.inputs["unit"])[is_word]
    words = tokenized.tokens.filter(is_word)
    unit = 2 * words["row"].to_numpy() + words["segment"].to_numpy()
    start, end = (words[name].to_numpy().astype(np.int64) for name in ("start", "end"))

    sides = zip(tokenized.rows["text"].to_pylist(), tokenized.rows["text_pair"].to_pylist(), strict=True)
    texts = [text or "" for pair in sides for text in pair]
    joined = []
    origins = np.zeros(len(texts), np.int64)
    last = ""
    for index, text in enumerate(texts):
        gap = _gap(last, text.strip())
        origins[index] = len(gap) - (len(text) - len(text.lstrip()))
        joined.append(gap + text.strip())
        last = joined[-1] or last
    origins += offsets_of(np.array([len(text) for text in joined]))[:-1]
    start, end = start + origins[unit], end + origins[unit]

    text = "".join(joined)
    opens = np.diff(unit, prepend=-1) != 0
    if corpus.words is None:
        heads = np.flatnonzero(_word_starts(words["word"], opens | (start > np.roll(end, 1)), classify(text)[start]))
        start = start[heads]
        end = np.maximum.reduceat(end, heads)
        pieces = np.add.reduceat(pieces, heads)
        opens = opens[heads]
    spans = zip(start.tolist(), end.tolist(), strict=True)
    spelled = pa.chunked_array([[text[low:high] for low, high in spans]], pa.string())
    if corpus.words is None:
        opens[1:] |= _ends_sentence(spelled, start[1:] > end[:-1])
    tags = words.select(corpus.words.drop_columns(["row", "start", "end"]).column_names if corpus.words else [])
    return Passage(text, start, end, pieces, np.cumsum(opens) - 1, codes(pc.utf8_lower(spelled))[0], tags)


def _word_starts(words: pa.ChunkedArray, after_space: Flags, classes: Ints) -> Flags:
    """Join what stands between two spaces, less the punctuation at its ends. Shuffling must not break up `<unk>`."""
    alone = (classes == UNSPACED) | pc.is_in(words, pa.array(_WIDE_MARKS)).to_numpy()
    opens = after_space | alone | np.roll(alone, 1)
    core = ~pc.match_substring_regex(words, _PUNCTUATION).to_numpy()
    stretch = np.cumsum(opens) - 1
    seen = offsets_of(core.astype(np.int64))
    edges = seen[np.append(np.flatnonzero(opens), len(opens))]
    starts: Flags = (seen[:-1] == edges[stretch]) | (seen[:-1] == edges[stretch + 1])  # no core before it, or none left
    return starts


def _ends_sentence(words: pa.ChunkedArray, spaced: Flags) -> Flags:
    """For each word but the last. A stop counts before a space, unless a small letter or a digit comes next."""
    goes_on = pc.match_substring_regex(words, r"^[\p{Ll}\p{Nd},;]").to_numpy()[1:]
    narrow, wide = (pc.is_in(words, pa.array(stops)).to_numpy()[:-1] for stops in (_FULL_STOPS, _WIDE_STOPS))
    ends: Flags = wide | (narrow & spaced & ~goes_on)
    return ends


def _gap(before: str, after: str) -> str:
    def unspaced(character: str) -> bool:
        return character_class(character) == UNSPACED or character in _WIDE_MARKS

    return " " if before and after and not (unspaced(before[-1]) and unspaced(after[0])) else ""
