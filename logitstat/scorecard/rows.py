"""The rows, outcomes and weights that bin tables and scorecards read from a frame."""

from typing import NamedTuple

import numpy as np

from logitstat.dataset.filtering import WEIGHT_ROLES
from logitstat.dataset.new_data import read_new_data
from logitstat.dataset.new_outcomes import read_available_weights, read_outcome_values, read_trial_counts
from logitstat.errors import DataError
from logitstat.formula.design import Design
from logitstat.formula.woe_bins import count_bins
from logitstat.frames.frame import Frame, is_dask_frame
from logitstat.utils.typing import Array, TableData


class WeightedOutcome(NamedTuple):
    """Each row's share of events, which is NaN where it is unknown, and its weight."""

    event_shares: Array
    weights: Array | None

    def count_bins(self, indices: Array, bin_count: int) -> Array:
        """Return the non-events and events at each index, over the rows whose outcome is known."""
        is_known = ~np.isnan(self.event_shares)
        if is_known.all():
            return count_bins(indices, self.event_shares, self.weights, bin_count)
        weights = None if self.weights is None else self.weights[is_known]
        return count_bins(indices[is_known], self.event_shares[is_known], weights, bin_count)


def read_memory_frame(design: Design, data: TableData, task: str) -> Frame:
    if is_dask_frame(data):
        raise DataError(
            f"{task} requires the rows in memory. Pass a sample, such as ddf.sample(frac=0.01).compute()."
        )
    frame = read_new_data(design, data)
    if not len(frame):
        raise DataError(f"{task} requires at least one row, but the data is empty.")
    return frame


def has_outcome(design: Design, frame: Frame) -> bool:
    return all(name in frame.column_indices for name in design.roles["outcome"].info.columns)


def read_row_weights(design: Design, frame: Frame) -> Array | None:
    """Return the product of the model's weights that `frame` has. Sampling weights get a mean of 1."""
    weights = np.ones(len(frame))
    weights_by_role = read_available_weights(design, frame, WEIGHT_ROLES)
    for role, values in weights_by_role.items():  # frequency weights come first
        values = np.nan_to_num(values)
        weights *= values * (weights.sum() / (weights @ values) if role == "sampling_weights" else 1.0)
    return weights if weights_by_role else None


def read_outcome(design: Design, frame: Frame) -> WeightedOutcome:
    weights = read_row_weights(design, frame)
    if not has_outcome(design, frame):
        return WeightedOutcome(np.full(len(frame), np.nan), weights)
    y = read_outcome_values(design, frame)
    if "trials" not in design.roles:
        return WeightedOutcome(y, weights)
    event_counts, trials = read_trial_counts(design, frame, y)
    return WeightedOutcome(event_counts / trials, weights)
