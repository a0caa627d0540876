"""Leading eigenvalues and eigenvectors of stacks of symmetric matrices."""

import numpy as np
import scipy.sparse.linalg

from tb_export.arrays import Floats

# Up to these sizes a full decomposition is quicker than Lanczos iteration.
_SMALL_FOR_VECTORS = 48
_SMALL_FOR_VALUES = 128


def leading_eigenvectors(matrices: Floats, count: int) -> tuple[Floats, Floats]:
    """(matrix, count) largest eigenvalues, descending, and (matrix, size, count) vectors with signs that repeat."""
    if matrices.shape[-1] <= max(_SMALL_FOR_VECTORS, 2 * count):
        values, vectors = np.linalg.eigh(matrices)
    else:
        values, vectors = map(np.stack, zip(*(_lanczos(matrix, count) for matrix in matrices), strict=True))
    values, vectors = values[:, : -count - 1 : -1], vectors[:, :, : -count - 1 : -1]
    return values, vectors * np.sign(np.take_along_axis(vectors, np.abs(vectors).argmax(1, keepdims=True), 1))


def leading_eigenvalues(matrices: Floats) -> Floats:
    if matrices.shape[-1] <= _SMALL_FOR_VALUES or not len(matrices):
        return np.linalg.eigvalsh(matrices)[:, -1]
    return leading_eigenvectors(matrices, 1)[0][:, 0]


def _lanczos(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    if not matrix.any():
        return np.zeros(count), np.eye(len(matrix), count)
    start = np.random.default_rng(0).standard_normal(len(matrix)).astype(matrix.dtype)
    result: tuple[Floats, Floats] = scipy.sparse.linalg.eigsh(
        matrix, count, which="LA", v0=start, ncv=2 * count + 8, tol=1e-6
    )
    return result
