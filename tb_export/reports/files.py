"""Write a report in the format that its file name asks for."""

import os
from pathlib import Path

import msgspec

from tb_export.errors import RunError
from tb_export.options.report import ReportOptions
from tb_export.reports.catalogue import every_table, find_report, refuse_unused
from tb_export.reports.charts import Chart, chart_bytes
from tb_export.reports.spreadsheets import csv_bytes, workbook_bytes
from tb_export.run import Run
from tb_export.store.flushing import replace_file

DEFAULT_TABLE = "contextuality"
_FORMATS = ("csv", "json", "xlsx", "svg", "png")


def write_report(run: Run, name: str | None, options: ReportOptions, path: Path) -> None:
    """A workbook with no table named holds them all."""
    form = path.suffix.lower().lstrip(".")
    if form not in _FORMATS:
        raise RunError(f"--output {path.name} names no format. End it with one of .{', .'.join(_FORMATS)}.")
    if form == "xlsx" and name is None:
        content = workbook_bytes(every_table(run, options))
    else:
        name = name or DEFAULT_TABLE
        refuse_unused([name], options, drawn=form in ("svg", "png"))
        report = find_report(name)
        table = report.table(run, options)
        if form == "xlsx":
            content = workbook_bytes({name: table})
        elif form == "csv":
            content = csv_bytes(table)
        elif form == "json":
            content = msgspec.json.format(msgspec.json.encode(table.to_pylist())) + b"\n"
        else:
            arguments = report.arguments(options)
            content = chart_bytes(lambda figure: report.draw(Chart(figure, run, arguments), table), form)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            path.write_bytes(content)  # a pipe takes it, and a protected file refuses it
        else:
            replace_file(path.resolve(), content)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}. Choose another --output.") from error
