"""Binding of `survey=` and `subpopulation=` to the data, so that later steps read only named columns."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from logitstat.errors import DataError
from logitstat.formula.binding import Binder
from logitstat.formula.conditions import (
    UNKNOWN,
    Condition,
    bind_condition,
    to_truth_values,
    validate_compared_values,
)
from logitstat.formula.expressions import Factor
from logitstat.formula.rowwise import is_rowwise
from logitstat.formula.spec import ModelSpec, get_role_column_name, require_rowwise
from logitstat.frames.checks import describe_missing_column
from logitstat.frames.columns import Column, read_column, read_numbers
from logitstat.frames.frame import Frame, align_values, read_frame
from logitstat.sources.survey_design import LINEARIZATION_FIELDS, SurveyDesign, validate_survey
from logitstat.utils.typing import Array, ColumnArgument
lazy from logitstat.sources.dask import select_columns

SUBPOPULATION_COLUMN = get_role_column_name("subpopulation")


def bind_survey(design: SurveyDesign, data: Any) -> tuple[SurveyDesign, Any]:
    """Return the design with a name for each column, and `data`, a Frame or a Dask frame, with them."""
    validate_survey(design)
    is_in_memory = isinstance(data, Frame)
    names, vectors = data.names if is_in_memory else tuple(map(str, data.columns)), {}
    if not is_in_memory and design.replicate_weights is not None:
        raise DataError(
            "replicate_weights= refits the model for each replicate, which requires the rows in memory. "
            "Call .compute() on the Dask frame, or use strata= and clusters=."
        )

    def bind_column(role: str, argument: ColumnArgument) -> str:
        if isinstance(argument, str):
            if argument not in names:
                raise DataError(f"{role}={argument!r}: {describe_missing_column(argument, names)}")
            return argument
        if isinstance(argument, list | tuple) and all(
            isinstance(item, str) and item in names for item in argument
        ):
            raise DataError(
                f"{role} takes one column, not {argument!r}. For a multistage sample, give the first stage."
            )
        if not is_in_memory:
            raise DataError(f"With a Dask frame, {role} must name a column. Add it with .assign() first.")
        name = get_role_column_name(role)
        vectors[name] = read_column(align_values(argument, data.index, role), role).copy_numbers()
        return name

    changes: dict[str, Any] = {
        role: bind_column(role, argument)
        for role in ("weights", *LINEARIZATION_FIELDS)
        if (argument := getattr(design, role)) is not None
        and not (role == "population_size" and isinstance(argument, Real))
    }
    if replicates := design.list_replicates():
        changes["replicate_weights"] = [
            bind_column(f"replicate_weights[{index}]", argument) for index, argument in enumerate(replicates)
        ]
    return replace(design, **changes), data.replace_columns(vectors) if is_in_memory else data


def bind_subpopulation(
    argument: ColumnArgument, spec: ModelSpec, data: Any, variables: Mapping[str, object]
) -> tuple[ModelSpec, Any]:
    """Add the role "subpopulation" to `spec`, and its column to `data`: 1, 0, or NaN where unknown."""
    is_in_memory, name = isinstance(data, Frame), argument if isinstance(argument, str) else "subpopulation"
    role = Factor(name, f"Q({SUBPOPULATION_COLUMN!r})", name)
    spec = replace(spec, roles=spec.roles | {"subpopulation": role})
    if not is_in_memory:
        return spec, _assign_membership(argument, data, variables)
    if isinstance(argument, str):
        binder = Binder(data.names, data.index, variables)
        condition = bind_condition(argument, binder)
        frame = data.replace_columns(binder.vectors)
        validate_compared_values(condition, lambda name, _: frame.get_column(name))
        truth_values = condition.evaluate_rows(frame, binder.functions)
    else:
        truth_values = to_truth_values(read_column(align_values(argument, data.index, name), name), name)
    return spec, data.replace_columns({SUBPOPULATION_COLUMN: read_numbers(_mark_unknown(truth_values))})


def find_condition_columns(
    argument: ColumnArgument, data: Any, variables: Mapping[str, object]
) -> tuple[str, ...]:
    """Return the columns of a Frame that `subpopulation=` reads."""
    if not isinstance(argument, str) or not isinstance(data, Frame):
        return ()
    factors = bind_condition(argument, Binder(data.names, data.index, variables)).list_factors()
    return tuple(name for factor in factors for name in factor.info.columns)


def _mark_unknown(truth_values: Array) -> Array:
    return np.where(truth_values == UNKNOWN, np.nan, truth_values)


def _assign_membership(argument: ColumnArgument, data: Any, variables: Mapping[str, object]) -> Any:
    if not isinstance(argument, str):
        raise DataError("With a Dask frame, subpopulation must be an expression or a column name.")
    binder = Binder(tuple(map(str, data.columns)), None, variables)
    condition = bind_condition(argument, binder)
    inputs = select_columns(
        data, {name for factor in condition.list_factors() for name in factor.info.columns}
    )
    labels = {str(label): label for label in inputs.columns}

    @cache
    def read_distinct_values(name: str) -> Column:
        return read_column(inputs[labels[name]].drop_duplicates().compute(), name)

    def get_column(name: str, value: object) -> Column:
        is_numeric = is_numeric_dtype(inputs.dtypes[labels[name]]) and not isinstance(value, str)
        return Column(np.empty(0)) if is_numeric else read_distinct_values(name)  # saves a pass

    validate_compared_values(condition, get_column)
    evaluate = partial(_evaluate_partition, condition, binder.functions)
    return data.assign(**{SUBPOPULATION_COLUMN: inputs.map_partitions(evaluate, meta=(None, float))})


def _evaluate_partition(
    condition: Condition, functions: Mapping[str, Any], partition: pd.DataFrame
) -> pd.Series:
    frame = read_frame(partition)
    for factor in condition.list_factors():
        if len(frame) and not factor.info.is_elementwise:
            is_safe = not factor.info.depends_on_other_rows and is_rowwise(factor, frame, functions)
            require_rowwise([replace(factor, is_rowwise=is_safe)], "evaluating it by partitions")
    return pd.Series(_mark_unknown(condition.evaluate_rows(frame, functions)), partition.index)
