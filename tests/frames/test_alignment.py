"""Alignment of a Series with the data, and isolation of a model from later changes to the data."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from logitstat import DataError, Logit

UNLABELED_CONVERTERS = {
    "dict": lambda data: {name: data[name].to_numpy() for name in data},
    "records": lambda data: data.to_dict("records"),
    "structured array": lambda data: data.to_records(index=False),
    "polars": pl.from_pandas,
    "arrow": lambda data: pa.Table.from_pandas(data, preserve_index=False),
}


@pytest.fixture
def shuffled(clean_data):
    return clean_data[["y", "x", "z", "w", "cl"]].sample(frac=1, random_state=0)


@pytest.mark.parametrize("converter", UNLABELED_CONVERTERS)
def test_series_matches_unlabeled_data_by_position(shuffled, converter):
    data = UNLABELED_CONVERTERS[converter](shuffled[["y", "x"]])
    options = {"offset": shuffled.z, "freq_weights": shuffled.w, "clusters": shuffled.cl}
    result = Logit("y ~ x + outside", data, variables={"outside": shuffled.z**2}, **options).fit()
    expected = Logit("y ~ x + I(z**2)", shuffled, offset="z", freq_weights="w", clusters="cl").fit()
    np.testing.assert_allclose([result.params, result.bse], [expected.params, expected.bse])
    result = Logit("y ~ x", data, offset=shuffled.z).fit()
    np.testing.assert_allclose(result.predict(data, offset=shuffled.z), result.predict())


def test_series_matches_an_array_by_position(shuffled):
    X = shuffled[["x", "z"]].to_numpy()
    result = Logit(shuffled.y.to_numpy(), X, freq_weights=shuffled.w).fit()
    np.testing.assert_allclose(result.params, Logit("y ~ 0 + x + z", shuffled, freq_weights="w").fit().params)
    assert result.evaluate(X, y=shuffled.y).auc == result.evaluate(X, y=shuffled.y.to_numpy()).auc


def test_series_matches_a_pandas_frame_by_label(clean_data, shuffled):
    expected = Logit("y ~ x", clean_data, offset="z").fit()
    assert Logit("y ~ x", clean_data, offset=shuffled.z).fit().llf == expected.llf


@pytest.mark.parametrize("keyword", ["offset", "freq_weights", "sampling_weights", "clusters"])
def test_dict_matches_a_pandas_frame_by_label(clean_data, shuffled, keyword):
    actual, expected = (
        Logit("y ~ x", clean_data, **{keyword: values}).fit() for values in (shuffled.w.to_dict(), "w")
    )
    np.testing.assert_allclose([actual.params, actual.bse], [expected.params, expected.bse])


def test_prediction_from_dicts_keeps_row_labels(shuffled):
    result = Logit("y ~ x + z", shuffled).fit()
    pd.testing.assert_series_equal(result.predict(shuffled.to_dict()), result.predict(shuffled))


def test_set_of_values_raises(clean_data):
    with pytest.raises(DataError, match="x must be a list, an array or a Series, not a set"):
        Logit("y ~ x", clean_data).fit().predict({"x": {2.0, -1.0}})


@pytest.mark.parametrize("is_data_nested", [True, False])
def test_index_with_other_level_count_raises(clean_data, is_data_nested):
    nested = clean_data.set_index("cl", append=True)
    data, other = (nested, clean_data) if is_data_nested else (clean_data, nested)
    with pytest.raises(DataError, match="index of offset does not match"):
        Logit("y ~ x", data, offset=other.z)


def test_prediction_without_labels_matches_by_position(shuffled):
    offset = Logit("y ~ z", shuffled).fit().predict(pl.from_pandas(shuffled), which="linear")
    expected = Logit("y ~ x", shuffled, offset=np.asarray(offset)).fit()
    assert Logit("y ~ x", shuffled, offset=offset).fit().llf == expected.llf


MUTABLE_CONVERTERS = {
    "pandas": pd.DataFrame.copy,
    "arrays": lambda data: {name: data[name].to_numpy(copy=True) for name in data},
    "lists": lambda data: data.to_dict("list"),
    "series": lambda data: {name: data[name].copy() for name in data},
    "extension arrays": lambda data: {name: data[name].convert_dtypes().array for name in data},
    "structured array": lambda data: data.to_records(index=False),
}


@pytest.mark.parametrize("converter", MUTABLE_CONVERTERS)
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ x + I(z) + w"])
def test_changes_before_the_fit_are_ignored(shuffled, converter, formula):
    data, offset = MUTABLE_CONVERTERS[converter](shuffled), shuffled.z.to_numpy() ** 2
    options = {"cov_type": "cluster", "cov_kwds": {"groups": "cl"}}
    expected = Logit(formula, shuffled, offset=offset).fit(**options)
    model = Logit(formula, data, offset=offset)
    offset[:] = 0
    for name in shuffled:
        target = data if converter == "pandas" else data[name]
        target[:] = 1 if converter == "pandas" else [1] * 200
    result = model.fit(**options)
    np.testing.assert_allclose([result.params, result.bse], [expected.params, expected.bse])


def test_changes_to_a_matrix_before_the_fit_are_ignored(shuffled):
    y, X = shuffled.y.to_numpy(copy=True), shuffled[["x", "z"]].to_numpy(copy=True)
    model = Logit(y, X)
    y[:], X[:] = 0, 0
    np.testing.assert_allclose(model.fit().params, Logit("y ~ 0 + x + z", shuffled).fit().params)


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda data: dd.from_pandas(data, npartitions=2)])
def test_replacing_a_column_before_the_fit_is_ignored(clean_data, convert):
    data = convert(clean_data[["x", "y"]])
    model = Logit("y ~ .", data)
    if isinstance(data, pl.DataFrame):
        data.replace_column(0, data["x"] * 100)
    else:
        data["x"] = data["x"] * 100
    np.testing.assert_allclose(model.fit().params, Logit("y ~ x", clean_data).fit().params)


def test_changes_after_the_fit_are_ignored(clean_data):
    original = clean_data.copy()
    arrays = {name: clean_data[name].to_numpy(copy=True) for name in ("y", "x", "z", "w")}
    results = [Logit("y ~ x + I(z**2)", data, freq_weights="w").fit() for data in (clean_data, arrays)]
    pd.testing.assert_frame_equal(clean_data, original)
    predictions, effects = results[0].predict(original), results[0].marginal_effects()
    clean_data.loc[:, ["x", "z", "y"]] = 0
    for values in arrays.values():
        values[:] = 1
    for result in results:
        np.testing.assert_allclose(result.predict(), predictions)
        pd.testing.assert_frame_equal(result.marginal_effects(), effects)
