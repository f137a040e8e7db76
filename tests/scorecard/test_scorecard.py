"""Development, points, reason codes, stability and saving."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import logitstat as ls

POST_ORIGINATION_COLUMNS = (
    *("Unnamed", "index", "out_prncp", "total_pymnt", "total_rec_", "recoveries", "collection_recovery_fee"),
    *("last_pymnt_amnt", "pymnt_plan", "hardship_flag", "debt_settlement_flag"),
)


@pytest.fixture
def scorecard(applicants):
    return ls.fit_scorecard("bad ~ .", applicants, bins={"dti": {"special_values": [-999]}})


def test_points_follow_the_scale(applicants):
    scorecard = ls.fit_scorecard(
        "bad ~ .", applicants, base_score=500, base_odds=30, points_to_double_odds=40
    )
    probabilities = scorecard.predict(applicants)
    np.testing.assert_allclose(probabilities, scorecard.result.predict(applicants), rtol=1e-12)
    expected = 500 + 40 / np.log(2) * np.log((1 - probabilities) / probabilities / 30)
    np.testing.assert_allclose(scorecard.predict_points(applicants), expected)
    np.testing.assert_allclose(scorecard.predict_points(applicants, by_variable=True).sum(axis=1), expected)
    assert (scorecard.result.params.iloc[1:] < 0).all()


def test_rounded_points_are_the_sum_of_the_table(applicants):
    scorecard = ls.fit_scorecard("bad ~ age + region", applicants, bins={"age": [30, 65]}, round_points=True)
    points = scorecard.tabulate_points().to_frame().set_index("bin").points
    assert points.dtype.kind == "i"
    assert (
        scorecard.predict_points({"age": 30, "region": "south"}).item()
        == points["[30, 65)"] + points["south"]
    )


def test_unusable_columns_are_listed_with_reasons(applicants):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(applicants.index % 700, "D")
    data = applicants.assign(
        constant=1,
        empty=np.nan,
        row=np.arange(len(applicants)),
        loan_id=applicants.index * 7919,
        name="n" + applicants.index.astype(str),
        opened=days,
        opened_text=days.strftime("%Y-%m-%d"),
        month=days.strftime("%b-%Y"),
        age_copy=applicants.age,
    )
    reasons = ls.fit_scorecard("bad ~ .", data, min_iv=0.04).excluded.reason.to_dict()
    assert reasons == {
        "constant": "Constant",
        "empty": "Missing in every row",
        "name": "Identifier or free text",
        "noise": "Information value below 0.04",
        "age_copy": "Collinear with other variables",
        **dict.fromkeys(["row", "loan_id"], "Identifier"),
        **dict.fromkeys(["opened", "opened_text", "month"], "Date"),
    }


def test_numbers_with_blank_cells_equal_clean_numbers(applicants):
    text = applicants.assign(dti=applicants.dti.astype(str).fillna(" "))
    expected = ls.fit_scorecard("bad ~ dti", applicants).predict(applicants)
    scorecard = ls.fit_scorecard("bad ~ dti", text)
    np.testing.assert_allclose(scorecard.predict(text), expected)
    np.testing.assert_allclose(scorecard.predict(applicants), expected)


def test_cluster_columns_are_not_candidates(applicants):
    table = ls.screen_variables("bad ~ .", applicants, clusters=["region", "age"])
    assert set(table.index) == {"income", "dti", "noise"}


def test_wrong_sign_is_removed():
    generator = np.random.default_rng(0)
    x, noise = generator.normal(size=(2, 20_000))
    proxy = x + 0.7 * noise
    data = {"x": x, "proxy": proxy, "y": generator.logistic(size=len(x)) < 2 * x - 0.7 * proxy}
    assert ls.fit_scorecard("y ~ .", data).excluded.reason["proxy"].startswith("Wrong sign")


def test_screening_matches_sklearn(applicants):
    table = ls.screen_variables("bad ~ .", applicants)
    probabilities = ls.Logit("bad ~ encode_woe(dti)", applicants).fit().predict()
    assert table.gini["dti"] == pytest.approx(2 * roc_auc_score(applicants.bad, probabilities) - 1)
    assert table.missing_rate["dti"] == pytest.approx(applicants.dti.isna().mean())
    assert table.iv.is_monotonic_decreasing


def test_unseen_values_get_zero_woe(scorecard, applicants):
    new = applicants[:3].assign(region=["mars", None, "south"], age=[np.nan, 40, 40])
    with pytest.warns(ls.UnseenValueWarning, match=r"2 rows .* age \(1\), region \(2\)"):
        points = scorecard.predict_points(new, by_variable=True)
    intercept_points = 600 - 20 / np.log(2) * (scorecard.result.params["Intercept"] + np.log(50))
    np.testing.assert_allclose(points.region[:2], intercept_points / len(scorecard.variables))


def test_reason_codes_are_the_largest_shortfalls(scorecard, applicants):
    highest = scorecard.tabulate_points().to_frame().groupby("variable").points.max()
    shortfalls = highest - scorecard.predict_points(applicants, by_variable=True)
    reasons = scorecard.get_reason_codes(applicants, 8)
    for index in range(100):
        row = shortfalls.loc[index]
        assert (
            reasons.loc[index].dropna().tolist() == row[row > 0].sort_values(ascending=False).index.tolist()
        )


def test_stability_matches_the_definition(applicants):
    scorecard = ls.fit_scorecard("bad ~ age + income + dti", applicants, bins={"age": [30, 65]})
    new = applicants.assign(age=applicants.age + 5).drop(columns="bad")

    def compute_psi(before, after, edges):
        expected, actual = (
            np.bincount(np.digitize(values, edges)) / len(values) for values in (before, after)
        )
        return (actual - expected) @ np.log(actual / expected)

    psi, points = scorecard.compute_stability(new).psi, scorecard.predict_points()
    assert psi.index.tolist() == ["score", "age", "income", "dti"]
    assert psi["age"] == pytest.approx(compute_psi(applicants.age, new.age, [30, 65]))
    deciles = points.quantile(np.arange(1, 10) / 10, interpolation="lower") + 1e-6
    assert psi["score"] == pytest.approx(compute_psi(points, scorecard.predict_points(new), deciles))
    grouped = scorecard.compute_stability(new, by="region").loc["west"]
    pd.testing.assert_frame_equal(grouped, scorecard.compute_stability(new[new.region == "west"]))
    assert np.isfinite(scorecard.compute_stability(new[new.age > 70]).psi).all()


def test_custom_model_gives_points_to_factor_levels(applicants, tmp_path):
    result = ls.Logit("bad ~ encode_woe(dti) + C(region, Sum) + pd.cut(age, [0, 30, 99])", applicants).fit()
    scorecard = result.build_scorecard()
    np.testing.assert_allclose(scorecard.predict(applicants), result.predict())
    scorecard.save(tmp_path / "card.json")
    mean_points = scorecard.predict_points(by_variable=True).mean()
    with pytest.warns(ls.UnseenValueWarning):
        points = ls.load(tmp_path / "card.json").predict_points(
            {"dti": 5, "region": "mars", "age": 120}, by_variable=True
        )
    np.testing.assert_allclose(points[["region", "age"]].iloc[0], mean_points[["region", "age"]])


def test_saved_scorecard_scores_identically(scorecard, applicants, tmp_path):
    scorecard.save(tmp_path / "card.json")
    for copy in (ls.load(tmp_path / "card.json"), pickle.loads(pickle.dumps(scorecard))):
        for method in ("predict", "predict_points", "get_reason_codes", "compute_stability"):
            assert getattr(copy, method)(applicants[:500]).equals(
                getattr(scorecard, method)(applicants[:500])
            )
        assert (str(copy), copy.export_sql()) == (str(scorecard), scorecard.export_sql())
        assert copy.excluded.equals(scorecard.excluded)


def test_other_frames_score_identically(scorecard, applicants):
    for method in (scorecard.predict, scorecard.predict_points, scorecard.get_reason_codes):
        expected = method(applicants)
        assert method(dd.from_pandas(applicants, 3)).compute().equals(expected)
        assert method(pl.from_pandas(applicants)).equals(expected)


def test_adjusted_intercept_equals_an_offset(applicants):
    result = ls.Logit("bad ~ age + region", applicants).fit()
    adjusted = result.adjust_intercept(0.3).adjust_intercept(population_event_rate=0.02)
    offset = logit(applicants.bad.mean()) - logit(0.02)
    expected = ls.Logit("bad ~ age + region", applicants, offset=offset).fit()
    pd.testing.assert_frame_equal(adjusted.tidy(), expected.tidy(), rtol=1e-5)
    np.testing.assert_allclose(adjusted.fittedvalues, result.fittedvalues - offset)
    assert str(adjusted).count("intercept was adjusted") == 1
    with pytest.raises(ls.DataError, match="before the adjustment"):
        adjusted.marginal_effects()
    with pytest.raises(ls.DataError, match="logit link"):
        ls.Probit("bad ~ age", applicants).fit().adjust_intercept(0.02)


def test_population_event_rate_shifts_every_score(scorecard, applicants):
    bins = {"dti": {"special_values": [-999]}}
    adjusted = ls.fit_scorecard("bad ~ .", applicants, bins=bins, population_event_rate=0.02)
    expected = 20 / np.log(2) * (logit(applicants.bad.mean()) - logit(0.02))
    np.testing.assert_allclose(adjusted.predict_points() - scorecard.predict_points(), expected)
    assert adjusted.result.cross_validate(3).auc == scorecard.result.cross_validate(3).auc


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("bad ~ noise", {"min_iv": 0.1}, "min_iv=0.1.*noise"),
        ("bad ~ age * region", {}, "interaction"),
        ("bad ~ age", {"bins": {"agee": [30]}}, "Did you mean 'age'"),
        ("bad ~ age", {"bins": {"age": None}}, "must be a list of edges"),
        ("bad ~ region", {"reference": {"region": "west"}}, "Omit reference="),
        ("bad ~ age", {"base_odds": 0}, "base_odds"),
        ("bad ~ age", {"population_event_rate": 5}, "population_event_rate"),
    ],
)
def test_invalid_arguments_are_rejected(applicants, formula, options, message):
    with pytest.raises(ls.LogitstatError, match=message):
        ls.fit_scorecard(formula, applicants, **options)


@pytest.mark.parametrize("term", ["C(np.minimum(age, 70) // 10)", "C(np.minimum(age, 70) // 10, Sum)"])
def test_reported_formula_reproduces_the_model(applicants, term):
    result = ls.fit_scorecard(f"bad ~ {term}", applicants).result
    assert ls.Logit(result.model.formula, applicants).fit().llf == pytest.approx(result.llf)


def test_reason_count_is_limited(scorecard, applicants):
    with pytest.raises(ls.DataError, match="reason_count must be an integer from 1 to 100"):
        scorecard.get_reason_codes(applicants, 10**9)


def test_continuous_term_has_no_points(applicants):
    with pytest.raises(ls.DataError, match=r"encode_woe\(age\)"):
        ls.Logit("bad ~ age", applicants).fit().build_scorecard()


def test_lending_club_out_of_time_gini_matches_optbinning(real_data):
    train, test = (pd.read_csv(real_data / name) for name in ("2019loans.csv", "2020Q1loans.csv"))
    train = train.loc[:, ~train.columns.str.startswith(POST_ORIGINATION_COLUMNS)]
    scorecard = ls.fit_scorecard("target ~ .", train, event="high_risk")
    assert (
        2 * roc_auc_score(test.target == "high_risk", scorecard.predict(test)) - 1 >= 0.3824
    )  # optbinning 1.0
    assert (scorecard.result.params.iloc[1:] < 0).all()
