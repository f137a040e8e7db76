"""Preparation of training rows: filtering, validation, and conversion of each role to its kind."""

import numpy as np

from logitstat.dataset.filtering import (
    WEIGHT_ROLES,
    FilteredRows,
    filter_rows,
    require_numeric,
    validate_defined,
    validate_roles,
)
from logitstat.errors import DataError
from logitstat.formula.outcome import to_numeric_outcome
from logitstat.formula.spec import ModelSpec
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array

COUNT_RELATIVE_TOLERANCE = 2.4e-7  # twice float32's epsilon, which covers a proportion times its trials
COUNT_ABSOLUTE_TOLERANCE = 0.05  # caps the relative tolerance, so that a large fractional count is rejected


def prepare_rows(spec: ModelSpec, frame: Frame) -> FilteredRows:
    """Return the usable rows, validated, with categorical values as codes."""
    rows = filter_rows(
        frame, spec.factors, spec.roles, spec.functions, spec.plain_columns, spec.has_intercept
    )
    for name, factor in spec.factors.items():
        column = rows.values[name]
        validate_defined(factor, column, rows.frame)
        if not spec.formula:
            rows.values[name] = require_numeric("Without a formula, X", name, column)
        elif factor.is_declared_categorical:
            if column.values.ndim > 1:
                raise DataError(f"{name}: C() takes one column.")
            rows.values[name] = column.to_levels()
    validate_roles(spec.roles, rows)
    for role, column in rows.roles.items():
        name, kind = spec.roles[role].name, spec.options.outcome_kind
        if column.values.ndim > 1:
            raise DataError(f"The {role} must be one column, but {name} has several.")
        if role == "outcome" and kind in ("number", "trials"):
            rows.roles[role] = to_numeric_outcome(column, name, kind)
        elif role == "outcome":
            rows.roles[role] = column.to_levels()
        elif role in (*WEIGHT_ROLES, "offset"):
            rows.roles[role] = require_numeric(role, name, column)
    if spec.options.outcome_kind == "trials":
        names = spec.roles["outcome"].name, spec.roles["trials"].name
        events, trials = rows.roles["outcome"].values, rows.roles["trials"].values
        rows.roles["outcome"] = Column(validate_event_counts(*names, events, trials))
    return rows


def get_role_values(rows: FilteredRows, role: str) -> Array | None:
    return np.asarray(rows.roles[role].values, dtype=float) if role in rows.roles else None


def multiply_optional(*arrays: Array | None) -> Array | None:
    """Return the elementwise product of the arrays that are not None, or None if all are."""
    product = None
    for array in arrays:
        if array is not None:
            product = array if product is None else product * array
    return product


def _remove_rounding_error(counts: Array) -> Array:
    """Round the values that differ from an integer only by floating-point error, as 0.07 * 100 does."""
    rounded = np.rint(counts, dtype=float)
    tolerance = np.minimum(COUNT_RELATIVE_TOLERANCE * rounded, COUNT_ABSOLUTE_TOLERANCE)
    return np.where(np.abs(counts - rounded) <= tolerance, rounded, counts)


def validate_event_counts(name: str, trials_name: str, events: Array, trials: Array) -> Array:
    """Return `events` without floating-point error. Raise DataError unless they are valid counts or NaN."""
    events = _remove_rounding_error(events)
    for is_invalid, requirement in (
        (
            (events > np.floor(events)) | (events < 0),
            "must be whole numbers, 0 or more; multiply proportions by the trials",
        ),
        (events > trials, f"cannot exceed {trials_name}, which must be the total, not the non-events"),
    ):
        if is_invalid.any():
            values = format_list(np.unique(events[is_invalid]), 4)
            raise DataError(f"The events in {name} {requirement}. It has {values}.")
    return events
