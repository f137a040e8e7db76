"""Plots of coefficients: the penalty path and the cross-validation curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from logitstat.report.plots.style import (
    REFERENCE_LINE_STYLE,
    add_legend,
    escape_label,
    get_line_styles,
    get_next_color,
    resolve_axes,
)
from logitstat.utils.formatting import (
    format_significant,
)
from logitstat.utils.typing import Array

MAX_LABELED_PATHS = 10  # the number of colors in the palette


def draw_penalty_path(
    ax: Axes | None, strengths: Array, values: Array, names: Sequence[str], strength: float
) -> Axes:
    """Draw the coefficient `values`, `(strength_count, name_count)`, and label the largest."""
    ax = resolve_axes(ax, (8, 4.8) if len(names) > 5 else None)
    labeled, unlabeled = np.split(np.argsort(-np.abs(values).max(axis=0), kind="stable"), [MAX_LABELED_PATHS])
    for index, style in zip(labeled, get_line_styles(ax, len(labeled)), strict=True):
        ax.plot(strengths, values[:, index], label=escape_label(names[index], 30), **style)
    if len(unlabeled):
        lines = ax.plot(strengths, values[:, unlabeled], color="0.7", linewidth=0.7, zorder=1)
        lines[0].set_label(f"{len(unlabeled):,} smaller")
    _set_strength_axis(ax, "Coefficient per standard deviation", strength)
    return ax


def draw_validation_curve(ax: Axes | None, curve: Array, strength: float, loss_label: str) -> Axes:
    """`curve` is `(strength_count, 3)`: each strength, its mean loss, and the standard error."""
    ax = resolve_axes(ax)
    (strengths, loss, std_error), color = curve.T, get_next_color(ax)
    ax.plot(strengths, loss, color=color, marker="o", markersize=2.5)
    band_style: dict[str, Any] = {"color": color, "alpha": 0.2, "linewidth": 0}
    ax.fill_between(strengths, loss - std_error, loss + std_error, label="± 1 standard error", **band_style)
    _set_strength_axis(ax, loss_label, strength)
    return ax


def _set_strength_axis(ax: Axes, y_label: str, strength: float) -> None:
    ax.axvline(strength, label=f"Strength {format_significant(strength, 3)}", **REFERENCE_LINE_STYLE)
    ax.set(xscale="log", xlabel="Penalty strength", ylabel=y_label)
    add_legend(ax)
