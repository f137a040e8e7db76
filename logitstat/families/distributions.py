"""Outcome distributions of generalized linear models."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from logitstat.families.base import compute_frequency_loglik
from logitstat.families.effect_scales import MEAN_DIFFERENCE, RATE_RATIO, EffectScale
from logitstat.families.links import IdentityLink, Link, LogitLink, LogLink, LogTerms
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array


@dataclass(frozen=True)
class Distribution(ABC):
    """Row terms are unweighted, of shape `(row_count,)`. `totals` are `SampleSummary.outcome_totals`."""

    canonical_link: ClassVar[type[Link]]
    has_dispersion: ClassVar[bool] = False

    @abstractmethod
    def get_effect_scale(self, link: type[Link], is_probability: bool) -> EffectScale: ...

    def get_predictor_bounds(self, link: type[Link]) -> tuple[float, float] | None:
        """Return the interval to which the likelihood restricts the linear predictor, if it does."""
        return None

    @abstractmethod
    def compute_loglik_terms(self, block: Block, link: Link) -> LogTerms: ...

    def compute_expected_information(self, link: Link) -> Array:
        derivative = link.compute_derivative()
        return np.where(derivative == 0, 0.0, derivative * (derivative / self.compute_variance(link)))

    def compute_errors(self, y: Array, link: Link) -> Array:
        return y - link.compute_mean()

    @abstractmethod
    def compute_variance(self, link: Link) -> Array:
        """Return the variance function at the mean."""

    @abstractmethod
    def compute_deviance(self, y: Array, link: Link) -> Array:
        """Return the unit deviance of each row."""

    def compute_null_mean(self, totals: Sequence[float]) -> tuple[float, float]:
        """Return the mean of the intercept-only model, and its complement."""
        return totals[1] / sum(totals), totals[0] / sum(totals)

    @abstractmethod
    def compute_null_loglik(self, totals: Sequence[float]) -> float | None: ...

    @abstractmethod
    def select_margins(self, block: Block, changes: Array, link: type[Link]) -> Array:
        """Convert predictor changes, `(direction_count, row_count)`, to separation margins."""


class BinomialDistribution(Distribution):
    """The outcome `y` is the proportion of events."""

    canonical_link = LogitLink

    def get_effect_scale(self, link: type[Link], is_probability: bool) -> EffectScale:
        return link.effect_scale

    def get_predictor_bounds(self, link: type[Link]) -> tuple[float, float] | None:
        return link.probability_bounds

    def compute_loglik_terms(self, block: Block, link: Link) -> LogTerms:
        if block.trials is None:
            return link.compute_log_terms(block.y * 2.0 - 1.0)
        event, non_event = link.compute_log_terms(1.0), link.compute_log_terms(-1.0)

        def average_outcomes(event_term: Array, non_event_term: Array) -> Array:
            # An outcome that did not occur can have probability 0, and so infinite terms.
            y = block.y
            return np.where(y > 0, y * event_term, 0.0) + np.where(y < 1, (1 - y) * non_event_term, 0.0)

        return LogTerms(
            lambda: average_outcomes(event.compute_value(), non_event.compute_value()),
            average_outcomes(event.slope, non_event.slope),
            lambda: average_outcomes(event.compute_curvature(), non_event.compute_curvature()),
            lambda: average_outcomes(event.compute_curvature_slope(), non_event.compute_curvature_slope()),
        )

    def compute_expected_information(self, link: Link) -> Array:
        return -link.compute_log_terms(1.0).slope * link.compute_log_terms(-1.0).slope

    def compute_errors(self, y: Array, link: Link) -> Array:
        return y * link.compute_complement() - (1 - y) * link.compute_mean()

    def compute_variance(self, link: Link) -> Array:
        return link.compute_mean() * link.compute_complement()

    def compute_deviance(self, y: Array, link: Link) -> Array:
        return 2 * (
            special.rel_entr(y, link.compute_mean()) + special.rel_entr(1 - y, link.compute_complement())
        )

    def compute_null_loglik(self, totals: Sequence[float]) -> float:
        return compute_frequency_loglik(totals)

    def select_margins(self, block: Block, changes: Array, link: type[Link]) -> Array:
        lower, upper = link.probability_bounds or (-np.inf, np.inf)
        if np.isfinite(lower):
            return np.empty((len(changes), 0))
        if np.isfinite(upper):
            return _select_downward_margins(block, changes)
        if block.trials is None:
            return changes * (2.0 * block.y - 1)
        return np.hstack([changes[:, block.y > 0], -changes[:, block.y < 1]])


class PoissonDistribution(Distribution):
    """For the log link. The log-likelihood kernel omits `log(y!)`."""

    canonical_link = LogLink

    def get_effect_scale(self, link: type[Link], is_probability: bool) -> EffectScale:
        return link.effect_scale if is_probability else RATE_RATIO

    def compute_loglik_terms(self, block: Block, link: Link) -> LogTerms:
        mean = link.compute_mean()
        return LogTerms(lambda: block.y * link.eta - mean, block.y - mean, lambda: mean, lambda: mean)

    def compute_variance(self, link: Link) -> Array:
        return link.compute_mean()

    def compute_deviance(self, y: Array, link: Link) -> Array:
        return 2 * special.kl_div(y, link.compute_mean())

    def compute_null_loglik(self, totals: Sequence[float]) -> float:
        return totals[1] * float(np.log(self.compute_null_mean(totals)[0]) - 1)

    def select_margins(self, block: Block, changes: Array, link: type[Link]) -> Array:
        return _select_downward_margins(block, changes)


class GaussianDistribution(Distribution):
    """For the identity link. The kernel is minus half the squared error, without the variance."""

    canonical_link = IdentityLink
    has_dispersion = True

    def get_effect_scale(self, link: type[Link], is_probability: bool) -> EffectScale:
        return MEAN_DIFFERENCE

    def compute_loglik_terms(self, block: Block, link: Link) -> LogTerms:
        errors = self.compute_errors(block.y, link)
        return LogTerms(lambda: errors * errors * -0.5, errors, lambda: self.compute_variance(link))

    def compute_variance(self, link: Link) -> Array:
        return np.ones_like(link.eta)

    def compute_deviance(self, y: Array, link: Link) -> Array:
        return self.compute_errors(y, link) ** 2

    def compute_null_mean(self, totals: Sequence[float]) -> tuple[float, float]:
        weight, weighted_sum = totals
        return weighted_sum / weight, 1 - weighted_sum / weight

    def compute_null_loglik(self, totals: Sequence[float]) -> None:
        return None

    def select_margins(self, block: Block, changes: Array, link: type[Link]) -> Array:
        return np.empty((len(changes), 0))


def _select_downward_margins(block: Block, changes: Array) -> Array:
    """No predictor may diverge upward, and only those of rows without events may diverge downward."""
    return np.hstack([changes[:, block.y > 0], -changes])
