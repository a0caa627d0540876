"""The queries or the keys of an attention map, as the switches group and hide them."""

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Flags, Floats
from tb_export.errors import RunError
from tb_export.schema.words import in_words, word_firsts


def label_firsts(tokens: pa.Table) -> Flags:
    """Where a label starts once pieces are merged. A special token, or one outside any word, stands alone."""
    special = tokens["special"].to_numpy()
    first: Flags = word_firsts(tokens) | ~in_words(tokens) | special | np.roll(special, 1)
    return first


class Axis:
    def __init__(self, tokens: pa.Table, words: bool, hide_special: bool, hide_first: bool) -> None:
        special, segment = (tokens[name].to_numpy() for name in ("special", "segment"))
        first = label_firsts(tokens) if words else np.ones(len(tokens), bool)
        shown = ~special if hide_special else np.ones(len(tokens), bool)
        if hide_first:
            shown[0] = False
            first[1:2] = True  # the rest of its word stays
        if not shown.any():
            hidden = "hidden" if hide_first else "special"
            raise RunError(f"Row {tokens['row'][0]} holds only {hidden} tokens. Show them, or choose another row.")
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
