"""Selection of the checks that `diagnose()` runs for each model."""

from collections.abc import Iterator

from logitstat.diagnostics.brant import check_proportional_odds
from logitstat.diagnostics.check_result import CheckResult
from logitstat.diagnostics.collinearity import check_collinearity
from logitstat.diagnostics.goodness_of_fit import check_calibration, check_overdispersion
from logitstat.diagnostics.influence import check_influence
from logitstat.diagnostics.linear_checks import run_linear_checks
from logitstat.diagnostics.linearity import check_linearity
from logitstat.diagnostics.sentinels import check_sentinel_values
from logitstat.diagnostics.sparse_data import check_events_per_parameter, check_separation
from logitstat.estimation.estimate import Fit
from logitstat.sources.memory import MemoryDataset


def run_checks(fit: Fit, dataset: MemoryDataset, time_ordered: bool) -> Iterator[CheckResult]:
    """`time_ordered` is the user's statement that the rows are in time order."""
    estimate = fit.estimate
    design, outcome_kind, is_glm = estimate.design, estimate.design.outcome.kind, estimate.model.is_glm
    if estimate.family.has_dispersion:
        yield from run_linear_checks(fit, dataset, time_ordered)
    else:
        if outcome_kind != "count":
            yield check_events_per_parameter(estimate)
        yield check_separation(estimate)
    yield check_collinearity(estimate)
    if is_glm and not estimate.gee:
        yield check_influence(fit, dataset)
    yield check_linearity(fit, dataset.source)
    if is_glm and outcome_kind in ("binary", "trials"):
        yield check_calibration(estimate, dataset.source)
    if outcome_kind in ("count", "trials"):
        yield check_overdispersion(estimate, dataset.source)
    if outcome_kind == "ordered" and estimate.family.class_count > 2 and design.predictors:
        yield check_proportional_odds(fit)
    yield check_sentinel_values(design, dataset.frame)
