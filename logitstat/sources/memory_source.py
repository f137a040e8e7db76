"""A Source in memory: one Block, split into views that fit in cache and run on several threads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from logitstat.linalg.block import Block
from logitstat.sources.subsample import choose_sample_size, sample_rows
from logitstat.utils.call_context import begin_pass
from logitstat.utils.parallel import MIN_PARALLEL_SIZE, WORKER_COUNT, map_reduce
from logitstat.utils.typing import Array

BLOCK_SIZE = 2**19  # numbers in a block: 4 MB
MIN_BLOCK_ROW_COUNT = 2048  # by default; in shorter blocks the Python overhead dominates
MAX_BLOCK_ROW_COUNT = 32_768  # by default; keeps the per-row temporaries of a narrow block in cache
MIN_WIDE_BLOCK_ROW_COUNT = 64  # for a function that allocates many numbers for each row

# An empirical cost model. Row costs are in dense columns, and information costs in score-only passes.
BASE_ROW_COST = 4
FACTOR_ROW_COST = 2
BASE_INFORMATION_COST = 0.7
DENSE_COLUMN_INFORMATION_COST = 1 / 30
FACTOR_INFORMATION_COST = 0.4
FACTORIZATION_SPEEDUP = 50  # of column_count**3 operations, relative to operations on rows


@dataclass(frozen=True)
class MemorySource:
    """Matched rows are stored sorted by group, and `order` holds their indices in the data."""

    block: Block
    order: Array | None = None

    def __reduce__(self) -> tuple[type[MemorySource], tuple[Block, Array | None]]:
        return MemorySource, (self.block, self.order)  # pickling would copy the cached views

    @property
    def row_count(self) -> int:
        return len(self.block)

    @property
    def _factor_count(self) -> int:
        return self.block.coded.codes.shape[1] if self.block.coded else 0

    @cached_property
    def _row_cost(self) -> int:
        return BASE_ROW_COST + self.block.dense_column_count + FACTOR_ROW_COST * self._factor_count

    @property
    def information_cost(self) -> float:
        return (
            BASE_INFORMATION_COST
            + DENSE_COLUMN_INFORMATION_COST * self.block.dense_column_count
            + FACTOR_INFORMATION_COST * self._factor_count
            + self.block.column_count**3 / (FACTORIZATION_SPEEDUP * self.row_count * self._row_cost)
        )

    @cached_property
    def _default_blocks(self) -> list[Block]:
        cache_row_count = min(BLOCK_SIZE // self._row_cost, MAX_BLOCK_ROW_COUNT)
        # Each block allocates a Gram matrix, which must not cost more than its rows.
        gram_row_count = 2 * self.block.column_count**2 // self._row_cost
        return self._split_block(max(MIN_BLOCK_ROW_COUNT, cache_row_count, gram_row_count))

    def _split_block(self, max_row_count: int) -> list[Block]:
        block_count = -(-self.row_count // max_row_count)
        if self.row_count * self._row_cost > MIN_PARALLEL_SIZE:
            block_count += -block_count % WORKER_COUNT
        if block_count <= 1 and self.order is None:
            return [self.block]
        edges = np.linspace(0, self.row_count, block_count + 1).astype(int)
        if self.order is not None:
            # Split only between groups, and wherever the group size grows by a factor of sqrt(2).
            group_starts = np.flatnonzero(np.diff(self.block.groups, prepend=-1, append=-1))
            size_changes = np.flatnonzero(np.diff(np.ceil(2 * np.log2(np.diff(group_starts))))) + 1
            edges = group_starts[np.union1d(np.searchsorted(group_starts, edges), size_changes)]
        return [self.block.take_rows(slice(start, stop)) for start, stop in pairwise(edges) if stop > start]

    def _select_blocks(self, row_width: int, min_row_count: int = 0) -> list[Block]:
        blocks = self._default_blocks
        is_too_long = len(blocks[0]) * row_width > 2 * BLOCK_SIZE
        is_too_short = len(blocks) > 1 and len(blocks[0]) < min_row_count
        if not is_too_long and not is_too_short:
            return blocks
        cache_row_count = BLOCK_SIZE // row_width if row_width else 0
        return self._split_block(max(cache_row_count, min_row_count, MIN_WIDE_BLOCK_ROW_COUNT))

    def _run_pass[T](self, function: Callable[[T], Any], items: Sequence[T], row_width: int) -> Any:
        size = self.row_count * max(self._row_cost, row_width)
        begin_pass(size)
        return map_reduce(function, items, size > MIN_PARALLEL_SIZE)

    def map_reduce(self, function: Callable[[Block], Any], row_width: int = 0, min_row_count: int = 0) -> Any:
        return self._run_pass(function, self._select_blocks(row_width, min_row_count), row_width)

    def map_rows(self, function: Callable[[Block], Array], row_width: int = 0) -> Array:
        """Return the values of `function`, `(..., row_count)`, in the row order of the data."""
        blocks = self._select_blocks(row_width)
        if len(blocks) == 1 and self.order is None:
            return self._run_pass(function, blocks, row_width)
        edges = [0, *accumulate(map(len, blocks))]
        shared: dict[str, Array] = {}

        def write_block(index: int) -> None:
            values, rows = function(blocks[index]), slice(edges[index], edges[index + 1])
            # The first result determines the shape. setdefault is atomic, and np.empty touches no memory.
            output = shared.setdefault("output", np.empty((*values.shape[:-1], self.row_count), values.dtype))
            assert output.dtype == values.dtype
            output[..., rows if self.order is None else self.order[rows]] = values

        self._run_pass(write_block, range(len(blocks)), row_width)
        return shared["output"]

    def map_blocks(self, function: Callable[[Block], Block]) -> MemorySource:
        return MemorySource(function(self.block), self.order)

    def draw_sample(self) -> MemorySource | None:
        size = choose_sample_size(self.row_count, self.block.column_count)
        return None if size is None or self.order is not None else MemorySource(sample_rows(self.block, size))


def sort_by_group(block: Block) -> MemorySource:
    """Return a source in which each group's rows are adjacent, and groups are sorted by size."""
    if block.groups is None or not len(block):
        return MemorySource(block)
    groups = block.groups.astype(np.int64)
    order = np.argsort(np.bincount(groups)[groups] * (groups.max() + 1) + groups, kind="stable")
    return MemorySource(replace(block, groups=groups).take_rows(order), order)
