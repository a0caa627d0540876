"""The compare panel. `against` is run a, and `run` is run b."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import pyarrow as pa

from tb_export.analysis.attention.maps import peak
from tb_export.analysis.attention.switches import Switches, checkboxes_for
from tb_export.analysis.comparing.comparison import Comparison
from tb_export.errors import ExportError, NotApplicableError
from tb_export.store.layout import Layout
from tb_export.store.manifest import read_manifest
from tb_export.store.reader import Store
from tb_plugin.jobs import in_background
from tb_plugin.query import Query

_SWITCHES = ("value_weighted", "hide_special", "hide_first", "words", "cross")

_open = functools.lru_cache(4)(Comparison)


def partners(query: Query) -> list[str]:
    return query.catalogue.of_corpus(query.store.manifest.corpus.sha256)


def partner(query: Query) -> dict[str, str | None]:
    """The run to offer as a: the likeliest that has other weights, or else any of this corpus."""
    folders = query.catalogue.folders()
    own = query.text("run")
    names = [name for name in partners(query) if name != own]
    names.sort(key=lambda name: _unlikeliness(query.store, folders[name].resolve()))
    for name in names:
        with contextlib.suppress(ExportError):
            if not _open(query.open(name), query.store).same_weights:
                return {"name": name}
    return {"name": names[0] if names else None}


def _unlikeliness(store: Store, folder: Path) -> tuple[int, ...]:
    """The series' first snapshot comes first, or its last if none is earlier. Then come models of this architecture."""
    own, other = store.manifest, read_manifest(Layout(folder))
    step = other.snapshot.step if other.snapshot else 0
    if own.snapshot and other.snapshot and folder.parent == store.layout.root.parent:
        return (0, step) if step < own.snapshot.step else (1, -step)
    shapes = {(model.type, model.depth, model.heads) for model in (own.model, other.model)}
    return 2, len(shapes), bool(other.snapshot), own.model == other.model, -step


def overview(query: Query) -> dict[str, Any]:
    comparison = _comparison(query)
    stores = comparison.a, comparison.b
    heads: dict[str, Any]
    try:
        heads = {"rows": comparison.attention_rows()[:, 1]}
    except NotApplicableError as error:
        heads = {"noHeads": str(error)}
    return heads | {
        "description": comparison.description(),
        "models": [store.manifest.model.name for store in stores],
        "related": comparison.related,
        "same": comparison.same_weights,
        "layers": list(map(str, comparison.pairs)),
        "pairs": {str(b): str(a) for b, a in comparison.pairs.items()},
        "blocks": min(store.manifest.attention_layers for store in stores),
        "switches": [
            box for box in checkboxes_for(comparison.b.manifest, comparison.a.manifest) if box.name in _SWITCHES
        ],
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
    return _comparison(query).heads(query.flag("cross"))


def maps(query: Query) -> dict[str, Any]:
    switches = {name: query.flag(name) for name in _SWITCHES}
    found = _comparison(query).attention(query.number("row"), query.text("layer"), query.number("head"), **switches)
    return {
        "labels": found.b.labels,
        "keys": found.b.keys,
        "positions": found.b.positions,
        "key_positions": found.b.key_positions,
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


ROUTES = [partners, partner, overview, cka, layers, words, rows, heads, maps, contextuality, structure]
