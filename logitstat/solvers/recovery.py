"""Restarts of the Newton loop after divergence or ill-conditioning."""

from dataclasses import replace

import numpy as np

from logitstat.errors import ConvergenceError
from logitstat.families.base import MARGIN_TOLERANCE
from logitstat.families.glm import GLMFamily
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import MAX_VARIANCE_INFLATION, InformationFactor
from logitstat.solvers.basis import COLLINEAR_SHARE, residualize_collinear_columns
from logitstat.solvers.constrained import constrain_objective, find_feasible_start
from logitstat.solvers.extreme_values import describe_extreme_value
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import IterationError, ObjectiveValue
from logitstat.solvers.problem import Solution
from logitstat.solvers.separation import Cone, find_cone, find_cone_in_all_rows, find_pivots
from logitstat.sources.base import Source
from logitstat.utils.parallel import Maximum
from logitstat.utils.typing import Array

SINGULAR_VARIANCE_INFLATION = 1e14  # standard errors have no correct digit beyond this
UNDERFLOW_SCALE = 1e-145  # root information per unit of column norm below which its square nearly underflows
MAX_BASIS_STEPS = 20
CANDIDATE_MARGIN = 12  # in log-odds; a row with a larger margin is a candidate for separation
CANDIDATE_STEP_COUNT = 10  # so is a row whose margin this many steps would change by 1
MAX_CONE_ERROR = 1e-12  # relative margin along the center that a row that is not separated may have
# Where no rows are separated and extrapolation has failed this often at a negligible decrement, the steps are
# driven by the rounding error of a nearly exact relation. The point is the optimum to 1e-6 standard errors.
MAX_FLAT_RESTARTS = 2
FLAT_DECREMENT = 1e-12
MIN_STEP_SHARE = 1e-6  # relative size below which a component of a divergent step is not extrapolated
MIN_EXTRAPOLATION = 2.0  # multiples of a divergent step; Newton's method covers a shorter distance
MAX_EXTRAPOLATION = 2000.0  # multiples of a divergent step; every probability has underflowed by then


def maximize_with_recovery(
    solution: Solution,
    max_iterations: int,
    initial_factor: InformationFactor | None = None,
    initial_value: ObjectiveValue | None = None,
) -> Solution:
    """Maximize the likelihood. Restart after detecting separation or re-orthogonalizing the basis."""
    iteration = delay = flat_restart_count = 0
    while True:
        objective = solution.build_objective(MAX_VARIANCE_INFLATION)
        try:
            result = maximize_objective(
                constrain_objective(solution, objective),
                find_feasible_start(solution, solution.point),
                max_iterations,
                initial_factor,
                initial_value=initial_value,
                first_iteration=iteration,
                divergence_check_delay=delay,
            )
        except IterationError as error:
            assert error.point is not None
            solution = replace(solution, params=solution.embed_free(error.point))
            restarted = _detect_remaining_separation(solution) if iteration < max_iterations else None
            if restarted is None:
                raise ConvergenceError(f"{error}{_describe_cause(solution)}") from None
            solution, delay, iteration = restarted, 0, iteration + 1
            initial_factor = initial_value = None
            continue

        solution, step = solution.apply_result(result), result.divergent_step
        inflation = _get_variance_inflation(solution, result.information_factor)
        if step is None and inflation < MAX_VARIANCE_INFLATION:
            return solution
        restarted = _detect_separation(solution, _build_candidate(solution, step))
        if restarted is None and inflation >= MAX_VARIANCE_INFLATION:
            restarted = _reorthogonalize_basis(solution, result.information_factor.information)
        if restarted is None and step is None:
            if inflation < SINGULAR_VARIANCE_INFLATION:
                return solution
            if (restarted := _detect_remaining_separation(solution)) is None:
                raise ConvergenceError(
                    "A coefficient depends only on rows whose fitted probabilities are too close to 0 or 1 "
                    f"for double precision.{_describe_cause(solution)}"
                )
        initial_factor, initial_value, iteration = None, None, result.iteration_count + 1
        if restarted is not None:
            solution, delay = restarted, 0
        elif step is not None:
            assert result.last_value is not None
            flat_restart_count += bool(step @ result.last_value.score < FLAT_DECREMENT)
            if flat_restart_count > MAX_FLAT_RESTARTS and inflation < SINGULAR_VARIANCE_INFLATION:
                return solution
            solution, delay = _extrapolate_step(solution, step), delay + 1
            initial_value = result.last_value if np.array_equal(solution.point, result.point) else None


def exclude_one_sided_columns(solution: Solution, sample: Source) -> Solution:
    """Apply the cone of the columns that are nonzero for only one outcome, if there are any.

    This is the usual kind of separation, and counting finds it sooner than Newton's method diverges.
    """
    family = solution.family
    if not isinstance(family, GLMFamily) or len(solution.params) != solution.problem.column_count:
        return solution

    def sum_by_outcome(block: Block) -> Array:
        return block.multiply_transpose(np.array([block.y > 0, block.y < 1], dtype=float))

    indices = solution.free_indices
    for source in (sample, solution.source):
        indices = indices[(source.map_reduce(sum_by_outcome)[:, indices] == 0).any(axis=0)]
        if not len(indices):
            return solution
    cone = find_cone_in_all_rows(solution.source, family, indices, solution.params)
    if cone is None:
        return solution
    # Refits search parts of this cone in other bases, so every parameter needs its scale.
    scale = solution.column_sizes
    scale[indices] = cone.scale[indices]
    return apply_cone(solution, cone._replace(scale=np.where(scale > 0, scale, 1.0)))


def apply_cone(solution: Solution, cone: Cone) -> Solution:
    """Return the model of the rows that `cone` does not separate, with one parameter fixed per dimension."""
    indices = solution.kept_indices
    fixed = find_pivots(cone.space * cone.scale)
    params = solution.params - np.linalg.solve(cone.space[:, fixed].T, solution.params[fixed]) @ cone.space
    params[fixed] = 0.0
    return replace(
        solution,
        family=replace(solution.problem.family, limit_direction=cone.center),
        free_indices=indices[~np.isin(indices, fixed)],
        params=params,
        cone=cone,
    )


def find_solution_cone(solution: Solution, candidate: Array) -> Cone | None:
    """Return the cone among the rows whose margin along `candidate` exceeds 1."""
    problem, indices = solution.problem, solution.kept_indices
    null_params = problem.compute_null_params(offset=False)
    return find_cone(solution.source, solution.basis, problem.family, indices, null_params, candidate)


def _describe_cause(solution: Solution) -> str:
    return describe_extreme_value(solution.problem, solution.to_design(solution.params))


def _get_variance_inflation(solution: Solution, factor: InformationFactor) -> float:
    """Return the largest variance inflation, or infinity if a parameter's information underflows."""
    has_underflow = (factor.scale < UNDERFLOW_SCALE * _get_free_norms(solution)).any()
    return np.inf if has_underflow else factor.max_variance_inflation


def _get_free_norms(solution: Solution) -> Array:
    return solution.basis.column_norms.take(solution.free_indices, mode="wrap")


def _build_candidate(solution: Solution, step: Array | None) -> Array:
    """Return a direction with a margin above 1 in the rows that are in the tail or that `step` moves."""
    family, params = solution.family, solution.params
    candidate = params / CANDIDATE_MARGIN
    if step is not None:
        candidate += CANDIDATE_STEP_COUNT * solution.embed_free(step)
    if not isinstance(family, GLMFamily) or family.is_canonical:
        return candidate
    # In a thinner tail than the logistic, both the margins and the steps are smaller.
    max_rate = solution.source.map_reduce(
        lambda block: Maximum(np.nan_to_num(family.compute_margin_rates(block, params), posinf=1.0).max())
    )
    return candidate * np.sqrt(max_rate)


def _detect_remaining_separation(solution: Solution) -> Solution | None:
    """Search all rows, before the fit raises an error. A restart begins at the null model."""
    problem = solution.problem
    if problem.family.is_quadratic:
        return None
    start = np.nan_to_num(solution.params)
    cone = find_cone_in_all_rows(solution.source, problem.family, solution.kept_indices, start)
    null = replace(solution, params=problem.compute_null_params())
    return _accept_cone(null if null.cone is None else apply_cone(null, null.cone), cone)


def _detect_separation(solution: Solution, candidate: Array) -> Solution | None:
    """Return the model with more rows separated, or in a basis that can decide that; otherwise None."""
    family, known = solution.problem.family, solution.cone
    if family.is_quadratic:
        return None
    if known is not None:  # the rows that are known to be separated remain candidates
        directions = candidate[None]
        max_margin = solution.source.map_reduce(
            lambda block: Maximum(np.abs(family.compute_margins(block, directions)).max(initial=0))
        )
        candidate = candidate + (float(max_margin) + 2) * known.center
    return _accept_cone(solution, find_solution_cone(solution, candidate))


def _accept_cone(solution: Solution, cone: Cone | None) -> Solution | None:
    family, known = solution.problem.family, solution.cone
    if cone is None or (known is not None and len(cone.space) <= len(known.space)):
        return None
    error = find_center_error(solution, cone)
    if error > min(MAX_CONE_ERROR * np.abs(cone.center) @ cone.scale, MARGIN_TOLERANCE):
        limit = replace(solution, family=replace(family, limit_direction=cone.center))
        null_point = solution.problem.compute_null_params(offset=False)[solution.free_indices]
        information = limit.evaluate_objective(null_point, True).information
        assert information is not None
        if reorthogonalized := _reorthogonalize_basis(solution, information):
            return reorthogonalized
    return apply_cone(solution, cone) if error <= MARGIN_TOLERANCE else None


def find_center_error(solution: Solution, cone: Cone) -> float:
    """Return the largest absolute margin along the center among the rows that are not separated."""

    def find_max_error(block: Block) -> Maximum:
        margins = solution.problem.family.compute_margins(block, cone.center[None])
        return Maximum(np.abs(margins).max(where=margins < 1 / 2, initial=0.0))

    return float(solution.source.map_reduce(find_max_error))


def _extrapolate_step(solution: Solution, step: Array) -> Solution:
    """Move to the maximum along `step`, by bisection. In a tail, Newton's method converges only linearly."""
    sizes = np.abs(step) * _get_free_norms(solution)
    point = solution.point
    is_moving = (sizes > MIN_STEP_SHARE * sizes.max()) & (np.abs(step) > MIN_STEP_SHARE * np.abs(point))
    direction = np.where(is_moving, step, 0.0)

    def is_increasing(length: float) -> bool:
        candidate = solution.evaluate_objective(point + length * direction, False)
        return bool(np.isfinite(candidate.value) and candidate.score @ direction > 0)

    length, stride = 0.0, MIN_EXTRAPOLATION
    while stride < MAX_EXTRAPOLATION and is_increasing(length + stride):
        length, stride = length + stride, 2 * stride
    while (stride := stride / 2) >= MIN_EXTRAPOLATION:
        length += stride * is_increasing(length + stride)
    return replace(solution, params=solution.embed_free(point + length * direction))


def _reorthogonalize_basis(solution: Solution, information: Array) -> Solution | None:
    """Return the model in a basis that suits the current row weights, or None if the basis already does."""
    basis, equation_count = solution.basis, solution.family.equation_count
    column_count = solution.problem.column_count
    size = equation_count * column_count
    information = solution.embed_free(solution.embed_free(information).T)[:size, :size]
    gram = np.einsum("ijik->jk", information.reshape((equation_count, column_count) * 2))
    free_columns = solution.free_indices[solution.free_indices < size] % column_count
    is_free = np.bincount(free_columns, minlength=column_count) == equation_count
    columns = basis.kept_columns[is_free[basis.kept_columns]]
    step = residualize_collinear_columns(gram, columns, COLLINEAR_SHARE)
    if not step.coefficients.any() or len(basis.steps) > MAX_BASIS_STEPS:
        return None
    change = replace(basis, steps=(step,))
    cone, family = solution.cone, solution.family
    if cone is not None:
        cone = cone._replace(
            center=change.to_working(cone.center, equation_count),
            space=change.to_working(cone.space, equation_count),
        )
        family = replace(family, limit_direction=cone.center)
    return replace(
        solution,
        source=change.transform_source(solution.source),
        family=family,
        basis=replace(basis, steps=(*basis.steps, step)),
        params=change.to_working(solution.params, equation_count),
        cone=cone,
    )
