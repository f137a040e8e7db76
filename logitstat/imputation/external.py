"""Completed frames from another tool. A cell is imputed if its value differs between the frames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.frames.adapters import extract_array, wrap_frame
from logitstat.frames.columns import Column, read_column
from logitstat.frames.frame import Frame, read_frame
from logitstat.utils.formatting import format_count, format_list
from logitstat.utils.typing import Array
lazy from logitstat.imputation.completed_data import CompletedData
lazy from logitstat.sources.imputed import ImputedColumn

MAX_IMPUTED_SHARE = 0.95  # of a column's cells; more differences indicate other rows, or another row order
MIN_CONTINUOUS_VALUE_COUNT = 20  # with fewer distinct values, imputations often agree by chance
MIN_AGREEMENT_COUNT = 6  # chance agreements among 5 donors, whose probability is 0.2 ** 6, or 6e-5

_SAME_DATA_ADVICE = (
    "Completed frames must have the same rows, in the same order, and the same observed values."
)


def is_frame_sequence(data: object) -> bool:
    if not isinstance(data, list | tuple) or not data:
        return False
    return all(isinstance(item, pd.DataFrame) or wrap_frame(item) is not None for item in data)


def read_completed_frames(sources: Sequence[object]) -> CompletedData:
    """Keep the first frame, and the cells in which the frames differ."""
    if len(sources) < 2:
        raise DataError("Pooling requires at least 2 completed frames. Pass one frame without a list.")
    frames = [read_frame(source) for source in sources]
    first = frames[0]
    for frame_index, frame in enumerate(frames):
        if names := set(frame.names) ^ set(first.names):
            raise DataError(
                f"Completed frames 0 and {frame_index} have different columns: {format_list(sorted(names))}."
            )
        if len(frame) != len(first) or not frame.index.equals(first.index):
            difference = "indexes" if len(frame) == len(first) else f"{len(first):,} and {len(frame):,} rows"
            raise DataError(
                f"Completed frames 0 and {frame_index} differ in their rows ({difference}). "
                f"{_SAME_DATA_ADVICE} If only the labels differ, call reset_index(drop=True) on each."
            )
    columns = {name: _compare_columns(name, frames) for name in first.names}
    return CompletedData(first, {name: column for name, column in columns.items() if column}, len(frames))


def _compare_columns(name: str, frames: Sequence[Frame]) -> ImputedColumn | None:
    """Return None if the column is the same in every frame."""
    first, row_count = _read_series(name, frames[0]), len(frames[0])
    is_different = np.zeros(row_count, dtype=bool)
    for frame_index, frame in enumerate(frames[1:], 1):
        other = _read_series(name, frame)
        if other.equals(first):
            continue
        pair = read_column(pd.concat([first, other]), name)
        if pair.missing is not None and not np.array_equal(*pair.missing.reshape(2, -1)):
            raise DataError(
                f"{name} is missing in different rows of completed frames 0 and {frame_index}. Pass only the "
                "completed frames, without the original data."
            )
        is_changed = np.not_equal(*pair.values.reshape(2, -1))
        is_different |= is_changed if pair.missing is None else is_changed & ~pair.missing[:row_count]
    if not len(rows := np.flatnonzero(is_different)):
        return None
    values = read_column(
        pd.concat([first, *(_read_series(name, frame).iloc[rows] for frame in frames)]), name
    )
    donors = row_count + np.arange(len(frames) * len(rows)).reshape(len(frames), -1)
    if len(rows) > MAX_IMPUTED_SHARE * row_count:
        raise DataError(
            f"{name} differs between the completed frames in {len(rows):,} of {row_count:,} rows, so it has "
            f"almost no observed value. {_SAME_DATA_ADVICE} If it numbers the imputations, drop it."
        )
    _validate_observed_values(name, values, rows, donors, frames[0])
    return ImputedColumn(values, rows, donors)


def _read_series(name: str, frame: Frame) -> pd.Series:
    source = frame.get_source(name)
    return source if isinstance(source, pd.Series) else pd.Series(extract_array(source))


def _validate_observed_values(name: str, values: Column, rows: Array, donors: Array, frame: Frame) -> None:
    """Reject numeric cells that agree in all frames but one, unless imputation can explain the agreement."""
    observed = np.delete(values.values[: len(frame)], rows)
    if len(donors) < 3 or values.kind != "number" or len(np.unique(observed)) < MIN_CONTINUOUS_VALUE_COUNT:
        return
    cells = values.values[donors]
    majority_values = np.sort(cells, axis=0)[1]  # valid if only one frame deviates
    is_deviating = cells != majority_values
    is_sole_deviation = is_deviating & (is_deviating.sum(axis=0) == 1)
    # Continuous draws never agree, and matching gives only observed values.
    is_unexplained = is_sole_deviation & ~np.isin(cells, observed) & (majority_values % 1 != 0)
    has_one_deviating_frame = is_sole_deviation.sum(axis=1).max() == len(rows)
    if has_one_deviating_frame and (
        (len(donors) - 2) * len(rows) >= MIN_AGREEMENT_COUNT
        or not np.isin(cells[is_sole_deviation], observed).all()
    ):
        is_unexplained = is_sole_deviation
    if is_unexplained.any():
        frame_index = int(is_unexplained.sum(axis=1).argmax())
        labels = frame.index[rows[is_unexplained[frame_index]]]
        raise DataError(
            f"{name} has other observed values in completed frame {frame_index} than in all the others, in "
            f"{format_count(len(labels), 'row')} (index {format_list(labels, 4)}). {_SAME_DATA_ADVICE}"
        )
