"""The command line's one way to the terminal, on which control characters are made visible."""

import sys
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from tb_export.base.wording import visible

if TYPE_CHECKING:
    import pyarrow as pa


def print_lines(*lines: str) -> None:
    """Results, on standard output. A line break inside a line is shown, and not obeyed."""
    sys.stdout.writelines(f"{visible(line)}\n" for line in lines)
    sys.stdout.flush()


def print_messages(*lines: str) -> None:
    """The same for notes and errors, on standard error."""
    sys.stderr.writelines(f"{visible(line)}\n" for line in lines)


def print_table(table: "pa.Table", brief: tuple[str, ...] = ()) -> None:
    """Print the first column and the `brief` ones, or else all that hold anything, and then each note once."""
    names = [name for name in table.column_names if name != "note" and not 0 < len(table) == table[name].null_count]
    columns = []
    for name in dict.fromkeys([table.column_names[0], *brief] if brief else names):
        values = table[name].to_pylist()
        cells = [_text(value) for value in (name, *values)]
        is_text = any(isinstance(value, str) for value in values)
        widest = max(map(cell_len, cells))
        pads = (" " * (widest - cell_len(cell)) for cell in cells)
        columns.append([cell + pad if is_text else pad + cell for cell, pad in zip(cells, pads, strict=True)])
    print_lines(*("  ".join(line).rstrip() for line in zip(*columns, strict=True)))
    if "note" in table.column_names:
        print_messages(*(f"Left empty: {note}." for note in table["note"].drop_null().unique().to_pylist()))


def _text(value: Any) -> str:
    return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else visible(str(value))
