"""Seeded draws with tiny or unbalanced groups, and zero or large variances, against a second derivation."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special

import logitstat as ls

NODES = np.linspace(-9, 9, 901)  # a fixed trapezoid rule, which shares nothing with adaptive quadrature
STRUCTURES = ("(1 | g)", "(1 | g)", "(x | g)", "(1 | g) + (1 | h)", "(1 | g/h)")
EXPECTED_ERRORS = (
    "constant within each level|one observation|no finite, stable|separation|not identify|two values"
)


def draw_frame(seed):
    rng = np.random.default_rng(seed)
    level_count = rng.choice([2, 3, 6, 15, 40])
    sizes = [np.full(level_count, 2), rng.integers(1, 5, level_count), rng.geometric(0.15, level_count)]
    sizes.append(np.append(60, rng.integers(1, 3, level_count - 1)))
    g = np.repeat(np.arange(level_count), sizes[rng.integers(4)])
    h, x = rng.permutation(len(g)) % 4, rng.normal(size=len(g))
    std_devs = rng.choice([0, 0.3, 1, 3, 6]), *rng.choice([0, 0.7], 2)
    effects = [std_dev * rng.normal(size=50) for std_dev in std_devs]
    eta = rng.choice([-2, 0]) + effects[0][g] + (0.7 + effects[1][g]) * x + effects[2][h]
    return pd.DataFrame({"y": 1 * (rng.random(len(g)) < special.expit(eta)), "x": x, "g": g, "h": h})


def integrate_on_grid(frame, params):
    eta = (params[0] + params[1] * frame.x.to_numpy())[:, None] + params[2] * NODES
    row_terms = special.log_expit((2 * frame.y.to_numpy() - 1)[:, None] * eta)
    level_terms = np.eye(frame.g.max() + 1)[frame.g].T @ row_terms
    return special.logsumexp(level_terms + special.log_softmax(-(NODES**2) / 2), axis=1).sum()


def build_dense_laplace(frame, structure):
    """Return the Laplace approximation as a function of the coefficients and a Cholesky factor."""
    x, y = frame.x.to_numpy(), frame.y.to_numpy()
    g = np.eye(frame.g.max() + 1)[frame.g]
    h = np.eye(len(frame))[pd.factorize(frame.h + 4 * frame.g * ("/" in structure))[0]]
    h = h[:, h.any(axis=0)]

    def compute_loglik(params):
        if structure == "(x | g)":
            loadings = np.hstack([g * (params[2] + params[3] * x)[:, None], g * (params[4] * x)[:, None]])
        else:
            loadings = np.hstack([g * params[2], h * params[3]])

        def compute_density(effects):
            eta = params[0] + params[1] * x + loadings @ effects
            return special.log_expit((2 * y - 1) * eta).sum() - effects @ effects / 2, special.expit(eta)

        modes, step = np.zeros(loadings.shape[1]), np.inf
        while np.abs(step).max() > 1e-10:
            value, means = compute_density(modes)
            precision = np.eye(len(modes)) + loadings.T * (means * (1 - means)) @ loadings
            step = np.linalg.solve(precision, loadings.T @ (y - means) - modes)
            while compute_density(modes + step)[0] < value - 1e-10:
                step /= 2
            modes += step
        return value - np.linalg.slogdet(precision)[1] / 2

    return compute_loglik


def get_params(result):
    components = result.variance_components
    factor = components.std_dev.dropna().tolist()
    if len(components) == 3:
        correlation = np.nan_to_num(components.correlation[2])
        factor[1:] = factor[1] * correlation, factor[1] * np.sqrt(1 - correlation**2)
    return np.array([*result.params, *factor])


def fit_draw(seed):
    """Return the result and an independent log-likelihood function, or None after an expected error."""
    frame, structure = draw_frame(seed), STRUCTURES[seed % len(STRUCTURES)]
    try:
        with warnings.catch_warnings(action="ignore", category=ls.SeparationWarning):
            result = ls.Logit(f"y ~ x + {structure}", frame).fit()
    except (ls.DataError, ls.ConvergenceError) as error:
        with pytest.raises(type(error), match=EXPECTED_ERRORS):
            raise
        return None
    if structure == "(1 | g)":
        return result, lambda params: integrate_on_grid(frame, params)
    return result, build_dense_laplace(frame, structure)


def test_each_draw_gives_a_local_maximum_or_an_expected_error():
    fits = [fit for seed in range(300) if (fit := fit_draw(seed))]
    assert len(fits) > 190
    for result, compute_loglik in fits:
        params = get_params(result)
        loglik = compute_loglik(params)
        assert result.llf == pytest.approx(loglik, abs=1e-3 if "Gauss" in str(result) else 1e-6)
        for step in 0.05 * np.eye(len(params)):
            assert max(compute_loglik(params + step), compute_loglik(params - step)) < loglik + 1e-4
        assert np.isfinite(result.bse).all()
