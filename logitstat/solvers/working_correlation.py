"""Working correlations for generalized estimating equations, with the moment estimators of R's geepack."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
lazy from scipy.optimize import brentq
lazy from scipy.sparse import csr_array, triu

from logitstat.linalg.block import Block
from logitstat.utils.typing import Array

MAX_UNSTRUCTURED_TIME_COUNT = 30  # 435 correlations
MIN_EIGENVALUE = 1e-8  # a working correlation with a smaller eigenvalue counts as singular
AR1_GRID = np.tanh(np.linspace(9, -9, 181))  # brackets the least-squares correlation; ties go to the positive


class SingularCorrelationError(ArithmeticError):
    """The estimated working correlation is not positive definite."""


@dataclass(frozen=True)
class Panel:
    """Whole clusters, with their rows sorted by cluster and then by time.

    `times` is the rank of each row's time among the `time_count` distinct times of the data.
    """

    block: Block
    times: Array
    time_count: int

    @cached_property
    def starts(self) -> Array:
        return np.flatnonzero(np.diff(self.block.clusters, prepend=-1))

    @cached_property
    def row_counts(self) -> Array:
        return np.diff(self.starts, append=len(self.block))

    @cached_property
    def cluster_indices(self) -> Array:
        return np.arange(len(self.starts)).repeat(self.row_counts)

    def sum_observations(self, values: Array) -> Array:
        """Map `(..., row_count)` to `(..., cluster_count)`. A row counts as its frequency weight."""
        weights = self.block.frequency_weights
        return np.add.reduceat(values if weights is None else values * weights, self.starts, axis=-1)

    @cached_property
    def sizes(self) -> Array:
        return self.sum_observations(np.ones(len(self.block)))

    def sum_time_pairs(self, values: Array) -> tuple[Array, Array, Array]:
        """Return each pair of times that share a cluster, and the sum of the products of `values` there."""
        shape = len(self.starts), self.time_count
        matrix = csr_array((values, self.times, np.append(self.starts, len(values))), shape)
        products = triu(matrix.T @ matrix, 1)
        return products.row, products.col, products.data

    @cached_property
    def time_patterns(self) -> tuple[Array, Array]:
        """The distinct sets of times, `(pattern_count, time_count)`, and each cluster's pattern."""
        keys, indices = np.unique_inverse(np.add.reduceat(1 << self.times, self.starts))
        return (keys[:, None] >> np.arange(self.time_count)) % 2 == 1, indices


class WorkingCorrelation(ABC):
    """The parameters are a vector. Residuals are standardized to a variance of 1."""

    name: ClassVar[str]
    title: ClassVar[str]
    requires_time: ClassVar[bool] = False

    @abstractmethod
    def sum_products(self, panel: Panel, values: Array) -> Array:
        """Return sums of the products of `values` over pairs in a cluster, one sum for each kind of pair."""

    def estimate_parameters(self, product_sums: Array, pair_counts: Array) -> Array:
        """A correlation that no pair informs is NaN."""
        return product_sums / np.where(pair_counts > 0, pair_counts, np.nan)

    @abstractmethod
    def build_matrix(self, parameters: Array, size: int) -> Array: ...

    @abstractmethod
    def multiply_inverse(self, panel: Panel, parameters: Array, values: Array) -> Array:
        """Multiply `values`, `(vector_count, row_count)`, by the inverse correlation of each cluster."""


class Independence(WorkingCorrelation):
    name = title = "independence"

    def sum_products(self, panel: Panel, values: Array) -> Array:
        return np.empty(0)

    def build_matrix(self, parameters: Array, size: int) -> Array:
        return np.eye(size)

    def multiply_inverse(self, panel: Panel, parameters: Array, values: Array) -> Array:
        return values


class Exchangeable(WorkingCorrelation):
    name = title = "exchangeable"

    def sum_products(self, panel: Panel, values: Array) -> Array:
        return np.array([(panel.sum_observations(values) ** 2 - panel.sum_observations(values**2)).sum()])

    def build_matrix(self, parameters: Array, size: int) -> Array:
        return np.where(np.eye(size), 1.0, parameters[0])

    def multiply_inverse(self, panel: Panel, parameters: Array, values: Array) -> Array:
        (correlation,) = parameters
        eigenvalues = 1 + (panel.sizes - 1) * correlation
        if min(eigenvalues.min(), 1 - correlation) < MIN_EIGENVALUE:
            raise SingularCorrelationError
        shifts = panel.sum_observations(values) * (correlation / eigenvalues)
        return (values - shifts.repeat(panel.row_counts, axis=-1)) / (1 - correlation)


class Autoregressive(WorkingCorrelation):
    """The correlation at lag k is the parameter to the power k."""

    name, title = "ar1", "AR(1)"
    requires_time = True

    def sum_products(self, panel: Panel, values: Array) -> Array:
        earlier, later, sums = panel.sum_time_pairs(values)
        return np.bincount(later - earlier, sums, panel.time_count)

    def estimate_parameters(self, product_sums: Array, pair_counts: Array) -> Array:
        """Fit the products of residuals at all lags by least squares."""
        lags = np.flatnonzero(pair_counts)
        sums, counts = product_sums[lags], pair_counts[lags]

        def compute_slope(correlation: float) -> float:
            return float((lags * correlation ** (lags - 1)) @ (counts * correlation**lags - sums))

        powers = AR1_GRID[:, None] ** lags
        best = int(np.argmin(powers**2 @ counts - 2 * powers @ sums))
        if best in (0, len(AR1_GRID) - 1):
            raise SingularCorrelationError
        upper, lower = AR1_GRID[best - 1], AR1_GRID[best + 1]
        if compute_slope(lower) * compute_slope(upper) >= 0:  # the powers underflow around the minimum
            return np.zeros(1)
        return np.array([brentq(compute_slope, lower, upper, xtol=np.finfo(float).eps)])

    def build_matrix(self, parameters: Array, size: int) -> Array:
        return parameters[0] ** np.abs(np.subtract.outer(np.arange(size), np.arange(size)))

    def multiply_inverse(self, panel: Panel, parameters: Array, values: Array) -> Array:
        """The process is Markov, so the inverse is tridiagonal even if some times are absent."""
        gaps = np.diff(panel.times, prepend=0).clip(1)
        correlations = (parameters[0] ** np.arange(panel.time_count + 1))[gaps]
        correlations[panel.starts] = 0.0
        innovations = (values - correlations * np.roll(values, 1, axis=-1)) / (1 - correlations**2)
        return innovations - np.roll(correlations * innovations, -1, axis=-1)


class Unstructured(WorkingCorrelation):
    """The parameters are the upper triangle of the correlation matrix, by row."""

    name = title = "unstructured"
    requires_time = True

    def sum_products(self, panel: Panel, values: Array) -> Array:
        earlier, later, sums = panel.sum_time_pairs(values)
        matrix = np.zeros((panel.time_count,) * 2)
        matrix[earlier, later] = sums
        return matrix[np.triu_indices(panel.time_count, 1)]

    def build_matrix(self, parameters: Array, size: int) -> Array:
        matrix, (rows, columns) = np.eye(size), np.triu_indices(size, 1)
        matrix[rows, columns] = matrix[columns, rows] = parameters
        return matrix

    def multiply_inverse(self, panel: Panel, parameters: Array, values: Array) -> Array:
        is_observed, pattern_indices = panel.time_patterns
        matrices = np.where(
            is_observed[:, None] & is_observed[..., None],
            self.build_matrix(parameters, panel.time_count),
            np.eye(panel.time_count),
        )
        if np.linalg.eigvalsh(matrices).min() < MIN_EIGENVALUE:
            raise SingularCorrelationError
        padded = np.zeros((len(panel.starts), panel.time_count, len(values)))
        padded[panel.cluster_indices, panel.times] = values.T
        return (np.linalg.inv(matrices)[pattern_indices] @ padded)[panel.cluster_indices, panel.times].T


WORKING_CORRELATIONS = frozendict(
    (correlation.name, correlation)
    for correlation in (Independence(), Exchangeable(), Autoregressive(), Unstructured())
)
