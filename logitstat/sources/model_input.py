"""The data given to a model, with its parsed formula, before any row is read."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logitstat.errors import DataError
from logitstat.formula.spec import ModelOptions, ModelSpec, build_spec
from logitstat.frames.frame import (
    Frame,
    copy_mutable_columns,
    is_dask_frame,
    read_frame,
    read_matrix,
    read_variable_labels,
)
from logitstat.sources.base import Dataset
from logitstat.sources.memory import read_dataset
from logitstat.sources.survey_design import SurveyDesign
from logitstat.utils.call_stack import get_calling_frame
from logitstat.utils.typing import ColumnArgument, ColumnValues
lazy from logitstat.sources.dask import read_dask_dataset
lazy from logitstat.sources.survey_input import bind_subpopulation, bind_survey, find_condition_columns


@dataclass(frozen=True)
class ModelInput:
    """`data` is a Frame, or a Dask frame. `survey` names its columns."""

    spec: ModelSpec
    data: Any
    survey: SurveyDesign | None = None
    subpopulation_columns: tuple[str, ...] = ()

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.data, Frame)

    def read_dataset(self, spec: ModelSpec) -> Dataset:
        dataset = read_dataset(spec, self.data) if self.is_in_memory else read_dask_dataset(spec, self.data)
        return dataset if self.survey is None else dataset.add_survey(self.survey)


def read_model_input(
    formula: str | ColumnValues,
    data: Any,
    options: ModelOptions,
    variables: Any,
    survey: SurveyDesign | None = None,
    subpopulation: ColumnArgument | None = None,
) -> ModelInput:
    """For the array form, `formula` is the outcome. By default, `variables` are those of the calling code."""
    if variables is None:
        caller = get_calling_frame()[0]
        variables = ChainMap(caller.f_locals, caller.f_globals)
    reserved_columns = set(options.reserved_columns)
    reserved_columns |= {subpopulation} if isinstance(subpopulation, str) else set()
    if survey is not None:
        reserved_columns |= survey.column_names
        options = replace(options, roles=options.roles | {"sampling_weights": survey.weights})
    options = replace(options, reserved_columns=frozenset(reserved_columns))
    spec, data = _bind_formula(formula, data, options, variables)
    subpopulation_columns: tuple[str, ...] = ()
    if subpopulation is not None:
        subpopulation_columns = find_condition_columns(subpopulation, data, variables)
        spec, data = bind_subpopulation(subpopulation, spec, data, variables)
    if survey is not None:
        survey, data = bind_survey(survey, data)
    return ModelInput(spec, data, survey, subpopulation_columns)


def _bind_formula(
    formula: str | ColumnValues, data: Any, options: ModelOptions, variables: Mapping[str, object]
) -> tuple[ModelSpec, Any]:
    if is_dask_frame(data):
        if options.roles.get("groups") is not None or not isinstance(formula, str):
            raise DataError(
                "A Dask frame requires a formula, and a model without groups=. Call .compute() first."
            )
        spec, _ = build_spec(formula, tuple(map(str, data.columns)), None, options, variables)
        if spec.random_terms:
            raise DataError("A model with random effects requires the rows in memory. Call .compute() first.")
        return spec, data.copy()  # assignment to a column changes a Dask frame in place
    frame = read_frame(data) if isinstance(formula, str) else read_matrix(data, outcome=formula)
    spec, vectors = build_spec(formula, frame.names, frame.index, options, variables)
    if labels := read_variable_labels(data):
        spec = replace(spec, variable_labels={name: labels[name] for name in spec.columns if name in labels})
    if isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.dtype.names):
        # A model without "." packs its plain columns when it is created, so they need no second copy.
        frame = read_frame(copy_mutable_columns(data, () if spec.dot_columns else spec.plain_columns))
    return spec, frame.replace_columns(vectors)
