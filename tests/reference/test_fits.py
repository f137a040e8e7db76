"""Coefficients, standard errors and likelihoods of each model, against R."""

import numpy as np
import pandas as pd
import pytest
from r_reference import CLUSTER_OPTIONS, DATA, assert_close, load_fixture

import logitstat as ls

FIXTURE, FIRTH_FIXTURE = load_fixture("fits"), load_fixture("firth")
NEW_CASES = pd.DataFrame(FIXTURE["new_cases"])
WEIGHT_OPTIONS = {
    "none": {},
    "freq": {"freq_weights": "w"},
    "sampling": {"sampling_weights": "sw"},
    "both": {"freq_weights": "w", "sampling_weights": "sw"},
}


@pytest.mark.parametrize("formula", FIXTURE["formulas"])
def test_logit_formula_matches_glm(formula):
    result, expected = ls.Logit(formula, DATA).fit(), FIXTURE["formulas"][formula]
    # R orders the columns differently.
    actual_order, expected_order = np.argsort(result.params.to_numpy()), np.argsort(expected["params"])
    assert_close(result.params.iloc[actual_order], np.take(expected["params"], expected_order))
    assert_close(result.bse.iloc[actual_order], np.take(expected["bse"], expected_order))
    assert_close(
        [result.deviance, result.null_deviance, result.aic, result.bic, result.llf, result.df_resid],
        expected["fit"],
    )
    assert_close(
        np.transpose([result.resid_response, result.resid_pearson, result.resid_dev])[:8],
        expected["residuals"],
    )
    assert_close(result.predict_interval(NEW_CASES), expected["interval"])


@pytest.mark.parametrize(
    "expected",
    FIXTURE["options"],
    ids=lambda expected: f"{expected['outcome']}-{expected['offset']}-{expected['weights']}",
)
def test_weights_offsets_and_robust_errors_match_r(expected):
    keywords = WEIGHT_OPTIONS[expected["weights"]] | {"offset": "off" if expected["offset"] else None}
    if expected["outcome"] == "linear":
        model = ls.OLS("u ~ grp + x + z", DATA, **keywords)
    elif expected["outcome"] == "trials":
        model = ls.Logit("k ~ grp + x + z", DATA, trials="n", **keywords)
    else:
        model = ls.Logit("y ~ grp + x + z", DATA, **keywords)
    for cov_type, std_errors in expected["bse"].items():
        # The fixture lists the default errors as "nonrobust", although sampling weights make them robust.
        options = {"cluster": CLUSTER_OPTIONS, "nonrobust": {}}.get(cov_type, {"cov_type": cov_type})
        result = model.fit(**options)
        assert result.params.to_dict() == pytest.approx(expected["params"], rel=1e-7)
        assert_close(result.bse, std_errors)
        if "p" in expected:
            assert_close(result.pvalues, expected["p"][cov_type], 1e-6)
        else:
            assert_close([result.deviance, result.null_deviance, result.llf, result.aic], expected["fit"])


@pytest.mark.parametrize(
    "expected",
    FIXTURE["dropped_rows"],
    ids=lambda expected: "{cause}-{unit}-{clustered}-{outcome}".format(**expected),
)
def test_dropped_sampling_units_stay_in_the_design_as_in_svyglm(expected):
    data = DATA.assign(
        x=DATA.x.mask(DATA.index.isin(expected["missing_rows"])),
        sw=DATA.sw.mask(DATA.index.isin(expected["zero_weight_rows"]), 0),
    )
    model_class = ls.Logit if expected["outcome"] == "y" else ls.OLS
    result = model_class(
        f"{expected['outcome']} ~ grp + x + z",
        data,
        sampling_weights="sw",
        clusters="cl" if expected["clustered"] else None,
    ).fit()
    assert result.params.to_dict() == pytest.approx(expected["params"], rel=1e-7)
    assert_close(result.bse, expected["bse"])
    assert_close(result.pvalues, expected["p"], 1e-6)


@pytest.mark.parametrize("name", FIRTH_FIXTURE)
def test_firth_fit_matches_logistf(name, load_case):
    models = {
        "plain": ls.Logit("y ~ grp + x + z", DATA),
        "freq": ls.Logit("y ~ grp + x + z", DATA, freq_weights="w"),
        "trials": ls.Logit("k ~ grp + x + z", DATA, trials="n"),
        "separated": ls.Logit("y ~ grp + x", load_case("all_events_level")),
    }
    result, expected = models[name].fit(method="firth"), FIRTH_FIXTURE[name]
    assert result.params.to_dict() == pytest.approx(expected["params"], rel=1e-6)
    assert_close(result.bse, expected["bse"], 1e-6)
    assert_close(result.conf_int(), expected["conf_int"], 1e-6)
    assert_close(result.pvalues, expected["p"], 1e-6)
    if name != "trials":  # logistf received one row per trial, so its likelihood has no binomial coefficients
        assert_close(result.llf, expected["llf"])


@pytest.mark.parametrize(
    ("name", "option"), [(name, option) for name in FIXTURE["models"] for option in FIXTURE["models"][name]]
)
def test_multinomial_ordinal_and_conditional_fits_match_r(name, option):
    expected, is_matched = FIXTURE["models"][name][option], name == "ConditionalLogit"
    keywords = {
        "plain": {},
        "freq": {"freq_weights": "setw" if is_matched else "w"},
        "offset": {"offset": "off"},
    }
    if is_matched:
        model = ls.ConditionalLogit("y ~ grp + x + z", DATA, groups="set", **keywords[option])
    else:
        model = getattr(ls, name)("o ~ grp + x + z", DATA, **keywords[option])
    for cov_type, std_errors in expected["bse"].items():
        clusters = {"groups": "setcl" if is_matched else "cl"} if cov_type == "cluster" else None
        result = model.fit(cov_type=cov_type, cov_kwds=clusters)
        assert result.tidy().estimate.tolist() == pytest.approx(expected["params"], abs=1e-6)
        assert_close(result.tidy().std_error, std_errors, 1e-6)
        assert_close(result.llf, expected["llf"])
    if is_matched:
        assert_close(result.llnull, expected["llnull"])
    else:
        assert_close(result.predict().iloc[0], expected["predict"], 1e-6)


def test_least_squares_matches_lm():
    result, expected = ls.OLS("u ~ grp + x + z", DATA).fit(), FIXTURE["linear"]
    assert_close([result.rsquared, result.rsquared_adj, result.fvalue], expected["fit"])
    assert_close(result.conf_int(), expected["conf_int"])
    for kind in ("mean", "observation"):
        assert_close(result.predict_interval(NEW_CASES, kind=kind).drop(columns="se"), expected[kind])
    result = ls.OLS("u ~ 0 + x + z", DATA).fit()
    assert_close([result.rsquared, result.rsquared_adj, result.fvalue], expected["uncentered"])
