"""Optimistic predictions of the criterion after adding or removing a term, which avoid most refits.

Wald statistics approximate the likelihood ratio of a removal, and score statistics that of an addition.
Neither is a bound, so each is scaled by an error factor, which shrinks once a refit has measured the error.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitstat.formula.contrasts import Term
from logitstat.inference.hypothesis import find_separated_parameters
from logitstat.linalg.cholesky import compute_cholesky, invert_triangular
from logitstat.model_selection.submodels import Submodel, Submodels
from logitstat.solvers.basis import find_relation_terms
from logitstat.solvers.problem import Solution
from logitstat.utils.typing import Array

# Factors by which a likelihood ratio may differ from its prediction
MAX_ERROR_FACTOR = 2.0  # for a rare level without events, it is twice the score statistic
MIN_ERROR_FACTOR = 1.02  # after a refit of the same move with the same statistic
MIN_PIVOT_SHARE = 1e-10  # of a column's sum of squares; a smaller Schur complement is rounding error


class RefitRecord(NamedTuple):
    """The last refit that added or removed a term. `statistic` is NaN if that move had none."""

    is_removal: bool
    statistic: float
    likelihood_ratio: float
    df: int


class MoveScreen:
    def __init__(self, submodels: Submodels) -> None:
        self._submodels, self._problem = submodels, submodels.full_fit.solution.problem
        self._indices = {term: self._get_indices(term.columns) for term in submodels.design.predictors}
        self._statistics: dict[Term, float] = {}
        self._records: dict[Term, RefitRecord] = {}

    def predict_criteria(self, current: Submodel, moves: Sequence[Term]) -> list[float]:
        """Return a prediction for adding or removing each term of `moves`, or `-inf` to force a refit."""
        self._statistics = {}
        if current.is_recoded:
            return [-np.inf] * len(moves)
        is_related = self._find_related_parameters(current.solution)
        forced = self._submodels.recodable_terms | {
            term for term in current.terms if is_related[self._indices[term]].any()
        }
        screened = [term for term in moves if term not in forced]
        self._compute_wald_statistics(current.solution, [term for term in screened if term in current.terms])
        additions = [term for term in screened if term not in current.terms]
        self._compute_score_statistics(current.solution, additions)
        return [-np.inf if term in forced else self._predict_criterion(current, term) for term in moves]

    def compute_score_statistics(self, current: Submodel, terms: Sequence[Term]) -> dict[Term, float]:
        """Return the score statistic for adding each of `terms`, where it is defined."""
        self._statistics = {}
        if not current.is_recoded:
            screened = [term for term in terms if term not in self._submodels.recodable_terms]
            self._compute_score_statistics(current.solution, screened)
        return self._statistics

    def record_refit(self, current: Submodel, term: Term, neighbor: Submodel) -> None:
        before, after = current.solution, neighbor.solution
        self._records[term] = RefitRecord(
            term in current.terms,
            self._statistics.get(term, np.nan),
            2 * abs(after.loglik - before.loglik),
            abs(after.rank - before.rank),
        )

    def _predict_criterion(self, current: Submodel, term: Term) -> float:
        is_removal, record = term in current.terms, self._records.get(term)
        error_factor, df = MAX_ERROR_FACTOR, len(self._indices[term])
        if not is_removal and record is None:
            return -np.inf  # one extreme value can make a score statistic far too small, so refit once
        if term in self._statistics:
            likelihood_ratio = statistic = self._statistics[term]
            if record and record.is_removal == is_removal and record.statistic > 0 and statistic > 0:
                change = statistic / record.statistic
                likelihood_ratio = record.likelihood_ratio * change
                error_factor = min(MIN_ERROR_FACTOR * max(change, 1 / change) ** 0.5, MAX_ERROR_FACTOR)
        elif not is_removal and self._submodels.is_redundant(term, current.terms):
            return current.criterion
        elif record and record.df and _is_reusable(record, term, is_removal):
            likelihood_ratio, df = record.likelihood_ratio, record.df
        else:
            return -np.inf
        sign = -1 if is_removal else 1
        return self._submodels.compute_criterion(
            current.solution.loglik + sign * likelihood_ratio / 2 * error_factor**sign,
            current.solution.rank + sign * df,
        )

    def _get_indices(self, columns: Sequence[int] | Array) -> Array:
        """Return the parameter indices of `columns` in every equation, without the extra parameters."""
        indices = self._problem.get_parameter_indices(np.array(columns, dtype=int))
        return indices[: len(indices) - self._problem.family.extra_count]

    def _find_related_parameters(self, solution: Solution) -> Array:
        """Return a mask of the parameters whose columns take part in an aliasing relation."""
        basis, is_related = solution.basis, np.zeros(len(solution.params), dtype=bool)
        _, columns = np.nonzero(find_relation_terms(np.abs(basis.relations) * basis.column_norms))
        is_related[self._get_indices(np.append(columns, basis.aliased_columns))] = True
        return is_related

    def _compute_wald_statistics(self, solution: Solution, terms: Sequence[Term]) -> None:
        if not terms:
            return
        factor = solution.to_design(solution.covariance_factor)
        covariance = factor.T @ factor
        is_separated = find_separated_parameters(solution)
        min_pivots = np.where(is_separated, np.inf, MIN_PIVOT_SHARE * covariance.diagonal())
        self._store_quadratic_forms(terms, solution.to_design(solution.params), covariance, min_pivots)

    def _compute_score_statistics(self, solution: Solution, terms: Sequence[Term]) -> None:
        """One pass over all columns serves all `terms`."""
        if not terms:
            return
        unrestricted = replace(solution, free_indices=np.arange(len(solution.params)))
        derivatives = unrestricted.evaluate_objective(solution.params, True)
        information = derivatives.information
        assert information is not None
        projections = solution.covariance_factor @ information
        min_pivots = MIN_PIVOT_SHARE * information.diagonal()
        schur_complement = information - projections.T @ projections
        self._store_quadratic_forms(terms, derivatives.score, schur_complement, min_pivots)

    def _store_quadratic_forms(
        self, terms: Sequence[Term], vector: Array, matrix: Array, min_pivots: Array
    ) -> None:
        """Store `v' M^-1 v` over each term's parameters, if the Cholesky pivots exceed `min_pivots`."""
        for term in terms:
            indices = self._indices[term]
            factor = compute_cholesky(matrix[indices[:, None], indices])
            if factor is not None and (factor.diagonal() ** 2 > min_pivots[indices]).all():
                whitened = vector[indices] @ invert_triangular(factor)
                self._statistics[term] = float(whitened @ whitened)


def _is_reusable(record: RefitRecord, term: Term, is_removal: bool) -> bool:
    """Return whether an earlier likelihood ratio predicts a move that is separated or nearly aliased."""
    if not is_removal and len(term.columns) > 1:
        return False  # only some levels may be aliased, and the gain from the others changes at each step
    return record.is_removal != is_removal or bool(np.isnan(record.statistic))
