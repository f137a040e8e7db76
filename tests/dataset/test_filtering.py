"""Dropping of incomplete rows, and rejection of undefined values and invalid arguments."""

import numpy as np
import pandas as pd
import pytest

from logitstat import DataError, FormulaError, Logit


def test_missing_values_are_counted_by_column(clean_data):
    data = clean_data.reindex(range(203))
    data.loc[:1, "x"] = np.nan
    summary = str(Logit("y ~ x + grp", data).fit().summary())
    assert "Dropped 5 rows with missing values: y (3), x (5), grp (3)" in summary
    with pytest.raises(DataError, match=r"x \(5\)"):
        Logit("y ~ x", data, missing="raise")


def test_dropped_rows_count_as_their_frequency_weights(clean_data):
    data = clean_data.assign(
        x=clean_data.x.mask(clean_data.index < 60), w=clean_data.w.mask(clean_data.index > 190, 0)
    )
    weighted = Logit("y ~ x", data, freq_weights="w", sampling_weights="age").fit()
    repeated = Logit("y ~ x", data.loc[data.index.repeat(data.w)], sampling_weights="age").fit()
    np.testing.assert_allclose(weighted.bse, repeated.bse, rtol=1e-9)


@pytest.mark.parametrize("dtype", ["Int8", "float32", "float64"])
def test_stata_missing_values_are_missing(tmp_path, clean_data, dtype):
    data = clean_data[["y", "age"]].astype({"age": dtype})
    data["age"] = data.age.mask(data.index < 9)
    data.to_stata(tmp_path / "data.dta")
    result = Logit("y ~ age", pd.read_stata(tmp_path / "data.dta", convert_missing=True)).fit()
    pd.testing.assert_series_equal(result.params, Logit("y ~ age", clean_data[9:]).fit().params)


@pytest.mark.parametrize(
    ("formula", "value"),
    [("y ~ v", np.inf), ("y ~ np.log(v)", 0), ("y ~ np.log(v)", -1), ("y ~ center(sqrt(v))", -1)],
)
def test_infinite_or_undefined_value_raises_unless_its_row_is_dropped(clean_data, formula, value):
    valid = clean_data.assign(v=clean_data.amt)
    invalid = valid.assign(v=valid.v.mask(valid.index == 7, value))
    with pytest.raises(DataError, match=r"v.* 1 row \(index 7\)"):
        Logit(formula, invalid)
    with pytest.raises(DataError, match=r"v.* 1 row \(index 7\)"):
        Logit(formula, valid).fit().predict(invalid)
    assert Logit(formula, invalid.assign(y=invalid.y.mask(invalid.index == 7))).fit().nobs == 199


def test_unknown_keywords_raise(clean_data):
    with pytest.raises(DataError, match=r"freq_weights=.*sampling_weights="):
        Logit("y ~ x", clean_data, weights="w")
    with pytest.raises(TypeError, match="offset"):
        Logit("y ~ x", clean_data, ofset="off")
    with pytest.raises(DataError, match="cov_type"):
        Logit("y ~ x", clean_data).fit(covtype="HC1")
    with pytest.raises(DataError, match="cluster"):
        Logit("y ~ x", clean_data).fit(cov_kwds={"groups": "cl"})


def test_frequency_weights_must_be_non_negative_integers(clean_data):
    for weights in (-clean_data.w, clean_data.w / 2, clean_data.grp):
        with pytest.raises(DataError, match="freq_weights must be"):
            Logit("y ~ x", clean_data, freq_weights=weights)


def test_unknown_reference_level_raises(clean_data):
    with pytest.raises(DataError, match="Choose from"):
        Logit("y ~ grp", clean_data, reference={"grp": "south"})


def test_outcome_cannot_be_a_predictor(clean_data):
    with pytest.raises(FormulaError, match="both sides"):
        Logit("y ~ x + y", clean_data)
