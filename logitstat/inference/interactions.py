"""The interactions of a design, and the lower-order terms that they imply."""

from dataclasses import replace
from itertools import combinations

from logitstat.formula.contrasts import Term
from logitstat.formula.design import Design
from logitstat.inference.variable_design import VariableDesign


def group_terms(variable_design: VariableDesign) -> dict[frozenset[str], list[Term]]:
    """Group the predictors by the variables that they combine. A key of several names is an interaction."""
    groups: dict[frozenset[str], list[Term]] = {}
    for term in variable_design.source_design.predictors:
        groups.setdefault(frozenset(get_component_names(variable_design, term)), []).append(term)
    return groups


def get_component_names(variable_design: VariableDesign, term: Term) -> tuple[str, ...]:
    """Return the variables that `term` combines.

    An expression of several variables, such as `I(debt / income)`, counts as one unless each of them
    also has a term of its own, as in `x + z + I(x * z)`.
    """
    names: list[str] = []
    for factor_name in term.factors:
        variables = variable_design.get_term_variables([replace(term, factors=(factor_name,))])
        is_split = len(variables) == 1 or all(_has_main_effect(variable_design, name) for name in variables)
        names += variables if is_split else [factor_name]
    return tuple(dict.fromkeys(names))


def _has_main_effect(variable_design: VariableDesign, name: str) -> bool:
    terms = variable_design.get_variable_terms(name)
    return any(variable_design.get_term_variables([term]) == [name] for term in terms)


def find_implied_terms(design: Design) -> list[tuple[str, ...]]:
    """Return the factors of each term that the design spans but does not list, as `x` in `g + g:x`.

    A categorical factor with full-rank coding spans the constant, so its term spans the term without it.
    """
    listed_terms = {frozenset(term.factors) for term in design.terms}
    implied_terms = {}
    for subterm in (subterm for term in design.predictors for subterm in term.subterms):
        full_rank_names = [
            name
            for name, is_full_rank in zip(subterm.factors, subterm.is_full_rank, strict=True)
            if is_full_rank and design.codings[name].levels is not None
        ]
        for count in range(len(full_rank_names) + 1):
            for removed_names in combinations(full_rank_names, count):
                factors = tuple(name for name in subterm.factors if name not in removed_names)
                implied_terms[frozenset(factors)] = factors
    return [factors for key, factors in implied_terms.items() if key not in listed_terms]
