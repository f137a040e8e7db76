"""Two-way clustered covariance (Cameron, Gelbach and Miller 2011)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from logitstat.covariance.base import Covariance
from logitstat.covariance.sandwich import (
    build_sandwich_factor,
    count_observations,
    sum_cluster_products,
    validate_unit_count,
)
from logitstat.solvers.problem import Solution
from logitstat.sources.base import Dataset
from logitstat.sources.memory import require_in_memory
from logitstat.utils.typing import Array

NEGATIVE_EIGENVALUE_SHARE = 1e-9  # of the largest eigenvalue; a smaller negative one is rounding error


@dataclass(frozen=True)
class TwoWayClusteredCovariance:
    """The sum of the two one-way covariances, less that of their intersections, each with its own correction.

    Negative eigenvalues are set to 0 after whitening by the information, so units do not matter.
    """

    is_robust: ClassVar[bool] = True

    def estimate_covariance(self, solution: Solution, dataset: Dataset) -> Covariance:
        dataset = require_in_memory(dataset, "Two-way clustering")
        clusters, order = dataset.clusters, dataset.source.order
        observation_count = count_observations(dataset)
        assert clusters is not None
        cluster_count, residual_df = clusters.cluster_count, observation_count - solution.rank
        validate_unit_count(cluster_count, "cluster", solution.rank, residual_df <= 0)

        def compute_meat(codes: Array) -> Array:
            codes, code_count = codes if order is None else codes[order], int(codes.max()) + 1
            source = solution.source.map_blocks(lambda block: replace(block, clusters=codes))
            products = sum_cluster_products(replace(solution, source=source), code_count)
            return products * code_count / (code_count - 1)

        first_codes, second_codes = dataset.row_labels["clusters"], dataset.row_labels["second clusters"]
        intersections = pd.factorize(second_codes.astype(np.intp) * cluster_count + first_codes)[0]
        meat = compute_meat(first_codes) + compute_meat(second_codes) - compute_meat(intersections)
        eigenvalues, description = np.linalg.eigvalsh(meat), clusters.format_description()
        if eigenvalues.min(initial=0) < -NEGATIVE_EIGENVALUE_SHARE * eigenvalues.max(initial=0):
            description += ", with negative eigenvalues set to 0"
        factor = build_sandwich_factor(solution, meat, (observation_count - 1) / residual_df)
        return Covariance(factor, cluster_count - 1.0, "cluster", description, cluster_count, clusters.name)
