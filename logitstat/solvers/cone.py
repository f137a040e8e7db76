"""The cone of separating directions in design coordinates, and the limits of linear functions on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from logitstat.linalg.polyhedral import (
    generate_counterexamples,
    hash_rows,
    move_to_boundary,
    normalize_rows,
    remove_redundant_constraints,
)
from logitstat.solvers.problem import Solution
from logitstat.solvers.separation import ZERO_COMPONENT, collect_constraints, zero_rounding_errors
from logitstat.utils.typing import Array

MIN_ANGLE_TOLERANCE = 1e-9  # radians by which a function may lie outside the constraints and be implied
ROUNDING_FACTOR = 1e-14  # the relative error of a margin, for each unit of cancellation among its terms
MAX_CONSTRAINT_SIZE = 50_000_000  # numbers (400 MB) that are collected from the rows
MAX_SHARED_ENTRIES = 4  # nonzero entries of a saved constraint: the intercept and three columns

type LinearFunctions = Callable[[Array], Array]
"""Takes one direction, and returns the value of each function along it, with rounding errors set to 0."""


@dataclass(frozen=True)
class SeparatingCone:
    """The directions in which the estimates can diverge.

    Attributes
    ----------
    directions : (direction_count, parameter_count)
        An interior direction, then boundary directions that span the cone and show each sign that a reported
        coefficient can take. It has no rows if the data is not separated.
    space : (dimension, parameter_count)
    constraints : (constraint_count, dimension)
    center : (dimension,)
        The cone is `{t @ space: constraints @ t >= 0}`, and `center` is an interior `t`. All three are empty
        if `directions` holds every edge of the cone, as it does for separation by rare levels.
    tolerance
        The angle, in radians, below which a constraint's violation is rounding error.
    is_truncated
        Whether constraints were omitted at `MAX_CONSTRAINT_SIZE`. The cone is then too wide, so a function
        can be reported as undetermined although it has a limit, but no reported limit is wrong.
    is_approximate
        Whether `remove_identifying_rows` omitted the constraints. Only `directions` then decide each limit,
        so a function can be reported with a limit although another direction of the cone contradicts it.
    """

    directions: Array
    space: Array = field(default_factory=partial(np.empty, (0, 0)))
    constraints: Array = field(default_factory=partial(np.empty, (0, 0)))
    center: Array = field(default_factory=partial(np.empty, 0))
    tolerance: float = MIN_ANGLE_TOLERANCE
    is_truncated: bool = False
    is_approximate: bool = False

    def remove_identifying_rows(self) -> SeparatingCone:
        """Return a cone that can be shared: a constraint with many entries is a training row, up to scale."""
        entry_counts = (np.abs(self.constraints) > ZERO_COMPONENT).sum(axis=1)
        if entry_counts.max(initial=0) <= MAX_SHARED_ENTRIES:
            return self
        return SeparatingCone(self.directions, is_approximate=True)

    def find_signs(self, functions: LinearFunctions, exact_functions: LinearFunctions) -> Array:
        """Return each function's sign on the cone: 1, -1, 0 if it is always 0, or NaN if it takes both.

        `exact_functions` computes the same values, without setting small ones to 0.
        """
        signs = np.sign(functions(self.directions[0]))
        for indices in self.generate_undetermined(functions, exact_functions):
            signs.flat[indices] = np.nan
        return signs

    def generate_undetermined(
        self, functions: LinearFunctions, exact_functions: LinearFunctions
    ) -> Iterator[Array]:
        """Yield the flat indices of the functions that take both signs, the cheapest to decide first."""
        signs = np.sign(functions(self.directions[0])).ravel()
        is_pending = signs != 0
        for direction in self.directions[1:]:
            edge_signs = np.sign(functions(direction)).ravel()
            if len(indices := np.flatnonzero((edge_signs != 0) & (edge_signs != signs))):
                is_pending[indices] = False
                yield indices
        if not len(self.constraints) or not is_pending.any():
            return
        pending = np.flatnonzero(is_pending)
        rows = np.array([exact_functions(direction).ravel()[pending] for direction in self.space]).T
        rows *= (signs[pending] / np.linalg.norm(rows, axis=1))[:, None]
        is_finite = np.isfinite(rows).all(axis=1)
        pending, rows = pending[is_finite], rows[is_finite]
        _, distinct, inverse = np.unique(hash_rows(rows), return_index=True, return_inverse=True)
        members = np.split(pending[np.argsort(inverse)], np.cumsum(np.bincount(inverse))[:-1])
        rows = rows[distinct]
        for indices, _ in generate_counterexamples(self.constraints, self.center, rows, self.tolerance):
            yield np.concatenate([members[index] for index in indices])


def build_design_cone(solution: Solution) -> SeparatingCone:
    cone, problem = solution.cone, solution.problem
    if cone is None:
        return SeparatingCone(np.empty((0, len(solution.params))))
    center = np.linalg.lstsq((cone.space * cone.scale).T, cone.center * cone.scale)[0]
    center /= np.linalg.norm(center)
    constraints, is_complete = cone.constraints, True
    if constraints is None:
        max_count = MAX_CONSTRAINT_SIZE // len(center)
        margins, is_complete = collect_constraints(
            solution.source, problem.family, cone.space, center, max_count=max_count
        )
        constraints = normalize_rows(margins)

    space = solution.to_design_directions(cone.space)
    tolerance = max(MIN_ANGLE_TOLERANCE, ROUNDING_FACTOR * _compute_cancellation(solution))
    constraints = remove_redundant_constraints(constraints, center, tolerance)
    is_simplicial = is_complete and len(constraints) == np.linalg.matrix_rank(constraints) == len(center)
    if is_simplicial:
        edges = np.linalg.inv(constraints).T
    else:
        coefficients = zero_rounding_errors(
            problem.to_reported(space), problem.to_reported(np.abs(space), absolute=True)
        )
        edges = _find_boundary_directions(constraints, center, normalize_rows(coefficients.T), tolerance)
    edges = normalize_rows(edges)
    edges[np.abs(edges) < ZERO_COMPONENT] = 0.0
    edges = zero_rounding_errors(edges @ space, np.abs(edges) @ np.abs(space))
    directions = np.vstack([solution.to_design_directions(cone.center), edges])
    if is_simplicial:
        return SeparatingCone(directions)
    return SeparatingCone(directions, space, constraints, center, tolerance, not is_complete)


def _compute_cancellation(solution: Solution) -> float:
    """Return the factor by which the terms of a margin in design coordinates can exceed the margin."""
    assert solution.cone is not None
    if not solution.basis.steps:
        return 1.0
    equation_count = solution.family.equation_count
    magnitudes = solution.basis.to_design(np.abs(solution.cone.space), equation_count, absolute=True)
    sizes = np.tile(solution.column_sizes, equation_count)
    return float((magnitudes[:, : len(sizes)] @ sizes).max())


def _find_boundary_directions(constraints: Array, center: Array, functions: Array, tolerance: float) -> Array:
    """Return boundary directions that span the cone with `center`, and show every sign of `functions`."""
    axes = np.eye(len(center))
    directions = move_to_boundary(constraints, center, np.vstack([axes, -axes]))
    directions = directions[np.linalg.norm(directions, axis=1) > tolerance]
    functions = functions * np.where(functions @ center < 0, -1.0, 1.0)[:, None]
    functions = functions[(functions @ normalize_rows(directions).T > -np.sqrt(tolerance)).all(axis=1)]
    counterexamples = generate_counterexamples(constraints, center, functions, tolerance)
    return np.vstack([directions, *(direction for _, direction in counterexamples)])
