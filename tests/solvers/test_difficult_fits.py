"""Numerically difficult fits. Expected values are R's, or from a 40-digit solve."""

import numpy as np
import pandas as pd
import pytest

import logitstat as ls
from logitstat import CollinearityWarning, DataError, Logit, SeparationWarning

SLOPE = 0.6247086


def approximate_value(value):
    return pytest.approx(value, abs=1e-7, nan_ok=True)


def test_heavy_tailed_predictors_converge(load_case):
    assert Logit("y ~ a + b", load_case("heavy_tails")).fit().params.tolist() == approximate_value(
        [-1.9378947, 1.0177096, -0.5376827]
    )


@pytest.mark.parametrize(
    "keywords",
    [{"offset": 3}, {"offset": 30}, {"offset": -700}, {"freq_weights": 1000}, {"freq_weights": 10**12}],
)
def test_constant_offset_or_weight_does_not_change_slope(clean_data, keywords):
    columns = {name: np.full(200, value) for name, value in keywords.items()}
    assert Logit("y ~ x", clean_data, **columns).fit().params["x"] == approximate_value(SLOPE)


def test_uncentered_timestamps_and_years_match_centered_fit(clean_data):
    assert Logit("y ~ I(ts * 1000)", clean_data).fit().pvalues.iloc[1] == pytest.approx(
        5.228183e-05, rel=1e-6
    )
    raw, centered = (
        Logit("yq ~ v + I(v**2)", clean_data.assign(v=clean_data.age // 4 + shift)).fit()
        for shift in (2000, -12)
    )
    assert (raw.params.iloc[2], raw.bse.iloc[2]) == pytest.approx(
        (centered.params.iloc[2], centered.bse.iloc[2]), rel=1e-9
    )
    np.testing.assert_allclose(raw.predict_interval(), centered.predict_interval(), rtol=1e-8)


@pytest.mark.parametrize("outlier", [1e3, 1e8, 1e14, 1e38])
def test_extreme_outlier_is_not_reported_as_separation(clean_data, outlier):
    df = pd.concat([clean_data, pd.DataFrame({"y": [1], "x": [outlier]})], ignore_index=True)
    result, reference_result = Logit("y ~ x", df).fit(), Logit("y ~ x", clean_data).fit()
    assert (result.params["x"], result.bse["x"], result.llf) == pytest.approx(
        (reference_result.params["x"], reference_result.bse["x"], reference_result.llf), rel=1e-8
    )


def test_collinearity_masked_by_outlier_is_reorthogonalized(clean_data):
    df = pd.concat(
        [clean_data.assign(x=clean_data.x + 1e7), pd.DataFrame({"y": [0], "x": [0.0]})], ignore_index=True
    )
    result = Logit("y ~ x", df).fit()
    assert (result.params["x"], result.bse["x"]) == approximate_value((SLOPE, 0.1544326))


@pytest.mark.parametrize("shift", 10.0 ** np.arange(3, 12))
@pytest.mark.parametrize(
    ("model", "outcome", "options"),
    [(Logit, "y", {}), (Logit, "y", {"method": "firth"}), (ls.MNLogit, "k", {}), (ls.OrderedLogit, "k", {})],
)
def test_zero_outlier_in_shifted_column_does_not_change_slope(model, outcome, options, shift):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = np.round(rng.normal(size=500) * 1024) / 1024  # so that the shift is exact
        latent = 1.2 * x + rng.logistic(size=500)
        df = pd.DataFrame({"x": x, "y": 1 * (latent > 0), "k": np.digitize(latent, [-1, 1])})
        outlier = pd.concat([df.assign(x=x + shift), 0 * df[:1]], ignore_index=True)
        result, reference_result = (model(f"{outcome} ~ x", frame).fit(**options) for frame in (outlier, df))
        np.testing.assert_allclose(result.params.loc["x"], reference_result.params.loc["x"], rtol=1e-6)
        np.testing.assert_allclose(result.bse.loc["x"], reference_result.bse.loc["x"], rtol=1e-6)


def test_misclassified_outlier_has_finite_loglik(clean_data):
    offset = np.where(clean_data.index == 0, 2000.0, 0.0)  # row 0 is a non-event
    result = Logit("y ~ x", clean_data, offset=offset).fit()
    assert -2200 < result.llf < -2000


def test_redundant_columns_are_aliased(clean_data):
    with pytest.warns(CollinearityWarning, match=r"I\(x \+ z\) is a linear combination of x, z"):
        result = Logit("y ~ x + z + I(x + z)", clean_data).fit()
    assert result.params.tolist()[1:] == approximate_value([0.6445608, 0.2349143, np.nan])
    assert result.aliased == ["I(x + z)"] and result.converged
    assert (result.df_model, result.df_resid) == (2, 197)
    df = clean_data.assign(
        one=7.0, zero=0, one_level="a", float32_sum=(clean_data.x + clean_data.z).astype("float32")
    )
    with pytest.warns(CollinearityWarning, match="one is constant"):
        result = Logit("y ~ x + z + one + zero + one_level + float32_sum", df).fit()
    assert result.aliased == ["one_level[a]", "one", "zero", "float32_sum"]
    assert result.params["x"] == approximate_value(0.6445608)


def test_difference_of_large_columns_is_aliased(clean_data):
    df = clean_data.assign(end=clean_data.ts + clean_data.z)
    with pytest.warns(CollinearityWarning):
        assert Logit("y ~ ts + end + z", df).fit().aliased == ["z"]


def test_empty_cell_predicts_nan_and_violated_relation_warns(clean_data):
    df = clean_data.assign(h=np.where(clean_data.z > 0, "u", "v"), duplicate=clean_data.x)
    df = df[(df.grp != "east") | (df.h != "u")]
    with pytest.warns(CollinearityWarning):
        result = Logit("y ~ grp * h + x + duplicate", df).fit()
    new = pd.DataFrame({"grp": ["east", "east", "west"], "h": ["u", "v", "u"], "x": 1.0, "duplicate": 1.0})
    assert result.predict(new).isna().tolist() == [True, False, False]
    with pytest.warns(CollinearityWarning, match="In 2 rows.*duplicate") as warning_records:
        assert result.predict(new.assign(duplicate=[1, 5, 6])).equals(result.predict(new))
    assert len(warning_records) == 1


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_level_with_only_events_is_infinite(load_case, cov_type):
    df = load_case("all_events_level")
    with pytest.warns(SeparationWarning, match=r"grp\[T.zone\] is \+inf \(5 events in 5 rows\).*firth"):
        result = Logit("y ~ x + grp", df).fit(cov_type=cov_type)
    zone = "grp[T.zone]"
    assert (result.separated, result.params[zone], result.converged) == ([zone], np.inf, False)
    assert (result.nobs, result.df_resid) == (60, 55)
    assert np.isnan([result.bse[zone], result.pvalues[zone], *result.conf_int().loc[zone]]).all()
    assert (result.params["x"], result.deviance) == pytest.approx((0.4702965, 70.95078), rel=1e-7)
    assert cov_type == "HC1" or result.bse["x"] == approximate_value(0.3433972)
    assert (result.predict(df)[df.grp == "zone"] == 1).all()


def test_firth_estimates_are_finite_under_separation(load_case):
    row = Logit("y ~ x + grp", load_case("all_events_level")).fit(method="firth").tidy().iloc[3]
    expected = [3.0029571, 1.5465225, 0.01236768, 0.5603701, 7.954821]
    assert row[["estimate", "std_error", "p_value", "ci_lower", "ci_upper"]].tolist() == pytest.approx(
        expected, rel=1e-6
    )


def test_separated_reference_level_leaves_contrasts_finite(load_case):
    df = load_case("all_events_level")
    with pytest.warns(SeparationWarning, match="reference level of grp, zone, has 5 events in 5 rows"):
        result = Logit("y ~ x + grp", df, reference={"grp": "zone"}).fit()
    assert result.params.tolist() == approximate_value([np.inf, -np.inf, -np.inf, -np.inf, 0.4702965])
    remaining = Logit("y ~ x + grp", df[df.grp != "zone"]).fit()
    np.testing.assert_allclose(result.predict(df)[df.grp != "zone"], remaining.predict())
    assert result.t_test("grp[T.west] = grp[T.east]").pvalue == pytest.approx(
        remaining.pvalues["grp[T.west]"]
    )


def test_complete_separation_leaves_signs_undetermined():
    df = pd.DataFrame({"x": [-3.0, -2, -1, 1, 2, 3], "y": [0, 0, 0, 1, 1, 1]})
    with pytest.warns(SeparationWarning):
        result = Logit("y ~ x", df).fit()
    assert result.params.tolist() == approximate_value([np.nan, np.inf])
    assert (result.separated, result.deviance) == (["Intercept", "x"], 0)
    assert result.predict({"x": [-9, -1, 0.5, 1, 9]}).tolist() == approximate_value([0, 0, np.nan, 1, 1])
    with pytest.warns(SeparationWarning):
        assert Logit("y ~ I(x + 5)", df).fit().params.tolist() == [-np.inf, np.inf]


def test_separation_by_linear_combination_is_detected(clean_data):
    df = clean_data.assign(u=clean_data.z + np.where(clean_data.index < 20, clean_data.y, 0))
    with pytest.warns(SeparationWarning):
        result = Logit("y ~ x + z + u", df).fit()
    assert (result.params["z"], result.params["u"]) == (-np.inf, np.inf)
    assert result.params["x"] == approximate_value(Logit("y ~ x + z", df[df.u == df.z]).fit().params["x"])


def test_separation_is_detected_in_large_data():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.normal(size=(60_000, 3)), columns=list("abc")).assign(rare=0.0)
    df["y"] = df.a + rng.logistic(size=len(df)) > 0
    df.loc[777, ["rare", "y"]] = 1.0, False
    with pytest.warns(SeparationWarning, match=r"rare is -inf \(0 events in 1 row\)"):
        result = Logit("y ~ .", df).fit()
    np.testing.assert_allclose(result.bse[:4], Logit("y ~ a + b + c", df.drop(777)).fit().bse, rtol=1e-8)
    with pytest.warns(SeparationWarning):
        complete = Logit("I(a - b > 0.5) ~ a + b + c", df).fit()
    assert complete.params.tolist() == approximate_value([-np.inf, np.inf, -np.inf, np.nan])
    assert complete.predict().equals((df.a - df.b > 0.5).astype(float))


def test_saturated_model_is_not_reported_as_separated():
    df = pd.DataFrame({"g": list("abc"), "events": [1, 500, 999_999], "n": [10**6, 1000, 10**6]})
    result = Logit("events ~ g", df, trials="n").fit()
    np.testing.assert_allclose(result.predict(), df.events / df.n)
    assert result.deviance == approximate_value(0)


def test_intercept_only_and_overparameterized_models_fit(clean_data):
    assert Logit("y ~ 1", clean_data).fit().params.tolist() == approximate_value([np.log(102 / 98)])
    cuts = ls.OrderedLogit("o ~ 1", clean_data).fit()
    assert cuts.params.tolist() == approximate_value(ls.logit(np.array([61, 108, 145]) / 200).tolist())
    assert "0|1" in str(cuts.summary())
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 30))).add_prefix("v").assign(y=[0, 1] * 6)
    with pytest.warns((SeparationWarning, CollinearityWarning)):
        result = Logit("y ~ .", wide).fit()
    assert (len(result.aliased), len(result.separated)) == (19, 12)
    assert all("fit_penalized" in note for note in result.notes)


def test_null_model_without_intercept_has_no_coefficients(clean_data):
    result = Logit("y ~ 0 + x + z", clean_data).fit()
    assert (result.null_deviance, result.df_model, result.llr_pvalue) == pytest.approx(
        (277.2589, 2, 2.542655e-05), rel=1e-6
    )


def test_multinomial_ordinal_and_lasso_match_reference(load_case, clean_data):
    rare = ls.MNLogit("y ~ x", load_case("rare_classes")).fit()
    assert rare.llf == pytest.approx(-174.2808, abs=1e-4)
    assert (list(rare.params.columns), list(rare.predict().columns)) == (list(range(1, 9)), list(range(9)))
    assert ls.OrderedLogit("o ~ x", clean_data).fit().params.tolist() == approximate_value(
        [0.9455294, -1.0061680, 0.1641509, 1.1468495]
    )
    lasso = Logit("y ~ x + z + fico", clean_data).fit_penalized(0.05)
    assert lasso.params.tolist() == pytest.approx([-3.6285686, 0.4141842, 0, 0.0052446], abs=1e-6)
    assert lasso.pvalues.isna().all()


CLUSTERS = {"cov_type": "cluster", "cov_kwds": {"groups": "cl"}}


@pytest.mark.parametrize(
    ("keywords", "options", "error"),
    [
        *(
            ({}, {"cov_type": f"HC{k}"}, error)
            for k, error in enumerate([0.1538370, 0.1546120, 0.1550064, 0.1561863])
        ),
        ({}, CLUSTERS, 0.1549209),
        ({"freq_weights": "w"}, {}, 0.0886376),
        ({"sampling_weights": "w"}, {}, 0.1674263),  # svyglm counts the empty row as a sampling unit
        ({"sampling_weights": "scaled"}, CLUSTERS, 0.1409187),
    ],
)
def test_standard_errors_match_reference(clean_data, keywords, options, error):
    df = clean_data.assign(scaled=clean_data.w * 1e-9).reindex(range(-1, 200))  # with an empty row
    assert Logit("y ~ x", df, **keywords).fit(**options).bse["x"] == approximate_value(error)


def test_series_align_by_index_and_missing_clusters_raise(clean_data):
    shuffled = clean_data.sample(frac=1, random_state=0)
    result = Logit("y ~ x", clean_data, sampling_weights=shuffled.w).fit(
        cov_type="cluster", cov_kwds={"groups": shuffled.cl}
    )
    assert (result.params["x"], result.bse["x"]) == approximate_value((0.5656145, 0.1409187))
    assert np.isnan([result.llf, result.aic, result.bic]).all()
    with pytest.raises(DataError, match="index"):
        Logit("y ~ x", clean_data, freq_weights=clean_data.w[1:])
    with pytest.raises(DataError, match=r"cl is missing in 1 row \(index 4\)"):
        Logit("y ~ x", clean_data.assign(cl=clean_data.cl.mask(clean_data.index == 4))).fit(**CLUSTERS)


def test_offset_applies_to_fit_null_model_and_predictions(clean_data):
    result = Logit("y ~ x", clean_data, offset="off").fit()
    assert [*result.params, result.predict(clean_data)[0]] == approximate_value(
        [-0.9610763, 0.8107413, 0.6263306]
    )
    assert result.null_deviance == pytest.approx(317.0792, abs=1e-4)
    years = clean_data.assign(years=np.exp(clean_data.off))
    assert Logit("y ~ x", years, offset="np.log(years)").fit().predict(years)[0] == approximate_value(
        0.6263306
    )
    by_value = Logit("y ~ x", clean_data, offset=clean_data.off).fit()
    assert by_value.predict(clean_data, offset=clean_data.off)[0] == approximate_value(0.6263306)
    with pytest.raises(DataError, match="pass offset="):
        by_value.predict(clean_data)


def test_prediction_matches_by_name_and_value(clean_data):
    result = Logit("y ~ x + grp + C(o)", clean_data).fit()
    new = (
        clean_data[clean_data.grp != "east"]
        .iloc[:6, ::-1]
        .astype({"o": float, "grp": pd.CategoricalDtype(["west", "north"])})
    )
    expected = result.predict()[new.index].to_numpy(copy=True)
    new.iloc[2, new.columns.get_loc("x")], expected[2] = np.nan, np.nan
    predicted = result.predict(new.set_axis([5, 5, 5, 1, 1, 0]))
    np.testing.assert_allclose(predicted, expected)
    assert list(predicted.index) == [5, 5, 5, 1, 1, 0]
    assert result.classify(new).isna().tolist() == np.isnan(expected).tolist()
    assert result.predict(clean_data.iloc[7]).to_dict() == pytest.approx({7: result.predict()[7]})
    assert result.predict(clean_data[:0]).empty
    assert result.predict({"x": None, "grp": None, "o": None}).isna().all()
    x = 1.0
    with pytest.raises(DataError, match="no column 'x'"):
        result.predict({"grp": "east", "o": x})
    with pytest.raises(DataError, match="high"):
        result.predict({"x": "high", "grp": "east", "o": 1})


def test_unseen_level_follows_policy(clean_data):
    result, new = Logit("y ~ x + grp", clean_data).fit(), {"x": 0, "grp": ["east", "south"]}
    with pytest.raises(DataError, match="grp has 'south'"):
        result.predict(new)
    assert result.predict(new, unseen="nan").isna().tolist() == [False, True]
    assert result.predict(new, unseen="reference").nunique() == 1


def test_equal_rows_get_equal_predictions():
    rng = np.random.default_rng(1)
    patterns = rng.normal(size=(7, 13))[rng.integers(0, 7, 1003)]
    assert ls.OLS(rng.normal(size=1003), patterns[:, :6]).fit().predict().nunique() == 7


def test_scale_conversions_round_trip():
    p = pd.Series([0, 0.2, np.nan, 1], index=list("abcd"))
    pd.testing.assert_series_equal(ls.sigmoid(ls.logit(p)), p)
    pd.testing.assert_series_equal(ls.odds_to_probability(ls.odds(p)), p)
    assert (ls.sigmoid(-1000), ls.odds(0.2)) == (0, 0.25)
    with pytest.raises(DataError, match="from 0 to 1"):
        ls.logit([0.5, 20])
