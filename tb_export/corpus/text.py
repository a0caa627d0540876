"""Bytes to text, and text to lines."""

import codecs
import io
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import webencodings

from tb_export.base.arrays import Ints
from tb_export.corpus.sheet import Origin, row_too_long
from tb_export.errors import CorpusError

# Both stop a wrong file, such as a database dump, before it fills the memory.
MAX_LINE_CHARACTERS = 50_000_000  # SQuAD 2.0's training set is one line of 42 million
MAX_FILE_CHARACTERS = 500_000_000

CHUNK_BYTES = 1 << 20


def decode(file: BinaryIO, origin: Origin, encoding: str) -> Iterator[str]:
    """The file's text in pieces, with every line end as "\\n"."""
    try:
        "a".encode(encoding)  # Python also lists codecs that are not for text, such as base64.
    except (LookupError, ValueError):
        raise CorpusError(f"--encoding {encoding} is not known. Give a name such as utf-8, cp1252 or cp932.") from None
    decoder = webencodings.IncrementalDecoder(webencodings.Encoding(encoding, codecs.lookup(encoding)), "strict")
    reader = io.IncrementalNewlineDecoder(decoder, translate=True)
    line, line_length = 1, 0
    while True:
        chunk = file.read(CHUNK_BYTES)
        try:
            piece = reader.decode(chunk, final=not chunk)
            if line == 1 and "\0" in piece.partition("\n")[0]:  # zero bytes are valid UTF-8, but no text holds them
                raise UnicodeError
        except UnicodeError as error:
            line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
            raise CorpusError(
                f"{origin.at(line)} is not {decoder.encoding.name} text. Name the file's encoding with --encoding, "
                "such as cp1252 (Western), cp932 (Japanese), gb18030 (Chinese) or utf-16-le. Unpack the file if it is "
                "compressed, or name its --format if it is a workbook or a Parquet file."
            ) from None
        yield piece
        if not chunk:
            return
        line += piece.count("\n")
        line_length = len(piece) - piece.rfind("\n") - 1 + (0 if "\n" in piece else line_length)
        if line_length > MAX_LINE_CHARACTERS:
            raise row_too_long(origin.at(line))


def beginnings(pieces: Iterator[str], origin: Origin, *, in_steps: bool) -> Iterator[tuple[str, bool]]:
    """Yield (text, is the whole file). With `in_steps`, ever longer beginnings come first, for a reader to stop at."""
    read: list[str] = []
    length, step = 0, 1
    for piece in pieces:
        if in_steps and len(read) == step and piece:
            step *= 4
            yield "".join(read).rpartition("\n")[0], False
        read.append(piece)
        length += len(piece)
        if length > MAX_FILE_CHARACTERS:
            raise CorpusError(
                f"{origin} has more than {MAX_FILE_CHARACTERS:,} characters, which is the limit for a file. "
                "Split it, or take its first rows with --limit."
            )
    yield "".join(read), True


def last_filled_line(pieces: Iterator[str]) -> int:
    line = last = 1
    for piece in pieces:
        if filled := piece.rstrip():
            last = line + filled.count("\n")
        line += piece.count("\n")
    return last


def split_lines(text: str) -> list[str]:
    """Not str.splitlines, which also splits at U+2028 and form feeds. Joined files keep their byte-order marks."""
    return text.replace("\n\ufeff", "\n").removesuffix("\n").split("\n")


def line_numbers(count: int) -> Ints:
    return np.arange(1, count + 1, dtype=np.int64)


def first_lines(text: str) -> list[str]:
    """Enough of the beginning to tell how a file is laid out."""
    lines = text[:100_000].split("\n")
    return [line for line in (lines[:-1] if len(text) > 100_000 else lines) if line.strip()][:100]
