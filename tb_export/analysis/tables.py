"""Build result tables. What is undefined is null, never NaN."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Ints


def make_table(columns: Mapping[str, Any]) -> pa.Table:
    def convert(values: Any) -> Any:
        if isinstance(values, np.ndarray) and values.dtype.kind == "f":
            return pa.array(values.astype(np.float64), mask=np.isnan(values))
        return values

    return pa.table({name: convert(values) for name, values in columns.items()})


def notes(count: int, reasons: Mapping[str, Any]) -> pa.Array:
    """A `note` column that gives, in each of `count` rows, the reasons whose flag is set there."""
    flags = {reason: np.broadcast_to(flag, count) for reason, flag in reasons.items()}
    texts = ["; ".join(reason for reason, flag in flags.items() if flag[row]) for row in range(count)]
    return pa.array([text or None for text in texts], pa.string())


def grid_columns(**axes: Sequence[Any]) -> dict[str, Any]:
    """Columns that name the cells of a flattened array."""
    grids = np.meshgrid(*(np.array(axis, object) for axis in axes.values()), indexing="ij")
    return {name: grid.ravel().tolist() for name, grid in zip(axes, grids, strict=True)}


def confusion_counts(names: list[str], gold: Ints, predicted: Ints) -> tuple[list[str], Ints]:
    """From indices into `names`: the names that occur, in their order, and the (gold, predicted) counts."""
    used, codes = np.unique([gold, predicted], return_inverse=True)
    cells = np.bincount(codes[0] * len(used) + codes[1], minlength=len(used) ** 2)
    return [names[code] for code in used], cells.reshape(len(used), -1)


def confusion_table(names: list[str], counts: Ints) -> pa.Table:
    """One row per gold label and predicted label: their count, and its share of the gold label's."""
    share = counts / np.where(counts.any(1), counts.sum(1), np.nan)[:, None]
    return make_table(grid_columns(gold=names, predicted=names) | {"count": counts.ravel(), "share": share.ravel()})
