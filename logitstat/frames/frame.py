"""Frame: a pandas, polars or Arrow frame, a dict or a matrix, as named columns that are read on demand."""

import copy
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.frames.adapters import wrap_frame, wrap_series
from logitstat.frames.checks import describe_missing_column
from logitstat.frames.column_types import ColumnType, convert_column
from logitstat.frames.columns import Column, read_column, reject_keyed_values
from logitstat.utils.formatting import format_list
from logitstat.utils.generated_index import GeneratedIndex, has_row_labels
from logitstat.utils.typing import Array

CONSTANT_PROBE_ROWS = 8  # rows that are compared before a whole column is tested for being constant


@dataclass
class Frame:
    """Named columns, each read on first use and converted to its entry in `column_types`.

    `evaluated` holds the factors that depend on other rows, which a subset could not recompute. `matrix`
    is the source array, `(row_count, column_count)`, if there is one.
    """

    names: tuple[str, ...]
    index: pd.Index
    fetch_column: Callable[[int], Any] | None = None
    columns: dict[str, Column] = field(default_factory=dict)
    evaluated: dict[str, Column] = field(default_factory=dict)
    matrix: Array | None = None
    column_types: Mapping[str, ColumnType] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def has_generated_index(self) -> bool:
        return isinstance(self.index, GeneratedIndex)

    @cached_property
    def column_indices(self) -> dict[str, int]:
        """The index of each column, or -1 for a duplicated name."""
        indices = {name: index for index, name in enumerate(self.names)}
        if len(indices) < len(self.names):
            indices |= {name: -1 for name, count in Counter(self.names).items() if count > 1}
        return indices

    def get_column(self, name: str) -> Column:
        if name not in self.columns:
            self.columns[name] = self.convert_source(name, self.get_source(name))
        return self.columns[name]

    def get_source(self, name: str) -> Any:
        """Return a column as its own library stores it."""
        if name not in self.column_indices or self.fetch_column is None:
            raise DataError(describe_missing_column(name, self.names))
        if self.column_indices[name] < 0:
            raise DataError(f"Several columns are named {name!r}. Rename or drop all but one.")
        return self.fetch_column(self.column_indices[name])

    def convert_source(self, name: str, source: Any) -> Column:
        column = read_column(source, name)
        return convert_column(column, self.column_types[name], name) if name in self.column_types else column

    def convert_types(self, column_types: Mapping[str, ColumnType]) -> Frame:
        """Return a frame whose columns have these types. A column that is never read is not converted."""
        if column_types is self.column_types:
            return self
        columns = {
            name: convert_column(column, column_types[name], name) if name in column_types else column
            for name, column in self.columns.items()
        }
        frame = self.replace_columns(columns)
        frame.column_types = column_types
        return frame

    def replace_columns(self, columns: Mapping[str, Column] = frozendict()) -> Frame:
        """Return a shallow copy with `columns` added or replaced, and with its own column cache."""
        return Frame(
            self.names + tuple(name for name in columns if name not in self.column_indices),
            self.index,
            self.fetch_column,
            {**self.columns, **columns},
            dict(self.evaluated),
            self.matrix,
            self.column_types,
        )

    def take_rows(self, rows: Array) -> Frame:
        """Return some rows of the columns that have been read."""
        columns = {name: column.take_rows(rows) for name, column in self.columns.items()}
        evaluated = {name: column.take_rows(rows) for name, column in self.evaluated.items()}
        return Frame(tuple(columns), self.index[rows], None, columns, evaluated)


def align_values(values: Any, index: pd.Index, name: str) -> Any:
    """Return one value for each row.

    A Series, or a dict by row label, is aligned by label, unless either index was generated.
    """
    values = _to_labeled_values(values)
    reject_keyed_values(values, name)
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else np.asarray(values)[:, 0]
    if not _is_vector(values) or getattr(values, "ndim", 1) != 1:
        raise DataError(f"{name} must be a column's name, a Series or an array with one value per row.")
    if has_row_labels(values) and not isinstance(index, GeneratedIndex) and not values.index.equals(index):
        is_comparable = values.index.is_unique and values.index.nlevels == index.nlevels
        if not is_comparable or not index.isin(values.index).all():
            raise DataError(
                f"The index of {name} does not match that of the data, so the rows cannot be aligned. "
                "Give both the same index, or pass .to_numpy() to match them by position."
            )
        return values.reindex(index)
    if len(values) != len(index):
        raise DataError(f"{name} has {len(values):,} values, but the data has {len(index):,} rows.")
    return values


def is_dask_frame(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "npartitions")


def read_frame(data: Any) -> Frame:
    """Read any supported frame. A Series, or a dict of scalars, is one row.

    Later assignments to a pandas, polars or Arrow frame do not change the result. The arrays of a dict are
    shared: see `copy_mutable_columns`.
    """
    if isinstance(data, Frame):
        return data.replace_columns()
    if isinstance(data, pd.DataFrame):
        labels = data.columns.tolist()
        fetch_column = partial(_fetch_label, data.copy(deep=False), labels)
        return Frame(tuple(map(str, labels)), data.index, fetch_column)
    if isinstance(data, pd.Series):
        frame = _read_dict({name: [value] for name, value in data.items()})
        if data.name is None:
            return frame
        return replace(frame, index=pd.Index([data.name], tupleize_cols=False))
    if isinstance(data, Mapping):
        return _read_dict(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _read_dict({name: data[name] for name in data.dtype.names})
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return _read_dict({name: [row.get(name) for row in data] for name in names})
    if (table := wrap_frame(data)) is not None:
        names_in_order, table = tuple(table.columns), table.clone()
        fetch_column = partial(_fetch_native, table.to_native(), names_in_order)
        return Frame(names_in_order, GeneratedIndex(len(table)), fetch_column)
    advice = " Call .collect() on it first." if hasattr(data, "collect") else ""
    raise DataError(
        f"The data must be a pandas, polars, Arrow or Dask frame, or a dict of columns, "
        f"not {type(data).__name__}.{advice}"
    )


def read_variable_labels(data: Any) -> dict[str, str]:
    """Return the variable labels that `pandas.read_spss` stores in `attrs`, by column name."""
    labels = data.attrs.get("column_names_to_labels", {}) if isinstance(data, pd.DataFrame) else {}
    return {str(name): str(label) for name, label in labels.items() if label}


def copy_mutable_columns(data: Any, shared_names: Collection[str]) -> Any:
    """Copy the columns of a dict or a structured array, except the float arrays in `shared_names`."""
    if isinstance(data, np.ndarray):
        return data.copy()
    copies = dict(data)
    for name, values in copies.items():
        if isinstance(values, pd.Series):
            copies[name] = values.copy(deep=False)  # copy-on-write
        elif not (str(name) in shared_names and isinstance(values, np.ndarray) and values.dtype.kind == "f"):
            is_flat = isinstance(values, list | np.ndarray)
            copies[name] = copy.copy(values) if is_flat else copy.deepcopy(values)
    return copies


def read_matrix(matrix: Any, names: Sequence[str] | None = None, outcome: Any = None) -> Frame:
    """Read the X of `Logit(y, X)`. An array's columns take `names`, or statsmodels' const, x1, x2, ...

    An array takes the row labels of `outcome`, if that has any.
    """
    if isinstance(matrix, pd.Series) and not (names and set(names) <= set(map(str, matrix.index))):
        matrix = matrix.to_frame("x1" if matrix.name is None else matrix.name)
    if not isinstance(matrix, np.ndarray | list | tuple):
        is_frame = isinstance(matrix, pd.DataFrame | pd.Series | Mapping | Frame)
        if is_frame or (series := wrap_series(matrix)) is None:
            return read_frame(matrix)
        return _read_dict({series.name or (names[0] if names else "x1"): matrix})
    if np.ma.isMaskedArray(matrix):
        matrix = np.ma.filled(np.ma.asarray(matrix, dtype=float), np.nan)
    array = np.asarray(matrix, dtype=None if isinstance(matrix, np.ndarray) else object)
    if array.ndim == 1:
        array = array[None, :] if names and len(names) > 1 else array[:, None]
    if array.ndim != 2 or (names and array.shape[1] != len(names)):
        expected = (
            f"the model's {len(names)} columns ({format_list(names)})"
            if names
            else "a column for each variable"
        )
        raise DataError(f"X must be a matrix with {expected}, but its shape is {array.shape}.")
    has_labels = has_row_labels(outcome) and len(outcome) == len(array)
    return Frame(
        _generate_column_names(array) if names is None else tuple(names),
        outcome.index if has_labels else GeneratedIndex(len(array)),
        array.T.__getitem__,
        matrix=array,
    )


def _generate_column_names(array: Array) -> tuple[str, ...]:
    """Return x1, x2, ..., with "const" for the first nonzero constant column."""
    names = [f"x{index + 1}" for index in range(array.shape[1])]
    if array.dtype.kind != "U" and len(array):
        is_candidate = (array[:CONSTANT_PROBE_ROWS] == array[0]).all(axis=0) & (array[0] != 0)
        for index in is_candidate.nonzero()[0]:
            if (array[:, index] == array[0, index]).all():
                return (*names[:index], "const", *names[index:-1])
    return tuple(names)


def _read_dict(data: Mapping[Any, Any]) -> Frame:
    items = [(name, _to_labeled_values(values)) for name, values in data.items()]
    vectors = [values for _, values in items if _is_vector(values)]
    labels = next((values.index for values in vectors if has_row_labels(values)), None)
    index = GeneratedIndex(len(vectors[0]) if vectors else 1) if labels is None else labels
    fetch_column = partial(_fetch_item, items, index)
    return Frame(tuple(map(str, data)), index, fetch_column)


def _to_labeled_values(values: Any) -> Any:
    """Convert a dict by row label, as in the output of `DataFrame.to_dict()`, to a Series."""
    return pd.Series(values, dtype=object).infer_objects() if isinstance(values, dict) else values


def _fetch_label(data: pd.DataFrame, labels: list[Any], column_index: int) -> pd.Series:
    return data[labels[column_index]]


def _fetch_native(data: Any, names: tuple[str, ...], column_index: int) -> Any:
    return data[names[column_index]]


def _fetch_item(items: list[tuple[Any, Any]], index: pd.Index, column_index: int) -> Any:
    name, values = items[column_index]
    if _is_vector(values):
        return align_values(values, index, str(name))
    is_number = isinstance(values, int | float | np.number | np.datetime64)
    return np.full(len(index), values, dtype=None if is_number else object)


def _is_vector(values: Any) -> bool:
    return (
        hasattr(values, "__len__") and not isinstance(values, str | bytes) and getattr(values, "ndim", 1) > 0
    )
