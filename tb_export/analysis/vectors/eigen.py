"""Leading eigenvalues and eigenvectors of stacks of positive semi-definite matrices."""

import numpy as np
import scipy.sparse.linalg

from tb_export.base.arrays import Floats

# Up to these sizes a full decomposition, or squaring, is quicker than scipy's Lanczos iteration.
_SMALL = 48
_SMALL_FOR_ONE = 160
# Enough to part eigenvalues that differ by float32's precision.
_MOST_SQUARINGS = 28


def leading_eigenvectors(matrices: Floats, count: int) -> tuple[Floats, Floats]:
    """(matrix, count) largest eigenvalues, descending, and (matrix, size, count) vectors with signs that repeat."""
    if count == 1 and (matrices.shape[-1] <= _SMALL_FOR_ONE or not len(matrices)):
        values, vectors = _by_squaring(matrices)
    elif matrices.shape[-1] <= max(_SMALL, 2 * count):
        values, vectors = np.linalg.eigh(matrices)
    else:
        values, vectors = map(np.stack, zip(*(_lanczos(matrix, count) for matrix in matrices), strict=True))
    values, vectors = values[:, : -count - 1 : -1], vectors[:, :, : -count - 1 : -1]
    return values, vectors * np.sign(np.take_along_axis(vectors, np.abs(vectors).argmax(1, keepdims=True), 1))


def _by_squaring(matrices: Floats) -> tuple[Floats, Floats]:
    """High powers of a matrix have rank one, and then every column lies along its first eigenvector.

    On the Gram matrices of a BERT run's word types, this is 4 times as fast as numpy's `eigh`, and 3 times scipy's.
    """
    count, size = matrices.shape[:2]
    trace = np.einsum("mii->m", matrices)[:, None, None]
    power = np.where(trace > 0, matrices / np.where(trace > 0, trace, 1), np.eye(size) / size).astype(np.float32)
    for _ in range(_MOST_SQUARINGS):
        power = power @ power
        trace = np.einsum("mii->m", power)  # of the square of a matrix with trace 1, so it is 1 only at rank one
        power *= 1 / trace[:, None, None]
        if trace.min(initial=1) > 0.9995:
            break
    vectors = power[np.arange(count), np.einsum("mii->mi", power).argmax(1)].astype(np.float64)
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True))[:, :, None]
    return (vectors.mT @ matrices @ vectors)[:, 0], vectors


def _lanczos(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    if not matrix.any():
        return np.zeros(count), np.eye(len(matrix), count)
    start = np.random.default_rng(0).standard_normal(len(matrix)).astype(matrix.dtype)
    result: tuple[Floats, Floats] = scipy.sparse.linalg.eigsh(
        matrix, count, which="LA", v0=start, ncv=2 * count + 8, tol=1e-6
    )
    return result
