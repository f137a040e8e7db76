"""A Dataset whose rows are in a Dask frame. Each partition is read by the code that reads rows in memory."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.dataframe.utils import has_known_categories, make_meta
from dask.delayed import Delayed

from logitstat.dataset.builder import learn_design
from logitstat.dataset.sample import SampleSummary
from logitstat.dataset.statistics import compute_statistics
from logitstat.dataset.transform_state import fit_transforms
from logitstat.errors import DataError, FormulaError
from logitstat.formula.design import Design
from logitstat.formula.spec import ModelSpec, require_rowwise
from logitstat.frames.checks import describe_missing_column, validate_group_spelling
from logitstat.frames.frame import Frame, read_frame
from logitstat.sources.clusters import ClusterInfo
from logitstat.sources.dask_source import DaskSource
from logitstat.sources.partition_rows import PartitionReader, build_partition_block, collect_cluster_levels
from logitstat.sources.partition_survey import merge_cell_tables
from logitstat.sources.partition_types import (
    Dtypes,
    cast_partition,
    choose_common_dtype,
    describe_partition_types,
    has_dtypes,
)
from logitstat.sources.scheduler import (
    Reducer,
    Step,
    apply_steps,
    map_lazily,
    reduce_and_cache_partitions,
    reduce_partitions,
)
from logitstat.sources.survey_design import SurveyDesign
from logitstat.sources.survey_layout import SurveyLayout
from logitstat.sources.task_graph import TaskGraph
from logitstat.utils.typing import ColumnArgument


@dataclass(frozen=True)
class DaskDataset:
    """`reader` holds the specification with its fitted transforms. Cluster codes index `cluster_levels`."""

    spec: ModelSpec
    design: Design
    sample: SampleSummary
    source: DaskSource
    input_frame: TaskGraph[dd.DataFrame]
    reader: PartitionReader
    clusters: ClusterInfo | None = None
    cluster_levels: pd.Index | None = None
    survey: SurveyLayout | None = None

    @property
    def frame(self) -> dd.DataFrame:
        """The training rows, as a Dask frame."""
        frame = select_columns(self.input_frame.get_collection(), self.reader.columns)
        if not (self.sample.dropped_count or self.sample.zero_weight_count or self.sample.outside_count):
            return frame
        steps = [partial(_drop_unusable_rows, self.reader)]
        return frame.map_partitions(
            partial(apply_steps, steps), meta=make_meta(frame), enforce_metadata=False
        )

    def map_reduce_frames(self, function: Callable[[Frame], Any]) -> Any:
        steps = [lambda partition: function(partition.rows.frame) if len(partition.rows.frame) else None]
        return reduce_and_cache_partitions(steps, self.source.partitions.get_collection())

    def add_clusters(self, identifiers: ColumnArgument) -> DaskDataset:
        if not isinstance(identifiers, str):
            raise DataError(
                "With a Dask frame, clusters must name one column. Add it with .assign() first. Two-way "
                "clustering requires the rows in memory."
            )
        input_frame = self.input_frame.get_collection()
        if identifiers not in (names := tuple(map(str, input_frame.columns))):
            raise DataError(describe_missing_column(identifiers, names))
        reader = replace(self.reader, cluster_column=identifiers)
        frame = select_columns(input_frame, reader.columns)

        def read_clusters(read_step: Step, partitions: Sequence[Delayed]) -> DaskDataset:
            rows = map_lazily([read_step, reader.read_rows], partitions)
            kept, dropped = _reduce_every_partition(
                reduce_and_cache_partitions, [collect_cluster_levels], rows
            )
            _validate_merged_identifiers(frame, identifiers, kept | dropped)
            levels = pd.Index(list(kept), tupleize_cols=False)
            return replace(
                self,
                source=_build_source(TaskGraph(rows, frame), self.design, self.sample, levels),
                reader=reader,
                clusters=ClusterInfo(identifiers, len(kept), len(kept | dropped)),
                cluster_levels=levels,
            )

        return _run_with_common_dtypes(frame, read_clusters)

    def add_survey(self, design: SurveyDesign) -> DaskDataset:
        reader = replace(self.reader, survey=design)
        frame = select_columns(self.input_frame.get_collection(), reader.columns)

        def read_cells(read_step: Step, partitions: Sequence[Delayed]) -> DaskDataset:
            rows = map_lazily([read_step, reader.read_rows], partitions)
            tables = _reduce_every_partition(
                reduce_and_cache_partitions, [lambda partition: [partition.cell_table]], rows
            )
            cells = [cell for table in tables for cell in table["cell"]]
            for index, name in enumerate((design.strata, design.clusters)):
                if name is not None:
                    _validate_merged_identifiers(frame, str(name), (cell[index] for cell in cells))
            layout, levels = merge_cell_tables(design, tables)
            return replace(
                self,
                source=_build_source(TaskGraph(rows, frame), self.design, self.sample, levels),
                reader=reader,
                clusters=layout.clusters,
                cluster_levels=levels,
                survey=layout,
            )

        return _run_with_common_dtypes(frame, read_cells)

    def rebuild_design(self, spec: ModelSpec) -> DaskDataset:
        reader = replace(self.reader, spec=spec, original_spec=self.reader.original_spec or self.reader.spec)
        dataset = _read_dataset(reader, self.input_frame, self.cluster_levels)
        return replace(
            dataset,
            sample=dataset.sample.copy_dropped_counts(self.sample),
            clusters=self.clusters,
            survey=self.survey,
        )

    def drop_unused_columns(self) -> DaskDataset:
        frame = select_columns(self.input_frame.get_collection(), self.reader.columns)
        return replace(self, input_frame=TaskGraph(frame, frame))


def read_dask_dataset(spec: ModelSpec, frame: dd.DataFrame) -> DaskDataset:
    """Learn the Design in one pass, after the passes that its transforms require."""
    return _read_dataset(PartitionReader(spec), TaskGraph(frame, frame), None)


def map_partitions(design: Design, predict: Callable[[pd.DataFrame], Any], frame: dd.DataFrame) -> Any:
    """Apply `predict` lazily to the columns of each partition that `design` uses."""
    factors = [*design.factors.values(), *filter(None, [design.roles.get("offset")])]
    meta = predict(make_meta(frame))
    frame = select_columns(frame, {name for factor in factors for name in factor.info.columns})
    return frame.map_partitions(partial(apply_steps, [predict]), meta=meta, enforce_metadata=False)


def select_columns(frame: dd.DataFrame, names: Collection[str]) -> dd.DataFrame:
    """Return a projection, which Dask pushes down so that a columnar file reads no other column."""
    return frame[[label for label in dict.fromkeys(frame.columns) if str(label) in names]]


def _read_dataset(
    reader: PartitionReader, input_frame: TaskGraph[dd.DataFrame], cluster_levels: pd.Index | None
) -> DaskDataset:
    frame = select_columns(input_frame.get_collection(), reader.columns)

    def learn_dataset(read_step: Step, partitions: Sequence[Delayed]) -> DaskDataset:
        def reduce_frames(function: Callable[[Frame], Any]) -> Any:
            steps = [read_step, reader.select_original_rows, function]
            return _reduce_every_partition(reduce_partitions, steps, partitions)

        spec = fit_transforms(reader.spec, reduce_frames, None)
        require_rowwise([*spec.factors.values(), *spec.roles.values()], "evaluating it by partitions")
        fitted_reader = replace(reader, spec=spec)
        rows = map_lazily([read_step, fitted_reader.read_rows], partitions)
        statistics = _reduce_every_partition(
            reduce_and_cache_partitions, [lambda partition: compute_statistics(spec, partition.rows)], rows
        )
        design, sample = learn_design(spec, statistics)
        source = _build_source(TaskGraph(rows, frame), design, sample, cluster_levels)
        return DaskDataset(
            reader.spec, design, sample, source, input_frame, fitted_reader, None, cluster_levels
        )

    return _run_with_common_dtypes(frame, learn_dataset)


def _validate_merged_identifiers(frame: dd.DataFrame, name: str, levels: Iterable[object]) -> None:
    """Each partition validates its own identifiers, but two spellings can lie in different partitions."""
    is_categorical = isinstance(frame.dtypes.rename(str)[name], pd.CategoricalDtype)
    validate_group_spelling(name, "category" if is_categorical else "text", dict.fromkeys(levels))


def _build_source(
    rows: TaskGraph[Sequence[Delayed]], design: Design, sample: SampleSummary, cluster_levels: pd.Index | None
) -> DaskSource:
    build_block = partial(build_partition_block, design, sample, cluster_levels)
    return DaskSource(rows, (build_block,), sample.row_count, len(design.names))


def _drop_unusable_rows(reader: PartitionReader, partition: pd.DataFrame) -> pd.DataFrame:
    kept_mask = reader.select_training_rows(read_frame(partition)).kept_mask
    return partition if kept_mask is None else partition[kept_mask]


class _DtypeMismatchError(Exception):
    """A partition does not have the dtypes that its Dask frame declares."""


def _run_with_common_dtypes[T](frame: dd.DataFrame, run_passes: Callable[[Step, Sequence[Delayed]], T]) -> T:
    """Call `run_passes(read_step, partitions)`, where `read_step` gives Frames with common dtypes.

    The declared dtypes are tried first, because finding the real ones costs a pass.
    """
    partitions, meta = frame.to_delayed(), make_meta(frame)
    if all(
        has_known_categories(series) if series.dtype == "category" else series.dtype != object
        for _, series in meta.items()
    ):
        # An expression can fail because the declared dtype is wrong, as for a first partition of NaN.
        with suppress(_DtypeMismatchError, FormulaError):
            return run_passes(partial(_read_if_matching, meta.dtypes.to_dict()), partitions)
    types = reduce_partitions([describe_partition_types], partitions)
    dtypes = {label: choose_common_dtype(str(label), column_types) for label, column_types in types.items()}
    return run_passes(partial(apply_steps, [partial(cast_partition, dtypes), read_frame]), partitions)


def _read_if_matching(dtypes: Dtypes, partition: pd.DataFrame) -> Frame | None:
    return read_frame(partition) if has_dtypes(partition, dtypes) else None


def _reduce_every_partition(reducer: Reducer, steps: Sequence[Step], partitions: Sequence[Delayed]) -> Any:
    """Run a pass, and raise _DtypeMismatchError if `_read_if_matching` skipped a partition."""
    *leading_steps, last_step = steps
    counting_steps = [*leading_steps, lambda value: (1, last_step(value))]
    reduced_count, result = reducer(counting_steps, partitions) or (0, None)
    if reduced_count < len(partitions):
        raise _DtypeMismatchError
    return result
