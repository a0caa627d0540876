"""What a tokenizer's pieces are: special, unknown, markers or bytes, and how to show them."""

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


def listed_as_special(tokenizer: Any) -> set[int]:
    """Ordinary pieces, such as XLNet's full stop, that transformers 5.17 and the folders it saved list as special."""
    named = set(map(str, tokenizer.special_tokens_map.values()))
    plain = {
        index for index, token in tokenizer.added_tokens_decoder.items() if not (token.special or str(token) in named)
    }
    return {index for index in plain & set(tokenizer.all_special_ids) if index < tokenizer.vocab_size}


class Vocabulary:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        # GPT-2 has no unknown token, and names its end-of-text token instead.
        self.unknown_id = None if tokenizer.unk_token_id == tokenizer.eos_token_id else tokenizer.unk_token_id
        special = set(tokenizer.all_special_ids) - listed_as_special(tokenizer)
        special |= {index for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        special.add(tokenizer.convert_tokens_to_ids("<eop>"))  # XLNet's tokenizer does not list it
        self.special_ids: list[int] = sorted(special - {self.unknown_id, None})
        self._entries: dict[int, tuple[str, int, bool, bool, bool]] = {}
        self._byte_level = tokenizer.convert_tokens_to_string(["Ã", "©"]).strip() == "é"

        sample = tokenizer("a", return_special_tokens_mask=True)
        text = np.flatnonzero(np.array(sample["special_tokens_mask"]) == 0)
        pieces = tokenizer.convert_ids_to_tokens(sample["input_ids"])
        self._opening, self._closing = pieces[: text[0]], pieces[text[-1] + 1 :]

    def inside_frame(self, text: str) -> tuple[int, int]:
        """The span of a text less a typed [CLS] ... [SEP] frame, which the tokenizer adds itself."""
        inside = text
        for piece in self._opening:
            if inside.lstrip().startswith(piece):
                inside = inside.lstrip().removeprefix(piece).lstrip()
        start = len(text) - len(inside)
        for piece in reversed(self._closing):
            if inside.rstrip().endswith(piece):
                inside = inside.rstrip().removesuffix(piece).rstrip()
        return start, start + len(inside)

    def without_space(self, token_id: int) -> int:
        """The piece that spells the same with no space before it, if there is one; else this piece."""
        piece = self.tokenizer.convert_ids_to_tokens(token_id)
        spaced = piece.startswith("Ġ" if self._byte_level else "▁")
        bare: int | None = self.tokenizer.convert_tokens_to_ids(piece[1:]) if spaced else None
        return token_id if bare is None or bare in (self.unknown_id, *self.special_ids) else bare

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
            marker = not piece.strip(" " + "".join(SPACE_MARKERS)) and not decoded.strip()
            if marker:
                label = piece.replace(" ", "␣")  # ModernBERT has pieces of plain spaces
            elif self._byte_level and not decoded.isascii():  # it writes é as Ã©
                label = "Ġ" + decoded[1:] if decoded.startswith(" ") else decoded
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
