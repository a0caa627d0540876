"""What drawing attention maps needs: the end of their colour scale, and thumbnails of one byte per pixel."""

import numpy as np
from numpy.typing import NDArray

from tb_export.analysis.attention.maps import RowAttention
from tb_export.base.arrays import Floats

_MOST_PIXELS = 2_900_000


def peak(*maps: Floats) -> float:
    return max(float(np.abs(values).max()) for values in maps)


def thumbnail_pixels(row: RowAttention, blocks: list[int], size: int, mean: bool) -> NDArray[np.int8]:
    """(layer, head, query, key). A pixel is 127 times the signed square root of its share of its map's peak."""
    largest = int((_MOST_PIXELS / len(blocks) / row.store.manifest.model.heads) ** 0.5)
    maps = row.thumbnails(blocks, min(largest, size), mean)
    shares = np.abs(maps) / np.abs(maps).max((2, 3), keepdims=True).clip(1e-30)
    pixels: NDArray[np.int8] = np.rint(127 * np.copysign(np.sqrt(shares), maps)).astype(np.int8)
    return pixels
