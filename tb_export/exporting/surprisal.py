"""A causal model's next-token predictions, turned into columns of the tokens and of the rows."""

from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Floats, Ints, group_starts, members, offsets_at, offsets_of
from tb_export.schema.columns import NEXT_TOKEN, PERPLEXITY, SURPRISAL
from tb_export.tokens.tokenize import Tokenized
from tb_export.tokens.vocabulary import Vocabulary

# More would be rounding, and the projector shows every digit.
_DECIMALS = 4


def with_surprisal(tokenized: Tokenized, tokenizer: Any, stored: Floats, original: Ints) -> tuple[pa.Table, pa.Table]:
    """The rows and the tokens, from the array NEXT_TOKENS, in which only `original` rows have numbers of their own."""
    if np.isnan(stored).all():  # the language head turned out to be missing, and a note says so
        return tokenized.rows, tokenized.tokens
    lengths = np.diff(tokenized.input_offsets)
    offsets = offsets_of(lengths * (original == np.arange(len(original))))
    following, predicted = stored.reshape(-1, 2)[members(offsets, original)].astype(np.float64).T
    firsts = tokenized.input_offsets[:-1]
    bits = np.roll(following, 1)
    bits[firsts] = 0
    with np.errstate(all="ignore"):  # a row of one piece predicts nothing
        perplexity = 2 ** (np.add.reduceat(bits, firsts) / (lengths - 1))
    bits[firsts] = np.nan
    # By the chain rule, a word's surprisal is the sum over its pieces. What comes next is predicted at its last one.
    units = offsets_at(group_starts(np.repeat(firsts, lengths), tokenized.inputs["unit"]))
    ids, index = np.unique(predicted[units[1:] - 1].astype(np.int64), return_inverse=True)
    labels = pa.array(Vocabulary(tokenizer).predicted_labels(ids), pa.string())
    tokens = tokenized.tokens.append_column(SURPRISAL, _numbers(np.add.reduceat(bits, units[:-1])))
    tokens = tokens.append_column(NEXT_TOKEN, labels.take(index))
    return tokenized.rows.append_column(PERPLEXITY, _numbers(perplexity)), tokens


def _numbers(values: Floats) -> pa.Array:
    """Adding zero turns the -0 of a certain token into 0."""
    return pa.array(values.round(_DECIMALS) + 0.0, mask=~np.isfinite(values))
