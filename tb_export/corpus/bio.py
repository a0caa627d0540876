"""One word per line with its tags, and a blank line after each sentence."""

import re
from itertools import pairwise
from statistics import mode

import numpy as np

from tb_export.corpus.records import records_to_sheet
from tb_export.corpus.sheet import Origin, Sheet, check_column_count
from tb_export.corpus.text import first_lines
from tb_export.corpus.words import split_sentences, with_words
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

_BIO_TAG = re.compile(r"O|[BIESLUM](?:[-_]\S+)?")
_ANY_TAG = re.compile(r"[BIESLUM][-_]\S+|[A-Z][A-Z$_-]*|[.,:]")
# "#" is also a word, so a comment is known by its "key =".
_NOT_A_WORD = r"-DOCSTART-|# [^\t=]+ ="
_HEADER = r"(?i)\s*(?:word|token|form)s?\s.*(?:tag|label|ner|bio|pos)s?\s*"


def find_tags(lines: list[str]) -> set[str]:
    """The tags, if nearly all lines have one number of fields and a tag in the same field."""
    rows = [line.split() for line in lines if not re.match(_NOT_A_WORD, line)]
    width = mode(map(len, rows or [[]]))
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    tags = [list(filter(_ANY_TAG.fullmatch, column)) for column in columns[1:]]
    return {tag for column in tags if len(column) > 0.8 * len(rows) for tag in column if tag[0].isalpha()}


def read_bio(text: str, origin: Origin, options: CorpusOptions) -> Sheet:
    # With tabs between the fields, a word may hold spaces.
    top = [line for line in first_lines(text) if not re.match(_NOT_A_WORD, line)]
    split = re.compile(r" *\t *" if 2 * sum("\t" in line.strip() for line in top) > len(top) else r"[ \t]+").split
    width = max(2, mode(len(split(line.strip(" \t"))) for line in top or [""]))
    check_column_count(width, origin)
    has_header = bool(top and re.fullmatch(_HEADER, top[0])) if options.header is None else options.header
    records = []
    lines = []
    ends = [0]
    cells = []
    for index, (comments, first, word_lines) in enumerate(split_sentences(text, _NOT_A_WORD)):
        if has_header and index == 0:
            first = first + 1
            word_lines = word_lines[1:]
        for number, line in enumerate(word_lines, first):
            if len(fields := split(line.strip(" \t"))) != width:
                raise CorpusError(
                    f"{origin.at(number)} should have {width} fields, a word and its tags, but has {len(fields)}. "
                    "Correct the line, or name another --format."
                )
            cells += fields
        if word_lines:
            records.append(comments)
            lines.append(first)
            ends.append(ends[-1] + len(word_lines))

    columns = {f"column_{index + 1}": cells[index::width] for index in range(width)}
    if width > 2 and all(map(str.isdecimal, columns["column_1"])):
        del columns["column_1"]  # It only counts the words.
    words = columns.pop(next(iter(columns)))
    tag = ([name for name, values in columns.items() if all(map(_BIO_TAG.fullmatch, set(values)))] or [*columns])[-1]
    texts = [record.pop("text", "") for record in records]
    format = f"BIO{' under a header' if has_header else ''}, tags in {tag.replace('_', ' ')}"
    sheet = records_to_sheet(records, origin, format, np.array(lines, np.int64))
    forms = [words[start:end] for start, end in pairwise(ends)]
    return with_words(sheet, forms, texts, {"tag": columns.pop(tag), **columns})
