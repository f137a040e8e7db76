"""Degrees of freedom and missing information after multiple imputation."""

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.utils.typing import Array

MIN_REITER_DF = 4  # Reiter's approximation matches the variance of F, which requires more than 4 df


def compute_t_df(estimate: Estimate, factor: Array, noise_variance: float = 0.0) -> float | Array | None:
    """Return the df of the estimates whose covariance factor is `factor`, or None for z tests.

    After pooling, each estimate has its own (Barnard and Rubin 1999). `noise_variance` is further variance
    that is known within each imputation.
    """
    if estimate.pooling is None or estimate.df is None:
        return estimate.df
    count = estimate.pooling.imputation_count
    share = _compute_between_share(factor, count, noise_variance)
    return _combine_df(share**2 / (count - 1), _shrink_complete_df(estimate.df) * (1 - share))


def compute_missing_information(estimate: Estimate, factor: Array) -> Array:
    """Return each estimate's fraction of missing information (Rubin 1987, equation 3.1.10)."""
    assert estimate.pooling is not None
    share = _compute_between_share(factor, estimate.pooling.imputation_count)
    return share + (1 - share) * 2 / (np.asarray(compute_t_df(estimate, factor)) + 3)


def compute_d1_df(variance_increase: float, df: int, imputation_count: int, complete_df: float) -> float:
    """Return the denominator df of the D1 test of `df` constraints (Reiter 2007).

    `variance_increase` is the mean ratio of the between-imputation variance to the within-imputation one.
    """
    between_df, observed_df = df * (imputation_count - 1), _shrink_complete_df(complete_df)
    if between_df > MIN_REITER_DF:
        # Reiter's a, and the two differences that recur in his formula.
        a = variance_increase * between_df / (between_df - 2)
        c1, c2 = observed_df - 2 * (1 + a), observed_df - 4 * (1 + a)
        if c2 > 0:
            correction = (
                c1 / ((1 + a) ** 2 * c2)
                + (8 * c1 / c2 + 4) / ((1 + a) * c2)
                + 4 / (c2 * c1)
                + 16 * c1 / c2**3
                + 8 / c2**2
            )
            return 4 + 1 / (1 / c2 + a**2 * correction / (between_df - 4))
    # Barnard and Rubin's combination, with the small-sample df of Li, Raghunathan and Rubin (1991).
    share = variance_increase / (1 + variance_increase)
    return float(_combine_df(share**2 / (between_df * (1 + 1 / df) / 2), observed_df * (1 - share)))


@np.errstate(all="ignore")
def _compute_between_share(factor: Array, imputation_count: int, noise_variance: float = 0.0) -> Array:
    """Return the share of each total variance that is between imputations; 0 if there is no variance."""
    between, total = (np.einsum("ij,ij->j", rows, rows) for rows in (factor[-imputation_count:], factor))
    return np.where(total == 0, 0.0, between / (total + noise_variance))


def _shrink_complete_df(complete_df: float) -> float:
    return complete_df * (complete_df + 1) / (complete_df + 3) if complete_df > 0 else np.nan


def _combine_df(inverse_between_df: Array | float, observed_df: Array | float) -> Array | float:
    return observed_df / (1 + observed_df * inverse_between_df)
