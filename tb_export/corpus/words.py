"""A corpus's own words: their place in the text, and their labels."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from tb_export.corpus.sheet import Sheet
from tb_export.corpus.text import split_lines

_COMMENT = re.compile(r"#\s*(?!\s|newdoc|newpar|global\.)([^=]+)=(.*)")


def split_sentences(text: str, not_a_word: str) -> Iterator[tuple[dict[str, str], int, list[str]]]:
    """For a file of one word per line: each sentence's `# key = value` comments, first word's line, and word lines."""
    skipped = re.compile(not_a_word).match
    comments: dict[str, str] = {}
    lines: list[str] = []
    for number, line in enumerate([*split_lines(text), ""], 1):
        if line.strip() and not skipped(line):
            lines.append(line)
            continue
        if lines:
            yield comments, number - len(lines), lines
            comments = {}
            lines = []
        if comment := _COMMENT.match(line):
            comments[comment[1].strip()] = comment[2].strip()


def word_starts(forms: Sequence[str], text: str) -> list[int]:
    """Where each word starts. The list ends before the first word that is not next in the text."""
    starts = []
    end = 0
    for form in forms:
        start = text.find(form, end)
        if start < 0 or text[end:start].strip():
            break
        starts.append(start)
        end = start + len(form)
    return starts


def with_words(sheet: Sheet, forms: list[list[str]], texts: list[str], labels: Mapping[str, Sequence[str]]) -> Sheet:
    """Give the sheet its words and a `text` column. A row whose words do not spell its text has them joined instead."""
    placed, starts, replaced = [], [], []
    for line, words, text in zip(sheet.lines, forms, texts, strict=True):
        found = word_starts(words, text)
        if len(found) < len(words):
            if text:
                replaced.append(line)
            text = " ".join(words)
            found = word_starts(words, text)
        placed.append(text)
        starts += found
    notes = sheet.notes
    if replaced:
        notes += (f"{sheet.origin.at(*replaced)}: the words do not spell the text, so they were joined by spaces.",)
    start = np.array(starts, np.int32)
    spans = {
        "row": np.repeat(np.arange(len(forms), dtype=np.int32), list(map(len, forms))),
        "start": start,
        "end": start + np.fromiter(map(len, chain.from_iterable(forms)), np.int32),
    }
    table = pa.table(spans | {name: pa.array(values, pa.string()) for name, values in labels.items()})
    rows = pa.table([pa.array(placed, pa.string()), *sheet.table.columns], ["text", *sheet.table.column_names])
    return replace(sheet, table=rows, notes=notes, words=table)
