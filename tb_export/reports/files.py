"""Write a report in the format that its file name asks for."""

import io
import os
from collections.abc import Callable
from pathlib import Path

import msgspec
import pyarrow as pa

from tb_export.errors import RunError
from tb_export.options.report import ReportOptions
from tb_export.reports.catalogue import every_table, find_report, refuse_unused
from tb_export.reports.figures import FIGURE_TYPES, draw_figure
from tb_export.reports.markup import latex_bytes, markdown_bytes
from tb_export.reports.spreadsheets import csv_bytes, workbook_bytes
from tb_export.run import Run
from tb_export.store.flushing import replace_file

DEFAULT_TABLE = "contextuality"


def _json_bytes(table: pa.Table) -> bytes:
    return msgspec.json.format(msgspec.json.encode(table.to_pylist())) + b"\n"


def _parquet_bytes(table: pa.Table) -> bytes:
    from pyarrow import parquet

    content = io.BytesIO()
    parquet.write_table(table, content)
    return content.getvalue()


TABLE_WRITERS: dict[str, Callable[[pa.Table], bytes]] = {
    "csv": csv_bytes,
    "json": _json_bytes,
    "parquet": _parquet_bytes,
    "tex": latex_bytes,
    "md": markdown_bytes,
}
_FORMATS = (*TABLE_WRITERS, "xlsx", *FIGURE_TYPES)


def write_report(run: Run, name: str | None, options: ReportOptions, path: Path) -> list[str]:
    """A workbook with no table named holds them all. Returns what the user should know about a figure."""
    form = path.suffix.lower().lstrip(".")
    if form not in _FORMATS:
        raise RunError(f"--output {path.name} names no format. End it with one of .{', .'.join(_FORMATS)}.")
    if form in FIGURE_TYPES:
        figure = draw_figure(run, name or DEFAULT_TABLE, options)
        write_output(path, figure.to_bytes(form))
        return figure.problems
    if form == "xlsx" and name is None:
        write_output(path, workbook_bytes(every_table(run, options)))
        return []
    name = name or DEFAULT_TABLE
    refuse_unused([name], options)
    table = find_report(name).table(run, options)
    write_output(path, workbook_bytes({name: table}) if form == "xlsx" else TABLE_WRITERS[form](table))
    return []


def write_output(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            path.write_bytes(content)  # a pipe takes it, and a protected file refuses it
        else:
            replace_file(path.resolve(), content)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}. Choose another --output.") from error
