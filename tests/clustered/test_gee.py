"""Generalized estimating equations."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from r_reference import assert_close, load_fixture

import logitstat as ls
from logitstat.solvers import gee

REFERENCE = load_fixture("clustered")["gee"]
CORRELATIONS = ["independence", "exchangeable", "ar1", "unstructured"]
CASES = {name: (ls.Logit, "y", name) for name in CORRELATIONS} | {
    "probit": (ls.Probit, "y", "exchangeable"),
    "poisson": (partial(ls.Poisson, offset="np.log(size)"), "count", "ar1"),
    "trials": (partial(ls.Logit, trials="size"), "events", "exchangeable"),
    "trials_ar1": (partial(ls.Logit, trials="size"), "events", "ar1"),
}


def fit_gee(frame, correlation="exchangeable", formula="y ~ arm + x", time="visit", **keywords):
    model = ls.Logit(formula, frame, clusters="patient", **keywords)
    return model.fit(method="gee", correlation=correlation, time=time)


def assert_equal_fits(actual, expected):
    assert_close(actual.params, expected.params, 1e-6)
    assert_close(actual.bse, expected.bse, 1e-6)
    assert_close(actual.qic, expected.qic)
    assert_close(actual.working_correlation, expected.working_correlation, 1e-6)


@pytest.mark.parametrize("name", CASES)
def test_fit_matches_geepack(clustered_data, name):
    constructor, outcome, correlation = CASES[name]
    model, expected = constructor(f"{outcome} ~ arm + x", clustered_data, clusters="patient"), REFERENCE[name]
    fit_model = partial(model.fit, method="gee", correlation=correlation, time="visit")
    result = fit_model()
    assert_close(result.params, expected["params"], 1e-6)
    assert_close(result.bse, expected["bse"], 1e-6)
    assert_close(fit_model(cov_type="nonrobust").bse, expected["naive_bse"], 1e-6)
    upper_triangle = result.working_correlation.to_numpy()[np.triu_indices(6, 1)]
    assert_close(upper_triangle[: len(expected["correlation"])], expected["correlation"], 1e-6)
    if expected["qic"] is not None:
        assert_close(result.qic, expected["qic"])


def test_respiratory_matches_geepack(real_data):
    frame = pd.read_csv(real_data / "respiratory.csv").eval("patient = center * 100 + id")
    fit_model = partial(fit_gee, frame, formula="outcome ~ treat + baseline + age", reference={"treat": "P"})
    result = fit_model("exchangeable")
    actual = result.params["treat[T.A]"], result.bse["treat[T.A]"], result.working_correlation.loc[1, 2]
    assert actual == pytest.approx((1.2347588, 0.3284809, 0.352406), abs=1e-7)
    # This value is from geepack with epsilon = 1e-12.
    assert fit_model("ar1").params["treat[T.A]"] == pytest.approx(1.15241543, abs=1e-7)


@pytest.mark.parametrize("correlation", CORRELATIONS)
def test_row_order_and_panel_size_do_not_change_the_fit(clustered_data, correlation, monkeypatch):
    expected = fit_gee(clustered_data, correlation)
    monkeypatch.setattr(gee, "PANEL_SIZE", 300)
    assert_equal_fits(fit_gee(clustered_data.sample(frac=1, random_state=0), correlation), expected)


@pytest.mark.parametrize(
    "convert",
    [
        lambda visit: pd.Timestamp("2020-01-01") + pd.to_timedelta(visit, "W"),
        lambda visit: pd.Categorical.from_codes(visit - 1, list("fbcade"), ordered=True),
        lambda visit: visit**2 / 10,
    ],
)
def test_time_is_used_by_rank(clustered_data, convert):
    frame = clustered_data.assign(visit=convert(clustered_data.visit)).sample(frac=1, random_state=0)
    assert_equal_fits(fit_gee(frame, "ar1"), fit_gee(clustered_data, "ar1"))


def test_frequency_weights_equal_repeated_rows(clustered_data):
    frame = clustered_data.assign(frequency=clustered_data["size"] % 3 + 1)
    repeated = frame.loc[frame.index.repeat(frame.frequency)]
    assert_equal_fits(fit_gee(frame, time=None, freq_weights="frequency"), fit_gee(repeated, time=None))


def test_aliased_and_unscaled_columns_do_not_change_the_fit(clustered_data):
    frame = clustered_data.assign(shifted=1e9 + 1e4 * clustered_data.x)
    with pytest.warns(ls.CollinearityWarning):
        result = fit_gee(frame, formula="y ~ arm + shifted + I(2 * shifted)")
    expected = fit_gee(frame)
    assert_close(
        [result.params["shifted"], result.bse["shifted"]],
        [expected.params["x"] / 1e4, expected.bse["x"] / 1e4],
        1e-6,
    )


def test_separated_rows_are_omitted(clustered_data):
    frame = clustered_data.assign(flag=(clustered_data.rater == 1) & (clustered_data.y == 0))
    with pytest.warns(ls.SeparationWarning, match="flag"):
        result = fit_gee(frame, "ar1", "y ~ arm + x + flag")
    expected = fit_gee(frame[~frame.flag], "ar1")
    assert result.params["flag[T.True]"] == -np.inf
    assert_close(result.bse[expected.bse.index], expected.bse, 1e-6)


def test_likelihood_statistics_are_undefined(clustered_data):
    result = fit_gee(clustered_data)
    assert np.isnan([result.llf, result.llnull, result.aic, result.deviance, result.prsquared]).all()
    assert_close(result.anova().statistic["x"], result.tvalues["x"] ** 2)
    for call in (
        lambda: result.anova(test="lr"),
        lambda: result.conf_int(method="profile"),
        lambda: ls.lr_test(fit_gee(clustered_data, formula="y ~ x"), result),
        result.influence,
    ):
        with pytest.raises(ls.DataError, match="GEE"):
            call()


def test_crude_odds_ratios_use_gee(clustered_data):
    table = fit_gee(clustered_data, "ar1").odds_ratio_table(per={"x": 1})
    crude = fit_gee(clustered_data, "ar1", "y ~ x").odds_ratios().loc["x"]
    assert f"{crude.odds_ratio:.2f} ({crude.ci_lower:.2f} to {crude.ci_upper:.2f})" in str(table)
    assert "population-averaged" in str(table)


def test_cross_validation_repeats_gee(clustered_data):
    frame = clustered_data.assign(fold=clustered_data.patient % 3)
    predictions = pd.concat(
        fit_gee(frame[frame.fold != fold], "ar1").predict(frame[frame.fold == fold]) for fold in range(3)
    )
    actual = fit_gee(frame, "ar1").cross_validate(frame.fold)
    assert_close(actual.brier, ((predictions - frame.y) ** 2).mean())


def test_saved_model_keeps_the_correlation(clustered_data, tmp_path):
    result = fit_gee(clustered_data, "unstructured")
    result.save(tmp_path / "model.json")
    loaded = ls.load(tmp_path / "model.json")
    assert str(loaded) == str(result)
    pd.testing.assert_frame_equal(loaded.working_correlation, result.working_correlation)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: ls.Logit("y ~ x", frame).fit(method="gee"), "clusters='patient'"),
        (
            lambda frame: ls.Logit("y ~ x", frame, clusters=["clinic", "rater"]).fit(method="gee"),
            "one cluster",
        ),
        (lambda frame: ls.OLS("y ~ x", frame, clusters="clinic").fit(method="gee"), "OLS does not support"),
        (lambda frame: ls.Logit("y ~ x", frame).fit(correlation="ar1"), "require method='gee'"),
        (lambda frame: fit_gee(frame, "ar1", time=None), "time='visit'"),
        (lambda frame: fit_gee(frame, "ar1", time="rater"), "repeats within a cluster"),
        (lambda frame: fit_gee(frame, "ar1", time="shift"), "contains text"),
        (lambda frame: fit_gee(frame, "unstructured", time=np.arange(len(frame))), "limit"),
        (lambda frame: fit_gee(frame, "exchangable"), "exchangeable"),
        (lambda frame: fit_gee(frame, sampling_weights="size"), "sampling weights"),
        (lambda frame: fit_gee(frame.drop_duplicates("patient")), "No cluster has two observations"),
        (lambda frame: fit_gee(frame.assign(x=frame.y)), "Complete separation: x"),
        (lambda frame: fit_gee(dd.from_pandas(frame, npartitions=2)), "in memory"),
    ],
)
def test_invalid_input_is_rejected(clustered_data, call, message):
    with pytest.raises(ls.DataError, match=message):
        call(clustered_data)


def test_singular_working_correlation_is_an_error(clustered_data):
    with pytest.raises(ls.ConvergenceError, match="not positive definite"):
        fit_gee(clustered_data[clustered_data.patient <= 5], "unstructured")
