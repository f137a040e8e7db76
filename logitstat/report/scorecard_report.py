"""The layout of the tables and text of a scorecard's report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from logitstat.diagnostics.check_result import SIGNIFICANCE_LEVEL
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.scorecard_info import ScorecardInfo
from logitstat.report.grid import Grid
from logitstat.report.heading import describe_fit, format_event
from logitstat.report.methods import SOFTWARE_SENTENCE
from logitstat.report.scorecard_tables import format_scale
from logitstat.report.table import Table
from logitstat.scorecard.points import PointsTable
from logitstat.utils.formatting import (
    format_count,
    format_fixed,
    format_interval,
    format_list,
    format_p_value,
    format_percent,
    format_weighted_count,
)

# The customary limits of the population stability index (Siddiqi, Credit Risk Scorecards, 2006).
MODERATE_SHIFT = 0.1
LARGE_SHIFT = 0.25
SUSPICIOUS_INFORMATION_VALUE = 0.5  # the same source's limit, above which to check for leakage
MAX_LISTED_VARIABLES = 20  # keeps a sentence of the summary to a few lines


class SamplePerformance(NamedTuple):
    """One row of the table of discrimination. `auc_interval` is NaN where it would be optimistic."""

    name: str
    row_count: float
    event_rate: float
    auc: float
    ks: float
    auc_interval: tuple[float, float] = (np.nan, np.nan)


def describe_methods(estimate: Estimate, info: ScorecardInfo) -> str:
    lines = [
        f"The scorecard is a logistic regression for {format_event(estimate)} on binned variables. A higher "
        f"score means a lower probability of that event. {format_scale(info.scale)}",
        "The weight of evidence (WoE) of a bin is ln(share of non-events / share of events), and a "
        "variable's information value (IV) is the sum of the share differences times WoE. Missing and "
        "special values have their own bins. A bin with only one class adds 0.5 to both counts. A value "
        "that the development sample did not contain has a WoE of 0.",
    ]
    return "\n".join([*lines, *describe_fit(estimate), SOFTWARE_SENTENCE])


def summarize_findings(
    table: PointsTable,
    samples: Sequence[SamplePerformance],
    grades: pd.DataFrame | None,
    stability: pd.Series | None,
) -> Iterator[str]:
    """Yield the sentences of the summary. `grades` and `stability` describe the validation sample."""
    ginis = "; ".join(f"{item.name.lower()}, {format_fixed(2 * item.auc - 1, 3)}" for item in samples)
    size = format_count(len(table.characteristics), "variable")
    yield f"The scorecard has {size}. Gini coefficient: {ginis}."
    if grades is not None:
        failure_count = int((grades["jeffreys_p_value"] < SIGNIFICANCE_LEVEL).sum())
        predicted = np.average(grades["predicted"], weights=grades["rows"])
        yield (
            f"In the validation sample, the mean predicted probability is {format_percent(predicted)} and "
            f"the event rate is {format_percent(grades['events'].sum() / grades['rows'].sum())}. The "
            f"Jeffreys test indicates underestimated risk (p < {SIGNIFICANCE_LEVEL}) in {failure_count} of "
            f"{format_count(len(grades), 'grade')}."
        )
    if stability is None:
        yield "There is no validation sample, so the report does not assess performance over time."
    else:
        shifted_names = stability.iloc[1:][stability.iloc[1:] >= MODERATE_SHIFT].index
        names = format_list(shifted_names, MAX_LISTED_VARIABLES, quote=False)
        comparison = f"below {MODERATE_SHIFT} for every variable"
        if names:
            comparison = f"{MODERATE_SHIFT} or more for {names}"
        yield (
            f"The score's population stability index is {format_fixed(stability.iloc[0], 3)}. "
            f"The index is {comparison}."
        )
    if suspicious_names := [
        item.name
        for item in table.characteristics
        if item.call.bins.information_value > SUSPICIOUS_INFORMATION_VALUE
    ]:
        yield (
            f"The information value exceeds {SUSPICIOUS_INFORMATION_VALUE} for "
            f"{format_list(suspicious_names, MAX_LISTED_VARIABLES, quote=False)}, which can indicate "
            "information that is not available at the time of the decision."
        )


def describe_nonsignificant_variables(table: PointsTable, coefficients: pd.DataFrame) -> Iterator[str]:
    """Yield a sentence on the WoE variables that are not significant. `coefficients` is `tidy()`."""
    names = [
        item.name
        for item in table.characteristics
        if not table.design.is_categorical(item.term)
        and coefficients["p_value"].iloc[item.term.start] > SIGNIFICANCE_LEVEL
    ]
    if names:
        yield (
            f"Not significant given the other variables (p > {SIGNIFICANCE_LEVEL}): "
            f"{format_list(names, len(names), quote=False)}."
        )


def tabulate_samples(samples: Sequence[SamplePerformance]) -> Table:
    rows = [
        [
            item.name,
            format_weighted_count(item.row_count),
            format_weighted_count(round(item.row_count * item.event_rate, 1)),
            format_percent(item.event_rate),
        ]
        for item in samples
    ]
    return Table(
        "Samples", [Grid(["Sample", "Count", "Events", "Event rate"], rows, "lrrr")], pd.DataFrame(samples)
    )


def tabulate_discrimination(samples: Sequence[SamplePerformance], notes: Sequence[str]) -> Table:
    rows = [
        [
            item.name,
            format_fixed(2 * item.auc - 1, 3),
            format_interval(*(format_fixed(2 * limit - 1, 3) for limit in item.auc_interval)),
            format_fixed(item.auc, 3),
            format_fixed(item.ks, 3),
        ]
        for item in samples
    ]
    grid = Grid(["Sample", "Gini", "95% CI", "AUC", "KS"], rows, "lrrrr")
    definition = (
        "Gini is 2 × AUC − 1. KS is the Kolmogorov-Smirnov distance. The development figures are optimistic."
    )
    return Table("Discrimination", [grid], pd.DataFrame(samples), notes=[definition, *notes])


def tabulate_kept_variables(table: PointsTable, coefficients: pd.DataFrame, notes: Sequence[str]) -> Table:
    """`coefficients` is the result's `tidy()`."""
    rows = []
    for item in table.characteristics:
        bins, row = item.call.bins, coefficients.iloc[item.term.start]
        points = item.points[~bins.is_empty]
        cells = [
            format_fixed(row["estimate"], 3),
            format_fixed(row["std_error"], 3),
            format_p_value(row["p_value"]),
        ]
        rows.append(
            [
                item.name,
                str(len(points)),
                format_fixed(bins.information_value, 3),
                *([""] * len(cells) if table.design.is_categorical(item.term) else cells),
                format_interval(format_fixed(points.min(), 0), format_fixed(points.max(), 0)),
            ]
        )
    grid = Grid(["Variable", "Bins", "IV", "Coefficient", "Std. error", "p", "Points"], rows, "lrrrrrr")
    sign_note = (
        f"Intercept: {format_fixed(table.intercept, 4)}. The coefficient of a WoE is expected to be negative."
    )
    return Table("Variables in the scorecard", [grid], coefficients, notes=[sign_note, *notes])


def tabulate_excluded_variables(info: ScorecardInfo) -> Table:
    items = sorted(info.excluded, key=lambda item: -np.nan_to_num(item.information_value, nan=-1.0))
    rows = [[item.name, format_fixed(item.information_value, 4), item.reason] for item in items]
    return Table("Excluded variables", [Grid(["Variable", "IV", "Reason"], rows, "lrl")], pd.DataFrame(items))


def tabulate_grades(sample_name: str, grades: pd.DataFrame, notes: Sequence[str]) -> Table:
    rows = [
        [
            str(number),
            format_interval(format_percent(row["lower"]), format_percent(row["upper"])),
            format_weighted_count(row["rows"]),
            format_weighted_count(row["events"]),
            format_percent(row["predicted"]),
            format_percent(row["observed"]),
            format_p_value(row["binomial_p_value"]),
            format_p_value(row["jeffreys_p_value"]),
        ]
        for number, row in grades.iterrows()
    ]
    header = ["Grade", "Probability", "Count", "Events", "Predicted", "Observed", "Binomial p", "Jeffreys p"]
    note = "The tests are one-sided: a small p-value indicates that the risk is underestimated."
    return Table(
        f"Calibration by grade: {sample_name.lower()}",
        [Grid(header, rows, "lrrrrrrr")],
        grades,
        notes=[note, *notes],
    )


def tabulate_stability(stability: pd.Series, information_values: Mapping[str, tuple[float, float]]) -> Table:
    """`information_values` has each variable's value in the development and in the validation sample."""
    rows = [
        [
            str(name),
            format_fixed(psi, 3),
            "Small" if psi < MODERATE_SHIFT else "Moderate" if psi < LARGE_SHIFT else "Large",
            *(format_fixed(value, 3) for value in information_values.get(str(name), (np.nan, np.nan))),
        ]
        for name, psi in stability.items()
    ]
    grid = Grid(["Variable", "PSI", "Shift", "Development IV", "Validation IV"], rows, "lrlrr")
    note = (
        "The population stability index (PSI) is the sum of (actual − expected) × ln(actual / expected) "
        "over the development bins; for the score, these are its deciles. By convention, a shift is "
        f"moderate from {MODERATE_SHIFT} and large from {LARGE_SHIFT}."
    )
    return Table("Stability of the validation sample", [grid], stability.to_frame(), notes=[note])
