"""The part of a corpus that one run holds: all of it, a sample, or one side of its pairs."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.base.arrays import Ints, with_columns
from tb_export.corpus import Corpus
from tb_export.corpus.names import free_name
from tb_export.corpus.sheet import repeated, take_words
from tb_export.tokens.chat import write_conversations


@dataclass(frozen=True)
class Excerpt(Corpus):
    numbers: Ints
    """Each row's number in the whole corpus."""
    sha256: str
    """Of the whole corpus's texts, so that a sample can be compared with a full run."""
    sampled_from: int | None = None
    """If it is a sample, how many rows it was drawn from."""
    is_typed: bool = False
    """Typed text is read whole or refused, where a corpus's long rows are split or truncated."""
    part: int | None = None
    """If its one row comes from a run, the part of that row that is wanted."""
    is_from_run: bool = False
    """Whether its one row is a run's, or an edit of one. Any prompt is then in the text already."""
    is_chat: bool = False
    """Whether its texts are conversations that have been written out."""

    @classmethod
    def of(cls, corpus: Corpus) -> "Excerpt":
        return cls(**vars(corpus), numbers=np.arange(len(corpus.rows)), sha256=_text_hash(corpus.rows))

    def where(self, row: int) -> str:
        return super().where(int(self.numbers[row]))

    def noted(self, *notes: str) -> "Excerpt":
        return replace(self, notes=(*self.notes, *notes))

    def take(self, rows: Ints) -> "Excerpt":
        """Only these rows, which ascend."""
        words = take_words(self.words, rows.astype(np.int64))
        return replace(self, rows=self.rows.take(rows), words=words, numbers=self.numbers[rows])

    def sources(self) -> "Excerpt":
        """What an encoder reads: each text alone, with its target as a column."""
        rows = self._alone("text", "text_pair", "target")
        return replace(self, rows=rows, sha256=_text_hash(rows))

    def targets(self) -> "Excerpt":
        """What a decoder reads. Rows without a target have no text, and must be left out."""
        rows = self._alone("text_pair", "text", "source")
        return replace(self, rows=rows, words=None, sha256=_text_hash(self.rows, ("text_pair", "text")))

    def pairs_apart(self) -> "Excerpt":
        """A corpus with a row for each sentence of a pair, the second after the first."""
        paired = self.rows["text_pair"].is_valid().to_numpy(zero_copy_only=False)
        if not paired.any():
            return self
        origin = np.repeat(np.arange(len(paired)), 1 + paired)
        is_second = np.diff(origin, prepend=-1) == 0
        rows = self.rows.take(origin)
        side = free_name("side", self.rows.column_names)
        columns = {
            "row": pa.array(np.arange(len(rows)), pa.int32()),
            "text": pc.if_else(is_second, rows["text_pair"], rows["text"]),
            "text_pair": repeated(None, len(rows)),
        }
        rows = with_columns(rows, columns).append_column(side, pc.if_else(is_second, "text_pair", "text"))
        words = self.words and with_columns(self.words, {"row": np.searchsorted(origin, self.words["row"].to_numpy())})
        note = f"The model reads a pair's two sentences separately, so each is a row. The column {side!r} says which."
        places = self.numbers[origin]
        corpus = replace(self, rows=rows, words=words, _sources=self._sources[places], _lines=self._lines[places])
        return replace(corpus, numbers=np.arange(len(rows)), sha256=_text_hash(rows)).noted(note)

    def prompted(self, prompt: str) -> "Excerpt":
        """With a prompt before every text."""
        if not prompt:
            return self
        rows = with_columns(self.rows, {"text": pc.binary_join_element_wise(prompt, self.rows["text"], "")})
        words = self.words
        if words is not None:
            words = with_columns(words, {name: pc.add(words[name], len(prompt)) for name in ("start", "end")})
        note = f"Every text starts with the model's default prompt, {prompt!r}."
        return replace(self, rows=rows, words=words, sha256=_text_hash(rows)).noted(note)

    def as_chat(self, tokenizer: Any | None) -> "Excerpt":
        """With its conversations written out by the tokenizer's chat template, or without a tokenizer left plain."""
        corpus = write_conversations(self, tokenizer)
        note = "The conversations went through the tokenizer's chat template."
        if tokenizer is None:
            note = "No chat template applies to this model, so it read the messages one after another, without roles."
        return replace(corpus, sha256=_text_hash(corpus.rows), is_chat=True).noted(note)

    def without_columns(self, names: tuple[str, ...]) -> "Excerpt":
        """With these names freed for the run's own columns."""
        moved = {name: free_name(f"corpus_{name}", self._names) for name in names if name in self._names}

        def renamed(table: pa.Table) -> pa.Table:
            return table.rename_columns([moved.get(name, name) for name in table.column_names])

        notes = (
            f"The column {old!r} is kept as {new!r}, because the model's predictions use that name."
            for old, new in moved.items()
        )
        return replace(self, rows=renamed(self.rows), words=self.words and renamed(self.words)).noted(*notes)

    @property
    def _names(self) -> list[str]:
        return [*self.rows.column_names, *(self.words.column_names if self.words else ())]

    def _alone(self, text: str, other: str, name: str) -> pa.Table:
        rows = self.rows
        if rows[other].null_count < len(rows):
            rows = rows.append_column(free_name(name, self._names), rows[other])
        return with_columns(rows, {"text": rows[text], "text_pair": repeated(None, len(rows))})


def _text_hash(rows: pa.Table, columns: tuple[str, str] = ("text", "text_pair")) -> str:
    digest = hashlib.sha256()
    for start in range(0, len(rows), 10_000):
        digest.update(msgspec.json.encode(rows.select(columns).slice(start, 10_000).to_pydict()))
    return digest.hexdigest()
