"""Sandwich covariance estimators, for the row scores of any family."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from logitstat.covariance.base import Covariance, to_design_factor
from logitstat.errors import DataError
from logitstat.families.base import RowDerivatives
from logitstat.families.glm import GLMFamily
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import compute_cholesky
from logitstat.solvers.problem import Solution
from logitstat.sources.base import Dataset, Source
from logitstat.utils.formatting import format_count
from logitstat.utils.typing import Array

type RowFunction = Callable[[Block], RowDerivatives]

MAX_LEVERAGE = 1 - 1e-10  # above this, 1 - leverage is rounding error
# Each row's score is divided by (1 - leverage) to this power.
LEVERAGE_POWERS = frozendict(HC0=0.0, HC1=0.0, HC2=0.5, HC3=1.0)


@dataclass(frozen=True)
class HeteroskedasticCovariance:
    """HC0 to HC3 (MacKinnon and White 1985), as in R's `sandwich::vcovHC`."""

    cov_type: str
    is_robust: ClassVar[bool] = True

    def estimate_covariance(self, solution: Solution, dataset: Dataset) -> Covariance:
        observation_count = count_observations(dataset)
        residual_df = observation_count - solution.rank
        has_df_correction = self.cov_type == "HC1"
        validate_unit_count(
            observation_count, "observation", solution.rank, has_df_correction and residual_df <= 0
        )
        meat = _sum_observation_products(solution, LEVERAGE_POWERS[self.cov_type])
        factor = build_sandwich_factor(
            solution, meat, observation_count / residual_df if has_df_correction else 1.0
        )
        df = residual_df if solution.family.has_dispersion else None
        return Covariance(factor, df, self.cov_type, f"robust ({self.cov_type})")


@dataclass(frozen=True)
class ClusteredCovariance:
    """Scores summed within clusters, scaled by `G / (G - 1) * (n - 1) / (n - k)`, with `G - 1` df."""

    is_robust: ClassVar[bool] = True

    def estimate_covariance(self, solution: Solution, dataset: Dataset) -> Covariance:
        clusters, observation_count = dataset.clusters, count_observations(dataset)
        assert clusters is not None
        cluster_count, residual_df = clusters.cluster_count, observation_count - solution.rank
        validate_unit_count(cluster_count, "cluster", solution.rank, residual_df <= 0)
        correction = cluster_count / (cluster_count - 1) * (observation_count - 1) / residual_df
        factor = build_sandwich_factor(solution, sum_cluster_products(solution, cluster_count), correction)
        return Covariance(
            factor,
            cluster_count - 1.0,
            "cluster",
            clusters.format_description(),
            cluster_count,
            clusters.name,
        )


def count_observations(dataset: Dataset) -> float:
    """Return the number of independent observations: rows or matched groups, with their frequency weights."""
    if "groups" not in dataset.design.roles:
        return float(dataset.sample.nobs)

    def count_groups(block: Block) -> float:
        is_first_row = np.diff(block.groups, prepend=-1) != 0
        weights = block.frequency_weights
        return float(is_first_row.sum() if weights is None else weights[is_first_row].sum())

    return float(dataset.source.map_reduce(count_groups))


def compute_leverage(solution: Solution, block: Block, covariance_factor: Array) -> Array:
    """Return the hat value of one copy of each row, `(row_count,)`."""
    assert isinstance(solution.family, GLMFamily)
    projections = block.multiply_vector(covariance_factor)
    weights = solution.family.compute_information_weights(block, solution.params)
    leverage = weights * np.einsum("ij,ij->j", projections, projections)
    return leverage if block.frequency_weights is None else leverage / block.frequency_weights


def factorize_semidefinite(matrix: Array) -> Array:
    """Return `F` with `F.T @ F == matrix`. The matrix may be singular, as it is with few clusters."""
    factor = compute_cholesky(matrix)
    if factor is not None:
        return factor
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return np.sqrt(eigenvalues.clip(0))[:, None] * eigenvectors.T


def validate_unit_count(unit_count: float, unit: str, rank: int, is_saturated: bool = False) -> None:
    if unit_count < 2 or is_saturated:
        raise DataError(
            f"Robust standard errors require at least two {unit}s, and more observations than coefficients. "
            f"The data has {format_count(unit_count, unit)} for {format_count(rank, 'coefficient')}."
        )


def build_sandwich_factor(solution: Solution, whitened_meat: Array, correction: float) -> Array:
    """`whitened_meat` is `B @ meat @ B.T`, where `B` is the factor of the inverse information."""
    factor = np.sqrt(correction) * factorize_semidefinite(whitened_meat) @ solution.covariance_factor
    return to_design_factor(solution, factor)


def sum_cluster_products(solution: Solution, cluster_count: int) -> Array:
    compute_values = partial(compute_scores, solution)
    sums = solution.covariance_factor @ sum_cluster_values(solution.source, compute_values, cluster_count)
    return sums @ sums.T


def sum_cluster_values(source: Source, compute_values: RowFunction, cluster_count: int) -> Array:
    """Return the total of each cluster, `(parameter_count, cluster_count)`."""

    def sum_by_cluster(block: Block) -> Array:
        return _sum_scores(block, compute_values(block), block.clusters, cluster_count)

    # Each block returns a sum for every cluster, so it needs several rows for each to be efficient.
    return source.map_reduce(sum_by_cluster, 0, 4 * cluster_count)


def sum_row_products(source: Source, compute_values: RowFunction, row_width: int = 0) -> Array:
    """Return the sum of the outer products of the observations' values."""
    return source.map_reduce(lambda block: _compute_meat(block, compute_values(block)), row_width)


def compute_scores(solution: Solution, block: Block) -> RowDerivatives:
    return solution.family.evaluate_likelihood(block, solution.params).row_scores


def _sum_observation_products(solution: Solution, leverage_power: float) -> Array:
    bread = solution.covariance_factor

    def compute_values(block: Block) -> RowDerivatives:
        scores = compute_scores(solution, block)
        if not leverage_power:
            return scores
        leverage = compute_leverage(solution, block, bread)
        if leverage.max() > MAX_LEVERAGE:
            raise DataError(
                "HC2 and HC3 are undefined, because a row has leverage 1, as the only row of a level does. "
                "Use cov_type='HC1', or merge that level."
            )
        return scores.scale_rows((1 - leverage) ** -leverage_power)

    row_width = len(bread) if leverage_power or solution.family.difference_within_groups else 0
    return bread @ sum_row_products(solution.source, compute_values, row_width) @ bread.T


def _sum_scores(block: Block, scores: RowDerivatives, groups: Array, group_count: int) -> Array:
    """Return the score of each group, `(parameter_count, group_count)`."""
    sums = [block.sum_by_group(values, groups, group_count) for values in scores.by_equation]
    if scores.by_extra is not None:
        sums += [np.bincount(groups, values, group_count)[None] for values in scores.by_extra]
    return np.concatenate(sums)


def _compute_meat(block: Block, scores: RowDerivatives) -> Array:
    # A row with frequency weight w is w observations, each with 1 / w of the row's score.
    frequency_weights = block.frequency_weights
    scores = scores.scale_rows(None if frequency_weights is None else frequency_weights**-0.5)
    if block.groups is not None:
        groups = np.cumsum(np.diff(block.groups, prepend=block.groups[0]) != 0)
        sums = _sum_scores(block, scores, groups, groups[-1] + 1)
        return sums @ sums.T
    by_equation, by_extra = scores
    equations = range(len(by_equation))
    grams = {
        (j, k): block.compute_gram(by_equation[j] * by_equation[k]) for j in equations for k in range(j + 1)
    }
    meat = np.block([[grams[max(j, k), min(j, k)] for k in equations] for j in equations])
    if by_extra is None or not len(by_extra):
        return meat
    cross_products = np.hstack([block.multiply_transpose(by_extra * values) for values in by_equation])
    return np.block([[meat, cross_products.T], [cross_products, by_extra @ by_extra.T]])
