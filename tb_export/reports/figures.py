"""The one way to a figure, for `report`, `Run.plot` and a panel's Save."""

import os
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from tb_export.errors import RunError
from tb_export.options.report import ReportOptions
from tb_export.reports.catalogue import find_report, refuse_unused
from tb_export.reports.charts import Chart, run_name
from tb_export.run import Run, open_run

if TYPE_CHECKING:
    from tb_export.reports.paper import PaperFigure

FIGURE_TYPES = {"pdf": "application/pdf", "svg": "image/svg+xml", "png": "image/png"}


def draw_figure(run: Run, name: str, options: ReportOptions) -> "PaperFigure":
    from tb_export.reports.layout import lay_out
    from tb_export.reports.paper import PaperFigure, paper_style

    refuse_unused([name], options, drawn=True)
    report = find_report(name)
    # The tables come first, since they may take long and only one figure is drawn at a time.
    table = report.table(run, options)
    tables = [(run, table)]
    problems = []
    for other in map(open_run, options.overlay):
        if all(other.path.resolve() != drawn.path.resolve() for drawn, _ in tables):
            try:
                tables.append((other, report.table(other, options)))
            except RunError as error:
                problems.append(f"The figure leaves out {run_name(other)}: {error}")
    with paper_style():
        figure = PaperFigure()
        figure.problems += problems
        chart = Chart(figure, run, report.arguments(options, drawn=True), tables, options.width)
        report.draw(chart, table)
        if options.title is not None:
            chart.title = options.title
        lay_out(chart)
    return figure


def read_options(given: Mapping[str, Any]) -> ReportOptions:
    """Options from Python or from JSON, where a layer may be a number, a run a `Run`, and a list its one item."""
    defaults = {field.name: field.default for field in fields(ReportOptions)}
    values: dict[str, Any] = {}
    for name, value in given.items():
        if name not in defaults:
            raise RunError(f"A figure has no option {name!r}. Choose from {', '.join(defaults)}.")
        if value is None:
            continue
        if isinstance(defaults[name], tuple):
            values[name] = [_plain(item) for item in (value if isinstance(value, list | tuple) else [value])]
        else:
            values[name] = str(value) if name in ("layer", "positions") else _plain(value)
    # The command line takes this as text, and the analysis as a mapping too.
    label_map = values.pop("label_map", None)
    try:
        options = msgspec.convert(values, ReportOptions, strict=False, dec_hook=lambda _, path: Path(path))
    except msgspec.ValidationError as error:
        raise RunError(f"An option of the figure has the wrong type: {error}.") from error
    return replace(options, label_map=label_map)


def _plain(value: Any) -> Any:
    if isinstance(value, Run):
        value = value.path
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value
