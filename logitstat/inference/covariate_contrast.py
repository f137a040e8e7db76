"""The contrast between two covariate profiles that the user specifies."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.notes import build_inference_notes
from logitstat.families.effect_scales import ODDS_RATIO
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.inference.contrast_estimates import describe_wald_fallback, estimate_contrast_interval
from logitstat.inference.contrasts import compute_design_difference
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import explain_undefined_test
from logitstat.inference.ratios import get_measure_key
from logitstat.inference.variable_design import VariableDesign
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_choice, validate_fraction

type Profile = Mapping[str, object]


def tabulate_contrast(
    fitted: FittedModel, a: Profile, b: Profile, at: Profile | None, alpha: float
) -> pd.DataFrame:
    """Return the effect of profile `a` against `b`, on the link's scale. Both share the values in `at`."""
    if not all(isinstance(profile, Mapping) for profile in (a, b, at or {})):
        raise DataError("Each profile must be a dict, as in contrast({'age': 60}, {'age': 40}).")
    validate_fraction("alpha", alpha)
    estimate, shared = fitted.estimate, dict(at or {})
    row = compute_row_difference(
        _build_variable_design(fitted, [a, b, shared]), shared | dict(a), shared | dict(b)
    )
    if not row.any():
        raise DataError("The two profiles have the same row of the design matrix. Give values that differ.")
    label = " vs ".join(
        ", ".join(f"{name} = {value}" for name, value in profile.items()) for profile in (a, b)
    )
    interval, p_values, is_fallback = estimate_contrast_interval(fitted, row, alpha)
    table = pd.DataFrame(
        np.vstack([estimate.effect_scale.back_transform(np.array(interval)), p_values]).T,
        pd.MultiIndex.from_product([estimate.classes, [label]]) if estimate.classes else [label],
        [_get_estimate_column(estimate), "ci_lower", "ci_upper", "p_value"],
    )
    table.attrs["absent"] = {label: explain_undefined_test(estimate)} if np.isnan(p_values).any() else {}
    table.attrs["notes"] = [*describe_wald_fallback([label] * is_fallback), *build_inference_notes(estimate)]
    return table


def _get_estimate_column(estimate: Estimate) -> str:
    scale = ODDS_RATIO if estimate.classes else estimate.effect_scale  # as in odds_ratios()
    return get_measure_key(scale) if scale.is_ratio else "estimate"


def _build_variable_design(fitted: FittedModel, profiles: list[Profile]) -> VariableDesign:
    """Summaries take a pass over the rows, and are required only if a variable can be an expression."""
    design = fitted.estimate.design
    factors = [
        factor for profile in profiles for name in profile for factor in design.variables.get(name, [None])
    ]
    is_bare = all(factor is not None and factor.info.is_bare_column for factor in factors)
    return VariableDesign(design, {} if is_bare else fitted.variables)


def compute_row_difference(variable_design: VariableDesign, first: Profile, second: Profile) -> Array:
    """Return the design row of `first` minus that of `second`. Variables that cancel can be omitted."""
    valid_names = dict.fromkeys([*variable_design.variables, *variable_design.source_design.variables])
    for name, value in (*first.items(), *second.items()):
        validate_choice("variable", name, valid_names)
        if not pd.api.types.is_scalar(value) or pd.isna(value):
            raise DataError(f"A profile takes one value of {name}, not {value!r}.")
    if unpaired_names := first.keys() ^ second.keys():
        raise DataError(
            f"Only one profile gives {format_list(sorted(unpaired_names), quote=False)}. "
            "Give it in both, or in at=."
        )
    changed_names = [name for name in first if first[name] != second[name]]
    frames: list[Frame] = []
    changed_columns: set[str] = set()
    for profile in (first, second):
        columns: dict[str, Column] = {}
        for name, value in profile.items():
            columns |= (new_columns := variable_design.make_setting_columns(name, [value]))
            if name in changed_names:
                changed_columns.update(new_columns, variable_design.get_dependent_expressions(new_columns))
        empty_frame = Frame((), pd.RangeIndex(1))
        frames.append(empty_frame.replace_columns(variable_design.propagate_columns(empty_frame, columns)))
    design, terms = variable_design.design, variable_design.get_terms(changed_columns)
    for frame in frames:
        _require_columns(variable_design, variable_design.get_term_columns(terms), frame)
        for factor in design.factors.values():  # a misspelled level is an error even where it would cancel
            if factor.is_rowwise and factor.info.columns and set(factor.info.columns) <= set(frame.names):
                variable_design.encode_factor(factor, frame)
    first_values, second_values = (variable_design.evaluate_factors(terms, frame) for frame in frames)
    factor_values = {name: np.concatenate([first_values[name], second_values[name]]) for name in first_values}
    return compute_design_difference(design, terms, factor_values)


def _require_columns(variable_design: VariableDesign, columns: list[str], frame: Frame) -> None:
    expressions = variable_design.expressions
    absent_names = dict.fromkeys(
        name
        for column in columns
        if column not in frame.names
        for name in (expressions[column].info.columns if column in expressions else [column])
        if name not in frame.names
    )
    if absent_names:
        raise DataError(
            f"This contrast depends on {format_list(absent_names, quote=False)}, through an interaction. "
            "Give a value in at=."
        )
