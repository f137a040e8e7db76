"""The decision curve, and the histogram under a smooth calibration curve."""

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from logitstat.report.plots.style import add_legend, escape_label, get_next_color
from logitstat.utils.typing import Array

THRESHOLD_COUNT = 99
MAX_THRESHOLD = 0.99  # the cost of a false positive is unbounded at 1
TAIL_SHARE = 0.01  # the default thresholds end where this share of the rows is still treated
NEGATIVE_BENEFIT_SHARE = 0.2  # of the event rate; the y axis shows this much net harm
TREAT_ALL, TREAT_NONE = "Treat all", "Treat none"

HISTOGRAM_ID = "logitstat-histogram"
HISTOGRAM_BIN_COUNT = 50
HISTOGRAM_HEIGHT = 0.16  # share of the height of the axes


def select_thresholds(ax: Axes, gains: pd.DataFrame) -> Array:
    """Return the thresholds of an earlier curve on the axes, or else thresholds that span the predictions.

    `gains` has a row for each distinct probability.
    """
    for line in ax.lines:
        if line.get_label() == TREAT_NONE:
            return np.asarray(line.get_xdata())
    high_probability = gains["threshold"].iloc[np.searchsorted(gains["share"], TAIL_SHARE)]
    event_rate = gains["events"].sum() / gains["rows"].sum()
    upper = min(max(high_probability, 2 * event_rate) or 1, MAX_THRESHOLD)
    return np.linspace(0, upper, THRESHOLD_COUNT + 1)


def draw_decision_curve(ax: Axes, table: pd.DataFrame, event_rate: float, label: str) -> None:
    """Draw the output of `compute_net_benefit`."""
    x, marker = table["threshold"], "o" if len(table) == 1 else ""
    ax.plot(x, table["net_benefit"], color=get_next_color(ax), marker=marker, label=escape_label(label))
    for line in ax.lines:  # the legend lists each strategy once, after the models
        if line.get_label() in (TREAT_ALL, TREAT_NONE):
            line.set_label("_nolegend_")
    for name, column, line_style in ((TREAT_ALL, "treat_all", "--"), (TREAT_NONE, "treat_none", "-")):
        ax.plot(x, table[column], line_style, color="0.45", linewidth=1, marker=marker, zorder=1, label=name)
    upper = 1.05 * max(ax.dataLim.ymax, event_rate) or 1
    if ax.dataLim.width:
        ax.set_xlim(*ax.dataLim.intervalx)
    ax.set_ylim(-NEGATIVE_BENEFIT_SHARE * upper, upper)
    add_legend(ax, "upper right")


def draw_histogram(ax: Axes, gains: pd.DataFrame) -> None:
    """Draw the distribution of the predictions of events upward, and that of non-events downward."""
    inset = ax.inset_axes((0, 0, 1, HISTOGRAM_HEIGHT), gid=HISTOGRAM_ID, sharex=ax)
    edges = np.linspace(0, min(ax.get_xlim()[1], 1), HISTOGRAM_BIN_COUNT + 1)
    class_counts = {"Events": gains["events"], "Non-events": gains["rows"] - gains["events"]}
    for (name, counts), sign, color in zip(class_counts.items(), (1, -1), ("0.3", "0.65"), strict=True):
        # Each class has its own scale, so that rare events remain visible.
        heights = np.histogram(gains["threshold"], edges, weights=counts)[0]
        inset.stairs(sign * heights / (heights.max() or 1), edges, fill=True, color=color, linewidth=0)
        inset.annotate(
            name,
            (0, (2 + sign) / 4),
            (-4, 0),
            xycoords="axes fraction",
            textcoords="offset points",
            ha="right",
            va="center",
            fontsize="x-small",
        )
    inset.set_ylim(-1.15, 1.15)
    inset.set_axis_off()


def reserve_histogram_space(ax: Axes) -> None:
    """If the axes have a histogram, extend the y axis downward by its height, without ticks there."""
    if any(inset.get_gid() == HISTOGRAM_ID for inset in ax.child_axes):
        lower, upper = ax.get_ylim()
        ax.set_yticks([tick for tick in ax.xaxis.get_majorticklocs() if 0 <= tick <= upper])
        ax.set_ylim(upper - (upper - lower) / (1 - HISTOGRAM_HEIGHT), upper)
