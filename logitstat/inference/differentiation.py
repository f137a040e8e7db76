"""Numerical derivatives of an elementwise function, with a step size for each row."""

from collections.abc import Callable

import numpy as np

from logitstat.utils.typing import Array

INITIAL_SPREAD_STEP = 1e-4  # standard deviations: truncation and rounding errors are both below 1e-8
INITIAL_MAGNITUDE_STEP = 1e-7  # relative to the value, so that a large mean does not round the step away
STEP_REDUCTION = 8
MAX_REDUCTION_COUNT = 18  # reaches features that are 1e-16 standard deviations wide
RELATIVE_TOLERANCE = 1e-6  # between successive quotients; extrapolation then removes the leading error
ABSOLUTE_TOLERANCE = 1e-10  # relative to the typical derivative, for rows whose derivative is 0
ROUNDING_ERROR = 8 * np.finfo(float).eps  # relative error of a function value
MIN_RELATIVE_STEP = 1e-14  # about 50 times the spacing of floats

# The multiples of the step at which the function is evaluated, and the order of the truncation error.
# One-sided quotients are for rows at a jump, or at the boundary of the function's domain.
STENCILS = ((-1, 1, 2), (0, 1, 1), (-1, 0, 1))

type RowFunction = Callable[[Array, Array], Array]
"""Maps row indices and their inputs to `(row_count, column_count)` values, NaN where undefined."""


def differentiate_rows(function: RowFunction, x: Array, values: Array) -> Array:
    """Return the derivative of `function` at `x`, by Richardson extrapolation of difference quotients.

    `values` is the function at `x`, `(row_count, column_count)`. A row with no finite derivative is NaN.
    """
    spread = float(np.std(x)) or float(np.abs(x).max()) or 1.0
    initial_steps = np.maximum(INITIAL_SPREAD_STEP * spread, INITIAL_MAGNITUDE_STEP * np.abs(x))
    absolute_tolerance = ABSOLUTE_TOLERANCE * values.std(axis=0).max() / spread
    derivatives, is_pending = np.full(values.shape, np.nan), np.ones(len(x), dtype=bool)
    for lower_multiple, upper_multiple, order in STENCILS:
        rows = np.flatnonzero(is_pending)
        previous = np.full((len(rows), values.shape[1]), np.nan)
        for reduction_count in range(MAX_REDUCTION_COUNT):
            if not len(rows):
                break
            steps = initial_steps[rows] / STEP_REDUCTION**reduction_count
            lower, upper = x[rows] + lower_multiple * steps, x[rows] + upper_multiple * steps
            upper_values, widths = function(rows, upper), (upper - lower)[:, None]
            quotients = (upper_values - function(rows, lower)) / widths
            tolerances = (
                RELATIVE_TOLERANCE * np.abs(quotients) + ROUNDING_ERROR * np.abs(upper_values) / widths
            )
            changes = quotients - previous
            is_converged = np.abs(changes).max(axis=1) <= tolerances.max(axis=1) + absolute_tolerance
            # Near the spacing of floats, every quotient is rounding error.
            is_converged &= np.isfinite(changes).all(axis=1) & (steps > MIN_RELATIVE_STEP * np.abs(x[rows]))
            extrapolated = quotients + changes / (STEP_REDUCTION**order - 1)
            derivatives[rows[is_converged]] = extrapolated[is_converged]
            is_pending[rows[is_converged]] = False
            rows, previous = rows[~is_converged], quotients[~is_converged]
    return derivatives
