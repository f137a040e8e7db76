"""The check for missing-value codes that are used as numbers."""

import numpy as np
import pandas as pd
import pytest
from r_reference import DATA

import logitstat as ls
from logitstat.diagnostics.sentinels import find_sentinels

pytestmark = pytest.mark.filterwarnings("ignore::logitstat.SeparationWarning")


def insert_code(column, code):
    return column.mask(column.index % 50 == 3, code)


def get_check(model):
    return model.fit().diagnose().to_frame().loc["Sentinel values"]


@pytest.mark.parametrize("code", [-2147483648, -999, 9999, 999, 998, -99, 999.9, 32767, 8888, -1, -9, 123456])
def test_code_is_reported_with_its_column_and_row_count(code):
    check = get_check(ls.Logit("y ~ age + x", DATA.assign(age=insert_code(DATA.age.astype(float), code))))
    assert check.status == "warning"
    assert f"age = {code} in 4 rows" in check.verdict


@pytest.mark.parametrize(
    ("model_class", "formula", "keywords"),
    [
        (ls.Logit, "y ~ np.log(age)", {}),
        (ls.Logit, "y ~ I(age > 50)", {}),
        (ls.Logit, "y ~ ns(age, df=2) + x:grp", {}),
        (ls.Logit, "y ~ x", {"offset": "np.log(age)"}),
        (ls.Logit, "I(age > 50) ~ x", {}),
        (ls.Probit, "y ~ x:age", {}),
        (ls.Poisson, "age ~ x", {}),
        (ls.OLS, "age ~ x", {}),
        (ls.MNLogit, "o ~ age", {}),
        (ls.OrderedLogit, "o ~ age", {}),
        (ls.ConditionalLogit, "y ~ age", {"groups": "set"}),
    ],
)
def test_code_is_reported_for_each_model_and_inside_expressions(model_class, formula, keywords):
    assert get_check(model_class(formula, DATA, **keywords)).status == "ok"
    check = get_check(model_class(formula, DATA.assign(age=insert_code(DATA.age, 9999)), **keywords))
    assert "age = 9999" in check.verdict


@pytest.mark.parametrize("formula", ["y ~ w + I(w == 999)", "y ~ C(w)", "y ~ x"])
def test_code_that_the_formula_separates_or_omits_is_not_reported(formula):
    assert get_check(ls.Logit(formula, DATA.assign(w=insert_code(DATA.w, 999)))).status == "ok"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*range(18, 100), 997, 998, 999, -999], [-999, 997, 998, 999]),
        ([*range(0, 500_000, 1000), -999], [-999]),
        ([0, 1, 9], [9]),
        ([1, 2, 3, 4, 5, 99], [99]),
        (np.float32([*np.linspace(10, 40, 50), 999.9]), [np.float32(999.9)]),
        (range(18, 100), []),
        ([0, 1, 2, 3, 9], []),
        ([-1, 0, 1], []),
        ([7, 8, 9], []),
        ([-1, 1], []),
        ([36, 60], []),
        (np.random.default_rng(0).lognormal(0, 3, 1000), []),
    ],
)
def test_only_isolated_codes_are_sentinels(values, expected):
    assert [sentinel.value for sentinel in find_sentinels("x", np.asarray(values))] == expected


@pytest.mark.parametrize(
    ("file_name", "separator", "expected"),
    [
        ("bank-additional-full.csv", ";", [("pdays", 999)]),
        ("2019loans.csv", ",", []),
        ("caravan.csv", ",", []),
        ("rotterdam.csv", ",", []),
        ("winequality-red.csv", ";", []),
    ],
)
def test_real_data_has_only_its_documented_codes(real_data, file_name, separator, expected):
    data = pd.read_csv(real_data / file_name, sep=separator).select_dtypes("number")
    sentinels = [sentinel for name in data for sentinel in find_sentinels(name, data[name].to_numpy())]
    assert [(sentinel.column_name, sentinel.value) for sentinel in sentinels] == expected
