"""Attention summed over the whole corpus, in bins fine enough that every head statistic follows from them.

A (query, key) cell falls into a bin by its offset, by whether it crosses the boundary of a pair, and by its key's kind.
Attention from a token that repeats an earlier one depends on the text, and has sums of its own.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tb_export.base.arrays import Flags, Floats, Ints
from tb_export.errors import NotApplicableError
from tb_export.schema.kinds import Kind

SINGLE, SAME_SENTENCE, OTHER_SENTENCE = RELATIONS = range(3)
# Each kind again, for a row's first token: a decoder rests its attention there, whatever the token is.
_KINDS = 2 * len(Kind)


def bin_shape(length: int) -> tuple[int, int, int]:
    """(offset, relation, kind), for rows of up to this many tokens."""
    return 2 * length - 1, len(RELATIONS), _KINDS


def cell_bins(position: Any, segment: Any, kind: Any, length: int) -> Any:
    """(row, query, key) flat indices into `bin_shape(length)`, from int64 (row, token) arrays or tensors."""
    offset = position[:, None, :] - position[:, :, None] + length - 1
    paired = segment.any(1)[:, None, None]
    relation = paired * (SAME_SENTENCE + (segment[:, None, :] != segment[:, :, None]))
    return (offset * len(RELATIONS) + relation) * _KINDS + (kind + len(Kind) * (position == 0))[:, None, :]


def duplicate_cells(token_id: Ints, mask: Flags) -> Flags:
    """(row, query, key), from (row, token) arrays: whether the key is an earlier occurrence of the query's token."""
    queries = np.where(mask, token_id, -1)  # padding repeats nothing, and comes before no token
    cells: Flags = queries[:, :, None] == token_id[:, None, :]
    cells &= np.tri(mask.shape[1], k=-1, dtype=bool)
    return cells


@dataclass(frozen=True)
class AttentionSums:
    mass: Floats  # (layer, head, offset, relation, kind): the attention that fell into each bin
    cells: Floats  # (offset, relation, kind): how many cells did
    entropy: Floats  # (layer, head), summed over queries
    # (layer, head, 2): the attention in `duplicate_cells`, and in the cells just after them. Empty in an older run.
    repeats: Floats = field(default_factory=partial(np.zeros, 0, np.float32))
    # (1,): how many queries have such cells
    repeated: Floats = field(default_factory=partial(np.zeros, 1, np.float32))

    @property
    def length(self) -> int:
        return (len(self.cells) + 1) // 2

    def filled_bins(self, position: Ints, segment: Ints, kind: Ints) -> Ints:
        """(query, key) flat indices of bins that hold cells, from one row's (1, token) arrays.

        A typed text may have cells that no row of the corpus has. They take the nearest offset that has the same
        relation and kind, on the same side of the query if there is one.
        """
        length = max(self.length, position.size)
        bins: Ints = cell_bins(position, segment, kind, length)[0]
        filled = self.cells.reshape(len(self.cells), -1) > 0  # (offset, relation and kind)
        if length == self.length and filled.ravel()[bins].all():
            return bins
        wanted = np.arange(1 - length, length)[:, None]
        nearest = np.zeros((len(wanted), filled.shape[1]), np.int64)
        for key in np.unique(bins % filled.shape[1]):
            if not len(places := np.flatnonzero(filled[:, key])):
                raise NotApplicableError(
                    "The corpus has no mean for this text: it has no such pair, single sentence or kind of token. "
                    "Switch off the difference from the corpus mean."
                )
            known = places + 1 - self.length
            distance = np.abs(wanted - known) + 2 * length * (np.sign(wanted) != np.sign(known))
            nearest[:, key] = places[distance.argmin(1)] * filled.shape[1] + key
        return nearest.ravel()[bins]

    def in_float32(self) -> "AttentionSums":
        return AttentionSums(*(array.astype(np.float32, copy=False) for array in vars(self).values()))

    def merge(self, other: "AttentionSums") -> "AttentionSums":
        """Both together, in float64. The wider one's arrays may be reused."""
        wide, narrow = (self, other) if self.length >= other.length else (other, self)
        total = AttentionSums(*(array.astype(np.float64, copy=False) for array in vars(wide).values()))
        middle = slice(wide.length - narrow.length, wide.length + narrow.length - 1)
        total.mass[:, :, middle] += narrow.mass
        total.cells[middle] += narrow.cells
        total.entropy[:] += narrow.entropy
        total.repeats[:] += narrow.repeats
        total.repeated[:] += narrow.repeated
        return total
