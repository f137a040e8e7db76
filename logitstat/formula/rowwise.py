"""Detection of expressions whose value in one row depends on other rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from logitstat.errors import LogitstatError
from logitstat.formula.analysis import analyze_expression
from logitstat.formula.cut_table import build_bin_table
from logitstat.formula.expressions import Factor, evaluate_factor
from logitstat.frames.columns import Column, to_level_key
from logitstat.frames.frame import Frame

MAX_SINGLE_ROW_PROBES = 7  # rows that are evaluated alone to detect a dependence on other rows
PROBE_TOLERANCE = 1e-9  # relative; above the rounding differences between vectorized and scalar loops
SINGLE_PRECISION_PROBE_TOLERANCE = 1e-6  # the same for float32


def is_rowwise(factor: Factor, frame: Frame, functions: Mapping[str, Any]) -> bool:
    """Whether the factor keeps its value in some extreme rows when they are evaluated without the others."""
    names = factor.info.columns
    table = build_bin_table(factor.code)
    if table is not None and analyze_expression(table.input_code).is_elementwise:
        return True
    expected = evaluate_factor(factor, frame, functions)
    inputs = Frame(names, frame.index, None, {name: frame.get_column(name) for name in names})
    row_indices = {0, len(frame) // 2, len(frame) - 1}
    for column in (expected, *inputs.columns.values()):
        values = column.values.reshape(len(frame), -1)[:, 0]
        filled = np.nan_to_num(values, nan=np.nanmax(values, initial=0))
        row_indices |= {int(values.argmax()), int(filled.argmin())}  # argmax finds a NaN, if there is one
    probes = [
        sorted(row_indices, reverse=True),
        *([row] for row in sorted(row_indices)[:MAX_SINGLE_ROW_PROBES]),
    ]
    try:
        return all(
            _are_columns_equal(
                expected.take_rows(rows), evaluate_factor(factor, inputs.take_rows(rows), functions)
            )
            for rows in map(np.array, probes)
        )
    except LogitstatError:
        return False


def _are_columns_equal(first: Column, second: Column) -> bool:
    if first.missing is not None and first.missing.all():
        return second.missing is not None and bool(second.missing.all())
    if first.kind == second.kind == "number":
        tolerance = SINGLE_PRECISION_PROBE_TOLERANCE if first.is_single_precision else PROBE_TOLERANCE
        return first.values.shape == second.values.shape and np.allclose(
            first.values, second.values, rtol=tolerance, atol=0, equal_nan=True
        )
    first_labels, second_labels = (
        [to_level_key(column.levels[code]) if code >= 0 else None for code in column.values]
        for column in (first.to_levels(), second.to_levels())
    )
    return first_labels == second_labels
