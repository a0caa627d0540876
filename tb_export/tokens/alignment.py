"""Spans for tokenizers that give no offsets, found by looking for each piece in the text."""

import re
import unicodedata
from typing import Any

from tb_export.tokens.vocabulary import SPACE_MARKERS

# MeCab crashes the process on a very long text, and the search for a missing piece reads to the text's end.
_LONGEST_STRETCH = 5_000
_LAST_BREAK = re.compile(r".*[\s。！？]", re.DOTALL)


def stretch_cuts(string: str, start: int, end: int) -> list[int]:
    """Where to cut a long text so that it is tokenised in stretches: after a space or a sentence, if there is one."""
    cuts = []
    while end - start > _LONGEST_STRETCH:
        found = _LAST_BREAK.match(string, start, start + _LONGEST_STRETCH)
        start = found.end() if found else start + _LONGEST_STRETCH
        cuts.append(start)
    return cuts


def _fold(text: str) -> str:
    """The text as it would be after any of the usual normalisers."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    return "".join(c for c in letters if not c.isspace() and unicodedata.category(c) not in ("Mn", "Cc", "Cf"))


def _surface(piece: str) -> str:
    return piece.removeprefix("##").removesuffix("</w>").removesuffix("@@").lstrip("".join(SPACE_MARKERS))


def _unknown_surfaces(tokenizer: Any, text: str, plain_specials: bool) -> list[str]:
    """What each unknown piece stands for, where the tokenizer first cuts words, as with MeCab."""
    words = getattr(tokenizer, "word_tokenizer", None)
    if words is None:
        return []
    typed = set() if plain_specials else set(tokenizer.added_tokens_encoder)
    return [
        word
        for stretch in (tokenizer.tokens_trie.split(text) if typed else [text])
        for word in ([stretch] if stretch in typed else " ".join(words.tokenize(stretch)).split())
        for piece in ([word] if word in typed else tokenizer.subword_tokenizer.tokenize(word))
        if piece == tokenizer.unk_token
    ]


def align(tokenizer: Any, text: str, plain_specials: bool) -> list[tuple[int, int]]:
    """The span of each piece in the text. A piece that cannot be found covers the text between its neighbours."""
    pieces = tokenizer.tokenize(text, split_special_tokens=plain_specials)
    folds = [_fold(character) for character in text]
    folded = "".join(folds)
    origin = [index for index, fold in enumerate(folds) for _ in fold] + [len(text)]
    unknown = _unknown_surfaces(tokenizer, text, plain_specials)
    if len(unknown) == pieces.count(tokenizer.unk_token):
        # With a prefix for `_surface` to take off, since the word itself may start with ##.
        pieces = [f"##{unknown.pop(0)}" if piece == tokenizer.unk_token else piece for piece in pieces]

    spans: list[tuple[int, int]] = []
    cursor = lost = 0
    for piece in [*pieces, None]:
        surface = "" if piece is None else _fold(_surface(piece))
        found = len(folded) if piece is None else folded.find(surface, cursor + bool(lost))
        if piece is not None and (found < 0 or (piece == tokenizer.unk_token and found != cursor)):
            lost += 1
            continue
        if lost:
            end = origin[found - 1] + 1 if found > cursor else origin[cursor]
            spans += [(origin[cursor], end)] * lost
        cursor, lost = found + len(surface), 0
        spans.append((origin[found], origin[cursor - 1] + 1 if surface else origin[found]))
    return spans[:-1]
