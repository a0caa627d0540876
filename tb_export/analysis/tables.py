"""Build result tables. What is undefined is null, never NaN."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa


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
