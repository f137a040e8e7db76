"""Measures of agreement between predicted probabilities and observed event rates."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import betainc, betaincc, chdtrc

from logitstat.metrics.classification import divide_counts
from logitstat.metrics.ranking import ScoreCounts, count_scores
from logitstat.utils.typing import Array

GROUP_BOUNDARY_TOLERANCE = 1e-9  # groups; a rank on a boundary stays in the lower group despite rounding
TIE_DECIMALS = 12  # of the mantissa; rows with equal predictors can differ in the last bits

type Alternative = Literal["greater", "less", "two-sided"]


class QuantileGroups(NamedTuple):
    """Rows grouped by quantiles of their score, in ascending order. Each field is `(group_count,)`."""

    min_scores: Array
    min_probabilities: Array
    row_counts: Array
    event_counts: Array
    expected_counts: Array


class HosmerLemeshow(NamedTuple):
    statistic: float
    df: int
    p_value: float
    max_rate_difference: float  # the largest absolute error of a group's expected event rate


def group_by_quantile(counts: ScoreCounts, group_count: int, nobs: float | None = None) -> QuantileGroups:
    """Split at the sample quantiles. Ties stay in one group, so there can be fewer than `group_count`.

    `nobs` is the number of observations, if it differs from the sum of the weights.
    """
    probabilities, event_counts = counts.probabilities[::-1], counts.event_counts[::-1]
    row_counts = event_counts + counts.nonevent_counts[::-1]
    nobs = nobs or row_counts.sum()
    first_ranks = (np.cumsum(row_counts) - row_counts) * (nobs / row_counts.sum())  # zero-based
    group_numbers = np.ceil(first_ranks * group_count / max(nobs - 1, 1) - GROUP_BOUNDARY_TOLERANCE)
    starts = np.flatnonzero(np.diff(group_numbers.clip(1, group_count), prepend=0))
    sums = (
        np.add.reduceat(values, starts) for values in (row_counts, event_counts, row_counts * probabilities)
    )
    return QuantileGroups(counts.scores[::-1][starts], probabilities[starts], *sums)


def compute_hosmer_lemeshow(
    y: Array, probabilities: Array, weights: Array | None, trials: Array | None = None, group_count: int = 10
) -> HosmerLemeshow:
    """Test fitted probabilities. `y` has event counts, and `weights` are frequency weights.

    With fewer than three groups, `df` is 0, and the statistic and p-value are NaN.
    """
    mantissas, exponents = np.frexp(probabilities)
    counts = count_scores(y, np.ldexp(mantissas.round(TIE_DECIMALS), exponents), weights, trials)
    _, _, row_counts, event_counts, expected_counts = group_by_quantile(counts, group_count)
    residuals = event_counts - expected_counts
    max_difference, df = float(np.abs(residuals / row_counts).max()), len(residuals) - 2
    if df < 1:
        return HosmerLemeshow(np.nan, 0, np.nan, max_difference)
    terms = divide_counts(residuals**2, expected_counts * (1 - expected_counts / row_counts))
    statistic = float(terms[residuals != 0].sum())
    return HosmerLemeshow(statistic, df, float(chdtrc(df, statistic)), max_difference)


def compute_grade_p_values(
    rates: Array, sizes: Array, probabilities: Array, alternative: Alternative
) -> tuple[Array, Array]:
    """Return the exact binomial and the Jeffreys p-values of event rates against `probabilities`.

    The incomplete beta function extends the binomial tails to fractional sizes (Korn and Graubard, 1998).
    A two-sided p-value is twice the smaller tail.
    """
    events, nonevents = rates * sizes, (1 - rates) * sizes
    upper_tails = np.array(
        [
            np.where(rates == 0, 1.0, betainc(events, nonevents + 1, probabilities)),
            betainc(events + 1 / 2, nonevents + 1 / 2, probabilities),
        ]
    )
    lower_tails = np.array(
        [
            np.where(rates == 1, 1.0, betaincc(events + 1, nonevents, probabilities)),
            betaincc(events + 1 / 2, nonevents + 1 / 2, probabilities),
        ]
    )
    two_sided = np.minimum(2 * np.minimum(upper_tails, lower_tails), 1)
    binomial, jeffreys = {"greater": upper_tails, "less": lower_tails, "two-sided": two_sided}[alternative]
    return binomial, jeffreys


def compute_wilson_interval(rates: Array, sizes: Array, critical_value: float) -> tuple[Array, Array]:
    """Return Wilson's score interval for binomial proportions."""
    center = rates + critical_value**2 / (2 * sizes)
    half_width = critical_value * np.sqrt(rates * (1 - rates) / sizes + (critical_value / (2 * sizes)) ** 2)
    divisor = 1 + critical_value**2 / sizes
    lower, upper = (center - half_width) / divisor, (center + half_width) / divisor
    return np.clip(lower, 0, rates), np.clip(upper, rates, 1)
