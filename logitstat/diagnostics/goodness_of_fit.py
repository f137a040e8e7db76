"""Goodness-of-fit checks of a binary or count model: calibration and overdispersion."""

import numpy as np

from logitstat.diagnostics.check_result import CheckResult, make_skipped_result, make_test_result
from logitstat.estimation.estimate import Estimate
from logitstat.inference.distributions import compute_chi2_p_value
from logitstat.metrics.calibration import compute_hosmer_lemeshow
from logitstat.sources.memory_source import MemorySource

# In standard deviations of the outcome: 2 percentage points at an event rate of 50%, and 0.4 at 1%.
MAX_CALIBRATION_ERROR = 0.04
MAX_DISPERSION = 1.2  # model-based standard errors are then about 10% too small
PROBABILITY_TOLERANCE = 1e-9  # rounding error of a fitted probability on the boundary


def check_calibration(estimate: Estimate, source: MemorySource) -> CheckResult:
    name, block, family = "Hosmer-Lemeshow", source.block, estimate.family
    if estimate.has_sampling_weights:
        return make_skipped_result(name, "The test is not valid with sampling weights.")
    if estimate.gee:
        return make_skipped_result(name, "The test assumes independent rows, which GEE does not.")
    probabilities = source.map_rows(
        lambda block: family.compute_mean(block, family.compute_limit_predictor(block, estimate.params))[0]
    )
    if probabilities.max() > 1 + PROBABILITY_TOLERANCE:
        return make_skipped_result(name, "Some fitted means exceed 1, so they are not probabilities.")
    events = block.y if block.trials is None else np.rint(block.y * block.trials)
    statistic, df, p_value, max_error = compute_hosmer_lemeshow(
        events, probabilities.clip(0, 1), block.frequency_weights, block.trials
    )
    if not df:
        return make_skipped_result(name, "The predictions form fewer than three groups.")
    counts = estimate.sample.class_counts
    outcome_sd = np.sqrt(np.prod(counts, dtype=float)) / sum(counts)
    return make_test_result(
        name,
        statistic,
        p_value,
        max_error > MAX_CALIBRATION_ERROR * outcome_sd,
        departure="miscalibration",
        warning=f"Observed and predicted event rates differ by up to {100 * max_error:.1f} percentage "
        "points.",
        advice="A nonlinear term or an interaction may be missing.",
    )


def check_overdispersion(estimate: Estimate, source: MemorySource) -> CheckResult:
    name, block = "Overdispersion", source.block
    if estimate.has_sampling_weights:
        return make_skipped_result(name, "Design-based standard errors already allow for overdispersion.")
    if np.all(block.trials == 1):
        return make_skipped_result(name, "Overdispersion is not identifiable with one trial in each row.")
    if estimate.mixed:
        chi2 = estimate.mixed.pearson_chi2
    else:
        residuals = source.map_rows(
            lambda block: estimate.family.compute_residuals(block, estimate.params, "pearson")[0]
        )
        chi2 = float(
            np.sum(residuals**2 * (1 if block.frequency_weights is None else block.frequency_weights))
        )
    df = estimate.sample.nobs - estimate.rank
    dispersion = chi2 / df if df > 0 else np.nan
    distribution = "Poisson" if block.trials is None else "binomial"
    remedy = "The model-based standard errors are too small: use cov_type='HC1'."
    if estimate.is_robust:
        remedy = "The robust standard errors allow for this."
    elif estimate.gee:
        remedy = "GEE estimates the dispersion, so its standard errors allow for this."
    elif estimate.mixed:
        remedy = "The standard errors are too small: add a random intercept for each row."
    return make_test_result(
        name,
        dispersion,
        compute_chi2_p_value(chi2, df),
        dispersion > MAX_DISPERSION,
        departure="overdispersion",
        warning=f"The variance of the counts is {dispersion:.1f} times the {distribution} variance.",
        advice=remedy,
    )
