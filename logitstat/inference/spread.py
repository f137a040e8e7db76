"""The spread of a numeric variable, as a statistic that merges across partitions."""

from dataclasses import dataclass

import numpy as np

from logitstat.utils.typing import Array

# A power of two, so that the quartiles of one partition are exact. Each merge moves a rank by at most
# 1 / MAX_POINT_COUNT, which is far below the rounding of the quartiles.
MAX_POINT_COUNT = 2**14
QUARTILE_PROBABILITIES = np.array([0.25, 0.5, 0.75])


@dataclass(frozen=True)
class Spread:
    """Weighted moments, extremes and order statistics. `+` merges two sets of rows.

    Attributes
    ----------
    points, point_weights : (point_count,)
        Sorted values that approximate the distribution.
    """

    total_weight: float
    mean: float
    squared_deviation_sum: float
    minimum: float
    maximum: float
    is_binary: bool
    points: Array
    point_weights: Array

    @classmethod
    def from_values(cls, values: Array, frequency_weights: Array | None, weights: Array | None) -> Spread:
        """The quantiles use `frequency_weights`. The moments use `weights`, the product of all weights."""
        weight = float(len(values) if weights is None else weights.sum())
        mean = float(np.average(values, weights=weights))
        variance = float(np.average((values - mean) ** 2, weights=weights))
        points, point_weights = _compress_points(values, frequency_weights)
        minimum, maximum = float(values.min()), float(values.max())
        is_binary = minimum in (0, 1) and maximum in (0, 1) and bool(np.isin(values, (0, 1)).all())
        return cls(weight, mean, weight * variance, minimum, maximum, is_binary, points, point_weights)

    def __add__(self, other: Spread) -> Spread:
        """Merge the moments by the update of Chan, Golub and LeVeque."""
        weight, mean_difference = self.total_weight + other.total_weight, other.mean - self.mean
        between_sum = mean_difference**2 * self.total_weight * other.total_weight / weight
        return Spread(
            weight,
            self.mean + mean_difference * other.total_weight / weight,
            self.squared_deviation_sum + other.squared_deviation_sum + between_sum,
            min(self.minimum, other.minimum),
            max(self.maximum, other.maximum),
            self.is_binary and other.is_binary,
            *_compress_points(
                np.append(self.points, other.points), np.append(self.point_weights, other.point_weights)
            ),
        )

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.squared_deviation_sum / self.total_weight))

    def compute_quartiles(self) -> tuple[float, ...]:
        """Return the quartiles. Rounding to a tenth of their range or finer avoids saving a row's value."""
        quartiles = _select_quantiles(self.points, self.point_weights, QUARTILE_PROBABILITIES)
        digits = 1 - int(np.floor(np.log10(np.ptp(quartiles) or self.sd or 1)))
        return tuple(
            round(value, digits) if self.minimum <= round(value, digits) <= self.maximum else value
            for value in quartiles.tolist()
        )


def _select_quantiles(points: Array, weights: Array, probabilities: Array) -> Array:
    """Return the inverse of the distribution function of sorted `points`."""
    cumulative_weights = np.cumsum(weights)
    return points[np.searchsorted(cumulative_weights, probabilities * cumulative_weights[-1])]


def _compress_points(values: Array, weights: Array | None) -> tuple[Array, Array]:
    if weights is None:  # sorting is several times faster than argsort
        points, weights = np.sort(values), np.ones(len(values))
    else:
        order = np.argsort(values)
        points, weights = values[order], weights[order]
    if len(points) <= MAX_POINT_COUNT:
        return points, weights
    probabilities = np.arange(1, MAX_POINT_COUNT + 1) / MAX_POINT_COUNT
    point_weights = np.full(MAX_POINT_COUNT, weights.sum() / MAX_POINT_COUNT)
    return _select_quantiles(points, weights, probabilities), point_weights
