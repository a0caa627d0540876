"""tb-export neighbours."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import tb_export
from tb_export.base.wording import counted
from tb_export.cli.terminal import print_messages, print_table
from tb_export.options.geometry import NeighbourOptions, conditions_from


def neighbours(
    run: Path, token: str = "", /, *, options: Annotated[NeighbourOptions, Parameter(name="*")] = NeighbourOptions()
) -> None:
    """List a token's nearest tokens, or a row's nearest sentences, over the whole run.

    Args:
        run: The run's folder.
        token: A token, a word or a phrase. Its first occurrence is the query.
    """
    where = conditions_from(options.where)
    opened = tb_export.open_run(run)
    search = options.layer, options.k, options.metric, where
    shared: dict[str, Any] = {
        "other": options.other,
        "space": options.space,
        "include_massive": options.include_massive,
    }
    if options.row is not None and not (token or options.minus or options.plus):
        table = opened.sentence_neighbours(options.row, *search, **shared)
        print_messages(f"Query: the sentence of row {options.row}.")
        shown = table.select(["layer", "distance", "row", "lang", "text"])
    else:
        index = opened.find(token, options.row)
        minus, plus = (opened.find(text) if text else () for text in (options.minus, options.plus))
        table = opened.neighbours(index, *search, minus=minus, plus=plus, **shared)
        (first,) = opened.tokens.slice(index[0], 1).to_pylist()
        print_messages(f"Query: {counted(len(index), 'token')} from row {first['row']}, position {first['position']}.")
        shown = table.select(["layer", "distance", "token", "row", "position", "lang"])
        if context := [f"{line['before']}«{line['text']}»{line['after']}" for line in table.to_pylist()]:
            shown = shown.append_column("context", [context])
    if not len(table):
        print_messages("Nothing is left to compare with. Check the values of --where, and --other.")
    print_table(shown)
