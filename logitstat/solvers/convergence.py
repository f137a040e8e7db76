"""The stopping rules of the Newton loop. Only an exact information ends a maximum-likelihood fit."""

from enum import Enum, auto
from typing import NamedTuple

from logitstat.linalg.cholesky import InformationFactor
from logitstat.solvers.objective import Objective, ObjectiveValue
from logitstat.utils.typing import Array

SLOW_RATE = 0.15  # below 1/e, the rate of Newton's method under separation
STALLED_RATE = 0.9  # a rate at which rounding error prevents progress
STALLED_TOLERANCE_FACTOR = 1e4  # multiple of the tolerance that is accepted once progress has stalled
QUADRATIC_TOLERANCE_FACTOR = 1e-8  # a sum of squares has units, so its tolerance is relative to it

# The objective is flat where the decrement is below 1 (one standard error) or this share of the value.
FLAT_DECREMENT_SHARE = 1e-3


class Status(Enum):
    RUNNING = auto()
    CONVERGED = auto()
    DIVERGING = auto()


class Progress(NamedTuple):
    """The Newton decrement, and its ratio to the previous one (0 at the first iteration)."""

    decrement: float
    rate: float
    follows_exact_step: bool


def check_convergence(
    objective: Objective,
    point: Array,
    step: Array,
    current: ObjectiveValue,
    factor: InformationFactor,
    progress: Progress,
) -> Status:
    is_converged = _is_within_tolerance(objective, current.value, progress)
    if current.information is None:
        is_final = is_converged and not objective.needs_final_information
        return Status.CONVERGED if is_final else Status.RUNNING

    is_flat = progress.rate > SLOW_RATE and progress.decrement < max(1, -FLAT_DECREMENT_SHARE * current.value)
    is_stalled = is_flat and progress.rate > STALLED_RATE and not is_converged
    max_inflation = objective.max_variance_inflation
    if is_stalled and max_inflation is not None and factor.max_variance_inflation > max_inflation:
        return Status.DIVERGING
    should_test = is_converged or (is_flat and progress.follows_exact_step)
    if should_test and objective.is_diverging and objective.is_diverging(point, step, current, is_converged):
        return Status.DIVERGING
    return Status.CONVERGED if is_converged else Status.RUNNING


def _is_within_tolerance(objective: Objective, value: float, progress: Progress) -> bool:
    decrement, rate, _ = progress
    if objective.is_quadratic:
        return decrement <= QUADRATIC_TOLERANCE_FACTOR * objective.tolerance * -value or rate > SLOW_RATE
    return decrement <= objective.tolerance * (STALLED_TOLERANCE_FACTOR if rate > STALLED_RATE else 1)
