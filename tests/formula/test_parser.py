"""Formula syntax, column names and syntax errors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logitstat import OLS, FormulaError, Logit, LogitstatError

COLUMN_NAMES = [
    *("FICO.Score", "Loan Amount", "class", "C", "I", "2nd [cm]", "größe", "आयु", "a-b", "df", "np", "in"),
    *("7", "it's", "ns", "self"),
]
FORMULA_FRAGMENTS = [
    *"xyzg~~++-*/:^()()[]`'\"., 012=\\#{}\n",
    *("**", "C(", "I(", "Q(", "np.", "bs(", "ns(", "rcs(", "log(", "poly(", "df=", "y ~ ", "lambda "),
]


@pytest.mark.parametrize("name", COLUMN_NAMES)
def test_any_column_name_can_be_a_factor(clean_data, name):
    quoted = name if name.replace(".", "").isidentifier() else f"`{name}`"
    formula = "y ~ {0} + C(grp) + I({0} ** 2) + bs(np.exp(z), df=4)"
    data = clean_data.rename(columns={"x": name})
    result = Logit(formula.format(quoted), data, variables={"C": "not a function", "df": data}).fit()
    np.testing.assert_allclose(result.params, Logit(formula.format("x"), clean_data).fit().params)
    assert name in result.params.index


def test_dot_excludes_the_outcome_and_keyword_columns(clean_data):
    data = clean_data[["y", "x", "z", "w", "off", "cl"]].assign(id=[f"p{index}" for index in range(200)])
    assert Logit("y ~ . - id", data, freq_weights="w", offset="off").exog_names == [
        "Intercept",
        "x",
        "z",
        "cl",
    ]
    clustered = Logit("y ~ . - cl - w - off", data).fit(cov_type="cluster", cov_kwds={"groups": "id"})
    assert list(clustered.params.index) == clustered.model.exog_names == ["Intercept", "x", "z"]
    assert Logit("I(y > 0) ~ .**2", data[["y", "x", "z"]]).exog_names == ["Intercept", "x", "z", "x:z"]
    with pytest.raises(FormulaError, match="Did you mean id"):
        Logit("y ~ . - ID", data)


def test_thousand_terms_stay_within_recursion_limit():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(1100, 1001))).add_prefix("v")
    result = OLS("v0 ~ " + " + ".join(data.columns[1:]) + " - 1", data).fit()
    np.testing.assert_allclose(result.params, np.linalg.lstsq(data.iloc[:, 1:], data.v0)[0], atol=1e-10)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ FICO", "Did you mean fico"),
        ("y ~ np.log(fcio)", "Did you mean fico"),
        ("y ~ Loan.Term", "Did you mean `loan term`"),
        ("y ~ x + loan term", "`loan term`"),
        ("y ~ np.log(loan term)", "`loan term`"),
        ("y ~ x-z", "`x-z`"),
        ("y ~ factor(grp)", r"C\(x\)"),
        ("y ~ as.factor(grp)", r"C\(x\)"),
        ("y ~ s(age, 3)", r"ns\(x"),
        ("y ~ ns(age, 3, Boundary.knots=[20, 70])", "lower_bound="),
        ("y ~ I(age^2)", r"I\(age\*\*2\)"),
        ("y ~ age + age**2", r"I\(age\*\*2\)"),
        ("y ~ age + age^2", r"I\(age\*\*2\)"),
        ("y ~ age + age*age", r"I\(age\*\*2\)"),
        ("y ~ x + 1 | cl", "own parentheses"),
        ("y ~ 2 * x", "inside I"),
        ("y ~ I(x > 0 and z > 0)", "with &"),
        ("y + o ~ x", "one outcome"),
        ("x + z", "outcome ~"),
        ("y ~ (x + z", "bracket"),
        ("y ~ x +", "missing"),
        ("y ~ type", "no column 'type'"),
        ("y ~ C(grp, 'west')", "Treatment"),
        ("y ~ " + "(" * 31 + "x" + ")" * 31, "limit of 30"),
        ("y ~ " + "x + " * 60_000, "limit of 200,000"),
        ("y ~ " + "*".join(f"I(x + {index})" for index in range(30)), "limit of 5,000"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_formula_error_shows_the_correction(clean_data, formula, message):
    with pytest.raises(FormulaError, match=message):
        Logit(formula, clean_data.assign(**{"loan term": 36, "x-z": 1}))


@settings(max_examples=600)
@given(
    st.text(max_size=30) | st.lists(st.sampled_from(FORMULA_FRAGMENTS), max_size=12).map("".join),
    st.sampled_from(["", "y ~ "]),
)
def test_arbitrary_text_raises_only_library_errors(text, prefix):
    data = {"y": [0, 1, 0, 1, 1], "x": [1.0, 2, 3, 4, 2], "z": [1, 0, 0, 2, 5], "g": list("abbab")}
    try:
        names = Logit(prefix + text, data).exog_names
    except LogitstatError as error:
        names = [str(error)]
    assert names and all(names)
