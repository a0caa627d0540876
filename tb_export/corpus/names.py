"""What the names of columns, files and labels mean."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from tb_export.options.export import CorpusOptions

# Names are compared by `fold`, so "sentence1" also stands for "Sentence 1" and "sentence_1".
TEXT_NAMES = ("text", "sentence", "texts", "sentences", "utterance")
PAIR_NAMES = (
    ("sentence1", "sentence2"),
    ("sentencea", "sentenceb"),
    ("sent1", "sent2"),
    ("texta", "textb"),
    ("text1", "text2"),
    ("premise", "hypothesis"),
    ("1string", "2string"),
    ("question1", "question2"),
    ("question", "sentence"),
)
# Any corpus may have columns of these names beside its text, so they are the text only if nothing else is.
QUESTION_NAMES = ("question", "context")
SECOND_TEXT_NAMES = ("textpair",)
LANG_NAMES = ("lang", "language")
ID_NAMES = ("sentenceid", "sentid")
WORD_LIST_NAMES = ("tokens", "words")
MESSAGE_NAMES = ("messages", "conversations", "conversation")
# A column with more values than this holds ids or text, not labels.
MAX_LABELS = 300

_LANGUAGE = re.compile(
    r"(?:(?:text|sentence|translation)[ ._-])?"
    r"(?P<tag>(?P<base>[a-z]+)(?:[_-](?:[a-z]{2}|han[st]|latn|cyrl|arab|deva|jpan))?)"
    r"(?:[ ._-](?:text|sentence))?",
    re.IGNORECASE,
)


def fold(name: str) -> str:
    """A name without its case, spacing and Unicode form."""
    return re.sub(r"[\s_#\ufeff\u200b-]|\.(?=\w)", "", unicodedata.normalize("NFKC", name).casefold())


def language_of(name: str) -> str | None:
    """The language that a name such as "ja", "jpn", "pt-BR", "text_en" or "Japanese" stands for."""
    match = _LANGUAGE.fullmatch(name.strip())
    code = match and _language_codes().get(match["base"].lower())
    return code + match["tag"][len(match["base"]) :] if match and code else None


def clear_language_of(name: str) -> str | None:
    """Like `language_of`, without the codes that are as likely to be words: "id", "no", "cat", "per", "may"."""
    return None if len(fold(name)) == 3 or fold(name) in ("id", "no") else language_of(name)


@cache
def _language_codes() -> dict[str, str]:
    import iso639

    # Nearly any three letters name some language ("pos", "src", "tag"), so only the widely written ones count.
    codes = {"cmn": "cmn", "yue": "yue", "fil": "fil", "pes": "pes", "swh": "swh", "greek": "el", "jp": "jp"}
    for language in iso639.iter_langs():
        if language.pt1:
            codes |= {code: code for code in (language.pt1, language.pt2b, language.pt3) if code}
            codes[language.name.partition(" (")[0].lower()] = language.pt1
    return codes


def column_number(column: str | int | None) -> int | None:
    """The command line gives numbers as strings."""
    if isinstance(column, str):
        return int(column) if column.isdecimal() else None
    return column


def text_choices(folded: Sequence[str]) -> list[tuple[str, ...]]:
    """The names, and pairs of names, that may hold the text."""
    pairs = [both for both in PAIR_NAMES if set(both) <= set(folded)]
    paired = {name for both in pairs for name in both}
    choices: list[tuple[str, ...]] = [
        *pairs,
        *((name,) for name in TEXT_NAMES if name in folded and name not in paired),
    ]
    if not choices and set(QUESTION_NAMES) <= set(folded):
        return [QUESTION_NAMES]
    return choices


def is_known_header(cells: Sequence[str], options: CorpusOptions) -> bool:
    folded = [fold(cell) for cell in cells if len(cell) < 200]
    asked = (options.text_column, options.pair_column, *(options.language_columns or "").split(","))
    known = {*LANG_NAMES, *ID_NAMES, *(fold(str(name)) for name in asked if name and not column_number(name))}
    languages = {clear_language_of(cell) for cell in cells} - {None}
    return bool(known.intersection(folded) or text_choices(folded) or len(languages) > 1)


def free_name(wanted: str, taken: Sequence[str]) -> str:
    names = (wanted if number == 1 else f"{wanted}_{number}" for number in range(1, len(taken) + 2))
    used = set(taken)
    return next(name for name in names if name not in used)


def look_alikes(cells: pa.ChunkedArray) -> list[list[str]]:
    """Sets of values that differ only in case, Unicode form, spaces or a full stop. The commonest comes first."""
    if len(pc.unique(cells[: 10 * MAX_LABELS])) > MAX_LABELS or len(counts := pc.value_counts(cells)) > MAX_LABELS:
        return []
    groups = defaultdict(list)
    for entry in sorted(counts.to_pylist(), key=lambda entry: -entry["counts"]):
        if key := unicodedata.normalize("NFKC", entry["values"]).casefold().strip().removesuffix("."):
            groups[key].append(entry["values"])
    return [group for group in groups.values() if len(group) > 1]


def looks_like_name(cell: str) -> bool:
    """Short, and neither a number nor punctuated like a sentence."""
    cell = unicodedata.normalize("NFC", cell.strip())
    is_short = len(cell.split()) <= 3 and len(cell) <= 40
    return is_short and any(map(str.isalpha, cell)) and bool(re.fullmatch(r"[\w #./()%:-]*[\w)%]", cell))
