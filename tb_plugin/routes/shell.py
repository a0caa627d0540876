"""What every panel needs: the runs, their columns and their rows."""

import functools
from typing import Any

import msgspec
import numpy as np
import pyarrow.compute as pc

from tb_export.analysis.columns import column_codes, column_names, tokens_where
from tb_export.base.arrays import Flags, Ints
from tb_export.errors import ExportError
from tb_export.store.reader import Store
from tb_plugin.plugin import STATIC
from tb_plugin.query import Query

_VALUES_OFFERED = 300
_PAGE = 200
_TEXT_SHOWN = 160


def panels(query: Query) -> list[str]:
    return sorted(file.name for file in (STATIC / "panels").glob("*.js"))


def runs(query: Query) -> list[str]:
    return list(query.catalogue.folders())


def obstacle(query: Query) -> str | None:
    return query.catalogue.obstacle()


def series(query: Query) -> dict[str, list[tuple[int, str]]]:
    return query.catalogue.series()


def run(query: Query) -> dict[str, Any]:
    store = query.store
    kept = np.flatnonzero(store.attention_offsets >= 0)
    return {
        "manifest": store.manifest,
        "layers": list(store.manifest.widths),  # JavaScript would put the manifest's "lookup" last
        "columns": column_names(store),
        "massive": store.massive.sum(),
        "rowsWithMaps": len(kept),
        "firstRow": kept[0] if len(kept) else 0,
    }


def values(query: Query) -> dict[str, Any]:
    """A column's commonest values."""
    index, names = column_codes(query.store, query.text("column"))
    common = np.sort(np.argsort(-np.bincount(index), kind="stable")[:_VALUES_OFFERED])
    return {"values": [names[code] for code in common], "count": len(names)}


def rows(query: Query) -> dict[str, Any]:
    """One page of the rows that match."""
    store, found = query.store, _found(query)
    page = found[query.number("page") * _PAGE :][:_PAGE]
    table = store.rows.take(page)
    text = pc.coalesce(pc.binary_join_element_wise(table["text"], table["text_pair"], " | "), table["text"])
    return {
        "pageSize": _PAGE,
        "total": len(found),
        "row": page,
        "lang": table["lang"].to_pylist(),
        "text": pc.utf8_slice_codeunits(text, 0, _TEXT_SHOWN).to_pylist(),
        "hasMaps": store.attention_offsets[page] >= 0,
    }


def place(query: Query) -> dict[str, Any]:
    """Where a row stands among those that match, and which come before and after it."""
    found, row = _found(query), query.number("row", 0, query.store.manifest.rows - 1)
    before, after = found[found < row], found[found > row]
    return {
        "place": len(before),
        "previous": before[-1] if len(before) else row,
        "next": after[0] if len(after) else row,
    }


def _found(query: Query) -> Ints:
    return _search(query.store, query.optional("search"), msgspec.json.encode(query.where()), query.flag("with_maps"))


@functools.lru_cache(4)
def _search(store: Store, search: str | None, where: bytes, with_maps: bool) -> Ints:
    chosen: Flags = store.attention_offsets >= (0 if with_maps else -1)
    if search:
        if len(search) > 1000:
            raise ExportError("Search for at most 1,000 characters.")
        hits = [pc.match_substring(store.rows[name], search, ignore_case=True) for name in ("text", "text_pair")]
        chosen &= pc.or_kleene(*hits).fill_null(False).to_numpy()
    if conditions := msgspec.json.decode(where):
        chosen &= np.logical_or.reduceat(tokens_where(store, conditions), store.token_offsets[:-1])
    return np.flatnonzero(chosen)


ROUTES = [panels, runs, obstacle, series, run, values, rows, place]
