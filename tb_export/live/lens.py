"""The logit lens: what a language head makes of each layer's vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from tb_export.base.arrays import Flags, Ints
from tb_export.errors import ExportError, NotApplicableError
from tb_export.model.forward import Forward, Inputs
from tb_export.model.language_head import LanguageHead
from tb_export.tokens.vocabulary import Vocabulary


def find_token(tokenizer: Any, token: int | str, size: int) -> int:
    """From an id, a piece as the vocabulary spells it, or text that makes one piece."""
    if not isinstance(token, str):
        if not 0 <= token < size:
            raise ExportError(f"There is no token {token}. The model's ids are 0 to {size - 1}.")
        return int(token)
    found: int | None = tokenizer.convert_tokens_to_ids(token)
    if found is not None and (found != tokenizer.unk_token_id or token == tokenizer.unk_token):
        return found
    # A label shows a byte-level piece's letters as they are, after the marker for its space.
    text = " " + token[1:] if token.startswith("Ġ") else token
    ids: list[int] = tokenizer(text, add_special_tokens=False)["input_ids"]
    if len(ids) != 1 or ids[0] == tokenizer.unk_token_id:
        pieces = " ".join(Vocabulary(tokenizer).predicted_labels(np.array(ids[:8], np.int64))) or "nothing"
        raise ExportError(f"{token!r} is not one token of this model, which reads it as {pieces}. Choose one token.")
    return ids[0]


@dataclass(frozen=True)
class LensInput:
    """The vectors that the lens reads."""

    layers: list[int]
    positions: Ints
    vectors: list[Tensor]  # (position, dim) for each layer

    @classmethod
    def of_states(cls, forward: Forward, row: Inputs, positions: Ints) -> "LensInput":
        index = forward.tensor(positions)
        states = forward(row).states
        return cls(list(range(len(states))), positions, [state[0, index] for state in states])

    @classmethod
    def of_query_stream(cls, forward: Forward, row: Inputs, masked: Flags, positions: Ints) -> "LensInput":
        """XLNet was not trained on a mask token. It hides a token from all others, and predicts it in a second stream.

        That stream starts from one learned vector, whatever the text, so its layer 0 is left out.
        """
        positions = positions[masked[positions]]
        if not len(positions):
            raise NotApplicableError("XLNet predicts only the tokens that are masked. Mask a word, or type <mask>.")
        arguments = query_stream_arguments(forward, masked, positions)
        output = forward.without_attention().plain(row, **arguments)
        queries = output.states[3::2]  # the two streams take turns
        return cls(list(range(1, len(queries) + 1)), positions, [state[0] for state in queries])


def query_stream_arguments(forward: Forward, masked: Flags, positions: Ints, rows: int = 1) -> dict[str, Any]:
    """With these, XLNet hides the `masked` tokens from all others and predicts those at `positions`."""
    length = len(masked)
    hidden = np.broadcast_to(masked, (rows, length, length))  # (row, query, key)
    targets = np.broadcast_to(np.eye(length)[positions], (rows, len(positions), length))
    return {"perm_mask": forward.tensor(hidden).float(), "target_mapping": forward.tensor(targets)}


def lens_table(head: LanguageHead, tokenizer: Any, read: LensInput, k: int, token_id: int | None) -> pa.Table:
    """The `k` likeliest tokens at each layer and position, or else the one with this id."""
    *lower, last = read.vectors
    # Layers share their blocks, since a block of a few tokens takes as long as one of many.
    blocks = [(block, False) for block in head.blocks(torch.cat(lower))] if lower else []
    blocks += [(block, True) for block in head.blocks(last)]
    found = []
    for block, is_last in blocks:
        logits = head.logits(block, is_last)
        if token_id is None:
            ids = logits.topk(min(k, logits.shape[1])).indices
            ranks = torch.arange(1, ids.shape[1] + 1, device=ids.device).expand_as(ids)
        else:
            ids = torch.full((len(logits), 1), token_id, device=logits.device)
            ranks = 1 + (logits > logits.gather(1, ids)).sum(1, keepdim=True)
        found.append([part.cpu().numpy() for part in (ranks, ids, logits.softmax(1).gather(1, ids))])
    all_ranks, all_ids, probabilities = (np.concatenate(parts) for parts in zip(*found, strict=True))
    shape = (len(read.layers), len(read.positions), all_ids.shape[1])
    layer, position, _ = np.indices(shape).reshape(3, -1)
    distinct, index = np.unique(all_ids.ravel(), return_inverse=True)
    return pa.table(
        {
            "layer": pa.array(list(map(str, read.layers))).take(layer),
            "position": read.positions[position],
            "rank": all_ranks.ravel(),
            "token": pa.array(Vocabulary(tokenizer).predicted_labels(distinct)).take(index),
            "token_id": all_ids.ravel(),
            "probability": probabilities.ravel().astype(np.float64),
        }
    )
