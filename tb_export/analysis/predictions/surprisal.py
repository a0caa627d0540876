"""What an export of a causal model stored: each token's surprisal, and each row's perplexity."""

import numpy as np
import pyarrow as pa

from tb_export.analysis.contexts import joined_texts
from tb_export.errors import NotApplicableError
from tb_export.schema.columns import NEXT_TOKEN, PERPLEXITY, SURPRISAL
from tb_export.store.reader import Store


def surprisal_table(store: Store, row: int) -> pa.Table:
    """A row's tokens. `expected` is the token that the model predicted in each one's place."""
    _require_surprisal(store)
    tokens = store.row_tokens(row)
    expected = pa.array([None, *tokens[NEXT_TOKEN].to_pylist()[:-1]], pa.string())
    return tokens.select(["row", "position", "token", SURPRISAL, NEXT_TOKEN]).add_column(4, "expected", expected)


def perplexity_table(store: Store) -> pa.Table:
    """The rows, from the highest perplexity."""
    _require_surprisal(store)
    table = store.rows.select(["row", PERPLEXITY]).append_column("length", pa.array(np.diff(store.token_offsets)))
    return table.append_column("text", joined_texts(store.rows)).sort_by([(PERPLEXITY, "descending")])


def _require_surprisal(store: Store) -> None:
    if not {SURPRISAL, NEXT_TOKEN} <= {*store.tokens.column_names}:
        raise NotApplicableError("This run has no surprisal. Export a causal language model, such as gpt2.")
