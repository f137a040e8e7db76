"""Likelihoods, deviances, information criteria and R² of a fit."""

from typing import NamedTuple

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.inference.distributions import compute_chi2_p_value


class FitStatistics(NamedTuple):
    """Statistics that require a likelihood are NaN under sampling weights, and after pooling."""

    nobs: float
    df_model: float
    df_resid: float
    llf: float
    llnull: float
    deviance: float
    null_deviance: float
    aic: float
    bic: float
    prsquared: float

    @property
    def llr(self) -> float:
        return float(np.maximum(2 * (self.llf - self.llnull), 0))

    @property
    def llr_pvalue(self) -> float:
        return np.nan if np.isnan(self.aic) else compute_chi2_p_value(self.llr, self.df_model)


def compute_log_likelihood(estimate: Estimate, kernel: float) -> float:
    """Add the constants to a log-likelihood kernel, which is the value that the solver maximizes."""
    nobs = estimate.sample.nobs
    if estimate.has_sampling_weights or estimate.pooling:
        return np.nan
    if not estimate.family.has_dispersion:
        return kernel + estimate.sample.log_binomial_sum
    return -nobs / 2 * (float(np.log(-4 * np.pi * kernel / nobs)) + 1) if kernel < 0 else np.inf


def compute_fit_statistics(estimate: Estimate) -> FitStatistics:
    sample, rank, firth = estimate.sample, estimate.rank, estimate.firth
    # A penalty makes the effective number of parameters smaller than the rank.
    parameter_count = np.nan if estimate.penalty else rank
    loglik = compute_log_likelihood(estimate, estimate.loglik)
    # After Firth's method, tests use the penalized likelihood, and information criteria the unpenalized one.
    kernels = (
        (firth.penalized_loglik, firth.penalized_null_loglik)
        if firth
        else (estimate.loglik, estimate.null_loglik)
    )
    model_loglik, null_loglik = _compute_observation_logliks(estimate)
    has_mcfadden = null_loglik != 0 and not estimate.has_sampling_weights
    return FitStatistics(
        nobs=int(sample.nobs),
        df_model=rank - estimate.null_rank,
        df_resid=int(sample.nobs) - rank,
        llf=compute_log_likelihood(estimate, kernels[0]),
        llnull=compute_log_likelihood(estimate, kernels[1]),
        deviance=max(2 * (sample.saturated_loglik - estimate.loglik), 0.0),
        null_deviance=max(2 * (sample.saturated_loglik - estimate.null_loglik), 0.0),
        aic=2 * parameter_count - 2 * loglik,
        bic=float(np.log(sample.nobs)) * parameter_count - 2 * loglik,
        prsquared=1 - model_loglik / null_loglik if has_mcfadden else np.nan,
    )


def compute_dispersion(estimate: Estimate, residual_df: float) -> float:
    """Return the residual variance, or 1 if the family has none. After pooling, it is the mean."""
    if estimate.pooling:
        return estimate.pooling.dispersion
    return estimate.family.estimate_dispersion(estimate.loglik, residual_df)


def compute_r_squared(estimate: Estimate) -> tuple[float, float]:
    """Return R² and adjusted R². Without an intercept the null model predicts 0, so both are uncentered."""
    unexplained = min(estimate.loglik, 0) / estimate.null_loglik if estimate.null_loglik else np.nan
    nobs = estimate.sample.nobs
    df_ratio = (nobs - estimate.null_rank) / (nobs - estimate.rank) if nobs > estimate.rank else np.nan
    return 1 - unexplained, 1 - unexplained * df_ratio


def compute_cox_snell(estimate: Estimate) -> tuple[float, float]:
    """Return Cox and Snell's R², and Nagelkerke's, which divides it by its maximum."""
    observation_count = sum(estimate.sample.class_counts)
    model_loglik, null_loglik = _compute_observation_logliks(estimate)
    value = -np.expm1(2 * (null_loglik - model_loglik) / observation_count)
    return float(value), float(value / -np.expm1(2 * null_loglik / observation_count))


def _compute_observation_logliks(estimate: Estimate) -> tuple[float, float]:
    """Return the model's and the null model's log-likelihood, with each trial as one observation."""
    constant = 0.0 if estimate.design.outcome.kind == "trials" else estimate.sample.log_binomial_sum
    return estimate.loglik + constant, estimate.null_loglik + constant
