"""The input of every post-fit computation: an Estimate, its data if available, and cached statistics."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitstat.errors import ConvergenceError, DataError
from logitstat.estimation.estimate import Estimate, Fit
from logitstat.estimation.procedure import refit_model
from logitstat.estimation.variable_summary import VariableSummary
from logitstat.formula.spec import ModelSpec
from logitstat.frames.columns import Column
from logitstat.inference.coefficients import estimate_coefficients
from logitstat.inference.quantity import Quantity
from logitstat.solvers.moments import compute_column_moments
from logitstat.sources.base import Dataset
from logitstat.sources.memory import MemoryDataset, require_in_memory
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import Array, IntervalMethod
from logitstat.utils.validation import validate_choice, validate_fraction
lazy from logitstat.inference.fit_statistics import FitStatistics, compute_fit_statistics
lazy from logitstat.inference.hypothesis import require_likelihood
lazy from logitstat.inference.profile import compute_likelihood_ratio_p_values, compute_profile_intervals
lazy from logitstat.inference.variables import summarize_variables
lazy from logitstat.sources.imputed import DatasetTransform

DEFAULT_ALPHA = 0.05


def compute_column_sd(dataset: Dataset) -> Array:
    """Return the weighted sample standard deviation of each design column, `(column_count,)`."""
    count = sum(dataset.sample.class_counts)
    return np.sqrt(compute_column_moments(dataset.source)[2] * count / max(count - 1, 1))


class FittedModel:
    """`fit` is None for a loaded model, and after `adjust_intercept`, which keeps only the `dataset`."""

    def __init__(self, estimate: Estimate, fit: Fit | None = None, dataset: Dataset | None = None) -> None:
        self.estimate, self.fit = estimate, fit
        self.dataset = dataset if fit is None else fit.dataset
        self._arrays = dict(estimate.arrays)

    def __getstate__(self) -> dict[str, object]:
        # A pickle can lose a Dask task graph, so compute what depends on it first.
        if self.fit is not None and not isinstance(self.fit.dataset, MemoryDataset):
            self.complete_estimate()
        return self.__dict__

    @property
    def has_rows(self) -> bool:
        """Whether the training rows are in memory. They are not for a loaded model or a Dask frame."""
        return self.fit is not None and isinstance(self.fit.dataset, MemoryDataset)

    def require_fit(self, task: str) -> Fit:
        is_pooled_and_adjusted = self.estimate.pooling and self.estimate.population_event_rate
        if self.fit is None and (self.dataset is not None or is_pooled_and_adjusted):
            raise DataError(
                f"{task} is undefined after adjust_intercept(), because the training rows do not have the "
                "population's event rate. Call it on the result before the adjustment."
            )
        if self.fit is None:
            raise DataError(
                f"{task} requires the training data, which a loaded model does not contain. "
                "Refit the model, or pass data= if the method accepts it."
            )
        return self.fit

    def require_dataset(self, task: str) -> MemoryDataset:
        return require_in_memory(self.require_fit(task).dataset, task)

    def require_rows(self, task: str) -> MemoryDataset:
        """Return the training rows for a task that is also valid after `adjust_intercept`."""
        return require_in_memory(self.dataset or self.require_fit(task).dataset, task)

    def require_representative_dataset(self, task: str) -> MemoryDataset:
        """Return rows that give ranges, typical values and the model's spec. No estimate may use them."""
        return self.require_dataset(task)

    def mask_imputed_rows(self, column: Column, source_names: Iterable[str]) -> Column:
        """Return `column` with missing values in the rows where any of `source_names` was imputed."""
        return column

    def compute_quantity[T](self, statistic: Callable[[FittedModel], T]) -> T:
        """Apply `statistic` to the fit, or to the fit of each imputation, and pool by `pool_results`."""
        return statistic(self)

    def refit_dataset(self, task: str, transform: DatasetTransform) -> FittedModel:
        """Fit a model that `transform` derives from the dataset, with the same estimators."""
        fit = refit_model(self.require_fit(task), transform(self.require_dataset(task)))
        return FittedModel(fit.estimate, fit)

    def refit_spec(self, task: str, spec: ModelSpec) -> FittedModel:
        """Fit `spec` to the same rows, with the same estimators."""
        return self.refit_dataset(task, lambda dataset: dataset.rebuild_design(spec))

    def get_cached_array(self, key: str, task: str, compute: Callable[[Fit], ArrayLike]) -> Array:
        """Return a statistic of the training data. It is computed on first use, and saved with the model."""
        if key not in self._arrays:
            with enter_call_context(task):
                self._arrays[key] = np.array(compute(self.require_fit(task)))
        return self._arrays[key]

    @cached_property
    def coefficients(self) -> Quantity:
        return estimate_coefficients(self.estimate)

    @cached_property
    def coefficient_index(self) -> pd.Index:
        estimate = self.estimate
        if not estimate.classes:
            return pd.Index(estimate.names)
        return pd.MultiIndex.from_product(
            [estimate.classes, estimate.design.names], names=["outcome", "term"]
        )

    @cached_property
    def fit_statistics(self) -> FitStatistics:
        return compute_fit_statistics(self.estimate)

    @cached_property
    def estimate_with_null(self) -> Estimate:
        """The Estimate with `null_loglik`. The null model of a mixed model keeps the random terms."""
        if self.estimate.mixed is None or self.fit is None:
            return self.estimate
        intercept_index = self.estimate.design.intercept_index
        columns = np.array([] if intercept_index is None else [intercept_index], dtype=int)
        with enter_call_context("Fitting the null model"), suppress(ConvergenceError):
            return replace(self.estimate, null_loglik=self.fit.solution.refit_problem(columns).loglik)
        return self.estimate

    @cached_property
    def null_statistics(self) -> FitStatistics:
        """`fit_statistics`, completed by those that compare with the null model."""
        return compute_fit_statistics(self.estimate_with_null)

    @cached_property
    def variables(self) -> dict[str, VariableSummary]:
        if self.fit is None:
            return self.estimate.variables
        with enter_call_context():
            return summarize_variables(self.fit.dataset)

    def get_column_sd(self) -> Array:
        """Return the standard deviation of each design column."""
        return self.get_cached_array("column_sd", "per='sd'", lambda fit: compute_column_sd(fit.dataset))

    def resolve_method(self, method: IntervalMethod | None) -> IntervalMethod:
        """Validate `method`, and apply its default. For least squares, the two methods coincide."""
        validate_choice("method=", method, [None, "wald", "profile"])
        if method == "profile":
            require_likelihood(self.estimate, "profile interval", "method='wald'")
            if self.estimate.mixed and not self.estimate.params[len(self.estimate.design.names) :].all():
                raise DataError(
                    "A profile interval requires an estimate inside the parameter space, but the covariance "
                    "of the random effects is singular. Simplify the random terms, or use method='wald'."
                )
        if self.estimate.family.has_dispersion:
            return "wald"
        return method or ("profile" if self.estimate.firth else "wald")

    def get_p_values(self, method: IntervalMethod | None = None) -> Array:
        """Return the p-value of each coefficient, by the test that `get_interval` inverts."""
        if self.resolve_method(method) == "wald":
            return self.coefficients.p_value
        return self.get_cached_array("p_values", "A likelihood-ratio test", compute_likelihood_ratio_p_values)

    def get_interval(self, alpha: float, method: IntervalMethod | None = None) -> tuple[Array, Array]:
        validate_fraction("alpha", alpha)
        if self.resolve_method(method) == "wald":
            return self.coefficients.compute_interval(alpha)
        lower, upper = self.get_cached_array(
            f"profile {alpha}", "A profile interval", lambda fit: compute_profile_intervals(fit, alpha)
        )
        return lower, upper

    def tabulate_coefficients(self, alpha: float) -> pd.DataFrame:
        coefficients, (lower, upper) = self.coefficients, self.get_interval(alpha)
        columns = {
            "term": self.estimate.names,
            "estimate": coefficients.value,
            "std_error": coefficients.std_error,
            "statistic": coefficients.statistic,
            "p_value": self.get_p_values(),
            "ci_lower": lower,
            "ci_upper": upper,
        }
        if self.estimate.classes:
            columns["outcome"] = self.coefficient_index.get_level_values("outcome")
        return pd.DataFrame(columns)

    def complete_estimate(self) -> Estimate:
        """Return the Estimate with the statistics that a model without training data cannot compute."""
        self.get_column_sd()
        self.get_p_values()
        self.get_interval(DEFAULT_ALPHA)
        return replace(self.estimate_with_null, arrays=dict(self._arrays), variables=self.variables)
