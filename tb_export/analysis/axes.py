"""The queries or the keys of an attention map, as the switches group and hide them."""

import numpy as np
import pyarrow as pa

from tb_export.arrays import Floats
from tb_export.errors import RunError


class Axis:
    def __init__(self, tokens: pa.Table, words: bool, hide_special: bool) -> None:
        special, word, segment = (tokens[name].to_numpy() for name in ("special", "word_index", "segment"))
        first = np.ones(len(word), bool)
        if words:
            first[1:] = (word[1:] != word[:-1]) | (word[1:] < 0) | special[1:] | special[:-1]
        shown = ~special if hide_special else np.ones(len(word), bool)
        if not shown.any():
            raise RunError(f"Row {tokens['row'][0]} holds only special tokens. Show them, or choose another row.")
        self.positions = np.flatnonzero(first & shown)
        self.segments = segment[self.positions]
        self.labels: list[str] = tokens["word" if words else "token"].take(self.positions).to_pylist()
        self.sizes = np.bincount(np.cumsum(first & shown)[shown] - 1)  # pieces under each label
        self.unchanged = len(self.positions) == len(tokens)

    def sum_pieces(self, maps: Floats, axis: int) -> Floats:
        sums = maps.take(self.positions, axis, mode="wrap")  # the default mode checks every index, and is slower
        for piece in range(1, self.sizes.max()):
            longer = np.flatnonzero(self.sizes > piece)
            sums.swapaxes(0, axis)[longer] += maps.swapaxes(0, axis)[self.positions[longer] + piece]
        return sums
