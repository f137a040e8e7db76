"""Names that a formula takes from the calling code."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import logitstat as ls

HELPER_MODULE = """
import numpy as np
def log(values):
    return np.log10(values)
threshold = 40
vector = np.linspace(1, 2, 200)
"""


@pytest.fixture
def run_script(tmp_path, monkeypatch, clean_data):
    """Return a function that runs module-level code, where `lazy import` is allowed, and gives its result."""
    (tmp_path / "formula_helpers.py").write_text(HELPER_MODULE)
    monkeypatch.syspath_prepend(tmp_path)

    def run_source(source):
        namespace = {"__name__": "script", "ls": ls, "data": clean_data}
        exec(source, namespace)
        return namespace["result"]

    yield run_source
    sys.modules.pop("formula_helpers", None)


@pytest.mark.parametrize(
    ("statement", "term", "equivalent_term"),
    [
        ("lazy from formula_helpers import log", "log(age)", "np.log10(age)"),
        ("lazy from formula_helpers import log as decimal_log", "decimal_log(age)", "np.log10(age)"),
        ("lazy from formula_helpers import log", "age.apply(log)", "np.log10(age)"),
        ("lazy import formula_helpers", "formula_helpers.log(age)", "np.log10(age)"),
        ("lazy from formula_helpers import threshold", "I(age > threshold)", "I(age > 40)"),
        ("lazy from formula_helpers import vector", "center(vector)", "center(row_value)"),
        ("lazy from patsy import bs", "bs(age, df=4)", "bs(age, df=4)"),
        ("lazy import numpy", "numpy.sqrt(age)", "np.sqrt(age)"),
        ("lazy import absent_module", "age", "age"),
    ],
)
@pytest.mark.parametrize("keywords", ["", ", variables=globals()"])
def test_lazy_import_is_resolved(run_script, clean_data, statement, term, equivalent_term, keywords):
    result = run_script(f"{statement}\nresult = ls.Logit('y ~ {term}', data{keywords}).fit()")
    expected = ls.Logit(f"y ~ {equivalent_term}", clean_data.assign(row_value=np.linspace(1, 2, 200))).fit()
    np.testing.assert_allclose(result.params, expected.params)


def test_failing_lazy_import_raises_formula_error(run_script):
    with pytest.raises(ls.FormulaError, match=r"log\(age\).*absent_module"):
        run_script("lazy from absent_module import log\nresult = ls.Logit('y ~ log(age)', data)")


def test_later_changes_to_variables_have_no_effect(clean_data):
    knots, regions = [-1.0, 1.0], {"east": "e", "west": "w", "north": "w"}
    extra = clean_data.age.to_numpy(float)
    result = ls.Logit("y ~ bs(z, knots=knots) + grp.map(regions)", clean_data).fit()
    model = ls.Logit("y ~ x + np.log(extra)", clean_data)
    expected = result.predict(clean_data)
    knots[0], regions["north"], extra[:] = 0.0, "e", 1.0
    assert result.predict(clean_data).equals(expected)
    np.testing.assert_allclose(model.fit().params, ls.Logit("y ~ x + np.log(age)", clean_data).fit().params)


def test_vector_variable_is_required_in_new_data(clean_data):
    result = ls.Logit("y ~ np.log(extra)", clean_data, variables={"extra": clean_data.age.to_numpy()}).fit()
    with pytest.raises(ls.DataError, match="no column 'extra'"):
        result.predict(clean_data)


@pytest.mark.parametrize("convert", [pd.array, pd.Index, pd.Categorical, pl.Series, np.array, list])
def test_vector_variable_of_any_array_type_is_a_column(clean_data, convert):
    result = ls.Logit("y ~ region", clean_data, variables={"region": convert(clean_data.grp.tolist())}).fit()
    np.testing.assert_allclose(result.params, ls.Logit("y ~ grp", clean_data).fit().params)


@pytest.mark.parametrize("convert", [lambda dates: dates.to_numpy("datetime64[ns]"), pd.array, pd.Index])
def test_date_constants_match_rows_and_are_saved(clean_data, convert, tmp_path):
    data = clean_data.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(clean_data.index % 7, "D"))
    result = ls.Logit("y ~ day.isin(holidays)", data, variables={"holidays": convert(data.day[:2])}).fit()
    expected = ls.Logit("y ~ is_holiday", data.assign(is_holiday=data.index % 7 < 2)).fit()
    np.testing.assert_allclose(result.params, expected.params)
    result.save(tmp_path / "model.json")
    np.testing.assert_allclose(ls.load(tmp_path / "model.json").predict(data), expected.predict())


def test_user_function_overrides_a_transform_name(clean_data):
    result = ls.Logit("y ~ ns(age)", clean_data, variables={"ns": lambda values: 1e3 * values}).fit()
    np.testing.assert_allclose(result.params, ls.Logit("y ~ I(1e3 * age)", clean_data).fit().params)
