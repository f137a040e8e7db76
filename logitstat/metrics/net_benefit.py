"""The net benefit of decision curve analysis (Vickers and Elkin 2006, Medical Decision Making 26)."""

import numpy as np

from logitstat.metrics.ranking import ScoreCounts
from logitstat.utils.typing import Array


def compute_net_benefit(
    counts: ScoreCounts, thresholds: Array, event_rate: float | None = None
) -> tuple[Array, Array]:
    """Return the net benefit of treating the rows at or above each threshold, and that of treating all.

    `event_rate` replaces that of the rows, as a case-control sample requires.
    """
    cells = counts.confusion_counts
    if event_rate is None:
        total = cells.tp[-1] + cells.fp[-1]
        true_positives, false_positives = cells.tp / total, cells.fp / total
    else:
        true_positives, false_positives = counts.tpr * event_rate, counts.fpr * (1 - event_rate)
    indices = np.searchsorted(-counts.probabilities, -thresholds, "right")
    odds = thresholds / (1 - thresholds)
    return (
        true_positives[indices] - false_positives[indices] * odds,
        true_positives[-1] - false_positives[-1] * odds,
    )
