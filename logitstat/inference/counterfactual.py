"""The training rows with variables changed in every row, and their average prediction."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.families.base import compute_weighted_sum
from logitstat.families.effect_scales import COEFFICIENT, EffectScale
from logitstat.formula.contrasts import Term
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.quantity import Quantity, apply_delta_method, make_quantity
from logitstat.linalg.block import Block
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.call_context import cache_for_call
from logitstat.utils.formatting import format_count
from logitstat.utils.typing import Array
lazy from logitstat.covariance.survey_averages import AverageCovariance
lazy from logitstat.inference.estimability import has_undetermined_rows
lazy from logitstat.inference.variable_design import VariableDesign, repeat_columns

SEPARATION_TOLERANCE = 1e-12  # a smaller change along a separating direction is rounding error

SEPARATED_REASON = "it involves an infinite coefficient"
INVALID_MEAN_REASON = "the average predicted probability is outside 0 to 1 at these values"
INVALID_ROWS_PREFIX = "The predicted probability is outside 0 to 1 in up to "


class Effect(NamedTuple):
    """One estimate for each mean or class. `reason` explains any NaN in it, and is otherwise empty."""

    quantity: Quantity
    reason: str = ""
    notes: tuple[str, ...] = ()


class AveragePrediction(NamedTuple):
    """`value` is `(mean_count,)` and `gradient` is `(mean_count, parameter_count)`. `reason` explains NaN.

    `row_terms` is the result of `CounterfactualData.center_rows`.
    """

    value: Array
    gradient: Array
    reason: str
    invalid_row_count: int
    row_terms: Array | None = None


@dataclass(frozen=True)
class CounterfactualData:
    """The training rows, in which the design columns `changed_columns` have new values.

    `frame` has the source columns and the columns of the expressions that are variables.
    `average_covariance` is set for a design-based fit. `row_indices` is None for all training rows.
    """

    estimate: Estimate
    variable_design: VariableDesign
    frame: Frame
    block: Block
    changed_columns: frozenset[int] = frozenset()
    average_covariance: AverageCovariance | None = None
    row_indices: Array | None = None
    cache: dict[str, object] = field(default_factory=dict, init=False)

    def take_rows(self, row_indices: Array) -> CounterfactualData:
        return replace(
            self,
            frame=self.frame.take_rows(row_indices),
            block=self.block.take_rows(row_indices),
            row_indices=row_indices if self.row_indices is None else self.row_indices[row_indices],
        )

    def apply_settings(self, settings: Mapping[str, object]) -> CounterfactualData:
        """Assign `settings`, whose keys are variables or source columns, to every row."""
        columns: dict[str, Column] = {}
        for name, value in settings.items():
            columns |= self._repeat_value(self.variable_design.make_setting_columns(name, [value]))
        return self._replace_columns(self.variable_design.propagate_columns(self.frame, columns))

    def set_variables(self, values: Mapping[str, object]) -> CounterfactualData:
        """Assign `values` to every row, and hold the other variables fixed."""
        columns: dict[str, Column] = {}
        for name, value in values.items():
            columns |= self._repeat_value(self.variable_design.make_variable_columns(name, [value]))
        return self._replace_columns(columns)

    def shift_variable(
        self, name: str, increment: float = 0.0, multiplier: float = 1.0
    ) -> CounterfactualData:
        (column_name,) = self.variable_design.get_columns(name)
        values = self.frame.get_column(column_name).values.astype(float)
        return self._replace_columns({column_name: Column(values * multiplier + increment)})

    def replace_terms(self, terms: Sequence[Term], factor_values: Mapping[str, Array]) -> CounterfactualData:
        if not terms:
            return self
        columns, term_block = self.estimate.design.build_term_block(terms, factor_values, len(self.block))
        block = self.block.replace_columns(columns, term_block)
        if not factor_values.keys().isdisjoint(self.estimate.design.random_layout.factor_names):
            block = replace(
                block, random_design=self.variable_design.evaluate_random_design(self.frame, factor_values)
            )
        return replace(self, block=block, changed_columns=self.changed_columns.union(columns.tolist()))

    def _repeat_value(self, columns: Mapping[str, Column]) -> dict[str, Column]:
        return repeat_columns(columns, np.zeros(len(self.frame), dtype=np.intp))

    def _replace_columns(self, columns: Mapping[str, Column]) -> CounterfactualData:
        if not columns:
            return self
        variable_design, frame, block = self.variable_design, self.frame.replace_columns(columns), self.block
        if not columns.keys().isdisjoint(variable_design.offset_columns):
            block = replace(block, offset=variable_design.evaluate_offset(frame))
        if variable_design.get_random_factors(columns):
            block = replace(block, random_design=variable_design.evaluate_random_design(frame))
        terms = variable_design.get_terms(columns)
        data = replace(self, frame=frame, block=block)
        return data.replace_terms(terms, variable_design.evaluate_factors(terms, frame))

    @property
    def total_weight(self) -> float:
        return len(self.block) if self.block.weights is None else float(self.block.weights.sum())

    def center_rows(self, weighted_values: Sequence[Array]) -> Array | None:
        """For a design-based fit, return each row's weighted deviation from the mean, over total weight.

        `weighted_values` has an array for each block. It and the result are `(mean_count, row_count)`.
        """
        if self.average_covariance is None:
            return None
        shares = np.hstack(weighted_values) / self.total_weight
        weights = self.block.apply_weights(np.ones(len(self.block)))
        return shares - shares.sum(axis=1, keepdims=True) / self.total_weight * weights

    def make_average_effect(
        self,
        value: Array,
        gradient: Array,
        row_terms: Array | None,
        reason: str = "",
        scale: EffectScale = COEFFICIENT,
    ) -> Effect:
        """Apply the delta method. For a design-based fit, add the sampling variance of the covariates."""
        if self.average_covariance is None or row_terms is None or reason or not np.isfinite(value).all():
            return make_effect(self.estimate, value, gradient, reason, scale)
        factor = self.average_covariance.compute_factor(gradient, row_terms, self.row_indices)
        return _explain_effect(self.estimate, make_quantity(self.estimate, value, factor, scale), reason)

    @cached_property
    def has_separated_change(self) -> bool:
        """Whether a changed column has a coefficient that separation leaves infinite or undetermined."""
        directions = get_equation_values(self.estimate, self.estimate.cone.directions)
        return bool(directions[..., list(self.changed_columns)].any())

    def _select_distinct_rows(self) -> Block:
        """Return one row for each distinct projection on the separating cone and the aliasing relations."""
        if not self.has_separated_change:
            return self.block
        directions = get_equation_values(self.estimate, self.estimate.cone.directions)
        vectors = np.vstack([*directions, self.estimate.relations])
        keys = self.block.multiply_vector(_combine_randomly(vectors))
        return self.block.take_rows(np.flatnonzero(~pd.Index(keys).duplicated()))

    @cached_property
    def average(self) -> AveragePrediction:
        """The weighted mean of each prediction."""
        estimate, family = self.estimate, self.estimate.family
        # The fit determines every training row, so only changed rows need the test.
        is_tested = self.has_separated_change or bool(estimate.aliased_columns and self.changed_columns)
        if is_tested and has_undetermined_rows(estimate, self._select_distinct_rows()):
            return _make_undefined_average(estimate, _explain_undetermined(estimate))

        def sum_predictions(block: Block) -> tuple[Array, Array, int, list[Array]]:
            eta = family.compute_limit_predictor(block, estimate.params)
            means = family.compute_mean(block, eta)
            derivatives = (family.compute_mean_derivatives(block, eta, index) for index in range(len(means)))
            return (
                np.array([compute_weighted_sum(block, mean) for mean in means]),
                np.array([rows.scale_rows(block.weights).compute_gradient(block) for rows in derivatives]),
                int(np.count_nonzero(family.find_invalid_means(means))),
                [block.apply_weights(means)] if self.average_covariance else [],
            )

        sums, gradients, invalid_count, weighted_means = MemorySource(self.block).map_reduce(sum_predictions)
        value = sums / self.total_weight
        if family.find_invalid_means(value).any():
            return _make_undefined_average(estimate, INVALID_MEAN_REASON)
        return AveragePrediction(
            value, gradients / self.total_weight, "", invalid_count, self.center_rows(weighted_means)
        )


def _make_undefined_average(estimate: Estimate, reason: str) -> AveragePrediction:
    mean_count = len(estimate.design.outcome.labels) if has_multiple_outcomes(estimate) else 1
    return AveragePrediction(
        np.full(mean_count, np.nan), np.zeros((mean_count, len(estimate.params))), reason, 0
    )


def describe_invalid_rows(*averages: AveragePrediction) -> tuple[str, ...]:
    """Return a note if a log or identity link predicts a probability outside 0 to 1 in some rows."""
    count = max(average.invalid_row_count for average in averages)
    rows = format_count(count, "row")
    return (f"{INVALID_ROWS_PREFIX}{rows}. The averages include them, unclipped.",) if count else ()


def merge_notes(notes: Iterable[str]) -> list[str]:
    """Return the distinct notes of several effects. Of those that count invalid rows, keep the largest."""
    distinct_notes = dict.fromkeys(notes)
    count_notes = [note for note in distinct_notes if note.startswith(INVALID_ROWS_PREFIX)]
    largest = max(count_notes, key=lambda note: (len(note), note), default=None)
    return [note for note in distinct_notes if note == largest or note not in count_notes]


def _explain_undetermined(estimate: Estimate) -> str:
    causes = ["a cell that the data does not have"] * bool(estimate.aliased_columns)
    causes += ["a region that separation leaves undetermined"] * estimate.is_separated
    return f"the change moves some rows into {' or '.join(causes)}; by= or at= may avoid those rows"


def read_training_data(fitted: FittedModel, task: str) -> CounterfactualData:
    """Return the unchanged training rows. `task` names the caller in error messages."""
    if fitted.estimate.model.is_matched:
        raise DataError(
            f"{task} requires probabilities, and a conditional model has none outside its groups. "
            "Use contrast()."
        )
    dataset = fitted.require_dataset(task)
    variable_design = VariableDesign(fitted.estimate.design, fitted.variables)
    frame = variable_design.add_expression_columns(dataset.frame)
    estimate, block = fitted.estimate, replace(dataset.source.block, y=None)
    data = CounterfactualData(estimate, variable_design, frame, block)
    if estimate.covariance.survey is None:
        return data
    solution = fitted.require_fit(task).solution
    return replace(data, average_covariance=AverageCovariance(solution, dataset, estimate.covariance))


def average_over_rows[T](fitted: FittedModel, task: str, statistic: Callable[[CounterfactualData], T]) -> T:
    """Apply `statistic` to the training rows, or to those of each imputation, and pool the results."""
    cache = cache_for_call("training data", WeakKeyDictionary[FittedModel, CounterfactualData])

    def apply_to_model(model: FittedModel) -> T:
        if model not in cache:
            cache[model] = read_training_data(model, task)
        return statistic(cache[model])

    return fitted.compute_quantity(apply_to_model)


def has_multiple_outcomes(estimate: Estimate) -> bool:
    return estimate.design.outcome.kind in ("classes", "ordered")


def get_equation_values(estimate: Estimate, parameter_values: Array) -> Array:
    """Reshape `(..., parameter_count)` to `(..., equation_count, column_count)`, without the cut-points."""
    shape = estimate.family.equation_count, len(estimate.design.names)
    return parameter_values[..., : shape[0] * shape[1]].reshape(*parameter_values.shape[:-1], *shape)


def make_effect(
    estimate: Estimate, value: Array, gradient: Array, reason: str = "", scale: EffectScale = COEFFICIENT
) -> Effect:
    """Apply the delta method. With a `reason`, the standard errors are NaN."""
    return _explain_effect(estimate, apply_delta_method(estimate, value, gradient, scale), reason)


def _explain_effect(estimate: Estimate, quantity: Quantity, reason: str) -> Effect:
    quantity = quantity.mask_errors(bool(reason))
    if reason or not np.isnan(quantity.p_value).any():
        return Effect(quantity, reason)
    if estimate.penalty:
        return Effect(quantity, "a penalized fit has no valid standard errors")
    if estimate.df is not None and estimate.df <= 0:
        return Effect(quantity, "the fit has no residual degrees of freedom")
    if estimate.is_separated:
        return Effect(quantity, SEPARATED_REASON)
    return Effect(quantity, "the model gives it no effect at these values")


def make_undefined_effect(estimate: Estimate, reason: str, scale: EffectScale = COEFFICIENT) -> Effect:
    average = _make_undefined_average(estimate, reason)
    return make_effect(estimate, average.value, average.gradient, reason, scale)


def estimate_average(data: CounterfactualData) -> Effect:
    """Return the average prediction. It has no standard error where it is a limit of 0 or 1."""
    value, gradient, reason, _, row_terms = data.average
    quantity, reason, _ = data.make_average_effect(value, gradient, row_terms, reason)
    if data.estimate.is_separated and not (quantity.std_error > 0).all():
        quantity, reason = quantity.mask_errors(quantity.std_error == 0), reason or SEPARATED_REASON
    return Effect(quantity, reason, describe_invalid_rows(data.average))


def compare_averages(
    exposed: CounterfactualData, reference: CounterfactualData, scale: EffectScale = COEFFICIENT
) -> Effect:
    """Return the difference of two average predictions or, on a ratio scale, of their logarithms."""
    first, second = exposed.average, reference.average

    def subtract_changes(first_changes: Array, second_changes: Array) -> Array:
        if scale.is_ratio:
            return first_changes / first.value[:, None] - second_changes / second.value[:, None]
        return first_changes - second_changes

    value = np.log(first.value / second.value) if scale.is_ratio else first.value - second.value
    gradient, row_terms = subtract_changes(first.gradient, second.gradient), None
    if first.row_terms is not None and second.row_terms is not None:
        row_terms = subtract_changes(first.row_terms, second.row_terms)
    reason = first.reason or second.reason or SEPARATED_REASON * _crosses_separation(exposed, reference)
    effect = exposed.make_average_effect(value, gradient, row_terms, reason, scale)
    return effect._replace(notes=describe_invalid_rows(first, second))


def _combine_randomly(vectors: Array) -> Array:
    """Return a combination of `vectors`. Almost surely, a row orthogonal to it is orthogonal to all."""
    return np.random.default_rng(0).uniform(1, 2, len(vectors)) @ vectors


def combine_separating_directions(estimate: Estimate) -> Array:
    """Return a generic direction in the span of the separating cone, `(equation_count, column_count)`."""
    return get_equation_values(estimate, _combine_randomly(estimate.cone.directions))


def _crosses_separation(first: CounterfactualData, second: CounterfactualData) -> bool:
    """Return whether the two sets of rows differ along a separating direction."""
    if not (first.has_separated_change or second.has_separated_change):
        return False
    direction = combine_separating_directions(first.estimate)
    return not np.allclose(
        first.block.multiply_vector(direction),
        second.block.multiply_vector(direction),
        rtol=SEPARATION_TOLERANCE,
        atol=SEPARATION_TOLERANCE,
    )
