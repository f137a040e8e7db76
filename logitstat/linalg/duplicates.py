"""Detection of equal rows in a Block."""

import numpy as np
import pandas as pd

from logitstat.linalg.block import Block
from logitstat.utils.typing import Array


def draw_hash_coefficients(sample: Block) -> Array:
    """Return seeded coefficients for `hash_block_rows`, scaled so that no column of `sample` dominates."""
    norms = np.sqrt(sample.sum_column_powers(2) / len(sample))
    return np.random.default_rng(0).uniform(1, 2, len(norms)) / np.where(norms > 0, norms, 1.0)


def hash_block_rows(block: Block, coefficients: Array) -> Array:
    """Return a number for each row, `(row_count,)`, that depends on its columns, outcome and offset."""
    hashes = block.multiply_vector(coefficients) + np.pi * block.y
    return hashes if block.offset is None else hashes + np.e * block.offset


def group_equal_rows(block: Block, coefficients: Array) -> tuple[Array, Array]:
    """Return one row index for each group of rows, and each row's group.

    Rows in one group have exactly equal columns, outcome and offset. Rarely, equal rows are split.
    """
    groups, hashes = pd.factorize(hash_block_rows(block, coefficients), use_na_sentinel=False)
    representatives = np.empty(len(hashes), dtype=np.intp)
    representatives[groups] = np.arange(len(block))

    # Hashes can collide, so each row is compared with its representative.
    columns = [*(column for dense in block.dense for column in dense), block.y]
    if block.offset is not None:
        columns.append(block.offset)
    if block.coded is not None:
        columns += [*block.coded.codes.T, *(() if block.coded.values is None else block.coded.values.T)]
    is_different = np.zeros(len(block), dtype=bool)
    for column in columns:
        is_different |= column.take(representatives).take(groups) != column
    collisions = np.flatnonzero(is_different)
    groups[collisions] = len(representatives) + np.arange(len(collisions))
    return np.append(representatives, collisions), groups
