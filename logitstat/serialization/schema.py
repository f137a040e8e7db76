"""The explicit schema of the current format: the JSON keys of each record, and the encoding of values.

A key is written as "key", or as "key=attribute" where the attribute has another name. Renaming an
attribute therefore changes this file, and no saved file. A missing key takes the attribute's default.
"""

import dataclasses
import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, get_args, get_origin

import numpy as np
from cattrs import Converter, override
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn

from logitstat.covariance.base import Covariance, SurveyInfo
from logitstat.dataset.sample import SampleSummary
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.metadata import (
    FirthInfo,
    GEEInfo,
    GroupEffects,
    MatchingInfo,
    MixedInfo,
    PenaltyInfo,
    PoolingInfo,
    SelectionInfo,
    SelectionStep,
)
from logitstat.estimation.registry import MODELS, ModelInfo
from logitstat.estimation.scorecard_info import ExcludedVariable, ScorecardInfo, ScoreScale
from logitstat.estimation.variable_summary import VariableSummary
from logitstat.formula.contrasts import Coding, Subterm, Term
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor
from logitstat.formula.outcome import Outcome
from logitstat.formula.random_terms import Grouping, RandomTerm
from logitstat.formula.woe_bins import Bins
from logitstat.frames.column_types import ColumnType
from logitstat.frames.columns import MAX_EXACT_INTEGER
from logitstat.solvers.cone import SeparatingCone
from logitstat.utils.typing import Array

RECORD_KEYS: frozendict[type, str] = frozendict(
    {
        Estimate: (
            "model design sample params covariance aliased_columns relations relation_tolerances cone "
            "rank null_rank loglik null_loglik iteration_count notes boundary_row_count matching firth "
            "penalty selection population_event_rate scorecard mixed gee pooling arrays variables"
        ),
        Design: (
            "formula outcome roles factors codings terms names intercept_index intercept_value column_types "
            "variable_labels random_terms"
        ),
        RandomTerm: "grouping terms names is_correlated",
        Grouping: "name roles",
        Outcome: "name kind labels base_index",
        Factor: "name code text is_declared_categorical is_rowwise",
        Coding: "column_count levels reference_index matrices is_single_precision",
        Term: "name factors subterms start stop",
        Subterm: "factors is_full_rank",
        ColumnType: "kind dtype levels is_ordered is_parsed",
        SampleSummary: (
            "row_count nobs dropped_count zero_weight_count missing_counts class_counts outcome_totals "
            "mean_offset weight_scale saturated_loglik log_binomial_sum notes dropped_nobs outside_count"
        ),
        Covariance: "factor df cov_type description cluster_count cluster_name survey",
        SurveyInfo: "max_rank stratum_count replicate_count replicate_method",
        SeparatingCone: "directions space constraints center tolerance is_truncated is_approximate",
        MatchingInfo: "group_count no_event_count only_event_count",
        FirthInfo: "penalized_loglik penalized_null_loglik",
        PenaltyInfo: "strength l1_ratio rule fold_count",
        PoolingInfo: "imputation_count imputed_counts dispersion is_firth",
        SelectionInfo: "criterion steps",
        SelectionStep: "action term df criterion reason",
        ScorecardInfo: "scale factor_bins score_bins excluded performance",
        ScoreScale: "base_score base_odds points_to_double_odds round_points",
        ExcludedVariable: "name reason information_value",
        Bins: "edges groups special_values nonevent_counts event_counts",
        MixedInfo: "factor_basis node_count level_counts fixed_loglik pearson_chi2 effects",
        GroupEffects: "labels modes std_devs",
        GEEInfo: "correlation parameters labels dispersion qic",
        VariableSummary: "levels labels sd quartiles expressions level_values has_condition_labels is_step",
    }
)


def encode_estimate(estimate: Estimate) -> Any:
    return _build_converter().unstructure(estimate)


def decode_estimate(document: Any) -> Estimate:
    return _build_converter().structure(document, Estimate)


@cache
def _build_converter() -> Converter:
    converter = Converter(detailed_validation=False, unstruct_collection_overrides={tuple: list})
    converter.register_unstructure_hook(float, _encode_float)
    converter.register_structure_hook(float, lambda value, _: _decode_float(value))
    converter.register_unstructure_hook_func(lambda annotation: annotation in (Any, object), _encode_scalar)
    converter.register_structure_hook_func(
        lambda annotation: annotation in (Any, object), lambda value, _: _decode_scalar(value)
    )
    converter.register_structure_hook_func(
        lambda annotation: annotation == tuple[Any, ...], lambda items, _: tuple(map(_decode_scalar, items))
    )
    for annotation in (str, int, bool):
        converter.register_unstructure_hook(annotation, annotation)
        converter.register_structure_hook(annotation, _require_type)
    converter.register_unstructure_hook_func(lambda annotation: annotation == Array, _encode_array)
    converter.register_structure_hook_func(
        lambda annotation: annotation == Array, lambda value, _: _decode_array(value)
    )
    converter.register_unstructure_hook_factory(_is_dict, partial(_make_dict_encoder, converter))
    converter.register_structure_hook_factory(_is_dict, partial(_make_dict_decoder, converter))
    converter.register_unstructure_hook_factory(
        dataclasses.is_dataclass,
        lambda record_type: make_dict_unstructure_fn(record_type, converter, **_build_overrides(record_type)),
    )
    converter.register_structure_hook_factory(
        dataclasses.is_dataclass,
        lambda record_type: make_dict_structure_fn(record_type, converter, **_build_overrides(record_type)),
    )
    converter.register_unstructure_hook(ModelInfo, lambda model: model.name)
    converter.register_structure_hook(ModelInfo, lambda name, _: MODELS[name])
    return converter


def _build_overrides(record_type: type) -> dict[str, Any]:
    """Map attributes to keys. Raise RuntimeError if `RECORD_KEYS` omits an attribute or has an extra one."""
    keys = {entry.rpartition("=")[2]: entry.partition("=")[0] for entry in RECORD_KEYS[record_type].split()}
    fields = dataclasses.fields(record_type)
    saved_names = {field.name for field in fields if field.metadata.get("saved", True)}
    if saved_names != set(keys):
        raise RuntimeError(
            f"RECORD_KEYS[{record_type.__name__}] and the attributes differ in {saved_names ^ set(keys)}."
        )
    return {
        field.name: override(rename=keys.get(field.name), omit=field.name not in keys) for field in fields
    }


def _is_dict(annotation: Any) -> bool:
    return get_origin(annotation) is dict


def _make_dict_encoder(converter: Converter, annotation: Any) -> Callable[[dict[Any, Any]], list[Any]]:
    """Encode a dict as a list of pairs, because its order matters and JSON tools may sort keys."""
    key_type, value_type = get_args(annotation)
    return lambda mapping: [
        [converter.unstructure(key, key_type), converter.unstructure(value, value_type)]
        for key, value in mapping.items()
    ]


def _make_dict_decoder(converter: Converter, annotation: Any) -> Callable[[Any, Any], dict[Any, Any]]:
    key_type, value_type = get_args(annotation)
    return lambda pairs, _: {
        converter.structure(key, key_type): converter.structure(value, value_type) for key, value in pairs
    }


def _require_type(value: Any, annotation: type) -> Any:
    if not isinstance(value, annotation):
        raise TypeError(f"expected {annotation.__name__}, not {value!r:.40}")
    return value


def _encode_float(value: float) -> Any:
    return float(value) if math.isfinite(value) else {"float": str(value)}


def _decode_float(value: Any) -> float:
    return float(value["float"]) if isinstance(value, dict) else value + 0.0


def _encode_scalar(value: Any) -> Any:
    """Encode a level. Tags keep its type through tools that write 1.0 as 1 or round long integers."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return {"float": repr(value)}
    # JSON tools read larger integers as rounded doubles.
    return {"int": str(value)} if isinstance(value, int) and abs(value) > MAX_EXACT_INTEGER else value


def _decode_scalar(value: Any) -> Any:
    if isinstance(value, dict):
        return int(value["int"]) if "int" in value else float(value["float"])
    if not isinstance(value, str | int | float | None):
        raise TypeError(f"expected a level, not {value!r:.40}")
    return value


def _encode_array(array: Array) -> Any:
    values = array.ravel().tolist()
    return {
        "shape": list(array.shape),
        "values": values if np.isfinite(array).all() else list(map(_encode_float, values)),
    }


def _decode_array(document: Any) -> Array:
    return np.array(list(map(_decode_float, document["values"])), dtype=float).reshape(document["shape"])
