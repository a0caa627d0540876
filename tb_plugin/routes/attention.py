"""The attention panel."""

from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.attention.head_statistics import STATISTICS, heads_table
from tb_export.analysis.attention.maps import RowAttention, top_table
from tb_export.analysis.attention.switches import Switches
from tb_plugin.query import Query

_MOST_PIXELS = 2_900_000


def thumbnails(query: Query) -> dict[str, Any]:
    """Every head of every layer, or of one. A pixel is 127 times the signed square root of its share of the peak."""
    row, manifest, layer = _row(query), query.store.manifest, query.optional("layer")
    blocks = [query.store.attention_layer(layer)] if layer else list(range(manifest.attention_layers))
    largest = int((_MOST_PIXELS / len(blocks) / manifest.model.heads) ** 0.5)
    maps = row.thumbnails(blocks, min(largest, query.number("size", 1)), query.flag("mean"))
    peaks = np.abs(maps).max((2, 3), keepdims=True)
    pixels = np.rint(127 * np.copysign(np.sqrt(np.abs(maps) / peaks.clip(1e-30)), maps)).astype(np.int8)
    shape = {"layers": [block + 1 for block in blocks], "heads": maps.shape[1], "side": maps.shape[2]}
    return shape | {"pixels": pixels, "causal": row.causal}


def head(query: Query) -> dict[str, Any]:
    row = _row(query)
    drawn = row.map(query.text("layer"), None if query.flag("mean") else query.number("head"))
    return {
        "labels": drawn.labels,
        "positions": drawn.positions,
        "keys": drawn.keys,
        "keyPositions": drawn.key_positions,
        "values": drawn.values,
        "peak": np.abs(drawn.values).max(),
        "boundary": drawn.boundary,
        "causal": row.causal,
    }


def top(query: Query) -> pa.Table:
    return top_table(_row(query), query.text("layer"), query.number("head"), query.flag("mean"))


def heads(query: Query) -> pa.Table:
    return heads_table(query.store.attention_sums)


def statistics(query: Query) -> dict[str, str]:
    return STATISTICS


def _row(query: Query) -> RowAttention:
    switches = Switches(**{field.name: query.flag(field.name) for field in fields(Switches)})
    return RowAttention(query.store, query.number("row"), switches)


ROUTES = [thumbnails, head, top, heads, statistics]
