"""Selection of the usable rows of a frame, and evaluation of each factor on them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from logitstat.errors import DataError
from logitstat.formula.expressions import Factor, combine_masks, evaluate_factor
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.frames.identifiers import validate_group_column
from logitstat.frames.packing import pack_columns
from logitstat.utils.formatting import format_count, format_list
from logitstat.utils.typing import Array

WEIGHT_ROLES = ("freq_weights", "sampling_weights", "trials")


class RowSelection(NamedTuple):
    """`kept_mask` is None if every row is usable. The other masks are by column name."""

    kept_mask: Array | None
    missing_masks: dict[str, Array]
    zero_weight_masks: dict[str, Array]


class DroppedRows(NamedTuple):
    """The role columns on the dropped rows, and the masks of `RowSelection` on those rows."""

    roles: dict[str, Column]
    missing_masks: dict[str, Array]
    zero_weight_masks: dict[str, Array]


@dataclass(frozen=True)
class FilteredRows:
    """The usable rows: a `frame` of the columns used, and the `values` of the factors.

    `matrix` has a row for each of `packed_names`. `kept_mask` and `dropped` are None if no row is dropped.
    """

    frame: Frame
    values: dict[str, Column]
    roles: dict[str, Column]
    packed_names: list[str]
    matrix: Array
    kept_mask: Array | None
    dropped: DroppedRows | None

    @property
    def missing_counts(self) -> dict[str, int]:
        masks = self.dropped.missing_masks if self.dropped else {}
        return {name: int(np.count_nonzero(mask)) for name, mask in masks.items()}

    @property
    def dropped_count(self) -> int:
        """The number of incomplete rows."""
        mask = combine_masks(self.dropped.missing_masks.values()) if self.dropped else None
        return 0 if mask is None else int(np.count_nonzero(mask))

    @property
    def zero_weight_count(self) -> int:
        """The number of complete rows of weight 0, within any subpopulation."""
        if self.kept_mask is None:
            return 0
        return len(self.kept_mask) - len(self.frame) - self.dropped_count - self.outside_count

    @property
    def outside_count(self) -> int:
        """The number of rows outside the subpopulation."""
        if self.dropped is None or "subpopulation" not in self.dropped.roles:
            return 0
        return int(np.count_nonzero(self.dropped.roles["subpopulation"].values == 0))


def find_usable_rows(
    frame: Frame, factors: Iterable[Factor], roles: Mapping[str, Factor], functions: Mapping[str, Any]
) -> RowSelection:
    """Find the rows that have no missing value and a positive weight, within any subpopulation."""
    missing_masks: dict[str, Array] = {}
    for factor in (*(factor for role, factor in roles.items() if role != "groups"), *factors):
        info = factor.info
        for name in info.columns:
            mask = frame.get_column(name).missing
            if mask is not None and name in info.nullable_columns:
                is_undefined = (
                    None if info.has_transform else evaluate_factor(factor, frame, functions).missing
                )
                mask = None if is_undefined is None else mask & is_undefined
            if mask is not None and mask.any():
                missing_masks[name] = mask | missing_masks.get(name, False)
    zero_weight_masks = {
        roles[role].name: is_zero
        for role in WEIGHT_ROLES
        if role in roles and (is_zero := read_weights(role, roles[role], frame) == 0).any()
    }
    if "subpopulation" in roles:
        # A row outside it has weight 0 for the fit, and its missing values are not counted.
        is_outside = frame.get_column(roles["subpopulation"].info.columns[0]).values == 0
        missing_masks = {
            name: inside for name, mask in missing_masks.items() if (inside := mask & ~is_outside).any()
        }
        if is_outside.any():
            zero_weight_masks["subpopulation"] = is_outside
    is_dropped = combine_masks([*missing_masks.values(), *zero_weight_masks.values()])
    return RowSelection(None if is_dropped is None else ~is_dropped, missing_masks, zero_weight_masks)


def read_weights(role: str, factor: Factor, frame: Frame) -> Array:
    values = require_numeric(role, factor.name, frame.get_column(factor.info.columns[0])).values
    is_count = role != "sampling_weights"
    is_invalid = (values < 0) | np.isinf(values)
    if is_count and values.dtype.kind == "f":
        is_invalid |= values > np.floor(values)
    if is_invalid.any():
        expected = "whole numbers, 0 or more" if is_count else "finite numbers, 0 or more"
        advice = " For survey weights, use sampling_weights=." if role == "freq_weights" else ""
        raise DataError(
            f"{role} must be {expected}, but {factor.name} has "
            f"{format_list(np.unique(values[is_invalid]), 4)}.{advice}"
        )
    return values


def require_numeric(role: str, name: str, column: Column) -> Column:
    numbers = column.to_numbers()
    if numbers is None:
        labels = [level for level in column.levels if not isinstance(level, int | float)]
        raise DataError(
            f"{role} must be numbers, but {name} holds {format_list(labels, 4)}. "
            "Convert it with pd.to_numeric."
        )
    return numbers


def filter_rows(
    frame: Frame,
    factors: Mapping[str, Factor],
    roles: Mapping[str, Factor],
    functions: Mapping[str, Any],
    plain_columns: Iterable[str],
    has_ones: bool,
    is_snapshot: bool = True,
) -> FilteredRows:
    """Evaluate the factors and roles, drop the unusable rows, and pack the numeric `plain_columns`.

    If `is_snapshot`, the result shares no array with the source. Undefined values remain: see
    `validate_defined`.
    """
    frame = frame.replace_columns()
    all_factors = [*factors.values(), *roles.values()]
    names = tuple(dict.fromkeys([name for factor in all_factors for name in factor.info.columns]))
    packed_names, matrix = pack_columns(frame, list(plain_columns), names, has_ones, is_snapshot)
    kept_mask, missing_masks, zero_weight_masks = find_usable_rows(frame, factors.values(), roles, functions)
    derived = {
        factor.name: evaluate_factor(factor, frame, functions)
        for factor in all_factors
        if not factor.info.is_bare_column
    }
    columns = {name: frame.columns[name] for name in names}

    def get_values(factor: Factor) -> Column:
        return columns[factor.info.columns[0]] if factor.info.is_bare_column else derived[factor.name]

    unpacked_names = columns.keys() - packed_names
    dropped, index = None, frame.index
    if kept_mask is not None:
        dropped_indices = np.flatnonzero(~kept_mask)
        dropped = DroppedRows(
            {role: get_values(factor).take_rows(dropped_indices) for role, factor in roles.items()},
            {name: mask[dropped_indices] for name, mask in missing_masks.items()},
            {name: mask[dropped_indices] for name, mask in zero_weight_masks.items()},
        )
        derived = {name: column.take_rows(kept_mask) for name, column in derived.items()}
        columns |= {name: columns[name].take_rows(kept_mask) for name in unpacked_names}
        # The kept rows overwrite the start of a private matrix, so that dropping rows takes no second copy.
        shape = (len(matrix), len(index) - len(dropped_indices))
        matrix = matrix.reshape(-1)[: shape[0] * shape[1]].reshape(shape) if is_snapshot else np.empty(shape)
        ones_count = len(matrix) - len(packed_names)
        matrix[:ones_count] = 1.0
        for name, row in zip(packed_names, matrix[ones_count:], strict=True):
            columns[name] = _move_values(columns[name].take_rows(kept_mask), row)
        index = index[kept_mask]
    elif is_snapshot:
        columns |= {name: columns[name].copy_numbers() for name in unpacked_names}
    evaluated = {factor.name: derived[factor.name] for factor in all_factors if not factor.is_rowwise}
    return FilteredRows(
        Frame(names, index, None, columns, evaluated),
        {name: get_values(factor) for name, factor in factors.items()},
        {role: get_values(factor) for role, factor in roles.items()},
        packed_names,
        matrix,
        kept_mask,
        dropped,
    )


def _move_values(column: Column, output: Array) -> Column:
    output[:] = column.values
    return replace(column, values=output)


def validate_roles(roles: Mapping[str, Factor], rows: FilteredRows) -> None:
    for role, factor in roles.items():
        if role == "groups":
            require_identifiers(factor.name, rows.roles[role], rows.frame)
            validate_group_column(factor.name, rows.roles[role])
        else:
            validate_defined(factor, rows.roles[role], rows.frame)


def require_identifiers(name: str, column: Column, frame: Frame) -> None:
    if column.missing is not None:
        raise DataError(
            f"{name} is missing in {describe_rows(frame, column.missing)}. Every row requires its group: "
            "fill in the values, or drop those rows."
        )


def validate_defined(factor: Factor, column: Column, frame: Frame, lookup_advice: str = "") -> None:
    """Raise DataError for infinite values, and for missing values computed from inputs that are present."""
    if (column.missing is None and not column.has_infinity) or not len(frame):
        return
    is_invalid = column.missing
    if column.kind == "number":
        is_invalid = ~np.isfinite(column.values.reshape(len(frame), -1)).all(axis=1)
    if is_invalid is None or not is_invalid.any():
        return
    location = describe_rows(frame, is_invalid)
    if factor.info.is_bare_column:
        raise DataError(
            f"{factor.name} is infinite in {location}. Correct those values, or replace them with NaN."
        )
    inputs = " and ".join(
        f"{name} is {format_list(frame.get_column(name).take_rows(is_invalid).list_distinct_values(), 3)}"
        for name in factor.info.columns
    )
    if factor.info.lookups and column.missing is not None:
        raise DataError(
            f"{factor.name} is undefined in {location}, where {inputs}: {', or '.join(factor.info.lookups)}. "
            f"{lookup_advice or 'Extend the expression to those values, or drop those rows.'}"
        )
    raise DataError(
        f"{factor.name} is infinite or undefined in {location}, where {inputs}. Drop or correct those rows, "
        "or use a transform that is defined there, such as np.log1p for zeros."
    )


def describe_rows(frame: Frame, mask: Array) -> str:
    return f"{format_count(mask.sum(), 'row')} (index {format_list(frame.index[mask], 4)})"
