"""Text, categorical and date columns as factors, and the columns that are rejected as factors."""

import re

import numpy as np
import pandas as pd
import pytest

from logitstat import DataError, Logit


@pytest.mark.parametrize(
    "format_number",
    [
        "{:.2f}%".format,
        "${:,.2f}".format,
        lambda value: str(value).replace("5", "\uff15"),
        lambda value: f"{value:.2f}".replace(".", ","),
        lambda value: f"{value:,.2f} €".replace(",", " ").replace(".", ","),
        lambda value: "?" if value == 9500.25 else str(value),
    ],
)
def test_advised_conversion_recovers_numbers_stored_as_text(clean_data, format_number):
    numbers = clean_data.amt + 0.25
    data = clean_data.assign(amount=numbers.map(format_number))
    with pytest.raises(DataError, match=r"amount contains numbers stored as text.*C\(amount\)") as error:
        Logit("y ~ amount", data)
    exec(re.search(r"df\[.*'coerce'\)", str(error.value))[0], {"df": data, "pd": pd})
    assert (data.amount.dropna() == numbers[data.amount.notna()]).all()
    assert data.amount.notna().mean() > 0.95


def test_arithmetic_on_numeric_text_raises(clean_data):
    with pytest.raises(DataError, match="numbers stored as text"):
        Logit("y ~ np.log(amt)", clean_data.astype({"amt": str}))


def test_numeric_text_with_few_levels_adds_a_note(clean_data):
    assert "w is text" in Logit("y ~ w", clean_data.astype({"w": str})).fit().notes[0]


@pytest.mark.parametrize("term", ["age", "I(age**2)", "bs(age, df=4)"])
@pytest.mark.parametrize("label_count", [1, 9])
def test_measurement_with_value_labels_raises(tmp_path, term, label_count):
    data = pd.DataFrame({"age": np.repeat(np.arange(50, 90), 4), "y": [0, 1] * 80})
    labels = {89: "89 or older"} | {
        50 + index: f"reason {'abcdefghi'[index]}" for index in range(label_count - 1)
    }
    data.to_stata(tmp_path / "data.dta", value_labels={"age": labels})
    with pytest.raises(ValueError, match=r"89 or older|reason a"):
        Logit(f"y ~ {term}", pd.read_stata(tmp_path / "data.dta"))


def test_declared_factor_accepts_value_labels():
    ages = pd.Categorical([*range(50, 89), "89 or older"] * 2)
    assert len(Logit("y ~ C(age)", {"age": ages, "y": np.repeat([0, 1], 40)}).exog_names) == 40


@pytest.fixture
def dated_data(clean_data):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(clean_data.cl, "D")
    return clean_data.assign(
        day=days, date=days.dt.date, stamp=pd.to_datetime(clean_data.ts, unit="s").astype(str)
    )


@pytest.mark.parametrize("name", ["day", "date", "stamp"])
def test_dates_are_rejected_as_factors(dated_data, name):
    with pytest.raises(DataError, match=f"{name} contains dates"):
        Logit(f"y ~ {name}", dated_data)


@pytest.mark.parametrize(
    ("term", "equivalent"), [("C(day)", "C(cl)"), ("C(date)", "C(cl)"), ("day.dt.day", "cl")]
)
def test_declared_and_derived_dates_are_accepted(dated_data, term, equivalent):
    actual, expected = (
        Logit(f"y ~ {text}", dated_data).fit().predict(dated_data) for text in (term, equivalent)
    )
    np.testing.assert_allclose(actual, expected)


def test_identifier_is_rejected_unless_declared_or_aggregated(clean_data):
    data = clean_data.assign(id=[f"p{index}" for index in range(200)])
    with pytest.raises(DataError, match=r"id looks like an identifier.*C\(id\)"):
        Logit("y ~ x + id", data)
    assert len(Logit("y ~ C(id)", data).exog_names) == 200
    assert len(Logit("y ~ id", data, freq_weights="w").exog_names) == 200


def test_identifier_is_counted_on_the_rows_used():
    data = pd.DataFrame({"y": [0, 1, 1, None] * 2000, "id": [f"c{index}" for index in range(8000)]})
    with pytest.raises(DataError, match="6,000 distinct values in 6,000 rows"):
        Logit("y ~ id", data)


def test_levels_that_differ_in_case_are_rejected_unless_declared(clean_data):
    data = clean_data.assign(
        grp=clean_data.grp.mask((clean_data.grp == "east") & (clean_data.z > 0), "East ")
    )
    with pytest.raises(DataError, match="'East '"):
        Logit("y ~ grp", data)
    assert len(Logit("y ~ C(grp)", data).fit().params) == 4
    assert len(Logit("y ~ grp", data.astype({"grp": "category"})).fit().params) == 4


def test_text_na_is_a_level(clean_data):
    result = Logit("y ~ grp", clean_data.replace({"east": "NA", "north": "Nan"})).fit()
    assert (result.nobs, list(result.params.index)) == (200, ["Intercept", "grp[T.Nan]", "grp[T.west]"])


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
@pytest.mark.parametrize("blank", ["", " ", "\u00a0"])
def test_blank_level_is_missing(clean_data, dtype, blank):
    data = clean_data.replace({"east": blank}).astype({"grp": dtype})
    result, expected = Logit("y ~ grp", data).fit(), Logit("y ~ grp", clean_data.query("grp != 'east'")).fit()
    pd.testing.assert_series_equal(result.params, expected.params)
    assert result.predict(data).isna().equals(clean_data.grp == "east")


def test_unused_categories_have_no_coefficient(clean_data):
    data = clean_data.astype({"grp": pd.CategoricalDtype(["none", "west", "east", "north", "dropped"])})
    data.loc[0, ["grp", "x"]] = "dropped", np.nan
    assert list(Logit("y ~ grp + x", data).fit().params.index[1:3]) == ["grp[T.east]", "grp[T.north]"]
