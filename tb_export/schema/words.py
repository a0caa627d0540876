"""The words in a tokens table."""

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Flags, group_starts


def in_words(tokens: pa.Table) -> Flags:
    """Not a special token that the tokenizer added, and not white space."""
    return np.asarray(tokens["word_index"].to_numpy() >= 0)


def word_firsts(tokens: pa.Table) -> Flags:
    """Whether each token starts a word of the text."""
    return group_starts(tokens["row"].to_numpy(), tokens["word_index"].to_numpy()) & in_words(tokens)


def label_firsts(tokens: pa.Table) -> Flags:
    """Where a label starts once pieces are merged. A special token, or one outside any word, stands alone."""
    special = tokens["special"].to_numpy()
    return np.asarray(word_firsts(tokens) | ~in_words(tokens) | special | np.roll(special, 1))
