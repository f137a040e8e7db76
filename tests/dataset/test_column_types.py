"""An expression sees each column in its training type, in the fit and on new data.

Most models here are saturated, so their expected predictions are the event rates of the groups.
"""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import logitstat as ls
from logitstat import DataError, Logit

GRADES = ["low", "mid", "high"]
ORDERED_GRADES = pd.Categorical(GRADES, GRADES, ordered=True)


def create_groups(values):
    """Return 20 rows for each of three values of `g`, with event rates of 0.2, 0.4 and 0.9."""
    y = np.arange(20) < np.array([[4], [8], [18]])
    return pd.DataFrame({"g": pd.Series(values).repeat(20).array, "y": y.ravel()})


@pytest.fixture(params=["fitted", "loaded"])
def fit_model(request, tmp_path):
    def fit_formula(formula, data, **options):
        result = Logit(formula, data, **options).fit()
        if request.param == "fitted":
            return result
        result.save(tmp_path / "model.json")
        return ls.load(tmp_path / "model.json")

    return fit_formula


def assert_predictions(result, values, expected, **options):
    np.testing.assert_allclose(result.predict({"g": values}, **options), expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("term", "training_values", "new_values", "expected"),
    [
        ("I(g > 0.2)", np.float32([0.1, 0.2, 0.3]), [0.2, 0.3], [0.3, 0.9]),
        ("I(g == 0.2)", np.float32([0.1, 0.2, 0.3]), ["0.2", "0.3"], [0.4, 0.55]),
        ("C(g)", np.float32([0.1, 0.2, 0.3]), [0.2, 0.3], [0.4, 0.9]),
        ("pd.cut(g, [0, 0.2, 1])", np.float32([0.1, 0.2, 0.3]), [0.1, 0.2], [0.2, 0.65]),
        ("I(g > 0.2)", pd.array([0.1, 0.2, 0.3], dtype="Float32"), [0.2, 0.3], [0.3, 0.9]),
        ("I(g >= 'mid')", ORDERED_GRADES, GRADES, [0.2, 0.65, 0.65]),
        ("I(g >= 'mid')", ORDERED_GRADES, pd.Categorical(GRADES, ordered=True), [0.2, 0.65, 0.65]),
        ("C(g.cat.codes)", ORDERED_GRADES, pd.Categorical(["high"]), [0.9]),
        ("I(g == 3)", [1, 2, 3], ["3", " 2 ", "3.0"], [0.9, 0.3, 0.9]),
        ("I(g == '3')", ["1", "2", "3"], [3, 2.0], [0.9, 0.3]),
        ("g", ["01", "02", "03"], [3, 1], [0.9, 0.2]),
        ("g", pd.Categorical([1, 2, 3]), ["3", "1"], [0.9, 0.2]),
        ("C(g)", [0, 1, 2], [True, False], [0.4, 0.2]),
        ("g.astype(str)", [0, 1, 2], [True, False], [0.4, 0.2]),
        ("g.astype(str)", [0, 1, 2], [2.0, np.nan], [0.9, np.nan]),
        ("g.astype(str)", [0.0, 1.0, 2.0], [2, 1], [0.9, 0.4]),
        ("g.fillna(9).astype(str)", pd.array([1, 2, None], dtype="Int8"), [1, 2], [0.2, 0.4]),
        ("I(~g)", [False, False, True], [1, 0], [0.9, 0.3]),
        ("I(~g)", [False, False, True], ["True", "false"], [0.9, 0.3]),
        ("I(g**2 > 8100)", np.int8([20, 90, 100]), [90.5, 89.5], [0.9, 0.3]),
        ("C(g)", [10**17, 10**17 + 1, 10**17 + 2], [str(10**17 + 1)], [0.4]),
        ("C(g)", [10**17, 10**17 + 1, 10**17 + 2], [10**17 + 1, None], [0.4, np.nan]),
        ("I(g % 2)", [10**17, 10**17 + 1, 10**17 + 2], [10**17 + 1, 4], [0.4, 0.55]),
    ],
)
def test_new_values_are_converted_to_the_training_type(
    fit_model, term, training_values, new_values, expected
):
    assert_predictions(fit_model(f"y ~ {term}", create_groups(training_values)), new_values, expected)


@pytest.mark.parametrize(
    ("term", "training_values", "new_values", "message"),
    [
        ("g", [30, 60, 89], [30, 31, 32, 33, 34, "89 or older"], "g must be numbers.*'89 or older'"),
        ("I(g > 40)", [30, 60, 89], ["1,200"], "g must be numbers.*'1,200'"),
        ("I(~g)", [False, False, True], [2], "True or False.*2"),
        ("g", ["1", "01", "2"], [1], "did not contain"),
        ("g.str[:2]", ["01234", "02234", "12345"], [1234], "was text in the fit"),
    ],
)
def test_ambiguous_new_values_raise(fit_model, term, training_values, new_values, message):
    result = fit_model(f"y ~ {term}", create_groups(training_values))
    with pytest.raises(DataError, match=message):
        result.predict({"g": new_values})


def test_float32_levels_have_their_decimal_names():
    assert Logit("y ~ C(g)", create_groups(np.float32([0.1, 0.2, 0.3]))).exog_names[1] == "C(g)[T.0.2]"


def test_outcome_expression_uses_the_training_order(clean_data):
    grades = pd.cut(clean_data.fico, 3, labels=GRADES)
    result = Logit("I(grade >= 'mid') ~ x", clean_data.assign(grade=grades)).fit()
    assert result.evaluate(clean_data.assign(grade=grades.astype(str))).auc == result.evaluate().auc


class TestUnseenLevels:
    @pytest.mark.parametrize(
        ("term", "reference_rate"),
        [
            ("I(g == 'b')", 0.55),
            ("I(g == 'a')", 0.65),
            ("g.isin(['b', 'c'])", 0.2),
            ("g.map({'a': 0, 'b': 0, 'c': 1})", 0.3),
            ("g.map({'a': 'u', 'b': 'v', 'c': 'v'})", 0.2),
            ("np.where(g.fillna('a') == 'c', 1, 0)", 0.3),
        ],
    )
    def test_policy_applies_inside_an_expression(self, fit_model, term, reference_rate):
        result = fit_model(f"y ~ {term}", create_groups(["a", "b", "c"]))
        with pytest.raises(DataError, match="g has 'B', which the training data did not contain"):
            result.predict({"g": ["c", "B"]})
        known_rate = result.predict({"g": "c"}).item()
        assert_predictions(result, ["c", "B"], [known_rate, np.nan], unseen="nan")
        assert_predictions(result, ["c", "B"], [known_rate, reference_rate], unseen="reference")

    def test_level_that_the_expression_names_is_accepted(self, fit_model):
        assert_predictions(fit_model("y ~ g.isin(['c', 'd'])", create_groups(["a", "b", "c"])), ["d"], [0.9])

    def test_unseen_level_has_no_position_in_an_order(self, fit_model):
        with pytest.raises(DataError, match="'top'"):
            fit_model("y ~ I(g >= 'mid')", create_groups(ORDERED_GRADES)).predict({"g": "top"})

    def test_reference_policy_uses_one_level_in_every_term(self, clean_data):
        result = Logit("y ~ grp + I(grp == 'west'):x - x", clean_data, reference={"grp": "west"}).fit()
        predictions = result.predict({"grp": ["south", "west"], "x": 1.0}, unseen="reference")
        assert predictions[0] == predictions[1]

    def test_folds_evaluate_a_level_that_only_the_test_rows_have(self, clean_data):
        data = clean_data.assign(grp=clean_data.grp.mask(clean_data.index == 0, "rare"))
        data["is_other"] = data.grp != "east"
        actual, expected = (
            Logit(f"y ~ x + {term}", data).cross_validate() for term in ("I(grp != 'east')", "is_other")
        )
        assert actual.log_loss == pytest.approx(expected.log_loss, rel=1e-9)

    def test_value_outside_the_bins_names_the_edges(self, fit_model):
        with pytest.raises(DataError, match=r"g is 3: outside the bin edges \[0, 1, 2\]"):
            Logit("y ~ pd.cut(g, [0, 1, 2])", create_groups([1, 2, 3]))
        result = fit_model("y ~ pd.cut(g, [0, 2, 3])", create_groups([1, 2, 3]))
        with pytest.raises(DataError, match=r"g is 7: outside the bin edges \[0, 2, 3\].*unseen='nan'"):
            result.predict({"g": [3, 7]})
        assert_predictions(result, [3, 7, None], [0.9, np.nan, np.nan], unseen="nan")
        assert_predictions(result, [3, 7, None], [0.9, 0.3, np.nan], unseen="reference")

    @pytest.mark.parametrize("suffix", [".cat.codes", ".astype(str)"])
    def test_enclosing_operation_does_not_hide_a_value_outside_the_bins(self, fit_model, suffix):
        result = fit_model(f"y ~ pd.cut(g, [0, 2, 3]){suffix}", create_groups([1, 2, 3]))
        with pytest.raises(DataError, match="g is 7: outside the bin edges"):
            result.predict({"g": 7})
        assert_predictions(result, [3, 7], [0.9, np.nan], unseen="nan")

    def test_filled_value_outside_the_bins_is_accepted(self, fit_model):
        result = fit_model("y ~ pd.cut(g, [0, 2], labels=False).fillna(1)", create_groups([1, 2, 3]))
        assert_predictions(result, [1, 7], [0.3, 0.9])

    def test_value_absent_from_a_map_names_the_keys(self, fit_model):
        with pytest.raises(DataError, match=r"g is 'c': not among the keys of the map \('a', 'b'\)"):
            Logit("y ~ g.map({'a': 0, 'b': 1})", create_groups(["a", "b", "c"]))
        result = fit_model("y ~ g.map({1: 0, 2: 0, 3: 1})", create_groups([1, 2, 3]))
        assert_predictions(result, [3, 7], [0.9, np.nan], unseen="nan")
        with pytest.raises(DataError, match=r"g is 7.*no reference level"):
            result.predict({"g": 7}, unseen="reference")


class TestFreeText:
    @pytest.mark.parametrize(
        ("term", "new_value"),
        [
            ("note.str.contains('7')", "room 7"),
            ("note.fillna('').str.len()", "room 7"),
            ("note.str[-3:].astype(float)", "room 777"),
            ("I(note.isna() | (x > 1))", "room 7"),
            ("note.isin(['secret 001', 'secret 002', 'secret 003', 'secret 004'])", "room 7"),
        ],
    )
    @pytest.mark.parametrize("dtype", ["str", "category"])
    def test_any_text_is_accepted_and_none_is_saved(self, tmp_path, clean_data, term, new_value, dtype):
        data = clean_data.assign(note=[f"secret {index:03}" + "0" * (index > 150) for index in range(200)])
        Logit(f"y ~ x + {term}", data.astype({"note": dtype})).fit_penalized(0.01).save(
            tmp_path / "model.json"
        )
        assert "secret 1" not in (tmp_path / "model.json").read_text()
        assert ls.load(tmp_path / "model.json").predict({"x": 0, "note": new_value}).notna().all()

    def test_parsed_text_accepts_numbers(self, fit_model):
        result = fit_model("y ~ I(pd.to_numeric(g) > 2.5)", create_groups(["1", "2", "3"]))
        assert_predictions(result, [2.75], [0.9])
        assert_predictions(result, ["2.25"], [0.3])


class TestDates:
    HOURS = pd.to_datetime(["2021-03-01 06:00", "2021-07-01 12:00", "2021-11-20 22:00"])

    @pytest.mark.parametrize(
        "time_zone", ["Asia/Tokyo", "dateutil/US/Eastern", datetime.timezone(datetime.timedelta(hours=-3))]
    )
    def test_new_times_use_the_training_time_zone(self, fit_model, time_zone):
        times = self.HOURS.tz_localize(time_zone)
        result = fit_model("y ~ C(g.dt.hour)", create_groups(times))
        for values in (times.tz_convert("UTC"), list(times.tz_convert("Europe/Paris").astype(str))):
            assert_predictions(result, values, [0.2, 0.4, 0.9])
        with pytest.raises(DataError, match="time zone"):
            result.predict({"g": self.HOURS})

    @pytest.mark.parametrize("values", [HOURS.tz_localize("UTC"), ["01/02/2021"], [20210102]])
    def test_ambiguous_dates_raise(self, fit_model, values):
        with pytest.raises(DataError, match="unambiguously"):
            fit_model("y ~ C(g.dt.month)", create_groups(self.HOURS)).predict({"g": values})

    @pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ms")])
    @pytest.mark.parametrize(
        "value", ["2022-07-04", datetime.date(2022, 7, 4), np.datetime64("2022-07-04", "ns")]
    )
    def test_polars_dates_support_the_dt_accessor(self, fit_model, dtype, value):
        data = pl.from_pandas(create_groups(self.HOURS)).cast({"g": dtype})
        assert_predictions(fit_model("y ~ C(g.dt.month)", data), value, [0.4])


@pytest.mark.parametrize(
    "create_identifiers",
    [
        lambda values: pd.array(values, dtype="Int64"),
        lambda values: pd.array(values, dtype="int64[pyarrow]"),
        lambda values: [value and Decimal(value) for value in values],
        lambda values: [value and value + 10**25 for value in values],
        lambda values: pl.Series(values, dtype=pl.Int128),
        lambda values: pl.Series(values, dtype=pl.Decimal(20, 0)),
    ],
)
def test_long_identifiers_stay_distinct(clean_data, create_identifiers):
    data = {"y": [None, *clean_data.y[1:]], "x": clean_data.x.tolist(), "short": clean_data.cl.tolist()}
    data["long"] = create_identifiers([None, *(10**17 + value for value in data["short"][1:])])
    for fit_column in (
        lambda name: Logit("y ~ x", data, clusters=name).fit(),
        lambda name: ls.ConditionalLogit("y ~ x", data, groups=name).fit(),
        lambda name: Logit(f"y ~ x + C({name})", data).fit(),
    ):
        assert fit_column("long").bse["x"] == pytest.approx(fit_column("short").bse["x"], rel=1e-9)
