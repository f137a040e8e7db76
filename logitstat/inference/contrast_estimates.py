"""The estimate, interval and test of a contrast, given as a difference of two design rows."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.inference.coefficients import estimate_combinations, expand_to_equations
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.profile import compute_combination_intervals, compute_combination_p_values
from logitstat.inference.quantity import IntervalEstimate, Quantity
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array, IntervalMethod

ESTIMABILITY_TOLERANCE = 1e-7  # relative violation of an aliasing relation, as in the rank test
MAX_LISTED_CONTRASTS = 20


class ContrastInterval(NamedTuple):
    """An interval in each equation, and the p-values of the test that it inverts.

    If `is_wald_fallback`, every output that shows the interval must include `describe_wald_fallback`.
    """

    interval: IntervalEstimate
    p_value: Array
    is_wald_fallback: bool = False


def _is_estimable(estimate: Estimate, row: Array) -> bool:
    """Return whether a difference of design rows is independent of the aliased coefficients."""
    design, relations = estimate.design, estimate.relations
    is_violated = np.abs(relations @ row) > ESTIMABILITY_TOLERANCE * np.abs(relations) @ np.abs(row)
    categorical_columns = {
        column for term in design.terms if design.is_categorical(term) for column in term.columns
    }
    violated_columns = compress(estimate.aliased_columns, is_violated)
    return not any(row[column] != 0 or column in categorical_columns for column in violated_columns)


def estimate_contrast(estimate: Estimate, row: Array) -> Quantity:
    """Return a difference of design rows on the link scale, in each equation."""
    quantity = estimate_combinations(estimate, expand_to_equations(estimate, row))
    return replace(quantity, scale=estimate.effect_scale).mask_values(not _is_estimable(estimate, row))


def estimate_contrast_interval(
    fitted: FittedModel, row: Array, alpha: float, method: IntervalMethod | None = None
) -> ContrastInterval:
    """`row` is `(column_count,)`. Without its Fit, a Firth model can profile only single coefficients."""
    estimate, columns = fitted.estimate, np.flatnonzero(row)
    quantity = estimate_contrast(estimate, row)
    if fitted.resolve_method(method) == "wald" or np.isnan(quantity.value).all() or not len(columns):
        return ContrastInterval(IntervalEstimate.from_quantity(quantity, alpha), quantity.p_value)
    if estimate.firth and len(columns) == 1:  # the intervals of Firth's coefficients are saved
        lower, upper = np.sort(np.array(fitted.get_interval(alpha))[:, columns] * row[columns], axis=0)
        return ContrastInterval(
            IntervalEstimate(quantity.value, lower, upper), fitted.get_p_values()[columns]
        )
    if estimate.firth and fitted.fit is None:
        return ContrastInterval(IntervalEstimate.from_quantity(quantity, alpha), quantity.p_value, True)
    fit, weights = fitted.require_fit("A profile interval"), expand_to_equations(estimate, row)
    interval = IntervalEstimate(quantity.value, *compute_combination_intervals(fit, weights, alpha))
    return ContrastInterval(interval, compute_combination_p_values(fit, weights))


def describe_wald_fallback(contrast_names: Iterable[str]) -> list[str]:
    """Return the note on the contrasts that have Wald intervals instead of profile intervals, if any do."""
    names = format_list(dict.fromkeys(contrast_names), MAX_LISTED_CONTRASTS, quote=False)
    note = (
        "A Firth fit cannot be profiled after load() or adjust_intercept(), so contrasts of several "
        f"coefficients have Wald intervals and tests: {names}."
    )
    return [note] if names else []
