"""Rows that the fit has not seen, converted to the training types and matched to the Design."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from logitstat.dataset.filtering import (
    FilteredRows,
    filter_rows,
    require_numeric,
    validate_defined,
    validate_roles,
)
from logitstat.dataset.levels import encode_levels
from logitstat.errors import DataError
from logitstat.formula.design import Design
from logitstat.formula.expressions import (
    Factor,
    assign_bins,
    build_unseen_error,
    combine_masks,
    find_unseen_inputs,
)
from logitstat.formula.spec import get_role_column_name, require_rowwise
from logitstat.formula.woe_calls import is_woe_call, parse_woe_call
from logitstat.frames.column_types import convert_column
from logitstat.frames.columns import Column, read_column
from logitstat.frames.frame import Frame, align_values, read_frame, read_matrix
from logitstat.linalg.block import Block
from logitstat.utils.formatting import format_count
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_choice

_PREDICTION_ROLES = ("offset", "groups")
_LOOKUP_ADVICE = frozendict(  # by whether the factor is categorical
    {
        True: "To predict anyway, pass unseen='nan' or unseen='reference'.",
        False: "To predict the other rows, pass unseen='nan'; a numeric term has no reference level.",
    }
)


@dataclass(frozen=True)
class NewRows:
    """A block of the rows that can be predicted, which are at `row_indices` (None for all) of `index`."""

    block: Block
    index: pd.Index
    row_indices: Array | None

    def scatter_values(self, values: Array) -> Array:
        """Return one value for each input row, along the last axis: NaN where there is no prediction."""
        if self.row_indices is None:
            return values
        result = np.full((*values.shape[:-1], len(self.index)), np.nan)
        result[..., self.row_indices] = values
        return result


def convert_frame(design: Design, frame: Frame) -> Frame:
    """Return the frame with each column converted to its training type when it is first read."""
    if design.column_types:
        return frame.convert_types(design.column_types)
    # A version 1 file has no column types. Its fit evaluated expressions in float64.
    names = (name for factor in design.factors.values() for name in factor.info.columns)
    frame = frame.replace_columns()
    columns = {name: frame.get_column(name) for name in names if name in frame.column_indices}
    return frame.replace_columns(
        {
            name: read_column(column.values.astype(float), name)
            for name, column in columns.items()
            if column.is_single_precision
        }
    )


def convert_values(design: Design, name: str, values: Any) -> Column:
    """Return values of the source column `name`, as a list, an array or a Column, in its training type."""
    column = values if isinstance(values, Column) else read_column(values, name)
    return convert_column(column, design.column_types[name], name) if name in design.column_types else column


def read_new_data(design: Design, data: Any, /, **role_values: Any) -> Frame:
    """Read new data in the training types, with the offset, groups or outcome if they are passed by value."""
    frame = read_frame(data) if design.formula else read_matrix(data, list(design.factors))
    columns = {}
    for role, values in role_values.items():
        if values is None:
            continue
        name = get_role_column_name(role)
        if all(factor.info.columns != (name,) for factor in design.roles.values()):
            raise DataError(f"Pass {role}= only if the model was given its {role} as an array or a Series.")
        values = (
            np.full(len(frame), values) if np.isscalar(values) else align_values(values, frame.index, role)
        )
        columns[name] = read_column(values, role)
    return convert_frame(design, frame.replace_columns(columns) if columns else frame)


def build_new_rows(design: Design, frame: Frame, unseen: str = "raise") -> NewRows:
    validate_choice("unseen=", unseen, ["raise", "nan", "reference"])
    roles = _get_prediction_roles(design, frame)
    frame, unseen_masks = _replace_unseen_inputs(design, roles, convert_frame(design, frame), unseen)
    if unseen == "nan":
        unseen_masks |= find_empty_bin_rows(design, frame)
    has_ones = not design.terms[0].factors
    rows = filter_rows(frame, design.factors, roles, design.functions, design.plain_columns, has_ones, False)
    validate_roles(roles, rows)
    if rows.kept_mask is not None:
        unseen_masks = {name: mask[rows.kept_mask] for name, mask in unseen_masks.items()}

    values, unpredictable_masks = _encode_factors(design, rows, unseen, unseen_masks)
    block = design.build_block(rows.packed_names, rows.matrix, values)
    if design.random_terms:
        block = replace(block, random_design=design.build_random_design(values, len(block)))
    if "offset" in roles:
        offset = require_numeric("offset", roles["offset"].name, rows.roles["offset"])
        block = replace(block, offset=offset.values)
    if "groups" in roles:
        block = replace(block, groups=rows.roles["groups"].to_levels().values)
    row_indices = None if rows.kept_mask is None else np.flatnonzero(rows.kept_mask)
    if (is_unpredictable := combine_masks(unpredictable_masks)) is not None and is_unpredictable.any():
        selected = np.flatnonzero(~is_unpredictable)
        block = block.take_rows(selected)
        row_indices = selected if row_indices is None else row_indices[selected]
    return NewRows(block, frame.index, row_indices)


def find_empty_bin_rows(design: Design, frame: Frame) -> dict[str, Array]:
    """Return the rows that `encode_woe` puts in a bin without training rows, by factor name."""
    masks = {}
    for name, factor in design.factors.items():
        if (call := parse_woe_call(factor.code)) is not None:
            masks[name] = call.bins.is_empty.take(assign_bins(call, frame, design.functions))
    return {name: mask for name, mask in masks.items() if mask.any()}


def encode_factor(design: Design, factor: Factor, column: Column, unseen: str = "raise") -> Array:
    """Return a factor's new values as numbers or codes. With `unseen="nan"`, an unknown level is -1."""
    coding = design.codings[factor.name]
    if not len(column.values):
        return np.empty(0, dtype=float if coding.levels is None else int)
    if coding.levels is None:
        values = require_numeric("As in the fit, it", factor.name, column).values
        if values.size != len(values) * coding.column_count:
            expected = format_count(coding.column_count, "column")
            raise DataError(
                f"{factor.name} had {expected} in the fit, but has {values.size // len(values)} here."
            )
        return values
    column = column.to_levels()
    codes = encode_levels(design, factor.name, column)
    if unseen == "nan" or codes.min() >= 0:
        return codes
    if unseen == "reference":
        return np.where(codes < 0, coding.reference_index, codes)
    raise build_unseen_error(factor.name, column.take_rows(codes < 0), coding.levels)


def _encode_factors(
    design: Design, rows: FilteredRows, unseen: str, unseen_masks: dict[str, Array]
) -> tuple[dict[str, Array], list[Array | None]]:
    """Return each factor's numbers or codes under the `unseen` policy, and masks of the rows to leave NaN."""
    values = {}
    unpredictable_masks: list[Array | None] = [*unseen_masks.values()] if unseen == "nan" else []
    for name, column in rows.values.items():
        factor, coding = design.factors[name], design.codings[name]
        is_categorical = coding.levels is not None
        if column.missing is not None or column.has_infinity:
            has_policy = unseen == "nan" or (unseen == "reference" and is_categorical)
            if column.has_infinity or not (factor.info.lookups and has_policy):
                validate_defined(factor, column, rows.frame, _LOOKUP_ADVICE[is_categorical])
        values[name] = encoded = encode_factor(design, factor, column, unseen)
        if unseen == "nan":
            unpredictable_masks.append(encoded < 0 if is_categorical else column.missing)
            values[name] = encoded.clip(0) if is_categorical else encoded
        elif unseen_masks and is_categorical:
            # An input that has no reference level of its own gives the factor's reference level.
            inputs = (item for item in factor.info.columns if _get_reference_level(design, item) is None)
            if (mask := combine_masks(map(unseen_masks.get, inputs))) is not None:
                values[name] = np.where(mask, coding.reference_index, encoded)
    return values, unpredictable_masks


def _get_prediction_roles(design: Design, frame: Frame) -> dict[str, Factor]:
    roles = {role: design.roles[role] for role in _PREDICTION_ROLES if role in design.roles}
    require_rowwise([*design.factors.values(), *roles.values()], "predicting on new rows")
    for role, factor in roles.items():
        name = get_role_column_name(role)
        if factor.info.columns == (name,) and name not in frame.names:
            raise DataError(
                f"The model was given its {role} by value, so new rows require theirs: pass {role}=."
            )
    return roles


def _replace_unseen_inputs(
    design: Design, roles: dict[str, Factor], frame: Frame, unseen: str
) -> tuple[Frame, dict[str, Array]]:
    """Replace the unseen levels that expressions would compare or map, and return their rows by column.

    The replacement is the column's reference level, or its first level if it is not itself a factor.
    """
    masks: dict[str, Array] = {}
    if unseen == "raise":
        return frame, masks
    for factor in (*design.factors.values(), *roles.values()):
        for name in factor.info.columns if factor.info.usages and not is_woe_call(factor.code) else ():
            if (mask := find_unseen_inputs(factor, name, frame.get_column(name))) is not None:
                masks[name] = mask | masks.get(name, False)
    columns = {}
    for name, mask in masks.items():
        column = frame.get_column(name)
        code = design.column_types[name].level_codes.get(_get_reference_level(design, name), 0)
        columns[name] = replace(column, values=np.where(mask, code, column.values))
    return frame.replace_columns(columns), masks


def _get_reference_level(design: Design, column: str) -> Any:
    """Return the reference level of a source column that is itself a categorical factor, or None."""
    for factor in design.variables.get(column, ()):
        coding = design.codings[factor.name]
        if factor.info.is_bare_column and coding.levels is not None:
            return coding.levels[coding.reference_index]
    return None
