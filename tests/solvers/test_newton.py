"""The Newton loop on functions whose maximum is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from logitstat import ConvergenceError
from logitstat.linalg.cholesky import InformationFactor
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import Objective, ObjectiveValue

RATES = np.array([0.5, 2.0, 7.0])


def evaluate_poisson(point, needs_information):
    """The maximum is at `log(RATES)`."""
    means = np.exp(point)
    information = np.diag(means) if needs_information else None
    return ObjectiveValue(RATES @ point - means.sum(), RATES - means, information)


def record_calls(evaluate):
    """Return a wrapper of `evaluate`, and the list of its `needs_information` arguments."""
    calls = []
    return lambda point, flag: calls.append(flag) or evaluate(point, flag), calls


@pytest.mark.parametrize("always_refresh", [True, False])
@pytest.mark.parametrize("start", [0.0, -5.0, 8.0])
def test_maximum_and_information_are_exact(always_refresh, start):
    objective = Objective(evaluate_poisson, always_refresh=always_refresh, information_cost=2)
    with np.errstate(all="ignore"):
        result = maximize_objective(objective, np.full(3, start), 100)
    assert_allclose(result.point, np.log(RATES), atol=1e-14)
    assert_allclose(result.information_factor.information, np.diag(RATES), rtol=1e-7)
    assert result.value == pytest.approx(RATES @ np.log(RATES) - RATES.sum(), rel=1e-14)


def test_accurate_initial_factor_is_reused_until_near_maximum():
    evaluate, calls = record_calls(evaluate_poisson)
    objective, factor = Objective(evaluate, information_cost=10), InformationFactor(np.diag(RATES * 1.01))
    result = maximize_objective(objective, np.log(RATES) + 0.02, 100, factor)
    assert_allclose(result.point, np.log(RATES), atol=1e-14)
    assert calls[:2] == [False, False] and calls[-1]


def test_quadratic_objective_needs_one_information():
    def evaluate_quadratic(point, needs_information):
        errors = RATES - point
        return ObjectiveValue(-1 - errors @ errors / 2, errors, np.eye(3) if needs_information else None)

    evaluate, calls = record_calls(evaluate_quadratic)
    objective = Objective(evaluate, is_quadratic=True, needs_final_information=False)
    assert_allclose(maximize_objective(objective, np.zeros(3), 100).point, RATES)
    assert calls == [True, False]


@pytest.mark.parametrize("infeasible_value", [-np.inf, np.nan])
def test_infeasible_step_is_shortened(infeasible_value):
    def evaluate_barrier(point, needs_information):
        value = np.log(point[0]) - point[0] if point[0] > 0 else infeasible_value
        return ObjectiveValue(value, 1 / point - 1, np.diag(point**-2))

    assert_allclose(maximize_objective(Objective(evaluate_barrier), np.array([1e6]), 100).point, 1)


def test_divergence_returns_next_step_after_delay():
    def evaluate_unbounded(point, needs_information):
        return ObjectiveValue(-np.exp(-point[0]), np.exp(-point), np.diag(np.exp(-point)))

    objective = Objective(evaluate_unbounded, is_diverging=lambda point, step, *_: step[0] > 0.5)
    result = maximize_objective(objective, np.zeros(1), 100)
    assert (result.iteration_count, *result.divergent_step) == pytest.approx((1, 1))
    assert maximize_objective(objective, np.zeros(1), 100, divergence_check_delay=5).iteration_count == 5


def test_factorize_hook_controls_steps():
    class NonnegativeFactor(InformationFactor):
        def compute_step(self, point, score, secants):
            step = np.maximum(self.solve_system(score), -point)
            return step, step @ self.information @ step

    objective = Objective(evaluate_poisson, always_refresh=True, factorize=NonnegativeFactor)
    assert_allclose(maximize_objective(objective, np.ones(3), 100).point, np.log(RATES).clip(0), atol=1e-14)


def test_iteration_limit_raises():
    with pytest.raises(ConvergenceError, match="in 2 iterations"):
        maximize_objective(Objective(evaluate_poisson), np.full(3, 5.0), 2)


def test_failed_line_search_names_iteration():
    def evaluate_isolated(point, needs_information):
        return evaluate_poisson(point, True)._replace(value=np.nan if point.any() else 0.0)

    objective = Objective(evaluate_isolated)
    with pytest.raises(ConvergenceError, match="Line search failed at iteration 1"):
        maximize_objective(objective, np.zeros(3), 100)
