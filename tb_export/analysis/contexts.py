"""Tokens shown in their sentences."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.base.arrays import Ints
from tb_export.store.reader import Store

_REACH = 48
Context = tuple[str, str, str]  # the text before a span, its own, and the text after it


def joined_texts(rows: pa.Table) -> pa.ChunkedArray:
    """Each row's text, and after a bar its pair, if it has one."""
    return pc.coalesce(pc.binary_join_element_wise(rows["text"], rows["text_pair"], " | "), rows["text"])


def in_context(text: str, start: int, end: int, reach: int = _REACH) -> Context:
    """With up to `reach` characters on each side, and an ellipsis where the text goes on."""
    before = f"…{text[start - reach : start]}" if start > reach else text[:start]
    after = f"{text[end : end + reach]}…" if end + reach < len(text) else text[end:]
    return before, text[start:end], after


def contexts(store: Store, index: Ints, reach: int = _REACH) -> list[Context]:
    tokens = store.tokens.select(["token", "segment", "start", "end", "position", "special", "typed"]).take(index)
    rows, row_of = np.unique(store.token_rows[index], return_inverse=True)
    texts = [store.rows[name].take(rows).to_pylist() for name in ("text", "text_pair")]
    result = []
    columns = (row_of.tolist(), *tokens.to_pydict().values())
    for row, label, segment, start, end, position, special, typed in zip(*columns, strict=True):
        text = texts[segment][row]
        if added := special and not typed:  # by the tokenizer, at one end of the text
            start = end = len(text) if position else 0
        before, own, after = in_context(text, start, end, reach)
        result.append((before, label if added else own, after))
    return result


def context_columns(found: list[Context]) -> dict[str, pa.Array]:
    names = ("before", "text", "after")
    return {name: pa.array([context[part] for context in found], pa.string()) for part, name in enumerate(names)}


def context_table(store: Store, index: Ints) -> pa.Table:
    """Where each of these tokens is, and the text around it."""
    columns = {name: store.tokens[name].take(index) for name in ("row", "position", "token")}
    columns["lang"] = store.rows["lang"].take(columns["row"])
    return pa.table({"index": index} | columns | context_columns(contexts(store, index)))
