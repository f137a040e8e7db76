"""Expressions on missing values, on integers and across rows."""

import numpy as np
import pandas as pd
import pytest

from logitstat import DataError, Logit


def subtract_mean(values):
    return values - values.mean()


def cap_at_quantile(values):
    return np.minimum(values, np.quantile(values, 0.98))


def compute_square(values):
    return values**2


@pytest.mark.parametrize(
    "term",
    [
        "center(x)",
        "standardize(x)",
        "bs(x, df=5)",
        "cr(x, df=4)",
        "ns(x, 3)",
        "rcs(x, 4)",
        "poly(x, 2)",
        "I(x > 2)",
    ],
)
def test_missing_value_drops_only_its_row(clean_data, term):
    data = clean_data.assign(
        x=clean_data.x.mask(clean_data.index == 3) * 3, y=clean_data.y.mask(clean_data.index == 5)
    )
    result = Logit(f"y ~ {term}", data).fit()
    assert (result.nobs, result.aliased) == (198, [])
    np.testing.assert_allclose(result.params, Logit(f"y ~ {term}", data.dropna()).fit().params)
    np.testing.assert_allclose(result.predict(data.iloc[10:13]), result.predict().loc[10:12])


@pytest.mark.parametrize(
    "term", ["x.isna()", "np.isnan(x)", "x.fillna(0)", "np.where(x.isna(), 0, x)", "center(x.fillna(z))"]
)
def test_missing_aware_expression_keeps_every_row(clean_data, term):
    data = clean_data.assign(x=clean_data.x.mask(clean_data.index % 10 == 3))
    result = Logit(f"y ~ {term}", data).fit()
    assert result.nobs == 200
    assert result.predict(data).notna().all()


def test_integer_powers_do_not_overflow(clean_data):
    data = clean_data.assign(small=(clean_data.age // 3).astype("int8"), large=clean_data.age * 10**9)
    expected = Logit("y ~ I(small**2)", data.astype({"small": float})).fit()
    np.testing.assert_allclose(Logit("y ~ I(small**2)", data).fit().params, expected.params)
    expected = Logit("y ~ I(age**2)", data).fit()
    np.testing.assert_allclose(Logit("y ~ compute_square(large)", data).fit().llf, expected.llf)
    assert Logit("y ~ C(age // 40)", data).exog_names[1] == "C(age // 40)[T.1]"


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "pd.qcut(x, 3)",
        "x.rank()",
        "subtract_mean(x)",
        "cap_at_quantile(x)",
        "I(x > x.iloc[0])",
    ],
)
def test_expression_across_rows_fits_but_rejects_other_rows(clean_data, term, tmp_path):
    model = Logit(f"y ~ {term} + z", clean_data)
    result = model.fit()
    np.testing.assert_allclose(result.predict().mean(), clean_data.y.mean())
    # The effect is that of the term, because changing x in one row would change the term in others.
    values = eval(term, globals() | {"x": clean_data.x, "I": pd.Series})
    expected = Logit("y ~ values + z", clean_data.assign(values=values)).fit().marginal_effects()
    np.testing.assert_allclose(result.marginal_effects().estimate, expected.estimate, rtol=1e-6)
    for operation in (
        lambda: result.predict(clean_data),
        model.cross_validate,
        lambda: result.save(tmp_path / "model.json"),
    ):
        with pytest.raises(DataError, match=r"center\(x\)"):
            operation()
