"""Spline bases. Each `fit_*` function returns the keyword arguments of its `apply_*` function.

Saved models hold those keyword arguments, so their names are part of the file format. Every basis has
the shape `(row_count, column_count)`.
"""

from collections.abc import Callable, Sequence

import numpy as np
import patsy
from numpy.typing import ArrayLike
lazy from scipy.interpolate import BSpline

from logitstat.formula.knots import (
    MIN_RESTRICTED_KNOT_COUNT,
    FrequencyTable,
    choose_quantile_knots,
    choose_restricted_knots,
    shift_boundary_knots,
)
from logitstat.formula.transform_input import TransformInput, TransformState, validate_basis_size
from logitstat.utils.formatting import format_list
from logitstat.utils.parallel import MIN_PARALLEL_SIZE, map_reduce
from logitstat.utils.typing import Array

CUBIC_DEGREE = 3
CHUNK_ROW_COUNT = 8192  # rows evaluated at once, so that the transposition stays in cache


def fit_b_spline(
    data: TransformInput,
    df: int | None = None,
    knots: ArrayLike | None = None,
    degree: int = CUBIC_DEGREE,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> TransformState:
    lower_bound, upper_bound = data.compute_bounds(lower_bound, upper_bound)
    knot_count = _count_interior_knots(df, validate_basis_size("degree", degree, 0) + include_intercept)
    if knots is None and knot_count:
        knots = choose_quantile_knots(FrequencyTable.from_rows(data.collect_rows()), knot_count)
    interior_knots = _read_knots(knots, knot_count)
    if not all(lower_bound <= knot <= upper_bound for knot in interior_knots):
        raise ValueError(f"the knots must lie between {lower_bound:g} and {upper_bound:g}")
    return {
        "knots": interior_knots,
        "degree": degree,
        "include_intercept": include_intercept,
        "lower_bound": lower_bound,
        "upper_bound": upper_bound,
    }


def apply_b_spline(
    x: Array,
    knots: Sequence[float],
    degree: int,
    include_intercept: bool,
    lower_bound: float,
    upper_bound: float,
) -> Array:
    """Evaluate the basis of R's `splines::bs`. The end polynomials continue beyond the bounds."""
    order = validate_basis_size("degree", degree, 0) + 1
    sequence = np.array([*[lower_bound] * order, *knots, *[upper_bound] * order])
    column_count = len(sequence) - order
    # A knot on a bound makes an empty end interval, whose basis function is 0.
    lower_excess, upper_excess = (np.sum(sequence == bound) - order for bound in (lower_bound, upper_bound))
    spline = BSpline(
        sequence[lower_excess : len(sequence) - upper_excess],
        np.eye(column_count)[lower_excess : column_count - upper_excess, 0 if include_intercept else 1 :],
        degree,
    )
    return _evaluate_spline(spline, x)


def fit_natural_spline(
    data: TransformInput,
    df: int | None = None,
    knots: ArrayLike | None = None,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> TransformState:
    lower_bound, upper_bound = data.compute_bounds(lower_bound, upper_bound)
    knot_count = _count_interior_knots(df, 1 + include_intercept)
    if knots is None and knot_count:
        table = FrequencyTable.from_rows(data.collect_rows()).select_range(lower_bound, upper_bound)
        knots = shift_boundary_knots(choose_quantile_knots(table, knot_count), lower_bound, upper_bound)
    interior_knots = _read_knots(knots, knot_count)
    if not all(lower_bound < knot < upper_bound for knot in interior_knots):
        raise ValueError(
            f"knots= takes the interior knots, which must lie strictly between {lower_bound:g} and "
            f"{upper_bound:g}. Set the boundary knots with lower_bound= and upper_bound="
        )
    return {
        "knots": interior_knots,
        "include_intercept": include_intercept,
        "lower_bound": lower_bound,
        "upper_bound": upper_bound,
    }


def apply_natural_spline(
    x: Array, knots: Sequence[float], include_intercept: bool, lower_bound: float, upper_bound: float
) -> Array:
    """Evaluate the basis of R's `splines::ns`, which is linear beyond the bounds."""
    order, bounds = CUBIC_DEGREE + 1, [lower_bound, upper_bound]
    sequence = np.array([*[lower_bound] * order, *knots, *[upper_bound] * order])
    selection = np.eye(len(sequence) - order)[:, 0 if include_intercept else 1 :]
    # The last columns of Q span the B-spline combinations whose second derivative is 0 at both bounds.
    # Adding 0.0 turns -0.0 into 0.0, whose sign would otherwise change the Householder reflections.
    curvatures = BSpline(sequence, selection, CUBIC_DEGREE)(bounds, nu=2) + 0.0
    null_space = np.linalg.qr(curvatures.T, mode="complete").Q[:, len(bounds) :]
    spline = BSpline(sequence, selection @ null_space, CUBIC_DEGREE)
    clipped = x.clip(lower_bound, upper_bound)
    basis = _evaluate_spline(spline, clipped)
    outside = np.flatnonzero(x != clipped)
    basis[outside] += (x[outside] - clipped[outside])[:, None] * spline(clipped[outside], nu=1)
    return basis


def fit_restricted_spline(data: TransformInput, knots: int | ArrayLike = 5) -> TransformState:
    """`knots` is the number of knots, or their values."""
    if not np.ndim(knots):
        knot_count = validate_basis_size("the number of knots", knots, MIN_RESTRICTED_KNOT_COUNT)
        knots = choose_restricted_knots(FrequencyTable.from_rows(data.collect_rows()), knot_count)
    distinct_knots = sorted(set(_read_knots(knots, None)))
    if len(distinct_knots) < MIN_RESTRICTED_KNOT_COUNT:
        raise ValueError(
            f"rcs requires at least {MIN_RESTRICTED_KNOT_COUNT} distinct knots, but has "
            f"[{format_list(distinct_knots)}]. Pass knots=[...], or use C(...) for a variable with few values"
        )
    return {"knots": distinct_knots}


def apply_restricted_spline(x: Array, knots: Sequence[float]) -> Array:
    """Evaluate the truncated power basis of `rms::rcs`: `x`, then `len(knots) - 2` nonlinear columns."""
    *leading_knots, penultimate, last = knots
    # Beyond the last knot the cubic terms cancel, so the line is computed directly, without rounding error.
    clipped, excess = np.minimum(x, last), np.maximum(x - last, 0)

    def compute_truncated_cube(knot: float) -> Array:
        distance = np.maximum(clipped - knot, 0)
        return distance * distance * distance

    correction = compute_truncated_cube(penultimate) / (last - penultimate)
    basis = np.empty((len(knots) - 1, len(x)))
    basis[0] = x
    for column, knot in zip(basis[1:], leading_knots, strict=True):
        tail = 3 * (penultimate - knot) * excess - correction
        column[:] = (compute_truncated_cube(knot) + (last - knot) * tail) / (last - knots[0]) ** 2
    return basis.T


def fit_regression_spline(
    apply_spline: Callable[..., Array],
    is_cyclic: bool,
    data: TransformInput,
    df: int | None = None,
    knots: ArrayLike | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: str | ArrayLike | None = None,
) -> TransformState:
    """Fit patsy's `cr` or `cc`, whose knots are quantiles of the distinct values."""
    lower_bound, upper_bound = data.compute_bounds(lower_bound, upper_bound)
    if knots is None:
        constraint_count = 0 if constraints is None else len(np.atleast_2d(constraints))
        table = FrequencyTable.from_rows(data.collect_rows()).select_range(lower_bound, upper_bound)
        knot_count = validate_basis_size("df", df) + constraint_count + is_cyclic
        knots = np.percentile(table.values, np.linspace(0, 100, knot_count)[1:-1])
    state = {"lower_bound": lower_bound, "upper_bound": upper_bound, "knots": _read_knots(knots, None)}
    return state | _fit_constraints(data, lambda x: apply_spline(x, **state), constraints)


def fit_tensor_product(data: TransformInput, constraints: str | ArrayLike | None = None) -> TransformState:
    return _fit_constraints(data, patsy.te, constraints)


def _fit_constraints(
    data: TransformInput, compute_basis: Callable[..., Array], constraints: str | ArrayLike | None
) -> TransformState:
    if isinstance(constraints, str):
        if constraints != "center":
            raise ValueError(f"constraints must be 'center', a matrix or None, not {constraints!r}")
        constraints = data.compute_mean(compute_basis)
    return {"constraints": None if constraints is None else np.asarray(constraints).tolist()}


def _count_interior_knots(df: int | None, min_df: int) -> int | None:
    if df is not None and validate_basis_size("df", df) < min_df:
        raise ValueError(f"df must be at least {min_df}")
    return None if df is None else df - min_df


def _read_knots(knots: ArrayLike | None, expected_count: int | None) -> list[float]:
    values = np.sort(np.ravel([] if knots is None else knots).astype(float))
    validate_basis_size("the number of knots", len(values), 0)
    if not np.isfinite(values).all():
        raise ValueError(f"the knots must be finite, but are {format_list(values)}")
    if expected_count not in (None, len(values)):
        raise ValueError(f"this df requires {expected_count} knots, not {len(values)}. Pass df= or knots=")
    return values.tolist()


def _evaluate_spline(spline: BSpline, x: Array) -> Array:
    """Return the basis with contiguous columns, which is the layout of a Block."""
    basis = np.empty((spline.c.shape[1], len(x)))

    def evaluate_chunk(start: int) -> None:
        rows = slice(start, start + CHUNK_ROW_COUNT)
        basis[:, rows] = spline(x[rows]).T

    map_reduce(evaluate_chunk, range(0, len(x), CHUNK_ROW_COUNT), basis.size > MIN_PARALLEL_SIZE)
    return basis.T
