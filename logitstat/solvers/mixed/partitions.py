"""Division of the rows into partitions that share no random effect, so that their likelihoods multiply."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from logitstat.errors import DataError
from logitstat.linalg.block import Block
from logitstat.solvers.mixed.structure import RandomStructure
from logitstat.utils.formatting import format_list
from logitstat.utils.parallel import WORKER_COUNT
from logitstat.utils.typing import Array

PARTITION_ROW_COUNT = 30_000  # vectors of this length stay in the processor's cache
PARTITION_SECONDARY_COUNT = 200  # a dense factorization of this order costs less than a partition's overhead
MAX_SECONDARY_COUNT = 5_000  # a dense matrix of this order takes 200 MB, and seconds to factorize


class Cells(NamedTuple):
    """The pairs of a primary level and a secondary effect that share a row, sorted by level.

    `row_cells` is `(secondary_column_count, row_count)`. The others are `(cell_count,)`, except for
    `level_starts`, which is `(level_count + 1,)`.
    """

    row_cells: Array
    levels: Array
    effects: Array
    level_starts: Array


@dataclass(frozen=True)
class Partition:
    """Rows sorted by the primary grouping, which is the one with the most random effects.

    The effects form one vector: `(primary_column_count, level_count)` flattened, then the secondary effects.

    Attributes
    ----------
    row_indices : (row_count,)
        The index of each row in the unpartitioned block.
    effect_indices : (random_column_count, row_count)
        The effect that each loading multiplies, with the primary columns first.
    level_starts : (level_count,)
        The first row of each primary level.
    """

    block: Block
    row_indices: Array
    effect_indices: Array
    level_starts: Array
    primary_column_count: int
    secondary_count: int

    @property
    def primary_count(self) -> int:
        return self.primary_column_count * len(self.level_starts)

    @property
    def effect_count(self) -> int:
        return self.primary_count + self.secondary_count

    @property
    def levels(self) -> Array:
        """The primary level of each row."""
        return self.effect_indices[0]

    @cached_property
    def level_sizes(self) -> Array:
        return np.diff(self.level_starts, append=len(self.block))

    @cached_property
    def secondary_indices(self) -> Array:
        return self.effect_indices[self.primary_column_count :] - self.primary_count

    @cached_property
    def cells(self) -> Cells:
        keys, row_cells = np.unique(
            self.levels * self.secondary_count + self.secondary_indices, return_inverse=True
        )
        levels, effects = np.divmod(keys, self.secondary_count)
        return Cells(row_cells, levels, effects, np.searchsorted(levels, range(len(self.level_starts) + 1)))

    def expand_levels(self, values: Array) -> Array:
        """Map `(..., level_count)` to `(..., row_count)`."""
        return values.repeat(self.level_sizes, axis=-1)

    def sum_by_level(self, values: Array) -> Array:
        """Map `(..., row_count)` to `(..., level_count)`."""
        return np.add.reduceat(values, self.level_starts, axis=-1)

    def expand_effects(self, effects: Array) -> Array:
        """Map `(..., effect_count)` to `(..., random_column_count, row_count)`."""
        return effects.take(self.effect_indices, axis=-1, mode="clip")  # "clip" skips the bounds check

    def sum_by_effect(self, values: Array) -> Array:
        """Map `(..., random_column_count, row_count)` to `(..., effect_count)`."""
        column_count, shape = self.primary_column_count, values.shape[:-2]
        primary = self.sum_by_level(values[..., :column_count, :]).reshape(*shape, -1)
        if not self.secondary_count:
            return primary
        indices = self.secondary_indices.ravel()
        secondary = [
            np.bincount(indices, vector) for vector in values[..., column_count:, :].reshape(-1, len(indices))
        ]
        return np.concatenate([primary, np.reshape(secondary, (*shape, -1))], axis=-1)


def split_partitions(block: Block, structure: RandomStructure) -> tuple[list[Partition], Array]:
    """Return the partitions, and the order of the random columns in their `effect_indices`."""
    groups, groupings = structure.groups, np.array(structure.column_groupings)
    level_counts, column_counts = groups.max(axis=1) + 1, np.bincount(groupings)
    primary = int(np.argmax(level_counts * column_counts))
    column_order = np.argsort(groupings != primary, kind="stable")
    components, secondary_counts = _find_components(groups, primary, level_counts, column_counts)
    if secondary_counts.max() > MAX_SECONDARY_COUNT:
        names = list(structure.grouping_names)
        raise DataError(
            f"Apart from those of {names.pop(primary)}, the model has {secondary_counts.max():,.0f} crossed "
            f"random effects, by {format_list(names, quote=False)}. The limit is {MAX_SECONDARY_COUNT:,}. "
            "Remove a random term, or use two-way clustered errors: clusters=[first, second]."
        )

    level_order = np.argsort(components, kind="stable")
    # NumPy's stable sort is a radix sort for integers of up to 16 bits.
    ranks = np.argsort(level_order).astype(np.min_scalar_type(len(level_order)))[groups[primary]]
    row_order = np.argsort(ranks, kind="stable")
    row_counts = np.bincount(components, np.bincount(groups[primary]))
    partitions = [
        _build_partition(block, groups, row_order[start:stop], groupings[column_order])
        for start, stop in pairwise(_choose_boundaries(row_counts, secondary_counts))
    ]
    return partitions, column_order


def _find_components(
    groups: Array, primary: int, level_counts: Array, column_counts: Array
) -> tuple[Array, Array]:
    """Return the connected component of each primary level, and each component's secondary effect count."""
    if len(groups) == 1:
        return np.arange(level_counts[0]), np.zeros(level_counts[0])
    offsets = np.cumsum(level_counts) - level_counts
    nodes = groups + offsets[:, None]
    edges = np.tile(nodes[primary], len(groups)), nodes.ravel()
    graph = coo_array((np.ones(nodes.size, dtype=bool), edges), shape=(level_counts.sum(),) * 2)
    labels = connected_components(graph, directed=False)[1]
    effect_counts = np.repeat(column_counts * (np.arange(len(groups)) != primary), level_counts)
    return labels[offsets[primary] :][: level_counts[primary]], np.bincount(labels, effect_counts)


def _choose_boundaries(row_counts: Array, secondary_counts: Array) -> Array:
    """Return row boundaries that combine consecutive components into partitions of similar cost."""
    costs = np.maximum(row_counts / PARTITION_ROW_COUNT, secondary_counts / PARTITION_SECONDARY_COUNT)
    partition_count = int(np.ceil(costs.sum()))
    if row_counts.sum() > PARTITION_ROW_COUNT:
        partition_count += -partition_count % WORKER_COUNT
    partition_indices = np.floor((np.cumsum(costs) - costs / 2) * partition_count / costs.sum())
    boundaries = np.append(0, np.cumsum(row_counts)).astype(int)
    return boundaries[np.flatnonzero(np.diff(partition_indices, prepend=-1, append=partition_count))]


def _build_partition(block: Block, groups: Array, row_indices: Array, column_groupings: Array) -> Partition:
    groups, primary = groups.take(row_indices, axis=1), column_groupings[0]
    is_level_start = np.diff(groups[primary], prepend=-1) != 0
    codes = [
        np.cumsum(is_level_start) - 1 if grouping == primary else np.unique_inverse(values).inverse_indices
        for grouping, values in enumerate(groups)
    ]
    column_codes = np.array([codes[grouping] for grouping in column_groupings])
    level_counts = column_codes.max(axis=1) + 1
    return Partition(
        block.take_rows(row_indices),
        row_indices,
        column_codes + (np.cumsum(level_counts) - level_counts)[:, None],
        np.flatnonzero(is_level_start),
        int((column_groupings == primary).sum()),
        int(level_counts[column_groupings != primary].sum()),
    )
