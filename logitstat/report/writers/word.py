"""Word output, with the borders that journals use: above the table, under the header, and below."""

import io
from collections.abc import Sequence
from dataclasses import replace

lazy from docx.document import Document
lazy from docx.enum.section import WD_ORIENT
lazy from docx.enum.style import WD_STYLE_TYPE
lazy from docx.enum.text import WD_ALIGN_PARAGRAPH
lazy from docx.oxml import OxmlElement, parse_xml
lazy from docx.shared import Pt

from logitstat.report.grid import MAX_UNWRAPPED_LENGTH, Grid
from logitstat.utils.imports import import_optional

FONT_NAME = "Times New Roman"
FONT_SIZES = (10, 9, 8)  # points; a table uses the largest at which it fits
CHARACTER_WIDTH = 0.48  # font sizes; a digit is 0.5, and spaces and punctuation are narrower
CELL_PADDING = 13  # points
PAGE_MARGIN = 72  # points
MAX_UNSPLIT_ROWS = 32  # a table with no more rows fits on one page, and is kept there
_BORDER_ATTRIBUTES = 'w:val="single" w:color="auto" w:space="0" w:sz'
_TABLE_STYLE = f"""
<w:style xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"
         w:type="table" w:customStyle="1" w:styleId="Journal">
  <w:name w:val="Journal"/>
  <w:basedOn w:val="TableNormal"/>
  <w:tblPr>
    <w:tblBorders><w:top {_BORDER_ATTRIBUTES}="8"/><w:bottom {_BORDER_ATTRIBUTES}="8"/></w:tblBorders>
  </w:tblPr>
  <w:tblStylePr w:type="firstRow">
    <w:tcPr><w:tcBorders><w:bottom {_BORDER_ATTRIBUTES}="4"/></w:tcBorders></w:tcPr>
  </w:tblStylePr>
</w:style>"""


def render_word(title: str, headings: Sequence[str], grids: Sequence[Grid], notes: Sequence[str]) -> bytes:
    """Return the content of a .docx file with one table."""
    document = create_document(grids)
    add_table(document, title, headings, grids, notes)
    return encode_document(document)


def create_document(grids: Sequence[Grid]) -> Document:
    """Return an empty document, which has landscape pages if any of `grids` requires them."""
    document: Document = import_optional("docx").Document()
    document.core_properties.author = document.core_properties.comments = ""
    document.styles.element.append(parse_xml(_TABLE_STYLE))
    style = document.styles["Normal"]
    style.font.name, style.font.size = FONT_NAME, Pt(FONT_SIZES[0])
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1.5)
    style.paragraph_format.line_spacing = 1
    for font_size in FONT_SIZES:
        cell_style = document.styles.add_style(f"Table Text {font_size}", WD_STYLE_TYPE.PARAGRAPH)
        cell_style.base_style, cell_style.font.size = style, Pt(font_size)

    page = document.sections[0]
    page.left_margin = page.right_margin = Pt(PAGE_MARGIN)
    if any(sum(_compute_column_widths(grid, FONT_SIZES[-1])) > _get_text_width(document) for grid in grids):
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    return document


def encode_document(document: Document) -> bytes:
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def add_table(
    document: Document, title: str, headings: Sequence[str], grids: Sequence[Grid], notes: Sequence[str]
) -> None:
    paragraph = document.add_paragraph()
    paragraph.add_run(title).bold = paragraph.paragraph_format.keep_with_next = True
    paragraph.paragraph_format.space_before = Pt(10)
    for heading in headings:
        document.add_paragraph(heading).paragraph_format.keep_with_next = True
    for index, grid in enumerate(grids):
        if index or grid.caption:  # Word merges tables that no paragraph separates
            caption = document.add_paragraph()
            caption.add_run(grid.caption).bold = caption.paragraph_format.keep_with_next = True
            caption.paragraph_format.space_before = Pt(8 if grid.caption else 0)
        _add_grid(document, grid)
    for note in notes:
        document.add_paragraph().add_run(note).font.size = Pt(FONT_SIZES[1])


def _get_text_width(document: Document) -> float:
    """Return the width between the margins, in points."""
    return (document.sections[0].page_width or Pt(0)).pt - 2 * PAGE_MARGIN


def _compute_column_widths(grid: Grid, font_size: float) -> list[float]:
    """Return each column's minimum width in points, at which only headings and prose are wrapped."""
    longest_words = [max(text.split(), key=len, default="") + " " for text in grid.header]
    lengths = replace(grid, header=longest_words).measure_widths()
    widths = [
        CHARACTER_WIDTH * font_size * min(length, MAX_UNWRAPPED_LENGTH) + CELL_PADDING for length in lengths
    ]
    widths[0] += CELL_PADDING * bool(grid.indented)
    return widths


def _fit_columns(grid: Grid, available_width: float) -> tuple[float, list[float]]:
    """Return the font size and the column widths. Prose columns, or else all, share the unused width."""
    for font_size in FONT_SIZES:
        if sum(widths := _compute_column_widths(grid, font_size)) <= available_width:
            break
    unused_width, columns = available_width - sum(widths), grid.find_prose_columns() or range(len(widths))
    if unused_width < 0:
        return font_size, [width * available_width / sum(widths) for width in widths]
    for index in columns if grid.header else ():
        widths[index] += unused_width / len(columns)
    return font_size, widths


def _add_grid(document: Document, grid: Grid) -> None:
    table = document.add_table(0, len(grid.align), "Journal" if grid.header else None)
    table.autofit = False
    font_size, widths = _fit_columns(grid, _get_text_width(document))
    style_id = document.styles[f"Table Text {font_size}"].style_id
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt(width)
    rows = [grid.header, *grid.rows] if grid.header else grid.rows
    for row_index, texts in enumerate(rows, -1 if grid.header else 0):
        for column_index, (cell, text) in enumerate(zip(table.add_row().cells, texts, strict=True)):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style_id  # the public setter searches all styles for each cell
            paragraph.add_run(text).bold = row_index < 0
            paragraph.paragraph_format.keep_with_next = row_index < 0 or len(rows) <= MAX_UNSPLIT_ROWS
            if grid.align[column_index] != "l":
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if column_index == 0 and row_index in grid.indented:
                paragraph.paragraph_format.left_indent = Pt(CELL_PADDING)
    if grid.header:  # repeat the header on each page
        header_row = document.element.xpath("(//w:tbl)[last()]/w:tr[1]")[0]
        header_row.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
