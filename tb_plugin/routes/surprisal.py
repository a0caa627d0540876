"""A causal model's cards in the predictions panel."""

from typing import Any

import pyarrow as pa

from tb_export.analysis.predictions.surprisal import perplexity_table, surprisal_table
from tb_export.schema.columns import PERPLEXITY
from tb_plugin.query import Query


def tokens(query: Query) -> dict[str, Any]:
    row = query.number("row")
    return {"table": surprisal_table(query.store, row), "perplexity": query.store.rows[PERPLEXITY][row].as_py()}


def rows(query: Query) -> pa.Table:
    return perplexity_table(query.store).slice(0, query.most_entries)


ROUTES = [tokens, rows]
