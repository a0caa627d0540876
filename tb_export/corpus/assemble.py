"""Join the sources' rows into one corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.corpus.rows import ROW_COLUMNS, free_name
from tb_export.corpus.sheet import Numbers, Origin, Sheet, repeated, take_words
from tb_export.corpus.spellings import unify_languages
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions
from tb_export.plurals import counted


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
    _sources: Numbers = field(repr=False)
    _lines: Numbers = field(repr=False)

    def where(self, row: int) -> str:
        """Such as "corpus.tsv line 12", for messages."""
        return self._origins[int(self._sources[row])].at(self._lines[row])


def assemble(sheets: list[Sheet], groups: list[dict[int, str]], name: str, options: CorpusOptions) -> Corpus:
    """`sheets` come from `to_rows`, and `groups` from `translation_groups`."""
    languages = {source: language for group in groups for source, language in group.items()}
    ids = _default_ids(sheets, groups if options.aligned else [], options)
    tables = []
    for source, sheet in enumerate(sheets):
        lang = pc.if_else(pc.equal(sheet.table["lang"], ""), None, sheet.table["lang"])
        table = sheet.table.set_column(1, "lang", lang.fill_null(languages.get(source) or options.lang or "und"))
        sentence_id = pc.coalesce(table["sentence_id"], pa.array(ids[source]).cast(pa.string()))
        tables.append(table.set_column(0, "sentence_id", sentence_id))
    rows = _stack(tables)
    lang, lang_notes = unify_languages(rows["lang"])
    rows = rows.set_column(1, "lang", lang)
    counts = [len(table) for table in tables]
    sources = np.repeat(np.arange(len(sheets)), counts)
    if len(sheets) > 1:
        files = pa.concat_arrays([repeated(sheet.origin.name, len(sheet.lines)) for sheet in sheets])
        rows = rows.append_column(free_name("file", rows.column_names), files)
    words = _stack_words(sheets)
    clash_notes = []
    # One file's row column may be named like another file's word column.
    for clash in sorted(set(rows.column_names) & set(words.column_names if words else ())):
        rows = rows.rename_columns({clash: (new_name := free_name(f"corpus_{clash}", rows.column_names))})
        clash_notes.append(f"The column {clash!r} is kept as {new_name!r}, because words have a column of that name.")
    lines = np.concatenate([sheet.lines for sheet in sheets])

    description = "; ".join(f"{sheet.origin.name}: {sheet.format}".removeprefix(": ") for sheet in sheets[:4])
    description += f"; {counted(len(sheets) - 4, 'more file')}" if len(sheets) > 4 else ""
    if groups and options.aligned:
        description += f"; translations in {', '.join(dict.fromkeys(languages.values()))}"
    if options.limit and options.limit < len(rows):
        # The files take turns, which keeps translations together.
        turns = np.concatenate([np.arange(count) for count in counts])
        kept = np.sort(np.argsort(turns, kind="stable")[: options.limit])
        rows, words, sources, lines = rows.take(kept), take_words(words, kept), sources[kept], lines[kept]
        description += f"; limited to {counted(options.limit, 'row')}"
    rows = rows.add_column(0, "row", pa.array(np.arange(len(rows), dtype=np.int32)))
    notes = (*(note for sheet in sheets for note in sheet.notes), *lang_notes, *clash_notes)
    return Corpus(rows, words, name, description, notes, [sheet.origin for sheet in sheets], sources, lines)


def _default_ids(sheets: list[Sheet], groups: list[dict[int, str]], options: CorpusOptions) -> dict[int, Numbers]:
    """Ids for sources that have none: the row number, or a number that translations share."""
    ids: dict[int, Numbers] = {}
    unused = 0
    for source, sheet in enumerate(sheets):
        if source in ids:
            continue
        members = next((list(group) for group in groups if source in group), [source])
        if len(members) == 1:
            # With one column a language, translations share their line.
            numbers = np.arange(len(sheet.lines))
            places = {source: np.unique(sheet.lines, return_inverse=True)[1] if sheet.translated else numbers}
        else:
            places = {member: np.asarray(sheets[member].places) for member in members}
        sizes = {sheets[member].origin.name: int(numbers[-1]) + 1 for member, numbers in places.items()}
        if len(set(sizes.values())) > 1 and sheet.table["sentence_id"].null_count and not options.limit:
            raise CorpusError(
                "These files are named like translations of each other, but differ in their number of rows: "
                f"{', '.join(f'{name} has {size:,}' for name, size in sizes.items())}. Give each the same "
                "sentences in the same order, or add --no-aligned if they are not translations."
            )
        ids |= {member: numbers + unused for member, numbers in places.items()}
        unused += max(sizes.values())
    return ids


def _stack(tables: list[pa.Table]) -> pa.Table:
    """Concatenate tables, leaving blank the columns that some lack."""
    table = pa.concat_tables(tables, promote_options="default")
    for place, name in enumerate(table.column_names):
        if name not in ROW_COLUMNS and table[name].null_count:
            table = table.set_column(place, name, table[name].fill_null(""))
    return table


def _stack_words(sheets: list[Sheet]) -> pa.Table | None:
    tagged = [sheet for sheet in sheets if sheet.words is not None]
    if not tagged:
        return None
    tables, first_row = [], 0
    for sheet in sheets:
        if sheet.words is None:
            raise CorpusError(
                f"{tagged[0].origin} gives its own words, but {sheet.origin} does not, so their words would not "
                "compare. Export them one at a time."
            )
        tables.append(sheet.words.set_column(0, "row", pc.add(sheet.words["row"], pa.scalar(first_row, pa.int32()))))
        first_row += len(sheet.lines)
    return _stack(tables)
