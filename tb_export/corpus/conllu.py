"""CoNLL-U: sentences with their own words, placed in the sentence's text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tb_export.corpus.records import records_to_sheet
from tb_export.corpus.sheet import Origin, Sheet
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

FIELDS = ("word_id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
KEPT_FIELDS = ("word_id", "lemma", "upos", "xpos", "feats", "head", "deprel")

_ID = re.compile(r"[0-9]{1,9}(?:[-.][0-9]{1,9})?")


@dataclass(frozen=True, slots=True)
class _Token:
    """A stretch of the text, and the fields of the one or more words that it stands for."""

    line: int
    form: str
    misc: str
    words: list[list[str]]


def is_word_line(line: str) -> bool:
    fields = line.split("\t")
    return len(fields) == len(FIELDS) and bool(_ID.fullmatch(fields[0]))


def read_conllu(text: str, origin: Origin, options: CorpusOptions) -> Sheet:
    records: list[dict[str, str]] = []
    spans: list[int] = []
    cells: list[str] = []
    lines, notes, fused = [], [], []
    for line, comments, tokens in _sentences(text, origin):
        sentence = comments.pop("text", "") or _rebuild(tokens)
        end = 0
        for token in tokens:
            start = sentence.find(token.form, end)
            if start < 0 or sentence[end:start].strip():
                raise CorpusError(
                    f"{origin.at(token.line)} has the word {token.form!r}, but its sentence goes on with "
                    f"{sentence[end : end + 30]!r}. Correct the '# text' line, or remove it to use the words alone."
                )
            end, words = start + len(token.form), token.words
            if len(words) > 1 and "".join(word[1] for word in words) != token.form:
                # French "du" is "de" + "le": neither has letters of its own.
                words = [["+".join(values) for values in zip(*words, strict=True)]]
                fused.append(token.line)
            for word in words:
                stop = end if len(words) == 1 else start + len(word[1])
                spans += (len(records), start, stop)
                cells += word
                start = stop
        records.append({"text": sentence, **comments})
        lines.append(line)
    if fused:
        notes.append(f"{origin.at(*fused)}: a contraction is kept as one word, with its words' tags joined by '+'.")

    table = dict(zip(("row", "start", "end"), np.array(spans, dtype=np.int32).reshape(-1, 3).T, strict=True))
    table |= {name: pa.array(cells[FIELDS.index(name) :: len(FIELDS)], pa.string()) for name in KEPT_FIELDS}
    sheet = records_to_sheet(records, origin, "CoNLL-U", np.array(lines, dtype=np.int64))
    return Sheet(origin, sheet.format, sheet.table, sheet.lines, tuple(notes), pa.table(table))


def _rebuild(tokens: list[_Token]) -> str:
    return "".join(token.form + ("" if "SpaceAfter=No" in token.misc else " ") for token in tokens).removesuffix(" ")


def _sentences(text: str, origin: Origin) -> Iterator[tuple[int, dict[str, str], list[_Token]]]:
    """Yield each sentence's first line, its `# key = value` comments and its tokens."""
    comments: dict[str, str] = {}
    tokens: list[_Token] = []
    first = last_word = range_end = 0
    for number, line in enumerate([*text.split("\n"), ""], 1):
        if not line.strip():
            if tokens:
                yield first, comments, tokens
                comments, tokens, first, last_word, range_end = {}, [], 0, 0, 0
            continue
        first = first or number
        if line.startswith(("#", "\ufeff#")):
            key, equals, value = line.partition("#")[2].partition("=")
            if equals and not key.strip().startswith(("newdoc", "newpar", "global.")):
                comments[key.strip()] = value.strip()
            continue
        fields = line.rstrip().split("\t")
        if len(fields) != len(FIELDS) or not _ID.fullmatch(fields[0]) or not fields[1].strip():
            raise CorpusError(
                f"{origin.at(number)} is not a CoNLL-U word: that takes a number, a form and 8 more fields, with "
                "tabs between them. Correct the line, or name another --format."
            )
        if "." in fields[0]:  # An empty node stands for a word that the text leaves out.
            continue
        if "-" in fields[0]:
            range_end = int(fields[0].partition("-")[2])
            tokens.append(_Token(number, fields[1], fields[-1], []))
            continue
        last_word += 1
        if int(fields[0]) != last_word:
            raise CorpusError(
                f"{origin.at(number)} is word {fields[0]}, but word {last_word} should come next. "
                "Number each sentence's words from 1, and end it with a blank line."
            )
        if last_word <= range_end:
            tokens[-1].words.append(fields)
        else:
            tokens.append(_Token(number, fields[1], fields[-1], [fields]))
