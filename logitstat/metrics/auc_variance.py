"""The variance of an AUC from placement values.

The placement of a row is the proportion of the other class that it is ranked correctly against, with ties
counted as 1/2. The mean placement in each class equals the AUC.

References: DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44, 837-845, for independent rows;
Obuchowski (1997), Biometrics 53, 567-578, for clustered rows. Under sampling weights, the variance is
that of the linearized AUC, whose influence values are the centered placements.
"""

import numpy as np

from logitstat.metrics.ranking import ScoreCounts
from logitstat.metrics.sampling_variance import SamplingUnits
from logitstat.utils.typing import Array


def compute_row_placements(counts: ScoreCounts, y: Array, scores: Array) -> Array:
    """Return the placement of each of the rows that `counts` aggregates, `(row_count,)`."""
    score_indices = len(counts.scores) - 1 - np.unique(scores, return_inverse=True)[1]
    event_placements, nonevent_placements = _compute_score_placements(counts)
    return np.where(y == 1, event_placements[score_indices], nonevent_placements[score_indices])


def compute_delong_variance(counts: ScoreCounts) -> float:
    """Return DeLong's variance, or NaN unless each class has two rows."""
    class_counts = (counts.event_counts, counts.nonevent_counts)
    return sum(map(_compute_variance_of_mean, _compute_score_placements(counts), class_counts, strict=True))


def compute_clustered_variance(y: Array, placements: Array, weights: Array | None, clusters: Array) -> float:
    """Return Obuchowski's variance, or NaN unless each class occurs in two clusters.

    `clusters` has consecutive codes. With one row in each cluster, this equals DeLong's variance.
    """
    cluster_count = clusters.max() + 1
    cell_indices = 2 * clusters + y.astype(np.intp)
    weights = np.ones(len(y)) if weights is None else weights
    counts, sums = (  # each is (cluster_count, 2), by class
        np.bincount(cell_indices, values, 2 * cluster_count).reshape(-1, 2)
        for values in (weights, weights * placements)
    )
    class_cluster_counts, class_counts = np.count_nonzero(counts, axis=0), counts.sum(axis=0)
    if class_cluster_counts.min() < 2:
        return np.nan
    deviations = (sums - counts * sums.sum(axis=0) / class_counts) / class_counts
    variances = (deviations**2).sum(axis=0) * class_cluster_counts / (class_cluster_counts - 1)
    covariance = deviations[:, 0] @ deviations[:, 1] * cluster_count / (cluster_count - 1)
    return max(float(variances.sum() + 2 * covariance), 0.0)  # rounding can make the sum negative


def compute_design_variance(y: Array, placements: Array, units: SamplingUnits) -> float:
    """Return the variance under sampling weights, or NaN unless each class occurs in two units."""
    is_event = y == 1
    if min(units.count_units(is_event), units.count_units(~is_event)) < 2:
        return np.nan
    class_indices = is_event.astype(np.intp)
    class_totals = np.bincount(class_indices, units.weights)
    influence = (placements - np.average(placements, weights=units.weights)) / class_totals[class_indices]
    return max(units.compute_sum_covariance(influence[None]).item(), 0.0)


def compute_placement_variance(
    y: Array, placements: Array, weights: Array | None, clusters: Array | None
) -> float:
    """Return the variance of an AUC from its placements, or of a difference of AUCs from theirs."""
    if clusters is not None:
        return compute_clustered_variance(y, placements, weights, clusters)
    weights = np.ones(len(y)) if weights is None else weights
    return sum(_compute_variance_of_mean(placements[mask], weights[mask]) for mask in (y == 1, y == 0))


def _compute_score_placements(counts: ScoreCounts) -> tuple[Array, Array]:
    """Return the placement of an event, and of a non-event, at each score."""
    return 1 - (counts.fpr[1:] + counts.fpr[:-1]) / 2, (counts.tpr[1:] + counts.tpr[:-1]) / 2


def _compute_variance_of_mean(values: Array, counts: Array) -> float:
    total = counts.sum()
    if total <= 1:
        return np.nan
    return float(counts @ (values - counts @ values / total) ** 2 / (total - 1) / total)
