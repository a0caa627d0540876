"""The confusion matrix of a classifier or of a probe."""

import numpy as np
import pyarrow as pa

from tb_export.analysis.tables import make_table
from tb_export.base.arrays import Ints


def confusion_counts(names: list[str], gold: Ints, predicted: Ints) -> tuple[list[str], Ints]:
    """From indices into `names`: the names that occur, in their order, and the (gold, predicted) counts."""
    used, codes = np.unique([gold, predicted], return_inverse=True)
    cells = np.bincount(codes[0] * len(used) + codes[1], minlength=len(used) ** 2)
    return [names[code] for code in used], cells.reshape(len(used), -1)


def confusion_table(names: list[str], counts: Ints) -> pa.Table:
    """One row per gold label and predicted label: their count, and its share of the gold label's."""
    share = counts / np.where(counts.any(1), counts.sum(1), np.nan)[:, None]
    columns = {"gold": [name for name in names for _ in names], "predicted": names * len(names)}
    return make_table(columns | {"count": counts.ravel(), "share": share.ravel()})
