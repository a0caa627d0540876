"""The compare panel. `against` is run a, and `run` is run b."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.comparing.comparison import Comparison
from tb_export.errors import ExportError
from tb_plugin.jobs import in_background
from tb_plugin.query import Query

_MOST_LINES = 5000

_open = functools.lru_cache(4)(Comparison)


def partners(query: Query) -> list[str]:
    return query.catalogue.of_corpus(query.store.manifest.corpus.sha256)


def overview(query: Query) -> dict[str, Any]:
    comparison = _comparison(query)
    try:
        first_row, no_heads = int(comparison.attention_rows()[0, 1]), None
    except ExportError as error:
        first_row, no_heads = None, str(error)
    return {
        "description": comparison.description(),
        "related": comparison.related,
        "layers": list(map(str, comparison.pairs)),
        "pairs": {str(b): str(a) for b, a in comparison.pairs.items()},
        "blocks": min(store.manifest.attention_layers for store in (comparison.a, comparison.b)),
        "firstRow": first_row,
        "noHeads": no_heads,
    }


def cka(query: Query) -> pa.Table:
    return _comparison(query).cka()


def layers(query: Query) -> Any:
    return in_background("compare-layers", query, _comparison(query).layers)


def words(query: Query) -> pa.Table:
    return _shown(query, _comparison(query).words(query.text("layer"), query.number("least", 1)))


def rows(query: Query) -> pa.Table:
    return _shown(query, _comparison(query).rows(query.text("layer")))


def heads(query: Query) -> pa.Table:
    return _comparison(query).heads()


def maps(query: Query) -> dict[str, Any]:
    switches = {name: query.flag(name) for name in ("hide_special", "hide_first", "words", "cross")}
    found = _comparison(query).attention(query.number("row"), query.text("layer"), query.number("head"), **switches)
    return {
        "labels": found.b.labels,
        "keys": found.b.keys,
        "boundary": found.b.boundary,
        "a": found.a.values,
        "b": found.b.values,
        "difference": found.difference,
        "peak": max(found.a.values.max(), found.b.values.max()),
        "largestDifference": np.abs(found.difference).max(),
    }


def contextuality(query: Query) -> pa.Table:
    return _comparison(query).contextuality()


def structure(query: Query) -> Any:
    return in_background("compare-structure", query, _comparison(query).structure)


def _comparison(query: Query) -> Comparison:
    return _open(query.open(query.text("against")), query.store)


def _shown(query: Query, table: pa.Table) -> pa.Table:
    return table if query.optional("format") == "csv" else table[:_MOST_LINES]


ROUTES = [partners, overview, cka, layers, words, rows, heads, maps, contextuality, structure]
