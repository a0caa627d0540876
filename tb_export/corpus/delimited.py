"""TSV, CSV and plain lines.

A stray quotation mark makes a CSV parser join rows without a word, so TSV is read with quoting only on evidence.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.corpus.grid import TOP_ROWS, Grid, grid_to_sheet, pack
from tb_export.corpus.names import TEXT_NAMES, fold, is_known_header, looks_like_name
from tb_export.corpus.sheet import Origin, Sheet, is_filled
from tb_export.corpus.text import MAX_FILE_CHARACTERS, blocks, first_lines, line_numbers, split_lines
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

FORMAT_NAMES = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars"}


def read_lines(text: str, origin: Origin, options: CorpusOptions) -> Sheet:
    lines = split_lines(text)
    rows = np.flatnonzero(is_filled(lines))
    name, notes, above = "text", [], 0
    if len(rows) and options.header is not False:
        first = lines[rows[0]].as_py()
        if options.header or fold(first) in (*TEXT_NAMES, fold(str(options.text_column or "text"))):
            notes.append(f"{origin.at(rows[0] + 1)}: took {first!r} as a header. If it is a text, add --no-header.")
            name, above, rows = first, rows[0] + 1, rows[1:]
        elif first.isascii() and first.isidentifier() and len(rows) > 1 and " " in lines[rows[1]].as_py().strip():
            notes.append(f"{origin.at(rows[0] + 1)}: took {first!r} as a text. If it is a header, add --header.")
    table = pa.table({name: lines if len(rows) == len(lines) else lines.take(rows)})
    return Sheet(origin, "plain lines", table, rows + 1, tuple(notes), places=rows - above)


def read_tsv(text: str, origin: Origin, options: CorpusOptions) -> Sheet:
    return _read_delimited(text, "\t", origin, options)


def read_csv(text: str, origin: Origin, options: CorpusOptions) -> Sheet:
    return _read_delimited(text, ",", origin, options)


def delimiter_of_header(lines: list[str], options: CorpusOptions) -> str | None:
    """The delimiter that splits one of the first lines into names we know."""
    for index, line in enumerate(lines[:TOP_ROWS]):
        for delimiter in FORMAT_NAMES:
            cells = [cell.strip('" ') for cell in line.split(delimiter)]
            if len(cells) == 1 or not is_known_header(cells, options):
                continue
            # Such as "First the sound, language, and all the rest."
            prose = f"{delimiter} " in line and not all(looks_like_name(cell) for cell in cells if cell)
            below = lines[index + 1 :]
            if delimiter == "\t" or (not prose and (not below or any(delimiter in other for other in below))):
                return delimiter
    return None


def is_aligned_table(lines: list[str], options: CorpusOptions) -> bool:
    """Whether a header that we know and nearly all the lines below it have runs of spaces between their cells."""
    names = lines[0].split() if lines else []
    padded = ["  " in line.strip() for line in lines]
    is_header = all(looks_like_name(name) for name in names if name != "#") and is_known_header(names, options)
    return is_header and len(lines) > 1 and padded[0] and sum(padded) >= 0.75 * len(lines)


def _usual_delimiter(lines: list[str], default: str) -> str:
    """Without a known header: `default`, unless another delimiter cuts every line of a CSV file alike."""
    for delimiter in "\t,;" if default == "," else "":
        counts = Counter(re.sub(r'"[^"]*"', "", line).count(delimiter) for line in lines)
        if len(counts) == 1 and 0 not in counts:
            return delimiter
    return default


def _read_delimited(text: str, default: str, origin: Origin, options: CorpusOptions) -> Sheet:
    lines = first_lines(text)
    if declared := re.match(r'"?sep=([\t,;|])"?\n', text):  # Excel's way to name the delimiter
        delimiter, text = declared[1], text[declared.end() - 1 :]
    elif default == "\t" and any("\t" in line for line in lines):
        delimiter = "\t"
    else:
        delimiter = delimiter_of_header(lines, options) or _usual_delimiter(lines, default)

    notes: list[str] = []
    # Typed by hand, as "text, lang".
    spaced = delimiter != "\t" and any(0 < line.count(delimiter) == line.count(f"{delimiter} ") for line in lines[:1])
    if options.quoted is False or ('"' not in text and not spaced):
        grid, quoted = _split_plainly(text, delimiter), False
    elif options.quoted or delimiter != "\t":
        grid, quoted = _split_quoted(text, delimiter, origin, spaced=spaced), True
    else:
        grid, quoted = _split_tabs(text, origin, notes)

    format = FORMAT_NAMES[delimiter]
    if '"' in text and (delimiter == "\t" or not quoted):
        format += " with quoted cells" if quoted else " with quotation marks as text"
    if quoted and len(tall := pc.indices_nonzero(pc.match_substring(grid.cells.values, "\n"))):
        rows = np.unique(pc.list_parent_indices(grid.cells).take(tall))
        notes.append(
            f"{origin.at(*grid.lines[rows])}: a quoted cell runs over several lines. "
            "If these are separate rows, add --no-quoted."
        )
    sheet = grid_to_sheet(grid, origin, format, options)
    return replace(sheet, notes=(*sheet.notes, *notes))


def _split_plainly(text: str, delimiter: str) -> Grid:
    lines = split_lines(text)
    return Grid(pc.split_pattern(lines, delimiter), line_numbers(len(lines)))


def _split_quoted(text: str, delimiter: str, origin: Origin, *, spaced: bool = False) -> Grid:
    lines = chain.from_iterable(map(io.StringIO, blocks(text)))
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=spaced)
    widths, ends = [0], [0]

    def cells() -> Iterator[str]:
        for row in reader:
            widths.append(len(row))
            ends.append(reader.line_num)
            yield from row

    usual_limit = csv.field_size_limit(MAX_FILE_CHARACTERS)
    try:
        values = pack(cells())
    except csv.Error:
        raise CorpusError(
            f"{origin.at(ends[-1] + 1)} opens a quotation mark that does not close at the end of a cell. Put the "
            "whole cell in quotation marks and double those inside it, or add --no-quoted to read them all as text."
        ) from None
    finally:
        csv.field_size_limit(usual_limit)
    lists = pa.ListArray.from_arrays(pa.array(np.cumsum(widths), pa.int32()), values)
    return Grid(lists, np.array(ends[:-1], dtype=np.int64) + 1)


def _split_tabs(text: str, origin: Origin, notes: list[str]) -> tuple[Grid, bool]:
    """Split TSV, with quoting only if a spreadsheet or a CSV library is likely to have written it."""
    plain = _split_plainly(text, "\t")
    cells = plain.cells.values
    opens = pc.starts_with(cells, '"')
    opened = cells.filter(opens)
    if not len(opened):
        return plain, False
    doubles_quotes = _any_match(opened, r'^"[^"]*""')
    try:
        quoted = _split_quoted(text, "\t", origin)
    except CorpusError:
        if doubles_quotes:
            notes.append(f"{origin}: only some cells are quoted as spreadsheets do, so all quotation marks were kept.")
        return plain, False
    if doubles_quotes:
        return quoted, True

    filled = np.flatnonzero(plain.used_widths())
    opening = np.unique(pc.list_parent_indices(plain.cells).filter(opens))
    if _any_match(opened, r'^"[^"]*$'):  # Quoting would join cells or lines.
        from_row_above = filled[max(np.searchsorted(filled, opening[0]) - 1, 0) :]
        quotes_header = opening[0] == filled[0] and _any_match(opened[:1], r'^".*"$')
        if quotes_header or len(np.unique(plain.widths[from_row_above])) > 1:
            return quoted, True
        # Every line is a whole row as it stands, so the marks are speech that runs on.
        notes.append(
            f"{origin.at(plain.lines[opening[0]])}: quotation marks were kept as text, and each line as a row. "
            "If they enclose one cell, add --quoted."
        )
        return plain, False

    # A writer would have quoted a cell with a mark inside, and quotes without need either everywhere or nowhere.
    needless = _any_match(opened, r'^"[^",;]+"$') and 2 * len(opening) <= len(filled)
    if needless or _any_match(cells, r'^[^"]+"'):
        return plain, False
    if opening[0] != filled[0]:
        notes.append(
            f"{origin.at(*plain.lines[opening])}: removed the quotation marks around a cell. "
            "If they are part of the text, add --no-quoted."
        )
    return quoted, True


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
