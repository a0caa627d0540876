"""The tables that a report can hold: the REPORTS of every file in tables/."""

import importlib
import pkgutil
from collections.abc import Sequence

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


def refuse_unused(names: Sequence[str], options: ReportOptions, drawn: bool = False, prefix: str = "") -> None:
    """Refuse an option that none of these tables reads. `prefix` is the start of their names that a command omits."""
    reports = [find_report(prefix + name) for name in names]
    for option in options.given:
        flag = f"--{option.replace('_', '-')}"
        if not any(option in report.takes for report in reports):
            takers = [
                name.removeprefix(prefix)
                for name, report in REPORTS.items()
                if option in report.takes and name.startswith(prefix)
            ]
            raise RunError(
                f"{flag} does not apply to the table{'s' * (len(names) > 1)} {', '.join(names)}. "
                f"Leave it out, or choose a --table that takes it: {', '.join(takers)}."
            )
        if drawn and any(option in report.chart_ignores for report in reports):
            raise RunError(
                f"{flag} narrows the table {', '.join(names)}, but not its chart. "
                "Leave it out, or write .csv, .json or .xlsx."
            )


def every_table(run: Run, options: ReportOptions) -> dict[str, pa.Table]:
    """A table that does not apply to this run is replaced by the reason."""
    found = {}
    for name, report in REPORTS.items():
        try:
            found[name] = report.table(run, options)
        except NotApplicableError as error:
            found[name] = pa.table({"note": [str(error)]})
    return found
