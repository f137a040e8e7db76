"""The design-based covariance of a model's parameters."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from logitstat.covariance.base import Covariance, SurveyInfo, to_design_factor
from logitstat.covariance.replicate import estimate_replicate_factor
from logitstat.covariance.sandwich import (
    compute_scores,
    count_observations,
    factorize_semidefinite,
    validate_unit_count,
)
from logitstat.covariance.survey_totals import (
    compute_linearized_covariance,
)
from logitstat.solvers.problem import Solution
from logitstat.sources.base import Dataset
from logitstat.sources.survey_layout import ReplicateLayout, StratifiedLayout, SurveyLayout
from logitstat.utils.formatting import format_count

REPLICATE_METHOD_TITLES = frozendict(
    brr="balanced repeated replication",
    fay="Fay's balanced repeated replication",
    jk1="jackknife",
    jkn="stratified jackknife",
    bootstrap="bootstrap",
    sdr="successive difference replication",
)


@dataclass(frozen=True)
class SurveyCovariance:
    """Linearization or replication, as in R's `survey::svyglm`."""

    is_robust: ClassVar[bool] = True

    def estimate_covariance(self, solution: Solution, dataset: Dataset) -> Covariance:
        layout = get_survey_layout(dataset)
        if isinstance(layout, ReplicateLayout):
            replicate_count = len(layout.names)
            method = (
                f"{REPLICATE_METHOD_TITLES[layout.method]} ({format_count(replicate_count, 'replicate')})"
            )
            # The factor keeps one row for each replicate, which `AverageCovariance` relies on.
            return Covariance(
                estimate_replicate_factor(solution, layout),
                layout.df,
                "survey",
                _format_description(method, layout.df),
                survey=SurveyInfo(
                    replicate_count, replicate_count=replicate_count, replicate_method=layout.method
                ),
            )
        bread, clusters = solution.covariance_factor, layout.clusters
        meat = compute_linearized_covariance(
            layout, solution.source, partial(compute_scores, solution), bread
        )
        return Covariance(
            to_design_factor(solution, factorize_semidefinite(meat) @ bread),
            layout.df,
            "cluster" if clusters and not dataset.survey else "survey",
            _format_description(_format_layout(layout), layout.df),
            clusters.cluster_count if clusters else 0,
            clusters.name if clusters else "",
            survey=SurveyInfo(_compute_max_rank(layout), len(layout.unit_counts)),
        )


def get_survey_layout(dataset: Dataset) -> SurveyLayout:
    """Return the dataset's layout. `sampling_weights=` is one stratum, with the dataset's clusters."""
    clusters = dataset.clusters
    rank = len(dataset.design.names)
    if clusters is None:
        validate_unit_count(observation_count := count_observations(dataset), "observation", rank)
    else:
        validate_unit_count(clusters.cluster_count, "cluster", rank)
    if dataset.survey is not None:
        return dataset.survey
    if clusters is not None:
        unit_count = float(clusters.input_cluster_count)
    else:
        unit_count = observation_count if "groups" in dataset.design.roles else dataset.sample.input_nobs
    cell_strata = np.zeros(clusters.cluster_count if clusters else 1, dtype=np.intp)
    return StratifiedLayout(
        cell_strata,
        np.array([unit_count]),
        np.array([unit_count / (unit_count - 1)]),
        unit_count - 1,
        clusters,
    )


def _compute_max_rank(layout: StratifiedLayout) -> float:
    """Return the number of independent deviations of PSU totals from their stratum means."""
    counts = np.maximum(layout.unit_counts - 1, 1)
    if layout.clusters is not None:
        counts = np.minimum(counts, np.bincount(layout.cell_strata))
    return float(counts[layout.scales > 0].sum())


def _format_layout(layout: StratifiedLayout) -> str:
    stratum_count, clusters = len(layout.unit_counts), layout.clusters
    parts = [f"{stratum_count:,} strata"] if stratum_count > 1 else []
    if clusters is not None:
        parts += [
            format_count(clusters.input_cluster_count, "PSU") if parts else clusters.format_description()
        ]
    return ", ".join(parts + ["finite population correction"] * layout.has_population_size)


def _format_description(method: str, df: float) -> str:
    return ", ".join(filter(None, ["design-based", method, f"{df:,.10g} df"]))
