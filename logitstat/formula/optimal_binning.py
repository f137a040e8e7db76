"""The partition of ordered prebins that maximizes the information value, by dynamic programming.

Counts have the shape `(2, ...)`: non-events, then events.
"""

import math
from typing import Literal

import numpy as np

from logitstat.utils.typing import Array

PURE_BIN_CORRECTION = 0.5  # added to both counts of a bin that lacks one class (Haldane 1956)
MIN_PREBIN_COUNT = 20
MAX_PREBIN_COUNT = 200  # the search takes cubic time
PREBINS_PER_SMALLEST_BIN = 2  # so that a bin of the minimum size can start at several boundaries
WOE_TOLERANCE = 1e-10  # adjacent bins whose weights of evidence differ by less are one bin
SHARE_TOLERANCE = 1e-12  # relative; a bin of exactly the minimum share is allowed despite rounding

type Trend = Literal["auto", "ascending", "descending", "peak", "valley"] | None
"""The constraint on the event rate over the bins."""

TRENDS = ("auto", "ascending", "descending", "peak", "valley", None)


def compute_woe(counts: Array, totals: Array) -> tuple[Array, Array]:
    """Return each bin's weight of evidence and its term of the information value; 0 for an empty bin."""
    is_empty = counts == 0
    corrected = counts + PURE_BIN_CORRECTION * (is_empty[0] | is_empty[1])
    nonevent_shares, event_shares = corrected[0] / totals[0], corrected[1] / totals[1]
    woe = np.where(is_empty[0] & is_empty[1], 0.0, np.log(nonevent_shares / event_shares))
    return woe, (nonevent_shares - event_shares) * woe


def choose_prebins(sizes: Array, min_bin_share: float) -> Array:
    """Return the index at which each prebin starts, for ordered values with these observation counts."""
    prebin_count = math.ceil(PREBINS_PER_SMALLEST_BIN / max(min_bin_share, 1 / MAX_PREBIN_COUNT))
    prebin_count = min(max(prebin_count, MIN_PREBIN_COUNT), MAX_PREBIN_COUNT)
    if len(sizes) <= prebin_count:
        return np.arange(len(sizes))
    starts = _find_quantile_starts(sizes, prebin_count)
    if len(starts) < MIN_PREBIN_COUNT:  # a few tied values hold most observations, so limit their weight
        limited_sizes = np.minimum(sizes, np.partition(sizes, -prebin_count)[-prebin_count])
        starts = np.union1d(starts, _find_quantile_starts(limited_sizes, prebin_count))
    return starts


def _find_quantile_starts(sizes: Array, group_count: int) -> Array:
    """Return the boundaries between values that are nearest to equally spaced quantiles."""
    ends = np.cumsum(sizes)
    targets = ends[-1] * np.arange(group_count) / group_count
    indices = ends.searchsorted(targets, side="right")
    starts = np.unique(indices + (ends[indices] - targets < sizes[indices] / 2))
    return starts[starts < len(sizes)]


def find_optimal_bins(counts: Array, totals: Array, min_size: float, trend: Trend) -> list[int]:
    """Return the prebin index at which each bin starts.

    `counts` is `(2, prebin_count)`, and `totals` also includes the missing and special values. A peak is an
    ascending sequence from the left and one from the right that share their last bin, so monotonic
    sequences from both ends give every trend.
    """
    prebin_count = counts.shape[1]
    cumulative = np.zeros((2, prebin_count + 1))
    np.cumsum(counts, axis=1, out=cumulative[:, 1:])
    # Entry [start, stop] describes the bin of the prebins start to stop - 1.
    merged = np.maximum(cumulative[:, None, :] - cumulative[:, :, None], 0.0)
    woe, information_values = compute_woe(merged, totals)
    sizes = merged[0] + merged[1]
    information_values[(sizes == 0) | (sizes < min_size * (1 - SHARE_TOLERANCE))] = -np.inf
    if (
        not np.isfinite(information_values[:, prebin_count][1:]).any()
        or not np.isfinite(information_values[0, :-1]).any()
    ):
        return [0]

    if trend is None:  # the start index increases along any sequence of bins
        keys = np.indices(information_values.shape, dtype=float)[:1]
    else:
        signs = {"ascending": [-1], "peak": [-1], "descending": [1], "valley": [1], "auto": [-1, 1]}[trend]
        keys = np.array([sign * woe for sign in signs])
    if trend in (None, "ascending", "descending"):
        (scores,) = _maximize_sequences(keys, information_values[None])
        return _trace_starts(keys[0], scores, int(scores[:, -1].argmax()), prebin_count)

    shape_count = len(keys)
    keys = np.concatenate([keys, _mirror_bins(keys)])
    scores = _maximize_sequences(
        keys, np.repeat([information_values, _mirror_bins(information_values)], shape_count, axis=0)
    )
    combined = (
        scores[:shape_count]
        + _mirror_bins(scores[shape_count:])
        - np.nan_to_num(information_values, neginf=0.0)
    )
    shape, start, stop = map(int, np.unravel_index(combined.argmax(), combined.shape))
    mirrored = shape + shape_count
    left_starts = _trace_starts(keys[shape], scores[shape], start, stop)
    right_stops = _trace_starts(keys[mirrored], scores[mirrored], prebin_count - stop, prebin_count - start)
    return left_starts + [prebin_count - index for index in reversed(right_stops[1:])]


def _mirror_bins(matrix: Array) -> Array:
    """Return the entries `[..., start, stop]` for the prebins in reverse order."""
    return matrix[..., ::-1, ::-1].swapaxes(-1, -2)


def _maximize_sequences(keys: Array, values: Array) -> Array:
    """Return the largest sum of `values` over the bins up to `[start, stop]`, with increasing `keys`.

    Each array is `(problem_count, prebin_count + 1, prebin_count + 1)`.
    """
    scores, limits = values.copy(), keys - WOE_TOLERANCE
    for start in range(1, values.shape[1] - 1):
        is_ordered = keys[:, :start, start, None] < limits[:, None, start, start + 1 :]
        predecessors = np.where(is_ordered, scores[:, :start, start, None], -np.inf)
        scores[:, start, start + 1 :] += predecessors.max(axis=1)
    return scores


def _trace_starts(keys: Array, scores: Array, start: int, stop: int) -> list[int]:
    """Return the starts of the best sequence whose last bin is `[start, stop]`."""
    starts = [start]
    while start:
        is_ordered = keys[:start, start] < keys[start, stop] - WOE_TOLERANCE
        start, stop = int(np.where(is_ordered, scores[:start, start], -np.inf).argmax()), start
        starts.append(start)
    return starts[::-1]
