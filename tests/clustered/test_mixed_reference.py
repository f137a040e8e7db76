"""Mixed models against lme4, glmmTMB and numerical integration."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from r_reference import load_fixture
from scipy import integrate, special, stats

import logitstat as ls

REFERENCE = load_fixture("clustered")
ZERO_STD_DEV = 1e-5  # glmmTMB estimates a logarithm, so it only approaches 0
POISSON = partial(ls.Poisson, offset="np.log(size)")
TRIALS = partial(ls.Logit, trials="size")
LAPLACE_CASES = {
    "intercept": (ls.Logit, "y ~ arm + x + (1 | patient)"),
    "slope": (ls.Logit, "y ~ arm + x + (1 + x | patient)"),
    "uncorrelated": (ls.Logit, "y ~ arm + x + (1 + x || patient)"),
    "slope_only": (ls.Logit, "y ~ arm + (0 + x | patient)"),
    "nested": (ls.Logit, "y ~ arm + x + (1 | clinic/bed)"),
    "nested_trials": (TRIALS, "events ~ arm + x + (1 | clinic/bed/visit)"),
    "crossed": (ls.Logit, "y ~ arm + x + (1 | patient) + (1 | rater)"),
    "three_terms": (TRIALS, "events ~ arm + x + (x | patient) + (1 | clinic) + (1 | rater)"),
    "probit": (ls.Probit, "y ~ arm + x + (1 | patient) + (1 | rater)"),
    "cloglog": (partial(ls.Binomial, link="cloglog"), "y ~ arm + x + (1 | patient) + (1 | rater)"),
    "poisson": (POISSON, "count ~ arm + x + (x | patient)"),
}
QUADRATURE_CASES = {
    "three_nodes": (ls.Logit, "y", 3),
    "logit": (ls.Logit, "y", 25),
    "trials": (TRIALS, "events", 25),
    "poisson": (POISSON, "count", 25),
}


def get_std_devs(result):
    return np.sort(result.variance_components.std_dev.dropna())


def assert_matches_reference(result, expected, tolerance):
    np.testing.assert_allclose(result.params, expected["params"], atol=tolerance)
    np.testing.assert_allclose(result.bse, expected["bse"], rtol=tolerance)
    np.testing.assert_allclose(get_std_devs(result), expected["std_dev"], rtol=tolerance, atol=ZERO_STD_DEV)


@pytest.mark.parametrize("name", LAPLACE_CASES)
def test_laplace_fit_matches_glmmtmb(clustered_data, name):
    constructor, formula = LAPLACE_CASES[name]
    result, expected = (
        constructor(formula, clustered_data).fit(quadrature_points=1),
        REFERENCE["laplace"][name],
    )
    assert_matches_reference(result, expected, 1e-4)
    assert result.llf == pytest.approx(expected["llf"], abs=1e-6)
    assert result.aic == pytest.approx(2 * expected["df"] - 2 * expected["llf"], abs=1e-5)
    correlations = result.variance_components.correlation.dropna()
    np.testing.assert_allclose(correlations, [value for value in expected["correlation"] if value], atol=1e-4)
    np.testing.assert_allclose(result.predict()[:12], expected["predicted"], rtol=1e-4)


def test_std_dev_intervals_match_glmmtmb(clustered_data):
    result = ls.Logit(LAPLACE_CASES["crossed"][1], clustered_data).fit()
    limits = result.variance_components[["ci_lower", "ci_upper"]]
    np.testing.assert_allclose(limits, REFERENCE["laplace"]["crossed"]["intervals"], rtol=1e-4)


@pytest.mark.parametrize("name", QUADRATURE_CASES)
def test_quadrature_fit_matches_lme4(clustered_data, name):
    constructor, outcome, node_count = QUADRATURE_CASES[name]
    model = constructor(f"{outcome} ~ arm + x + (1 | patient)", clustered_data)
    assert_matches_reference(model.fit(quadrature_points=node_count), REFERENCE["lme4"][name], 1e-4)
    if node_count > 3:
        assert_matches_reference(model.fit(), REFERENCE["lme4"][name], 1e-4)


def test_conditional_modes_match_lme4(clustered_data):
    result = ls.Logit("y ~ arm + x + (x | patient) + (1 | rater)", clustered_data).fit()
    for group, expected in REFERENCE["lme4"]["crossed_slope"]["effects"].items():
        np.testing.assert_allclose(
            result.random_effects[group], np.hstack([expected["modes"], expected["std_dev"]]), atol=1e-4
        )


@pytest.mark.parametrize(
    ("constructor", "outcome", "compute_log_density"),
    [
        (ls.Logit, "y", lambda rows, eta: stats.bernoulli.logpmf(rows.y, special.expit(eta))),
        (ls.Probit, "y", lambda rows, eta: special.log_ndtr((2 * rows.y - 1) * eta)),
        (
            TRIALS,
            "events",
            lambda rows, eta: stats.binom.logpmf(rows.events, rows["size"], special.expit(eta)),
        ),
        (POISSON, "count", lambda rows, eta: stats.poisson.logpmf(rows["count"], np.exp(eta))),
    ],
)
def test_likelihood_matches_numerical_integration(clustered_data, constructor, outcome, compute_log_density):
    frame = clustered_data[clustered_data.patient <= 40]
    result = constructor(f"{outcome} ~ x + (1 | patient)", frame).fit()
    eta, std_dev = result.predict(which="linear", random_effects="zero").to_numpy(), get_std_devs(result)[0]

    def compute_integrands(effect):
        log_densities = np.bincount(frame.patient - 1, compute_log_density(frame, eta + std_dev * effect))
        return np.exp(log_densities) * stats.norm.pdf(effect)

    likelihoods, _ = integrate.quad_vec(compute_integrands, -9, 9, epsabs=1e-22, epsrel=1e-13)
    assert result.llf == pytest.approx(np.log(likelihoods).sum(), abs=1e-6)


@pytest.mark.parametrize(
    ("constructor", "outcome", "compute_mean"),
    [
        (ls.Logit, "y", special.expit),
        (ls.Probit, "y", special.ndtr),
        (partial(ls.Binomial, link="cloglog"), "y", lambda eta: -np.expm1(-np.exp(eta))),
        (ls.Poisson, "count", np.exp),
    ],
)
def test_marginal_prediction_matches_numerical_integration(
    clustered_data, constructor, outcome, compute_mean
):
    result = constructor(f"{outcome} ~ x + (x | patient)", clustered_data).fit()
    x, components = np.array([-4.0, 0.0, 1.5]), result.variance_components
    first, second, correlation = *components.std_dev[:2], components.correlation[2]
    std_devs = np.sqrt(first**2 + 2 * correlation * first * second * x + (second * x) ** 2)
    eta = result.params["Intercept"] + result.params["x"] * x
    expected, _ = integrate.quad_vec(lambda u: compute_mean(eta + std_devs * u) * stats.norm.pdf(u), -12, 12)
    np.testing.assert_allclose(result.predict({"x": x}, random_effects="marginal"), expected, rtol=1e-7)


def test_respiratory_matches_lme4(real_data):
    frame = pd.read_csv(real_data / "respiratory.csv")
    result = ls.Logit(
        "outcome ~ treat + baseline + age + (1 | center:id)", frame, reference={"treat": "P"}
    ).fit()
    actual = result.params["treat[T.A]"], result.bse["treat[T.A]"], *get_std_devs(result), result.llf
    assert actual == pytest.approx((1.99596, 0.53899, 2.04233, -217.93926), abs=2e-5)


def test_cbpp_matches_glmmtmb(real_data):
    model = TRIALS("incidence ~ C(period) + (1 | herd)", pd.read_csv(real_data / "cbpp.csv"))
    result = model.fit(quadrature_points=1)
    actual = result.params["C(period)[T.2]"], *get_std_devs(result), result.llf
    assert actual == pytest.approx((-0.992332, 0.642262, -92.026282), abs=2e-6)


def test_contraception_matches_glmmtmb(real_data):
    formula = "use ~ age + I(age**2) + urban + livch + (urban | district)"
    result = ls.Logit(formula, pd.read_csv(real_data / "contraception.csv")).fit()
    actual = result.params["urban[T.Y]"], result.bse["urban[T.Y]"], *get_std_devs(result)
    assert actual == pytest.approx((0.774026, 0.164111, 0.620417, 0.735671), abs=3e-6)
    assert (result.variance_components.correlation[2], result.llf) == pytest.approx(
        (-0.7929, -1180.3051), abs=1e-4
    )


def test_verbagg_matches_glmmtmb(real_data):
    formula = "r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)"
    result = ls.Logit(formula, pd.read_csv(real_data / "verbagg.csv")).fit()
    assert (result.params["Anger"], result.bse["Anger"]) == pytest.approx((0.0574289, 0.0168388), abs=1e-6)
    assert get_std_devs(result) == pytest.approx([0.495306, 1.339704], abs=1e-5)
    assert result.llf == pytest.approx(-4075.6999, abs=1e-4)
