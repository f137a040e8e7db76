"""A Dataset whose rows are in memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from logitstat.dataset.builder import build_training_block, learn_design
from logitstat.dataset.groupings import GroupCodes, choose_resampling_unit, encode_groupings
from logitstat.dataset.sample import SampleSummary
from logitstat.dataset.statistics import compute_statistics
from logitstat.dataset.training_rows import prepare_rows
from logitstat.dataset.transform_state import fit_transforms
from logitstat.errors import DataError
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor
from logitstat.formula.spec import ModelSpec
from logitstat.frames.frame import Frame
from logitstat.sources.base import Dataset
from logitstat.sources.clusters import ClusterInfo
from logitstat.sources.memory_source import MemorySource, sort_by_group
from logitstat.sources.row_labels import (
    RowLabels,
    encode_identifiers,
    read_identifiers,
    sort_times,
    split_cluster_dimensions,
)
from logitstat.sources.survey_design import SurveyDesign
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array, ColumnArgument
lazy from logitstat.sources.survey_layout import (
    ReplicateLayout,
    SurveyLayout,
    build_stratified_layout,
    read_design_rows,
    read_replicate_layout,
)


@dataclass(frozen=True)
class MemoryDataset:
    """`frame` is a snapshot of the used columns, at the rows of `original` that `kept_mask` selects.

    `kept_mask` is None if every row is kept. `row_labels` holds codes, `(row_count,)`, for the roles
    "clusters", "second clusters", "groups", "folds" and "time", and "strata" for a survey without clusters.
    In a mixed model, `groupings` has the levels of the random terms, and one of them serves as the
    "clusters" of folds and evaluations.
    """

    spec: ModelSpec
    design: Design
    sample: SampleSummary
    source: MemorySource
    frame: Frame
    original: Frame
    kept_mask: Array | None
    clusters: ClusterInfo | None = None
    row_labels: dict[str, Array] = field(default_factory=dict)
    survey: SurveyLayout | None = None
    groupings: Sequence[GroupCodes] = ()

    def map_reduce_frames(self, function: Callable[[Frame], Any]) -> Any:
        return function(self.frame)

    def add_row_labels(self, role: str, identifiers: ColumnArgument) -> MemoryDataset:
        return replace(self, row_labels=self.row_labels | {role: self._read_labels(role, identifiers).codes})

    def drop_row_labels(self, *roles: str) -> MemoryDataset:
        row_labels = {role: codes for role, codes in self.row_labels.items() if role not in roles}
        return replace(self, row_labels=row_labels)

    def add_clusters(self, identifiers: ColumnArgument) -> MemoryDataset:
        dimensions = []
        for dimension in split_cluster_dimensions(identifiers):
            labels = self._read_labels("clusters", dimension)
            name = dimension if isinstance(dimension, str) else str(getattr(dimension, "name", None) or "")
            dimensions.append((ClusterInfo(name, len(labels.levels), len(labels.input_levels)), labels.codes))
        (clusters, codes), *others = sorted(dimensions, key=lambda pair: pair[0].cluster_count)
        row_labels = self.drop_row_labels("second clusters").row_labels | {"clusters": codes}
        for second, second_codes in others:
            clusters, row_labels["second clusters"] = replace(clusters, second=second), second_codes
        return self._replace_labels(row_labels, clusters)

    def add_times(self, times: ColumnArgument, must_be_ordered: bool) -> tuple[MemoryDataset, list[object]]:
        """Return the dataset with the rank of each row's time, and the distinct times in order."""
        column = read_identifiers("time", times, self.original, self.frame)
        name = times if isinstance(times, str) else "time"
        labels = encode_identifiers(name, column, self.kept_mask, self.frame)
        labels = sort_times(name, column, labels, must_be_ordered)
        return replace(self, row_labels=self.row_labels | {"time": labels.codes}), labels.levels

    def add_survey(self, design: SurveyDesign) -> MemoryDataset:
        frame, order = self.original.replace_columns(), self.source.order
        if design.replicate_weights is not None:
            replicates = read_replicate_layout(design, frame, self.kept_mask)
            for name, multipliers in zip(replicates.names, replicates.multipliers, strict=True):
                if order is not None:
                    _validate_constant_within_groups(self, multipliers[order], name)
            return replace(self, survey=replicates)
        frequency_name = self.spec.get_role_column("freq_weights")
        if order is not None and design.clusters is None:
            if frequency_name is not None:
                raise DataError("With groups= and freq_weights=, the survey design requires clusters=.")
            design = replace(design, clusters=self.spec.get_role_column("groups"))
        rows = read_design_rows(design, frame, self.kept_mask, frequency_name)
        layout, codes = build_stratified_layout(design, rows, len(frame))
        if order is not None:
            _validate_constant_within_groups(self, codes[order], "The stratum and the PSU")
        row_labels = self.row_labels | {"clusters" if layout.clusters else "strata": codes}
        return replace(self, survey=layout)._replace_labels(row_labels, layout.clusters)

    def read_subset(self, spec: ModelSpec, frame: Frame, row_indices: Array) -> MemoryDataset:
        """Learn a design from `frame`, which holds this dataset's rows at `row_indices`."""
        row_labels = {
            role: np.unique(codes[row_indices], return_inverse=True)[1]
            for role, codes in self.row_labels.items()
        }
        clusters = self.clusters
        if clusters is not None:
            cluster_count = int(row_labels["clusters"].max()) + 1
            clusters = replace(clusters, cluster_count=cluster_count, input_cluster_count=cluster_count)
        return read_dataset(spec, frame)._replace_labels(row_labels, clusters)

    def restrict_rows(self, spec: ModelSpec, row_indices: Array) -> MemoryDataset:
        """Learn a design from some of the rows. Under a survey design, they are a subpopulation."""
        frame, survey = self.frame.take_rows(row_indices), self.survey
        if survey is None:
            return self.read_subset(spec, frame, row_indices)
        if isinstance(survey, ReplicateLayout):
            survey = replace(survey, multipliers=survey.multipliers[:, row_indices])
        row_labels = {role: codes[row_indices] for role, codes in self.row_labels.items()}
        return replace(read_dataset(spec, frame), survey=survey)._replace_labels(row_labels, self.clusters)

    def rebuild_design(self, spec: ModelSpec) -> MemoryDataset:
        # The rows are the same, so a transform has the same state unless its context has changed.
        context, own_context = (
            (item.roles, item.has_intercept, item.options.outcome_choice) for item in (spec, self.spec)
        )
        is_same_context = context[:2] == own_context[:2] and context[2] is own_context[2]
        fitted_factors = {
            name: self.design.factors[name]
            for name, factor in spec.factors.items()
            if is_same_context and self.spec.factors.get(name) == factor and factor.info.has_transform
        }
        dataset = read_dataset(spec, self.frame, fitted_factors)
        sample = dataset.sample.copy_dropped_counts(self.sample)
        dataset = replace(
            dataset, sample=sample, original=self.original, kept_mask=self.kept_mask, survey=self.survey
        )
        return dataset._replace_labels(self.row_labels, self.clusters)

    def drop_unused_columns(self) -> MemoryDataset:
        return replace(self, original=Frame((), self.original.index))

    def _read_labels(self, role: str, identifiers: ColumnArgument) -> RowLabels:
        column = read_identifiers(role, identifiers, self.original, self.frame)
        name = identifiers if isinstance(identifiers, str) else role
        labels = encode_identifiers(name, column, self.kept_mask, self.frame)
        if self.source.order is not None:
            _validate_constant_within_groups(self, labels.codes[self.source.order], f"{role}=")
        return labels

    def _replace_labels(self, row_labels: dict[str, Array], clusters: ClusterInfo | None) -> MemoryDataset:
        source = self.source
        if (codes := row_labels.get("strata" if clusters is None else "clusters")) is not None:
            codes = codes if source.order is None else codes[source.order]
            source = MemorySource(replace(source.block, clusters=codes), source.order)
        return replace(self, source=source, clusters=clusters, row_labels=row_labels)


def read_dataset(
    spec: ModelSpec, frame: Frame, fitted_factors: Mapping[str, Factor] = frozendict()
) -> MemoryDataset:
    """Learn the Design from `frame`, and build its block."""
    working_frame = frame.replace_columns()  # a copy, which caches the columns that are read
    fitted_spec = fit_transforms(
        spec, lambda function: function(working_frame), working_frame, fitted_factors
    )
    rows = prepare_rows(fitted_spec, working_frame)
    design, sample = learn_design(fitted_spec, compute_statistics(fitted_spec, rows))
    block = build_training_block(design, sample, rows)
    if "groups" in rows.roles:
        block = replace(block, groups=rows.roles["groups"].to_levels().values)
    dataset = MemoryDataset(spec, design, sample, sort_by_group(block), rows.frame, frame, rows.kept_mask)
    if "groups" in rows.roles:
        _validate_group_weights(dataset, working_frame)
    if groupings := encode_groupings(design, rows.frame):
        unit = groupings[choose_resampling_unit([grouping.level_count for grouping in groupings])]
        return replace(dataset, groupings=groupings, row_labels={"clusters": unit.codes})
    return dataset


def require_in_memory(dataset: Dataset, task: str) -> MemoryDataset:
    if not isinstance(dataset, MemoryDataset):
        raise DataError(
            f"{task} requires the rows in memory, and a Dask frame is never collected implicitly. "
            "Fit a sample for it, such as ddf.sample(frac=0.01).compute()."
        )
    return dataset


def _validate_constant_within_groups(dataset: MemoryDataset, values: Array, name: str) -> None:
    """`values` are in the row order of the dataset's source."""
    groups, order = dataset.source.block.groups, np.asarray(dataset.source.order)
    changes = np.flatnonzero((np.diff(groups) == 0) & (np.diff(values) != 0)) + 1
    if len(changes):
        raise DataError(
            f"{name} must be constant within a matched group, but changes within "
            f"{dataset.design.roles['groups'].name} at index "
            f"{format_list(dataset.frame.index[order[changes]], 4)}."
        )


def _validate_group_weights(dataset: MemoryDataset, input_frame: Frame) -> None:
    block, roles = dataset.source.block, dataset.design.roles
    for weights in (block.weights, block.frequency_weights):
        if weights is not None:
            _validate_constant_within_groups(dataset, weights, "A weight")
    if dataset.sample.zero_weight_count or dataset.sample.outside_count:
        groups = input_frame.get_column(roles["groups"].info.columns[0]).to_levels().values
        for role in roles.keys() & {"freq_weights", "sampling_weights", "subpopulation"}:
            is_zero = input_frame.get_column(roles[role].info.columns[0]).values == 0
            if np.isin(groups[is_zero], groups[dataset.kept_mask]).any():
                raise DataError(f"{role} must be constant within a matched group, but is 0 in part of one.")
