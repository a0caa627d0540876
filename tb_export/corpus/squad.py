"""SQuAD's layout: articles hold paragraphs, and each paragraph holds a context and the questions about it."""

from typing import Any

from tb_export.corpus.sheet import Origin
from tb_export.errors import CorpusError


def squad_questions(records: list[Any], origin: Origin) -> list[Any] | None:
    """A flat record for each question, or None if these records are not in this layout."""
    if len(records) == 1 and isinstance(records[0], dict) and isinstance(records[0].get("data"), list):
        records = records[0]["data"]
        if records and isinstance(records[0], dict) and {"question", "context"} <= records[0].keys():
            return list(records)  # flat already, as transformers' training scripts take them
    if not (records and isinstance(records[0], dict) and _has_questions(records[0].get("paragraphs"))):
        return None
    questions = []
    for number, article in enumerate(records, 1):
        try:
            for paragraph in article["paragraphs"]:
                shared = _without(article, "paragraphs") | _without(paragraph, "qas")
                for entry in paragraph["qas"]:
                    questions.append(shared | entry | {"question": entry["question"], "context": paragraph["context"]})
        except (KeyError, TypeError, AttributeError):
            raise CorpusError(
                f"{origin} article {number} is not in SQuAD's layout. Give each article a list of 'paragraphs', each "
                "of those a 'context' and a list of 'qas', and each of those a 'question'."
            ) from None
    return questions


def _has_questions(paragraphs: Any) -> bool:
    return isinstance(paragraphs, list) and any(isinstance(entry, dict) and "qas" in entry for entry in paragraphs)


def _without(record: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name != key}
