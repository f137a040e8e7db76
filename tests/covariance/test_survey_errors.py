"""Design-based standard errors of every model and average effect, against refits with perturbed weights."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from survey_data import DOMAIN, FORMULA, FULL_DESIGN, SURVEY, build_replicate_design, get_replicate_weights

import logitstat as ls

WEIGHT_STEP = 1e-4
# Matched groups lie within PSUs, and have one weight.
GROUPED = SURVEY.assign(group=SURVEY["unit"] * 10 + SURVEY.groupby("unit").cumcount() // 6, trials=3)
MODELS = {
    "Logit": partial(ls.Logit, "y ~ grp * x + I(x**2)"),
    "trials": partial(ls.Logit, "o ~ grp + x", trials="trials"),
    "MNLogit": partial(ls.MNLogit, "o ~ x + age"),
    "OrderedLogit": partial(ls.OrderedLogit, "o ~ grp + x"),
    "OLS": partial(ls.OLS, "u ~ grp * x"),
    "Poisson": partial(ls.Poisson, "count ~ x", offset="np.log(age / 50)"),
    "ConditionalLogit": partial(ls.ConditionalLogit, "y ~ x + age", groups="group"),
}


def collect_estimates(result):
    """Return the coefficients and the average effects, with their standard errors."""
    tables = [pd.DataFrame({"estimate": np.ravel(result.params), "std_error": np.ravel(result.bse)})]
    if not isinstance(result.model, ls.ConditionalLogit):
        tables += [result.marginal_effects(), result.predict_average(at={"x": [0, 1]}, by=SURVEY["age"] > 60)]
    if isinstance(result.model, ls.Logit):
        tables += [result.marginal_effects(scale="ratio")]
    return pd.concat(tables)


def get_weights(name):
    return GROUPED.groupby("group")["w"].transform("first") if name == "ConditionalLogit" else GROUPED["w"]


@pytest.mark.parametrize("name", MODELS)
def test_linearization_equals_the_infinitesimal_jackknife(name):
    data, weights = GROUPED, get_weights(name)
    keywords = {"subpopulation": "unit != 41"}

    def estimate_with(multipliers):
        result = MODELS[name](data, sampling_weights=weights * multipliers, **keywords).fit()
        return collect_estimates(result)["estimate"].to_numpy()

    # With two PSUs in a stratum, its variance is the squared difference of their influences.
    strata = (data["stratum"] + 1) // 2
    steps = [WEIGHT_STEP * (strata == stratum) * (2 * data["pair"] - 3) for stratum in strata.unique()]
    differences = [(estimate_with(1 + step) - estimate_with(1 - step)) / (2 * WEIGHT_STEP) for step in steps]
    result = MODELS[name](data, survey=ls.SurveyDesign(weights, strata, "pair"), **keywords).fit()
    assert_allclose(collect_estimates(result)["std_error"], np.linalg.norm(differences, axis=0), rtol=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_replicate_errors_equal_those_of_refits(name):
    weights = get_weights(name)
    replicates = get_replicate_weights("fay") * (weights / SURVEY["w"]).to_numpy()[:, None]
    # Shrink the perturbations, so that the linearization of average effects is nearly exact.
    replicates = 0.999 * weights.to_numpy()[:, None] + 0.001 * replicates
    design = ls.SurveyDesign(weights, replicate_weights=replicates, replicate_method="brr")
    actual = collect_estimates(MODELS[name](GROUPED, survey=design).fit())
    refits = [
        collect_estimates(MODELS[name](GROUPED, sampling_weights=column).fit()) for column in replicates.T
    ]
    deviations = np.array([refit["estimate"] for refit in refits]) - actual["estimate"].to_numpy()
    assert_allclose(actual["std_error"], np.sqrt((deviations**2).mean(axis=0)), rtol=1e-3)


@pytest.mark.parametrize("keywords", [{}, {"clusters": "psu"}])
def test_frequency_weights_equal_repeated_rows(keywords):
    data = SURVEY.assign(frequency=SURVEY["age"] % 3)
    design = ls.SurveyDesign("w", "stratum", population_size=500, **keywords)
    weighted = ls.Logit(FORMULA, data, survey=design, freq_weights="frequency", subpopulation=DOMAIN).fit()
    repeated = ls.Logit(
        FORMULA, data.loc[data.index.repeat(data["frequency"])], survey=design, subpopulation=DOMAIN
    ).fit()
    assert_allclose(weighted.pvalues, repeated.pvalues)
    assert_allclose(weighted.marginal_effects()["ci_lower"], repeated.marginal_effects()["ci_lower"])


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), scale=st.floats(1e-6, 1e6), has_clusters=st.booleans())
def test_errors_do_not_depend_on_row_order_labels_or_weight_scale(seed, scale, has_clusters):
    design = ls.SurveyDesign("w", "stratum", "psu" if has_clusters else None)
    changed = SURVEY.assign(
        w=SURVEY["w"] * scale, stratum=SURVEY["stratum"].map("s{}".format), psu=SURVEY["unit"] / 4
    )
    expected, actual = (
        ls.Logit(FORMULA, data, survey=design, subpopulation="age > 40").fit()
        for data in (SURVEY, changed.sample(frac=1, random_state=seed))
    )
    assert_allclose(actual.pvalues, expected.pvalues, rtol=1e-6)


@pytest.mark.parametrize("design", [FULL_DESIGN, build_replicate_design("brr")])
def test_aliased_and_separated_columns_leave_the_other_errors_unchanged(design):
    data = SURVEY.assign(twice=2 * SURVEY["x"], flag=(SURVEY["y"] == 1) & (SURVEY["age"] > 70))
    with pytest.warns(ls.CollinearityWarning), pytest.warns(ls.SeparationWarning):
        result = ls.Logit("y ~ x + twice + flag", data, survey=design).fit()
    expected = ls.Logit("y ~ x", data, survey=design, subpopulation="not flag").fit()
    assert_allclose(result.bse[["Intercept", "x"]], expected.bse)
    assert result.bse.isna().sum() == 2


def test_joint_test_beyond_the_rank_of_the_design_is_undefined():
    for df in (None, 100):
        design = ls.SurveyDesign("w", (SURVEY["stratum"] > 4), "pair", degrees_of_freedom=df)
        result = ls.Logit(FORMULA, SURVEY, survey=design).fit()
        assert result.wald_test(np.eye(4)[1:3]).df_denom == (df or 2) - 1
        assert "too few degrees of freedom" in result.wald_test(np.eye(4)[1:]).reason


def test_stratum_with_its_whole_population_has_no_variance():
    data = SURVEY.assign(psu=SURVEY["psu"].mask(SURVEY["stratum"] == 3, 1))
    census = ls.SurveyDesign("w", "stratum", "psu", np.where(data["stratum"] == 3, 1, 1e15))
    certainty = ls.SurveyDesign("w", "stratum", "psu", single_cluster="certainty")
    assert_allclose(*(ls.Logit(FORMULA, data, survey=design).fit().bse for design in (census, certainty)))


@pytest.mark.parametrize("design", [FULL_DESIGN, build_replicate_design("jkn")])
def test_saved_model_keeps_the_design_based_inference(design, tmp_path):
    result = ls.Logit(FORMULA, SURVEY, survey=design, subpopulation=DOMAIN).fit()
    result.save(tmp_path / "model.json")
    loaded = ls.load(tmp_path / "model.json")
    assert str(loaded) == str(result)
    assert loaded.wald_test(np.eye(4)[1:]) == result.wald_test(np.eye(4)[1:])
    new = SURVEY[["grp", "x"]].dropna()
    pd.testing.assert_series_equal(loaded.predict(new), result.predict(new))


def test_replicate_refits_on_large_data_are_accurate_and_detect_separation():
    """At this size the refits reuse their first information matrix."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(20_000, 5))).add_prefix("x")
    data["y"] = rng.logistic(size=len(data)) < data["x0"] - 2
    replicates = rng.poisson(1, (len(data), 4)).astype(float)
    replicates[:6] = [[1, 1, 0, 1], *[[1] * 4] * 5]
    design = ls.SurveyDesign(np.ones(len(data)), replicate_weights=replicates, replicate_method="brr")
    result = ls.Logit("y ~ .", data, survey=design).fit()
    refits = np.array([ls.Logit("y ~ .", data, freq_weights=column).fit().params for column in replicates.T])
    assert_allclose(result.bse, np.sqrt(((refits - result.params.to_numpy()) ** 2).mean(axis=0)), rtol=1e-6)

    data.loc[:5, "y"] = [True, *[False] * 5]
    with pytest.raises(ls.DataError, match=r"replicate_weights\[2\], rare has no finite estimate"):
        ls.Logit("y ~ .", data.assign(rare=1.0 * (data.index < 6)), survey=design).fit()
