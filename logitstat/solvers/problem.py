"""Problem, a model to fit, and Solution, a point in its parameter space."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from logitstat.families.base import Family
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import InformationFactor
from logitstat.solvers.basis import Basis
from logitstat.solvers.objective import Objective, ObjectiveValue, OptimizeResult
from logitstat.solvers.separation import Cone, zero_rounding_errors
from logitstat.sources.base import Source
from logitstat.utils.parallel import Maximum
from logitstat.utils.typing import Array
lazy from logitstat.solvers.maximum_likelihood import maximize_likelihood
lazy from logitstat.solvers.refit import refit_columns, refit_with_appended_columns

MAX_MARGIN_CHANGE = 0.5  # in log-odds; half the change at which a linearized row score changes sign
SMALL_MARGIN = 3  # a row with a smaller margin is not predicted almost perfectly
UNDERFLOW_MARGIN = 700  # beyond this margin, a row's score is 0 in float64
MIN_DESIGN_COMPONENT = 1e-9  # a smaller effect of one column on the margins of a unit direction is 0
MIN_REUSE_SIZE = 100_000  # rows times parameters below which reusing the information saves no time


@dataclass(frozen=True)
class Problem:
    """The rows and the likelihood.

    Attributes
    ----------
    precision : (column_count,)
        The relative rounding error of each column.
    intercept_value
        The constant in the intercept's column.
    column_names
        The names that error messages use.
    """

    source: Source
    family: Family
    precision: Array
    intercept_index: int | None
    outcome_totals: Sequence[float]
    intercept_value: float = 1.0
    mean_offset: float = 0.0
    column_names: Sequence[str] = field(default=(), kw_only=True)

    @property
    def column_count(self) -> int:
        return len(self.precision)

    def compute_null_params(self, offset: bool = True) -> Array:
        """Return the parameters with all slopes 0. With `offset`, the intercepts cancel the mean offset."""
        intercepts, extras = self.family.compute_null_params(self.outcome_totals, self.mean_offset * offset)
        coefficients = np.zeros((self.family.equation_count, self.column_count))
        if self.intercept_index is not None:
            coefficients[:, self.intercept_index] = intercepts / self.intercept_value
        return np.concatenate([coefficients.ravel(), extras])

    def get_parameter_indices(self, columns: Array) -> Array:
        """Return the indices of the coefficients of `columns` in every equation, then of the extras."""
        coefficient_count = self.family.equation_count * self.column_count
        coefficients = np.arange(self.family.equation_count)[:, None] * self.column_count + columns
        extras = np.arange(coefficient_count, coefficient_count + self.family.extra_count)
        return np.concatenate([coefficients.ravel(), extras])

    def to_reported(self, params: Array, absolute: bool = False) -> Array:
        return to_reported_params(
            self.family, self.column_count, self.intercept_index, self.intercept_value, params, absolute
        )


def to_reported_params(
    family: Family,
    column_count: int,
    intercept_index: int | None,
    intercept_value: float,
    params: Array,
    absolute: bool = False,
) -> Array:
    """Map parameters, along the last axis, to reported coefficients. With `absolute`, bound their size."""
    if family.has_intercept and not family.extra_count:
        return params
    indices, subtracted_indices = family.get_reported_indices(column_count, intercept_index)
    padded = np.concatenate([params, np.zeros_like(params[..., :1])], axis=-1)
    multiplier = abs(intercept_value) if absolute else -intercept_value
    return padded[..., indices] + multiplier * padded[..., subtracted_indices]


@dataclass(frozen=True)
class Solution:
    """Parameters in working coordinates: those of `source`, which is the problem's source in `basis`.

    Only the parameters at `free_indices` vary, and the others are 0. A "point" holds the free parameters.
    Under separation there is a `cone`, and `family` has the cone's center as its limit direction.
    """

    problem: Problem
    source: Source
    family: Family
    basis: Basis
    free_indices: Array
    params: Array
    loglik: float = np.nan
    information_factor: InformationFactor | None = None
    iteration_count: int = 0
    cone: Cone | None = None

    @property
    def rank(self) -> int:
        return len(self.basis.kept_columns) * self.family.equation_count + self.family.extra_count

    @property
    def kept_indices(self) -> Array:
        """The parameters that are not aliased: the free ones, and those that `cone` fixes."""
        return self.problem.get_parameter_indices(self.basis.kept_columns)

    @property
    def column_sizes(self) -> Array:
        """`(column_count,)`: the root mean square of each design column."""
        return self.basis.column_norms / np.sqrt(self.source.row_count)

    @property
    def point(self) -> Array:
        return self.params[self.free_indices]

    @property
    def covariance_factor(self) -> Array:
        """`(free_count, parameter_count)`: rows whose outer products sum to the inverse information."""
        assert self.information_factor is not None
        return self.embed_free(self.information_factor.covariance_factor.T)

    @cached_property
    def _is_all_free(self) -> bool:
        return self.free_indices.tolist() == list(range(len(self.params)))

    def embed_free(self, values: Array) -> Array:
        """Extend values of the free parameters, along the last axis, with 0 for the other parameters."""
        if self._is_all_free:
            return values
        embedded = np.zeros((*values.shape[:-1], len(self.params)))
        embedded[..., self.free_indices] = values
        return embedded

    def restrict_to_free(self, matrix: Array) -> Array:
        return matrix if self._is_all_free else matrix.take(self.free_indices, 0).take(self.free_indices, 1)

    def apply_result(self, result: OptimizeResult) -> Solution:
        return replace(
            self,
            params=self.embed_free(result.point),
            loglik=result.value,
            information_factor=result.information_factor,
            iteration_count=result.iteration_count,
        )

    def to_design(self, params: Array) -> Array:
        return self.basis.to_design(params, self.family.equation_count)

    def to_working(self, params: Array) -> Array:
        return self.basis.to_working(params, self.family.equation_count)

    def to_design_directions(self, directions: Array) -> Array:
        """Map directions of the cone to the design, with exact zeros where terms cancel."""
        magnitudes = self.basis.to_design(np.abs(directions), self.family.equation_count, absolute=True)
        directions = zero_rounding_errors(self.to_design(directions), magnitudes)
        if self.cone is None or not self.basis.steps:
            return directions
        # Residualization spreads the rounding error of the cone's unit directions over other columns.
        column_sizes = np.tile(self.column_sizes, self.family.equation_count)
        sizes = np.append(np.where(column_sizes > 0, column_sizes, 1.0), np.ones(self.family.extra_count))
        components = np.abs(self.to_design(self.cone.space)) * sizes
        return directions * (components > MIN_DESIGN_COMPONENT).any(axis=0)

    def evaluate_objective(self, point: Array, needs_information: bool) -> ObjectiveValue:
        """Evaluate the log-likelihood and its derivatives in one pass over the rows."""
        family, params = self.family, self.embed_free(point)

        def evaluate_block(block: Block) -> ObjectiveValue:
            terms = family.evaluate_likelihood(block, params)
            score = terms.row_scores.compute_gradient(block)
            if not needs_information:
                return ObjectiveValue(terms.loglik, score)
            min_weight = terms.compute_min_weight()
            inverse_min_weight = Maximum(1 / min_weight if min_weight > 0 else np.inf)
            return ObjectiveValue(terms.loglik, score, terms.compute_information(), inverse_min_weight)

        row_width = self.problem.column_count if family.difference_within_groups else 0
        total = self.source.map_reduce(evaluate_block, row_width)
        if self._is_all_free:
            return total
        information = None if total.information is None else self.restrict_to_free(total.information)
        return total._replace(score=total.score[self.free_indices], information=information)

    def is_diverging(self, point: Array, step: Array, current: ObjectiveValue, is_final: bool = True) -> bool:
        """Return False if the Newton `step` proves that the optimum is finite.

        The linearized row scores after the step sum to 0. If none has changed sign, no direction separates
        the rows (Gordan's theorem). A sign changes only if a margin moves by the reciprocal of its rate.
        Unless `is_final`, also return False while the step reduces a small margin, as it does on the way to
        a large finite estimate.
        """
        family = self.family
        squared_change_bound = abs(step @ current.score) * current.inverse_min_weight
        if squared_change_bound < MAX_MARGIN_CHANGE**2:
            return False
        directions = self.embed_free(np.array([step, point]))
        if family.limit_direction is not None:
            directions = np.vstack([directions, family.limit_direction])

        def find_max_changes(block: Block) -> tuple[Maximum, Maximum]:
            changes, margins, *limit_margins = family.compute_margins(block, directions)
            changes = changes * family.compute_margin_rates(block, directions[1])
            is_informative = margins < UNDERFLOW_MARGIN
            if limit_margins:  # these are 0, or at least 1 in separated rows
                is_informative &= limit_margins[0] < 1 / 2
            changes = np.where(is_informative, changes, 0.0)
            max_decrease = -(changes * (margins < SMALL_MARGIN)).min(initial=0.0)
            return Maximum(np.abs(changes).max(initial=0.0)), Maximum(max_decrease)

        max_change, max_decrease = self.source.map_reduce(find_max_changes)
        return max_change >= MAX_MARGIN_CHANGE and (is_final or max_decrease < MAX_MARGIN_CHANGE / 2)

    def refit_problem(
        self, columns: Array | None, problem: Problem | None = None, start: Array | None = None
    ) -> Solution:
        """Fit `columns` of this problem, or of another on the same rows, by the same kind of estimator.

        `columns=None` selects all columns. `start` holds initial parameters in design coordinates. With
        `start`, a wider `problem` must have its additional columns at the end.
        """
        if problem is None and columns is not None:
            return refit_columns(self, columns, start)
        is_continuation = self.cone is not None and columns is None and start is not None
        if is_continuation and problem is not None and problem.column_count > self.problem.column_count:
            return refit_with_appended_columns(self, problem)
        return maximize_likelihood(problem or self.problem, columns, start)

    def build_objective(self, max_variance_inflation: float | None = None) -> Objective:
        if self.family.is_quadratic:
            return Objective(self.evaluate_objective, needs_final_information=False, is_quadratic=True)
        row_count, parameter_count = self.source.row_count, len(self.params)
        information_cost = self.source.information_cost * self.family.equation_count
        return Objective(
            self.evaluate_objective,
            always_refresh=not information_cost or row_count * parameter_count < MIN_REUSE_SIZE,
            information_cost=information_cost,
            is_diverging=self.is_diverging,
            max_variance_inflation=max_variance_inflation,
        )
