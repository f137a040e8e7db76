"""Polyhedral cones `{d: A d >= 0}`, decided by nonnegative least squares (Lawson and Hanson 1974).

`constraints` is the matrix A, `(constraint_count, dimension)`, with rows of unit length. `center` is a point
with `A @ center > 0`. By Farkas' lemma, a linear function is nonnegative on the cone exactly when it is a
nonnegative combination of the constraints; it is then called implied.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import nnls

from logitstat.utils.typing import Array

MIN_CONE_WIDTH = 1e-11  # radians; the constraints of a narrower cone are equalities with rounding error
MIN_MULTIPLIER_SHARE = 1e-3  # of the largest multiplier; a smaller one does not prove an equality
NNLS_ITERATIONS_PER_DIMENSION = 100  # fewer than 3 are typical
HASH_DECIMALS = 13  # unit vectors that agree to this many decimals are duplicates
TIE_TOLERANCE = 1e-12  # relative difference below which two constraints are reached together

# A certificate for one function is tried on the next functions too. That window grows while it decides at
# least this many of them per function that it holds, the break-even point of its cost.
MIN_WINDOW_YIELD = 1 / 256
MIN_WINDOW_SIZE = 64

# Redundant constraints cost only storage, so the search for them ends after this many multiplications
# (about a second). In many dimensions, where it ends early, few constraints are redundant.
MAX_REDUCTION_WORK = 1e9
CALL_OVERHEAD_WORK = 2e5  # the cost of one iteration in Python, in multiplications

WORKING_SET_PER_DIMENSION = 4  # constraints that enter a projection's least-squares problem at once
MAX_PRODUCT_SIZE = 2**21  # elements in a temporary matrix of functions by constraints


class _Projection(NamedTuple):
    """A function's projection on the nonnegative combinations of constraints.

    If the function is not implied, it is negative along `direction`, and no constraint is.
    """

    active_constraints: Array
    direction: Array | None


def normalize_rows(rows: Array) -> Array:
    """Return the nonzero rows, scaled to unit length."""
    lengths = np.sqrt(np.vecdot(rows, rows))
    return rows[lengths > 0] / lengths[lengths > 0, None]


def hash_rows(rows: Array) -> Array:
    """Return a number for each unit row that is equal for duplicates: two generic projections."""
    angles = np.arange(1, rows.shape[1] + 1) ** 2
    return (rows @ np.cos(angles)).round(HASH_DECIMALS) + 1j * (rows @ np.sin(angles)).round(HASH_DECIMALS)


def find_distinct_rows(rows: Array) -> Array:
    """Return the index of the first of each set of duplicates, sorted by hash, not by row index."""
    return np.unique(hash_rows(rows), return_index=True)[1]


def find_interior_point(constraints: Array) -> tuple[Array | None, Array]:
    """Return the shortest point with `constraints @ point >= 1`, and no equalities.

    If the cone has no interior, return None and the indices of some constraints that are 0 throughout it.
    This is least-distance programming; Gordan's theorem gives the two alternatives.
    """
    target = np.append(np.zeros(constraints.shape[1]), 1.0)
    multipliers, width = _solve_nonnegative(np.column_stack([constraints, np.ones(len(constraints))]), target)
    if width > MIN_CONE_WIDTH:
        active = constraints[multipliers > 0]
        point = np.linalg.lstsq(active, np.ones(len(active)))[0]
        if (constraints @ point).min() > 0:
            return point, np.empty(0, dtype=int)
    return None, np.flatnonzero(multipliers >= MIN_MULTIPLIER_SHARE * multipliers.max())


def move_to_boundary(constraints: Array, center: Array, directions: Array) -> Array:
    """Add to each of `directions` the multiple of `center` that puts it on the boundary of the cone."""
    multiples = (directions @ constraints.T / (constraints @ center)).min(axis=-1, keepdims=True)
    return directions - multiples * center


def remove_redundant_constraints(constraints: Array, center: Array, tolerance: float) -> Array:
    """Return constraints that define the same cone, by Clarkson's algorithm (1994).

    `tolerance` is the angle, in radians, by which an implied constraint may lie outside the others.
    """
    dimension = constraints.shape[1]
    if len(constraints) <= dimension:
        return constraints
    heights = constraints @ center
    pending, facets, work = np.arange(len(constraints)), [int(heights.argmin())], 0.0
    pending = pending[pending != facets[0]]
    candidates = constraints[pending]
    while len(pending) and work < MAX_REDUCTION_WORK:
        work += CALL_OVERHEAD_WORK + (len(pending) + len(facets)) * dimension * (dimension + 16)
        active, direction = _project_function(constraints[facets], candidates[0], tolerance)
        if direction is None:
            is_decided = _is_combination(active, candidates, tolerance)
            is_decided[0] = True
        else:  # the first constraint that a ray from the center reaches is a facet
            ratios = candidates @ direction / heights[pending]
            tied = np.flatnonzero(ratios <= ratios.min() + TIE_TOLERANCE * abs(ratios.min()))
            facets.append(pending[tied[heights[pending[tied]].argmin()]])
            is_decided = pending == facets[-1]
        pending, candidates = pending[~is_decided], candidates[~is_decided]
    return constraints[np.sort(np.append(pending, facets))]


def generate_counterexamples(
    constraints: Array, center: Array, functions: Array, tolerance: float
) -> Iterator[tuple[Array, Array]]:
    """Yield the indices of `functions` that are not implied, with directions of the cone that show it.

    `functions` has unit rows. Each index is yielded once. Most functions are decided without a least-squares
    problem of their own: they equal a constraint, or share the certificate of another function.
    """
    pending = np.flatnonzero(~_is_constraint(constraints, functions, tolerance))
    if not len(pending):
        return
    chunk_count = -(-len(pending) * len(constraints) // MAX_PRODUCT_SIZE)
    is_pending = np.zeros(len(functions), dtype=bool)
    for indices, directions in _propose_directions(constraints, center, functions, pending, chunk_count):
        is_negative = np.vecdot(functions[indices], directions) < -tolerance
        is_pending[indices[~is_negative]] = True
        if is_negative.any():
            yield indices[is_negative], directions[is_negative]

    pending, window_size = np.flatnonzero(is_pending), MIN_WINDOW_SIZE
    while len(pending):
        window = pending[:window_size]
        active, direction = _project_function(constraints, functions[window[0]], tolerance)
        if direction is None:
            is_decided = _is_combination(active, functions[window], tolerance)
        else:
            direction = move_to_boundary(constraints, center, direction)
            is_decided = functions[window] @ direction < -tolerance
            if is_decided.any():
                yield window[is_decided], direction[None]
        is_decided[0] = True
        pending = np.append(window[~is_decided], pending[window_size:])
        is_productive = is_decided.sum() > 1 + MIN_WINDOW_YIELD * len(window)
        window_size = 2 * len(window) if is_productive else max(len(window) // 2, MIN_WINDOW_SIZE)


def _propose_directions(
    constraints: Array, center: Array, functions: Array, indices: Array, chunk_count: int
) -> Iterator[tuple[Array, Array]]:
    """Yield chunks of `indices`, with a boundary direction along which each function may be negative.

    Scaled to be 1 at `center`, the constraints are a point cloud, and a function is implied if it lies in
    the convex hull. In many dimensions, the Mahalanobis direction from the mean excludes most other points.
    """
    points = constraints / (constraints @ center)[:, None]
    precision = np.linalg.pinv(points.T @ points, hermitian=True)
    for chunk in np.array_split(indices, min(chunk_count, len(indices))):
        directions = -functions[chunk] @ precision
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        yield chunk, move_to_boundary(constraints, center, directions / np.where(lengths > 0, lengths, 1.0))


def _project_function(constraints: Array, function: Array, tolerance: float) -> _Projection:
    """Project on a working set of constraints, adding those that the resulting direction violates most."""
    batch_size = WORKING_SET_PER_DIMENSION * len(function) + MIN_WINDOW_SIZE
    is_working, margins = np.zeros(len(constraints), dtype=bool), -(constraints @ function)
    candidates = np.arange(len(constraints))
    while True:
        if len(candidates) > batch_size:
            candidates = candidates[np.argpartition(margins[candidates], batch_size)[:batch_size]]
        is_working[candidates] = True
        working = constraints[is_working]
        multipliers, distance = _solve_nonnegative(working, function)
        active = working[multipliers > 0]
        if distance <= tolerance:
            return _Projection(active, None)
        direction = (multipliers @ working - function) / distance
        if len(active):  # a small residual has a large relative error, so orthogonalize it again
            direction -= np.linalg.lstsq(active, active @ direction)[0]
        margins = constraints @ direction
        if not len(candidates := np.flatnonzero((margins < 0) & ~is_working)):
            return _Projection(active, direction)


def _is_constraint(constraints: Array, functions: Array, tolerance: float) -> Array:
    """Return whether each function is within `tolerance` of the constraint with the nearest hash."""
    hashes = hash_rows(constraints).real
    order = np.argsort(hashes)
    midpoints = (hashes[order[:-1]] + hashes[order[1:]]) / 2
    differences = constraints[order[np.searchsorted(midpoints, hash_rows(functions).real)]] - functions
    return np.vecdot(differences, differences) <= tolerance**2


def _is_combination(constraints: Array, functions: Array, tolerance: float) -> Array:
    """Return whether each function is a nonnegative combination of linearly independent `constraints`."""
    residuals = (functions @ np.linalg.pinv(constraints)).clip(0) @ constraints - functions
    return np.vecdot(residuals, residuals) <= tolerance**2


def _solve_nonnegative(rows: Array, target: Array) -> tuple[Array, float]:
    """Return the multipliers `m >= 0` that minimize `‖m @ rows - target‖`, and that distance."""
    return nnls(rows.T, target, maxiter=NNLS_ITERATIONS_PER_DIMENSION * (len(target) + 10))
