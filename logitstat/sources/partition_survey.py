"""The survey layout of a partitioned frame, from the distinct design values of each partition."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from logitstat.frames.columns import read_column
from logitstat.sources.row_labels import RowLabels
from logitstat.sources.survey_design import SurveyDesign
from logitstat.sources.survey_layout import (
    DesignRows,
    StratifiedLayout,
    build_stratified_layout,
    encode_cells,
)


class PartitionCells(NamedTuple):
    """`labels` has a `(stratum, cluster)` level for each cell. `table` counts all rows by design values."""

    labels: RowLabels
    table: pd.DataFrame


def summarize_cells(rows: DesignRows, row_count: int) -> PartitionCells:
    codes, row_indices = encode_cells(rows, row_count)
    strata, clusters = (
        [0] * len(row_indices)
        if column is None
        else [column.levels[code] for code in column.values[row_indices]]
        for column in (rows.strata, rows.clusters)
    )
    levels: list[object] = list(zip(strata, clusters, strict=True))
    values = {
        "cell": codes,
        "population_size": 0.0 if rows.population_sizes is None else rows.population_sizes,
        "is_kept": True if rows.kept_mask is None else rows.kept_mask,
        "frequency": 1.0 if rows.frequencies is None else rows.frequencies,
    }
    table = pd.DataFrame(values).groupby(["cell", "population_size", "is_kept"], as_index=False).sum()
    table["cell"] = pd.Index(levels, dtype=object, tupleize_cols=False)[table["cell"]]
    kept_codes = codes if rows.kept_mask is None else codes[rows.kept_mask]
    return PartitionCells(RowLabels(kept_codes, levels, levels), table)


def merge_cell_tables(design: SurveyDesign, tables: list[pd.DataFrame]) -> tuple[StratifiedLayout, pd.Index]:
    """Return the layout, and the `(stratum, cluster)` label of each of its cells."""
    table = pd.concat([table for table in tables if len(table)])
    cells, is_kept = table["cell"].to_numpy(), table["is_kept"].to_numpy()
    strata, clusters = (
        None if name is None else read_column(list(labels), str(name)).to_levels()
        for name, labels in zip((design.strata, design.clusters), zip(*cells, strict=True), strict=True)
    )
    sizes = None if design.population_size is None else table["population_size"].to_numpy()
    rows = DesignRows(strata, clusters, sizes, table["frequency"].to_numpy(), is_kept)
    layout, codes = build_stratified_layout(design, rows, len(table))
    return layout, pd.Index(cells[is_kept][np.unique(codes, return_index=True)[1]], tupleize_cols=False)
