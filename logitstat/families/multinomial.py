"""The multinomial logit: one equation for the log-odds of each class against the base class."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import log_softmax

from logitstat.families.base import (
    INFINITE_PREDICTOR,
    MARGIN_TOLERANCE,
    Family,
    LikelihoodTerms,
    RowDerivatives,
    compute_weighted_sum,
)
from logitstat.families.effect_scales import RELATIVE_RISK_RATIO, EffectScale
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array


class MultinomialFamily(Family):
    @property
    def effect_scale(self) -> EffectScale:
        return RELATIVE_RISK_RATIO

    @property
    def equation_count(self) -> int:
        return self.class_count - 1

    @property
    def equation_classes(self) -> list[int]:
        """The class index of each equation."""
        return [index for index in range(self.class_count) if index != self.base_index]

    def _insert_base_class(self, eta: Array) -> Array:
        return np.concatenate([eta[: self.base_index], np.zeros_like(eta[:1]), eta[self.base_index :]])

    def _compute_finite_predictor(self, block: Block, params: Array) -> Array:
        return self._insert_base_class(self.compute_linear_predictor(block, params))

    def compute_limit_offset(self, block: Block, direction: Array) -> Array:
        changes = self._insert_base_class(block.multiply_vector(direction.reshape(self.equation_count, -1)))
        largest = changes.max(axis=0) if block.y is None else changes[block.y, np.arange(len(block))]
        return np.where(largest - changes > MARGIN_TOLERANCE, -INFINITE_PREDICTOR, 0.0)

    def evaluate_likelihood(self, block: Block, params: Array) -> LikelihoodTerms:
        eta = self.compute_limit_predictor(block, params)
        eta -= eta.max(axis=0)
        probabilities = np.exp(eta)
        normalizer = probabilities.sum(axis=0)
        probabilities /= normalizer
        is_observed = block.y == np.arange(self.class_count)[:, None]
        loglik = compute_weighted_sum(block, (eta * is_observed).sum(axis=0) - np.log(normalizer))
        # The observed class's score is the sum of the other probabilities, which avoids computing 1 - p.
        unobserved = probabilities * ~is_observed
        scores = block.apply_weights(is_observed * unobserved.sum(axis=0) - unobserved)

        def compute_information() -> Array:
            # Each pair of classes adds a Gram matrix to two diagonal blocks, and subtracts it off the
            # diagonal.
            column_count, classes = block.column_count, self.equation_classes
            blocks = np.zeros((self.class_count, column_count, self.class_count, column_count))
            for j, k in combinations(range(self.class_count), 2):
                gram = block.compute_gram(block.apply_weights(probabilities[j] * probabilities[k]))
                blocks[j, :, k] = blocks[k, :, j] = -gram
                blocks[j, :, j] += gram
                blocks[k, :, k] += gram
            return blocks[classes][:, :, classes].reshape(self.equation_count * column_count, -1)

        return LikelihoodTerms(
            loglik,
            RowDerivatives(scores[self.equation_classes]),
            compute_information,
            lambda: float(block.apply_weights(probabilities).min() / 4),
        )

    def compute_mean(self, block: Block, eta: Array) -> Array:
        odds = np.exp(eta - eta.max(axis=0))
        return odds / odds.sum(axis=0)

    def compute_mean_derivatives(self, block: Block, eta: Array, mean_index: int) -> RowDerivatives:
        probabilities = self.compute_mean(block, eta)
        derivatives = -probabilities[mean_index] * probabilities
        derivatives[mean_index] = probabilities[mean_index] * np.delete(
            probabilities, mean_index, axis=0
        ).sum(axis=0)
        return RowDerivatives(derivatives[self.equation_classes])

    def compute_log_probabilities(self, block: Block, eta: Array) -> Array:
        return log_softmax(eta, axis=0)

    def compute_margins(self, block: Block, directions: Array) -> Array:
        by_equation = directions.reshape(len(directions), self.equation_count, -1).swapaxes(0, 1)
        changes = self._insert_base_class(np.array(list(map(block.multiply_vector, by_equation))))
        observed_changes = changes[block.y, :, np.arange(len(block))].T
        return np.hstack(list(observed_changes - changes))

    def compute_null_params(self, totals: Sequence[float], mean_offset: float) -> tuple[Array, Array]:
        odds = np.array(totals)[self.equation_classes] / totals[self.base_index]
        return np.log(odds) - mean_offset, np.empty(0)
