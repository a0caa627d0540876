"""What a tokenizer's pieces are: special, unknown, markers or bytes, and how to show them."""

import contextlib
import re
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tb_export.base.arrays import Ints
from tb_export.schema.kinds import Kind
from tb_export.tokens.text import PUNCTUATION, character_class

# How SentencePiece and byte-level BPE write a space.
SPACE_MARKERS = ("▁", "Ġ")
# GPT-2's end token. Chat models that descend from it name other start and end tokens, and list it only as unknown.
_END_OF_TEXT = "<|endoftext|>"
_FALLBACK_BYTE = re.compile(r"<0x([0-9A-F]{2})>")  # SentencePiece's

# Facts about a token. A `marker` is a space on its own, which belongs to the word after it. A `continuation` has
# WordPiece's ##, and a `fragment` holds bytes that are not whole characters.
ENTRY = np.dtype([("kind", "i1"), ("unknown", "?"), ("marker", "?"), ("continuation", "?"), ("fragment", "?")])
Entries = NDArray[np.void]


def listed_as_special(tokenizer: Any) -> set[int]:
    """Ordinary pieces, such as XLNet's full stop, that transformers 5.17 and the folders it saved list as special."""
    named = set(map(str, tokenizer.special_tokens_map.values()))
    plain = {
        index for index, token in tokenizer.added_tokens_decoder.items() if not (token.special or str(token) in named)
    }
    return {index for index in plain & set(tokenizer.all_special_ids) if index < tokenizer.vocab_size}


class Vocabulary:
    def __init__(self, tokenizer: Any, framed: bool = True) -> None:
        """Unless `framed`, the tokenizer adds no special tokens around a text."""
        self.framed = framed
        self.tokenizer = tokenizer
        self.unknown_id: int | None = tokenizer.unk_token_id
        self._start_ids = {tokenizer.cls_token_id, tokenizer.bos_token_id}
        self._end_ids = {tokenizer.sep_token_id, tokenizer.eos_token_id}
        if tokenizer.unk_token == _END_OF_TEXT:
            self._end_ids.add(self.unknown_id)
        special = set(tokenizer.all_special_ids) - listed_as_special(tokenizer)
        special |= {index for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        with contextlib.suppress(ValueError):  # CANINE's tokenizer takes only single characters
            special.add(tokenizer.convert_tokens_to_ids("<eop>"))  # XLNet's does not list it
        if self.unknown_id not in self._start_ids | self._end_ids:
            special.discard(self.unknown_id)
        self.special_ids: list[int] = sorted(special - {None})
        self._entry = cache(self._read_entry)
        self._byte_level = tokenizer.convert_tokens_to_string(["Ã", "©"]).strip() == "é"
        self.space_marker = "Ġ" if self._byte_level else "▁"
        self._bare_bytes = not tokenizer.is_fast and tokenizer.tokenize("’") == ["â", "\x80", "\x99"]  # as in ByT5
        backend = getattr(tokenizer, "backend_tokenizer", None)
        self.normalizer: Any = None if backend is None else backend.normalizer

        sample = tokenizer("a", add_special_tokens=framed, return_special_tokens_mask=True)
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
        spaced = piece.startswith(self.space_marker)
        bare: int | None = self.tokenizer.convert_tokens_to_ids(piece[1:]) if spaced else None
        return token_id if bare is None or bare in (self.unknown_id, *self.special_ids) else bare

    def byte(self, piece: str) -> int | None:
        """The byte of a character outside ASCII that this piece stands for, if it stands for just that."""
        if self._bare_bytes and len(piece) == 1:
            value = ord(piece)
        elif fallback := _FALLBACK_BYTE.fullmatch(piece):
            value = int(fallback[1], 16)
        else:
            return None
        return value if 0x80 <= value <= 0xFF else None

    def look_up(self, ids: Ints) -> Entries:
        """What the ids alone tell. `pieces.describe` also takes the text into account."""
        distinct, inverse = np.unique(ids, return_inverse=True)
        return np.array([self._entry(token_id)[1:] for token_id in distinct.tolist()], ENTRY)[inverse]

    def label(self, token_id: int) -> str:
        return self._entry(token_id)[0]

    def predicted_labels(self, ids: Ints) -> list[str]:
        """For pieces that stand in no text. Bytes keep their spelling, and an id past the tokenizer's is a number."""
        labels = []
        for token_id, piece in zip(ids.tolist(), self.tokenizer.convert_ids_to_tokens(ids.tolist()), strict=True):
            label = f"<{token_id}>" if piece is None else self.label(token_id)
            labels.append(piece if "\ufffd" in label else label)
        return labels

    def _read_entry(self, token_id: int) -> tuple[str, int, bool, bool, bool, bool]:
        """Its label, and the fields of ENTRY."""
        piece = label = self.tokenizer.convert_ids_to_tokens(token_id)
        decoded = self.tokenizer.convert_tokens_to_string([piece])
        fragment = self.byte(piece) is not None or ("\ufffd" in decoded and "\ufffd" not in piece)
        marker = not piece.strip(" " + "".join(SPACE_MARKERS)) and not decoded.strip()
        if marker:
            label = piece.replace(" ", "␣")  # ModernBERT has pieces of plain spaces
        elif self._byte_level and not decoded.isascii():  # it writes é as Ã©
            label = "Ġ" + decoded[1:] if decoded.startswith(" ") else decoded
        continuation = piece.startswith("##") and piece.strip("#") != ""
        kind = Kind.WORD if fragment else self._kind(token_id, decoded.strip())
        return label, kind, token_id == self.unknown_id, marker, continuation, fragment

    def _kind(self, token_id: int, text: str) -> Kind:
        if token_id in self.special_ids:
            if token_id in self._end_ids:
                return Kind.SEPARATOR
            return Kind.CLASS if token_id in self._start_ids else Kind.OTHER_SPECIAL
        is_punctuation = text and all(character_class(character) == PUNCTUATION for character in text)
        return Kind.PUNCTUATION if is_punctuation else Kind.WORD
