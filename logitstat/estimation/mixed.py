"""The maximum-likelihood estimator of mixed models."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from logitstat.errors import ConvergenceError, DataError
from logitstat.estimation.estimate import Fit
from logitstat.estimation.estimators import build_estimate
from logitstat.estimation.independent_fit import fit_independent_rows, reject_sampling_weights
from logitstat.estimation.metadata import GroupEffects, MixedInfo
from logitstat.estimation.registry import ModelInfo
from logitstat.linalg.block import Block
from logitstat.linalg.roundoff import SINGLE_ROUNDOFF
from logitstat.solvers.basis import find_basis
from logitstat.solvers.maximum_likelihood import DEFAULT_MAX_ITERATIONS
from logitstat.solvers.mixed.maximization import (
    NODE_COUNTS,
    InfiniteVarianceError,
    UnidentifiedVarianceError,
    solve_mixed_model,
)
from logitstat.solvers.mixed.modes import ModeSummary, summarize_modes
from logitstat.solvers.mixed.structure import RandomStructure, build_factor_basis
from logitstat.sources.base import Dataset
from logitstat.sources.memory import MemoryDataset, require_in_memory
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.formatting import format_list
from logitstat.utils.validation import validate_count

TASK = "A model with random effects"


@dataclass(frozen=True)
class MarginalMaximumLikelihood:
    """By default, one scalar effect gets as many quadrature points as it requires, and other structures 1."""

    quadrature_points: int | None = None
    max_iterations: int = DEFAULT_MAX_ITERATIONS

    def fit(self, model: ModelInfo, dataset: Dataset) -> Fit:
        reject_sampling_weights(dataset, TASK, "the random terms")
        dataset = require_in_memory(dataset, TASK)
        layout, node_count = dataset.design.random_layout, self._choose_node_count(dataset)
        _validate_groupings(dataset)
        _validate_random_columns(dataset)
        structure = RandomStructure(
            np.array([grouping.codes for grouping in dataset.groupings]),
            layout.column_groupings,
            build_factor_basis(dataset.source.block.random_design, layout.blocks),
            [grouping.name for grouping in layout.groupings],
        )
        fixed = fit_independent_rows(model.without_random_effects, dataset, TASK)
        try:
            solution = solve_mixed_model(fixed, structure, node_count, self.max_iterations)
        except InfiniteVarianceError as error:
            name = layout.get_group_name(error.column)
            raise ConvergenceError(
                f"The variance of {layout.describe_column(error.column)} has no finite, stable estimate: "
                f"the model predicts {dataset.design.outcome.name} almost perfectly within each level of "
                f"{name}. Remove that random term, and pass a column that identifies those levels "
                "as clusters=."
            ) from None
        except UnidentifiedVarianceError as error:
            effects = format_list(map(layout.describe_column, error.columns), quote=False)
            raise DataError(
                f"The data does not identify the variances of {effects}. Remove one of them. A random slope "
                "requires a variable that varies within groups, and two groupings must divide the rows "
                "differently."
            ) from None
        summary = summarize_modes(solution)
        info = MixedInfo(
            structure.factor_basis,
            solution.node_count,
            tuple(grouping.level_count for grouping in dataset.groupings),
            fixed.loglik,
            summary.pearson_chi2,
            tuple(_collect_effects(dataset, summary)),
        )
        solution.likelihood.reset_modes()
        return Fit(
            replace(build_estimate(model, dataset, solution, np.nan), mixed=info), dataset, solution, self
        )

    def _choose_node_count(self, dataset: MemoryDataset) -> int | None:
        node_count, is_scalar = self.quadrature_points, len(dataset.design.random_layout.names) == 1
        if node_count is None:
            return None if is_scalar else 1
        validate_count("quadrature_points", node_count, 1, NODE_COUNTS[-1])
        if node_count > 1 and not is_scalar:
            raise DataError(
                f"quadrature_points={node_count} requires one scalar random effect, such as (1 | g). "
                "Omit it to use the Laplace approximation."
            )
        return int(node_count)


def _validate_groupings(dataset: MemoryDataset) -> None:
    design, block = dataset.design, dataset.source.block
    outcome = design.outcome
    for grouping, encoded in zip(design.random_layout.groupings, dataset.groupings, strict=True):
        name = grouping.name
        if encoded.level_count < 2:
            raise DataError(
                f"The grouping {name} has only one level, so its variance cannot be estimated. Remove its "
                "random term."
            )
        if outcome.kind == "count":
            continue
        sizes = np.bincount(encoded.codes, block.weights)
        if sizes.max() == 1:
            raise DataError(
                f"Each level of {name} has one observation of the binary outcome {outcome.name}, so its "
                "variance is not identified. Remove its random term, or group by a column whose values "
                "repeat."
            )
        events = np.rint(np.bincount(encoded.codes, block.apply_weights(block.y)))
        if ((events == 0) | (events == sizes)).all():
            raise DataError(
                f"{outcome.name} is constant within each level of {name}, so the variance between levels is "
                "infinite. Remove the random term. Then keep one row for each level, or pass a column that "
                "identifies the levels as clusters=."
            )


def _validate_random_columns(dataset: MemoryDataset) -> None:
    design, layout = dataset.design, dataset.design.random_layout
    is_single_precision = any(design.codings[name].is_single_precision for name in layout.factor_names)
    source = MemorySource(Block((dataset.source.block.random_design,)))
    precision = np.full(len(layout.names), SINGLE_ROUNDOFF if is_single_precision else np.finfo(float).eps)
    for block in layout.blocks:
        if layout.names[block[0]] == "Intercept" and len(block) == 1:
            continue
        if len(aliased := find_basis(source, np.array(block), precision)[0].aliased_columns):
            raise DataError(
                f"The column of {layout.describe_column(aliased[0])} is constant, or a linear combination "
                "of the other columns of its random term. Remove it from that term."
            )


def _collect_effects(dataset: MemoryDataset, summary: ModeSummary) -> Iterator[GroupEffects]:
    for index, grouping in enumerate(dataset.groupings):
        selection = np.ix_(dataset.design.random_layout.get_columns(index), grouping.row_indices)
        yield GroupEffects(grouping.list_labels(), summary.modes[selection], summary.std_devs[selection])
