"""The sandwich covariance of generalized estimating equations."""

from dataclasses import dataclass
from typing import ClassVar

from logitstat.covariance.base import Covariance
from logitstat.covariance.sandwich import build_sandwich_factor, validate_unit_count
from logitstat.solvers.gee import GEESolution
from logitstat.solvers.problem import Solution
from logitstat.sources.base import Dataset


@dataclass(frozen=True)
class EstimatingEquationCovariance:
    """Liang and Zeger's estimator, as in geepack: without a small-sample correction, and with z tests."""

    is_robust: ClassVar[bool] = True

    def estimate_covariance(self, solution: Solution, dataset: Dataset) -> Covariance:
        clusters = dataset.clusters
        assert isinstance(solution, GEESolution) and clusters is not None
        validate_unit_count(clusters.cluster_count, "cluster", solution.rank)
        scores = solution.covariance_factor @ solution.cluster_scores
        factor = build_sandwich_factor(solution, scores @ scores.T, 1.0)
        return Covariance(
            factor, None, "cluster", clusters.format_description(), clusters.cluster_count, clusters.name
        )
