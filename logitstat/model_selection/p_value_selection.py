"""Stepwise selection by Wald p-values, with optional constraints on the signs of the coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from logitstat.covariance.base import CovarianceEstimator, ModelBasedCovariance
from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate, Estimator, Fit
from logitstat.estimation.estimators import MaximumLikelihood, build_estimate
from logitstat.estimation.metadata import SelectionInfo, SelectionStep
from logitstat.estimation.registry import ModelInfo
from logitstat.formula.contrasts import Term
from logitstat.formula.design import Design
from logitstat.inference.anova import compute_joint_test
from logitstat.inference.coefficients import estimate_coefficients
from logitstat.inference.distributions import compute_chi2_p_value
from logitstat.inference.hypothesis import make_test, to_chi2_statistic
from logitstat.model_selection.screening import MAX_ERROR_FACTOR, MoveScreen
from logitstat.model_selection.stepwise import find_required_terms, generate_moves
from logitstat.model_selection.submodels import Submodel, Submodels, TermSet
from logitstat.sources.base import Dataset
from logitstat.utils.validation import validate_choice, validate_fraction

type CoefficientSigns = Mapping[str, int | str] | int | str | None

_SIGNS = frozendict({1: 1, -1: -1, "positive": 1, "negative": -1, "+": 1, "-": -1})


class _SelectionTest(NamedTuple):
    """`df` is 0 for a term that the others span. `statistic` orders p-values that underflow to 0."""

    p_value: float
    statistic: float
    df: int
    has_wrong_sign: bool


@dataclass(frozen=True)
class PValueSelection:
    """Alternate between removing and adding one term by its p-value, as Stata's `stepwise` does."""

    direction: str = "both"
    keep: tuple[str, ...] = ()
    entry_alpha: float = 0.05
    removal_alpha: float = 0.05
    signs: CoefficientSigns = None
    covariance_estimator: CovarianceEstimator = field(default_factory=ModelBasedCovariance)
    final_estimator: Estimator = field(default_factory=MaximumLikelihood)

    def fit(self, model: ModelInfo, dataset: Dataset) -> Fit:
        validate_choice("direction=", self.direction, ["both", "backward", "forward"])
        validate_fraction("entry_alpha", self.entry_alpha, inclusive=True)
        validate_fraction("removal_alpha", self.removal_alpha, inclusive=True)
        if self.direction == "both" and self.entry_alpha > self.removal_alpha:
            raise DataError(
                f"entry_alpha ({self.entry_alpha}) must not exceed removal_alpha ({self.removal_alpha}), "
                "or a term could enter and be removed in turn."
            )
        required_terms = find_required_terms(dataset.design, self.keep)
        signs = _resolve_signs(dataset.design, self.signs)
        search = _PValueSearch(
            self, Submodels(MaximumLikelihood().fit(model, dataset), 0.0), required_terms, signs
        )
        terms = search.select_terms()
        if not search.submodels.intercept_terms and not terms:
            raise DataError(f"No term has a p-value below {self.entry_alpha}, and there is no intercept.")
        fit = search.submodels.full_fit
        if len(terms) < len(dataset.design.predictors) or self.final_estimator != fit.estimator:
            fit = self.final_estimator.fit(model, search.submodels.build_dataset(terms))
        selection = SelectionInfo("p_value", tuple(search.steps))
        return replace(fit, estimate=replace(fit.estimate, selection=selection))


def _resolve_signs(design: Design, signs: CoefficientSigns) -> dict[Term, int]:
    """Return the sign of each constrained term. A key is a term, or the only column that a term reads."""
    if signs is None:
        return {}
    if design.outcome.kind == "classes":
        raise DataError("coefficient_signs= requires one coefficient for each term, not one for each class.")
    terms = {term.name: term for term in design.predictors}
    if not isinstance(signs, Mapping):
        signs = dict.fromkeys(terms, signs)
    for column in design.variables.keys() & signs.keys() - terms.keys():
        if len(column_terms := design.get_variable_terms(column)) == 1:
            terms[column] = column_terms[0]
    for name, sign in signs.items():
        validate_choice("term in coefficient_signs=", name, terms)
        validate_choice(f"sign of {name}", sign, _SIGNS)
        if len(terms[name].columns) > 1:
            raise DataError(
                f"{name} has {len(terms[name].columns)} coefficients, so it has no single sign. Remove it "
                "from coefficient_signs=, or give it one coefficient with encode_woe."
            )
    return {terms[name]: _SIGNS[sign] for name, sign in signs.items()}


class _PValueSearch:
    def __init__(
        self, options: PValueSelection, submodels: Submodels, required_terms: TermSet, signs: dict[Term, int]
    ) -> None:
        self.options, self.submodels = options, submodels
        self.required_terms, self.signs = required_terms, signs
        self.screen = MoveScreen(submodels)
        self.steps = [SelectionStep("start", "", 0, np.nan)]

    def select_terms(self) -> TermSet:
        """A set of terms is never entered twice, which bounds the search where signs would make it cycle."""
        is_forward = self.options.direction == "forward"
        initial_terms = self.required_terms if is_forward else frozenset(self.submodels.design.predictors)
        current = self.submodels.fit_terms(initial_terms)
        visited = {current.terms}
        while neighbor := self._remove_term(current) or self._add_term(current, visited):
            current = neighbor
            visited.add(current.terms)
        return current.terms

    def _list_moves(self, current: Submodel, direction: str) -> list[Term]:
        return list(generate_moves(self.submodels.design, current.terms, self.required_terms, direction))

    def _remove_term(self, current: Submodel) -> Submodel | None:
        """Remove an aliased term, or else the least significant one with a wrong sign or a high p-value."""
        alpha = 1.0 if self.options.direction == "forward" else self.options.removal_alpha
        tests = self._test_terms(current, self._list_moves(current, "backward")[::-1])
        removable_terms = [
            term for term, test in tests.items() if test.has_wrong_sign or not test.df or test.p_value > alpha
        ]
        if not removable_terms:
            return None
        term = max(
            removable_terms,
            key=lambda item: (not tests[item].df, tests[item].p_value, -tests[item].statistic),
        )
        test = tests[term]
        reason = "aliased" if not test.df else "p-value" if test.p_value > alpha else "sign"
        self.steps.append(
            SelectionStep("drop", term.name, test.df, test.p_value if test.df else np.nan, reason)
        )
        return self.submodels.fit_terms(current.terms - {term}, current)

    def _add_term(self, current: Submodel, visited: set[TermSet]) -> Submodel | None:
        if self.options.direction == "backward":
            return None
        moves = [
            term for term in self._list_moves(current, "forward") if current.terms | {term} not in visited
        ]
        candidates = []
        for term in self._screen_additions(current, moves):
            neighbor = self.submodels.fit_terms(current.terms | {term}, current)
            if neighbor.solution.rank > current.solution.rank:
                test = self._test_terms(neighbor, [term])[term]
                if test.p_value < self.options.entry_alpha and not test.has_wrong_sign:
                    candidates.append((test, term, neighbor))
        if not candidates:
            return None
        test, term, neighbor = min(candidates, key=lambda item: (item[0].p_value, -item[0].statistic))
        self.steps.append(SelectionStep("add", term.name, test.df, test.p_value))
        return neighbor

    def _screen_additions(self, current: Submodel, moves: list[Term]) -> list[Term]:
        """Omit the terms whose score statistic is far from significant, if the errors are model-based."""
        if self.options.covariance_estimator.is_robust or current.solution.family.has_dispersion:
            return moves
        statistics = self.screen.compute_score_statistics(current, moves)
        equation_count = current.solution.family.equation_count
        return [
            term
            for term in moves
            if term not in statistics
            or compute_chi2_p_value(MAX_ERROR_FACTOR * statistics[term], equation_count * len(term.columns))
            < self.options.entry_alpha
        ]

    def _test_terms(self, submodel: Submodel, terms: list[Term]) -> dict[Term, _SelectionTest]:
        if not terms:
            return {}
        estimate = self._build_estimate(submodel)
        coefficients = estimate_coefficients(estimate)
        p_values, statistics = coefficients.p_value, coefficients.statistic**2
        coefficient_indices = {
            column: index for index, column in enumerate(estimate.coefficient_columns.tolist())
        }
        submodel_terms = {frozenset(term.factors): term for term in estimate.design.predictors}
        has_z_tests = not (estimate.aliased_columns or estimate.classes)
        tests = {}
        for term in terms:
            submodel_term = submodel_terms[frozenset(term.factors)]
            index = coefficient_indices[submodel_term.start]
            if has_z_tests and len(submodel_term.columns) == 1:
                p_value, statistic, df = p_values[index], statistics[index], 1
            else:
                test = compute_joint_test(estimate, None, [submodel_term])
                p_value, statistic, df = test.pvalue, test.statistic, int(test.df)
            if not df:
                p_value, statistic = 1.0, 0.0
            elif np.isnan(p_value):
                p_value, statistic = self._test_likelihood_ratio(estimate, submodel, term, df)
            has_wrong_sign = bool(coefficients.value[index] * self.signs.get(term, np.nan) < 0)
            tests[term] = _SelectionTest(float(p_value), float(statistic), df, has_wrong_sign)
        return tests

    def _test_likelihood_ratio(
        self, estimate: Estimate, submodel: Submodel, term: Term, df: int
    ) -> tuple[float, float]:
        """Return the p-value and statistic of a term that has no Wald test, as under separation."""
        if estimate.is_robust:
            raise DataError(
                f"{term.name} has no Wald test with these standard errors, because it has an infinite "
                "coefficient or more coefficients than clusters. Merge its levels, or pass it in keep=."
            )
        reduced = self.submodels.fit_terms(submodel.terms - {term}, submodel).solution
        test = make_test(estimate, to_chi2_statistic(estimate, submodel.solution.loglik - reduced.loglik), df)
        if np.isnan(test.pvalue):
            raise DataError(f"{term.name} has no p-value to be selected by: {test.reason}.")
        return test.pvalue, test.statistic

    def _build_estimate(self, submodel: Submodel) -> Estimate:
        full_fit, solution = self.submodels.full_fit, submodel.solution
        dataset = self.submodels.build_dataset(submodel.terms) if submodel.is_recoded else full_fit.dataset
        covariance = self.options.covariance_estimator.estimate_covariance(solution, dataset)
        return replace(build_estimate(full_fit.estimate.model, dataset, solution), covariance=covariance)
