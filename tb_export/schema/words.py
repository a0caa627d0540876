"""The words in a tokens table."""

import pyarrow as pa

from tb_export.base.arrays import Flags, group_starts


def in_words(tokens: pa.Table) -> Flags:
    """Not a special token that the tokenizer added, and not white space."""
    inside: Flags = tokens["word_index"].to_numpy() >= 0
    return inside


def word_firsts(tokens: pa.Table) -> Flags:
    """Whether each token starts a word of the text."""
    return group_starts(tokens["row"].to_numpy(), tokens["word_index"].to_numpy()) & in_words(tokens)
