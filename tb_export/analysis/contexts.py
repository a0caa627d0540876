"""Tokens shown in their sentences."""

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Ints
from tb_export.store.reader import Store

REACH = 48


def contexts(store: Store, index: Ints, reach: int) -> list[tuple[str, str, str]]:
    """For each token: up to `reach` characters before it, its own text, and up to `reach` characters after it."""
    tokens = store.tokens.select(["token", "segment", "start", "end", "position", "special", "typed"]).take(index)
    rows, row_of = np.unique(store.token_rows[index], return_inverse=True)
    texts = [store.rows[name].take(rows).to_pylist() for name in ("text", "text_pair")]
    result = []
    for row, (label, segment, start, end, position, special, typed) in zip(
        row_of.tolist(), zip(*(column.to_pylist() for column in tokens.columns), strict=True), strict=True
    ):
        text = texts[segment][row]
        own = text[start:end]
        if special and not typed:  # added by the tokenizer, at one end of the text
            start = end = len(text) if position else 0
            own = label
        before, after = around(text, start, end, reach)
        result.append((before, own, after))
    return result


def around(text: str, start: int, end: int, reach: int = REACH) -> tuple[str, str]:
    """Up to `reach` characters before a span and after it, with an ellipsis where the text goes on."""
    before, after = text[max(0, start - reach) : start], text[end : end + reach]
    return f"…{before}" if start > reach else before, f"{after}…" if end + reach < len(text) else after


def context_table(store: Store, index: Ints) -> pa.Table:
    """Where each of these tokens is, and the text around it."""
    tokens, found = store.tokens.select(["row", "position", "token"]).take(index), contexts(store, index, REACH)
    columns = {"index": index, **{name: tokens[name] for name in tokens.column_names}}
    columns["lang"] = store.rows["lang"].take(tokens["row"])
    for part, name in enumerate(("before", "text", "after")):
        columns[name] = pa.array([parts[part] for parts in found], pa.string())
    return pa.table(columns)
