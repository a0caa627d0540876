"""Rows of cells to a table: find the header, and set aside what is not data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.corpus.names import column_number, fold, is_known_header, looks_like_name
from tb_export.corpus.sheet import Numbers, Origin, Sheet, check_column_count, is_filled, numbered_names
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

# How far down the header may be.
TOP_ROWS = 30


@dataclass(frozen=True)
class Grid:
    cells: pa.ListArray
    """A list of strings for each row."""
    lines: Numbers

    @property
    def widths(self) -> Numbers:
        return np.asarray(np.diff(self.cells.offsets.to_numpy()), dtype=np.int64)

    def used_widths(self) -> Numbers:
        """Each row's width without its trailing blank cells: 0 for a blank row."""
        offsets = self.cells.offsets.to_numpy()
        ends = np.concatenate([[0], np.flatnonzero(is_filled(self.cells.values)) + 1])
        last = ends[np.searchsorted(ends, offsets[1:], side="right") - 1]
        return np.asarray(np.maximum(last - offsets[:-1], 0), dtype=np.int64)

    def column(self, index: int, rows: Numbers) -> pa.Array:
        starts = self.cells.offsets.to_numpy()
        places = starts[rows] + index
        return self.cells.values.take(pa.array(places, mask=places >= starts[rows + 1])).fill_null("")


def pack(cells: Iterator[str]) -> pa.Array:
    """Move cells to Arrow in batches: as Python strings they take several times the memory."""
    batches = [pa.array([], pa.string())]
    while batch := list(islice(cells, 50_000)):
        batches.append(pa.array(batch, pa.string()))
    return pa.concat_arrays(batches)


def grid_to_sheet(grid: Grid, origin: Origin, format: str, options: CorpusOptions) -> Sheet:
    used = grid.used_widths()
    rows = np.flatnonzero(used)
    if not len(rows):
        return Sheet(origin, format, pa.table({"text": pa.array([], pa.string())}), grid.lines[rows])
    check_column_count(int(used.max()), origin)
    top = [grid.cells[row].values[: used[row]].to_pylist() for row in rows[:TOP_ROWS]]
    first, has_header = _find_header(top, grid.lines[rows[:TOP_ROWS]], origin, options)

    notes = []
    if first:
        notes.append(f"{origin.at(*grid.lines[rows[:first]])}: skipped as a title above the table.")
    rows = rows[first:]
    width = int(min(grid.widths[rows[0]], used[rows].max()))
    if len(wide := rows[used[rows] > width]):
        raise CorpusError(
            f"{origin.at(grid.lines[wide[0]])} has {used[wide[0]]} cells, but {origin.unit} {grid.lines[rows[0]]} has "
            f"{width}. Remove the extra separator or put its cell in quotation marks. If each line is one text, "
            "add --format lines."
        )
    above = rows[0] + 1 if has_header else 0
    last = grid.cells[rows[-1]].as_py()
    if len(last) == 1 < width and not any(map(str.isalnum, last[0])):  # a closing rule or code fence
        notes.append(f"{origin.at(grid.lines[rows[-1]])}: skipped {last[0][:20]!r} below the table.")
        rows = rows[:-1]
    if has_header:
        names = [*top[first], *[""] * width][:width]
        rows = rows[1:]
        sentences = any(name.rstrip().endswith((".", "!", "?", "。")) for name in names)
        if options.header is None and (sentences or not is_known_header(names, options)):
            notes.append(f"{origin}: took {names} as column names. If they are data, add --no-header.")
    else:
        names = list(numbered_names(width))
        format += " without a header"
    table = pa.table([grid.column(index, rows) for index in range(width)], names=names)

    if has_header and width > 1:
        pairs = zip(table.columns, names, strict=True)
        same = [pc.equal(pc.utf8_trim(cells, " \ufeff"), name.strip(" \ufeff")) for cells, name in pairs]
        if (again := np.asarray(reduce(pc.and_, same), dtype=bool)).any():
            notes.append(f"{origin.at(*grid.lines[rows[again]])}: skipped as a repeat of the header.")
            table, rows = table.filter(~again), rows[~again]
    if len(short := rows[grid.widths[rows] < width]):
        notes.append(f"{origin.at(*grid.lines[short])}: fewer than {width} cells; the last ones were left blank.")
    return Sheet(origin, format, table, grid.lines[rows], tuple(notes), places=rows - above)


def _find_header(top: list[list[str]], lines: Numbers, origin: Origin, options: CorpusOptions) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    if options.header is False:
        return 0, False
    filled = [sum(bool(cell.strip()) for cell in row) for row in top]

    def is_header(index: int) -> bool:
        # A row of data may hold the word "text" too, so the rows above a header must not look like the table's own.
        row, under_title = top[index], max(filled[:index], default=0) < filled[index]
        if number := column_number(options.text_column):
            return under_title and looks_like_name("".join(row[number - 1 : number]))
        only_names = filled[index] > 1 and all(looks_like_name(cell) for cell in row if cell.strip())
        return under_title or only_names or (index <= 5 and bool(lines[index] > lines[index - 1] + 1))

    known = [index for index, row in enumerate(top) if is_known_header(row, options) and is_header(index)]
    if known:
        # A title may hold such a word as well: "Sentences", or "Language" beside "English".
        titles = [index for index in known if filled[index] < np.median(filled)]
        return next((index for index in known if index not in titles), known[0]), True

    first = 0
    if np.median(filled) > 1 and not looks_like_name(top[0][0]):
        first = next(index for index, count in enumerate(filled) if count > 1)
    if options.header:
        return first, True
    return first, _judge_first_row(top[first], top[first + 1 :], origin.at(lines[first]), options)


def _judge_first_row(row: list[str], below: list[list[str]], place: str, options: CorpusOptions) -> bool:
    """Whether a row that holds no name we know is a header."""
    number = column_number(options.text_column) or (1 if len(row) == 1 and not options.text_column else None)
    if number is None or not 1 <= number <= len(row):
        # The text column is not known, so this only decides how the refusal lists the columns.
        return all(looks_like_name(cell) for cell in row if cell.strip())
    columns = [[other[index] for other in below if index < len(other)] for index in range(len(row))]
    others = [index for index, cell in enumerate(row) if index != number - 1 and cell.strip()]
    if any(_is_number(row[index]) or row[index] in columns[index] for index in others):
        return False
    if any(looks_like_name(row[index]) and {*map(_is_number, columns[index])} == {True} for index in others):
        return True
    if not looks_like_name(row[number - 1]):
        return False
    texts = columns[number - 1]
    if len(row) > 1 and 2 * sum(map(looks_like_name, texts)) < len(texts):
        return all(looks_like_name(cell) for cell in row if cell.strip())
    raise CorpusError(
        f"{place} holds {row[number - 1]!r}, which may be a column name or a text. Add --header or --no-header."
    )


def _is_number(cell: str) -> bool:
    return fold(cell).isdecimal()
