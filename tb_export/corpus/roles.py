"""Which column holds the text, its pair, its language and its id."""

from collections.abc import Sequence
from dataclasses import dataclass

from tb_export.corpus import names
from tb_export.corpus.sheet import Sheet
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions


@dataclass(frozen=True)
class Roles:
    """Places of columns, from 0."""

    texts: dict[int, str | None]
    """One text column, or one a language, with the language that its name gives."""
    pair: int | None
    lang: int | None
    sentence_id: int | None

    @property
    def taken(self) -> set[int | None]:
        return {*self.texts, self.pair, self.lang, self.sentence_id}


def find_roles(sheet: Sheet, options: CorpusOptions) -> Roles:
    text = _asked(sheet, options.text_column, "--text-column")
    pair = _asked(sheet, options.pair_column, "--pair-column")
    if text is not None and text == pair:
        raise CorpusError(f"--text-column and --pair-column both name column {text + 1}. Give two different columns.")
    folded = [names.fold(name) for name in sheet.table.column_names]

    def named(wanted: Sequence[str], remedy: str, *taken: int | None) -> int | None:
        for name in wanted:
            places = [place for place, other in enumerate(folded) if other == name and place not in taken]
            if len(places) > 1:
                raise CorpusError(f"{sheet.origin} has several columns named {name!r}: {_listing(sheet)}. {remedy}")
            if places:
                return places[0]
        return None

    choose = "Choose the text with --text-column NAME or NUMBER, and a pair's second sentence with --pair-column."
    if text is None:
        pairs = [both for both in names.PAIR_NAMES if set(both) <= set(folded)]
        paired = {name for both in pairs for name in both}
        singles = [name for name in names.TEXT_NAMES if name in folded and name not in paired]
        # A treebank may have any comment, but its words are placed in `text`.
        found: list[tuple[str, ...]] = [("text",)] if sheet.words else [*pairs, *((name,) for name in singles)]
        found = [choice for choice in found if pair is None or choice != (folded[pair],)]
        if len(found) > 1:
            raise CorpusError(
                f"{sheet.origin} has more than one column that may be the text: {_listing(sheet)}. {choose}"
            )
        if found:
            text = named(found[0][:1], choose, pair)
            if found[0] != ("text",) and len(folded) > 1 and _holds_numbers(sheet, text):
                raise CorpusError(f"{sheet.origin} has only numbers in {found[0][0]!r}: {_listing(sheet)}. {choose}")
            pair = named(found[0][1:], choose, text) if pair is None else pair
    if pair is None and text is not None and not sheet.words:
        pair = named(names.SECOND_TEXT_NAMES, choose, text)
    lang = named(names.LANG_NAMES, "Rename one.", text, pair)
    sentence_id = named(names.ID_NAMES, "Rename one.", text, pair)

    texts: dict[int, str | None] = {}
    if text is not None:
        texts = {text: None}
    elif len(folded) == 1 and lang is None and sentence_id is None and pair is None:
        texts = {0: None}
    elif pair is None and lang is None:
        texts = _language_columns(sheet)
    if not texts:
        raise CorpusError(
            f"{sheet.origin} has no column named 'text' or 'sentence'. It has {_listing(sheet)}. {choose}"
        )

    for place in (*texts, *([] if pair is None else [pair])):
        name = sheet.table.column_names[place]
        if name in sheet.nested:
            raise CorpusError(f"{sheet.origin} has lists or objects in {name!r}. Join each into one string. {choose}")
    if sheet.words and (folded[next(iter(texts))] != "text" or pair is not None):
        raise CorpusError(f"{sheet.origin} gives its own words and text. Leave out --text-column and --pair-column.")
    return Roles(texts, pair, lang, sentence_id)


def _asked(sheet: Sheet, column: str | int | None, option: str) -> int | None:
    if column is None:
        return None
    written = sheet.table.column_names
    places = []
    if isinstance(column, str):
        places = [place for place, name in enumerate(written) if name == column]
        places = places or [place for place, name in enumerate(written) if names.fold(name) == names.fold(column)]
    if not places and (number := names.column_number(column)) and 1 <= number <= len(written):
        places = [number - 1]
    if len(places) != 1:
        raise CorpusError(
            f"{option} {column} matches {len(places) or 'no'} columns of {sheet.origin}, which has {_listing(sheet)}. "
            "Give one of these names or numbers."
        )
    return places[0]


def _language_columns(sheet: Sheet) -> dict[int, str | None]:
    columns: dict[int, str | None] = {}
    for place, name in enumerate(sheet.table.column_names):
        if not (language := names.language_of(name)):
            continue
        cells = [cell for cell in sheet.table.column(place)[:100].to_pylist() if cell.strip()]
        # "id" and "no" are Indonesian and Norwegian only if they hold sentences.
        if language in ("id", "no") and 2 * sum(" " in cell.strip() for cell in cells) <= len(cells):
            continue
        if not cells or any(character.isalpha() for cell in cells for character in cell):
            columns[place] = language
    return columns if len(set(columns.values())) == len(columns) > 1 else {}


def _holds_numbers(sheet: Sheet, place: int | None) -> bool:
    """A column called "sentence" may number the sentences."""
    return all(cell.strip().isdecimal() for cell in sheet.table.column(place)[:100].to_pylist())


def _listing(sheet: Sheet) -> str:
    """Such as: 1 'left' ('The tide is out.'), 2 'right' ('It is low tide.')"""
    table = sheet.table
    listed = [
        f"{place + 1} {name[:40]!r} ({table.column(place)[0].as_py()[:30]!r})"
        for place, name in enumerate(table.column_names[:12])
    ]
    return ", ".join(listed) + (f" and {table.num_columns - 12} more" if table.num_columns > 12 else "")
