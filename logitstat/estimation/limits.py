"""Limits of linear functions of the parameters under separation."""

from dataclasses import replace

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.solvers.separation import zero_rounding_errors
from logitstat.utils.typing import Array

APPROXIMATE_CONE_NOTE = (
    "This separated model was saved without the training rows that bound its separating directions, so it "
    "can predict 0 or 1 where the fitted model gives NaN. For predictions, refit it with a penalty or "
    "Firth's method."
)


def compute_coefficient_limits(estimate: Estimate) -> tuple[Array, Array]:
    """Return the reported coefficients, NaN where aliased, and a mask of those that are separated."""
    values = estimate.to_reported(estimate.params).copy()
    if estimate.aliased_columns:
        values[np.isin(estimate.coefficient_columns, estimate.aliased_columns)] = np.nan
    if not estimate.is_separated:
        return values, np.zeros(len(values), dtype=bool)
    # The cone's directions show every sign that a coefficient can take.
    directions = estimate.cone.directions
    magnitudes = estimate.to_reported(np.abs(directions), absolute=True)
    changes = zero_rounding_errors(estimate.to_reported(directions), magnitudes)
    can_increase, can_decrease = (changes > 0).any(axis=0), (changes < 0).any(axis=0)
    signs = np.where(can_increase & can_decrease, np.nan, 1.0 * can_increase - can_decrease)
    return apply_limits(values, signs), signs != 0


def compute_combination_limits(estimate: Estimate, weights: Array) -> tuple[Array, Array]:
    """Return `weights @ params` and a mask of its separated entries. `weights` has one row for each."""
    values = weights @ estimate.params
    if not estimate.is_separated:
        return values, np.zeros(len(values), dtype=bool)

    def compute_changes(direction: Array) -> Array:
        return zero_rounding_errors(weights @ direction, np.abs(weights) @ np.abs(direction))

    signs = estimate.cone.find_signs(compute_changes, compute_changes)
    return apply_limits(values, signs), signs != 0


def apply_limits(values: Array, signs: Array) -> Array:
    """Return `values` where `signs` is 0, an infinity where it is 1 or -1, and NaN where it is NaN."""
    return np.select([signs == 0, signs > 0, signs < 0], [values, np.inf, -np.inf], np.nan)


def remove_boundary_rows(estimate: Estimate) -> Estimate:
    """Return an Estimate whose cone contains no training row, with a note if that makes it approximate."""
    cone = estimate.cone.remove_identifying_rows()
    if cone is estimate.cone:
        return estimate
    return replace(estimate, cone=cone, notes=(*estimate.notes, APPROXIMATE_CONE_NOTE))
