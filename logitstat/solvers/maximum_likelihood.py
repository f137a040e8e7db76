"""Maximum-likelihood fits: the basis, the starting point, then the Newton loop with recovery."""

from dataclasses import replace

import numpy as np

from logitstat.families.glm import LOGIT_FAMILY
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import GramOverflowError
from logitstat.linalg.roundoff import DOUBLE_ROUNDOFF
from logitstat.solvers.aggregation import solve_on_distinct_rows
from logitstat.solvers.basis import Basis, confirm_basis, find_basis
from logitstat.solvers.extreme_values import describe_extreme_value
from logitstat.solvers.problem import Problem, Solution
from logitstat.solvers.recovery import apply_cone, exclude_one_sided_columns, maximize_with_recovery
from logitstat.solvers.warm_start import WarmStart, fit_subsample
from logitstat.sources.base import Source
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import Array

DEFAULT_MAX_ITERATIONS = 100
MIN_OUTCOME_TOTAL = 1e-3  # keeps the null intercept finite if one class is absent


def maximize_likelihood(
    problem: Problem,
    columns: Array | None = None,
    start: Array | None = None,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
) -> Solution:
    """Fit `columns` (by default all). `start` holds initial parameters in design coordinates."""

    def solve_problem(reduced: Problem) -> Solution:
        null, warm_start = _prepare_start(reduced, columns, start)
        return maximize_from_start(null, warm_start, max_iterations)

    return solve_on_distinct_rows(problem, solve_problem)


def maximize_from_start(null: Solution, start: WarmStart | None, max_iterations: int) -> Solution:
    """Maximize from `start`, unless it is worse than the null model or may violate a bound."""
    if start is not None and not null.family.predictor_bounds:
        value = null.evaluate_objective(start.point, start.information_factor is None)
        if np.array_equal(start.point, null.point) or value.value >= _estimate_null_value(null):
            solution = replace(null, params=null.embed_free(start.point))
            return maximize_with_recovery(solution, max_iterations, start.information_factor, value)
    return maximize_with_recovery(null, max_iterations)


def initialize_solution(problem: Problem, columns: Array | None = None) -> tuple[Solution, Source | None]:
    """Return the null model in a basis for `columns`, and a subsample in that basis if the data is large."""
    columns = order_columns(problem, columns)
    try:
        basis, source, sample = _find_problem_basis(problem, columns)
    except GramOverflowError as error:
        raise GramOverflowError(f"{error}{describe_extreme_value(problem, None)}") from None
    return build_null_solution(problem, basis, source), sample


def build_null_solution(problem: Problem, basis: Basis, source: Source) -> Solution:
    free_indices = problem.get_parameter_indices(basis.kept_columns)
    return Solution(problem, source, problem.family, basis, free_indices, problem.compute_null_params())


def order_columns(problem: Problem, columns: Array | None) -> Array:
    """Order the intercept first, so that it is never aliased. Omit it if matching absorbs it."""
    columns = np.arange(problem.column_count) if columns is None else np.asarray(columns, dtype=int)
    if problem.intercept_index is None:
        return columns
    slopes = columns[columns != problem.intercept_index]
    if problem.family.difference_within_groups:
        return slopes
    return np.concatenate([[problem.intercept_index], slopes])


def compute_null_loglik(problem: Problem, has_offset: bool) -> float:
    """Return the maximum log-likelihood of the intercept, if there is one, and the offset."""
    family = problem.family
    if problem.intercept_index is not None:
        if not has_offset and (loglik := family.compute_null_loglik(problem.outcome_totals)) is not None:
            return loglik
        if has_offset and not family.difference_within_groups and not family.is_quadratic:
            return maximize_likelihood(problem, np.array([problem.intercept_index])).loglik
    params = problem.compute_null_params()
    return float(problem.source.map_reduce(lambda block: family.evaluate_likelihood(block, params).loglik))


@enter_call_context()
def fit_logit_arrays(
    y: Array, columns: Array, weights: Array | None = None, offset: Array | None = None
) -> Array:
    """Return the coefficients of a binary logit, with NaN where they are aliased or infinite.

    `columns` is `(column_count, row_count)`, and its first row is 1.
    """
    block = Block((np.asarray(columns, dtype=float),), y=y, weights=weights, offset=offset)
    row_weights = block.apply_weights(np.ones(len(block)))
    event_total = float(row_weights @ y)
    problem = Problem(
        MemorySource(block),
        LOGIT_FAMILY,
        np.full(block.column_count, DOUBLE_ROUNDOFF),
        intercept_index=0,
        outcome_totals=np.maximum([row_weights.sum() - event_total, event_total], MIN_OUTCOME_TOTAL).tolist(),
        mean_offset=0.0 if offset is None else float(np.average(offset, weights=row_weights)),
    )
    solution = maximize_likelihood(problem)
    coefficients = solution.to_design(solution.params).copy()
    coefficients[solution.basis.aliased_columns] = np.nan
    if solution.cone is not None:
        coefficients[solution.to_design_directions(solution.cone.space).any(axis=0)] = np.nan
    return coefficients


def _prepare_start(
    problem: Problem, columns: Array | None, start: Array | None
) -> tuple[Solution, WarmStart | None]:
    """Return the null model, with any separation that counting finds, and the best start that is known."""
    null, sample = initialize_solution(problem, columns)
    point = None if start is None else null.to_working(start)[null.free_indices]
    if sample is None or null.family.is_quadratic or null.family.predictor_bounds:
        return null, None if point is None else WarmStart(point)
    warm_start = fit_subsample(null, sample)
    if point is not None and _is_plausible_on_sample(replace(null, source=sample), point, warm_start.point):
        warm_start = warm_start._replace(point=point)
    limit = exclude_one_sided_columns(null, sample)
    if limit.cone is None:
        return null, warm_start
    initial = replace(null, params=null.embed_free(warm_start.point))
    return limit, WarmStart(apply_cone(initial, limit.cone).point)


def _find_problem_basis(problem: Problem, columns: Array) -> tuple[Basis, Source, Source | None]:
    sample = problem.source.draw_sample()
    if sample is not None:
        basis, working_sample = find_basis(sample, columns, problem.precision)
        if confirmed := confirm_basis(basis, sample, problem.source, problem.precision):
            return confirmed, basis.transform_source(problem.source), working_sample
    transform = problem.family.difference_within_groups
    basis, source = find_basis(problem.source, columns, problem.precision, transform)
    return basis, source, sample and basis.transform_source(sample)


def _estimate_null_value(null: Solution) -> float:
    """Return the log-likelihood at the null parameters, ignoring an offset whose mean is exactly 0."""
    problem = null.problem
    if problem.intercept_index is not None and not problem.mean_offset and null.cone is None:
        loglik = null.family.compute_null_loglik(problem.outcome_totals)
        if loglik is not None:
            return loglik
    return null.evaluate_objective(null.point, False).value


def _is_plausible_on_sample(sample: Solution, point: Array, sample_optimum: Array) -> bool:
    # Even the true optimum is below the subsample's own by about half a unit per parameter.
    value, best_value = (sample.evaluate_objective(x, False).value for x in (point, sample_optimum))
    return value + len(point) >= best_value
