"""Behavior specific to the multinomial, ordinal and conditional models."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import logitstat as ls


def test_two_classes_reproduce_the_logit(clean_data):
    logit, classes, ordered = (
        model("y ~ x + grp", clean_data, offset="off").fit()
        for model in (ls.Logit, ls.MNLogit, ls.OrderedLogit)
    )
    np.testing.assert_allclose(classes.params[1], logit.params)
    np.testing.assert_allclose(classes.bse[1], logit.bse)
    np.testing.assert_allclose(ordered.params, [*logit.params[1:], -logit.params.iloc[0]])
    np.testing.assert_allclose(ordered.bse, np.roll(logit.bse, -1))
    for result in (classes, ordered):
        np.testing.assert_allclose(result.predict()[1], logit.predict())
        assert (result.llf, result.llnull, result.aic) == pytest.approx((logit.llf, logit.llnull, logit.aic))


def test_base_class_changes_only_the_parameterization(clean_data):
    first, chosen = ls.MNLogit("os ~ x", clean_data).fit(), ls.MNLogit("os ~ x", clean_data, base="mid").fit()
    assert list(chosen.params.columns) == ["high", "low", "top"]
    np.testing.assert_allclose(chosen.params["top"], first.params["top"] - first.params["mid"])
    pd.testing.assert_frame_equal(chosen.predict(), first.predict())
    assert chosen.classify().equals(first.predict().idxmax(axis=1).rename("os"))
    assert list(chosen.tidy().outcome.unique()) == ["high", "low", "top"]


def test_empty_multinomial_cell_is_separated(clean_data):
    df = clean_data[(clean_data.grp != "west") | (clean_data.os != "top")]
    with pytest.warns(ls.SeparationWarning, match=r"top:grp\[T.west\] is -inf \(no top in \d+ rows\)"):
        result = ls.MNLogit("os ~ grp", df).fit()
    assert result.params.loc["grp[T.west]", "top"] == -np.inf
    proportions = pd.crosstab(df.grp, df.os, normalize="index")
    np.testing.assert_allclose(result.predict({"grp": proportions.index}), proportions, atol=1e-12)


def test_text_classes_require_an_explicit_order(clean_data):
    order = ["low", "mid", "high", "top"]
    with pytest.raises(ls.DataError, match="order="):
        ls.OrderedLogit("os ~ x", clean_data)
    with pytest.raises(ls.DataError, match="'top'"):
        ls.OrderedLogit("os ~ x", clean_data, order=order[:3])
    listed = ls.OrderedLogit("os ~ x", clean_data, order=order).fit()
    declared = ls.OrderedLogit(
        "os ~ 0 + x", clean_data.astype({"os": pd.CategoricalDtype(order, ordered=True)})
    ).fit()
    assert list(listed.params.index) == ["x", "low|mid", "mid|high", "high|top"]
    np.testing.assert_allclose(
        [listed.params, declared.params], [ls.OrderedLogit("o ~ x", clean_data).fit().params] * 2
    )


@pytest.mark.parametrize(("keyword", "value"), [("order", 3), ("reference", pd.Series({"grp": "west"}))])
def test_keyword_of_the_wrong_type_is_named(clean_data, keyword, value):
    with pytest.raises(ls.DataError, match=f"{keyword}=? must"):
        ls.OrderedLogit("o ~ grp", clean_data, **{keyword: value})


def test_conditional_likelihood_matches_enumeration(clean_data):
    df = (
        clean_data[:90]
        .assign(set=np.repeat(np.arange(12), [1, 2, 3, 4, 6, 7, 8, 9, 11, 12, 13, 14]))
        .sample(frac=1, random_state=0)
    )
    result = ls.ConditionalLogit("y ~ x + grp", df, groups="set").fit()
    total = 0.0
    for _, group in df.assign(eta=result.fittedvalues).groupby("set"):
        total += group.eta @ group.y - logsumexp(
            [sum(subset) for subset in combinations(group.eta, group.y.sum())]
        )
    assert result.llf == pytest.approx(total, rel=1e-12)
    np.testing.assert_allclose(result.predict().groupby(df.set).sum(), 1)
    uninformative_count = df.groupby("set").y.nunique().eq(1).sum()
    assert f"12 groups, of which {uninformative_count} carry no information" in str(result.summary())


def test_column_constant_within_groups_is_aliased(clean_data):
    df = clean_data.assign(site=0.1 * clean_data.cl + clean_data.x - clean_data.x)
    with pytest.warns(ls.CollinearityWarning, match="site is constant within groups"):
        result = ls.ConditionalLogit("y ~ site + x", df, groups="cl").fit()
    assert result.aliased == ["site"]
    np.testing.assert_allclose(
        result.predict(df), ls.ConditionalLogit("y ~ x", df, groups="cl").fit().predict()
    )
    for keywords, message in (
        ({"freq_weights": "w"}, "constant within a matched group"),
        ({"groups": df.index}, "likelihood is constant"),
    ):
        with pytest.raises(ls.DataError, match=message):
            ls.ConditionalLogit("y ~ x", df, **{"groups": "cl", **keywords}).fit()


def test_matched_sets_are_the_clusters_of_an_evaluation():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=500), "stratum": np.arange(500) // 5})
    data["y"] = (data.x + rng.gumbel(size=500)).groupby(data.stratum).rank() == 5
    result = ls.ConditionalLogit("y ~ x", data, groups="stratum").fit()
    expected = ls.evaluate(data.y, result.predict(data), clusters=data.stratum).auc_ci()
    assert result.evaluate().auc_ci() == pytest.approx(expected)
    assert result.evaluate(data).auc_ci() == pytest.approx(expected)
