"""Word and HTML output of a document with several tables and pictures."""

import base64
import io
from collections.abc import Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

lazy from docx.document import Document
lazy from docx.shared import Inches, Pt, RGBColor

from logitstat.report.grid import Grid
from logitstat.report.writers import html, word

MAX_PICTURE_SIZE = (6.5, 8.0)  # inches: the text width, and a page less its caption
STYLE_SHEET = """<style>
body { max-width: 56em; margin: 2em auto; padding: 0 1em; line-height: 1.4; font-size: 15px }
h2 { margin-top: 1.6em; break-after: avoid }
figure { margin: 1.6em 0; overflow-x: auto }
figcaption { font-weight: bold }
img { max-width: 100%; height: auto }
tr, figure { break-inside: avoid }
@media print { body { font-size: 11px; margin: 0 } }
</style>"""


class Heading(NamedTuple):
    text: str


class TableContent(NamedTuple):
    title: str
    headings: Sequence[str]
    grids: Sequence[Grid]
    notes: Sequence[str]


class Picture(NamedTuple):
    """A PNG image, with its size in inches."""

    content: bytes
    width: float
    height: float
    caption: str


type Element = Heading | TableContent | Picture | str


def render_html_document(title: str, elements: Sequence[Element]) -> bytes:
    lines = [STYLE_SHEET, f"<h1>{escape(title)}</h1>", *map(_render_html_element, elements)]
    return f"{html.render_page(title, '\n'.join(lines))}\n".encode()


def _render_html_element(element: Element) -> str:
    match element:
        case Heading(text):
            return f"<h2>{escape(text)}</h2>"
        case TableContent():
            return f"<figure>{html.render_fragment(*element)}</figure>"
        case Picture(content, width, _, caption):
            source = f"data:image/png;base64,{base64.b64encode(content).decode()}"
            image = f'<img src="{source}" alt="{escape(caption)}" style="width:{width:.2f}in">'
            return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
    return f"<p>{escape(element)}</p>"


def render_word_document(title: str, elements: Sequence[Element]) -> bytes:
    tables = [element for element in elements if isinstance(element, TableContent)]
    document = word.create_document([grid for table in tables for grid in table.grids])
    _add_heading(document, title, 1)
    for previous, element in pairwise([None, *elements]):
        match element:
            case Heading(text):
                _add_heading(document, text, 2)
            case TableContent():
                word.add_table(document, *element)
            case Picture():
                _add_picture(document, element)
            case str():
                layout = document.add_paragraph(element).paragraph_format
                layout.space_after, layout.keep_with_next = Pt(6), isinstance(previous, Heading)
    return word.encode_document(document)


def _add_heading(document: Document, text: str, level: int) -> None:
    paragraph = document.add_heading(level=level)
    paragraph.paragraph_format.space_after = Pt(4)
    font = paragraph.add_run(text).font
    font.name, font.color.rgb = word.FONT_NAME, RGBColor(0, 0, 0)


def _add_picture(document: Document, picture: Picture) -> None:
    scale = min(1, MAX_PICTURE_SIZE[0] / picture.width, MAX_PICTURE_SIZE[1] / picture.height)
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.keep_with_next, paragraph.paragraph_format.space_before = True, Pt(10)
    paragraph.add_run().add_picture(io.BytesIO(picture.content), Inches(scale * picture.width))
    caption = document.add_paragraph()
    caption.add_run(picture.caption).bold = True
    caption.paragraph_format.space_after = Pt(10)
