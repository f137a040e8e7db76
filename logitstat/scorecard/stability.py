"""The population stability index of the score and of each variable."""

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.formula.optimal_binning import compute_woe
from logitstat.formula.woe_bins import MISSING_LABEL, Bins
from logitstat.frames.columns import Column, read_column
from logitstat.frames.frame import Frame, align_values
from logitstat.scorecard.points import PointsTable
from logitstat.scorecard.rows import read_memory_frame, read_row_weights
from logitstat.utils.typing import Array, ColumnArgument, TableData

SCORE_LABEL = "score"
MAX_GROUP_COUNT = 10_000  # far above the periods or segments of a monitoring report


def compute_stability(
    table: PointsTable, score_bins: Bins, data: TableData, by: ColumnArgument | None
) -> pd.DataFrame:
    frame = read_memory_frame(table.design, data, "compute_stability()")
    weights = read_row_weights(table.design, frame)
    labels, groups = ([None], np.zeros(len(frame), dtype=np.intp)) if by is None else _read_groups(frame, by)

    def compute_psi(bins: Bins, indices: Array) -> Array:
        bin_count = bins.unseen_index + 1
        actual = np.bincount(indices * len(labels) + groups, weights, bin_count * len(labels))
        expected = bins.counts.sum(axis=0)[:, None]
        # The index is the information value of the sample, so an empty bin gets the same correction.
        counts = np.array(np.broadcast_arrays(actual.reshape(bin_count, -1), expected), dtype=float)
        return compute_woe(counts, counts.sum(axis=1))[1].sum(axis=0)

    points, psi_values = np.zeros(len(frame)), {}
    for characteristic, indices in table.assign_rows(frame, should_warn=False):
        points += characteristic.points.take(indices)
        label = (
            f"{characteristic.name} (variable)" if characteristic.name == SCORE_LABEL else characteristic.name
        )
        psi_values[label] = compute_psi(characteristic.call.bins, indices)
    psi_values = {
        SCORE_LABEL: compute_psi(score_bins, score_bins.assign_rows(Column(points))),
        **psi_values,
    }
    index = pd.Index(list(psi_values), name="variable")
    if by is not None:
        name = by if isinstance(by, str) else getattr(by, "name", None) or "group"
        index = pd.MultiIndex.from_product([labels, index], names=[name, "variable"])
    return pd.DataFrame({"psi": np.transpose(list(psi_values.values())).ravel()}, index)


def _read_groups(frame: Frame, by: ColumnArgument) -> tuple[list[object], Array]:
    """Return the labels that occur, in order, and each row's index among them."""
    source = frame.get_source(by) if isinstance(by, str) else align_values(by, frame.index, "by=")
    column = read_column(source, "by=").to_levels()
    codes = [code for code in np.unique(column.values).tolist() if code >= 0]
    if len(codes) > MAX_GROUP_COUNT:
        raise DataError(
            f"by= has {len(codes):,} values, above the limit of {MAX_GROUP_COUNT:,}. Group them, as by month."
        )
    if column.kind != "category":
        codes.sort(key=column.levels.__getitem__)
    indices = np.full(len(column.levels) + 1, len(codes))
    indices[codes] = np.arange(len(codes))
    labels = [column.levels[code] for code in codes] + [MISSING_LABEL] * (column.missing is not None)
    return labels, indices[column.values]
