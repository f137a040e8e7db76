"""SampleSummary: the counts and likelihood constants of the rows that a fit used."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from logitstat.dataset.statistics import DataStatistics
from logitstat.errors import DataError
from logitstat.formula.outcome import Outcome
from logitstat.frames.columns import Column
from logitstat.utils.formatting import format_count
from logitstat.utils.typing import Array


@dataclass(frozen=True)
class SampleSummary:
    """Counts of the rows used, and of the rows dropped.

    `class_counts` has the observations (or trials) of each class, and `outcome_totals` their weight. For a
    numeric outcome, `outcome_totals` has the sum of the weights and of the weighted outcome.
    `saturated_loglik` and `log_binomial_sum` are the constants of the deviance and of the log-likelihood.
    `dropped_nobs` counts the dropped rows with their frequency weights; a version 1 file lacks it.
    `outside_count` is the number of rows outside the subpopulation, which no other row count includes.
    """

    row_count: int
    nobs: float
    dropped_count: int
    zero_weight_count: int
    missing_counts: dict[str, int]
    class_counts: tuple[float, ...]
    outcome_totals: tuple[float, ...]
    mean_offset: float
    weight_scale: float
    saturated_loglik: float
    log_binomial_sum: float
    notes: tuple[str, ...] = ()
    dropped_nobs: float | None = None
    outside_count: int = 0

    @property
    def input_nobs(self) -> float:
        """The number of observations before any row was dropped."""
        if self.dropped_nobs is None:
            return self.nobs + self.dropped_count + self.zero_weight_count
        return self.nobs + self.dropped_nobs

    def copy_dropped_counts(self, source: SampleSummary) -> SampleSummary:
        """Return the summary with the dropped rows of `source`, for a refit on the rows that it kept."""
        return replace(
            self,
            dropped_count=source.dropped_count,
            zero_weight_count=source.zero_weight_count,
            missing_counts=source.missing_counts,
            dropped_nobs=source.dropped_nobs,
            outside_count=source.outside_count,
        )


def summarize_sample(outcome: Outcome, statistics: DataStatistics, notes: tuple[str, ...]) -> SampleSummary:
    assert statistics.outcome is not None
    sums, counts_by_label = statistics.sums, statistics.outcome.counts
    pairs = np.array(list(counts_by_label.values()))  # (label_count, 2): observations and weight
    if outcome.labels:
        labels = [label for label, pair in counts_by_label.items() if pair[0]]
        codes = outcome.encode_column(Column(np.arange(len(labels)), None, "text", labels)).astype(int)
        pairs = np.array([np.bincount(codes, totals) for totals in pairs[pairs[:, 0] > 0].T]).T
    elif outcome.kind == "trials" and not pairs[:, 0].all():
        events = format_count(pairs[1, 0], "event")
        raise DataError(
            f"{outcome.name} has {events} in {pairs[:, 0].sum():,.0f} trials. "
            "The fit requires events and non-events."
        )
    weight_scale = sums["nobs"] / sums["weight"]  # gives sampling weights a mean of 1
    return SampleSummary(
        row_count=statistics.row_count,
        nobs=sums["nobs"],
        dropped_count=statistics.dropped_count,
        zero_weight_count=statistics.zero_weight_count,
        missing_counts=statistics.missing_counts,
        class_counts=tuple(pairs[:, 0].tolist()),
        outcome_totals=tuple((pairs[:, 1] * weight_scale).tolist()),
        mean_offset=sums["offset"] / sums["weight"],
        weight_scale=weight_scale,
        saturated_loglik=sums.get("saturated_loglik", 0.0) * weight_scale,
        log_binomial_sum=sums.get("log_binomial", 0.0),
        notes=notes,
        dropped_nobs=statistics.dropped_nobs,
        outside_count=statistics.outside_count,
    )


def add_count_statistics(
    sample: SampleSummary, outcome: Outcome, counts_by_value: dict[Any, Array]
) -> SampleSummary:
    """Add the constants of the Poisson likelihood. The mean is `outcome_totals[1] / sum(outcome_totals)`."""
    if outcome.labels:
        return replace(sample, saturated_loglik=-sample.outcome_totals[1])
    present = {value: pair for value, pair in counts_by_value.items() if pair[0]}
    values, (row_counts, weights) = np.array(list(present), dtype=float), np.transpose(list(present.values()))
    weights = weights * sample.weight_scale
    return replace(
        sample,
        class_counts=(sample.nobs, 0.0),
        outcome_totals=(float(weights @ (1 - values)), float(weights @ values)),
        saturated_loglik=float(weights @ (xlogy(values, values) - values)),
        log_binomial_sum=-float(row_counts @ gammaln(values + 1)),
    )
