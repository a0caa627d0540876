"""How a model changed over the snapshots of a training."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.attention.head_statistics import heads_table
from tb_export.analysis.comparing.comparison import Comparison
from tb_export.analysis.contextuality.curves import Settings, curves_table
from tb_export.analysis.predictions.accuracy import Predictions
from tb_export.analysis.predictions.labels import LabelMap
from tb_export.errors import NotApplicableError
from tb_export.schema.columns import CONFIDENCE
from tb_export.store.reader import Store

MEASURES = ("anisotropy", "self_similarity_adjusted", "intra_similarity_adjusted", "mev_adjusted")
_Scores = dict[str, float | None]


def headline(store: Store) -> dict[str, float]:
    """The measures of the last stored layer, and those of the whole model. What is undefined is left out."""
    values = curves_table(store, Settings()).select(MEASURES).to_pylist()[-1]
    values["attention_entropy"] = pc.mean(heads_table(store.attention_sums)["entropy"]).as_py()
    return {name: value for name, value in (values | decisions(store)[0]).items() if value is not None}


def decisions(
    store: Store, column: str | None = None, labels: str | LabelMap | None = None
) -> tuple[_Scores, str | None]:
    """A classifier's accuracy and confidence, and the reason if it has no accuracy."""
    values: _Scores = dict.fromkeys(("accuracy", CONFIDENCE, "accuracy_low", "accuracy_high"))
    if store.manifest.predictions is None or store.manifest.predictions.unit == "answer":
        return values, None
    predictions = Predictions(store, column, labels)
    if CONFIDENCE in predictions.decisions.column_names:
        values[CONFIDENCE] = pc.mean(predictions.decisions[CONFIDENCE]).as_py()
    try:
        accuracy = predictions.accuracy()
    except NotApplicableError as error:
        return values, f"No accuracy. {error}"
    return values | {"accuracy": accuracy.value, "accuracy_low": accuracy.low, "accuracy_high": accuracy.high}, None


def steps_table(
    snapshots: Iterable[Store], column: str | None = None, labels: str | LabelMap | None = None
) -> pa.Table:
    """One row per step and layer. Accuracy and confidence are the model's, and repeat in a step's rows."""
    tables = []
    for store in snapshots:
        assert store.manifest.snapshot
        table = curves_table(store, Settings()).select(["layer", *MEASURES])
        table = table.add_column(0, "step", pa.repeat(store.manifest.snapshot.step, len(table)))
        heads = heads_table(store.attention_sums).group_by("layer").aggregate([("entropy", "mean")])
        entropy = heads["entropy_mean"].take(pc.index_in(table["layer"], heads["layer"]))
        table = table.append_column("attention_entropy", entropy)
        scores, note = decisions(store, column, labels)
        for name, value in scores.items():
            table = table.append_column(name, pa.repeat(pa.scalar(value, pa.float64()), len(table)))
        tables.append(table.append_column("note", pa.repeat(pa.scalar(note, pa.string()), len(table))))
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
