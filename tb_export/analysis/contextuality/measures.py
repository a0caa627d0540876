"""The contextuality of one layer (Ethayarajh 2019), exact, in linear time and bounded memory.

No pairs are sampled: over n unit vectors u, the cosines of all ordered pairs sum to ‖Σu‖² − Σ‖u‖².
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tb_export.analysis.contextuality.mev import VARIANTS, gram_matrices, mev_of_grams, mev_of_large_groups
from tb_export.analysis.contextuality.occurrences import Occurrences
from tb_export.analysis.vectors.pooling import group_sums
from tb_export.analysis.vectors.reading import BLOCK, Reader, blocks, inverse_norms, reciprocal
from tb_export.base.arrays import Floats, Ints

# Numbers in a stack of matrices that stays in the processor's cache.
_STACK = 100_000
# Past this many occurrences, a word type's Gram matrix costs more than an iteration over its vectors.
_MOST_IN_A_GRAM_MATRIX = 300


@dataclass(frozen=True)
class LayerMeasures:
    """NaN stands for undefined."""

    dimensions: Floats  # (dim,): each dimension's part of the anisotropy, which is their sum
    row_anisotropy: Floats  # (row,): mean cosine between the row's tokens and all other rows'
    intra_similarity: Floats  # (row,)
    self_similarity: Floats  # (word type,)
    mev: Floats  # (word type, variant)
    mev_baseline: Floats  # (variant,)


def measure_layer(read: Reader, width: int, occurrences: Occurrences) -> LayerMeasures:
    index, offsets = occurrences.index, occurrences.row_offsets
    sizes = np.diff(offsets).astype(np.float64)
    total, within_rows = np.zeros((2, width))
    intra, own_pairs = np.empty((2, len(sizes)))
    scales = np.empty(len(index), np.float32)
    cuts = np.unique([*np.searchsorted(offsets, np.arange(0, len(index), BLOCK)), len(sizes)])
    for low, high in pairwise(cuts):
        span = slice(offsets[low], offsets[high])
        vectors = read(index[span])
        scales[span] = inverse_norms(vectors)
        members = np.arange(len(vectors))
        row = np.repeat(np.arange(high - low), np.diff(offsets[low : high + 1]))
        sums = group_sums(vectors, members, row, high - low)
        units = group_sums(vectors, members, row, high - low, scales[span]).astype(np.float64)
        intra[low:high] = np.vecdot(units, sums) * inverse_norms(sums) / sizes[low:high]
        total += units.sum(0)
        within_rows += np.square(units).sum(0)
        own_pairs[low:high] = np.vecdot(units, units)
    intra[sizes < 2] = np.nan

    dimensions, row_anisotropy = np.full(width, np.nan), np.full(len(sizes), np.nan)
    if len(sizes) > 1:
        dimensions = (total**2 - within_rows) / (len(index) ** 2 - np.sum(sizes**2))
        towards_all = scales * np.concatenate([read(block) @ total.astype(np.float32) for block in blocks(index)])
        row_anisotropy = (np.add.reduceat(towards_all, offsets[:-1]) - own_pairs) / (sizes * (len(index) - sizes))
    baseline = mev_of_large_groups(read, [index], width)[0] if len(index) > 1 else np.full(len(VARIANTS), np.nan)
    return LayerMeasures(dimensions, row_anisotropy, intra, *_measure_types(read, width, occurrences), baseline)


def _measure_types(read: Reader, width: int, occurrences: Occurrences) -> tuple[Floats, Floats]:
    starts = occurrences.type_offsets[:-1]
    counts = np.diff(occurrences.type_offsets)
    cosines, mev = np.empty(len(counts)), np.empty((len(counts), len(VARIANTS)))

    is_frequent = counts > min(width, _MOST_IN_A_GRAM_MATRIX)
    for types in blocks(np.flatnonzero(is_frequent), max(1, _STACK // width**2)):
        groups = [occurrences.by_type[starts[one] :][: counts[one]] for one in types]
        cosines[types] = [_sum_of_cosines(read, width, index) for index in groups]
        mev[types] = mev_of_large_groups(read, groups, width)

    # The rarer word types are many, and are taken in stacks of about one size.
    bands = np.where(is_frequent, -1, np.ceil(np.log(counts) / np.log(1.15)))
    for band in np.unique(bands[bands >= 0]):
        members = np.flatnonzero(bands == band)
        size = int(counts[members].max())
        for types in blocks(members, max(1, 4 * _STACK // (size * (width + 4 * size)))):
            real = np.arange(size) < counts[types, None]
            vectors = read(occurrences.by_type[starts[types, None] + np.arange(size) * real])
            uncentred, centred = gram_matrices(vectors, real)
            scales = reciprocal(np.sqrt(np.einsum("gmm->gm", uncentred).clip(0)))
            cosines[types] = np.vecdot(scales, np.matvec(uncentred, scales)) - np.count_nonzero(scales, 1)
            mev[types] = mev_of_grams(uncentred, centred, real)
    return cosines / (counts * (counts - 1.0)), mev


def _sum_of_cosines(read: Reader, width: int, index: Ints) -> float:
    """Over all ordered pairs of different tokens."""
    units = np.zeros(width)
    nonzero = 0
    for block in blocks(index):
        vectors = read(block)
        scales = inverse_norms(vectors)
        units += scales @ vectors
        nonzero += int(np.count_nonzero(scales))
    return float(units @ units - nonzero)
