"""A starting point from a subsample of the rows. The final estimates do not depend on it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitstat.errors import ConvergenceError
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import MAX_VARIANCE_INFLATION, InformationFactor
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import Objective, ObjectiveValue
from logitstat.solvers.problem import Solution
from logitstat.sources.base import Source
from logitstat.utils.typing import Array

# A subsample can separate a rare level or the outliers of a skewed column, and Newton's method recovers
# slowly from a start in a tail. A normal prior on the effect of each column's large values keeps such
# coefficients near the null model.
PRIOR_PRECISION = 1.0

CONSTANT_SHARE = 1e-12  # variance over mean square below which a column is constant
# A smaller gain in log-likelihood per parameter is mostly overfitting, so the null model is the better start.
MIN_GAIN_PER_PARAMETER = 1.0

TOLERANCE_PER_PARAMETER = 0.02  # Newton decrement; the sampling error is 1 per parameter
MAX_ITERATIONS = 12
MIN_REUSE_PARAMETERS = 50  # with fewer parameters, the information of a subsample is cheap


class WarmStart(NamedTuple):
    """A point, and an approximation of the information there if a reliable one is known."""

    point: Array
    information_factor: InformationFactor | None = None


def fit_subsample(solution: Solution, sample: Source) -> WarmStart:
    """Maximize the posterior on `sample`, starting from `solution`, which is also the prior's mean."""
    sample_solution, prior_mean = replace(solution, source=sample), solution.point
    smaller_sample = sample.draw_sample()
    start = WarmStart(prior_mean)
    if smaller_sample is not None:
        start = fit_subsample(sample_solution, smaller_sample)
    precisions = _compute_prior_precisions(sample_solution)

    def evaluate_posterior(point: Array, needs_information: bool) -> ObjectiveValue:
        value, score, information, *_ = sample_solution.evaluate_objective(point, needs_information)
        gradient = precisions * (point - prior_mean)
        return ObjectiveValue(
            value - gradient @ (point - prior_mean) / 2,
            score - gradient,
            None if information is None else information + np.diag(precisions),
        )

    objective = Objective(
        evaluate_posterior,
        tolerance=TOLERANCE_PER_PARAMETER * len(prior_mean),
        always_refresh=start.information_factor is None and len(prior_mean) < MIN_REUSE_PARAMETERS,
    )
    try:
        result = maximize_objective(objective, start.point, MAX_ITERATIONS, start.information_factor)
    except ConvergenceError:
        return WarmStart(prior_mean)
    factor, point = result.information_factor, result.point
    shift = point - prior_mean
    if shift @ factor.information @ shift / 2 < MIN_GAIN_PER_PARAMETER * len(point):
        point = prior_mean
    if factor.max_variance_inflation >= MAX_VARIANCE_INFLATION:
        return WarmStart(point)
    # The prior stays in the information, where it shortens the first steps of the rarest levels.
    information = factor.information * (solution.source.row_count / sample.row_count)
    return WarmStart(point, InformationFactor(information))


def _compute_prior_precisions(solution: Solution) -> Array:
    """Return the prior precision of each free parameter.

    A column's squared size is its fourth central moment over its second. That is about 1 for an indicator,
    however rare, and about the squared maximum for a heavy tail. The prior has the weight of one of the
    column's rows.
    """

    def sum_powers(block: Block) -> tuple[int, Array]:
        sums = [block.sum_column_powers(exponent) for exponent in (1, 2, 3, 4)]
        weighted_squares = sums[1] if block.weights is None else block.sum_column_powers(2, block.weights)
        return len(block), np.array([*sums, weighted_squares])

    row_count, sums = solution.source.map_reduce(sum_powers)
    mean, square, cube, fourth_power, weighted_square = sums / row_count
    variances = square - mean**2
    fourth_moments = fourth_power - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4
    is_varying = variances > CONSTANT_SHARE * square
    squared_sizes = np.where(is_varying, np.fmax(fourth_moments / variances, variances), square == 0)
    mean_weights = np.where(square > 0, weighted_square / square, 1.0)
    precisions = PRIOR_PRECISION * np.nan_to_num(squared_sizes * mean_weights)
    family = solution.family
    precisions = np.append(np.tile(precisions, family.equation_count), np.zeros(family.extra_count))
    return precisions[solution.free_indices]
