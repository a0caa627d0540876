"""Sums and means of groups of vectors."""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from tb_export.base.arrays import Floats, Ints, members
from tb_export.base.threads import in_parallel
from tb_export.schema.layers import Layer
from tb_export.store.layout import EMBEDDINGS
from tb_export.store.reader import Store

_TOKENS_AT_A_TIME = 30_000


def group_sums(vectors: Floats, index: Ints, group: Ints, groups: int, weight: Floats | None = None) -> Floats:
    """(group, dim): the sums of `vectors[index] * weight` by `group`, read in place."""
    weight = np.ones(len(index), np.float32) if weight is None else weight
    if vectors.dtype == np.float16:
        vectors = vectors[index].astype(np.float32)
        index = np.arange(len(index))
    return np.asarray(scipy.sparse.csr_array((weight, (group, index)), shape=(groups, len(vectors))) @ vectors)


def group_means(vectors: Floats, index: Ints, group: Ints) -> Floats:
    """(group, dim): the mean of `vectors[index]` for each distinct value of `group`, in ascending order."""
    _, group, sizes = np.unique(group, return_inverse=True, return_counts=True)
    return group_sums(vectors, index, group, len(sizes), (1 / sizes[group]).astype(np.float32))


def span_means(vectors: Floats, tokens: Ints, offsets: Ints, spans: Ints) -> Floats:
    """(span, dim): for each of these spans, the mean vector of `tokens[offsets[span] : offsets[span + 1]]`."""
    group = np.repeat(np.arange(len(spans)), offsets[spans + 1] - offsets[spans])
    return group_means(vectors, tokens[members(offsets, spans)], group)


def means_or_nan(vectors: Floats, index: Ints, group: Ints, groups: int) -> NDArray[np.float32]:
    """Like `group_means`, for the groups 0 to `groups` − 1, with NaN for an empty one."""
    means = np.full((groups, vectors.shape[1]), np.nan, np.float32)
    means[np.unique(group)] = group_means(vectors, index, group)
    return means


def sentence_vectors(store: Store, layer: Layer | str | None) -> NDArray[np.float32]:
    """(row, dim): the model's own embedding, or else the mean of a row's ordinary tokens, and NaN if it has none."""
    if layer is None and store.manifest.embedding:
        return store.row_vectors(EMBEDDINGS, store.manifest.embedding.width)
    vectors = store.vectors(store.layers[-1] if layer is None else layer)

    def of_rows(rows: Ints) -> NDArray[np.float32]:
        index = members(store.token_offsets, rows)
        index = index[store.ordinary[index]]
        return means_or_nan(vectors, index, store.token_rows[index] - rows[0], len(rows))

    # In parts, because vectors that are stored in 16 bits are copied before they are summed.
    parts = min(store.manifest.rows, 1 + len(vectors) // _TOKENS_AT_A_TIME)
    return np.concatenate(in_parallel(of_rows, np.array_split(np.arange(store.manifest.rows), parts)))
