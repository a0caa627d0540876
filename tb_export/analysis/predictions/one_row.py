"""What was predicted for one stored row, and what should have been, for the card that explains it."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.predictions.accuracy import Predictions
from tb_export.analysis.predictions.attributions import NO_ANSWER
from tb_export.analysis.predictions.decisions import CORPUS_ROW
from tb_export.analysis.predictions.gold_answers import read_gold
from tb_export.errors import NotApplicableError
from tb_export.schema.columns import CONFIDENCE, CORRECT, PREDICTION
from tb_export.store.reader import Store


def decision_of_row(predictions: Predictions, row: int, token: int | None) -> dict[str, Any]:
    """A part of a long row has the whole row's. A tagger's is by default its first mistake, or its first entity."""
    store, decisions = predictions.store, predictions.decisions
    gold = pa.nulls(len(decisions), pa.string())
    with contextlib.suppress(NotApplicableError):
        gold = predictions.gold
    by_word = predictions.facts.unit == "word"
    own = pc.equal(decisions["row"], row) if by_word else pc.equal(decisions[CORPUS_ROW], int(store.corpus_rows[row]))
    names = [PREDICTION, CONFIDENCE, *(["position", "word", "word_index"] if by_word else [])]
    table = decisions.select([name for name in names if name in decisions.column_names]).append_column("gold", gold)
    found = table.filter(own).to_pylist()
    if not found:
        raise NotApplicableError(f"No word starts in row {row}, so it has no labels. Choose another row.")
    for entry in found:
        entry["wrong"] = entry["gold"] not in (None, entry[PREDICTION])
    if not by_word:
        return {**found[0], "parts": _count_parts(store, row)}
    if token is None:
        chosen = max(found, key=lambda entry: (entry["wrong"], entry[PREDICTION] != "O"))
    else:
        chosen = next((entry for entry in reversed(found) if entry["position"] <= token), found[0])
    return {**chosen, "positions": {entry["word_index"]: entry["position"] for entry in found}}


def answer_of_row(store: Store, row: int) -> dict[str, Any]:
    """The gold answer is the first of the corpus's."""
    (entry,) = store.rows.slice(row, 1).to_pylist()
    if entry[PREDICTION] is None:
        raise NotApplicableError(f"Row {row} has no context, so it has no answer. Choose another row.")
    gold = None
    with contextlib.suppress(NotApplicableError):
        texts = read_gold(store.rows, store.manifest.options.get("label_column"))[row]
        gold = None if texts is None else next(iter(texts), NO_ANSWER)
    found = {PREDICTION: entry[PREDICTION] or NO_ANSWER, CONFIDENCE: entry[CONFIDENCE], "gold": gold}
    # One text alone never gives the empty answer, so that has to be asked for.
    target = None if entry[PREDICTION] else NO_ANSWER
    return found | {"wrong": entry.get(CORRECT) is False, "target": target, "parts": _count_parts(store, row)}


def _count_parts(store: Store, row: int) -> int:
    return int(np.sum(store.corpus_rows == store.corpus_rows[row]))
