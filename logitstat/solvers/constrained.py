"""Newton steps for families that bound the linear predictor, such as the log-binomial model.

Each step maximizes the quadratic approximation subject to the bounds of all rows (sequential quadratic
programming). Rows enter the quadratic program only once a trial step violates them (cutting planes).
A constraint on a vector `x` is stored as the row `[minimum, *gradient]`, for `gradient @ x >= minimum`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import nnls

from logitstat.errors import ConvergenceError, DataError
from logitstat.families.glm import BOUNDARY_TOLERANCE
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import InformationFactor, Secant
from logitstat.solvers.objective import Objective
from logitstat.solvers.problem import Solution
from logitstat.utils.typing import Array

VIOLATION_TOLERANCE = BOUNDARY_TOLERANCE / 100  # smaller violations of a bound are rounding error
INFEASIBILITY_TOLERANCE = 1e-13  # a squared least-distance residual below this means an empty feasible set
START_CLEARANCES = (0.1, 1e-3, 1e-6)  # distances from the bounds to try for an initial point
MIN_SLACK_SHARE = 0.05  # of its distance from a bound where its likelihood is 0, that a row keeps in one step
MAX_CUTTING_PASSES = 200
MIN_CUT_COUNT = 20  # violated rows that a block contributes in one pass
NNLS_ITERATIONS_PER_CONSTRAINT = 50

type BoundsFunction = Callable[[Block], tuple[Array | float, Array | float]]


class InfeasibleError(DataError):
    """No parameters keep every row's linear predictor within the family's bounds."""


class Subspace(NamedTuple):
    """The free parameters `origin + coordinates @ directions`."""

    origin: Array
    directions: Array

    def to_point(self, coordinates: Array) -> Array:
        return self.origin + coordinates @ self.directions


class Projection(NamedTuple):
    """The shortest vector that meets some constraints, and their Lagrange multipliers."""

    shift: Array
    multipliers: Array


def constrain_objective(
    solution: Solution, objective: Objective, subspace: Subspace | None = None
) -> Objective:
    """Return an objective whose Newton steps respect the family's bounds, if it has any.

    If `subspace` is given, `objective` is a function of its coordinates.
    """
    if solution.family.predictor_bounds is None:
        return objective
    factorize = partial(_ConstrainedFactor, solution, subspace or _build_full_space(solution))
    return replace(objective, factorize=factorize, always_refresh=True)


def find_feasible_start(solution: Solution, start: Array, subspace: Subspace | None = None) -> Array:
    """Return `start` if its log-likelihood is finite, and otherwise the nearest point inside the bounds."""
    if solution.family.predictor_bounds is None:
        return start
    subspace = subspace or _build_full_space(solution)
    point = subspace.to_point(start)
    if np.isfinite(solution.evaluate_objective(point, False).value):
        return start
    gram = solution.restrict_to_free(solution.source.map_reduce(lambda block: block.compute_gram(None)))
    metric = subspace.directions @ gram @ subspace.directions.T / solution.source.row_count
    axes = InformationFactor(metric).covariance_factor.T
    for clearance in START_CLEARANCES:
        get_bounds = partial(_get_inner_bounds, solution, clearance)
        projection = _project_onto_bounds(solution, Subspace(point, axes @ subspace.directions), get_bounds)
        if projection is not None:
            return start + projection.shift @ axes
    raise InfeasibleError(
        "No coefficients keep every row's probability between 0 and 1 under this link. "
        "Add an intercept, check the offset, or use another link."
    )


def solve_bounded_step(
    solution: Solution, axes: Subspace, score: Array, constraints: Array | None = None
) -> Projection:
    """Maximize `score @ step - step @ step / 2` with `axes.to_point(step)` inside the bounds.

    `axes` has the current point as its origin, and unit information. The multipliers start with those of the
    additional `constraints` on `step`.
    """
    if constraints is not None:
        constraints = np.column_stack([constraints[:, 0] - constraints[:, 1:] @ score, constraints[:, 1:]])
    unconstrained = Subspace(axes.to_point(score), axes.directions)
    get_bounds = partial(_get_step_bounds, solution, axes.origin)
    projection = _project_onto_bounds(solution, unconstrained, get_bounds, constraints)
    if projection is None:
        raise ConvergenceError(
            "No Newton step keeps every probability between 0 and 1. Check for extreme values."
        )
    return Projection(score + projection.shift, projection.multipliers)


class _ConstrainedFactor(InformationFactor):
    def __init__(self, solution: Solution, subspace: Subspace, information: Array) -> None:
        super().__init__(information)
        self.solution, self.subspace = solution, subspace

    def compute_step(self, point: Array, score: Array, secants: Sequence[Secant]) -> tuple[Array, float]:
        whitening = self.covariance_factor.T
        axes = Subspace(self.subspace.to_point(point), whitening @ self.subspace.directions)
        step = solve_bounded_step(self.solution, axes, whitening @ score).shift
        return step @ whitening, float(step @ step)


def _build_full_space(solution: Solution) -> Subspace:
    return Subspace(np.zeros(len(solution.free_indices)), np.eye(len(solution.free_indices)))


def _get_inner_bounds(solution: Solution, clearance: float, block: Block) -> tuple[float, float]:
    assert solution.family.predictor_bounds is not None
    lower, upper = solution.family.predictor_bounds
    return lower + clearance, upper - clearance


def _get_step_bounds(solution: Solution, point: Array, block: Block) -> tuple[Array, Array]:
    """Keep rows away from a bound that contradicts their outcome, near which Newton's method is slow."""
    lower, upper = _get_inner_bounds(solution, 0.0, block)
    (eta,) = solution.family.compute_limit_predictor(block, solution.embed_free(point))
    lower_slack, upper_slack = (
        np.minimum(slack, 1.0) * MIN_SLACK_SHARE for slack in (eta - lower, upper - eta)
    )
    return lower + lower_slack * (block.y > 0), upper - upper_slack * (block.y < 1)


def _project_onto_bounds(
    solution: Solution, axes: Subspace, get_bounds: BoundsFunction, constraints: Array | None = None
) -> Projection | None:
    """Return the shortest coordinates in `axes` that meet the bounds and `constraints`, or None."""
    if constraints is None:
        constraints = np.empty((0, 1 + len(axes.directions)))
    previous_shift = np.full(len(axes.directions), np.nan)
    for _ in range(MAX_CUTTING_PASSES):
        projection = _solve_least_distance(constraints)
        if projection is None or np.array_equal(projection.shift, previous_shift):
            return projection
        previous_shift = projection.shift
        trial = Subspace(axes.to_point(projection.shift), axes.directions)
        cuts = np.vstack(solution.source.map_reduce(partial(_find_violations, solution, trial, get_bounds)))
        if not len(cuts):
            return projection
        cuts[:, 0] += cuts[:, 1:] @ projection.shift
        constraints = np.vstack([constraints, cuts])
    return None


def _find_violations(
    solution: Solution, axes: Subspace, get_bounds: BoundsFunction, block: Block
) -> list[Array]:
    """Return the constraints on the coordinates of `axes` from the rows that its origin violates most."""
    lower, upper = get_bounds(block)
    (eta,) = solution.family.compute_limit_predictor(block, solution.embed_free(axes.origin))
    violations, dimension = np.maximum(lower - eta, eta - upper), len(axes.directions)
    rows = np.flatnonzero(violations > VIOLATION_TOLERANCE)
    rows = rows[np.unique(-violations[rows], return_index=True)[1][: max(MIN_CUT_COUNT, 2 * dimension)]]
    if not len(rows):
        return [np.empty((0, 1 + dimension))]
    signs = np.where((eta < lower)[rows], 1.0, -1.0)
    gradients = block.take_rows(rows).multiply_vector(solution.embed_free(axes.directions)) * signs
    return [np.vstack([violations[rows], gradients]).T]


def _solve_least_distance(constraints: Array) -> Projection | None:
    """Return the shortest vector that meets `constraints`, or None (Lawson and Hanson 1974, chapter 23)."""
    if not (constraints[:, 0] > 0).any():
        return Projection(np.zeros(constraints.shape[1] - 1), np.zeros(len(constraints)))
    norms = np.linalg.norm(constraints[:, 1:], axis=1)
    if not norms.all():
        return None
    matrix = constraints.T / norms
    scale = matrix[0].max()  # the solution is then of order 1, so the residual below loses no digits
    matrix[0] /= scale
    target = np.eye(len(matrix))[0]
    weights, residual_norm = nnls(matrix, target, maxiter=NNLS_ITERATIONS_PER_CONSTRAINT * len(norms))
    if residual_norm**2 < INFEASIBILITY_TOLERANCE:
        return None
    active = matrix.T[weights > 0]
    shift = scale * np.linalg.lstsq(active[:, 1:], active[:, 0])[0]
    return Projection(shift, scale * weights / residual_norm**2 / norms)
