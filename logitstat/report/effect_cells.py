"""The cells, headings and footnotes that all tables of effects share."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.inference.contrasts import Contrast
from logitstat.inference.effect_measures import Measure
from logitstat.inference.term_tests import TermTest
from logitstat.report.heading import format_effect_subject, format_sample_size
from logitstat.report.labels import Labels, format_condition, get_level_label
from logitstat.utils.formatting import (
    format_confidence_level,
    format_journal_difference,
    format_journal_ratio,
    format_p_value,
    format_percent,
    format_value,
    format_weighted_count,
    format_with_interval,
)
from logitstat.utils.typing import Array, IntervalMethod

MISSING_CELL = "–"
FALLBACK_MARK = "*"
FALLBACK_NOTE = f"{FALLBACK_MARK} Likelihood-ratio test, because the Wald test is undefined under separation."
UNWEIGHTED_COUNTS_NOTE = "Counts and their percentages are unweighted."


def has_events(estimate: Estimate) -> bool:
    return estimate.design.outcome.kind in ("binary", "trials", "classes")


def get_event_counts(estimate: Estimate, class_counts: Array | None, equation: int) -> tuple[float, float]:
    """Return the event count of one equation, which is NaN if the outcome has no event, and the total."""
    if class_counts is None:
        return np.nan, np.nan
    classes = estimate.classes
    event_index = estimate.design.outcome.labels.index(classes[equation]) if classes else 1
    return class_counts[event_index] if has_events(estimate) else np.nan, class_counts.sum()


def format_count_heading(estimate: Estimate) -> str:
    return "Events / total (%)" if has_events(estimate) else "Total"


def format_counts(event_count: float, total_count: float) -> str:
    if np.isnan(total_count):
        return ""
    if np.isnan(event_count) or not total_count:
        return format_weighted_count(total_count)
    percent = format_percent(event_count / total_count).rstrip("%")
    return f"{format_weighted_count(event_count)} / {format_weighted_count(total_count)} ({percent})"


def get_display_multiplier(measure: Measure) -> int:
    """Return 100 for a measure that is printed in percentage points, and otherwise 1."""
    return 100 if measure.has_risks and not measure.scale.is_ratio else 1


def format_effect(measure: Measure, interval: Iterable[float], digits: int) -> str:
    """`interval` is the estimate and its limits, on the reporting scale."""
    value, lower, upper = (get_display_multiplier(measure) * float(number) for number in interval)
    format_values = format_journal_ratio if measure.scale.is_ratio else format_journal_difference
    return format_with_interval(*format_values(value, lower, upper, digits)) or MISSING_CELL


def format_effect_heading(measure: Measure, alpha: float) -> str:
    unit = ", pp" if get_display_multiplier(measure) > 1 else ""
    return f"{measure.scale.abbreviation}{unit} ({format_confidence_level(alpha)} CI)"


def format_axis_label(estimate: Estimate, measure: Measure, labels: Labels) -> str:
    unit = " (percentage points)" if get_display_multiplier(measure) > 1 else ""
    name = measure.scale.name if measure.is_standardized else f"{estimate.effect_scope} {measure.scale.name}"
    return f"{name.lstrip().capitalize()} for {format_effect_subject(estimate, labels)}{unit}"


def format_test(test: TermTest, method: IntervalMethod) -> str:
    """Mark a likelihood-ratio test in a table of Wald intervals."""
    if np.isnan(test.p_value):
        return MISSING_CELL
    return format_p_value(test.p_value) + FALLBACK_MARK * (method == "wald" and test.kind == "lr")


def format_contrast(labels: Labels, contrast: Contrast, has_reference: bool = True) -> str:
    if contrast.is_between_levels:
        level, reference = (get_level_label(labels, contrast.name, label) for label in contrast.labels)
        text = f"{level} vs {reference}" if has_reference else level
    elif contrast.kind == "between":
        text = f"{format_value(contrast.compared)} vs {format_value(contrast.reference)}"
    elif contrast.kind == "multiple":
        text = "per doubling" if contrast.size == 2 else f"per factor of {format_value(contrast.size)}"
    else:
        text = "per unit" if contrast.size == 1 else f"per {format_value(contrast.size)}"
    conditions = map(partial(format_condition, labels), contrast.where, contrast.where_labels, strict=True)
    return f"{text}, at {', '.join(conditions)}" if contrast.where else text


def describe_abbreviations(measure: Measure) -> str:
    unit = "; pp, percentage points" if get_display_multiplier(measure) > 1 else ""
    return f"{measure.scale.abbreviation}, {measure.scale.name}; CI, confidence interval{unit}."


def describe_sample_size(estimate: Estimate) -> str:
    return f"{estimate.model.title} on {format_sample_size(estimate)}."


def describe_interval_method(estimate: Estimate, method: IntervalMethod) -> str:
    if method == "wald":
        return "Wald intervals and tests."
    return f"Profile-likelihood intervals and {'penalized ' if estimate.firth else ''}likelihood-ratio tests."


def explain_infinite_estimates(measure: Measure, estimates: Array) -> Iterator[str]:
    if (np.isinf(estimates) | (measure.scale.is_ratio & (estimates == 0))).any():
        limits = "0 or inf" if measure.scale.is_ratio else "±inf"
        yield f"An estimate of {limits} results from separation, and has no interval."
