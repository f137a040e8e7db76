"""The footnotes of an effect table."""

from collections.abc import Iterator, Sequence

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.notes import build_inference_notes
from logitstat.inference.adjusted_effects import AdjustedEffects
from logitstat.inference.effect_measures import MARGINAL_EFFECT
from logitstat.report.effect_cells import (
    FALLBACK_MARK,
    FALLBACK_NOTE,
    MISSING_CELL,
    UNWEIGHTED_COUNTS_NOTE,
    describe_abbreviations,
    describe_interval_method,
    describe_sample_size,
    explain_infinite_estimates,
    format_test,
)
from logitstat.report.heading import describe_fit
from logitstat.report.labels import Labels, describe_bin_limits, get_name_label
from logitstat.utils.formatting import format_list

MAX_LISTED_COVARIATES = 30  # keeps the footnote to a few lines


def build_forest_notes(estimate: Estimate, effects: AdjustedEffects) -> Iterator[str]:
    """Yield the footnotes that a plot needs without its table."""
    if effects.method == "profile":
        yield describe_interval_method(estimate, effects.method)
    yield from _explain_marks(effects)
    yield from build_inference_notes(estimate)


def build_effect_notes(
    estimate: Estimate, effects: AdjustedEffects, labels: Labels, omitted_names: Sequence[str]
) -> Iterator[str]:
    yield " ".join(_describe_columns(estimate, effects, labels, omitted_names))
    yield from describe_fit(estimate, labels)
    if not all(entry.variable.has_single_effect for entry in effects.variables):
        note = (
            "A variable in an interaction or a nonlinear term is compared at the values shown, and its "
            "p-value tests all terms that contain it."
        )
        yield f"{note} Only an interaction's own row tests the interaction." if effects.interactions else note
    contrasts = [contrast for entry in effects.variables for contrast in entry.variable.contrasts]
    yield from describe_bin_limits([level for contrast in contrasts for level in contrast.labels])
    yield from _explain_special_cells(effects, labels)
    yield from effects.notes
    yield from build_inference_notes(estimate)


def _describe_columns(
    estimate: Estimate, effects: AdjustedEffects, labels: Labels, omitted_names: Sequence[str]
) -> Iterator[str]:
    measure, scale = effects.measure, effects.measure.scale
    yield describe_abbreviations(measure)
    yield describe_sample_size(estimate)
    if effects.has_crude_estimates:
        yield "Crude estimates are from each variable alone, on the same rows."
    covariates = format_list(
        (get_name_label(labels, name) for name in omitted_names), MAX_LISTED_COVARIATES, False
    )
    suffix = f", and for {covariates}" if covariates else ""
    yield f"Estimates are adjusted for all variables in the table{suffix}."
    if measure.has_risks:
        yield "An adjusted risk is the mean predicted risk with the variable set to that value in every row."
    if scale == MARGINAL_EFFECT:
        yield "An effect without adjusted risks is an average slope, multiplied by the step."
    if measure.is_standardized:
        yield "Effects are by standardization, with delta-method standard errors."
    yield describe_interval_method(estimate, effects.method)
    yield "Each p-value tests the variable in the adjusted model."
    if estimate.has_sampling_weights:
        yield UNWEIGHTED_COUNTS_NOTE


def _explain_marks(effects: AdjustedEffects) -> Iterator[str]:
    variables = effects.variables
    tests = [entry.test for entry in variables] + [interaction.test for interaction in effects.interactions]
    if any(format_test(test, effects.method).endswith(FALLBACK_MARK) for test in tests):
        yield FALLBACK_NOTE
    yield from explain_estimates(effects)


def explain_estimates(effects: AdjustedEffects) -> Iterator[str]:
    """Yield the footnotes on infinite and undefined estimates, and on intervals by another method."""
    variables = effects.variables
    yield from effects.method_notes
    intervals = [
        effect.interval for entry in variables for effect in (*entry.crude, *entry.adjusted) if effect
    ]
    values = np.concatenate([np.empty(0), *(interval.estimate for interval in intervals)])
    yield from explain_infinite_estimates(effects.measure, values)
    if np.isnan(values).any() or not all(entry.adjusted for entry in variables):
        yield f"{MISSING_CELL}: no estimate, because the variable is aliased or the data do not identify it."


def _explain_special_cells(effects: AdjustedEffects, labels: Labels) -> Iterator[str]:
    variables = effects.variables
    tests = {
        get_name_label(labels, entry.variable.name): entry.test
        for entry in variables
        if not entry.variable.is_aliased
    }
    for interaction in effects.interactions:
        tests[" × ".join(get_name_label(labels, name) for name in interaction.names)] = interaction.test
    yield from _explain_marks(effects)
    yield from _explain_undefined_values(effects, labels)
    for name, test in tests.items():
        if test.reason:
            yield f"{name} has no p-value: {test.reason}."


def _explain_undefined_values(effects: AdjustedEffects, labels: Labels) -> Iterator[str]:
    """Yield each distinct reason once, with the variables to which it applies."""
    names_by_reason: dict[str, dict[str, None]] = {}
    for entry in effects.variables:
        for reason in filter(None, (effect.reason for effect in entry.adjusted)):
            # The advice after a semicolon names parameters of marginal_effects().
            names = names_by_reason.setdefault(reason.partition(";")[0], {})
            names[get_name_label(labels, entry.variable.name)] = None
    for reason, names in names_by_reason.items():
        subject = format_list(names, MAX_LISTED_COVARIATES, quote=False)
        yield f"An estimate or interval for {subject} is undefined, because {reason}."
