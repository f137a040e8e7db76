"""Coefficients and their linear combinations, as quantities."""

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.limits import compute_coefficient_limits, compute_combination_limits
from logitstat.inference.quantity import Quantity, apply_delta_method, make_quantity
from logitstat.utils.typing import Array


def estimate_coefficients(estimate: Estimate) -> Quantity:
    """Return the reported coefficients: NaN where aliased, and infinite or NaN where separated."""
    values, _ = compute_coefficient_limits(estimate)
    return make_quantity(estimate, values, estimate.to_reported(estimate.covariance.factor))


def find_separated_coefficients(estimate: Estimate) -> Array:
    """Return a mask over the reported coefficients."""
    return compute_coefficient_limits(estimate)[1]


def find_slope_indices(estimate: Estimate) -> Array:
    """Return the indices of the reported coefficients other than intercepts and cut-points."""
    columns = estimate.coefficient_columns
    return np.flatnonzero((columns >= 0) & (columns != estimate.design.intercept_index))


def estimate_combinations(estimate: Estimate, weights: Array) -> Quantity:
    """Return `weights @ params`, which is finite wherever the data identify it."""
    return apply_delta_method(estimate, compute_combination_limits(estimate, weights)[0], weights)


def to_parameter_weights(estimate: Estimate, weights: Array) -> Array:
    """Convert weights on the reported coefficients to weights on the family's parameters."""
    if estimate.family.has_intercept and not estimate.family.extra_count:
        return weights
    return weights @ estimate.to_reported(np.eye(len(estimate.params))).T


def expand_to_equations(estimate: Estimate, design_rows: Array) -> Array:
    """Return the parameter weights that give the linear predictor of `design_rows` in each equation."""
    family = estimate.family
    return np.pad(np.kron(np.eye(family.equation_count), design_rows), ((0, 0), (0, family.extra_count)))
