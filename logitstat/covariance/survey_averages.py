"""The design-based covariance of averages over a model's training rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitstat.covariance.base import Covariance
from logitstat.covariance.sandwich import (
    compute_scores,
)
from logitstat.covariance.survey import get_survey_layout
from logitstat.covariance.survey_totals import (
    compute_replicate_deviations,
    compute_row_total_covariance,
)
from logitstat.families.base import RowDerivatives
from logitstat.solvers.problem import Solution
from logitstat.sources.base import Dataset
from logitstat.sources.memory_source import MemorySource
from logitstat.sources.survey_layout import ReplicateLayout, SurveyLayout
from logitstat.utils.typing import Array


@dataclass(frozen=True)
class AverageCovariance:
    """The covariance of weighted averages, with the sampling variance of the covariates.

    It linearizes an average in both the parameters and the rows (Graubard and Korn 1999), as Stata's
    `margins, vce(unconditional)` does.
    """

    solution: Solution
    dataset: Dataset
    covariance: Covariance

    @cached_property
    def _layout(self) -> SurveyLayout:
        return get_survey_layout(self.dataset)

    @cached_property
    def _scores(self) -> RowDerivatives:
        return compute_scores(self.solution, self._source.block)

    @property
    def _source(self) -> MemorySource:
        assert isinstance(self.solution.source, MemorySource)
        return self.solution.source

    def compute_factor(self, gradient: Array, row_terms: Array, row_indices: Array | None) -> Array:
        """Return a covariance factor, `(factor_count, average_count)`.

        `gradient` is `(average_count, parameter_count)`. `row_terms` is each row's weighted deviation from
        the average over the total weight, for the training rows at `row_indices`, or for all if None.
        Under linearization the variances are unconditional, and the correlations are conditional on the
        covariates, since a factor shared by all averages would need a row for each PSU.
        """
        solution, block, terms = self.solution, self._source.block, row_terms
        if row_indices is not None:
            terms = np.zeros((len(row_terms), len(block)))
            terms[:, row_indices] = row_terms
        factor = self.covariance.factor @ gradient.T
        if isinstance(self._layout, ReplicateLayout):
            return factor + compute_replicate_deviations(self._layout, terms)
        bread = solution.covariance_factor
        directions = gradient @ solution.to_design(bread).T @ bread
        influence = terms + self._scores.compute_directional_derivatives(block, directions)
        variances = compute_row_total_covariance(self._layout, block, influence).diagonal().clip(0)
        conditional_variances = np.vecdot(factor, factor, axis=0)
        return factor * np.sqrt(variances / np.where(conditional_variances, conditional_variances, 1.0))
