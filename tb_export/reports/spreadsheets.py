"""Tables for spreadsheets, in which a token such as =1+1 stays text."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from tb_export.base.wording import visible
from tb_export.errors import RunError

# What a spreadsheet would evaluate. A lone sign and a plain number are harmless, and are common tokens.
_FORMULA = re.compile(r"(?![+-]?\d+(?:\.\d+)?\Z)(?:\s*[=+\-@].|[\t\r])", re.DOTALL)
_SHEET_ROWS = 1_048_575


def csv_bytes(table: pa.Table) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""

    def safe(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(safe, cells) for cells in _rows(table))
    return text.getvalue().encode("utf-8-sig")


def workbook_bytes(tables: Mapping[str, pa.Table]) -> bytes:
    """A sheet for each table."""
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        for name, table in tables.items():
            if len(table) > _SHEET_ROWS:
                raise RunError(f"The table {name} has more rows than a sheet holds. Write it to a .csv file.")
            sheet = workbook.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            sheet.set_row(0, None, bold)
            sheet.set_column(0, table.num_columns - 1, 18)
            for row, cells in enumerate(_rows(table)):
                for column, cell in enumerate(cells):
                    if isinstance(cell, str):
                        sheet.write_string(row, column, visible(cell))
                    else:
                        sheet.write(row, column, cell)
    return content.getvalue()


def _rows(table: pa.Table) -> list[Any]:
    return [table.column_names, *zip(*(column.to_pylist() for column in table.columns), strict=True)]
