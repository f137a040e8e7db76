"""Maximum-likelihood and Firth estimators, and the conversion of a Solution to an Estimate."""

from dataclasses import dataclass, replace

import numpy as np

from logitstat.covariance.base import Covariance
from logitstat.covariance.expected_information import use_expected_information
from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate, Fit
from logitstat.estimation.metadata import FirthInfo, MatchingInfo
from logitstat.estimation.registry import ModelInfo
from logitstat.families.conditional import ConditionalFamily
from logitstat.solvers.basis import RELATION_TOLERANCE, find_relation_terms
from logitstat.solvers.cone import build_design_cone
from logitstat.solvers.firth import build_firth_objective, compute_firth_null_loglik, solve_firth
from logitstat.solvers.maximum_likelihood import (
    DEFAULT_MAX_ITERATIONS,
    compute_null_loglik,
    maximize_likelihood,
)
from logitstat.solvers.problem import Problem, Solution
from logitstat.solvers.profile import compute_restricted_loglik
from logitstat.sources.base import Dataset

RELATION_ROUNDING_FACTOR = 100  # multiples of a column's own rounding error that a relation allows


@dataclass(frozen=True)
class MaximumLikelihood:
    max_iterations: int = DEFAULT_MAX_ITERATIONS

    def fit(self, model: ModelInfo, dataset: Dataset) -> Fit:
        problem = build_problem(model, dataset)
        matching = _count_matched_groups(problem, dataset)
        solution, boundary_row_count = use_expected_information(
            maximize_likelihood(problem, None, None, self.max_iterations)
        )
        estimate = replace(
            build_estimate(model, dataset, solution), matching=matching, boundary_row_count=boundary_row_count
        )
        return Fit(estimate, dataset, solution, self)


@dataclass(frozen=True)
class Firth:
    """The likelihood penalized by Jeffreys' prior (Firth 1993)."""

    max_iterations: int = DEFAULT_MAX_ITERATIONS

    def fit(self, model: ModelInfo, dataset: Dataset) -> Fit:
        model.require_support("Firth's method", lambda model: model.supports_firth)
        solution = solve_firth(build_problem(model, dataset), self.max_iterations)
        if "offset" in dataset.design.roles:
            kept_columns = solution.basis.kept_columns
            slopes = kept_columns[kept_columns != dataset.design.intercept_index]
            constraints = np.eye(len(solution.params))[slopes]
            null_loglik = compute_restricted_loglik(solution, build_firth_objective(solution), constraints)
        else:
            null_loglik = compute_firth_null_loglik(solution)
        # Tests use the penalized likelihood. The deviance uses the unpenalized one, which has no units.
        estimate = replace(
            build_estimate(model, dataset, solution),
            loglik=solution.evaluate_objective(solution.point, False).value,
            firth=FirthInfo(solution.loglik, null_loglik),
        )
        return Fit(estimate, dataset, solution, self)


def build_problem(model: ModelInfo, dataset: Dataset) -> Problem:
    design, sample = dataset.design, dataset.sample
    return Problem(
        dataset.source,
        model.build_family(design),
        design.precision,
        design.intercept_index,
        sample.outcome_totals,
        design.intercept_value,
        sample.mean_offset,
        column_names=design.names,
    )


def build_estimate(
    model: ModelInfo, dataset: Dataset, solution: Solution, null_loglik: float | None = None
) -> Estimate:
    """Return the Estimate of a solution, with an empty covariance and no notes."""
    problem, basis = solution.problem, solution.basis
    if null_loglik is None:
        null_loglik = compute_null_loglik(problem, "offset" in dataset.design.roles)
    order = np.argsort(basis.aliased_columns)
    relations = basis.relations[order]
    term_sizes = np.abs(relations) * basis.column_norms
    is_nonzero = find_relation_terms(term_sizes) | (np.abs(relations) == 1)
    column_tolerances = np.maximum(RELATION_TOLERANCE, RELATION_ROUNDING_FACTOR * problem.precision)
    has_intercept = problem.intercept_index is not None and not model.is_matched
    return Estimate(
        model=model,
        design=dataset.design,
        sample=dataset.sample,
        params=solution.to_design(solution.params),
        covariance=Covariance(np.empty((0, len(solution.params)))),
        aliased_columns=tuple(basis.aliased_columns[order].tolist()),
        relations=np.where(is_nonzero, relations, 0.0),
        relation_tolerances=term_sizes @ column_tolerances / np.sqrt(dataset.sample.row_count),
        cone=build_design_cone(solution),
        rank=solution.rank,
        null_rank=has_intercept * problem.family.equation_count + problem.family.extra_count,
        loglik=solution.loglik,
        null_loglik=null_loglik,
        iteration_count=solution.iteration_count + 1,
    )


def _count_matched_groups(problem: Problem, dataset: Dataset) -> MatchingInfo | None:
    if not isinstance(problem.family, ConditionalFamily):
        return None
    counts = MatchingInfo(*dataset.source.map_reduce(problem.family.count_groups))
    if counts.no_event_count + counts.only_event_count == counts.group_count:
        raise DataError(
            f"No group of {dataset.design.roles['groups'].name} has both an event and a non-event, so the "
            "conditional likelihood is constant. Check groups= and the outcome."
        )
    return counts
