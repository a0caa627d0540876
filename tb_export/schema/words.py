"""The words in a tokens table."""

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Flags


def in_words(tokens: pa.Table) -> Flags:
    """Not the tokenizer's frame, and not white space."""
    inside: Flags = tokens["word_index"].to_numpy() >= 0
    return inside


def word_firsts(tokens: pa.Table) -> Flags:
    """Whether each token starts a word of the text."""
    row, word = (np.diff(tokens[name].to_numpy(), prepend=-1) != 0 for name in ("row", "word_index"))
    first: Flags = (row | word) & in_words(tokens)
    return first
