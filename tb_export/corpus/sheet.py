"""What every reader returns: named columns of strings that remember where each row came from."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.base.arrays import Flags, Ints
from tb_export.errors import CorpusError

MAX_ROW_CHARACTERS = 1_000_000
MAX_COLUMNS = 1_000


@dataclass(frozen=True)
class Origin:
    """A file or Python object, as messages name it."""

    name: str
    unit: str = "line"

    def at(self, *numbers: int) -> str:
        """Such as "corpus.tsv line 12", or "corpus.tsv lines 2, 3, 5, 7, 9 and 40 more"."""
        listed = ", ".join(map(str, numbers[:5])) + (f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else "")
        return f"{self.name} {self.unit}{'s' if len(numbers) > 1 else ''} {listed}".lstrip()

    def __str__(self) -> str:
        return self.name or "The corpus"


@dataclass(frozen=True)
class Sheet:
    origin: Origin
    format: str
    """How it was read, in words."""
    table: pa.Table
    """Strings without nulls, under names as written: these may be blank or repeat."""
    lines: Ints
    """The line, or item, on which each row starts, from 1."""
    notes: tuple[str, ...] = ()
    words: pa.Table | None = None
    """row, start, end, then word-level columns."""
    nested: frozenset[str] = frozenset()
    """Columns that held lists or objects, now written as JSON."""
    places: Ints | None = None
    """Each row's place in its source, from 0, counting blank texts: translations share it."""
    length: int = 0
    """How many places the whole source has, up to its last text."""


def take_words(words: pa.Table | None, kept: Ints) -> pa.Table | None:
    """The words of the rows `kept`, which ascend, numbered by their row's new place."""
    if words is None:
        return None
    words = words.filter(np.isin(words["row"].to_numpy(), kept))
    return words.set_column(0, "row", pa.array(np.searchsorted(kept, words["row"].to_numpy()), pa.int32()))


def is_filled(cells: pa.Array | pa.ChunkedArray) -> Flags:
    return np.asarray(pc.and_not(pc.not_equal(cells, ""), pc.utf8_is_space(cells)), dtype=bool)


def repeated(value: str | None, count: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, pa.string()), count)


def check_column_count(count: int, origin: Origin) -> None:
    if count > MAX_COLUMNS:
        raise CorpusError(
            f"{origin} has more than {MAX_COLUMNS:,} columns, which is the limit. Keep the text and its labels only."
        )


def row_too_long(place: str) -> CorpusError:
    return CorpusError(
        f"{place} has more than {MAX_ROW_CHARACTERS:,} characters, which is the limit for a row. "
        "Split it into sentences or paragraphs."
    )
