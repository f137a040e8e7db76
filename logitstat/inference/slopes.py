"""Average slopes: the mean derivative of each prediction with respect to a numeric variable."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from logitstat.errors import DataError, LogitstatError
from logitstat.families.base import Family, RowDerivatives
from logitstat.formula.expressions import Factor
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.inference.counterfactual import (
    SEPARATED_REASON,
    SEPARATION_TOLERANCE,
    AveragePrediction,
    CounterfactualData,
    Effect,
    combine_separating_directions,
    describe_invalid_rows,
    get_equation_values,
    make_undefined_effect,
)
from logitstat.inference.differentiation import differentiate_rows
from logitstat.linalg.block import Block
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.formatting import format_list, format_percent, format_value
from logitstat.utils.typing import Array

PREDICTOR_STEP = 1e-5  # link units; balances the rounding and truncation errors of a central difference
MIN_DOMINANT_SHARE = 0.5  # of an average slope
MIN_DOMINANT_RATIO = 2.0  # of the slope in the dominant rows to the slope in the other rows


class _ColumnDerivatives(NamedTuple):
    """The derivative of the design columns at `indices` with respect to a variable, through one factor."""

    factor_name: str
    indices: Array
    block: Block


class _DirectionalSums(NamedTuple):
    """Weighted sums over rows of the derivative of each mean along a direction in the linear predictors.

    Attributes
    ----------
    value : (mean_count,)
    gradient : (mean_count, parameter_count)
        The derivative of `value` by the parameters, with the direction held fixed.
    direction_gradient : (mean_count, equation_count, column_count)
        The derivative of `value` by the coefficients, through the direction.
    contributions
        For each block, each row's part of `value`, `(mean_count, row_count)`.
    """

    value: Array
    gradient: Array
    direction_gradient: Array
    contributions: list[Array]


def estimate_average_slope(data: CounterfactualData, name: str) -> Effect:
    """Return the average slope of a variable. Jumps, such as that of `I(x > 2)`, do not contribute."""
    estimate, variable_design = data.estimate, data.variable_design
    (column,) = variable_design.get_columns(name)
    derivatives = _differentiate_design(data, column)
    if estimate.is_separated:
        change = _multiply_derivatives(derivatives, combine_separating_directions(estimate))
        if np.abs(change).max() > SEPARATION_TOLERANCE:
            return make_undefined_effect(estimate, SEPARATED_REASON)
    if data.changed_columns and data.average.reason:
        return make_undefined_effect(estimate, data.average.reason)
    notes = describe_invalid_rows(data.average) if data.changed_columns else ()
    if _can_share_passes(data, column):
        sums = _combine_unit_directions(data, variable_design.design.plain_columns[column])
    else:
        direction = _multiply_derivatives(derivatives, get_equation_values(estimate, estimate.params))
        if column in variable_design.offset_columns:
            direction = direction + _differentiate_factor(data, estimate.design.roles["offset"], column)
        sums = _sum_directional_derivatives(data, direction, derivatives)
        notes += () if _is_plain(data, column) else _describe_dominant_rows(data, name, sums.contributions)
    smooth_names = {item.factor_name for item in derivatives}
    factors = variable_design.design.variables[column]
    if step_names := [factor.name for factor in factors if factor.name not in smooth_names]:
        notes += (f"The slope of {name} excludes the jumps of {format_list(step_names, quote=False)}.",)
    direction_gradient = sums.direction_gradient.reshape(len(sums.value), -1)
    gradient = sums.gradient + np.pad(direction_gradient, ((0, 0), (0, estimate.family.extra_count)))
    value, gradient = sums.value / data.total_weight, gradient / data.total_weight
    for factor in variable_design.get_random_factors([column]):
        if estimate.design.codings[factor.name].levels is None:
            random_value, random_gradient = _differentiate_random_part(data, factor, column)
            value, gradient = value + random_value, gradient + random_gradient
    effect = data.make_average_effect(value, gradient, data.center_rows(sums.contributions))
    return effect._replace(notes=notes)


def _differentiate_random_part(data: CounterfactualData, factor: Factor, column: str) -> tuple[Array, Array]:
    """Return the slope through one factor of a random term, which changes the variance, with its gradient."""
    variable_design = data.variable_design
    values = variable_design.encode_factor(factor, data.frame).astype(float)
    derivative = _differentiate_factor(data, factor, column, values)
    step = PREDICTOR_STEP * (values.std() or 1.0) / (np.abs(derivative).mean() or 1.0)

    def compute_shifted_average(shift: Array) -> AveragePrediction:
        random_design = variable_design.evaluate_random_design(data.frame, {factor.name: values + shift})
        return replace(data, block=replace(data.block, random_design=random_design)).average

    upper, lower = map(compute_shifted_average, (step * derivative, -step * derivative))
    return (upper.value - lower.value) / (2 * step), (upper.gradient - lower.gradient) / (2 * step)


def _is_plain(data: CounterfactualData, column: str) -> bool:
    """Return whether a column is one design column, and enters nothing else."""
    variable_design = data.variable_design
    return (
        column in variable_design.design.plain_columns
        and column not in variable_design.offset_columns
        and len(variable_design.get_terms([column])) == 1
    )


def _can_share_passes(data: CounterfactualData, column: str) -> bool:
    """Return whether one pass for each equation is cheaper than one pass for each plain column."""
    plain_count = len(data.variable_design.design.plain_columns)
    return _is_plain(data, column) and data.estimate.family.equation_count <= plain_count


def _combine_unit_directions(data: CounterfactualData, column_index: int) -> _DirectionalSums:
    """A plain column moves each linear predictor by its coefficient, equally in every row."""
    coefficients = get_equation_values(data.estimate, data.estimate.params)
    if "unit_directions" not in data.cache:
        data.cache["unit_directions"] = [
            _sum_directional_derivatives(data, direction[:, None], [])
            for direction in np.eye(len(coefficients))
        ]
    unit_sums = cast(list[_DirectionalSums], data.cache["unit_directions"])
    values = np.array([sums.value for sums in unit_sums])
    gradient = np.tensordot(coefficients[:, column_index], [sums.gradient for sums in unit_sums], axes=1)
    direction_gradient = np.zeros_like(unit_sums[0].direction_gradient)
    direction_gradient[..., column_index] = values.T
    blocks = zip(*(sums.contributions for sums in unit_sums), strict=True) if data.average_covariance else ()
    contributions = [np.tensordot(coefficients[:, column_index], parts, axes=1) for parts in blocks]
    return _DirectionalSums(
        coefficients[:, column_index] @ values, gradient, direction_gradient, contributions
    )


def _differentiate_design(data: CounterfactualData, column: str) -> list[_ColumnDerivatives]:
    """Apply the product rule: a term is linear in each of its numeric factors. Step functions are omitted."""
    variable_design, design, row_count = data.variable_design, data.variable_design.design, len(data.block)
    if _is_plain(data, column):
        indices, block = np.array([design.plain_columns[column]]), Block((np.ones((1, row_count)),))
        return [_ColumnDerivatives(design.variables[column][0].name, indices, block)]
    terms = variable_design.get_terms([column])
    factor_values, derivatives = variable_design.evaluate_factors(terms, data.frame), []
    for factor in design.variables[column]:
        if design.codings[factor.name].levels is not None:
            continue
        derivative = _differentiate_factor(data, factor, column, factor_values[factor.name])
        # A factor that is constant in these rows, such as a hinge below its knot, has no jump to report.
        if derivative.any() or not np.ptp(factor_values[factor.name], axis=0).any():
            factor_terms = [term for term in terms if factor.name in term.factors]
            values = factor_values | {factor.name: derivative}
            indices, block = design.build_term_block(factor_terms, values, row_count)
            derivatives.append(_ColumnDerivatives(factor.name, indices, block))
    return derivatives


def _differentiate_factor(
    data: CounterfactualData, factor: Factor, column: str, values: Array | None = None
) -> Array:
    """Return the derivative of a numeric factor with respect to `column`, in the shape of its `values`."""
    if factor.info.is_bare_column:
        return np.ones(len(data.frame))
    evaluate = data.variable_design.evaluate_column
    values = evaluate(factor, data.frame).values if values is None else values
    matrix = values.reshape(len(values), -1)
    inputs = {name: data.frame.get_column(name) for name in factor.info.columns if name != column}

    def evaluate_rows(row_indices: Array, x: Array) -> Array:
        columns = {name: source.take_rows(row_indices) for name, source in inputs.items()}
        columns[column] = Column(x)
        frame = Frame(tuple(columns), pd.RangeIndex(len(x)), None, columns)
        try:
            return evaluate(factor, frame).values.reshape(len(x), -1)
        except LogitstatError:  # a user's function may reject inputs outside its domain
            return np.full((len(x), matrix.shape[1]), np.nan)

    x = data.frame.get_column(column).values.astype(float)
    derivatives = differentiate_rows(evaluate_rows, x, matrix)
    if (is_undefined := np.isnan(derivatives).any(axis=1)).any():
        raise DataError(
            f"{factor.name} has no finite derivative at {column} = {format_value(x[is_undefined][0])}."
        )
    return derivatives.reshape(values.shape)


def _multiply_derivatives(derivatives: Sequence[_ColumnDerivatives], coefficients: Array) -> Array:
    """Return the derivative of each linear predictor, `(equation_count, row_count)`."""
    products = (block.multiply_vector(coefficients[:, indices]) for _, indices, block in derivatives)
    return sum(products, np.zeros((len(coefficients), 1)))


def _sum_directional_derivatives(
    data: CounterfactualData, direction: Array, derivatives: Sequence[_ColumnDerivatives]
) -> _DirectionalSums:
    """`direction` broadcasts to `(equation_count, row_count)`."""
    family, params, row_count = data.estimate.family, data.estimate.params, len(data.block)
    direction = np.broadcast_to(direction, (family.equation_count, row_count))

    def sum_block(block: Block) -> _DirectionalSums:
        rows, block = slice(block.y[0], block.y[-1] + 1), replace(block, y=None)
        eta = family.compute_limit_predictor(block, params)
        magnitudes = np.abs(direction[:, rows]).max(axis=0)
        eta_step = _to_predictor_change(
            family, PREDICTOR_STEP * direction[:, rows] / np.where(magnitudes, magnitudes, 1)
        )
        difference_weights = block.apply_weights(magnitudes / (2 * PREDICTOR_STEP))
        upper_eta, lower_eta = eta + eta_step, eta - eta_step
        mean_count = len(family.compute_mean(block, eta))
        contributions, gradients = np.empty((mean_count, len(block))), []
        direction_gradient = np.zeros((mean_count, family.equation_count, block.column_count))
        for index in range(mean_count):
            first_derivatives = block.apply_weights(
                family.compute_mean_derivatives(block, eta, index).by_equation
            )
            contributions[index] = np.einsum("ij,ij->j", first_derivatives, direction[:, rows])
            for _, indices, derivative_block in derivatives:
                direction_gradient[index][:, indices] += derivative_block.take_rows(rows).multiply_transpose(
                    first_derivatives
                )
            # Subtract within each row, before a column with a large mean multiplies the rounding error.
            upper = family.compute_mean_derivatives(block, upper_eta, index)
            lower = family.compute_mean_derivatives(block, lower_eta, index)
            by_extra = None if upper.by_extra is None else upper.by_extra - lower.by_extra
            difference = RowDerivatives(upper.by_equation - lower.by_equation, by_extra)
            gradients.append(difference.scale_rows(difference_weights).compute_gradient(block))
        return _DirectionalSums(
            contributions.sum(axis=1), np.array(gradients), direction_gradient, [contributions]
        )

    # Counterfactual rows have no outcome, so `y` carries the row indices into each block.
    return MemorySource(replace(data.block, y=np.arange(row_count))).map_reduce(sum_block)


def _to_predictor_change(family: Family, change: Array) -> Array:
    """Map a change in each equation to the layout of `compute_limit_predictor`, through the offset."""
    block = Block((np.zeros((1, change.shape[1])),), offset=change)
    params = np.zeros(family.equation_count + family.extra_count)
    return replace(family, limit_direction=None).compute_limit_predictor(block, params)


def _describe_dominant_rows(
    data: CounterfactualData, name: str, contributions: list[Array]
) -> tuple[str, ...]:
    x = data.frame.get_column(data.variable_design.get_columns(name)[0]).values
    magnitudes = np.abs(np.hstack(contributions)).sum(axis=0)
    codes, distinct_values = pd.factorize(x)
    shares = np.bincount(codes, magnitudes) / magnitudes.sum()
    dominant = shares.argmax()
    share, row_share = shares[dominant], np.average(codes == dominant, weights=data.block.weights)
    is_disproportionate = share * (1 - row_share) > MIN_DOMINANT_RATIO * (1 - share) * row_share
    if not (share > MIN_DOMINANT_SHARE and is_disproportionate and len(shares) > 1):
        return ()
    return (
        f"Rows with {name} = {format_value(distinct_values[dominant])} are {format_percent(row_share)} "
        f"of the sample, but contribute most of the average slope of {name}. Use contrast() or "
        "predict_average() to compare two of its values.",
    )
