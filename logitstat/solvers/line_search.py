"""Backtracking line search."""

import numpy as np

from logitstat.solvers.objective import Objective, ObjectiveValue
from logitstat.utils.typing import Array

VALUE_ROUNDING_ERROR = 1e-13  # relative error of a sum of log-likelihoods
ARMIJO_FRACTION = 0.1  # share of the predicted increase that a shortened step must achieve
MAX_ATTEMPTS = 88  # the length is then 2 ** -1012
ATTEMPTS_PER_DOUBLING = 4  # the shrink factor doubles this often, so that all of float64's range is covered


def search_step_length(
    objective: Objective,
    point: Array,
    step: Array,
    decrement: float,
    current: ObjectiveValue,
    needs_information: bool,
) -> tuple[Array, ObjectiveValue] | None:
    """Return a multiple of `step` and the objective after it, or None if no multiple is acceptable.

    The full step is accepted unless it lowers the objective or is infeasible. A shortened step must meet the
    Armijo condition, which prevents oscillation across a ridge, and always comes with the information.
    """
    candidate = objective.evaluate(point + step, needs_information)
    min_value = current.value - VALUE_ROUNDING_ERROR * (1 + abs(current.value)) - current.noise
    if candidate.value >= (-np.inf if objective.is_quadratic else min_value):
        return step, candidate

    length, previous_length, previous_loss = 1.0, 1.0, np.nan
    for attempt in range(MAX_ATTEMPTS):
        loss, secant_root = current.value - candidate.value, 0.0
        if previous_loss > loss > 0:  # on a concave objective, no length beyond this root is acceptable
            secant_root = length - (previous_length - length) * loss / (previous_loss - loss)
        previous_length, previous_loss = length, loss
        if 0 < secant_root < np.inf:
            length = secant_root / 2
        else:
            length /= 2 ** (1 + attempt // ATTEMPTS_PER_DOUBLING)
        candidate = objective.evaluate(point + length * step, False)
        if candidate.value >= min_value + ARMIJO_FRACTION * length * decrement:
            return length * step, objective.evaluate(point + length * step, True)
    return None
