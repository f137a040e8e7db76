"""The estimator of a scorecard: screening by information value, then selection by p-value and sign."""

from collections.abc import Iterator
from dataclasses import dataclass

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate, Fit
from logitstat.estimation.registry import ModelInfo
from logitstat.estimation.scorecard_info import ExcludedVariable
from logitstat.formula.design import Design
from logitstat.model_selection.p_value_selection import PValueSelection
from logitstat.scorecard.bin_tables import find_woe_calls, get_variable_names
from logitstat.sources.base import Dataset
from logitstat.utils.formatting import format_p_clause

MIN_INFORMATION_VALUE = 1e-12  # a smaller value is that of a single bin


@dataclass(frozen=True)
class ScorecardSelection(PValueSelection):
    """A weight of evidence falls as the event rate rises, so every coefficient must be negative."""

    min_iv: float = 0.02

    def fit(self, model: ModelInfo, dataset: Dataset) -> Fit:
        threshold = max(self.min_iv, MIN_INFORMATION_VALUE)
        calls = find_woe_calls(dataset.design)
        terms = [(name,) for name, call in calls.items() if call.bins.information_value >= threshold]
        if len(terms) < len(calls):  # in a fold, this can leave only the intercept
            dataset = dataset.rebuild_design(dataset.spec.select_terms(terms))
        return super().fit(model, dataset)


def validate_screening(design: Design, min_iv: float) -> None:
    """Raise DataError unless some candidate passes the screening."""
    variable_names = get_variable_names(design.factors)
    values = {
        variable_names[name]: call.bins.information_value for name, call in find_woe_calls(design).items()
    }
    best = max(values, key=values.__getitem__)
    if values[best] < max(min_iv, MIN_INFORMATION_VALUE):
        raise DataError(
            f"No variable has an information value of at least min_iv={min_iv:g}. The highest is "
            f"{values[best]:.4f}, for {best}. Add variables, or lower min_iv."
        )


def explain_exclusions(candidates: Design, estimate: Estimate, min_iv: float) -> Iterator[ExcludedVariable]:
    """Yield each binned candidate that is not in the final model, with the reason for its last removal."""
    assert estimate.selection is not None
    last_steps = {step.term: step for step in estimate.selection.steps}
    variable_names = get_variable_names(candidates.factors)
    for name, call in find_woe_calls(candidates).items():
        if name in estimate.design.factors:
            continue
        if (step := last_steps.get(name)) is None:
            has_one_bin = call.bins.information_value < MIN_INFORMATION_VALUE
            reason = "Only one bin" if has_one_bin else f"Information value below {min_iv:g}"
        else:
            reason = {
                "aliased": "Collinear with other variables",
                "sign": "Wrong sign, given the other variables",
                "p-value": f"Not significant, given the other variables ({format_p_clause(step.criterion)})",
            }[step.reason]
        yield ExcludedVariable(variable_names[name], reason, call.bins.information_value)
