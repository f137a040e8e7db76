"""Every supported frame and dtype gives the fit of a plain pandas frame."""

import io
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from logitstat import CollinearityWarning, DataError, Logit, LogitstatError

CONVERTERS = {
    "nullable": lambda data: data.convert_dtypes(),
    "arrow dtypes": lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda data: data.astype(object).where(data.notna(), None),
    "objects with NA": lambda data: data.astype(object).where(data.notna(), pd.NA),
    "decimal": lambda data: data.assign(x=[Decimal(str(value)) for value in data.x]),
    "sparse": lambda data: data.astype({"x": "Sparse[float]", "o": "Sparse[int]", "grp": "Sparse[object]"}),
    "category": lambda data: data.astype({"grp": "category"}),
    "polars": pl.from_pandas,
    "polars categorical": lambda data: pl.from_pandas(data[::-1]).cast({"grp": pl.Categorical}),
    "polars enum": lambda data: pl.from_pandas(data).cast({"grp": pl.Enum(["east", "north", "west"])}),
    "polars int128": lambda data: pl.from_pandas(data).cast({"age": pl.Int128, "o": pl.Int128}),
    "polars object": lambda data: pl.from_pandas(data).with_columns(
        pl.Series("grp", list(data.grp), pl.Object)
    ),
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "arrow arrays": lambda data: {name: pa.array(data[name]) for name in data},
    "arrow decimal": lambda data: pa.table(data).set_column(
        0, "x", pa.array(data.x).cast(pa.decimal128(9, 3))
    ),
    "arrow dictionary": lambda data: pa.table(data.astype({"grp": "category"})),
    "lists": lambda data: data.to_dict("list"),
    "dicts by row label": lambda data: data.to_dict(),
    "records": lambda data: data.to_dict("records"),
    "masked arrays": lambda data: {
        name: np.ma.array(data[name].fillna(1), mask=data[name].isna()) if name != "grp" else data[name]
        for name in data
    },
    "shuffled series": lambda data: {
        name: data[name].sample(frac=1, random_state=len(name)) for name in data
    },
}


@pytest.mark.parametrize("converter", CONVERTERS)
def test_container_gives_the_pandas_fit(clean_data, converter):
    data = clean_data[["x", "y", "age", "grp", "o"]].assign(b=(clean_data.z > 0).astype(object))
    for row_index, name in enumerate(["x", "y", "age", "grp", "b"]):
        data[name] = data[name].mask(data.index == row_index)
    formula = "y ~ x + age + grp + b + C(o) + I(age > 50) + I(grp == 'east'):x"
    expected = Logit(formula, data.dropna().astype({"b": bool})).fit()
    converted = CONVERTERS[converter](data)
    result = Logit(formula, converted).fit()
    np.testing.assert_allclose(result.params, expected.params, rtol=1e-9)
    assert [name.replace(".0", "") for name in result.params.index] == list(expected.params.index)
    assert result.nobs == 195
    assert result.predict(converted).isna().sum() == expected.predict(converted).isna().sum() == 4


@pytest.mark.parametrize("values", [[[1], [2]], [{"a": 1}, {"a": 2}], [1j, 2j]])
def test_unsupported_values_raise_with_the_column_name(values):
    with pytest.raises(DataError, match=r"^item "):
        Logit("y ~ item", pd.DataFrame({"y": [0, 1], "item": values}))


def test_matrix_variable_is_one_term(clean_data):
    result = Logit("y ~ M + age", clean_data, variables={"M": clean_data[["x", "z"]].to_numpy()}).fit()
    np.testing.assert_allclose(result.params, Logit("y ~ x + z + age", clean_data).fit().params)


def test_lazy_frame_raises_with_advice(clean_data):
    with pytest.raises(DataError, match=r"\.collect\(\)"):
        Logit("y ~ x", pl.from_pandas(clean_data).lazy())


def test_pandas_input_does_not_import_narwhals():
    script = """
import sys, logitstat as ls
data = ls.datasets.load("loans")
ls.Logit("TF ~ FICO + Term", data).fit().predict({"FICO": [700], "Term": "36 months"})
ls.Logit(data.TF, data[["FICO"]]).fit()
assert "narwhals" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_duplicate_names_raise_only_if_used(clean_data):
    data = pd.concat([clean_data, clean_data[["z"]]], axis=1).assign(Intercept=clean_data.age)
    data["grp[T.west]"] = clean_data.fico
    assert Logit("y ~ x", data).fit().llf == Logit("y ~ x", clean_data).fit().llf
    for formula in ("y ~ z", "y ~ Intercept", "y ~ grp + `grp[T.west]`"):
        with pytest.raises(DataError, match="Rename"):
            Logit(formula, data)


@pytest.mark.parametrize("name", ["self", "columns", "data"])
def test_column_names_are_not_keyword_arguments(clean_data, name):
    data = clean_data.rename(columns={"grp": name})
    actual = Logit(f"y ~ x + {name}", data).fit().marginal_effects().estimate
    np.testing.assert_allclose(actual, Logit("y ~ x + grp", clean_data).fit().marginal_effects().estimate)


@pytest.mark.parametrize(
    ("write_csv", "message"),
    [
        (lambda data: data.to_csv(index=False, sep=";"), "sep=';'"),
        (lambda data: data.to_csv(index=False, sep=";", decimal=","), "sep=';'"),
        (lambda data: data.to_csv(index=False, sep="\t"), r"sep='\\t'"),
        (lambda data: "Loans in 2020,,\n" + data.to_csv(index=False), "skiprows"),
        (lambda data: "Loans in 2020\n" + data.to_csv(index=False), "skiprows"),
        (lambda data: data.to_csv(index=False).replace(",", ", "), "spaces"),
        (lambda data: data.rename(columns=str.upper).to_csv(index=False), "Did you mean Y"),
        (lambda data: data.to_csv(index=False, header=False), "no header"),
        (lambda data: data.to_csv(index=False, decimal=","), r"replace\(',', '\.'"),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ ."])
def test_error_names_the_cause_of_a_misparsed_file(clean_data, write_csv, message, formula):
    data = pd.read_csv(io.StringIO(write_csv(clean_data[["x", "y", "z"]])))
    with pytest.raises(LogitstatError, match=message):
        Logit(formula, data).fit()


class TestArrayForm:
    def test_constant_column_is_the_intercept(self, clean_data):
        X = np.column_stack([clean_data.x, np.full(200, 2.0), clean_data.z])
        result, expected = Logit(clean_data.y.to_numpy(), X).fit(), Logit("y ~ x + z", clean_data).fit()
        assert list(result.params.index) == ["x1", "const", "x2"]
        np.testing.assert_allclose(result.params, expected.params.iloc[[1, 0, 2]] * [1, 0.5, 1])
        assert (result.df_model, result.llnull) == pytest.approx((2, expected.llnull))
        assert list(result.odds_ratios().index) == ["x1", "x2"]
        np.testing.assert_allclose(result.predict(X), expected.predict())

    def test_frame_columns_are_matched_by_name(self, clean_data):
        X = clean_data[["x"]].assign(b=clean_data.z > 0)
        result = Logit(clean_data.y, X).fit()
        assert list(result.params.index) == ["x", "b"]
        assert "no intercept" in str(result.summary())
        np.testing.assert_allclose(result.predict(X[["b", "x"]]), result.predict(X.to_numpy(dtype=float)))
        assert result.evaluate(X, y=clean_data.y).auc == result.evaluate().auc

    @pytest.mark.parametrize("create_series", [pd.Series, pl.Series, pa.array, pa.chunked_array])
    def test_series_is_one_column(self, clean_data, create_series):
        values = clean_data.x.to_numpy()
        X = create_series([values] if create_series is pa.chunked_array else values)
        expected = Logit("y ~ 0 + x", clean_data).fit().predict()
        np.testing.assert_allclose(Logit(clean_data.y, X).fit().predict(X), expected)

    @pytest.mark.parametrize("order", ["C", "F"])
    @pytest.mark.parametrize("row_count", [200, 150_000])
    def test_prediction_checks_and_preserves_the_array(self, clean_data, order, row_count):
        X = np.asarray(np.resize(clean_data[["x", "z", "age"]], (row_count, 3)), order=order)
        result = Logit(np.resize(clean_data.y, row_count), X).fit()
        X[3, 1] = np.nan
        original = X.copy()
        np.testing.assert_allclose(result.predict(X, which="linear"), X @ result.params.to_numpy())
        np.testing.assert_array_equal(X, original)
        X[5, 0] = np.inf
        with pytest.raises(DataError, match="x1 is infinite"):
            result.predict(X)

    def test_text_column_raises(self, clean_data):
        with pytest.raises(DataError, match="grp"):
            Logit(clean_data.y, clean_data[["x", "grp"]])

    def test_length_mismatch_raises(self, clean_data):
        with pytest.raises(DataError, match="199 values"):
            Logit(clean_data.y.to_numpy()[1:], clean_data[["x"]].to_numpy())

    def test_constant_column_is_never_aliased(self, clean_data):
        with pytest.warns(CollinearityWarning):
            result = Logit(clean_data.y, pd.get_dummies(clean_data.grp).assign(const=1)).fit()
        assert result.aliased == ["west"]
