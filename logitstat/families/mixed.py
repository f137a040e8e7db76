"""Predictions of a mixed model, integrated over its normal random effects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from logitstat.errors import DataError
from logitstat.families.base import INFINITE_PREDICTOR, Family, LikelihoodTerms, ResidualKind, RowDerivatives
from logitstat.families.effect_scales import EffectScale
from logitstat.families.glm import GLMFamily
from logitstat.families.links import Link
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array

# The trapezoid rule converges geometrically for a smooth integrand (Trefethen and Weideman 2014). At this
# spacing, on both the link scale and the standard normal scale, the error is about 1e-13 for the logit.
NODE_SPACING = 0.6
NORMAL_RANGE = 7.0  # the normal density beyond this many standard deviations has mass 3e-12
MAX_RESOLVED_STD_DEV = 30.0  # bounds the node count; a larger standard deviation is extreme extrapolation
BATCH_SIZE = 2**15  # nodes times rows in one array operation


@dataclass(frozen=True, kw_only=True)
class MixedFamily(Family):
    """The extra parameters are the factor parameters.

    Attributes
    ----------
    conditional
        The distribution of a row, given the random effects.
    factor_basis : (extra_count, random_column_count, random_column_count)
        The factor parameters combine these matrices into `F`, and the random effects have covariance `F F'`.
    """

    conditional: GLMFamily
    factor_basis: Array = field(default_factory=lambda: np.empty((0, 0, 0)), compare=False)

    @property
    def link(self) -> type[Link]:
        return self.conditional.link

    @property
    def effect_scale(self) -> EffectScale:
        return self.conditional.distribution.get_effect_scale(self.link, self.is_probability)

    @property
    def extra_count(self) -> int:
        return len(self.factor_basis)

    def compute_factor(self, params: Array) -> Array:
        return np.tensordot(params[len(params) - self.extra_count :], self.factor_basis, 1)

    def evaluate_likelihood(self, block: Block, params: Array) -> LikelihoodTerms:
        raise DataError(
            "This computation requires a likelihood that is a sum over rows, which a model with random "
            "effects does not have."
        )

    def _compute_finite_predictor(self, block: Block, params: Array) -> Array:
        """Return the fixed predictor, followed by the loadings `F' z`."""
        factor = self.compute_factor(params)
        if factor.any():
            loadings = np.einsum("ab,an->bn", factor, block.random_design)
        else:  # a direction in the coefficients can come without random columns
            loadings = np.zeros((len(factor), len(block)))
        return np.vstack([self.compute_linear_predictor(block, params), loadings])

    def compute_limit_offset(self, block: Block, direction: Array) -> Array:
        offset = self.conditional.compute_limit_offset(block, direction[: block.column_count])
        return np.pad(offset, ((0, self.factor_basis.shape[1]), (0, 0)))

    def _integrate_effects(self, eta: Array, integrand: Callable[[Link, Array], Array]) -> Array:
        """Return the mean of `integrand(link, node)` over a standard normal node, `(row_count,)`."""
        std_devs, total = np.linalg.norm(eta[1:], axis=0), np.zeros(eta.shape[1])
        nodes, weights = _build_trapezoid_rule(np.nanmax(std_devs, initial=0.0))
        batch_length = max(BATCH_SIZE // max(len(total), 1), 1)
        for batch in (slice(start, start + batch_length) for start in range(0, len(nodes), batch_length)):
            values = integrand(self.link(eta[0] + nodes[batch] * std_devs), nodes[batch])
            total += np.einsum("kn,k->n", values, weights[batch])
        return total

    def compute_mean(self, block: Block, eta: Array) -> Array:
        means = self._integrate_effects(eta, lambda link, _: link.compute_mean())[None]
        if self.link.probability_bounds:
            return means
        # The quadrature weights sum to 1 only to within rounding error.
        return np.where(eta[0] < INFINITE_PREDICTOR / 2, np.minimum(means, 1.0), 1.0)

    def compute_mean_derivatives(self, block: Block, eta: Array, mean_index: int) -> RowDerivatives:
        by_predictor = self._integrate_effects(eta, lambda link, _: link.compute_derivative())
        by_std_dev = self._integrate_effects(eta, lambda link, nodes: link.compute_derivative() * nodes)
        std_devs = np.linalg.norm(eta[1:], axis=0)
        by_loading = eta[1:] * (by_std_dev / np.where(std_devs > 0, std_devs, 1.0))
        by_extra = np.einsum("jab,an,bn->jn", self.factor_basis, block.random_design, by_loading)
        return RowDerivatives(by_predictor[None], by_extra)

    def compute_log_probabilities(self, block: Block, eta: Array) -> Array:
        complement = self._integrate_effects(eta, lambda link, _: link.compute_complement())
        return np.log(np.vstack([complement.clip(0), self.compute_mean(block, eta)]))

    def find_invalid_means(self, means: Array) -> Array:
        return replace(self.conditional, is_probability=self.is_probability).find_invalid_means(means)

    def compute_residuals(self, block: Block, params: Array, kind: ResidualKind) -> Array:
        """`block.offset` must include the random effects."""
        direction = None if self.limit_direction is None else self.limit_direction[: block.column_count]
        return replace(self.conditional, limit_direction=direction).compute_residuals(block, params, kind)

    def compute_margins(self, block: Block, directions: Array) -> Array:
        return self.conditional.compute_margins(block, directions[:, : block.column_count])

    def compute_null_params(self, totals: Sequence[float], mean_offset: float) -> tuple[Array, Array]:
        return self.conditional.compute_null_params(totals, mean_offset)[0], np.ones(self.extra_count)

    def compute_null_loglik(self, totals: Sequence[float]) -> None:
        return None

    def get_reported_indices(self, column_count: int, intercept_index: int | None) -> tuple[Array, Array]:
        return self.conditional.get_reported_indices(column_count, intercept_index)


def _build_trapezoid_rule(max_std_dev: float) -> tuple[Array, Array]:
    """Return nodes, `(node_count, 1)`, and weights, `(node_count,)`, for the standard normal distribution."""
    std_dev = min(max_std_dev, MAX_RESOLVED_STD_DEV)
    spacing = NODE_SPACING / max(std_dev, 1.0)
    # In an exponential tail, the integrand peaks at a node equal to the standard deviation.
    half_node_count = int((NORMAL_RANGE + std_dev) / spacing) if std_dev else 0
    nodes = np.arange(-half_node_count, half_node_count + 1) * spacing
    return nodes[:, None], special.softmax(-(nodes**2) / 2)


def add_random_effects(block: Block, row_effects: Array) -> Block:
    """Add `row_effects`, `(random_column_count, row_count)`, times the random columns to the offset."""
    predictor = np.einsum("ij,ij->j", block.random_design, row_effects)
    return replace(block, offset=predictor if block.offset is None else block.offset + predictor)
