"""Cluster, group and fold identifiers, as consecutive integer codes for the rows of a dataset."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from logitstat.dataset.filtering import require_identifiers
from logitstat.errors import DataError
from logitstat.frames.columns import Column, read_column
from logitstat.frames.frame import Frame, align_values
from logitstat.frames.identifiers import to_group_levels
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array, ColumnArgument

MAX_LISTED_DIMENSIONS = 3  # a longer list holds the values of the rows


class RowLabels(NamedTuple):
    """`codes` index `levels`, for each kept row. `input_levels` include those of the dropped rows."""

    codes: Array
    levels: list[object]
    input_levels: list[object]


def read_identifiers(role: str, identifiers: ColumnArgument, input_frame: Frame, frame: Frame) -> Column:
    """Return a value for each row of `input_frame`, or else for each row of `frame`, its kept rows."""
    if not isinstance(identifiers, str):
        is_positional = not isinstance(identifiers, pd.Series) and np.ndim(identifiers) == 1
        if is_positional and np.shape(identifiers) == (len(frame),):
            return read_column(identifiers, role)
        return read_column(align_values(identifiers, input_frame.index, role), role)
    if input_frame.fetch_column is not None or identifiers in input_frame.columns:
        return input_frame.replace_columns().get_column(identifiers)
    if identifiers not in frame.columns:
        raise DataError(
            f"{role}={identifiers!r}: a fitted model keeps only the columns that it used. Pass the values."
        )
    return frame.get_column(identifiers)


def encode_identifiers(name: str, column: Column, kept_mask: Array | None, frame: Frame) -> RowLabels:
    """Encode the identifiers of the rows of `frame`, which are those of the input at `kept_mask`."""
    input_column = column = to_group_levels(name, column)
    if kept_mask is not None and len(column.values) == len(kept_mask):
        column = column.take_rows(kept_mask)
    require_identifiers(name, column, frame)
    is_present = np.bincount(column.values, minlength=len(column.levels)) > 0
    codes = column.values if is_present.all() else (np.cumsum(is_present) - 1)[column.values]
    levels = list(compress(column.levels, is_present.tolist()))
    if column is input_column:
        return RowLabels(codes, levels, levels)
    return RowLabels(codes, levels, [level for level, count in input_column.count_levels().items() if count])


def split_cluster_dimensions(identifiers: Any) -> list[ColumnArgument]:
    """Return the one or two columns of `clusters=`. Three names are an error, not three values."""
    if isinstance(identifiers, pd.DataFrame):
        dimensions = [column for _, column in identifiers.items()]
    elif isinstance(identifiers, np.ndarray) and identifiers.ndim == 2:
        dimensions = list(identifiers.T)
    elif isinstance(identifiers, list | tuple) and 0 < len(identifiers) <= MAX_LISTED_DIMENSIONS:
        is_column = [isinstance(item, str) or np.ndim(item) == 1 for item in identifiers]
        dimensions = list(identifiers) if all(is_column) else [identifiers]
    else:
        dimensions = [identifiers]
    if not 0 < len(dimensions) <= 2:
        raise DataError(
            f"clusters= takes one column, or two for two-way clustering, but got {len(dimensions)}."
        )
    return dimensions


def sort_times(name: str, column: Column, labels: RowLabels, must_be_ordered: bool) -> RowLabels:
    """Renumber `labels`, which encode `column`, in the order of time."""
    if column.is_ordered:
        return labels
    if any(isinstance(level, str) for level in labels.levels):
        if must_be_ordered:
            raise DataError(
                f"time={name!r} contains text, whose order is unknown: {format_list(labels.levels, 4)}. "
                "Convert it to numbers, dates or an ordered Categorical."
            )
        if column.kind == "category":
            return labels
    order = pd.Index(labels.levels).argsort()
    return labels._replace(
        codes=np.argsort(order)[labels.codes], levels=[labels.levels[index] for index in order]
    )
