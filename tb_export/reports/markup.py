"""Tables for papers and notes, in which a token such as $ or | stays text."""

import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from tb_export.base.wording import visible

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    # After the \\ that ends a row, these would be read as its options.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)
# LaTeX would join these pairs into a dash or a quotation mark.
_LIGATURE = re.compile(r"([-',])(?=\1)")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&$!#]")


def latex_bytes(table: pa.Table) -> bytes:
    """A tabular for the booktabs package."""
    header, *lines = (" & ".join(cells) + r" \\" for cells in _cells(table, _latex_text, "${}$"))
    alignment = "".join("r" if _is_number(column) else "l" for column in table.columns)
    parts = [r"% \usepackage{booktabs}", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*parts, *lines, r"\bottomrule", r"\end{tabular}", ""]).encode()


def markdown_bytes(table: pa.Table) -> bytes:
    header, *lines = _cells(table, _markdown_text, "{}")
    alignment = ["---:" if _is_number(column) else "---" for column in table.columns]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, alignment, *lines)).encode()


def _latex_text(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", text.translate(_LATEX))


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def _is_number(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _cells(table: pa.Table, escape: Callable[[str], str], number: str) -> list[list[str]]:
    """The header and the rows. `number` is the format that a number's digits go into."""

    def text(value: Any) -> str:
        if value is None:
            return ""
        if isinstance(value, float):
            return number.format(f"{value:.4f}")
        if type(value) is int:
            return number.format(value)
        return escape(visible(str(value), pictures=False))

    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return [list(map(text, cells)) for cells in (table.column_names, *rows)]
