"""HTML output. Styles are inline and set no color, so that the output suits light and dark themes."""

from collections.abc import Iterable, Sequence
from html import escape

from logitstat.report.grid import Grid

BORDER = "1px solid currentColor"


def render_fragment(title: str, headings: Sequence[str], grids: Sequence[Grid], notes: Sequence[str]) -> str:
    return _render_container(
        [
            _render_paragraph(title, "font-weight:bold"),
            *map(_render_paragraph, headings),
            *map(_render_grid, grids),
            *(_render_paragraph(note, "font-size:0.9em") for note in notes),
        ]
    )


def render_paragraphs(texts: Iterable[str]) -> str:
    return _render_container(_render_paragraph(text, "margin-bottom:0.6em") for text in texts)


def render_page(title: str, body: str) -> str:
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<head><meta charset="utf-8"><title>{escape(title)}</title>'
        f'</head>\n<body style="font-family:sans-serif">\n{body}\n</body>\n</html>'
    )


def _render_container(elements: Iterable[str]) -> str:
    # These classes stop MathJax 2 and 3 from typesetting "$5 to $10" as a formula.
    opening_tag = '<div class="logitstat tex2jax_ignore mathjax_ignore">'
    return "\n".join([opening_tag, *filter(None, elements), "</div>"])


def _escape_text(text: str) -> str:
    return escape(text, quote=False).replace("\n", "<br>")


def _render_paragraph(text: str, style: str = "") -> str:
    if not text:
        return ""
    return f'<p style="margin:0.2em 0;max-width:60em;white-space:pre-wrap;{style}">{_escape_text(text)}</p>'


def _render_grid(grid: Grid) -> str:
    prose_columns = grid.find_prose_columns()
    styles = [
        f"padding:0.25em 0.7em;vertical-align:top;text-align:{'left' if alignment == 'l' else 'right'};"
        + (
            "white-space:pre-wrap;min-width:18em;max-width:40em"
            if index in prose_columns
            else "white-space:pre"
        )
        for index, alignment in enumerate(grid.align)
    ]

    def render_row(tag: str, cells: Sequence[str], is_indented: bool = False) -> str:
        row_styles = [styles[0] + (";padding-left:2em" if is_indented else ""), *styles[1:]]
        elements = (
            f'<{tag} style="{style}">{_escape_text(cell)}</{tag}>'
            for cell, style in zip(cells, row_styles, strict=True)
        )
        return f"<tr>{''.join(elements)}</tr>"

    borders = f"border-top:{BORDER};border-bottom:{BORDER}" if grid.header else ""
    lines = [
        '<table style="border-collapse:collapse;table-layout:auto;margin:0.7em 0;color:inherit;'
        f'font-variant-numeric:tabular-nums;{borders}">'
    ]
    if grid.caption:
        caption_style = "caption-side:top;text-align:left;font-weight:bold;color:inherit;padding:0.25em 0"
        lines.append(f'<caption style="{caption_style}">{_escape_text(grid.caption)}</caption>')
    if grid.header:
        lines.append(f'<thead style="border-bottom:{BORDER}">{render_row("th", grid.header)}</thead>')
    rows = (render_row("td", cells, index in grid.indented) for index, cells in enumerate(grid.rows))
    return "\n".join([*lines, "<tbody>", *rows, "</tbody>", "</table>"])
