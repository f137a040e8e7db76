"""Conversion of each library's columns to NumPy or pandas arrays. narwhals reads polars and Arrow."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
lazy import narwhals as nw

from logitstat.utils.typing import Array

type ColumnArray = Array | ExtensionArray


def extract_array(source: Any) -> Any:
    """Return a `ColumnArray`: a NumPy array where the values are stored as one, or else a pandas array."""
    if type(source) is np.ndarray:
        return source
    if isinstance(source, pd.Series | pd.Index):
        return source.values if isinstance(source.dtype, np.dtype) else extract_array(source.array)
    if isinstance(source, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(source), np.array(None), source.data.astype(object))
    if isinstance(source, np.ndarray | pd.arrays.SparseArray | pd.arrays.NumpyExtensionArray):
        return np.asarray(source)
    if isinstance(source, ExtensionArray):
        is_dictionary = hasattr(getattr(source.dtype, "pyarrow_dtype", None), "ordered")
        return source.__arrow_array__().to_pandas().array if is_dictionary else source
    if not isinstance(source, list | tuple) and (series := wrap_series(source)) is not None:
        return _extract_series(series)
    if all(type(value) is float for value in source):
        return np.fromiter(source, dtype=float)
    return np.fromiter(source, dtype=object)  # np.array would convert [1, "a"] to text


def wrap_series(source: Any) -> nw.Series[Any] | None:
    """Return a polars or Arrow column as a narwhals Series, and None for any other object."""
    pyarrow = nw.dependencies.get_pyarrow()
    if pyarrow is not None and isinstance(source, pyarrow.Array):  # narwhals reads only chunked arrays
        source = pyarrow.chunked_array([source])
    series = nw.from_native(source, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def wrap_frame(source: Any) -> nw.DataFrame[Any] | None:
    """Return an eager polars or Arrow frame as a narwhals DataFrame, and None for any other object."""
    pyarrow = nw.dependencies.get_pyarrow()
    if pyarrow is not None and isinstance(source, pyarrow.RecordBatch):  # narwhals reads only tables
        source = pyarrow.table(source)
    frame = nw.from_native(source, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def _extract_series(series: nw.Series[Any]) -> Any:
    dtype = series.dtype
    if dtype in (nw.Object, nw.Int128, nw.UInt128):  # neither NumPy nor Arrow has these dtypes
        return np.fromiter(series.to_list(), dtype=object)
    if dtype.is_float() or (dtype.is_integer() and not series.null_count()):
        return series.to_numpy()
    if dtype == nw.Enum:
        return series.to_pandas().array
    if dtype == nw.Categorical and series.implementation.is_polars():
        series = series.cast(nw.String)  # the order of its categories is only their order of appearance
    return extract_array(pd.arrays.ArrowExtensionArray(series.to_arrow()))
