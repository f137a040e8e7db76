"""Evaluation of a factor's expression on a frame, a whole column at a time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from types import CodeType
from typing import Any, Literal

import numpy as np
import pandas as pd

from logitstat.errors import DataError, FormulaError, LogitstatError
from logitstat.formula.analysis import EXPRESSION_CACHE_SIZE, ExpressionInfo, analyze_expression
from logitstat.formula.cut_table import build_bin_table
from logitstat.formula.functions import NAMESPACE
from logitstat.formula.woe_calls import WoeCall, parse_woe_call
from logitstat.frames.checks import is_numeric_text
from logitstat.frames.column_types import find_unseen_rows
from logitstat.frames.columns import Column, read_column, to_level_key
from logitstat.frames.frame import Frame
from logitstat.frames.numeric_text import describe_numeric_text
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array
from logitstat.utils.validation import find_closest_match

MAX_LISTED_LEVELS = 20

type IntegerMode = Literal["float", "integer", "object"]


@dataclass(frozen=True)
class Factor:
    """One variable of the design.

    `code` is its bound expression, and `text` the expression as typed. C() declares it categorical. It is
    rowwise unless its value in one row depends on other rows.
    """

    name: str
    code: str
    text: str = ""
    is_declared_categorical: bool = False
    is_rowwise: bool = True

    @cached_property
    def info(self) -> ExpressionInfo:
        return analyze_expression(self.code)


def combine_masks(masks: Iterable[Array | None]) -> Array | None:
    """Return the union of the masks. None stands for a mask that selects no row."""
    present = [mask for mask in masks if mask is not None]
    return reduce(np.logical_or, present) if present else None


def evaluate_factor(factor: Factor, frame: Frame, functions: Mapping[str, Any]) -> Column:
    """Return the factor on every row, missing where a required input is missing.

    Raise DataError if it compares or maps a level that `convert_column` marked as unseen.
    """
    info = factor.info
    if info.is_bare_column:
        return frame.get_column(info.columns[0])
    if factor.name in frame.evaluated:
        return frame.evaluated[factor.name]
    if (call := parse_woe_call(factor.code)) is not None:
        return Column(call.bins.woe.take(assign_bins(call, frame, functions)))
    inputs = {name: frame.get_column(name) for name in info.columns}
    for name, column in inputs.items():
        if (is_unseen := find_unseen_inputs(factor, name, column)) is not None:
            known_levels = column.levels[: -column.unseen_level_count]
            raise build_unseen_error(name, column.take_rows(is_unseen), known_levels)
    masks = [column.missing for name, column in inputs.items() if name not in info.nullable_columns]
    for code in filter(build_bin_table, info.nested_cuts):
        masks.append(evaluate_factor(Factor(code, code, factor.text), frame, functions).missing)
    is_missing = combine_masks(masks)
    if is_missing is None or info.depends_on_other_rows:
        return _compute_column(factor, inputs, functions)
    is_present = ~is_missing
    inputs = {name: column.take_rows(is_present) for name, column in inputs.items()}
    return _compute_column(factor, inputs, functions).scatter_rows(is_present)


def assign_bins(call: WoeCall, frame: Frame, functions: Mapping[str, Any]) -> Array:
    """Return each row's bin index. A row whose input depends on an unseen level gets `unseen_index`."""
    factor, bins = Factor(call.input_code, call.input_code, call.input_code), call.bins
    if factor.info.is_bare_column:
        return bins.assign_rows(frame.get_column(factor.info.columns[0]))
    columns = {name: frame.get_column(name) for name in factor.info.columns}
    is_unseen = combine_masks(find_unseen_inputs(factor, name, column) for name, column in columns.items())
    if is_unseen is None:
        return bins.assign_rows(evaluate_factor(factor, frame, functions))
    indices = np.full(len(frame), bins.unseen_index)
    known_rows = Frame(tuple(columns), frame.index, None, columns).take_rows(~is_unseen)
    indices[~is_unseen] = bins.assign_rows(evaluate_factor(factor, known_rows, functions))
    return indices


def find_unseen_inputs(factor: Factor, name: str, column: Column) -> Array | None:
    """Return the rows where `factor` would compare or map a level that neither it nor the fit has named."""
    if not column.unseen_level_count or not factor.info.reads_levels(name):
        return None
    uses_categories = (name, "categories") in factor.info.usages
    return find_unseen_rows(column, frozenset() if uses_categories else factor.info.string_literals)


def build_unseen_error(name: str, unseen_rows: Column, known_levels: Iterable[Any]) -> DataError:
    known_levels = list(map(to_level_key, known_levels))
    levels = [unseen_rows.levels[code] for code in np.unique(unseen_rows.values)[:MAX_LISTED_LEVELS]]
    suggestion = find_closest_match(levels[0], known_levels)
    hint = "" if suggestion is None else f" (did you mean {suggestion!r}?)"
    return DataError(
        f"{name} has {format_list(levels)}, which the training data did not contain{hint}. Its levels are "
        f"{format_list(known_levels, MAX_LISTED_LEVELS)}. To predict anyway, pass unseen='nan' or "
        "unseen='reference'."
    )


def _compute_column(factor: Factor, inputs: dict[str, Column], functions: Mapping[str, Any]) -> Column:
    """Evaluate a factor, choosing the representation of its integer inputs.

    Integers enter as float64, so that arithmetic cannot overflow. They stay integers where they are labels
    or indices, and become Python integers where float64 would round them.
    """
    row_count = len(next(iter(inputs.values())).values)
    if row_count == 0:
        return Column(np.empty(0))
    if (table := build_bin_table(factor.code)) is not None:
        argument = Factor(factor.name, table.input_code, factor.text)
        is_bare = argument.info.is_bare_column
        column = inputs[argument.info.columns[0]] if is_bare else _compute_column(argument, inputs, functions)
        if column.kind == "number" and column.values.ndim == 1:
            return table.look_up_values(column.values)

    def evaluate_in_mode(integer_mode: IntegerMode) -> Column:
        result = evaluate_expression(factor.code, inputs, functions, factor.text, integer_mode)
        return _read_result(factor, result, row_count)

    integer_columns = [column for column in inputs.values() if column.is_integer]
    if not integer_columns:
        return evaluate_in_mode("float")
    modes: list[IntegerMode] = (
        ["integer", "float"] if factor.is_declared_categorical else ["float", "integer"]
    )
    if any(column.has_long_integers for column in integer_columns):
        modes.insert(0, "object")
    has_missing = any(column.missing is not None for column in integer_columns)
    results, errors = [], []
    for mode in modes:
        try:
            results.append(column := evaluate_in_mode(mode))
        except FormulaError as error:
            errors.append(error)
            continue
        if mode == "float" and column.kind in ("number", "bool"):
            return column
        if mode != "float" and not (has_missing and column.missing is not None):  # np.isnan propagates pd.NA
            return column
    if not results:
        raise errors[-1]
    return min(results, key=lambda result: 0 if result.missing is None else int(result.missing.sum()))


@lru_cache(maxsize=EXPRESSION_CACHE_SIZE)
def _compile_expression(code: str) -> CodeType:
    return compile(code, "<formula>", "eval")


def evaluate_expression(
    code: str,
    inputs: dict[str, Column],
    functions: Mapping[str, Any],
    text: str,
    integer_mode: IntegerMode = "float",
) -> Any:
    """Return the value of `code` on copies of `inputs`. `text` names the expression in error messages."""
    accepts_arrays = analyze_expression(code).is_elementwise
    arguments = {
        name: _build_argument(column, accepts_arrays, integer_mode) for name, column in inputs.items()
    }
    try:
        return eval(
            _compile_expression(code), {**NAMESPACE, "Q": arguments.__getitem__, "F": functions.__getitem__}
        )
    except LogitstatError:
        raise
    except Exception as error:  # the expression is the user's code
        cause = _diagnose_inputs(inputs, error)
        raise FormulaError(f"{text} cannot be evaluated: {type(error).__name__}: {error}.{cause}") from error


def _build_argument(column: Column, accepts_arrays: bool, integer_mode: IntegerMode) -> Array | pd.Series:
    if column.is_integer and integer_mode != "float" and column.values.ndim == 1:
        series = column.to_series(integers=True)
        return series.astype(object) if integer_mode == "object" else series
    if column.kind == "number" and (accepts_arrays or column.values.ndim == 2):
        return column.to_floats()  # much faster than a Series on few rows
    return column.to_series()


def _diagnose_inputs(inputs: dict[str, Column], error: Exception) -> str:
    if "ambiguous" in str(error):
        return " Conditions on columns are joined with & and |, as in (a > 1) & (b > 1)."
    text_columns = {
        name: column for name, column in inputs.items() if column.kind == "text" or column.has_mixed_levels
    }
    for name, column in text_columns.items():
        if column.levels and is_numeric_text(column.levels):
            raise DataError(describe_numeric_text(name, column.levels)) from error
    return "".join(
        f" {name} contains text: {format_list(column.levels, 3)}." for name, column in text_columns.items()
    )


def _read_result(factor: Factor, result: Any, row_count: int) -> Column:
    shape: tuple[int, ...] = getattr(result, "shape", (len(result),) if isinstance(result, list) else ())
    if not 1 <= len(shape) <= 2 or shape[0] != row_count or 0 in shape:
        raise FormulaError(f"{factor.text} must give one value for each of the {row_count:,} rows.")
    if isinstance(result, pd.Series | pd.DataFrame) and not result.index.is_monotonic_increasing:
        result = result.sort_index()  # the inputs are indexed by row number
    if len(shape) == 1:
        return read_column(result, factor.name)
    try:
        matrix = np.asarray(result, dtype=float)
    except (TypeError, ValueError) as error:
        raise FormulaError(f"{factor.text} gives several columns, so they must be numbers.") from error
    return read_column(matrix[:, 0] if shape[1] == 1 else matrix, factor.name)
