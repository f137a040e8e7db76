"""The design-based covariance of totals, which models, average effects and descriptive tables share."""

from dataclasses import dataclass

import numpy as np

from logitstat.covariance.sandwich import RowFunction, sum_cluster_values, sum_row_products
from logitstat.families.base import RowDerivatives
from logitstat.frames.frame import Frame
from logitstat.linalg.block import Block
from logitstat.sources.base import Source
from logitstat.sources.memory_source import MemorySource
from logitstat.sources.survey_design import SurveyDesign
from logitstat.sources.survey_input import bind_survey
from logitstat.sources.survey_layout import (
    ReplicateLayout,
    StratifiedLayout,
    SurveyLayout,
    build_stratified_layout,
    read_design_numbers,
    read_design_rows,
    read_replicate_layout,
)
from logitstat.utils.typing import Array


def compute_linearized_covariance(
    layout: StratifiedLayout,
    source: Source,
    compute_values: RowFunction,
    projection: Array,
) -> Array:
    """Return the covariance of `projection @ total`, where the per-row values have a total near 0.

    It is the sum over strata of `scale * sum((t - mean(t)) (t - mean(t))')`, for the PSU totals `t`
    (Binder 1983). A PSU with no analyzed row has the total 0. The only PSU of a stratum is centered at 0.
    """
    cell_factors = np.sqrt(layout.scales)[layout.cell_strata]

    def scale_values(block: Block) -> RowDerivatives:
        return compute_values(block).scale_rows(cell_factors[0 if block.clusters is None else block.clusters])

    if layout.clusters is None:
        products = projection @ sum_row_products(source, scale_values) @ projection.T
        if len(cell_factors) == 1:
            return products
    totals = projection @ sum_cluster_values(source, compute_values, len(cell_factors)) * cell_factors
    if layout.clusters is not None:
        products = totals @ totals.T
    unit_counts = layout.unit_counts
    stratum_totals = np.array([np.bincount(layout.cell_strata, values) for values in totals])
    stratum_totals = (
        stratum_totals.reshape(len(totals), len(unit_counts)) * (unit_counts > 1) / np.sqrt(unit_counts)
    )
    return products - stratum_totals @ stratum_totals.T


def compute_row_total_covariance(layout: SurveyLayout, block: Block, values: Array) -> Array:
    """Return the covariance of the totals of weighted `values`, `(value_count, row_count)`, which are near 0.

    `block` supplies the cells and the frequency weights of the rows.
    """
    if isinstance(layout, ReplicateLayout):
        deviations = compute_replicate_deviations(layout, values)
        return deviations.T @ deviations
    rows = Block((values,), frequency_weights=block.frequency_weights, clusters=block.clusters)
    return compute_linearized_covariance(
        layout, MemorySource(rows), lambda part: RowDerivatives(np.ones((1, len(part)))), np.eye(len(values))
    )


def compute_replicate_deviations(layout: ReplicateLayout, values: Array) -> Array:
    """Return the scaled change in the totals of weighted `values`, `(replicate_count, value_count)`."""
    return np.sqrt(layout.scales)[:, None] * (layout.multipliers @ values.T - values.sum(axis=1))


@dataclass(frozen=True)
class SurveySample:
    """A design applied to all rows of a frame, for statistics that need no model."""

    weights: Array
    column_names: frozenset[str]
    layout: SurveyLayout
    cell_codes: Array | None

    @property
    def df(self) -> float:
        return self.layout.df

    def estimate_total_covariance(self, values: Array) -> Array:
        """Return the covariance of `values @ weights`, for influence values `(value_count, row_count)`."""
        weighted = (values * self.weights).compress(self.weights > 0, axis=1)
        return compute_row_total_covariance(self.layout, Block((), clusters=self.cell_codes), weighted)


def read_survey_sample(design: SurveyDesign, frame: Frame) -> SurveySample:
    design, frame = bind_survey(design, frame)
    weights = read_design_numbers("weights", str(design.weights), frame).astype(float)
    if design.replicate_weights is not None:
        layout = read_replicate_layout(design, frame, weights > 0)
        return SurveySample(weights, design.column_names, layout, None)
    rows = read_design_rows(design, frame, weights > 0)
    return SurveySample(weights, design.column_names, *build_stratified_layout(design, rows, len(frame)))
