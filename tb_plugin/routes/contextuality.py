"""The contextuality panel."""

from typing import Any

import pyarrow as pa

from tb_export.analysis.contextuality import curves as contextuality
from tb_export.analysis.contextuality.occurrences import compare_occurrences
from tb_export.analysis.vectors.norms import massive_table, norms_table
from tb_plugin.jobs import in_background
from tb_plugin.query import Query


def curves(query: Query) -> pa.Table:
    return query.across_runs(
        lambda store: contextuality.curves_table(store, _settings(query), query.optional("by"), spread=True)
    )


def words(query: Query) -> pa.Table:
    return contextuality.words_table(query.store, _settings(query), query.text("layer"))


def word(query: Query) -> pa.Table:
    return contextuality.word_curve(query.store, _settings(query), query.number("word"))


def occurrences(query: Query) -> dict[str, Any]:
    return compare_occurrences(query.store, query.number("word"), query.text("layer"), query.flag("standardised"))


def dimensions(query: Query) -> pa.Table:
    return contextuality.dimensions_table(query.store, _settings(query))


def norms(query: Query) -> Any:
    return in_background("norms", query, lambda _: norms_table(query.store))


def massive(query: Query) -> pa.Table:
    return massive_table(query.store, query.most_entries)


def _settings(query: Query) -> contextuality.Settings:
    return contextuality.Settings(standardised=query.flag("standardised"))


ROUTES = [curves, words, word, occurrences, dimensions, norms, massive]
