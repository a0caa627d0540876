"""Which column holds the text, its pair, its language and its id."""

from collections.abc import Sequence
from dataclasses import dataclass

from tb_export.corpus import names
from tb_export.corpus.sheet import Sheet, is_filled
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

_CHOOSE = "Choose the text with --text-column NAME or NUMBER, and a pair's second sentence with --pair-column."


@dataclass(frozen=True)
class Roles:
    """Indices of columns, from 0."""

    texts: dict[int, str | None]
    """One text column, or one per language, with the language that its name gives."""
    pair: int | None
    lang: int | None
    sentence_id: int | None


def find_roles(sheet: Sheet, options: CorpusOptions) -> Roles:
    text = asked_column(sheet, options.text_column, "--text-column")
    pair = asked_column(sheet, options.pair_column, "--pair-column")
    if text is not None and text == pair:
        raise CorpusError(f"--text-column and --pair-column both name column {text + 1}. Give two different columns.")
    if sheet.words is not None and (text or pair is not None or options.language_columns):
        raise CorpusError(f"{sheet.origin} gives its own words and text. Leave out the options that name columns.")
    if options.language_columns and (text, pair) != (None, None):
        raise CorpusError("--language-columns names all the texts. Leave out --text-column and --pair-column.")
    folded = [names.fold(name) for name in sheet.table.column_names]

    def named(wanted: Sequence[str], remedy: str, *taken: int | None) -> int | None:
        places = [
            place for name in wanted for place, other in enumerate(folded) if other == name and place not in taken
        ]
        if len(places) > 1 and folded[places[0]] == folded[places[1]]:
            raise CorpusError(
                f"{sheet.origin} has several columns named {folded[places[0]]!r}: {_listing(sheet)}. {remedy}"
            )
        return places[0] if places else None

    if sheet.words is not None:
        text = 0
    elif text is None and not options.language_columns:
        found = [choice for choice in names.text_choices(folded) if pair is None or choice != (folded[pair],)]
        if len(found) > 1:
            raise CorpusError(f"{sheet.origin} has several columns that may be the text: {_listing(sheet)}. {_CHOOSE}")
        if found:
            text = named(found[0][:1], _CHOOSE, pair)
            # A column called "sentence" may number the sentences.
            if found[0] != ("text",) and len(folded) > 1 and all(map(str.isdecimal, _sample(sheet, text))):
                raise CorpusError(f"{sheet.origin} has no words in {found[0][0]!r}: {_listing(sheet)}. {_CHOOSE}")
            pair = named(found[0][1:], _CHOOSE, text) if pair is None else pair
    if pair is None and text is not None and sheet.words is None:
        pair = named(names.SECOND_TEXT_NAMES, _CHOOSE, text)
    sentence_id = named(names.ID_NAMES, "Rename one.", text, pair)
    lang = None if options.language_columns else named(names.LANG_NAMES, "Rename one.", text, pair)

    texts: dict[int, str | None] = {}
    if text is not None or (len(folded) == 1 and (pair, lang, sentence_id) == (None, None, None)):
        texts = {text or 0: None}
    elif pair is None and lang is None:
        texts = _language_columns(sheet, options.language_columns, sentence_id)
    if not texts:
        raise CorpusError(
            f"{sheet.origin} has no column named 'text' or 'sentence'. It has {_listing(sheet)}. {_CHOOSE} For one "
            "column per language, name them, as in --language-columns en,ja. For one word per line, add --format bio."
        )
    for place in [*texts] if pair is None else [*texts, pair]:
        if (name := sheet.table.column_names[place]) in sheet.nested and sheet.words is None:
            raise CorpusError(
                f"{sheet.origin} has lists or objects in {name!r}. Write one record per text, with the text as a "
                f"string. Only if each is a list of words, add --text-column {name}."
            )
    return Roles(texts, pair, lang, sentence_id)


def asked_column(sheet: Sheet, column: str | int | None, option: str) -> int | None:
    if column is None:
        return None
    written = sheet.table.column_names
    places = [place for place, name in enumerate(written) if name == column]
    if not places and isinstance(column, str):
        folded = [names.fold(name.removeprefix("translation.")) for name in written]
        places = [place for place, name in enumerate(folded) if name == names.fold(column)]
    if not places and (number := names.column_number(column)) and 1 <= number <= len(written):
        places = [number - 1]
    if len(places) != 1:
        raise CorpusError(
            f"{option} {column} matches {len(places) or 'no'} columns of {sheet.origin}, which has {_listing(sheet)}. "
            "Give one of these names or numbers. If the header is further down, add --skip-rows."
        )
    return places[0]


def _language_columns(sheet: Sheet, asked: str | None, sentence_id: int | None) -> dict[int, str | None]:
    """Unless asked, every column of words must be clearly named for a language: else the text may be in another."""
    written = sheet.table.column_names
    if asked:
        places = [asked_column(sheet, name.strip(), "--language-columns") or 0 for name in asked.split(",")]
        return {place: names.language_of(written[place]) or written[place].strip() for place in places}
    places = [place for place, name in enumerate(written) if name.startswith("translation.")]
    if places:
        return {place: written[place].removeprefix("translation.") for place in places}
    for place in range(len(written)):
        cells = "".join(_sample(sheet, place))
        if place != sentence_id and sum(map(str.isalpha, cells)) > sum(map(str.isdigit, cells)):
            places.append(place)
    languages = {place: names.clear_language_of(written[place]) for place in places}
    return languages if len(set(languages.values()) - {None}) == len(places) > 1 else {}


def _sample(sheet: Sheet, place: int | None) -> list[str]:
    cells = sheet.table.column(place)
    return [cell.strip() for cell in cells.filter(is_filled(cells))[:100].to_pylist()]


def _listing(sheet: Sheet) -> str:
    """Such as: 1 'left' ('The tide is out.'), 2 'right' ('It is low tide.')"""
    table = sheet.table
    listed = [
        f"{place + 1} {name[:40]!r} ({table.column(place)[0].as_py()[:30]!r})"
        for place, name in enumerate(table.column_names[:12])
    ]
    return ", ".join(listed) + (f" and {table.num_columns - 12} more" if table.num_columns > 12 else "")
