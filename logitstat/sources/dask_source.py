"""A Source whose blocks are computed from Dask partitions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from logitstat.linalg.block import Block
from logitstat.sources.memory_source import MemorySource
from logitstat.sources.scheduler import (
    Step,
    get_cached_partitions,
    map_lazily,
    persist_partitions,
    reduce_and_cache_partitions,
    reduce_partitions,
)
from logitstat.sources.subsample import choose_sample_size, sample_rows
from logitstat.sources.task_graph import TaskGraph
from logitstat.utils.call_context import cache_for_call

SAMPLED_PARTITION_COUNT = 4
SAMPLE_SIZE_FACTOR = 2  # relative to a sample in memory, since a pass over partitions costs more
MIN_ROW_WIDTH = 64  # keeps blocks short, because a worker returns each large array to the operating system


@dataclass(frozen=True, eq=False)
class DaskSource:
    """`steps` turn each of the delayed `partitions` into its block, or into None if it has no usable row."""

    partitions: TaskGraph[Sequence[Any]]
    steps: tuple[Step, ...]
    row_count: int
    column_count: int
    is_sample: bool = False
    information_cost: ClassVar[float] = 0.0

    def map_reduce(self, function: Callable[[Block], Any], row_width: int = 0, min_row_count: int = 0) -> Any:
        def reduce_block(block: Block) -> Any:
            return MemorySource(block).map_reduce(function, max(row_width, MIN_ROW_WIDTH), min_row_count)

        reducer = reduce_partitions if self.is_sample else reduce_and_cache_partitions
        return reducer([*self.steps, reduce_block], self.partitions.get_collection())

    def map_blocks(self, function: Callable[[Block], Block]) -> DaskSource:
        return replace(self, steps=(*self.steps, function))

    def draw_sample(self) -> DaskSource | None:
        return cache_for_call(self, self._persist_sample)

    def _persist_sample(self) -> DaskSource | None:
        """Sample rows from a few evenly spaced partitions, and keep them on the workers."""
        size = choose_sample_size(self.row_count, self.column_count)
        partitions = get_cached_partitions(self.partitions.get_collection())
        if size is None or len(partitions) <= SAMPLED_PARTITION_COUNT:
            return None
        indices = np.linspace(0, len(partitions) - 1, SAMPLED_PARTITION_COUNT).astype(int)
        partition_size = SAMPLE_SIZE_FACTOR * size // SAMPLED_PARTITION_COUNT
        steps: list[Step] = [*self.steps, partial(sample_rows, size=partition_size)]
        blocks = persist_partitions(map_lazily(steps, [partitions[index] for index in indices]))
        if not (row_count := reduce_partitions([len], blocks)):
            return None
        return DaskSource(TaskGraph(blocks), (), row_count, self.column_count, is_sample=True)
