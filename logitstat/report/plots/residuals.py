"""Residual plots."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from logitstat.report.plots.style import (
    MARKERS,
    REFERENCE_LINE_STYLE,
    add_caption,
    add_legend,
    escape_label,
    get_next_color,
    resolve_axes,
    thin_curve,
    thin_scatter,
)
from logitstat.utils.typing import Array

POINT_STYLE: frozendict[str, Any] = frozendict(linestyle="none", marker="o", markersize=4, markeredgewidth=0)


def draw_residuals(
    ax: Axes | None, means: Array, residuals: Array, trend: Array, x_label: str, y_label: str
) -> Axes:
    """Draw each row's residual against its fitted mean. `trend` is `(2, bin_count)`, their bin averages."""
    ax, indices = resolve_axes(ax), thin_scatter(means, residuals)
    ax.plot(means[indices], residuals[indices], color=get_next_color(ax), alpha=0.6, **POINT_STYLE)
    ax.plot(*trend, color=get_next_color(ax), label="Mean in each bin")
    ax.axhline(0, **REFERENCE_LINE_STYLE)
    ax.set(xlabel=escape_label(x_label, 60), ylabel=y_label)
    add_legend(ax)
    return ax


def draw_binned_residuals(ax: Axes | None, bins_by_class: Mapping[str, Array], x_label: str) -> Axes:
    """Each array is `(3, bin_count)`: the mean prediction, the mean residual and its standard error."""
    ax = resolve_axes(ax, (8, 4.8) if len(bins_by_class) > 6 else None)
    for index, (label, (means, residuals, std_error)) in enumerate(bins_by_class.items()):
        style = {**POINT_STYLE, "color": get_next_color(ax), "marker": MARKERS[index % len(MARKERS)]}
        ax.plot(means, residuals, label=escape_label(label, 24), **style)
        opacity = 0.18 / len(bins_by_class)
        ax.fill_between(means, -2 * std_error, 2 * std_error, color="0.5", alpha=opacity, linewidth=0)
    ax.axhline(0, **REFERENCE_LINE_STYLE)
    ax.set(xlabel=escape_label(x_label, 60), ylabel="Mean residual in each bin")
    if np.isfinite(std_error).any():
        add_caption(ax, "Under a correctly specified model, about 95% of bins lie in the band.")
    add_legend(ax)
    return ax


def draw_quantiles(ax: Axes | None, expected: Array, observed: Array, y_label: str) -> Axes:
    ax, indices = resolve_axes(ax), thin_curve(expected, observed)
    ax.plot(expected[indices], observed[indices], color=get_next_color(ax), **POINT_STYLE)
    ax.axline((0, 0), slope=1, **REFERENCE_LINE_STYLE)
    ax.set(xlabel="Normal quantile", ylabel=y_label)
    return ax


def draw_influence(ax: Axes | None, influence: pd.DataFrame, label_count: int, outcome_note: str) -> Axes:
    """Draw residuals against leverage, and label the `label_count` rows of largest Cook's distance."""
    ax = resolve_axes(ax)
    leverage, residuals = influence["leverage"].to_numpy(), influence["std_resid"].to_numpy()
    distances = np.nan_to_num(influence["cooks_d"].to_numpy())
    labeled = np.argpartition(-distances, min(label_count, len(distances) - 1))[:label_count]
    labeled = labeled[distances[labeled] > 0]
    indices = np.union1d(thin_scatter(leverage, residuals), labeled)
    areas = 6 + 200 * distances[indices] / (distances.max() or 1)
    ax.scatter(
        leverage[indices], residuals[indices], areas, color=get_next_color(ax), alpha=0.55, linewidths=0
    )
    for index, label in zip(labeled, influence.index[labeled].tolist(), strict=True):
        alignment, offset = ("right", -9) if leverage[index] > leverage.max() / 2 else ("left", 9)
        style: dict[str, Any] = {"textcoords": "offset points", "ha": alignment, "va": "center"}
        point = (leverage[index], residuals[index])
        ax.annotate(escape_label(label), point, (offset, 0), fontsize="small", **style)
    ax.axhline(0, **REFERENCE_LINE_STYLE)
    ax.set(xlabel="Leverage", ylabel="Standardized residual")
    omitted_count = int(np.isnan(residuals).sum())
    add_caption(
        ax,
        outcome_note,
        f"Area shows Cook's distance (maximum {distances.max():.2g}). Labels are row indices.",
        f"Rows omitted because their leverage is 1: {omitted_count:,}." if omitted_count else "",
    )
    return ax
