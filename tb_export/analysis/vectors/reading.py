"""Read stored vectors a block at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from tb_export.base.arrays import Floats, Ints

# Vectors read at a time: enough for quick matrix multiplications, and few enough to stay in the processor's cache.
BLOCK = 2048

Reader = Callable[[Ints], Floats]


def blocks(index: Ints, size: int = BLOCK) -> Iterator[Ints]:
    return (index[start : start + size] for start in range(0, len(index), size))


def reciprocal(values: Floats) -> Floats:
    """0 where the value is 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def inverse_norms(vectors: Floats) -> Floats:
    """0 for a zero vector, whose cosine with anything then counts as 0."""
    return reciprocal(np.sqrt(np.vecdot(vectors, vectors)))


def normalise(vectors: Floats) -> Floats:
    """Scale the vectors to unit length, in place. Readers give copies."""
    vectors *= inverse_norms(vectors)[:, None]
    return vectors


def raw(vectors: Floats) -> Reader:
    return lambda index: vectors.take(index, 0).astype(np.float32, copy=False)


def mean_of(read: Reader, index: Ints) -> Floats:
    return np.asarray(sum(read(block).sum(0, dtype=np.float64) for block in blocks(index)) / max(1, len(index)), "f4")


def scatter_matrix(read: Reader, index: Ints) -> tuple[Floats, Floats]:
    """The mean of these tokens, and their centred (dim, dim) scatter matrix."""
    # The multiplication is float32, so it is taken about a point near the mean, where nothing large cancels.
    origin = read(index[:BLOCK]).mean(0)
    total = np.zeros(len(origin))
    scatter = np.zeros((len(origin), len(origin)))
    for block in blocks(index):
        vectors = read(block) - origin
        total += np.ones(len(block), np.float32) @ vectors
        scatter += vectors.T @ vectors
    return origin + total / len(index), scatter - np.outer(total, total / len(index))
