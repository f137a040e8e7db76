"""Measures of how well scores rank events above non-events. All are computed from one sort."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from logitstat.metrics.classification import ConfusionCounts, divide_counts
from logitstat.utils.typing import Array


@dataclass(frozen=True)
class ScoreCounts:
    """The weighted counts at each distinct score, in descending order. Each field is `(score_count,)`.

    A score is the log-odds where that is known, since probabilities round to 1, and otherwise the
    probability. Ties and weights are aggregated here, so no measure depends on the row order.
    """

    scores: Array
    probabilities: Array
    event_counts: Array
    nonevent_counts: Array

    @cached_property
    def thresholds(self) -> Array:
        """The probabilities, after an infinite threshold that predicts no events: `(score_count + 1,)`."""
        return np.concatenate([[np.inf], self.probabilities])

    @cached_property
    def confusion_counts(self) -> ConfusionCounts:
        """The confusion matrix at each of `thresholds`."""
        tp, fp = np.zeros((2, len(self.scores) + 1))
        np.cumsum(self.event_counts, out=tp[1:])
        np.cumsum(self.nonevent_counts, out=fp[1:])
        return ConfusionCounts(tp, fp, tp[-1] - tp, fp[-1] - fp)

    @cached_property
    def tpr(self) -> Array:
        return divide_counts(self.confusion_counts.tp, self.confusion_counts.tp[-1])

    @cached_property
    def fpr(self) -> Array:
        return divide_counts(self.confusion_counts.fp, self.confusion_counts.fp[-1])

    def merge_ties(self, keys: Array) -> ScoreCounts:
        """Merge consecutive entries whose `keys` are equal."""
        is_new_key = keys[1:] != keys[:-1]
        if is_new_key.all():
            return self
        starts = np.flatnonzero(np.concatenate([[True], is_new_key]))
        return ScoreCounts(
            self.scores[starts],
            self.probabilities[starts],
            np.add.reduceat(self.event_counts, starts),
            np.add.reduceat(self.nonevent_counts, starts),
        )


def count_scores(
    y: Array,
    probabilities: Array,
    weights: Array | None = None,
    trials: Array | None = None,
    log_odds: Array | None = None,
) -> ScoreCounts:
    """Aggregate 0/1 outcomes, or event counts out of `trials`, by score. Each array is `(row_count,)`."""
    scores = np.asarray(probabilities if log_odds is None else log_odds, dtype=np.float64)
    if weights is None and trials is None:
        scores, event_counts = _sort_descending(scores, y == 1)
        # The probabilities increase with the scores, so a separate sort puts them in the same order.
        probabilities = scores if log_odds is None else np.sort(probabilities)[::-1]
        counts = ScoreCounts(scores, probabilities, event_counts, 1 - event_counts)
    else:
        row_weights = 1.0 if weights is None else weights
        event_counts, nonevent_counts = row_weights * y, row_weights * ((1 if trials is None else trials) - y)
        order = np.argsort(scores)[::-1]
        order = order[(event_counts + nonevent_counts > 0)[order]]
        probabilities = probabilities[order] + 0.0  # converts -0.0 to 0.0
        counts = ScoreCounts(scores[order], probabilities, event_counts[order], nonevent_counts[order])
    return counts.merge_ties(counts.scores)


def compute_concordance(counts: ScoreCounts) -> Array:
    """Return the proportions of event/non-event pairs that are concordant, discordant and tied."""
    cells = counts.confusion_counts
    nonevent_counts = (cells.tn[1:], cells.fp[:-1], counts.nonevent_counts)
    pair_counts = np.array([counts.event_counts @ values for values in nonevent_counts])
    return divide_counts(pair_counts, pair_counts.sum())


def compute_auc(counts: ScoreCounts) -> float:
    """Count the events ranked above each non-event, and half of those tied with it."""
    cumulative_events = np.cumsum(counts.event_counts)
    events_above = cumulative_events - counts.event_counts / 2
    concordant = counts.nonevent_counts @ events_above
    discordant = counts.nonevent_counts @ (cumulative_events[-1] - events_above)
    return float(divide_counts(concordant, concordant + discordant))


def compute_ks(counts: ScoreCounts) -> float:
    """Return the Kolmogorov-Smirnov distance between the scores of events and of non-events."""
    differences = counts.tpr - counts.fpr
    return float(max(differences.max(), -differences.min()))


def compute_average_precision(counts: ScoreCounts) -> float:
    cells = counts.confusion_counts
    return float(divide_counts(counts.event_counts @ cells.compute_rate("precision")[1:], cells.tp[-1]))


def compute_one_vs_rest_log_odds(log_probabilities: Array) -> Array:
    """Convert log-probabilities to each class's log-odds against the rest: `(class_count, row_count)`."""
    # log1p(-p) is accurate for p <= 1/2, which holds for every class but the most probable one.
    is_most_probable = log_probabilities.argmax(axis=0) == np.arange(len(log_probabilities))[:, None]
    with np.errstate(all="ignore"):
        other_classes = np.where(is_most_probable, -np.inf, log_probabilities)
        return log_probabilities - np.where(
            is_most_probable, logsumexp(other_classes, axis=0), np.log1p(-np.exp(other_classes))
        )


def _sort_descending(scores: Array, is_event: Array) -> tuple[Array, Array]:
    """Return the sorted scores, and their outcomes as floats. This is several times faster than argsort."""
    is_negative = scores < 0
    if not is_negative.any():
        return _sort_by_magnitude(scores, is_event)
    (upper_scores, upper_outcomes), (lower_scores, lower_outcomes) = (
        _sort_by_magnitude(scores[indices], is_event[indices])
        for indices in (np.flatnonzero(~is_negative), np.flatnonzero(is_negative))
    )
    return (
        np.concatenate([upper_scores, -lower_scores[::-1]]),
        np.concatenate([upper_outcomes, lower_outcomes[::-1]]),
    )


def _sort_by_magnitude(scores: Array, is_event: Array) -> tuple[Array, Array]:
    # Without the sign bit, floats sort as their bit patterns do. The freed bit carries the outcome.
    keys = scores.view(np.uint64) << np.uint64(1)
    keys |= is_event
    keys.sort()
    keys = keys[::-1]
    return (keys >> np.uint64(1)).view(np.float64), (keys & np.uint64(1)).astype(np.float64)
