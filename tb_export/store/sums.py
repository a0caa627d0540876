"""The files that hold a run's attention sums."""

import numpy as np

from tb_export.schema.attention_sums import AttentionSums
from tb_export.store.layout import Layout


def write_sums(layout: Layout, sums: AttentionSums) -> None:
    """In two files, since release 0.1.0 reads format 1 too, and fails on an array that it does not know."""
    arrays = dict(vars(sums.in_float32()))
    np.savez(layout.repeat_sums, **{name: arrays.pop(name) for name in ("repeats", "repeated")})
    np.savez(layout.attention_sums, **arrays)
