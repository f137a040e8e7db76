"""Refits of a model with each column of replicate weights."""

from dataclasses import replace

import numpy as np

from logitstat.errors import ConvergenceError, DataError
from logitstat.linalg.cholesky import InformationFactor
from logitstat.solvers.maximum_likelihood import DEFAULT_MAX_ITERATIONS
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import IterationError, ObjectiveValue
from logitstat.solvers.problem import Solution
from logitstat.solvers.recovery import apply_cone, maximize_with_recovery
from logitstat.sources.memory_source import MemorySource
from logitstat.sources.survey_layout import ReplicateLayout
from logitstat.utils.call_context import track_progress
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array

# If two steps reduce the Newton decrement by this factor, the third leaves under 1e-6 of the deviation.
RELATIVE_TOLERANCE = 1e-8
MAX_EARLY_STOP_ITERATIONS = 2
MIN_MULTIPLIER_SPREAD = 1e-6  # range of a replicate's multipliers below which it only rescales the weights
MIN_INFORMATION_SHARE = 1e-7  # of the full sample's, in any direction; a replicate with less is singular
MIN_DIRECTION_SHARE = 1e-3  # relative size above which a column is named as part of a singular direction


def estimate_replicate_factor(solution: Solution, layout: ReplicateLayout) -> Array:
    """Return scaled deviations from the full-sample estimate, `(replicate_count, parameter_count)`."""
    if all(np.ptp(multipliers) < MIN_MULTIPLIER_SPREAD for multipliers in layout.multipliers):
        raise DataError(
            "Every replicate weight is proportional to the full-sample weight in the analyzed rows, as it is "
            "within one PSU, so the variance cannot be estimated. Use a larger subpopulation."
        )
    params = solution.to_design(solution.params)
    deviations = [
        _refit_replicate(solution, layout.multipliers[index], layout.names[index]) - params
        for index in track_progress(range(len(layout.names)), "replicates")
    ]
    return np.sqrt(layout.scales)[:, None] * np.array(deviations)


def _refit_replicate(full: Solution, multipliers: Array, name: str) -> Array:
    """Return design parameters, from Newton's method started at the full-sample estimate."""
    assert isinstance(full.source, MemorySource) and full.information_factor is not None
    block, order = full.source.block, full.source.order
    multipliers = multipliers if order is None else multipliers[order]
    block = replace(block, weights=block.apply_weights(multipliers))
    if not multipliers.all():  # the test for separation must not count rows of weight 0
        block = block.take_rows(np.flatnonzero(multipliers))
    if not len(block):
        raise DataError(
            f"The replicate weight {name} is 0 in every analyzed row. Use a larger subpopulation."
        )
    start = replace(full, source=MemorySource(block, None if order is None else np.arange(len(block))))
    initial = start.evaluate_objective(start.point, True)
    assert initial.information is not None
    if (direction := _find_singular_direction(full.information_factor, initial.information)) is not None:
        raise _build_replicate_error(name, full, full.to_design(full.embed_free(direction))[None])
    try:
        refit = _maximize_replicate(start, initial)
    except ConvergenceError as error:
        raise ConvergenceError(f"The fit with the replicate weight {name} failed. {error}") from None
    if refit.cone is None:
        return refit.to_design(refit.params)
    if full.cone is None or len(refit.cone.space) > len(full.cone.space):
        raise _build_replicate_error(name, full, refit.to_design_directions(refit.cone.space))
    params = full.to_working(refit.to_design(refit.params))
    return full.to_design(apply_cone(replace(full, params=params), full.cone).params)


def _maximize_replicate(start: Solution, initial: ObjectiveValue) -> Solution:
    """Stop early if convergence is fast, as it is on large data, since no final information is needed."""
    assert initial.information is not None
    if start.family.predictor_bounds or start.family.is_quadratic:
        return maximize_with_recovery(start, DEFAULT_MAX_ITERATIONS, None, initial)
    decrement = initial.score @ InformationFactor(initial.information).solve_system(initial.score)
    objective = start.build_objective()
    tolerance = max(RELATIVE_TOLERANCE * decrement, objective.tolerance)
    objective = replace(objective, tolerance=tolerance, needs_final_information=False)
    try:
        result = maximize_objective(objective, start.point, MAX_EARLY_STOP_ITERATIONS, initial_value=initial)
    except IterationError as error:
        assert error.point is not None
        return maximize_with_recovery(
            replace(start, params=start.embed_free(error.point)), DEFAULT_MAX_ITERATIONS
        )
    refit = start.apply_result(result)
    return refit if result.divergent_step is None else maximize_with_recovery(refit, DEFAULT_MAX_ITERATIONS)


def _find_singular_direction(full_factor: InformationFactor, information: Array) -> Array | None:
    covariance_factor = full_factor.covariance_factor
    shares, directions = np.linalg.eigh(covariance_factor.T @ information @ covariance_factor)
    return covariance_factor @ directions[:, 0] if (shares < MIN_INFORMATION_SHARE).any() else None


def _build_replicate_error(name: str, full: Solution, directions: Array) -> DataError:
    problem = full.problem
    coefficients = directions[:, : full.family.equation_count * problem.column_count]
    sizes = np.abs(coefficients).reshape(-1, problem.column_count).max(axis=0) * full.basis.column_norms
    # Diagnostics append columns that have no name.
    is_involved = sizes >= MIN_DIRECTION_SHARE * sizes.max()
    columns = [
        column for column, is_named in zip(problem.column_names, is_involved, strict=False) if is_named
    ]
    return DataError(
        f"With the replicate weight {name}, {format_list(columns, quote=False) or 'a coefficient'} has no "
        "finite estimate, so the replicate variance is undefined. Merge the rare levels, remove the term, "
        "or use strata= and clusters= in place of replicate_weights=."
    )
