"""Hugging Face's layout for tagged words: a list of words in each row, beside lists of their tags."""

import json
from dataclasses import replace

from tb_export.corpus.names import WORD_LIST_NAMES, fold, free_name, text_choices
from tb_export.corpus.records import cell_text
from tb_export.corpus.roles import asked_column
from tb_export.corpus.sheet import Sheet
from tb_export.corpus.words import with_words
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions
from tb_export.schema.columns import Role, has_role


def read_token_lists(sheet: Sheet, options: CorpusOptions) -> Sheet:
    """The sheet with its words, labelled by each column that has lists of as many values; or as it is, without any."""
    names = sheet.table.column_names
    column = asked_column(sheet, options.text_column, "--text-column")
    usual = [place for place, name in enumerate(names) if name in sheet.nested and fold(name) in WORD_LIST_NAMES]
    if column is None and len(usual) == 1:
        column = usual[0]
        if text_choices(list(map(fold, names))):  # Beside a text, they may be some model's pieces.
            note = f"{sheet.origin}: to read {names[column]!r} as tagged words, add --text-column {names[column]}."
            return replace(sheet, notes=(*sheet.notes, note))
    if column is None or names[column] not in sheet.nested:
        return sheet
    lists = {name: rows for place, name in enumerate(names) if name in sheet.nested and (rows := _lists(sheet, place))}
    if not (forms := lists.pop(names[column], None)):
        raise CorpusError(
            f"{sheet.origin} has objects or mixed values in {names[column]!r}. Name a column of texts, or of lists of "
            "words, with --text-column, or write one record per text."
        )
    labels: dict[str, list[str]] = {}
    taken = {names[column]}
    for name, rows in lists.items():
        odd = [row for row, values in enumerate(rows) if values and len(values) != len(forms[row])]
        if odd and (name.endswith("_tags") or 2 * len(odd) < sum(map(bool, rows))):
            raise CorpusError(
                f"{sheet.origin.at(sheet.lines[odd[0]])} has {len(forms[odd[0]])} words, but {len(rows[odd[0]])} "
                f"values in {name!r}. Give each word one."
            )
        if not odd and any(rows):
            taken.add(name)
            kept_as = free_name(f"corpus_{name}", names) if has_role(name, Role.RESERVED) else name
            # A row without tags has blank ones, and a blank word has no place in the text.
            labels[kept_as] = [
                values[place] if values else ""
                for words, values in zip(forms, rows, strict=True)
                for place, word in enumerate(words)
                if word.strip()
            ]
    forms = [[word.strip() for word in words if word.strip()] for words in forms]
    texts = [""] * len(forms)
    if "text" in names and "text" not in sheet.nested:
        texts = sheet.table.column(names.index("text")).to_pylist()
        taken.add("text")
    table = sheet.table.select([place for place, name in enumerate(names) if name not in taken])
    sheet = replace(sheet, table=table, format=f"{sheet.format}, words in {names[column]!r}")
    return with_words(sheet, forms, texts, labels)


def _lists(sheet: Sheet, column: int) -> list[list[str]] | None:
    """The column as lists of plain values, if it holds nothing else."""
    try:
        rows = [json.loads(cell or "[]", parse_float=str) for cell in sheet.table.column(column).to_pylist()]
    except ValueError:
        return None
    if all(isinstance(row, list) and not {list, dict} & set(map(type, row)) for row in rows):
        return [list(map(cell_text, row)) for row in rows]
    return None
