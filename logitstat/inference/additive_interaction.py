"""Interaction of two exposures on the multiplicative and additive scales (Hosmer and Lemeshow 1992)."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.notes import build_inference_notes
from logitstat.families.effect_scales import MEAN_DIFFERENCE, ODDS_RATIO, RISK_RATIO
from logitstat.inference.contrast_estimates import estimate_contrast
from logitstat.inference.contrasts import build_variable_contrasts
from logitstat.inference.counterfactual import CounterfactualData, average_over_rows, compare_averages
from logitstat.inference.covariate_contrast import compute_row_difference
from logitstat.inference.effect_measures import Measure, resolve_measure
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import require_standard_errors
from logitstat.inference.quantity import Quantity, make_quantity
from logitstat.inference.ratios import get_measure_key
from logitstat.inference.variable_design import VariableDesign
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_choice, validate_fraction

TASK = "estimate_interaction()"
INDEX_SCALES = frozendict(
    multiplicative=RISK_RATIO, reri=MEAN_DIFFERENCE, ap=MEAN_DIFFERENCE, synergy=RISK_RATIO
)


class Exposure(NamedTuple):
    name: str
    exposed: object
    reference: object


def estimate_interaction(
    fitted: FittedModel,
    first: str,
    second: str,
    levels: Mapping[str, tuple[object, object]] | None,
    at: Mapping[str, object] | None,
    measure: str | None,
    alpha: float,
) -> pd.DataFrame:
    validate_fraction("alpha", alpha)
    require_standard_errors(fitted.estimate, "interaction measures")
    if first == second:
        raise DataError(f"An interaction requires two different variables, but both are {first!r}.")
    if not isinstance(levels, Mapping | None):
        raise DataError(f"levels must be a dict, as in levels={{{first!r}: (exposed, reference)}}.")
    if not isinstance(at, Mapping | None):
        raise DataError("at must be a dict of values, as in at={'age': 40}.")
    for name in levels or ():
        validate_choice("variable in levels=", name, [first, second])
    for name in at or ():
        if name in (first, second):
            raise DataError(
                f"at= cannot fix the exposure {name}. Pass levels={{{name!r}: (exposed, reference)}}."
            )
    resolved_measure = _resolve_ratio_measure(fitted, measure)
    exposures = [_resolve_exposure(fitted, name, levels or {}) for name in (first, second)]
    original, fitted = fitted, _add_product_terms(fitted, first, second)
    log_ratios = _estimate_log_ratios(fitted, exposures, dict(at or {}), resolved_measure)
    indices = _compute_indices(fitted.estimate, *log_ratios)
    frames = {name: item.to_frame(alpha) for name, item in indices.items()}
    values = np.array([quantity.value for quantity in log_ratios])
    with np.errstate(all="ignore"):  # a negative index has no logarithm, and therefore no interval
        frames["synergy"]["estimate"] = np.expm1(values[2]) / np.expm1(values[:2]).sum(axis=0)
    if classes := fitted.estimate.classes:
        frames = {name: frame.set_axis(pd.Index(classes, name="outcome")) for name, frame in frames.items()}
    table = pd.concat(frames) if classes else pd.concat(frames).droplevel(1)
    table.attrs["absent"] = {
        name: "the interval is computed on the log scale, so it requires a positive index"
        if np.isfinite(values).all()
        else "a combination of the two variables is empty, or its estimate is infinite"
        for name, frame in frames.items()
        if frame["p_value"].isna().any()
    }
    table.attrs["notes"] = [
        *_describe_measures(exposures, resolved_measure, values),
        *[f"The model was refitted with a {first} × {second} interaction."] * (fitted is not original),
        *build_inference_notes(fitted.estimate),
    ]
    return table


def _resolve_ratio_measure(fitted: FittedModel, name: str | None) -> Measure:
    estimate = fitted.estimate
    if name is None and not estimate.effect_scale.is_ratio and estimate.family.is_probability:
        name = get_measure_key(RISK_RATIO)
    measure = resolve_measure(estimate, name)
    if not measure.scale.is_ratio:
        raise DataError(
            f"The interaction measures are functions of ratios, not of {measure.scale.name}s. On that "
            "scale, estimate_subgroups() tests additive interaction."
        )
    if measure.is_standardized and estimate.has_sampling_weights:
        raise DataError(
            "With sampling weights, standardized risk ratios have no joint covariance. For interaction "
            "measures from risk ratios, fit Poisson to the binary outcome."
        )
    return measure


def _resolve_exposure(
    fitted: FittedModel, name: str, levels: Mapping[str, tuple[object, object]]
) -> Exposure:
    """By default, compare the two levels of a variable, or the default step above its median."""
    validate_choice("variable", name, fitted.variables)
    if name in levels:
        if np.shape(np.array(levels[name], dtype=object)) != (2,) or levels[name][0] == levels[name][1]:
            raise DataError(f"levels[{name!r}] must be (exposed, reference), not {levels[name]!r}.")
        return Exposure(name, *levels[name])
    pairs = {
        (contrast.compared, contrast.reference)
        for variable in build_variable_contrasts(fitted.estimate, fitted.variables, None)
        for contrast in variable.contrasts
        if variable.name == name and contrast.kind != "term"
    }
    if len(pairs) != 1:
        choices = fitted.variables[name].levels
        raise DataError(
            f"{name} has no single comparison. Choose one with levels={{{name!r}: (exposed, reference)}}"
            + (f", from {format_list(choices)}." if choices else ".")
        )
    return Exposure(name, *pairs.pop())


def _add_product_terms(fitted: FittedModel, first: str, second: str) -> FittedModel:
    variable_design = VariableDesign(fitted.estimate.design, fitted.variables)
    if second in variable_design.get_interacting_variables(first):
        return fitted
    if fitted.estimate.pooling:
        raise DataError(
            f"Imputations without the {first} × {second} interaction would bias it toward 0. Put it in the "
            "formulas of both impute_missing and the model."
        )
    spec = fitted.require_dataset("Adding the interaction to the model").spec
    factors = ([factor.name for factor in variable_design.get_factors(name)] for name in (first, second))
    return fitted.refit_spec(TASK, replace(spec, terms=(*spec.terms, *product(*factors))))


def _estimate_log_ratios(
    fitted: FittedModel, exposures: list[Exposure], at: dict[str, object], measure: Measure
) -> list[Quantity]:
    """Compare the first exposure alone, the second alone, and both, with neither."""
    reference = at | {item.name: item.reference for item in exposures}
    first, second = ({item.name: item.exposed} for item in exposures)
    profiles = [reference | first, reference | second, reference | first | second]
    if measure.is_standardized:

        def compare_profiles(data: CounterfactualData) -> list[Quantity]:
            unexposed = data.apply_settings(reference)
            return [
                compare_averages(data.apply_settings(item), unexposed, RISK_RATIO).quantity
                for item in profiles
            ]

        return average_over_rows(fitted, TASK, compare_profiles)
    variable_design = VariableDesign(fitted.estimate.design, fitted.variables)
    rows = (compute_row_difference(variable_design, profile, reference) for profile in profiles)
    return [estimate_contrast(fitted.estimate, row) for row in rows]


def _compute_indices(
    estimate: Estimate, first: Quantity, second: Quantity, joint: Quantity
) -> dict[str, Quantity]:
    """Apply the delta method to the three log ratios. Ratios of ratios stay on the log scale."""
    rr10, rr01, rr11 = np.exp([first.value, second.value, joint.value])  # indexed by the two exposures
    with np.errstate(all="ignore"):  # undefined values are masked below
        excess_sum, reri = rr10 + rr01 - 2, rr11 - rr10 - rr01 + 1
        values_and_gradients = {
            "multiplicative": (joint.value - first.value - second.value, (-1, -1, 1)),
            "reri": (reri, (-rr10, -rr01, rr11)),
            "ap": (reri / rr11, (-rr10 / rr11, -rr01 / rr11, (rr10 + rr01 - 1) / rr11)),
            "synergy": (
                np.log((rr11 - 1) / excess_sum),
                (-rr10 / excess_sum, -rr01 / excess_sum, rr11 / (rr11 - 1)),
            ),
        }
        indices = {}
        for name, (value, gradient) in values_and_gradients.items():
            pairs = zip((first, second, joint), gradient, strict=True)
            factor = np.sum([item.covariance_factor * weight for item, weight in pairs], axis=0)
            indices[name] = make_quantity(estimate, value, factor, INDEX_SCALES[name]).mask_values(
                np.isnan(value)
            )
    return indices


def _describe_measures(exposures: list[Exposure], measure: Measure, log_ratios: Array) -> Iterator[str]:
    comparisons = " and ".join(f"{item.name} ({item.exposed} vs {item.reference})" for item in exposures)
    yield (
        f"Interaction of {comparisons}, from {'standardized ' * measure.is_standardized}"
        f"{measure.scale.name}s. reri is the relative excess risk due to interaction, and ap the "
        "attributable proportion. Delta-method intervals; each p-value tests no interaction."
    )
    if measure.scale == ODDS_RATIO:
        yield (
            "Additive measures from odds ratios approximate those from risk ratios only if the outcome is "
            "rare. For a common outcome in a cohort, use measure='risk_ratio'."
        )
    if (log_ratios < 0).any():
        yield (
            "Some combination has a ratio below 1. The additive measures assume that the reference has the "
            "lowest risk (Knol and others 2011); levels= changes the reference."
        )
