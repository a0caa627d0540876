"""Join the sources' rows into one corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.base.arrays import Ints, with_columns
from tb_export.base.wording import counted
from tb_export.corpus.ids import sentence_ids
from tb_export.corpus.names import free_name, look_alikes
from tb_export.corpus.sheet import Origin, Sheet, repeated, take_words
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions
from tb_export.schema.columns import MESSAGES, ROW_COLUMNS


@dataclass(frozen=True)
class Corpus:
    rows: pa.Table
    """row (int32), then strings: sentence_id, lang, text, text_pair (null without a pair), the corpus's own columns."""
    words: pa.Table | None
    """Where the corpus gives its own words: row, start, end (int32, in code points of the text), then their labels."""
    name: str
    description: str
    """One line on how it was read. It names files without their folders."""
    notes: tuple[str, ...]
    """What the user should know: lines skipped, columns renamed, doubtful readings."""
    _origins: Sequence[Origin] = field(repr=False)
    _sources: Ints = field(repr=False)
    _lines: Ints = field(repr=False)

    def where(self, row: int) -> str:
        """Such as "corpus.tsv line 12", for messages."""
        return self._origins[int(self._sources[row])].at(self._lines[row])


def assemble(sheets: list[Sheet], groups: list[dict[int, str]], name: str, options: CorpusOptions) -> Corpus:
    """`sheets` come from `to_rows`, and `groups` from `translation_groups`."""
    sheets = list(sheets)
    languages = {source: language for group in groups for source, language in group.items()}
    for source, sheet in enumerate(sheets):
        lang = pc.if_else(pc.equal(sheet.table["lang"], ""), None, sheet.table["lang"])
        table = sheet.table.set_column(1, "lang", lang.fill_null(languages.get(source) or options.lang or "und"))
        sheets[source] = replace(sheet, table=table)
    groups = [] if options.aligned is False else groups
    notes = [note for sheet in sheets for note in sheet.notes]
    ids, id_notes = sentence_ids(sheets, [list(group) for group in groups], options.aligned)
    notes += id_notes
    rows = _stack([sheet.table for sheet in sheets])
    rows = rows.set_column(0, "sentence_id", pa.array(chain.from_iterable(ids), pa.string()))
    for usual, *others in look_alikes(rows["lang"]):  # Language tags ignore case; other labels may not.
        rows = rows.set_column(1, "lang", pc.if_else(pc.is_in(rows["lang"], pa.array(others)), usual, rows["lang"]))
        notes.append(f"Read the language {' and '.join(map(repr, others))} as {usual!r}.")
    counts = [len(sheet.lines) for sheet in sheets]
    sources = np.repeat(np.arange(len(sheets)), counts)
    if len(sheets) > 1:
        files = pa.concat_arrays([repeated(sheet.origin.name, len(sheet.lines)) for sheet in sheets])
        rows = rows.append_column(free_name("file", rows.column_names), files)
    words = _stack_words(sheets)
    # One file's row column may be named like another file's word column.
    for clash in sorted(set(rows.column_names) & set(words.column_names if words else ())):
        rows = rows.rename_columns({clash: (new_name := free_name(f"corpus_{clash}", rows.column_names))})
        notes.append(f"The column {clash!r} is kept as {new_name!r}, because words have a column of that name.")
    lines = np.concatenate([sheet.lines for sheet in sheets])

    description = "; ".join(f"{sheet.origin.name}: {sheet.format}".removeprefix(": ") for sheet in sheets[:4])
    description += f"; {counted(len(sheets) - 4, 'more file')}" if len(sheets) > 4 else ""
    if groups:
        description += f"; translations in {', '.join(dict.fromkeys(languages.values()))}"
    own = [column for column in rows.column_names[len(ROW_COLUMNS) :] if column != MESSAGES]
    if carried := [*own, *(words.column_names[3:] if words else ())]:
        description += f"; other columns kept: {', '.join(map(repr, carried))}"
    if options.limit and options.limit < len(rows):
        # The files take turns, which keeps translations together.
        turns = np.concatenate([np.arange(count) for count in counts])
        kept = np.sort(np.argsort(turns, kind="stable")[: options.limit])
        rows = rows.take(kept)
        words = take_words(words, kept)
        sources = sources[kept]
        lines = lines[kept]
        description += f"; limited to {counted(options.limit, 'row')}"
    rows = rows.add_column(0, "row", pa.array(np.arange(len(rows), dtype=np.int32)))
    return Corpus(rows, words, name, description, tuple(notes), [sheet.origin for sheet in sheets], sources, lines)


def _stack(tables: list[pa.Table]) -> pa.Table:
    """Concatenate tables, leaving blank the columns that some lack."""
    table = pa.concat_tables(tables, promote_options="default")
    lacking = [name for name in table.column_names if name not in ROW_COLUMNS and table[name].null_count]
    return with_columns(table, {name: table[name].fill_null("") for name in lacking})


def _stack_words(sheets: list[Sheet]) -> pa.Table | None:
    tagged = [sheet for sheet in sheets if sheet.words is not None]
    if not tagged:
        return None
    tables = []
    first_row = 0
    for sheet in sheets:
        if sheet.words is None:
            raise CorpusError(
                f"{tagged[0].origin} gives its own words, but {sheet.origin} does not, so their words would not "
                "compare. Export them one at a time."
            )
        tables.append(sheet.words.set_column(0, "row", pc.add(sheet.words["row"], pa.scalar(first_row, pa.int32()))))
        first_row += len(sheet.lines)
    return _stack(tables)
