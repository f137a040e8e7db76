"""Python source for constant values, so that a saved expression contains them."""

import math

import numpy as np
import pandas as pd

from logitstat.utils.formatting import to_python_scalar


def format_literal(value: object) -> str | None:
    """Return source code that evaluates to `value`, or None if it is not plain data."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Timestamp(value) if isinstance(value, np.datetime64) else pd.Timedelta(value)
    value = to_python_scalar(value)
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return f"pd.{type(value).__name__}({str(value)!r})"
    if type(value) is dict or type(value) is frozendict:  # a subclass can define __missing__
        pairs = [(format_literal(key), format_literal(item)) for key, item in value.items()]
        return (
            "{" + ", ".join(f"{key}: {item}" for key, item in pairs) + "}" if all(map(all, pairs)) else None
        )
    if isinstance(value, np.ndarray) and not value.ndim:
        return format_literal(value[()])
    if isinstance(value, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
        template = "np.array([{}])"
    elif isinstance(value, list | tuple | set | frozenset | range):
        template = "({})" if isinstance(value, tuple) else "[{}]"
    else:
        return None
    # Iteration keeps datetime64[ns] values, which tolist() would turn into integers.
    items = [format_literal(item) for item in value]
    return template.format("".join(f"{item}, " for item in items)) if all(items) else None
