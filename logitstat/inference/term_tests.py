"""The tests of terms and of interactions that accompany intervals, by the same method."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from logitstat.formula.contrasts import Term
from logitstat.inference.anova import compute_joint_test, select_test_fit
from logitstat.inference.contrasts import VariableContrasts
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.interactions import find_implied_terms, get_component_names, group_terms
from logitstat.inference.variable_design import VariableDesign
from logitstat.utils.typing import IntervalMethod


class TermTest(NamedTuple):
    p_value: float
    kind: Literal["wald", "lr"]
    reason: str = ""


class InteractionTest(NamedTuple):
    names: tuple[str, ...]
    terms: tuple[Term, ...]
    test: TermTest


def run_term_test(
    fitted: FittedModel, method: IntervalMethod, terms: Sequence[Term], excluded_terms: Sequence[Term] = ()
) -> TermTest:
    """Use the test that matches `method`, or the likelihood ratio where separation leaves no Wald test."""
    estimate = fitted.estimate
    if not estimate.has_covariance or (fitted.fit is None and method != "wald"):
        return TermTest(np.nan, "wald")
    if method == "wald":
        test = compute_joint_test(estimate, None, terms, excluded_terms)
        has_fallback = (
            estimate.is_separated and fitted.fit is not None and not (estimate.is_robust or estimate.gee)
        )
        if np.isfinite(test.pvalue) or not test.df or not has_fallback:
            return TermTest(test.pvalue, "wald", test.reason)
    test = compute_joint_test(estimate, select_test_fit(fitted, "lr"), terms, excluded_terms)
    return TermTest(test.pvalue, "lr", test.reason)


def run_interaction_tests(
    fitted: FittedModel, method: IntervalMethod, variables: Sequence[VariableContrasts]
) -> Iterator[InteractionTest]:
    """Test each interaction of `variables`, without the higher-order interactions that contain it."""
    variable_design = VariableDesign(fitted.estimate.design, fitted.variables)
    displayed_terms = {
        term for variable in variables if variable.interacting_variables for term in variable.terms
    }
    interactions = {
        names: terms
        for names, terms in group_terms(variable_design).items()
        if len(names) > 1 and displayed_terms.intersection(terms)
    }
    if not interactions or (expanded := add_implied_terms(fitted)) is None:
        return
    groups = group_terms(VariableDesign(expanded.estimate.design, variable_design.variables))
    for names, terms in interactions.items():
        containing_terms = [term for other in groups if names < other for term in groups[other]]
        test = run_term_test(expanded, method, groups[names], containing_terms)
        yield InteractionTest(get_component_names(variable_design, terms[0]), tuple(terms), test)


def add_implied_terms(fitted: FittedModel) -> FittedModel | None:
    """Return an equivalent fit that lists every lower-order term, or None if that requires unavailable rows.

    In `g + g:x`, the columns of `g:x` include the slope of `x`, so their joint test is not of an interaction.
    """
    if not (implied_terms := find_implied_terms(fitted.estimate.design)):
        return fitted
    if not fitted.has_rows:
        return None
    task = "A test of an interaction"
    spec = fitted.require_representative_dataset(task).spec
    return fitted.refit_spec(task, replace(spec, terms=tuple(sorted([*spec.terms, *implied_terms], key=len))))
