"""The tables that a report can hold: the REPORTS of every file in tables/."""

import importlib
import pkgutil
from collections.abc import Sequence

import pyarrow as pa

from tb_export.errors import DamagedRunError, NotApplicableError, RunError
from tb_export.options.report import ReportOptions
from tb_export.reports import tables
from tb_export.reports.report import Report, require_head
from tb_export.run import Run

REPORTS: dict[str, Report] = {
    name: report
    for module in pkgutil.iter_modules(tables.__path__)
    for name, report in importlib.import_module(f"{tables.__name__}.{module.name}").REPORTS.items()
}
_PLACES = ("layer", "row", "head")
_LAYOUT = ("width", "title")  # every figure takes these


def find_report(name: str) -> Report:
    if name not in REPORTS:
        raise RunError(f"There is no --table {name}. Choose from {', '.join(REPORTS)}.")
    return REPORTS[name]


def refuse_unused(names: Sequence[str], options: ReportOptions, drawn: bool = False, prefix: str = "") -> None:
    """Refuse an option that none of these tables reads. `prefix` is the start of their names that a command omits."""
    reports = [find_report(prefix + name) for name in names]
    for option in options.given:
        flag = f"--{option.replace('_', '-')}"
        if option in _LAYOUT or any(option in report.draws for report in reports):
            if not drawn:
                raise _only_for_figures(option)
        elif not any(option in report.takes for report in reports):
            takers = [
                name.removeprefix(prefix)
                for name, report in REPORTS.items()
                if option in report.takes + report.draws and name.startswith(prefix)
            ]
            noun = "table" if len(names) == 1 else "tables"
            raise RunError(
                f"{flag} does not apply to the {noun} {', '.join(names)}. "
                f"Leave it out, or choose a --table that takes it: {', '.join(takers)}."
            )
        if drawn and any(option in report.chart_ignores for report in reports):
            raise RunError(
                f"{flag} narrows the table {', '.join(names)}, but not its figure. "
                "Leave it out, or write .csv, .json or .xlsx."
            )


def _only_for_figures(option: str) -> RunError:
    flag = f"--{option.replace('_', '-')}"
    return RunError(
        f"{flag} applies only to a figure. Leave it out, or give an --output that ends in .pdf, .svg or .png."
    )


def every_table(run: Run, options: ReportOptions) -> dict[str, pa.Table]:
    """A table that does not apply to this run or these options is replaced by the reason.

    An option's value that fits no table is a mistake, and raises.
    """
    for option in options.given:
        if not any(option in report.takes for report in REPORTS.values()):
            raise _only_for_figures(option)
    _refuse_absent_places(run, options)
    found: dict[str, pa.Table] = {}
    refusals: dict[str, RunError] = {}
    for name, report in REPORTS.items():
        if not report.in_workbook:
            refusals[name] = NotApplicableError(
                f"This table has an entry for each point. Write it with --table {name}."
            )
            continue
        try:
            found[name] = report.table(run, options)
        except DamagedRunError:
            raise
        except RunError as error:
            refusals[name] = error
    for option in options.given:
        if option in _PLACES or isinstance(getattr(options, option), bool):
            continue
        takers = [name for name, report in REPORTS.items() if option in report.takes]
        if not any(name in found for name in takers):
            for name in takers:
                if not isinstance(refusals[name], NotApplicableError):
                    raise refusals[name]
    reasons = {name: pa.table({"note": [str(error)]}) for name, error in refusals.items()}
    return {name: (found | reasons)[name] for name in REPORTS}


def _refuse_absent_places(run: Run, options: ReportOptions) -> None:
    """A layer, row or head that the run has is no mistake, even if the tables that take it have nothing on it."""
    blocks = [str(block) for block in range(1, run.manifest.attention_layers + 1)]
    if options.layer is not None and options.layer not in blocks:
        run.store.layer(options.layer)
    if options.row is not None:
        run.store.row_tokens(options.row)
    if options.head is not None:
        require_head(run, options.head)
