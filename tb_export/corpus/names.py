"""What the names of columns and files mean."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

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
SECOND_TEXT_NAMES = ("textpair",)
LANG_NAMES = ("lang", "language")
ID_NAMES = ("sentenceid", "sentid")

_ROLE_NAMES = frozenset([*TEXT_NAMES, *LANG_NAMES, *ID_NAMES])
_LANGUAGE = re.compile(
    r"(?:(?:text|sentence)[ ._-])?(?P<tag>(?P<base>[a-z]+)(?:[_-](?:[a-z]{2}|han[st]|latn|cyrl|arab|deva|jpan))?)"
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


def is_known_header(cells: Sequence[str], options: CorpusOptions) -> bool:
    folded = {fold(cell) for cell in cells if len(cell) < 200}
    asked = {fold(str(name)) for name in (options.text_column, options.pair_column) if name and not column_number(name)}
    if folded & (_ROLE_NAMES | asked) or any(folded.issuperset(pair) for pair in PAIR_NAMES):
        return True
    languages = {language_of(cell) for cell in cells} - {None}
    return len(languages) > 1 and all(looks_like_name(cell) for cell in cells if cell.strip())


def looks_like_name(cell: str) -> bool:
    """Short, and neither a number nor punctuated like a sentence."""
    cell = unicodedata.normalize("NFC", cell.strip())
    width = sum(3 if unicodedata.east_asian_width(character) == "W" else 1 for character in cell[:41])
    words = len(cell.split())
    fits = words <= 3 and width <= (40 if cell.isascii() else 16)
    return fits and any(map(str.isalpha, cell)) and bool(re.fullmatch(r"[\w #./()%:-]*[\w)%]", cell))
