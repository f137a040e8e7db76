"""The Newton loop that every estimator uses. For a canonical link it is IRLS."""

from logitstat.linalg.cholesky import InformationFactor
from logitstat.solvers.convergence import Status, check_convergence
from logitstat.solvers.information_reuse import StepModel
from logitstat.solvers.line_search import search_step_length
from logitstat.solvers.objective import IterationError, Objective, ObjectiveValue, OptimizeResult
from logitstat.utils.formatting import format_count
from logitstat.utils.typing import Array


def maximize_objective(
    objective: Objective,
    point: Array,
    max_iterations: int,
    initial_factor: InformationFactor | None = None,
    *,
    initial_value: ObjectiveValue | None = None,
    first_iteration: int = 0,
    divergence_check_delay: int = 0,
) -> OptimizeResult:
    """Maximize `objective` from `point`, until convergence or divergence.

    `initial_factor` approximates the information at `point`, and `initial_value` is the objective there.
    A restarted loop counts from `first_iteration`, and ignores divergence for `divergence_check_delay`
    iterations.
    """
    current = initial_value or objective.evaluate(point, initial_factor is None)
    model = StepModel(objective, initial_factor)
    for iteration in range(first_iteration, max_iterations + 1):
        step, progress = model.compute_step(point, current)

        status = check_convergence(objective, point, step, current, model.factor, progress)
        if status is Status.CONVERGED:
            value = current.value + progress.decrement / 2
            return OptimizeResult(point + step, value, model.factor, iteration)
        if status is Status.DIVERGING and iteration >= first_iteration + divergence_check_delay:
            return OptimizeResult(point, current.value, model.factor, iteration, step, current)

        should_refresh = model.should_refresh(current, progress)
        accepted = search_step_length(objective, point, step, progress.decrement, current, should_refresh)
        if accepted is None:
            raise IterationError(f"Line search failed at iteration {iteration + 1}.", point, iteration)

        step, candidate = accepted
        model.add_secant(step, current.score - candidate.score)
        point, current = point + step, candidate
    message = f"The fit did not converge in {format_count(max_iterations, 'iteration')}. Increase maxiter=."
    raise IterationError(message, point, max_iterations)
