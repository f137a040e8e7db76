"""The type that a source column had in the fit, and the conversion of new values to it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.frames.columns import (
    DATETIME64,
    FLOAT64,
    MAX_EXACT_INTEGER,
    Column,
    build_coded_column,
    read_column,
    read_numbers,
    to_level_key,
)
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array

_BOOLEAN_TEXT = frozendict({"false": 0, "true": 1})
_UTC_OFFSET = re.compile(r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)\s*$")
_DATEUTIL_ZONE = re.compile(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)")  # dateutil prints a zone as its file path
_ARROW_DATE = "date32"


@dataclass(frozen=True)
class ColumnType:
    """The training type of a source column.

    `dtype` names the dtype of numbers and dates. `levels` are the level keys of text or of a categorical,
    in order; they are None if the column accepts any text. `is_parsed` marks text that is only converted
    to numbers or dates, or tested for missing values, so that new data may be of any kind.
    """

    kind: Literal["number", "bool", "text", "category", "date"] = "number"
    dtype: str = "float64"
    levels: tuple[Any, ...] | None = None
    is_ordered: bool = False
    is_parsed: bool = False

    @property
    def accepts_any_text(self) -> bool:
        return self.kind in ("text", "category") and self.levels is None

    @cached_property
    def level_codes(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels or ())}


FLOAT64_TYPE = ColumnType()
_INT64_TYPE = ColumnType(dtype="int64")


def get_column_type(column: Column) -> ColumnType:
    """Return the type of a column, without its levels. Expressions treat all integer dtypes alike."""
    if column.kind == "number":
        if column.is_single_precision:
            return ColumnType(dtype=column.dtype.name)
        return _INT64_TYPE if column.is_integer else FLOAT64_TYPE
    if column.kind != "date":
        return ColumnType(column.kind, "", is_ordered=column.is_ordered)
    if column.levels.dtype != object:
        dtype_name = _DATEUTIL_ZONE.sub(r"\1", str(column.levels.dtype)).replace("tzutc()", "UTC")
        return ColumnType("date", dtype_name)
    return ColumnType("date", _ARROW_DATE if column.dtype == DATETIME64 else column.levels.inferred_type)


def convert_column(column: Column, column_type: ColumnType, name: str) -> Column:
    """Convert a column to its training type, or raise DataError where the conversion is ambiguous.

    Levels that `column_type` lacks follow its own, and `unseen_level_count` counts them.
    """
    if column_type.kind == "number":
        return _convert_numbers(column, column_type.dtype, name)
    if column.values.ndim > 1:
        raise DataError(f"{name} was one column in the fit, but has {column.values.shape[1]} here.")
    if column_type.kind == "bool":
        return _convert_booleans(column, name)
    if column_type.kind == "date":
        return _convert_dates(_drop_unused_levels(column), column_type.dtype, name)
    if column_type.levels is not None:
        return _convert_levels(column.to_levels(), column_type)
    if column.kind in ("text", "category") or (column_type.is_parsed and column.kind != "number"):
        return column
    levels = _drop_unused_levels(column).levels
    if not len(levels):
        return build_coded_column(np.full(len(column.values), -1), [], "text")
    if column_type.is_parsed:
        return column
    raise DataError(
        f"{name} was text in the fit, but has {format_list(levels, 4)} here, whose format is unknown. "
        "Pass the values as strings, in the format of the training data."
    )


def _drop_unused_levels(column: Column) -> Column:
    column = column.to_levels()
    is_used = np.array(list(column.count_levels().values()), dtype=bool)
    if is_used.all():
        return column
    levels = [level for level, used in zip(column.levels, is_used, strict=True) if used]
    codes = np.append(np.cumsum(is_used) - 1, -1)[column.values]
    return build_coded_column(codes, pd.Index(levels) if column.kind == "date" else levels, column.kind)


def _parse_number(level: Any) -> int | float | None:
    """Return the finite number that a level denotes, exactly if it is an integer, or None."""
    if isinstance(level, int | float):
        return level + 0  # converts a Boolean
    if not isinstance(level, str | Decimal) or "_" in str(level):
        return None
    with suppress(InvalidOperation):
        number = Decimal(level)
        if number.is_finite() and np.isfinite(float(number)):
            return int(number) if number == int(number) else float(number)
    return None


def _parse_number_or_boolean(level: Any) -> int | float | None:
    number = _parse_number(level)
    return _BOOLEAN_TEXT.get(str(level).strip().lower()) if number is None else number


def _convert_numbers(column: Column, dtype_name: str, name: str) -> Column:
    if column.kind != "number":
        column = _drop_unused_levels(column)
        numbers = [_parse_number_or_boolean(level) for level in column.levels]
        if labels := [level for level, number in zip(column.levels, numbers, strict=True) if number is None]:
            raise DataError(
                f"{name} must be numbers, as in the fit, but has {format_list(labels, 4)}. "
                "Replace each label with its number, or with NaN if it is missing."
            )
        column = read_column(np.array([*numbers, None], dtype=object)[column.values], name)
    dtype = np.dtype(dtype_name)
    if column.dtype == dtype:
        return column
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return read_numbers(column.values.astype(dtype))
    if column.is_integer:
        return column
    # An integer column accepts fractional values, and is then float64.
    values = column.values.astype(FLOAT64, copy=False)
    is_integer = not ((np.abs(values) > MAX_EXACT_INTEGER) | (np.abs(values - np.rint(values)) > 0)).any()
    return Column(
        values, column.missing, dtype=dtype if is_integer else FLOAT64, has_infinity=column.has_infinity
    )


def _convert_booleans(column: Column, name: str) -> Column:
    if column.kind == "bool":
        return column
    column = _drop_unused_levels(column)
    numbers = [_parse_number_or_boolean(level) for level in column.levels]
    invalid = [level for level, number in zip(column.levels, numbers, strict=True) if number not in (0, 1)]
    if invalid:
        raise DataError(f"{name} must be True or False, as in the fit, but has {format_list(invalid, 4)}.")
    return build_coded_column(np.array([*numbers, -1])[column.values], [False, True], "bool")


def _convert_levels(column: Column, column_type: ColumnType) -> Column:
    levels = list(column_type.levels or ())
    known_count, codes = len(levels), []
    codes_by_number: dict[tuple[bool, Any], list[int]] | None = None
    for level in column.levels:
        key = to_level_key(level)
        code = column_type.level_codes.get(key)
        if code is None:
            # Match 3 with "3", unless "03" is also a level. Text is never matched with other text.
            codes_by_number = codes_by_number or _index_numeric_levels(levels[:known_count])
            matches = codes_by_number.get((not isinstance(key, str), _parse_number_or_boolean(key)), [])
            code = matches[0] if len(matches) == 1 else None
        elif isinstance(key, str):
            levels[code] = level  # the Interval or Timestamp that the key stands for
        if code is None:
            code = len(levels)
            levels.append(level)
        codes.append(code)
    values = np.array([*codes, -1], dtype=np.min_scalar_type(-len(levels) - 1)).take(column.values)
    is_unseen_used = len(levels) > known_count and values.max(initial=-1) >= known_count
    levels = levels if is_unseen_used else levels[:known_count]
    return Column(
        values,
        column.missing,
        column_type.kind,
        levels,
        column_type.is_ordered,
        unseen_level_count=len(levels) - known_count,
    )


def _index_numeric_levels(levels: list[Any]) -> dict[tuple[bool, Any], list[int]]:
    """Return the codes of the levels that denote numbers, by whether the level is text, and by number."""
    codes: dict[tuple[bool, Any], list[int]] = {(False, None): []}
    for code, level in enumerate(levels):
        if (number := _parse_number_or_boolean(level)) is not None:
            codes.setdefault((isinstance(level, str), number), []).append(code)
    return codes


def _convert_dates(column: Column, dtype_name: str, name: str) -> Column:
    if column.kind == "date" and get_column_type(column).dtype == dtype_name:
        return column
    try:
        codes, levels = pd.factorize(_parse_dates(list(column.levels), dtype_name))
    except (ValueError, TypeError) as error:
        raise DataError(
            f"{name} had the type {dtype_name} in the fit, and {format_list(map(str, column.levels), 3)} "
            f"cannot be converted to it unambiguously: {str(error).splitlines()[0].partition('. You')[0]}. "
            "Convert the column with pd.to_datetime, and .dt.tz_localize for a time zone."
        ) from error
    converted = build_coded_column(np.append(codes, -1)[column.values], levels, "date")
    return replace(converted, dtype=DATETIME64) if dtype_name == _ARROW_DATE else converted


def _parse_dates(values: list[Any], dtype_name: str) -> pd.Index:
    """Convert dates, or ISO 8601 text. Raise ValueError if a unit or a time zone would have to be guessed."""
    if any(_parse_number(value) is not None and not isinstance(value, str) for value in values):
        raise ValueError("numbers have no time unit")
    if dtype_name.startswith(("timedelta", "period")):
        return pd.Index(values, dtype=object).astype(dtype_name)
    if dtype_name == "time":
        return pd.Index(pd.to_datetime([f"2000-01-01 {value}" for value in values], format="ISO8601").time)
    has_time_zone = "," in dtype_name
    if any(_has_time_zone(value) != has_time_zone for value in values):
        raise ValueError("only one of the two has a time zone")
    timestamps = pd.to_datetime(pd.Index(values, dtype=object), format="ISO8601", utc=has_time_zone)
    if dtype_name.startswith("datetime64"):
        return timestamps.astype(dtype_name)
    if dtype_name == "datetime":
        return timestamps
    if not timestamps.is_normalized:
        raise ValueError("the values have a time of day")
    return pd.Index(timestamps.date, dtype=object)


def _has_time_zone(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_UTC_OFFSET.search(value))
    return getattr(value, "tzinfo", None) is not None


def find_unseen_rows(column: Column, accepted_levels: frozenset[str] = frozenset()) -> Array | None:
    """Return the mask of rows whose level is neither a training level nor accepted, or None if none is."""
    if not column.unseen_level_count:
        return None
    first_code = len(column.levels) - column.unseen_level_count
    is_unseen = [
        code >= first_code and (column.is_ordered or level not in accepted_levels)
        for code, level in enumerate(column.levels)
    ]
    mask = np.array([*is_unseen, False])[column.values]
    return mask if mask.any() else None
