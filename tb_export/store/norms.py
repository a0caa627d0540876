"""The norms of stored vectors, and the tokens whose norms are far above the rest (Sun et al. 2024)."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Flags, Floats
from tb_export.base.threads import CORES, in_parallel
from tb_export.schema.layers import Layer

# A norm is an outlier past this many times its layer's median.
OUTLIER_RATIO = 3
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


def median_norm(norms: Floats, is_text: Flags) -> float:
    """Of the tokens that are neither special nor unknown. NaN if there are none, or if most of them are zero."""
    return float(np.median(norms[is_text]) or np.nan) if is_text.any() else np.nan


def find_outliers(tokens: pa.Table, layers: Sequence[Layer], vectors_of: Callable[[Layer], Floats]) -> Flags:
    """The tokens whose norm is an outlier at any layer. Those that are neither special nor unknown are *massive*."""
    is_text = text_tokens(tokens)
    outliers = np.zeros(len(tokens), bool)
    for layer in layers:
        norms = vector_norms(vectors_of(layer))
        outliers |= norms > OUTLIER_RATIO * median_norm(norms, is_text)
    return outliers
