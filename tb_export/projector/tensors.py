"""Make one of the projector's tensors from the store's files, in whichever process is to save it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tb_export.analysis.vectors.pooling import group_means
from tb_export.base.arrays import Floats, Ints


@dataclass(frozen=True)
class TensorSource:
    name: str
    files: list[Path]  # each layer's vectors
    index: Ints  # the tokens to take from each
    groups: Ints | None  # for sentence vectors, the row of each of those tokens
    width: int | None = None  # of the vectors in a flat file


def make_tensor(source: TensorSource) -> Floats:
    parts = []
    for file in source.files:
        vectors = np.asarray(np.load(file, mmap_mode="c"))  # a change stays in this process
        vectors = vectors.reshape(-1, source.width or vectors.shape[-1])
        if source.groups is not None:
            vectors = group_means(vectors, source.index, source.groups)
        elif not np.array_equal(source.index, np.arange(len(vectors))):
            vectors = vectors.take(source.index, 0)
        parts.append(vectors.astype(np.float32, copy=False))
    tensor: Floats = parts[0] if len(parts) == 1 else np.concatenate(parts)
    # TensorBoard tries a tensor's file as text first, and fails on floats that happen to be valid UTF-8. No text starts
    # with 0xFF, which moves one number by at most 3e-5 of its value.
    tensor.view(np.uint8)[0, 0] = 0xFF
    return tensor
