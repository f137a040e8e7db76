"""The names and summaries of the variables of a model, computed from all of its rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from logitstat.dataset.filtering import read_weights
from logitstat.estimation.variable_summary import VariableSummary
from logitstat.formula.contrasts import Term
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor
from logitstat.formula.functions import get_callee_name
from logitstat.frames.columns import Column, to_level_key
from logitstat.frames.frame import Frame
from logitstat.inference.spread import Spread
from logitstat.inference.subexpressions import (
    format_condition,
    format_expression,
    is_filled_column,
    parse_expression,
)
from logitstat.inference.variable_design import VariableDesign
from logitstat.inference.variable_selection import ExpressionKind, select_expressions
from logitstat.sources.base import Dataset
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array

MAX_MERGED_LEVELS = 6  # source levels that one label lists
MISSING_LABEL = "missing"
RELABELING_FUNCTIONS = frozenset({"fillna", "map", "replace", "cut"})

type _Combination = tuple[object, ...]
"""One value of each expression of a variable."""


class _LevelStatistics(NamedTuple):
    """The rows that have one combination.

    `source_levels` is an ordered set, and `minimums` has the smallest numeric source value of each partition.
    """

    source_levels: dict[str, None]
    minimums: list[float]


def summarize_variables(dataset: Dataset) -> dict[str, VariableSummary]:
    """Return the summary of each variable by its name, in the order of the formula."""
    kinds = select_expressions(dataset)
    variable_design = VariableDesign(dataset.design, {"": VariableSummary(expressions=tuple(kinds))})
    groups = _group_columns(variable_design, kinds)
    statistics = dataset.map_reduce_frames(
        lambda frame: _compute_statistics(variable_design, groups, kinds, frame)
    )
    use_counts = Counter(name for group in groups for name in _get_source_columns(variable_design, group))
    summaries = {}
    for group in groups:
        sources, statistic = _get_source_columns(variable_design, group), statistics.get(group)
        factors = [variable_design.expressions[column] for column in group if column in kinds]
        if isinstance(statistic, dict):
            is_only_variable = len(sources) == 1 and use_counts[sources[0]] == 1
            name, summary = _summarize_combinations(
                dataset.design, group, factors, statistic, is_only_variable
            )
        else:
            is_step = kinds.get(group[0]) == "step"
            summary = _summarize_column(variable_design.design, group[0], statistic)
            summary = replace(summary, expressions=group if factors else (), is_step=is_step)
            name = sources[0] if not factors or is_filled_column(factors[0].code) else factors[0].name
        summaries[name if name not in summaries else group[0]] = summary
    return summaries


def _get_source_columns(variable_design: VariableDesign, group: tuple[str, ...]) -> tuple[str, ...]:
    factor = variable_design.expressions.get(group[0])
    return group if factor is None else factor.info.columns


def _has_fixed_values(design: Design, name: str) -> bool:
    """Return whether a source column holds numbers or known levels, as opposed to free text or dates."""
    column_type = design.column_types.get(name)
    return column_type is None or not (column_type.accepts_any_text or column_type.kind == "date")


def _group_columns(
    variable_design: VariableDesign, kinds: dict[str, ExpressionKind]
) -> list[tuple[str, ...]]:
    """Return the columns of each variable. Steps of one source column form one variable."""
    groups: dict[tuple[str, bool], list[str]] = {}
    for column in variable_design.design.variables:
        sources = _get_source_columns(variable_design, (column,))
        is_joint = (
            kinds.get(column) == "levels"
            and len(sources) == 1
            and _has_fixed_values(variable_design.source_design, sources[0])
        )
        groups.setdefault((sources[0] if is_joint else column, is_joint), []).append(column)
    return list(map(tuple, groups.values()))


def _compute_statistics(
    variable_design: VariableDesign,
    groups: Sequence[tuple[str, ...]],
    kinds: dict[str, ExpressionKind],
    frame: Frame,
) -> dict[tuple[str, ...], object]:
    """Return a mergeable statistic of one partition for each variable that needs one."""
    design, frame = variable_design.design, variable_design.add_expression_columns(frame)
    weights_by_role = {
        role: read_weights(role, design.roles[role], frame).astype(float)
        for role in ("freq_weights", "sampling_weights", "trials")
        if role in design.roles
    }
    frequency_weights = weights_by_role.get("freq_weights")
    weights = reduce(np.multiply, weights_by_role.values()) if weights_by_role else None
    statistics: dict[tuple[str, ...], object] = {}
    for group in groups:
        column = frame.get_column(group[0])
        if kinds.get(group[0]) == "levels":
            source = _get_source_columns(variable_design, group)[0]
            statistics[group] = _find_combinations(design, frame, group, source)
        elif column.kind == "number" and column.values.ndim == 1 and column.missing is None:
            statistics[group] = Spread.from_values(
                column.values.astype(float, copy=False), frequency_weights, weights
            )
    return statistics


def _find_combinations(
    design: Design, frame: Frame, group: tuple[str, ...], source_name: str
) -> dict[_Combination, _LevelStatistics]:
    columns, source = [frame.get_column(name).to_levels() for name in group], frame.get_column(source_name)
    is_listed = source.kind != "number" and _has_fixed_values(design, source_name)
    keys = [column.values for column in columns]
    source_values = pd.Series(source.values if source.values.ndim == 1 else np.nan, range(len(frame)))
    combinations = {}
    for codes, values in source_values.groupby(keys):
        pairs = zip(columns, codes, strict=True)
        combination = tuple(to_level_key(column.levels[code]) for column, code in pairs)
        source_levels = _list_source_levels(source, values.unique()) if is_listed else {}
        minimums = [float(values.min())] if source.kind == "number" else []
        combinations[combination] = _LevelStatistics(source_levels, minimums)
    return combinations


def _list_source_levels(source: Column, codes: Array) -> dict[str, None]:
    return dict.fromkeys(MISSING_LABEL if code < 0 else str(source.levels[code]) for code in codes)


def _summarize_column(design: Design, name: str, spread: Spread | None) -> VariableSummary:
    codings = (design.codings[factor.name] for factor in design.variables[name] if factor.info.is_bare_column)
    coding = next((coding for coding in codings if coding.levels is not None), None)
    if coding is not None and coding.levels is not None:
        reference = coding.levels[coding.reference_index]
        levels = (reference, *(level for level in coding.levels if level != reference))
        return VariableSummary(levels, tuple(map(str, levels)))
    if not isinstance(spread, Spread):
        return VariableSummary()
    if spread.is_binary and spread.minimum < spread.maximum:
        return VariableSummary((0, 1), ("0", "1"))
    return VariableSummary(sd=spread.sd, quartiles=spread.compute_quartiles())


def _summarize_combinations(
    design: Design,
    group: tuple[str, ...],
    factors: Sequence[Factor],
    statistics: dict[_Combination, _LevelStatistics],
    is_only_variable: bool,
) -> tuple[str, VariableSummary]:
    """Return the name and summary of a variable whose levels are values of expressions."""
    combinations = _order_combinations(design, factors, statistics)
    summary = VariableSummary(expressions=group, level_values=tuple(combinations))
    source_name = factors[0].info.columns[0]
    name = source_name if is_only_variable else ", ".join(factor.name for factor in factors)
    source_levels = [sorted(statistics[combination].source_levels) for combination in combinations]
    conditions = [
        list(map(format_condition, (factor.code for factor in factors), row, strict=True))
        for row in combinations
    ]
    has_text_levels = all(isinstance(level, str) for row in combinations for level in row)
    is_relabeled = len(factors) == 1 and (
        is_filled_column(factors[0].code)
        or (has_text_levels and get_callee_name(parse_expression(factors[0].code)) in RELABELING_FUNCTIONS)
    )
    is_listable = all(0 < len(levels) <= MAX_MERGED_LEVELS for levels in source_levels)
    if is_only_variable and is_listable and not is_relabeled:
        labels = tuple(map(_format_merged_levels, source_levels))
        return name, replace(summary, levels=labels, labels=labels)
    if len(factors) == 1 and not all(map(all, conditions)):
        levels = tuple(level for (level,) in combinations)
        summary = replace(summary, levels=levels, labels=tuple(map(str, levels)))
        return name if is_relabeled else factors[0].name, summary
    labels = tuple(
        " and ".join(
            row_conditions[index] or f"{group[index]} = {combination[index]}"
            for index in _find_distinguishing_indices(combination, combinations)
        )
        for row_conditions, combination in zip(conditions, combinations, strict=True)
    )
    return name, replace(summary, levels=labels, labels=labels, has_condition_labels=True)


def _find_distinguishing_indices(
    combination: _Combination, combinations: Sequence[_Combination]
) -> list[int]:
    """Drop the conditions that the others imply: `age <= 40 and age <= 60` is `age <= 40`."""
    indices = list(range(len(combination)))
    for candidate in range(len(combination)):
        remaining = [index for index in indices if index != candidate]
        match_count = sum(
            all(row[index] == combination[index] for index in remaining) for row in combinations
        )
        if remaining and match_count == 1:
            indices = remaining
    return indices


def _order_combinations(
    design: Design, factors: Sequence[Factor], statistics: dict[_Combination, _LevelStatistics]
) -> list[_Combination]:
    """Order several steps of a number by that number, and other levels as coded, with the reference first."""
    ranks = []
    for factor in factors:
        coding = design.codings.get(factor.name)
        levels: tuple[object, ...] = (False, True)
        reference_index = 0
        if coding is not None and coding.levels is not None:
            levels, reference_index = coding.levels, coding.reference_index
        ranks.append({level: -1 if index == reference_index else index for index, level in enumerate(levels)})

    def get_sort_key(combination: _Combination) -> tuple[float, ...]:
        minimums = statistics[combination].minimums if len(factors) > 1 else []
        minimum = min((value for value in minimums if not np.isnan(value)), default=np.inf)
        return minimum, *(rank[level] for rank, level in zip(ranks, combination, strict=True))

    return sorted(statistics, key=get_sort_key)


def _format_merged_levels(levels: Sequence[str]) -> str:
    return f"{format_list(levels[:-1], quote=False)} or {levels[-1]}" if len(levels) > 1 else levels[0]


def assign_row_levels(
    design: Design, frame: Frame, terms: Sequence[Term], variable: VariableSummary | None
) -> tuple[list[str], Array]:
    """Return the labels of the levels of `variable`, and the index of each training row's level.

    `terms` are the variable's terms. Without a variable, the levels are those of the first term's factor.
    """
    factor = design.factors[terms[0].factors[0]]
    if variable is None:
        levels = design.codings[factor.name].levels or ()
        variable = VariableSummary(
            levels, tuple(map(str, levels)), expressions=(format_expression(factor.code),)
        )
    name = factor.info.columns[0]
    variable_design = VariableDesign(design, {name: variable})
    return list(variable.labels), variable_design.assign_levels(
        name, variable_design.add_expression_columns(frame)
    )
