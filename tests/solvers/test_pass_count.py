"""A fit costs at most one more pass over the rows than Newton's method from the null model."""

import numpy as np
import pandas as pd
import patsy
import pytest
from scipy.special import expit

import logitstat as ls
from logitstat.solvers.problem import Solution

SCORE_PASS_COST = 1 / 3


def count_newton_passes(x, y):
    """Run plain Newton iteration with step halving. Return the pass count and the log-likelihood."""
    x = x / np.abs(x).max(axis=0)
    params, pass_count = np.eye(x.shape[1])[0] * np.log(y.mean() / (1 - y.mean())), 0

    def compute_loglik(params):
        return -np.logaddexp(0, (1 - 2 * y) * (x @ params)).sum()

    while True:
        pass_count += 1
        mean = expit(x @ params)
        score = (y - mean) @ x
        step = np.linalg.solve(x.T * (mean * (1 - mean)) @ x, score)
        if step @ score < 1e-14:
            return pass_count, compute_loglik(params)
        while compute_loglik(params + step) < compute_loglik(params) - 1e-8:
            step, pass_count = step / 2, pass_count + SCORE_PASS_COST
        params = params + step


def assert_pass_bound(formula, data, monkeypatch):
    costs, evaluate = [], Solution.evaluate_objective

    def record_cost(solution, point, needs_information):
        if solution.source.row_count == solution.problem.source.row_count:
            costs.append(1 if needs_information else SCORE_PASS_COST)
        return evaluate(solution, point, needs_information)

    monkeypatch.setattr(Solution, "evaluate_objective", record_cost)
    result = ls.Logit(formula, data).fit()
    y, x = map(np.asarray, patsy.dmatrices(formula, data))
    pass_count, loglik = count_newton_passes(x, y[:, -1])
    assert result.llf == pytest.approx(loglik, rel=1e-11)
    assert 1 <= sum(costs) <= pass_count + 1 + 1e-9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("intercept", "effect_size"), [(0, 0.05), (-0.5, 0.5), (-2.5, 0.7)])
@pytest.mark.parametrize("kind", ["normal", "skewed", "sparse", "rare_levels"])
def test_simulated_fit_meets_pass_bound(kind, intercept, effect_size, seed, monkeypatch):
    rng, row_count = np.random.default_rng(seed), 24_000
    x = rng.normal(size=(row_count, 6))
    if kind == "skewed":
        x = np.exp(1.5 * x)
    elif kind == "sparse":
        x = np.abs(x) * (rng.random(x.shape) < 0.01)
    eta = intercept + np.arcsinh(x) @ rng.normal(size=6) * effect_size / 2
    shares = np.arange(1, 41) ** -1.7 if kind == "rare_levels" else np.ones(3)
    levels = rng.choice(len(shares), row_count, p=shares / shares.sum())
    eta += rng.normal(size=len(shares))[levels] * effect_size
    data = pd.DataFrame(x, columns=list("abcdef")).assign(level=levels, y=1 * (rng.logistic(eta) > 0))
    data = data[data.groupby("level").y.transform("nunique") == 2]
    data["level"] = data.level.astype("category")
    assert_pass_bound("y ~ a + b + c + d + e + f + level", data, monkeypatch)


def test_bank_fit_meets_pass_bound(real_data, monkeypatch):
    data = pd.read_csv(real_data / "bank-additional-full.csv", sep=";", dtype={"y": "category"})
    data = data.astype(dict.fromkeys(["job", "education", "month"], "category"))
    assert_pass_bound(
        "y ~ job + education + month + duration + campaign + pdays + euribor3m", data, monkeypatch
    )
