"""The FittedModel of multiply imputed data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate, Fit
from logitstat.estimation.notes import build_fit_notes
from logitstat.estimation.procedure import FitProcedure, report_degeneracy
from logitstat.estimation.variable_summary import VariableSummary
from logitstat.frames.columns import Column
from logitstat.inference.fitted_model import FittedModel, compute_column_sd
from logitstat.inference.pooling import pool_estimates, pool_results
from logitstat.inference.variables import summarize_variables
from logitstat.sources.imputed import DatasetTransform, ImputedDatasets
from logitstat.sources.memory import MemoryDataset
from logitstat.utils.call_context import cache_for_call, enter_call_context, track_progress
from logitstat.utils.typing import Array

MAX_CACHED_SIZE = 2**23  # design matrix elements, 64 MB, that one call keeps; other imputations are refitted


class PooledModel(FittedModel):
    """A pooled fit. It has no `fit`, so computations must use `compute_quantity` or `refit_dataset`.

    The fit of each imputation is repeated on demand, so that a result holds one copy of the rows.
    """

    def __init__(self, estimate: Estimate, datasets: ImputedDatasets, procedure: FitProcedure) -> None:
        super().__init__(estimate)
        self.datasets, self.procedure = datasets, procedure

    @property
    def has_rows(self) -> bool:
        return True

    def require_fit(self, task: str) -> Fit:
        raise DataError(
            f"{task} requires one data set, and has no pooled form for multiply imputed data. To examine one "
            "imputation, fit imputations[0]."
        )

    def require_representative_dataset(self, task: str) -> MemoryDataset:
        return self._interleaved

    @cached_property
    def _interleaved(self) -> MemoryDataset:
        return self.datasets.build_dataset(None)

    @cached_property
    def variables(self) -> dict[str, VariableSummary]:
        with enter_call_context():
            return summarize_variables(self._interleaved)

    def get_column_sd(self) -> Array:
        if "column_sd" not in self._arrays:
            with enter_call_context():
                self._arrays["column_sd"] = compute_column_sd(self._interleaved)
        return self._arrays["column_sd"]

    def mask_imputed_rows(self, column: Column, source_names: Iterable[str]) -> Column:
        dataset = self.datasets.interleaved
        is_observed = np.ones(len(dataset.original), dtype=bool)
        for name in self.datasets.columns.keys() & set(source_names):
            is_observed[self.datasets.columns[name].missing_rows] = False
        is_observed = is_observed if dataset.kept_mask is None else is_observed[dataset.kept_mask]
        return column if is_observed.all() else column.take_rows(is_observed).scatter_rows(is_observed)

    def compute_quantity[T](self, statistic: Callable[[FittedModel], T]) -> T:
        indices = range(self.datasets.imputation_count)
        results = [
            statistic(self._get_imputed_model(index)) for index in track_progress(indices, "imputations")
        ]
        return pool_results(self.estimate, results)

    def refit_dataset(self, task: str, transform: DatasetTransform) -> FittedModel:
        return fit_pooled_model(self.procedure, self.datasets.add_transform(transform), should_warn=False)

    def _get_imputed_model(self, index: int) -> FittedModel:
        def fit_imputation() -> FittedModel:
            fit = self.procedure.fit(self.datasets.build_dataset(index), should_warn=False)
            model = FittedModel(fit.estimate, fit)
            model.variables = self.variables  # the same levels, steps and quartiles in every imputation
            return model

        # A derived model is one of many, so only the original model's fits are cached.
        size = (index + 1) * len(self.datasets.interleaved.frame) * len(self.estimate.design.names)
        is_cached = size <= MAX_CACHED_SIZE and not self.datasets.transforms
        return cache_for_call((self, index), fit_imputation) if is_cached else fit_imputation()


def fit_pooled_model(
    procedure: FitProcedure, datasets: ImputedDatasets, notes: Sequence[str] = (), should_warn: bool = True
) -> PooledModel:
    """Fit each imputation, and pool the estimates."""
    estimates: list[Estimate] = []
    for index in track_progress(range(datasets.imputation_count), "imputations"):
        fit = procedure.fit(datasets.build_dataset(index), should_warn=False)
        estimates.append(replace(fit.estimate, design=estimates[0].design) if estimates else fit.estimate)
    estimate = pool_estimates(estimates, datasets.count_imputed_cells())
    # Every imputation has the same aliasing and separation, so the last describes them.
    warnings = report_degeneracy(replace(fit.estimate, pooling=estimate.pooling), fit.solution, should_warn)
    notes = (*warnings, *notes, *build_fit_notes(estimate, fit.solution))
    return PooledModel(replace(estimate, notes=notes), datasets, procedure)
