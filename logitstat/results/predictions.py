"""Per-row output of a fitted model, labeled like its input: predictions, classes, intervals and residuals."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from logitstat.dataset.new_data import NewRows, build_new_rows, find_empty_bin_rows, read_new_data
from logitstat.errors import DataError, PredictionRangeWarning, SeparationWarning
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.limits import APPROXIMATE_CONE_NOTE
from logitstat.families.base import Family, ResidualKind
from logitstat.families.glm import GLMFamily
from logitstat.families.mixed import MixedFamily
from logitstat.frames.frame import Frame, is_dask_frame
from logitstat.inference.counterfactual import has_multiple_outcomes
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.prediction import predict_intervals, predict_mean
from logitstat.inference.random_effects import RandomEffectsMode, condition_block, resolve_mode
from logitstat.linalg.block import Block
from logitstat.scorecard.bin_tables import warn_empty_bins
from logitstat.sources.memory import MemoryDataset
from logitstat.sources.memory_source import MemorySource, sort_by_group
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.call_stack import warn_at_caller
from logitstat.utils.formatting import format_count
from logitstat.utils.typing import Array, ColumnValues, Label, TableData, UnseenPolicy
from logitstat.utils.validation import validate_choice, validate_fraction
lazy from logitstat.inference.estimability import (
    count_relation_violations,
    predict_linear,
    warn_relation_violations,
)
lazy from logitstat.inference.hypothesis import require_standard_errors
lazy from logitstat.sources.dask import map_partitions


class PredictionOptions(NamedTuple):
    unseen: UnseenPolicy = "raise"
    offset: ColumnValues | None = None
    groups: ColumnValues | None = None
    random_effects: RandomEffectsMode = "marginal"


class PredictionRows(NamedTuple):
    """The rows of `frame` that can be predicted. `new_rows` is None for the training data."""

    estimate: Estimate
    frame: Frame
    source: MemorySource
    new_rows: NewRows | None

    def apply_function(self, function: Callable[[Estimate, Block], Array], row_width: int = 0) -> Array:
        """Return `(..., row_count)`, with NaN in the rows of `frame` that cannot be predicted.

        `row_width` is the number of temporary values that `function` allocates for each row.
        """
        if self.source.row_count:
            values = self.source.map_rows(partial(function, self.estimate), row_width)
        else:  # a placeholder row gives the shape
            column_count = len(self.estimate.design.names)
            random_design = np.zeros((len(self.estimate.design.random_layout.names), 1))
            placeholder = Block(
                (np.zeros((column_count, 1)),), groups=np.zeros(1, dtype=int), random_design=random_design
            )
            values = function(self.estimate, placeholder)[..., :0]
        return values if self.new_rows is None else self.new_rows.scatter_values(values)


def prepare_rows(fitted: FittedModel, data: TableData | None, options: PredictionOptions) -> PredictionRows:
    """Read and encode new data. If `data` is None, return the training rows."""
    rows = _read_rows(fitted, data, options)
    if options.random_effects == "marginal":
        return rows
    row_indices = None if rows.new_rows is None else rows.new_rows.row_indices
    block = condition_block(rows.estimate, rows.source.block, rows.frame, row_indices, options.random_effects)
    return rows._replace(source=MemorySource(block))


def _read_rows(fitted: FittedModel, data: TableData | None, options: PredictionOptions) -> PredictionRows:
    estimate = fitted.estimate
    if data is None:
        if options.offset is not None or options.groups is not None:
            raise DataError("offset= and groups= require new data. Pass data=.")
        dataset = fitted.require_rows("Per-row output with data=None")
        return PredictionRows(estimate, dataset.frame, dataset.source, None)
    frame = read_new_data(estimate.design, data, offset=options.offset, groups=options.groups)
    new_rows = build_new_rows(estimate.design, frame, options.unseen)
    if options.unseen == "raise":
        warn_empty_bins(find_empty_bin_rows(estimate.design, frame))
    source = sort_by_group(new_rows.block)
    if estimate.aliased_columns and source.row_count:
        counts = source.map_reduce(
            partial(count_relation_violations, estimate), len(estimate.aliased_columns)
        )
        warn_relation_violations(estimate, *counts)
    return PredictionRows(estimate, frame, source, new_rows)


def prepare_training_rows(fitted: FittedModel) -> PredictionRows:
    """Return the training rows, with their random effects if the model has any."""
    mode = resolve_mode(fitted.estimate, None, "conditional")
    return prepare_rows(fitted, None, PredictionOptions(random_effects=mode))


def apply_to_data(
    function: Callable[..., Any], fitted: FittedModel, data: TableData | None, options: PredictionOptions
) -> Any:
    """Call `function(fitted, data, options)`: directly, or lazily on each partition of a Dask frame."""
    fit = fitted.fit
    if fitted.estimate.cone.is_approximate:
        warn_at_caller(APPROXIMATE_CONE_NOTE, SeparationWarning)
    if data is None and fit is not None and not isinstance(fit.dataset, MemoryDataset):
        data = getattr(fit.dataset, "frame")  # noqa: B009 (the Dask dataset's lazy frame)
    if not is_dask_frame(data):
        return function(fitted, data, options)
    design = fitted.estimate.design
    if options.offset is not None or options.groups is not None or "groups" in design.roles:
        raise DataError(
            "On a Dask frame, the offset must be a column, and matched groups cannot be predicted."
        )
    if options.random_effects == "conditional":
        raise DataError(
            "A conditional prediction requires the rows in memory. Pass random_effects='marginal'."
        )
    return map_partitions(design, partial(function, FittedModel(fitted.estimate), options=options), data)


def predict_values(
    fitted: FittedModel, data: TableData | None, options: PredictionOptions, which: str
) -> pd.Series | pd.DataFrame | Array:
    validate_choice("which=", which, ["mean", "linear"])
    if data is None and fitted.fit is None and fitted.has_rows:
        return _average_predictions(fitted, options, which)
    rows = prepare_rows(fitted, data, options)
    if which == "linear":
        values, labels = rows.apply_function(predict_linear), fitted.estimate.classes
    else:
        values, labels = rows.apply_function(predict_mean), _get_class_labels(fitted.estimate)
        _warn_invalid_means(rows, values)
    if _is_array(data):
        return values.T if labels else values[0]
    return _label_values(values, rows.frame.index, labels)


def _average_predictions(
    fitted: FittedModel, options: PredictionOptions, which: str
) -> pd.Series | pd.DataFrame:
    """Apply the pooled coefficients to the training rows of each imputation, and average the predictions."""
    total: Any = 0.0

    def add_predictions(model: FittedModel) -> None:
        nonlocal total
        total += predict_values(FittedModel(fitted.estimate, model.fit), None, options, which)

    assert fitted.estimate.pooling is not None
    fitted.compute_quantity(add_predictions)
    return total / fitted.estimate.pooling.imputation_count


def predict_classes(
    fitted: FittedModel, data: TableData | None, options: PredictionOptions, threshold: float
) -> pd.Series | Array:
    validate_fraction("threshold", threshold, inclusive=True)
    outcome = fitted.estimate.design.outcome
    if not fitted.estimate.family.is_probability:
        raise DataError(
            f"classify() requires probabilities, but this model predicts the expected count of "
            f"{outcome.name}. Use predict()."
        )
    rows = prepare_rows(fitted, data, options)
    probabilities = rows.apply_function(predict_mean)
    _warn_invalid_means(rows, probabilities)
    if len(probabilities) == 1:
        class_indices = (probabilities[0] >= threshold).astype(np.intp)
    elif threshold == 0.5:
        class_indices = probabilities.argmax(axis=0)
    else:
        raise DataError(
            "threshold= is for a binary outcome. With several classes, the most probable is predicted."
        )
    classes = pd.Series(outcome.labels or (0, 1), name=outcome.name).take(class_indices)
    classes = classes.set_axis(rows.frame.index)
    if (is_missing := np.isnan(probabilities[0])).any():
        is_nullable = not (isinstance(classes.dtype, np.dtype) and classes.dtype.kind in "biu")
        classes = (classes if is_nullable else classes.convert_dtypes()).mask(is_missing)
    return classes.to_numpy(copy=True) if _is_array(data) else classes


def tabulate_intervals(
    fitted: FittedModel,
    data: TableData | None,
    options: PredictionOptions,
    alpha: float,
    noise_variance: float = 0.0,
) -> pd.DataFrame:
    estimate = fitted.estimate
    require_standard_errors(estimate, "intervals")
    if options.random_effects == "conditional":
        raise DataError(
            "predict_interval() covers the uncertainty of the parameters, not that of a group's own effect. "
            "Pass random_effects='marginal' or 'zero'."
        )
    rows = prepare_rows(fitted, data, options)
    function = partial(predict_intervals, alpha=alpha, noise_variance=noise_variance)
    values = rows.apply_function(function, len(estimate.covariance.factor))  # (mean_count, 4, row_count)
    _warn_invalid_means(rows, values[:, 0])
    mean_count, index = len(values), rows.frame.index
    columns = ["predicted", "se", "ci_lower", "ci_upper"]
    table = pd.DataFrame(
        values.transpose(2, 0, 1).reshape(-1, len(columns)),
        index if mean_count == 1 else index.repeat(mean_count),
        columns,
    )
    if labels := _get_class_labels(estimate):
        table["outcome"] = pd.Index(labels).take(np.tile(np.arange(mean_count), len(index)))
    return table


@enter_call_context()
def compute_residuals(fitted: FittedModel, kind: ResidualKind) -> pd.Series | pd.DataFrame:
    estimate, rows = fitted.estimate, prepare_training_rows(fitted)
    family = estimate.family
    values = rows.apply_function(lambda _, block: family.compute_residuals(block, estimate.params, kind))
    if kind == "pearson":
        values = values / np.sqrt(family.estimate_dispersion(estimate.loglik, fitted.fit_statistics.df_resid))
    return _label_values(values, rows.frame.index, _get_class_labels(estimate) if len(values) > 1 else [])


def describe_invalid_means(family: Family, row_count: int) -> str:
    """Return the reason that some predictions are NaN, as a sentence."""
    assert isinstance(family, GLMFamily | MixedFamily)
    return (
        f"The {family.link.name} link gives a probability outside 0 to 1 in "
        f"{format_count(row_count, 'row')}, where the prediction is NaN."
    )


def count_invalid_means(rows: PredictionRows, means: Array) -> int:
    """Return how many of `means` are NaN because the link gives a probability outside 0 to 1."""
    family = rows.estimate.family
    if not (
        isinstance(family, GLMFamily | MixedFamily)
        and family.link.probability_bounds
        and np.isnan(means).any()
    ):
        return 0
    return int(family.find_invalid_means(rows.apply_function(partial(predict_mean, strict=False))).sum())


def _warn_invalid_means(rows: PredictionRows, means: Array) -> None:
    if invalid_count := count_invalid_means(rows, means):
        warn_at_caller(
            f"{describe_invalid_means(rows.estimate.family, invalid_count)} To predict those rows, use the "
            "logit link. predict(which='linear') gives their linear predictor.",
            PredictionRangeWarning,
        )


def _is_array(data: object) -> bool:
    """Whether `data` is a NumPy array or nested lists. A list of dicts has named columns, like a frame."""
    if isinstance(data, list | tuple):
        return not (data and isinstance(data[0], Mapping))
    return isinstance(data, np.ndarray)


def _get_class_labels(estimate: Estimate) -> list[Label]:
    return list(estimate.design.outcome.labels) if has_multiple_outcomes(estimate) else []


def _label_values(values: Array, index: pd.Index, labels: list[Label]) -> pd.Series | pd.DataFrame:
    if labels:
        return pd.DataFrame(values.T, index, labels, copy=False)
    return pd.Series(values[0], index, copy=False)
