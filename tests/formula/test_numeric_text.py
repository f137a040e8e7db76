"""The advice for numbers stored as text: each test runs the code that the message shows."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import logitstat as ls
from logitstat.frames.numeric_text import describe_numeric_text


def run_conversions(message, values):
    results = []
    for code in re.findall(r"df\['amount'\] = .*?'coerce'\)", message):
        data = pd.DataFrame({"amount": values})
        exec(code, {"df": data, "pd": pd})
        results.append(data.amount.tolist())
    return results


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.200", "12.500", "1.234.567"], [[1200, 12500, 1234567]]),
        (["1.200", "12.500", "950"], [[1.2, 12.5, 950], [1200, 12500, 950]]),
        (["1,200", "12,500"], [[1200, 12500], [1.2, 12.5]]),
        (["1.200", "0.500"], [[1.2, 0.5]]),
        (["1.200", "1234.500"], [[1.2, 1234.5]]),
        (["1.200,5 €", "-3,25 €"], [[1200.5, -3.25]]),
        (["$1,200.50", "($7.25)"], [[1200.5, -7.25]]),
        (["12,34,567", "1,200"], [[1234567, 1200]]),
        (["1'200.5", "7-", "−3"], [[1200.5, -7, -3]]),
        (["1\u202f200,5", "12"], [[1200.5, 12]]),
        ([1200, "1,300.5", 2.5], [[1200, 1300.5, 2.5]]),
        (["1.5", "2,5"], []),
        (["1,2,3", "45"], []),
    ],
)
def test_advice_gives_every_consistent_interpretation(texts, expected):
    assert run_conversions(describe_numeric_text("amount", texts), texts) == expected


def test_ambiguous_advice_shows_an_example_of_each_interpretation():
    message = describe_numeric_text("amount", ["1.200", "12.500"])
    assert "'1.200' becomes 1.2)" in message and "'1.200' becomes 1200)" in message


def test_advice_lists_the_values_that_become_nan():
    assert "become NaN: 'n/a', '89 or older'." in describe_numeric_text("amount", ["7", "n/a", "89 or older"])


def test_advice_reports_loss_of_digits():
    assert "can be lost" in describe_numeric_text("amount", ["123456789012345678", "n/a"])


def test_last_value_can_determine_the_separator():
    texts = [f"{value:,}".replace(",", ".") for value in [*range(1000, 6000), 1_234_567]]
    with pytest.raises(ls.DataError, match="stored as text") as caught:
        ls.Logit("y ~ amount", {"amount": texts[1:], "y": np.arange(5000) % 2})
    assert run_conversions(str(caught.value), texts) == [[*range(1000, 6000), 1_234_567]]


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=8),
    st.integers(0, 4),
    st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", "."), ("", "."), ("", ",")]),
    st.sampled_from(["{}", "${}", "{} €", "{}%"]),
)
def test_true_values_are_among_the_interpretations(integers, decimal_count, marks, template):
    numbers = [integer / 10**decimal_count for integer in integers]
    table = str.maketrans(dict(zip(",.", marks, strict=True)))
    texts = [template.format(f"{number:,.{decimal_count}f}".translate(table)) for number in numbers]
    assert pytest.approx(numbers, rel=1e-14) in run_conversions(describe_numeric_text("amount", texts), texts)
