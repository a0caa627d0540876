"""The rows and columns that go into a page."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from tb_export.analysis.columns import column_names
from tb_export.errors import RunError
from tb_export.store.reader import Store

Rows = int | str | Iterable[int]

DEFAULT_ROWS = 10
# These follow from a row's text, apart from its language, which every list of rows shows.
_ALWAYS = ("lang", "row", "token", "word", "position", "segment", "special", "massive")


def choose_rows(store: Store, rows: Rows | None) -> list[int]:
    """In the order given, each once. Without any, the first that have attention maps."""
    count = store.manifest.rows
    if rows is None:
        with_maps = np.flatnonzero(store.attention_offsets >= 0)
        first: list[int] = (with_maps if len(with_maps) else np.arange(count))[:DEFAULT_ROWS].tolist()
        return first
    chosen: dict[int, None] = {}
    for row in _parsed(rows) if isinstance(rows, str) else rows if isinstance(rows, Iterable) else [rows]:
        if isinstance(row, bool) or not isinstance(row, int | np.integer):
            raise RunError(f"--rows holds {row!r}. Give the numbers of rows.")
        if not 0 <= row < count:
            problem = f"This run has no row {row}."
            raise RunError(f"{problem} Its rows are 0 to {count - 1}.")
        chosen[int(row)] = None
    if not chosen:
        raise RunError("--rows names no row. Give at least one.")
    return list(chosen)


def _parsed(text: str) -> Iterable[int]:
    for part in text.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,18})\s*(?:[-–]\s*([0-9]{1,18})\s*)?", part)
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise RunError(f"{text!r} names no rows. Write numbers and ranges, such as 0-9,17.")
        yield from range(int(found[1]), int(found[2] or found[1]) + 1)


def rows_text(rows: Sequence[int]) -> str:
    """As --rows takes them, such as 0-9,17."""
    spans: list[list[int]] = []
    for row in rows:
        if spans and row == spans[-1][1] + 1:
            spans[-1][1] = row
        else:
            spans.append([row, row])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)


def optional_columns(store: Store) -> list[str]:
    """Those that go in only when they are asked for: the corpus's own, its ids, and the model's predictions."""
    return [name for name in column_names(store) if name not in _ALWAYS]


def choose_columns(store: Store, asked: Sequence[str]) -> list[str]:
    known = column_names(store)
    if unknown := [name for name in asked if name not in known]:
        offered = ", ".join(optional_columns(store))
        raise RunError(f"This run has no column {unknown[0]!r} that a page can show. Choose from {offered}.")
    return [name for name in known if name in _ALWAYS or name in asked]
