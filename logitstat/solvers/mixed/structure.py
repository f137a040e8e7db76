"""The parameterization of the covariance of the random effects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from logitstat.utils.typing import Array


class RandomStructure(NamedTuple):
    """The random part of a model, apart from its columns.

    Attributes
    ----------
    groups : (grouping_count, row_count)
        Consecutive level codes.
    column_groupings
        The row of `groups` for each random column.
    factor_basis : (factor_parameter_count, random_column_count, random_column_count)
        As in `MixedFamily`.
    """

    groups: Array
    column_groupings: Sequence[int]
    factor_basis: Array
    grouping_names: Sequence[str]


def build_factor_basis(random_design: Array, blocks: Sequence[range]) -> Array:
    """Return the basis for effects that are correlated within `blocks`, each of full column rank.

    The factor parameters are the lower triangle of a Cholesky factor for orthonormalized columns. They are
    therefore on the link scale, whatever the units and the origin of a column.
    """
    column_count, row_count = random_design.shape
    matrices = []
    for block in blocks:
        triangle = np.linalg.qr(random_design[block].T, mode="r") / np.sqrt(row_count)
        whitening = solve_triangular(triangle * np.sign(triangle.diagonal())[:, None], np.eye(len(block)))
        for row, column in zip(*np.tril_indices(len(block)), strict=True):
            matrices.append(np.zeros((column_count, column_count)))
            matrices[-1][block, block[column]] = whitening[:, row]
    return np.array(matrices)


def find_diagonal_parameters(factor_basis: Array) -> Array:
    """Return the diagonal factor parameter of each random column, which is the first to use it."""
    return factor_basis.any(axis=1).argmax(axis=0)


def get_whitening(factor_basis: Array) -> Array:
    """Return `T`, for which the columns of `Z T` are orthonormal within each block."""
    return factor_basis[find_diagonal_parameters(factor_basis)].sum(axis=0)
