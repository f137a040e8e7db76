"""Draws of a regression's parameters from the normal approximation to their posterior distribution."""

from typing import NamedTuple

import numpy as np

from logitstat.families.base import Family
from logitstat.families.glm import GAUSSIAN_FAMILY, LOGIT_FAMILY
from logitstat.families.multinomial import MultinomialFamily
from logitstat.families.ordinal import OrdinalFamily
from logitstat.imputation.variables import Variable
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import InformationFactor
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import Objective, ObjectiveValue
from logitstat.utils.typing import Array

PRIOR_SD = 2.5  # log-odds per standard deviation, or per level (Gelman and others 2008)
MIN_PRIOR_VARIANCE_SHARE = 1e-6  # of a column's variance; keeps the prior proper for collinear columns
# A Newton step with decrement d leaves an error of about d / (2 sqrt(n)) standard errors, for n rows in the
# smallest class. This is the error that is allowed, which is small beside that of the draw itself.
MODE_TOLERANCE = 0.1
MAX_ITERATIONS = 100
MIN_DISPERSION = 1e-12  # of a standardized outcome; a smaller residual variance is rounding error


class Regression(NamedTuple):
    """The rows of an imputation model. The first column of `block` is the intercept.

    `is_indicator`, `(column_count,)`, marks the columns that indicate a level.
    """

    family: Family
    block: Block
    is_indicator: Array


class ParameterDraw(NamedTuple):
    mode: Array
    params: Array
    dispersion: float = 1.0


def select_family(variable: Variable) -> Family:
    if variable.level_rows is None:
        return GAUSSIAN_FAMILY
    if (class_count := len(variable.level_rows)) <= 2:
        return LOGIT_FAMILY
    return OrdinalFamily(class_count) if variable.column.is_ordered else MultinomialFamily(class_count)


def draw_parameters(regression: Regression, start: Array | None, rng: np.random.Generator) -> ParameterDraw:
    """Draw under a weak normal prior on the slopes, which keeps them finite under separation.

    `start` is the mode of the previous iteration, if there is one.
    """
    family, block, is_indicator = regression
    gram = block.compute_gram(None)
    precision = _build_prior_precision(gram, is_indicator)
    if family.has_dispersion:
        return _draw_linear_parameters(block, InformationFactor(gram + precision), rng)
    coefficient_count = family.equation_count * block.column_count
    prior = np.zeros((coefficient_count + family.extra_count,) * 2)
    for offset in range(0, coefficient_count, len(gram)):
        prior[offset : offset + len(gram), offset : offset + len(gram)] = precision

    def evaluate_posterior(params: Array, needs_information: bool) -> ObjectiveValue:
        terms, shrinkage = family.evaluate_likelihood(block, params), prior @ params
        return ObjectiveValue(
            terms.loglik - shrinkage @ params / 2,
            terms.row_scores.compute_gradient(block) - shrinkage,
            terms.compute_information() + prior if needs_information else None,
        )

    totals = _count_outcomes(family, block)
    tolerance = 2 * MODE_TOLERANCE * np.sqrt(min(totals) if family.is_probability else totals[1])
    objective = Objective(evaluate_posterior, tolerance, always_refresh=True)
    start = _compute_null_params(family, totals, block.column_count) if start is None else start
    mode, _, factor, *_ = maximize_objective(objective, start, MAX_ITERATIONS)
    params = mode + factor.covariance_factor @ rng.standard_normal(len(mode))
    if family.extra_count:  # draw the gaps between cut-points on the log scale, so that they stay positive
        gaps, drawn_gaps = (np.diff(values[coefficient_count:], prepend=0.0) for values in (mode, params))
        params[coefficient_count:] = np.cumsum(gaps * np.exp(drawn_gaps / gaps - 1))
    return ParameterDraw(mode, params)


def _build_prior_precision(gram: Array, is_indicator: Array) -> Array:
    """Zellner's g-prior, which does not depend on the basis of a curve, with a ridge on each indicator."""
    means = gram[0] / gram[0, 0]
    precision = gram / gram[0, 0] - np.outer(means, means) + np.diag(is_indicator + MIN_PRIOR_VARIANCE_SHARE)
    return precision / PRIOR_SD**2


def _draw_linear_parameters(
    block: Block, factor: InformationFactor, rng: np.random.Generator
) -> ParameterDraw:
    """Draw the residual variance, and then the coefficients (Rubin 1987, p. 167)."""
    mode = factor.solve_system(block.multiply_transpose(block.y[None])[0])
    residuals = block.y - block.multiply_vector(mode)
    dispersion = residuals @ residuals / rng.chisquare(max(len(block) - len(mode), 1))
    deviations = factor.covariance_factor @ rng.standard_normal(len(mode))
    return ParameterDraw(mode, mode + np.sqrt(dispersion) * deviations, max(dispersion, MIN_DISPERSION))


def _count_outcomes(family: Family, block: Block) -> list[float]:
    """Return the rows of each class. For counts, the second total is their sum."""
    if family.class_count > 2:
        return np.bincount(block.y).astype(float).tolist()
    return [len(block) - float(block.y.sum()), float(block.y.sum())]


def _compute_null_params(family: Family, totals: list[float], column_count: int) -> Array:
    intercepts, extras = family.compute_null_params(totals, 0.0)
    coefficients = np.zeros((family.equation_count, column_count))
    coefficients[:, 0] = intercepts
    return np.concatenate([coefficients.ravel(), extras])
