"""Firth's method (1993): the binary logit penalized by Jeffreys' prior, whose estimates are finite."""

from contextlib import suppress
from dataclasses import replace

from logitstat.errors import ConvergenceError
from logitstat.families.base import compute_logistic_pair
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import MAX_VARIANCE_INFLATION, InformationFactor
from logitstat.solvers.maximum_likelihood import initialize_solution, maximize_likelihood
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import Objective, ObjectiveValue
from logitstat.solvers.problem import Problem, Solution
from logitstat.solvers.warm_start import fit_subsample
from logitstat.utils.typing import Array

DETERMINANT_ERROR = 4e-15  # error of a log-determinant, for each unit of variance inflation
MIN_WARM_START_ROWS = 100  # rows per parameter from which the penalty is small enough to start without it
SAME_MAXIMUM_TOLERANCE = 1e-4  # two runs whose penalized log-likelihoods are this close found one maximum


def build_firth_objective(solution: Solution) -> Objective:
    """Return the log-likelihood plus half the log-determinant of the information."""

    def evaluate_penalized(point: Array, needs_information: bool) -> ObjectiveValue:
        unpenalized, factor = _evaluate_unpenalized(solution, point)
        params = solution.embed_free(point)
        covariance_factor = solution.embed_free(factor.covariance_factor.T)
        covariance = covariance_factor.T @ covariance_factor

        def differentiate_penalty(block: Block) -> tuple[Array, Array | None]:
            # The penalty acts as half an event and half a non-event for each unit of a row's leverage.
            (eta,) = solution.family.compute_linear_predictor(block, params)
            mean, complement = compute_logistic_pair(eta)
            variance = mean * complement
            leverage = block.apply_weights(variance) * block.compute_quadratic_forms(covariance).clip(0)
            score = block.multiply_transpose((leverage * (complement - mean))[None])[0] / 2
            return score, block.compute_gram(leverage * variance) if needs_information else None

        score, information = solution.source.map_reduce(differentiate_penalty)
        return ObjectiveValue(
            unpenalized.value + factor.log_determinant / 2,
            unpenalized.score + score[solution.free_indices],
            None if information is None else factor.information + solution.restrict_to_free(information),
            noise=DETERMINANT_ERROR * min(factor.max_variance_inflation, MAX_VARIANCE_INFLATION),
        )

    return Objective(evaluate_penalized, always_refresh=True, is_information_approximate=True)


def solve_firth(problem: Problem, max_iterations: int) -> Solution:
    """Maximize the penalized likelihood.

    An outlier can give it a second local maximum. Unless the maximum-likelihood estimate is close to the
    first, the loop therefore runs again from that estimate, and the higher maximum is returned.
    """
    null, _ = initialize_solution(problem)
    is_large = null.source.row_count > MIN_WARM_START_ROWS * len(null.free_indices)
    start = fit_subsample(null, null.source).point if is_large else null.point
    maxima = []
    with suppress(ConvergenceError):
        maxima.append(_maximize_penalized(null, start, max_iterations))
        if _is_near_unpenalized_optimum(maxima[0]):
            return maxima[0]
    try:
        unpenalized = maximize_likelihood(problem, max_iterations=max_iterations)
        unpenalized = replace(unpenalized, family=null.family, free_indices=null.free_indices, cone=None)
        maxima.append(_maximize_penalized(unpenalized, unpenalized.point, max_iterations))
    except ConvergenceError:
        if not maxima:
            raise
    # If both runs found the same maximum, the second has the basis that suits its row weights.
    return maxima[-1] if maxima[-1].loglik > maxima[0].loglik - SAME_MAXIMUM_TOLERANCE else maxima[0]


def compute_firth_null_loglik(solution: Solution) -> float:
    """Return the maximum penalized log-likelihood with all slopes 0, for a model without an offset.

    Every row then has the same probability, so the penalty adds half an event and half a non-event for each
    coefficient.
    """
    totals = [total + solution.rank / 2 for total in solution.problem.outcome_totals]
    params = replace(solution.problem, outcome_totals=totals).compute_null_params()
    unpenalized, factor = _evaluate_unpenalized(solution, params[solution.free_indices])
    return unpenalized.value + factor.log_determinant / 2


def _evaluate_unpenalized(solution: Solution, point: Array) -> tuple[ObjectiveValue, InformationFactor]:
    value = solution.evaluate_objective(point, True)
    assert value.information is not None
    return value, InformationFactor(value.information)


def _maximize_penalized(solution: Solution, point: Array, max_iterations: int) -> Solution:
    return solution.apply_result(maximize_objective(build_firth_objective(solution), point, max_iterations))


def _is_near_unpenalized_optimum(solution: Solution) -> bool:
    value, factor = _evaluate_unpenalized(solution, solution.point)
    is_regular = factor.max_variance_inflation < MAX_VARIANCE_INFLATION
    return is_regular and not solution.is_diverging(solution.point, factor.solve_system(value.score), value)
