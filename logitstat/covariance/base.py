"""The covariance estimator interface, and the model-based estimator."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from logitstat.solvers.problem import Solution
from logitstat.sources.base import Dataset
from logitstat.utils.typing import Array


@dataclass(frozen=True)
class SurveyInfo:
    """A design-based covariance. `max_rank` bounds its rank. Strata count if they have an analyzed row."""

    max_rank: float
    stratum_count: int = 0
    replicate_count: int = 0
    replicate_method: str = ""


@dataclass(frozen=True)
class Covariance:
    """The covariance of the parameters, in the design's coordinates.

    Attributes
    ----------
    factor : (factor_count, parameter_count)
        The covariance matrix is `factor.T @ factor`.
    df
        Degrees of freedom of t and F tests, or None for z and chi-squared tests.
    cov_type
        The value that `Results.cov_type` reports.
    description
        The method, for table headings. Empty for the model-based covariance.
    cluster_count
        The number of clusters with an analyzed row, or 0 without clusters.
    cluster_name
        The cluster column, if it has a name.
    survey
        Set if the covariance is design-based. Joint tests are then adjusted Wald tests.
    """

    factor: Array
    df: float | None = None
    cov_type: str = "nonrobust"
    description: str = ""
    cluster_count: int = 0
    cluster_name: str = ""
    survey: SurveyInfo | None = None

    @property
    def is_robust(self) -> bool:
        return bool(self.description)


class CovarianceEstimator(Protocol):
    is_robust: ClassVar[bool]

    def estimate_covariance(self, solution: Solution, dataset: Dataset) -> Covariance: ...


@dataclass(frozen=True)
class ModelBasedCovariance:
    """The inverse information, scaled by the family's dispersion."""

    is_robust: ClassVar[bool] = False

    def estimate_covariance(self, solution: Solution, dataset: Dataset) -> Covariance:
        residual_df = float(dataset.sample.nobs - solution.rank)
        dispersion = solution.family.estimate_dispersion(solution.loglik, residual_df)
        factor = to_design_factor(solution, solution.covariance_factor * np.sqrt(dispersion))
        return Covariance(factor, residual_df if solution.family.has_dispersion else None)


def to_design_factor(solution: Solution, factor: Array) -> Array:
    # A loaded model's factor is contiguous. The same layout gives the same rounding.
    return np.ascontiguousarray(solution.to_design(factor))
