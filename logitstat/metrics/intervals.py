"""Confidence intervals for the measures of a binary classifier."""

from typing import NamedTuple

import numpy as np

from logitstat.metrics.calibration import compute_wilson_interval
from logitstat.metrics.classification import divide_counts
from logitstat.metrics.sampling_variance import SamplingUnits
from logitstat.utils.typing import Array


class MeasureInterval(NamedTuple):
    estimate: float
    std_error: float
    ci_lower: float
    ci_upper: float


def build_wald_interval(
    estimate: float, std_error: float, critical_value: float, is_proportion: bool = False
) -> MeasureInterval:
    limits = estimate + np.array([-1, 1]) * critical_value * std_error
    return MeasureInterval(estimate, std_error, *(limits.clip(0, 1) if is_proportion else limits))


def estimate_rate_intervals(
    y: Array, is_predicted: Array, units: SamplingUnits, critical_value: float
) -> dict[str, MeasureInterval]:
    """Return Wilson's interval for each rate of the confusion matrix, on its effective sample size."""
    is_correct, all_rows = is_predicted == y, np.zeros(len(y))
    intervals = {}
    for names, groups, values in (
        (("specificity", "sensitivity"), y, is_correct),
        (("npv", "ppv"), is_predicted, is_correct),
        (("accuracy",), all_rows, is_correct),
        (("base_rate",), all_rows, y),
    ):
        _, rates, sizes = units.estimate_rates(values, groups.astype(np.intp), len(names))
        std_errors = np.sqrt(divide_counts(rates * (1 - rates), sizes))
        limits = compute_wilson_interval(rates, np.where(sizes > 0, sizes, np.nan), critical_value)
        for name, *fields in zip(names, rates, std_errors, *limits, strict=True):
            intervals[name] = MeasureInterval(*fields)
    return intervals


def estimate_observed_expected_ratio(
    base_rate: MeasureInterval, mean_probability: float, critical_value: float
) -> MeasureInterval:
    """Return a log-scale interval that treats the expected count as fixed (Debray and others, 2017)."""
    ratio = divide_counts(base_rate.estimate, mean_probability)
    log_error = divide_counts(base_rate.std_error, base_rate.estimate) or np.nan
    limits = ratio * np.exp(np.array([-1, 1]) * critical_value * log_error)
    return MeasureInterval(ratio, ratio * log_error, *limits)
