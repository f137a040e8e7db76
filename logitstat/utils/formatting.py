"""Number formatting for tables, sentences and messages."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

EMPTY_CELL = ""
POSITIONAL_EXPONENTS = range(-6, 9)  # other powers of ten are shorter in scientific notation
MAX_FIXED_MAGNITUDE = 1e12  # decimals of a larger statistic are rounding error
MAX_EXACT_DIGITS = 7  # a value with more digits was computed, not typed, so it is rounded
MAX_PERCENT_DECIMALS = 8
MIN_DISPLAYED_P_VALUE = 0.001  # the journal convention
MAX_DISPLAYED_P_VALUE = 0.999
ROUNDING_TOLERANCE = 1e-13  # a ratio this close to 1, or a difference to 0, is equal to it
MAX_ITEM_LENGTH = 200  # characters of one item in a list


def format_significant(value: float, digits: int = 4) -> str:
    """Format `value` with `digits` significant digits, so that a small value does not print as 0.000."""
    if math.isnan(value):
        return EMPTY_CELL
    if math.isinf(value):
        return "+inf" if value > 0 else "-inf"
    if value == 0:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}" if exponent in POSITIONAL_EXPONENTS else scientific


def format_value(value: float) -> str:
    """Format a step size or a data value, without trailing zeros or floating-point noise."""
    text = f"{value:z,.12g}"
    return (
        text if sum(map(str.isdigit, text.strip("-0.,"))) <= MAX_EXACT_DIGITS else format_significant(value)
    )


def format_fixed(value: float, decimals: int = 2) -> str:
    """Format a test statistic or a deviance."""
    return f"{value:z.{decimals}f}" if abs(value) < MAX_FIXED_MAGNITUDE else format_significant(value)


def format_weighted_count(value: float) -> str:
    """Format a row count, which is fractional under some weights."""
    return f"{value:,.0f}" if float(value).is_integer() else f"{value:,.1f}"


def format_percent(proportion: float) -> str:
    """Format a proportion with enough decimals that only 0 prints as 0% and only 1 as 100%."""
    if math.isnan(proportion):
        return EMPTY_CELL
    distance = 100 * min(abs(proportion), abs(1 - proportion))
    decimals = min(_count_decimals(distance, 2), MAX_PERCENT_DECIMALS) if 0 < distance < 0.1 else 1
    return f"{100 * proportion:.{decimals}f}%"


def format_p_value(p_value: float) -> str:
    if math.isnan(p_value):
        return EMPTY_CELL
    if p_value > MAX_DISPLAYED_P_VALUE:
        return f">{MAX_DISPLAYED_P_VALUE}"
    return f"<{MIN_DISPLAYED_P_VALUE}" if p_value < MIN_DISPLAYED_P_VALUE else f"{p_value:.3f}"


def format_p_clause(p_value: float) -> str:
    if p_value > MAX_DISPLAYED_P_VALUE:
        return f"p > {MAX_DISPLAYED_P_VALUE}"
    return f"p < {MIN_DISPLAYED_P_VALUE}" if p_value < MIN_DISPLAYED_P_VALUE else f"p = {p_value:.3f}"


def format_confidence_level(alpha: float) -> str:
    """Return "95%" for `alpha=0.05`."""
    return f"{100 * (1 - alpha):.6g}%"


def format_ratio(estimate: float, lower: float, upper: float, digits: int = 4) -> tuple[str, str]:
    """Format a ratio and its interval with `digits` significant digits, or more where a value is near 1."""
    return _format_ratios((estimate, lower, upper), digits - 1, digits)


def format_journal_ratio(estimate: float, lower: float, upper: float, digits: int = 2) -> tuple[str, str]:
    """Format a ratio and its interval with `digits` decimals: more below 0.1 and near 1, fewer from 10."""
    return _format_ratios((estimate, lower, upper), digits, digits)


def _format_ratios(
    values: tuple[float, float, float], decimals: int, digits_below_one: int
) -> tuple[str, str]:
    distance = abs(values[0] - 1)
    is_near_one = ROUNDING_TOLERANCE < distance < 0.1
    shared_decimals = decimals
    if is_near_one and distance < 0.01 and not any(abs(value - 1) >= 0.1 for value in values):
        shared_decimals = max(decimals, _count_decimals(distance, 2))

    def format_one_ratio(value: float) -> str:
        if abs(value - 1) < (0.9 if is_near_one else 0.1):
            is_fixed = is_near_one or value >= 1
            return _format_beside_null(value, 1, shared_decimals if is_fixed else digits_below_one)
        return format_significant(value, digits_below_one if value < 1 else decimals + 1).lstrip("+")

    estimate, lower, upper = map(format_one_ratio, values)
    return estimate, format_interval(lower, upper)


def format_journal_difference(
    estimate: float, lower: float, upper: float, digits: int = 2
) -> tuple[str, str]:
    """Format a difference and its interval with `digits` decimals, or more where a value is near 0."""
    values = (estimate, lower, upper)
    magnitude = max((abs(value) for value in values if math.isfinite(value)), default=0)
    decimals = max(digits, _count_decimals(magnitude, 2)) if magnitude > ROUNDING_TOLERANCE else digits
    estimate_text, lower_text, upper_text = (_format_beside_null(value, 0, decimals) for value in values)
    return estimate_text, format_interval(lower_text, upper_text)


def _format_beside_null(value: float, null_value: float, decimals: int) -> str:
    """Format `value` with at least `decimals` decimals, and enough to distinguish it from `null_value`."""
    while abs(value - null_value) > ROUNDING_TOLERANCE and round(float(value), decimals) == null_value:
        decimals += 1
    return format_fixed(value, decimals)


def _count_decimals(magnitude: float, digits: int) -> int:
    """Return the number of decimals that shows `digits` significant digits of `magnitude`."""
    return digits - 1 - math.floor(math.log10(magnitude))


def format_interval(lower: str, upper: str) -> str:
    return f"{lower} to {upper}" if lower and upper else EMPTY_CELL


def format_with_interval(estimate: str, interval: str) -> str:
    return f"{estimate} ({interval})" if interval else estimate


def format_list(items: Iterable[object], max_count: int = 8, quote: bool = True) -> str:
    """Join the first `max_count` items with commas, followed by "..." if there are more."""
    leading_items = list(islice(items, max_count + 1))
    to_text = repr if quote else str
    texts = [to_text(to_python_scalar(item))[:MAX_ITEM_LENGTH] for item in leading_items[:max_count]]
    return ", ".join(texts + ["..."] * (len(leading_items) > max_count))


def format_words(words: Sequence[str]) -> str:
    """Return "a, b and c", or "a; b; and c" if a word contains a comma."""
    separator, conjunction = ("; ", "; and") if any(", " in word for word in words) else (", ", " and")
    return f"{separator.join(words[:-1])}{conjunction} {words[-1]}" if len(words) > 1 else words[0]


def format_count(count: float, noun: str, plural: str = "") -> str:
    """Return "1 row" or "2,500 rows"."""
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def to_python_scalar(value: Any) -> Any:
    """Convert a NumPy scalar to the Python type, whose repr has no type name."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
