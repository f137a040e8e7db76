"""Plain-text output, laid out by tabulate."""

import re
import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from logitstat.report.grid import MAX_UNWRAPPED_LENGTH, Grid

PAGE_WIDTH = 100  # characters
COLUMN_PADDING = 4  # characters that tabulate adds to a column
# tabulate strips whitespace from cells, so padding uses a blank character that is not whitespace.
_PADDING_CHARACTER = "\N{BRAILLE PATTERN BLANK}"
_INDENT = 2 * _PADDING_CHARACTER
_INTEGER_PART = re.compile(r"[<>+-]?[\d,]+|.*", re.DOTALL)


def render_text(title: str, headings: Sequence[str], grids: Sequence[Grid], notes: Sequence[str]) -> str:
    sections = [
        "\n".join(filter(None, [title, *headings])),
        *map(_render_grid, grids),
        "\n".join(_wrap_text(note, PAGE_WIDTH) for note in notes),
    ]
    return "\n\n".join(filter(None, sections))


def tabulate_cells(header: Sequence[str], rows: list[list[str]], align: str, table_format: str) -> str:
    alignments = ["left" if alignment == "l" else "right" for alignment in align]
    rows = rows or [[""] * len(align)]  # tabulate cannot apply colalign to an empty table
    return tabulate(rows, list(header), tablefmt=table_format, colalign=alignments, disable_numparse=True)


def _render_grid(grid: Grid) -> str:
    columns = [[row[index] for row in grid.rows] for index in range(len(grid.align))]
    # Names in the first column stay unwrapped, so that they can be searched for and copied.
    if prose_columns := [index for index in grid.find_prose_columns() if index]:
        prose_width = _compute_prose_width(grid, prose_columns)
        for index in prose_columns:
            columns[index] = [_wrap_text(cell, prose_width) for cell in columns[index]]
    level_width = _compute_prose_width(grid, [0]) if grid.indented else 0
    for index in grid.indented:  # the levels of a merged bin can be longer than a line
        text = _wrap_text(columns[0][index], level_width)
        columns[0][index] = _INDENT + text.replace("\n", "\n" + 2 * _INDENT)
    columns = [
        _align_decimal_points(column) if alignment == "d" else column
        for column, alignment in zip(columns, grid.align, strict=True)
    ]
    rows = [list(row) for row in zip(*columns, strict=True)]
    body = tabulate_cells(grid.header, rows, grid.align, "simple" if grid.header else "plain")
    lines = [line.rstrip() for line in body.replace(_PADDING_CHARACTER, " ").split("\n")]
    return "\n".join([grid.caption, *lines]).strip("\n")


def _compute_prose_width(grid: Grid, prose_columns: Sequence[int]) -> int:
    fixed_width = sum(
        width + COLUMN_PADDING
        for index, width in enumerate(grid.measure_widths())
        if index not in prose_columns
    )
    return max((PAGE_WIDTH - fixed_width) // len(prose_columns), MAX_UNWRAPPED_LENGTH)


def _align_decimal_points(cells: Sequence[str]) -> list[str]:
    """Pad each cell on the right, so that right alignment aligns the decimal points."""
    lengths = [len(_INTEGER_PART.sub("", cell, count=1)) for cell in cells]
    max_length = max(lengths, default=0)
    return [
        cell + _PADDING_CHARACTER * (max_length - length) for cell, length in zip(cells, lengths, strict=True)
    ]


def _wrap_text(text: str, width: int) -> str:
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(line) if len(line) > width else line for line in text.split("\n"))
