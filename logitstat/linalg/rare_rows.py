"""Detection of the rows that a uniform sample represents poorly: rare levels and extreme values."""

import numpy as np

from logitstat.linalg.block import Block
from logitstat.utils.parallel import map_reduce
from logitstat.utils.typing import Array

MIN_EFFECTIVE_COUNT = 100  # sampled rows that should share the variation of each column
CHUNK_ROW_COUNT = 2**16  # rows that are examined at once, so that temporaries stay small
MIN_SUM_OF_SQUARES = 1e-200  # replaces 0, so that any deviation in the other rows is selected


def find_rare_rows(block: Block, sample: Block) -> tuple[Array, Array]:
    """Return the rows of `block` that need a higher sampling rate than `sample` has, and the factors.

    The factor of a row is its leverage in the sample, as if the columns were orthogonal, multiplied by
    `MIN_EFFECTIVE_COUNT`. It is computed only from the columns whose variation lies in fewer sampled rows.
    """
    means, multipliers = _find_concentrated_columns(sample)
    cell_factors, parts = _find_rare_cells(sample)
    columns = [column for dense in block.dense for column in dense]

    def examine_chunk(start: int) -> list[tuple[Array, Array]]:
        rows = slice(start, start + CHUNK_ROW_COUNT)
        factors = np.zeros(min(CHUNK_ROW_COUNT, len(block) - start))
        for index, multiplier in multipliers.items():
            factors += np.square(columns[index][rows] - means[index]) * multiplier
        for part in parts:
            assert block.coded is not None
            factors += cell_factors.take(block.coded.codes[rows, part])
        indices = np.flatnonzero(factors > 1)
        return [(start + indices, factors[indices])]

    if not multipliers and not parts:
        return np.empty(0, dtype=int), np.empty(0)
    chunks = map_reduce(examine_chunk, range(0, len(block), CHUNK_ROW_COUNT), use_threads=True)
    indices, factors = map(np.concatenate, zip(*chunks, strict=True))
    return indices, factors


def _find_concentrated_columns(sample: Block) -> tuple[Array, dict[int, float]]:
    """Return the mean of each dense column, and a multiplier of the squared deviations for some of them."""
    squares = np.concatenate(sample.dense)
    means = squares.mean(axis=1)
    squares -= means[:, None]
    squares *= squares
    sums = squares.sum(axis=1)
    # Kish's effective count of the squared deviations. It is about the number of ones of a rare indicator.
    is_concentrated = sums**2 <= MIN_EFFECTIVE_COUNT * np.vecdot(squares, squares)
    is_concentrated[:1] &= (means[:1] != 1) | (sums[:1] > 0)  # skips the usual intercept
    return means, {
        index: MIN_EFFECTIVE_COUNT / max(sums[index], MIN_SUM_OF_SQUARES)
        for index in np.flatnonzero(is_concentrated).tolist()
    }


def _find_rare_cells(sample: Block) -> tuple[Array, list[int]]:
    """Return the factor of each coded cell, and the coded parts in which one is positive."""
    coded = sample.coded
    if coded is None:
        return np.empty(0), []
    counts = np.bincount(coded.codes.ravel("K"), minlength=coded.column_count)
    factors = (counts < MIN_EFFECTIVE_COUNT) * MIN_EFFECTIVE_COUNT / np.maximum(counts, MIN_SUM_OF_SQUARES)
    return factors, np.flatnonzero(np.add.reduceat(factors, coded.column_offsets[:-1])).tolist()
