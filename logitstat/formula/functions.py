"""The names that an expression can use without an import, and queries on its syntax tree.

A bound expression refers to a column as Q('name'), and to an object of the caller as F('name'). A loaded
model can run only the functions and methods that this module lists.
"""

import ast
from collections.abc import Iterator

import numpy as np
import pandas as pd

from logitstat.formula.transforms import TRANSFORMS, Transform

UFUNCS = frozendict(
    {name: value for name, value in vars(np).items() if isinstance(value, np.ufunc) and not value.signature}
)
_NUMPY_NAMES = (
    *("where", "clip", "round", "around", "isin", "select", "digitize", "nan_to_num", "column_stack"),
    *("array", "inf", "nan", "float64", "int64", "isclose", "interp"),
)
_PANDAS_NAMES = (
    *("cut", "isna", "isnull", "notna", "notnull", "to_numeric", "to_datetime", "Timestamp", "Timedelta"),
)

# The attributes of np and pd that a loaded model can access.
LIBRARY_ATTRIBUTES: frozendict[str, object] = frozendict(
    {f"np.{name}": getattr(np, name) for name in (*UFUNCS, *_NUMPY_NAMES)}
    | {f"pd.{name}": getattr(pd, name) for name in _PANDAS_NAMES}
)

FUNCTIONS: frozendict[str, object] = frozendict(
    I=lambda x: x,
    **{name: UFUNCS[name] for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    **{scalar_type.__name__: scalar_type for scalar_type in (int, float, str, bool)},
    round=np.round,
    **TRANSFORMS,
)
NAMESPACE: frozendict[str, object] = frozendict(__builtins__={}, np=np, pd=pd, **FUNCTIONS)

# A missing value inside a call of one of these does not drop its row.
_MISSING_VALUE_METHODS = ("isna", "isnull", "notna", "notnull", "isnan", "isfinite", "fillna", "nan_to_num")
MISSING_AWARE_FUNCTIONS = frozenset(_MISSING_VALUE_METHODS) | {
    name for name, transform in TRANSFORMS.items() if transform.accepts_missing
}

# Methods and functions whose value for one row depends on other rows.
CROSS_ROW_FUNCTIONS = frozenset(
    {
        *("mean", "median", "std", "var", "sum", "min", "max", "mode", "quantile", "percentile", "average"),
        *("nanmean", "nanmedian", "nanstd", "rank", "qcut", "shift", "diff", "pct_change", "cumsum"),
        *("cumprod", "rolling", "groupby", "ffill", "bfill", "interpolate", "value_counts", "factorize"),
        *("duplicated", "count"),
    }
)

_ALLOWED_METHODS = frozenset(
    {
        *_MISSING_VALUE_METHODS,
        *("abs", "astype", "between", "clip", "eq", "ne", "lt", "le", "gt", "ge", "isin", "map", "mask"),
        *("pow", "replace", "round", "where", "values", "to_numpy", "cat", "codes"),
        *("str", "contains", "startswith", "endswith", "len", "lower", "upper", "title", "casefold"),
        *("strip", "lstrip", "rstrip", "slice", "split", "get"),
        *("dt", "year", "quarter", "month", "day", "dayofweek", "weekday", "dayofyear", "hour", "minute"),
        *("days", "total_seconds", "day_name", "month_name"),
    }
)
_ALLOWED_NODE_TYPES = (
    *(ast.Call, ast.keyword, ast.Name, ast.Load, ast.Attribute, ast.Constant, ast.Subscript, ast.Slice),
    *(ast.List, ast.Tuple, ast.Set, ast.Dict, ast.BinOp, ast.UnaryOp, ast.Compare),
    *(ast.operator, ast.unaryop, ast.cmpop),
)
_MAX_EXCERPT_LENGTH = 80  # characters of an expression that a message quotes


def parse_code(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def get_reference_name(node: ast.AST, marker: str) -> str | None:
    """Return the name in Q('name') or F('name'), where `marker` is "Q" or "F"."""
    match node:
        case ast.Call(ast.Name(callee), [ast.Constant(str(name))], []) if callee == marker:
            return name
    return None


def find_references(node: ast.AST, marker: str) -> Iterator[str]:
    """Yield the name of each Q('name') or F('name') in the tree, including repeats."""
    return (name for child in ast.walk(node) if (name := get_reference_name(child, marker)) is not None)


def has_columns(node: ast.AST) -> bool:
    return next(find_references(node, "Q"), None) is not None


def get_callee_name(node: ast.AST) -> str:
    """Return the last component of a call's function name, such as "log" for np.log(x); otherwise ""."""
    match node:
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name)):
            return name
    return ""


def get_transform(node: ast.AST) -> Transform | None:
    """Return the transform that a node of a bound expression calls, if any."""
    match node:
        case ast.Call(ast.Name(name)):
            return TRANSFORMS.get(name)
    return None


def find_transform_calls(node: ast.AST) -> Iterator[tuple[ast.Call, Transform]]:
    """Yield the calls of transforms from left to right, each after the calls inside its arguments."""
    for child in ast.iter_child_nodes(node):
        yield from find_transform_calls(child)
    if isinstance(node, ast.Call) and (transform := get_transform(node)) is not None:
        yield node, transform


def find_forbidden_expression(code: str) -> str | None:
    """Return the first subexpression that a loaded model is not allowed to run, if any."""
    nodes = list(ast.walk(parse_code(code)))
    attribute_owners = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name(module), name):
                is_allowed = f"{module}.{name}" in LIBRARY_ATTRIBUTES
            case ast.Attribute(owner, name):
                is_allowed = name in _ALLOWED_METHODS and has_columns(owner)
            case ast.Name(name):
                is_allowed = name in FUNCTIONS or name in ("Q", "F") or node in attribute_owners
            case ast.BinOp():  # binding folds constants, so an expression such as 9**9**9 is not from a fit
                is_allowed = has_columns(node) or any(find_references(node, "F"))
            case _:
                is_allowed = isinstance(node, _ALLOWED_NODE_TYPES)
        if not is_allowed:
            return ast.unparse(node)[:_MAX_EXCERPT_LENGTH]
    return None
