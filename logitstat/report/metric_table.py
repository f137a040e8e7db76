"""The cells of the table of performance measures, under their clinical names."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from logitstat.report.grid import Grid
from logitstat.utils.formatting import (
    format_confidence_level,
    format_fixed,
    format_interval,
    format_percent,
    format_significant,
)

_format_statistic = partial(format_fixed, decimals=3)

# The label and the formatter of each row, in order.
_OVERALL_ROWS: frozendict[str, tuple[str, Callable[[float], str]]] = frozendict(
    base_rate=("Event rate (prevalence)", format_percent),
    auc=("C-statistic (AUC)", _format_statistic),
    brier=("Brier score", partial(format_significant, digits=3)),
    observed_expected_ratio=("Observed/expected ratio", _format_statistic),
    calibration_intercept=("Calibration intercept", _format_statistic),
    calibration_slope=("Calibration slope", _format_statistic),
)
_THRESHOLD_ROWS = frozendict(
    sensitivity=("Sensitivity (recall)", format_percent),
    specificity=("Specificity", format_percent),
    ppv=("PPV (precision)", format_percent),
    npv=("NPV", format_percent),
    accuracy=("Accuracy", format_percent),
)
_ROWS = _OVERALL_ROWS | _THRESHOLD_ROWS
METRIC_LABELS = frozendict((name, label) for name, (label, _) in _ROWS.items())


def build_metric_grid(frame: pd.DataFrame, threshold: float, alpha: float) -> Grid:
    """`frame` has a row for each of `METRIC_LABELS`. The interval column is omitted if it is empty."""
    rows = []
    for name, (label, format_number) in _ROWS.items():
        estimate, lower, upper = map(format_number, frame.loc[name, ["estimate", "ci_lower", "ci_upper"]])
        rows.append([label, estimate, format_interval(lower, upper)])
    rows.insert(len(_OVERALL_ROWS), [f"At threshold {threshold:g}", "", ""])
    column_count = 3 if any(row[2] for row in rows) else 2
    return Grid(
        ["Measure", "Estimate", f"{format_confidence_level(alpha)} CI"][:column_count],
        [row[:column_count] for row in rows],
        "lrr"[:column_count],
        indented=range(len(_OVERALL_ROWS) + 1, len(rows)),
    )


def describe_interval_methods(cluster_count: int | None) -> str:
    if cluster_count is None:
        return (
            "Intervals: DeLong's for the C-statistic, Wilson's for proportions, and Wald's for the other "
            "measures (on the log scale for the ratio)."
        )
    return (
        f"Intervals allow for {cluster_count:,} clusters: Obuchowski's for the C-statistic, Wilson's on the "
        "effective sample size for proportions, and cluster-robust Wald intervals for the other measures."
    )
