"""Centering, scaling and polynomial bases.

Each `fit_*` function returns the keyword arguments of its `apply_*` function. Saved models hold those
keyword arguments, so their names are part of the file format.
"""

from collections.abc import Sequence

import numpy as np

from logitstat.formula.transform_input import TransformInput, TransformState, validate_basis_size
from logitstat.utils.typing import Array

MIN_RELATIVE_SD = 1e-14  # of the mean; a smaller standard deviation is the rounding error of a constant
MIN_RELATIVE_VARIANCE = 1e-8  # of the squared mean; a floor for the expected growth of polynomial norms
MIN_NORM_RATIO = 1e-20  # of the expected squared norm; a polynomial below it is rounding error


def fit_center(data: TransformInput) -> TransformState:
    return {"mean": data.compute_mean().tolist()}


def apply_center(x: Array, mean: float | Sequence[float]) -> Array:
    return x - mean


def fit_standardize(
    data: TransformInput, center: bool = True, rescale: bool = True, ddof: int = 0
) -> TransformState:
    mean = data.compute_mean()
    observation_count, sum_of_squares = data.compute_sum(lambda x: (x - mean) ** 2)
    sd = np.sqrt(sum_of_squares / (observation_count - ddof))
    # A constant column stays constant, so that it is reported as aliased.
    sd = np.where(sd > MIN_RELATIVE_SD * np.abs(mean), sd, 1.0)
    return {"mean": mean.tolist() if center else 0.0, "sd": sd.tolist() if rescale else 1.0}


def apply_standardize(x: Array, mean: float | Sequence[float], sd: float | Sequence[float]) -> Array:
    return (x - mean) / sd


def fit_polynomial(data: TransformInput, degree: int = 1, raw: bool = False) -> TransformState:
    """Compute the recurrence coefficients by the Stieltjes procedure, with one pass for each degree."""
    validate_basis_size("degree", degree)
    if raw:
        return {"degree": degree}
    alpha: list[float] = []
    norms: list[float] = []

    def compute_moments(x: Array) -> Array:
        squares = _evaluate_monic_polynomials(x, alpha, norms)[-1] ** 2
        return np.column_stack([squares, squares * x])

    for power in range(degree + 1):
        _, (norm, moment) = data.compute_sum(compute_moments)
        if power:  # each power multiplies the squared norm by about the variance of x
            variance = max(norms[1] / norms[0] if power > 1 else 0.0, MIN_RELATIVE_VARIANCE * alpha[0] ** 2)
            if not norm > MIN_NORM_RATIO * norms[-1] * variance:
                raise ValueError("the degree must be less than the number of distinct values")
        norms.append(float(norm))
        alpha.append(float(moment / norm))
    return {"degree": degree, "alpha": alpha[:-1], "norms": norms}


def apply_polynomial(
    x: Array, degree: int, alpha: Sequence[float] = (), norms: Sequence[float] = ()
) -> Array:
    """Return R's orthogonal polynomials, or raw powers without `alpha`, as `(row_count, degree)`."""
    if not alpha:
        return x[:, None] ** np.arange(1, validate_basis_size("degree", degree) + 1)
    return np.column_stack(_evaluate_monic_polynomials(x, alpha, norms)[1:]) / np.sqrt(norms[1:])


def _evaluate_monic_polynomials(x: Array, alpha: Sequence[float], norms: Sequence[float]) -> list[Array]:
    """Evaluate degrees 0 to `len(alpha)` by the three-term recurrence."""
    columns = [np.ones_like(x)]
    for power, shift in enumerate(alpha):
        previous = norms[power] / norms[power - 1] * columns[power - 1] if power else 0
        columns.append((x - shift) * columns[power] - previous)
    return columns
