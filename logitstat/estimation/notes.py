"""Notes that a fit reports with its summary."""

from collections.abc import Iterator

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.mixed_notes import build_mixed_notes
from logitstat.formula.woe_calls import is_woe_call
from logitstat.solvers.problem import Solution
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.formatting import format_count, format_list, format_percent, format_words

MAX_LISTED_COLUMNS = 12
MIN_RELATION_SHARE = 1e-6  # relative size above which a column is named as part of an aliasing relation
MAX_ACCURATE_INFLATION = 1e9  # variance inflation above which standard errors lose most digits
EXACT_FIT_SHARE = 1e-24  # residual share of the total sum of squares that is rounding error
MIN_RELIABLE_CLUSTERS = 20
MAX_DROPPED_SHARE = 0.1  # of the rows; beyond it, a complete-case fit suggests imputation


def build_aliasing_note(estimate: Estimate, solution: Solution) -> str | None:
    if not estimate.aliased_columns:
        return None
    design, clauses = estimate.design, []
    for column, relation in zip(
        estimate.aliased_columns[:MAX_LISTED_COLUMNS], estimate.relations, strict=False
    ):
        sizes = np.abs(relation) * solution.basis.column_norms
        related = [
            index for index in np.flatnonzero(sizes > MIN_RELATION_SHARE * sizes.max()) if index != column
        ]
        names = [design.names[index] for index in related if index != design.intercept_index]
        if names:
            phrase = "a linear combination of" if len(names) > 1 else "collinear with"
            cause = f"is {phrase} {format_list(names, quote=False)}"
        elif estimate.model.is_matched:
            cause = "is constant within groups"
        else:
            cause = "is constant" if related else "is 0 in every row"
        clauses.append(f"{design.names[column]} {cause}")
    if (unlisted_count := len(estimate.aliased_columns) - MAX_LISTED_COLUMNS) > 0:
        clauses.append(f"and {unlisted_count:,} more")
    note = f"Aliased, with no coefficient: {'; '.join(clauses)}."
    if len(design.names) > estimate.sample.row_count:
        note += " There are more coefficients than rows."
        note += " Try fit_penalized()." * estimate.supports_penalty
    return note


def build_fit_notes(estimate: Estimate, solution: Solution) -> Iterator[str]:
    """Yield the notes other than those on aliasing and separation."""
    design = estimate.design
    if len(solution.basis.nearly_aliased_columns):
        names = format_list(
            (design.names[index] for index in solution.basis.nearly_aliased_columns), quote=False
        )
        yield f"Nearly collinear with earlier columns (within 1e-7), but kept: {names}. Centering may help."
    information = solution.information_factor
    if information is not None and information.max_variance_inflation > MAX_ACCURATE_INFLATION:
        yield "The data is nearly separated, so the largest standard errors have few correct digits."
    if design.intercept_index is None:
        advice = "" if design.formula else " To add one, add a column of ones to X."
        yield f"The model has no intercept, so its null model has no coefficients.{advice}"
    if estimate.df is not None and estimate.df <= 0:
        yield "No degrees of freedom remain, so there are no p-values or intervals."
    elif estimate.has_covariance and is_exact_fit(estimate):
        yield "The fit is exact, so standard errors and tests reflect only rounding."
    if estimate.classes and "offset" in design.roles:
        yield "The offset is added to the log-odds of each class against the base."
    sample = estimate.sample
    dropped_share = sample.dropped_count / (sample.dropped_count + sample.row_count)
    if dropped_share > MAX_DROPPED_SHARE and estimate.pooling is None:
        can_impute = bool(design.formula) and isinstance(solution.source, MemorySource)
        advice = " To keep those rows, fit the result of ls.impute_missing(data, formula)." * can_impute
        yield (
            f"Missing values removed {format_percent(dropped_share)} of the rows, which loses precision and "
            f"can bias the estimates.{advice}"
        )
    yield from sample.notes
    yield from build_mixed_notes(estimate)
    yield from build_inference_notes(estimate)
    if estimate.boundary_row_count:
        yield "To avoid the boundary, consider standardized risks from Logit, or Poisson."


def build_inference_notes(estimate: Estimate) -> Iterator[str]:
    """Yield the notes that qualify every interval and p-value. Each table, sentence and plot repeats them.

    Reports print them too, so they contain no advice on code.
    """
    yield from _describe_effect_scope(estimate)
    cluster_count = estimate.covariance.cluster_count if estimate.has_covariance else 0
    if 0 < cluster_count < MIN_RELIABLE_CLUSTERS and estimate.covariance.cov_type != "CR3":
        yield f"With only {cluster_count} clusters, the standard errors may be too small."
    if estimate.pooling:
        yield (
            f"Estimates are pooled over {estimate.pooling.imputation_count:,} imputations by Rubin's rules, "
            "which assume that the values are missing at random."
        )
    if estimate.boundary_row_count:
        yield (
            "The estimate lies on the boundary of the parameter space: the fitted probability is exactly "
            f"0 or 1 in {format_count(estimate.boundary_row_count, 'row')}. Standard errors, intervals and "
            "p-values are only approximate there."
        )
    if any(is_woe_call(factor.code) for factor in estimate.design.factors.values()):
        yield (
            "The bins and their weights of evidence were learned from the same outcomes, so the p-values and "
            "intervals are optimistic."
        )
    if estimate.selection:
        yield "The terms were selected on the same data, so the p-values and intervals are optimistic."
    if estimate.selection and estimate.selection.criterion != "p_value" and cluster_count:
        criterion = estimate.selection.criterion.upper()
        yield f"The {criterion} treats the rows as independent, so with clusters it retains too many terms."


def _describe_effect_scope(estimate: Estimate) -> Iterator[str]:
    subject = f"{estimate.effect_scale.name.capitalize()}s are {estimate.effect_scope}"
    if estimate.gee:
        yield f"{subject} (GEE)."
    elif estimate.mixed:
        groups = format_words([grouping.name for grouping in estimate.design.random_layout.groupings])
        yield (
            f"{subject}: they hold the random effects of {groups} fixed. Average effects and plotted "
            "predictions integrate over the random effects."
        )


def is_exact_fit(estimate: Estimate) -> bool:
    return estimate.family.has_dispersion and estimate.loglik >= EXACT_FIT_SHARE * estimate.null_loglik
