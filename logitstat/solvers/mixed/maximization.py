"""Maximization of the marginal likelihood, with the choice of the quadrature order."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from logitstat.errors import ConvergenceError
from logitstat.families.glm import GLMFamily
from logitstat.families.mixed import MixedFamily
from logitstat.linalg.cholesky import InformationFactor, Secant, compute_cholesky, equilibrate_matrix
from logitstat.solvers.maximum_likelihood import DEFAULT_MAX_ITERATIONS, maximize_likelihood
from logitstat.solvers.mixed.laplace import Expansion, Integrand
from logitstat.solvers.mixed.likelihood import MarginalLikelihood
from logitstat.solvers.mixed.partitions import split_partitions
from logitstat.solvers.mixed.structure import RandomStructure, find_diagonal_parameters, get_whitening
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import IterationError, Objective, ObjectiveValue, OptimizeResult
from logitstat.solvers.problem import Problem, Solution
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.typing import Array

NODE_COUNTS = (7, 11, 17, 25, 41, 65, 101, 161, 255, 401)
# The first node count for small data, and the least at which Louis's identity gives the final information.
MIN_PRECISE_NODE_COUNT = 25
MAX_SMALL_ROW_COUNT = 5_000
STABLE_DECREMENT = 2.5e-5  # the next order moves no estimate by more than 0.005 standard errors
STABLE_LOGLIK_CHANGE = 0.01  # and changes the log-likelihood by less than this,
STABLE_CHANGE_PER_LEVEL = 1e-5  # or than this for each level; its own error is then far smaller

# The Newton decrement at which to stop. With more levels, the information changes less per standard error.
TOLERANCE_PER_LEVEL = 1e-11
MAX_TOLERANCE = 1e-7
MAX_APPROXIMATE_ITERATIONS = 25  # iterations with the approximate information, before the exact one is used

# The following are standard deviations on the link scale.
INITIAL_STD_DEV_RANGE = (0.2, 1.5)
MIN_STEP_LIMIT = 0.5  # a step changes a factor parameter by at most this, or the largest parameter's size
MAX_STD_DEV = 25.0  # at this size, the outcomes within a level are determined by its effect
ZERO_STD_DEV = 1e-5  # Newton's method converges to a boundary optimum far more closely than this
SADDLE_STEP = 0.1
RESTART_STD_DEV = 2.0

MAX_SADDLE_COUNT = 5
MIN_RESTART_GAIN = 1e-4  # log-likelihood; a smaller difference is the error of the same maximum
FLAT_EIGENVALUE = 2e-5  # of an equilibrated information; the error of the differences is below this


class InfiniteVarianceError(ConvergenceError):
    """The likelihood increases toward an infinite variance of the random column `column`."""

    def __init__(self, column: int) -> None:
        super().__init__("A variance of the random effects has no finite estimate.")
        self.column = column


class UnidentifiedVarianceError(ConvergenceError):
    """The likelihood is constant along a combination of the variances of the random `columns`."""

    def __init__(self, columns: Array) -> None:
        super().__init__("The variances of the random effects are not identified.")
        self.columns = columns


class SaddlePointError(ConvergenceError):
    """The information is indefinite where the gradient is 0."""


class ModifiedInformationFactor(InformationFactor):
    """Newton steps for a likelihood that is not concave (Nocedal and Wright 2006, section 3.4).

    Negative eigenvalues change sign, and steps in the factor parameters are bounded.
    """

    def __init__(self, information: Array, coefficient_count: int) -> None:
        self.coefficient_count, self.ascent_direction = coefficient_count, None
        scaled, scale = equilibrate_matrix(information)
        if compute_cholesky(scaled) is None:
            eigenvalues, eigenvectors = np.linalg.eigh(scaled)
            if eigenvalues[0] < -FLAT_EIGENVALUE:
                self.ascent_direction = eigenvectors[:, 0] / scale
            information = (eigenvectors * np.abs(eigenvalues)) @ eigenvectors.T * scale * scale[:, None]
        super().__init__(information)

    def compute_step(self, point: Array, score: Array, secants: Sequence[Secant]) -> tuple[Array, float]:
        step, decrement = super().compute_step(point, score, secants)
        size, change = (np.abs(vector[self.coefficient_count :]).max(initial=0) for vector in (point, step))
        length = min(max(size, MIN_STEP_LIMIT) / change, 1.0) if change else 1.0
        return step * length, decrement * length


@dataclass(frozen=True, kw_only=True)
class MixedSolution(Solution):
    """A Solution whose objective is the marginal likelihood with `node_count` nodes."""

    family: MixedFamily
    structure: RandomStructure
    likelihood: MarginalLikelihood
    node_count: int = 1
    is_node_count_fixed: bool = True

    def evaluate_objective(self, point: Array, needs_information: bool) -> ObjectiveValue:
        return self.likelihood.evaluate_objective(
            point, needs_information, node_count=self.node_count, is_exact=False
        )

    def build_objective(self, max_variance_inflation: float | None = None) -> Objective:
        factorize = partial(ModifiedInformationFactor, coefficient_count=len(self.params))
        return Objective(self.evaluate_objective, is_information_approximate=True, factorize=factorize)

    def refit_problem(
        self, columns: Array | None, problem: Problem | None = None, start: Array | None = None
    ) -> Solution:
        """`start` is ignored: a variance of 0 in it would be a stationary point of every model."""
        fixed = maximize_likelihood(replace(problem or self.problem, family=self.family.conditional), columns)
        node_count = self.node_count if self.is_node_count_fixed else None
        return solve_mixed_model(fixed, self.structure, node_count, DEFAULT_MAX_ITERATIONS)


def solve_mixed_model(
    fixed: Solution, structure: RandomStructure, node_count: int | None, max_iterations: int
) -> MixedSolution:
    """Extend the fit without random effects, whose basis and separation hold for the mixed model too.

    A separated row has likelihood 1 for every random effect. `node_count` is 1 for the Laplace
    approximation, and None to increase it until the fit is stable.
    """
    initial = replace(_initialize_solution(fixed, structure), is_node_count_fixed=node_count is not None)
    solution = _maximize_from_start(initial, node_count, max_iterations)
    # Unbalanced groups can give one maximum near a variance of 0, and another far from it.
    diagonal = len(fixed.params) + find_diagonal_parameters(structure.factor_basis)
    is_worse_than_fixed = solution.loglik < fixed.loglik - MIN_RESTART_GAIN
    if is_worse_than_fixed or np.abs(solution.params[diagonal]).min() < INITIAL_STD_DEV_RANGE[0]:
        params = initial.params.copy()
        params[diagonal] = SADDLE_STEP if is_worse_than_fixed else RESTART_STD_DEV
        initial.likelihood.reset_modes()
        with suppress(ConvergenceError):
            restarted = _maximize_from_start(replace(initial, params=params), node_count, max_iterations)
            solution = restarted if restarted.loglik > solution.loglik + MIN_RESTART_GAIN else solution
    return solution


def _maximize_from_start(
    initial: MixedSolution, node_count: int | None, max_iterations: int
) -> MixedSolution:
    if node_count is None:
        result, node_count = _maximize_until_stable(initial, max_iterations)
    else:
        point, iteration_count, is_exact = initial.point, 0, node_count < MIN_PRECISE_NODE_COUNT
        if is_exact:
            point, iteration_count = _approach_optimum(initial, node_count, max_iterations)
        objective = _build_objective(initial, node_count, is_exact)
        result = _find_local_maximum(objective, point, max_iterations, iteration_count)
    point, coefficient_count = result.point.copy(), initial.likelihood.coefficient_count
    _validate_variances(initial, point, MAX_STD_DEV)
    _validate_identification(initial, result.information_factor)
    point[coefficient_count:] = np.where(
        np.abs(point[coefficient_count:]) < ZERO_STD_DEV, 0.0, point[coefficient_count:]
    )
    solution = replace(initial, node_count=node_count).apply_result(result._replace(point=point))
    return cast("MixedSolution", solution)


def _initialize_solution(fixed: Solution, structure: RandomStructure) -> MixedSolution:
    conditional, source, cone = fixed.problem.family, fixed.source, fixed.cone
    assert isinstance(conditional, GLMFamily) and isinstance(source, MemorySource)
    factor_basis = structure.factor_basis
    # Whitening the columns once keeps the rounding error of an uncentered column out of the derivatives.
    whitening = get_whitening(factor_basis)
    block = replace(source.block, random_design=np.dot(whitening.T, source.block.random_design))
    partitions, column_order = split_partitions(block, structure)
    unit_basis = np.rint(np.linalg.solve(whitening, factor_basis))[..., column_order]

    def append_factor_parameters(values: Array, fill_value: float = 0.0) -> Array:
        return np.append(values, np.full((*values.shape[:-1], len(factor_basis)), fill_value), axis=-1)

    diagonal = len(fixed.params) + find_diagonal_parameters(factor_basis)[column_order]
    unit_params, params = append_factor_parameters(fixed.params), append_factor_parameters(fixed.params)
    unit_params[diagonal] = 1.0
    limit_family = replace(conditional, limit_direction=fixed.family.limit_direction)
    integrands = [Integrand(partition, limit_family, unit_basis, unit_params) for partition in partitions]
    params[diagonal] = _estimate_std_devs(integrands)
    free_indices = np.append(fixed.free_indices, np.arange(len(fixed.params), len(params)))
    family = MixedFamily(
        conditional=conditional, factor_basis=factor_basis, is_probability=conditional.is_probability
    )
    if cone is not None:
        center, space = append_factor_parameters(cone.center), append_factor_parameters(cone.space)
        cone = cone._replace(center=center, space=space, scale=append_factor_parameters(cone.scale, 1.0))
    return MixedSolution(
        problem=replace(fixed.problem, family=family),
        source=source,
        family=replace(family, limit_direction=None if cone is None else cone.center),
        basis=fixed.basis,
        free_indices=free_indices,
        params=params,
        cone=cone,
        structure=structure,
        # Copies of the integrands have no cached vectors.
        likelihood=MarginalLikelihood([replace(integrand) for integrand in integrands], free_indices),
    )


def _estimate_std_devs(integrands: Sequence[Integrand]) -> Array:
    """Return a moment estimate for each random column (DerSimonian and Laird 1986), as a starting value."""
    excess, information = np.zeros((2, integrands[0].factor_basis.shape[1]))
    for integrand in integrands:
        partition = integrand.partition
        expansion = Expansion(integrand, np.zeros(partition.effect_count))
        weights = partition.sum_by_effect(integrand.loadings**2 * expansion.weights)
        starts = partition.effect_indices.min(axis=1)
        excess += np.add.reduceat(np.where(weights > 0, expansion.mode_scores**2 / weights - 1, 0), starts)
        information += np.add.reduceat(weights, starts)
    return np.sqrt(np.fmax(excess / information, 0)).clip(*INITIAL_STD_DEV_RANGE)


def _build_objective(solution: MixedSolution, node_count: int, is_exact: bool) -> Objective:
    likelihood = solution.likelihood

    def evaluate_bounded(point: Array, needs_information: bool) -> ObjectiveValue:
        _validate_variances(solution, point, 2 * MAX_STD_DEV)  # a step at most doubles the largest parameter
        return likelihood.evaluate_objective(
            point, needs_information, node_count=node_count, is_exact=is_exact
        )

    return Objective(
        evaluate_bounded,
        min(TOLERANCE_PER_LEVEL * likelihood.level_count, MAX_TOLERANCE),
        factorize=partial(ModifiedInformationFactor, coefficient_count=likelihood.coefficient_count),
    )


def _approach_optimum(solution: MixedSolution, node_count: int, max_iterations: int) -> tuple[Array, int]:
    """Take quasi-Newton steps with the approximate information. Return the point and the iteration count."""
    objective = replace(
        _build_objective(solution, node_count, is_exact=False),
        needs_final_information=False,
        is_information_approximate=True,
    )
    try:
        result = _run_newton(objective, solution.point, min(max_iterations, MAX_APPROXIMATE_ITERATIONS))
    except IterationError as error:
        assert error.point is not None
        return error.point, error.iteration
    return result.point, result.iteration_count


def _run_newton(
    objective: Objective, point: Array, max_iterations: int, first_iteration: int = 0
) -> OptimizeResult:
    if not np.isfinite((value := objective.evaluate(point, True)).value):
        raise ConvergenceError(
            "The marginal likelihood cannot be evaluated at the initial estimates. Check the predictors "
            "and the offset for extreme values."
        )
    return maximize_objective(
        objective, point, max_iterations, initial_value=value, first_iteration=first_iteration
    )


def _find_local_maximum(
    objective: Objective, point: Array, max_iterations: int, first_iteration: int
) -> OptimizeResult:
    """A variance of 0 is always stationary, so restart the Newton loop if it stops at a saddle point."""
    for _ in range(MAX_SADDLE_COUNT):
        result = _run_newton(objective, point, max_iterations, first_iteration)
        factor = result.information_factor
        assert isinstance(factor, ModifiedInformationFactor)
        if (direction := factor.ascent_direction) is None:
            return result
        point = result.point + SADDLE_STEP * direction / np.abs(direction[factor.coefficient_count :]).max()
        first_iteration = result.iteration_count
    raise SaddlePointError("The fit ends at a saddle point of the likelihood. Remove a random term.")


def _maximize_until_stable(solution: MixedSolution, max_iterations: int) -> tuple[OptimizeResult, int]:
    """Increase the node count until the optimum of one order is the optimum of the next."""
    is_small = solution.source.row_count <= MAX_SMALL_ROW_COUNT
    max_change = max(STABLE_LOGLIK_CHANGE, STABLE_CHANGE_PER_LEVEL * solution.likelihood.level_count)
    previous: OptimizeResult | None = None
    for node_count in NODE_COUNTS[NODE_COUNTS.index(MIN_PRECISE_NODE_COUNT) * is_small :]:
        objective = _build_objective(solution, node_count, is_exact=False)
        if previous is not None:
            with suppress(IterationError):
                result = _run_newton(replace(objective, tolerance=STABLE_DECREMENT), previous.point, 0)
                factor = result.information_factor
                assert isinstance(factor, ModifiedInformationFactor)
                if factor.ascent_direction is None and abs(result.value - previous.value) < max_change:
                    return result._replace(iteration_count=previous.iteration_count + 1), node_count
        try:
            point = solution.point if previous is None else previous.point
            objective = replace(objective, needs_final_information=False, is_information_approximate=True)
            previous = _find_local_maximum(objective, point, max_iterations, 0)
        except InfiniteVarianceError, SaddlePointError:  # the error of too few nodes can cause either
            previous = None
            solution.likelihood.reset_modes()
    raise InfiniteVarianceError(0)


def _validate_variances(solution: MixedSolution, point: Array, limit: float) -> None:
    sizes = np.abs(point[solution.likelihood.coefficient_count :])
    if sizes.max() > limit:
        raise InfiniteVarianceError(int(solution.family.factor_basis[sizes.argmax()].any(axis=0).argmax()))


def _validate_identification(solution: MixedSolution, factor: InformationFactor) -> None:
    coefficient_count = solution.likelihood.coefficient_count
    # The Cholesky factor of the equilibrated Schur complement.
    profile_factor = factor.factor[coefficient_count:, coefficient_count:]
    eigenvalues, eigenvectors = np.linalg.eigh(profile_factor.T @ profile_factor)
    if eigenvalues[0] < FLAT_EIGENVALUE:
        is_involved = eigenvectors[:, 0] ** 2 > FLAT_EIGENVALUE
        raise UnidentifiedVarianceError(
            np.flatnonzero(solution.family.factor_basis[is_involved].any(axis=(0, 1)))
        )
