"""The conditional modes of a fitted mixed model, on the scale of its random columns."""

from typing import NamedTuple

import numpy as np

from logitstat.families.mixed import add_random_effects
from logitstat.solvers.mixed.maximization import MixedSolution
from logitstat.solvers.mixed.structure import get_whitening
from logitstat.utils.typing import Array


class ModeSummary(NamedTuple):
    """`modes` and `std_devs` are those of each row's levels, `(random_column_count, row_count)`.

    `pearson_chi2` measures the residuals given the modes. It is 0 for a binary outcome.
    """

    modes: Array
    std_devs: Array
    pearson_chi2: float


def summarize_modes(solution: MixedSolution) -> ModeSummary:
    factor_parameters = solution.point[solution.likelihood.coefficient_count :]
    modes, variances = np.empty((2, solution.family.factor_basis.shape[1], solution.source.row_count))
    whitening, pearson_chi2 = get_whitening(solution.family.factor_basis), 0.0
    for expansion in solution.likelihood.find_modes(solution.point):
        rows, shape = expansion.partition.row_indices, expansion.row_modes.shape
        factor = np.tensordot(factor_parameters, expansion.integrand.factor_basis, 1)
        whitened_modes = np.dot(factor, expansion.row_modes)
        modes[:, rows] = np.dot(whitening, whitened_modes)
        for column, weights in enumerate(whitening @ factor):
            products = expansion.precision.multiply_row_covariances(np.broadcast_to(weights[:, None], shape))
            variances[column, rows] = np.dot(weights, products)
        block = expansion.partition.block
        if block.trials is not None or not solution.family.is_probability:
            conditional = add_random_effects(block, whitened_modes)
            (residuals,) = solution.family.compute_residuals(conditional, solution.params, "pearson")
            frequencies = 1.0 if block.frequency_weights is None else block.frequency_weights
            pearson_chi2 += float((residuals**2 * frequencies).sum())
    return ModeSummary(modes, np.sqrt(variances), pearson_chi2)
