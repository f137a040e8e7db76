"""The statistics of a paper's "Table 1": summaries of each column, overall and by group."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from logitstat.covariance.survey_totals import SurveySample
from logitstat.frames.columns import Column
from logitstat.inference.spread import QUARTILE_PROBABILITIES
from logitstat.utils.typing import Array

NUMERIC_STATISTICS = ("mean", "sd", "q1", "median", "q3")
RANGE_TOLERANCE = 1e-8  # a smaller residual of a difference of proportions is rounding error
RANK_TOLERANCE = 1e-12  # relative singular value of their covariance that is rounding error


class NumericSummary(NamedTuple):
    """Arrays have a row for the whole sample, and then one for each group.

    `statistics` is `(1 + group_count, 5)`, in the order of `NUMERIC_STATISTICS`.
    """

    statistics: Array
    missing_counts: Array
    smd: float


class CategoricalSummary(NamedTuple):
    """`counts` and `proportions` are `(1 + group_count, level_count)`. Both exclude missing values."""

    levels: list[object]
    counts: Array
    proportions: Array
    missing_counts: Array
    smd: float


@dataclass(frozen=True)
class GroupedSample:
    """The rows to describe.

    Attributes
    ----------
    codes : (row_count,)
        Each row's group, or `group_count` for a row that has none.
    frequencies, weights : (row_count,), optional
        The number of observations in each row, and its weight in estimates, which includes that number.
    is_included : (row_count,), optional
        The rows that are described. The others only contribute to the variance of `survey`.
    """

    codes: Array
    group_count: int
    frequencies: Array | None = None
    weights: Array | None = None
    is_included: Array | None = None
    survey: SurveySample | None = None

    @property
    def has_sampling_weights(self) -> bool:
        return self.weights is not self.frequencies

    @cached_property
    def selections(self) -> list[Array | slice]:
        """The rows of the whole sample, and of each group."""
        is_included = True if self.is_included is None else self.is_included
        groups = [np.flatnonzero((self.codes == code) & is_included) for code in range(self.group_count)]
        return [slice(None) if self.is_included is None else np.flatnonzero(is_included), *groups]

    def count_rows(self, mask: Array | None) -> Array:
        """Return the observations that `mask` selects, `(1 + group_count,)`. None selects no row."""
        if mask is None:
            return np.zeros(1 + self.group_count)
        counts = mask if self.frequencies is None else mask * self.frequencies
        return np.array([counts[rows].sum() for rows in self.selections], dtype=float)

    def summarize_numbers(self, column: Column) -> NumericSummary:
        statistics = np.array([self._describe_rows(column, rows) for rows in self.selections])
        with np.errstate(all="ignore"):  # a constant column has no standardized difference
            differences = [
                abs(first[0] - second[0]) / np.sqrt((first[1] ** 2 + second[1] ** 2) / 2)
                for first, second in combinations(statistics[1:], 2)
            ]
        return NumericSummary(statistics, self.count_rows(column.missing), _average_pairs(differences))

    def summarize_levels(self, column: Column) -> CategoricalSummary:
        counts = self._tabulate_levels(column, self.frequencies)
        totals = self._tabulate_levels(column, self.weights) if self.has_sampling_weights else counts
        with np.errstate(invalid="ignore"):  # a group can have only missing values
            proportions = totals[:, 1:] / totals[:, 1:].sum(axis=1, keepdims=True)
        smd = _average_pairs([_compute_level_distance(*pair) for pair in combinations(proportions[1:], 2)])
        return CategoricalSummary(column.levels, counts[:, 1:], proportions, counts[:, 0], smd)

    def _tabulate_levels(self, column: Column, weights: Array | None) -> Array:
        """Return totals, `(1 + group_count, 1 + level_count)`. The first column is the missing values."""
        rows, width = self.selections[0], len(column.levels) + 1
        cells = self.codes[rows] * width + (column.values[rows] + 1)
        totals = np.bincount(
            cells, None if weights is None else weights[rows], (self.group_count + 1) * width
        ).reshape(-1, width)
        return np.vstack([totals.sum(axis=0), totals[:-1]])

    def _describe_rows(self, column: Column, rows: Array | slice) -> Array:
        """Quartiles are R's default (type 7), or under sampling weights the inverse of the weighted CDF."""
        values = column.values[rows].astype(float)
        if self.weights is None:
            values.sort()  # faster than three selections, and it moves NaN to the end
            values, weights = values[: np.searchsorted(values, np.nan)], None
            count = float(len(values))
        else:
            order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
            values, weights = values[order], self.weights[rows][order]
            count = len(values) if self.frequencies is None else self.frequencies[rows][order].sum()
        if not count:
            return np.full(len(NUMERIC_STATISTICS), np.nan)
        if self.has_sampling_weights:
            quartiles = np.quantile(values, QUARTILE_PROBABILITIES, method="inverted_cdf", weights=weights)
        else:
            ranks = (count - 1) * QUARTILE_PROBABILITIES
            indices = np.array([np.floor(ranks), np.ceil(ranks)], dtype=int)
            lower, upper = values[
                indices if weights is None else weights.cumsum().searchsorted(indices, "right")
            ]
            quartiles = lower + ranks % 1 * (upper - lower)
        mean = np.average(values, weights=weights)
        values -= mean
        variance = np.average(np.square(values, out=values), weights=weights)
        return np.array([mean, np.sqrt(variance * count / (count - 1)) if count > 1 else np.nan, *quartiles])


def _compute_level_distance(first: Array, second: Array) -> float:
    """Return the Mahalanobis distance of two vectors of proportions (Yang and Dalton 2012)."""
    if np.isnan(first + second).any() or len(first) < 2:
        return np.nan
    covariance = sum(np.diag(shares) - np.outer(shares, shares) for shares in (first, second))[1:, 1:] / 2  # type: ignore[index]
    difference = (first - second)[1:]
    solution = np.linalg.lstsq(covariance, difference, RANK_TOLERANCE)[0]
    if not np.allclose(covariance @ solution, difference, atol=RANGE_TOLERANCE):
        return np.inf  # the groups have no level in common
    return float(np.sqrt(max(difference @ solution, 0)))


def _average_pairs(differences: list[float]) -> float:
    return float(np.mean(differences)) if differences else np.nan
