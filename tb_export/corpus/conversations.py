"""Chat corpora: each row is a list of messages, each with its role and its content."""

import json
import re
from dataclasses import replace
from typing import Any

import pyarrow as pa

from tb_export.corpus.names import MESSAGE_NAMES, fold, free_name, text_choices
from tb_export.corpus.roles import asked_column
from tb_export.corpus.sheet import Sheet
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions
from tb_export.schema.columns import MESSAGES, ROLE

_OPENING = re.compile(r"""\s*\[\s*\{.*?["'](?:role|from)["']\s*:""", re.DOTALL)
# Templates know the usual roles only in these spellings, and some silently skip any other. ShareGPT has its own names.
_ROLES = {"human": "user", "gpt": "assistant"} | {role: role for role in ("system", "user", "assistant", "tool")}


def read_conversations(sheet: Sheet, options: CorpusOptions) -> Sheet:
    """The sheet with its conversations in MESSAGES and their contents as the text; or as it is, without any."""
    names = sheet.table.column_names
    asked = asked_column(sheet, options.text_column, "--text-column")
    usual = [place for place, name in enumerate(names) if fold(name) in MESSAGE_NAMES]
    column = next((place for place in (usual if asked is None else [asked]) if _holds_messages(sheet, place)), None)
    if column is None:
        return sheet
    if asked is None and text_choices(list(map(fold, names))):
        note = f"{sheet.origin}: to read {names[column]!r} as conversations, add --text-column {names[column]}."
        return replace(sheet, notes=(*sheet.notes, note))
    if options.pair_column or options.language_columns:
        raise CorpusError(f"{sheet.origin} holds conversations. Leave out --pair-column and --language-columns.")

    cells = zip(sheet.table.column(column).to_pylist(), sheet.lines, strict=True)
    conversations = [_messages(cell, sheet.origin.at(line)) for cell, line in cells]
    table = sheet.table.remove_column(column)
    notes = sheet.notes
    for name in ("text", "text_pair", ROLE):
        if name in table.column_names:
            table = table.rename_columns({name: (new_name := free_name(f"corpus_{name}", names))})
            notes += (f"{sheet.origin}: the column {name!r} is kept as {new_name!r}, because chats use that name.",)
    texts = ["\n".join(message["content"] for message in messages) for messages in conversations]
    written = [json.dumps(messages, ensure_ascii=False) for messages in conversations]
    table = table.add_column(0, "text", pa.array(texts, pa.string()))
    table = table.append_column(MESSAGES, pa.array(written, pa.string()))
    format = f"{sheet.format}, conversations in {names[column]!r}"
    return replace(sheet, table=table, format=format, notes=notes, nested=sheet.nested - {"text"})


def _holds_messages(sheet: Sheet, column: int) -> bool:
    return any(map(_OPENING.match, sheet.table.column(column)[:100].to_pylist()))


def _messages(cell: str, place: str) -> list[dict[str, Any]]:
    try:
        return [_message(entry) for entry in json.loads(cell.strip() or "[]")]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise CorpusError(
            f"{place} is not a conversation of texts. Write it in JSON, as a list of messages such as "
            '{"role": "user", "content": "Hello."}.'
        ) from None


def _message(entry: dict[str, Any]) -> dict[str, Any]:
    """With a role and a content that are strings. Templates read other keys too, such as tool_calls."""
    # Arrow gives every message the keys that any has, and templates ask whether a key is there.
    message = {key: value for key, value in entry.items() if value is not None}
    if "from" in message:
        message["role"] = message.pop("from")
        message["content"] = message.pop("value")
    content = message.get("content", "") if "tool_calls" in message else message["content"]
    if isinstance(content, list):
        content = "".join(part["text"] for part in content)
    content.encode()  # it must be a string, and without the half of a character that JSON can spell
    return message | {"role": _ROLES.get(fold(message["role"]), message["role"]), "content": content}
