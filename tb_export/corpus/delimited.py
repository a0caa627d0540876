"""TSV, CSV and plain lines."""

import csv
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Ints
from tb_export.corpus.grid import TOP_ROWS, Row, grid_to_sheet
from tb_export.corpus.names import TEXT_NAMES, fold, is_known_header
from tb_export.corpus.sheet import Origin, Sheet, is_filled
from tb_export.corpus.text import MAX_FILE_CHARACTERS, first_lines, line_numbers, split_lines
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

FORMAT_NAMES = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars"}


def read_lines(text: str, origin: Origin, options: CorpusOptions) -> Sheet:
    lines = pa.array(split_lines(text), pa.string())
    rows = np.flatnonzero(is_filled(lines))
    name = "text"
    notes = []
    above = 0
    if len(rows) and options.header is not False:
        first = lines[rows[0]].as_py()
        if options.header or fold(first) in (*TEXT_NAMES, fold(str(options.text_column or "text"))):
            notes.append(f"{origin.at(rows[0] + 1)}: took {first!r} as a header. If it is a text, add --no-header.")
            name = first
            above = rows[0] + 1
            rows = rows[1:]
        elif first.isascii() and first.isidentifier() and len(rows) > 1 and " " in lines[rows[1]].as_py().strip():
            notes.append(f"{origin.at(rows[0] + 1)}: took {first!r} as a text. If it is a header, add --header.")
    return Sheet(origin, "plain lines", pa.table({name: lines.take(rows)}), rows + 1, tuple(notes), places=rows - above)


def delimiter_of_header(lines: list[str], options: CorpusOptions) -> str | None:
    """The delimiter that splits one of the first lines into names we know."""
    for line in lines[:TOP_ROWS]:
        for delimiter in FORMAT_NAMES:
            if delimiter in line and is_known_header([cell.strip('" ') for cell in line.split(delimiter)], options):
                return delimiter
    return None


def read_delimited(text: str, origin: Origin, options: CorpusOptions, *, default: str) -> Sheet:
    top = first_lines(text)
    if declared := re.match(r'"?sep=([\t,;|])"?\n', text):  # Excel's way to name the delimiter
        delimiter, text = declared[1], text[declared.end() - 1 :]
    elif default == "\t":
        delimiter = "\t" if "\t" in "".join(top) else delimiter_of_header(top[:1], options) or "\t"
    else:
        # Without a known header, it is the one that cuts every line alike.
        counts = {mark: {re.sub(r'"[^"]*"', "", line).count(mark) for line in top} for mark in "\t,;"}
        even = (mark for mark, found in counts.items() if len(found) == 1 and 0 not in found)
        delimiter = delimiter_of_header(top, options) or next(even, ",")

    lines = split_lines(text)
    notes: list[str] = []
    quoted = options.quoted
    if quoted is None:
        quoted, notes = (True, []) if delimiter != "\t" else _judge_quotes(lines, origin)
    if quoted:
        spaced = delimiter != "\t" and any(0 < row.count(delimiter) == row.count(f"{delimiter} ") for row in top[:1])
        grid, starts = _split_quoted(lines, delimiter, origin, spaced=spaced)
        if len(tall := starts[np.diff(starts, append=len(lines) + 1) > 1]):
            notes.append(f"{origin.at(*tall)}: a quoted cell has several lines. If these are rows, add --no-quoted.")
    else:
        grid = [tuple(line.split(delimiter)) for line in lines]
        starts = line_numbers(len(lines))
    format = FORMAT_NAMES[delimiter]
    if '"' in text and (delimiter == "\t" or not quoted):
        format += " with quoted cells" if quoted else " with quotation marks as text"
    sheet = grid_to_sheet(grid, starts, origin, format, options)
    return replace(sheet, notes=(*sheet.notes, *notes))


def _split_quoted(lines: list[str], delimiter: str, origin: Origin, *, spaced: bool) -> tuple[list[Row], Ints]:
    """The rows, and the line on which each starts. A header such as "text, lang" is `spaced`."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, strict=True, skipinitialspace=spaced)
    grid = []
    starts = [1]
    usual_limit = csv.field_size_limit(MAX_FILE_CHARACTERS)
    try:
        for row in reader:
            grid.append(tuple(row))
            starts.append(reader.line_num + 1)
    except csv.Error:
        raise CorpusError(
            f"{origin.at(starts[-1])} opens a quotation mark that does not close at the end of a cell. Put the "
            "whole cell in quotation marks and double those inside it, or add --no-quoted to read them all as text."
        ) from None
    finally:
        csv.field_size_limit(usual_limit)
    return grid, np.array(starts[:-1], np.int64)


def _judge_quotes(lines: list[str], origin: Origin) -> tuple[bool, list[str]]:
    """Whether a spreadsheet or a CSV library quoted this TSV, with a note if in doubt. A stray mark would join rows."""
    cells = [(number, cell) for number, line in enumerate(lines, 1) if '"' in line for cell in line.split("\t")]
    opened = [cell for _, cell in cells if cell.startswith('"')]
    if not opened:
        return False, []
    try:
        _split_quoted(lines, "\t", origin, spaced=False)
    except CorpusError:
        return False, []
    first = next(number for number, cell in cells if cell.startswith('"'))
    above = [line for line in lines[: first - 1] if line.strip()]
    if any(re.match(r'"[^"]*""', cell) for cell in opened) or (not above and re.fullmatch('".*"', opened[0])):
        return True, []  # It has doubled marks, or a quoted header.
    if any(cell.count('"') == 1 for cell in opened):
        # Quoting would join cells or lines, which is wrong if every line is a whole row as it stands.
        quoted = len({line.count("\t") for line in above[-1:] + lines[first - 1 :] if line.strip()}) > 1
    else:
        # A writer would have quoted a cell with a mark inside, and quotes without need everywhere or nowhere.
        needless = any(re.fullmatch(r'"[^",;]+"', cell) for cell in opened) and 2 * len(opened) < len(lines)
        quoted = not needless and not any(re.match(r'[^"]+"', cell) for _, cell in cells)
    taken_as, remedy = ("enclosing a cell", "--no-quoted") if quoted else ("text", "--quoted")
    return quoted, [f"{origin.at(first)}: took the quotation marks as {taken_as}. If that is wrong, add {remedy}."]
