"""What an export of a causal model stored, for the predictions panel."""

from typing import Any

import pyarrow as pa

from tb_export.analysis.contexts import joined_texts
from tb_export.errors import NotApplicableError
from tb_export.schema.columns import NEXT_TOKEN, PERPLEXITY, SURPRISAL
from tb_export.store.reader import Store
from tb_plugin.query import Query


def tokens(query: Query) -> dict[str, Any]:
    """A row's tokens, each with its surprisal and the token that the model expected in its place."""
    store = _with_surprisal(query)
    row = query.number("row")
    own = store.row_tokens(row)
    *expected, following = [None, *own[NEXT_TOKEN].to_pylist()]
    table = own.select(["position", "token", SURPRISAL]).append_column("expected", pa.array(expected, pa.string()))
    return {"table": table, "following": following, "perplexity": store.rows[PERPLEXITY][row].as_py()}


def rows(query: Query) -> pa.Table:
    """The rows, from the highest perplexity."""
    store = _with_surprisal(query)
    lengths = store.token_offsets[1:] - store.token_offsets[:-1]
    table = store.rows.select(["row", PERPLEXITY]).append_column("length", pa.array(lengths))
    table = table.append_column("text", joined_texts(store.rows))
    return table.sort_by([(PERPLEXITY, "descending")]).slice(0, query.most_entries)


def _with_surprisal(query: Query) -> Store:
    if not {SURPRISAL, NEXT_TOKEN} <= {*query.store.tokens.column_names}:
        raise NotApplicableError("This run has no surprisal. Export a causal language model, such as gpt2.")
    return query.store


ROUTES = [tokens, rows]
