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
    return contextuality.words_table(query.store, _settings(query), query.text("layer"), query.optional("by"))


def word(query: Query) -> pa.Table:
    token_id = query.number("word")
    return query.across_runs(
        lambda store: contextuality.word_curve(store, _settings(query), token_id, query.optional("by"))
    )


def occurrences(query: Query) -> dict[str, Any]:
    by = query.optional("by")
    group = (by, query.optional("value") or "") if by else None
    word = query.number("word")
    return compare_occurrences(query.store, word, query.text("layer"), query.flag("standardised"), group)


def dimensions(query: Query) -> pa.Table:
    return contextuality.dimensions_table(query.store, _settings(query))


def norms(query: Query) -> Any:
    return in_background("norms", query, lambda _: norms_table(query.store))


def massive(query: Query) -> pa.Table:
    return massive_table(query.store, query.most_entries)


def _settings(query: Query) -> contextuality.Settings:
    return contextuality.Settings(standardised=query.flag("standardised"))


ROUTES = [curves, words, word, occurrences, dimensions, norms, massive]
