"""The attention panel."""

from dataclasses import fields
from typing import Any

import pyarrow as pa

from tb_export.analysis.attention.head_statistics import heads_table, undefined_statistics
from tb_export.analysis.attention.maps import RowAttention, peak, thumbnail_pixels, top_table
from tb_export.analysis.attention.switches import Switches
from tb_plugin.query import Query


def thumbnails(query: Query) -> dict[str, Any]:
    """Every head of every layer, or of one."""
    row = _row(query)
    layer = query.optional("layer")
    blocks = [query.store.attention_layer(layer)] if layer else list(range(query.store.manifest.attention_layers))
    pixels = thumbnail_pixels(row, blocks, query.number("size", 1), query.flag("mean"))
    shape = {"layers": [block + 1 for block in blocks], "heads": pixels.shape[1], "side": pixels.shape[2]}
    return _description(row) | shape | {"pixels": pixels}


def head(query: Query) -> dict[str, Any]:
    row = _row(query)
    place = query.text("layer"), None if query.flag("mean") else query.number("head")
    drawn = row.map(*place)
    about = {"title": row.switches.title(*place), "hint": row.switches.how_to_read, "peak": peak(drawn.values)}
    return _description(row) | about | vars(drawn)


def top(query: Query) -> pa.Table:
    return top_table(_row(query), query.text("layer"), query.number("head"), query.flag("mean"))


def heads(query: Query) -> pa.Table:
    return heads_table(query.store.attention_sums)


def undefined(query: Query) -> dict[str, str]:
    return undefined_statistics(query.store.attention_sums)


def _description(row: RowAttention) -> dict[str, Any]:
    return {"quantity": row.switches.quantity, "signed": row.switches.signed, "causal": row.causal}


def _row(query: Query) -> RowAttention:
    switches = Switches(**{field.name: query.flag(field.name) for field in fields(Switches)})
    return RowAttention(query.store, query.number("row"), switches)


ROUTES = [thumbnails, head, top, heads, undefined]
