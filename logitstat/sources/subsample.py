"""The size and the rows of the subsample that gives a large fit its warm start."""

from dataclasses import replace

import numpy as np

from logitstat.linalg.block import Block
from logitstat.linalg.rare_rows import find_rare_rows

MIN_SAMPLE_SIZE = 2_000  # rows; a smaller sample costs no less
MAX_SAMPLE_SIZE = 100_000  # rows, unless the columns require more; a larger sample saves no iteration
MIN_ROWS_PER_COLUMN = 50  # for a usable estimate of the information matrix
SAMPLING_INTERVAL = 24  # rows of data for each sampled row, between those limits
MIN_SAMPLING_INTERVAL = 5  # a denser sample costs more than the passes that it saves
RUN_LENGTH = 16  # adjacent rows are sampled together, because they share cache lines


def choose_sample_size(row_count: int, column_count: int) -> int | None:
    """Return the number of rows to sample, or None if a sample would save no time."""
    proportional_size = min(row_count // SAMPLING_INTERVAL, MAX_SAMPLE_SIZE)
    size = max(MIN_SAMPLE_SIZE, MIN_ROWS_PER_COLUMN * column_count, proportional_size)
    return size if MIN_SAMPLING_INTERVAL * size <= row_count else None


def sample_rows(block: Block, size: int) -> Block:
    """Return a systematic sample of about `size` rows, with more of the rare rows at lower weights.

    The weights are inverse to the inclusion probabilities, and sum to about the sample's length.
    """
    run_count = max(size // RUN_LENGTH, 1)
    stride = len(block) // run_count
    if stride <= RUN_LENGTH:
        return block
    rng = np.random.default_rng(0)
    # The jitter avoids bias on periodic data.
    starts = np.arange(run_count) * stride + rng.integers(0, stride - RUN_LENGTH, run_count)
    rows = (starts[:, None] + np.arange(RUN_LENGTH)).ravel()
    sample, rate = block.take_rows(rows), len(rows) / len(block)
    rare_rows, rate_factors = find_rare_rows(block, sample)
    if not len(rare_rows):
        return sample
    probabilities = np.minimum(rate * rate_factors, 1.0)
    is_drawn = rng.random(len(rare_rows)) < probabilities
    rows = rows[np.isin(rows, rare_rows, invert=True, kind="table")]
    sample = block.take_rows(np.append(rows, rare_rows[is_drawn]))
    probabilities = np.append(np.full(len(rows), rate), probabilities[is_drawn])
    return replace(sample, weights=sample.apply_weights(len(sample) / len(block) / probabilities))
