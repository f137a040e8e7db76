"""Recognition and validation of multiply imputed data as the input of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from logitstat.errors import DataError
from logitstat.frames.frame import read_variable_labels
from logitstat.imputation.external import is_frame_sequence, read_completed_frames
from logitstat.sources.model_input import ModelInput
lazy from logitstat.imputation.completed_data import CompletedData
lazy from logitstat.results.imputations import Imputations
lazy from logitstat.sources.imputed import validate_unsupervised

_VARYING_ROLES = ("outcome", "offset")


def read_completed_data(formula: object, data: object) -> CompletedData | None:
    """Return None unless `data` is the result of `impute_missing`, or a list of frames."""
    if not isinstance(data, Imputations) and not is_frame_sequence(data):
        return None
    if not isinstance(formula, str):
        raise DataError("Imputed data requires a formula, such as 'y ~ x', with the outcome as a column.")
    if isinstance(data, Imputations):
        return replace(data._data, variable_labels=read_variable_labels(data._source))
    frames = cast("Sequence[object]", data)
    return replace(read_completed_frames(frames), variable_labels=read_variable_labels(frames[0]))


def bind_completed_data(model_input: ModelInput, completed: CompletedData) -> ModelInput:
    """Validate the input that was read from the interleaved imputations, and restore its variable labels."""
    validate_observed_columns(completed, _find_structure_columns(model_input))
    validate_unsupervised(spec := model_input.spec)
    labels = {name: label for name, label in completed.variable_labels.items() if name in spec.columns}
    return replace(model_input, spec=replace(spec, variable_labels=labels))


def _find_structure_columns(model_input: ModelInput) -> dict[str, str]:
    """Return the columns that select, weight or group the rows, with the keyword that names each."""
    survey_names = () if model_input.survey is None else model_input.survey.column_names
    roles = {role: factor for role, factor in model_input.spec.roles.items() if role not in _VARYING_ROLES}
    return (
        {name: role for role, factor in roles.items() for name in factor.info.columns}
        | dict.fromkeys(survey_names, "survey")
        | dict.fromkeys(model_input.subpopulation_columns, "subpopulation")
    )


def validate_observed_columns(completed: CompletedData, keywords_by_column: Mapping[str, str]) -> None:
    """Rubin's rules require the same rows, weights and groups in every imputation."""
    for name, keyword in keywords_by_column.items():
        if name in completed.columns:
            raise DataError(
                f"{keyword}= uses {name}, which has imputed values, so the rows, weights or groups would "
                f"differ between imputations. Drop the rows where {name} is missing before imputing."
            )


def find_named_columns(**arguments: object) -> dict[str, str]:
    """Return the columns that keyword arguments give by name, with the keyword of each."""
    return {
        name: keyword
        for keyword, argument in arguments.items()
        for name in (argument if isinstance(argument, list | tuple) else [argument])
        if isinstance(name, str)
    }
