"""The summary table: coefficients, followed by fit statistics."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.families.effect_scales import COEFFICIENT, RISK_DIFFERENCE
from logitstat.inference.basis_columns import build_basis_note, find_basis_columns
from logitstat.inference.coefficients import (
    estimate_coefficients,
    find_separated_coefficients,
    find_slope_indices,
)
from logitstat.inference.fit_statistics import compute_r_squared
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import compute_overall_test
from logitstat.inference.pooled_df import compute_missing_information
from logitstat.inference.variance_components import compute_random_effects_test
from logitstat.report.clustered import build_correlation_grids
from logitstat.report.grid import Grid
from logitstat.report.heading import (
    format_class_caption,
    format_dropped_lines,
    format_effect_subject,
    format_formula,
    format_method_lines,
    format_outcome_line,
    format_reference_lines,
)
from logitstat.report.table import Table
from logitstat.utils.formatting import (
    format_confidence_level,
    format_fixed,
    format_interval,
    format_p_value,
    format_ratio,
    format_significant,
)

MAX_LOG_RATIO = 700  # exp overflows float64 near 709.8
# The name, estimate and standard error. A test of a cut-point against 0 is meaningless.
CUT_POINT_COLUMN_COUNT = 3


class _Column(NamedTuple):
    header: str
    alignment: str
    cells: Sequence[str]


def build_summary_table(fitted: FittedModel, alpha: float) -> Table:
    estimate = fitted.estimate
    grids = _split_grids(estimate, list(_build_columns(fitted, alpha)))
    headings = [
        format_outcome_line(estimate),
        *format_dropped_lines(estimate),
        *format_reference_lines(estimate),
        *format_method_lines(estimate),
    ]
    return Table(
        f"{estimate.model.title}: {format_formula(estimate)}",
        [*grids, *(build_correlation_grids(fitted, alpha) or _build_statistics_grids(fitted))],
        lambda: fitted.tabulate_coefficients(alpha),
        headings,
        [*_build_notes(estimate), *estimate.notes],
    )


def format_estimate_cells(estimate: Estimate) -> list[str]:
    """Format each coefficient. A NaN is replaced by its cause."""
    pairs = zip(
        estimate_coefficients(estimate).value.tolist(), find_separated_coefficients(estimate), strict=True
    )
    return [
        format_significant(value) or ("±inf" if is_separated else "aliased") for value, is_separated in pairs
    ]


def _build_columns(fitted: FittedModel, alpha: float) -> Iterator[_Column]:
    estimate, coefficients = fitted.estimate, fitted.coefficients
    lower, upper = fitted.get_interval(alpha)
    yield _Column("", "l", estimate.names)
    yield _Column("Estimate", "d", format_estimate_cells(estimate))
    if estimate.has_covariance:
        yield _Column("Std. error", "d", [*map(format_significant, coefficients.std_error.tolist())])
        yield _Column(
            "z" if estimate.df is None else "t", "d", [*map(format_fixed, coefficients.statistic.tolist())]
        )
        yield _Column("p", "r", [*map(format_p_value, fitted.get_p_values().tolist())])
    if estimate.effect_scale.is_ratio:
        ratios, intervals = [""] * len(lower), [""] * len(lower)
        is_basis = find_basis_columns(estimate.design)[estimate.coefficient_columns]
        for index in find_slope_indices(estimate):
            if not is_basis[index]:
                ratios[index], intervals[index] = _format_log_ratio(
                    coefficients.value[index], lower[index], upper[index]
                )
        yield _Column(estimate.effect_scale.name.capitalize(), "d", ratios)
    else:
        intervals = [
            *map(format_interval, map(format_significant, lower), map(format_significant, upper), strict=True)
        ]
    if estimate.has_covariance:
        yield _Column(f"{format_confidence_level(alpha)} CI", "l", intervals)
    if estimate.pooling:
        fractions = compute_missing_information(estimate, coefficients.covariance_factor)
        yield _Column("FMI", "d", [*map(format_fixed, fractions.tolist())])


def _format_log_ratio(value: float, lower: float, upper: float) -> tuple[str, str]:
    """Format the exponential of an estimate and of its limits, symbolically if it would overflow."""
    values = (value, lower, upper)
    if np.isfinite(value) and any(MAX_LOG_RATIO < abs(exponent) < np.inf for exponent in values):
        ratio, *limits = (f"exp({text})" if text else "" for text in map(format_significant, values))
        return ratio, format_interval(*limits)
    ratio_value, ratio_lower, ratio_upper = np.exp(values).tolist()
    return format_ratio(ratio_value, ratio_lower, ratio_upper)


def _split_grids(estimate: Estimate, columns: Sequence[_Column]) -> Iterator[Grid]:
    """Yield one grid for each class of a multinomial model, or the coefficients and then any cut-points."""
    header, alignments, cells = zip(*columns, strict=True)
    rows, align = list(zip(*cells, strict=True)), "".join(alignments)
    if estimate.classes:
        row_count = len(estimate.design.names)
        for index, label in enumerate(estimate.classes):
            class_rows = rows[index * row_count : (index + 1) * row_count]
            yield Grid(header, class_rows, align, format_class_caption(estimate, label))
        return
    coefficient_count = int((estimate.coefficient_columns >= 0).sum())
    if coefficient_count:
        yield Grid(header, rows[:coefficient_count], align)
    if cut_point_rows := [row[:CUT_POINT_COLUMN_COUNT] for row in rows[coefficient_count:]]:
        yield Grid(
            ["Cut-point", *header[1:CUT_POINT_COLUMN_COUNT]], cut_point_rows, align[:CUT_POINT_COLUMN_COUNT]
        )


def _build_statistics_grids(fitted: FittedModel) -> list[Grid]:
    estimate, statistics = fitted.estimate, fitted.fit_statistics
    if estimate.pooling:
        return []
    criteria = f"AIC {format_fixed(statistics.aic)}   BIC {format_fixed(statistics.bic)}"
    criteria = criteria if np.isfinite(statistics.aic) else ""
    null_df, residual_df = (
        f"on {df:.0f} df" if estimate.has_covariance else ""
        for df in (statistics.df_resid + statistics.df_model, statistics.df_resid)
    )
    if estimate.family.has_dispersion:
        r_squared, adjusted_r_squared = compute_r_squared(estimate)
        df = statistics.df_resid if estimate.has_covariance else statistics.nobs
        variance = estimate.family.estimate_dispersion(estimate.loglik, df)
        adjusted = (
            f"adjusted {format_fixed(adjusted_r_squared, 3)}" if estimate.has_covariance and df > 0 else ""
        )
        name = "Uncentered R²" if estimate.design.intercept_index is None else "R²"
        rows = [
            ["Residual standard error", format_significant(variance**0.5), residual_df, criteria],
            [name, format_fixed(r_squared, 3), adjusted, ""],
        ]
    else:
        mcfadden = (
            f"McFadden R² {format_fixed(statistics.prsquared, 3)}"
            if np.isfinite(statistics.prsquared)
            else ""
        )
        rows = [
            ["Null deviance", format_fixed(statistics.null_deviance), null_df, criteria],
            ["Residual deviance", format_fixed(statistics.deviance), residual_df, mcfadden],
        ]
    return [Grid((), rows, "lrll")]


def _build_notes(estimate: Estimate) -> Iterator[str]:
    if estimate.has_covariance:
        yield from _describe_overall_test(estimate)
    if estimate.mixed and not estimate.pooling:
        yield f"Test against the model without random effects: {compute_random_effects_test(estimate)}"
    scale = estimate.effect_scale
    if estimate.firth:
        yield "Intervals are by profile likelihood, and p-values by penalized likelihood-ratio tests."
    if estimate.design.outcome.kind == "ordered":
        yield f"An odds ratio above 1 indicates higher odds of {format_effect_subject(estimate)}."
    if scale == RISK_DIFFERENCE:
        yield "Coefficients other than the intercept are risk differences."
    if scale == COEFFICIENT:
        yield "Coefficients are on the link scale. For effects on the probability, use marginal_effects()."
    if (scale.is_ratio or scale == RISK_DIFFERENCE) and (basis_note := build_basis_note(estimate)):
        yield basis_note
    if estimate.pooling:
        yield (
            "FMI is the fraction of missing information. The log-likelihood, deviance, AIC, BIC and R² are "
            "undefined, because a pooled fit has no single likelihood."
        )
    elif estimate.has_sampling_weights:
        yield "The log-likelihood, AIC and BIC are undefined under sampling weights."
    if estimate.penalty:
        yield "Penalized estimates are shrunk toward 0, and have no standard errors, p-values or intervals."


def _describe_overall_test(estimate: Estimate) -> Iterator[str]:
    test = compute_overall_test(estimate)
    if np.isfinite(test.pvalue):
        is_wald = estimate.is_robust or estimate.effect_scope
        qualifier = " (Wald)" if is_wald else " (penalized)" if estimate.firth else ""
        qualifier = " (D1)" if estimate.pooling else qualifier
        yield f"Test against the null model{qualifier}: {test}"
    elif test.df and test.reason:
        yield f"There is no test against the null model: {test.reason}."
