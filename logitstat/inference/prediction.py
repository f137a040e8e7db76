"""Predictions on a block: a number wherever the fit determines one, and NaN elsewhere."""

from dataclasses import replace

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.families.base import INFINITE_PREDICTOR
from logitstat.families.conditional import ConditionalFamily
from logitstat.families.glm import GLMFamily
from logitstat.families.links import LogitLink
from logitstat.families.mixed import MixedFamily
from logitstat.inference.pooled_df import compute_t_df
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array
lazy from logitstat.inference.distributions import compute_critical_value
lazy from logitstat.inference.estimability import find_undetermined_rows

# Between these bounds, a probability determines its log-odds to within 1e-10. If any probability is outside
# them, it may have underflowed or rounded to 1, so the log-probabilities are computed as well.
MIN_PROBABILITY = 1e-300
MAX_PROBABILITY = 1 - 1e-6


def predict_mean(estimate: Estimate, block: Block, strict: bool = True) -> Array:
    """Return means, `(1, row_count)`, or class probabilities, `(class_count, row_count)`.

    If `strict`, a row is NaN where the fit does not determine it, or where its probability is outside 0 to 1.
    """
    block, eta = _compute_predictor(estimate, block)
    means = estimate.family.compute_mean(block, eta)
    if strict:
        means[estimate.family.find_invalid_means(means)] = np.nan
    return _mask_undetermined(estimate, block, means, strict)


def predict_for_evaluation(estimate: Estimate, block: Block, strict: bool = True) -> Array:
    """Return each class's log-probability, `(class_count, row_count)`, or a numeric outcome's mean."""
    if estimate.design.outcome.kind in ("number", "count"):
        return predict_mean(estimate, block, strict)
    block, eta = _compute_predictor(estimate, block)
    values = estimate.family.compute_log_probabilities(block, eta)
    if strict and estimate.model.without_random_effects.is_glm:
        values[:, estimate.family.find_invalid_means(estimate.family.compute_mean(block, eta))[0]] = np.nan
    values[values < -INFINITE_PREDICTOR / 2] = -np.inf
    return _mask_undetermined(estimate, block, values, strict)


def needs_log_probabilities(estimate: Estimate, means: Array) -> bool:
    """Return whether the output of `predict_mean` is too extreme to determine ranks and the log loss."""
    has_classes = estimate.design.outcome.kind not in ("number", "count")
    return has_classes and bool(((means < MIN_PROBABILITY) | (means > MAX_PROBABILITY)).any())


def predict_intervals(estimate: Estimate, block: Block, alpha: float, noise_variance: float = 0.0) -> Array:
    """Return `(mean_count, 4, row_count)`: each prediction, its standard error and its confidence limits.

    Limits are formed on the link scale, or for class probabilities on the logit scale.
    `noise_variance` is the variance of a new observation around its mean.
    """
    family, means = estimate.family, predict_mean(estimate, block)
    block = replace(block, y=None)
    eta = family.compute_limit_predictor(block, estimate.params)
    gradient_block = family.center_block(block, eta) if isinstance(family, ConditionalFamily) else block
    results = []
    for index, mean in enumerate(means):
        derivatives = family.compute_mean_derivatives(block, eta, index)
        projections = derivatives.compute_directional_derivatives(gradient_block, estimate.covariance.factor)
        std_error = np.sqrt(np.einsum("ij,ij->j", projections, projections) + noise_variance)
        if isinstance(family, GLMFamily):
            link, center = family.link, eta[0]
        elif isinstance(family, MixedFamily):
            link, center = family.link, family.link.compute_predictor(mean, 1 - mean)
        else:  # the other classes give 1 - mean without cancellation
            complement = np.delete(means, index, axis=0).sum(axis=0) if len(means) > 1 else 1 - mean
            link, center = LogitLink, LogitLink.compute_predictor(mean, complement)
        slope = link(center).compute_derivative()
        std_error = np.where(np.isnan(mean) | (slope == 0), np.nan, std_error)
        df = compute_t_df(estimate, projections, noise_variance)
        half_width = compute_critical_value(alpha, df) * std_error / slope
        lower, upper = link(center - half_width).compute_mean(), link(center + half_width).compute_mean()
        results.append([mean, std_error, lower, upper])
    return np.array(results)


def _compute_predictor(estimate: Estimate, block: Block) -> tuple[Block, Array]:
    block = replace(block, y=None, exact_ties=True)
    return block, estimate.family.compute_limit_predictor(block, estimate.params)


def _mask_undetermined(estimate: Estimate, block: Block, values: Array, strict: bool) -> Array:
    if strict and (estimate.aliased_columns or estimate.is_separated):
        return np.where(find_undetermined_rows(estimate, block), np.nan, values)
    return values
