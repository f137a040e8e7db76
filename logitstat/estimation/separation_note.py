"""The note and warning that describe separation."""

from collections.abc import Iterator, Sequence

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.limits import compute_coefficient_limits
from logitstat.formula.contrasts import Term
from logitstat.linalg.block import Block
from logitstat.solvers.problem import Solution
from logitstat.solvers.refit import refit_columns
from logitstat.utils.formatting import format_count, format_list
from logitstat.utils.typing import Array

MAX_LISTED_COEFFICIENTS = 12
MAX_LISTED_TERMS = 5
ZERO_LOGLIK = 1e-12  # a smaller log-likelihood is rounding error


def build_separation_note(estimate: Estimate, solution: Solution) -> str | None:
    if solution.cone is None:
        return None
    describe = _describe_complete_separation if _is_complete(solution) else _describe_quasi_separation
    sentences = list(describe(estimate, solution))
    if estimate.cone.is_truncated:
        sentences.append("The data is too large to decide every limit, so some predictions are NaN.")
    return " ".join(sentences)


def compute_class_counts(block: Block, class_count: int) -> Array:
    """Return the number of observations of each class in each row, `(class_count, row_count)`.

    Counts above 1 belong to the last class.
    """
    if block.trials is None:
        counts = 1.0 * (
            np.minimum(np.ceil(block.y * 1.0), class_count - 1) == np.arange(class_count)[:, None]
        )
    else:
        counts = np.rint(np.array([1 - block.y, block.y]) * block.trials)
    return counts if block.frequency_weights is None else counts * block.frequency_weights


def _is_complete(solution: Solution) -> bool:
    """Return whether every outcome is predicted perfectly. Tied rows of a matched group never are."""
    return not len(solution.free_indices) and abs(solution.loglik) < ZERO_LOGLIK


def _describe_complete_separation(estimate: Estimate, solution: Solution) -> Iterator[str]:
    outcome, terms = estimate.design.outcome.name, _find_sufficient_terms(estimate, solution)
    names = format_list((term.name for term in terms), quote=False) if terms else "the predictors"
    subject = names if len(terms) == 1 else f"a combination of {names}"
    yield f"Complete separation: {subject} predicts {outcome} perfectly."
    if not terms:
        yield "No coefficient has a finite estimate."
    elif len(terms) < len(estimate.design.predictors):
        yield "The other coefficients are not identified."
    if len(terms) == 1:
        yield f"Check whether {names} is derived from {outcome}."
    yield build_separation_advice(
        estimate, [f"remove {names}" if len(terms) == 1 else "use fewer predictors"]
    )


def _find_sufficient_terms(estimate: Estimate, solution: Solution) -> list[Term]:
    """Return a few terms that separate the data completely by themselves, or an empty list."""
    assert solution.cone is not None
    design, values = estimate.design, compute_coefficient_limits(estimate)[0]
    if len(design.predictors) <= 1:
        return list(design.predictors)
    sizes = np.abs(solution.cone.center * solution.cone.scale)
    sizes = sizes[: len(sizes) - estimate.family.extra_count].reshape(-1, len(design.names)).max(axis=0)
    largest_term = max(design.predictors, key=lambda term: sizes[term.columns].max())
    necessary_terms = _get_terms(estimate, np.isinf(values))
    for terms in ([largest_term], necessary_terms):
        if 0 < len(terms) <= MAX_LISTED_TERMS:
            columns = np.array([column for term in terms for column in term.columns])
            if _is_complete(refit_columns(solution, columns)):
                return terms
    return []


def _describe_quasi_separation(estimate: Estimate, solution: Solution) -> Iterator[str]:
    values, is_separated = compute_coefficient_limits(estimate)
    names, columns = estimate.full_names, estimate.coefficient_columns
    counts, perfect_counts = _count_outcomes(estimate, solution, np.unique(columns[is_separated]))
    infinite, unidentified = np.flatnonzero(np.isinf(values)), np.flatnonzero(is_separated & np.isnan(values))
    clauses = []
    for index in infinite[:MAX_LISTED_COEFFICIENTS]:
        outcomes = _describe_outcomes(estimate, counts[columns[index]]) if columns[index] >= 0 else None
        clauses.append(f"{names[index]} is {values[index]:+}{f' ({outcomes})' if outcomes else ''}")
    if len(infinite) > MAX_LISTED_COEFFICIENTS:
        clauses.append(f"{len(infinite) - MAX_LISTED_COEFFICIENTS:,} more are infinite")
    if len(unidentified):
        unidentified_names = format_list(
            (names[index] for index in unidentified), MAX_LISTED_COEFFICIENTS, False
        )
        clauses.append(f"{unidentified_names} {'is' if len(unidentified) == 1 else 'are'} not identified")
    yield f"Separation: {'; '.join(clauses)}."
    yield from _describe_reference_levels(estimate, counts)
    if estimate.model.without_random_effects.is_glm:
        yield _describe_perfect_predictions(perfect_counts)
    if np.isfinite(values).any():
        yield "The finite coefficients are estimated from the outcomes that are not predicted perfectly."
    yield build_separation_advice(
        estimate, list(_generate_model_changes(estimate, _get_terms(estimate, is_separated)))
    )


def _describe_reference_levels(estimate: Estimate, counts: dict[int, Array]) -> Iterator[str]:
    for term in estimate.design.predictors:
        levels = estimate.design.get_term_levels(term) or []
        references = [level for level, column in levels if column is None]
        if references and all(column in counts for column in term.columns):
            reference_counts = counts[-1] - sum(counts[column] for column in term.columns)
            if outcomes := _describe_outcomes(estimate, reference_counts):
                yield f"The reference level of {term.name}, {references[0]}, has {outcomes}."


def _describe_perfect_predictions(counts: Array) -> str:
    non_event_count, event_count = counts
    if counts.sum() == 1:
        return f"1 observation, {'an event' if event_count else 'a non-event'}, is predicted perfectly."
    if event_count and non_event_count:
        kinds = f"{format_count(event_count, 'event')} and {format_count(non_event_count, 'non-event')}"
    else:
        kinds = "all events" if event_count else "all non-events"
    return f"{format_count(counts.sum(), 'observation')}, {kinds}, are predicted perfectly."


def _generate_model_changes(estimate: Estimate, terms: Sequence[Term]) -> Iterator[str]:
    design = estimate.design
    factor_terms = [term.name for term in terms if len(design.get_term_levels(term) or ()) > 2]
    other_terms = [term.name for term in terms if term.name not in factor_terms]
    if factor_terms:
        yield f"merge the sparse levels of {_list_terms(factor_terms)}"
    if other_terms:
        yield f"remove {_list_terms(other_terms)}"
    if estimate.family.class_count > 2:
        yield f"merge classes of {design.outcome.name}"


def _list_terms(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= MAX_LISTED_TERMS else "the separated terms"


def build_separation_advice(estimate: Estimate, model_changes: list[str]) -> str:
    methods = ["fit(method='firth')"] * estimate.supports_firth
    methods += ["fit_penalized()"] * estimate.supports_penalty
    options = [f"use {' or '.join(methods)}"] * bool(methods) + model_changes
    return (
        f"For finite estimates, {', or '.join(options or ['remove the rows that are predicted perfectly'])}."
    )


def _get_terms(estimate: Estimate, is_selected: Array) -> list[Term]:
    """Return the predictors that have a selected coefficient."""
    columns = set(estimate.coefficient_columns[is_selected].tolist())
    return [term for term in estimate.design.predictors if columns.intersection(term.columns)]


def _count_outcomes(estimate: Estimate, solution: Solution, columns: Array) -> tuple[dict[int, Array], Array]:
    """Return the class counts where each column is nonzero (-1: in all rows), and in the separated rows."""
    family, columns = estimate.family, columns[columns >= 0]
    selectors = 1.0 * (columns[:, None] == np.arange(len(estimate.design.names)))

    def count_block(block: Block) -> Array:
        is_separated = family.compute_limit_offset(block, estimate.cone.directions[0])[:1] != 0
        masks = np.vstack([block.multiply_vector(selectors) != 0, np.ones_like(is_separated), is_separated])
        return masks @ compute_class_counts(block, family.class_count).T

    *counts, perfect_counts = solution.problem.source.map_reduce(count_block, len(columns))
    return dict(zip([*columns.tolist(), -1], counts, strict=True)), perfect_counts


def _describe_outcomes(estimate: Estimate, counts: Array) -> str | None:
    """Describe class counts in which a class is absent. Return None if none is."""
    outcome = estimate.design.outcome
    if counts.all() or (outcome.kind == "count" and counts[1]):
        return None
    rows = format_count(counts.sum(), "trial" if outcome.kind == "trials" else "row")
    if outcome.kind not in ("classes", "ordered"):
        return f"{format_count(counts[1], 'event')} in {rows}"
    absent = [label for label, count in zip(outcome.labels, counts, strict=True) if not count]
    return f"no {format_list(absent, quote=False)} in {rows}"
