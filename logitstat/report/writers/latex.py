"""LaTeX output, which requires only the booktabs package."""

from collections.abc import Sequence

from logitstat.report.grid import Grid
from logitstat.report.writers.latex_text import escape_latex, find_unsupported_characters
from logitstat.utils.formatting import format_list

LINE_WIDTH = 345  # points, in the standard article class
ROWS_PER_PAGE = 40
GRID_OVERHEAD_ROWS = 3  # the height of a grid's header and rules
COLUMN_GAP = 8  # points
MIN_PROSE_CHARACTERS = 32  # the narrowest readable wrapped column
MIN_PROSE_FRACTION = 0.2  # the same limit, as a fraction of the line
# The mean character width in points of each font size, from the largest.
CHARACTER_WIDTHS = frozendict({r"\small": 4.7, r"\footnotesize": 4.3, r"\scriptsize": 4.0, r"\tiny": 3.4})


def render_latex(title: str, headings: Sequence[str], grids: Sequence[Grid], notes: Sequence[str]) -> str:
    """Return one `table` float for each page, because a float cannot break across pages."""
    caption = [rf"\caption{{{escape_latex(title)}}}", r"\smallskip"] if title else []
    pages, used_rows = [[*caption, r"\raggedright\small", *map(_render_paragraph, headings)]], 0
    for grid in grids:
        for start in range(0, len(grid.rows) or 1, ROWS_PER_PAGE):
            height = min(len(grid.rows) - start, ROWS_PER_PAGE) + GRID_OVERHEAD_ROWS
            if used_rows and used_rows + height > ROWS_PER_PAGE + GRID_OVERHEAD_ROWS:
                pages.append([r"\raggedright\small\emph{Continued}\par"])
                used_rows = 0
            if grid.caption:
                pages[-1].append(rf"\medskip\textbf{{{escape_latex(grid.caption)}}}\par")
            pages[-1].append(_render_tabular(grid, start))
            used_rows += height
    pages[-1] += [r"\footnotesize", *map(_render_paragraph, notes)]
    floats = ("\n".join([r"\begin{table}[htbp]", *page, r"\end{table}"]) for page in pages)
    source = "\n\\clearpage\n".join(floats)
    if characters := format_list(find_unsupported_characters(source), quote=False):
        return f"% Compile with XeLaTeX or LuaLaTeX, and select a font that has: {characters}\n{source}"
    return source


def _render_paragraph(text: str) -> str:
    return escape_latex(text) + r"\par"


def _compute_prose_fraction(grid: Grid) -> float:
    """Return the width of each wrapped column as a fraction of the line, at the largest size that fits."""
    widths, prose_columns = grid.measure_widths(), grid.find_prose_columns()
    fixed_characters = sum(width for index, width in enumerate(widths) if index not in prose_columns)
    available_width = LINE_WIDTH - COLUMN_GAP * (len(widths) - 1)
    min_characters = fixed_characters + MIN_PROSE_CHARACTERS * len(prose_columns)
    character_width = max(
        (width for width in CHARACTER_WIDTHS.values() if min_characters * width <= available_width),
        default=min(CHARACTER_WIDTHS.values()),
    )
    remaining_fraction = (available_width - fixed_characters * character_width) / LINE_WIDTH
    return max(remaining_fraction / max(len(prose_columns), 1), MIN_PROSE_FRACTION)


def _render_tabular(grid: Grid, start: int) -> str:
    """Return one page of `grid`, from the row at index `start`."""
    prose_columns, prose_fraction = grid.find_prose_columns(), _compute_prose_fraction(grid)

    def render_cell(column_index: int, text: str) -> str:
        if column_index in prose_columns:
            content = rf"\raggedright\strut {escape_latex(text)}\strut"
            return rf"\parbox[t]{{{prose_fraction:.2f}\linewidth}}{{{content}}}"
        lines = escape_latex(text, r"\\{}")
        return rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{lines}\end{{tabular}}" if "\n" in text else lines

    def render_row(cells: Sequence[str], is_indented: bool = False) -> str:
        line = (r"\quad " if is_indented else "") + " & ".join(
            render_cell(*cell) for cell in enumerate(cells)
        )
        # The preceding \\ or rule would parse a leading [ or * as its argument.
        return ("{}" if line.lstrip().startswith(("[", "*")) else "") + line + r" \\"

    page_rows = enumerate(grid.rows[start : start + ROWS_PER_PAGE], start)
    rows = [render_row(cells, index in grid.indented) for index, cells in page_rows]
    if grid.header:
        rows = [r"\toprule", render_row(grid.header), r"\midrule", *rows, r"\bottomrule"]
    # TeX measures each font size against the actual line. With graphicx, it then scales any overflow.
    largest_size, *smaller_sizes = CHARACTER_WIDTHS
    return "\n".join(
        [
            rf"\def\cells{{\setlength{{\tabcolsep}}{{{COLUMN_GAP // 2}pt}}\ignorespaces",
            rf"\begin{{tabular}}{{@{{}}{grid.align.replace('d', 'r')}@{{}}}}",
            *rows,
            r"\end{tabular}}",
            rf"\sbox0{{{largest_size}\cells}}",
            *(rf"\ifdim\wd0>\linewidth\sbox0{{{size}\cells}}\fi" for size in smaller_sizes),
            r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi",
            r"\smallskip{\centering\leavevmode\usebox0\par}\smallskip",
        ]
    )
