"""The conditional precision of the random effects, `H = I + A' W A`, factorized by block elimination.

With the primary effects first, `H = [[D, B], [B', H22]]`, where `D` is block diagonal and `B` is sparse.
Only the Schur complement `S = H22 - B' E`, with `E = inverse(D) B`, is a dense matrix.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack
lazy from scipy.sparse import csr_array

from logitstat.errors import ConvergenceError
from logitstat.linalg.cholesky import Secant, compute_cholesky
from logitstat.solvers.mixed.partitions import Partition
from logitstat.utils.typing import Array

MIN_DENSE_SHARE = 0.05  # share of nonzero entries above which dense products are faster than sparse ones
MAX_PRODUCT_SIZE = 2**21  # entries of a dense intermediate product: 16 MB


class PrecisionFactor:
    """`loadings` is `(random_column_count, row_count)`, and `weights` is `(row_count,)`.

    Attributes
    ----------
    block_inverse : (primary_column_count, primary_column_count, level_count)
        The diagonal blocks of the inverse of `D`.
    """

    def __init__(self, partition: Partition, loadings: Array, weights: Array) -> None:
        self.partition, column_count = partition, partition.primary_column_count
        weighted = loadings * weights
        blocks = (
            partition.sum_by_level(weighted[:column_count, None] * loadings[:column_count])
            + np.eye(column_count)[..., None]
        )
        self.block_inverse, self.log_determinant = _invert_blocks(blocks)
        if partition.secondary_count:
            self._eliminate_primary_effects(weighted, loadings[column_count:])

    def _eliminate_primary_effects(self, weighted: Array, secondary_loadings: Array) -> None:
        partition = self.partition
        cells, column_count, schur_size = (
            partition.cells,
            partition.primary_column_count,
            partition.secondary_count,
        )
        cross = np.array(
            [
                np.bincount(cells.row_cells.ravel(), (values * secondary_loadings).ravel())
                for values in weighted[:column_count]
            ]
        )
        self._cell_coupling = _multiply_blocks(self.block_inverse.take(cells.levels, axis=-1), cross)
        self._coupling = self._build_matrix(self._cell_coupling)
        products = weighted[column_count:, None] * secondary_loadings
        schur = np.bincount(self._pair_indices.ravel(), products.ravel(), schur_size * schur_size).reshape(
            schur_size, schur_size
        )
        schur.flat[:: schur_size + 1] += 1
        eliminated = self._build_matrix(cross).T @ self._coupling
        schur -= eliminated if isinstance(eliminated, np.ndarray) else eliminated.toarray()
        if (factor := compute_cholesky(schur)) is None:
            raise ConvergenceError("The conditional precision of the random effects is singular.")
        self._schur_factor = factor
        self.log_determinant += 2 * float(np.log(factor.diagonal()).sum())

    @property
    def _pair_indices(self) -> Array:
        """The flat index in `S` of each pair of a row's secondary effects."""
        indices = self.partition.secondary_indices
        return indices[:, None] * self.partition.secondary_count + indices

    def _build_matrix(self, cell_values: Array) -> Any:
        """Map `(primary_column_count, cell_count)` to a `(primary_count, secondary_count)` matrix."""
        partition, cells = self.partition, self.partition.cells
        shape = partition.primary_count, partition.secondary_count
        if cell_values.size > MIN_DENSE_SHARE * shape[0] * shape[1]:
            matrix = np.zeros((len(cell_values), len(partition.level_starts), shape[1]))
            matrix[:, cells.levels, cells.effects] = cell_values
            return matrix.reshape(shape)
        starts = np.add.outer(np.arange(len(cell_values)) * len(cells.levels), cells.level_starts[:-1])
        effects = np.tile(cells.effects, len(cell_values))
        return csr_array((cell_values.ravel(), effects, np.append(starts, cell_values.size)), shape)

    def solve_system(self, vectors: Array) -> Array:
        """Multiply `(..., effect_count)` by the inverse of `H`."""
        partition, leading_shape = self.partition, vectors.shape[:-1]
        primary = vectors[..., : partition.primary_count]
        by_level = primary.reshape(*leading_shape, partition.primary_column_count, -1)
        solution = _multiply_blocks(self.block_inverse, by_level).reshape(primary.shape)
        if not partition.secondary_count:
            return solution
        remainder = vectors[..., partition.primary_count :].T - self._coupling.T @ primary.T
        secondary = lapack.dpotrs(self._schur_factor, remainder)[0]
        return np.concatenate([solution - (self._coupling @ secondary).T, secondary.T], axis=-1)

    def compute_step(self, point: Array, score: Array, secants: Sequence[Secant]) -> tuple[Array, float]:
        """Return the Newton step and decrement, as `InformationFactor` does."""
        step = self.solve_system(score)
        return step, float(step @ score)

    def multiply_row_covariances(self, values: Array) -> Array:
        """Multiply each row's `values` by the block of the inverse of `H` for that row's effects.

        `values` and the result are `(random_column_count, row_count)`.
        """
        partition, column_count = self.partition, self.partition.primary_column_count
        if not partition.secondary_count:
            return _multiply_blocks(partition.expand_levels(self.block_inverse), values)
        primary, cross, secondary = self._row_covariances
        return np.concatenate(
            [
                _multiply_blocks(primary, values[:column_count])
                + _multiply_blocks(cross, values[column_count:]),
                _multiply_blocks(cross.swapaxes(0, 1), values[:column_count])
                + _multiply_blocks(secondary, values[column_count:]),
            ]
        )

    @cached_property
    def _row_covariances(self) -> tuple[Array, Array, Array]:
        """The primary, cross and secondary blocks of the inverse of `H`, with rows on the last axis."""
        partition, cells = self.partition, self.partition.cells
        upper = lapack.dpotri(self._schur_factor)[0]
        schur_inverse = upper + np.triu(upper, 1).T

        # The cross block is -E inverse(S). Only its entries at the cells are required.
        level_count, cross = len(partition.level_starts), np.empty_like(self._cell_coupling)
        chunk_length = MAX_PRODUCT_SIZE // partition.secondary_count
        for column, start in np.ndindex(len(cross), -(-level_count // chunk_length)):
            start, stop = start * chunk_length, min((start + 1) * chunk_length, level_count)
            product = (
                self._coupling[column * level_count + start : column * level_count + stop] @ schur_inverse
            )
            span = slice(cells.level_starts[start], cells.level_starts[stop])
            cross[column, span] = -product[cells.levels[span] - start, cells.effects[span]]

        corrections = np.add.reduceat(cross[:, None] * self._cell_coupling, cells.level_starts[:-1], axis=-1)
        return (
            partition.expand_levels(self.block_inverse - corrections),
            cross.take(cells.row_cells, axis=-1),
            schur_inverse.take(self._pair_indices),
        )


def _multiply_blocks(matrices: Array, vectors: Array) -> Array:
    """Map `(a, b, count)` and `(..., b, count)` to `(..., a, count)`."""
    return np.einsum("abn,...bn->...an", matrices, vectors)


def _invert_blocks(blocks: Array) -> tuple[Array, float]:
    """Invert positive definite `(size, size, count)` in place, by Gauss-Jordan elimination.

    Return the inverses and the sum of the log-determinants. `np.linalg.inv` has a high cost per matrix.
    """
    log_determinant = 0.0
    for index in range(len(blocks)):
        pivot, column = blocks[index, index].copy(), blocks[:, index].copy()
        log_determinant += float(np.log(pivot).sum())
        column[index], blocks[:, index], blocks[index, index] = 0.0, 0.0, 1.0
        blocks[index] /= pivot
        blocks -= column[:, None] * blocks[index]
    return blocks, log_determinant
