"""Profile limits and penalties under bounded links, against SciPy's SLSQP."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, minimize
from scipy.stats import chi2

import logitstat as ls

LINKS = {"log": (np.exp, -np.inf, 0.0), "identity": (lambda eta: eta, 0.0, 1.0)}


def generate_boundary_data(seed):
    """The risk saturates in `x`, so the optimum has fitted probabilities on the boundary."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(size=(120, 3)), columns=["x", "z", "noise"])
    data["y"] = 1 * (rng.logistic(7 * data.x + data.z - 4) > 0)
    return data, np.column_stack([np.ones(len(data)), data[["x", "z", "noise"]]])


def minimize_loss(link, x, y, start, offset=0.0, slopes=0.0, bounds=None):
    """Return the minimum of the negative log-likelihood plus `slopes @ params`."""
    inverse_link, lower, upper = LINKS[link]

    def compute_loss(params):
        mean = inverse_link(x @ params + offset)
        return -np.log(np.where(y, mean, 1 - mean).clip(1e-12)).sum() + np.sum(slopes * params)

    constraints = [{"type": "ineq", "fun": lambda params: upper - x @ params - offset}]
    if np.isfinite(lower):
        constraints.append({"type": "ineq", "fun": lambda params: x @ params + offset - lower})
    options = {"ftol": 1e-12, "maxiter": 500}
    return minimize(
        compute_loss,
        start,
        method="SLSQP",
        jac="3-point",
        bounds=bounds,
        constraints=constraints,
        options=options,
    )


def is_feasible(x, offset):
    """Return whether some coefficients keep `x @ params + offset` between 0 and 1."""
    limits = np.append(1 - offset, offset)
    return linprog(np.zeros(x.shape[1]), np.vstack([x, -x]), limits, bounds=(None, None)).success


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("seed", range(3))
def test_profile_limits_respect_bounds(link, seed):
    data, x = generate_boundary_data(seed)
    result = ls.Binomial("y ~ x + z + noise", data, link=link).fit()
    intervals = result.conf_int(method="profile").to_numpy()
    assert result.predict().isin([0, 1]).any()
    for column in (1, 2):
        for limit in intervals[column]:
            offset = limit * x[:, column]
            others = np.delete(x, column, axis=1)
            if link == "identity" and not is_feasible(others, offset * (1 + 1e-4)):
                assert is_feasible(others, offset)  # the interval ends where no model exists
                continue
            start = np.array([-offset.max() + (-0.1 if link == "log" else 0.999), 0, 0])
            loss = minimize_loss(link, others, data.y.to_numpy(), start, offset).fun
            assert 2 * (loss + result.llf) == pytest.approx(chi2.ppf(0.95, 1), abs=1e-5)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("strength", [0.002, 0.05])
@pytest.mark.parametrize("seed", range(3))
def test_lasso_respects_bounds(link, strength, seed):
    data, x = generate_boundary_data(seed)
    params = ls.Binomial("y ~ x + z + noise", data, link=link).fit_penalized(strength).params
    # Each coefficient is split into a positive and a negative part.
    start = np.zeros(8)
    start[4 if link == "log" else 0] = 0.5
    slopes = np.tile(len(x) * strength * x.std(axis=0), 2)
    parts = minimize_loss(link, np.hstack([x, -x]), data.y.to_numpy(), start, 0, slopes, [(0, None)] * 8).x
    expected = parts[:4] - parts[4:]
    np.testing.assert_allclose(params, expected, atol=1e-5)
    assert (params == 0).tolist() == (np.abs(expected) < 1e-7).tolist()
