"""Residual checks of a least-squares fit."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy.optimize import brentq, minimize_scalar

from logitstat.diagnostics.check_result import (
    SIGNIFICANCE_LEVEL,
    CheckResult,
    make_skipped_result,
    make_test_result,
)
from logitstat.estimation.estimate import Estimate, Fit
from logitstat.formula.expressions import Factor
from logitstat.inference.distributions import compute_chi2_p_value
from logitstat.linalg.block import Block
from logitstat.sources.memory import MemoryDataset
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.typing import Array

# Effect sizes below which a significant test gives no warning
MAX_AUTOCORRELATION = 0.1
MAX_VARIANCE_R_SQUARED = 0.01
MAX_SKEWNESS = 0.5
MAX_EXCESS_KURTOSIS = 1.0

EXACT_FIT_TOLERANCE = 1e-26  # mean squared residual, relative to the outcome's, that is rounding error
CONSTANT_TOLERANCE = 1e-14  # mean squared residual of a column of ones that the design spans
MAX_BOX_COX_POWER = 5.0  # the search limit; larger powers have no practical use
BOX_COX_TOLERANCE = 1e-7  # on the power; the deviance cannot resolve less
POWER_NAMES = frozendict({0: "logarithm", 0.5: "square root", -1: "reciprocal", 2: "square"})


class _LeastSquaresFit(NamedTuple):
    """A least-squares fit that can regress other vectors, `(row_count,)`, on the same columns."""

    estimate: Estimate
    block: Block
    covariance_factor: Array
    residuals: Array

    def compute_mean(self, values: Array) -> float:
        return np.average(values, weights=self.block.weights)

    def residualize_vector(self, values: Array) -> Array:
        block, factor = self.block, self.covariance_factor
        products = block.multiply_transpose(block.apply_weights(values)[None])[0]
        return values - block.multiply_vector(factor.T @ (factor @ products))

    def residualize_constant(self) -> Array | None:
        """Return the residuals of a column of ones, or None if the design spans it."""
        residuals = self.residualize_vector(np.ones(len(self.block)))
        return residuals if self.compute_mean(residuals**2) > CONSTANT_TOLERANCE else None


def run_linear_checks(fit: Fit, dataset: MemoryDataset, time_ordered: bool) -> list[CheckResult]:
    solution, estimate = fit.solution, fit.estimate
    assert isinstance(solution.source, MemorySource)
    block = solution.source.block
    residuals = block.y - solution.family.compute_linear_predictor(block, solution.params)[0]
    regression = _LeastSquaresFit(estimate, block, solution.covariance_factor, residuals)
    checks: dict[str, Callable[[str, _LeastSquaresFit], CheckResult]] = {
        "Durbin-Watson": partial(
            _check_serial_correlation, has_row_order=time_ordered or _is_time_index(dataset.frame.index)
        ),
        "Breusch-Pagan": _check_heteroskedasticity,
        "Normality (Jarque-Bera)": _check_normality,
        "Box-Cox power": _check_box_cox_power,
    }
    if estimate.has_sampling_weights:
        return [make_skipped_result(name, "The test is not valid with sampling weights.") for name in checks]
    if regression.compute_mean(residuals**2) <= EXACT_FIT_TOLERANCE * regression.compute_mean(block.y**2):
        reason = "The fit is exact, so its residuals are rounding error."
        return [make_skipped_result(name, reason) for name in checks]
    return [run_check(name, regression) for name, run_check in checks.items()]


def has_logarithm(factor: Factor) -> bool:
    """Return whether an expression calls a logarithm, so that no advice recommends another."""
    return bool(re.search(r"\blog(1p|2|10)?\(", factor.code))


def _is_time_index(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex) and (
        index.is_monotonic_increasing or index.is_monotonic_decreasing
    )


def _check_serial_correlation(name: str, regression: _LeastSquaresFit, has_row_order: bool) -> CheckResult:
    """Test the Durbin-Watson statistic by its normal approximation."""
    if regression.block.weights is not None:
        return make_skipped_result(name, "The test is not defined for weighted rows.")
    residuals = regression.residuals
    statistic = float(np.sum(np.diff(residuals) ** 2) / np.sum(residuals**2))
    correlation = 1 - statistic / 2
    remedy = (
        "The clustered standard errors allow for this within clusters."
        if regression.estimate.covariance.cluster_count
        else "The standard errors assume independent rows: pass clusters= with blocks of consecutive periods."
    )
    result = make_test_result(
        name,
        statistic,
        2 * float(special.ndtr(-abs(correlation) * np.sqrt(len(residuals)))),
        abs(correlation) > MAX_AUTOCORRELATION,
        departure="correlation between consecutive residuals",
        warning=f"Consecutive residuals have correlation {correlation:.2f}.",
        advice=remedy,
    )
    if has_row_order or result.p_value >= SIGNIFICANCE_LEVEL:
        return result
    # Sorting a file by the outcome or by an omitted variable also correlates consecutive residuals.
    return result._replace(
        status="absent",
        finding="The statistic depends on the row order, which is not stated.",
        advice="If the rows are in time order, call diagnose(time_ordered=True).",
    )


def _check_heteroskedasticity(name: str, regression: _LeastSquaresFit) -> CheckResult:
    """Use the form of Koenker (1981): n R² of the squared residuals on the columns and a constant."""
    estimate, compute_mean = regression.estimate, regression.compute_mean
    squares = regression.residuals**2 - compute_mean(regression.residuals**2)
    unexplained, df = regression.residualize_vector(squares), estimate.rank - 1
    if (constant := regression.residualize_constant()) is not None:
        unexplained -= constant * compute_mean(unexplained * constant) / compute_mean(constant**2)
        df += 1
    r_squared = 1 - compute_mean(unexplained**2) / compute_mean(squares**2)
    statistic = estimate.sample.nobs * r_squared
    remedy = "The robust standard errors allow for this." if estimate.is_robust else "Use cov_type='HC3'."
    return make_test_result(
        name,
        statistic,
        compute_chi2_p_value(statistic, df),
        r_squared > MAX_VARIANCE_R_SQUARED,
        departure="heteroskedasticity",
        warning="The residual variance depends on the predictors.",
        advice=remedy,
    )


def _check_normality(name: str, regression: _LeastSquaresFit) -> CheckResult:
    centered = regression.residuals - regression.compute_mean(regression.residuals)
    variance, third_moment, fourth_moment = (regression.compute_mean(centered**power) for power in (2, 3, 4))
    skewness, excess_kurtosis = third_moment / variance**1.5, fourth_moment / variance**2 - 3
    statistic = regression.estimate.sample.nobs / 6 * (skewness**2 + excess_kurtosis**2 / 4)
    return make_test_result(
        name,
        statistic,
        compute_chi2_p_value(statistic, 2),
        abs(skewness) > MAX_SKEWNESS or abs(excess_kurtosis) > MAX_EXCESS_KURTOSIS,
        departure="nonnormal residuals",
        warning=f"The residuals have skewness {skewness:.2f} and excess kurtosis {excess_kurtosis:.2f}, so "
        "prediction intervals for new observations may not have their nominal coverage.",
        advice="See plot.qq().",
    )


def _check_box_cox_power(name: str, regression: _LeastSquaresFit) -> CheckResult:
    y, outcome = regression.block.y, regression.estimate.design.roles["outcome"]
    if y.min() <= 0 or regression.block.offset is not None or regression.residualize_constant() is not None:
        return make_skipped_result(name, "The test requires a positive outcome, an intercept and no offset.")
    scaled = y / np.exp(regression.compute_mean(np.log(y)))  # a geometric mean of 1 makes the Jacobian 1

    def compute_deviance(power: float) -> float:
        residuals = regression.residualize_vector(special.boxcox(scaled, power))
        return regression.estimate.sample.nobs * float(np.log(regression.compute_mean(residuals**2)))

    bounds = -MAX_BOX_COX_POWER, MAX_BOX_COX_POWER
    optimum = minimize_scalar(compute_deviance, bounds=bounds, options={"xatol": BOX_COX_TOLERANCE})
    critical_deviance = optimum.fun + special.chdtri(1, SIGNIFICANCE_LEVEL)

    def find_confidence_limit(bound: float) -> float:
        if not compute_deviance(bound) > critical_deviance:
            return np.copysign(np.inf, bound)
        return brentq(lambda power: compute_deviance(power) - critical_deviance, optimum.x, bound)

    rounded_power = round(2 * optimum.x) / 2
    remedy = (
        "The outcome is already a logarithm; compare with a model of the untransformed outcome."
        if has_logarithm(outcome)
        else f"Consider modeling the {POWER_NAMES.get(rounded_power, f'power {rounded_power:g}')} "
        f"of {outcome.name}."
    )
    result = make_test_result(
        name,
        float(optimum.x),
        compute_chi2_p_value(compute_deviance(1) - optimum.fun, 1),
        rounded_power != 1,
        departure="a power other than 1",
        warning="Evidence of a power other than 1.",
        advice=remedy,
    )
    lower, upper = map(find_confidence_limit, bounds)
    return result._replace(finding=f"95% CI for the power: {lower:.3f} to {upper:.3f}. {result.finding}")
