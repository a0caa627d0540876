"""One word a line with its tags, and a blank line after each sentence."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.corpus.grid import Grid
from tb_export.corpus.sheet import Origin, Sheet, check_column_count, is_filled, numbered_names
from tb_export.corpus.text import first_lines, line_numbers, split_lines
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

_TAG = r"(?:O|[BIESLUM](?:[-_]\S+)?)"
# "#" is also a word, so a comment is known by its "key =".
_NOT_A_WORD = r"^(?:-DOCSTART-|# [^\t=]+ =)"
_HEADER = r"(?i)(?:word|token|form)s?\s.*(?:tag|label|ner|bio)s?\s*"


def is_tagged(lines: list[str]) -> bool:
    lines = [line for line in lines if not re.match(_NOT_A_WORD, line)]
    tagged = [line for line in lines if re.fullmatch(rf"\S+(?:[ \t]+\S+){{0,3}}[ \t]+{_TAG}\s*", line)]
    return len(tagged) > 0.8 * len(lines) and any(re.search(r"\s(?:O|[BI]-\S+)\s*$", line) for line in tagged)


def read_bio(text: str, origin: Origin, options: CorpusOptions) -> Sheet:
    lines = pc.ascii_trim_whitespace(split_lines(text))
    is_word = is_filled(lines) & ~np.asarray(pc.match_substring_regex(lines, _NOT_A_WORD), dtype=bool)
    rows = np.flatnonzero(is_word)
    notes = []
    if len(rows) and options.header is not False and (options.header or re.fullmatch(_HEADER, str(lines[rows[0]]))):
        notes.append(f"{origin.at(rows[0] + 1)}: skipped as a header.")
        rows = rows[1:]
    if not len(rows):
        return Sheet(origin, "BIO", pa.table({}), rows)

    # With tabs between the fields, a word may hold spaces.
    tabbed = 2 * sum("\t" in line for line in first_lines(text)) > len(first_lines(text))
    cells = pc.split_pattern(lines, "\t") if tabbed else pc.ascii_split_whitespace(lines)
    grid = Grid(cells, line_numbers(len(lines)))
    width = max(2, int(np.median(grid.widths[rows])))
    check_column_count(width, origin)
    if len(odd := rows[grid.widths[rows] != width]):
        raise CorpusError(
            f"{origin.at(odd[0] + 1)} should have {width} fields, a word and its tags, but has {grid.widths[odd[0]]}. "
            "Correct the line, or name another --format."
        )
    columns = [pc.ascii_trim_whitespace(grid.column(index, rows)) for index in range(width)]
    fields = dict(zip(numbered_names(width), columns, strict=True))

    firsts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)  # each sentence's first word
    row = np.searchsorted(firsts, np.arange(len(rows)), side="right") - 1
    if width > 2 and pc.all(pc.utf8_is_decimal(columns[0])).as_py():
        del fields["column_1"]  # It only counts the words.
    forms = fields.pop(next(iter(fields)))
    tags = [name for name, values in fields.items() if pc.all(pc.match_substring_regex(values, f"^{_TAG}$")).as_py()]
    tag = (tags or list(fields))[-1]

    lengths = pc.utf8_length(forms).to_numpy().astype(np.int64)
    starts = np.cumsum(lengths + 1) - lengths - 1
    starts -= starts[firsts][row]
    spans = {"row": row, "start": starts, "end": starts + lengths}
    words = pa.table(
        {**{name: pa.array(span, pa.int32()) for name, span in spans.items()}, "tag": fields.pop(tag), **fields}
    )
    sentences = pc.binary_join(pa.ListArray.from_arrays(pa.array([*firsts, len(rows)], pa.int32()), forms), " ")
    return Sheet(origin, "BIO", pa.table({"text": sentences}), rows[firsts] + 1, tuple(notes), words)
