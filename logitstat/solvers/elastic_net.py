"""Ridge, lasso and elastic net as glmnet defines them, by proximal Newton steps (Lee and others 2014)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from logitstat.solvers.basis import Basis, Residualization
from logitstat.solvers.constrained import find_feasible_start
from logitstat.solvers.convergence import QUADRATIC_TOLERANCE_FACTOR
from logitstat.solvers.maximum_likelihood import maximize_likelihood
from logitstat.solvers.moments import compute_column_moments
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import Objective, ObjectiveValue
from logitstat.solvers.penalized_step import BoundedPenalizedFactor, PenalizedFactor, Penalty
from logitstat.solvers.problem import Problem, Solution
from logitstat.utils.typing import Array

# The grid of strengths, as in glmnet
PATH_LENGTH = 100
TALL_PATH_RATIO = 1e-4  # the last strength over the first, with more rows than columns
WIDE_PATH_RATIO = 1e-2
MIN_GRID_L1_RATIO = 1e-3  # ridge has no strength at which every slope is 0
RIDGE_L1_RATIO = 0.01  # below this, glmnet's grid often ends before the best strength, so it is extended

# Newton decrements for each unit of weight, before the last step
FINAL_TOLERANCE = 1e-18
PATH_TOLERANCE = 1e-10
# A given decrement changes a mean deviance less if there are more rows. Beyond this many, the path's
# tolerance grows in proportion, up to glmnet's default.
BASE_ROW_COUNT = 200
MAX_PATH_TOLERANCE = 1e-7
MAX_ITERATIONS = 500
REFRESH_INTERVAL = 8  # strengths after which the information is computed in any case
MAX_REUSE_ITERATIONS = 1  # after a fit that needed more iterations, the next computes the information

CENTERING_RATIO = 1e3  # squared mean over variance above which a column is centered


@dataclass(frozen=True)
class ElasticNetPath:
    """A problem at its null model.

    Attributes
    ----------
    scale : (free_count,)
        The standard deviation of each column, and 0 for the intercept.
    weight
        The total weight of the rows.
    """

    null_solution: Solution
    scale: Array
    weight: float
    l1_ratio: float

    def compute_strength_grid(self) -> Array:
        """Return decreasing strengths, from the smallest at which every slope is 0."""
        null, is_penalized = self.null_solution, self.scale > 0
        score = null.evaluate_objective(null.point, False).score
        lasso_max = np.abs(score[is_penalized] / self.scale[is_penalized]).max(initial=0) / self.weight or 1.0
        first = lasso_max / max(self.l1_ratio, MIN_GRID_L1_RATIO)
        ratio = TALL_PATH_RATIO if null.source.row_count > len(score) else WIDE_PATH_RATIO
        last = ratio * (first if self.l1_ratio >= RIDGE_L1_RATIO else lasso_max)
        return np.geomspace(first, last, PATH_LENGTH)

    def fit_strength(self, strength: float, start: Solution | None = None) -> Solution:
        point = (start or self.null_solution).point
        return self._maximize_penalized(self._build_penalty(strength), point, None, FINAL_TOLERANCE)[0]

    def fit_path(self, strengths: Array) -> Iterator[Solution]:
        """Yield the fit at each strength, by a predictor-corrector method that usually needs one pass."""
        point, information, reusable_information = self.null_solution.point, None, None
        size_ratio = max(self.null_solution.source.row_count / BASE_ROW_COUNT, 1)
        tolerance = min(PATH_TOLERANCE * size_ratio, MAX_PATH_TOLERANCE)
        history: list[tuple[Array, Array]] = []
        for count, penalty in enumerate(map(self._build_penalty, strengths), 1):
            if information is not None and len(history) > 1 and not self._is_bounded:
                # The score is nearly linear in the point, so both extrapolate together.
                point, score = 2 * np.array(history[-1]) - history[-2]
                point = point + PenalizedFactor(penalty, information).compute_step(point, score, ())[0]
            solution, score = self._maximize_penalized(penalty, point, reusable_information, tolerance)
            assert solution.information_factor is not None
            point, information = solution.point, solution.information_factor.information
            history = [*history[-1:], (point, score)]
            is_accurate = solution.iteration_count <= MAX_REUSE_ITERATIONS and count % REFRESH_INTERVAL > 0
            is_reusable = is_accurate or solution.family.is_quadratic
            reusable_information = information if is_reusable else None
            yield replace(solution, information_factor=None)

    @property
    def _is_bounded(self) -> bool:
        return self.null_solution.family.predictor_bounds is not None

    def _build_penalty(self, strength: float) -> Penalty:
        total = self.weight * strength
        return Penalty(total * self.l1_ratio * self.scale, total * (1 - self.l1_ratio) * self.scale**2)

    def _maximize_penalized(
        self, penalty: Penalty, point: Array, information: Array | None, tolerance: float
    ) -> tuple[Solution, Array]:
        """Return the optimum, and a linear approximation of the unpenalized score there."""
        null, last_point, last = self.null_solution, point, ObjectiveValue(np.nan, point)

        def evaluate_penalized(point: Array, needs_information: bool) -> ObjectiveValue:
            nonlocal last_point, last
            last_point, last = point, null.evaluate_objective(point, needs_information)
            return last._replace(value=last.value - penalty.compute_value(point))

        # For least squares, the loop multiplies the tolerance by this factor and by the sum of squares.
        objective = Objective(
            evaluate_penalized,
            tolerance * (1 / QUADRATIC_TOLERANCE_FACTOR if null.family.is_quadratic else self.weight),
            needs_final_information=False,
            is_quadratic=null.family.is_quadratic,
            factorize=partial(PenalizedFactor, penalty),
        )
        if self._is_bounded:
            factorize, information = partial(BoundedPenalizedFactor, null, penalty), None
            objective = replace(objective, factorize=factorize, always_refresh=True)
        initial_factor = None if information is None else objective.factorize(information)
        result = maximize_objective(objective, point, MAX_ITERATIONS, initial_factor)
        step, information = result.point - last_point, result.information_factor.information
        score = last.score - information @ step
        loglik = last.value + step @ (last.score + score) / 2
        return null.apply_result(result._replace(value=float(loglik))), score


def build_elastic_net_path(problem: Problem, l1_ratio: float, has_offset: bool) -> ElasticNetPath:
    weight, means, variances = compute_column_moments(problem.source)
    columns, intercept = np.flatnonzero(variances > 0), problem.intercept_index
    params, steps = np.zeros(problem.column_count), []
    if intercept is not None:
        # Centering changes only the intercept, which is not penalized.
        if len(centered := columns[means[columns] ** 2 > CENTERING_RATIO * variances[columns]]):
            coefficients = np.zeros((len(centered), problem.column_count))
            coefficients[:, intercept] = means[centered] / problem.intercept_value
            steps.append(Residualization(centered, coefficients))
        columns, params = np.append(intercept, columns), problem.compute_null_params()
        if has_offset:
            params = maximize_likelihood(problem, np.array([intercept])).params
    basis = replace(Basis.from_columns(columns, np.sqrt(weight * (variances + means**2))), steps=tuple(steps))
    null = Solution(problem, basis.transform_source(problem.source), problem.family, basis, columns, params)
    null = replace(null, params=null.embed_free(find_feasible_start(null, null.point)))
    return ElasticNetPath(null, np.sqrt(variances[columns]), weight, l1_ratio)
