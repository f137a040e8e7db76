"""Forest: the rows of a table of effects, with the values that its forest plot draws."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from logitstat.report.grid import Grid
from logitstat.utils.typing import Array

NO_INTERVAL = (np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Forest:
    """The first column of each grid has the row labels.

    Attributes
    ----------
    grids
        They share one header.
    values
        For each grid, the estimate and its limits, `(row_count, 3)`, in the units of the printed cells.
    estimate_column
        The index of the printed estimates. The axes are drawn to the left of that column.
    """

    grids: Sequence[Grid]
    values: Sequence[Array]
    estimate_column: int
    axis_label: str
    is_ratio: bool
    notes: Sequence[str] = ()
