"""Formatting of estimates with their intervals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from logitstat.utils.formatting import format_journal_difference, format_journal_ratio, format_ratio


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((5.091, 0.9806, 26.43), ("5.09", "0.98 to 26.4")),
        ((1.024, 0.9981, 1.051), ("1.02", "0.998 to 1.05")),
        ((2.1, 1.0004, 4.4), ("2.10", "1.0004 to 4.40")),
        ((0.0803, 0.0534, 0.1205), ("0.080", "0.053 to 0.12")),
        ((np.inf, np.nan, np.nan), ("inf", "")),
    ],
)
def test_journal_ratio_digits(values, expected):
    assert format_journal_ratio(*values) == expected


@pytest.mark.parametrize(
    ("formatter", "null_value"),
    [(format_ratio, 1), (format_journal_ratio, 1), (format_journal_difference, 0)],
)
@given(st.lists(st.floats(1e-9, 0.99) | st.floats(-0.99, -1e-9), min_size=3, max_size=3))
def test_printed_value_is_on_the_correct_side_of_the_null(formatter, null_value, distances):
    estimate, interval = formatter(*(null_value + distance for distance in distances))
    printed = np.array([estimate, *interval.split(" to ")], dtype=float)
    assert np.sign(printed - null_value).tolist() == np.sign(distances).tolist()
