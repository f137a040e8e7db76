"""The role of each column in an imputation: a number, a factor, or unused."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitstat.errors import DataError
from logitstat.frames.checks import MAX_CODED_LEVEL_COUNT, is_numeric_text
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.frames.identifiers import has_identifier_name, is_numeric_identifier, renumber_by_appearance
from logitstat.utils.typing import Array

MAX_LEVEL_COUNT = 50  # a column with more labels is an identifier or free text
MAX_INTEGER_LEVEL_COUNT = 6  # whole numbers with at most this many values are usually codes for levels
MIN_ROWS_PER_LEVEL = 2  # on average; labels that do not repeat identify rows


@dataclass(frozen=True)
class Variable:
    """A column of the imputation models. Every imputed cell copies an observed row, its donor.

    Attributes
    ----------
    values : (row_count,)
        Standardized numbers, or level codes. Those of missing rows are arbitrary.
    level_rows : (level_count,)
        One observed row of each level. None for a number.
    """

    name: str
    column: Column
    values: Array
    observed_rows: Array
    missing_rows: Array
    level_rows: Array | None

    @property
    def column_count(self) -> int:
        """The number of predictor columns."""
        return 1 if self.level_rows is None else len(self.level_rows) - 1

    def encode_rows(self, donors: Array) -> Array:
        """Return the predictor columns of the observed rows `donors`, `(column_count, len(donors))`."""
        values = self.values[donors]
        if self.level_rows is None:
            return values[None]
        return (values == np.arange(1, len(self.level_rows))[:, None]).astype(float)


class VariableSelection(NamedTuple):
    """`unused_reasons` says why each other column is neither imputed nor a predictor."""

    variables: dict[str, Variable]
    unused_reasons: dict[str, str]


def select_variables(
    frame: Frame, unused_reasons: Mapping[str, str], required_names: Collection[str | None]
) -> VariableSelection:
    """Read each column that is not in `unused_reasons`. A required number is never an identifier."""
    variables, reasons = {}, dict(unused_reasons)
    for name in frame.names:
        if name in reasons:
            continue
        column, advice = frame.get_column(name), f"or pass exclude=[{name!r}]"
        if column.missing is not None and column.missing.all():
            raise DataError(f"{name} has no observed value, so it cannot be imputed. Drop it, {advice}.")
        if column.has_infinity:
            raise DataError(f"{name} has infinite values. Correct them, replace them with NaN, {advice}.")
        if reason := _explain_unused_column(name, column, name in required_names):
            reasons[name] = reason
        else:
            variables[name] = build_variable(name, column)
    return VariableSelection(variables, reasons)


def build_variable(name: str, column: Column) -> Variable:
    is_missing = np.zeros(len(column.values), dtype=bool) if column.missing is None else column.missing
    observed_rows, missing_rows = np.flatnonzero(~is_missing), np.flatnonzero(is_missing)
    observed = column.values[observed_rows]
    if column.kind == "number" and not _has_level_codes(observed):
        values = (column.values - observed.mean(dtype=float)) / observed.std(dtype=float)
        return Variable(name, column, values.astype(float), observed_rows, missing_rows, None)
    if column.kind == "category" and not column.is_ordered:  # the order that text has
        observed = renumber_by_appearance(observed)
    _, first_indices, observed_codes = np.unique(observed, return_index=True, return_inverse=True)
    codes = np.zeros(len(is_missing), dtype=np.intp)
    codes[observed_rows] = observed_codes
    return Variable(name, column, codes, observed_rows, missing_rows, observed_rows[first_indices])


def _has_level_codes(numbers: Array) -> bool:
    distinct = np.unique(numbers)
    is_few = len(distinct) <= min(MAX_INTEGER_LEVEL_COUNT, len(numbers) / MIN_ROWS_PER_LEVEL)
    return len(distinct) <= 2 or (is_few and not (distinct % 1).any())


def _explain_unused_column(name: str, column: Column, is_required: bool) -> str:
    """Return why the column cannot be a variable, or an empty string."""
    if column.kind == "date":
        return "date"
    observed = column.values if column.missing is None else column.values[~column.missing]
    distinct_count = len(np.unique(observed))
    if column.kind == "number":
        if is_required or distinct_count <= MAX_INTEGER_LEVEL_COUNT or (observed % 1).any():
            return ""
        # The identifier of a patient or a site repeats, so only its name distinguishes it.
        is_identifier = has_identifier_name(name, is_strict=True) or is_numeric_identifier(name, column)
        return "identifier" if is_identifier else ""
    if column.kind == "text" and distinct_count > MAX_CODED_LEVEL_COUNT and is_numeric_text(column.levels):
        return "numbers stored as text"
    if distinct_count > max(len(observed) / MIN_ROWS_PER_LEVEL, MAX_INTEGER_LEVEL_COUNT):
        return "identifier"
    return f"more than {MAX_LEVEL_COUNT} levels" if distinct_count > MAX_LEVEL_COUNT else ""
