"""A word's occurrences, and how alike their vectors are."""

from dataclasses import dataclass

import numpy as np

from tb_export.analysis.contextuality.occurrences import find_occurrences
from tb_export.analysis.vectors.reading import normalise
from tb_export.analysis.vectors.spaces import Space
from tb_export.base.arrays import Floats, Ints
from tb_export.base.sampling import even_pick
from tb_export.base.threads import limit_blas_threads
from tb_export.errors import RunError
from tb_export.schema.layers import Layer
from tb_export.store.reader import Store

MOST_SHOWN = 100


@dataclass(frozen=True)
class OccurrenceSimilarity:
    total: int
    index: Ints  # an even sample of the occurrences, with similar ones next to each other
    cosines: Floats  # (occurrence, occurrence)

    @property
    def mean_cosine(self) -> Floats:
        """Of each with the others."""
        mean: Floats = (self.cosines.sum(1) - self.cosines.diagonal()) / (len(self.index) - 1)
        return mean


def compare_occurrences(store: Store, token_id: int, layer: Layer | str, standardise: bool) -> OccurrenceSimilarity:
    from scipy.cluster import hierarchy  # slow to import, and needed only here

    index = find_occurrences(store, store.tokens["token_id"].to_numpy() == token_id).index
    if len(index) < 2:
        raise RunError("This token does not occur twice as an ordinary token, so there is nothing to compare.")
    shown = even_pick(index, MOST_SHOWN)
    space = Space(store, layer, "standardised", find_occurrences(store).index) if standardise else Space(store, layer)
    units = normalise(space.read(shown))
    with limit_blas_threads():
        cosines = (units @ units.T).clip(-1, 1)
    distances = 1 - cosines[np.triu_indices(len(shown), 1)].astype(np.float64)
    order = hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=True))
    return OccurrenceSimilarity(len(index), shown[order], cosines[np.ix_(order, order)])
