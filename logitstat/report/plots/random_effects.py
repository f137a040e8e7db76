"""The caterpillar plot of conditional modes."""

from collections.abc import Sequence

import numpy as np
lazy from matplotlib.axes import Axes

from logitstat.report.plots.style import (
    REFERENCE_LINE_STYLE,
    add_caption,
    escape_label,
    get_next_color,
    resolve_axes,
)
from logitstat.utils.typing import Array

MAX_LABELED_LEVELS = 40  # more labels overlap
MAX_DRAWN_LEVELS = 2_000  # this exceeds the height of the axes in pixels


def draw_caterpillar(
    ax: Axes | None,
    labels: Sequence[str],
    modes: Array,
    half_widths: Array,
    axis_labels: tuple[str, str],
    caption: str,
) -> Axes:
    """Draw the intervals in order of their modes. `axis_labels` names the effect and the grouping."""
    is_labeled = len(modes) <= MAX_LABELED_LEVELS
    ax = resolve_axes(ax, (6.0, max(1.6 + 0.18 * len(modes), 3.0) if is_labeled else 5.0))
    ranks = np.unique(np.linspace(0, len(modes) - 1, MAX_DRAWN_LEVELS).round().astype(int))
    order, color = np.argsort(modes, kind="stable")[ranks], get_next_color(ax)
    centers, half_widths = modes[order], half_widths[order]
    line_width, opacity = (1.2, 1.0) if is_labeled else (0.6, 0.4)
    ax.hlines(
        ranks + 1,
        centers - half_widths,
        centers + half_widths,
        color=color,
        linewidth=line_width,
        alpha=opacity,
    )
    ax.plot(centers, ranks + 1, "o", color=color, markersize=4 if is_labeled else 2)
    ax.axvline(0, **REFERENCE_LINE_STYLE)
    if is_labeled:
        ax.set_yticks(ranks + 1, [escape_label(labels[index]) for index in order])
    effect_label, group_label = axis_labels
    ax.set(
        xlabel=escape_label(effect_label, 60),
        ylabel=escape_label(group_label if is_labeled else f"Rank of {group_label}"),
    )
    add_caption(ax, caption)
    return ax
