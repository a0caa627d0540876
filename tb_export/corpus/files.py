"""Open a file, tell its format and hand it to that format's reader."""

import io
import re
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

from tb_export.corpus.bio import is_tagged, read_bio
from tb_export.corpus.conllu import is_word_line, read_conllu
from tb_export.corpus.delimited import delimiter_of_header, is_aligned_table, read_csv, read_lines, read_tsv
from tb_export.corpus.records import read_jsonl, read_parquet
from tb_export.corpus.rows import to_rows
from tb_export.corpus.sheet import Origin, Sheet
from tb_export.corpus.text import first_lines, read_text
from tb_export.corpus.workbook import read_workbook
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

STANDARD_INPUT = Path("-")

TEXT_READERS: dict[str, Callable[[str, Origin, CorpusOptions], Sheet]] = {
    "tsv": read_tsv,
    "csv": read_csv,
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
PLAIN_EXTENSIONS = (".txt", ".conll")  # corpus files whose content tells their format


def read_file(path: Path, name: str, options: CorpusOptions) -> Sheet:
    """The file's rows. Messages and notes call it `name`."""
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
                return to_rows(BINARY_READERS[format](seekable, origin, options), options)
            return _read_text_file(file, format, origin, options)
    except FileNotFoundError:
        raise CorpusError(
            f"The corpus {path} does not exist. Check the path. In Python, sentences go in a list."
        ) from None
    except IsADirectoryError:
        raise CorpusError(f"The corpus {path} is a folder. {_folder_remedy(path)}") from None
    except OSError as error:
        raise CorpusError(
            f"The corpus {path} cannot be read: {error.strerror}. Check the path and its permissions."
        ) from None


def _folder_remedy(folder: Path) -> str:
    """Suggest its commonest kind of corpus file. Text files come second, since a licence is often one."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        files = [entry for entry in entries if entry.is_file()]
    except OSError:
        return "Name the files in it."
    for endings in (EXTENSIONS, PLAIN_EXTENSIONS):
        if found := Counter(file.suffix for file in files if file.suffix.lower() in endings):
            return f"Name the files in it, such as {folder / f'*{found.most_common(1)[0][0]}'}."
    if files:
        return f"Name the files in it, such as {files[0]}."
    return f"It holds only folders, such as {entries[0]}. Name the files in one." if entries else "It is empty."


def _read_text_file(file: BinaryIO, format: str | None, origin: Origin, options: CorpusOptions) -> Sheet:
    for text, whole in read_text(file, origin, options.encoding, in_steps=bool(options.limit)):
        try:
            sheet = to_rows(TEXT_READERS[format or _tell_format(text, origin, options)](text, origin, options), options)
        except CorpusError:
            if whole:
                raise
            continue  # The beginning may end inside a quoted cell.
        # The last row may be cut short, so it does not count.
        if options.limit and (sheet.lines < sheet.lines[-1]).sum() >= options.limit:
            break
    return sheet


def _tell_format(text: str, origin: Origin, options: CorpusOptions) -> str:
    """The format of a file whose extension says nothing. Prose has commas, so CSV takes a header that we know."""
    lines = first_lines(text)
    uncommented = [line for line in lines if not line.startswith("#")]
    if re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return "jsonl"
    if uncommented and all(map(is_word_line, uncommented[:5])):
        return "conllu"
    # A table's header has no tag, but a tagged word may well be "text".
    if is_tagged(lines) and (is_tagged(lines[:1]) or not delimiter_of_header(lines[:1], options)):
        return "bio"
    delimiter = delimiter_of_header(lines, options)
    if delimiter == "\t" or 2 * sum("\t" in line.strip() for line in lines) > len(lines):
        return "tsv"
    if delimiter and delimiter_of_header(lines[:1], options):
        return "csv"
    if is_aligned_table(lines, options):
        raise CorpusError(
            f"{origin} looks like a table with the columns {lines[0].split()[:8]} lined up by spaces, which cannot be "
            "told from the spaces in a text. Put tabs between the cells. If each line is one text, add --format lines."
        )
    return "lines"
