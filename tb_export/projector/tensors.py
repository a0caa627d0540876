"""Make one of the projector's tensors from the store's files, in whichever process is to save it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tb_export.analysis.vectors.pooling import group_means
from tb_export.base.arrays import Floats, Ints


@dataclass(frozen=True)
class TensorSource:
    name: str
    sources: list[Path]  # each layer's vectors
    index: Ints  # the tokens to take from each
    groups: Ints | None  # for sentence vectors, the row of each of those tokens
    width: int | None = None  # of the vectors in a flat file


def make_tensor(recipe: TensorSource) -> Floats:
    parts = []
    for source in recipe.sources:
        vectors = np.asarray(np.load(source, mmap_mode="c"))  # a change stays in this process
        vectors = vectors.reshape(-1, recipe.width or vectors.shape[-1])
        if recipe.groups is not None:
            vectors = group_means(vectors, recipe.index, recipe.groups)
        elif not np.array_equal(recipe.index, np.arange(len(vectors))):
            vectors = vectors.take(recipe.index, 0)
        parts.append(vectors.astype(np.float32, copy=False))
    tensor: Floats = parts[0] if len(parts) == 1 else np.concatenate(parts)
    # TensorBoard tries a tensor's file as text first, and fails on floats that happen to be valid UTF-8. No text starts
    # with 0xFF, which moves one number by at most 3e-5 of its value.
    tensor.view(np.uint8)[0, 0] = 0xFF
    return tensor
