"""The covariance estimator that `cov_type=`, the weights and the clusters select."""

from collections.abc import Mapping
from typing import Literal, get_args

from logitstat.covariance.base import CovarianceEstimator, ModelBasedCovariance
from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimator
from logitstat.estimation.estimators import Firth
from logitstat.estimation.registry import ModelInfo
from logitstat.sources.base import Dataset, get_weight_keyword
from logitstat.utils.typing import ColumnArgument
from logitstat.utils.validation import validate_choice
lazy from logitstat.covariance.gee import EstimatingEquationCovariance
lazy from logitstat.covariance.jackknife import ClusterJackknife
lazy from logitstat.covariance.sandwich import (
    LEVERAGE_POWERS,
    ClusteredCovariance,
    HeteroskedasticCovariance,
)
lazy from logitstat.covariance.survey import SurveyCovariance
lazy from logitstat.covariance.two_way import TwoWayClusteredCovariance
lazy from logitstat.estimation.gee import GeneralizedEstimatingEquations
lazy from logitstat.sources.survey_layout import ReplicateLayout

type CovarianceType = Literal["nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "CR3"]


def get_cluster_argument(
    cov_type: CovarianceType | None, cov_kwds: Mapping[str, ColumnArgument] | None
) -> ColumnArgument | None:
    """Validate `cov_type` and `cov_kwds`, and return the clusters that `cov_kwds` gives."""
    if cov_type is not None:
        validate_choice("cov_type=", cov_type, get_args(CovarianceType.__value__))
    if not isinstance(cov_kwds, Mapping | None):
        raise DataError("cov_kwds must be a dict, as in cov_kwds={'groups': 'clinic'}.")
    for key in cov_kwds or ():
        validate_choice("key of cov_kwds", key, ["groups"])
    clusters = (cov_kwds or {}).get("groups")
    if clusters is not None and cov_type not in ("cluster", "CR3"):
        raise DataError("Clustered errors require both cov_type='cluster' and cov_kwds={'groups': 'column'}.")
    return clusters


def build_covariance_estimator(
    model: ModelInfo, estimator: Estimator, dataset: Dataset, cov_type: CovarianceType | None
) -> CovarianceEstimator:
    covariance_estimator: CovarianceEstimator
    if "sampling_weights" in dataset.design.roles:  # mixed models and GEE reject the weights when they fit
        _validate_design_based_options(dataset, cov_type)
        covariance_estimator = SurveyCovariance()
    elif model.has_random_effects:
        if dataset.clusters is not None or cov_type not in (None, "nonrobust"):
            raise DataError(
                "The random terms already model the clustering, so a mixed model takes no clusters= or "
                "robust cov_type=. Remove those, or replace the random terms with clusters=."
            )
        covariance_estimator = ModelBasedCovariance()
    elif isinstance(estimator, GeneralizedEstimatingEquations) and cov_type != "CR3":
        validate_choice("cov_type= with method='gee'", cov_type, [None, "cluster", "CR3", "nonrobust"])
        is_model_based = cov_type == "nonrobust"
        covariance_estimator = ModelBasedCovariance() if is_model_based else EstimatingEquationCovariance()
    else:
        covariance_estimator = _select_covariance_estimator(model, dataset, cov_type)
    if isinstance(estimator, Firth) and model.supports_firth and covariance_estimator.is_robust:
        raise DataError(
            "method='firth' uses likelihood-based inference, so it takes no survey design, sampling weights, "
            "clusters or robust errors. Remove them, or use method='irls'."
        )
    return covariance_estimator


def _validate_design_based_options(dataset: Dataset, cov_type: CovarianceType | None) -> None:
    clusters, keyword = dataset.clusters, get_weight_keyword(dataset)
    if clusters is not None and clusters.second is not None:
        raise DataError("Design-based standard errors for sampling weights take one cluster column, not two.")
    if cov_type in ("nonrobust", *LEVERAGE_POWERS, "CR3") or (cov_type == "cluster" and clusters is None):
        owner = "the model" if dataset.survey is None else "the SurveyDesign"
        has_replicates = isinstance(dataset.survey, ReplicateLayout)
        advice = "" if clusters or has_replicates else f" For clustered rows, pass clusters= to {owner}."
        raise DataError(
            f"{keyword} always gives design-based standard errors, so cov_type={cov_type!r} does not apply. "
            f"Omit cov_type=.{advice}"
        )


def _select_covariance_estimator(
    model: ModelInfo, dataset: Dataset, cov_type: str | None
) -> CovarianceEstimator:
    if cov_type == "cluster" and dataset.clusters is None:
        raise DataError(
            "Clustered errors require both cov_type='cluster' and cov_kwds={'groups': 'column'}, "
            "or clusters='column' in the model."
        )
    is_two_way = dataset.clusters is not None and dataset.clusters.second is not None
    if cov_type == "CR3" and (dataset.clusters is None or is_two_way):
        raise DataError("cov_type='CR3' requires one cluster column, as in Logit(..., clusters='clinic').")
    cov_type = cov_type or (model.default_cov_type if dataset.clusters is None else "cluster")
    if cov_type in LEVERAGE_POWERS:
        if LEVERAGE_POWERS[cov_type]:
            model.require_support(f"cov_type={cov_type!r}", lambda model: model.is_glm)
        return HeteroskedasticCovariance(cov_type)
    if cov_type == "cluster":
        return TwoWayClusteredCovariance() if is_two_way else ClusteredCovariance()
    return ClusterJackknife() if cov_type == "CR3" else ModelBasedCovariance()
