"""tb-export compare."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import tb_export
from tb_export.cli.terminal import print_lines, print_messages, print_table
from tb_export.errors import NotApplicableError
from tb_export.options.report import ReportOptions

Table = Literal["layers", "cka", "words", "rows", "heads", "attention", "contextuality", "structure"]

_OVERVIEW = ("layers", "heads", "words", "rows")
_TOP_IN_OVERVIEW = 10


def compare(
    a: Path,
    b: Path,
    /,
    *,
    table: Table | None = None,
    output: Path | None = None,
    layer: str | None = None,
    row: int | None = None,
    head: int | None = None,
    include_massive: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Compare two runs of one corpus. Differences are B minus A.

    Args:
        a: The folder of the run to start from, such as the model before fine-tuning.
        b: The folder of the other run.
        table: One whole table. Default: the layers, and the heads, words and rows that changed most.
        output: A file, in any format of tb-export report, for the table, or for the layers if none is named.
        layer: For words, rows and attention. Default: the last.
        row: For attention, numbered as in B. Default: the first that has maps in both.
        head: For attention, counted from 1. Default: the mean over heads.
        include_massive: Also count the massive tokens, as older papers did.
    """
    from tb_export.reports.catalogue import find_report, refuse_unused
    from tb_export.reports.files import write_report

    run = tb_export.open_run(b)
    options = ReportOptions(against=a, layer=layer, row=row, head=head, include_massive=include_massive)
    refuse_unused([table or "layers"] if table or output else _OVERVIEW, options, prefix="compare_")
    print_messages(tb_export.compare(a, run, include_massive=include_massive).description())
    if output is not None:
        print_messages(*write_report(run, f"compare_{table or 'layers'}", options, output))
    elif table is not None:
        print_table(find_report(f"compare_{table}").table(run, options))
    else:
        for name in _OVERVIEW:
            report = find_report(f"compare_{name}")
            try:
                found = report.table(run, options)
            except NotApplicableError as error:
                print_messages(str(error))
                continue
            if name != "layers":
                print_lines("", f"The {name} that changed most")
            print_table(found if name == "layers" else found[:_TOP_IN_OVERVIEW], report.brief)
