"""The predictions panel."""

from typing import Any

import pyarrow as pa

from tb_export.analysis.predictions.accuracy import Predictions
from tb_export.analysis.predictions.answers import Answers
from tb_export.analysis.predictions.attributions import describe_gradient_totals, gradient_totals, scored_words
from tb_export.analysis.predictions.labels import label_columns
from tb_export.analysis.predictions.one_row import answer_of_row, decision_of_row
from tb_export.analysis.predictions.spans import span_scores
from tb_export.errors import NotApplicableError
from tb_plugin.query import Query


def labels(query: Query) -> dict[str, Any]:
    """How the gold labels are read, and which of them need an answer from the user."""
    predictions = _predictions(query)
    columns = label_columns(predictions.decisions)
    try:
        found = predictions.labelling
    except NotApplicableError:
        return {"columns": columns, "column": None, "values": []}
    values = [(value, name, False) for value, name in found.names.items()] + [(v, None, True) for v in found.unclear]
    return {"columns": columns, "column": found.column, "values": sorted(values, key=lambda value: value[0])}


def confusion(query: Query) -> dict[str, Any]:
    predictions = _predictions(query)
    accuracy = predictions.accuracy().description
    return {"table": predictions.confusion(), "accuracy": accuracy, "doubt": predictions.doubt(in_tab=True)}


def listing(query: Query) -> pa.Table:
    return _predictions(query).listing(query.optional("gold"), query.optional("predicted"), query.most_entries)


def spans(query: Query) -> pa.Table:
    return span_scores(_predictions(query))


def answers(query: Query) -> pa.Table:
    return Answers(query.store).listing()[: query.most_entries]


def answer_scores(query: Query) -> pa.Table:
    return Answers(query.store).scores()


def decision(query: Query) -> dict[str, Any]:
    """A row's prediction beside its gold label. For a tagger, that of the word at `token`."""
    row = query.number("row", 0, query.store.manifest.rows - 1)
    facts = query.store.manifest.predictions
    if facts and facts.unit == "answer":
        return answer_of_row(query.store, row)
    return decision_of_row(_predictions(query), row, query.number("token") if query.optional("token") else None)


def word_gradients(query: Query) -> dict[str, Any]:
    """What a run with --gradients can say about a row's words with no model."""
    row = query.number("row", 0, query.store.manifest.rows - 1)
    return scored_words(gradient_totals(query.store, row), describe_gradient_totals(query.store))


def _predictions(query: Query) -> Predictions:
    given = query.json("label_map", dict[str, str]) if query.optional("label_map") else None
    return Predictions(query.store, query.optional("label_column"), given)


ROUTES = [labels, confusion, listing, spans, answers, answer_scores, decision, word_gradients]
