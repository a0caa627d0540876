"""Read stored vectors a block at a time, as they are or transformed."""

from collections.abc import Callable, Iterator

import numpy as np

from tb_export.base.arrays import Floats, Ints
from tb_export.schema.layers import Layer
from tb_export.store.cache import Arrays, digest
from tb_export.store.reader import Store

# Vectors read at a time: enough for quick products, and few enough to stay in the processor's cache.
BLOCK = 2048

Reader = Callable[[Ints], Floats]


def blocks(index: Ints, size: int = BLOCK) -> Iterator[Ints]:
    return (index[start : start + size] for start in range(0, len(index), size))


def inverse_norms(vectors: Floats) -> Floats:
    """0 for a zero vector, whose cosine with anything then counts as 0."""
    norms = np.sqrt(np.vecdot(vectors, vectors))
    inverse: Floats = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
    return inverse


def raw(vectors: Floats) -> Reader:
    return lambda index: vectors.take(index, 0).astype(np.float32, copy=False)


def mean_of(read: Reader, index: Ints) -> Floats:
    return np.asarray(sum(read(block).sum(0, dtype=np.float64) for block in blocks(index)) / max(1, len(index)), "f4")


def moments(store: Store, layer: Layer | str, index: Ints) -> Arrays:
    """Each dimension's `mean` over these tokens, and the `scale` that gives it variance 1."""
    read = raw(store.vectors(layer))

    def compute() -> Arrays:
        mean = mean_of(read, index)
        deviation = np.sqrt(mean_of(lambda block: np.square(read(block) - mean), index))
        return {"mean": mean, "scale": np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)}

    return store.cache.get("moments", (str(layer), digest(index)), compute)


def standardised(store: Store, layer: Layer | str, index: Ints) -> Reader:
    """Each dimension with mean 0 and variance 1 over these tokens (Timkey and van Schijndel 2021)."""
    read, known = raw(store.vectors(layer)), moments(store, layer, index)

    def read_standardised(block: Ints) -> Floats:
        vectors = read(block)
        vectors -= known["mean"]
        vectors *= known["scale"]
        return vectors

    return read_standardised
