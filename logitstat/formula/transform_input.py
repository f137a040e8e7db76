"""The training rows of a stateful transform, in memory or in partitions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitstat.frames.columns import Column
from logitstat.utils.typing import Array

MAX_BASIS_SIZE = 500  # columns in one spline or polynomial; far above real use

type TransformState = dict[str, object]
"""The keyword arguments of a transform's `apply`. Each value must have a Python literal."""


class TransformRows(NamedTuple):
    """The usable rows of one partition. Each array has `row_count` on its first axis.

    `outcome` holds class codes (1 for the event) or numbers, and is None unless the transform declares
    `uses_outcome`. A weight is None if the model has no weight of that kind. `column` is the input with its
    levels and missing values, if the transform declares `accepts_levels`.
    """

    inputs: tuple[Array, ...]
    outcome: Array | None = None
    freq_weights: Array | None = None
    sampling_weights: Array | None = None
    trials: Array | None = None
    column: Column | None = None


@dataclass(frozen=True)
class TransformInput:
    """`map_reduce(function)` merges `function(rows)` over the partitions.

    `collect_rows()` returns all rows at once, and raises DataError if they are not in memory. `name` is
    the first input, for messages.
    """

    map_reduce: Callable[[Callable[[TransformRows], Any]], Any]
    collect_rows: Callable[[], TransformRows]
    name: str = "x"

    def compute_sum(self, function: Callable[..., Array]) -> tuple[float, Array]:
        """Return the observation count and the sum of `function(*inputs)`, with frequency weights."""

        def sum_partition(rows: TransformRows) -> tuple[float, Array]:
            weights = np.ones(len(rows.inputs[0])) if rows.freq_weights is None else rows.freq_weights
            return weights.sum(), weights @ function(*rows.inputs)

        return self.map_reduce(sum_partition)

    def compute_mean(self, function: Callable[..., Array] = np.asarray) -> Array:
        observation_count, total = self.compute_sum(function)
        return total / observation_count

    def compute_bounds(self, lower_bound: float | None, upper_bound: float | None) -> tuple[float, float]:
        """Return the bounds, with the minimum or maximum of the input in place of None."""
        if lower_bound is None or upper_bound is None:
            extremes = self.map_reduce(lambda rows: [rows.inputs[0].min(), rows.inputs[0].max()])
            lower_bound = min(extremes) if lower_bound is None else lower_bound
            upper_bound = max(extremes) if upper_bound is None else upper_bound
        if not lower_bound < upper_bound:
            raise ValueError(
                f"a spline requires a nonempty range, but the bounds are {lower_bound:g} and {upper_bound:g}"
            )
        return float(lower_bound), float(upper_bound)


def validate_basis_size(name: str, value: object, minimum: int = 1) -> int:
    if not isinstance(value, int) or not minimum <= value <= MAX_BASIS_SIZE:
        raise ValueError(f"{name} must be an integer from {minimum} to {MAX_BASIS_SIZE}, not {value!r}")
    return value
