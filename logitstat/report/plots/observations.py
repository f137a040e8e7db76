"""Plots of the observations, colored by class: scatter plots and the scatter matrix."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.typing import ColorType

from logitstat.errors import DataError
from logitstat.report.plots.style import (
    MARKERS,
    MAX_WRAPPED_TICKS,
    AxisData,
    add_caption,
    add_legend_above,
    escape_label,
    get_next_color,
    import_matplotlib,
    set_tick_labels,
    thin_scatter,
)
from logitstat.utils.typing import Array

PANEL_SAMPLE_SIZE = 1500  # more points would saturate one panel of a scatter matrix
HISTOGRAM_BIN_COUNT = 20
JITTER_WIDTH = 0.3  # in level spacings, so that adjacent levels do not overlap


def draw_scatter_matrix(
    ax: Axes | Array | None, variables: Sequence[AxisData], classes: AxisData, caption: str
) -> Axes | Array:
    """Draw each pair of `variables`, with histograms on the diagonal. Return `ax`, or the new panels."""
    size = len(variables)
    panels = _resolve_panels(ax, size)
    limits = [_compute_limits(variable) for variable in variables]
    colors = [get_next_color(panels[0, 0]) for _ in classes.labels or [""]]
    for (row, y), (column, x) in product(enumerate(variables), repeat=2):
        panel, is_bottom, is_left = panels[row, column], row == size - 1, column == 0
        if row == column:
            _draw_histograms(panel, x, classes, colors)
        else:
            draw_observations(panel, x, y, classes, colors, PANEL_SAMPLE_SIZE)
        label_axes(panel, x, y._replace(labels=()) if row == column else y, width=18, max_tick_characters=16)
        panel.tick_params(labelsize="x-small", labelbottom=is_bottom, labelleft=is_left)
        panel.set(
            xlabel=panel.get_xlabel() * is_bottom, ylabel=panel.get_ylabel() * is_left, xlim=limits[column]
        )
        if row != column:
            panel.set_ylim(limits[row])
        for axis, variable in ((panel.xaxis, x), (panel.yaxis, y)):
            if len(variable.labels) > MAX_WRAPPED_TICKS:
                axis.set_ticks([])
    if size > 1:  # the left panel of the first row is a histogram, so its y ticks go on the right
        panels[0, -1].tick_params(right=True, labelright=True)
    if classes.labels:
        entries, title = panels[0, 0].get_legend_handles_labels(), escape_label(classes.name)
        if isinstance(ax, Axes):
            add_legend_above(ax, *entries, title=title)
        else:
            panels[0, 0].figure.legend(
                *entries, loc="outside upper center", ncols=4, frameon=False, title=title
            )
    add_caption(panels[-1, size // 2], caption)
    return panels if ax is None else ax


def draw_observations(
    ax: Axes,
    x_axis: AxisData,
    y_axis: AxisData,
    classes: AxisData,
    colors: Sequence[ColorType],
    sample_size: int,
) -> None:
    """Draw a sample of the rows, with the most frequent class at the back. Levels are jittered."""
    indices, rng = thin_scatter(x_axis.values, y_axis.values, sample_size), np.random.default_rng(0)
    x, y = (
        axis.values[indices] + bool(axis.labels) * rng.uniform(-JITTER_WIDTH, JITTER_WIDTH, len(indices))
        for axis in (x_axis, y_axis)
    )
    marker_size = np.clip(1.5 * (sample_size / max(len(indices), 1)) ** 0.4, 3.2, 5)
    style: dict[str, Any] = {
        "linestyle": "none",
        "alpha": 0.65,
        "markersize": marker_size,
        "markeredgewidth": 0,
    }
    for index, (label, color) in enumerate(zip(classes.labels or [""], colors, strict=True)):
        is_member = classes.values[indices] == index
        style |= {
            "marker": MARKERS[index % len(MARKERS)],
            "zorder": 2.5 - is_member.sum() / (2 * len(indices) + 1),
        }
        ax.plot(x[is_member], y[is_member], color=color, label=escape_label(label, 24), **style)


def label_axes(
    ax: Axes, x_axis: AxisData, y_axis: AxisData, width: int = 45, max_tick_characters: int = 62
) -> None:
    """Set the axis labels, wrapped to `width` characters, and the tick labels of any levels."""
    ax.set(xlabel=escape_label(x_axis.name, width), ylabel=escape_label(y_axis.name, width))
    if x_axis.labels:
        set_tick_labels(ax, x_axis.labels, max_tick_characters)
        ax.set_xlim(_compute_limits(x_axis))
    if y_axis.labels:
        ax.set_yticks(range(len(y_axis.labels)), [*map(escape_label, y_axis.labels)])
        ax.set_ylim(_compute_limits(y_axis))


def _resolve_panels(ax: Axes | Array | None, size: int) -> Array:
    """Return a `(size, size)` array of axes: new ones, those in `ax`, or insets of a single `ax`."""
    pyplot = import_matplotlib("pyplot")
    if ax is None:
        inches = max(1 + 1.7 * size, 4)
        return pyplot.subplots(size, size, figsize=(inches, inches), layout="constrained", squeeze=False)[1]
    if isinstance(ax, Axes):
        ax.set_axis_off()
        ax = np.array(
            [
                ax.inset_axes((column / size, 1 - (row + 1) / size, 0.93 / size, 0.93 / size))
                for row, column in product(range(size), repeat=2)
            ]
        )
    if np.size(ax) != size**2 or not all(isinstance(panel, Axes) for panel in np.ravel(ax)):
        raise DataError(f"ax must be one matplotlib Axes, or a grid of {size} by {size}.")
    return np.reshape(ax, (size, size))


def _compute_limits(axis: AxisData) -> tuple[float, float]:
    if axis.labels:
        return -0.5, len(axis.labels) - 0.5
    minimum, maximum = float(np.nanmin(axis.values)), float(np.nanmax(axis.values))
    margin = 0.04 * (maximum - minimum) or 1
    return minimum - margin, maximum + margin


def _draw_histograms(ax: Axes, variable: AxisData, classes: AxisData, colors: Sequence[ColorType]) -> None:
    is_finite, limits = np.isfinite(variable.values), _compute_limits(variable)
    for index, (label, color) in enumerate(zip(classes.labels or [""], colors, strict=True)):
        values = variable.values[is_finite & (classes.values == index)]
        counts, edges = np.histogram(values, len(variable.labels) or HISTOGRAM_BIN_COUNT, limits)
        ax.stairs(counts, edges, color=color, linewidth=1.3, label=escape_label(label, 24))
    ax.set_yticks([])
