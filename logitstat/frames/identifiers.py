"""Columns that identify rows or groups of rows: their recognition, validation and numbering."""

import re

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.frames.checks import validate_group_spelling
from logitstat.frames.columns import Column
from logitstat.utils.typing import Array

MIN_ROW_COUNT = 30  # fewer distinct, nearly consecutive integers can be a measurement
MIN_DISTINCT_SHARE = 0.5  # distinct values per row; oversampling repeats an identifier
MAX_ROW_NUMBER_RANGE = 2  # times the row count; distinct integers this dense are row numbers
PROBE_ROW_COUNT = 1000  # rows that are examined before a whole column is

_UNAMBIGUOUS_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|seqn)|^index)$|[a-z]I[Dd]$|^Unnamed: \d+$")
_AMBIGUOUS_NAME = re.compile(r"(?i)(^|[\W_])(key|index|number|no)$")  # also matches comorbidity_index


def has_identifier_name(name: str, is_strict: bool = False) -> bool:
    """If `is_strict`, reject the suffixes that also occur in the names of measurements."""
    return bool(_UNAMBIGUOUS_NAME.search(name) or (not is_strict and _AMBIGUOUS_NAME.search(name)))


def is_numeric_identifier(name: str, column: Column) -> bool:
    """Distinct integers can be amounts, so an identifier also has such a name, or is a row number."""
    values, row_count = column.values, len(column.values)
    probe = values[:PROBE_ROW_COUNT]
    if row_count < MIN_ROW_COUNT or column.missing is not None or (probe != np.rint(probe)).any():
        return False
    if has_identifier_name(name):
        return len(np.unique(values)) >= MIN_DISTINCT_SHARE * row_count
    if len(np.unique(probe)) < len(probe) or (values != np.rint(values)).any():
        return False
    value_range = float(values.max()) - float(values.min())
    return value_range < MAX_ROW_NUMBER_RANGE * row_count and len(np.unique(values)) == row_count


def validate_group_column(name: str, column: Column) -> None:
    """Reject identifiers that would split a group by their spelling, or merge groups by their rounding."""
    validate_group_spelling(name, column.kind, column.levels)
    if column.kind != "number" or column.dtype.kind != "f" or column.exact_values is not None:
        return
    max_exact = 2 ** (np.finfo(column.dtype).nmant + 1)
    if (np.abs(column.values) > max_exact).any():
        raise DataError(
            f"{name} has {column.dtype} values above {max_exact:,}, where distinct identifiers can round to "
            f"the same number. Read the column as text, as in pd.read_csv(..., dtype={{{name!r}: str}}). "
            "If no digits were lost, make it a pandas categorical."
        )


def to_group_levels(name: str, column: Column) -> Column:
    """Return the identifiers as level codes, once `validate_group_column` accepts them."""
    validate_group_column(name, column)
    return column.to_levels()


def renumber_by_appearance(codes: Array) -> Array:
    """Return codes 0, 1, ... in the order of first appearance.

    A column's own codes depend on its dtype, and so would the seeded draws that are assigned by code.
    """
    return pd.factorize(codes)[0]
