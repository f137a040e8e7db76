"""One dtype for each column across partitions, which Dask declares but does not enforce."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.frames.columns import read_column
from logitstat.utils.formatting import format_list

type Dtypes = Mapping[Hashable, Any]


class PartitionType(NamedTuple):
    """The type of one column in one partition. `kind` is a Column's, or None if every value is missing."""

    dtype: Any
    kind: str | None
    has_missing: bool
    has_long_integers: bool


def has_dtypes(partition: pd.DataFrame, dtypes: Dtypes) -> bool:
    """Return whether the columns have these dtypes, including the order of their categories."""
    return all(
        dtype == dtypes[label]
        and (not isinstance(dtype, pd.CategoricalDtype) or dtype.categories.equals(dtypes[label].categories))
        for label, dtype in partition.dtypes.items()
    )


def describe_partition_types(partition: pd.DataFrame) -> dict[Hashable, list[PartitionType]]:
    """Return the type of each column, in a form that merges across partitions."""
    if partition.empty:
        return {}
    return {label: [_describe_column(series)] for label, series in partition.items()}


def choose_common_dtype(name: str, types: Sequence[PartitionType]) -> Any:
    """Return the dtype that the column would have in memory. Raise if there is none that is lossless."""
    observed = [column_type for column_type in types if column_type.kind is not None]
    if not observed:
        return object
    kinds = {column_type.kind for column_type in observed}
    dtypes = [column_type.dtype for column_type in observed]
    if kinds == {"category"}:
        return _merge_categories(name, dtypes)
    if kinds == {"bool"}:
        return "boolean"
    if kinds == {"bool", "number"}:
        dtypes = [np.int8 if column_type.kind == "bool" else column_type.dtype for column_type in observed]
    elif kinds <= {"text", "category"}:
        return "str"
    elif len(kinds) > 1:
        raise _build_conflict_error(name, dtypes, "numbers in some partitions and labels in others")
    common = pd.concat([pd.Series(dtype=dtype) for dtype in dtypes]).dtype
    has_long_integers = any(column_type.has_long_integers for column_type in observed)
    if common.kind == "f" and has_long_integers:
        raise _build_conflict_error(name, dtypes, "integers that float64 cannot represent")
    has_missing = any(column_type.has_missing for column_type in types)
    if has_missing and isinstance(common, np.dtype) and common.kind in "iu":
        # pandas stores integers with missing values as floats, which would merge long identifiers.
        return pd.array(np.empty(0, common)).dtype if has_long_integers else np.float64
    return common


def cast_partition(dtypes: Dtypes, partition: pd.DataFrame) -> pd.DataFrame:
    partition = partition.copy(deep=False)
    for label, dtype in dtypes.items():
        series = partition[label]
        if isinstance(dtype, pd.CategoricalDtype) and isinstance(series.dtype, pd.CategoricalDtype):
            # astype does nothing if only the order of unordered categories differs.
            partition[label] = series.cat.set_categories(dtype.categories, dtype.ordered)
        elif series.isna().all():
            partition[label] = pd.Series(None, series.index, dtype)
        else:
            partition[label] = series.astype(dtype)
    return partition


def _describe_column(series: pd.Series) -> PartitionType:
    column = read_column(series, str(series.name))
    kind = None if column.missing is not None and column.missing.all() else column.kind
    has_number_objects = kind == "number" and series.dtype == object and not column.has_long_integers
    dtype = column.dtype if has_number_objects else series.dtype
    return PartitionType(dtype, kind, column.missing is not None, column.has_long_integers)


def _merge_categories(name: str, dtypes: Sequence[Any]) -> Any:
    """Return a dtype with every category, in an order that does not depend on the order of the partitions."""
    if not all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
        return dtypes[0]  # Arrow dictionaries carry their own categories
    category_lists = [dtype.categories for dtype in dtypes]
    is_ordered = all(dtype.ordered for dtype in dtypes)
    longest = max(category_lists, key=len)
    if all(longest[longest.isin(categories)].equals(categories) for categories in category_lists):
        return pd.CategoricalDtype(longest, is_ordered)
    if is_ordered and not all(categories.is_monotonic_increasing for categories in category_lists):
        raise DataError(
            f"The partitions of {name} have different ordered categories. Declare one order with "
            f"ddf[{name!r}].cat.set_categories([...]), or convert it to text and pass order=."
        )
    # Sorted text can be a coincidence, as in ["low", "mid"] and ["high"], so it defines no order.
    merged = pd.Categorical(longest.append(category_lists)).categories
    return pd.CategoricalDtype(merged, is_ordered and not pd.api.types.is_string_dtype(merged))


def _build_conflict_error(name: str, dtypes: Sequence[Any], cause: str) -> DataError:
    return DataError(
        f"The partitions of {name} have incompatible types ({format_list(dict.fromkeys(map(str, dtypes)))}): "
        f"it contains {cause}. Give the column one dtype when reading the data, or with .astype()."
    )
