"""Maximum explainable variance (Ethayarajh 2019), in its three variants."""

import numpy as np

from tb_export.analysis.vectors.eigen import leading_eigenvectors
from tb_export.analysis.vectors.reading import Reader, blocks, scatter_matrix
from tb_export.base.arrays import Flags, Floats, Ints
from tb_export.base.sampling import even_pick

VARIANTS = ("mev", "mev_centred", "mev_truncated_svd")

# Vectors whose centred sum of squares is under this share of the uncentred one do not vary.
_CONSTANT = 1e-9
# Up to this width, forming the scatter matrix costs less than the passes of an iteration.
_NARROW = 256
_DIRECTIONS = 4  # that each pass of the iteration adds
_SAMPLE = 512  # vectors that give the first directions
_CACHED = 256  # vectors that stay in the processor's cache between their two multiplications
# The residual, relative to the eigenvalue, at which it stops. An eigenvalue's error is about the square of this.
_RESIDUAL = 2e-4


def mev_of_large_groups(read: Reader, groups: list[Ints], width: int) -> Floats:
    """(group, variant), for groups of tokens that are too many to hold at once."""
    if width > _NARROW:
        return np.stack([_mev_by_iteration(read, index) for index in groups])
    means, centred = map(np.stack, zip(*(scatter_matrix(read, index) for index in groups), strict=True))
    uncentred = centred + [np.outer(mean, mean * len(index)) for mean, index in zip(means, groups, strict=True)]
    values, direction = leading_eigenvectors(uncentred, 1)
    return _ratios(uncentred, centred, values[:, 0], (direction.mT @ centred @ direction)[:, 0, 0])


def _mev_by_iteration(read: Reader, index: Ints) -> Floats:
    """(variant,) by block Davidson iteration, which takes about five passes and never forms the scatter matrix.

    The leading eigenvectors of the centred and the uncentred matrix are sought in one subspace. Each pass multiplies
    the centred matrix by the subspace's new directions, and the residuals of the estimates become the next ones.
    """
    sample = read(even_pick(index, _SAMPLE))
    origin = sample.mean(0)  # sums are float32, so they are taken about a point near the mean
    sample -= origin
    start = np.random.default_rng(0).standard_normal((len(origin), _DIRECTIONS - 1), np.float32)
    for _ in range(3):
        start = np.linalg.qr(sample.T @ (sample @ start))[0]
    basis = np.linalg.qr(np.column_stack([origin, start]).astype(np.float64))[0]

    images, offset, squares = _scatter_times(read, index, origin, basis, with_moments=True)
    count = len(index)
    mean = origin + offset
    variance = squares - count * offset @ offset
    total = variance + count * mean @ mean
    if variance <= _CONSTANT * total:
        return np.array([1 if total > 0 else np.nan, np.nan, np.nan])
    while True:
        centred = images - count * np.outer(offset, offset @ basis)
        uncentred = centred + count * np.outer(mean, mean @ basis)
        first, first_weights, first_residual = _estimates(basis, uncentred, 1)
        first_centred, _, residuals = _estimates(basis, centred, _DIRECTIONS - 1)
        residuals = np.column_stack([first_residual, residuals])
        if np.linalg.norm(residuals[:, :2], axis=0).max() < _RESIDUAL or basis.shape[1] + _DIRECTIONS > len(origin):
            break
        new = np.linalg.qr(np.column_stack([basis, residuals]))[0][:, -_DIRECTIONS:]
        basis = np.column_stack([basis, new])
        images = np.column_stack([images, _scatter_times(read, index, origin, new)[0]])
    along_first = (basis @ first_weights).T @ centred @ first_weights
    return np.array([first / total, first_centred / variance, along_first.item() / variance])


def _estimates(basis: Floats, images: Floats, count: int) -> tuple[float, Floats, Floats]:
    """Within a subspace: the largest eigenvalue, the leading vectors as weights of the basis, and their residuals."""
    values, weights = np.linalg.eigh(basis.T @ images)
    values, weights = values[: -count - 1 : -1], weights[:, : -count - 1 : -1]
    return float(values[0]), weights, (images @ weights - basis @ weights * values) / values[0]


def _scatter_times(
    read: Reader, index: Ints, origin: Floats, directions: Floats, with_moments: bool = False
) -> tuple[Floats, Floats, float]:
    """The scatter matrix about `origin` times the directions, and if wanted the mean and sum of squares about it."""
    narrow = np.ascontiguousarray(directions.T, np.float32)
    images = np.zeros(narrow.shape)
    sums = np.zeros(len(origin))
    squares = 0.0
    for block in blocks(index, _CACHED):
        vectors = read(block)
        vectors -= origin
        images += (narrow @ vectors.T) @ vectors
        if with_moments:
            sums += np.ones(len(block), np.float32) @ vectors
            squares += float(np.vecdot(vectors, vectors).sum(dtype=np.float64))
    return images.T, sums / len(index), squares


def gram_matrices(vectors: Floats, real: Flags) -> tuple[Floats, Floats]:
    """The uncentred and centred (group, member, member) Gram matrices of (group, member, dim) vectors.

    Members that are not `real` must repeat a real one. The vectors are overwritten, and the members change places.
    """
    # The multiplication is float32, so it takes differences from the shortest member, in which nothing large cancels.
    groups = np.arange(len(vectors))
    shortest = np.vecdot(vectors, vectors).argmin(1)
    vectors[groups, 0], vectors[groups, shortest] = vectors[groups, shortest], vectors[groups, 0]
    vectors[:, 1:] -= vectors[:, :1]
    gram = (vectors @ vectors.mT).astype(np.float64)
    first, with_first = gram[:, :1, :1].copy(), gram[:, :1].copy()
    with_first[:, :, 0] = gram[:, 0] = gram[:, :, 0] = 0
    both_real = real[:, :, None] & real[:, None, :]
    weight = (real / real.sum(1, keepdims=True))[:, None]
    with_mean = weight @ gram
    centred = gram - with_mean - with_mean.mT + with_mean @ weight.mT
    return (gram + with_first + with_first.mT + first) * both_real, centred * both_real


def mev_of_grams(uncentred: Floats, centred: Floats, real: Flags) -> Floats:
    """(group, variant), from the matrices of `gram_matrices`."""
    values, left = (part[..., 0] for part in leading_eigenvectors(uncentred, 1))
    # Along the first singular vector the members lie at σ₁u, so their variance there is that of u, times σ₁².
    spread = np.sum(real * (left - np.mean(left, 1, keepdims=True, where=real)) ** 2, 1)
    return _ratios(uncentred, centred, values, values * spread)


def _ratios(uncentred: Floats, centred: Floats, first: Floats, variance_along_first: Floats) -> Floats:
    total, variance = np.trace(uncentred, axis1=1, axis2=2), np.trace(centred, axis1=1, axis2=2)
    varies = variance > _CONSTANT * total
    first_centred = np.full(len(total), np.nan)
    first_centred[varies] = leading_eigenvectors(centred[varies], 1)[0][:, 0]
    variance, total = np.where(varies, variance, np.nan), np.where(total > 0, total, np.nan)
    return np.stack([first / total, first_centred / variance, variance_along_first / variance], axis=1)
