"""Which rows a fit determines, given its aliased columns and its separating cone."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logitstat.errors import CollinearityWarning
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.limits import apply_limits
from logitstat.families.base import MARGIN_TOLERANCE
from logitstat.families.conditional import ConditionalFamily
from logitstat.families.multinomial import MultinomialFamily
from logitstat.linalg.block import Block
from logitstat.solvers.cone import LinearFunctions
from logitstat.utils.call_stack import warn_at_caller
from logitstat.utils.formatting import format_count, format_list
from logitstat.utils.typing import Array


def predict_linear(estimate: Estimate, block: Block) -> Array:
    """Return `(equation_count, row_count)` linear predictors: infinite if separated, NaN if undetermined."""
    family, intercept_index = estimate.family, estimate.design.intercept_index

    def compute_predictor(params: Array, block: Block) -> Array:
        if not family.has_intercept and intercept_index is not None:
            params = np.where(np.arange(len(params)) == intercept_index, 0.0, params)
        return family.compute_linear_predictor(block, params)

    eta = compute_predictor(estimate.params, block)
    if estimate.is_separated:
        without_offset = replace(block, offset=None)

        def compute_changes(direction: Array) -> Array:
            return compute_predictor(direction, without_offset)

        eta = apply_limits(eta, estimate.cone.find_signs(_apply_tolerance(compute_changes), compute_changes))
    if estimate.aliased_columns:
        eta = np.where(_find_violations(estimate, block, is_categorical=True).any(axis=0), np.nan, eta)
    return eta


def find_undetermined_rows(estimate: Estimate, block: Block) -> Array:
    """Return a mask of the rows in an empty cell, or whose prediction depends on the separating direction."""
    is_undetermined = np.zeros(len(block), dtype=bool)
    for rows in _generate_undetermined_rows(estimate, block):
        is_undetermined[rows] = True
    if estimate.model.is_matched and estimate.is_separated and is_undetermined.any():
        # The probabilities of a matched group share one denominator.
        return np.isin(block.groups, block.groups[is_undetermined])
    return is_undetermined


def has_undetermined_rows(estimate: Estimate, block: Block) -> bool:
    """Return `find_undetermined_rows(estimate, block).any()`, stopping at the first such row."""
    return any(len(rows) for rows in _generate_undetermined_rows(estimate, block))


def count_relation_violations(estimate: Estimate, block: Block) -> tuple[Array, int]:
    """Return the number of rows that violate each numeric aliased column's relation, and any of them."""
    is_violated = _find_violations(estimate, block, is_categorical=False)
    return is_violated.sum(axis=1), int(is_violated.any(axis=0).sum())


def warn_relation_violations(estimate: Estimate, violation_counts: Array, row_count: int) -> None:
    if row_count:
        indices = np.array(_get_relation_indices(estimate, is_categorical=False))[violation_counts > 0]
        names = (estimate.design.names[estimate.aliased_columns[index]] for index in indices)
        warn_at_caller(
            f"In {format_count(row_count, 'row')}, an aliased column ({format_list(names, quote=False)}) "
            "violates the linear relation that it had in the training data. Its coefficient is treated as 0, "
            "so those predictions are unreliable.",
            CollinearityWarning,
        )


def _generate_undetermined_rows(estimate: Estimate, block: Block) -> Iterator[Array]:
    if estimate.aliased_columns:
        yield np.flatnonzero(_find_violations(estimate, block, is_categorical=True).any(axis=0))
    if estimate.is_separated and len(block):
        functions = _build_log_odds_functions(estimate, replace(block, y=None, offset=None))
        for indices in estimate.cone.generate_undetermined(_apply_tolerance(functions), functions):
            yield indices % len(block)


def _build_log_odds_functions(estimate: Estimate, block: Block) -> LinearFunctions:
    """Return functions, `(count, row_count)`, whose signs on the cone decide the limit of a prediction.

    Each class, or each row of a matched group, is compared with the most probable one at the cone's center.
    """
    family = replace(estimate.family, limit_direction=None)

    def compute_predictor(direction: Array) -> Array:
        return family.compute_limit_predictor(block, direction)

    if isinstance(family, MultinomialFamily):
        most_probable = (compute_predictor(estimate.cone.directions[0]).argmax(axis=0), np.arange(len(block)))
    elif isinstance(family, ConditionalFamily):
        order = np.lexsort((-compute_predictor(estimate.cone.directions[0])[0], block.groups))
        most_probable = (np.zeros(1, dtype=int), order[np.searchsorted(block.groups[order], block.groups)])
    else:
        return compute_predictor

    def compute_differences(direction: Array) -> Array:
        eta = compute_predictor(direction)
        return eta[most_probable] - eta

    return compute_differences


def _apply_tolerance(functions: LinearFunctions) -> LinearFunctions:
    def compute_values(direction: Array) -> Array:
        values = functions(direction)
        return np.where(np.abs(values) > MARGIN_TOLERANCE, values, 0.0)

    return compute_values


def _get_relation_indices(estimate: Estimate, is_categorical: bool) -> list[int]:
    """Return the indices of the relations whose aliased column is in a categorical term, or in another."""
    design = estimate.design
    terms = [term for term in design.terms if design.is_categorical(term) == is_categorical]
    columns = {column for term in terms for column in term.columns}
    return [index for index, column in enumerate(estimate.aliased_columns) if column in columns]


def _find_violations(estimate: Estimate, block: Block, is_categorical: bool) -> Array:
    """Return a mask, `(relation_count, row_count)`, of the rows that violate each such relation."""
    indices = _get_relation_indices(estimate, is_categorical)
    residuals = block.multiply_vector(estimate.relations[indices])
    if isinstance(estimate.family, ConditionalFamily):  # only differences within a group matter
        residuals = estimate.family.subtract_first_row(block, residuals)
    return np.abs(residuals) > estimate.relation_tolerances[indices, None]
