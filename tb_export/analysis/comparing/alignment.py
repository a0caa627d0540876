"""What two runs have in common: their tokens, or, where their tokenizers differ, their words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tb_export.analysis.vectors.pooling import span_means
from tb_export.analysis.vectors.reading import Reader, raw
from tb_export.base.arrays import Ints, members, offsets_of
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError
from tb_export.schema.layers import Layer
from tb_export.schema.words import in_words, word_firsts
from tb_export.store.reader import Store
from tb_export.tokens.text import SPACE, classify


@dataclass(frozen=True)
class Units:
    """One run's tokens for each unit that the runs share."""

    store: Store
    tokens: Ints
    offsets: Ints

    @cached_property
    def firsts(self) -> Ints:
        return self.tokens[self.offsets[:-1]]

    def reader(self, layer: Layer) -> Reader:
        """A unit's vector is the mean of its tokens'. The layer is mapped for as long as the reader is kept."""
        vectors = self.store.vectors(layer)
        if len(self.tokens) == len(self.offsets) - 1:
            return lambda units: raw(vectors)(self.tokens[units])
        return lambda units: span_means(vectors, self.tokens, self.offsets, units)


@dataclass(frozen=True)
class Alignment:
    a: Units
    b: Units
    rows: Ints | None  # (row, run): the rows in common, if both runs cut them into the same tokens

    def __len__(self) -> int:
        return len(self.a.offsets) - 1


def align(a: Store, b: Store) -> Alignment:
    if a.manifest.corpus.sha256 != b.manifest.corpus.sha256:
        first, second = (
            f"{s.layout.root.name} ({s.manifest.corpus.name}, {counted(s.manifest.rows, 'row')})" for s in (a, b)
        )
        remedy = "with the same --limit and columns: tb-export --model A --model B corpus.tsv"
        if a.manifest.embedding or b.manifest.embedding:
            remedy += ". A sentence-embedding model changes the rows if they are pairs, or if it has a default prompt."
        problem = f"{first} and {second} are runs of different texts, so no token of one is a token of the other."
        raise NotApplicableError(
            f"{problem} Export both models on one corpus, {remedy}",
            in_tab=f"{problem} Choose another run under “Compared with” in the sidebar, or export both models on one "
            f"corpus, {remedy}",
        )
    rows = [np.flatnonzero(np.isin(one.corpus_rows, other.corpus_rows)) for one, other in ((a, b), (b, a))]
    if not len(rows[0]):
        raise NotApplicableError("These runs hold different samples of their corpus. Raise --vector-budget for one.")
    tokens = [members(store.token_offsets, own) for store, own in zip((a, b), rows, strict=True)]
    spelled = [store.tokens.select(["token", "position"]) for store in (a, b)]
    spelled = [table if len(own) == len(table) else table.take(own) for table, own in zip(spelled, tokens, strict=True)]
    if spelled[0].equals(spelled[1]):
        kept = a.ordinary[tokens[0]] & b.ordinary[tokens[1]]
        offsets = np.arange(kept.sum() + 1)
        alignment = Alignment(Units(a, tokens[0][kept], offsets), Units(b, tokens[1][kept], offsets), np.stack(rows, 1))
    else:
        alignment = _by_words(a, b)
    if len(alignment) < 2:
        raise NotApplicableError("These runs share fewer than two words that both models can read. Export more text.")
    return alignment


def _word_spans(store: Store) -> tuple[Ints, Ints, Ints, Ints]:
    """The tokens of words, each one's word, and each word's start and end as offsets in the whole corpus.

    Offsets in `text` do not count white space, which --hide-boundaries takes out of it.
    """
    tokens = np.flatnonzero(in_words(store.tokens))
    first = word_firsts(store.tokens)[tokens]
    rows = store.token_rows[tokens]
    source = store.corpus_rows
    segment = store.tokens["segment"].to_numpy()[tokens]
    texts = store.rows["text"].to_pylist()
    row_start = offsets_of([len(text) for text in texts])
    without_spaces = offsets_of(classify("".join(texts)) != SPACE)
    # The parts of a long row add up to its text.
    origin = without_spaces[row_start[np.searchsorted(source, source)]][rows]
    base = (2 * source[rows].astype(np.int64) + segment) << 32

    def in_corpus(name: str) -> Ints:
        in_row = store.tokens[name].to_numpy()[tokens]
        in_texts = np.where(segment == 0, row_start[rows] + in_row, 0)
        return np.asarray(base + np.where(segment == 0, without_spaces[in_texts] - origin, in_row))

    heads = np.flatnonzero(first)
    start, end = np.minimum.reduceat(in_corpus("start"), heads), np.maximum.reduceat(in_corpus("end"), heads)
    return tokens, np.cumsum(first) - 1, start, end


def _by_words(a: Store, b: Store) -> Alignment:
    """Words that overlap are joined, so that BERT's ' and t meet GPT-2's 't. A unit must span the same text in both."""
    sides = [_word_spans(store) for store in (a, b)]
    start, end = (np.concatenate([side[column] for side in sides]) for column in (2, 3))
    order = np.argsort(start, kind="stable")
    opens = start[order] >= np.append(-1, np.maximum.accumulate(end[order])[:-1])
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(opens) - 1
    count = int(opens.sum())
    groups = np.split(group, [len(sides[0][2])])

    low, high = np.full((2, count), np.iinfo(np.int64).max), np.full((2, count), -1)
    good = np.ones(count, bool)
    for run, (store, (tokens, word, starts, ends), own) in enumerate(zip((a, b), sides, groups, strict=True)):
        np.minimum.at(low[run], own, starts)
        np.maximum.at(high[run], own, ends)
        good[own[word[~store.ordinary[tokens]]]] = False
    good &= (low[0] == low[1]) & (high[0] == high[1])

    def units(run: int) -> Units:
        tokens, word, *_ = sides[run]
        unit = groups[run][word]
        return Units((a, b)[run], tokens[good[unit]], offsets_of(np.bincount(unit, minlength=count)[good]))

    return Alignment(units(0), units(1), None)
