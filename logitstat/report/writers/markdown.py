"""Markdown output with pipe tables."""

import re
from collections.abc import Sequence

from logitstat.report.grid import Grid
from logitstat.report.writers.text import tabulate_cells

# Only active markup is escaped, so that `g[T.b]` and `<0.001` stay readable in the source.
_INLINE_MARKUP = re.compile(r"[\\`*|$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]|\[(?=\^)")
_ENTITY_MARKUP = re.compile(r"<(?=[^\d\s=]|\S*@)|&(?=#?\w+;)|(?<! )~|~(?! )")
_BLOCK_MARKUP = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+#>\[]))")
_ENTITIES = frozendict({"<": "&lt;", "&": "&amp;", "~": "&#126;"})


def render_markdown(title: str, headings: Sequence[str], grids: Sequence[Grid], notes: Sequence[str]) -> str:
    blocks = [_render_bold(title), *map(_render_paragraph, headings)]
    for grid in grids:
        rows = [[*map(_escape_text, row)] for row in grid.rows]
        for index in grid.indented:
            rows[index][0] = "&emsp;" + rows[index][0]
        header = [*map(_escape_text, grid.header)] or [""] * len(grid.align)
        blocks += [_render_bold(grid.caption), tabulate_cells(header, rows, grid.align, "pipe")]
    return "\n\n".join(filter(None, [*blocks, *map(_render_paragraph, notes)]))


def _escape_text(text: str) -> str:
    text = _ENTITY_MARKUP.sub(lambda match: _ENTITIES[match[0]], text)
    return _INLINE_MARKUP.sub(r"\\\g<0>", text).replace("\n", "<br>")


def _render_paragraph(text: str) -> str:
    return _BLOCK_MARKUP.sub(r"\1\\", _escape_text(text.strip()))


def _render_bold(text: str) -> str:
    return f"**{_escape_text(text.strip())}**" if text.strip() else ""
