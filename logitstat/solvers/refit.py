"""Refits with fewer or more columns, which reuse the basis, the cone and the information of a known fit."""

from dataclasses import replace

import numpy as np

from logitstat.families.base import MARGIN_TOLERANCE
from logitstat.linalg.cholesky import MAX_VARIANCE_INFLATION, InformationFactor
from logitstat.solvers.basis import Basis, Residualization, find_relation_terms
from logitstat.solvers.maximum_likelihood import (
    DEFAULT_MAX_ITERATIONS,
    build_null_solution,
    initialize_solution,
    maximize_from_start,
    order_columns,
)
from logitstat.solvers.problem import Problem, Solution
from logitstat.solvers.recovery import apply_cone, find_center_error, find_solution_cone
from logitstat.solvers.separation import ZERO_MARGIN, Cone, search_cone, zero_rounding_errors
from logitstat.solvers.warm_start import WarmStart
from logitstat.utils.typing import Array

MAX_COPIED_SHARE = 0.8  # of the columns; copying fewer costs less than multiplying by the unused ones
# Beyond this Wald statistic per row for the dropped columns, the row weights change too much for the
# parent's information to be reused.
MAX_REUSE_STATISTIC_PER_ROW = 0.005


def refit_columns(parent: Solution, columns: Array, start: Array | None = None) -> Solution:
    """Fit `columns`, a subset of those that `parent` was fitted on, by maximum likelihood.

    `start` holds initial parameters in design coordinates. By default they maximize the quadratic
    approximation of the parent's log-likelihood.
    """
    null = _initialize_subset(parent, order_columns(parent.problem, columns))
    null = _apply_accurate_cone(null, _restrict_cone(parent, null))
    warm_start = _project_optimum(parent, null) if start is None else WarmStart(_to_point(null, start))
    kept_columns, source = null.basis.kept_columns, null.source
    if len(kept_columns) < MAX_COPIED_SHARE * null.problem.column_count:
        source = source.map_blocks(lambda block: block.zero_other_columns(kept_columns))
    solution = maximize_from_start(replace(null, source=source), warm_start, DEFAULT_MAX_ITERATIONS)
    is_same_basis = solution.basis is null.basis
    return replace(
        solution,
        source=null.source if is_same_basis else solution.basis.transform_source(null.problem.source),
    )


def refit_with_appended_columns(parent: Solution, problem: Problem) -> Solution:
    """Fit `problem`, the parent's with more columns at the end, from the parent's optimum and cone."""
    null, _ = initialize_solution(problem)
    indices = problem.get_parameter_indices(np.arange(parent.problem.column_count))
    embedding = np.eye(len(null.params))[indices]
    if parent.cone is not None:  # more columns can only separate more rows, which the loop detects
        scale = np.ones(len(null.params))
        scale[indices] = parent.cone.scale
        directions = _get_design_directions(parent, parent.cone) @ embedding
        null = _apply_accurate_cone(null, _transfer_cone(parent.cone._replace(scale=scale), directions, null))
    start = _to_point(null, parent.to_design(parent.params) @ embedding)
    return maximize_from_start(null, WarmStart(start), DEFAULT_MAX_ITERATIONS)


def _initialize_subset(parent: Solution, columns: Array) -> Solution:
    """Return the null model of `columns`, in the parent's basis unless the aliasing changes."""
    problem, basis = parent.problem, parent.basis
    is_used = np.zeros(problem.column_count, dtype=bool)
    is_used[columns] = True
    is_still_aliased = is_used[basis.aliased_columns]
    relations = basis.relations[is_still_aliased]
    # A column that was aliased with a dropped column becomes estimable.
    if find_relation_terms(np.abs(relations) * basis.column_norms)[:, ~is_used].any():
        return initialize_solution(problem, columns)[0]
    # Any part of a residualization is a valid change of basis. The Newton loop checks its conditioning.
    steps = (
        Residualization(columns[is_used[columns]], coefficients[is_used[columns]] * is_used)
        for columns, coefficients in basis.steps
    )
    subset = Basis(
        basis.kept_columns[is_used[basis.kept_columns]],
        basis.column_norms,
        relations,
        tuple(step for step in steps if len(step.columns)),
        basis.aliased_columns[is_still_aliased],
    )
    return build_null_solution(problem, subset, subset.transform_source(problem.source))


def _restrict_cone(parent: Solution, null: Solution) -> Cone | None:
    """Return the cone of the smaller model, which can separate only rows that the parent separates."""
    if parent.cone is None:
        return None
    directions = _get_design_directions(parent, parent.cone)
    if unchanged := _transfer_cone(parent.cone, directions, null):
        return unchanged
    candidate, space = 2 * null.to_working(directions[0]), directions[1:]
    dropped_parts = np.delete(space * parent.cone.scale, null.free_indices, axis=1)
    is_lost = dropped_parts.any(axis=1)
    has_new_columns = not np.isin(null.basis.kept_columns, parent.basis.kept_columns).all()
    if has_new_columns or np.linalg.matrix_rank(dropped_parts, ZERO_MARGIN) < is_lost.sum():
        return find_solution_cone(null, candidate)
    # No combination of the lost directions avoids the dropped columns, so the others span the cone.
    space = zero_rounding_errors(null.to_working(space[~is_lost]), np.abs(space[~is_lost]))
    return search_cone(null.source, null.family, space, parent.cone.scale, candidate)


def _apply_accurate_cone(null: Solution, cone: Cone | None) -> Solution:
    """Apply `cone`, unless it is inaccurate in this basis. The Newton loop then finds it again."""
    if cone is None or find_center_error(null, cone) > MARGIN_TOLERANCE:
        return null
    return apply_cone(null, cone)


def _get_design_directions(solution: Solution, cone: Cone) -> Array:
    return solution.to_design_directions(np.vstack([cone.center, cone.space]))


def _transfer_cone(cone: Cone, design_directions: Array, null: Solution) -> Cone | None:
    """Return `cone` in the working coordinates of `null`, or None if it uses a column that `null` lacks."""
    if np.delete(design_directions, null.free_indices, axis=1).any():
        return None
    directions = zero_rounding_errors(null.to_working(design_directions), np.abs(design_directions))
    return cone._replace(center=directions[0], space=directions[1:])


def _to_point(null: Solution, params: Array) -> Array:
    """Return the free parameters of `null` for design parameters, ignoring those of dropped columns."""
    indices = null.kept_indices
    working = np.zeros(len(params))
    working[indices] = null.to_working(params)[indices]
    solution = replace(null, params=working)
    return (solution if null.cone is None else apply_cone(solution, null.cone)).point


def _project_optimum(parent: Solution, null: Solution) -> WarmStart:
    """Maximize the parent's quadratic approximation over the free parameters of `null`."""
    factor = parent.information_factor
    fallback = WarmStart(_to_point(null, parent.to_design(parent.params)))
    if factor is None or not len(null.free_indices):
        return fallback
    # Express each free parameter of the smaller model in the parent's free parameters.
    axes = parent.to_working(null.to_design(null.embed_free(np.eye(len(null.free_indices)))))
    basis, column_count = parent.basis, parent.problem.column_count
    for start in range(0, parent.family.equation_count * column_count, column_count):
        relations = basis.to_working(basis.relations)
        axes[:, start : start + column_count] -= axes[:, start + basis.aliased_columns] @ relations
    if parent.cone is not None:
        space, fixed = parent.cone.space, np.setdiff1d(parent.kept_indices, parent.free_indices)
        axes -= np.linalg.solve(space[:, fixed].T, axes[:, fixed].T).T @ space
    axes = axes[:, parent.free_indices]

    projected = InformationFactor(axes @ factor.information @ axes.T)
    if projected.max_variance_inflation >= MAX_VARIANCE_INFLATION:
        return fallback
    point = projected.solve_system(axes @ (factor.information @ parent.point))
    shift = point @ axes - parent.point
    is_near = shift @ factor.information @ shift < MAX_REUSE_STATISTIC_PER_ROW * null.source.row_count
    return WarmStart(point, projected if is_near else None)
