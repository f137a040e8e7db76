"""Checks for too few events: events per parameter, and separation."""

import numpy as np

from logitstat.diagnostics.check_result import CheckResult, format_names, make_threshold_result
from logitstat.estimation.estimate import Estimate
from logitstat.inference.coefficients import find_separated_coefficients

MIN_EVENTS_PER_PARAMETER = 10  # Peduzzi and others (1996)


def check_events_per_parameter(estimate: Estimate) -> CheckResult:
    counts = estimate.sample.class_counts
    if estimate.design.outcome.kind == "ordered":
        event_count, subject = sum(counts) - max(counts), "observations outside the most frequent category"
    else:
        event_count, subject = min(counts), "observations of the least frequent outcome"
    slope_count = (estimate.rank - estimate.null_rank) / estimate.family.equation_count
    ratio = event_count / max(slope_count, 1)
    remedies = ["fewer terms"] if slope_count > 1 else []
    if estimate.supports_firth and not estimate.firth:
        remedies.append("fit(method='firth')")
    if estimate.supports_penalty and slope_count:
        remedies.append("fit_penalized()")
    return make_threshold_result(
        "Events per parameter",
        ratio,
        ratio < MIN_EVENTS_PER_PARAMETER,
        warning=f"Fewer than {MIN_EVENTS_PER_PARAMETER} {subject} per slope, so estimates may be biased away "
        "from 0.",
        advice=_format_remedies(remedies),
        otherwise=f"At least {MIN_EVENTS_PER_PARAMETER} {subject} per slope.",
    )


def check_separation(estimate: Estimate) -> CheckResult:
    design, is_separated = estimate.design, find_separated_coefficients(estimate)
    full_names = estimate.full_names
    names = [full_names[index] for index in np.flatnonzero(is_separated)]
    columns = set(estimate.coefficient_columns[is_separated].tolist())
    terms = [term for term in design.predictors if columns.intersection(term.columns)]
    remedies = ["removing the separating terms"]
    factor_names = dict.fromkeys(
        name for term in terms for name in term.factors if len(design.codings[name].levels or ()) > 2
    )
    if factor_names:
        remedies.append(f"merging sparse levels of {format_names(factor_names)}")
    if estimate.supports_firth:
        remedies.append("fit(method='firth')")
    return make_threshold_result(
        "Separation",
        len(names),
        bool(names),
        warning=f"No finite estimate exists for {format_names(names)}.",
        advice=_format_remedies(remedies),
        names=names,
        otherwise="Every estimate is finite.",
    )


def _format_remedies(remedies: list[str]) -> str:
    return f"Consider {', or '.join(remedies)}." if remedies else ""
