"""Summaries and tests of the covariance of a mixed model's random effects."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from logitstat.errors import UnavailableMeasureError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.metadata import MixedInfo
from logitstat.families.effect_scales import ODDS_RATIO
from logitstat.families.links import ComplementaryLogLogLink, LogitLink, ProbitLink
from logitstat.inference.distributions import compute_chi2_p_value
from logitstat.inference.hypothesis import Test, make_test, require_likelihood
from logitstat.inference.quantity import apply_delta_method
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_fraction

LATENT_VARIANCES = frozendict(
    {LogitLink: np.pi**2 / 3, ProbitLink: 1.0, ComplementaryLogLogLink: np.pi**2 / 6}
)
UNIT_CORRELATION_TOLERANCE = 1e-14  # the rounding error of a correlation that is exactly 1 or -1


def require_random_effects(estimate: Estimate, task: str) -> MixedInfo:
    if estimate.mixed is None:
        raise UnavailableMeasureError(
            f"{task} requires a random term in the formula, as in y ~ x + (1 | group)."
        )
    return estimate.mixed


def tabulate_variance_components(estimate: Estimate, alpha: float) -> pd.DataFrame:
    """Intervals are Wald intervals of the log standard deviations, and of Fisher's z of the correlations."""
    require_random_effects(estimate, "variance_components")
    validate_fraction("alpha", alpha)
    layout, family = estimate.design.random_layout, estimate.mixed_family
    factor = family.compute_factor(estimate.params)
    covariance, half_gradients = factor @ factor.T, family.factor_basis @ factor.T
    gradients = half_gradients + half_gradients.swapaxes(1, 2)
    std_devs = np.sqrt(covariance.diagonal())
    log_gradients = gradients.diagonal(axis1=1, axis2=2) / (2 * std_devs**2)

    def compute_limits(value: float, gradient: Array) -> Array:
        padded = np.pad(gradient, (len(estimate.design.names), 0))[None]
        return np.ravel(apply_delta_method(estimate, np.array([value]), padded).compute_interval(alpha))

    rows = []
    for column, std_dev in enumerate(std_devs):
        limits = (
            np.exp(compute_limits(np.log(std_dev), log_gradients[:, column])) if std_dev else (0.0, np.nan)
        )
        rows.append([layout.get_group_name(column), layout.names[column], std_dev, *limits, np.nan])
    for first, second in (pair for block in layout.blocks for pair in combinations(block, 2)):
        scale = std_devs[first] * std_devs[second]
        correlation = covariance[first, second] / scale
        correlation = (
            np.sign(correlation) if 1 - abs(correlation) < UNIT_CORRELATION_TOLERANCE else correlation
        )
        log_scale_gradient = log_gradients[:, first] + log_gradients[:, second]
        gradient = gradients[:, first, second] / scale - correlation * log_scale_gradient
        limits = np.tanh(compute_limits(np.arctanh(correlation), gradient / (1 - correlation**2)))
        term = f"corr({layout.names[first]}, {layout.names[second]})"
        rows.append([layout.get_group_name(first), term, np.nan, *limits, correlation])
    return pd.DataFrame(rows, columns=["group", "term", "std_dev", "ci_lower", "ci_upper", "correlation"])


def has_only_intercepts(estimate: Estimate) -> bool:
    return not estimate.design.random_layout.factor_names


def has_icc(estimate: Estimate) -> bool:
    return has_only_intercepts(estimate) and estimate.mixed_family.link in LATENT_VARIANCES


def compute_icc(estimate: Estimate) -> float:
    variance = _sum_intercept_variances(estimate, "icc")
    if not has_icc(estimate):
        raise UnavailableMeasureError(
            "icc is defined on the latent scale of a binary outcome, which a Poisson model does not have."
        )
    return variance / (variance + LATENT_VARIANCES[estimate.mixed_family.link])


def compute_median_odds_ratio(estimate: Estimate) -> float:
    """Return the median odds ratio between two random groups (Larsen and Merlo 2005)."""
    variance = _sum_intercept_variances(estimate, "median_odds_ratio")
    if estimate.effect_scale != ODDS_RATIO:
        raise UnavailableMeasureError("median_odds_ratio requires the logit link. See variance_components.")
    return float(np.exp(np.sqrt(2 * variance) * special.ndtri(0.75)))


def _sum_intercept_variances(estimate: Estimate, task: str) -> float:
    require_random_effects(estimate, task)
    if not has_only_intercepts(estimate):
        raise UnavailableMeasureError(
            f"{task} has no single value in a model with random slopes, because the variance between groups "
            "depends on the predictors. See variance_components."
        )
    return float(np.square(estimate.mixed_family.compute_factor(estimate.params)).sum())


def compute_random_effects_test(estimate: Estimate) -> Test:
    """Return the likelihood-ratio test against the same model without random effects."""
    mixed = require_random_effects(estimate, "test_random_effects()")
    require_likelihood(estimate, "likelihood-ratio test", "variance_components")
    chi2 = (
        2 * (estimate.loglik - mixed.fixed_loglik)
        if estimate.params[len(estimate.design.names) :].any()
        else 0.0
    )
    return to_boundary_test(make_test(estimate, chi2, estimate.family.extra_count))


def to_boundary_test(test: Test) -> Test:
    """Refer a likelihood ratio to an equal mixture of χ² on `df - 1` and on `df` (Stram and Lee 1994).

    That is its distribution if one variance is 0 under the null hypothesis. With more, it is conservative.
    """
    lower_p_value = (
        compute_chi2_p_value(test.statistic, test.df - 1) if test.df > 1 else float(test.statistic == 0)
    )
    return replace(test, pvalue=(lower_p_value + test.pvalue) / 2, distribution="mixture χ²")
