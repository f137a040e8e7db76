"""Memoization of `pd.cut` with literal edges, which costs pandas a millisecond even for one row."""

import ast
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from logitstat.formula.analysis import EXPRESSION_CACHE_SIZE
from logitstat.formula.functions import NAMESPACE, get_reference_name, parse_code
from logitstat.frames.columns import Column, exceeds_float_precision, read_column
from logitstat.utils.typing import Array


class BinTable(NamedTuple):
    """The result of one `pd.cut` call on every region of the real line.

    Row `2 * i` of `results` is for the values below `edges[i]`, and row `2 * i + 1` for that edge itself.
    `edges` ends with NaN, which sorts last. `input_code` is the expression that is cut.
    """

    input_code: str
    edges: Array
    results: Column

    def look_up_values(self, values: Array) -> Column:
        edge_indices = self.edges.searchsorted(values)
        return self.results.take_rows(2 * edge_indices + (self.edges[edge_indices] == values))


@lru_cache(maxsize=EXPRESSION_CACHE_SIZE)
def build_bin_table(code: str) -> BinTable | None:
    """Return the table of an expression that is a valid `pd.cut` with literal numeric edges, or None."""
    if not code.startswith("pd.cut("):
        return None
    call = parse_code(code)
    if not isinstance(call, ast.Call) or ast.unparse(call.func) != "pd.cut" or not call.args:
        return None
    options = [node for option in (*call.args[1:], *call.keywords) for node in ast.walk(option)]
    if any(get_reference_name(node, marker) is not None for node in options for marker in "QF"):
        return None
    input_code = ast.unparse(call.args[0])
    call.func, call.args = ast.Name("bind_options"), call.args[1:]
    try:
        bind_options = lambda bins, *args, **kwargs: (bins, args, kwargs)  # noqa: E731
        bins, args, kwargs = eval(ast.unparse(call), {**NAMESPACE, "bind_options": bind_options})
        edges = np.unique(bins)
        if np.ndim(bins) != 1 or edges.dtype.kind not in "iuf" or exceeds_float_precision(edges):
            return None
        edges = edges.astype(float)
        points = np.append(np.column_stack([np.nextafter(edges, -np.inf), edges]), np.nan)
        is_binned = pd.notna(pd.cut(points, bins, *args, **kwargs))
        # Without the unbinned points, labels=False gives integers, as it does on valid data.
        results = read_column(pd.cut(points[is_binned], bins, *args, **kwargs), code).scatter_rows(is_binned)
    except ValueError, TypeError, LookupError:
        return None  # evaluating the expression reports the error
    return BinTable(input_code, np.append(edges, np.nan), results)
