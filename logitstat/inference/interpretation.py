"""The statistics that `interpret` reports."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from logitstat.families.effect_scales import COEFFICIENT, RISK_DIFFERENCE
from logitstat.formula.contrasts import Term
from logitstat.inference.contrast_estimates import estimate_contrast_interval
from logitstat.inference.contrasts import (
    Contrast,
    VariableContrasts,
    build_variable_contrasts,
)
from logitstat.inference.counterfactual import average_over_rows
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.quantity import IntervalEstimate
from logitstat.inference.standardization import (
    estimate_standardized_effect,
    estimate_step_slope,
    is_slope_contrast,
)
from logitstat.inference.term_tests import add_implied_terms, run_term_test
from logitstat.inference.variable_design import VariableDesign
from logitstat.utils.typing import Array, StepSizes


class EffectStatistics(NamedTuple):
    """One element for each equation or class, on the inference scale."""

    value: Array
    lower: Array
    upper: Array
    p_value: Array


class ContrastResult(NamedTuple):
    """A contrast on the link scale, and averaged over the training rows on the scale of the outcome.

    `conditional` is None where only the average applies. `average` is None if it is undefined or redundant.
    """

    contrast: Contrast
    conditional: EffectStatistics | None
    average: EffectStatistics | None
    notes: tuple[str, ...] = ()
    is_wald_fallback: bool = False


class Interaction(NamedTuple):
    variables: tuple[str, ...]
    p_value: float


class VariableResult(NamedTuple):
    variable: VariableContrasts
    interactions: list[Interaction]
    results: list[ContrastResult]


def compute_variable_results(fitted: FittedModel, per: StepSizes, alpha: float) -> list[VariableResult]:
    variables = build_variable_contrasts(fitted.estimate, fitted.variables, per)
    variable_design = VariableDesign(fitted.estimate.design, fitted.variables)
    has_tests = fitted.estimate.has_covariance and any(item.interacting_variables for item in variables)
    expanded = add_implied_terms(fitted) if has_tests else None
    return [
        VariableResult(
            variable,
            list(_test_interactions(expanded, variable_design, variable)),
            list(_evaluate_contrasts(fitted, variable, alpha)),
        )
        for variable in variables
    ]


def _test_interactions(
    expanded: FittedModel | None, variable_design: VariableDesign, variable: VariableContrasts
) -> Iterator[Interaction]:
    """Test each interaction that no other contains. `expanded` is the result of `add_implied_terms`."""
    groups: dict[frozenset[str], list[Term]] = {}
    for term in variable.terms if variable.interacting_variables else ():
        groups.setdefault(frozenset(variable_design.get_term_variables([term])), []).append(term)
    for names, terms in groups.items():
        if len(names) > 1 and not any(names < other_names for other_names in groups):
            p_value = np.nan
            if expanded is not None:
                tested_terms = [
                    term
                    for term in expanded.estimate.design.predictors
                    if names == set(variable_design.get_term_variables([term]))
                ]
                p_value = run_term_test(expanded, expanded.resolve_method(None), tested_terms).p_value
            yield Interaction(tuple(variable_design.get_term_variables(terms)), p_value)


def _evaluate_contrasts(
    fitted: FittedModel, variable: VariableContrasts, alpha: float
) -> Iterator[ContrastResult]:
    """Yield each contrast at each setting of the interacting variables, and then averaged over them."""
    estimate = fitted.estimate
    for _, group in groupby(variable.contrasts, lambda contrast: (contrast.compared, contrast.reference)):
        contrasts = list(group)
        for contrast in contrasts:
            row = contrast.compute_row(estimate.design)
            interval, p_values, is_fallback = estimate_contrast_interval(fitted, row, alpha)
            result = ContrastResult(contrast, EffectStatistics(*interval, p_values), None, (), is_fallback)
            is_averaged = estimate.effect_scale == COEFFICIENT or (
                estimate.effect_scale.is_ratio and not contrast.where
            )
            yield _add_average(result, fitted, alpha) if is_averaged else result
        if contrasts[0].where:
            overall = ContrastResult(replace(contrasts[0], where={}, where_labels=()), None, None)
            if (overall := _add_average(overall, fitted, alpha)).average is not None:
                yield overall


def _add_average(result: ContrastResult, fitted: FittedModel, alpha: float) -> ContrastResult:
    estimate, contrast, task = fitted.estimate, result.contrast, "interpret()"
    is_undefined = result.conditional is not None and not np.isfinite(result.conditional.value).all()
    if is_undefined or not fitted.has_rows or estimate.model.is_matched:
        return result
    if estimate.effect_scale == COEFFICIENT and is_slope_contrast(fitted, contrast):
        # Without a named measure, the convention is the average slope, as in marginal_effects().
        quantity, _, notes = average_over_rows(fitted, task, lambda data: estimate_step_slope(data, contrast))
    else:
        quantity, *_, notes = average_over_rows(
            fitted, task, lambda data: estimate_standardized_effect(data, contrast, RISK_DIFFERENCE)
        )
    if not np.isfinite(quantity.value).all() or not quantity.value.any():
        return result
    statistics = EffectStatistics(*IntervalEstimate.from_quantity(quantity, alpha), quantity.p_value)
    return result._replace(average=statistics, notes=notes)
