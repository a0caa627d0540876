"""The mean and the scatter matrix of more vectors than fit in memory."""

import numpy as np

from tb_export.base.arrays import Floats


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
