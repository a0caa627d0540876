"""Rows of cells to a table: find the header, and set aside what is not data."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Ints
from tb_export.corpus.names import column_number, is_known_header, looks_like_name
from tb_export.corpus.sheet import Origin, Sheet, check_column_count
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

# How far down the header may be.
TOP_ROWS = 30
_IDENTIFIER = re.compile(r"[a-z][a-z0-9_]*").fullmatch

# Tuples, because millions of lists would keep the garbage collector busy.
Row = tuple[str, ...]


def grid_to_sheet(grid: Sequence[Row], lines: Ints, origin: Origin, format: str, options: CorpusOptions) -> Sheet:
    used = np.array(list(map(_used_width, grid)))
    rows = np.flatnonzero((used > 0) & (lines > options.skip_rows))
    if not len(rows):
        return Sheet(origin, format, pa.table({}), rows)
    check_column_count(int(used.max()), origin)
    top = [grid[row][: used[row]] for row in rows[:TOP_ROWS]]
    titles = 0 if options.header is False else _count_titles(top, options)
    notes = [f"{origin.at(*lines[rows[:titles]])}: skipped as a title above the table."] if titles else []
    top, rows = top[titles:], rows[titles:]
    has_header = _is_header(top, lines[rows], origin, options) if options.header is None else options.header

    width = min(len(grid[rows[0]]), int(used[rows].max()))
    if len(wide := rows[used[rows] > width]):
        raise CorpusError(
            f"{origin.at(lines[wide[0]])} has {used[wide[0]]} cells, but {origin.unit} {lines[rows[0]]} has {width}. "
            "Remove the extra separator or put its cell in quotation marks. If each line is one text, add "
            "--format lines; if the table starts further down, add --skip-rows."
        )
    if width > 1 and grid[rows[-1]] == ("```",):  # A table pasted from Markdown has this fence.
        rows = rows[:-1]
    names = tuple(f"column_{number + 1}" for number in range(width))
    above = 0
    if has_header:
        names = grid[rows[0]][:width]
        above = rows[0] + 1
        rows = rows[1:]
        if options.header is None and not is_known_header(names, options):
            notes.append(f"{origin}: took {list(names)} as column names. If they are data, add --no-header.")
        if again := [row for row in rows.tolist() if width > 1 and grid[row][:width] == names]:
            notes.append(f"{origin.at(*lines[again])}: skipped as a repeat of the header.")
            rows = np.setdiff1d(rows, again)
    body = [grid[row] for row in rows.tolist()]
    if len(short := rows[np.array(list(map(len, body))) < width]):
        notes.append(f"{origin.at(*lines[short])}: fewer than {width} cells; the last ones were left blank.")
    columns = [pa.array([row[n] if n < len(row) else "" for row in body], pa.string()) for n in range(width)]
    format += "" if has_header else " without a header"
    return Sheet(origin, format, pa.table(columns, list(names)), lines[rows], tuple(notes), places=rows - above)


def _used_width(row: Row) -> int:
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def _count_titles(top: list[Row], options: CorpusOptions) -> int:
    """Data may hold a word such as "text" too, so a title must be narrower than the known header below it."""
    for index, row in enumerate(top):
        is_wider = len(row) > max(map(len, top[:index]), default=1)
        is_widest = is_wider and all(len(row) >= len(other) for other in top[index : index + 2])
        if is_widest and is_known_header(row, options) and (not index or _all_names(row)):
            return index
    return 0


def _is_header(top: list[Row], lines: Ints, origin: Origin, options: CorpusOptions) -> bool:
    """Whether the first row names the columns. Raises unless that is clear."""
    row = top[0]
    columns = [[other[n] for other in top if other != row and n < len(other)] for n in range(len(row))]
    repeats = any(cell.strip() and cell in column for cell, column in zip(row, columns, strict=True))
    number = column_number(options.text_column) or (1 if len(row) == 1 and not options.text_column else 0)
    text = number - 1 if 1 <= number <= len(row) else None
    question = f"{origin.at(lines[0])} holds {[cell[:30] for cell in row[:4]]}, which may be column names or data."
    question += " Add --header or --no-header."
    set_apart = (n for n in range(1, len(top)) if lines[n] > lines[n - 1] + 1 and is_known_header(top[n], options))
    is_narrow = len(top) > 1 and len(row) == 1 < len(top[1])
    below_title = next(set_apart, 1 if is_narrow else None)
    if is_known_header(row, options):
        if not repeats and (text is None or looks_like_name(row[text])):
            return True
    elif below_title:
        raise CorpusError(f"{question} If it is a title, add --skip-rows {lines[below_title] - 1}.")
    elif text is None:  # This only decides how the question about the text column lists the columns.
        return _all_names(row)
    elif len(row) > 1 and all(map(_IDENTIFIER, row)) and not repeats and not any(map(_IDENTIFIER, columns[text])):
        return True
    if text is not None and (repeats or not any(map(looks_like_name, row))):
        return False
    raise CorpusError(question)


def _all_names(row: Row) -> bool:
    return all(looks_like_name(cell) for cell in row if cell.strip())
