"""The conditional modes of one partition, and the Laplace approximation with its analytic gradient."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from logitstat.errors import ConvergenceError
from logitstat.families.glm import GLMFamily
from logitstat.families.links import LogTerms
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import InformationFactor
from logitstat.solvers.mixed.partitions import Partition
from logitstat.solvers.mixed.precision import PrecisionFactor
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import Objective, ObjectiveValue
from logitstat.utils.typing import Array

# The Newton decrement before the last step. After that step, it bounds the error of the log-determinant.
MODE_TOLERANCE = 1e-7
MAX_MODE_ITERATIONS = 100
PREDICTOR_STEP = 1e-7  # on the link scale, for the fourth derivative as a forward difference of the third


class Integral(NamedTuple):
    """An approximate log-likelihood, and its partial derivatives at fixed modes and precision.

    Attributes
    ----------
    row_scores : (row_count,)
        The derivative by each linear predictor.
    loading_scores : (random_column_count, row_count)
    mode_scores : (effect_count,)
    determinant_weights : (row_count,) or float
        The derivative by `-log(det(H)) / 2`, for each row's level.
    """

    value: float
    row_scores: Array
    loading_scores: Array
    mode_scores: Array
    determinant_weights: Array | float = 1.0


@dataclass(frozen=True)
class Integrand:
    """The joint density of a partition's outcomes and effects, at fixed `params`.

    `params` holds the coefficients, then the factor parameters. `factor_basis` is `(factor_parameter_count,
    random_column_count, random_column_count)`, with its last axis in the partition's column order.
    """

    partition: Partition
    family: GLMFamily
    factor_basis: Array
    params: Array

    @cached_property
    def fixed_predictor(self) -> Array:
        return self.family.compute_limit_predictor(self.partition.block, self.params)[0]

    @cached_property
    def loadings(self) -> Array:
        return self.compute_loadings(self.params)

    def compute_loadings(self, params: Array) -> Array:
        block = self.partition.block
        return np.dot(self.factor_basis.T @ params[block.column_count :], block.random_design)

    def evaluate_rows(self, random_predictor: Array) -> LogTerms:
        """Return the unweighted conditional log-likelihood terms."""
        link = self.family.link(self.fixed_predictor + random_predictor)
        return self.family.distribution.compute_loglik_terms(self.partition.block, link)

    def find_modes(self, start: Array) -> Expansion:
        """Maximize over the effects. The log-density is strictly concave in them."""

        def evaluate_effects(effects: Array, needs_information: bool) -> ObjectiveValue:
            expansion = Expansion(self, effects)
            return ObjectiveValue(expansion.log_density, expansion.mode_scores, expansion.weights)

        def factorize_precision(weights: Array) -> InformationFactor:
            return cast("InformationFactor", PrecisionFactor(self.partition, self.loadings, weights))

        initial_value = evaluate_effects(start, True)
        if not np.isfinite(initial_value.value):
            raise ConvergenceError("The conditional likelihood is 0 at the initial random effects.")
        objective = Objective(evaluate_effects, MODE_TOLERANCE, factorize=factorize_precision)
        result = maximize_objective(objective, start, MAX_MODE_ITERATIONS, initial_value=initial_value)
        return Expansion(self, result.point)


class Expansion:
    """The second-order expansion of an integrand at `modes`, of shape `(effect_count,)`."""

    def __init__(self, integrand: Integrand, modes: Array) -> None:
        partition, block = integrand.partition, integrand.partition.block
        self.integrand, self.partition, self.modes = integrand, partition, modes
        self.row_modes = partition.expand_effects(modes)
        self.terms = integrand.evaluate_rows(_sum_products(integrand.loadings, self.row_modes))
        self.slopes = block.apply_weights(self.terms.slope)
        self.weights = block.apply_weights(self.terms.compute_curvature())
        self.log_density = self.terms.sum_values(block.weights) - float(modes @ modes) / 2
        self.mode_scores = partition.sum_by_effect(integrand.loadings * self.slopes) - modes

    @cached_property
    def precision(self) -> PrecisionFactor:
        return PrecisionFactor(self.partition, self.integrand.loadings, self.weights)

    @cached_property
    def weight_slopes(self) -> Array:
        return self.partition.block.apply_weights(self.terms.compute_curvature_slope())

    def integrate_laplace(self) -> Integral:
        value = self.log_density - self.precision.log_determinant / 2
        return Integral(value, self.slopes, self.slopes * self.row_modes, self.mode_scores)

    def _solve_adjoint(self, integral: Integral) -> tuple[Array, Array, Array]:
        """Return the covariances times the loadings, the log-determinant's row scores, and the adjoint."""
        partition, loadings = self.partition, self.integrand.loadings
        covariances = self.precision.multiply_row_covariances(loadings) * integral.determinant_weights
        determinant_scores = _sum_products(loadings, covariances) * self.weight_slopes * -0.5
        mode_scores = integral.mode_scores + partition.sum_by_effect(loadings * determinant_scores)
        return (
            covariances,
            determinant_scores,
            partition.expand_effects(self.precision.solve_system(mode_scores)),
        )

    def compute_gradient(self, integral: Integral) -> Array:
        """Return the total derivative of `integral` by the parameters.

        The modes and the precision depend on the parameters too. One adjoint solve accounts for the modes.
        """
        block, loadings = self.partition.block, self.integrand.loadings
        covariances, determinant_scores, adjoint = self._solve_adjoint(integral)
        indirect_scores = determinant_scores - self.weights * _sum_products(loadings, adjoint)
        loading_scores = (
            integral.loading_scores
            + indirect_scores * self.row_modes
            + self.slopes * adjoint
            - self.weights * covariances
        )
        factor_scores = np.dot(block.random_design, loading_scores.T)
        return np.append(
            block.multiply_transpose((integral.row_scores + indirect_scores)[None]),
            (self.integrand.factor_basis * factor_scores).sum(axis=(1, 2)),
        )

    def predict_modes(self, target: Integrand) -> Array:
        """Return the modes of `target`, to first order in the change of the parameters."""
        integrand, block = self.integrand, self.partition.block
        change = target.params - integrand.params
        loading_change = target.loadings - integrand.loadings
        predictor_change = block.multiply_vector(change[: block.column_count]) + _sum_products(
            loading_change, self.row_modes
        )
        score_change = loading_change * self.slopes - integrand.loadings * (self.weights * predictor_change)
        return self.modes + self.precision.solve_system(self.partition.sum_by_effect(score_change))

    def compute_coefficient_information(self) -> Array:
        """Return minus the Hessian of the Laplace approximation in the coefficients.

        With secondary effects it omits the curvature of the log-determinant, which has no sparse form.
        """
        partition, loadings, weights = self.partition, self.integrand.loadings, self.weights
        columns = partition.block.to_dense()
        mode_slopes = self.precision.solve_system(
            partition.sum_by_effect(columns[:, None] * (loadings * weights))
        )
        # From here on, the columns are the total derivatives of the linear predictor.
        columns = columns - np.einsum("jan,an->jn", partition.expand_effects(mode_slopes), loadings)
        information = mode_slopes @ mode_slopes.T
        if partition.secondary_count:
            return information + Block((columns,)).compute_gram(weights)

        covariances, _, adjoint = self._solve_adjoint(self.integrate_laplace())
        shifted = self.integrand.evaluate_rows(_sum_products(loadings, self.row_modes) + PREDICTOR_STEP)
        shifted_slopes = partition.block.apply_weights(shifted.compute_curvature_slope())
        weights = (
            weights
            + _sum_products(loadings, covariances)
            * (shifted_slopes - self.weight_slopes)
            / (2 * PREDICTOR_STEP)
            + _sum_products(loadings, adjoint) * self.weight_slopes
        )
        # The derivative of each block of H, multiplied by the block's inverse: (a, b, column, level).
        changes = np.array(
            [
                [
                    partition.sum_by_level(columns * (first * second * self.weight_slopes))
                    for second in loadings
                ]
                for first in covariances
            ]
        )
        traces = np.tensordot(changes, changes, ([0, 1, 3], [1, 0, 3]))
        return information + Block((columns,)).compute_gram(weights) - traces / 2


def _sum_products(first: Array, second: Array) -> Array:
    """Map two arrays of shape `(random_column_count, row_count)` to `(row_count,)`."""
    return np.einsum("ij,ij->j", first, second)
