"""Linear centred kernel alignment (Kornblith et al. 2019): 1 for spaces that differ only by rotation and scale."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tb_export.analysis.tables import make_table, notes
from tb_export.analysis.vectors.reading import Reader, raw
from tb_export.base.arrays import Floats, Ints
from tb_export.base.sampling import even_pick
from tb_export.base.threads import in_parallel
from tb_export.store.reader import Store

# The cost grows with the square of this. Past it, an even sample of the tokens is compared.
MOST_TOKENS = 2500


def linear_cka(readers: Sequence[Reader], index: Ints) -> Floats:
    """(reader, reader), over these points. NaN where a reader's vectors do not vary."""
    spaces = []
    for read in readers:
        vectors = read(index)
        spaces.append(vectors - vectors.sum(0, dtype=np.float64).astype(np.float32) / max(1, len(index)))
        varies = np.abs(spaces[-1]).max(initial=0) > 1e-6 * np.abs(vectors).max(initial=0)
        spaces[-1] *= 1 / np.linalg.norm(spaces[-1]) if varies else 0

    def inner_products(start: int) -> Floats:
        # A few rows of every Gram matrix at a time. By symmetry, what lies right of the diagonal counts twice.
        grams = np.stack([vectors[start : start + 64] @ vectors[start:].T for vectors in spaces]).astype(np.float64)
        grams[:, :, 64:] *= np.sqrt(2)
        flat = grams.reshape(len(spaces), -1)
        return flat @ flat.T

    inner = sum(in_parallel(inner_products, range(0, len(index), 64)), np.zeros((len(spaces), len(spaces))))
    sizes = np.sqrt(np.where(inner.diagonal() > 0, inner.diagonal(), np.nan))
    cka: Floats = inner / np.outer(sizes, sizes)
    return cka


def cka_table(store: Store) -> pa.Table:
    """One row per pair of layers, over the ordinary tokens."""
    index = even_pick(np.flatnonzero(store.ordinary), MOST_TOKENS)
    names = list(store.manifest.widths)
    readers = [raw(store.vectors(layer)) for layer in store.layers]
    cka = store.cache.get("cka", (MOST_TOKENS,), lambda: {"cka": linear_cka(readers, index)})["cka"].ravel()
    return make_table(
        {
            "layer": np.repeat(names, len(names)).tolist(),
            "other_layer": names * len(names),
            "cka": cka,
            "tokens": np.full(len(cka), len(index)),
            "note": notes(len(cka), {"a layer's vectors do not vary": np.isnan(cka)}),
        }
    )
