"""The level of each row in each grouping of a mixed model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.formula.design import Design
from logitstat.formula.expressions import evaluate_factor
from logitstat.formula.random_terms import Grouping
from logitstat.frames.checks import validate_group_spelling
from logitstat.frames.column_types import ColumnType, convert_column
from logitstat.frames.columns import Column, to_level_key
from logitstat.frames.frame import Frame
from logitstat.frames.identifiers import to_group_levels
from logitstat.utils.typing import Array

MIN_RESAMPLED_LEVELS = 10  # the default number of folds


class GroupCodes(NamedTuple):
    """`codes` numbers the levels in order of appearance.

    `row_indices` has one row of each level, and `columns` has the grouping's factors at those rows.
    """

    codes: Array
    row_indices: Array
    columns: list[Column]

    @property
    def level_count(self) -> int:
        return len(self.row_indices)

    def list_labels(self) -> tuple[tuple[Any, ...], ...]:
        """Return the level keys of each factor, with one for each level."""
        return tuple(
            tuple(to_level_key(column.levels[code]) for code in column.values.tolist())
            for column in self.columns
        )


def encode_groupings(design: Design, frame: Frame) -> list[GroupCodes]:
    """Encode the groupings of training rows, which have no missing identifier."""
    encoded = []
    for grouping in design.random_layout.groupings:
        columns = _read_identifiers(design, grouping, frame)
        codes = _combine_codes([column.values for column in columns])
        representatives = np.empty(codes.max() + 1, dtype=np.intp)
        representatives[codes] = np.arange(len(codes))
        level_columns = [column.take_rows(representatives) for column in columns]
        encoded.append(GroupCodes(codes, representatives, level_columns))
    return encoded


def match_levels(design: Design, grouping: Grouping, labels: Sequence[Sequence[Any]], frame: Frame) -> Array:
    """Return each row's index in `labels`, as `list_labels` gives them, or -1 if it is unseen or missing."""
    for name in (name for role in grouping.roles for name in design.roles[role].info.columns):
        if name not in frame.names:
            raise DataError(
                f"A conditional prediction requires the column {name}. Add it, or pass "
                "random_effects='marginal' for the mean over all groups."
            )
    parts = []
    for column, keys in zip(_read_identifiers(design, grouping, frame), labels, strict=True):
        column_type = ColumnType("category", "", tuple(dict.fromkeys(keys)))
        row_codes = convert_column(column, column_type, grouping.name).values
        if (row_codes >= len(column_type.level_codes)).any():  # an unseen group may be a misspelled known one
            validate_group_spelling(grouping.name, column.kind, dict.fromkeys([*column.levels, *keys]))
        parts.append(np.append([column_type.level_codes[key] for key in keys], row_codes))
    level_count = len(labels[0])  # the levels come first, so they get the first codes
    codes = _combine_codes(parts)[level_count:]
    return np.where(codes < level_count, codes, -1)


def choose_resampling_unit(level_counts: Sequence[int]) -> int:
    """Return the grouping that folds and intervals treat as clusters: the coarsest with enough levels."""
    min_count = min(MIN_RESAMPLED_LEVELS, max(level_counts))
    return level_counts.index(min(count for count in level_counts if count >= min_count))


def read_cluster_codes(design: Design, grouping: Grouping, frame: Frame) -> Array | None:
    """Return the level codes of new rows, or None if the frame lacks a column of the grouping."""
    if any(name not in frame.names for role in grouping.roles for name in design.roles[role].info.columns):
        return None
    columns = _read_identifiers(design, grouping, frame)
    is_missing = np.any([column.values < 0 for column in columns], axis=0)
    return np.where(is_missing, -1, _combine_codes([column.values for column in columns]))


def _read_identifiers(design: Design, grouping: Grouping, frame: Frame) -> list[Column]:
    factors = (design.roles[role] for role in grouping.roles)
    return [
        to_group_levels(factor.name, evaluate_factor(factor, frame, design.functions)) for factor in factors
    ]


def _combine_codes(parts: Sequence[Array]) -> Array:
    """Number the distinct combinations of codes, which may be -1, in order of appearance."""
    codes = np.zeros(len(parts[0]), dtype=np.intp)
    for part in parts:
        codes = pd.factorize(codes * (int(part.max(initial=0)) + 2) + part)[0]
    return codes
