"""FitProcedure: every step between a dataset and a Fit, as a value that can be applied again."""

from dataclasses import dataclass, field, replace

from logitstat.covariance.base import CovarianceEstimator, ModelBasedCovariance
from logitstat.errors import CollinearityWarning, SeparationWarning
from logitstat.estimation.estimate import Estimate, Estimator, Fit
from logitstat.estimation.notes import build_aliasing_note, build_fit_notes
from logitstat.estimation.registry import ModelInfo
from logitstat.estimation.separation_note import build_separation_note
from logitstat.solvers.problem import Solution
from logitstat.sources.base import Dataset
from logitstat.utils.call_stack import warn_at_caller


@dataclass(frozen=True)
class FitProcedure:
    """The dataset carries the formula, so its transforms are learned again with each dataset."""

    model: ModelInfo
    estimator: Estimator
    covariance_estimator: CovarianceEstimator = field(default_factory=ModelBasedCovariance)

    def fit(self, dataset: Dataset, *, should_warn: bool = True) -> Fit:
        fit = self.estimator.fit(self.model, dataset)
        estimate, solution = fit.estimate, fit.solution
        if estimate.has_covariance:
            estimate = replace(
                estimate, covariance=self.covariance_estimator.estimate_covariance(solution, fit.dataset)
            )
        elif clusters := dataset.clusters:  # the intervals of an evaluation on new data still use them
            covariance = replace(
                estimate.covariance, cluster_count=clusters.cluster_count, cluster_name=clusters.name
            )
            estimate = replace(estimate, covariance=covariance)
        notes = (*report_degeneracy(estimate, solution, should_warn), *build_fit_notes(estimate, solution))
        return replace(
            fit, estimate=replace(estimate, notes=notes), covariance_estimator=self.covariance_estimator
        )


def report_degeneracy(estimate: Estimate, solution: Solution, should_warn: bool) -> list[str]:
    """Return the notes on aliasing and separation. If `should_warn`, also issue them as warnings."""
    warnings = {
        CollinearityWarning: build_aliasing_note(estimate, solution),
        SeparationWarning: build_separation_note(estimate, solution),
    }
    for category, message in warnings.items():
        if message and should_warn:
            warn_at_caller(message, category)
    return list(filter(None, warnings.values()))


def refit_model(fit: Fit, dataset: Dataset) -> Fit:
    """Fit another dataset with the same model, estimator and covariance estimator, without warnings."""
    return FitProcedure(fit.estimate.model, fit.estimator, fit.covariance_estimator).fit(
        dataset, should_warn=False
    )
