"""A logarithmic axis for ratios, labeled with plain numbers."""

from typing import Literal

import numpy as np
lazy from matplotlib.axes import Axes

from logitstat.report.plots.style import import_matplotlib
from logitstat.utils.typing import Array

MAX_DISPLAYED_RATIO = 1e12  # a larger ratio, or reciprocal, would compress all other values
MAX_LINEAR_TICK_SPAN = 6  # a narrower axis contains too few multiples of 1, 2 and 5
TICK_MULTIPLES = frozendict({150: (1, 2, 5), 2000: (1, 3)})  # by span; a wider axis has only powers of ten


def set_ratio_axis(ax: Axes, name: Literal["x", "y"], ratios: Array) -> None:
    """Make the axis `name` logarithmic, with limits that include 1 and the finite `ratios`."""
    ticker, axis = import_matplotlib("ticker"), ax.xaxis if name == "x" else ax.yaxis
    is_displayed = (ratios > 1 / MAX_DISPLAYED_RATIO) & (ratios < MAX_DISPLAYED_RATIO)
    log_ratios = np.log(np.append(ratios[is_displayed], 1))
    margin = 0.08 * np.ptp(log_ratios) or 1
    lower, upper = np.exp([log_ratios.min() - margin, log_ratios.max() + margin])
    ax.set(**{f"{name}scale": "log", f"{name}lim": (lower, upper)})
    if upper < MAX_LINEAR_TICK_SPAN * lower:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:.10g}"))
    else:
        multiples = next((ticks for span, ticks in TICK_MULTIPLES.items() if upper < span * lower), (1,))
        axis.set_major_locator(ticker.LogLocator(subs=multiples, numticks=7))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:.4g}"))
    axis.set_minor_locator(ticker.NullLocator())
