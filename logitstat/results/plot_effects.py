"""The values and labels of the plots of effects: forest plots, effect curves and decision regions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.notes import build_inference_notes
from logitstat.formula.design import Design
from logitstat.inference.contrast_estimates import estimate_contrast
from logitstat.inference.contrasts import build_variable_contrasts
from logitstat.inference.counterfactual import has_multiple_outcomes
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.quantity import IntervalEstimate
from logitstat.report.heading import format_effect_subject, format_event
from logitstat.report.labels import NO_LABELS, LabelArgument, Labels, get_name_label
from logitstat.report.plots.forest import draw_forest
from logitstat.report.plots.predictions import add_null_line, add_rug, draw_effect, draw_regions
from logitstat.report.plots.style import add_caption
from logitstat.results.effect_table import DEFAULT_DIGITS, build_adjusted_layout
from logitstat.results.prediction_grid import PredictionGrid, format_axis_value
from logitstat.utils.formatting import format_confidence_level
from logitstat.utils.typing import Array, IntervalMethod, StepSizes
from logitstat.utils.validation import ensure_list, validate_choice, validate_fraction

AXIS_POINT_COUNT = 200  # enough for a smooth curve at print resolution


def format_mean_label(estimate: Estimate) -> str:
    if estimate.family.has_dispersion:
        return f"Predicted mean of {format_event(estimate)}"
    quantity = "Probability" if estimate.family.is_probability else "Expected count"
    return f"{quantity} of {format_event(estimate)}"


def _format_effect_label(fitted: FittedModel) -> str:
    """Return an axis label such as "Odds ratio for y = 1"."""
    estimate, outcome = fitted.estimate, fitted.estimate.design.outcome
    measure = f"{estimate.effect_scope} {estimate.effect_scale.name}".lstrip()
    label = f"{measure.capitalize()} for {format_effect_subject(estimate)}"
    return f"{label}, against {outcome.labels[outcome.base_index]}" if estimate.classes else label


def plot_forest(
    fitted: FittedModel,
    per: StepSizes,
    alpha: float,
    method: IntervalMethod | None,
    labels: LabelArgument,
    ax: Axes | None,
) -> Axes:
    variables = build_variable_contrasts(fitted.estimate, fitted.variables, per)
    if not variables:
        raise DataError("The model has no effects to plot. Add a variable.")
    return draw_forest(
        build_adjusted_layout(fitted, variables, labels, DEFAULT_DIGITS, alpha, method).build_forest(), ax
    )


def plot_effect(
    fitted: FittedModel,
    variable: str | None,
    by: str | None,
    at: Mapping[str, object] | None,
    alpha: float,
    scale: str,
    reference: object,
    ax: Axes | None,
    labels: Labels = NO_LABELS,
) -> Axes:
    estimate, outcome = fitted.estimate, fitted.estimate.design.outcome
    validate_fraction("alpha", alpha)
    _validate_scale(estimate, scale, reference)
    grid, fixed_values = _build_grid(fitted, "plot.effect()", scale == "response"), _read_fixed_values(at)
    variable = grid.select_variables(variable, *([] if by is None else [by]))[0]
    groups: dict[str, Sequence[Any]] = {}
    if by is not None:
        groups[by] = ensure_list(
            fixed_values.pop(by) if by in fixed_values else grid.get_representative_values(by)
        )
        if not groups[by]:
            raise DataError(f"at= has an empty list for {by}. List one value for each curve.")
    group_labels = [""] if by is None else [*map(format_axis_value, groups[by])]
    x_axis, x_values = grid.build_axis(variable, AXIS_POINT_COUNT)
    x_axis = x_axis._replace(name=get_name_label(labels, variable))

    if scale == "response":
        frame, caption = grid.build_frame(groups | {variable: x_values}, fixed_values)
        values, y_label = grid.predict(frame, alpha), format_mean_label(estimate)
        classes = outcome.labels if has_multiple_outcomes(estimate) else ()
        interval_note = f"{format_confidence_level(alpha)} confidence intervals."
    else:
        reference = _get_default_reference(grid, variable) if reference is None else reference
        frame, caption = grid.build_frame(groups | {variable: [reference, *x_values]}, fixed_values)
        block = grid.build_block(frame)
        rows = block.multiply_vector(np.eye(block.column_count)).T.reshape(
            len(group_labels), -1, block.column_count
        )
        differences = (rows[:, 1:] - rows[:, :1]).reshape(-1, block.column_count)
        values = _estimate_differences(estimate, differences, alpha)
        caption = caption if _has_interaction(estimate.design, differences) else ""
        y_label, classes = _format_effect_label(fitted), tuple(estimate.classes)
        caption = f"Reference: {x_axis.name} = {format_axis_value(reference)}. {caption}".strip()
        interval_note = f"{format_confidence_level(alpha)} Wald confidence intervals."

    values = values.reshape(3, -1, len(group_labels), len(x_values))
    legend_title = ", ".join(([outcome.name] if classes else []) + list(groups))
    ax = draw_effect(ax, x_axis, y_label, [*map(str, classes)] or [""], group_labels, values, legend_title)
    if scale != "response":
        add_null_line(ax, values, estimate.effect_scale.is_ratio)
        if not x_axis.labels:
            add_rug(ax, grid.get_observed_axis(variable).values)
    add_caption(
        ax,
        interval_note if estimate.has_covariance else "",
        caption,
        "" if np.isfinite(values[0]).all() else "Gaps are where the fit has no valid finite estimate.",
        *build_inference_notes(estimate),
    )
    return ax


def plot_regions(
    fitted: FittedModel,
    x: str | None,
    y: str | None,
    threshold: float,
    at: Mapping[str, object] | None,
    ax: Axes | None,
) -> Axes:
    estimate = fitted.estimate
    if not estimate.family.is_probability:
        raise DataError("plot.regions() requires a model of class probabilities. Use plot.effect().")
    validate_fraction("threshold", threshold, True)
    grid, has_classes = _build_grid(fitted, "plot.regions()", True), has_multiple_outcomes(estimate)
    if has_classes and threshold != 0.5:
        raise DataError(
            "threshold= requires a binary outcome. With several classes, the most probable class is shown."
        )
    x, y = grid.select_variables(x, y)
    (x_axis, x_values), (y_axis, y_values) = (
        grid.build_axis(name, AXIS_POINT_COUNT, is_filled=True) for name in (x, y)
    )
    frame, caption = grid.build_frame({y: y_values, x: x_values}, _read_fixed_values(at))
    probabilities = grid.predict(frame)[0].reshape(-1, len(y_values), len(x_values))
    if has_classes:
        second_largest, largest = np.sort(probabilities, axis=0)[-2:]
        margins = probabilities - np.where(probabilities == largest, second_largest, largest)
        rule = "Shading shows the most probable class."
    else:
        margins = np.array([threshold - probabilities[0], probabilities[0] - threshold])
        rule = f"The boundary is where the probability of {format_event(estimate)} is {threshold:g}."
    points = np.array([grid.get_observed_axis(name).values for name in (x, y)])
    ax = draw_regions(ax, x_axis, y_axis, margins, points, grid.get_class_axis())
    add_caption(ax, rule, caption, *build_inference_notes(estimate))
    return ax


def _validate_scale(estimate: Estimate, scale: str, reference: object) -> None:
    validate_choice("scale=", scale, ["response", "ratio", "difference"])
    link_scale = "ratio" if estimate.effect_scale.is_ratio else "difference"
    if scale == "response" and reference is not None:
        raise DataError(f"reference= requires scale={link_scale!r}.")
    if scale not in ("response", link_scale):
        raise DataError(
            f"scale={scale!r} is not available for {estimate.model.name}, which estimates "
            f"{estimate.effect_scale.name}s. Use scale={link_scale!r} or scale='response'."
        )
    if np.ndim(reference):  # type: ignore[arg-type]
        raise DataError(f"reference must be one value of the variable, not {reference!r}.")


def _build_grid(fitted: FittedModel, task: str, needs_predictions: bool) -> PredictionGrid:
    if needs_predictions and fitted.estimate.model.is_matched:
        raise DataError(
            f"{task} requires probabilities, which a conditional model defines only within groups. "
            "Use plot.effect(scale='ratio') or plot.odds_ratios()."
        )
    return PredictionGrid(fitted, task)


def _read_fixed_values(at: Mapping[str, object] | None) -> dict[str, Any]:
    if not isinstance(at, Mapping | None):
        raise DataError("at must be a dict of values, as in at={'age': 40}.")
    return dict(at or {})


def _get_default_reference(grid: PredictionGrid, variable: str) -> object:
    """Return the model's reference level if it is on the axis, or else the first level or the median."""
    summary, levels = grid.variables.get(variable), grid.get_levels(variable)
    if summary and levels:
        return summary.levels[0] if summary.levels[0] in levels else levels[0]
    return (
        summary.quartiles[1]
        if summary and summary.quartiles
        else float(np.median(grid.get_observed_axis(variable).values))
    )


def _has_interaction(design: Design, differences: Array) -> bool:
    """Return whether `differences` of design rows, `(row_count, column_count)`, involve several columns."""
    terms = [term for term in design.predictors if differences[:, term.start : term.stop].any()]
    factors = [design.factors[name] for term in terms for name in term.factors]
    return len({column for factor in factors for column in factor.info.columns}) > 1


def _estimate_differences(estimate: Estimate, rows: Array, alpha: float) -> Array:
    """Return the effects and limits for differences of design rows, `(3, equation_count, row_count)`."""
    intervals = [IntervalEstimate.from_quantity(estimate_contrast(estimate, row), alpha) for row in rows]
    return estimate.effect_scale.back_transform(np.moveaxis(np.array(intervals), 0, -1))
