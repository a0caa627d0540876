"""tb-export neighbours."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import tb_export
from tb_export.base.wording import counted
from tb_export.cli.terminal import print_messages, print_table
from tb_export.errors import ExportError
from tb_export.options.geometry import NeighbourOptions


def neighbours(
    run: Path, token: str = "", /, *, options: Annotated[NeighbourOptions, Parameter(name="*")] = NeighbourOptions()
) -> None:
    """List a token's nearest neighbours over the whole run.

    Args:
        run: The run's folder.
        token: A token, a word or a phrase. Its first occurrence is the query.
    """
    where: dict[str, list[str]] = {}
    for condition in options.where:
        column, equals, value = condition.partition("=")
        if not equals:
            raise ExportError(f"--where {condition} names no value. Write COLUMN=VALUE, such as lang=en.")
        where.setdefault(column, []).append(value)

    opened = tb_export.open_run(run)
    index = opened.find(token, options.row)
    minus, plus = (opened.find(text) if text else () for text in (options.minus, options.plus))
    table = opened.neighbours(
        index,
        options.layer,
        options.k,
        options.metric,
        where,
        other=options.other,
        space=options.space,
        minus=minus,
        plus=plus,
        include_massive=options.include_massive,
    )
    (first,) = opened.tokens.slice(index[0], 1).to_pylist()
    print_messages(f"Query: {counted(len(index), 'token')} from row {first['row']}, position {first['position']}.")
    if not len(table):
        print_messages("No other token is left to compare with. Check the values of --where, and --other.")
    context = [f"{line['before']}«{line['text']}»{line['after']}" for line in table.to_pylist()]
    shown = table.select(["layer", "distance", "token", "row", "position", "lang"])
    print_table(shown.append_column("context", [context]) if context else shown)
