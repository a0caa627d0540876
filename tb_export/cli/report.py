"""tb-export report."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tb_export.cli.terminal import print_table
from tb_export.options.report import ReportOptions

_DEFAULTS = ReportOptions()


def report(
    run: Path,
    /,
    *,
    table: str | None = None,
    output: Path | None = None,
    options: Annotated[ReportOptions, Parameter(name="*", negative=())] = _DEFAULTS,
) -> None:
    """Print a run's tables, or write them and their charts to files.

    Args:
        run: The run's folder.
        table: contextuality (the default), words, dimensions, heads or attention.
        output: A .csv, .json, .svg or .png file for one table, or an .xlsx file for all of them.
    """
    from tb_export.reports.catalogue import find_report
    from tb_export.reports.files import DEFAULT_TABLE, write_report
    from tb_export.run import open_run

    if output is not None:
        write_report(open_run(run), table, options, output)
    else:
        chosen = find_report(table or DEFAULT_TABLE)
        print_table(chosen.table(open_run(run), options), chosen.brief)
