"""Files that the tab saves."""

import json
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import msgspec
import pyarrow as pa
from werkzeug import Response

from tb_export.errors import ExportError
from tb_plugin.query import Query


class _Shown(msgspec.Struct):
    """How components/table.js has narrowed and sorted a table."""

    search: str | None = None  # a column, which must hold `wanted`
    wanted: str = ""
    order: str | None = None  # a column
    descending: bool = False


def download(content: bytes, mimetype: str, problems: Sequence[str] = ()) -> Response:
    headers = {
        "Cache-Control": "no-store",
        "Content-Disposition": "attachment",
        "X-TB-Export-Problems": json.dumps(problems),
    }
    return Response(content, mimetype=mimetype, headers=headers)


def table_download(table: pa.Table, query: Query) -> Response:
    """The search is repeated here, since the tab holds only the start of a long table."""
    from tb_export.reports.files import TABLE_WRITERS  # which loads every analysis, and would delay the first view

    form = query.text("format")
    if form not in TABLE_WRITERS:
        raise ExportError(f"A table cannot be saved as {form!r}. Choose from {', '.join(TABLE_WRITERS)}.")
    shown = query.json("shown", _Shown) if query.optional("shown") else _Shown()
    if shown.search and shown.wanted:
        found = [shown.wanted.lower() in str(cell or "").lower() for cell in _cells(table, shown.search)]
        table = table.filter(pa.array(found, pa.bool_()))
    if shown.order:
        table = table.take(pa.array(_sorted(_cells(table, shown.order), shown.descending), pa.int64()))
    return download(TABLE_WRITERS[form](table), "text/csv" if form == "csv" else "application/octet-stream")


def _cells(table: pa.Table, column: str) -> list[Any]:
    if column not in table.column_names:
        raise ExportError(f"This table has no column {column!r}.")
    cells: list[Any] = table[column].to_pylist()
    return cells


def _sorted(cells: list[Any], descending: bool) -> list[int]:
    """The cells' places in order. What is undefined comes last either way."""
    lacks = [cell is None or (isinstance(cell, float) and math.isnan(cell)) for cell in cells]
    defined = [place for place in range(len(cells)) if not lacks[place]]
    defined.sort(key=lambda place: _key(cells[place]), reverse=descending)
    return defined + [place for place in range(len(cells)) if lacks[place]]


def _key(cell: Any) -> Any:
    """Text sorts much as in a browser: without regard to case, by letter before accent, and with 2 before 10."""
    if not isinstance(cell, str):
        return cell
    parts = re.split(r"([0-9]{1,18})", unicodedata.normalize("NFD", cell.casefold()))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
