"""One source's columns to rows under our names."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.corpus.conversations import read_conversations
from tb_export.corpus.names import free_name, look_alikes
from tb_export.corpus.roles import Roles, find_roles
from tb_export.corpus.sheet import MAX_ROW_CHARACTERS, Sheet, is_filled, repeated, row_too_long, take_words
from tb_export.corpus.token_lists import read_token_lists
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions
from tb_export.schema.columns import MESSAGES, ROW_COLUMNS, Role, with_role


def to_rows(sheet: Sheet, options: CorpusOptions) -> Sheet:
    """ROW_COLUMNS first, and a text in every row. sentence_id and lang are null where the source has none."""
    origin = sheet.origin
    count = len(sheet.lines)
    if not count:
        raise CorpusError(f"{origin} is empty. Give one text per line, or a table with a 'text' column and rows.")
    if MESSAGES in (sheet := read_conversations(sheet, options)).table.column_names:
        options = replace(options, text_column=1)
    elif sheet.nested and (sheet := read_token_lists(sheet, options)).words is not None:
        options = replace(options, text_column=None)
    roles = find_roles(sheet, options)
    lengths = sum(pc.utf8_length(column).to_numpy().astype(np.int64) for column in sheet.table.columns)
    if len(long := np.flatnonzero(lengths > MAX_ROW_CHARACTERS)):
        raise row_too_long(origin.at(sheet.lines[long[0]]))

    def key(place: int | None) -> pa.Array:
        # Rows are matched on these, so a stray space must not make a new language.
        return repeated(None, count) if place is None else pc.utf8_trim_whitespace(sheet.table.column(place))

    pair = repeated(None, count)
    if roles.pair is not None:
        pair = pc.if_else(is_filled(sheet.table.column(roles.pair)), sheet.table.column(roles.pair), None)
    own, notes = _own_columns(sheet, roles)
    sentence_id, lang = key(roles.sentence_id), key(roles.lang)
    tables = []
    for place, language in roles.texts.items():
        columns = [sentence_id, repeated(language, count) if language else lang, sheet.table.column(place), pair]
        tables.append(pa.table([*columns, *own.values()], names=[*ROW_COLUMNS, *own]))
    # Translations follow one another: row 1 in each language, then row 2.
    order = np.arange(len(tables) * count).reshape(len(tables), count).T.ravel()
    table = pa.concat_tables(tables)
    filled = is_filled(table["text"])[order]
    lines = sheet.lines[order % count]
    if not filled.any():
        raise CorpusError(f"{origin} has only blank cells as its text. Name another column with --text-column.")
    if not filled.all():
        notes.append(f"{origin.at(*np.unique(lines[~filled]))}: skipped a blank text.")
    places = (np.arange(count) if sheet.places is None else sheet.places)[order % count][filled]
    return replace(
        sheet,
        format=_describe(sheet, roles),
        table=table.take(order[filled]),
        lines=lines[filled],
        places=places,
        length=int(places[-1]) + 1,
        notes=(*sheet.notes, *notes),
        words=sheet.words if filled.all() else take_words(sheet.words, np.flatnonzero(filled)),
    )


def _own_columns(sheet: Sheet, roles: Roles) -> tuple[dict[str, pa.ChunkedArray], list[str]]:
    written = [" ".join(name.split()) for name in sheet.table.column_names]
    reserved = {*with_role(written, Role.RESERVED), *(sheet.words.column_names if sheet.words else ())}
    own: dict[str, pa.ChunkedArray] = {}
    notes = []
    for place, (name, cells) in enumerate(zip(written, sheet.table.columns, strict=True)):
        if place in (*roles.texts, roles.pair, roles.lang, roles.sentence_id) or not (name or is_filled(cells).any()):
            continue
        if not name or name in reserved or name in own:
            wanted = f"corpus_{name}" if name in reserved else name or f"column_{place + 1}"
            new_name = free_name(wanted, [*written, *own])
            why = "tb-export uses that name" if name in reserved else "that name repeats" if name else "it has no name"
            notes.append(f"{sheet.origin}: column {place + 1} {name!r} is kept as {new_name!r}, because {why}.")
            name = new_name
        own[name] = cells
        if name != MESSAGES and (alike := look_alikes(cells)):
            listed = " and ".join(map(repr, alike[0][:3]))
            notes.append(f"{sheet.origin}: {name!r} has the values {listed}, which count as different labels.")
    return own, notes


def _describe(sheet: Sheet, roles: Roles) -> str:
    written = [name.strip() for name in sheet.table.column_names]
    parts = [sheet.format]
    if sheet.words is None and len(written) > 1 and MESSAGES not in written:
        parts.append("text in " + " and ".join(repr(written[place]) for place in roles.texts))
    others = {"pair": roles.pair, "language": roles.lang, "id": roles.sentence_id}
    parts += [f"{role} in {written[place]!r}" for role, place in others.items() if place is not None]
    return ", ".join(parts)
