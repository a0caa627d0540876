"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from typing import BinaryIO

from tb_export.corpus.grid import TOP_ROWS, grid_to_sheet
from tb_export.corpus.names import is_known_header
from tb_export.corpus.records import cell_text
from tb_export.corpus.sheet import Origin, Sheet, check_column_count
from tb_export.corpus.text import line_numbers
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions


def read_workbook(file: BinaryIO, origin: Origin, options: CorpusOptions) -> Sheet:
    """Read the first visible sheet with a header we know, else the first with any cells."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        visible = [entry.name for entry in book.sheets_metadata if entry.visible == calamine.SheetVisibleEnum.Visible]
        has_merges = not origin.name.lower().endswith(".ods")  # calamine cannot tell them in OpenDocument
        pages = [book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in visible]
        pages = [page for page in pages if page.height]
    except calamine.CalamineError as error:
        raise CorpusError(
            f"{origin} cannot be read as a workbook ({error}). Save the table alone in a new workbook without a "
            "password, or name the file's --format."
        ) from None
    if not pages:
        raise CorpusError(f"{origin} is empty. Give a workbook with one text per row.")
    for page in pages:
        check_column_count(page.width, origin)
    tops = ((page, row) for page in pages for row in page.to_python(nrows=TOP_ROWS))
    page = next((page for page, row in tops if is_known_header(list(map(cell_text, row)), options)), pages[0])

    # Blank columns on the left are put back, so that row and column numbers are those on the screen.
    margin = [""] * (page.start[1] if page.start else 0)
    grid = [(*margin, *map(cell_text, row)) for row in page.iter_rows()]
    # A label merged down several rows belongs to each of them.
    for (top, left), (bottom, _) in page.merged_cell_ranges if has_merges else ():
        for row in range(top + 1, min(bottom + 1, len(grid))):
            grid[row] = (*grid[row][:left], *grid[top][left : left + 1], *grid[row][left + 1 :])
    format = f"sheet {page.name!r} of a workbook"
    sheet = grid_to_sheet(grid, line_numbers(len(grid)), Origin(origin.name, "row"), format, options)
    if others := [other.name for other in pages if other is not page]:
        note = f"{origin}: read the sheet {page.name!r} but not {others}. To read another, save it as its own file."
        sheet = replace(sheet, notes=(*sheet.notes, note))
    return sheet
