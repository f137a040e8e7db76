"""The transforms `impute_median` and `clip_quantiles`, whose state is quantiles of the training rows."""

import numpy as np

from logitstat.formula.knots import FrequencyTable
from logitstat.formula.transform_input import TransformInput, TransformRows, TransformState
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_fraction


def fit_median_imputation(data: TransformInput) -> TransformState:
    return {"median": _compute_quantiles(data, [0.5])[0]}


def apply_median_imputation(x: Array, median: float) -> Array:
    return np.where(np.isnan(x), median, x)


def fit_quantile_clipping(data: TransformInput, lower: float = 0.01, upper: float = 0.99) -> TransformState:
    validate_fraction("lower", lower, inclusive=True)
    validate_fraction("upper", upper, inclusive=True)
    if lower >= upper:
        raise ValueError(f"lower ({lower}) must be less than upper ({upper})")
    lower_bound, upper_bound = _compute_quantiles(data, [lower, upper])
    return {"lower_bound": lower_bound, "upper_bound": upper_bound}


def apply_quantile_clipping(x: Array, lower_bound: float, upper_bound: float) -> Array:
    return x.clip(lower_bound, upper_bound)


def _compute_quantiles(data: TransformInput, probabilities: list[float]) -> list[float]:
    """Return quantiles of the values that are present. Frequency weights count as repeated rows."""
    rows = data.collect_rows()
    if rows.inputs[0].ndim > 1:
        raise ValueError("its input must be one column")
    is_present = ~np.isnan(rows.inputs[0])
    if not is_present.any():
        raise ValueError(f"{data.name} is missing in every row")
    weights = None if rows.freq_weights is None else rows.freq_weights[is_present]
    table = FrequencyTable.from_rows(TransformRows((rows.inputs[0][is_present],), freq_weights=weights))
    return table.compute_quantiles(probabilities).tolist()
