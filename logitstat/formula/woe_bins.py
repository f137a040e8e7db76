"""Bins: the bins of one variable, with the training counts that determine their weights of evidence."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from logitstat.formula.optimal_binning import compute_woe
from logitstat.frames.columns import Column
from logitstat.utils.typing import Array

MIN_COMPARED_ROW_COUNT = 1000  # from this size, one comparison for each edge is faster than binary search
MAX_COMPARED_EDGE_COUNT = 64

MISSING_LABEL = "Missing"
UNSEEN_LABEL = "Unseen"


@dataclass(frozen=True)
class Bins:
    """Left-closed intervals between `edges`, or `groups` of levels if that is not None.

    The regular bins are followed by one bin for each special value, and one for missing values; the counts
    cover all of these. The last index, `unseen_index`, is for levels that no group lists. The fields are
    the state of `encode_woe`, so their names are part of the file format.
    """

    edges: tuple[float, ...] = ()
    groups: tuple[tuple[Any, ...], ...] | None = None
    special_values: tuple[Any, ...] = ()
    nonevent_counts: tuple[float, ...] = ()
    event_counts: tuple[float, ...] = ()

    @cached_property
    def regular_count(self) -> int:
        return len(self.edges) + 1 if self.groups is None else len(self.groups)

    @cached_property
    def missing_index(self) -> int:
        return self.regular_count + len(self.special_values)

    @cached_property
    def unseen_index(self) -> int:
        return self.missing_index + 1

    @cached_property
    def counts(self) -> Array:
        """The non-events and events of each bin, `(2, unseen_index + 1)`."""
        return np.array([[*self.nonevent_counts, 0], [*self.event_counts, 0]], dtype=float)

    @cached_property
    def is_empty(self) -> Array:
        """The mask of the bins without training rows, whose weight of evidence is 0."""
        return ~self.counts.any(axis=0)

    @cached_property
    def _woe_and_information(self) -> tuple[Array, Array]:
        return compute_woe(self.counts, self.counts.sum(axis=1))

    @property
    def woe(self) -> Array:
        return self._woe_and_information[0]

    @property
    def information_value(self) -> float:
        return float(self._woe_and_information[1].sum())

    @cached_property
    def level_indices(self) -> dict[Any, int]:
        """The bin of each level and special value."""
        groups = enumerate(self.groups or ())
        indices = {level: index for index, group in groups for level in group}
        return indices | {value: index for index, value in enumerate(self.special_values, self.regular_count)}

    @cached_property
    def _edge_array(self) -> Array:
        return np.array(self.edges, dtype=float)

    def assign_rows(self, column: Column) -> Array:
        """Return each row's bin index, `(row_count,)`."""
        if self.groups is None:
            indices = self._assign_numbers(column)
        else:
            indices = column.to_levels().map_levels(self.level_indices, self.unseen_index, np.intp)
        if column.missing is not None:
            indices[column.missing] = self.missing_index
        return indices

    def _assign_numbers(self, column: Column) -> Array:
        values, edges, special_values = column.values, self._edge_array, self.special_values
        if column.is_single_precision:  # the value stored as 0.7 belongs to the bin that starts at 0.7
            edges, special_values = edges.astype(column.dtype), tuple(map(column.dtype.type, special_values))
        if len(values) < MIN_COMPARED_ROW_COUNT or len(edges) > MAX_COMPARED_EDGE_COUNT:
            indices = edges.searchsorted(values, side="right")
        else:
            values = np.ascontiguousarray(values, dtype=float)
            passed_edge_counts = np.zeros(len(values), dtype=np.uint8)
            for edge in edges:
                passed_edge_counts += (values >= edge).view(np.uint8)
            indices = passed_edge_counts.astype(np.intp)
        for index, value in enumerate(special_values, self.regular_count):
            indices[values == value] = index
        return indices

    def format_labels(self) -> list[str]:
        """Return the label of each bin, up to and including `unseen_index`."""
        if self.groups is not None:
            separator = "; " if any("," in str(level) for level in self.level_indices) else ", "
            labels = [separator.join(map(_format_level, group)) for group in self.groups]
        else:
            bounds = ["-inf", *map(_format_level, self.edges), "inf"]
            labels = [f"[{lower}, {upper})" for lower, upper in pairwise(bounds)]
        special_labels = [f"Special: {_format_level(value)}" for value in self.special_values]
        return [*labels, *special_labels, MISSING_LABEL, UNSEEN_LABEL]


def count_bins(indices: Array, event_shares: Array, weights: Array | None, bin_count: int) -> Array:
    """Return the weighted non-events and events at each index, `(2, bin_count)`."""
    class_shares = (1 - event_shares, event_shares)
    return np.array(
        [
            np.bincount(indices, shares if weights is None else shares * weights, bin_count)
            for shares in class_shares
        ]
    )


def _format_level(level: Any) -> str:
    """Numbers keep every digit, because a reader must be able to reproduce the bins."""
    return repr(level).removesuffix(".0") if isinstance(level, float) else str(level)
