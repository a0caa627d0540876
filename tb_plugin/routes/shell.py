"""What every panel needs: the runs, their columns and their rows."""

from typing import Any

import msgspec
import numpy as np
import pyarrow.compute as pc
from werkzeug import Response

from tb_export.analysis.attention.switches import checkboxes_for
from tb_export.analysis.columns import column_names
from tb_export.analysis.contexts import joined_texts
from tb_export.base.arrays import Ints
from tb_export.base.wording import size_text
from tb_export.page.choices import optional_columns
from tb_export.page.description import describe_run
from tb_plugin.downloads import download
from tb_plugin.plugin import STATIC
from tb_plugin.query import Query
from tb_plugin.row_list import commonest_values, matching_rows

_PAGE = 200
_TEXT_SHOWN = 160


def panels(query: Query) -> list[str]:
    """The path of each panel's script, and of the style sheets of panels and components."""
    patterns = ("panels/*/index.js", "panels/*/style.css", "components/*.css")
    files = [file for pattern in patterns for file in STATIC.glob(pattern)]
    return sorted(file.relative_to(STATIC).as_posix() for file in files)


def runs(query: Query) -> list[str]:
    return list(query.catalogue.folders())


def obstacle(query: Query) -> str | None:
    return query.catalogue.obstacle()


def series(query: Query) -> dict[str, list[tuple[int, str]]]:
    return query.catalogue.series()


def run(query: Query) -> dict[str, Any]:
    store = query.store
    kept = np.flatnonzero(store.attention_offsets >= 0)
    return describe_run(store) | {
        "manifest": store.manifest,
        "columns": column_names(store),
        "pageColumns": optional_columns(store),
        "rowsWithMaps": len(kept),
        "hasMaps": store.attention_offsets >= 0 if 0 < len(kept) < store.manifest.rows else None,
        "firstRow": kept[0] if len(kept) else 0,
        "switches": checkboxes_for(store.manifest),
    }


def values(query: Query) -> dict[str, Any]:
    common, count = commonest_values(query.store, query.text("column"))
    return {"values": common, "count": count}


def rows(query: Query) -> dict[str, Any]:
    """One page of the rows that match."""
    store = query.store
    found = _found(query)
    page = found[query.number("page") * _PAGE :][:_PAGE]
    table = store.rows.take(page)
    text = joined_texts(table)
    return {
        "pageSize": _PAGE,
        "total": len(found),
        "row": page,
        "lang": table["lang"].to_pylist(),
        "text": pc.utf8_slice_codeunits(text, 0, _TEXT_SHOWN).to_pylist(),
    }


def place(query: Query) -> dict[str, Any]:
    """Where a row stands among those that match, and which come before and after it."""
    found = _found(query)
    row = query.number("row", 0, query.store.manifest.rows - 1)
    before, after = found[found < row], found[found > row]
    return {
        "place": len(before),
        "previous": before[-1] if len(before) else row,
        "next": after[0] if len(after) else row,
    }


def _found(query: Query) -> Ints:
    where = msgspec.json.encode(query.where())
    found = matching_rows(query.store, query.optional("search"), where, query.flag("with_maps"))
    if query.flag("with_maps") and (against := query.optional("against")):
        other = query.open(against)
        return found[np.isin(query.store.corpus_rows[found], other.corpus_rows[other.attention_offsets >= 0])]
    return found


def share(query: Query) -> Response:
    """A page of some rows, which opens on the tab's `view`."""
    from tb_export.page.recording import make_page  # which loads every analysis, and would delay the first view

    columns = query.json("columns", list[str]) if query.optional("columns") else []
    view = query.json("view", dict[str, Any])
    store = query.catalogue.open(query.text("run"))  # the view says whether massive tokens count
    page = make_page(store, query.optional("rows"), columns, view=view, from_tab=True)
    contents = [f"The file has {size_text(page.size)}.", *page.contents]
    # TensorBoard takes text/html for one of its own pages, and logs a warning about its security policy.
    return download(page.html.encode(), "application/octet-stream", contents)


ROUTES = [panels, runs, obstacle, series, run, values, rows, place, share]
