"""A corpus's gold answers, and exact match and F1 as SQuAD's evaluation script defines them."""

import json
import re
import string
from collections import Counter
from typing import Any

import pyarrow as pa

from tb_export.errors import NotApplicableError

_USUAL_COLUMNS = ("answers", "answers.text", "answer", "answer.text", "answer_text")
_PUNCTUATION = str.maketrans("", "", string.punctuation)
_PYTHON_LITERAL = re.compile(r"[\[{]+'")

# A question's right answers. The list is empty if it has none, as in SQuAD 2.0, and None if they are not known.
Gold = list[str] | None


def read_gold(table: pa.Table, chosen: str | None) -> list[Gold]:
    """From the chosen column, or else from one with a usual name."""
    texts = [field.name for field in table.schema if pa.types.is_string(field.type)]
    usual = (name for wanted in _USUAL_COLUMNS for name in texts if name.strip().lower() == wanted)
    column = chosen or next(usual, None)
    if column not in texts:
        problem = f"There is no column {chosen!r} of gold answers" if chosen else "No column is named 'answers'"
        raise NotApplicableError(f"{problem}, so the answers are not scored. Name one with --label-column.")
    try:
        gold = [_parse(cell or "") for cell in table[column].to_pylist()]
    except (KeyError, TypeError):
        raise NotApplicableError(
            f"The column {column!r} cannot be read as gold answers, so none is scored. Write each as plain text, or in "
            'JSON as ["noon", "at noon"] or {"text": ["noon", "at noon"]}.'
        ) from None
    if not any(gold):  # as in a test set whose answers are withheld
        raise NotApplicableError(f"The column {column!r} has no answers to score by. Choose another --label-column.")
    return gold


def score_answer(answer: str | None, gold: Gold) -> tuple[bool | None, float | None]:
    """Exact match and F1, each against the gold answer that gives the most."""
    if answer is None or gold is None:
        return None, None
    words = _words(answer)
    expected = [found for text in gold if (found := _words(text))] or [[]]
    return words in expected, max(_f1(words, other) for other in expected)


def _parse(cell: str) -> Gold:
    if _PYTHON_LITERAL.match(cell):  # as pandas writes lists to CSV
        raise TypeError
    try:
        return _texts(json.loads(cell)) if cell.startswith(("[", "{")) else _plain(cell)
    except ValueError:
        return _plain(cell)


def _plain(cell: str) -> Gold:
    return [cell] if cell.strip() else None


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        return _texts(value["text"])
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [] if value is None else [str(value)]


def _words(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_PUNCTUATION)).split()


def _f1(found: list[str], expected: list[str]) -> float:
    if not (found and expected):
        return float(found == expected)
    return 2 * (Counter(found) & Counter(expected)).total() / (len(found) + len(expected))
