"""The marginal log-likelihood of a mixed model, summed over its partitions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from logitstat.errors import ConvergenceError
from logitstat.linalg.cholesky import InformationFactor
from logitstat.solvers.mixed.laplace import MODE_TOLERANCE, Expansion, Integrand
from logitstat.solvers.mixed.quadrature import Quadrature
from logitstat.solvers.objective import ObjectiveValue
from logitstat.utils.call_context import begin_pass
from logitstat.utils.parallel import map_reduce
from logitstat.utils.typing import Array

# In standard errors for coefficients, and on the link scale for factor parameters. It balances the
# truncation error of a forward difference against the rounding error of the gradient.
DIFFERENCE_STEP = 1e-6
MIN_LOUIS_NODE_COUNT = 7  # with fewer nodes, Louis's identity is inaccurate for large groups
MIN_THREADED_ROW_COUNT = 10_000  # in one partition; on shorter vectors, threads only contend for the GIL
MAX_LOUIS_PRECISION = 1e4  # the identity subtracts terms of this size, so it loses digits for large counts


class MarginalLikelihood:
    """A function of the free parameters. The modes at the best point so far give the next starting values.

    `integrands` has one element for each partition. `free_indices` ends with the factor parameters.
    """

    def __init__(self, integrands: Sequence[Integrand], free_indices: Array) -> None:
        self.integrands, self.free_indices = integrands, free_indices
        self.coefficient_count = len(free_indices) - len(integrands[0].factor_basis)
        self.level_count = sum(len(integrand.partition.level_starts) for integrand in integrands)
        max_row_count = max(len(integrand.partition.block) for integrand in integrands)
        self._is_threaded = max_row_count >= MIN_THREADED_ROW_COUNT
        self.reset_modes()

    def reset_modes(self) -> None:
        self._best_expansions: Sequence[Expansion] = ()
        self._best_value = -np.inf

    def __reduce__(self) -> tuple[Any, ...]:
        return MarginalLikelihood, (self.integrands, self.free_indices)  # the expansions hold closures

    def _map_partitions(self, function: Callable[[int], Any]) -> Any:
        begin_pass()
        return map_reduce(function, range(len(self.integrands)), self._is_threaded)

    def _embed_free(self, point: Array) -> Array:
        params = np.zeros(len(self.integrands[0].params))
        params[self.free_indices] = point
        return params

    def find_modes(self, point: Array) -> list[Expansion]:
        params, previous = self._embed_free(point), self._best_expansions

        def find_partition_modes(index: int) -> list[Expansion]:
            if previous and np.array_equal(previous[index].integrand.params, params):
                return [previous[index]]
            integrand = replace(self.integrands[index], params=params)
            if previous:
                return [integrand.find_modes(previous[index].predict_modes(integrand))]
            return [integrand.find_modes(np.zeros(integrand.partition.effect_count))]

        return self._map_partitions(find_partition_modes)

    def evaluate_objective(
        self, point: Array, needs_information: bool, *, node_count: int, is_exact: bool
    ) -> ObjectiveValue:
        """Return the approximation with `node_count` nodes; 1 node is the Laplace approximation.

        If `is_exact`, the information is the derivative of the gradient. Otherwise it is a cheaper estimate.
        """
        try:
            expansions = self.find_modes(point)
            max_precision = max(1 / expansion.precision.block_inverse[0, 0].min() for expansion in expansions)
            is_exact |= node_count >= MIN_LOUIS_NODE_COUNT and max_precision > MAX_LOUIS_PRECISION
            uses_louis = needs_information and not is_exact and node_count >= MIN_LOUIS_NODE_COUNT
            value, gradient, information = self._map_partitions(
                lambda index: _integrate_partition(expansions[index], node_count, uses_louis)
            )
        except ConvergenceError:  # the line search then shortens the step
            return ObjectiveValue(-np.inf, np.zeros(len(point)))
        if not np.isfinite(value + gradient.sum()):
            return ObjectiveValue(-np.inf, np.zeros(len(point)))
        if value >= self._best_value - 1:  # the tolerance admits a change of `node_count`
            self._best_expansions, self._best_value = expansions, value

        score = gradient[self.free_indices]
        if uses_louis:
            information = information[np.ix_(self.free_indices, self.free_indices)]
        elif needs_information:
            # The rounding error of a Schur complement grows with the precision that it eliminates.
            has_schur = expansions[0].partition.secondary_count > 0
            step = max(DIFFERENCE_STEP, np.sqrt(np.finfo(float).eps * max_precision) * has_schur)
            information = self._differentiate_score(expansions, score, node_count, is_exact, step)
        return ObjectiveValue(value, score, information, noise=MODE_TOLERANCE * len(expansions))

    def _differentiate_score(
        self, expansions: Sequence[Expansion], score: Array, node_count: int, is_exact: bool, step: float
    ) -> Array:
        """Return minus the forward differences of `score`, except in the block that has an analytic form.

        The coefficients are whitened first, so that collinearity does not amplify the truncation error.
        """
        coefficient_count, columns = self.coefficient_count, self.free_indices[: self.coefficient_count]
        analytic = self._map_partitions(lambda index: expansions[index].compute_coefficient_information())
        analytic = analytic[np.ix_(columns, columns)]
        whitening = InformationFactor(analytic).covariance_factor.T
        directions = block_diag(whitening, np.eye(len(score) - coefficient_count))
        is_analytic_exact = node_count == 1 and not expansions[0].partition.secondary_count
        first_differenced = coefficient_count if is_analytic_exact or not is_exact else 0

        def compute_shifted_gradients(index: int) -> Array:
            expansion, gradients = expansions[index], []
            for direction in directions[first_differenced:]:
                params = expansion.integrand.params + step * self._embed_free(direction)
                integrand = replace(expansion.integrand, params=params)
                shifted = Expansion(integrand, expansion.predict_modes(integrand))
                gradients.append(_integrate_partition(shifted, node_count, False)[1])
            return np.array(gradients)

        shifted_scores = self._map_partitions(compute_shifted_gradients)[:, self.free_indices]
        whitened = np.empty((len(score), len(score)))
        whitened[:coefficient_count, :coefficient_count] = whitening @ analytic @ whitening.T
        whitened[first_differenced:] = (score - shifted_scores) @ directions.T / step
        whitened[:first_differenced, first_differenced:] = whitened[first_differenced:, :first_differenced].T
        inverse = np.linalg.inv(directions)
        return inverse @ (whitened + whitened.T) @ inverse.T / 2


def _integrate_partition(
    expansion: Expansion, node_count: int, needs_information: bool
) -> tuple[float, Array, Array | None]:
    if node_count == 1:
        integral, information = expansion.integrate_laplace(), None
    else:
        quadrature = Quadrature(expansion, node_count, needs_information)
        integral = quadrature.compute_integral()
        information = quadrature.compute_information() if needs_information else None
    return integral.value, expansion.compute_gradient(integral), information
