"""The compare panel. `against` is run a, and `run` is run b."""

import functools
from typing import Any

import pyarrow as pa

from tb_export.analysis.attention.maps import peak
from tb_export.analysis.attention.switches import Switches, checkboxes_for
from tb_export.analysis.comparing.comparison import Comparison
from tb_export.errors import ExportError
from tb_plugin.jobs import in_background
from tb_plugin.query import Query

_SWITCHES = ("hide_special", "hide_first", "words", "cross")

_open = functools.lru_cache(4)(Comparison)


def partners(query: Query) -> list[str]:
    return query.catalogue.of_corpus(query.store.manifest.corpus.sha256)


def overview(query: Query) -> dict[str, Any]:
    comparison = _comparison(query)
    try:
        heads = {"firstRow": comparison.attention_rows()[0, 1]}
    except ExportError as error:
        heads = {"noHeads": str(error)}
    return heads | {
        "description": comparison.description(),
        "related": comparison.related,
        "layers": list(map(str, comparison.pairs)),
        "pairs": {str(b): str(a) for b, a in comparison.pairs.items()},
        "blocks": min(store.manifest.attention_layers for store in (comparison.a, comparison.b)),
        "switches": [box for box in checkboxes_for(query.store.manifest) if box.name in _SWITCHES],
    }


def cka(query: Query) -> pa.Table:
    return _comparison(query).cka()


def layers(query: Query) -> Any:
    return in_background("compare-layers", query, _comparison(query).layers)


def words(query: Query) -> pa.Table:
    return _comparison(query).words(query.text("layer"), query.number("least", 1))[: query.most_entries]


def rows(query: Query) -> pa.Table:
    return _comparison(query).rows(query.text("layer"))[: query.most_entries]


def heads(query: Query) -> pa.Table:
    return _comparison(query).heads()


def maps(query: Query) -> dict[str, Any]:
    switches = {name: query.flag(name) for name in _SWITCHES}
    found = _comparison(query).attention(query.number("row"), query.text("layer"), query.number("head"), **switches)
    return {
        "labels": found.b.labels,
        "keys": found.b.keys,
        "boundary": found.b.boundary,
        "a": found.a.values,
        "b": found.b.values,
        "difference": found.difference,
        "peak": peak(found.a.values, found.b.values),
        "largestDifference": peak(found.difference),
        "quantity": Switches(**switches).quantity,
    }


def contextuality(query: Query) -> pa.Table:
    return _comparison(query).contextuality()


def structure(query: Query) -> Any:
    return in_background("compare-structure", query, _comparison(query).structure)


def _comparison(query: Query) -> Comparison:
    return _open(query.open(query.text("against")), query.store)


ROUTES = [partners, overview, cka, layers, words, rows, heads, maps, contextuality, structure]
