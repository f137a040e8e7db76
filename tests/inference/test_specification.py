"""Tests of nonlinearity and of trend, against R."""

import numpy as np
import pandas as pd
import pytest
from r_reference import DATA, assert_close, load_fixture

import logitstat as ls

NONLINEARITY, TREND = (load_fixture("specification")[name] for name in ("nonlinearity", "trend"))
BIN_EXPRESSION = "pd.cut(fico, [0, 680, 700, 730, 900])"
BINS = pd.cut(DATA.fico, [0, 680, 700, 730, 900])
GRADES = BINS.cat.rename_categories(["poor", "fair", "good", "excellent"])


def assert_test_close(test, expected):
    assert_close([test.statistic, test.df, test.pvalue], expected, 1e-6)


@pytest.mark.parametrize("formula", NONLINEARITY["likelihood_ratio"])
def test_nonlinearity_matches_the_likelihood_ratio_of_nested_models(formula):
    assert_test_close(
        ls.Logit(formula, DATA).fit().test_nonlinearity("age"), NONLINEARITY["likelihood_ratio"][formula]
    )


@pytest.mark.parametrize("term", ["age", "rcs(age, 4)"])
@pytest.mark.parametrize(
    ("name", "model_class", "outcome", "keywords"),
    [
        ("clustered", ls.Logit, "yq", {"clusters": "cl"}),
        ("freq", ls.Logit, "yq", {"freq_weights": "w"}),
        ("probit", ls.Probit, "yq", {}),
        ("poisson", ls.Poisson, "k", {}),
        ("linear", ls.OLS, "u", {}),
        ("ordered", ls.OrderedLogit, "o", {}),
        ("conditional", ls.ConditionalLogit, "yq", {"groups": "set"}),
    ],
)
def test_nonlinearity_matches_r_for_each_model(name, model_class, outcome, keywords, term):
    result = model_class(f"{outcome} ~ {term} + x", DATA, **keywords).fit()
    assert_test_close(result.test_nonlinearity("age"), NONLINEARITY[name])


def test_wald_nonlinearity_includes_interactions_as_in_rms():
    result = ls.Logit("yq ~ rcs(age, 4) * x", DATA).fit()
    assert_test_close(result.test_nonlinearity("age", test="wald"), NONLINEARITY["wald_interaction"])


@pytest.mark.parametrize("method", ["irls", "firth"])
@pytest.mark.parametrize("test", ["lr", "wald"])
@pytest.mark.parametrize("basis", ["poly(age, 2)", "bs(age, df=2, degree=2)", "age + I(age**2)"])
def test_nonlinearity_does_not_depend_on_the_basis_or_the_origin(basis, test, method):
    expected = ls.Logit("yq ~ age + I(age**2)", DATA).fit(method).anova(test=test).loc["I(age ** 2)"]
    result = ls.Logit(f"yq ~ {basis}", DATA.assign(age=DATA.age + 2000)).fit(method)
    assert_test_close(result.test_nonlinearity("age", test=test), expected)


def test_nonlinearity_with_few_values_is_the_departure_from_a_linear_trend():
    linear, saturated = (ls.Logit(f"y ~ {term} + x", DATA).fit() for term in ("o", "C(o)"))
    expected = ls.lr_test(linear, saturated)
    for result in (linear, saturated):
        assert_test_close(result.test_nonlinearity("o"), [expected.statistic, 2, expected.pvalue])


@pytest.mark.parametrize(
    ("formula", "variable", "message"),
    [
        ("y ~ grp", "grp", "test_trend"),
        ("y ~ yq", "yq", "at least 3 distinct values"),
        ("y ~ I(age * x)", "age", "combines several columns"),
        ("y ~ I(age**2) + I(age**3) + x", "agee", "Did you mean 'age'"),
        ("y ~ cc(age, df=3)", "age", "Add age as a term"),
    ],
)
def test_nonlinearity_rejects_unsuitable_variables(formula, variable, message):
    with pytest.raises(ls.DataError, match=message):
        ls.Logit(formula, DATA).fit().test_nonlinearity(variable)


@pytest.mark.parametrize(
    ("term", "column", "keywords"),
    [
        (BIN_EXPRESSION, DATA.fico, {}),
        ("fico", GRADES, {}),
        ("fico", GRADES, {"reference": {"fico": "good"}}),
        ("C(fico, Poly)", GRADES, {}),
        ("fico", BINS.astype(str), {}),
        ("fico", "Q" + (BINS.cat.codes + 8).astype(str), {}),
        ("C(fico)", BINS.cat.codes**2, {}),
        ("fico", BINS.cat.codes, {}),
    ],
)
def test_trend_matches_r_for_each_representation_of_the_levels(term, column, keywords):
    result = ls.Logit(f"y ~ {term} + x", DATA.assign(fico=column), **keywords).fit()
    assert_test_close(result.test_trend("fico"), TREND["likelihood_ratio"])
    assert_test_close(result.test_trend("fico", test="wald"), TREND["wald"])


def test_trend_uses_the_wald_test_with_clusters():
    result = ls.Logit(f"y ~ {BIN_EXPRESSION} + x", DATA, clusters="cl").fit()
    assert_test_close(result.test_trend("fico"), TREND["clustered"])


def test_trend_accepts_scores_by_position_or_by_level():
    midpoints = {"poor": 660, "fair": 690, "good": 715, "excellent": 780}
    for column, scores in [(GRADES, list(midpoints.values())), (GRADES.astype(str), midpoints)]:
        result = ls.Logit("y ~ grade + x", DATA.assign(grade=column)).fit()
        assert_test_close(result.test_trend("grade", scores), TREND["midpoints"])


@pytest.mark.parametrize(
    ("formula", "variable", "scores", "message"),
    [
        ("y ~ os", "os", None, "no stated order"),
        ("y ~ os", "os", {"low": 1, "mid": 2}, "no entry for these levels of os: 'high'"),
        ("y ~ C(w)", "w", [1, 2], "one finite number for each"),
        ("y ~ os", "os", {"low": 1, "mid": np.nan, "high": 3, "top": 4}, "one finite number for each"),
        ("y ~ C(w) * x", "w", None, "without interactions"),
        ("y ~ poly(age, 2)", "age", None, "test_nonlinearity"),
    ],
)
def test_trend_rejects_unsuitable_variables_and_scores(formula, variable, scores, message):
    with pytest.raises(ls.DataError, match=message):
        ls.Logit(formula, DATA).fit().test_trend(variable, scores)


@pytest.mark.filterwarnings("ignore::logitstat.CollinearityWarning")
@pytest.mark.parametrize("terms", ["age + I(2 * age)", "I(age - age.mean())", "I(age / 7)"])
def test_nonlinearity_is_unchanged_by_aliasing_centering_and_single_precision(terms):
    result = ls.Logit(f"yq ~ {terms} + x", DATA.astype({"age": "float32"})).fit()
    assert_test_close(result.test_nonlinearity("age"), NONLINEARITY["likelihood_ratio"]["yq ~ age + x"])


def test_trend_keeps_the_constant_that_the_indicators_span():
    result = ls.Logit("y ~ 0 + grade + x", DATA.assign(grade=GRADES)).fit()
    assert_test_close(result.test_trend("grade"), TREND["likelihood_ratio"])


def test_nonlinearity_is_defined_for_a_variable_with_one_dominant_value():
    data = DATA.assign(dose=np.where(DATA.index < 160, 3, DATA.index % 8)).loc[
        [*range(160)] * 5 + [*range(200)]
    ]
    expected = ls.lr_test(*(ls.Logit(f"y ~ {term}", data).fit() for term in ("dose", "cr(dose, df=3)")))
    actual = ls.Logit("y ~ dose", data).fit().test_nonlinearity("dose")
    assert_test_close(actual, [expected.statistic, 2, expected.pvalue])
