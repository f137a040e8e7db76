"""Validation of the probabilities that evaluation methods take as thresholds or grade edges."""

import numpy as np
from numpy.typing import ArrayLike

from logitstat.errors import DataError
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array
from logitstat.utils.validation import ensure_list


def read_thresholds(thresholds: ArrayLike) -> Array:
    values = _read_numbers("thresholds", thresholds)
    if (is_invalid := ~((values >= 0) & (values < 1))).any():
        raise DataError(
            "thresholds must be probabilities from 0 to below 1, as in [0.05, 0.1], but include "
            f"{format_list(values[is_invalid], 4)}."
        )
    return values


def read_grade_edges(edges: ArrayLike) -> Array:
    """Return ascending edges from 0 to 1. The outer two can be omitted, or infinite."""
    values = _read_numbers("edges", edges)
    if (is_invalid := ~(((values >= 0) & (values <= 1)) | np.isinf(values))).any():
        raise DataError(
            "edges must be probabilities from 0 to 1, as in [0.01, 0.05, 0.2], but include "
            f"{format_list(values[is_invalid], 4)}."
        )
    if not (values[1:] > values[:-1]).all():
        raise DataError(f"edges must be strictly increasing, but are {format_list(values)}.")
    return add_outer_edges(values)


def add_outer_edges(edges: Array) -> Array:
    return np.union1d(edges.clip(0, 1), [0.0, 1.0])


def _read_numbers(name: str, values: ArrayLike) -> Array:
    items = ensure_list(values.item() if isinstance(values, np.ndarray) and not values.ndim else values)
    if not items or not all(isinstance(item, int | float | np.number) for item in items):
        raise DataError(f"{name} must be one or more numbers, not [{format_list(items, 4)}].")
    return np.array(items, dtype=float)
