"""Fits of subsets of a model's terms."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from logitstat.estimation.estimate import Fit
from logitstat.estimation.estimators import build_problem
from logitstat.formula.contrasts import Term
from logitstat.formula.design import Design
from logitstat.inference.fit_statistics import compute_log_likelihood
from logitstat.inference.hypothesis import RELATION_RANK_TOLERANCE
from logitstat.solvers.maximum_likelihood import maximize_likelihood
from logitstat.solvers.problem import Solution
from logitstat.solvers.refit import refit_columns
from logitstat.sources.base import Dataset
from logitstat.utils.typing import Array

type TermSet = frozenset[Term]


class Submodel(NamedTuple):
    """If `is_recoded`, the columns of `solution` are not those of the full model."""

    terms: TermSet
    criterion: float
    solution: Solution
    is_recoded: bool


class Submodels:
    """The submodels of `full_fit`, whose criterion is `rank_penalty * rank - 2 * llf`."""

    def __init__(self, full_fit: Fit, rank_penalty: float) -> None:
        self.full_fit, self.rank_penalty = full_fit, rank_penalty
        self.design = design = full_fit.estimate.design
        self.intercept_terms = [term for term in design.terms if term.start == design.intercept_index]
        self.recodable_terms = {term for term in design.predictors if _is_recodable(design, term)}

    def build_dataset(self, terms: TermSet) -> Dataset:
        dataset = self.full_fit.dataset
        spec = dataset.spec.select_terms([term.factors for term in (*self.intercept_terms, *terms)])
        return dataset.rebuild_design(spec)

    def fit_terms(self, terms: TermSet, neighbor: Submodel | None = None) -> Submodel:
        """Fit `terms`, starting from a `neighbor` that has one term more or fewer."""
        full_fit, is_recoded = self.full_fit, not self.recodable_terms.isdisjoint(terms)
        if len(terms) == len(self.design.predictors):
            solution = full_fit.solution
        elif is_recoded:
            solution = maximize_likelihood(build_problem(full_fit.estimate.model, self.build_dataset(terms)))
        elif neighbor is None or neighbor.is_recoded:
            solution = refit_columns(full_fit.solution, self._get_columns(terms))
        elif terms < neighbor.terms:
            solution = refit_columns(neighbor.solution, self._get_columns(terms))
        else:
            initial = neighbor.solution.to_design(neighbor.solution.params)
            solution = refit_columns(full_fit.solution, self._get_columns(terms), initial)
        return Submodel(terms, self.compute_criterion(solution.loglik, solution.rank), solution, is_recoded)

    def compute_criterion(self, loglik: float, rank: int) -> float:
        return self.rank_penalty * rank - 2 * compute_log_likelihood(self.full_fit.estimate, loglik)

    def is_redundant(self, term: Term, terms: TermSet) -> bool:
        """Return whether the full model's aliasing relations show that `terms` span all of `term`."""
        relations = self.full_fit.estimate.relations
        if not relations[:, term.columns].any(axis=0).all():
            return False
        scale = np.abs(relations).max(axis=0)
        relations = relations / np.where(scale > 0, scale, 1.0)
        # The relations within a subset of the columns are the combinations that vanish outside it.
        rank_before, rank_after = (
            np.linalg.matrix_rank(np.delete(relations, columns, axis=1), RELATION_RANK_TOLERANCE)
            for columns in map(self._get_columns, (terms, terms | {term}))
        )
        return bool(rank_before - rank_after == len(term.columns))

    def _get_columns(self, terms: TermSet) -> Array:
        columns = [column for term in (*self.intercept_terms, *terms) for column in term.columns]
        return np.array(sorted(columns), dtype=int)


def _is_recodable(design: Design, term: Term) -> bool:
    """A factor's columns depend on the other terms, unless the formula has every margin of its term."""
    if not design.is_categorical(term):
        return False
    factor_sets = {frozenset(other.factors) for other in design.terms}
    margins = combinations(term.factors, len(term.factors) - 1)
    return not all(frozenset(margin) in factor_sets for margin in margins)
