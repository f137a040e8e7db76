"""Frames of marginal effects and of average predictions, within each group and at each setting."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.estimation.notes import build_inference_notes
from logitstat.families.effect_scales import MEAN_DIFFERENCE, RISK_RATIO, EffectScale
from logitstat.inference.contrasts import are_terms_aliased
from logitstat.inference.counterfactual import (
    CounterfactualData,
    Effect,
    average_over_rows,
    compare_averages,
    estimate_average,
    has_multiple_outcomes,
    make_undefined_effect,
    merge_notes,
)
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.quantity import Quantity
from logitstat.inference.row_groups import read_group_column
from logitstat.inference.slopes import estimate_average_slope
from logitstat.inference.variable_design import VariableDesign
from logitstat.utils.typing import ColumnValues
from logitstat.utils.validation import ensure_list, validate_choice, validate_fraction

MAX_GROUP_COUNT = 100

type GroupArgument = str | ColumnValues | Sequence[str | ColumnValues] | None
"""A variable of the model, one value for each row, or a list of these."""

type _Setting = dict[str, object]


class _EffectRow(NamedTuple):
    variable: str
    contrast: str
    effect: Effect


def estimate_marginal_effects(
    fitted: FittedModel,
    variables: str | Sequence[str] | None,
    at: Mapping[str, object] | None,
    by: GroupArgument,
    scale: Literal["difference", "ratio"],
    alpha: float,
) -> pd.DataFrame:
    """Return the average effect of each variable on the prediction."""
    task = "marginal_effects()"
    variable_design = VariableDesign(fitted.estimate.design, fitted.variables)
    has_ratio = fitted.estimate.design.outcome.kind != "number"
    validate_choice("scale=", scale, ["difference", "ratio"] if has_ratio else ["difference"])
    effect_scale = RISK_RATIO if scale == "ratio" else MEAN_DIFFERENCE
    requested_names = fitted.variables if variables is None else ensure_list(variables)
    names = dict.fromkeys(
        name for requested_name in requested_names for name in variable_design.find_variables(requested_name)
    )

    def estimate_rows(rows: CounterfactualData, _: _Setting) -> Iterator[_EffectRow]:
        for name in names:
            yield from _estimate_variable_effects(rows, name, effect_scale)

    table = _tabulate_effects(fitted, task, estimate_rows, at, by, alpha)
    table.attrs["notes"] += variable_design.describe_shared_columns(names)
    return table


def predict_average(
    fitted: FittedModel, at: Mapping[str, object] | None, by: GroupArgument, alpha: float
) -> pd.DataFrame:
    """Return the average prediction with every row given each setting of `at`, in the order given."""

    def estimate_rows(rows: CounterfactualData, setting: _Setting) -> Iterator[_EffectRow]:
        label = ", ".join(f"{name} = {value}" for name, value in setting.items())
        yield _EffectRow(", ".join(setting) or "all", label or "observed", estimate_average(rows))

    return _tabulate_effects(fitted, "predict_average()", estimate_rows, at, by, alpha)


def _tabulate_effects(
    fitted: FittedModel,
    task: str,
    estimate_rows: Callable[[CounterfactualData, _Setting], Iterable[_EffectRow]],
    at: Mapping[str, object] | None,
    by: GroupArgument,
    alpha: float,
) -> pd.DataFrame:
    """`attrs["absent"]` explains each variable that has a NaN, and `attrs["notes"]` qualifies the numbers."""
    validate_fraction("alpha", alpha)
    estimate, settings = fitted.estimate, _list_settings(at)
    groups: dict[str, _Setting] = {}

    def estimate_groups(data: CounterfactualData) -> dict[str, list[list[_EffectRow]]]:
        """Return the rows of each setting, by the label of each group."""
        results = {}
        for group, group_data in _split_groups(fitted, data, by):
            groups[label := ", ".join(f"{name} = {value!r}" for name, value in group.items())] = group
            results[label] = [list(estimate_rows(group_data.apply_settings(item), item)) for item in settings]
        return results

    rows: list[_EffectRow] = []
    conditions: list[_Setting] = []
    for label, group_rows in average_over_rows(fitted, task, estimate_groups).items():
        for setting, new_rows in zip(settings, group_rows, strict=True):
            rows += new_rows
            # A column that is in both by= and at= keeps its observed values under a suffix.
            group = {
                f"{key}_observed" if key in setting else key: item for key, item in groups[label].items()
            }
            conditions += [group | setting] * len(new_rows)
    quantities = [row.effect.quantity for row in rows]
    table = _concatenate_quantities(quantities).to_frame(alpha)
    row_indices = [index for index, quantity in enumerate(quantities) for _ in quantity.value]
    table.insert(0, "variable", [rows[index].variable for index in row_indices])
    table.insert(1, "contrast", [rows[index].contrast for index in row_indices])
    if has_multiple_outcomes(estimate):
        table["outcome"] = list(estimate.design.outcome.labels) * len(rows)
    for name in conditions[0] if conditions else ():
        table[f"{name}_" if name in table else name] = [conditions[index][name] for index in row_indices]
    table.attrs["absent"] = {row.variable: row.effect.reason for row in rows if row.effect.reason}
    table.attrs["notes"] = [
        *merge_notes(note for row in rows for note in row.effect.notes),
        *build_inference_notes(estimate),
    ]
    return table


def _concatenate_quantities(quantities: Sequence[Quantity]) -> Quantity:
    """Join quantities of one fit, on one scale."""
    if not quantities:
        return Quantity(np.empty(0), np.empty((0, 0)), None)
    factor = np.hstack([quantity.covariance_factor for quantity in quantities])
    value = np.concatenate([quantity.value for quantity in quantities])
    df = quantities[0].df
    if isinstance(df, np.ndarray):
        df = np.concatenate([np.asarray(quantity.df) for quantity in quantities])
    return Quantity(value, factor, df, quantities[0].scale)


def _list_settings(at: Mapping[str, object] | None) -> list[_Setting]:
    if not isinstance(at, Mapping | None):
        raise DataError("at must be a dict of values, as in at={'age': [40, 60]}.")
    choices = {name: ensure_list(values) for name, values in (at or {}).items()}
    for name, values in choices.items():
        if not values or not all(map(pd.api.types.is_scalar, values)):
            raise DataError(f"at= takes a value of {name}, or a list of values, not {values!r}.")
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _split_groups(
    fitted: FittedModel, data: CounterfactualData, by: GroupArgument
) -> Iterator[tuple[_Setting, CounterfactualData]]:
    """Yield the values of `by` in each group, with the group's rows."""
    is_list = isinstance(by, list | tuple) and len(by) < len(data.frame)
    arguments = [] if by is None else ensure_list(by) if is_list else [by]
    if not arguments:
        yield {}, data
        return
    keys: dict[str, pd.Series] = {}
    for argument in arguments:
        name, values = _read_group_values(fitted, data, argument)
        keys[name if name not in keys else f"{name}_{len(keys)}"] = values
    groups = pd.DataFrame(keys).groupby(list(keys), observed=True, dropna=False)
    if groups.ngroups > MAX_GROUP_COUNT:
        raise DataError(
            f"by= gives {groups.ngroups:,} groups, and the limit is {MAX_GROUP_COUNT}. "
            "For chosen values, use at=."
        )
    for key, group in groups:
        yield dict(zip(keys, key, strict=True)), data.take_rows(group.index.to_numpy())


def _read_group_values(
    fitted: FittedModel, data: CounterfactualData, argument: str | ColumnValues
) -> tuple[str, pd.Series]:
    """Return the name of one element of `by`, and its value in each training row."""
    variable_design = data.variable_design
    if not isinstance(argument, str):
        name, column = read_group_column(fitted.require_representative_dataset("by="), argument)
        return name, column.to_series(integers=True)
    try:
        validate_choice("variable in by=", argument, variable_design.setting_names)
    except DataError as error:
        raise DataError(f"{error} For a column that the model does not use, pass its Series.") from None
    variable = variable_design.variables.get(argument)
    if variable is not None and variable.level_values:
        codes = variable_design.assign_levels(argument, data.frame)
        return argument, pd.Series(pd.Categorical.from_codes(codes, pd.Index(variable.levels)))
    column_name = argument if variable is None else variable_design.get_columns(argument)[0]
    return argument, data.frame.get_column(column_name).to_series(integers=True)


def _estimate_variable_effects(
    data: CounterfactualData, name: str, scale: EffectScale
) -> Iterator[_EffectRow]:
    estimate, variable = data.estimate, data.variable_design.variables[name]
    if are_terms_aliased(estimate, data.variable_design.get_variable_terms(name)):
        reason = "it is constant, or collinear with other columns"
        yield _EffectRow(name, "aliased", make_undefined_effect(estimate, reason, scale))
    elif variable.levels:
        reference = data.set_variables({name: variable.levels[0]})
        for level, label in zip(variable.levels[1:], variable.labels[1:], strict=True):
            effect = compare_averages(data.set_variables({name: level}), reference, scale)
            yield _EffectRow(name, f"{label} vs {variable.labels[0]}", effect)
    elif variable.quartiles:
        yield _estimate_numeric_effect(data, name, scale)
    else:
        effect = make_undefined_effect(estimate, "it is neither a number nor a factor", scale)
        yield _EffectRow(name, "not a number or a level", effect)


def _estimate_numeric_effect(data: CounterfactualData, name: str, scale: EffectScale) -> _EffectRow:
    is_step = data.variable_design.variables[name].is_step
    try:
        if not (scale.is_ratio or is_step):
            return _EffectRow(name, "slope", estimate_average_slope(data, name))
        effect = compare_averages(data.shift_variable(name, increment=1), data, scale)
    except DataError as error:
        measure = "effect of +1" if scale.is_ratio or is_step else "slope"
        raise DataError(
            f"{name} has no average {measure}. {error} Omit it from variables=, or use contrast()."
        ) from None
    note = f"{name} is a step function, so its effect is a finite change of +1 in the term, not a slope."
    return _EffectRow(name, "+1", effect._replace(notes=effect.notes + (note,) * is_step))
