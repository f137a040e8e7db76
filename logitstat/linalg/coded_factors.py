"""Indicator columns stored as integer codes, and their products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, combinations
from math import prod
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csc_array

from logitstat.utils.typing import Array

type FactorPart = tuple[Array, Array | None, int]
"""One factor: codes `(row_count,)`, the value in each row (None for 1), and the number of cells."""

# Factors are crossed up to this many cells, so that the two-way table of two groups fits in the L2 cache.
MAX_GROUP_CELLS = 150


class _FactorGroup(NamedTuple):
    """Several factors crossed into one, so that a product visits each row once for all of them.

    `indicators` is `(cell_count, len(columns))`: the stored `columns` that are 1 in each cell.
    It is None for a single factor, whose cells are its columns.
    """

    codes: Array
    values: Array | None
    cell_count: int
    columns: Array
    indicators: Array | None

    def to_cells(self, coefficients: Array) -> Array:
        """Map coefficients of `columns`, along the last axis, to one value per cell."""
        return coefficients if self.indicators is None else coefficients @ self.indicators.T

    def to_columns(self, cell_sums: Array) -> Array:
        """Map sums by cell, along the last axis, to sums by column."""
        return cell_sums if self.indicators is None else cell_sums @ self.indicators

    def scale_rows(self, row_values: Array) -> Array:
        return row_values if self.values is None else row_values * self.values

    def sum_by_cell(self, row_values: Array) -> Array:
        return np.bincount(self.codes, self.scale_rows(row_values), self.cell_count)


@dataclass(frozen=True)
class CodedFactors:
    """A sparse matrix Z in which each row has one nonzero entry in the columns of each part.

    Attributes
    ----------
    codes : (row_count, part_count)
        The column of each nonzero entry.
    values : (row_count, part_count) or None
        The entries; None if all are 1.
    column_offsets
        The first column of each part, followed by the column count.
    """

    codes: Array
    values: Array | None
    column_offsets: tuple[int, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return CodedFactors, (self.codes, self.values, self.column_offsets)  # omit the cached properties

    @classmethod
    def from_parts(cls, parts: Sequence[FactorPart]) -> CodedFactors:
        offsets = tuple(accumulate((cell_count for *_, cell_count in parts), initial=0))
        shape = (len(parts[0][0]), len(parts))
        codes = np.empty(shape, dtype=np.int32, order="F")
        has_values = any(part_values is not None for _, part_values, _ in parts)
        values = np.ones(shape, order="F") if has_values else None
        for index, (part_codes, part_values, _) in enumerate(parts):
            np.add(part_codes, offsets[index], out=codes[:, index], dtype=np.int32)
            if values is not None and part_values is not None:
                values[:, index] = part_values
        return cls(codes, values, offsets)

    @property
    def column_count(self) -> int:
        return self.column_offsets[-1]

    def split_parts(self) -> list[FactorPart]:
        return [self._get_part(index) for index in range(self.codes.shape[1])]

    def take_rows(self, rows: slice | Array) -> CodedFactors:
        values = None if self.values is None else take_last_axis(self.values.T, rows).T
        return CodedFactors(take_last_axis(self.codes.T, rows).T, values, self.column_offsets)

    def to_sparse_transpose(self) -> csc_array:
        """Return Z', `(column_count, row_count)`."""
        row_count, part_count = self.codes.shape
        entries = np.ones(self.codes.size) if self.values is None else self.values.ravel()
        pointers = np.arange(0, self.codes.size + 1, part_count, dtype=np.int32)
        return csc_array((entries, self.codes.ravel(), pointers), (self.column_count, row_count))

    def add_product(self, coefficients: Array, out: Array) -> None:
        """Add Z b to `out`, `(..., row_count)`, for coefficients `(..., column_count)`."""
        for group in self._groups:
            out += group.scale_rows(group.to_cells(coefficients[..., group.columns]).take(group.codes, -1))

    def multiply_transpose(self, values: Array) -> Array:
        """Return Z' v, `(vector_count, column_count)`, for `values` of shape `(vector_count, row_count)`."""
        sums = np.empty((len(values), self.column_count))
        for group in self._groups:
            for index, vector in enumerate(values):
                sums[index, group.columns] = group.to_columns(group.sum_by_cell(vector))
        return sums

    def multiply_transpose_matrix(self, matrix: Array, row_factors: Array) -> Array:
        """Return `M' diag(row_factors) Z` for a C-ordered `matrix` of shape `(row_count, vector_count)`."""
        sums = np.empty((matrix.shape[1], self.column_count))
        pointers = np.arange(len(matrix) + 1, dtype=np.int32)
        for group in self._groups:
            entries = group.scale_rows(row_factors)
            shape = (group.cell_count, len(matrix))
            cells = csc_array((entries, group.codes.astype(np.int32), pointers), shape)
            sums[:, group.columns] = group.to_columns((cells @ matrix).T)
        return sums

    def fill_gram(self, weights: Array, out: Array) -> None:
        """Write Z' diag(w) Z to the zero matrix `out`. Between two factors it is a two-way table."""
        for group in self._groups:
            diagonal = group.sum_by_cell(group.scale_rows(weights))
            if group.indicators is None:
                out[group.columns, group.columns] = diagonal
            else:
                out[group.columns[:, None], group.columns] = group.to_columns(group.indicators.T * diagonal)
        for first, second, pair_codes in self._generate_pairs():
            pair_weights = first.scale_rows(second.scale_rows(weights))
            table = np.bincount(pair_codes, pair_weights, first.cell_count * second.cell_count)
            table = first.to_columns(second.to_columns(table.reshape(first.cell_count, -1)).T)
            out[second.columns[:, None], first.columns] = table
            out[first.columns[:, None], second.columns] = table.T

    def compute_quadratic_forms(self, matrix: Array) -> Array:
        """Return z' M z for each row z, for a symmetric `matrix`."""
        forms = np.zeros(len(self.codes))
        for group in self._groups:
            table = group.to_cells(group.to_cells(matrix[group.columns[:, None], group.columns]).T)
            forms += group.scale_rows(group.scale_rows(table.diagonal().take(group.codes)))
        for first, second, pair_codes in self._generate_pairs():
            table = second.to_cells(first.to_cells(2 * matrix[second.columns[:, None], first.columns]).T)
            forms += first.scale_rows(second.scale_rows(table.take(pair_codes)))
        return forms

    def _get_part(self, index: int) -> FactorPart:
        start, stop = self.column_offsets[index : index + 2]
        values = None if self.values is None else self.values[:, index]
        return np.subtract(self.codes[:, index], start, dtype=np.intp), values, stop - start

    def _generate_pairs(self) -> Iterator[tuple[_FactorGroup, _FactorGroup, Array]]:
        for first, second in combinations(self._groups, 2):
            yield first, second, first.codes.astype(np.intp) * second.cell_count + second.codes

    @cached_property
    def _groups(self) -> list[_FactorGroup]:
        groups = []
        for part_indices, columns, indicators in _plan_groups(self.column_offsets, self.values is None):
            codes, values, cell_count = self._get_part(part_indices[0])
            for part_codes, _, part_cell_count in map(self._get_part, part_indices[1:]):
                codes *= part_cell_count
                codes += part_codes
                cell_count *= part_cell_count
            codes = codes.astype(np.min_scalar_type(cell_count))  # the cache lasts as long as the rows
            groups.append(_FactorGroup(codes, values, cell_count, columns, indicators))
        return groups


def take_last_axis(values: Array, rows: slice | Array) -> Array:
    return values[..., rows] if isinstance(rows, slice) else values.take(rows, axis=-1)


@lru_cache(maxsize=32)
def _plan_groups(offsets: tuple[int, ...], can_cross: bool) -> list[tuple[list[int], Array, Array | None]]:
    """Assign parts to groups by first-fit decreasing. Return each group's parts, columns and indicators.

    The plan does not depend on the rows, so equal rows get equal products in every block.
    """
    sizes = np.diff(offsets).tolist()
    groups: list[list[int]] = []
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
        for group in groups if can_cross else ():
            if prod(sizes[member] for member in group) * sizes[index] <= MAX_GROUP_CELLS:
                group.append(index)
                break
        else:
            groups.append([index])
    return [
        (
            group,
            np.concatenate([np.arange(offsets[index], offsets[index + 1]) for index in group]),
            _build_indicators([sizes[index] for index in group]) if len(group) > 1 else None,
        )
        for group in groups
    ]


def _build_indicators(sizes: list[int]) -> Array:
    levels = np.unravel_index(np.arange(prod(sizes)), sizes)
    return np.hstack([np.eye(size)[level] for size, level in zip(sizes, levels, strict=True)])
