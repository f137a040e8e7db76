"""Generalized variance inflation factors (Fox and Monette 1992), and the collinearity check."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from logitstat.diagnostics.check_result import (
    CheckResult,
    format_names,
    make_skipped_result,
    make_threshold_result,
)
from logitstat.estimation.estimate import Estimate
from logitstat.formula.contrasts import Term
from logitstat.formula.design import Design
from logitstat.inference.coefficients import estimate_coefficients, find_slope_indices
from logitstat.inference.hypothesis import (
    explain_undefined_test,
    has_enough_clusters,
    require_standard_errors,
)
from logitstat.linalg.cholesky import invert_triangular
from logitstat.utils.typing import Array

MAX_VIF = 10  # the conventional limit, applied to GVIF ** (1 / df)


class VarianceInflation(NamedTuple):
    """`df` is the number of finite coefficients in the group of terms."""

    vif: float
    df: int


def tabulate_vif(estimate: Estimate) -> pd.DataFrame:
    require_standard_errors(estimate, "variance inflation factors")
    terms = estimate.design.predictors
    rows = compute_generalized_vif(estimate, [[term] for term in terms])
    frame = pd.DataFrame(rows, pd.Index([term.name for term in terms], name="term"), ["vif", "df"])
    reason = explain_undefined_test(estimate, max(int(frame["df"].sum()), 1))
    frame.attrs["absent"] = dict.fromkeys(frame.index[frame["vif"].isna()], reason)
    return frame


def check_collinearity(estimate: Estimate) -> CheckResult:
    name, design = "Collinearity", estimate.design
    groups = _group_related_terms(design)
    adjusted_vifs = {
        terms[0].name: vif ** (1 / df)
        for terms, (vif, df) in zip(groups, compute_generalized_vif(estimate, groups), strict=True)
        if not np.isnan(vif)
    }
    max_vif = max(adjusted_vifs.values(), default=np.nan)
    if estimate.aliased_columns:
        names = [design.names[column] for column in estimate.aliased_columns]
        finding, advice = _describe_aliasing(estimate)
        return CheckResult(name, max_vif, np.nan, "warning", finding, advice, names)
    if not adjusted_vifs:
        reason = (
            explain_undefined_test(estimate, len(estimate.names)) if groups else "the model has no predictors"
        )
        return make_skipped_result(name, f"The variance inflation factor is undefined: {reason}.")
    inflated_names = [term_name for term_name, vif in adjusted_vifs.items() if vif > MAX_VIF]
    return make_threshold_result(
        name,
        max_vif,
        bool(inflated_names),
        warning=f"The variance inflation factor exceeds {MAX_VIF} for {format_names(inflated_names)}.",
        names=inflated_names,
        advice="Consider removing or combining correlated predictors.",
        otherwise=f"No variance inflation factor exceeds {MAX_VIF}.",
    )


def compute_generalized_vif(estimate: Estimate, groups: Sequence[Sequence[Term]]) -> list[VarianceInflation]:
    """Return `det(R[group, group]) * det(inv(R)[group, group])`, for the slopes' correlation matrix `R`."""
    indices = find_slope_indices(estimate)
    indices = indices[estimate_coefficients(estimate).std_error[indices] > 0]
    columns = estimate.coefficient_columns[indices]
    masks = [np.isin(columns, [column for term in terms for column in term.columns]) for terms in groups]
    if not len(columns) or not has_enough_clusters(estimate, len(columns)):
        return [VarianceInflation(np.nan, int(mask.sum())) for mask in masks]
    factor = estimate.to_reported(estimate.within_factor)[:, indices]
    correlation_factor = np.linalg.qr(factor / np.linalg.norm(factor, axis=0), mode="r")
    factors = correlation_factor, invert_triangular(correlation_factor).T

    def compute_vif(mask: Array) -> float:
        return float(np.exp(sum(_compute_gram_log_determinant(matrix[:, mask]) for matrix in factors)))

    return [VarianceInflation(compute_vif(mask) if mask.any() else np.nan, int(mask.sum())) for mask in masks]


def _compute_gram_log_determinant(matrix: Array) -> float:
    return 2 * float(np.log(np.abs(np.linalg.qr(matrix, mode="r").diagonal())).sum())


def _group_related_terms(design: Design) -> list[list[Term]]:
    """Group the terms that share a variable, since powers and interactions are collinear by construction."""
    groups: list[set[Term]] = []
    for name in design.variables:
        terms = set(design.get_variable_terms(name))
        merged = terms.union(*(group for group in groups if group & terms))
        groups = [*(group for group in groups if not group & terms), merged]
    return [sorted(group, key=lambda term: term.start) for group in groups]


def _describe_aliasing(estimate: Estimate) -> tuple[str, str]:
    """Return the finding and the advice."""
    design, columns = estimate.design, set(estimate.aliased_columns)
    has_partly_aliased_factor = any(
        design.is_categorical(term) and set() < columns.intersection(term.columns) < set(term.columns)
        for term in design.predictors
    )
    names = format_names(design.names[column] for column in estimate.aliased_columns)
    remedy = ", or merge the aliased levels with others" if has_partly_aliased_factor else ""
    return f"Aliased with other columns: {names}.", f"Remove the redundant terms{remedy}."
