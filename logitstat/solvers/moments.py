"""The mean and the variance of each column of the design."""

import numpy as np

from logitstat.linalg.block import Block
from logitstat.sources.base import Source
from logitstat.utils.typing import Array

CANCELLATION_SHARE = 1e-4  # variance over squared mean below which the one-pass formula loses 4 digits
CONSTANT_SHARE = 1e-24  # variance over squared mean below which a column is constant


def compute_column_moments(source: Source) -> tuple[float, Array, Array]:
    """Return the total weight, and each column's weighted mean and variance (exactly 0 if constant)."""
    total_weight, sums, squares = source.map_reduce(_sum_moments)
    means = sums / total_weight
    variances = squares / total_weight - means**2
    inaccurate = np.flatnonzero(variances < CANCELLATION_SHARE * means**2)
    if len(inaccurate):
        selectors = 1.0 * (inaccurate[:, None] == np.arange(len(means)))

        def sum_squared_deviations(block: Block) -> Array:
            deviations = block.multiply_vector(selectors) - means[inaccurate, None]
            return np.vecdot(block.apply_weights(deviations), deviations)

        accurate = source.map_reduce(sum_squared_deviations, len(inaccurate)) / total_weight
        variances[inaccurate] = np.where(accurate > CONSTANT_SHARE * means[inaccurate] ** 2, accurate, 0.0)
    return total_weight, means, variances


def _sum_moments(block: Block) -> tuple[float, Array, Array]:
    weights = block.apply_weights(np.ones(len(block)))
    return (
        float(weights.sum()),
        block.multiply_transpose(weights[None])[0],
        block.sum_column_powers(2, weights),
    )
