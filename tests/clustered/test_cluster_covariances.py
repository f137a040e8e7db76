"""The cluster jackknife and two-way clustering."""

from functools import partial

import numpy as np
import pytest
from r_reference import assert_close, load_fixture
from scipy import stats

import logitstat as ls

REFERENCE = load_fixture("clustered")


@pytest.mark.parametrize(
    ("name", "constructor", "outcome", "method"),
    [
        ("logit", ls.Logit, "y", "irls"),
        ("poisson", ls.Poisson, "count", "irls"),
        ("linear", ls.OLS, "count", "irls"),
        ("gee", ls.Logit, "y", "gee"),
    ],
)
def test_jackknife_matches_refits_in_r(clustered_data, name, constructor, outcome, method):
    result = constructor(f"{outcome} ~ arm + x", clustered_data, clusters="clinic").fit(method, "CR3")
    assert_close(result.bse, REFERENCE["jackknife"][name]["bse"], 1e-6)
    assert_close(result.pvalues, 2 * stats.t.sf(np.abs(result.tvalues), 14))


@pytest.mark.filterwarnings("ignore::logitstat.SeparationWarning", "ignore::logitstat.CollinearityWarning")
@pytest.mark.parametrize(
    ("constructor", "formula"),
    [
        (ls.Probit, "y ~ arm + x"),
        (partial(ls.Binomial, link="log"), "y ~ arm + shift"),
        (partial(ls.Logit, trials="size", freq_weights="visit"), "events ~ x"),
        (ls.MNLogit, "shift ~ x"),
        (ls.OrderedLogit, "size ~ x"),
        (partial(ls.ConditionalLogit, groups="patient"), "y ~ x"),
        (ls.Logit, "y ~ x + I((rater == 1) & (y == 0))"),
        (ls.Logit, "y ~ I(x + 1e5) + I(2 * x)"),
    ],
)
def test_jackknife_matches_its_definition(clustered_data, constructor, formula):
    result = constructor(formula, clustered_data, clusters="clinic").fit(cov_type="CR3")
    estimates = np.array(
        [constructor(formula, clustered_data[clustered_data.clinic != i]).fit().params for i in range(1, 16)]
    )
    is_finite = np.isfinite(result.params.to_numpy())
    deviations = estimates[:, is_finite] - result.params.to_numpy()[is_finite]
    assert_close(result.bse.to_numpy()[is_finite], np.sqrt((deviations**2).sum(axis=0) * 14 / 15), 1e-5)


@pytest.mark.parametrize("flag", ["clinic == 3", "(rater == 1 and y == 0) or patient == 7"])
def test_jackknife_names_a_coefficient_that_depends_on_one_cluster(clustered_data, flag):
    frame = clustered_data.assign(flag=clustered_data.eval(flag))
    with pytest.raises(ls.DataError, match=r"flag\[T.True\] has no finite estimate"):
        ls.Logit("y ~ x + flag", frame, clusters="clinic").fit(cov_type="CR3")


@pytest.mark.parametrize(
    "select_clusters",
    [
        lambda frame: ["clinic", "rater"],
        lambda frame: ("rater", frame.clinic),
        lambda frame: frame[["clinic", "rater"]],
        lambda frame: frame[["clinic", "rater"]].to_numpy(),
    ],
)
def test_two_way_clustering_matches_sandwich(clustered_data, select_clusters):
    result = ls.Logit("y ~ arm + x", clustered_data, clusters=select_clusters(clustered_data)).fit()
    assert_close(result.bse, REFERENCE["two_way"]["bse"])
    assert_close(result.pvalues, 2 * stats.t.sf(np.abs(result.tvalues), 9))


def test_nested_dimensions_equal_one_way_clustering(clustered_data):
    two_way, one_way = (
        ls.Logit("y ~ x", clustered_data, clusters=names).fit() for names in (["patient", "clinic"], "clinic")
    )
    assert_close(two_way.bse, one_way.bse)


def test_two_way_columns_are_excluded_from_dot(clustered_data):
    result = ls.Logit(
        "y ~ .", clustered_data[["y", "x", "clinic", "rater"]], clusters=["clinic", "rater"]
    ).fit()
    assert list(result.params.index) == ["Intercept", "x"]
    assert "by rater (10 clusters) and by clinic (15 clusters)" in str(result)


def test_negative_eigenvalues_are_reported(clustered_data):
    result = ls.Logit("y ~ x + C(rater)", clustered_data, clusters=["clinic", "rater"]).fit()
    assert "negative eigenvalues set to 0" in str(result)
    assert (result.bse > 0).all()


@pytest.mark.parametrize(
    ("keywords", "cov_type", "message"),
    [
        ({}, "CR3", "requires one cluster column"),
        ({"clusters": ["clinic", "rater"]}, "CR3", "requires one cluster column"),
        ({"clusters": ["clinic", "rater", "visit"]}, None, "two for two-way"),
        ({"clusters": ["clinic", "rater"], "sampling_weights": "size"}, None, "one cluster column"),
        ({"clusters": "clinic", "sampling_weights": "size"}, "CR3", "design-based"),
        ({"sampling_weights": "size"}, "nonrobust", "design-based"),
    ],
)
def test_invalid_combination_is_rejected(clustered_data, keywords, cov_type, message):
    with pytest.raises(ls.DataError, match=message):
        ls.Logit("y ~ x", clustered_data, **keywords).fit(cov_type=cov_type)
