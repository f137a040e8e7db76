"""The index of per-row output whose input had no row labels."""

import pandas as pd


class GeneratedIndex(pd.RangeIndex):  # type: ignore[misc]  # pandas has no type stubs
    """Row numbers for the output of a dict, a polars frame or an array. They are never used to align.

    The type distinguishes it from a user's RangeIndex. pandas preserves the type through arithmetic,
    column selection, slicing and pickling, and discards it when the user assigns another index.
    """


def has_row_labels(values: object) -> bool:
    """Whether `values` is a pandas object whose index is the user's."""
    return isinstance(values, pd.Series | pd.DataFrame) and not isinstance(values.index, GeneratedIndex)
