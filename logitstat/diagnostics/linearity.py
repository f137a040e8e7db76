"""The linearity check: each single-column numeric term against a natural cubic spline."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitstat.covariance.expected_information import use_expected_information
from logitstat.diagnostics.check_result import (
    SIGNIFICANCE_LEVEL,
    CheckResult,
    format_names,
    make_skipped_result,
    make_test_result,
)
from logitstat.diagnostics.linear_checks import has_logarithm
from logitstat.errors import ConvergenceError
from logitstat.estimation.estimate import Estimate, Fit
from logitstat.families.glm import GLMFamily
from logitstat.families.links import LogitLink
from logitstat.formula.contrasts import Term
from logitstat.formula.splines import apply_restricted_spline
from logitstat.inference.hypothesis import Test, compute_zero_test, find_separated_parameters
from logitstat.linalg.block import Block
from logitstat.solvers.maximum_likelihood import maximize_likelihood
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.typing import Array

KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)  # Harrell's default for four knots
MIN_DEVIANCE_REDUCTION = 0.002  # the share of the deviance that a spline must remove for a warning
MAX_FACTOR_LEVELS = 7  # with so few distinct values, ties often leave a spline too few knots
EXACT_FIT_TOLERANCE = 1e-24  # a log-likelihood, relative to the null model's, that is rounding error


class SplineComparison(NamedTuple):
    """The Wald test of a spline's nonlinear columns, and the log-likelihood of the model with them."""

    test: Test
    loglik: float


def check_linearity(fit: Fit, source: MemorySource) -> CheckResult:
    """Report the term with the lowest p-value, with the Bonferroni correction."""
    estimate = fit.estimate
    name = _get_check_name(estimate)
    # The spline models are unpenalized, so the linear model must be too.
    solution = maximize_likelihood(fit.solution.problem) if estimate.firth else fit.solution
    if abs(solution.loglik) <= EXACT_FIT_TOLERANCE * abs(estimate.null_loglik):
        return make_skipped_result(name, "The fit is exact, so a spline cannot improve it.")
    comparisons = {
        term: comparison
        for term in estimate.design.predictors
        if _is_linear_term(estimate, term) and (comparison := _compare_with_spline(fit, source, term))
    }
    if not comparisons:
        return make_skipped_result(name, "No linear term can be tested against a spline.")
    # With trials, the kernel is the log-likelihood of the individual trials, whose maximum is 0.
    max_loglik = 0.0 if estimate.design.outcome.kind == "trials" else estimate.sample.saturated_loglik
    min_gain = MIN_DEVIANCE_REDUCTION * (max_loglik - solution.loglik)
    ranked_terms = sorted(comparisons, key=lambda term: comparisons[term].test.pvalue)
    nonlinear_terms = [
        term
        for term in ranked_terms
        if comparisons[term].test.pvalue * len(comparisons) < SIGNIFICANCE_LEVEL
        and comparisons[term].loglik - solution.loglik > min_gain
    ]
    test = comparisons[ranked_terms[0]].test
    return make_test_result(
        name,
        test.statistic,
        min(test.pvalue * len(comparisons), 1),
        bool(nonlinear_terms),
        departure="nonlinearity",
        warning=f"Evidence of nonlinearity in {format_names(term.name for term in nonlinear_terms)}.",
        names=[term.name for term in nonlinear_terms],
        advice=_suggest_transform(estimate, source.block, nonlinear_terms[0]) if nonlinear_terms else "",
    )


def _get_check_name(estimate: Estimate) -> str:
    family = estimate.model.without_random_effects.family
    if family.has_dispersion:
        return "Linearity"
    if isinstance(family, GLMFamily) and family.link is not LogitLink:
        return f"Linearity under the {family.link.name} link"
    return "Linearity of the logit"


def _suggest_transform(estimate: Estimate, block: Block, term: Term) -> str:
    factor = estimate.design.factors[term.factors[0]]
    values = _get_term_values(block, term)
    remedy, example = "a spline", f"rcs({factor.text}, 4)"
    if len(np.unique(values)) <= MAX_FACTOR_LEVELS:
        remedy, example = "indicators for the values", f"C({factor.text})"
    if estimate.design.formula:
        remedy += f", as in {example}"
    if not has_logarithm(factor) and values.min() > 0:
        remedy += f", or the logarithm of {factor.name}"
    return f"Consider {remedy}."


def _is_linear_term(estimate: Estimate, term: Term) -> bool:
    """Return whether a term is one numeric column, and no other expression uses its variables."""
    design = estimate.design
    if len(term.factors) > 1 or len(term.columns) > 1 or design.is_categorical(term):
        return False
    return term.start not in estimate.aliased_columns and all(
        len(design.variables[name]) == 1 for name in design.factors[term.factors[0]].info.columns
    )


def _get_term_values(block: Block, term: Term) -> Array:
    return block.multiply_vector(1.0 * (np.arange(block.column_count) == term.start))


def _compare_with_spline(fit: Fit, source: MemorySource, term: Term) -> SplineComparison | None:
    """Return None if the term has under three distinct values, or the spline has no finite estimate."""
    estimate, problem, block = fit.estimate, fit.solution.problem, source.block
    x = _get_term_values(block, term)
    knots = np.quantile(x, KNOT_QUANTILES, method="inverted_cdf", weights=block.frequency_weights)
    if len(set(knots)) < len(KNOT_QUANTILES):
        distinct = np.unique(x)
        if len(distinct) < 3:
            return None
        knots = np.quantile(distinct, KNOT_QUANTILES)
    basis = apply_restricted_spline(x, knots.tolist()).T[1:]
    spline_columns = problem.column_count + np.arange(len(basis))
    augmented = replace(
        problem,
        source=replace(source, block=block.replace_columns(spline_columns, Block((basis,)))),
        precision=np.append(problem.precision, problem.precision[[term.start] * len(basis)]),
    )
    linear_indices = augmented.get_parameter_indices(np.arange(problem.column_count))
    initial = np.zeros(len(augmented.compute_null_params()))
    initial[linear_indices] = estimate.params
    try:
        solution, _ = use_expected_information(fit.solution.refit_problem(None, augmented, initial))
    except ConvergenceError:
        return None
    indices = np.setdiff1d(augmented.get_parameter_indices(solution.basis.kept_columns), linear_indices)
    if find_separated_parameters(solution)[indices].any():
        return None
    factor = fit.covariance_estimator.estimate_covariance(solution, fit.dataset).factor
    test = compute_zero_test(estimate, solution.to_design(solution.params)[indices], factor[:, indices])
    return None if np.isnan(test.pvalue) else SplineComparison(test, solution.loglik)
