"""Quantity: estimates with their covariance, from which every Wald test, interval and table is derived."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitstat.estimation.estimate import Estimate
from logitstat.families.effect_scales import COEFFICIENT, EffectScale
from logitstat.inference.pooled_df import compute_t_df
from logitstat.utils.typing import Array
lazy from logitstat.inference.distributions import compute_critical_value, compute_two_sided_p_value


@dataclass(frozen=True)
class Quantity:
    """Estimates on the scale where inference is done, such as log odds ratios.

    Attributes
    ----------
    value : (estimate_count,)
    covariance_factor : (factor_count, estimate_count)
        The covariance is `covariance_factor.T @ covariance_factor`. A column is NaN where the
        estimate has no standard error.
    df
        Degrees of freedom of the t distribution, or None for the normal distribution.
        After multiple imputation, an array with a value for each estimate.
    """

    value: Array
    covariance_factor: Array
    df: float | Array | None
    scale: EffectScale = COEFFICIENT

    @cached_property
    def std_error(self) -> Array:
        return np.sqrt(np.einsum("ij,ij->j", self.covariance_factor, self.covariance_factor))

    @property
    def statistic(self) -> Array:
        with np.errstate(all="ignore"):
            return self.value / self.std_error

    @property
    def p_value(self) -> Array:
        return compute_two_sided_p_value(self.statistic, self.df)

    def compute_interval(self, alpha: float) -> tuple[Array, Array]:
        half_width = compute_critical_value(alpha, self.df) * self.std_error
        return self.value - half_width, self.value + half_width

    def mask_errors(self, mask: ArrayLike) -> Quantity:
        """Return a copy with NaN standard errors where `mask` is true."""
        if not np.any(mask):
            return self
        factor = self.covariance_factor if len(self.covariance_factor) else np.zeros((1, len(self.value)))
        return replace(self, covariance_factor=np.where(mask, np.nan, factor))

    def mask_values(self, mask: ArrayLike) -> Quantity:
        """Return a copy with NaN estimates and standard errors where `mask` is true."""
        return replace(self.mask_errors(mask), value=np.where(mask, np.nan, self.value))

    def to_frame(self, alpha: float) -> pd.DataFrame:
        """Return `estimate, std_error, p_value, ci_lower, ci_upper` on the reporting scale."""
        value, lower, upper = map(self.scale.back_transform, (self.value, *self.compute_interval(alpha)))
        std_error = value * self.std_error if self.scale.is_ratio else self.std_error
        columns = {"estimate": value, "std_error": std_error, "p_value": self.p_value}
        return pd.DataFrame(columns | {"ci_lower": lower, "ci_upper": upper})


class IntervalEstimate(NamedTuple):
    """Estimates with their confidence limits, on the inference scale."""

    estimate: Array
    lower: Array
    upper: Array

    @classmethod
    def from_quantity(cls, quantity: Quantity, alpha: float) -> IntervalEstimate:
        return cls(quantity.value, *quantity.compute_interval(alpha))


def make_quantity(
    estimate: Estimate, value: Array, factor: Array, scale: EffectScale = COEFFICIENT
) -> Quantity:
    """Return a Quantity of a fit. Values that are not finite, and penalized fits, have no standard errors."""
    return Quantity(value, factor, compute_t_df(estimate, factor), scale).mask_errors(
        ~np.isfinite(value) | (not estimate.has_covariance)
    )


def apply_delta_method(
    estimate: Estimate, value: Array, gradient: Array, scale: EffectScale = COEFFICIENT
) -> Quantity:
    """`gradient` is `(estimate_count, parameter_count)`, the derivative of `value` by the parameters."""
    return make_quantity(estimate, value, estimate.covariance.factor @ gradient.T, scale)
