"""The steps that turn one partition into a Block. They run on Dask's workers."""

from dataclasses import dataclass, replace

import pandas as pd

from logitstat.dataset.builder import build_training_block
from logitstat.dataset.filtering import FilteredRows
from logitstat.dataset.sample import SampleSummary
from logitstat.dataset.training_rows import prepare_rows
from logitstat.formula.design import Design
from logitstat.formula.spec import ModelSpec
from logitstat.frames.frame import Frame
from logitstat.linalg.block import Block
from logitstat.sources.partition_survey import summarize_cells
from logitstat.sources.row_labels import RowLabels, encode_identifiers
from logitstat.sources.survey_design import SurveyDesign
from logitstat.sources.survey_layout import read_design_rows


@dataclass(frozen=True)
class PartitionRows:
    rows: FilteredRows
    clusters: RowLabels | None
    cell_table: pd.DataFrame | None = None


@dataclass(frozen=True)
class PartitionReader:
    """After `rebuild_design`, the rows are still those that are usable for `original_spec`."""

    spec: ModelSpec
    original_spec: ModelSpec | None = None
    cluster_column: str | None = None
    survey: SurveyDesign | None = None

    @property
    def columns(self) -> set[str]:
        names = {*self.spec.columns, *(self.original_spec or self.spec).columns}
        names |= self.survey.column_names if self.survey else set()
        return names if self.cluster_column is None else names | {self.cluster_column}

    def select_original_rows(self, frame: Frame) -> Frame:
        return frame if self.original_spec is None else prepare_rows(self.original_spec, frame).frame

    def select_training_rows(self, frame: Frame) -> FilteredRows:
        return prepare_rows(self.original_spec or self.spec, frame)

    def read_rows(self, frame: Frame) -> PartitionRows:
        rows, clusters, cell_table = self.select_training_rows(frame), None, None
        if self.survey is not None:
            frequency_name = self.spec.get_role_column("freq_weights")
            design_rows = read_design_rows(self.survey, frame, rows.kept_mask, frequency_name)
            clusters, cell_table = summarize_cells(design_rows, len(frame))
        if (name := self.cluster_column) is not None:
            clusters = encode_identifiers(name, frame.get_column(name), rows.kept_mask, rows.frame)
        if self.original_spec is not None:
            rows = prepare_rows(self.spec, rows.frame)
        return PartitionRows(rows, clusters, cell_table)


def collect_cluster_levels(partition: PartitionRows) -> tuple[dict[object, None], dict[object, None]]:
    """Return the clusters with a kept row, and those with none in this partition, as mergeable dicts."""
    assert partition.clusters is not None
    kept = dict.fromkeys(partition.clusters.levels)
    return kept, dict.fromkeys(level for level in partition.clusters.input_levels if level not in kept)


def build_partition_block(
    design: Design, sample: SampleSummary, cluster_levels: pd.Index | None, partition: PartitionRows
) -> Block | None:
    """Return None if the partition has no usable row. Cluster codes index `cluster_levels`."""
    if not len(partition.rows.frame):
        return None
    block = build_training_block(design, sample, partition.rows)
    if cluster_levels is None or partition.clusters is None:
        return block
    codes = cluster_levels.get_indexer(
        pd.Index(partition.clusters.levels, cluster_levels.dtype, tupleize_cols=False)
    )
    return replace(block, clusters=codes[partition.clusters.codes])
