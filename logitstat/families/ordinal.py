"""The proportional odds model: logit P(Y <= j) = cut_j - x'b.

Internally the design keeps its intercept and the first cut-point is 0, so that shared code treats the
design as in other models. Each reported cut-point is the internal one minus the intercept.
"""

from collections.abc import Sequence

import numpy as np

from logitstat.families.base import (
    INFINITE_PREDICTOR,
    MARGIN_TOLERANCE,
    Family,
    LikelihoodTerms,
    RowDerivatives,
    compute_logistic_pair,
    compute_weighted_sum,
    to_infinite_predictor,
)
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array


class OrdinalFamily(Family):
    has_intercept = False

    @property
    def extra_count(self) -> int:
        return self.class_count - 2

    def _get_cut_points(self, params: Array) -> Array:
        """Return `class_count + 1` cut-points along the last axis, the outer two being infinite."""
        infinite = np.full((*params.shape[:-1], 1), INFINITE_PREDICTOR)
        free_cut_points = params[..., params.shape[-1] - self.extra_count :]
        return np.concatenate([-infinite, 0 * infinite, free_cut_points, infinite], axis=-1)

    def _compute_class_bounds(self, block: Block, params: Array, eta: Array) -> tuple[Array, Array]:
        """Return the cumulative log-odds below and above each row's class."""
        cut_points = self._get_cut_points(params)
        return cut_points.take(block.y, axis=-1) - eta, cut_points[..., 1:].take(block.y, axis=-1) - eta

    def _compute_finite_predictor(self, block: Block, params: Array) -> Array:
        return self._get_cut_points(params)[1:-1, None] - self.compute_linear_predictor(block, params)

    def compute_limit_offset(self, block: Block, direction: Array) -> Array:
        changes = block.multiply_vector(direction[: block.column_count])
        return to_infinite_predictor(self._get_cut_points(direction)[1:-1, None] - changes)

    def evaluate_likelihood(self, block: Block, params: Array) -> LikelihoodTerms:
        (eta,) = self.compute_linear_predictor(block, params)
        lower, upper = self._compute_class_bounds(block, params, eta)
        if (direction := self.limit_direction) is not None:
            changes = block.multiply_vector(direction[: block.column_count])
            lower_changes, upper_changes = self._compute_class_bounds(block, direction, changes)
            lower = np.where(lower_changes < -MARGIN_TOLERANCE, -INFINITE_PREDICTOR, lower)
            upper = np.where(upper_changes > MARGIN_TOLERANCE, INFINITE_PREDICTOR, upper)
        (lower_cdf, lower_survival), (upper_cdf, upper_survival) = map(compute_logistic_pair, (lower, upper))
        gap_factor = -np.expm1(lower - upper)
        loglik = compute_weighted_sum(block, _compute_log_probability(lower, upper, gap_factor))
        gap_slope = np.exp(lower - upper) / gap_factor

        def scatter_to_cut_points(lower_values: Array, upper_values: Array) -> Array:
            """Return `(extra_count, row_count)`: each row's values at its class's free cut-points."""
            indices = np.arange(1, self.class_count - 1)[:, None]
            return block.apply_weights(
                (block.y == indices + 1) * lower_values + (block.y == indices) * upper_values
            )

        def compute_information() -> Array:
            lower_density, upper_density = lower_cdf * lower_survival, upper_cdf * upper_survival
            densities = scatter_to_cut_points(lower_density, upper_density)
            cross_block = (
                -block.multiply_transpose(densities)
                if self.extra_count
                else np.empty((0, block.column_count))
            )
            row_curvatures = block.apply_weights(gap_slope * (1 + gap_slope))
            gap_curvatures = np.bincount(block.y, row_curvatures, self.class_count)
            cut_block = np.diag(densities.sum(axis=1) + gap_curvatures[1:-1] + gap_curvatures[2:])
            indices = np.arange(self.extra_count - 1)
            cut_block[indices, indices + 1] = cut_block[indices + 1, indices] = -gap_curvatures[2:-1]
            gram = block.compute_gram(block.apply_weights(lower_density + upper_density))
            return np.block([[gram, cross_block.T], [cross_block, cut_block]])

        scores = RowDerivatives(
            block.apply_weights(lower_cdf - upper_survival)[None],
            scatter_to_cut_points(-lower_cdf - gap_slope, upper_survival + gap_slope),
        )
        return LikelihoodTerms(loglik, scores, compute_information)

    def compute_mean(self, block: Block, eta: Array) -> Array:
        lower, upper, gap_factor = _pair_cut_points(eta)
        return gap_factor / (1 + np.exp(lower)) / (1 + np.exp(-upper))

    def compute_log_probabilities(self, block: Block, eta: Array) -> Array:
        return _compute_log_probability(*_pair_cut_points(eta))

    def compute_mean_derivatives(self, block: Block, eta: Array, mean_index: int) -> RowDerivatives:
        indices = np.arange(self.class_count - 1)[:, None]
        signs = 1.0 * (indices == mean_index) - (indices == mean_index - 1)
        derivatives = np.multiply(*compute_logistic_pair(eta)) * signs
        return RowDerivatives(-derivatives.sum(axis=0)[None], derivatives[1:])

    def compute_margins(self, block: Block, directions: Array) -> Array:
        changes = block.multiply_vector(directions[:, : block.column_count])
        lower, upper = self._compute_class_bounds(block, directions, changes)
        return np.hstack([-lower[:, block.y > 0], upper[:, block.y < self.class_count - 1]])

    def compute_null_params(self, totals: Sequence[float], mean_offset: float) -> tuple[Array, Array]:
        cut_points = np.log(np.cumsum(totals)[:-1] / np.cumsum(totals[::-1])[-2::-1])
        return np.array([-cut_points[0] - mean_offset]), cut_points[1:] - cut_points[0]

    def get_reported_indices(self, column_count: int, intercept_index: int | None) -> tuple[Array, Array]:
        slopes, subtracted = super().get_reported_indices(column_count, intercept_index)
        cut_points = [-1, *range(column_count, column_count + self.extra_count)]
        return np.array([*slopes, *cut_points]), np.array([*subtracted, *[intercept_index] * len(cut_points)])


def _pair_cut_points(eta: Array) -> tuple[Array, Array, Array]:
    """Return the cumulative log-odds below and above every class, and `1 - exp(lower - upper)`."""
    infinite = np.full_like(eta[:1], INFINITE_PREDICTOR)
    lower, upper = np.concatenate([-infinite, eta]), np.concatenate([eta, infinite])
    return lower, upper, -np.expm1(np.minimum(lower - upper, 0))


def _compute_log_probability(lower: Array, upper: Array, gap_factor: Array) -> Array:
    """P(class) = (1 - F(lower)) F(upper) (1 - exp(lower - upper)), which subtracts no probabilities."""
    return _compute_log_expit(-lower) + _compute_log_expit(upper) + np.log(gap_factor)


def _compute_log_expit(eta: Array) -> Array:
    return np.minimum(eta, 0) - np.log1p(np.exp(-np.abs(eta)))
