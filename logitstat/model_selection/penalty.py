"""The elastic net estimator, with its strength given or chosen by cross-validation."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Real

import numpy as np

from logitstat.errors import DataError
from logitstat.estimation.estimate import Fit
from logitstat.estimation.estimators import build_estimate, build_problem
from logitstat.estimation.metadata import PenaltyInfo
from logitstat.estimation.registry import ModelInfo
from logitstat.families.base import Family, compute_weighted_sum
from logitstat.inference.fitted_model import FittedModel
from logitstat.linalg.block import Block
from logitstat.model_selection.resampling import Splitter
from logitstat.solvers.elastic_net import ElasticNetPath, build_elastic_net_path
from logitstat.solvers.maximum_likelihood import compute_null_loglik
from logitstat.solvers.problem import Solution
from logitstat.sources.base import Dataset
from logitstat.sources.memory import MemoryDataset, require_in_memory
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_fraction

TUNING_RULES = ("cv", "cv_1se")

# glmnet's rules for ending a path, in terms of the explained share of the deviance
MIN_PATH_LENGTH = 5
MAX_EXPLAINED_SHARE = 0.999
MIN_RELATIVE_GAIN = 1e-5

BOUND_CLEARANCE = 1e-5  # the distance from 0 and 1 at which cv.glmnet clips held-out probabilities


@dataclass(frozen=True)
class ElasticNet:
    strength: float
    l1_ratio: float

    def fit(self, model: ModelInfo, dataset: Dataset) -> Fit:
        if not (isinstance(self.strength, Real) and 0 < self.strength < np.inf):
            raise DataError(
                f"strength must be 'cv', 'cv_1se' or a positive number, not {self.strength!r}. "
                "For no penalty, use fit()."
            )
        return self.fit_from_path(model, dataset, _build_path(model, dataset, self.l1_ratio), None)

    def fit_from_path(
        self, model: ModelInfo, dataset: Dataset, path: ElasticNetPath, initial: Solution | None
    ) -> Fit:
        solution = replace(path.fit_strength(float(self.strength), initial), information_factor=None)
        estimate = build_estimate(model, dataset, solution)
        slope_count = int(np.count_nonzero(solution.params[solution.free_indices[path.scale > 0]]))
        penalty = PenaltyInfo(float(self.strength), float(self.l1_ratio))
        estimate = replace(estimate, rank=slope_count + estimate.null_rank, penalty=penalty)
        return Fit(estimate, dataset, solution, self)


@dataclass(frozen=True)
class TunedElasticNet:
    """`rule` is "cv" for the lowest held-out deviance, or "cv_1se" for the one-standard-error rule."""

    rule: str
    l1_ratio: float
    splitter: Splitter

    def fit(self, model: ModelInfo, dataset: Dataset) -> Fit:
        path = _build_path(model, dataset, self.l1_ratio)
        strengths, solutions = _fit_path(path, dataset)
        memory_dataset = require_in_memory(dataset, "Cross-validation")
        losses, weights = self._compute_losses(path, memory_dataset, strengths)
        mean = np.average(losses, axis=0, weights=weights)
        std_error = np.sqrt(np.average((losses - mean) ** 2, axis=0, weights=weights) / (len(losses) - 1))
        best = int(mean.argmin())
        if self.rule == "cv_1se":
            best = int(np.argmax(mean <= mean[best] + std_error[best]))
        fit = ElasticNet(strengths[best], self.l1_ratio).fit_from_path(model, dataset, path, solutions[best])
        estimate = replace(
            fit.estimate,
            penalty=PenaltyInfo(float(strengths[best]), float(self.l1_ratio), self.rule, len(losses)),
            arrays={
                "path": _stack_path(strengths, solutions),
                "cv": np.column_stack([strengths, mean, std_error]),
            },
        )
        return replace(fit, estimate=estimate)

    def _compute_losses(
        self, path: ElasticNetPath, dataset: MemoryDataset, strengths: Array
    ) -> tuple[Array, Array]:
        """Return the mean held-out deviance, `(fold_count, strength_count)`, and each fold's weight.

        The folds share the full design, as in glmnet, so that a strength means the same in each.
        """
        block, problem = dataset.source.block, path.null_solution.problem
        losses, weights = [], []
        for train, test in self.splitter.generate_splits(dataset):
            fold_problem = replace(problem, source=MemorySource(train.select_block(block)))
            fold_path = build_elastic_net_path(fold_problem, self.l1_ratio, "offset" in dataset.design.roles)
            params = np.array(
                [solution.to_design(solution.params) for solution in fold_path.fit_path(strengths)]
            )
            del fold_problem, fold_path  # hold one copy of the training rows at a time
            source = MemorySource(test.select_block(block))
            compute_deviances = partial(_compute_deviances, problem.family, params)
            deviances, weight = source.map_reduce(compute_deviances, len(params))
            losses.append(deviances / weight)
            weights.append(weight)
        return np.array(losses), np.array(weights)


def compute_path(fit: Fit) -> Array:
    """Return `(strength_count, 1 + column_count)`: each strength, followed by its coefficients."""
    assert fit.estimate.penalty is not None
    path = _build_path(fit.estimate.model, fit.dataset, fit.estimate.penalty.l1_ratio)
    return _stack_path(*_fit_path(path, fit.dataset))


def _build_path(model: ModelInfo, dataset: Dataset, l1_ratio: float) -> ElasticNetPath:
    model.require_support("fit_penalized()", lambda model: model.supports_penalty)
    validate_fraction("l1_ratio", l1_ratio, True)
    return build_elastic_net_path(build_problem(model, dataset), l1_ratio, "offset" in dataset.design.roles)


def _stack_path(strengths: Array, solutions: list[Solution]) -> Array:
    return np.column_stack([strengths, [solution.to_design(solution.params) for solution in solutions]])


def _fit_path(path: ElasticNetPath, dataset: Dataset) -> tuple[Array, list[Solution]]:
    strengths, solutions, previous_share = path.compute_strength_grid(), [], 0.0
    null_loglik = compute_null_loglik(path.null_solution.problem, "offset" in dataset.design.roles)
    for solution in path.fit_path(strengths):
        solutions.append(solution)
        share = (solution.loglik - null_loglik) / (dataset.sample.saturated_loglik - null_loglik or 1)
        is_finished = share > MAX_EXPLAINED_SHARE or share - previous_share < MIN_RELATIVE_GAIN * share
        if is_finished and len(solutions) >= MIN_PATH_LENGTH:
            break
        previous_share = share
    return strengths[: len(solutions)], solutions


def _compute_deviances(family: Family, path_params: Array, block: Block) -> tuple[Array, float]:
    """Return the deviance for each row of `path_params`, `(strength_count, column_count)`, and the weight."""
    predictors = block.multiply_vector(path_params)
    if block.offset is not None:
        predictors += block.offset
    if family.predictor_bounds is not None:
        # The bounds constrain only the training rows. A held-out row beyond them has infinite loss.
        lower, upper = family.predictor_bounds
        predictors = predictors.clip(lower + BOUND_CLEARANCE, upper - BOUND_CLEARANCE)
    # Each predictor enters as the offset of a block without columns, so that one product serves the path.
    outcomes = replace(block, dense=(np.empty((0, len(block))),), coded=None, column_map=None)
    logliks = [
        family.evaluate_likelihood(replace(outcomes, offset=eta), np.empty(0)).loglik for eta in predictors
    ]
    return -2 * np.array(logliks), compute_weighted_sum(block, np.ones(len(block)))


def get_path(fitted: FittedModel) -> Array:
    return fitted.get_cached_array("path", "The penalty path", compute_path)
