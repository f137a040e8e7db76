"""Document: headed sections of paragraphs, tables and figures, which save as Word or as one HTML file."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

lazy from matplotlib.axes import Axes

from logitstat.report.grid import Grid, escape_control_characters
from logitstat.report.plots.style import import_matplotlib
from logitstat.report.table import Table, resolve_extension
from logitstat.report.writers.document import (
    Element,
    Heading,
    Picture,
    TableContent,
    render_html_document,
    render_word_document,
)
from logitstat.utils.files import write_atomically
from logitstat.utils.typing import FilePath

PICTURE_SIZE = (5.2, 3.7)  # inches; two pictures fit on a page
PICTURE_RESOLUTION = 200  # dots per inch
RENDERERS = frozendict({".docx": render_word_document, ".html": render_html_document})

_NEGATIVE_SIGN = re.compile(r"(?<![^ (])-(?=\d)")

type Block = str | Table | Picture


class Section(NamedTuple):
    """A heading and its content. A string has one paragraph on each line."""

    heading: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """Tables and pictures are numbered in order of appearance. A section without blocks is omitted."""

    title: str
    sections: Sequence[Section]

    def save(self, path: FilePath) -> None:
        """Write a .docx or a self-contained .html file. If writing fails, an existing file is unchanged."""
        render = RENDERERS[validate_document_path(path)]
        write_atomically(path, render(escape_control_characters(self.title), list(self._list_elements())))

    def _list_elements(self) -> Iterator[Element]:
        counts: Counter[str] = Counter()

        def format_caption(kind: str, caption: str) -> str:
            counts[kind] += 1
            return escape_control_characters(f"{kind} {counts[kind]}. {caption}")

        for heading, blocks in self.sections:
            if blocks:
                yield Heading(escape_control_characters(heading))
            for block in blocks:
                if isinstance(block, Table):
                    grids = [*map(_typeset_grid, block.grids)]
                    numbered = replace(block, title=format_caption("Table", block.title), grids=grids)
                    yield TableContent(*numbered._escape_content())
                elif isinstance(block, Picture):
                    yield block._replace(caption=format_caption("Figure", block.caption))
                else:
                    text = _typeset_signs(escape_control_characters(block))
                    yield from filter(None, text.split("\n"))


def _typeset_signs(text: str) -> str:
    """Use the minus sign for negative numbers, because a line can break after a hyphen."""
    return _NEGATIVE_SIGN.sub("\N{MINUS SIGN}", text)


def _typeset_grid(grid: Grid) -> Grid:
    """Use minus signs in numeric columns, and keep "95% CI" and ", %" on one line in the header."""
    header = [re.sub(r"(?<=%) (?=CI\))|(?<=,) (?=%)", "\N{NO-BREAK SPACE}", text) for text in grid.header]
    rows = [
        [cell if align == "l" else _typeset_signs(cell) for cell, align in zip(row, grid.align, strict=True)]
        for row in grid.rows
    ]
    return replace(grid, header=header, rows=rows)


def validate_document_path(path: FilePath) -> str:
    """Return the extension of `path`. Call this before computing the content, to fail early."""
    return resolve_extension(path, RENDERERS)


def create_report_axes() -> Axes:
    """Return the axes of a new figure of `PICTURE_SIZE`, which pyplot does not manage."""
    return import_matplotlib("figure").Figure(PICTURE_SIZE, layout="constrained").subplots()


def render_picture(draw: Callable[[], Axes], caption: str) -> Picture:
    """Call `draw`, which creates a figure and returns its axes. The figure is rendered and then closed."""
    pyplot, buffer = import_matplotlib("pyplot"), io.BytesIO()
    with pyplot.ioff():
        figure = draw().get_figure(root=True)
        assert figure is not None
        try:
            figure.savefig(buffer, format="png", dpi=PICTURE_RESOLUTION)
        finally:
            pyplot.close(figure)
    return Picture(buffer.getvalue(), figure.get_figwidth(), figure.get_figheight(), caption)
