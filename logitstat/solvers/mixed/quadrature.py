"""Adaptive Gauss-Hermite quadrature for one scalar random effect (Liu and Pierce 1994)."""

from functools import cache

import numpy as np
from scipy import special

from logitstat.solvers.mixed.laplace import Expansion, Integral
from logitstat.utils.typing import Array

BATCH_SIZE = 2**15  # nodes times rows in one array operation, which then stays in the processor's cache
MIN_NODE_WEIGHT = 1e-300  # smaller weights underflow


@cache
def get_hermite_rule(node_count: int) -> tuple[Array, Array]:
    """Return nodes and log-weights, `(node_count, 1)`, for the integral of a function over `sqrt(2 pi)`."""
    nodes, weights = special.roots_hermitenorm(node_count)
    nodes, weights = nodes[weights > MIN_NODE_WEIGHT, None], weights[weights > MIN_NODE_WEIGHT, None]
    return nodes, np.log(weights / weights.sum()) + nodes**2 / 2


class Quadrature:
    """The integrand of each level, at nodes that are centered on its mode and scaled by its curvature.

    Attributes
    ----------
    effects, posterior : (node_count, level_count)
        The nodes, and their posterior probabilities.
    slopes, weights : (node_count, row_count)
        The score and the curvature of each row at each node. `weights` is set if `needs_information`.
    """

    def __init__(self, expansion: Expansion, node_count: int, needs_information: bool) -> None:
        integrand, partition, block = expansion.integrand, expansion.partition, expansion.partition.block
        self.expansion, self.partition = expansion, partition
        nodes, log_weights = get_hermite_rule(node_count)
        scale = np.sqrt(expansion.precision.block_inverse[0, 0])
        self.effects = expansion.modes + scale * nodes
        log_densities = log_weights - self.effects**2 / 2
        self.slopes = np.empty((len(nodes), len(block)))
        self.weights = np.empty((len(nodes), len(block) * needs_information))

        batch_length = max(BATCH_SIZE // len(block), 1)
        self.batches = [slice(start, start + batch_length) for start in range(0, len(nodes), batch_length)]
        for batch in self.batches:
            terms = integrand.evaluate_rows(partition.expand_levels(self.effects[batch]) * integrand.loadings)
            log_densities[batch] += partition.sum_by_level(block.apply_weights(terms.compute_value()))
            self.slopes[batch] = block.apply_weights(terms.slope)
            if needs_information:
                self.weights[batch] = block.apply_weights(terms.compute_curvature())

        maxima = log_densities.max(axis=0)
        densities = np.exp(log_densities - maxima)
        totals = densities.sum(axis=0)
        self.value = float((maxima + np.log(totals * scale)).sum())
        self.posterior = densities / totals
        if not self.posterior.all():  # a derivative can overflow at a node with probability 0
            is_impossible = partition.expand_levels(self.posterior == 0)
            self.slopes[is_impossible] = 0.0
            if needs_information:
                self.weights[is_impossible] = 0.0

    def _average_nodes(self, row_values: Array, power: int) -> Array:
        """Return the posterior mean of `row_values * effect**power`, `(row_count,)`."""
        level_weights = self.posterior * self.effects**power
        return sum(
            (
                np.einsum("kn,kn->n", self.partition.expand_levels(level_weights[batch]), row_values[batch])
                for batch in self.batches
            ),
            np.zeros(row_values.shape[1]),
        )

    def compute_integral(self) -> Integral:
        partition, expansion = self.partition, self.expansion
        effect_scores = self._sum_slopes(expansion.integrand.loadings[0]) - self.effects
        weighted_scores = self.posterior * effect_scores
        scale_scores = 1 + (weighted_scores * (self.effects - expansion.modes)).sum(axis=0)
        return Integral(
            self.value,
            self._average_nodes(self.slopes, 0),
            self._average_nodes(self.slopes, 1)[None],
            weighted_scores.sum(axis=0),
            partition.expand_levels(scale_scores),
        )

    def _sum_slopes(self, column: Array) -> Array:
        """Return the sum of `slopes * column` in each level, `(node_count, level_count)`."""
        return np.vstack([self.partition.sum_by_level(self.slopes[batch] * column) for batch in self.batches])

    def compute_information(self) -> Array:
        """Return the posterior mean of the conditional information, less the variance of the score.

        This identity (Louis 1982) is exact for the true likelihood, so its error is that of the quadrature.
        """
        partition, block = self.partition, self.partition.block
        column = self.expansion.integrand.factor_basis.item() * block.random_design[0]
        mean_weights, first_moments, second_moments = (self._average_nodes(self.weights, k) for k in range(3))
        cross = block.multiply_transpose((first_moments * column)[None])
        information = np.block(
            [[block.compute_gram(mean_weights), cross.T], [cross, second_moments @ column**2]]
        )

        factor_scores = self._sum_slopes(column) * self.effects
        columns, mean_scores = block.to_dense(), np.zeros((len(information), len(partition.level_starts)))
        for slopes, factor_score, posterior in zip(self.slopes, factor_scores, self.posterior, strict=True):
            scores = np.vstack([partition.sum_by_level(columns * slopes), factor_score])
            weighted_scores = scores * posterior
            information -= weighted_scores @ scores.T
            mean_scores += weighted_scores
        return information + mean_scores @ mean_scores.T
