"""The interface between a model's likelihood and the shared solver, covariance and prediction code.

The parameters are one flat vector: a coefficient for each design column in each of the family's
equations, followed by its extra parameters, such as cut-points.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from logitstat.families.effect_scales import ODDS_RATIO, EffectScale
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array

INFINITE_PREDICTOR = 1e100  # represents infinity, but gives 0 when multiplied by 0
MARGIN_TOLERANCE = 1e-6  # a limit direction changes each margin by 1 or more, or by less than this

type ResidualKind = Literal["response", "pearson", "deviance"]


class RowDerivatives(NamedTuple):
    """Derivatives of a per-row quantity.

    `by_equation` is `(equation_count, row_count)`, with respect to each linear predictor.
    `by_extra` is `(extra_count, row_count)`, with respect to each extra parameter.
    """

    by_equation: Array
    by_extra: Array | None = None

    def scale_rows(self, factors: Array | None) -> RowDerivatives:
        if factors is None:
            return self
        return RowDerivatives(
            self.by_equation * factors, None if self.by_extra is None else self.by_extra * factors
        )

    def compute_gradient(self, block: Block) -> Array:
        """Return the gradient of the sum over rows, `(parameter_count,)`."""
        gradient = block.multiply_transpose(self.by_equation).ravel()
        return gradient if self.by_extra is None else np.concatenate([gradient, self.by_extra.sum(axis=1)])

    def compute_directional_derivatives(self, block: Block, directions: Array) -> Array:
        """Map `(direction_count, parameter_count)` directions to `(direction_count, row_count)`."""
        column_count = block.column_count
        derivatives = sum(
            block.multiply_vector(directions[:, index * column_count : (index + 1) * column_count]) * slopes
            for index, slopes in enumerate(self.by_equation)
        )
        if self.by_extra is not None:
            derivatives += directions[:, len(self.by_equation) * column_count :] @ self.by_extra
        return np.asarray(derivatives)


class LikelihoodTerms(NamedTuple):
    """The log-likelihood of a block at one point, with its derivatives.

    `compute_information` returns the observed information. `compute_min_weight` returns a lower bound
    on any row's weight in it, divided by the square of its margin rate.
    """

    loglik: float
    row_scores: RowDerivatives
    compute_information: Callable[[], Array]
    compute_min_weight: Callable[[], float] = lambda: 0.0


@dataclass(frozen=True)
class Family(ABC):
    """The likelihood and the predictions of a model, as stateless functions of one block.

    Attributes
    ----------
    limit_direction
        If given, the parameters have diverged in this direction, and outcomes with a positive margin
        along it have probability 0.
    is_probability
        Whether `compute_mean` returns probabilities, as opposed to counts or measurements.
    has_intercept
        False if the design's intercept is absorbed by cut-points or by conditioning.
    difference_within_groups
        For a conditional likelihood, maps a block to the part of it that carries information.
    """

    class_count: int = 2
    base_index: int = 0
    limit_direction: Array | None = None
    is_probability: bool = True

    has_intercept: ClassVar[bool] = True
    difference_within_groups: ClassVar[Callable[..., Block] | None] = None

    @property
    def effect_scale(self) -> EffectScale:
        """The effect measure that a difference of linear predictors estimates."""
        return ODDS_RATIO

    @property
    def has_dispersion(self) -> bool:
        """Whether a residual variance is estimated, so that tests use t and F."""
        return False

    @property
    def is_quadratic(self) -> bool:
        """Whether the log-likelihood is quadratic in the parameters. Only solvers read this."""
        return False

    @property
    def predictor_bounds(self) -> tuple[float, float] | None:
        """The interval to which every row's linear predictor is constrained, if there is one."""
        return None

    @property
    def equation_count(self) -> int:
        return 1

    @property
    def extra_count(self) -> int:
        return 0

    @abstractmethod
    def evaluate_likelihood(self, block: Block, params: Array) -> LikelihoodTerms: ...

    @abstractmethod
    def compute_mean(self, block: Block, eta: Array) -> Array:
        """Map the output of `compute_limit_predictor` to `(1, row_count)` or `(class_count, row_count)`."""

    @abstractmethod
    def compute_mean_derivatives(self, block: Block, eta: Array, mean_index: int) -> RowDerivatives:
        """Return the derivatives of row `mean_index` of `compute_mean`."""

    @abstractmethod
    def compute_log_probabilities(self, block: Block, eta: Array) -> Array:
        """Return the log-probability of each class, `(class_count, row_count)`, without underflow."""

    def find_invalid_means(self, means: Array) -> Array:
        """Return a mask of the means that should be probabilities, and lie outside 0 to 1."""
        return np.zeros(np.shape(means), dtype=bool)

    def compute_residuals(self, block: Block, params: Array, kind: ResidualKind) -> Array:
        """Return unweighted residuals: one row for each row of `compute_mean`, or one row of deviances."""
        mean = self.compute_mean(block, self.compute_limit_predictor(block, params))
        is_observed = block.y == np.arange(len(mean))[:, None]
        if kind == "deviance":
            return np.sqrt(-2 * np.log((mean * is_observed).sum(axis=0, keepdims=True)))
        errors = is_observed - mean
        if kind == "response":
            return errors
        return np.where(errors == 0, 0.0, errors / np.sqrt(mean * (1 - mean)))

    def estimate_dispersion(self, loglik: float, residual_df: float) -> float:
        """Return the residual variance if the family has one, and otherwise 1."""
        if not self.has_dispersion:
            return 1.0
        return max(-2 * loglik, 0) / residual_df if residual_df > 0 else np.nan

    @abstractmethod
    def compute_margins(self, block: Block, directions: Array) -> Array:
        """Return `(direction_count, margin_count)`: how each direction favors the observed outcomes.

        The data is separated if some direction has a positive margin, and no negative one.
        """

    def compute_margin_rates(self, block: Block, params: Array) -> Array | float:
        """Return the relative rate at which each margin's score decays. For the logit it is at most 1."""
        return 1.0

    @abstractmethod
    def compute_null_params(self, totals: Sequence[float], mean_offset: float) -> tuple[Array, Array]:
        """Return the intercepts and the extra parameters. Without an offset, they fit the null model."""

    def compute_null_loglik(self, totals: Sequence[float]) -> float | None:
        """Return the log-likelihood of the null model without an offset, if it has a closed form."""
        return compute_frequency_loglik(totals)

    def compute_linear_predictor(self, block: Block, params: Array) -> Array:
        """Return `X @ b + offset`, `(equation_count, row_count)`."""
        coefficients = params[: self.equation_count * block.column_count].reshape(self.equation_count, -1)
        eta = block.multiply_vector(coefficients)
        return eta if block.offset is None else eta + block.offset

    def compute_limit_predictor(self, block: Block, params: Array) -> Array:
        """Return the predictors that determine the means, including the effect of `limit_direction`."""
        eta = self._compute_finite_predictor(block, params)
        if self.limit_direction is None:
            return eta
        return eta + self.compute_limit_offset(block, self.limit_direction)

    def _compute_finite_predictor(self, block: Block, params: Array) -> Array:
        return self.compute_linear_predictor(block, params)

    def compute_limit_offset(self, block: Block, direction: Array) -> Array:
        """Return what divergence along `direction` adds to the predictors."""
        return to_infinite_predictor(block.multiply_vector(direction[None]))

    def get_reported_indices(self, column_count: int, intercept_index: int | None) -> tuple[Array, Array]:
        """Return each reported coefficient's parameter index, and an index to subtract from it or -1."""
        indices = np.arange(self.equation_count * column_count)
        if not self.has_intercept:
            indices = indices[indices != intercept_index]
        return indices, np.full(len(indices), -1)


def to_infinite_predictor(changes: Array) -> Array:
    return np.where(np.abs(changes) > MARGIN_TOLERANCE, np.copysign(INFINITE_PREDICTOR, changes), 0.0)


def compute_logistic_pair(eta: Array) -> tuple[Array, Array]:
    """Return `p` and `1 - p`, each to full relative precision."""
    return 1 / (1 + np.exp(-eta)), 1 / (1 + np.exp(eta))


def compute_weighted_sum(block: Block, values: Array) -> float:
    return float(values.sum() if block.weights is None else np.dot(block.weights, values))


def compute_frequency_loglik(class_weights: Sequence[float]) -> float:
    """Return the log-likelihood of predicting each class by its share."""
    weights = np.array(class_weights)
    return float(weights @ np.log(weights / weights.sum()))
