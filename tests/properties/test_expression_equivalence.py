"""A model with an expression equals the model with that column computed beforehand by pandas."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logitstat import Logit
from logitstat.formula.cut_table import build_bin_table

ROW_COUNT = 240
GRADES = ["low", "mid", "high"]
LONG_INTEGERS = [10**17 + index for index in range(4)]
TIMES = pd.date_range("2021-03-13 01:00", periods=5, freq="11h", tz="America/Chicago")

# Each case has the distinct values of `v`, its dtypes, and expressions that are Boolean or categorical.
CASES = [
    (
        [0.1, 0.2, 0.3, 0.7],
        ["float32", "float64", "Float32", "float32[pyarrow]"],
        ["I(v > 0.2)", "I(v <= 0.3)", "I(v * 10 > 2)", "pd.cut(v, [0, 0.2, 0.5, 1])", "v.between(0.2, 0.3)"],
    ),
    (
        [3, 20, 50, 100],
        ["int8", "uint8", "int64", "Int16", "float32"],
        ["I(v >= 50)", "v.isin([3, 50])", "pd.cut(v, [3, 50, 101], right=False)", "I(v % 2 == 0)"],
    ),
    (LONG_INTEGERS, ["int64", "Int64", "uint64"], ["I(v % 2 == 0)", f"I(v > {LONG_INTEGERS[1]})"]),
    (GRADES, [pd.CategoricalDtype(GRADES, ordered=True)], ["I(v >= 'mid')", "I(v.cat.codes == 2)"]),
    (
        GRADES,
        ["str", "object", "string[python]", "category"],
        ["I(v == 'mid')", "v.isin(['low', 'high'])", "v.str.contains('i')"],
    ),
    (list(TIMES), [TIMES.dtype], ["I(v.dt.hour >= 12)", "I(v.dt.day == 13)"]),
]
CONVERTERS = {"pandas": lambda data: data, "polars": pl.from_pandas, "arrow": pa.table, "dict": dict}
NEW_DATA_CONVERTERS = {**CONVERTERS, "lists": lambda data: data.to_dict("list")}


@st.composite
def draw_case(draw):
    values, dtypes, expressions = draw(st.sampled_from(CASES))
    dtype, expression = draw(st.sampled_from(dtypes)), draw(st.sampled_from(expressions))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    v = pd.Series(values, dtype=dtype).take(rng.integers(0, len(values), ROW_COUNT)).reset_index(drop=True)
    operand = v.astype("float32") if dtype == "float32[pyarrow]" else v  # Arrow alone compares in float64
    column = eval(expression, {"v": operand, "pd": pd, "I": lambda value: value})
    data = pd.DataFrame({"v": v, "computed": column, "x": rng.normal(size=ROW_COUNT)})
    data["y"] = rng.random(ROW_COUNT) < 0.5 + 0.2 * np.tanh(data.x)
    return data, expression


def convert_frame(data, library):
    if library == "polars" and isinstance(data.v.dtype, pd.CategoricalDtype) and data.v.dtype.ordered:
        return pl.from_pandas(data).cast({"v": pl.Enum(GRADES)})
    return NEW_DATA_CONVERTERS[library](data)


def extract_table_numbers(result):
    """Return the event counts and the odds ratios with their intervals, without the labels."""
    text = result.odds_ratio_table().as_text()
    return sorted(re.findall(r"\d+ ?/ ?\d+|[\d.]+ \([\d.]+ to [\d.]+\)", text))


@settings(max_examples=80)
@given(draw_case(), st.sampled_from(list(CONVERTERS)), st.sampled_from(list(NEW_DATA_CONVERTERS)))
def test_expression_equals_precomputed_column(case, training_library, new_library):
    data, expression = case
    source = data.drop(columns="computed")
    result = Logit(f"y ~ {expression} + x", convert_frame(source, training_library)).fit()
    expected = Logit("y ~ computed + x", data).fit()

    np.testing.assert_allclose([result.params, result.bse], [expected.params, expected.bse], rtol=1e-9)
    for rows in (slice(0, 1), slice(5, 25)):
        predictions = result.predict(convert_frame(source[rows], new_library))
        np.testing.assert_allclose(predictions, expected.predict(data[rows]), rtol=1e-9)
    effects, expected_effects = (
        fit.marginal_effects()[["estimate", "std_error"]] for fit in (result, expected)
    )
    np.testing.assert_allclose(effects, expected_effects, rtol=1e-6)
    assert extract_table_numbers(result) == extract_table_numbers(expected) != []


@settings(max_examples=30)
@given(
    st.sampled_from(["float32", "float64", "int8", "Int64"]),
    st.sampled_from(["np.log(v)", "I(v**2)", "I(v / 7)", "np.sqrt(v + 1)"]),
    st.sampled_from(list(CONVERTERS)),
    st.integers(0, 1000),
)
def test_arithmetic_equals_precomputed_column(dtype, expression, library, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"v": rng.integers(1, 120, ROW_COUNT), "y": rng.random(ROW_COUNT) < 0.4}).astype(
        {"v": dtype}
    )
    v = data.v if dtype == "float32" else data.v.astype(float)  # integers enter arithmetic as float64
    computed = data.assign(computed=eval(expression, {"v": v, "np": np, "I": lambda value: value}))
    result, expected = (
        Logit(f"y ~ {expression}", convert_frame(data, library)).fit(),
        Logit("y ~ computed", computed).fit(),
    )
    np.testing.assert_allclose(result.params, expected.params, rtol=1e-9)
    np.testing.assert_allclose(result.predict({"v": data.v.tolist()}), expected.predict(), rtol=1e-9)


@given(
    st.lists(st.sampled_from([-np.inf, -2, 0, 0.1, 0.2, 1, 7.5, np.inf]), min_size=2, unique=True).map(
        sorted
    ),
    st.booleans(),
    st.booleans(),
    st.sampled_from(["None", "False", "labels"]),
    st.sampled_from(["float32", "float64"]),
)
def test_bin_table_equals_pandas(edges, right, include_lowest, labels, dtype):
    labels = (
        repr(["a", "b", *"a" * 6][: len(edges) - 1]) + ", ordered=False" if labels == "labels" else labels
    )
    edge_text = repr(edges).replace("inf", "np.inf")
    code = f"pd.cut(Q('v'), {edge_text}, right={right}, include_lowest={include_lowest}, labels={labels})"
    values = np.array([*edges, -np.inf, np.inf, np.nan, -3, 0.05, 0.15, 5, 9], dtype=dtype)
    expected = eval(code, {"pd": pd, "np": np, "Q": lambda _: pd.Series(values)})
    actual = build_bin_table(code).look_up_values(values).to_series()
    assert (
        actual.astype(object).fillna("missing").tolist() == expected.astype(object).fillna("missing").tolist()
    )


@pytest.mark.parametrize("arguments", ["4", "[2, 1]", "[0, 1], labels=['a', 'b']", "F('edges')"])
def test_bin_table_requires_valid_literal_edges(arguments):
    assert build_bin_table(f"pd.cut(Q('v'), {arguments})") is None
