"""The imputed values: their validity, their reproducibility, and the relations that they preserve."""

import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from threadpoolctl import threadpool_limits

import logitstat as ls
from logitstat.imputation.donors import DONOR_COUNT, match_predicted_means

SHORT_CHAINS = {"imputation_count": 3, "iteration_count": 3}


def simulate_mixed_types(row_count=150):
    rng = np.random.default_rng(0)
    x = rng.normal(size=row_count)
    grades = pd.cut(x + rng.normal(size=row_count), [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"])
    data = pd.DataFrame(
        {
            "x": x,
            "count": pd.array(rng.poisson(np.exp(2 + x / 2)), "Int64"),
            "single": rng.normal(x).astype("float32"),
            "flag": pd.array(rng.random(row_count) < expit(x), "boolean"),
            "color": rng.choice(["red", "green", "blue"], row_count),
            "grade": grades,
            "constant": 7.0,
        }
    )
    data = data.mask(rng.random(data.shape) < 0.15)
    dates = pd.date_range("2020-01-01", periods=row_count)
    extra = {
        "y": rng.random(row_count) < expit(x),
        "patient_id": rng.integers(40, size=row_count),
        "date": dates,
    }
    return data.assign(**extra).set_axis(np.arange(row_count)[::-1] // 2)


MIXED_TYPES = simulate_mixed_types()


def mask_at_random(data, name, log_odds, rng):
    return data.assign(**{name: data[name].mask(rng.random(len(data)) < expit(log_odds))})


def assert_estimate_is_recovered(model_class, formula, complete, imputations, name, tolerance):
    """Compare with the fit before any value was removed. `tolerance` is 2 to 3 SDs of the difference."""
    expected = np.ravel(model_class(formula, complete).fit().params.loc[name])
    actual = np.ravel(model_class(formula, imputations).fit().params.loc[name])
    np.testing.assert_allclose(actual, expected, atol=tolerance)


@pytest.mark.parametrize("formula", [None, "y ~ x * color + np.log1p(count) + grade * flag"])
def test_completed_frames_keep_observed_values_and_dtypes(formula):
    data = MIXED_TYPES.copy()
    imputations = ls.impute_missing(data, formula, **SHORT_CHAINS)
    pd.testing.assert_frame_equal(data, MIXED_TYPES)
    assert len(list(imputations)) == len(imputations) == 3
    for frame in imputations:
        pd.testing.assert_series_equal(frame.dtypes, MIXED_TYPES.dtypes)
        pd.testing.assert_frame_equal(frame.mask(MIXED_TYPES.isna().to_numpy()), MIXED_TYPES)
        assert all(frame[name].isin(MIXED_TYPES[name].dropna()).all() for name in frame)
    assert not imputations[0].equals(imputations[-1])


def test_summary_names_each_method_and_unused_column():
    summary = ls.impute_missing(MIXED_TYPES, exclude="single", **SHORT_CHAINS).summary()
    assert summary.to_frame()["method"].to_dict() == {
        "x": "predictive mean matching",
        "count": "predictive mean matching",
        "flag": "logit",
        "color": "multinomial logit",
        "grade": "ordinal logit",
        "constant": "constant",
    }
    assert summary.to_frame().loc["x", "missing_count"] == MIXED_TYPES.x.isna().sum()
    assert "single (excluded), patient_id (identifier)" in summary.notes[-1]
    assert "date (date)" in summary.notes[-1]


def test_measurement_named_index_is_imputed():
    data = MIXED_TYPES.rename(columns={"count": "comorbidity_index"})
    assert ls.impute_missing(data, **SHORT_CHAINS)[0].comorbidity_index.notna().all()


def test_imputations_depend_only_on_the_seed():
    expected = ls.impute_missing(MIXED_TYPES, **SHORT_CHAINS)[1]
    with threadpool_limits(2):
        pd.testing.assert_frame_equal(
            ls.impute_missing(MIXED_TYPES, imputation_count=2, iteration_count=3)[1], expected
        )
    assert not ls.impute_missing(MIXED_TYPES, seed=1, **SHORT_CHAINS)[1].equals(expected)


def test_later_changes_do_not_affect_the_imputations():
    data = MIXED_TYPES.copy()
    imputations = ls.impute_missing(data, **SHORT_CHAINS)
    expected, params = imputations[0].copy(), ls.Logit("y ~ x", imputations).fit().params
    frame = imputations[0]
    frame.iloc[:, 0] = data.iloc[:, 0] = 0.0
    pd.testing.assert_frame_equal(imputations[0], expected)
    pd.testing.assert_series_equal(ls.Logit("y ~ x", imputations).fit().params, params)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, lambda data: data.to_dict("list")])
def test_other_frame_libraries_give_the_same_imputations(convert):
    data = MIXED_TYPES[["y", "x", "color"]].reset_index(drop=True)
    imputations = ls.impute_missing(convert(data), **SHORT_CHAINS)
    expected = ls.impute_missing(data, **SHORT_CHAINS)
    np.testing.assert_array_equal(np.asarray(imputations[2]["x"]), expected[2]["x"])
    pooled = [ls.Logit("y ~ x + color", source).fit().bse for source in (imputations[:], expected)]
    pd.testing.assert_series_equal(*pooled)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(-20, 20), min_size=1, max_size=30), st.floats(-25, 25))
def test_donor_is_among_the_nearest(observed, target):
    means = np.array(observed, dtype=float)
    donors = match_predicted_means(means, np.full(20, target), np.random.default_rng(0))
    distances = np.abs(means - target)
    assert distances[donors].max() <= np.sort(distances)[:DONOR_COUNT].max() + 1e-9


def test_tied_rows_are_all_donors():
    donors = match_predicted_means(np.repeat([0.0, 1.0], 100), np.full(1000, 0.9), np.random.default_rng(0))
    assert donors.min() >= 100
    assert len(set(donors)) > 80


def test_separated_factor_is_imputed_by_its_predictor():
    data = pd.DataFrame({"group": np.repeat(["a", "b"], 100), "label": np.repeat(["no", "yes"], 100)})
    imputations = ls.impute_missing(data.assign(label=data.label.mask(data.index % 4 == 0)))
    assert np.mean([frame.label[::4] == data.label[::4] for frame in imputations]) > 0.9


def test_plain_imputation_removes_the_complete_case_bias():
    rng = np.random.default_rng(1)
    z = rng.normal(size=4000)
    x = rng.normal(z / 2)
    complete = pd.DataFrame({"x": x, "z": z, "y": rng.random(4000) < expit(x + z / 2)})
    data = mask_at_random(complete, "x", -1 + complete.y * (1 + z), rng)
    assert ls.Logit("y ~ x + z", data).fit().params["z"] < 0.2
    assert_estimate_is_recovered(
        ls.Logit, "y ~ x + z", complete, ls.impute_missing(data, **SHORT_CHAINS), "z", 0.06
    )


@pytest.mark.parametrize(
    ("model_class", "draw_outcome", "tolerance"),
    [
        (ls.Logit, lambda eta, rng: eta + rng.logistic(size=len(eta)) > 0, 0.12),
        (ls.OLS, lambda eta, rng: rng.normal(eta), 0.05),
        (ls.Poisson, lambda eta, rng: rng.poisson(np.exp(eta / 4 + 1)), 0.02),
        (ls.OrderedLogit, lambda eta, rng: pd.cut(rng.logistic(eta), [-99, -1, 0, 1, 99]), 0.12),
        (ls.MNLogit, lambda eta, rng: rng.gumbel(np.outer(eta, [0, 1, -1])).argmax(axis=1), 0.25),
    ],
)
def test_formula_preserves_an_interaction(model_class, draw_outcome, tolerance):
    rng = np.random.default_rng(2)
    x, z = rng.normal(size=(2, 3000))
    complete = pd.DataFrame({"x": x, "z": z, "y": draw_outcome(x / 2 + x * z, rng)})
    data = mask_at_random(complete, "x", -0.4 + z / 2, rng)
    imputations = ls.impute_missing(data, "y ~ x * z", imputation_count=4)
    assert_estimate_is_recovered(model_class, "y ~ x * z", complete, imputations, "x:z", tolerance)


def test_formula_preserves_a_curve_with_an_incomplete_factor_and_outcome():
    rng = np.random.default_rng(3)
    x, group = rng.normal(50, 10, 3000), rng.choice(["a", "b"], 3000)
    eta = ((x - 50) / 10) ** 2 + (group == "b") * (x - 50) / 10 - 1
    complete = pd.DataFrame({"x": x, "group": group, "y": np.where(rng.logistic(eta) > 0, "yes", "no")})
    formula = "y ~ group * x + I(x**2)"
    imputations = ls.impute_missing(complete.mask(rng.random((3000, 3)) < 0.25), formula, imputation_count=4)
    assert_estimate_is_recovered(ls.Logit, formula, complete, imputations, "I(x ** 2)", 0.0015)
    assert_estimate_is_recovered(ls.Logit, formula, complete, imputations, "group[T.b]:x", 0.03)


@pytest.mark.parametrize("cluster_count", [20, 200])
def test_clusters_preserve_the_intraclass_correlation(cluster_count):
    rng = np.random.default_rng(4)
    clusters = np.arange(2000) % cluster_count
    size = rng.normal(size=cluster_count)[clusters]
    complete = pd.DataFrame({"site": clusters, "x": rng.normal(rng.normal(size=cluster_count)[clusters])})
    data = complete.assign(
        x=complete.x.mask(rng.random(2000) < 0.4), size=np.where(clusters < 3, np.nan, size)
    )
    frame = ls.impute_missing(data, clusters="site", imputation_count=2)[0]
    actual, expected = (item.groupby("site").x.var().mean() for item in (frame, complete))
    assert actual == pytest.approx(expected, rel=0.12)
    assert (frame.groupby("site")["size"].nunique() == 1).all()


def test_survey_strata_and_weights_are_predictors():
    rng = np.random.default_rng(5)
    strata, weights = np.arange(3000) % 100, rng.uniform(1, 5, 3000)
    x = rng.normal(3 * rng.normal(size=100)[strata] + weights, 0.5)
    data = pd.DataFrame({"stratum": strata, "x": np.where(rng.random(3000) < 0.3, np.nan, x)})
    frame = ls.impute_missing(data, survey=ls.SurveyDesign(weights, "stratum"), **SHORT_CHAINS)[0]
    assert list(frame) == ["stratum", "x"]
    assert (frame.x - x)[data.x.isna()].std() < 0.85


def test_summary_does_not_list_design_values_as_columns():
    data = ls.datasets.load("study")
    rows = np.arange(len(data))
    survey = ls.SurveyDesign(weights=rows % 3 + 1.0, strata=rows % 2, clusters=rows % 40)
    summary = str(ls.impute_missing(data, survey=survey, **SHORT_CHAINS).summary())
    assert "Survey weights: passed by value" in summary and "Strata: passed by value (2)" in summary
    assert "=" not in summary


def test_memory_does_not_grow_with_full_copies():
    rng = np.random.default_rng(6)
    data = pd.DataFrame(rng.normal(size=(5000, 6))).add_prefix("x").assign(y=rng.random(5000) < 0.5)
    data.loc[:49, "x0"] = np.nan

    def measure_peak_bytes(imputation_count):
        tracemalloc.start()
        try:
            ls.Logit("y ~ .", ls.impute_missing(data, None, imputation_count, 1)).fit()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak_bytes(3) + 2 * data.memory_usage().sum() > measure_peak_bytes(30)


def test_plots_draw_each_imputed_column():
    imputations = ls.impute_missing(MIXED_TYPES, **SHORT_CHAINS)
    axes = imputations.plot.trace(["x", "color"])
    is_missing = MIXED_TYPES.x.isna().to_numpy()
    final_means = [line.get_ydata()[-1] for line in axes[0, 0].lines]
    np.testing.assert_allclose(final_means, [frame.x[is_missing].mean() for frame in imputations])
    assert [ax.get_xlabel() for ax in imputations.plot.distributions()] == list(MIXED_TYPES)[:7]
    plt.close("all")


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({"empty": np.nan}, {}, "empty has no observed value"),
        ({"x": np.inf}, {}, "x has infinite values"),
        ({}, {"exclude": ["colour"]}, "Did you mean 'color'"),
        ({}, {"exclude": "x", "formula": "y ~ x"}, "x is in both formula= and exclude="),
        ({}, {"imputation_count": 1}, "imputation_count must be an integer"),
        ({}, {"iteration_count": 0}, "iteration_count must be an integer"),
        ({}, {"clusters": "color"}, "color is missing in"),
        ({}, {"survey": ls.SurveyDesign("constant")}, "constant is missing in"),
        ({"w": -1.0}, {"survey": ls.SurveyDesign("w")}, "but w has -1"),
        ({}, {"formula": "y ~ I(x - x.mean())"}, "depends on the other rows"),
        ({}, {"formula": "I(x - single) ~ x"}, "both sides"),
    ],
)
def test_invalid_input_is_named(changes, arguments, message):
    with pytest.raises(ls.DataError, match=message):
        ls.impute_missing(MIXED_TYPES.assign(**changes), **arguments)
