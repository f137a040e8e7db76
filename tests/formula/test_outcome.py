"""The choice of the event, and the validation of counts."""

import numpy as np
import pandas as pd
import pytest

import logitstat as ls
from logitstat.formula.outcome import Outcome, learn_outcome


@pytest.mark.parametrize("labels", [["Case", "Control"], ["1. Yes", "2. No"], ["well", "ill"], [1, 2]])
def test_category_order_does_not_select_the_event(clean_data, labels):
    data = clean_data.assign(status=pd.Categorical.from_codes(1 - clean_data.y, labels, ordered=True))
    for operation in (
        lambda: ls.Logit("status ~ x", data),
        lambda: ls.Probit("status ~ x", data),
        lambda: ls.ConditionalLogit("status ~ x", data, groups="cl"),
        lambda: ls.Logit(data.status, data[["x"]]),
        lambda: ls.evaluate(data.status, np.full(len(data), 0.5)),
    ):
        with pytest.raises(ls.DataError, match=f"event={labels[0]!r} or event={labels[1]!r}"):
            operation()
    result = ls.Logit("status ~ x", data, event=labels[0]).fit()
    np.testing.assert_allclose(result.params, ls.Logit("y ~ x", data).fit().params)


@pytest.mark.parametrize("labels", [["Yes", "No"], [1, 0], [True, False]])
def test_conventional_labels_select_the_event_in_any_category_order(clean_data, labels):
    data = clean_data.assign(status=pd.Categorical.from_codes(1 - clean_data.y, labels, ordered=True))
    np.testing.assert_allclose(
        ls.Logit("status ~ x", data).fit().params, ls.Logit("y ~ x", data).fit().params
    )


@pytest.mark.parametrize("value", [-1.0, 2.5, 1e-13, np.inf])
def test_invalid_count_raises_in_fit_and_evaluate(clean_data, value):
    data = clean_data.assign(o=clean_data.o.astype(float).mask(clean_data.index == 7, value))
    with pytest.raises(ls.DataError, match=r"\bo (must contain non-negative integer counts|is infinite)"):
        ls.Poisson("o ~ x", data)
    with pytest.raises(ls.DataError, match="o must contain non-negative integer counts"):
        ls.Poisson("o ~ x", clean_data).fit().evaluate(data)


def test_count_with_rounding_error_is_accepted(clean_data):
    data = clean_data.assign(rate=clean_data.age / 100)
    assert (data.rate * 100 != data.age).any()
    np.testing.assert_allclose(
        ls.Poisson("I(rate * 100) ~ x", data).fit().params, ls.Poisson("age ~ x", data).fit().params, 1e-12
    )


def test_count_stored_as_text_raises(clean_data):
    with pytest.raises(ls.DataError, match=r"o is not numeric.*pd\.to_numeric"):
        ls.Poisson("o ~ x", clean_data.astype({"o": str}))


def test_outcome_of_the_full_data_fixes_the_kind_on_a_subset():
    counts, outcome = {0: 5, 1: 3}, Outcome("y", "count")
    assert learn_outcome("y", "count", counts, False, False, None).kind == "binary"
    assert learn_outcome("y", "count", counts, False, False, outcome) == outcome
