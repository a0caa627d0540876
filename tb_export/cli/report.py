"""tb-export report."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from tb_export.cli.terminal import print_lines, print_messages, print_table
from tb_export.errors import RunError
from tb_export.options.report import ReportOptions


def report(
    run: Path | None = None,
    /,
    *,
    table: str | None = None,
    output: Path | None = None,
    options: Annotated[ReportOptions, Parameter(name="*", negative=())] = ReportOptions(),
    tokenizer: str | None = None,
    download: Annotated[bool, Parameter(negative=())] = False,
    trust_remote_code: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Print a run's tables, or write them and their figures to files.

    Args:
        run: The folder of a run, of a training's series, or of an ablation.
        table: contextuality (the default), words, dimensions, heads, attention, structure, retrieval and more.
            --table list describes them all.
        output: A .pdf, .svg or .png file for a table's figure; a .csv, .json, .parquet, .tex or .md file for the
            table; or an .xlsx file for all of them.
        tokenizer: For a table that runs the model: the tokenizer's name or folder, if the export was given one.
        download: For a table that runs the model: fetch it from Hugging Face if it is not on this machine.
        trust_remote_code: For a table that runs the model: run Python code that comes with it.
    """
    from tb_export.reports.catalogue import REPORTS, find_report, refuse_unused
    from tb_export.reports.files import DEFAULT_TABLE, write_report
    from tb_export.reports.subjects import open_subject

    if table == "list":
        width = max(map(len, REPORTS))
        print_lines(*(f"{name:{width}}  {entry.description}" for name, entry in REPORTS.items()))
        return
    if run is None:
        raise RunError("Name the folder of a run or of an ablation: tb-export report RUN.")
    subject, table = open_subject(run, table)
    if table and "model" in find_report(table).takes:
        from tb_export.live.loading import load_model

        permissions: dict[str, Any] = {"download": download, "trust_remote_code": trust_remote_code}
        options = replace(options, model=load_model(subject, tokenizer, weights=options.model, **permissions))
    elif tokenizer or download or trust_remote_code:
        takers = ", ".join(name for name, entry in REPORTS.items() if "model" in entry.takes)
        raise RunError(f"--tokenizer, --download and --trust-remote-code apply only to {takers}. Leave them out.")
    with warnings.catch_warnings(record=True) as caught:
        if output is not None:
            print_messages(*write_report(subject, table, options, output))
        else:
            refuse_unused([table or DEFAULT_TABLE], options)
            chosen = find_report(table or DEFAULT_TABLE)
            found = chosen.table(subject, options)
            print_table(found, chosen.brief)
            print_messages(*chosen.remarks(found))
    print_messages(*(f"tb-export: {warning.message}" for warning in caught))
