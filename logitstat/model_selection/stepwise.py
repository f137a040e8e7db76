"""Stepwise selection of whole terms on fixed rows, respecting marginality, as in R's `step`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimator, Fit
from logitstat.estimation.estimators import MaximumLikelihood
from logitstat.estimation.metadata import SelectionInfo, SelectionStep
from logitstat.estimation.registry import ModelInfo
from logitstat.formula.contrasts import Term
from logitstat.formula.design import Design
from logitstat.model_selection.screening import MoveScreen
from logitstat.model_selection.submodels import Submodel, Submodels, TermSet
from logitstat.sources.base import Dataset
from logitstat.utils.validation import validate_choice

MIN_IMPROVEMENT = 1e-7  # of the criterion, as in R's step


@dataclass(frozen=True)
class Stepwise:
    """Select terms by maximum likelihood, then fit them with `final_estimator`."""

    criterion: str
    direction: str
    keep: tuple[str, ...]
    final_estimator: Estimator = field(default_factory=MaximumLikelihood)

    def fit(self, model: ModelInfo, dataset: Dataset) -> Fit:
        design = dataset.design
        validate_choice("direction=", self.direction, ["both", "backward", "forward"])
        if "sampling_weights" in design.roles:
            raise DataError(
                "AIC and BIC are undefined with sampling weights. Use select('p_value'), or anova()."
            )
        required_terms = find_required_terms(design, self.keep)
        rank_penalty = 2.0 if self.criterion == "aic" else float(np.log(dataset.sample.nobs))
        submodels = Submodels(MaximumLikelihood().fit(model, dataset), rank_penalty)
        screen = MoveScreen(submodels)

        initial_terms = required_terms if self.direction == "forward" else frozenset(design.predictors)
        current = submodels.fit_terms(initial_terms)
        steps = [SelectionStep("start", "", 0, current.criterion)]
        while True:
            moves = list(generate_moves(design, current.terms, required_terms, self.direction))
            if (best := _find_best_neighbor(submodels, screen, current, moves)) is None:
                break
            (term,) = best.terms ^ current.terms
            action = "add" if term in best.terms else "drop"
            df = abs(best.solution.rank - current.solution.rank)
            steps.append(SelectionStep(action, term.name, df, best.criterion))
            current = best
        if not submodels.intercept_terms and not current.terms:
            raise DataError(
                f"No term lowers the {self.criterion.upper()} of the empty model, which has no intercept."
            )

        fit = self.final_estimator.fit(model, submodels.build_dataset(current.terms))
        selection = SelectionInfo(self.criterion, tuple(steps))
        return replace(fit, estimate=replace(fit.estimate, selection=selection))


def _is_margin(margin: Term, term: Term) -> bool:
    return len(margin.factors) < len(term.factors) and set(margin.factors) < set(term.factors)


def find_required_terms(design: Design, names: Sequence[str]) -> TermSet:
    """Return the terms that `keep=` names, and their margins."""
    terms = {term.name: term for term in design.predictors}
    for name in names:
        validate_choice("term", name, terms)
    return frozenset(
        term
        for term in terms.values()
        if any(name == term.name or _is_margin(term, terms[name]) for name in names)
    )


def generate_moves(design: Design, terms: TermSet, required_terms: TermSet, direction: str) -> Iterator[Term]:
    """Yield the terms that can be removed, then those that can be added."""
    interactions = [term for term in terms if len(term.factors) > 1]
    excluded = [term for term in design.predictors if term not in terms]
    if direction != "forward" and (len(terms) > 1 or design.intercept_index is not None):
        optional = (term for term in design.predictors if term in terms and term not in required_terms)
        yield from (term for term in optional if not any(_is_margin(term, other) for other in interactions))
    if direction != "backward":
        yield from (
            term
            for term in excluded
            if len(term.factors) == 1 or not any(_is_margin(other, term) for other in excluded)
        )


def _find_best_neighbor(
    submodels: Submodels, screen: MoveScreen, current: Submodel, moves: list[Term]
) -> Submodel | None:
    """Return the neighbor with the lowest criterion, or None if no move improves on `current`.

    Moves are refitted in the order of their predicted criteria, until no prediction is below the best.
    The predictions are not bounds, so None is returned only after refitting every move.
    """
    predictions = screen.predict_criteria(current, moves)
    best, best_index, best_criterion = None, -1, current.criterion - MIN_IMPROVEMENT
    # As in R, aliased terms are removed first, starting from the last. Their predictions are all -inf.
    for index in sorted(range(len(moves)), key=lambda index: (predictions[index], -index)):
        if best is not None and predictions[index] > best_criterion:
            break
        neighbor = submodels.fit_terms(current.terms ^ {moves[index]}, current)
        screen.record_refit(current, moves[index], neighbor)
        if moves[index] in current.terms and neighbor.solution.rank == current.solution.rank:
            return neighbor
        if (neighbor.criterion, index) < (best_criterion, best_index):
            best, best_index, best_criterion = neighbor, index, neighbor.criterion
    return best
