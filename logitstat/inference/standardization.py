"""Standardized effects: a contrast applied to every training row, on the scale of the outcome."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitstat.errors import DataError
from logitstat.families.effect_scales import EffectScale
from logitstat.inference.contrasts import Contrast
from logitstat.inference.counterfactual import (
    CounterfactualData,
    Effect,
    compare_averages,
    estimate_average,
    make_undefined_effect,
)
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.quantity import Quantity
from logitstat.inference.slopes import estimate_average_slope

OUTSIDE_DOMAIN_REASON = "the change moves some rows outside the domain of a term"


class StandardizedEffect(NamedTuple):
    """A difference or log ratio of two average predictions. `reason` explains any NaN in `effect`."""

    effect: Quantity
    exposed_mean: Quantity
    reference_mean: Quantity
    reason: str
    notes: tuple[str, ...] = ()


def estimate_standardized_effect(
    data: CounterfactualData, contrast: Contrast, scale: EffectScale
) -> StandardizedEffect:
    """Compare the average predictions under the two sides of `contrast`, with `contrast.where` in every row.

    A step or a multiplier is applied to each row's observed value.
    """
    try:
        exposed, reference = _apply_contrast(data.set_variables(contrast.where), contrast)
    except DataError:
        quantity, reason, _ = make_undefined_effect(data.estimate, OUTSIDE_DOMAIN_REASON, scale)
        return StandardizedEffect(quantity, quantity, quantity, reason)
    quantity, reason, notes = compare_averages(exposed, reference, scale)
    exposed_mean, reference_mean = estimate_average(exposed).quantity, estimate_average(reference).quantity
    return StandardizedEffect(quantity, exposed_mean, reference_mean, reason, notes)


def is_slope_contrast(fitted: FittedModel, contrast: Contrast) -> bool:
    """Return whether `contrast` is a step in a variable that has a derivative."""
    return contrast.kind == "step" and not fitted.variables[contrast.name].is_step


def estimate_step_slope(data: CounterfactualData, contrast: Contrast) -> Effect:
    """Return the average slope multiplied by the step of `contrast`."""
    effect = estimate_average_slope(data.set_variables(contrast.where), contrast.name)
    slope, step = effect.quantity, contrast.size
    scaled = replace(slope, value=slope.value * step, covariance_factor=slope.covariance_factor * step)
    return effect._replace(quantity=scaled)


def _apply_contrast(
    data: CounterfactualData, contrast: Contrast
) -> tuple[CounterfactualData, CounterfactualData]:
    name, design = contrast.name, data.variable_design.design
    if contrast.kind == "step":
        return data.shift_variable(name, increment=contrast.size), data
    if contrast.kind == "multiple":
        return data.shift_variable(name, multiplier=contrast.size), data
    if contrast.kind != "term":
        return data.set_variables({name: contrast.compared}), data.set_variables({name: contrast.reference})
    terms = [contrast.find_term(design)]
    if contrast.is_between_levels:
        exposed, reference = (
            data.replace_terms(terms, {name: np.full(len(data.block), code)})
            for code in (contrast.compared, contrast.reference)
        )
        return exposed, reference
    values = data.variable_design.encode_factor(design.factors[name], data.frame)
    return data.replace_terms(terms, {name: values + contrast.size}), data
