"""Sums and means of groups of vectors."""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from tb_export.base.arrays import Floats, Ints


def group_sums(vectors: Floats, index: Ints, group: Ints, groups: int, weight: Floats | None = None) -> Floats:
    """(group, dim): the sums of `vectors[index] * weight` by `group`, read in place."""
    weight = np.ones(len(index), np.float32) if weight is None else weight
    if vectors.dtype == np.float16:
        vectors = vectors[index].astype(np.float32)
        index = np.arange(len(index))
    sums: Floats = scipy.sparse.csr_array((weight, (group, index)), shape=(groups, len(vectors))) @ vectors
    return sums


def group_means(vectors: Floats, index: Ints, group: Ints) -> Floats:
    """(group, dim): the mean of `vectors[index]` for each distinct value of `group`, in ascending order."""
    _, group, sizes = np.unique(group, return_inverse=True, return_counts=True)
    return group_sums(vectors, index, group, len(sizes), (1 / sizes[group]).astype(np.float32))


def means_or_nan(vectors: Floats, index: Ints, group: Ints, groups: int) -> NDArray[np.float32]:
    """Like `group_means`, for the groups 0 to `groups` − 1, with NaN for an empty one."""
    means = np.full((groups, vectors.shape[1]), np.nan, np.float32)
    means[np.unique(group)] = group_means(vectors, index, group)
    return means
