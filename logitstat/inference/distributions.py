"""Critical values and tail probabilities. Each is NaN without positive degrees of freedom."""

from typing import overload

import numpy as np
from scipy import special

from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_fraction


@overload
def compute_critical_value(alpha: float, df: float | None = None) -> float: ...
@overload
def compute_critical_value(alpha: float, df: Array) -> Array: ...
def compute_critical_value(alpha: float, df: float | Array | None = None) -> float | Array:
    """Return the two-sided critical value of t, or of the normal distribution if `df` is None."""
    validate_fraction("alpha", alpha)
    if df is None:
        return -float(special.ndtri(alpha / 2))
    return -special.stdtrit(np.where(df > 0, df, np.nan), alpha / 2)


def compute_two_sided_p_value(statistic: Array, df: float | Array | None) -> Array:
    if df is None:
        return 2 * special.ndtr(-np.abs(statistic))
    return 2 * special.stdtr(np.where(df > 0, df, np.nan), -np.abs(statistic))


def compute_chi2_p_value(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, max(statistic, 0))) if df > 0 and not np.isnan(statistic) else np.nan


def adjust_wald_statistic(chi2: float, df: int, design_df: float) -> tuple[float, float]:
    """Return the adjusted Wald F of a survey, and its denominator df (Korn and Graubard 1990)."""
    denominator_df = design_df - df + 1
    return (chi2 / df * denominator_df / design_df if denominator_df > 0 else np.nan), denominator_df


def compute_f_p_value(statistic: float, df: float, denominator_df: float) -> float:
    is_defined = df > 0 and denominator_df > 0 and not np.isnan(statistic)
    return float(special.fdtrc(df, denominator_df, max(statistic, 0))) if is_defined else np.nan
