"""Proximal Newton steps: the exact optimum of a quadratic approximation under an elastic net penalty."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitstat.errors import ConvergenceError
from logitstat.linalg.cholesky import InformationFactor, Secant
from logitstat.solvers.constrained import Subspace, solve_bounded_step
from logitstat.solvers.problem import Solution
from logitstat.utils.typing import Array

DAMPING_SHARE = 1e-12  # of the diagonal; keeps collinear columns solvable without changing the optimum
OPTIMALITY_TOLERANCE = 1e-9  # relative excess of a gradient over its penalty that activates a coefficient
MAX_ACTIVATIONS = 10  # coefficients that enter the active set at once
ACTIVE_SET_ITERATIONS_PER_PARAMETER = 20
BOUNDED_DAMPING_SHARE = 1e-7  # the least-distance problem uses the inverse, so it needs more damping
_ACTIVE_SET_FAILURE = (
    "The penalized step's active set did not converge. Use a larger strength, or l1_ratio below 1."
)


class Penalty(NamedTuple):
    """The coefficients of `|b|` and of `b**2 / 2`, each `(free_count,)`."""

    lasso: Array
    ridge: Array

    def compute_value(self, point: Array) -> float:
        return float(self.lasso @ np.abs(point) + self.ridge @ point**2 / 2)


class PenalizedFactor(InformationFactor):
    """Steps to the exact optimum of the penalized quadratic approximation, by an active-set method."""

    def __init__(self, penalty: Penalty, information: Array) -> None:
        self.information, self.penalty = information, penalty

    def compute_step(self, point: Array, score: Array, secants: Sequence[Secant]) -> tuple[Array, float]:
        lasso, ridge = self.penalty
        hessian = self.information + np.diag(ridge + DAMPING_SHARE * self.information.diagonal())
        gradient = score = score - ridge * point
        step, signs, is_active = np.zeros(len(point)), np.sign(point), (point != 0) | (lasso == 0)
        for _ in range(ACTIVE_SET_ITERATIONS_PER_PARAMETER * (len(point) + MAX_ACTIVATIONS)):
            active, change = np.flatnonzero(is_active), np.zeros(len(point))
            factor = InformationFactor(hessian.take(active, axis=0).take(active, axis=1))
            change[active] = factor.solve_system((gradient - lasso * signs)[active])

            # The step ends where the first coefficient reaches 0 and leaves the active set.
            crossing = np.flatnonzero(((point + step + change) * signs < 0) & (lasso > 0))
            lengths = -(point + step)[crossing] / change[crossing]
            length = lengths.min(initial=1.0)
            step += length * change
            leaving = crossing[lengths <= length]
            step[leaving], is_active[leaving] = -point[leaving], False
            gradient = score - hessian @ step
            if len(leaving):
                continue

            entering = np.flatnonzero(~is_active & (np.abs(gradient) > lasso * (1 + OPTIMALITY_TOLERANCE)))
            if not len(entering):
                return step, float(step @ (score - gradient))
            entering = entering[np.argsort(-np.abs(gradient[entering]) / lasso[entering])[:MAX_ACTIVATIONS]]
            is_active[entering], signs[entering] = True, np.sign(gradient[entering])
        raise ConvergenceError(_ACTIVE_SET_FAILURE)


class BoundedPenalizedFactor(InformationFactor):
    """The same step for a family that bounds the linear predictor.

    Within one orthant the penalty is linear, and the signs are linear constraints. A sign changes where its
    multiplier shows that the other orthant is better, so the objective increases until none does.
    """

    def __init__(self, solution: Solution, penalty: Penalty, information: Array) -> None:
        self.solution, self.penalty, self.information = solution, penalty, information

    def compute_step(self, point: Array, score: Array, secants: Sequence[Secant]) -> tuple[Array, float]:
        lasso, ridge = self.penalty
        hessian = self.information + np.diag(ridge + BOUNDED_DAMPING_SHARE * self.information.diagonal())
        whitening = InformationFactor(hessian).covariance_factor.T
        score, penalized = score - ridge * point, np.flatnonzero(lasso)
        signs = np.where(np.where(point != 0, point, score) < 0, -1.0, 1.0)
        for _ in range(ACTIVE_SET_ITERATIONS_PER_PARAMETER * len(point)):
            constraints = (np.vstack([-point, whitening]) * signs).T[penalized]
            shift, multipliers = solve_bounded_step(
                self.solution, Subspace(point, whitening), whitening @ (score - lasso * signs), constraints
            )
            multipliers = multipliers[: len(penalized)]
            is_reversed = multipliers > 2 * lasso[penalized] * (1 + BOUNDED_DAMPING_SHARE)
            if not is_reversed.any():
                step, zeros = shift @ whitening, penalized[multipliers > 0]
                step[zeros] = -point[zeros]
                return step, float(shift @ shift)
            signs[penalized[is_reversed]] *= -1
        raise ConvergenceError(_ACTIVE_SET_FAILURE)
