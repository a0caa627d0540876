"""Tables for a terminal."""

import sys
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

if TYPE_CHECKING:
    import pyarrow as pa

# Control characters in a corpus must not steer the terminal.
_VISIBLE = {code: 0x2400 + code for code in range(32)} | dict.fromkeys(range(0x7F, 0xA0), 0xFFFD)


def print_table(table: "pa.Table", brief: tuple[str, ...] = ()) -> None:
    """Print the first column and the `brief` ones, or else all that hold anything, and then each note once."""
    names = [name for name in table.column_names if name != "note" and not 0 < len(table) == table[name].null_count]
    columns = []
    for name in dict.fromkeys([table.column_names[0], *brief] if brief else names):
        values = table[name].to_pylist()
        cells = [_text(value) for value in (name, *values)]
        is_text, widths = any(isinstance(value, str) for value in values), [cell_len(cell) for cell in cells]
        widest = max(widths)
        pads = (" " * (widest - width) for width in widths)
        columns.append([cell + pad if is_text else pad + cell for cell, pad in zip(cells, pads, strict=True)])
    sys.stdout.writelines("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))
    if "note" in table.column_names:
        sys.stdout.flush()
        sys.stderr.writelines(f"Left empty: {note}.\n" for note in table["note"].drop_null().unique().to_pylist())


def _text(value: Any) -> str:
    return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value).translate(_VISIBLE)
