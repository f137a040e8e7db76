"""Static analysis of a bound expression: the columns that it reads, and how it reads them."""

import ast
import re
from functools import lru_cache
from typing import Literal, NamedTuple

from logitstat.formula.functions import (
    CROSS_ROW_FUNCTIONS,
    FUNCTIONS,
    MISSING_AWARE_FUNCTIONS,
    UFUNCS,
    find_references,
    find_transform_calls,
    get_callee_name,
    get_reference_name,
    get_transform,
)

EXPRESSION_CACHE_SIZE = 8192  # above the number of factors that a model can have

_BARE_COLUMN = re.compile(r"Q\('([^'\\]*)'\)")
# Calls whose result still holds the column's labels, so that the enclosing operation decides the usage.
_LABEL_PRESERVING_CALLS = frozenset({"I", "fillna", "replace", "astype", "copy"})
_LABEL_DTYPES = frozenset({"str", "string", "object", "category"})
_PARSING_CALLS = frozenset(
    {"to_numeric", "to_datetime", "to_timedelta", "isna", "isnull", "notna", "notnull"}
)
_BIN_STATE_NAMES = frozenset({"nonevent_counts", "event_counts"})

type ColumnUsage = Literal["levels", "categories", "text", "parsed", "bins"]


class ExpressionInfo(NamedTuple):
    """What an expression does, from its syntax alone.

    `is_elementwise` means that it has only arithmetic and built-in functions. `nullable_columns` may be
    missing in a row that is used. `functions` are the user's. `usages` pairs columns with the ways in which
    they are read: "text" through `.str`, "parsed" through a conversion or a test for missing values,
    "categories" through `.cat`, "bins" by a transform that accepts any level, and otherwise "levels".
    `lookups` describes the calls of `pd.cut` and `map`, which are undefined for some inputs. `nested_cuts`
    has the code of each `pd.cut` whose missing values an enclosing operation could hide, as `.cat.codes`
    does.
    """

    columns: tuple[str, ...]
    is_bare_column: bool = False
    is_elementwise: bool = True
    nullable_columns: frozenset[str] = frozenset()
    functions: tuple[str, ...] = ()
    depends_on_other_rows: bool = False
    has_transform: bool = False
    usages: frozenset[tuple[str, ColumnUsage]] = frozenset()
    string_literals: frozenset[str] = frozenset()
    lookups: tuple[str, ...] = ()
    nested_cuts: tuple[str, ...] = ()

    def reads_levels(self, column: str) -> bool:
        """Whether the expression compares or maps the values of `column`."""
        return (column, "levels") in self.usages or (column, "categories") in self.usages


def get_bare_column_name(code: str) -> str | None:
    match = _BARE_COLUMN.fullmatch(code)
    return match[1] if match else None


@lru_cache(maxsize=EXPRESSION_CACHE_SIZE)
def analyze_expression(code: str) -> ExpressionInfo:
    if (column := get_bare_column_name(code)) is not None:
        return ExpressionInfo((column,), is_bare_column=True)
    tree = ast.parse(code, mode="eval")
    if isinstance(tree.body, ast.Call) and get_transform(tree.body) is not None:
        # Learned state can be hundreds of literals, which reference no column.
        tree.body.keywords = [item for item in tree.body.keywords if item.arg not in _BIN_STATE_NAMES]
    if (column := get_reference_name(tree.body, "Q")) is not None:
        return ExpressionInfo((column,), is_bare_column=True)
    nodes = list(ast.walk(tree))
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    calls = [node for node in nodes if isinstance(node, ast.Call) and get_callee_name(node) != "Q"]
    callees = [get_callee_name(call) for call in calls]
    null_aware_calls = [call for call in calls if get_callee_name(call) in MISSING_AWARE_FUNCTIONS]
    return ExpressionInfo(
        columns=tuple(dict.fromkeys(find_references(tree, "Q"))),
        is_elementwise=all(callee in FUNCTIONS or callee in UFUNCS for callee in callees)
        and all(ast.unparse(node).startswith("np.") for node in nodes if isinstance(node, ast.Attribute))
        and not any(isinstance(node, ast.Subscript | ast.Lambda | ast.comprehension) for node in nodes),
        nullable_columns=frozenset(name for call in null_aware_calls for name in find_references(call, "Q")),
        functions=tuple(dict.fromkeys(find_references(tree, "F"))),
        depends_on_other_rows=any(callee in CROSS_ROW_FUNCTIONS for callee in callees),
        has_transform=any(find_transform_calls(tree)),
        usages=frozenset(
            (name, _classify_usage(node, parents))
            for node in nodes
            if (name := get_reference_name(node, "Q")) is not None
        ),
        string_literals=frozenset(
            node.value
            for node in nodes
            if isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and get_callee_name(parents[node]) not in ("Q", "F")
        ),
        lookups=tuple(filter(None, map(_describe_lookup, calls))),
        nested_cuts=tuple(
            ast.unparse(call)
            for call in calls
            if get_callee_name(call) == "cut"
            and isinstance(parents[call], ast.Attribute | ast.Compare | ast.BinOp)
            and not any(call in ast.walk(outer) for outer in null_aware_calls)
        ),
    )


def _classify_usage(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> ColumnUsage:
    parent = parents[node]
    if isinstance(parent, ast.Attribute):
        if parent.attr in ("str", "cat"):
            return "text" if parent.attr == "str" else "categories"
        parent = parents[parent]
    if not isinstance(parent, ast.Call):
        return "levels"
    if (transform := get_transform(parent)) is not None and transform.accepts_levels:
        return "bins"
    callee = get_callee_name(parent)
    if callee == "astype":
        target = [*parent.args, *(keyword.value for keyword in parent.keywords)][:1]
        if _LABEL_DTYPES.isdisjoint(ast.unparse(argument).strip("'") for argument in target):
            return "levels" if isinstance(target[0], ast.Call) else "parsed"
    if callee in _LABEL_PRESERVING_CALLS:
        return _classify_usage(parent, parents)
    return "parsed" if callee in _PARSING_CALLS else "levels"


def _describe_lookup(call: ast.Call) -> str | None:
    """Return the condition under which a call of `pd.cut` or `map` gives no value."""
    callee = get_callee_name(call)
    if callee == "cut":
        edges = [*call.args[1:2], *(keyword.value for keyword in call.keywords if keyword.arg == "bins")]
        return f"outside the bin edges {ast.unparse(edges[0]):.200}" if edges else None
    if callee == "map" and call.args and isinstance(mapping := call.args[0], ast.Dict):
        keys = ", ".join(ast.unparse(key) for key in mapping.keys if key is not None)
        return f"not among the keys of the map ({keys:.200})"
    return "not among the keys of the map" if callee == "map" else None
