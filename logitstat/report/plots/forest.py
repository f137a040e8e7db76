"""The forest plot: the columns of a table on both sides of the axes that show its intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from logitstat.report.forest import NO_INTERVAL, Forest
from logitstat.report.plots.ratio_axis import set_ratio_axis
from logitstat.report.plots.style import (
    REFERENCE_LINE_STYLE,
    add_caption,
    escape_label,
    get_next_color,
    import_matplotlib,
    resolve_axes,
)
from logitstat.utils.typing import Array

POINTS_PER_INCH = 72
FONT_SIZE = "small"
COLUMN_GAP = 14  # points
INDENT = 9  # points
LABEL_WIDTH = 40  # characters on one line of a row label
HEADER_WIDTH = 18  # characters on one line of a column heading
AXES_WIDTH = 2.6  # inches
ROW_HEIGHT = 0.22  # inches
CAPTION_HEIGHT_PER_CHARACTER = 0.004  # inches, at about 35 characters on a line
MAX_FIGURE_HEIGHT = 100  # inches; taller figures exceed the renderer's pixel limit at print resolution


class _Row(NamedTuple):
    cells: Sequence[str]
    values: Sequence[float]
    is_indented: bool = False
    is_caption: bool = False


def draw_forest(forest: Forest, ax: Axes | None) -> Axes:
    """The row labels are the tick labels of the y axis, and the other cells are annotations."""
    rows = _list_rows(forest)
    header = [
        escape_label(text.replace("% CI", "%\N{NO-BREAK SPACE}CI"), HEADER_WIDTH)
        for text in forest.grids[0].header
    ]
    columns = [[escape_label(row.cells[index], LABEL_WIDTH) for row in rows] for index in range(len(header))]
    widths = {  # in points, for the columns that have content
        index: COLUMN_GAP + max(_measure_text(header[index], "bold"), *map(_measure_text, set(cells)))
        for index, cells in enumerate(columns)
        if index and any(cells)
    }
    label_width = max(
        _measure_text(text, "bold" if row.is_caption else "normal") + INDENT * row.is_indented
        for text, row in zip(columns[0], rows, strict=True)
    )
    heights = np.array([1 + 0.7 * label.count("\n") for label in columns[0]])
    caption = " ".join(forest.notes)
    width = AXES_WIDTH + (label_width + sum(widths.values()) + 2 * COLUMN_GAP) / POINTS_PER_INCH
    height = 1.25 + ROW_HEIGHT * heights.sum() + CAPTION_HEIGHT_PER_CHARACTER * len(caption)
    ax = resolve_axes(ax, (width, min(height, MAX_FIGURE_HEIGHT)), has_fixed_height=True)

    positions = np.cumsum(heights) - heights / 2
    _draw_intervals(ax, np.array([row.values for row in rows]).T, positions, forest.is_ratio)
    ax.set_ylim(heights.sum() + 0.2, -0.2)
    ax.set_xlabel(escape_label(forest.axis_label, 55), fontsize=FONT_SIZE)
    ax.spines[["left", "right", "top"]].set_visible(False)
    ax.set_yticks(positions, columns[0], ha="left", va="center")
    ax.tick_params(labelsize=FONT_SIZE)
    ax.tick_params("y", length=0)
    left_width = sum(width for index, width in widths.items() if index < forest.estimate_column) + COLUMN_GAP
    for label, row in zip(ax.get_yticklabels(), rows, strict=True):
        transform = ax.get_yaxis_text1_transform(left_width + label_width - INDENT * row.is_indented)[0]
        label.set(transform=transform, fontweight="bold" if row.is_caption else "normal")
    offsets = [-left_width, 0.0]  # of the last column's right edge, from the left and right spines
    for index, column_width in widths.items():
        side = int(index >= forest.estimate_column)
        offsets[side] += column_width
        _draw_column(ax, header[index], columns[index], positions, side, offsets[side])
    add_caption(ax, caption, inches=AXES_WIDTH + 1)
    return ax


def _list_rows(forest: Forest) -> list[_Row]:
    rows = []
    for grid, values in zip(forest.grids, forest.values, strict=True):
        if grid.caption:
            rows.append(_Row([grid.caption, *[""] * (len(grid.header) - 1)], NO_INTERVAL, is_caption=True))
        rows += [_Row(cells, values[index], index in grid.indented) for index, cells in enumerate(grid.rows)]
    return rows


def _measure_text(text: str, weight: str = "normal") -> float:
    """Return the width of the longest line, in points."""
    font = import_matplotlib("font_manager").FontProperties(size=FONT_SIZE, weight=weight)
    measure = import_matplotlib("textpath").text_to_path.get_text_width_height_descent
    return max((measure(line, font, False)[0] for line in text.split("\n") if line), default=0.0)


def _draw_column(
    ax: Axes, heading: str, cells: Sequence[str], positions: Array, side: int, offset: float
) -> None:
    """Write right-aligned cells that end `offset` points after the left (0) or right (1) spine."""
    style: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "fontsize": FONT_SIZE}
    ax.annotate(heading, (side, 1), (offset, 2), "axes fraction", va="bottom", fontweight="bold", **style)
    for text, y in zip(cells, positions, strict=True):
        if text:
            ax.annotate(text, (side, y), (offset, 0), ("axes fraction", "data"), va="center", **style)


def _draw_intervals(ax: Axes, values: Array, y: Array, is_ratio: bool) -> None:
    """Draw `values`, `(3, row_count)`. An estimate outside the x limits becomes an arrow at the edge."""
    if is_ratio:
        set_ratio_axis(ax, "x", values)
    else:
        finite_values = np.append(values[np.isfinite(values)], 0)
        margin = 0.08 * np.ptp(finite_values) or 1
        ax.set_xlim(finite_values.min() - margin, finite_values.max() + margin)
        ax.locator_params("x", nbins=5)
    (estimates, lower, upper), (left, right) = values, ax.get_xlim()
    style: dict[str, Any] = {"color": get_next_color(ax), "linestyle": "none", "markersize": 4.5}
    has_interval = ~(np.isnan(lower) | np.isnan(upper))
    starts, ends = values[1:, has_interval].clip(left, right)
    ax.hlines(y[has_interval], starts, ends, style["color"], linewidth=1.2)
    is_inside = (estimates > left) & (estimates < right)
    is_reference = ~has_interval & (estimates == int(is_ratio))
    ax.plot(estimates[is_inside & ~is_reference], y[is_inside & ~is_reference], marker="s", **style)
    if is_reference.any():
        ax.plot(estimates[is_reference], y[is_reference], marker="s", markerfacecolor="none", **style)
    for is_outside, limit, arrow in ((estimates <= left, left, "<"), (estimates >= right, right, ">")):
        if is_outside.any():
            ax.plot(np.full(is_outside.sum(), limit), y[is_outside], marker=arrow, clip_on=False, **style)
    ax.axvline(int(is_ratio), **REFERENCE_LINE_STYLE)
