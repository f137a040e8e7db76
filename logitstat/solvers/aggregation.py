"""Reduction of equal rows to one weighted row, which leaves the likelihood unchanged."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from logitstat.linalg.block import Block
from logitstat.linalg.duplicates import draw_hash_coefficients, group_equal_rows, hash_block_rows
from logitstat.solvers.problem import Problem, Solution
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.call_context import limit_blas_for_call
from logitstat.utils.parallel import map_reduce
from logitstat.utils.typing import Array

MIN_ROW_COUNT = 10_000  # a smaller fit is dominated by fixed costs
MAX_DISTINCT_SHARE = 0.2  # of the rows; aggregation costs about two passes, and saves little above this
SAMPLED_ROWS_PER_ROOT = 6  # times the root of the row count: about 90 equal pairs at MAX_DISTINCT_SHARE
CHUNK_ROW_COUNT = 2**16  # rows that are grouped at once, so that temporaries stay small


def solve_on_distinct_rows(problem: Problem, solve: Callable[[Problem], Solution]) -> Solution:
    """Return `solve(problem)`, computed on aggregated rows if few rows are distinct."""
    source = problem.source
    if not isinstance(source, MemorySource) or source.order is not None or source.row_count < MIN_ROW_COUNT:
        return solve(problem)
    block, row_count = source.block, source.row_count
    limit_blas_for_call(row_count)
    sample_size = int(SAMPLED_ROWS_PER_ROOT * np.sqrt(row_count))
    sample = block.take_rows(np.random.default_rng(0).choice(row_count, sample_size, replace=False))
    coefficients = draw_hash_coefficients(sample)
    if _estimate_distinct_count(hash_block_rows(sample, coefficients)) > MAX_DISTINCT_SHARE * row_count:
        return solve(problem)

    distinct, counts = _aggregate_rows(block, coefficients)
    solution = solve(replace(problem, source=MemorySource(distinct)))
    # Covariances and diagnostics need the original rows.
    basis = replace(solution.basis, column_norms=np.sqrt(distinct.sum_column_powers(2, counts)))
    return replace(solution, problem=problem, basis=basis, source=basis.transform_source(source))


def _estimate_distinct_count(hashes: Array) -> float:
    """Estimate the number of distinct values in the population from a sample (Chao 1984)."""
    _, counts = np.unique(hashes, return_counts=True)
    return float(len(counts) + np.sum(counts == 1) ** 2 / (2 * np.sum(counts == 2) + 1))


def _aggregate_rows(block: Block, coefficients: Array) -> tuple[Block, Array]:
    """Return the distinct rows with their total weights, and the number of rows that each replaces."""

    def aggregate_chunk(start: int) -> list[tuple[Array, Array, Array]]:
        chunk = block.take_rows(slice(start, start + CHUNK_ROW_COUNT))
        rows, groups = group_equal_rows(chunk, coefficients)
        counts = np.bincount(groups)
        weights = counts if chunk.weights is None else np.bincount(groups, chunk.weights)
        return [(start + rows, counts, weights)]

    chunks = map_reduce(aggregate_chunk, range(0, len(block), CHUNK_ROW_COUNT), use_threads=True)
    candidate_rows, counts, weights = map(np.concatenate, zip(*chunks, strict=True))
    candidates = block.take_rows(candidate_rows)
    rows, groups = group_equal_rows(candidates, coefficients)
    distinct = replace(candidates.take_rows(rows), weights=np.bincount(groups, weights))
    return distinct, np.bincount(groups, counts)
