"""Link functions, which map a linear predictor to a mean."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special

from logitstat.families.effect_scales import (
    COEFFICIENT,
    HAZARD_RATIO,
    ODDS_RATIO,
    RISK_DIFFERENCE,
    RISK_RATIO,
    EffectScale,
)
from logitstat.utils.typing import Array

MAX_EXPONENT = 700.0  # exp() of a larger value is close to overflow
MAX_FACTOR_COUNT = 16  # numbers that share one logarithm, which costs as much as 12 multiplications
MIN_NORMAL_QUANTILE = -30.0  # below this, the normal distribution function is close to underflow
LOG_SQRT_TWO_PI = np.log(2 * np.pi) / 2

# An event under the log link has no curvature. This floor keeps the Newton system positive definite,
# and costs only a linear convergence rate of about the same size.
MIN_CURVATURE = 1e-4


def _reject_third_derivative() -> Array:
    raise NotImplementedError("The third derivative is implemented only for an unbounded linear predictor.")


class LogTerms(NamedTuple):
    """Each row's log-likelihood, its derivative by the linear predictor, and minus its second derivative.

    `compute_curvature_slope` returns minus the third derivative, which only mixed models require.
    `compute_total` returns the sum of the log-likelihoods, if that costs less than computing each of them.
    """

    compute_value: Callable[[], Array]
    slope: Array
    compute_curvature: Callable[[], Array]
    compute_curvature_slope: Callable[[], Array] = _reject_third_derivative
    compute_total: Callable[[], float] | None = None

    def sum_values(self, weights: Array | None) -> float:
        if weights is not None:
            return float(np.dot(weights, self.compute_value()))
        return self.compute_total() if self.compute_total else float(self.compute_value().sum())


@dataclass(frozen=True)
class Link(ABC):
    """An inverse link evaluated at the linear predictor `eta`.

    Each method keeps its relative precision in both tails, so callers never compute `1 - mean`.

    Attributes
    ----------
    effect_scale
        What a difference of linear predictors estimates, if the mean is a probability.
    probability_bounds
        The interval of `eta` in which the mean is a probability, or None if that is every value.
    """

    eta: Array

    name: ClassVar[str]
    effect_scale: ClassVar[EffectScale]
    probability_bounds: ClassVar[tuple[float, float] | None] = None

    @staticmethod
    @abstractmethod
    def compute_predictor(mean: Array, complement: Array) -> Array:
        """Apply the link to a mean, given with its complement `1 - mean`."""

    @abstractmethod
    def compute_mean(self) -> Array: ...

    @abstractmethod
    def compute_complement(self) -> Array:
        """Return `1 - mean`."""

    @abstractmethod
    def compute_derivative(self) -> Array:
        """Return the derivative of the mean with respect to `eta`."""

    @abstractmethod
    def compute_log_terms(self, sign: Array | float) -> LogTerms:
        """Return the terms of `log(mean)` where `sign` is 1, and of `log(1 - mean)` where it is -1."""


def _sum_logarithms(values: Array, max_logarithm: float) -> float:
    """Return the sum of the logarithms of `values`, each at least 1, from products that cannot overflow."""
    factor_count = int(min(MAX_FACTOR_COUNT, max(MAX_EXPONENT // max_logarithm, 1)))
    values, remainder_count = values.ravel(), values.size % factor_count
    products = values[remainder_count:].reshape(factor_count, -1).prod(axis=0)
    return float(np.log(products).sum() + np.log(values[:remainder_count].prod()))


class LogitLink(Link):
    name = "logit"
    effect_scale = ODDS_RATIO

    @staticmethod
    def compute_predictor(mean: Array, complement: Array) -> Array:
        return np.log(mean / complement)

    def compute_mean(self) -> Array:
        values = np.negative(self.eta)  # in place from here: allocation is a fifth of a large prediction
        np.exp(values, out=values)
        values += 1
        return np.reciprocal(values, out=values)

    def compute_complement(self) -> Array:
        return 1 / (1 + np.exp(self.eta))

    def compute_derivative(self) -> Array:
        return self.compute_mean() * self.compute_complement()

    def compute_log_terms(self, sign: Array | float) -> LogTerms:
        log_odds_against = self.eta * -sign
        max_log_odds = log_odds_against.max(initial=0)
        is_bounded = max_log_odds <= MAX_EXPONENT
        odds_against = np.exp(log_odds_against if is_bounded else np.minimum(log_odds_against, MAX_EXPONENT))
        total = 1 + odds_against
        other_probability = odds_against / total
        slope = other_probability * sign

        def compute_value() -> Array:
            # The quotient restores the rounding error of `total`, at half the cost of np.log1p.
            value = (total - 1 - odds_against) / total - np.log(total)
            return value if is_bounded else np.minimum(value, -log_odds_against)

        return LogTerms(
            compute_value,
            slope,
            lambda: other_probability / total,
            lambda: slope * (2 * other_probability - 1) / total,
            (lambda: -_sum_logarithms(total, max_log_odds + 1)) if is_bounded else None,
        )


class ProbitLink(Link):
    name = "probit"
    effect_scale = COEFFICIENT

    @staticmethod
    def compute_predictor(mean: Array, complement: Array) -> Array:
        return np.where(mean < complement, special.ndtri(mean), -special.ndtri(complement))

    def compute_mean(self) -> Array:
        return special.ndtr(self.eta)

    def compute_complement(self) -> Array:
        return special.ndtr(-self.eta)

    def compute_derivative(self) -> Array:
        return np.exp(self.eta * self.eta * -0.5 - LOG_SQRT_TWO_PI)

    def compute_log_terms(self, sign: Array | float) -> LogTerms:
        quantile = self.eta * sign
        probability = special.ndtr(quantile)
        value, inverse_mills_ratio = np.log(probability), self.compute_derivative() / probability
        if quantile.min(initial=0) < MIN_NORMAL_QUANTILE:
            in_tail = quantile < MIN_NORMAL_QUANTILE
            value[in_tail] = special.log_ndtr(quantile[in_tail])
            inverse_mills_ratio[in_tail] = np.sqrt(2 / np.pi) / special.erfcx(-quantile[in_tail] / np.sqrt(2))
        slope = inverse_mills_ratio * sign

        def compute_curvature() -> Array:
            return (inverse_mills_ratio * (inverse_mills_ratio + quantile)).clip(0, 1)

        return LogTerms(
            lambda: value,
            slope,
            compute_curvature,
            lambda: slope - compute_curvature() * (2 * slope + self.eta),
        )


class ComplementaryLogLogLink(Link):
    """`eta` is the logarithm of a cumulative hazard."""

    name = "cloglog"
    effect_scale = HAZARD_RATIO

    @staticmethod
    def compute_predictor(mean: Array, complement: Array) -> Array:
        return np.log(-np.where(mean < complement, np.log1p(-mean), np.log(complement)))

    def compute_mean(self) -> Array:
        return -np.expm1(-self._compute_hazard())

    def compute_complement(self) -> Array:
        return np.exp(-self._compute_hazard())

    def compute_derivative(self) -> Array:
        return self._compute_hazard() * self.compute_complement()

    def compute_log_terms(self, sign: Array | float) -> LogTerms:
        hazard, is_event = self._compute_hazard(), np.greater(sign, 0)
        event_value = np.where(self.eta < -MAX_EXPONENT, self.eta, np.log(-np.expm1(-hazard)))
        event_slope = 1 / special.exprel(hazard)

        def compute_curvature() -> Array:
            return np.where(is_event, (event_slope * (hazard + event_slope - 1)).clip(0), hazard)

        return LogTerms(
            lambda: np.where(is_event, event_value, -hazard),
            np.where(is_event, event_slope, -hazard),
            compute_curvature,
            lambda: np.where(
                is_event, event_slope * hazard - compute_curvature() * (hazard + 2 * event_slope - 1), hazard
            ),
        )

    def _compute_hazard(self) -> Array:
        return np.exp(np.minimum(self.eta, MAX_EXPONENT))


class LogLink(Link):
    name = "log"
    effect_scale = RISK_RATIO
    probability_bounds = (-np.inf, 0.0)

    @staticmethod
    def compute_predictor(mean: Array, complement: Array) -> Array:
        return np.log(mean)

    def compute_mean(self) -> Array:
        return np.exp(self.eta)

    def compute_complement(self) -> Array:
        return -np.expm1(self.eta)

    def compute_derivative(self) -> Array:
        return self.compute_mean()

    def compute_log_terms(self, sign: Array | float) -> LogTerms:
        complement, is_event = self.compute_complement().clip(0), np.greater(sign, 0)
        odds = self.compute_mean() / complement
        return LogTerms(
            lambda: np.where(is_event, self.eta, np.log(complement)),
            np.where(is_event, 1.0, -odds),
            lambda: np.where(is_event, MIN_CURVATURE, odds / complement),
        )


class IdentityLink(Link):
    name = "identity"
    effect_scale = RISK_DIFFERENCE
    probability_bounds = (0.0, 1.0)

    @staticmethod
    def compute_predictor(mean: Array, complement: Array) -> Array:
        return mean

    def compute_mean(self) -> Array:
        return self.eta

    def compute_complement(self) -> Array:
        return 1 - self.eta

    def compute_derivative(self) -> Array:
        return np.ones_like(self.eta)

    def compute_log_terms(self, sign: Array | float) -> LogTerms:
        probability = np.where(np.greater(sign, 0), self.eta, 1 - self.eta).clip(0)
        return LogTerms(lambda: np.log(probability), sign / probability, lambda: probability**-2)
