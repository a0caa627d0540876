"""What a tokenizer's pieces are: special, unknown, markers or bytes, and how to show them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from tb_export.arrays import Flags, Ints
from tb_export.kinds import Kind
from tb_export.tokens.text import PUNCTUATION, character_class

# How SentencePiece and byte-level BPE write a space.
SPACE_MARKERS = ("▁", "Ġ")


@dataclass(frozen=True)
class Entries:
    """Facts about a sequence of token ids, an element a token."""

    label: list[str]
    kind: Ints
    unknown: Flags
    marker: Flags  # a space on its own, which belongs to the word after it
    continuation: Flags  # WordPiece's ##
    fragment: Flags  # bytes that are not whole characters


class Vocabulary:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        # GPT-2 has no unknown token, and names its end-of-text token instead.
        self.unknown_id = None if tokenizer.unk_token_id == tokenizer.eos_token_id else tokenizer.unk_token_id
        special = set(tokenizer.all_special_ids)
        special |= {index for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        special.add(tokenizer.convert_tokens_to_ids("<eop>"))  # XLNet's tokenizer does not list it
        self.special_ids: list[int] = sorted(special - {self.unknown_id, None})
        self._entries: dict[int, tuple[str, int, bool, bool, bool]] = {}

        sample = tokenizer("a", return_special_tokens_mask=True)
        text = np.flatnonzero(np.array(sample["special_tokens_mask"]) == 0)
        pieces = tokenizer.convert_ids_to_tokens(sample["input_ids"])
        self._opening = _any_of(pieces[: text[0]], r"\A(?:\s*(?:{})){{1,{}}}\s*")
        self._closing = _any_of(pieces[text[-1] + 1 :], r"(?:(?:{})\s*){{1,{}}}\Z")

    def inside_frame(self, text: str) -> tuple[int, int]:
        """The span of a text less a typed [CLS] ... [SEP] frame, which the tokenizer adds itself."""
        opening = self._opening and self._opening.match(text)
        start = opening.end() if opening else 0
        closing = self._closing and self._closing.search(text, start)
        return start, len(text[: closing.start()].rstrip()) if closing else len(text)

    def look_up(self, ids: Ints) -> Entries:
        distinct, inverse = np.unique(ids, return_inverse=True)
        label, kind, marker, continuation, fragment = zip(*map(self._entry, distinct.tolist()), strict=True)
        return Entries(
            label=np.array(label, object)[inverse].tolist(),
            kind=np.array(kind, np.int8)[inverse],
            unknown=ids == self.unknown_id,
            marker=np.array(marker)[inverse],
            continuation=np.array(continuation)[inverse],
            fragment=np.array(fragment)[inverse],
        )

    def _entry(self, token_id: int) -> tuple[str, int, bool, bool, bool]:
        if token_id not in self._entries:
            piece = label = self.tokenizer.convert_ids_to_tokens(token_id)
            decoded = self.tokenizer.convert_tokens_to_string([piece])
            fragment = "\ufffd" in decoded and "\ufffd" not in piece
            if decoded.strip() not in piece and not decoded.isascii():  # byte-level BPE writes é as Ã©
                label = (piece[0] if piece[0] in SPACE_MARKERS else "") + decoded.removeprefix(" ")
            marker = piece in SPACE_MARKERS and not decoded.strip()
            continuation = piece.startswith("##") and piece.strip("#") != ""
            kind = Kind.WORD if fragment else self._kind(token_id, decoded.strip())
            self._entries[token_id] = label, kind, marker, continuation, fragment
        return self._entries[token_id]

    def _kind(self, token_id: int, text: str) -> Kind:
        if token_id in self.special_ids:
            if token_id in (self.tokenizer.sep_token_id, self.tokenizer.eos_token_id):
                return Kind.SEPARATOR
            opens = token_id in (self.tokenizer.cls_token_id, self.tokenizer.bos_token_id)
            return Kind.CLASS if opens else Kind.OTHER_SPECIAL
        is_punctuation = text and all(character_class(character) == PUNCTUATION for character in text)
        return Kind.PUNCTUATION if is_punctuation else Kind.WORD


def _any_of(tokens: list[str], pattern: str) -> re.Pattern[str] | None:
    return re.compile(pattern.format("|".join(map(re.escape, tokens)), len(tokens))) if tokens else None
