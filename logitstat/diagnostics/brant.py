"""The test of proportional odds by Brant (1990): whether binary logits at the cut-points share slopes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from logitstat.covariance.sandwich import factorize_semidefinite
from logitstat.diagnostics.check_result import (
    SIGNIFICANCE_LEVEL,
    CheckResult,
    format_names,
    make_skipped_result,
    make_test_result,
)
from logitstat.errors import DataError
from logitstat.estimation.estimate import Fit
from logitstat.families.base import LikelihoodTerms, RowDerivatives, compute_logistic_pair
from logitstat.families.glm import LOGIT_FAMILY, GLMFamily
from logitstat.formula.contrasts import Term
from logitstat.inference.hypothesis import Test, compute_zero_test, find_separated_parameters
from logitstat.linalg.block import Block
from logitstat.solvers.maximum_likelihood import maximize_likelihood
from logitstat.solvers.problem import Solution
from logitstat.utils.typing import Array

MAX_NONCENTRALITY = 0.005  # (χ² - df) per observation, an effect size that does not grow with the sample


class CutPointFamily(GLMFamily):
    """One independent binary logit for each cut-point of an ordered outcome."""

    @property
    def equation_count(self) -> int:
        return self.class_count - 1

    def evaluate_likelihood(self, block: Block, params: Array) -> LikelihoodTerms:
        equations = [
            family.evaluate_likelihood(binary_block, params[indices])
            for family, binary_block, indices in self._iterate_equations(block)
        ]
        return LikelihoodTerms(
            sum(terms.loglik for terms in equations),
            RowDerivatives(np.vstack([terms.row_scores.by_equation for terms in equations])),
            lambda: block_diag(*(terms.compute_information() for terms in equations)),
        )

    def compute_margins(self, block: Block, directions: Array) -> Array:
        return np.hstack(
            [
                family.compute_margins(binary_block, directions[:, indices])
                for family, binary_block, indices in self._iterate_equations(block)
            ]
        )

    def compute_null_params(self, totals: Sequence[float], mean_offset: float) -> tuple[Array, Array]:
        cumulative_totals = np.cumsum(totals)[:-1]
        return np.log((sum(totals) - cumulative_totals) / cumulative_totals) - mean_offset, np.empty(0)

    def compute_score_covariance(self, block: Block, params: Array) -> Array:
        """Return `(parameter_count, parameter_count)`. For `j <= k`, `y > k` implies `y > j`."""
        eta = [
            family.compute_limit_predictor(binary_block, params[indices])
            for family, binary_block, indices in self._iterate_equations(block)
        ]
        above, below = compute_logistic_pair(np.vstack(eta))
        equations = range(self.equation_count)
        grams = {
            (j, k): block.compute_gram(block.apply_weights(below[j] * above[k]))
            for k in equations
            for j in range(k + 1)
        }
        return np.block([[grams[min(j, k), max(j, k)] for k in equations] for j in equations])

    def _iterate_equations(self, block: Block) -> Iterator[tuple[GLMFamily, Block, slice]]:
        """Yield each equation's family, its block with a binary outcome, and its parameter indices."""
        for index in range(self.equation_count):
            indices = slice(index * block.column_count, (index + 1) * block.column_count)
            direction = None if self.limit_direction is None else self.limit_direction[indices]
            yield replace(LOGIT_FAMILY, limit_direction=direction), replace(block, y=block.y > index), indices


def compute_brant_tests(fit: Fit) -> dict[str, Test]:
    """Return Wald tests that the slopes are equal across cut-points: first overall, then for each term."""
    estimate, problem = fit.estimate, fit.solution.problem
    predictors = estimate.design.predictors
    if problem.family.class_count < 3 or not predictors:
        raise DataError("The Brant test requires a predictor, and an outcome with at least three levels.")
    family = CutPointFamily(
        problem.family.class_count, distribution=LOGIT_FAMILY.distribution, link=LOGIT_FAMILY.link
    )
    solution = maximize_likelihood(replace(problem, family=family))
    params = solution.to_design(solution.params)
    covariance_factor = (
        fit.covariance_estimator.estimate_covariance(solution, fit.dataset).factor
        if estimate.is_robust
        else _compute_joint_covariance_factor(solution)
    )
    differences = np.diff(np.eye(family.equation_count), axis=0)
    is_separated = find_separated_parameters(solution)

    def compute_test(terms: Sequence[Term]) -> Test:
        columns = [
            column for term in terms for column in term.columns if column not in estimate.aliased_columns
        ]
        weights = np.kron(differences, np.eye(problem.column_count)[columns])
        if weights[:, is_separated].any():
            return Test(np.nan, len(weights), np.nan, reason="the binary logit at a cut-point is separated")
        return compute_zero_test(estimate, weights @ params, covariance_factor @ weights.T)

    term_tests = {term.name: compute_test([term]) for term in predictors}
    return {"(Overall)" if "Overall" in term_tests else "Overall": compute_test(predictors)} | term_tests


def check_proportional_odds(fit: Fit) -> CheckResult:
    name = "Proportional odds"
    (_, overall), *term_tests = compute_brant_tests(fit).items()
    if np.isnan(overall.pvalue):
        return make_skipped_result(name, f"The Brant test is undefined: {overall.reason}.")
    term_names = format_names(term_name for term_name, test in term_tests if test.pvalue < SIGNIFICANCE_LEVEL)
    chi2 = overall.statistic * overall.df if overall.distribution == "F" else overall.statistic
    return make_test_result(
        name,
        overall.statistic,
        overall.pvalue,
        chi2 - overall.df > MAX_NONCENTRALITY * fit.estimate.sample.nobs,
        departure="nonproportional odds",
        warning=f"The odds ratio differs between cut-points for {term_names or 'the terms jointly'}.",
        names=[term_name for term_name, _ in term_tests],
        advice="See brant(), and compare with MNLogit.",
    )


def _compute_joint_covariance_factor(solution: Solution) -> Array:
    """Return the model-based covariance factor of all equations, in the design's coordinates."""
    family, bread = solution.family, solution.covariance_factor
    assert isinstance(family, CutPointFamily)
    meat = solution.source.map_reduce(lambda block: family.compute_score_covariance(block, solution.params))
    return solution.to_design(factorize_semidefinite(bread @ meat @ bread.T) @ bread)
