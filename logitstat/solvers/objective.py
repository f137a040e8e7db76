"""The interface between the Newton loop and the function that it maximizes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitstat.errors import ConvergenceError
from logitstat.linalg.cholesky import InformationFactor
from logitstat.utils.typing import Array

DEFAULT_TOLERANCE = 1e-15  # a Newton decrement; the point is then within 3e-8 standard errors


class ObjectiveValue(NamedTuple):
    """The objective and its derivatives at one point.

    Attributes
    ----------
    value
        -inf or NaN at an infeasible point.
    inverse_min_weight
        The reciprocal of a lower bound on each row's weight in the information.
    noise
        The error of `value` beyond the rounding error of a sum.
    """

    value: float
    score: Array
    information: Array | None = None
    inverse_min_weight: float = np.inf
    noise: float = 0.0


@dataclass(frozen=True)
class Objective:
    """A function to maximize, with the options of the Newton loop.

    Attributes
    ----------
    evaluate
        Takes a point, and whether the information is required.
    tolerance
        The Newton decrement at which the loop stops.
    always_refresh
        Whether to compute the information at every iteration.
    information_cost
        The cost of the information, in passes that compute only the score.
    needs_final_information
        Whether the last iteration must use the exact information, as standard errors do.
    is_information_approximate
        Whether the information differs from the negative Hessian, so that secants are kept on a refresh.
    is_quadratic
        Whether one step reaches the optimum, and later steps only refine the rounding error.
    is_diverging
        Takes a point, its Newton step, its value and whether it is within the tolerance, and returns whether
        the optimum may be infinite.
    max_variance_inflation
        The variance inflation above which a lack of progress ends the loop, as divergence does.
    factorize
        Builds the object that computes steps. Penalties and constraints supply a subclass.
    """

    evaluate: Callable[[Array, bool], ObjectiveValue]
    tolerance: float = DEFAULT_TOLERANCE
    always_refresh: bool = False
    information_cost: float = np.inf
    needs_final_information: bool = True
    is_information_approximate: bool = False
    is_quadratic: bool = False
    is_diverging: Callable[[Array, Array, ObjectiveValue, bool], bool] | None = None
    max_variance_inflation: float | None = None
    factorize: Callable[[Array], InformationFactor] = InformationFactor


class OptimizeResult(NamedTuple):
    """The end of the Newton loop. If it diverged, the next step and the objective at `point` are included."""

    point: Array
    value: float
    information_factor: InformationFactor
    iteration_count: int
    divergent_step: Array | None = None
    last_value: ObjectiveValue | None = None


class IterationError(ConvergenceError):
    """The Newton loop failed. `point` is its last iterate."""

    def __init__(self, message: str, point: Array | None = None, iteration: int = 0) -> None:
        super().__init__(message)
        self.point, self.iteration = point, iteration
