"""Maximum explainable variance (Ethayarajh 2019), in its three variants."""

import numpy as np

from tb_export.analysis.eigen import leading_eigenvectors
from tb_export.arrays import Flags, Floats

VARIANTS = ("mev", "mev_centred", "mev_truncated_svd")

# Vectors whose centred sum of squares is under this share of the uncentred one do not vary.
_CONSTANT = 1e-9


class Scatter:
    """The mean and the centred (dim, dim) scatter matrix of vectors that arrive in blocks."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, block: Floats) -> None:
        if not self.count:
            # Products are float32, so they are taken about a point near the mean, where nothing large cancels.
            self._origin = block.mean(0)
            self._sum, self._products = np.zeros(block.shape[1]), np.zeros((block.shape[1],) * 2)
        block = block - self._origin
        self.count += len(block)
        self._sum += np.ones(len(block), np.float32) @ block
        self._products += block.T @ block

    @property
    def mean(self) -> Floats:
        mean: Floats = self._origin + self._sum / self.count
        return mean

    @property
    def centred(self) -> Floats:
        return self._products - np.outer(self._sum, self._sum / self.count)


def mev_of_scatters(scatters: list[Scatter]) -> Floats:
    """(scatter, variant), for more vectors than dimensions."""
    centred, mean = np.stack([one.centred for one in scatters]), np.stack([one.mean for one in scatters])[:, None]
    uncentred = centred + mean.mT * (mean * np.array([one.count for one in scatters])[:, None, None])
    values, direction = leading_eigenvectors(uncentred, 1)
    return _ratios(uncentred, centred, values[:, 0], (direction.mT @ centred @ direction)[:, 0, 0])


def mev_of_groups(vectors: Floats, real: Flags) -> Floats:
    """(group, variant) from (group, member, dim) vectors, through their small (member, member) Gram matrices."""
    weight = (real / real.sum(1, keepdims=True)).astype(np.float32)
    mean = weight[:, None] @ vectors
    deviations = vectors - mean
    deviations[~real] = 0
    centred = (deviations @ deviations.mT).astype(np.float64)
    cross = (deviations @ mean.mT).astype(np.float64)
    uncentred = centred + cross + cross.mT + (mean @ mean.mT)
    uncentred *= real[:, :, None] & real[:, None, :]
    values, left = (part[..., 0] for part in leading_eigenvectors(uncentred, 1))
    # Along the first singular vector the members lie at σ₁u, so their variance there is that of u, times σ₁².
    spread = np.sum(real * (left - np.sum(weight * left, 1, keepdims=True)) ** 2, 1)
    return _ratios(uncentred, centred, values, values * spread)


def _ratios(uncentred: Floats, centred: Floats, first: Floats, variance_along_first: Floats) -> Floats:
    total, variance = np.trace(uncentred, axis1=1, axis2=2), np.trace(centred, axis1=1, axis2=2)
    varies = variance > _CONSTANT * total
    first_centred = np.full(len(total), np.nan)
    first_centred[varies] = leading_eigenvectors(centred[varies], 1)[0][:, 0]
    variance, total = np.where(varies, variance, np.nan), np.where(total > 0, total, np.nan)
    return np.stack([first / total, first_centred / variance, variance_along_first / variance], axis=1)
