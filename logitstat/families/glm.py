"""Generalized linear models: one linear predictor, a link and a distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitstat.families.base import Family, LikelihoodTerms, ResidualKind, RowDerivatives
from logitstat.families.distributions import BinomialDistribution, Distribution, GaussianDistribution
from logitstat.families.effect_scales import EffectScale
from logitstat.families.links import IdentityLink, Link, LogitLink, LogTerms
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array

BOUNDARY_TOLERANCE = 1e-9  # a linear predictor or a probability this close to its bound is on the bound


@dataclass(frozen=True, kw_only=True)
class GLMFamily(Family):
    distribution: Distribution
    link: type[Link]

    @property
    def effect_scale(self) -> EffectScale:
        return self.distribution.get_effect_scale(self.link, self.is_probability)

    @property
    def has_dispersion(self) -> bool:
        return self.distribution.has_dispersion

    @property
    def is_quadratic(self) -> bool:
        return isinstance(self.distribution, GaussianDistribution)

    @property
    def is_canonical(self) -> bool:
        """Whether the observed and the expected information are equal."""
        return self.link is self.distribution.canonical_link

    @property
    def predictor_bounds(self) -> tuple[float, float] | None:
        return self.distribution.get_predictor_bounds(self.link)

    def evaluate_likelihood(self, block: Block, params: Array) -> LikelihoodTerms:
        (eta,) = self.compute_limit_predictor(block, params)
        terms = self.distribution.compute_loglik_terms(block, self.link(eta))
        loglik, bounds = terms.sum_values(block.weights), self.predictor_bounds
        if bounds and not _is_within_bounds(eta, *bounds):
            loglik = -np.inf
        weights = _InformationWeights(self, block, terms)
        scores = RowDerivatives(block.apply_weights(terms.slope)[None])
        return LikelihoodTerms(loglik, scores, weights.compute_gram, weights.compute_minimum)

    def compute_mean(self, block: Block, eta: Array) -> Array:
        return self._evaluate_link(eta).compute_mean()

    def compute_mean_derivatives(self, block: Block, eta: Array, mean_index: int) -> RowDerivatives:
        return RowDerivatives(self.link(eta).compute_derivative())

    def compute_log_probabilities(self, block: Block, eta: Array) -> Array:
        link = self._evaluate_link(eta)
        return np.vstack([link.compute_log_terms(sign).compute_value() for sign in (-1.0, 1.0)])

    def find_invalid_means(self, means: Array) -> Array:
        if self.is_probability and self.link.probability_bounds:
            return (means < -BOUNDARY_TOLERANCE) | (means > 1 + BOUNDARY_TOLERANCE)
        return super().find_invalid_means(means)

    def count_boundary_rows(self, block: Block, params: Array) -> int:
        """Return the number of rows whose fitted probability a constraint holds at 0 or 1."""
        if self.predictor_bounds is None:
            return 0
        link = self._evaluate_link(self.compute_limit_predictor(block, params))
        return int(np.isin(link.eta, self.predictor_bounds).sum())

    def compute_limit_offset(self, block: Block, direction: Array) -> Array:
        offset = super().compute_limit_offset(block, direction)
        # Under the log link the likelihood has no upward limit. The separation search tries such directions.
        return -np.abs(offset) if self.link.probability_bounds and block.y is not None else offset

    def compute_information_weights(self, block: Block, params: Array) -> Array:
        """Return each row's weight in the expected information, `(row_count,)`.

        On the boundary that weight is infinite, which would treat a probability of 0 or 1 as known and
        give standard errors near 0. Those rows get their squared score instead, which is 1.
        """
        (eta,) = self.compute_limit_predictor(block, params)
        weights = self.distribution.compute_expected_information(self._evaluate_link(eta))
        return block.apply_weights(np.where(np.isfinite(weights), weights, 1.0))

    def compute_residuals(self, block: Block, params: Array, kind: ResidualKind) -> Array:
        link = self._evaluate_link(self.compute_limit_predictor(block, params))
        errors = self.distribution.compute_errors(block.y, link)
        trials = 1 if block.trials is None else block.trials
        if kind == "deviance":
            deviances = self.distribution.compute_deviance(block.y, link).clip(0)
            return np.sign(errors) * np.sqrt(deviances * trials)
        if kind == "pearson":
            variances = self.distribution.compute_variance(link)
            return np.where(errors == 0, 0.0, errors * np.sqrt(trials / variances))
        return errors

    def compute_margins(self, block: Block, directions: Array) -> Array:
        return self.distribution.select_margins(block, block.multiply_vector(directions), self.link)

    def compute_margin_rates(self, block: Block, params: Array) -> Array | float:
        if self.is_canonical or self.predictor_bounds:
            return 1.0
        (eta,) = self.compute_limit_predictor(block, params)
        rates = _compute_rates(self.distribution.compute_loglik_terms(block, self.link(eta)))
        if block.trials is not None:  # a row with both outcomes cannot diverge
            rates = np.where(block.y % 1 == 0, rates, 1.0)
        return np.abs(self.distribution.select_margins(block, rates[None], self.link)[0])

    def compute_null_params(self, totals: Sequence[float], mean_offset: float) -> tuple[Array, Array]:
        mean, complement = np.array(self.distribution.compute_null_mean(totals))[:, None]
        return self.link.compute_predictor(mean, complement) - mean_offset, np.empty(0)

    def compute_null_loglik(self, totals: Sequence[float]) -> float | None:
        return self.distribution.compute_null_loglik(totals)

    def _evaluate_link(self, eta: Array) -> Link:
        """Remove the rounding error from predictors that lie on a bound."""
        for bound in self.predictor_bounds or ():
            eta = np.where(np.abs(eta - bound) <= BOUNDARY_TOLERANCE, bound, eta)
        return self.link(eta)


@dataclass
class _InformationWeights:
    """The rows' weights in the observed information, computed only if a pass needs them."""

    family: GLMFamily
    block: Block
    terms: LogTerms

    @cached_property
    def values(self) -> Array:
        return self.block.apply_weights(self.terms.compute_curvature())

    def compute_gram(self) -> Array:
        return self.block.compute_gram(self.block.weights if self.family.is_quadratic else self.values)

    def compute_minimum(self) -> float:
        values = self.values if self.family.is_canonical else self.values / _compute_rates(self.terms) ** 2
        return float(values.min() / 2)


def _is_within_bounds(eta: Array, lower: float, upper: float) -> bool:
    return bool(lower - BOUNDARY_TOLERANCE <= eta.min() <= eta.max() <= upper + BOUNDARY_TOLERANCE)


def _compute_rates(terms: LogTerms) -> Array:
    return np.fmax(terms.compute_curvature() / np.abs(terms.slope), 1.0)


def build_binomial_family(link: type[Link]) -> GLMFamily:
    return GLMFamily(distribution=BinomialDistribution(), link=link)


LOGIT_FAMILY = build_binomial_family(LogitLink)
GAUSSIAN_FAMILY = GLMFamily(distribution=GaussianDistribution(), link=IdentityLink, is_probability=False)
