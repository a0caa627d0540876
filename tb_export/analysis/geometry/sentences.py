"""Near-duplicates and outliers among a run's sentences.

Both are exact. A cheap bound on every sentence's distance says which few need comparing with all the others.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from tb_export.analysis.geometry.neighbours import distances
from tb_export.analysis.geometry.points import SentenceStore, point_table
from tb_export.analysis.vectors.reading import blocks
from tb_export.analysis.vectors.spaces import Space
from tb_export.base.arrays import Floats, Ints
from tb_export.base.progress import Progress, ignore_progress
from tb_export.base.sampling import even_pick
from tb_export.base.threads import with_progress
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.geometry import Metric, SpaceName
from tb_export.schema.layers import Layer
from tb_export.store.cache import Arrays

# Not the nearest, so that a translation or a few copies do not hide an outlier (Ramaswamy et al. 2000).
OUTLIER_NEIGHBOUR = 5
_SAMPLE = 2000
_PRINCIPAL_AXES = 128
_DISTANCES_AT_A_TIME = 2**23

# For a block of sentences, the sentence that each is measured against, and their squared distance.
Partners = Callable[[Ints], tuple[Ints, Floats]]


def duplicates_table(
    points: SentenceStore,
    layer: Layer | str | None,
    k: int,
    metric: Metric,
    space: SpaceName,
    progress: Progress = ignore_progress,
) -> pa.Table:
    """The `k` sentences that are closest to an earlier one. So n copies give n − 1 entries, and not every pair."""

    def find(vectors: Floats) -> Arrays:
        bound: Floats = np.zeros(len(vectors))
        if len(vectors) > _SAMPLE:
            sample = vectors[even_pick(np.arange(len(vectors)), _SAMPLE)]
            axes = np.linalg.eigh(sample.T @ sample)[1][:, -_PRINCIPAL_AXES:]
            # A projection never lengthens a distance.
            bound = _for_all(_nearest_earlier(vectors @ axes), len(vectors), progress)
        return _best(bound, _nearest_earlier(vectors), 1, min(k, len(vectors) - 1), progress)

    index, earlier, distance = _ranked("duplicates", points, layer, k, metric, space, find)
    order = np.argsort(distance, kind="stable")
    own, other = (point_table(points, part[order]) for part in (index, earlier))
    columns = {"rank": np.arange(1, len(order) + 1), "distance": distance[order]}
    columns |= {name: own[name] for name in ("row", "lang", "text")}
    return pa.table(columns | {f"other_{name}": other[name] for name in ("row", "lang", "text")})


def outliers_table(
    points: SentenceStore,
    layer: Layer | str | None,
    k: int,
    metric: Metric,
    space: SpaceName,
    progress: Progress = ignore_progress,
) -> pa.Table:
    """The `k` sentences that are furthest from their fifth nearest."""

    def find(vectors: Floats) -> Arrays:
        everything = np.arange(len(vectors))
        # The fifth nearest of a sample is never nearer than the fifth nearest of all.
        bound = _for_all(_fifth_nearest(vectors, even_pick(everything, _SAMPLE)), len(vectors), progress)
        return _best(bound, _fifth_nearest(vectors, everything), -1, min(k, len(vectors)), progress)

    if len(points.tokens) <= OUTLIER_NEIGHBOUR:
        raise NotApplicableError(f"Outliers need more than {OUTLIER_NEIGHBOUR} sentences. Export a larger corpus.")
    index, _, distance = _ranked("outlying", points, layer, k, metric, space, find)
    order = np.argsort(-distance, kind="stable")
    own = point_table(points, index[order])
    columns = {"rank": np.arange(1, len(order) + 1), "distance": distance[order]}
    return pa.table(columns | {name: own[name] for name in ("row", "lang", "text")})


def _ranked(
    name: str,
    points: SentenceStore,
    layer: Layer | str | None,
    k: int,
    metric: Metric,
    space_name: SpaceName,
    find: Callable[[Floats], Arrays],
) -> tuple[Ints, Ints, Floats]:
    """The sentences that `find` gives, their partners, and the distances between them measured again in float64."""
    if k < 1:
        raise RunError(f"--k is {k}. Ask for at least one sentence.")
    if len(points.tokens) < 2:
        raise NotApplicableError("This needs two sentences. Export a larger corpus.")
    space = Space(points, points.layers[-1] if layer is None else layer, space_name)
    read = space.reader(metric)

    def compute() -> Arrays:
        # Euclidean distance orders unit vectors as cosine does, and loses less to rounding about their mean.
        vectors = read(np.arange(len(points.tokens)))
        return find(vectors - vectors.mean(0))

    found = points.cache.get(name, (space.layer, space_name, metric, k), compute)
    return found["index"], found["partner"], distances(space.read(found["index"]), space.read(found["partner"]), metric)


def _best(bound: Floats, partners: Partners, sign: int, count: int, progress: Progress) -> Arrays:
    """The sentences whose squared distance times `sign` is least. `bound` never makes one look worse than it is."""
    scores = np.full(len(bound), np.inf)
    partner = np.zeros(len(bound), np.int64)
    size = _block_size(len(bound))
    order = np.argsort(sign * bound, kind="stable")
    done = 0
    while done < len(order) and sign * bound[order[done]] < np.partition(scores, count - 1)[count - 1]:
        # In the corpus's order, a block of early sentences needs comparing with few others.
        candidates = np.sort(order[done : done + max(size, done // 2)])
        for block in blocks(candidates, size):
            progress("Measuring the candidates", done, len(order))
            partner[block], squared = partners(block)
            scores[block] = sign * squared
            done += len(block)
    index = np.sort(np.argsort(scores, kind="stable")[:count])
    return {"index": index, "partner": partner[index]}


def _for_all(partners: Partners, count: int, progress: Progress) -> Floats:
    parts = list(blocks(np.arange(count), _block_size(count)))
    return np.concatenate([squared for _, squared in with_progress("Comparing sentences", progress, partners, parts)])


def _block_size(count: int) -> int:
    return min(512, max(32, _DISTANCES_AT_A_TIME // count))


def _nearest_earlier(vectors: Floats) -> Partners:
    squares = np.vecdot(vectors, vectors)

    def partners(block: Ints) -> tuple[Ints, Floats]:
        start, end = block.min(), block.max() + 1
        gaps = -2 * vectors[block] @ vectors[:end].T
        gaps += squares[:end]
        gaps[:, start:][np.arange(start, end) >= block[:, None]] = np.inf
        nearest = gaps.argmin(1)
        return nearest, (gaps[np.arange(len(block)), nearest] + squares[block]).clip(0)

    return partners


def _fifth_nearest(vectors: Floats, candidates: Ints) -> Partners:
    others = vectors[candidates]
    squares = np.vecdot(vectors, vectors)

    def partners(block: Ints) -> tuple[Ints, Floats]:
        gaps = -2 * vectors[block] @ others.T
        gaps += squares[candidates]
        gaps[candidates == block[:, None]] = np.inf
        fifth = np.argpartition(gaps, OUTLIER_NEIGHBOUR - 1)[:, OUTLIER_NEIGHBOUR - 1]
        return candidates[fifth], gaps[np.arange(len(block)), fifth] + squares[block]

    return partners
