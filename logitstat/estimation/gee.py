"""The GEE estimator."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logitstat.errors import DataError
from logitstat.estimation.estimate import Fit
from logitstat.estimation.estimators import build_estimate
from logitstat.estimation.independent_fit import fit_independent_rows, reject_sampling_weights
from logitstat.estimation.metadata import GEEInfo
from logitstat.estimation.registry import ModelInfo
from logitstat.solvers.gee import GEESolution, solve_gee
from logitstat.solvers.maximum_likelihood import DEFAULT_MAX_ITERATIONS
from logitstat.solvers.working_correlation import (
    MAX_UNSTRUCTURED_TIME_COUNT,
    WORKING_CORRELATIONS,
    Unstructured,
    WorkingCorrelation,
)
from logitstat.sources.base import Dataset
from logitstat.sources.memory import MemoryDataset, require_in_memory
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array

TASK = "GEE"
MAX_MATRIX_SIZE = 100  # rows of the working correlation that a result reports
MAX_PAIR_COUNT = 2e9  # pairs of rows in the same cluster; each iteration takes seconds at this size


@dataclass(frozen=True)
class GeneralizedEstimatingEquations:
    """The ranks of the times are the dataset's row labels "time". `time_labels` names them."""

    correlation: str = "exchangeable"
    time_labels: tuple[Any, ...] = ()
    max_iterations: int = DEFAULT_MAX_ITERATIONS

    def fit(self, model: ModelInfo, dataset: Dataset) -> Fit:
        model.require_support("method='gee'", lambda model: model.is_glm and not model.family.has_dispersion)
        reject_sampling_weights(dataset, TASK, "method='gee' and its options")
        dataset, correlation = require_in_memory(dataset, TASK), WORKING_CORRELATIONS[self.correlation]
        if dataset.clusters is None or dataset.clusters.second is not None:
            raise DataError("method='gee' requires one cluster column, as in Logit(..., clusters='patient').")
        times = _get_times(dataset, correlation)
        independent = fit_independent_rows(model, dataset, TASK)
        solution = solve_gee(independent, times, correlation, self.max_iterations)
        max_size = max(panel.sizes.max() for panel in solution.equations.panels)
        labels = self.time_labels or range(1, int(max_size) + 1)
        info = GEEInfo(
            correlation.name,
            solution.moments.correlations,
            tuple(labels[:MAX_MATRIX_SIZE]),
            solution.moments.dispersion,
            _compute_qic(solution),
        )
        estimate = replace(build_estimate(model, dataset, solution, np.nan), loglik=np.nan, gee=info)
        return Fit(estimate, dataset, solution, self)


def _get_times(dataset: MemoryDataset, correlation: WorkingCorrelation) -> Array:
    block = dataset.source.block
    if not correlation.requires_time:
        return np.zeros(len(block), dtype=np.intp)
    if "time" not in dataset.row_labels:
        raise DataError(
            f"correlation={correlation.name!r} requires the time of each row, as in time='visit'. The order "
            "of the rows is never used."
        )
    times = dataset.row_labels["time"].astype(np.intp)
    time_count = int(times.max()) + 1
    keys = block.clusters.astype(np.intp) * time_count + times
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    is_repeated = counts[inverse] * (1 if block.frequency_weights is None else block.frequency_weights) > 1
    if is_repeated.any():
        raise DataError(
            f"correlation={correlation.name!r} allows one observation for each cluster and time, but time= "
            f"repeats within a cluster at index {format_list(dataset.frame.index[is_repeated], 4)}. Check "
            "clusters= and time=, or use correlation='exchangeable'."
        )
    if isinstance(correlation, Unstructured) and time_count > MAX_UNSTRUCTURED_TIME_COUNT:
        raise DataError(
            f"time= has {time_count:,} distinct values, and the limit for correlation='unstructured' is "
            f"{MAX_UNSTRUCTURED_TIME_COUNT}. Pass the visit number, or use correlation='ar1'."
        )
    if (pair_count := (np.bincount(block.clusters) ** 2.0).sum() / 2) > MAX_PAIR_COUNT:
        raise DataError(
            f"The clusters have {pair_count:.2g} pairs of rows, and the limit for "
            f"correlation={correlation.name!r} is {MAX_PAIR_COUNT:.2g}. Use correlation='exchangeable' or "
            "'independence'."
        )
    return times


def _compute_qic(solution: GEESolution) -> float:
    """Return Pan's (2001) criterion as geepack does, with the information of the independence fit."""
    equations, independent = solution.equations, solution.equations.independent
    uncorrelated = replace(equations, correlation=WORKING_CORRELATIONS["independence"])
    information = uncorrelated.evaluate_equations(independent.point, True).information
    bread = solution.covariance_factor
    influences = (bread.T @ (bread @ solution.cluster_scores))[solution.free_indices]
    return float(2 * (np.vdot(influences, information @ influences) - solution.loglik))
