"""The cluster jackknife, CR3 (MacKinnon, Nielsen and Webb 2023), from exact refits without each cluster."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from logitstat.covariance.base import Covariance, to_design_factor
from logitstat.covariance.sandwich import validate_unit_count
from logitstat.errors import DataError
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import InformationFactor
from logitstat.solvers.gee import GEESolution, solve_gee
from logitstat.solvers.maximum_likelihood import DEFAULT_MAX_ITERATIONS, maximize_likelihood
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import IterationError, Objective, ObjectiveValue
from logitstat.solvers.problem import Solution
from logitstat.solvers.recovery import apply_cone
from logitstat.sources.base import Dataset
from logitstat.sources.memory import MemoryDataset, require_in_memory
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.call_context import track_progress
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array

MAX_REFIT_SIZE = 1e10  # rows times clusters; the refits take minutes at this size
# A share of the first Newton decrement. The last step then leaves a relative error near 1e-6.
RELATIVE_TOLERANCE = 1e-8
MIN_TOLERANCE = 1e-20  # a Newton decrement; positive even if the omitted cluster has a score of 0
MAX_DOWNDATED_ITERATIONS = 8  # too few for a diverging estimate to meet the tolerance
MIN_INFORMATION_SHARE = 1e-6  # left in any direction without a cluster; below it, the rank is tested


@dataclass(frozen=True)
class ClusterJackknife:
    """`(G - 1) / G` times the sum of squared deviations from the full-sample estimate, with `G - 1` df."""

    is_robust: ClassVar[bool] = True

    def estimate_covariance(self, solution: Solution, dataset: Dataset) -> Covariance:
        dataset = require_in_memory(dataset, "cov_type='CR3'")
        clusters, source = dataset.clusters, solution.source
        assert clusters is not None and isinstance(source, MemorySource)
        cluster_count = clusters.cluster_count
        validate_unit_count(cluster_count, "cluster", solution.rank)
        if cluster_count * source.row_count > MAX_REFIT_SIZE:
            raise DataError(
                f"cov_type='CR3' refits the model for each cluster, and {cluster_count:,} clusters times "
                f"{source.row_count:,} rows exceeds the limit of {MAX_REFIT_SIZE:.0e}. Use "
                "cov_type='cluster', which is accurate with many clusters."
            )
        codes = source.block.clusters
        cluster_rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        is_additive = not isinstance(solution, GEESolution) and solution.family.predictor_bounds is None
        full_value = solution.evaluate_objective(solution.point, True) if is_additive else None
        deviations = []
        for rows in track_progress(cluster_rows, "clusters"):
            point = None if full_value is None else _downdate_estimate(solution, full_value, rows)
            params = (
                _refit_without_rows(solution, dataset, rows) if point is None else solution.embed_free(point)
            )
            deviations.append(params - solution.params)
        factor = np.linalg.qr(np.array(deviations), mode="r") * np.sqrt((cluster_count - 1) / cluster_count)
        description = f"jackknife (CR3), {clusters.format_description()}"
        return Covariance(
            to_design_factor(solution, factor),
            cluster_count - 1.0,
            "CR3",
            description,
            cluster_count,
            clusters.name,
        )


def _select_rows(source: object, rows: Array) -> MemorySource:
    """`rows` is ascending, so matched groups stay sorted."""
    assert isinstance(source, MemorySource)
    block: Block = source.block.take_rows(rows)
    return MemorySource(block, None if source.order is None else np.arange(len(block)))


def _downdate_estimate(solution: Solution, full_value: ObjectiveValue, rows: Array) -> Array | None:
    """Maximize the full log-likelihood less that of `rows`. Return None unless that converges quickly."""
    omitted = replace(solution, source=_select_rows(solution.source, rows))

    def subtract_omitted(full: ObjectiveValue, point: Array) -> ObjectiveValue:
        omitted_value = omitted.evaluate_objective(point, full.information is not None)
        information = None if full.information is None else full.information - omitted_value.information
        return ObjectiveValue(full.value - omitted_value.value, full.score - omitted_value.score, information)

    initial = subtract_omitted(full_value, solution.point)
    assert initial.information is not None and full_value.information is not None
    factor = InformationFactor(initial.information)
    inflation = np.vdot(factor.covariance_factor, full_value.information @ factor.covariance_factor)
    if factor.is_damped or inflation > 1 / MIN_INFORMATION_SHARE:
        return None
    step = factor.solve_system(initial.score)
    if solution.family.is_quadratic:
        return solution.point + step
    objective = Objective(
        lambda point, needs_information: subtract_omitted(
            solution.evaluate_objective(point, needs_information), point
        ),
        max(RELATIVE_TOLERANCE * (step @ initial.score), MIN_TOLERANCE),
        needs_final_information=False,
    )
    with suppress(IterationError):
        return maximize_objective(
            objective, solution.point, MAX_DOWNDATED_ITERATIONS, initial_value=initial
        ).point
    return None


def _refit_without_rows(solution: Solution, dataset: MemoryDataset, rows: Array) -> Array:
    """Return working parameters. Raise DataError if a coefficient is finite only with `rows`."""
    kept_rows = np.delete(np.arange(solution.source.row_count), rows)
    problem = replace(solution.problem, source=_select_rows(solution.problem.source, kept_rows))
    refit = maximize_likelihood(problem, solution.basis.kept_columns)
    becomes_undefined = _find_undefined_params(refit) & ~_find_undefined_params(solution)
    if becomes_undefined.any():
        order, names = dataset.source.order, dataset.design.names
        columns = np.unique(np.flatnonzero(becomes_undefined) % len(names))
        raise DataError(
            f"cov_type='CR3' is undefined: without the cluster at index "
            f"{format_list(dataset.frame.index[rows if order is None else order[rows]], 3)}, "
            f"{format_list((names[column] for column in columns), quote=False)} has no finite estimate. "
            "Merge the levels that depend on one cluster, or use cov_type='cluster'."
        )
    if isinstance(solution, GEESolution):
        refit = solve_gee(
            refit, solution.times[kept_rows], solution.equations.correlation, DEFAULT_MAX_ITERATIONS
        )
    params = solution.to_working(refit.to_design(refit.params))
    if solution.cone is None:
        return params
    return apply_cone(replace(solution, params=params), solution.cone).params


def _find_undefined_params(solution: Solution) -> Array:
    """Return a mask of the design parameters that are aliased or separated."""
    is_undefined = np.ones(len(solution.params), dtype=bool)
    is_undefined[solution.kept_indices] = False
    if solution.cone is None:
        return is_undefined
    return is_undefined | solution.to_design_directions(solution.cone.space).any(axis=0)
