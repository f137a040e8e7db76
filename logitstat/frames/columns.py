"""Column: the values of any dtype, reduced to numbers or to codes into a list of levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from pandas.api.extensions import ExtensionArray
from pandas.io.stata import StataMissingValue

from logitstat.errors import DataError
from logitstat.frames.adapters import ColumnArray, extract_array
from logitstat.utils.formatting import to_python_scalar
from logitstat.utils.typing import Array

type ColumnKind = Literal["number", "bool", "text", "category", "date"]

FLOAT64 = np.dtype(np.float64)
DATETIME64 = np.dtype("datetime64[s]")
MAX_EXACT_INTEGER = 2**53  # float64 represents every integer up to this magnitude
MAX_COMPARED_LEVELS = 8  # up to this many, vectorized comparisons count levels faster than np.bincount

_KEYED_TYPES = (dict, frozendict, set, frozenset)
_NUMBER_TYPES = frozenset({"integer", "floating", "mixed-integer-float", "decimal", "empty"})
_DATE_TYPES = frozenset({"datetime", "datetime64", "date", "time", "timedelta", "timedelta64", "period"})


@dataclass(frozen=True)
class Column:
    """Numbers (NaN where missing), or codes into `levels` (-1 where missing).

    `values` is `(row_count,)`, or `(row_count, column_count)` for a basis such as a spline's.
    `missing` is None if no value is missing. `dtype` is the source dtype, which `values` may widen.
    `exact_values` holds the integers that a float64 `values` has rounded. The last
    `unseen_level_count` levels are absent from the training data.
    """

    values: Array
    missing: Array | None = None
    kind: ColumnKind = "number"
    levels: Any = None
    is_ordered: bool = False
    dtype: np.dtype = FLOAT64
    has_infinity: bool = False
    exact_values: Array | None = None
    unseen_level_count: int = 0

    @property
    def is_integer(self) -> bool:
        return self.kind == "number" and self.dtype.kind in "iu"

    @property
    def is_single_precision(self) -> bool:
        return self.kind == "number" and self.dtype.kind == "f" and self.dtype.itemsize < FLOAT64.itemsize

    @property
    def has_long_integers(self) -> bool:
        """Whether float64 would round some of the values."""
        return self.exact_values is not None or (self.is_integer and exceeds_float_precision(self.values))

    @property
    def has_mixed_levels(self) -> bool:
        return self.kind == "category" and is_mixed_levels(self.levels)

    def take_rows(self, rows: Array) -> Column:
        return Column(
            self.values[rows],
            None if self.missing is None else simplify_mask(self.missing[rows]),
            self.kind,
            self.levels,
            self.is_ordered,
            self.dtype,
            self.has_infinity,
            None if self.exact_values is None else self.exact_values[rows],
            self.unseen_level_count,
        )

    def copy_numbers(self) -> Column:
        """Return a column that shares no array with its source. Codes are already copies."""
        return replace(self, values=self.values.copy()) if self.kind == "number" else self

    def scatter_rows(self, is_present: Array) -> Column:
        """Return a column with these values where `is_present`, and missing values elsewhere."""
        shape = (len(is_present), *self.values.shape[1:])
        values = np.full(shape, np.nan) if self.kind == "number" else np.full(shape, -1, self.values.dtype)
        values[is_present] = self.values
        missing = ~is_present
        if self.missing is not None:
            missing[is_present] = self.missing
        exact_values = None
        if self.has_long_integers:
            exact_values = self._get_integers()[np.maximum(np.cumsum(is_present) - 1, 0)]
        return replace(self, values=values, missing=simplify_mask(missing), exact_values=exact_values)

    def to_levels(self) -> Column:
        """Return the column with each distinct number as a level."""
        if self.kind != "number":
            return self
        if len(self.values) and self.missing is None and not self.has_infinity:
            with np.errstate(invalid="ignore"):
                codes = self.values.astype(np.int8)
            if codes.min() >= 0 and (codes == self.values).all():  # small counts need no hash table
                levels = np.arange(int(codes.max()) + 1, dtype=int if self.is_integer else float).tolist()
                return Column(codes, None, "text", levels)
        if self.exact_values is not None and self.missing is not None:
            return self.take_rows(~self.missing).to_levels().scatter_rows(~self.missing)
        codes, distinct = pd.factorize(self._get_integers())
        if self.is_single_precision:  # the shortest decimal that rounds to the value: 0.2, not 0.20000000298
            distinct = distinct.astype(self.dtype).astype(str).astype(float)
        elif self.is_integer and self.exact_values is None:
            distinct = distinct.astype(self.dtype)
        return build_coded_column(codes, distinct, "text")

    def to_numbers(self) -> Column | None:
        """Return the column as numbers, or None unless every level is a number or a Boolean."""
        if self.kind == "number":
            return self
        if not all(isinstance(level, int | float) for level in self.levels):
            return None
        return Column(np.array([*self.levels, np.nan], dtype=float)[self.values], self.missing)

    def to_floats(self) -> Array:
        """Return a copy of the numbers: in their own precision if it is single, and otherwise as float64."""
        return self.values.astype(self.dtype if self.is_single_precision else FLOAT64)

    def to_series(self, integers: bool = False) -> pd.Series:
        """Return a copy for an expression. Integers become float64, unless `integers` is true."""
        if self.kind == "number":
            if not integers or not self.is_integer:
                return pd.Series(self.to_floats(), copy=False)
            values = self._get_integers()
            if self.missing is not None:
                values = np.where(self.missing, 0, values)
            if not self.has_long_integers:
                values = values.astype(np.int64)
            series = pd.Series(values, copy=True)
            if self.missing is None:
                return series
            return (series if series.dtype == object else series.convert_dtypes()).mask(self.missing)
        if self.kind == "bool" and self.missing is None:
            return pd.Series(self.values == 1)
        levels = pd.Index(self.levels, tupleize_cols=False)
        if self.dtype == DATETIME64:
            levels = pd.to_datetime(levels)
        series = pd.Series(pd.Categorical.from_codes(self.values, levels, self.is_ordered))
        if self.kind == "category":
            return series
        return series.astype({"bool": "boolean", "text": object}.get(self.kind, levels.dtype))

    def count_levels(self, weights: Array | None = None) -> dict[Any, float]:
        """Return the row count of each level, or the sum of `weights`, which exclude the missing rows."""
        codes = self.values if self.missing is None else self.values[~self.missing]
        if weights is None and len(self.levels) <= MAX_COMPARED_LEVELS:
            return {level: int(np.count_nonzero(codes == code)) for code, level in enumerate(self.levels)}
        return dict(zip(self.levels, np.bincount(codes, weights, len(self.levels)).tolist(), strict=True))

    def list_distinct_values(self) -> list[Any]:
        """Return the distinct values of the first column in order of appearance, with NaN for missing."""
        column = (self if self.values.ndim == 1 else read_numbers(self.values[:, 0])).to_levels()
        return [column.levels[code] if code >= 0 else np.nan for code in pd.unique(column.values)]

    def map_levels(self, mapping: Mapping[Any, Any], default: Any = -1, dtype: DTypeLike = np.int16) -> Array:
        """Return each row's entry in `mapping`, whose keys are level keys."""
        if len(self.values) < len(self.levels):
            keys = [to_level_key(self.levels[code]) if code >= 0 else None for code in self.values.tolist()]
            return np.array([mapping.get(key, default) for key in keys], dtype=dtype)
        table = [mapping.get(to_level_key(level), default) for level in self.levels]
        if self.missing is None and table == list(range(len(table))):
            return self.values.astype(dtype)
        return np.array([*table, default], dtype=dtype).take(self.values)

    def _get_integers(self) -> Array:
        return self.values if self.exact_values is None else self.exact_values


def to_level_key(level: Any) -> Any:
    """Return a level as a JSON scalar: the level itself, or its text."""
    if type(level) in (str, int, float, bool):
        return level
    level = to_python_scalar(level)
    return level if isinstance(level, str | int | float) else str(level)


def is_mixed_levels(levels: Sequence[Any]) -> bool:
    """Whether levels are both numbers and text, as for a numeric column with some value labels."""
    text_flags = {isinstance(level, str) for level in levels if isinstance(level, str | int | float)}
    return len(text_flags) == 2


def simplify_mask(mask: Array) -> Array | None:
    """Return None in place of a mask that selects no row."""
    return mask if mask.any() else None


def exceeds_float_precision(integers: Array) -> bool:
    is_wide = integers.dtype.kind in "iuO" and integers.dtype.itemsize >= FLOAT64.itemsize
    if not is_wide or not integers.size:
        return False
    return max(-int(integers.min()), int(integers.max())) > MAX_EXACT_INTEGER


def build_coded_column(codes: Array, levels: Any, kind: ColumnKind, is_ordered: bool = False) -> Column:
    """Return a column with a copy of `codes`, in the smallest dtype that holds them."""
    codes = codes.astype(np.min_scalar_type(-len(levels) - 1))
    missing = codes < 0 if len(codes) and codes.min() < 0 else None
    return Column(
        codes, missing, kind, levels.tolist() if isinstance(levels, np.ndarray) else levels, is_ordered
    )


def reject_keyed_values(source: Any, name: str) -> None:
    """Raise DataError for a dict or a set, whose iteration yields keys or has an arbitrary order."""
    if isinstance(source, _KEYED_TYPES):
        raise DataError(f"{name} must be a list, an array or a Series, not a {type(source).__name__}.")


def read_column(source: Any, name: str) -> Column:
    """Read a Series, an array or a list. A NumPy array of numbers is not copied."""
    reject_keyed_values(source, name)
    array = extract_array(source)
    if isinstance(array, pd.Categorical):
        return _read_categorical(array)
    kind = array.dtype.kind
    if isinstance(array, np.ndarray) and kind == "b":
        return Column(array.astype(np.int8), None, "bool", [False, True])
    if kind in "iuf":
        return read_numbers(array) if isinstance(array, np.ndarray) else _read_nullable_numbers(array)
    if kind == "c":
        raise DataError(f"{name} contains complex numbers. Use their real part or their absolute value.")
    codes, distinct = _factorize_values(array, name)
    if not len(distinct) and array.dtype != object and pd.api.types.is_string_dtype(array.dtype):
        return build_coded_column(codes, [], "text")
    column = _infer_column(codes, np.asarray(distinct, dtype=None if kind in "mM" else object))
    if kind == "M" and column.kind == "date" and column.levels.dtype == object:
        return replace(column, dtype=DATETIME64)  # Arrow dates, which support .dt as datetime64 does
    return column


def read_numbers(array: Array, dtype: np.dtype | None = None) -> Column:
    """Read a numeric array without a copy. `dtype` is the source dtype, if `array` has widened it."""
    dtype = array.dtype if dtype is None else dtype
    if array.dtype.kind != "f" or np.isfinite(array).all():
        return Column(array, dtype=dtype)
    missing = np.isnan(array) if array.ndim == 1 else np.isnan(array).any(axis=1)
    return Column(array, simplify_mask(missing), dtype=dtype, has_infinity=bool(np.isinf(array).any()))


def _read_nullable_numbers(array: ExtensionArray) -> Column:
    dtype = getattr(array.dtype, "numpy_dtype", FLOAT64)
    if dtype.kind == "f":
        return read_numbers(array.to_numpy(dtype=dtype, na_value=np.nan))
    is_present = ~np.asarray(array.isna())
    if is_present.all():
        return Column(array.to_numpy(dtype=dtype), dtype=dtype)
    return Column(array[is_present].to_numpy(dtype=dtype), dtype=dtype).scatter_rows(is_present)


def _read_categorical(array: pd.Categorical) -> Column:
    """The rows of a blank category are missing. It keeps its index, so that other codes are unchanged."""
    codes, levels = array.codes, array.categories.tolist()
    if array.categories.dtype == np.float32:
        levels = array.categories.to_numpy().astype(str).astype(float).tolist()
    blank_codes = [
        code
        for code, level in enumerate(levels)
        if (isinstance(level, str) and not level.strip()) or isinstance(level, StataMissingValue)
    ]
    if blank_codes:
        codes = np.where(np.isin(codes, blank_codes), -1, codes)
    return build_coded_column(codes, levels, "category", bool(array.ordered))


def _factorize_values(array: ColumnArray, name: str) -> tuple[Array, Any]:
    try:
        return pd.factorize(array)
    except (TypeError, NotImplementedError) as error:
        is_missing = np.array([isinstance(value, StataMissingValue) for value in array])
        if is_missing.any():  # read_stata(convert_missing=True) gives unhashable objects
            return _factorize_values(np.where(is_missing, np.array(None), array), name)
        raise DataError(f"{name} must have one number or label in each row, not lists or dicts.") from error


def _infer_column(codes: Array, distinct: Array) -> Column:
    """Infer the kind of an object column from its distinct values."""
    inferred_type = pd.api.types.infer_dtype(distinct)
    if inferred_type == "boolean":
        return build_coded_column(np.array([*distinct, -1], dtype=np.int8)[codes], [False, True], "bool")
    if inferred_type in _NUMBER_TYPES:
        is_present = codes >= 0
        column = _read_number_objects(distinct, inferred_type).take_rows(codes[is_present])
        return column if is_present.all() else column.scatter_rows(is_present)
    if inferred_type in _DATE_TYPES:
        return build_coded_column(codes, pd.Index(distinct), "date")
    if inferred_type == "interval":
        return build_coded_column(codes, distinct, "text")
    labels = [
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
        for value in distinct
    ]
    if inferred_type == "string" and all(map(str.strip, labels)):
        return build_coded_column(codes, labels, "text")
    # Whitespace is a missing value, and 1 and "1" are one level.
    merged_labels = np.array([label if label.strip() else None for label in labels], object)
    merged_codes, levels = pd.factorize(merged_labels)
    return build_coded_column(np.append(merged_codes, -1)[codes], levels, "text")


def _read_number_objects(numbers: Array, inferred_type: str) -> Column:
    """Read Python numbers. Integers stay exact, including the long ones among floats and Decimals."""
    is_single = len(numbers) > 0 and all(isinstance(number, np.float32) for number in numbers)
    floats: Array = numbers.astype(np.float32 if is_single else FLOAT64)
    is_long = (
        inferred_type in ("decimal", "mixed-integer-float")
        and MAX_EXACT_INTEGER <= np.abs(floats).max() < np.inf
        and all(number == int(number) for number in numbers)
    )
    if inferred_type != "integer" and not is_long:
        return read_numbers(floats)
    integers = np.array([int(number) for number in numbers], dtype=object)
    try:
        return read_numbers(integers.astype(np.int64))
    except OverflowError:
        return Column(floats, dtype=np.dtype(np.int64), exact_values=integers)
