"""Tests of whole terms. Each function uses the likelihood ratio if it receives a Fit, and otherwise Wald."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

import numpy as np

from logitstat.estimation.estimate import Estimate, Fit
from logitstat.formula.contrasts import Term
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import (
    ChiSquare,
    Test,
    build_removal_constraints,
    compute_wald_statistic,
    condition_constraints,
    make_test,
    require_likelihood,
    require_standard_errors,
    to_chi2_statistic,
)
from logitstat.inference.profile import build_fit_objective
from logitstat.solvers.problem import Solution
from logitstat.solvers.profile import compute_restricted_loglik
from logitstat.utils.call_context import track_progress
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_choice

type TestMethod = Literal["lr", "wald", "F"]


def select_test_fit(fitted: FittedModel, test: str | None) -> Fit | None:
    """Validate `test=`, and return the Fit for a likelihood-ratio test, or None for a Wald test."""
    estimate = fitted.estimate
    has_dispersion = estimate.family.has_dispersion
    validate_choice("test=", test, [None, "lr", "wald", "F"] if has_dispersion else [None, "lr", "wald"])
    require_standard_errors(estimate, "tests")
    # For least squares both methods give the same F, and Wald's does not require the training data.
    has_likelihood = not (estimate.is_robust or estimate.gee or estimate.pooling)
    defaults_to_wald = not has_likelihood or (has_dispersion and fitted.fit is None)
    if test == "wald" or (test != "lr" and defaults_to_wald):
        return None
    require_likelihood(estimate, "likelihood-ratio test", "test='wald'")
    return fitted.require_fit("A likelihood-ratio test, unlike test='wald',")


def compute_term_tests(estimate: Estimate, fit: Fit | None, anova_type: int) -> dict[str, Test]:
    """Type 1 adjusts each term for the preceding terms, and type 2 for all terms that do not contain it."""
    validate_choice("type=", anova_type, [1, 2])
    # R's order: by interaction order, then as in the formula.
    factor_indices = {name: index for index, name in enumerate(estimate.design.factors)}
    terms = sorted(
        estimate.design.predictors,
        key=lambda term: (len(term.factors), [factor_indices[name] for name in term.factors]),
    )
    compute_statistic = cache(lambda *removed: _compute_removal_statistic(estimate, fit, removed))
    tests = {}
    for index, term in enumerate(track_progress(terms, "terms")):
        excluded = (
            terms[index + 1 :]
            if anova_type == 1
            else [other for other in terms if set(term.factors) < set(other.factors)]
        )
        tests[term.name] = _test_removal(estimate, compute_statistic, [term], excluded)
    return tests


def compute_joint_test(
    estimate: Estimate, fit: Fit | None, terms: Sequence[Term], excluded_terms: Sequence[Term] = ()
) -> Test:
    """Test that all coefficients of `terms` are 0, in the model without `excluded_terms`."""
    return _test_removal(
        estimate, lambda *removed: _compute_removal_statistic(estimate, fit, removed), terms, excluded_terms
    )


def compute_likelihood_ratio(fit: Fit, constraints: Array, fit_reduced: Callable[[], Solution]) -> ChiSquare:
    """Test `constraints @ params == 0`. `fit_reduced` maximizes the likelihood under those constraints."""
    estimate, full = fit.estimate, fit.solution
    if estimate.firth:  # the reduced model keeps the penalty of the full model (Heinze and Schemper 2002)
        loglik = compute_restricted_loglik(full, build_fit_objective(fit), constraints)
        return ChiSquare(to_chi2_statistic(estimate, full.loglik - loglik), len(constraints))
    reduced = fit_reduced()
    return ChiSquare(to_chi2_statistic(estimate, full.loglik - reduced.loglik), full.rank - reduced.rank)


def _test_removal(
    estimate: Estimate,
    compute_statistic: Callable[..., ChiSquare],
    terms: Sequence[Term],
    excluded_terms: Sequence[Term],
) -> Test:
    """Compare two nested submodels. `compute_statistic` tests the removal of terms from the full model."""
    smaller, larger = compute_statistic(*terms, *excluded_terms), compute_statistic(*excluded_terms)
    if estimate.pooling and larger.df and np.isfinite(smaller.statistic):  # D1 statistics are not additive
        constraints, assumed = (
            build_removal_constraints(estimate, items)
            for items in ([*terms, *excluded_terms], excluded_terms)
        )
        conditioned = condition_constraints(estimate, constraints, assumed)
        return make_test(estimate, *compute_wald_statistic(estimate, conditioned))
    difference = smaller.statistic - larger.statistic
    return make_test(estimate, difference, smaller.df - larger.df, smaller.variance_increase)


def _compute_removal_statistic(estimate: Estimate, fit: Fit | None, terms: Sequence[Term]) -> ChiSquare:
    if not terms:
        return ChiSquare(0.0, 0)
    constraints = build_removal_constraints(estimate, terms)
    if fit is None:
        return compute_wald_statistic(estimate, constraints)
    removed_columns = [column for term in terms for column in term.columns]
    columns = np.delete(np.arange(len(estimate.design.names)), removed_columns)
    return compute_likelihood_ratio(fit, constraints, lambda: fit.solution.refit_problem(columns))
