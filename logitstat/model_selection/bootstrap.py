"""The repetition of a FitProcedure on bootstrap resamples, with predictions for the original rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from logitstat.dataset.filtering import read_weights
from logitstat.estimation.estimate import Estimate, Fit
from logitstat.estimation.estimators import MaximumLikelihood
from logitstat.estimation.procedure import FitProcedure
from logitstat.formula.spec import ModelSpec
from logitstat.frames.columns import read_column
from logitstat.frames.frame import Frame
from logitstat.inference.prediction import needs_log_probabilities, predict_for_evaluation, predict_mean
from logitstat.model_selection.bootstrap_samples import BootstrapUnits, RepeatedRows, Resample
from logitstat.model_selection.cross_validation import predict_frame
from logitstat.model_selection.penalty import TunedElasticNet
from logitstat.model_selection.resampling import (
    Subsample,
    build_resampled_role,
    generalize_spec,
    get_row_counts,
)
from logitstat.solvers.cone import build_design_cone
from logitstat.solvers.continuation import choose_resampling_tolerance, continue_solution
from logitstat.solvers.maximum_likelihood import maximize_likelihood
from logitstat.sources.memory import MemoryDataset
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.typing import Array

DRAW_ROLE = "draw"


class RowPredictions(NamedTuple):
    """The output of `predict_mean` if `is_mean`, and otherwise that of `predict_for_evaluation`."""

    values: Array
    is_mean: bool = False


@dataclass(frozen=True)
class BootstrapRefits:
    """`fit` is the result of applying `procedure` to `dataset`."""

    procedure: FitProcedure
    dataset: MemoryDataset
    fit: Fit

    @cached_property
    def units(self) -> BootstrapUnits:
        return BootstrapUnits.from_dataset(self.dataset)

    @cached_property
    def row_counts(self) -> Array:
        return get_row_counts(self.dataset)

    @cached_property
    def tolerance(self) -> float:
        return choose_resampling_tolerance(self.row_counts.sum())

    def predict_resample(self, resample: Resample) -> RowPredictions:
        """Fit the resample, and predict every row of the dataset."""
        estimate = self._fit_reweighted_rows(resample.counts) if self._is_design_fixed else None
        if estimate is None:
            return self.predict_rows(
                self.procedure.fit(self._read_resample(resample), should_warn=False).estimate
            )
        source = self.dataset.source
        means = source.map_rows(partial(predict_mean, estimate, strict=False))
        if needs_log_probabilities(estimate, means):
            return RowPredictions(source.map_rows(partial(predict_for_evaluation, estimate, strict=False)))
        return RowPredictions(means, is_mean=True)

    def predict_rows(self, estimate: Estimate) -> RowPredictions:
        design, roles = estimate.design, self.dataset.design.roles
        if "groups" in roles:
            design = replace(design, roles=design.roles | {"groups": roles["groups"]})
        estimate = replace(estimate, design=design)
        return RowPredictions(predict_frame(estimate, self.dataset.frame, self.dataset.design))

    @cached_property
    def _is_design_fixed(self) -> bool:
        """Whether the procedure learns only the levels and the coefficients from the rows."""
        design, spec = self.dataset.design, self.dataset.spec
        has_no_transforms = design.factors == spec.factors and design.roles == spec.roles
        return has_no_transforms and isinstance(self.procedure.estimator, MaximumLikelihood)

    @cached_property
    def _spec(self) -> ModelSpec:
        return generalize_spec(self.procedure, self._training_rows)

    @cached_property
    def _training_rows(self) -> MemoryDataset:
        """The dataset that resamples draw from: with strata, its sampling weights are scaled."""
        dataset, role = self.dataset, "sampling_weights"
        if (scales := self.units.weight_scales) is None:
            return dataset
        factor = dataset.spec.roles[role]
        spec, frame = _replace_role(
            dataset.spec, dataset.frame, role, read_weights(role, factor, dataset.frame) * scales
        )
        return dataset.read_subset(spec, frame, np.arange(len(frame)))

    def _fit_reweighted_rows(self, counts: Array) -> Estimate | None:
        """Start from the full fit. Return None if a class or a level is absent, which changes the Design."""
        source, estimate, estimator = self._training_rows.source, self.fit.estimate, self.procedure.estimator
        assert isinstance(estimator, MaximumLikelihood)
        sample = Subsample.from_counts(counts if source.order is None else counts[:, source.order])
        block, class_count = sample.select_block(source.block), len(estimate.design.outcome.labels)
        class_sizes = np.bincount(block.y.astype(np.intp), minlength=class_count) if class_count else ()
        if not (np.all(class_sizes) and counts.any(axis=1).all()):
            return None
        parent, order = self.fit.solution, None if source.order is None else np.arange(len(block))
        # The outcome totals stay those of the dataset, since they determine only a fallback starting point.
        problem = replace(parent.problem, source=MemorySource(block, order))
        start = replace(parent, problem=problem, source=parent.basis.transform_source(problem.source))
        solution = continue_solution(start, self.tolerance) or maximize_likelihood(
            problem, None, estimate.params, estimator.max_iterations
        )
        if len(solution.basis.aliased_columns) > len(estimate.aliased_columns):
            return None
        return replace(estimate, params=solution.to_design(solution.params), cone=build_design_cone(solution))

    def _read_resample(self, resample: Resample) -> MemoryDataset:
        dataset, is_tuned = self._training_rows, isinstance(self.procedure.estimator, TunedElasticNet)
        has_copies = (self.units.copy_counts > 1).any()
        if resample.draws is None or (has_copies and not is_tuned):
            sample = Subsample.from_counts(resample.counts)
            return dataset.read_subset(self._spec, sample.select_frame(dataset), sample.row_indices)
        rows = self.units.repeat_rows(resample.draws)
        subset = self._read_repeated_rows(rows)
        if not is_tuned:
            return subset
        # If a row were in both a training fold and the test fold, tuning would choose too weak a penalty.
        return replace(subset, row_labels=subset.row_labels | {"groups": rows.copy_indices})

    def _read_repeated_rows(self, rows: RepeatedRows) -> MemoryDataset:
        """Read the rows so that a cluster or a matched group that was drawn twice counts as two."""
        dataset, spec, row_indices = self._training_rows, self._spec, rows.sample.row_indices
        frame = rows.sample.select_frame(dataset)
        labels = {role: codes[row_indices] for role, codes in dataset.row_labels.items()}
        if "clusters" in labels:
            labels["clusters"] = rows.draw_indices
        if "groups" in spec.roles:
            groups = dataset.source.map_rows(lambda block: block.groups)[row_indices]
            spec, frame = _replace_role(
                spec, frame, "groups", rows.draw_indices * (groups.max() + 1) + groups
            )
        spec, frame = _separate_drawn_groups(dataset, spec, frame, rows)
        return replace(dataset, row_labels=labels).read_subset(spec, frame, np.arange(len(frame)))


def _replace_role(spec: ModelSpec, frame: Frame, role: str, values: Array) -> tuple[ModelSpec, Frame]:
    """Give the role its own column, since a predictor may read the original one."""
    factor = build_resampled_role(role, spec.roles[role])
    frame = frame.replace_columns({factor.info.columns[0]: read_column(values, role)})
    return replace(spec, roles=spec.roles | {role: factor}), frame


def _separate_drawn_groups(
    dataset: MemoryDataset, spec: ModelSpec, frame: Frame, rows: RepeatedRows
) -> tuple[ModelSpec, Frame]:
    """Add the draw to each grouping that is nested in the resampled clusters. Crossed ones are shared."""
    if not spec.random_terms:
        return spec, frame
    clusters, factor = dataset.row_labels["clusters"], build_resampled_role(DRAW_ROLE, spec.roles["outcome"])
    nested = [
        grouping
        for grouping, (codes, row_indices, _) in zip(
            dataset.design.random_layout.groupings, dataset.groupings, strict=True
        )
        if np.array_equal(clusters[row_indices][codes], clusters)
    ]
    random_terms = tuple(
        replace(term, grouping=replace(term.grouping, roles=(*term.grouping.roles, DRAW_ROLE)))
        if term.grouping in nested
        else term
        for term in spec.random_terms
    )
    return (
        replace(spec, roles=spec.roles | {DRAW_ROLE: factor}, random_terms=random_terms),
        frame.replace_columns({factor.info.columns[0]: read_column(rows.draw_indices, DRAW_ROLE)}),
    )
