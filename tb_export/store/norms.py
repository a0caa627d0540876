"""The norms of stored vectors, and the tokens whose norms are far above the rest (Sun et al. 2024)."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Flags, Floats
from tb_export.base.threads import CORES, in_parallel
from tb_export.schema.layers import LOOKUP, Layer

# A norm is an outlier past this many times its layer's median.
OUTLIER_RATIO = 3
# The median is over all tokens of the text as long as this share of them are not first in their row.
_LEAST_LATER = 0.75
# Numbers converted to float32 at a time.
_BLOCK = 2**21


def text_tokens(tokens: pa.Table) -> Flags:
    """Neither special nor unknown."""
    is_text: Flags = ~(tokens["special"].to_numpy() | tokens["unknown"].to_numpy())
    return is_text


def vector_norms(vectors: Floats) -> Floats:
    step = max(1, _BLOCK // vectors.shape[1])

    def of_block(start: int) -> Floats:
        block = vectors[start : start + step].astype(np.float32, copy=False)
        norms: Floats = np.sqrt(np.vecdot(block, block))
        return norms

    return np.concatenate(in_parallel(of_block, range(0, len(vectors), step), CORES))


def usual_tokens(tokens: pa.Table) -> Flags:
    """The tokens whose median norm is the yardstick: those of the text.

    A decoder's first token is massive, so in a corpus of very short rows, where they would move the median, first
    tokens are left out.
    """
    is_text = text_tokens(tokens)
    later: Flags = is_text & (tokens["position"].to_numpy() > 0)
    return is_text if later.sum() >= _LEAST_LATER * is_text.sum() else later


def judge_layers(
    tokens: pa.Table, layers: Sequence[Layer], norms_of: Callable[[Layer], Floats]
) -> Iterator[tuple[Floats, float, Flags]]:
    """For each layer in turn: its norms, their median or NaN, and the tokens whose norms are outliers."""
    usual = usual_tokens(tokens)
    below = 0.0
    for layer in layers:
        norms = norms_of(layer)
        median = float(np.median(norms[usual]) or np.nan) if usual.any() else np.nan
        # Most tokens may shrink in a sentence encoder's last layer. Those that keep their size have not become massive.
        any_grew = norms.max() > OUTLIER_RATIO * below
        yield norms, median, any_grew & (norms > OUTLIER_RATIO * median)
        below = 0.0 if layer == LOOKUP else np.nan_to_num(median)


def find_outliers(tokens: pa.Table, layers: Sequence[Layer], vectors_of: Callable[[Layer], Floats]) -> Flags:
    """The tokens whose norm is an outlier at any layer. Those that are neither special nor unknown are *massive*."""
    layers_judged = judge_layers(tokens, layers, lambda layer: vector_norms(vectors_of(layer)))
    return np.asarray(np.any([outliers for _, _, outliers in layers_judged], axis=0))
