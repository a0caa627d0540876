"""The tables that a report can hold: the REPORTS of every file in tables/."""

import importlib
import pkgutil

import pyarrow as pa

from tb_export.errors import NotApplicableError, RunError
from tb_export.options.report import ReportOptions
from tb_export.reports import tables
from tb_export.reports.report import Report
from tb_export.run import Run

REPORTS: dict[str, Report] = {
    name: report
    for module in pkgutil.iter_modules(tables.__path__)
    for name, report in importlib.import_module(f"{tables.__name__}.{module.name}").REPORTS.items()
}


def find_report(name: str) -> Report:
    if name not in REPORTS:
        raise RunError(f"There is no --table {name}. Choose from {', '.join(REPORTS)}.")
    return REPORTS[name]


def every_table(run: Run, options: ReportOptions) -> dict[str, pa.Table]:
    """A table that does not apply to this run is replaced by the reason."""
    found = {}
    for name, report in REPORTS.items():
        try:
            found[name] = report.table(run, options)
        except NotApplicableError as error:
            found[name] = pa.table({"note": [str(error)]})
    return found
