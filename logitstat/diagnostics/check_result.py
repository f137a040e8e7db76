"""The result of one diagnostic check. A warning requires a departure that is both significant and large."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from logitstat.utils.formatting import format_list, format_p_clause

SIGNIFICANCE_LEVEL = 0.05
MAX_LISTED_NAMES = 5  # keeps a verdict within a table cell

type CheckStatus = Literal["ok", "warning", "absent"]


class CheckResult(NamedTuple):
    """One row of `diagnose()`. If `status` is "absent", `finding` states why the check does not apply.

    A saved report has only the finding, so code, row labels and recommendations belong in `advice`.
    """

    check: str
    statistic: float
    p_value: float
    status: CheckStatus
    finding: str
    advice: str = ""
    names: Sequence[str] = ()  # of the columns, terms or coefficients in `finding`, which a report labels

    @property
    def verdict(self) -> str:
        return f"{self.finding} {self.advice}".rstrip()


def format_names(names: Iterable[str]) -> str:
    return format_list(names, MAX_LISTED_NAMES, quote=False)


def make_skipped_result(name: str, reason: str) -> CheckResult:
    return CheckResult(name, np.nan, np.nan, "absent", reason)


def make_threshold_result(
    name: str,
    statistic: float,
    has_warning: bool,
    *,
    warning: str,
    advice: str,
    otherwise: str,
    names: Sequence[str] = (),
) -> CheckResult:
    """Return the result of a check that compares a statistic with a threshold, without a test."""
    if has_warning:
        return CheckResult(name, statistic, np.nan, "warning", warning, advice, names)
    return CheckResult(name, statistic, np.nan, "ok", otherwise)


def make_test_result(
    name: str,
    statistic: float,
    p_value: float,
    is_large: bool,
    *,
    departure: str,
    warning: str,
    advice: str,
    names: Sequence[str] = (),
) -> CheckResult:
    """Return the result of a test. `departure` is a noun phrase for its alternative hypothesis."""
    if np.isnan(p_value):
        return make_skipped_result(name, "The test has no degrees of freedom.")
    p_clause = format_p_clause(p_value)
    if p_value >= SIGNIFICANCE_LEVEL:
        return CheckResult(name, statistic, p_value, "ok", f"No evidence of {departure} ({p_clause}).")
    if not is_large:
        finding = f"Evidence of {departure} ({p_clause}), but its size is below the warning threshold."
        return CheckResult(name, statistic, p_value, "ok", finding)
    return CheckResult(name, statistic, p_value, "warning", warning, advice, names)
