"""Plots of estimates against variables: effect curves with confidence bands, and decision regions."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from logitstat.report.plots.observations import draw_observations, label_axes
from logitstat.report.plots.ratio_axis import set_ratio_axis
from logitstat.report.plots.style import (
    LINE_STYLES,
    MARKERS,
    MAX_WRAPPED_TICKS,
    REFERENCE_LINE_STYLE,
    AxisData,
    add_legend,
    escape_label,
    estimate_legend_width,
    get_line_styles,
    get_next_color,
    resolve_axes,
)
from logitstat.utils.typing import Array

MAX_INSET_LEGEND_CURVES = 3  # with more curves, a legend inside the axes covers the data
MAX_FIGURE_SIZE = 60  # inches
REGION_SAMPLE_SIZE = 5000  # more points would hide the shading
TIE_TOLERANCE = 1e-12  # probability; classes this close are tied, and both regions are shaded
RUG_RESOLUTION = 2000  # distinct positions along the axis, which is more than its width in pixels


def draw_effect(
    ax: Axes | None,
    x_axis: AxisData,
    y_label: str,
    classes: Sequence[str],
    groups: Sequence[str],
    values: Array,
    legend_title: str,
) -> Axes:
    """Draw one curve for each class and group. Either sequence may be `[""]`.

    `values` is `(3, class_count, group_count, point_count)`: estimates, lower limits and upper limits.
    """
    labels = [escape_label(", ".join(filter(None, pair)), 30) for pair in product(classes, groups)]
    curve_count = len(labels)
    has_outside_legend = curve_count > MAX_INSET_LEGEND_CURVES
    ax = resolve_axes(ax, _compute_figure_size(x_axis, (), labels if has_outside_legend else ()))
    if len(classes) > 1 and 1 < len(groups) <= len(LINE_STYLES):
        pairs = product([get_next_color(ax) for _ in classes], LINE_STYLES[: len(groups)])
        styles = [{"color": color, "linestyle": line_style} for color, line_style in pairs]
    else:
        styles = get_line_styles(ax, curve_count)
    for index, (estimates, lower, upper) in enumerate(values.reshape(3, curve_count, -1).swapaxes(0, 1)):
        style: dict[str, Any] = styles[index] | {"label": labels[index]}
        if x_axis.labels:
            x = x_axis.values + (index - (curve_count - 1) / 2) * min(0.15, 0.7 / curve_count)
            style.update(linestyle="none", marker=MARKERS[index % len(MARKERS)])
            ax.plot(x, estimates, **style)
            ax.vlines(x, lower, upper, style["color"])
        else:
            ax.plot(x_axis.values, estimates, **style)
            opacity = max(0.2 / curve_count**0.5, 0.04)
            ax.fill_between(x_axis.values, lower, upper, color=style["color"], alpha=opacity, linewidth=0)
    label_axes(ax, x_axis, AxisData(y_label, np.empty(0)))
    add_legend(ax, None if has_outside_legend else "best", legend_title or None)
    return ax


def add_null_line(ax: Axes, values: Array, is_ratio: bool) -> None:
    """Mark the value of no effect. For ratios, also fit a logarithmic y axis to `values`."""
    if is_ratio:
        set_ratio_axis(ax, "y", values)
    ax.axhline(1 if is_ratio else 0, **REFERENCE_LINE_STYLE)


def add_rug(ax: Axes, values: Array) -> None:
    """Mark the observed `values` along the x axis, with one tick for those that would overlap."""
    values = values[np.isfinite(values)]
    cells = ((values - values.min()) / (np.ptp(values) or 1) * RUG_RESOLUTION).astype(np.intp)
    positions = values[np.unique(cells, return_index=True)[1]]
    color = ax.xaxis.label.get_color()
    ax.vlines(positions, 0, 0.025, color, transform=ax.get_xaxis_transform(), linewidth=0.5, alpha=0.5)


def draw_regions(
    ax: Axes | None, x_axis: AxisData, y_axis: AxisData, margins: Array, points: Array, classes: AxisData
) -> Axes:
    """Shade the region where each class is predicted, under the observations.

    Parameters
    ----------
    margins : (class_count, y_count, x_count)
        Nonnegative where the class is predicted.
    points : (2, row_count)
        The coordinates of the observations.
    """
    legend_labels = [escape_label(label, 24) for label in classes.labels]
    ax = resolve_axes(ax, _compute_figure_size(x_axis, y_axis.labels, legend_labels))
    colors, boundary_color = [get_next_color(ax) for _ in classes.labels], ax.xaxis.label.get_color()
    for margin, color in zip(np.ma.masked_invalid(margins), colors, strict=True):
        if (margin >= 0).any():
            ax.contourf(x_axis.values, y_axis.values, margin, [-TIE_TOLERANCE, 2], colors=[color], alpha=0.16)
        if (margin < 0).any() and (margin > 0).any():
            ax.contour(
                x_axis.values, y_axis.values, margin, [0], colors=[boundary_color], linewidths=1, zorder=3
            )
    x, y = x_axis._replace(values=points[0]), y_axis._replace(values=points[1])
    draw_observations(ax, x, y, classes, colors, REGION_SAMPLE_SIZE)
    ax.use_sticky_edges = False  # otherwise the outermost markers are clipped
    ax.margins(0.01)
    label_axes(ax, x_axis, y_axis)
    add_legend(ax, None, classes.name)
    for handle in getattr(ax.get_legend(), "legend_handles", []):
        handle.set(alpha=1, markersize=6)
    return ax


def _compute_figure_size(
    x_axis: AxisData, y_tick_labels: Sequence[str], legend_labels: Sequence[str]
) -> tuple[float, float]:
    """Return the width and height in inches that the tick labels and an outside legend need."""
    rotated_length = max(map(len, x_axis.labels)) if len(x_axis.labels) > MAX_WRAPPED_TICKS else 0
    y_tick_width = 0.06 * min(max(map(len, y_tick_labels), default=0), 40)
    width = max(5.6, 1.5 + 0.2 * len(x_axis.labels)) + estimate_legend_width(legend_labels) + y_tick_width
    height = max(3.5 + 0.07 * rotated_length, 1.5 + 0.22 * len(y_tick_labels))
    return min(width, MAX_FIGURE_SIZE), min(height, MAX_FIGURE_SIZE)
