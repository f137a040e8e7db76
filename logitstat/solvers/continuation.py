"""Newton's method from a point near the optimum, in a basis that is already known.

This omits rank detection, the subsample start and recovery. Where one of them is needed, the caller falls
back to `maximize_likelihood`.
"""

from dataclasses import replace

from logitstat.linalg.cholesky import MAX_VARIANCE_INFLATION
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import IterationError, ObjectiveValue
from logitstat.solvers.problem import Solution

MAX_ITERATIONS = 12  # a start that needs more is not near the optimum

# Newton decrements for resamples. The loop takes one more step after it meets the tolerance, which leaves an
# error of about 1e-4 in the linear predictor: far below the Monte Carlo error of a mean over resamples.
RESAMPLING_TOLERANCE_PER_OBSERVATION = 1e-5
MAX_RESAMPLING_TOLERANCE = 0.1


def choose_resampling_tolerance(observation_count: float) -> float:
    return min(RESAMPLING_TOLERANCE_PER_OBSERVATION * observation_count, MAX_RESAMPLING_TOLERANCE)


def continue_solution(
    start: Solution, tolerance: float = 0.0, initial_value: ObjectiveValue | None = None
) -> Solution | None:
    """Return the optimum, or None unless it is finite, unconstrained and well-conditioned.

    `tolerance` applies if it exceeds the default. `initial_value` is the objective at `start`.
    """
    if start.cone is not None or start.family.predictor_bounds:
        return None
    objective = start.build_objective(MAX_VARIANCE_INFLATION)
    if not objective.is_quadratic:
        objective = replace(objective, tolerance=max(tolerance, objective.tolerance))
    try:
        result = maximize_objective(objective, start.point, MAX_ITERATIONS, initial_value=initial_value)
    except IterationError:
        return None
    is_regular = result.information_factor.max_variance_inflation < MAX_VARIANCE_INFLATION
    return start.apply_result(result) if is_regular and result.divergent_step is None else None
