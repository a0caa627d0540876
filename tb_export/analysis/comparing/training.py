"""How a model changed over the snapshots of a training."""

import contextlib
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.attention.head_statistics import heads_table
from tb_export.analysis.comparing.comparison import Comparison
from tb_export.analysis.contextuality.curves import Settings, curves_table
from tb_export.analysis.predictions.accuracy import Predictions
from tb_export.errors import NotApplicableError
from tb_export.schema.columns import CONFIDENCE
from tb_export.store.reader import Store

MEASURES = ("anisotropy", "self_similarity_adjusted", "intra_similarity_adjusted", "mev_adjusted")


def headline(store: Store) -> dict[str, float]:
    """The measures of the last stored layer, and those of the whole model. What is undefined is left out."""
    values = curves_table(store, Settings()).select(MEASURES).to_pylist()[-1]
    values["attention_entropy"] = pc.mean(heads_table(store.attention_sums)["entropy"]).as_py()
    return {name: value for name, value in (values | decisions(store)).items() if value is not None}


def decisions(store: Store) -> dict[str, float | None]:
    values: dict[str, float | None] = dict.fromkeys(("accuracy", CONFIDENCE, "accuracy_low", "accuracy_high"))
    with contextlib.suppress(NotApplicableError):
        predictions = Predictions(store)
        if CONFIDENCE in predictions.decisions.column_names:
            values[CONFIDENCE] = pc.mean(predictions.decisions[CONFIDENCE]).as_py()
        accuracy = predictions.accuracy()
        values |= {"accuracy": accuracy.value, "accuracy_low": accuracy.low, "accuracy_high": accuracy.high}
    return values


def steps_table(snapshots: Iterable[Store]) -> pa.Table:
    """One row per step and layer. Accuracy and confidence are the model's, and repeat in a step's rows."""
    tables = []
    for store in snapshots:
        assert store.manifest.snapshot
        table = curves_table(store, Settings()).select(["layer", *MEASURES])
        table = table.add_column(0, "step", pa.repeat(store.manifest.snapshot.step, len(table)))
        heads = heads_table(store.attention_sums).group_by("layer").aggregate([("entropy", "mean")])
        entropy = heads["entropy_mean"].take(pc.index_in(table["layer"], heads["layer"]))
        table = table.append_column("attention_entropy", entropy)
        for name, value in decisions(store).items():
            table = table.append_column(name, pa.repeat(pa.scalar(value, pa.float64()), len(table)))
        tables.append(table)
    return pa.concat_tables(tables)


def drift_table(snapshots: Iterable[Store]) -> pa.Table:
    """One row per step and layer, with the mean of 1 − cosine to the same token's first vector."""
    first = None
    tables = []
    for store in snapshots:
        assert store.manifest.snapshot
        first = first or store
        table = Comparison(first, store).movement()
        tables.append(table.add_column(0, "step", pa.repeat(store.manifest.snapshot.step, len(table))))
    return pa.concat_tables(tables)
