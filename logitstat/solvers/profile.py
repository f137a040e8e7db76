"""Maximization of an objective with linear combinations of the parameters fixed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitstat.linalg.cholesky import InformationFactor
from logitstat.solvers.constrained import InfeasibleError, Subspace, constrain_objective, find_feasible_start
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import Objective, ObjectiveValue
from logitstat.solvers.problem import Solution
from logitstat.utils.typing import Array

PROFILE_TOLERANCE = 1e-11  # Newton decrement; it bounds the error of a likelihood-ratio statistic
MAX_ITERATIONS = 200


class ProfilePoint(NamedTuple):
    """The maximum on a slice.

    `gradient` is its derivative with respect to the shifts, or NaN if the family has bounds.
    `last_gain` is the part of `value` that is predicted for the last step, which bounds its error.
    """

    value: float
    nuisance: Array
    gradient: Array
    last_gain: float


class ProfileSlice:
    """The parameters `optimum + shifts @ shift_directions + nuisance_directions @ nuisance`.

    `weights`, `(combination_count, parameter_count)`, defines the combinations that `shifts` changes and
    `nuisance` does not. Under the quadratic approximation, the best `nuisance` is 0, with unit information.
    """

    def __init__(self, solution: Solution, objective: Objective, weights: Array) -> None:
        assert solution.information_factor is not None
        self.objective = replace(objective, needs_final_information=False, is_diverging=None)
        self.solution, self.optimum = solution, solution.point
        self.is_bounded = solution.family.predictor_bounds is not None
        factor, count = solution.information_factor.covariance_factor, len(weights)
        whitened_weights = solution.to_design(solution.covariance_factor) @ weights.T
        rotation, triangle = np.linalg.qr(whitened_weights, mode="complete")
        self.shift_directions = np.linalg.solve(triangle[:count], (factor @ rotation[:, :count]).T)
        self.nuisance_directions = factor @ rotation[:, count:]
        self.nuisance_count = self.nuisance_directions.shape[1]

    def compute_origin(self, shifts: Array) -> Array:
        return self.optimum + shifts @ self.shift_directions

    def maximize_nuisance(
        self, shifts: Array, start: Array, tolerance: float = PROFILE_TOLERANCE
    ) -> ProfilePoint:
        origin, directions = self.compute_origin(shifts), self.nuisance_directions
        last_nuisance, last = start, ObjectiveValue(np.nan, origin)

        def evaluate_slice(nuisance: Array, needs_information: bool) -> ObjectiveValue:
            nonlocal last_nuisance, last
            last_nuisance = nuisance
            last = self.objective.evaluate(origin + directions @ nuisance, needs_information)
            information = None if last.information is None else directions.T @ last.information @ directions
            return ObjectiveValue(last.value, last.score @ directions, information, noise=last.noise)

        objective = replace(self.objective, evaluate=evaluate_slice, tolerance=tolerance)
        if self.is_bounded:
            subspace = Subspace(origin, directions.T)
            objective = replace(objective, tolerance=PROFILE_TOLERANCE)
            objective = constrain_objective(self.solution, objective, subspace)
            start = find_feasible_start(self.solution, start, subspace)
            result = maximize_objective(objective, start, MAX_ITERATIONS)
            # A step onto a bound gains more than the loop predicts, so the value is computed again.
            value = evaluate_slice(result.point, False).value
            return ProfilePoint(value, result.point, np.full(len(shifts), np.nan), 0.0)
        unit_factor = InformationFactor(np.eye(self.nuisance_count))
        result = maximize_objective(objective, start, MAX_ITERATIONS, unit_factor)
        score = last.score
        if last.information is not None:
            score = score - last.information @ (directions @ (result.point - last_nuisance))
        # By the envelope theorem, the gradient of the maximum is the partial gradient at the maximum.
        gradient = self.shift_directions @ score
        return ProfilePoint(result.value, result.point, gradient, result.value - last.value)


def compute_restricted_loglik(solution: Solution, objective: Objective, weights: Array) -> float:
    """Return the maximum of `objective` subject to `weights @ params == 0`, in design coordinates."""
    if not len(weights):
        return solution.loglik
    profile = ProfileSlice(solution, objective, weights)
    shifts = -weights @ solution.to_design(solution.params)
    origin, start = profile.compute_origin(shifts), np.zeros(profile.nuisance_count)
    null_params = solution.problem.compute_null_params()
    # Far from the optimum, the null model can be a better start than the quadratic approximation.
    if not (weights @ null_params).any():
        directions = profile.nuisance_directions
        null_start = np.linalg.lstsq(directions, null_params[solution.free_indices] - origin)[0]
        null_value = solution.evaluate_objective(origin + directions @ null_start, False).value
        if not solution.evaluate_objective(origin, False).value >= null_value:
            start = null_start
    try:
        return profile.maximize_nuisance(shifts, start).value
    except InfeasibleError:
        return -np.inf
