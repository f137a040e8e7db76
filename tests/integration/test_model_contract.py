"""Behavior that every model shares."""

import pickle
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.text import Text

import logitstat as ls
from logitstat.inference.fitted_model import FittedModel

# name: (constructor, outcome column, effect measure)
MODELS = {
    "Logit": (ls.Logit, "y", "odds ratio"),
    "Probit": (ls.Probit, "y", None),
    "cloglog": (partial(ls.Binomial, link="cloglog"), "y", "hazard ratio"),
    "log": (partial(ls.Binomial, link="log"), "y", "risk ratio"),
    "identity": (partial(ls.Binomial, link="identity"), "y", "risk difference"),
    "modified Poisson": (ls.Poisson, "y", "risk ratio"),
    "Poisson": (ls.Poisson, "o", "rate ratio"),
    "MNLogit": (ls.MNLogit, "os", "relative risk ratio"),
    "OrderedLogit": (ls.OrderedLogit, "o", "odds ratio"),
    "ConditionalLogit": (partial(ls.ConditionalLogit, groups="cl"), "y", "odds ratio"),
    "OLS": (ls.OLS, "fico", None),
}
NON_GLM_MODELS = ("MNLogit", "OrderedLogit", "ConditionalLogit")
EFFECT_MEASURE = re.compile(
    r"(relative risk|odds|hazard|risk|rate)[ _]ratio|risk[ _]difference", re.IGNORECASE
)

pytestmark = pytest.mark.parametrize("name", MODELS)


def read_frame():
    frame = pd.read_csv(Path(__file__).parents[1] / "cases" / "ordinary.csv")
    return frame.assign(off=frame.off / 20)  # small enough for the identity link


@pytest.fixture
def frame():
    return read_frame()


def build_model(name, data, predictors="x + grp + z", **keywords):
    constructor, outcome, _ = MODELS[name]
    return constructor(f"{outcome} ~ {predictors}", data, **keywords)


def assert_equal_fits(actual, expected, rtol=1e-8):
    for member in ("params", "bse", "pvalues", "nobs", "df_model", "df_resid", "llf", "llnull", "aic", "bic"):
        np.testing.assert_allclose(
            getattr(actual, member), getattr(expected, member), rtol, 1e-10, err_msg=member
        )


def test_incomplete_rows_are_dropped_and_counted(name, frame):
    data = frame.assign(x=frame.x.mask(frame.index % 17 == 0), grp=frame.grp.mask(frame.index == 3))
    result = build_model(name, data).fit()
    assert_equal_fits(result, build_model(name, data.dropna()).fit())
    assert "Dropped 13 rows" in str(result.summary())
    assert result.fittedvalues.index.equals(data.dropna().index)
    assert pd.DataFrame(result.predict(data, "linear")).isna().any(axis=1).sum() == 13


def test_aliased_column_does_not_change_the_fit(name, frame):
    with pytest.warns(ls.CollinearityWarning):
        result = build_model(name, frame, "x + z + I(x - z)").fit()
    expected = build_model(name, frame, "x + z").fit()
    assert (result.aliased, result.df_model) == (["I(x - z)"], expected.df_model)
    np.testing.assert_allclose(result.bse.drop("I(x - z)"), expected.bse)
    np.testing.assert_allclose(result.predict(frame, "linear"), expected.predict(frame, "linear"), atol=1e-12)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "HC1", "HC3", "cluster"])
def test_frequency_weights_equal_repeated_rows(name, frame, cov_type):
    data = frame.assign(w=frame.cl % 4 if name == "ConditionalLogit" else frame.w - 1, site=frame.cl // 2)
    repeated = data.loc[data.index.repeat(data.w)]
    repeated = repeated.assign(cl=repeated.cl * 10 + repeated.groupby(level=0).cumcount())
    options = {"cov_type": cov_type, "cov_kwds": {"groups": "site"} if cov_type == "cluster" else None}
    predictors = "bs(x, df=4) + standardize(z) + poly(age, 2)"
    if cov_type == "HC3" and name in NON_GLM_MODELS:
        with pytest.raises(ls.DataError, match="HC3"):
            build_model(name, data).fit(**options)
    else:
        weighted = build_model(name, data, predictors, freq_weights="w", offset="off").fit(**options)
        assert_equal_fits(weighted, build_model(name, repeated, predictors, offset="off").fit(**options))


def test_clusters_keyword_gives_clustered_t_tests(name, frame):
    data = frame.assign(site=frame.cl // 2)
    result = build_model(name, data, clusters="site").fit()
    assert_equal_fits(result, build_model(name, data).fit(cov_type="cluster", cov_kwds={"groups": "site"}))
    test = result.wald_test(np.eye(np.size(result.params))[1:2])
    assert (result.cov_type, test.distribution, test.df_denom) == ("cluster", "F", data.site.nunique() - 1)


def test_score_and_information_match_finite_differences(name, frame):
    result = build_model(name, frame.assign(w=1 + frame.cl % 3), freq_weights="w", offset="off").fit()
    solution = result._fitted.fit.solution
    point = (0.6 * solution.params + 0.4 * solution.problem.compute_null_params())[solution.free_indices]
    evaluate, step_size = solution.evaluate_objective, 1e-5
    current = evaluate(point, True)
    pairs = [
        (evaluate(point + step, False), evaluate(point - step, False))
        for step in step_size * np.eye(len(point))
    ]
    score = [(upper.value - lower.value) / (2 * step_size) for upper, lower in pairs]
    information = [(lower.score - upper.score) / (2 * step_size) for upper, lower in pairs]
    np.testing.assert_allclose(score, current.score, rtol=1e-5, atol=1e-4)
    if name == "log":  # events have a curvature floor
        np.testing.assert_allclose(information, current.information, atol=1e-4 * np.abs(information).max())
    else:
        np.testing.assert_allclose(information, current.information, 1e-6, 1e-5)


def test_deviance_residuals_reproduce_the_deviance(name, frame):
    # A conditional likelihood is not a sum over rows, so its residuals use the inclusion probabilities.
    result = build_model(name, frame, offset="off").fit()
    if name == "ConditionalLogit":
        expected = -2 * np.log1p(-result.resid_response.abs()).sum()
    else:
        expected = result.deviance
    assert (result.resid_dev**2).sum() == pytest.approx(expected, rel=1e-9)


def test_outputs_name_only_the_effect_measure_of_the_model(name, frame):
    result, measure = build_model(name, frame).fit(), MODELS[name][2]
    outputs = [
        str(result.summary()),
        result.interpret(),
        " ".join(result.contrast({"x": 1}, {"x": 0}).columns),
    ]
    if measure is not None:
        outputs.append(str(result.tabulate_effects()))
    if measure == "odds ratio" or measure == "relative risk ratio":
        axes = result.plot.odds_ratios(ax=Figure().subplots())
        outputs += [text.get_text() for text in axes.findobj(Text)]
    elif name != "OLS":
        with pytest.raises(ls.DataError, match="logit"):
            result.odds_ratios()
    text = " ".join(" ".join(outputs).split())
    if name == "MNLogit":  # a column name that programs already read
        text = text.replace("odds_ratio", "")
    named = {match[0].lower().replace("_", " ") for match in EFFECT_MEASURE.finditer(text)}
    assert named == ({measure} if measure else set())
    # A multinomial sentence describes a relative risk ratio as the odds of one class against another.
    assert ("odds" in text.lower()) == (measure in ("odds ratio", "relative risk ratio"))


@pytest.mark.filterwarnings("ignore::logitstat.PredictionRangeWarning")
def test_prediction_matches_columns_by_name(name, frame):
    result = build_model(name, frame).fit()
    shuffled = frame.sample(frac=1, random_state=1).iloc[:, ::-1]
    np.testing.assert_allclose(result.predict(shuffled), result.predict().loc[shuffled.index])
    np.testing.assert_allclose(
        result.predict(shuffled, "linear"), result.fittedvalues.loc[shuffled.index], atol=1e-14
    )
    intervals = result.predict_interval(shuffled).dropna()
    assert len(intervals) > 150
    assert ((intervals.ci_lower < intervals.predicted) & (intervals.predicted < intervals.ci_upper)).all()


def test_prediction_errors_follow_the_delta_method(name, frame):
    result = build_model(name, frame).fit()
    estimate, rows = result._estimate, frame[frame.cl == 0]

    def predict_shifted(step):
        return (
            type(result)(FittedModel(replace(estimate, params=estimate.params + step)))
            .predict(rows)
            .to_numpy()
        )

    slopes = [
        (predict_shifted(1e-5 * row) - predict_shifted(-1e-5 * row)).ravel() / 2e-5
        for row in estimate.covariance.factor
    ]
    np.testing.assert_allclose(result.predict_interval(rows).se, np.linalg.norm(slopes, axis=0), rtol=1e-6)


@pytest.mark.filterwarnings("ignore::logitstat.PredictionRangeWarning")
def test_loaded_and_unpickled_results_equal_the_original(name, frame, tmp_path):
    predictors = "bs(x, df=4) + C(grp, Sum) * z + np.log(amt)"
    result = build_model(name, frame, predictors, offset="off").fit(cov_type="HC1")
    result.save(tmp_path / "model.json")
    for restored in (ls.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(result))):
        assert restored.predict(frame).equals(result.predict(frame))
        assert restored.predict_interval(frame).equals(result.predict_interval(frame))
        assert str(restored.summary()) == str(result.summary())
        assert restored.model.exog_names == result.model.exog_names
    assert frame.ts.to_numpy()[:3].tobytes() not in pickle.dumps(result)  # an unused column
    with pytest.raises(ls.DataError, match="loaded model does not contain"):
        ls.load(tmp_path / "model.json").predict()


@settings(max_examples=8)
@given(seed=st.integers(0, 1000), power=st.integers(-8, 12), shift=st.sampled_from([0, 1e4]))
def test_fit_is_invariant_to_row_order_and_units(name, seed, power, shift):
    data = read_frame()
    expected = build_model(name, data).fit()
    actual = build_model(
        name, data.assign(x=(data.x + shift) * 10.0**power).sample(frac=1, random_state=seed)
    ).fit()
    np.testing.assert_allclose(actual.params.loc["x"] * 10.0**power, expected.params.loc["x"], rtol=1e-8)
    np.testing.assert_allclose(actual.tvalues.loc[["x", "z"]], expected.tvalues.loc[["x", "z"]], rtol=1e-8)
    assert actual.llf == pytest.approx(expected.llf)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1", "cluster"])
def test_large_fit_equals_small_fit_with_frequency_weights(name, frame, cov_type):
    """Only the large fit uses a subsample start, reused information, coded factors and threads."""
    data = frame.assign(w=400, site=frame.cl // 2, z=frame.z + 2000, level=(frame.age % 7).astype(str))
    repeated = data.loc[data.index.repeat(data.w)]
    repeated = repeated.assign(cl=repeated.cl * 400 + repeated.groupby(level=0).cumcount()).sort_values(
        "fico"
    )
    options = {"cov_type": cov_type, "cov_kwds": {"groups": "site"} if cov_type == "cluster" else None}
    predictors = "x * grp + z + C(level)"
    actual = build_model(name, repeated, predictors).fit(**options)
    expected = build_model(name, data, predictors, freq_weights="w").fit(**options)
    np.testing.assert_allclose(actual.params, expected.params, rtol=1e-8, atol=1e-11)
    np.testing.assert_allclose(actual.bse, expected.bse, rtol=1e-8)


def test_dask_fit_equals_in_memory_fit(name, frame):
    lazy_frame = dd.from_pandas(frame, npartitions=3)
    if name == "ConditionalLogit":
        with pytest.raises(ls.DataError, match="compute"):
            build_model(name, lazy_frame)
    else:
        keywords = {"offset": "off", "clusters": "cl"}
        assert_equal_fits(
            build_model(name, lazy_frame, **keywords).fit(), build_model(name, frame, **keywords).fit()
        )


def test_array_form_equals_formula_form(name, frame):
    constructor, outcome, _ = MODELS[name]
    keywords = {"groups": frame.cl} if name == "ConditionalLogit" else {}
    actual = constructor(frame[outcome], frame[["x", "z"]].assign(const=1.0), **keywords).fit()
    expected = build_model(name, frame, "x + z").fit()
    np.testing.assert_allclose(
        actual.bse.rename({"const": "Intercept"}).loc[expected.bse.index], expected.bse
    )
    assert (actual.llnull, actual.aliased) == (pytest.approx(expected.llnull), [])


def test_selection_tests_and_diagnostics_run(name, frame):
    result = build_model(name, frame, "x + grp + z + age").select("aic", keep=["x"])
    assert result.aic <= build_model(name, frame, "x + grp + z + age").fit().aic
    assert result.anova().loc["x", "df"] == (3 if name == "MNLogit" else 1)
    assert "Collinearity" in result.diagnose().to_frame().index
    if name != "ConditionalLogit":  # evaluation requires groups with exactly one event
        assert result.cross_validate(3).nobs > 150


def test_vanishing_penalty_gives_the_maximum_likelihood_estimate(name, frame):
    model = build_model(name, frame)
    if name in NON_GLM_MODELS:
        with pytest.raises(ls.DataError, match="fit_penalized"):
            model.fit_penalized(0.1)
    else:
        np.testing.assert_allclose(model.fit_penalized(1e-10, 0.5).params, model.fit().params, atol=1e-6)
        assert model.fit_penalized(folds=3).strength > 0


def test_inapplicable_options_raise(name, frame):
    keywords = {"event": 1, "trials": "w", "base": 0, "order": [0, 1], "groups": "cl"}
    accepted = {
        "modified Poisson": {"event"},
        "Poisson": {"event"},
        "MNLogit": {"base"},
        "OrderedLogit": {"order"},
        "ConditionalLogit": {"groups", "event"},
        "OLS": set(),
    }
    for keyword in set(keywords) - accepted.get(name, {"event", "trials"}):
        with pytest.raises(ls.DataError, match=keyword):
            build_model(name, frame, **{keyword: keywords[keyword]})
    if name != "Logit":
        with pytest.raises(ls.DataError, match="Firth"):
            build_model(name, frame).fit(method="firth")
    if name != "OLS":
        with pytest.raises(ls.DataError, match="integer counts" if "Poisson" in name else "use OLS"):
            build_model(name, frame.assign(**{MODELS[name][1]: frame.off * 60}))
