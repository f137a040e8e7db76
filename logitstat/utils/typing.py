"""Type aliases that several packages share."""

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd
from numpy.typing import ArrayLike, NDArray
lazy from narwhals.typing import IntoFrame

type Array = NDArray[Any]

type Label = Hashable
"""A level of a factor, or a class of an outcome."""

type ColumnValues = ArrayLike | pd.Series
type ColumnArgument = str | ColumnValues
"""A column name, or one value for each row."""

type TableData = IntoFrame | Mapping[str, object] | Sequence[Mapping[str, object]] | pd.Series | ArrayLike
"""A pandas, polars, Arrow or Dask frame, a dict of columns, or a matrix."""

type Hypothesis = str | ArrayLike | pd.Series | pd.DataFrame
type StepSizes = Mapping[str, float] | Literal["sd"] | None
type UnseenPolicy = Literal["raise", "nan", "reference"]
type IntervalMethod = Literal["wald", "profile"]
type FilePath = str | os.PathLike[str]
