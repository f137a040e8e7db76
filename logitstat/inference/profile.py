"""Profile-likelihood intervals and likelihood-ratio tests of linear combinations of the parameters.

After Firth's method they use the penalized likelihood. `weights` is `(combination_count, parameter_count)`.
A combination that is aliased or infinite gets NaN.
"""

import numpy as np

from logitstat.errors import ConvergenceError
from logitstat.estimation.estimate import Fit
from logitstat.estimation.limits import compute_coefficient_limits, compute_combination_limits
from logitstat.inference.coefficients import to_parameter_weights
from logitstat.inference.distributions import compute_chi2_p_value, compute_critical_value
from logitstat.solvers.constrained import InfeasibleError
from logitstat.solvers.firth import build_firth_objective
from logitstat.solvers.objective import Objective
from logitstat.solvers.profile import ProfileSlice, compute_restricted_loglik
from logitstat.utils.call_context import track_progress
from logitstat.utils.typing import Array

MAX_ROOT_ITERATIONS = 100
MAX_DISTANCE_GROWTH = 4  # the largest factor by which one iteration moves a limit away from the estimate

# A limit is found by Newton's method on the root of the likelihood-ratio statistic. The nuisance parameters
# are maximized inexactly, to a Newton decrement that shrinks with the square of the remaining error.
ROOT_TOLERANCE = 1e-5  # the last Newton step reduces this error to about 1e-9
MAX_FINAL_GAIN = 1e-8  # log-likelihood; the error of the last value is a small fraction of this
MIN_BRACKET_WIDTH = 1e-9  # standard errors; a limit on the edge of the feasible set is found by bisection
INITIAL_DECREMENT = 0.1
MAX_MIRRORED_ASYMMETRY = 0.2  # relative; up to this, one limit gives the starting values for the other


def build_fit_objective(fit: Fit) -> Objective:
    return build_firth_objective(fit.solution) if fit.estimate.firth else fit.solution.build_objective()


def compute_likelihood_ratio_p_values(fit: Fit) -> Array:
    """Return the p-value of each reported coefficient."""
    return compute_combination_p_values(fit, _build_coefficient_weights(fit))


def compute_profile_intervals(fit: Fit, alpha: float) -> tuple[Array, Array]:
    """Return the lower and upper limits of each reported coefficient."""
    return compute_combination_intervals(fit, _build_coefficient_weights(fit), alpha)


def compute_combination_p_values(fit: Fit, weights: Array) -> Array:
    """Return the p-value of the likelihood-ratio test that each combination is 0."""
    objective, p_values = build_fit_objective(fit), np.full(len(weights), np.nan)
    for index in track_progress(_find_testable_combinations(fit, weights), "tests"):
        restricted_loglik = compute_restricted_loglik(fit.solution, objective, weights[[index]])
        p_values[index] = compute_chi2_p_value(2 * (fit.solution.loglik - restricted_loglik), 1)
    return p_values


def compute_combination_intervals(fit: Fit, weights: Array, alpha: float) -> tuple[Array, Array]:
    """Return the limits of the values of each combination that a likelihood-ratio test does not reject."""
    solution, objective, critical_value = (
        fit.solution,
        build_fit_objective(fit),
        compute_critical_value(alpha),
    )
    values, std_errors = weights @ fit.estimate.params, _compute_std_errors(fit, weights)
    limits = np.full((2, len(weights)), np.nan)
    for index in track_progress(_find_testable_combinations(fit, weights), "intervals"):
        profile = ProfileSlice(solution, objective, weights[[index]])
        distance, nuisance = critical_value, np.zeros(profile.nuisance_count)
        for side, signed_std_error in enumerate((-std_errors[index], std_errors[index])):
            distance, nuisance = _find_limit(
                profile, solution.loglik, critical_value, signed_std_error, distance, nuisance
            )
            limits[side, index] = values[index] + signed_std_error * distance
            # To third order, the nuisance parameters are even in the shift, and the distance's error is odd.
            if abs(distance / critical_value - 1) < MAX_MIRRORED_ASYMMETRY:
                distance = 2 * critical_value - distance
            else:
                distance, nuisance = critical_value, np.zeros(profile.nuisance_count)
    return limits[0], limits[1]


def _build_coefficient_weights(fit: Fit) -> Array:
    """Return the weights of each reported coefficient, or zeros if it is not finite."""
    values, _ = compute_coefficient_limits(fit.estimate)
    return to_parameter_weights(fit.estimate, np.eye(len(values))) * np.isfinite(values)[:, None]


def _compute_std_errors(fit: Fit, weights: Array) -> Array:
    return np.linalg.norm(fit.solution.to_design(fit.solution.covariance_factor) @ weights.T, axis=0)


def _find_testable_combinations(fit: Fit, weights: Array) -> list[int]:
    values, _ = compute_combination_limits(fit.estimate, weights)
    return np.flatnonzero(np.isfinite(values) & (_compute_std_errors(fit, weights) > 0)).tolist()


def _find_limit(
    profile: ProfileSlice,
    max_loglik: float,
    critical_value: float,
    signed_std_error: float,
    distance: float,
    nuisance: Array,
) -> tuple[float, Array]:
    """Return the distance, in standard errors, at which the root statistic equals `critical_value`.

    The nuisance parameters at that point are the second result. `distance` and `nuisance` are the starting
    values. Bisection replaces steps that leave the bracket.
    """
    lower, upper, tolerance, nuisance_distance = 0.0, np.inf, INITIAL_DECREMENT, distance
    previous_distance = previous_root = 0.0
    for _ in range(MAX_ROOT_ITERATIONS):
        if upper - lower < MIN_BRACKET_WIDTH and profile.is_bounded:
            return lower, nuisance
        try:
            start = nuisance * distance / nuisance_distance
            point = profile.maximize_nuisance(np.array([distance * signed_std_error]), start, tolerance)
        except ConvergenceError, InfeasibleError:  # beyond the limit, as where cut-points cross
            upper, distance = distance, (lower + distance) / 2
            continue
        nuisance, nuisance_distance = point.nuisance, distance
        root = np.sqrt(max(2 * (max_loglik - point.value), 0))
        error = root - critical_value
        slope = -signed_std_error * point.gradient[0] / root
        if np.isnan(point.gradient[0]):
            slope = (root - previous_root) / np.float64(distance - previous_distance)
        next_distance, previous_distance, previous_root = distance - error / slope, distance, root
        if abs(error) < ROOT_TOLERANCE and point.last_gain < MAX_FINAL_GAIN and np.isfinite(next_distance):
            return float(next_distance), nuisance
        # An inexact maximum is too low, so only an accurate one can bound the limit from above.
        if critical_value**2 / 2 > max_loglik - point.value + point.last_gain:
            lower = distance
        elif not (point.last_gain >= MAX_FINAL_GAIN or error <= point.last_gain):
            upper = distance
        tolerance = max(min(tolerance, np.nan_to_num(error, nan=1.0) ** 2), MAX_FINAL_GAIN)
        if not lower < next_distance < min(upper, MAX_DISTANCE_GROWTH * distance):
            next_distance = min((lower + upper) / 2, MAX_DISTANCE_GROWTH * distance)
            if error > 0 and upper > distance:
                next_distance, tolerance = (lower + distance) / 2, MAX_FINAL_GAIN
        distance = next_distance
    raise ConvergenceError(
        f"The search for a profile-likelihood limit did not converge in {MAX_ROOT_ITERATIONS} iterations. "
        "Use method='wald'."
    )
