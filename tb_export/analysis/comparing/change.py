"""How much the vectors of the same units differ between two layers, or two heads' attention over the same rows."""

import numpy as np

from tb_export.analysis.attention.maps import widened
from tb_export.analysis.geometry.neighbours import nearest_in_blocks
from tb_export.analysis.vectors.reading import Reader, blocks, mean_of, normalise
from tb_export.base.arrays import Floats, Ints
from tb_export.base.sampling import even_pick

NEIGHBOURS = 10
# Units whose neighbours are found, among all units; and those that others are located by.
QUERIES = 500
# Numbers that stay in the processor's cache through several passes.
_CELLS = 2**17


def cosine_distances(a: Reader, b: Reader, count: int) -> Floats:
    """1 − cosine for each unit, as half the squared distance of unit vectors, which is exactly 0 for equal ones."""

    def of_block(block: Ints) -> Floats:
        gap = normalise(a(block))
        gap -= normalise(b(block))
        return np.asarray(np.vecdot(gap, gap) / 2)

    step = max(64, _CELLS // 2 // a(np.arange(1)).shape[1])
    return np.concatenate(list(map(of_block, blocks(np.arange(count), step))))


def profile_distances(a: Reader, b: Reader, count: int) -> Floats:
    """For spaces with different axes: 1 − the correlation between a unit's cosines to the same anchors in each."""
    anchors = even_pick(np.arange(count), QUERIES)

    def profiles(read: Reader) -> Reader:
        centre = mean_of(read, anchors)  # or one rogue dimension would make every profile alike
        towards = normalise(read(anchors) - centre)
        towards -= towards.mean(0)
        return lambda units: (read(units) - centre) @ towards.T

    return cosine_distances(profiles(a), profiles(b), count)


def neighbours_kept(a: Reader, b: Reader, count: int) -> float:
    """The share of a unit's nearest units in a, by cosine, that are among its nearest in b."""
    if count <= NEIGHBOURS + 1:
        return np.nan
    units = np.arange(count)
    queries = even_pick(units, QUERIES)

    def nearest(read: Reader) -> Ints:
        return nearest_in_blocks(lambda index: normalise(read(index)), queries, units, NEIGHBOURS)

    def cosines_in_b(found: Ints) -> Floats:
        neighbours = normalise(b(found.ravel())).reshape(*found.shape, -1)
        return np.asarray(np.vecdot(neighbours, normalise(b(queries))[:, None]))

    # A token's occurrences are equal at the lowest layers, and which of them make the ten is up to rounding.
    tenth = cosines_in_b(nearest(b)).min(1, keepdims=True)
    return float(np.mean(cosines_in_b(nearest(a)) >= tenth - 1e-6))


def same_axes(a: Reader, b: Reader, count: int) -> bool:
    """Two trainings from different random weights share no axes, and their centred vectors do not correlate."""
    sample = even_pick(np.arange(count), QUERIES)
    first, second = ((vectors - vectors.mean(0)).ravel() for vectors in (a(sample), b(sample)))
    return bool(first @ second >= 0.2 * np.linalg.norm(first) * np.linalg.norm(second))


def relative_gap(a: Reader, b: Reader, count: int) -> float:
    """The distance between the two runs' vectors, as a share of their distance from their mean, on a sample."""
    sample = even_pick(np.arange(count), QUERIES)
    first, second = a(sample), b(sample)
    spread = float(np.linalg.norm(first - first.mean(0)))
    return float(np.linalg.norm(first - second)) / spread if spread else np.inf


def attention_moved(a: list[np.ndarray], b: list[np.ndarray]) -> Floats:
    """(layer, head): total variation distance between rows' (layer, head, query, key) maps, summed over all queries."""
    first, second = (np.concatenate([maps.reshape(-1, maps[0, 0].size) for maps in side], 1) for side in (a, b))
    step = max(1, _CELLS // first.shape[1])
    sums = np.zeros(len(first))
    for heads in (slice(low, low + step) for low in range(0, len(first), step)):
        for cells in (slice(low, low + _CELLS) for low in range(0, first.shape[1], _CELLS)):
            gap = widened(first[heads, cells])
            gap -= widened(second[heads, cells])
            sums[heads] += np.abs(gap, out=gap).sum(1)
    return sums.reshape(a[0].shape[:2]) / 2
