"""Block: consecutive rows of the design matrix X, and the products that the library needs.

No other module depends on how the columns are stored. Arrays have one row per column of X, so that
each variable is contiguous.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from logitstat.linalg.coded_factors import CodedFactors, take_last_axis
from logitstat.utils.call_context import get_scratch_matrix
from logitstat.utils.typing import Array

MAX_DENSE_MAP_SIZE = 128  # columns up to which a dense ColumnMap is faster than a sparse one

# NumPy's matmul releases the GIL only if its result has this many elements. A smaller product of long
# vectors is therefore computed as a stack of products over chunks of rows.
MIN_GIL_FREE_SIZE = 500
CHUNK_LENGTH = 256
MIN_CHUNK_COUNT = 16

MAX_BINCOUNT_COLUMNS = 3  # dense columns up to which `bincount` is faster than a sparse matrix product

_ROW_FIELDS = ("y", "weights", "frequency_weights", "trials", "offset", "groups", "clusters", "random_design")


@dataclass(frozen=True)
class ColumnMap:
    """The sparse matrix M with X = S M, where S holds the stored columns: dense first, then coded.

    It holds the column order and the factors' contrasts, as entries `M[stored, column] = value`.
    Each column of X uses either one dense column or the cells of one coded part.
    """

    stored: Array
    column: Array
    value: Array
    shape: tuple[int, int]

    @cached_property
    def matrix(self) -> Array | csr_array:
        if max(self.shape) > MAX_DENSE_MAP_SIZE:
            return csr_array((self.value, (self.stored, self.column)), shape=self.shape)
        matrix = np.zeros(self.shape)
        matrix[self.stored, self.column] = self.value
        return matrix

    @cached_property
    def transpose(self) -> Array | csr_array:
        return self.matrix.T


@dataclass(frozen=True)
class Block:
    """Dense columns and coded factors for some rows, with per-row data of shape `(row_count,)`.

    Attributes
    ----------
    dense
        Matrices of shape `(stored_column_count, row_count)`.
    y
        The outcome. With `trials`, the proportion of events.
    weights
        The multiplier of each row's log-likelihood. `frequency_weights` and `trials` are factors of it.
    exact_ties
        Whether equal rows must get bitwise equal products. Ranks depend on that, and BLAS does not
        guarantee it.
    random_design : (random_column_count, row_count)
        In a mixed model, the columns that have random coefficients.
    """

    dense: tuple[Array, ...]
    coded: CodedFactors | None = None
    column_map: ColumnMap | None = None
    y: Any = None
    weights: Array | None = None
    frequency_weights: Array | None = None
    trials: Array | None = None
    offset: Array | None = None
    groups: Any = None
    clusters: Any = None
    exact_ties: bool = False
    random_design: Any = None

    def __len__(self) -> int:
        return self.dense[0].shape[1]

    @cached_property
    def dense_column_count(self) -> int:
        return sum(map(len, self.dense))

    @cached_property
    def column_count(self) -> int:
        return self.dense_column_count if self.column_map is None else self.column_map.shape[1]

    def take_rows(self, rows: slice | Array) -> Block:
        row_data = {
            name: take_last_axis(values, rows)
            for name in _ROW_FIELDS
            if (values := getattr(self, name)) is not None
        }
        return Block(
            tuple(take_last_axis(dense, rows) for dense in self.dense),
            self.coded and self.coded.take_rows(rows),
            self.column_map,
            exact_ties=self.exact_ties,
            **row_data,
        )

    def apply_weights(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def multiply_vector(self, coefficients: Array) -> Array:
        """Return X b, `(..., row_count)`, for a vector b or for each row of a matrix."""
        stored = self._to_stored(coefficients.T).T
        start = len(self.dense[0])
        multiply = partial(np.einsum, "...j,jm->...m") if self.exact_ties else np.matmul
        product = multiply(stored[..., :start], self.dense[0])
        for dense in self.dense[1:]:
            if len(dense):
                product += multiply(stored[..., start : start + len(dense)], dense)
                start += len(dense)
        if self.coded is not None:
            self.coded.add_product(stored[..., start:], product)
        return product

    def multiply_transpose(self, values: Array) -> Array:
        """Return X' v, `(vector_count, column_count)`, for `values` of shape `(vector_count, row_count)`."""
        sums = [_compute_inner_products(dense, values) for dense in self.dense]
        if self.coded is not None:
            sums.append(self.coded.multiply_transpose(values).T)
        return self._from_stored(sums[0] if len(sums) == 1 else np.concatenate(sums)).T

    def compute_gram(self, weights: Array | None) -> Array:
        """Return X' diag(w) X, for `weights` of either sign."""
        count, coded = self.dense_column_count, self.coded
        # The sparse product with the coded factors needs each row's values to be adjacent.
        is_row_major = coded is not None and count > MAX_BINCOUNT_COLUMNS
        scaled = (
            get_scratch_matrix(len(self), count).T if is_row_major else get_scratch_matrix(count, len(self))
        )
        if weights is None:
            signed = np.concatenate(self.dense, out=scaled)
            weights = roots = np.ones(len(self))
        elif weights.min(initial=0.0) >= 0:
            signed = self._scale_dense(roots := np.sqrt(weights), out=scaled)
        else:
            signed = self._scale_dense(roots := np.sqrt(np.abs(weights)), out=scaled) * np.sign(weights)
        # Unlike matmul, np.dot releases the GIL for a small result. Given S and S', it calls syrk.
        gram = np.dot(signed, scaled.T)
        if coded is not None:
            if is_row_major:
                cross = coded.multiply_transpose_matrix(signed.T, roots)
            else:
                cross = coded.multiply_transpose(signed * roots)
            dense_gram, gram = gram, np.zeros((count + coded.column_count,) * 2)
            gram[:count, :count], gram[:count, count:], gram[count:, :count] = dense_gram, cross, cross.T
            coded.fill_gram(weights, gram[count:, count:])
        return self._from_stored(self._from_stored(gram).T)

    def compute_quadratic_forms(self, matrix: Array) -> Array:
        """Return x' M x for each row x, for a symmetric `matrix` of shape `(column_count, column_count)`."""
        stored, count = self._to_stored(self._to_stored(matrix).T), self.dense_column_count
        dense = self.dense[0] if count == len(self.dense[0]) else np.concatenate(self.dense)
        products = np.matmul(stored[:count, :count], dense, out=get_scratch_matrix(count, len(self)))
        if self.coded is None:
            return np.einsum("ij,ij->j", products, dense)
        self.coded.add_product(2 * stored[:count, count:], products)
        coded_forms = self.coded.compute_quadratic_forms(stored[count:, count:])
        return np.einsum("ij,ij->j", products, dense) + coded_forms

    def sum_column_powers(self, exponent: int, weights: Array | None = None) -> Array:
        """Return the weighted sum of `x ** exponent` for each column, where `exponent >= 1`."""

        def raise_entries(values: Array) -> Array:
            return reduce(np.multiply, [values] * exponent)  # much faster than np.power

        coded, column_map = self.coded, self.column_map
        if coded is not None and coded.values is not None:
            coded = replace(coded, values=raise_entries(coded.values))
        if column_map is not None:
            column_map = replace(column_map, value=raise_entries(column_map.value))
        powers = Block(tuple(map(raise_entries, self.dense)), coded, column_map)
        return powers.multiply_transpose((np.ones(len(self)) if weights is None else weights)[None])[0]

    def sum_by_group(self, values: Array, groups: Array, group_count: int) -> Array:
        """Return X' v within each group, `(column_count, group_count)`."""
        by_group = CodedFactors.from_parts([(groups, values, group_count)]).to_sparse_transpose()
        sums = [(by_group @ dense.T).T for dense in self.dense]
        if self.coded is not None:
            sums.append((by_group @ self.coded.to_sparse_transpose().T).toarray().T)
        return self._from_stored(np.concatenate(sums))

    def to_dense(self) -> Array:
        """Return X', `(column_count, row_count)`."""
        coded = [] if self.coded is None else [self.coded.to_sparse_transpose().toarray(order="C")]
        return self._from_stored(np.concatenate([*self.dense, *coded]))

    def replace_columns(self, columns: Array, new: Block) -> Block:
        """Return a block with the columns of `new` at the indices `columns`, which may extend X.

        Dense columns are shared, not copied.
        """
        old_map, new_map = self._get_column_map(), new._get_column_map()
        is_kept = ~np.isin(old_map.column, columns)
        # The stored order becomes: old dense, new dense, old coded, new coded.
        old_stored = old_map.stored + new.dense_column_count * (old_map.stored >= self.dense_column_count)
        new_stored = new_map.stored + np.where(
            new_map.stored < new.dense_column_count, self.dense_column_count, old_map.shape[0]
        )
        column_map = ColumnMap(
            np.concatenate([old_stored[is_kept], new_stored]),
            np.concatenate([old_map.column[is_kept], columns[new_map.column]]),
            np.concatenate([old_map.value[is_kept], new_map.value]),
            (old_map.shape[0] + new_map.shape[0], max(self.column_count, int(columns.max()) + 1)),
        )
        coded = self.coded or new.coded
        if self.coded and new.coded:
            coded = CodedFactors.from_parts(self.coded.split_parts() + new.coded.split_parts())
        return replace(self, dense=self.dense + new.dense, coded=coded, column_map=column_map)

    def zero_other_columns(self, columns: Array) -> Block:
        """Return a block that is 0 outside `columns`, and stores only the dense columns that they use."""
        column_map, dense_count = self._get_column_map(), self.dense_column_count
        is_kept = np.isin(column_map.column, columns)
        is_stored = np.arange(column_map.shape[0]) >= dense_count
        is_stored[column_map.stored[is_kept]] = True
        boundaries = np.cumsum([len(dense) for dense in self.dense[:-1]], dtype=int)
        masks = np.split(is_stored[:dense_count], boundaries)
        restricted_map = ColumnMap(
            (np.cumsum(is_stored) - 1)[column_map.stored[is_kept]],
            column_map.column[is_kept],
            column_map.value[is_kept],
            (int(is_stored.sum()), self.column_count),
        )
        dense = tuple(dense[mask] for dense, mask in zip(self.dense, masks, strict=True))
        return replace(self, dense=dense, column_map=restricted_map)

    def _scale_dense(self, row_factors: Array, out: Array) -> Array:
        start = 0
        for dense in self.dense:
            np.multiply(dense, row_factors, out=out[start : start + len(dense)])
            start += len(dense)
        return out

    def _get_column_map(self) -> ColumnMap:
        count = self.column_count
        return self.column_map or ColumnMap(np.arange(count), np.arange(count), np.ones(count), (count,) * 2)

    def _to_stored(self, coefficients: Array) -> Array:
        return coefficients if self.column_map is None else self.column_map.matrix @ coefficients

    def _from_stored(self, sums: Array) -> Array:
        return sums if self.column_map is None else self.column_map.transpose @ sums


def _compute_inner_products(dense: Array, values: Array) -> Array:
    """Return `dense @ values.T`, releasing the GIL."""
    chunk_count = dense.shape[1] // CHUNK_LENGTH
    if chunk_count < MIN_CHUNK_COUNT or not 0 < len(dense) * len(values) < MIN_GIL_FREE_SIZE:
        return dense @ values.T
    stop = chunk_count * CHUNK_LENGTH
    left, right = (matrix[:, :stop].reshape(-1, chunk_count, CHUNK_LENGTH) for matrix in (dense, values))
    chunk_products = left.transpose(1, 0, 2) @ right.transpose(1, 2, 0)
    return chunk_products.sum(axis=0) + dense[:, stop:] @ values[:, stop:].T
