"""Validation of the keyword arguments of models, and their conversion to options and estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, TypedDict, get_args

from logitstat.errors import ArgumentError, DataError
from logitstat.estimation.estimate import Estimator
from logitstat.estimation.estimators import Firth, MaximumLikelihood
from logitstat.estimation.registry import ModelInfo
from logitstat.formula.outcome import OutcomeKind
from logitstat.formula.spec import ModelOptions
from logitstat.frames.columns import to_level_key
from logitstat.solvers.maximum_likelihood import DEFAULT_MAX_ITERATIONS
from logitstat.sources.base import Dataset
from logitstat.sources.memory import require_in_memory
from logitstat.sources.survey_design import SurveyDesign, validate_survey
from logitstat.utils.typing import ColumnArgument, Label
from logitstat.utils.validation import find_closest_match, validate_choice, validate_count
lazy from logitstat.estimation.gee import GeneralizedEstimatingEquations
lazy from logitstat.estimation.mixed import MarginalMaximumLikelihood

type FitMethod = Literal["irls", "firth", "gee"]
type CorrelationStructure = Literal["independence", "exchangeable", "ar1", "unstructured"]

_ROLES = ("trials", "groups", "freq_weights", "sampling_weights", "offset")
_OUTCOME_KEYWORDS = ("event", "base", "order")
_AMBIGUOUS_WEIGHT_KEYWORDS = ("weights", "weight", "var_weights", "sample_weight")


class CommonKeywords(TypedDict, total=False):
    """The keywords of every model. `Model` documents them."""

    reference: Mapping[str, Label] | None
    freq_weights: ColumnArgument | None
    sampling_weights: ColumnArgument | None
    offset: ColumnArgument | None
    clusters: ColumnArgument | Sequence[ColumnArgument] | None
    survey: SurveyDesign | None
    subpopulation: ColumnArgument | None
    missing: Literal["drop", "raise"]
    variables: Mapping[str, object] | None


def validate_keywords(function_name: str, keywords: Mapping[str, object], valid_names: Sequence[str]) -> None:
    for name in keywords:
        if name in valid_names:
            continue
        match = find_closest_match(name, valid_names)
        hint = f" Did you mean {match}=?" if match else ""
        if name in _AMBIGUOUS_WEIGHT_KEYWORDS:
            hint = (
                " There are two kinds of weights. Use freq_weights= if a row represents that many identical "
                "observations, and sampling_weights= if rows were sampled with unequal probabilities."
            )
        raise ArgumentError(
            f"{function_name} has no keyword {name}=.{hint} It takes {', '.join(valid_names)}."
        )


def build_options(
    model: ModelInfo,
    outcome_kind: OutcomeKind,
    own_keywords: Mapping[str, object],
    common_keywords: Mapping[str, object],
) -> ModelOptions:
    validate_keywords(model.name, common_keywords, [*own_keywords, *CommonKeywords.__annotations__])
    keywords = {**own_keywords, **common_keywords}
    reference = keywords.get("reference")
    if not isinstance(reference, Mapping | None):
        raise DataError(f"reference must be a dict, as in reference={{'grade': 'B'}}, not {reference!r:.60}.")
    _validate_survey_keywords(keywords)
    return ModelOptions(
        outcome_kind,
        outcome_choice=next((keywords[name] for name in _OUTCOME_KEYWORDS if name in keywords), None),
        roles={role: keywords.get(role) for role in _ROLES},
        reference=dict(reference or {}),
        missing=str(keywords.get("missing", "drop")),
        has_implicit_intercept=not model.family.has_intercept,
    )


def _validate_survey_keywords(keywords: Mapping[str, object]) -> None:
    if (survey := keywords.get("survey")) is None:
        return
    validate_survey(survey)
    for name in ("sampling_weights", "clusters"):
        if keywords.get(name) is not None:
            raise DataError(f"survey= describes the whole design, so {name}= belongs in the SurveyDesign.")


def build_estimator(
    model: ModelInfo,
    method: FitMethod,
    maxiter: int = DEFAULT_MAX_ITERATIONS,
    quadrature_points: int | None = None,
) -> Estimator:
    validate_choice("method=", method, get_args(FitMethod.__value__))
    validate_count("maxiter", maxiter, 1)
    if model.has_random_effects and method == "irls":
        return MarginalMaximumLikelihood(quadrature_points, maxiter)
    if quadrature_points is not None:
        raise DataError(
            "quadrature_points= requires method='irls' and a random term, as in y ~ x + (1 | group)."
        )
    if method == "gee":
        return GeneralizedEstimatingEquations(max_iterations=maxiter)
    return Firth(maxiter) if method == "firth" else MaximumLikelihood(maxiter)


def apply_gee_options(
    estimator: Estimator,
    dataset: Dataset,
    correlation: CorrelationStructure | None,
    time: ColumnArgument | None,
) -> tuple[Estimator, Dataset]:
    if not isinstance(estimator, GeneralizedEstimatingEquations):
        if correlation is not None or time is not None:
            raise DataError("correlation= and time= require method='gee'.")
        return estimator, dataset
    if correlation is not None:
        validate_choice("correlation=", correlation, get_args(CorrelationStructure.__value__))
        estimator = replace(estimator, correlation=correlation)
    if time is None:
        return estimator, dataset
    dataset, times = require_in_memory(dataset, "GEE").add_times(time, must_be_ordered=correlation == "ar1")
    return replace(estimator, time_labels=tuple(map(to_level_key, times))), dataset
