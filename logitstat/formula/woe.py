"""The transform `encode_woe`: supervised binning, and each bin's weight of evidence."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_FLOOR, Context
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from logitstat.formula.optimal_binning import TRENDS, Trend, choose_prebins, compute_woe, find_optimal_bins
from logitstat.formula.transform_input import (
    TransformInput,
    TransformRows,
    TransformState,
    validate_basis_size,
)
from logitstat.formula.woe_bins import Bins, count_bins
from logitstat.frames.checks import validate_spelling, validate_text_levels
from logitstat.frames.columns import Column, to_level_key
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array
from logitstat.utils.validation import ensure_list, validate_choice, validate_fraction

DEFAULT_MIN_BIN_SHARE = 0.05
# A level below both limits has no reliable event rate to be ordered by, so such levels form one prebin.
MIN_LEVEL_SHARE = 0.01
MIN_EXPECTED_COUNT = 5  # of the rarer class; Cochran's rule
MAX_FLOAT_DIGITS = 17


def fit_woe(
    data: TransformInput,
    monotonic: Trend = "auto",
    min_bin_share: float = DEFAULT_MIN_BIN_SHARE,
    special_values: Sequence[Any] | None = None,
    edges: ArrayLike | None = None,
    groups: Sequence[Sequence[Any]] | None = None,
    categorical: bool = False,
) -> TransformState:
    validate_choice("monotonic=", monotonic, TRENDS)
    validate_fraction("min_bin_share", min_bin_share, inclusive=True)
    special_keys = () if special_values is None else map(to_level_key, ensure_list(special_values))
    special_levels = tuple(dict.fromkeys(key for key in special_keys if key == key))  # NaN has its own bin
    is_declared = categorical or groups is not None
    kind, is_aggregated, weight_scale = _describe_rows(data)
    if kind == "number" and not is_declared:
        if any(isinstance(value, str) for value in special_levels):
            raise ValueError(f"{data.name} is numeric, but special_values has {format_list(special_levels)}")
        bins = Bins(special_values=special_levels)
        if edges is None:
            bins, counts = _learn_intervals(data.collect_rows(), bins, weight_scale, min_bin_share, monotonic)
        else:
            bins = replace(bins, edges=_read_edges(edges))
            counts = weight_scale * data.map_reduce(lambda rows: _count_rows(bins, rows))[:, :-1]
    elif edges is not None:
        raise ValueError(f"edges= requires numbers, but {data.name} has levels. Pass groups=[[...], [...]]")
    else:
        level_counts = {key: weight_scale * pair for key, pair in data.map_reduce(_count_levels).items()}
        if not is_declared and kind in ("text", "date"):
            _validate_levels(data.name, kind, level_counts, is_aggregated)
        bins, counts = _learn_groups(level_counts, groups, special_levels, min_bin_share)
    if not counts.sum(axis=1).all():
        raise ValueError("the outcome must have both events and non-events")
    state = {"edges": bins.edges} if bins.groups is None else {"groups": bins.groups}
    nonevent_counts, event_counts = map(tuple, counts.tolist())
    return {
        **state,
        "special_values": special_levels,
        "nonevent_counts": nonevent_counts,
        "event_counts": event_counts,
    }


def apply_woe(column: Column, **state: Any) -> Array:
    bins = Bins(**state)
    return bins.woe.take(bins.assign_rows(column))


def _describe_rows(data: TransformInput) -> tuple[str, bool, float]:
    """Return the input's kind, whether rows are aggregated, and the factor that gives weights a mean of 1."""

    def describe_partition(rows: TransformRows) -> tuple[list[tuple[str, bool]], float, float]:
        assert rows.column is not None
        is_aggregated = rows.freq_weights is not None or rows.trials is not None
        description: list[tuple[str, bool]] = [(rows.column.kind, is_aggregated)]
        if rows.sampling_weights is None:
            return description, 1.0, 1.0
        frequencies = np.ones(len(rows.sampling_weights)) if rows.freq_weights is None else rows.freq_weights
        return description, frequencies.sum(), frequencies @ rows.sampling_weights

    descriptions, observation_count, total_weight = data.map_reduce(describe_partition)
    return *descriptions[0], observation_count / total_weight


def _compute_weighted_outcome(rows: TransformRows) -> tuple[Array, Array | None]:
    """Return each row's share of events, and its total weight."""
    assert rows.outcome is not None
    factors = [item for item in (rows.freq_weights, rows.sampling_weights, rows.trials) if item is not None]
    event_shares = rows.outcome if rows.trials is None else rows.outcome / rows.trials
    return event_shares, math.prod(factors[1:], start=factors[0]) if factors else None


def _count_rows(bins: Bins, rows: TransformRows) -> Array:
    assert rows.column is not None
    return count_bins(bins.assign_rows(rows.column), *_compute_weighted_outcome(rows), bins.unseen_index + 1)


def _read_edges(edges: ArrayLike) -> tuple[float, ...]:
    """The outer bins are always unbounded, so infinite edges are redundant."""
    values = np.ravel(edges).astype(float)
    validate_basis_size("the number of edges", len(values), 0)
    if np.isnan(values).any() or not (values[1:] > values[:-1]).all():
        raise ValueError(f"edges must be strictly increasing numbers, but are {format_list(values)}")
    return tuple(values[np.isfinite(values)].tolist())


def _learn_intervals(
    rows: TransformRows, bins: Bins, weight_scale: float, min_bin_share: float, trend: Trend
) -> tuple[Bins, Array]:
    """Return the optimal bins, and the counts of each."""
    assert rows.column is not None
    values, counts = _count_values(rows)
    counts *= weight_scale
    totals, other_counts = counts.sum(axis=1), np.zeros((2, bins.unseen_index + 1))
    if rows.column.missing is not None or bins.special_values:
        indices = bins.assign_rows(replace(rows.column, values=values, missing=np.isnan(values)))
        other_counts = np.array([np.bincount(indices, row, bins.unseen_index + 1) for row in counts])
        values, counts = values[indices == 0], counts[:, indices == 0]
    if len(values) < 2 or not totals.all():
        return bins, np.column_stack([counts.sum(axis=1), other_counts[:, 1:-1]])
    prebin_starts = choose_prebins(counts[0] + counts[1], min_bin_share)
    prebin_starts = prebin_starts[(values[prebin_starts] < np.inf) | (prebin_starts == 0)]
    prebin_counts = np.add.reduceat(counts, prebin_starts, axis=1)
    starts = find_optimal_bins(prebin_counts, totals, min_bin_share * totals.sum(), trend)
    dtype = rows.column.dtype if rows.column.is_single_precision else np.dtype(float)
    edges = (_round_edge(*values[index - 1 : index + 1].astype(dtype)) for index in prebin_starts[starts[1:]])
    bin_counts = np.hstack([np.add.reduceat(prebin_counts, starts, axis=1), other_counts[:, 1:-1]])
    return replace(bins, edges=tuple(edges)), bin_counts


def _count_values(rows: TransformRows) -> tuple[Array, Array]:
    """Return the sorted distinct values, with NaN last, and their counts, `(2, value_count)`."""
    x, (event_shares, weights) = np.asarray(rows.inputs[0], dtype=float), _compute_weighted_outcome(rows)
    if weights is not None:
        values, indices = np.unique(x, return_inverse=True)
        return values, count_bins(indices, event_shares, weights, len(values))
    # Two sorts of values are several times faster than one sort of indices.
    values, sizes = np.unique(x, return_counts=True)
    event_values, event_sizes = np.unique(x.compress(event_shares == 1), return_counts=True)
    counts = np.zeros((2, len(values)))
    counts[1, values.searchsorted(event_values)] = event_sizes
    np.subtract(sizes, counts[1], out=counts[0])
    return values, counts


def _round_edge(below: np.floating, value: np.floating) -> float:
    """Return the number with the fewest digits that is greater than `below` and at most `value`."""
    for digit_count in range(1, MAX_FLOAT_DIGITS):
        edge = float(Context(digit_count, ROUND_FLOOR).create_decimal(str(value)))
        if edge > below:
            return edge + 0.0
    return float(value)


def _count_levels(rows: TransformRows) -> dict[Any, Array]:
    """Return the counts of each level that has rows. The key of the missing values is None."""
    assert rows.column is not None
    column = rows.column.to_levels()
    counts = count_bins(
        column.values.astype(np.intp) + 1, *_compute_weighted_outcome(rows), len(column.levels) + 1
    )
    keys = [None, *map(to_level_key, column.levels)]
    return {key: pair for key, pair in zip(keys, counts.T, strict=True) if pair.any()}


def _validate_levels(name: str, kind: str, level_counts: dict[Any, Array], is_aggregated: bool) -> None:
    levels = [level for level in level_counts if level is not None]
    override = f"write encode_woe({name}, categorical=True)"
    validate_text_levels(
        name, kind, levels, float(np.sum(list(level_counts.values()))), is_aggregated, override
    )
    validate_spelling(name, levels, override)


def _learn_groups(
    level_counts: dict[Any, Array],
    groups: Sequence[Sequence[Any]] | None,
    special_levels: tuple[Any, ...],
    min_bin_share: float,
) -> tuple[Bins, Array]:
    """Return the bins of a categorical input, and the counts of each."""
    levels = [level for level in level_counts if level is not None and level not in special_levels]
    levels.sort(key=lambda level: (isinstance(level, str), level))  # independent of the row order
    totals = np.sum(list(level_counts.values()), axis=0)
    if groups is not None:
        level_groups = _read_groups(groups, levels)
    elif levels and totals.all():
        counts = np.transpose([level_counts[level] for level in levels])
        index_groups = _merge_levels(counts, totals, min_bin_share)
        level_groups = tuple(tuple(levels[index] for index in group) for group in index_groups)
    else:
        level_groups = (tuple(levels),) * bool(levels)
    bins = Bins(groups=level_groups, special_values=special_levels)
    bin_counts = np.zeros((2, bins.unseen_index))
    for level, pair in level_counts.items():
        bin_counts[:, bins.level_indices.get(level, bins.missing_index)] += pair
    return bins, bin_counts


def _read_groups(groups: Sequence[Sequence[Any]], levels: Sequence[Any]) -> tuple[tuple[Any, ...], ...]:
    level_groups = tuple(tuple(map(to_level_key, ensure_list(group))) for group in groups)
    listed_levels = [level for group in level_groups for level in group]
    if len(set(listed_levels)) < len(listed_levels) or not all(level_groups):
        raise ValueError("groups must be nonempty lists, with each level in only one of them")
    if unlisted_levels := sorted(set(levels).difference(listed_levels), key=str):
        raise ValueError(f"groups does not list {format_list(unlisted_levels)}. Add each level to a group")
    return level_groups


def _merge_levels(counts: Array, totals: Array, min_bin_share: float) -> list[list[int]]:
    """Order the levels by event rate, and return the level indices of each optimal bin."""
    shares = counts.sum(axis=0) / totals.sum()
    is_rare = (shares < min(MIN_LEVEL_SHARE, min_bin_share)) & (shares * totals.min() < MIN_EXPECTED_COUNT)
    _, units = np.unique(np.where(is_rare, -1, np.arange(len(shares))), return_inverse=True)
    unit_counts = np.array([np.bincount(units, row) for row in counts])
    order = np.argsort(-compute_woe(unit_counts, totals)[0], kind="stable")
    unit_counts, ranks = unit_counts[:, order], np.argsort(order)[units]
    prebin_starts = choose_prebins(unit_counts.sum(axis=0), min_bin_share)
    prebin_counts = np.add.reduceat(unit_counts, prebin_starts, axis=1)
    starts = prebin_starts[
        find_optimal_bins(prebin_counts, totals, min_bin_share * totals.sum(), "ascending")
    ]
    bounds = pairwise([*starts, len(order)])
    return [np.flatnonzero((ranks >= start) & (ranks < stop)).tolist() for start, stop in bounds]
