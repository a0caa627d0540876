"""Turn what a caller gives a live model into its input: a text, a stored row or an edit of one, with any masks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.base.arrays import Flags, Ints
from tb_export.errors import ExportError, NotApplicableError
from tb_export.exporting.excerpts import Excerpt
from tb_export.exporting.stack_inputs import stack_inputs
from tb_export.live.rows import edited_corpus, stored_corpus, typed_corpus
from tb_export.model.architecture import Architecture
from tb_export.model.forward import Inputs
from tb_export.model.loading.source import Source
from tb_export.options.export import ExportOptions
from tb_export.run import Run
from tb_export.tokens.tokenize import Tokenized

_PIECE_COLUMNS = ["position", "token", "token_id", "word", "word_index", "start", "end", "segment", "special"]

# Positions, and words of the text.
Mask = int | str | Sequence[int | str]


@dataclass(frozen=True)
class ReadText:
    """One text, in the model's own tokens."""

    tokens: pa.Table  # that of `LiveModel.tokens`
    inputs: Inputs  # one row, with its masks
    labels: list[str]  # of the tokens that the model reads, so a masked one is the mask
    tokenized: Tokenized

    @property
    def masked(self) -> Flags:
        return np.asarray(self.tokens["masked"].to_numpy())


@dataclass(frozen=True)
class Reader:
    """Its tokenizer serves one thread at a time."""

    source: Source
    architecture: Architecture
    options: ExportOptions
    run: Run | None
    mask_token: str | None

    def corpus(self, text: str | None, text_pair: str | None, row: int | None, lang: str | None = None) -> Excerpt:
        if text is not None and row is None:
            return typed_corpus(text, text_pair, lang)
        if row is None or (text is None and text_pair is not None):
            raise ExportError("Give a text, a --row, or both for an edit of that row.")
        if self.run is None:
            raise ExportError("This model belongs to no run, so it has no rows. Load it with load_model(run).")
        original = stored_corpus(self.run.store, row, self._tokenize)
        return original if text is None else edited_corpus(original, text, text_pair, lang, self._tokenize)

    def read(self, text: str | None, text_pair: str | None, row: int | None, mask: Mask) -> ReadText:
        tokenized = self._tokenize(self.corpus(text, text_pair, row), unit="token")
        tokens = tokenized.tokens.filter(pc.equal(tokenized.tokens["row"], 0))
        inputs = tokenized.inputs[None, : len(tokens)]
        ids = inputs["id"].copy()
        masked = chosen_positions(tokens, mask)
        if self.mask_token:
            ids[0, masked] = self.source.tokenizer.mask_token_id
            masked = ids[0] == self.source.tokenizer.mask_token_id
        elif masked.any():
            raise NotApplicableError(f"{self.source.name} does not predict masked tokens. Leave out --mask.")
        self.architecture.check_ids(ids)
        table = tokens.select(_PIECE_COLUMNS).append_column("masked", pa.array(masked))
        labels = pc.if_else(table["masked"], self.mask_token or "", table["token"]).to_pylist()
        return ReadText(table, Inputs(ids, inputs["type"], np.ones(ids.shape, bool)), labels, tokenized)

    def _tokenize(self, corpus: Excerpt, **changes: Any) -> Tokenized:
        return stack_inputs(self.source, corpus, replace(self.options, **changes), predicts=False)[0].tokenized


def chosen_positions(tokens: pa.Table, mask: Mask) -> Flags:
    """A word stands for all the pieces of its first occurrence."""
    chosen = np.zeros(len(tokens), bool)
    words = tokens["word"].to_pylist()
    index = tokens["word_index"].to_numpy()
    for item in [mask] if isinstance(mask, int | np.integer | str) else mask:
        if not isinstance(item, str):
            chosen[checked_positions([item], len(tokens))] = True
        elif item in words and index[words.index(item)] >= 0:
            chosen |= index == index[words.index(item)]
        else:
            raise ExportError(f"The text has no word {item!r}. Give a whole word in its case, or a position.")
    return chosen


def checked_positions(positions: Sequence[int], length: int) -> Ints:
    for position in positions:
        if not (isinstance(position, int | np.integer) and 0 <= position < length):
            raise ExportError(f"The text has no position {position!r}. Its positions are 0 to {length - 1}.")
    return np.unique(np.array(positions, np.int64))
