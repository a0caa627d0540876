"""How far each layer has come from a training's first snapshot."""

from collections.abc import Iterable

import pyarrow as pa

from tb_export.comparing.comparison import Comparison
from tb_export.store.reader import Store


def drift_table(snapshots: Iterable[Store]) -> pa.Table:
    """A line for each step and layer, with the mean of 1 − cosine to the same token's first vector."""
    first, tables = None, []
    for store in snapshots:
        assert store.manifest.snapshot
        first = first or store
        table = Comparison(first, store).movement()
        tables.append(table.add_column(0, "step", pa.repeat(store.manifest.snapshot.step, len(table))))
    return pa.concat_tables(tables)
