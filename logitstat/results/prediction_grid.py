"""Synthetic rows for plots: some variables vary over their range, and the others have typical values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.frames.columns import Column, to_level_key
from logitstat.frames.frame import Frame
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.prediction import predict_intervals, predict_mean
from logitstat.inference.variable_design import VariableDesign, repeat_columns
from logitstat.linalg.block import Block
from logitstat.report.plots.style import AxisData
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_choice

MAX_DISCRETE_VALUE_COUNT = 30  # a step function of at most this many distinct values is plotted by level
MAX_CAPTION_VARIABLE_COUNT = 12  # keeps a caption to a few lines
STRIP_HALF_WIDTH = 0.499  # of a level on a filled axis: just below 0.5, so that the edges round to the level


class PredictionGrid:
    """The variables of a fit, with their training values. `task` names the caller in error messages.

    An axis is a variable or a numeric source column. A step function such as `pd.cut(age, ...)` is drawn
    against its source column, unless that column has missing values.
    """

    def __init__(self, fitted: FittedModel, task: str = "Plotting") -> None:
        self.estimate, self.dataset = fitted.estimate, fitted.require_representative_dataset(task)
        self.variables = fitted.variables
        self._variable_design = VariableDesign(self.estimate.design, self.variables)
        self._frame = self._variable_design.add_expression_columns(self.dataset.frame)

    @property
    def plottable_variables(self) -> list[str]:
        """Numeric variables, then variables with levels."""
        numeric_names = [name for name, variable in self.variables.items() if variable.sd > 0]
        return numeric_names + [name for name, variable in self.variables.items() if variable.levels]

    def select_variables(self, *requested_names: str | None) -> list[str]:
        """Return the requested names, with each None replaced by the next unused variable."""
        names = [name for name in requested_names if name is not None]
        source_names = [name for name in self.estimate.design.variables if name not in self.variables]
        for name in names:
            validate_choice("variable to plot", name, self.plottable_variables + source_names)
        if len(set(names)) < len(names):
            raise DataError("A variable can have only one role in a plot. Name different variables.")
        unused_names = [name for name in self.plottable_variables if name not in names]
        if len(names) + len(unused_names) < len(requested_names):
            raise DataError(
                f"This plot requires {len(requested_names)} variables, but the model has "
                f"{len(self.plottable_variables)}."
            )
        selected_names = [unused_names.pop(0) if name is None else name for name in requested_names]
        return [
            name if self._is_source_axis(name) else self._variable_design.find_variables(name)[0]
            for name in selected_names
        ]

    def _is_source_axis(self, name: str) -> bool:
        if name not in self.estimate.design.variables:
            return False
        column = self._frame.get_column(name)
        is_rowwise = all(factor.is_rowwise for factor in self.estimate.design.variables[name])
        return is_rowwise and column.kind == "number" and column.missing is None and column.values.ndim == 1

    def _get_axis_column(self, name: str) -> Column:
        is_source = self._is_source_axis(name)
        return self._frame.get_column(name if is_source else self._variable_design.get_columns(name)[0])

    def get_levels(self, name: str) -> list[object]:
        """Return the levels of an axis in their natural order, or none if it is continuous."""
        variable, column = self.variables.get(name), self._get_axis_column(name)
        if variable is None or not variable.levels:
            return []
        if variable.expressions and not self._is_source_axis(name):
            return list(variable.levels)
        if column.kind == "number" and len(pd.unique(column.values)) > max(
            MAX_DISCRETE_VALUE_COUNT, len(variable.levels)
        ):
            return []
        levels = [to_level_key(level) for level, count in column.to_levels().count_levels().items() if count]
        return levels if column.kind == "category" else sorted(levels)

    def get_representative_values(self, name: str) -> Sequence[object]:
        """Return the values that have a curve in a plot: the levels, or else the quartiles."""
        if name in self.variables:
            variable = self.variables[name]
            return self.get_levels(name) or [*(variable.levels or dict.fromkeys(variable.quartiles))]
        quartiles = np.quantile(self._get_axis_column(name).values, [0.25, 0.5, 0.75], method="inverted_cdf")
        return np.unique(quartiles).tolist()

    def get_observed_axis(self, name: str) -> AxisData:
        """Return each training row's value, or the position of its level."""
        column, levels = self._get_axis_column(name), self.get_levels(name)
        if not levels:
            return AxisData(name, column.values)
        if self.variables[name].expressions and not self._is_source_axis(name):
            positions = self._variable_design.assign_levels(name, self._frame)
        else:
            positions = column.to_levels().map_levels({level: index for index, level in enumerate(levels)})
        return AxisData(name, positions.astype(float), list(map(format_axis_value, levels)))

    def build_axis(
        self, name: str, point_count: int, is_filled: bool = False
    ) -> tuple[AxisData, Sequence[object]]:
        """Return positions along an axis, and the value at each. If `is_filled`, a level spans a strip."""
        if levels := self.get_levels(name):
            offsets = [-STRIP_HALF_WIDTH, STRIP_HALF_WIDTH] if is_filled else [0]
            positions = np.add.outer(np.arange(len(levels)), offsets).ravel()
            values = [levels[round(position)] for position in positions]
            return AxisData(name, positions, list(map(format_axis_value, levels))), values
        column = self._get_axis_column(name)
        positions = np.linspace(float(column.values.min()), float(column.values.max()), point_count)
        if column.dtype.kind in "iu" and not is_filled:
            positions = np.unique(positions.round())
        return AxisData(name, positions), positions.tolist()

    def get_class_axis(self) -> AxisData:
        """Return each row's class. A row of trials has its majority class; a number has one class."""
        outcome = self.estimate.design.outcome
        y: Array = self.dataset.source.map_rows(lambda block: block.y)
        if outcome.kind == "trials":
            return AxisData(outcome.name, y >= 0.5, ["Under half of the trials", "Half or more"])
        return AxisData(outcome.name, y if outcome.labels else 0 * y, list(map(str, outcome.labels)))

    def build_frame(
        self, varied: Mapping[str, Sequence[object]], at: Mapping[str, object]
    ) -> tuple[Frame, str]:
        """Return every combination of `varied`, the last changing fastest, and a caption."""
        variable_design = self._variable_design
        fixed_names = [name for name in variable_design.setting_names if name not in varied]
        for name, value in at.items():
            if name in varied:
                raise DataError(f"{name} varies in this plot, so at= cannot fix its value.")
            validate_choice("variable in at=", name, fixed_names)
            if not pd.api.types.is_scalar(value):
                raise DataError(
                    f"at= takes one value of {name}. For one curve at each value, add by={name!r}."
                )
        indices = np.indices([len(values) for values in varied.values()]).reshape(len(varied), -1)
        first_rows = np.zeros(indices.shape[1], dtype=np.intp)
        columns: dict[str, Column] = {}
        for (name, values), value_indices in zip(varied.items(), indices, strict=True):
            columns |= repeat_columns(self._make_columns(name, values), value_indices)
        for name, value in at.items():
            columns |= repeat_columns(self._make_columns(name, [value]), first_rows)
        design, fixed_values = variable_design.design, dict(at)
        constant_terms = [term for term in design.terms if term not in design.predictors]
        constant_names = variable_design.get_term_columns(constant_terms)  # the intercept of a user's matrix
        columns |= repeat_columns({name: self._frame.get_column(name) for name in constant_names}, first_rows)
        for name, (value, column_names, row_index) in self._find_typical_rows(columns).items():
            fixed_values[name] = value
            typical_columns = {column: self._frame.get_column(column) for column in column_names}
            columns |= repeat_columns(typical_columns, first_rows + row_index)
        frame = Frame((), pd.RangeIndex(len(first_rows))).replace_columns(columns)
        frame = frame.replace_columns(variable_design.propagate_columns(frame, columns))
        return frame, self._format_caption(fixed_values, len(at))

    def _make_columns(self, name: str, values: Sequence[object]) -> dict[str, Column]:
        if pd.isna(list(values)).any():
            raise DataError(f"at= requires a value of {name} that is not missing.")
        columns = self._variable_design.make_setting_columns(name, values)
        variable = self.variables.get(name)
        is_factor = variable is not None and variable.levels and not variable.expressions
        if name in columns and is_factor and not self._is_source_axis(name):
            for value in values:
                validate_choice(f"level of {name}", to_level_key(value), self.get_levels(name))
        return columns

    def _find_typical_rows(
        self, assigned: Mapping[str, Column]
    ) -> dict[str, tuple[object, Sequence[str], int]]:
        """For each input that is not `assigned`, return a typical value, its columns and its row."""
        variable_design = self._variable_design
        dependents = variable_design.get_dependent_expressions(assigned)
        source_names = [name for factor in dependents.values() for name in factor.info.columns]
        inputs: dict[str, Sequence[str]] = {}
        for name in self.variables:
            columns = variable_design.get_columns(name)
            if not any(column in assigned or column in dependents for column in columns):
                inputs[name] = columns
        slope_names = [  # the variables that have only a random slope
            name for name in variable_design.random_columns if name not in variable_design.design.variables
        ]
        for name in (*source_names, *variable_design.offset_columns, *slope_names):
            if name not in assigned:
                inputs[name] = (*inputs.get(name, ()), name)
        return {name: self._find_typical_row(name, column_names) for name, column_names in inputs.items()}

    def _find_typical_row(self, name: str, columns: Sequence[str]) -> tuple[object, Sequence[str], int]:
        """The typical value is the weighted median of a number, and otherwise the most common level."""
        is_source = self._is_source_axis(name) or (
            name in columns and name not in self._variable_design.expressions
        )
        column, weights = (
            self._frame.get_column(name if is_source else columns[0]),
            self.dataset.source.block.weights,
        )
        if column.values.ndim > 1:
            raise DataError(f"{name} is a matrix, which has no typical value. Fit its columns by name.")
        if not is_source and (levels := self.variables[name].levels):
            codes = self._variable_design.assign_levels(name, self._frame)
            code = np.bincount(codes, weights).argmax()
            return levels[code], columns, int((codes == code).argmax())
        rows = np.arange(len(self._frame)) if column.missing is None else np.flatnonzero(~column.missing)
        values, weights = column.values[rows], None if weights is None else weights[rows]
        if column.kind == "number":
            typical_value: Any = np.quantile(values, 0.5, method="inverted_cdf", weights=weights)
        else:
            typical_value = np.bincount(values, weights).argmax()
        value = typical_value.item() if column.kind == "number" else column.levels[typical_value]
        return value, columns, int(rows[(values == typical_value).argmax()])

    def build_block(self, frame: Frame) -> Block:
        """Return the design rows, with the offset, of a frame from `build_frame`."""
        variable_design, design = self._variable_design, self._variable_design.design
        factor_values = variable_design.evaluate_factors(design.terms, frame)
        _, block = design.build_term_block(design.terms, factor_values, len(frame), expand=True)
        block = replace(block, random_design=variable_design.evaluate_random_design(frame))
        return (
            replace(block, offset=variable_design.evaluate_offset(frame))
            if "offset" in design.roles
            else block
        )

    def predict(self, frame: Frame, alpha: float | None = None) -> Array:
        """Return `(3, mean_count, row_count)`: means and confidence limits (NaN without `alpha`)."""
        block = self.build_block(frame)
        if alpha is None or not self.estimate.has_covariance:
            return np.multiply.outer([1, np.nan, np.nan], predict_mean(self.estimate, block))
        return predict_intervals(self.estimate, block, alpha)[:, [0, 2, 3]].transpose(1, 0, 2)

    def _format_condition(self, name: str, value: object) -> str:
        variable = self.variables.get(name)
        if variable is not None and variable.has_condition_labels and value in variable.levels:
            return str(value)
        return f"{name.removesuffix('=')} = {format_axis_value(value)}"

    def _format_caption(self, fixed_values: Mapping[str, object], specified_count: int) -> str:
        """`fixed_values` starts with the `specified_count` values of `at`."""
        clauses = [self._format_condition(name, value) for name, value in fixed_values.items()]
        if (omitted_count := len(clauses) - MAX_CAPTION_VARIABLE_COUNT) > 0:
            prefix = "as given or " if specified_count > MAX_CAPTION_VARIABLE_COUNT else ""
            clauses[MAX_CAPTION_VARIABLE_COUNT:] = [
                f"and {omitted_count} more {prefix}at their median or most common level"
            ]
        return f"Held at {', '.join(clauses)}." if clauses else ""


def format_axis_value(value: object) -> str:
    """Format a level or a number for a tick label or a caption."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e16 and value.is_integer() else f"{value:z.7g}"
