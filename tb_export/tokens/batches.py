"""Group rows into batches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tb_export.base.arrays import Flags, Ints, members
from tb_export.tokens.tokenize import Tokenized

# A shard is the unit of resuming, and of sharing the work among processes. It ends after this many batches or once it
# has this many tokens, so on a GPU each batch is a shard.
_SHARD_BATCHES = 16
_SHARD_TOKENS = 8192


def plan_batches(rows: Ints, lengths: Ints, budget: int, pad: bool = True) -> list[Ints]:
    """Batches of rows of similar length, each at most `budget` tokens once padded, or one row.

    The longest come first, so that a lack of memory shows at once. Without `pad`, a batch's rows are equally long.
    """
    rows = rows[np.argsort(-lengths[rows], kind="stable")]
    batches = []
    while len(rows):
        longest = lengths[rows[0]]
        batch = rows[: max(1, budget // longest)]
        # Once a batch is large enough to be efficient, a row that needs much padding costs less in the next one.
        shortest = np.where(np.arange(len(batch)) * longest < budget / 3, 0.75, 0.93) if pad else 1
        batches.append(batch[lengths[batch] >= shortest * longest])
        rows = rows[len(batches[-1]) :]
    return batches


def plan_shards(batches: list[Ints], lengths: Ints) -> list[list[Ints]]:
    shards: list[list[Ints]] = []
    tokens = 0
    for batch in batches:
        if not shards or len(shards[-1]) == _SHARD_BATCHES or tokens >= _SHARD_TOKENS:
            shards.append([])
            tokens = 0
        shards[-1].append(batch)
        tokens += int(lengths[batch].sum())
    return shards


def share_out(shards: list[list[Ints]], lengths: Ints, processes: int) -> list[list[list[Ints]]]:
    """Each process's shards, in their order. The largest are dealt first, each to the process with fewest tokens."""
    tokens = np.array([lengths[np.concatenate(shard)].sum() for shard in shards], np.int64)
    loads, owners = np.zeros(processes, np.int64), np.zeros(len(shards), np.int64)
    for shard in np.argsort(-tokens, kind="stable"):
        owners[shard] = loads.argmin()
        loads[owners[shard]] += tokens[shard]
    return [[shards[shard] for shard in np.flatnonzero(owners == process)] for process in range(processes)]


@dataclass(frozen=True)
class Batch:
    """Rows padded on the right."""

    rows: Ints
    inputs: NDArray[np.void]  # (row, piece), with the fields of INPUT
    mask: Flags  # (row, piece)
    token_mask: Flags  # (row, token); tokens are the pieces, or the words under --unit word
    kind: Ints  # (row, token)
    segment: Ints  # (row, token)
    token_id: Ints  # (row, token)

    def take(self, chosen: Flags) -> "Batch":
        return Batch(*(values[chosen] for values in vars(self).values()))


def padded(values: NDArray[Any], mask: Flags) -> NDArray[Any]:
    result = np.zeros(mask.shape, values.dtype)
    result[mask] = values
    return result


def assemble(tokenized: Tokenized, rows: Ints) -> Batch:
    def mask_of(offsets: Ints) -> Flags:
        lengths = offsets[rows + 1] - offsets[rows]
        return np.arange(lengths.max()) < lengths[:, None]

    mask, token_mask = mask_of(tokenized.input_offsets), mask_of(tokenized.token_offsets)
    inputs = tokenized.inputs[members(tokenized.input_offsets, rows)]
    tokens = tokenized.tokens.select(["kind", "segment", "token_id"]).take(members(tokenized.token_offsets, rows))
    kind, segment, token_id = (padded(column.to_numpy(), token_mask) for column in tokens.columns)
    return Batch(rows, padded(inputs, mask), mask, token_mask, kind, segment, token_id)
