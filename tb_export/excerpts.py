"""The part of a corpus that one run holds: all of it, a sample, or one side of its pairs."""

import hashlib
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pyarrow as pa

from tb_export.arrays import Ints
from tb_export.corpus import Corpus
from tb_export.corpus.rows import free_name
from tb_export.corpus.sheet import repeated, take_words


@dataclass(frozen=True)
class Excerpt(Corpus):
    numbers: Ints
    """Each row's number in the whole corpus."""
    sha256: str
    """Of the whole corpus's texts, so that a sample can be compared with a full run."""

    @classmethod
    def of(cls, corpus: Corpus) -> "Excerpt":
        return cls(**vars(corpus), numbers=np.arange(len(corpus.rows)), sha256=_text_hash(corpus.rows))

    def where(self, row: int) -> str:
        return super().where(int(self.numbers[row]))

    def take(self, rows: Ints) -> "Excerpt":
        """Only these rows, which ascend."""
        return replace(
            self,
            rows=self.rows.take(rows),
            words=take_words(self.words, rows.astype(np.int64)),
            numbers=self.numbers[rows],
        )

    def sources(self) -> "Excerpt":
        """What an encoder reads: each text alone, with its target as a column."""
        rows = self._alone("text", "text_pair", "target")
        return replace(self, rows=rows, sha256=_text_hash(rows))

    def targets(self) -> "Excerpt":
        """What a decoder reads. Rows without a target have no text, and must be left out."""
        rows = self._alone("text_pair", "text", "source")
        return replace(self, rows=rows, words=None, sha256=_text_hash(self.rows, ("text_pair", "text")))

    def without_columns(self, names: tuple[str, ...]) -> "Excerpt":
        """With these names freed for the run's own columns."""
        taken = [*self.rows.column_names, *(self.words.column_names if self.words else ())]
        moved = {name: free_name(f"corpus_{name}", taken) for name in names if name in taken}

        def renamed(table: pa.Table) -> pa.Table:
            return table.rename_columns([moved.get(name, name) for name in table.column_names])

        notes = (
            f"The column {old!r} is kept as {new!r}, because the model's predictions use that name."
            for old, new in moved.items()
        )
        return replace(
            self, rows=renamed(self.rows), words=self.words and renamed(self.words), notes=(*self.notes, *notes)
        )

    def _alone(self, text: str, other: str, name: str) -> pa.Table:
        rows, names = self.rows, self.rows.column_names
        if rows[other].null_count < len(rows):
            rows = rows.append_column(
                free_name(name, [*names, *(self.words.column_names if self.words else ())]), rows[other]
            )
        rows = rows.set_column(names.index("text"), "text", rows[text])
        return rows.set_column(names.index("text_pair"), "text_pair", repeated(None, len(rows)))


def _text_hash(rows: pa.Table, columns: tuple[str, str] = ("text", "text_pair")) -> str:
    digest = hashlib.sha256()
    for start in range(0, len(rows), 10_000):
        digest.update(msgspec.json.encode(rows.select(columns).slice(start, 10_000).to_pydict()))
    return digest.hexdigest()
