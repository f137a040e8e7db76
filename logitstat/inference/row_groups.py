"""Groups of the training rows, defined by a variable of the model, a column of a frame, or a Series."""

from typing import Any, NamedTuple

import numpy as np

from logitstat.errors import DataError
from logitstat.frames.checks import validate_group_spelling
from logitstat.frames.columns import Column, build_coded_column, read_column
from logitstat.frames.frame import align_values, read_frame
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.variable_design import VariableDesign
from logitstat.sources.memory import MemoryDataset
from logitstat.utils.typing import ColumnArgument, TableData

MAX_GROUP_COUNT = 50  # a column with more values is a measurement or an identifier


class RowGroups(NamedTuple):
    """`column` has ordered levels, each of which has a row."""

    name: str
    column: Column


def compact_levels(column: Column, name: str) -> Column:
    """Return the levels that have rows, in category order or else sorted."""
    column = column.to_levels()
    counts = np.bincount(column.values.astype(np.intp) + 1, minlength=len(column.levels) + 1)[1:]
    indices = np.flatnonzero(counts).tolist()
    if column.kind != "category":
        indices.sort(key=lambda index: column.levels[index])
    validate_group_spelling(name, column.kind, [column.levels[index] for index in indices])
    codes = np.full(len(counts) + 1, -1, column.values.dtype)
    codes[indices] = range(len(indices))
    return build_coded_column(codes[column.values], [column.levels[index] for index in indices], "category")


def make_row_groups(name: str, column: Column) -> RowGroups:
    column = compact_levels(column, name)
    if not 2 <= len(column.levels) <= MAX_GROUP_COUNT:
        raise DataError(
            f"by= requires 2 to {MAX_GROUP_COUNT} groups, but {name} has {len(column.levels):,}."
            + f" Pass bins, such as by=pd.qcut(df[{name!r}], 3)." * (len(column.levels) > MAX_GROUP_COUNT)
        )
    return RowGroups(name, column)


def read_row_groups(fitted: FittedModel, by: ColumnArgument, data: TableData | None = None) -> RowGroups:
    """A name is looked up in the model's variables with levels, then in its columns, and then in `data`.

    A row whose value was imputed has no group.
    """
    dataset = fitted.require_representative_dataset("by=")
    if not isinstance(by, str):
        return make_row_groups(*read_group_column(dataset, by))
    if by in fitted.variables and fitted.variables[by].levels:
        variable_design = VariableDesign(fitted.estimate.design, fitted.variables)
        codes = variable_design.assign_levels(by, variable_design.add_expression_columns(dataset.frame))
        column = build_coded_column(codes, list(fitted.variables[by].labels), "category")
        return make_row_groups(by, fitted.mask_imputed_rows(column, variable_design.get_source_columns(by)))
    if by in dataset.frame.columns:
        return make_row_groups(by, fitted.mask_imputed_rows(dataset.frame.get_column(by), [by]))
    if data is None:
        raise DataError(
            f"by={by!r} is not in the model, and a result keeps only the columns that it used. "
            f"Pass data=df, or by=df[{by!r}]."
        )
    return make_row_groups(*read_group_column(dataset, read_frame(data).get_source(by), by))


def read_group_column(dataset: MemoryDataset, values: Any, name: str = "") -> tuple[str, Column]:
    """Return the name of `values`, and its column at the training rows.

    `values` has an element for each input row, or for each row that the fit kept.
    """
    name = name or str(getattr(values, "name", None) or "group")
    if dataset.kept_mask is not None and np.shape(values)[:1] == dataset.kept_mask.shape:
        aligned_values = align_values(values, dataset.original.index, "by=")
        return name, read_column(aligned_values, name).take_rows(dataset.kept_mask)
    return name, read_column(align_values(values, dataset.frame.index, "by="), name)
