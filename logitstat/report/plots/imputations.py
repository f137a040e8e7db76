"""Drawing of the diagnostics of a multiple imputation: the chains, and the imputed distributions."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
lazy from matplotlib.axes import Axes

from logitstat.errors import DataError
from logitstat.report.plots.style import PALETTE, AxisData, escape_label, import_matplotlib, set_tick_labels
from logitstat.utils.typing import Array

PANEL_SIZE = (3.6, 2.3)  # inches
MAX_PANEL_COLUMNS = 3
MAX_CURVE_POINTS = 500  # quantiles that draw one cumulative distribution
OBSERVED_COLOR, IMPUTED_COLOR = PALETTE[:2]


def draw_traces(ax: Axes | Array | None, traces: Mapping[str, Array]) -> Array:
    """Each trace holds the means and the standard deviations, `(2, imputation_count, iteration_count)`."""
    axes = _resolve_panels(ax, 2 * len(traces), 2).reshape(-1, 2)
    for panels, (name, trace) in zip(axes, traces.items(), strict=True):
        for panel, title, values in zip(panels, ("Mean", "SD"), trace, strict=True):
            iterations = np.arange(1, values.shape[1] + 1)
            panel.set_prop_cycle(color=PALETTE)
            panel.plot(iterations, values.T, linewidth=0.8, marker="." if len(iterations) == 1 else "")
            panel.set(xlabel="Iteration", ylabel=escape_label(f"{title} of imputed {name}", 24))
            panel.locator_params(axis="x", integer=True)
    return axes


def draw_distributions(ax: Axes | Array | None, columns: Sequence[tuple[AxisData, Array]]) -> Array:
    """Each column has its observed values, and its imputed values, `(imputation_count, missing_count)`."""
    axes = _resolve_panels(ax, len(columns), min(len(columns), MAX_PANEL_COLUMNS))
    for panel, (observed, imputed) in zip(axes, columns, strict=True):
        (_draw_level_shares if observed.labels else _draw_cumulative_shares)(panel, observed, imputed)
        panel.set_xlabel(escape_label(observed.name))
    axes[0].legend(frameon=False, fontsize="small")
    return axes


def _draw_cumulative_shares(ax: Axes, observed: AxisData, imputed: Array) -> None:
    def draw_curve(values: Array, label: str, color: str, width: float, alpha: float) -> None:
        shares = np.linspace(0, 1, min(len(values), MAX_CURVE_POINTS) + 1)
        quantiles = np.quantile(values, shares, method="inverted_cdf")
        ax.step(quantiles, shares, where="post", label=label, color=color, linewidth=width, alpha=alpha)

    for index, values in enumerate(imputed):
        draw_curve(values, "" if index else "Each imputation", IMPUTED_COLOR, 0.7, 0.5)
    draw_curve(observed.values, "Observed", OBSERVED_COLOR, 2.0, 1.0)
    ax.set_ylabel("Cumulative proportion")


def _draw_level_shares(ax: Axes, observed: AxisData, imputed: Array) -> None:
    positions = np.arange(len(observed.labels))
    observed_shares, *imputed_shares = (
        np.bincount(codes, minlength=len(positions)) / len(codes) for codes in (observed.values, *imputed)
    )
    ax.bar(positions, observed_shares, color=OBSERVED_COLOR, alpha=0.5, label="Observed")
    x = np.add.outer(np.linspace(-0.25, 0.25, len(imputed)), positions)
    ax.plot(x.ravel(), np.ravel(imputed_shares), ".", color=IMPUTED_COLOR, label="Each imputation")
    set_tick_labels(ax, observed.labels, 30)
    ax.set_ylabel("Proportion")


def _resolve_panels(ax: Axes | Array | None, panel_count: int, column_count: int) -> Array:
    """Return `(panel_count,)` axes: those of `ax`, or those of a new figure."""
    if ax is not None:
        axes = np.ravel(np.asarray(ax, dtype=object))
        if len(axes) != panel_count or not all(
            isinstance(item, import_matplotlib("axes").Axes) for item in axes
        ):
            raise DataError(f"ax must be an array of {panel_count} matplotlib Axes, or None.")
        return axes
    row_count = math.ceil(panel_count / column_count)
    size = PANEL_SIZE[0] * column_count, PANEL_SIZE[1] * row_count
    figure = import_matplotlib("pyplot").figure(figsize=size, layout="constrained")
    return np.array([figure.add_subplot(row_count, column_count, index + 1) for index in range(panel_count)])
