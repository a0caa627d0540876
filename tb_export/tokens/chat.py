"""Write conversations out with a tokenizer's chat template, and tell whose turn each token belongs to."""

import json
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Ints
from tb_export.base.wording import counted, listed
from tb_export.corpus import Corpus
from tb_export.errors import CorpusError
from tb_export.schema.columns import MESSAGES

# The role of what a template writes around the messages, its own system prompt included.
TEMPLATE = "template"
# The column that holds a row's turns as JSON, until each token has its role.
TURNS = "__turns__"
# Where a message's content starts and ends in its row's text, and its role.
Turn = tuple[int, int, str]
AnyCorpus = TypeVar("AnyCorpus", bound=Corpus)

_PLACEHOLDER = "\U0010ffff"  # a noncharacter, which no text holds


def write_conversations(corpus: AnyCorpus, tokenizer: Any | None) -> AnyCorpus:
    """With the tokenizer's template as each text, or without a tokenizer the text as it is, and with its TURNS."""
    texts = corpus.rows["text"].to_pylist()
    turns = []
    for row, cell in enumerate(corpus.rows[MESSAGES].to_pylist()):
        if not cell:
            raise CorpusError(f"{corpus.where(row)} is a text among conversations. Export each kind on its own.")
        messages = json.loads(cell)
        if tokenizer is None:
            turns.append(_joined_turns(messages, texts[row]))
            continue
        try:
            texts[row] = tokenizer.apply_chat_template(messages, tokenize=False)
            turns.append(_templated_turns(messages, texts[row], tokenizer))
        except Exception as error:  # a template is a program, and may raise anything
            raise CorpusError(
                f"The model's chat template refuses {corpus.where(row)}: {str(error).rstrip('.')}. "
                "Correct that conversation's roles, or leave it out."
            ) from error
    rows = corpus.rows.set_column(corpus.rows.column_names.index("text"), "text", pa.array(texts, pa.string()))
    rows = rows.drop_columns(MESSAGES).append_column(TURNS, pa.array(map(json.dumps, turns), pa.string()))
    notes = corpus.notes
    if lossy := [row for row, own in enumerate(turns) if any(start == end for start, end, _ in own)]:
        places = listed([corpus.where(row) for row in lossy[:6]], 5)
        notes += (f"The chat template leaves out a whole message in {counted(len(lossy), 'row')} ({places}).",)
    return replace(corpus, rows=rows, notes=notes)


def token_roles(turns: list[str], text_starts: Ints, start: Ints, end: Ints) -> pa.Array:
    """The role of the message that each span overlaps. `turns` are cells of TURNS, whose texts start where given."""
    placed = [
        (origin + first, origin + last, role)
        for origin, cell in zip(text_starts.tolist(), turns, strict=True)
        for first, last, role in json.loads(cell)
        if first < last
    ]
    firsts, lasts, roles = zip((-1, -1, TEMPLATE), *sorted(placed), strict=True)
    turn = np.searchsorted(firsts, np.maximum(end, start + 1)) - 1
    return pa.array(roles, pa.string()).take(np.where(start < np.array(lasts)[turn], turn, 0))


def _joined_turns(messages: list[dict[str, Any]], text: str) -> list[Turn]:
    """The text ends with the contents, a line break between each two. A model's prompt may come before them."""
    turns = []
    end = len(text)
    for message in reversed(messages):
        start = end - len(message["content"])
        if start < end:
            turns.append((start, end, message["role"]))
        end = start - 1
    return turns


def _templated_turns(messages: list[dict[str, Any]], text: str, tokenizer: Any) -> list[Turn]:
    """A turn is the stretch that changes with its message's content.

    Searching for the content would not do: templates trim it, move it and repeat words such as "user" around it.
    """
    turns = []
    written = _code_points(text)
    for place, message in enumerate(messages):
        if message["content"].strip():
            changed = [*messages[:place], message | {"content": _PLACEHOLDER}, *messages[place + 1 :]]
            other = _code_points(tokenizer.apply_chat_template(changed, tokenize=False))
            start = _shared_length(written, other)
            end = len(text) - _shared_length(written[start:][::-1], other[start:][::-1])
            turns.append((start, end, message["role"]))
    return turns


def _code_points(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def _shared_length(a: Ints, b: Ints) -> int:
    length = min(len(a), len(b))
    return int(np.append(a[:length] != b[:length], True).argmax())
