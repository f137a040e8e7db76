"""CSV and Excel output. No text cell is evaluated as a formula."""

import csv
import io
import re
from collections.abc import Sequence

lazy from openpyxl.styles import Alignment, Border, Font, Side

from logitstat.report.grid import MAX_UNWRAPPED_LENGTH, Grid
from logitstat.utils.imports import import_optional

COLUMN_PADDING = 4  # characters

# A spreadsheet evaluates a CSV field that starts with one of these characters, unless it is a number.
_FORMULA = re.compile(r"(?!-?\d[\d,.]*\Z)\s*[-=+@]")


def render_csv(title: str, headings: Sequence[str], grids: Sequence[Grid], notes: Sequence[str]) -> bytes:
    """Return the cells with the header first, and then the title and the notes, one on each row.

    A field that would be a formula gets a leading apostrophe. Excel needs the byte order mark for UTF-8.
    """
    rows: list[Sequence[str]] = []
    for index, grid in enumerate(grids):
        is_repeated = index > 0 and grid.header == grids[index - 1].header
        header = [text.replace("\n", " ") for text in grid.header]
        rows += [() if is_repeated else header, [grid.caption], *grid.rows]
    rows += [[text] for text in (title, *headings, *notes)]
    width, buffer = max(map(len, rows)), io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [("'" if _FORMULA.match(text) else "") + text for text in row] + [""] * (width - len(row))
        for row in rows
        if any(row)
    )
    return buffer.getvalue().encode("utf-8-sig")


def render_excel(title: str, headings: Sequence[str], grids: Sequence[Grid], notes: Sequence[str]) -> bytes:
    """Return a workbook with one sheet, in which every cell has the string type."""
    workbook = import_optional("openpyxl").Workbook()
    sheet, border_side, row_number = workbook.active, Side(style="thin"), 0
    sheet.title, sheet.sheet_view.showGridLines, workbook.properties.creator = "Table", False, ""

    def add_row(
        texts: Sequence[str], align: str = "l", is_bold: bool = False, indent: int = 0, **sides: Side
    ) -> None:
        nonlocal row_number
        row_number += 1
        for index, (text, alignment) in enumerate(zip(texts, align, strict=True)):
            cell = sheet.cell(row_number, index + 1, text or None)
            if text:  # quotePrefix keeps the cell as text when a user edits it
                cell.data_type, cell.quotePrefix = "s", bool(_FORMULA.match(text))
            cell.font, cell.border = Font(name="Calibri", size=11, bold=is_bold), Border(**sides)
            cell.alignment = Alignment(
                "left" if alignment == "l" else "right",
                "top",
                wrap_text=len(texts) > 1,
                indent=0 if index else indent,
            )

    add_row([title], is_bold=True)
    for heading in headings:
        add_row([heading])
    widths: dict[int, int] = {}
    for grid in grids:
        add_row([grid.caption], is_bold=True)
        if grid.header:
            add_row(grid.header, grid.align, is_bold=True, top=border_side, bottom=border_side)
        for index, row in enumerate(grid.rows):
            sides = {"bottom": border_side} if index == len(grid.rows) - 1 else {}
            add_row(row, grid.align, False, int(index in grid.indented), **sides)
        for index, width in enumerate(grid.measure_widths(), 1):
            widths[index] = max(widths.get(index, 0), min(width, MAX_UNWRAPPED_LENGTH))
    for note in notes:
        add_row([note])
    for index, width in widths.items():
        sheet.column_dimensions[sheet.cell(1, index).column_letter].width = width + COLUMN_PADDING
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()
