"""Open a file, tell its format and hand it to that format's reader."""

import io
import re
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from tb_export.corpus.bio import find_tags, read_bio
from tb_export.corpus.conllu import WORD_LINE, read_conllu
from tb_export.corpus.delimited import delimiter_of_header, read_delimited, read_lines
from tb_export.corpus.names import is_known_header, looks_like_name
from tb_export.corpus.records import read_jsonl, read_parquet
from tb_export.corpus.rows import to_rows
from tb_export.corpus.sheet import Origin, Sheet
from tb_export.corpus.text import beginnings, decode, first_lines, last_filled_line, split_lines
from tb_export.corpus.workbook import read_workbook
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

STANDARD_INPUT = Path("-")

TEXT_READERS: dict[str, Callable[[str, Origin, CorpusOptions], Sheet]] = {
    "tsv": partial(read_delimited, default="\t"),
    "csv": partial(read_delimited, default=","),
    "lines": read_lines,
    "jsonl": read_jsonl,
    "conllu": read_conllu,
    "bio": read_bio,
}
BINARY_READERS: dict[str, Callable[[BinaryIO, Origin, CorpusOptions], Sheet]] = {
    "parquet": read_parquet,
    "xlsx": read_workbook,
}
EXTENSIONS = {
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "xlsx"),
    **dict.fromkeys([".bio", ".iob", ".iob2"], "bio"),
    ".csv": "csv",
    ".conllu": "conllu",
}


def read_file(path: Path, name: str, options: CorpusOptions, *, measure: bool) -> Sheet:
    """The file's rows. Messages call it `name`. With `measure`, its length is right even under a limit."""
    origin = Origin(name)
    format = options.format or EXTENSIONS.get(path.suffix.lower())
    if format and format not in TEXT_READERS | BINARY_READERS:
        raise CorpusError(f"--format {format} is not known. Choose from {', '.join(TEXT_READERS | BINARY_READERS)}.")
    if "\0" in str(path):
        raise CorpusError(f"The corpus {str(path)!r} is not a path. In Python, sentences go in a list.")
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
            if format in BINARY_READERS:
                seekable = file if file.seekable() else io.BytesIO(file.read())
                whole = replace(options, limit=None) if measure else options
                return to_rows(BINARY_READERS[format](seekable, origin, whole), options)
            return _read_text_file(file, format or path.suffix.lower(), origin, options, measure)
    except FileNotFoundError:
        raise CorpusError(
            f"The corpus {path} does not exist. Check the path. In Python, sentences go in a list."
        ) from None
    except IsADirectoryError:
        raise CorpusError(f"The corpus {path} is a folder. Name the files in it.") from None
    except OSError as error:
        raise CorpusError(
            f"The corpus {path} cannot be read: {error.strerror}. Check the path and its permissions."
        ) from None


def _read_text_file(file: BinaryIO, hint: str, origin: Origin, options: CorpusOptions, measure: bool) -> Sheet:
    """`hint` is a format, or an extension that names none."""
    for text, whole in beginnings(decode(file, origin, options.encoding), origin, in_steps=bool(options.limit)):
        if options.skip_rows:  # Blank lines stand in for them, so that the others keep their numbers.
            lines = split_lines(text)
            text = "\n".join("" if number < options.skip_rows else line for number, line in enumerate(lines))
        try:
            format = hint if hint in TEXT_READERS else _tell_format(text, hint, origin, options)
            sheet = to_rows(TEXT_READERS[format](text, origin, options), options)
        except CorpusError:
            if whole:
                raise
            continue  # The beginning may end inside a quoted cell.
        # The last row may be cut short, so it does not count.
        if not whole and (sheet.lines < sheet.lines[-1]).sum() >= (options.limit or 0):
            if not measure:
                break
            if format == "lines" and file.seekable():  # Lines can be counted without being kept.
                file.seek(0)
                unread = last_filled_line(decode(file, origin, options.encoding)) - int(sheet.lines[-1])
                return replace(sheet, length=sheet.length + unread)
    return sheet


def _tell_format(text: str, extension: str, origin: Origin, options: CorpusOptions) -> str:
    """Prose has commas, so CSV takes a header that we know."""
    lines = first_lines(text)
    uncommented = [line for line in lines if not line.startswith("#")]
    if re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return "jsonl"
    if uncommented and all(map(WORD_LINE.fullmatch, uncommented[:5])):
        return "conllu"
    delimiter = delimiter_of_header(lines[:1], options)
    if delimiter and delimiter != "\t":  # Prose may be "First the sound, language, and all the rest."
        is_prose = f"{delimiter} " in lines[0] and not all(map(looks_like_name, lines[0].split(delimiter)))
        delimiter = None if is_prose or delimiter not in "".join(lines[1:] or lines) else delimiter
    # A table's header has no tag, but a tagged word may well be "text".
    tags = set() if delimiter and not find_tags(lines[:1]) else find_tags(lines)
    if extension == ".conll" or any(tag == "O" or tag.startswith("B-") for tag in tags):
        return "bio"
    has_tabs = 2 * sum("\t" in line.strip() for line in lines) > len(lines)
    if tags:
        raise CorpusError(
            f"{origin} may hold one word per line, with tags such as {min(tags)!r}. If so, add --format bio. "
            f"If each line is a row, add --format {'tsv' if has_tabs else 'lines'}."
        )
    if has_tabs or delimiter_of_header(lines, options) == "\t":
        return "tsv"
    if delimiter:
        return "csv"
    names = lines[0].split() if len(lines) > 1 else []
    is_padded = all("  " in line.strip() for line in lines[:2])
    if is_padded and is_known_header(names, options) and all(looks_like_name(name) or name == "#" for name in names):
        raise CorpusError(
            f"{origin} looks like a table with the columns {names[:8]} lined up by spaces, which cannot be "
            "told from the spaces in a text. Put tabs between the cells. If each line is one text, add --format lines."
        )
    return "lines"
