"""Probit, cloglog, log and identity links and Poisson regression, against R and independent optimizers."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize, nnls
from scipy.special import log_expit, xlogy

import logitstat as ls
from logitstat.families.links import LogitLink

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "links.json").read_text())
UNBOUNDED_MODELS = [ls.Probit, partial(ls.Binomial, link="cloglog")]
LOG_LINK_MODELS = [ls.Poisson, partial(ls.Binomial, link="log")]


def build_reference_model(name, frame, **keywords):
    link, _, variant = name.partition(" ")
    data = frame.assign(
        n=6 + frame.age % 5, k=frame.y + frame.o, off=frame.off / 20, sw=frame.w / 3 + frame.z.abs()
    )
    if link == "poisson":
        return ls.Poisson(f"{'y' if variant else 'k'} ~ grp + z + age", data, offset="off", **keywords)
    formula = f"{'k' if variant else 'y'} ~ grp + z + age"
    return ls.Binomial(formula, data, link, offset="off", trials="n" if variant else None, **keywords)


@pytest.mark.parametrize("name", REFERENCE)
def test_fit_matches_r(name, clean_data):
    model, expected = build_reference_model(name, clean_data), REFERENCE[name]
    result = model.fit(cov_type="nonrobust")
    influence = result.influence()[:5]
    weighted = build_reference_model(name, clean_data, sampling_weights="sw", clusters="cl").fit()
    actual = {
        **{
            member: getattr(result, member)
            for member in ("params", "llf", "aic", "deviance", "null_deviance")
        },
        **{cov_type: model.fit(cov_type=cov_type).bse for cov_type in ("nonrobust", "HC0", "HC3")},
        "cluster": model.fit(cov_type="cluster", cov_kwds={"groups": "cl"}).bse,
        "pearson": result.resid_pearson[:5],
        "resid_dev": result.resid_dev[:5],
        "leverage": influence.leverage,
        "cooks_d": influence.cooks_d,
        "predicted_se": result.predict_interval().se[:5],
        "weighted_params": weighted.params,
        "weighted_errors": weighted.bse,
    }
    for key, values in expected.items():
        np.testing.assert_allclose(actual[key], values, rtol=1e-6, atol=1e-8, err_msg=key)


def test_nhefs_estimates_match_r(real_data):
    data, formula = pd.read_csv(real_data / "nhefs.csv"), "death ~ qsmk + sex + age"
    results = [model(formula, data).fit() for model in (*UNBOUNDED_MODELS, ls.Poisson)]
    assert [result.params["qsmk"] for result in results] == pytest.approx(
        [-0.0551279, -0.0495004, -0.0640159], abs=1e-7
    )
    assert (results[2].cov_type, results[2].bse["qsmk"]) == ("HC0", pytest.approx(0.0910229, abs=1e-7))


def test_insurance_rates_match_r(real_data):
    data = pd.read_csv(real_data / "insurance.csv")
    result = ls.Poisson("Claims ~ C(District) + Group + Age", data, offset="log(Holders)").fit(
        cov_type="nonrobust"
    )
    name = "C(District)[T.4]"
    assert (result.params[name], result.bse[name], result.deviance) == pytest.approx(
        (0.2342053, 0.0616733, 51.420033), rel=1e-6
    )


@pytest.mark.parametrize("link", ["log", "identity"])
def test_boundary_estimate_matches_a_constrained_optimizer(link, real_data):
    data = pd.read_csv(real_data / "nhefs.csv").eval("age = age / 50")
    result = ls.Binomial("death ~ qsmk + sex + age", data, link).fit()
    x, y = np.column_stack([np.ones(len(data)), data[["qsmk", "sex", "age"]]]), data.death.to_numpy()

    def compute_loss(params):
        p = (np.exp(x @ params) if link == "log" else x @ params).clip(1e-300, 1)
        return -(xlogy(y, p) + xlogy(1 - y, (1 - p).clip(1e-300))).mean()

    bounds, intercept = ((-np.inf, 0), -1.6) if link == "log" else ((0, 1), 0.2)
    constraint = LinearConstraint(np.unique(x, axis=0), *bounds)
    expected = minimize(
        compute_loss, [intercept, 0, 0, 0], method="SLSQP", jac="3-point", constraints=constraint, tol=1e-14
    )
    np.testing.assert_allclose(result.params, expected.x, atol=1e-5)
    assert result.llf == pytest.approx(-len(y) * expected.fun, abs=1e-5)
    assert "boundary" in " ".join(result.notes)
    assert result.bse["qsmk"] > 0.01  # infinite weights on the boundary would give 0.006 or 0


@pytest.mark.filterwarnings("ignore::logitstat.SeparationWarning")
@settings(max_examples=60)
@given(seed=st.integers(0, 10_000), link=st.sampled_from(["log", "identity"]), has_offset=st.booleans())
def test_bounded_links_satisfy_the_optimality_conditions(seed, link, has_offset):
    rng = np.random.default_rng(seed)
    row_count = rng.choice([15, 40, 300])
    x = rng.normal(size=(row_count, 2)).round(rng.integers(0, 3))
    y = x @ rng.normal(size=2) * 2 + rng.logistic(size=row_count) > 0
    assume(0 < y.sum() < row_count)
    data = pd.DataFrame(x * [1e3, 1e-3], columns=["a", "b"]).assign(
        y=y, shift=rng.normal(size=row_count) / 10
    )
    result = ls.Binomial("y ~ a + b", data, link, offset="shift" if has_offset else None).fit()
    p = result.predict().to_numpy()
    assert 0 <= p.min() <= p.max() <= 1
    slopes = np.where(y, 1, -1) * (p if link == "log" else 1) / np.where(y, p, 1 - p)
    design = np.column_stack([np.ones(row_count), x])
    # The score must be a non-negative combination of the active constraints' normals.
    normals = np.vstack([np.zeros(3), design[p == 1], -design[(p == 0) & (link == "identity")]])
    assert nnls(normals.T, design.T @ slopes)[1] < 1e-5


@pytest.mark.parametrize("model", [*UNBOUNDED_MODELS, *LOG_LINK_MODELS])
def test_level_without_events_is_separated(model, clean_data):
    data = clean_data.assign(y=clean_data.y * (clean_data.grp != "west"))
    with pytest.warns(ls.SeparationWarning, match="west"):
        result = model("y ~ grp + z", data).fit()
    expected = model("y ~ grp + z", data[data.grp != "west"]).fit()
    assert result.params["grp[T.west]"] == -np.inf
    np.testing.assert_allclose(result.params.drop("grp[T.west]"), expected.params, rtol=1e-7)
    assert result.predict({"grp": "west", "z": 0}).tolist() == [0]


@pytest.mark.parametrize("model", UNBOUNDED_MODELS)
@pytest.mark.parametrize("formula", ["y ~ grp + z", "I(x > 0) ~ x + z"])
def test_divergence_toward_probability_one_is_separation(model, formula, clean_data):
    with pytest.warns(ls.SeparationWarning):
        result = model(formula, clean_data.assign(y=clean_data.y | (clean_data.grp == "west"))).fit()
    assert np.inf in result.params.tolist()


@pytest.mark.parametrize("value", [-1, 0.5])
def test_invalid_counts_raise(value, clean_data):
    with pytest.raises(ls.DataError, match=f"o must contain non-negative integer counts.*{value}"):
        ls.Poisson(
            "o ~ x", clean_data.assign(o=clean_data.o.astype(float).mask(clean_data.index == 3, value))
        )


@pytest.mark.parametrize("model", [*LOG_LINK_MODELS, partial(ls.Binomial, link="identity")])
def test_prediction_outside_the_unit_interval_is_nan_with_a_warning(model, clean_data):
    result = model("y ~ x", clean_data).fit()
    with pytest.warns(ls.PredictionRangeWarning):
        assert result.predict({"x": [0, 50]}).isna().tolist() == [False, True]


@pytest.mark.parametrize("scale", [1e-3, 1, 30, 300, 3000])
@pytest.mark.parametrize("row_count", [0, 1, 15, 1000])
def test_logit_log_terms_equal_scipy(scale, row_count):
    rng = np.random.default_rng(row_count)
    eta, sign = scale * rng.normal(size=row_count), rng.choice([-1.0, 1.0], row_count)
    terms, expected = LogitLink(eta).compute_log_terms(sign), log_expit(eta * sign)
    np.testing.assert_allclose(terms.compute_value(), expected, rtol=1e-14, atol=1e-300)
    assert terms.sum_values(None) == pytest.approx(expected.sum(), rel=1e-14, abs=1e-15)
