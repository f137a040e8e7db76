"""Variances of sums and rates by linearization, for rows that are clustered, weighted or from a survey."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from logitstat.covariance.survey_totals import compute_row_total_covariance
from logitstat.linalg.block import Block
from logitstat.metrics.classification import divide_counts
from logitstat.sources.memory import MemoryDataset
from logitstat.sources.survey_layout import SurveyLayout
from logitstat.utils.typing import Array


class GroupRates(NamedTuple):
    """Each field is `(group_count,)`.

    A simple random sample of `effective_sizes` rows estimates each rate equally precisely (Kish, 1965).
    """

    totals: Array
    rates: Array
    effective_sizes: Array


@dataclass(frozen=True)
class SurveyRows:
    """Rows of a dataset that has a survey design. A row of the dataset can be omitted, or occur repeatedly.

    Attributes
    ----------
    cell_codes, frequency_weights : (dataset_row_count,), optional
    row_indices : (row_count,)
        Each row's index in the dataset.
    """

    layout: SurveyLayout
    cell_codes: Array | None
    frequency_weights: Array | None
    dataset_row_count: int
    row_indices: Array

    @classmethod
    def from_dataset(cls, dataset: MemoryDataset) -> SurveyRows | None:
        """Return all rows, or None if the dataset has no survey design."""
        if dataset.survey is None:
            return None
        labels, source, frequency_weights = dataset.row_labels, dataset.source, None
        if source.block.frequency_weights is not None:
            frequency_weights = source.map_rows(attrgetter("frequency_weights"))
        cell_codes = labels.get("strata" if dataset.clusters is None else "clusters")
        return cls(
            dataset.survey, cell_codes, frequency_weights, source.row_count, np.arange(source.row_count)
        )

    def take_rows(self, rows: Array | slice) -> SurveyRows:
        return replace(self, row_indices=self.row_indices[rows])

    def compute_sum_covariance(self, weighted_residuals: Array) -> Array:
        """Return the covariance of the sums of `weighted_residuals`, `(sum_count, row_count)`."""
        sums = [
            np.bincount(self.row_indices, values, self.dataset_row_count) for values in weighted_residuals
        ]
        block = Block((), frequency_weights=self.frequency_weights, clusters=self.cell_codes)
        return compute_row_total_covariance(self.layout, block, np.array(sums))


@dataclass(frozen=True)
class SamplingUnits:
    """How rows were sampled. Each array is `(row_count,)`.

    Attributes
    ----------
    weights
        Frequency weights, times any sampling weights.
    clusters
        Consecutive codes. Without them, each observation is a unit.
    frequencies
        Under sampling weights, the number of observations in each row. Otherwise None.
    survey
        The strata, PSUs or replicates, which take precedence over `clusters`.
    """

    weights: Array
    clusters: Array | None = None
    frequencies: Array | None = None
    survey: SurveyRows | None = None

    def take_rows(self, rows: Array) -> SamplingUnits:
        clusters, frequencies = (
            None if values is None else values[rows] for values in (self.clusters, self.frequencies)
        )
        return SamplingUnits(
            self.weights[rows], clusters, frequencies, self.survey and self.survey.take_rows(rows)
        )

    def count_units(self, mask: Array) -> float:
        """Return the number of clusters, or else of observations, in the rows that `mask` selects."""
        if self.clusters is not None:
            return len(np.unique(self.clusters[mask]))
        return float((self.weights if self.frequencies is None else self.frequencies) @ mask)

    def compute_sum_covariance(self, residuals: Array) -> Array:
        """Return the covariance of the weighted sums of centered `residuals`, `(sum_count, row_count)`."""
        sums = residuals * self.weights
        if self.survey is not None:
            return self.survey.compute_sum_covariance(sums)
        if self.clusters is None:
            counts = self.weights if self.frequencies is None else self.frequencies
            products, unit_count = sums / counts @ sums.T, counts.sum()
        else:
            sums = np.array([np.bincount(self.clusters, values) for values in sums])
            products, unit_count = sums @ sums.T, sums.shape[1]
        return products * (unit_count / (unit_count - 1) if unit_count > 1 else np.nan)

    def estimate_mean(self, values: Array) -> tuple[float, float]:
        """Return the weighted mean and its standard error."""
        mean = float(np.average(values, weights=self.weights))
        variance = self.compute_sum_covariance((values - mean)[None]).item()
        return mean, float(np.sqrt(np.maximum(variance, 0)) / self.weights.sum())

    def estimate_rates(self, y: Array, group_indices: Array, group_count: int) -> GroupRates:
        """Return the mean of 0/1 values in each group.

        Where its variance cannot be estimated, a group's effective size is its number of units. Clustering
        never increases a size, and under a survey design a size is at most the number of observations (Korn
        and Graubard 1998).
        """
        totals = np.bincount(group_indices, self.weights, group_count)
        rates = divide_counts(np.bincount(group_indices, self.weights * y, group_count), totals)
        residuals, sizes = self.weights * (y - rates[group_indices]), totals.copy()

        def compute_sizes(unit_groups: Array, squares: Array, copy_counts: Array | None = None) -> Array:
            counts = np.bincount(unit_groups, copy_counts, group_count)
            sums = np.bincount(unit_groups, squares, group_count) * counts
            variances = divide_counts(sums, (counts - 1) * totals**2)
            is_estimable = (counts > 1) & (rates > 0) & (rates < 1)
            return np.where(is_estimable, divide_counts(rates * (1 - rates), variances), counts)

        if self.frequencies is not None:
            sizes = compute_sizes(group_indices, residuals**2 / self.frequencies, self.frequencies)
        if self.clusters is not None:
            cells, cell_indices = np.unique(self.clusters * group_count + group_indices, return_inverse=True)
            squares = np.bincount(cell_indices, residuals) ** 2
            sizes = np.minimum(sizes, compute_sizes(cells % group_count, squares))
        if self.survey is not None:
            observation_counts = np.bincount(group_indices, self.frequencies, group_count)
            for index in np.flatnonzero((rates > 0) & (rates < 1)):
                if self.count_units(is_member := group_indices == index) > 1:
                    variance = self.survey.compute_sum_covariance((residuals * is_member)[None]).item()
                    size = divide_counts(
                        rates[index] * (1 - rates[index]) * totals[index] ** 2, max(variance, 0)
                    )
                    sizes[index] = min(size, observation_counts[index])
        return GroupRates(totals, rates, sizes)
