"""Learning of each source column's training type, from statistics that merge across partitions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitstat.errors import DataError
from logitstat.formula.analysis import ColumnUsage
from logitstat.formula.contrasts import Coding
from logitstat.formula.expressions import Factor
from logitstat.formula.parser import MAX_COEFFICIENTS
from logitstat.formula.spec import ModelSpec
from logitstat.frames.checks import MIN_IDENTIFIER_LEVEL_COUNT, validate_compared_spelling
from logitstat.frames.column_types import FLOAT64_TYPE, ColumnType, get_column_type
from logitstat.frames.columns import FLOAT64, to_level_key
from logitstat.frames.frame import Frame

MAX_IDENTIFIER_ROWS_PER_LEVEL = 2  # text with many levels and so few repeats is an identifier or free text


class SourceStatistics(NamedTuple):
    """The partition count of each type, and of each list of levels that an expression compares or maps.

    The list is None where it is too long for a factor. `value_count` counts the labels that are not missing.
    """

    types: dict[ColumnType, int]
    level_lists: dict[tuple[Any, ...] | None, int]
    value_count: int


_FLOAT64_STATISTICS = SourceStatistics({FLOAT64_TYPE: 1}, {}, 0)


def compute_source_statistics(spec: ModelSpec, frame: Frame) -> dict[str, SourceStatistics]:
    statistics = {}
    for name, usages in _collect_usages(spec).items():
        column = frame.get_column(name)
        if column.kind == "number" and column.dtype == FLOAT64 and column.missing is None:
            statistics[name] = _FLOAT64_STATISTICS
            continue
        value_count = len(frame) - (0 if column.missing is None else int(np.count_nonzero(column.missing)))
        level_lists: dict[tuple[Any, ...] | None, int] = {}
        if column.kind in ("text", "category") and not usages.isdisjoint(("levels", "categories", "bins")):
            is_listed = len(column.levels) <= MAX_COEFFICIENTS or column.is_ordered or "categories" in usages
            level_lists[tuple(map(to_level_key, column.levels)) if is_listed else None] = 1
        # A partition of missing values has an arbitrary dtype.
        types = {get_column_type(column): int(value_count > 0)}
        statistics[name] = SourceStatistics(types, level_lists, value_count)
    return statistics


def learn_column_types(
    spec: ModelSpec, sources: Mapping[str, SourceStatistics], codings: Mapping[str, Coding]
) -> dict[str, ColumnType]:
    if all(statistics is _FLOAT64_STATISTICS for statistics in sources.values()):
        return dict.fromkeys(sources, FLOAT64_TYPE)
    usages_by_column = _collect_usages(spec)
    coded_levels = {
        factor.info.columns[0]: codings[name].levels
        for name, factor in spec.factors.items()
        if factor.info.is_bare_column
    }
    input_columns = {name for factor in _get_input_factors(spec) for name in factor.info.columns}
    column_types = {}
    for name, statistics in sources.items():
        usages = usages_by_column[name]
        column_type = _merge_types(name, statistics.types, bool(usages))
        if column_type.kind == "text" and "levels" in usages:
            _validate_literals(spec, name, statistics)
        if column_type.kind in ("text", "category"):
            needs_order = "categories" in usages or (column_type.is_ordered and "levels" in usages)
            if needs_order and len(statistics.level_lists) > 1:
                raise DataError(
                    f"The categories of {name} differ between partitions, and an expression depends on their "
                    "order. Give it one dtype, with .astype(pd.CategoricalDtype([...], ordered=True))."
                )
            levels = _merge_levels(statistics, needs_order) if needs_order or name in input_columns else None
            levels = coded_levels.get(name) if levels is None else levels
            is_parsed = levels is None and (usages == {"parsed"} or name not in input_columns)
            column_type = replace(column_type, levels=levels, is_parsed=is_parsed)
        # The array form fits the numbers that a Boolean or categorical column stands for.
        column_types[name] = column_type if spec.formula or column_type.kind == "number" else FLOAT64_TYPE
    return column_types


def _validate_literals(spec: ModelSpec, name: str, statistics: SourceStatistics) -> None:
    """Any term may list a spelling, as in `I(grade == "a") + I(grade == "A")`."""
    infos = [factor.info for factor in (*_get_input_factors(spec), spec.roles["outcome"])]
    literals = {text for info in infos if info.reads_levels(name) for text in info.string_literals}
    for levels in filter(None, statistics.level_lists):
        validate_compared_spelling(name, levels, literals)


def _get_input_factors(spec: ModelSpec) -> list[Factor]:
    """Return the factors that a prediction evaluates, apart from the groups."""
    return [*spec.factors.values(), *([spec.roles["offset"]] if "offset" in spec.roles else [])]


def _collect_usages(spec: ModelSpec) -> dict[str, set[ColumnUsage]]:
    """Return the usages of each column that has a recorded type. A column that is only bare has none."""
    outcome = spec.roles["outcome"]
    usages: dict[str, set[ColumnUsage]] = {}
    for factor in (*_get_input_factors(spec), *([] if outcome.info.is_bare_column else [outcome])):
        for name in factor.info.columns:
            usages.setdefault(name, set())
        for name, usage in factor.info.usages:
            usages[name].add(usage)
    return usages


def _merge_types(name: str, partition_counts: dict[ColumnType, int], is_in_expression: bool) -> ColumnType:
    if len(partition_counts) == 1:
        return next(iter(partition_counts))
    types = [column_type for column_type, count in partition_counts.items() if count] or [FLOAT64_TYPE]
    kinds, dtypes = {column_type.kind for column_type in types}, {column_type.dtype for column_type in types}
    if len(types) == 1:
        return types[0]
    if kinds == {"number"} and (dtypes <= {"int64", "float64"} or not is_in_expression):
        return FLOAT64_TYPE
    if kinds <= {"text", "category"} and not (is_in_expression and any(item.is_ordered for item in types)):
        return ColumnType("text", "")
    descriptions = sorted({column_type.dtype or column_type.kind for column_type in types})
    raise DataError(
        f"{name} has different types in different partitions ({', '.join(descriptions)}). "
        "Give it one dtype with .astype()."
    )


def _merge_levels(statistics: SourceStatistics, needs_order: bool) -> tuple[Any, ...] | None:
    """Return the levels that expressions may receive, or None if they accept any text."""
    if not statistics.level_lists or None in statistics.level_lists:
        return None
    levels = tuple(dict.fromkeys(level for levels in statistics.level_lists for level in levels or ()))
    if needs_order:
        return levels
    is_identifier = len(levels) > MAX_COEFFICIENTS or (
        len(levels) >= MIN_IDENTIFIER_LEVEL_COUNT
        and MAX_IDENTIFIER_ROWS_PER_LEVEL * len(levels) >= statistics.value_count
    )
    if is_identifier:
        return None
    is_text = any(column_type.kind == "text" for column_type in statistics.types)
    return tuple(sorted(levels, key=str)) if is_text else levels
