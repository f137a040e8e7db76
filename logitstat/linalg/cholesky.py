"""Cholesky factorization of an information matrix, and the Newton steps that it gives."""

from collections.abc import Sequence
from functools import cached_property
from math import isfinite

import numpy as np
from scipy.linalg import lapack

from logitstat.errors import DataError
from logitstat.utils.typing import Array

MAX_VARIANCE_INFLATION = 1e8  # standard errors keep eight digits up to this variance inflation
INITIAL_RIDGE = 1e-12  # added to a unit diagonal; just above the rounding error of a Gram matrix
RIDGE_GROWTH = 100

type Secant = tuple[Array, Array]
"""A step, and the decrease in the score along it."""


class GramOverflowError(DataError):
    """A sum of squares exceeds the range of float64."""


def equilibrate_matrix(matrix: Array) -> tuple[Array, Array]:
    """Return a symmetric matrix scaled to a unit diagonal, and the scale of each row."""
    diagonal = matrix.diagonal()
    if not isfinite(diagonal.sum()):
        raise GramOverflowError("A sum of squares overflows. Rescale the values that exceed 1e150.")
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    return matrix / scale / scale[:, None], scale


def compute_cholesky(matrix: Array) -> Array | None:
    """Return the upper triangular factor, or None if `matrix` is not positive definite."""
    factor, status = lapack.dpotrf(matrix.T) if len(matrix) else (matrix, 0)
    return None if status else factor


def invert_triangular(factor: Array) -> Array:
    return lapack.dtrtri(factor)[0] if len(factor) else factor


class InformationFactor:
    """A factorized information matrix.

    A matrix that is not positive definite gets the smallest ridge that makes it so, and `is_damped` is set.
    """

    def __init__(self, information: Array) -> None:
        self.information = information
        scaled, self.scale = equilibrate_matrix(information)
        factor, ridge = compute_cholesky(scaled), INITIAL_RIDGE
        self.is_damped = factor is None
        while factor is None:
            factor = compute_cholesky(scaled + ridge * np.eye(len(scaled)))
            ridge *= RIDGE_GROWTH
            if not isfinite(ridge):
                raise GramOverflowError("The information matrix has entries that are not finite.")
        self.factor = factor

    def solve_system(self, vector: Array) -> Array:
        return lapack.dpotrs(self.factor, vector / self.scale)[0] / self.scale if len(vector) else vector

    def compute_step(self, point: Array, score: Array, secants: Sequence[Secant]) -> tuple[Array, float]:
        """Return the Newton step and the Newton decrement, `step @ score`.

        `secants` correct the information by the L-BFGS two-loop recursion (Nocedal 1980).
        Subclasses use `point` to apply penalties or constraints.
        """
        remainder, corrections = score, []
        for secant_step, score_decrease in reversed(secants):
            if (curvature := secant_step @ score_decrease) > 0:
                coefficient = secant_step @ remainder / curvature
                remainder = remainder - coefficient * score_decrease
                corrections.append((secant_step, score_decrease, curvature, coefficient))
        step = self.solve_system(remainder)
        for secant_step, score_decrease, curvature, coefficient in reversed(corrections):
            step += secant_step * (coefficient - score_decrease @ step / curvature)
        return step, float(step @ score)

    @cached_property
    def covariance_factor(self) -> Array:
        """L, with L L' the inverse. A variance computed as ‖x'L‖² keeps twice the digits of x'Vx."""
        return self._inverse_factor / self.scale[:, None]

    @cached_property
    def max_variance_inflation(self) -> float:
        """The largest factor by which collinearity multiplies a variance, and so the rounding errors."""
        if self.is_damped:
            return np.inf
        return float(np.vecdot(self._inverse_factor, self._inverse_factor).max(initial=1.0))

    @property
    def log_determinant(self) -> float:
        return -np.inf if self.is_damped else 2 * float(np.log(self.factor.diagonal() * self.scale).sum())

    @cached_property
    def _inverse_factor(self) -> Array:
        return invert_triangular(self.factor)
