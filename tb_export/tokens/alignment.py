"""Spans for tokenizers that give no offsets, found by looking for each piece in the text."""

import codecs
import re
import unicodedata
from typing import Any

from tb_export.tokens.vocabulary import Vocabulary

# MeCab crashes the process on a very long text, and the search for a missing piece reads to the text's end.
_LONGEST_STRETCH = 5_000
_LAST_BREAK = re.compile(r".*[\s。！？]", re.DOTALL)
_WORD_CHARACTER = re.compile(r"\w")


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


def align(vocabulary: Vocabulary, text: str, plain_specials: bool) -> list[tuple[int, int]]:
    """The span of each piece in the text. The bytes of one character share its span."""
    pieces, counts = _join_bytes(vocabulary.tokenizer.tokenize(text, split_special_tokens=plain_specials), vocabulary)
    spans = _verbatim_spans(pieces, text) or _searched_spans(pieces, text, vocabulary, plain_specials)
    return [span for span, count in zip(spans, counts, strict=True) for _ in range(count)]


def _join_bytes(pieces: list[str], vocabulary: Vocabulary) -> tuple[list[str], list[int]]:
    """The pieces with each character in place of its bytes, and how many pieces each of them was."""
    joined: list[str] = []
    counts: list[int] = []
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    waiting = 0
    for piece in pieces:
        byte = vocabulary.byte(piece)
        whole = piece if byte is None else decoder.decode(bytes([byte]))
        waiting += 1
        if byte is None or whole:
            joined.append(whole)
            counts.append(waiting)
            waiting = 0
    return joined, counts


def _verbatim_spans(pieces: list[str], text: str) -> list[tuple[int, int]] | None:
    """The spans if the pieces spell the text as it stands, as those of byte and character models do."""
    spans = []
    cursor = 0
    for piece in pieces:
        while not text.startswith(piece, cursor):
            if not text[cursor : cursor + 1].isspace():  # a typed special token may swallow the spaces around it
                return None
            cursor += 1
        spans.append((cursor, cursor + len(piece)))
        cursor += len(piece)
    return spans


def _searched_spans(
    pieces: list[str], text: str, vocabulary: Vocabulary, plain_specials: bool
) -> list[tuple[int, int]]:
    """The spans of normalised pieces. A piece that cannot be found covers the text between its neighbours."""
    tokenizer = vocabulary.tokenizer
    folds = [_fold(character) for character in text]
    folded = "".join(folds)
    origin = [index for index, fold in enumerate(folds) for _ in fold] + [len(text)]
    unknown = _unknown_surfaces(tokenizer, text, plain_specials)
    if len(unknown) == pieces.count(tokenizer.unk_token):
        # With a prefix to take off below, since the word itself may start with ##.
        pieces = [f"##{unknown.pop(0)}" if piece == tokenizer.unk_token else piece for piece in pieces]

    spans: list[tuple[int, int]] = []
    cursor = lost = 0
    after_unknown = False
    for piece in [*pieces, None]:
        bare = (piece or "").removeprefix("##").removesuffix("</w>").removesuffix("@@")
        surface = _fold(bare.lstrip(vocabulary.space_marker))
        found = len(folded) if piece is None else folded.find(surface, cursor + bool(lost))
        is_unknown = piece == tokenizer.unk_token
        # Moses writes ’ as ', which must not be taken for an apostrophe some words further on.
        rewritten = not (after_unknown or _WORD_CHARACTER.search(surface)) and _WORD_CHARACTER.search(
            folded, cursor, found
        )
        if piece is not None and (found < 0 or rewritten or (is_unknown and found != cursor)):
            lost += 1
            after_unknown |= is_unknown
            continue
        after_unknown = False
        if lost:
            end = origin[found - 1] + 1 if found > cursor else origin[cursor]
            spans += [(origin[cursor], end)] * lost
        cursor = found + len(surface)
        lost = 0
        spans.append((origin[found], origin[cursor - 1] + 1 if surface else origin[found]))
    return spans[:-1]
