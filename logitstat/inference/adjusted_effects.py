"""The statistics of an effect table: counts, crude and adjusted effects, and tests, for each variable."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.separation_note import compute_class_counts
from logitstat.formula.contrasts import Term
from logitstat.inference.contrast_estimates import describe_wald_fallback, estimate_contrast_interval
from logitstat.inference.contrasts import Contrast, VariableContrasts
from logitstat.inference.counterfactual import average_over_rows, merge_notes
from logitstat.inference.effect_measures import MARGINAL_EFFECT, Measure, resolve_effect_method
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.quantity import IntervalEstimate
from logitstat.inference.standardization import (
    estimate_standardized_effect,
    estimate_step_slope,
    is_slope_contrast,
)
from logitstat.inference.term_tests import InteractionTest, TermTest, run_interaction_tests, run_term_test
from logitstat.inference.variable_design import VariableDesign
from logitstat.inference.variables import assign_row_levels
from logitstat.linalg.block import Block
from logitstat.utils.call_context import track_progress
from logitstat.utils.typing import Array, IntervalMethod

TASK = "An effect table"


class ContrastEffect(NamedTuple):
    """One contrast's effect on the reporting scale, with arrays of shape `(equation_count,)`.

    `risks` are the adjusted risks at the compared value and at the reference value.
    `reason` explains any NaN, and `notes` qualify the values.
    """

    interval: IntervalEstimate
    p_value: Array
    risks: tuple[float, float] = (np.nan, np.nan)
    reason: str = ""
    notes: tuple[str, ...] = ()
    is_wald_fallback: bool = False


class VariableEffects(NamedTuple):
    """`crude` and `adjusted` follow `variable.contrasts`. `counts` maps a level to its counts by class."""

    variable: VariableContrasts
    counts: dict[str, Array]
    crude: Sequence[ContrastEffect | None]
    adjusted: Sequence[ContrastEffect]
    test: TermTest


@dataclass(frozen=True)
class AdjustedEffects:
    """`total_counts` is `(class_count,)`, or `(1,)` if the outcome has no classes."""

    measure: Measure
    method: IntervalMethod
    alpha: float
    has_crude: bool
    total_counts: Array
    variables: Sequence[VariableEffects]
    interactions: Sequence[InteractionTest]
    notes: Sequence[str]

    @property
    def has_crude_estimates(self) -> bool:
        """False also if every variable is in an interaction, so that the requested column would be empty."""
        return self.has_crude and any(any(entry.crude) for entry in self.variables)

    @property
    def method_notes(self) -> list[str]:
        """The note on any intervals that are not by `method`."""
        return describe_wald_fallback(
            contrast.description
            for entry in self.variables
            for contrast, effect in zip(entry.variable.contrasts, entry.adjusted, strict=True)
            if effect.is_wald_fallback
        )


def estimate_adjusted_effects(
    fitted: FittedModel,
    variables: Sequence[VariableContrasts],
    measure: Measure,
    has_crude: bool,
    alpha: float,
    method: IntervalMethod | None,
) -> AdjustedEffects:
    """Without rows in memory, the counts, the risks and the tests that require a refit are NaN."""
    method = resolve_effect_method(fitted, measure, method)
    estimator = _ContrastEstimator(fitted, measure, alpha, method)
    counts = fitted.compute_quantity(lambda model: _count_observations(model, variables))
    entries = []
    for variable in track_progress(variables, "variables"):
        adjusted = [estimator.estimate_effect(contrast, fitted.has_rows) for contrast in variable.contrasts]
        crude: Sequence[ContrastEffect | None] = [None] * len(adjusted)
        if has_crude and adjusted and not variable.interacting_variables:
            crude_estimator = replace(estimator, fitted=_fit_crude_model(fitted, variable.terms))
            crude = [crude_estimator.estimate_effect(contrast) for contrast in variable.contrasts]
        # A variable with one interval reports the test that this interval inverts.
        p_values = [p_value for effect in adjusted for p_value in effect.p_value]
        if variable.has_single_effect and len(p_values) == 1 and np.isfinite(p_values[0]):
            test = TermTest(p_values[0], "wald" if method == "wald" else "lr")
        else:
            test = run_term_test(fitted, method, variable.terms)
        entries.append(VariableEffects(variable, counts.by_variable[variable.name], crude, adjusted, test))
    interactions = list(run_interaction_tests(fitted, method, variables))
    variable_design = VariableDesign(fitted.estimate.design, fitted.variables)
    notes = variable_design.describe_shared_columns([variable.name for variable in variables])
    notes += merge_notes(note for entry in entries for effect in entry.adjusted for note in effect.notes)
    return AdjustedEffects(measure, method, alpha, has_crude, counts.total, entries, interactions, notes)


@dataclass(frozen=True)
class _ContrastEstimator:
    fitted: FittedModel
    measure: Measure
    alpha: float
    method: IntervalMethod

    def estimate_effect(self, contrast: Contrast, has_risks: bool = False) -> ContrastEffect:
        scale, risks, reason = self.measure.scale, (np.nan, np.nan), ""
        notes: tuple[str, ...] = ()
        is_fallback = False
        if scale == MARGINAL_EFFECT and is_slope_contrast(self.fitted, contrast):
            quantity, reason, notes = average_over_rows(
                self.fitted, TASK, lambda data: estimate_step_slope(data, contrast)
            )
        elif self.measure.is_standardized or (has_risks and self.measure.has_risks):
            quantity, exposed, reference, reason, notes = average_over_rows(
                self.fitted,
                TASK,
                lambda data: estimate_standardized_effect(data, contrast, self.measure.average_scale),
            )
            risks = (exposed.value.item(), reference.value.item())
        if self.measure.is_standardized:
            interval, p_value = IntervalEstimate.from_quantity(quantity, self.alpha), quantity.p_value
        else:
            row = contrast.compute_row(self.fitted.estimate.design)
            interval, p_value, is_fallback = estimate_contrast_interval(
                self.fitted, row, self.alpha, self.method
            )
        return ContrastEffect(
            IntervalEstimate(*map(scale.back_transform, interval)),
            p_value,
            risks,
            reason,
            notes,
            is_fallback,
        )


def _fit_crude_model(fitted: FittedModel, terms: Sequence[Term]) -> FittedModel:
    """Fit only an intercept and `terms`."""
    spec = fitted.require_representative_dataset(TASK).spec.select_terms([term.factors for term in terms])
    return fitted.refit_spec(TASK, replace(spec, terms=((), *filter(None, spec.terms))))


class _Counts(NamedTuple):
    """Observations by class: in all rows, and at each level of each variable."""

    total: Array
    by_variable: dict[str, dict[str, Array]]


def _count_observations(fitted: FittedModel, variables: Sequence[VariableContrasts]) -> _Counts:
    class_counts = np.full((fitted.estimate.family.class_count, 1), np.nan)
    if fitted.has_rows:
        source = fitted.require_dataset(TASK).source
        class_counts = source.map_rows(lambda block: count_classes(fitted.estimate, block))
    by_variable = {variable.name: _count_levels(fitted, variable, class_counts) for variable in variables}
    return _Counts(class_counts.sum(axis=1), by_variable)


def count_classes(estimate: Estimate, block: Block) -> Array:
    """Return each row's observations, `(class_count, row_count)`, or `(1, row_count)` without classes."""
    if estimate.design.outcome.kind in ("number", "count"):
        return np.ones((1, len(block))) if block.frequency_weights is None else block.frequency_weights[None]
    return compute_class_counts(block, estimate.family.class_count)


def _count_levels(fitted: FittedModel, variable: VariableContrasts, class_counts: Array) -> dict[str, Array]:
    if not (variable.has_single_effect and variable.contrasts and variable.contrasts[0].is_between_levels):
        return {}
    if not fitted.has_rows:
        return {label: class_counts[:, 0] for contrast in variable.contrasts for label in contrast.labels}
    labels, codes = assign_row_levels(
        fitted.estimate.design,
        fitted.require_dataset(TASK).frame,
        variable.terms,
        fitted.variables.get(variable.name),
    )
    counts = np.transpose([np.bincount(codes, weights, len(labels)) for weights in class_counts])
    return dict(zip(labels, counts, strict=True))
