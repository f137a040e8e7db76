"""Mergeable statistics of the training rows, from which the Design is learned in memory and on Dask alike."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from logitstat.dataset.filtering import FilteredRows
from logitstat.dataset.levels import validate_factor_levels
from logitstat.dataset.source_types import SourceStatistics, compute_source_statistics
from logitstat.dataset.training_rows import get_role_values, multiply_optional
from logitstat.errors import DataError
from logitstat.formula.expressions import Factor
from logitstat.formula.outcome import MAX_CLASSES, validate_class_count
from logitstat.formula.parser import MAX_COEFFICIENTS
from logitstat.formula.spec import ModelSpec
from logitstat.frames.columns import Column, ColumnKind, to_level_key
from logitstat.frames.frame import CONSTANT_PROBE_ROWS
from logitstat.utils.typing import Array

MAX_COUNTED_CLASSES = 10 * MAX_CLASSES  # an outcome with more values is rejected before they are counted


class FactorForm(NamedTuple):
    kind: ColumnKind
    is_ordered: bool = False
    column_count: int = 1
    is_single_precision: bool = False


class FactorStatistics(NamedTuple):
    """The partition count of each form, and the row count of each level.

    In a model without an intercept, `constants` has each partition's value, or None if the value varies.
    For the outcome, each entry of `counts` is the pair (observations, weight).
    """

    forms: dict[FactorForm, int]
    counts: dict[Any, Any]
    constants: dict[float | None, int]


class DataStatistics(NamedTuple):
    """Everything that the Design requires of the rows. Statistics of partitions merge by addition.

    `dropped_classes` has, for each class that only dropped rows have, their count by cause.
    """

    row_count: int
    dropped_count: int
    zero_weight_count: int
    outside_count: int
    missing_counts: dict[str, int]
    dropped_nobs: float
    dropped_classes: dict[Any, dict[str, int]]
    factors: dict[str, FactorStatistics]
    sources: dict[str, SourceStatistics]
    outcome: FactorStatistics | None
    sums: dict[str, float]


def compute_statistics(spec: ModelSpec, rows: FilteredRows) -> DataStatistics:
    factors, sources, outcome, sums = {}, {}, None, dict[str, float]()
    if len(rows.frame):
        factors = {
            name: _summarize_factor(spec, spec.factors[name], column) for name, column in rows.values.items()
        }
        sources = compute_source_statistics(spec, rows.frame)
        outcome, sums = _summarize_outcome(spec, rows)
    return DataStatistics(
        len(rows.frame),
        rows.dropped_count,
        rows.zero_weight_count,
        rows.outside_count,
        rows.missing_counts,
        _count_dropped_observations(rows),
        _find_dropped_classes(spec, rows, outcome),
        factors,
        sources,
        outcome,
        sums,
    )


def _summarize_factor(spec: ModelSpec, factor: Factor, column: Column) -> FactorStatistics:
    values = column.values
    if column.kind == "number":
        column_count = values.shape[1] if values.ndim == 2 else 1
        forms = {FactorForm("number", False, column_count, column.is_single_precision): 1}
        if spec.has_intercept or values.ndim == 2:
            return FactorStatistics(forms, {}, {})
        first = values[0]
        is_constant = (
            first == values[-1] and (values[:CONSTANT_PROBE_ROWS] == first).all() and (values == first).all()
        )
        return FactorStatistics(forms, {}, {float(first) if is_constant else None: 1})
    if len(column.levels) > MAX_COEFFICIENTS:  # reject before allocating by level
        codes = np.flatnonzero(np.bincount(values))
        if len(codes) > MAX_COEFFICIENTS:
            levels = [column.levels[code] for code in codes]
            validate_factor_levels(spec, factor, column.kind, levels, len(values))
            raise DataError(
                f"{factor.name} has {len(codes):,} levels, above the limit of {MAX_COEFFICIENTS:,} "
                "coefficients. Merge rare levels, or remove the term; for matched sets, use ConditionalLogit."
            )
    return FactorStatistics({FactorForm(column.kind, column.is_ordered): 1}, column.count_levels(), {})


def _summarize_outcome(spec: ModelSpec, rows: FilteredRows) -> tuple[FactorStatistics, dict[str, float]]:
    row_count, column, kind = len(rows.frame), rows.roles["outcome"], spec.options.outcome_kind
    frequencies, trials, offset = (
        get_role_values(rows, role) for role in ("freq_weights", "trials", "offset")
    )
    weights = multiply_optional(frequencies, get_role_values(rows, "sampling_weights"))

    def compute_sum(values: Array | None, row_weights: Array | None = weights) -> float:
        product = multiply_optional(values, row_weights)
        return float(row_count if product is None else product.sum())

    sums = {
        "nobs": compute_sum(None, frequencies),
        "weight": compute_sum(None),
        "offset": 0.0 if offset is None else compute_sum(offset),
    }
    y = column.values
    if trials is not None:
        counts = {
            label: np.array([compute_sum(class_counts, frequencies), compute_sum(class_counts)])
            for label, class_counts in enumerate([trials - y, y])
        }
        sums["saturated_loglik"] = compute_sum(xlogy(y, y / trials) + xlogy(trials - y, 1 - y / trials))
        sums["log_binomial"] = compute_sum(gammaln(trials + 1) - gammaln(y + 1.0) - gammaln(trials - y + 1))
    elif column.kind == "number":
        counts = {
            0: np.array([sums["nobs"], sums["weight"]]),
            1: np.array([0.0, compute_sum(y.astype(float))]),
        }
    else:
        if len(column.levels) > MAX_COUNTED_CLASSES and column.kind != "category" and kind != "count":
            validate_class_count(spec.roles["outcome"].name, kind, column.levels, row_count)
        observations = column.count_levels(frequencies)
        totals = observations if weights is frequencies else column.count_levels(weights)
        counts = {level: np.array([observations[level], totals[level]]) for level in observations}
    return FactorStatistics({FactorForm(column.kind, column.is_ordered): 1}, counts, {}), sums


def _count_dropped_observations(rows: FilteredRows) -> float:
    """A row counts as its frequency weight, and as 0 if that is missing."""
    if rows.dropped is None:
        return 0.0
    if "freq_weights" not in rows.dropped.roles:
        return float(rows.dropped_count + rows.zero_weight_count + rows.outside_count)
    frequencies = rows.dropped.roles["freq_weights"].to_numbers()
    return 0.0 if frequencies is None else float(np.nansum(frequencies.values, dtype=float))


def _find_dropped_classes(
    spec: ModelSpec, rows: FilteredRows, outcome: FactorStatistics | None
) -> dict[Any, dict[str, int]]:
    dropped, kind = rows.dropped, spec.options.outcome_kind
    if dropped is None or kind == "number" or dropped.roles["outcome"].values.ndim > 1:
        return {}
    kept_labels = (
        {to_level_key(label) for label, pair in outcome.counts.items() if pair[0]} if outcome else set()
    )
    if kind in ("binary", "trials", "count") and len(kept_labels) > 1:
        return {}
    column = dropped.roles["outcome"]
    if kind == "trials":
        events, trials = column.to_numbers(), dropped.roles["trials"].to_numbers()
        class_masks = {0: events.values < trials.values, 1: events.values > 0} if events and trials else {}
    else:
        column = column.to_levels()
        levels = column.levels[:MAX_CLASSES]
        class_masks = {to_level_key(level): column.values == code for code, level in enumerate(levels)}
    causes = {f"{name} is missing": mask for name, mask in dropped.missing_masks.items()}
    causes |= {f"{name} is 0": mask for name, mask in dropped.zero_weight_masks.items()}
    return {
        label: {cause: count for cause, mask in causes.items() if (count := int((mask & class_mask).sum()))}
        for label, class_mask in class_masks.items()
        if label not in kept_labels and class_mask.any()
    }
