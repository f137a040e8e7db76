"""Detection of missing-value codes, such as -999, that the model treats as measurements."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from logitstat.diagnostics.check_result import MAX_LISTED_NAMES, CheckResult, make_threshold_result
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor
from logitstat.frames.frame import Frame
from logitstat.utils.formatting import format_count
from logitstat.utils.typing import Array

# Magnitudes that surveys and instruments use: 7 to 9, 96 to 99, 9998, 99.9, 888, 7777 and so on.
CODE_PATTERN = re.compile(r"[789]|9+[6-9]|999+[0-5]|9+\.9+|66+|77+|88+|1111+")
# The limits of integer types, which remain where a missing value was cast to an integer.
INTEGER_LIMITS = frozenset(
    float(2**bits - offset) for bits in (7, 8, 15, 16, 31, 32, 63) for offset in (0, 1)
)
NUMBER_LITERAL = re.compile(r"(?<![\w.])\d[\d_]*\.?\d*(?:[eE][+-]?\d+)?")

# A gap is the distance to the nearest other value, in multiples of the range of the regular values.
MIN_CODE_GAP = 0.5  # a code of several digits is rarely the extreme of a column by chance
MIN_DIGIT_GAP = 3.0  # a single digit often is: 9 is a plausible maximum of a count
MIN_REPEATED_GAP = 10.0  # for any repeated value; the tail of a skewed amount has no ties
MIN_OUTLIER_GAP = 1000.0  # for any value
MIN_DISTINCT_COUNT = 10  # with fewer regular values, -1 or a distant value can be part of a scale


class Sentinel(NamedTuple):
    column_name: str
    value: float
    row_count: int
    regular_range: tuple[float, float]


def check_sentinel_values(design: Design, frame: Frame) -> CheckResult:
    sentinels = list(_find_model_sentinels(design, frame))
    descriptions = [_describe_sentinel(sentinel) for sentinel in sentinels[:MAX_LISTED_NAMES]]
    # Every column is named, since each one needs a correction.
    descriptions += [
        f"{sentinel.column_name} = {_format_number(sentinel.value)}"
        for sentinel in sentinels[MAX_LISTED_NAMES:]
    ]
    return make_threshold_result(
        "Sentinel values",
        len(sentinels),
        bool(sentinels),
        warning=f"Possible missing-value codes are used as numbers: {'; '.join(descriptions)}.",
        names=[sentinel.column_name for sentinel in sentinels],
        advice="Replace each code with NaN, or add an indicator term for it.",
        otherwise="No numeric column has an isolated value that resembles a missing-value code.",
    )


def find_sentinels(column_name: str, values: Array) -> list[Sentinel]:
    """Return the codes at either extreme of `values`, `(row_count,)`, that are isolated from the rest."""
    distinct_values, counts = np.unique(values[np.isfinite(values)].astype(float), return_counts=True)
    if len(distinct_values) < 2:
        return []
    lower_count, upper_count = (
        _count_candidates(sorted_values) for sorted_values in (distinct_values, distinct_values[::-1])
    )
    if lower_count + upper_count >= len(distinct_values):  # the value nearest to 0 is always regular
        lower_count = int(np.abs(distinct_values).argmin())
        upper_count = len(distinct_values) - 1 - lower_count
    regular_values = distinct_values[lower_count : len(distinct_values) - upper_count]
    lower_count = _count_isolated(distinct_values, counts, lower_count, regular_values)
    upper_count = _count_isolated(distinct_values[::-1], counts[::-1], upper_count, regular_values)
    stop = len(distinct_values) - upper_count
    regular_range = float(distinct_values[lower_count]), float(distinct_values[stop - 1])
    return [
        Sentinel(column_name, float(distinct_values[index]), int(counts[index]), regular_range)
        for index in (*range(lower_count), *range(stop, len(distinct_values)))
    ]


def _find_model_sentinels(design: Design, frame: Frame) -> Iterator[Sentinel]:
    """Search the source columns, since an expression such as `np.log(x)` or `x > 50` conceals a code."""
    factors_by_column = {
        name: factors
        for name, factors in design.variables.items()
        if not all(_is_level_column(design, factor) for factor in factors)
    }
    for role, factor in design.roles.items():
        is_class_label = role == "outcome" and factor.info.is_bare_column and design.outcome.labels
        if role in ("outcome", "offset") and not is_class_label:
            for name in factor.info.columns:
                factors_by_column[name] = [*factors_by_column.get(name, []), factor]
    for name, factors in factors_by_column.items():
        column = frame.get_column(name)
        if column.kind != "number" or column.values.ndim > 1:
            continue
        # A formula that names the value, as `I(x == 999)` does, already treats it separately.
        literals = {float(text) for factor in factors for text in NUMBER_LITERAL.findall(factor.name)}
        for sentinel in find_sentinels(name, column.values):
            if not (abs(sentinel.value) in literals and _has_comparison(factors)):
                yield sentinel


def _has_comparison(factors: list[Factor]) -> bool:
    return any(re.search(r"[=!]=|[<>]|isin|replace|special_values", factor.name) for factor in factors)


def _is_level_column(design: Design, factor: Factor) -> bool:
    """Return whether each value of the column is a level, so that a code has its own coefficient."""
    return factor.info.is_bare_column and design.codings[factor.name].levels is not None


def _is_code(value: float) -> bool:
    return (
        value == -1
        or abs(value) in INTEGER_LIMITS
        or bool(CODE_PATTERN.fullmatch(_format_number(abs(value))))
    )


def _count_candidates(sorted_values: Array) -> int:
    """Count the leading codes. In a long column, the extreme value is always a candidate."""
    return max(
        sum(1 for _ in takewhile(_is_code, sorted_values)), int(len(sorted_values) > MIN_DISTINCT_COUNT + 1)
    )


def _count_isolated(sorted_values: Array, counts: Array, candidate_count: int, regular_values: Array) -> int:
    """Return how many of the first `candidate_count` values a gap separates from the rest."""
    regular_range = np.ptp(regular_values)
    for index in reversed(range(candidate_count)):
        value, neighbor = sorted_values[index], sorted_values[index + 1]
        gap = abs(value - neighbor) / (regular_range or max(abs(neighbor), 1.0))
        is_only_negative = value < 0 <= neighbor
        is_spike = counts[index] > counts[index + 1]
        if not _is_code(value):
            is_isolated = gap >= (MIN_REPEATED_GAP if counts[index] > 1 else MIN_OUTLIER_GAP)
        elif value == -1:
            is_isolated = (
                is_only_negative and len(regular_values) >= MIN_DISTINCT_COUNT and (is_spike or neighbor > 1)
            )
        elif abs(value) < 10:
            is_isolated = regular_range > 0 and (is_only_negative or gap > MIN_DIGIT_GAP)
        else:
            is_isolated = is_only_negative or gap >= MIN_CODE_GAP
        if is_isolated:
            return index + 1
    return 0


def _describe_sentinel(sentinel: Sentinel) -> str:
    lower, upper = map(_format_number, sentinel.regular_range)
    return (
        f"{sentinel.column_name} = {_format_number(sentinel.value)} in "
        f"{format_count(sentinel.row_count, 'row')} (other values: {lower} to {upper})"
    )


def _format_number(value: float) -> str:
    """Write an integer exactly as it is typed, and any other number within single precision."""
    return f"{value:z.0f}" if value.is_integer() and abs(value) <= max(INTEGER_LIMITS) else f"{value:.7g}"
