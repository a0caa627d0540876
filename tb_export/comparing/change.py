"""How much the vectors of the same units differ between two layers, or two heads' attention over the same rows."""

import numpy as np

from tb_export.analysis.attention import widened
from tb_export.analysis.neighbours import nearest_in_blocks
from tb_export.analysis.vectors import Reader, blocks, inverse_norms, mean_of
from tb_export.arrays import Floats, Ints
from tb_export.sampling import even_pick

NEIGHBOURS = 10
# Units whose neighbours are found, among all units; and those that others are located by.
QUERIES = 500


def _unit_length(vectors: Floats) -> Floats:
    return vectors * inverse_norms(vectors)[:, None]


def cosine_distances(a: Reader, b: Reader, count: int) -> Floats:
    """1 − cosine for each unit, as half the squared distance of unit vectors, which is exactly 0 for equal ones."""
    gaps = (_unit_length(a(block)) - _unit_length(b(block)) for block in blocks(np.arange(count), 512))
    return np.concatenate([np.vecdot(gap, gap) / 2 for gap in gaps])


def profile_distances(a: Reader, b: Reader, count: int) -> Floats:
    """For spaces with different axes: 1 − the correlation between a unit's cosines to the same anchors in each."""
    anchors = even_pick(np.arange(count), QUERIES)

    def profiles(read: Reader) -> Reader:
        centre = mean_of(read, anchors)  # or one rogue dimension would make every profile alike
        towards = _unit_length(read(anchors) - centre)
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
        return nearest_in_blocks(lambda index: _unit_length(read(index)), queries, units, NEIGHBOURS)

    def cosines_in_b(found: Ints) -> Floats:
        neighbours = _unit_length(b(found.ravel())).reshape(*found.shape, -1)
        return np.asarray(np.vecdot(neighbours, _unit_length(b(queries))[:, None]))

    # A token's occurrences are equal at the lowest layers, and which of them make the ten is up to rounding.
    tenth = cosines_in_b(nearest(b)).min(1, keepdims=True)
    return float(np.mean(cosines_in_b(nearest(a)) >= tenth - 1e-6))


def same_axes(a: Reader, b: Reader, count: int) -> bool:
    """Two trainings from different random weights share no axes, and their centred vectors do not correlate."""
    sample = even_pick(np.arange(count), QUERIES)
    first, second = ((vectors - vectors.mean(0)).ravel() for vectors in (a(sample), b(sample)))
    return bool(first @ second >= 0.2 * np.linalg.norm(first) * np.linalg.norm(second))


def attention_moved(a: np.ndarray, b: np.ndarray) -> Floats:
    """(layer, head): total variation distance between (layer, head, query, key) maps, summed over the queries."""
    step = max(1, 2**18 // a[0].size)
    gaps = (widened(a[low : low + step]) - widened(b[low : low + step]) for low in range(0, len(a), step))
    return np.concatenate([np.abs(gap, out=gap).sum((2, 3)) for gap in gaps]).astype(np.float64) / 2
