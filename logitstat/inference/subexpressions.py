"""Syntax of the subexpressions of a factor: their text, their substitution and their functional form."""

import ast
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from logitstat.formula.expressions import Factor
from logitstat.formula.functions import (
    find_references,
    get_callee_name,
    get_reference_name,
    get_transform,
    has_columns,
    parse_code,
)

CACHE_SIZE = 4096  # expressions
LOGARITHM_BASES = frozendict({"log": math.e, "log2": 2.0, "log10": 10.0})
NEGATED_COMPARISONS = frozendict(
    {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}
)


def parse_expression(code: str) -> ast.expr:
    """Return the syntax tree of `code`, without an enclosing `I()`."""
    node = parse_code(code)
    while isinstance(node, ast.Call) and get_callee_name(node) == "I" and len(node.args) == 1:
        node = node.args[0]
    return node


class _ReferenceFormatter(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        if (name := get_reference_name(node, "Q") or get_reference_name(node, "F")) is not None:
            return ast.Name(name)
        if get_transform(node) is not None:
            node.keywords = []  # the learned state differs between refits by rounding
        return self.generic_visit(node)


@lru_cache(maxsize=CACHE_SIZE)
def format_expression(code: str) -> str:
    """Return `code` as it is written in a formula: `Q('age') > 65` gives `age > 65`."""
    return ast.unparse(_ReferenceFormatter().visit(parse_expression(code)))


def _is_subexpression(node: ast.AST) -> bool:
    return isinstance(node, ast.expr) and get_reference_name(node, "Q") is None and has_columns(node)


@lru_cache(maxsize=CACHE_SIZE)
def substitute_expressions(code: str, texts: frozenset[str]) -> tuple[str, frozendict[str, str]]:
    """Replace each outermost subexpression whose text is in `texts` by a column with that text as its name.

    Returns the new code, and the original code of each replaced subexpression by its text.
    """
    replaced: dict[str, str] = {}

    class Substitution(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            if _is_subexpression(node) and (text := format_expression(ast.unparse(node))) in texts:
                replaced[text] = ast.unparse(node)
                return ast.Call(ast.Name("Q"), [ast.Constant(text)], [])
            return self.generic_visit(node)

    new_code = ast.unparse(Substitution().visit(parse_expression(code)))
    return new_code if replaced else code, frozendict(replaced)


def list_enclosing_expressions(node: ast.AST, column: str) -> Iterator[list[str]]:
    """For each reference to `column` in `node`, yield the code of its ancestors, innermost first."""
    if get_reference_name(node, "Q") == column:
        yield []
        return
    for child in ast.iter_child_nodes(node):
        for ancestors in list_enclosing_expressions(child, column):
            yield [*ancestors, ast.unparse(node)] if isinstance(node, ast.expr) else ancestors


def format_condition(code: str, level: object) -> str | None:
    """Return the condition under which `code` equals `level`, such as "age <= 65", if it has a short form."""
    node = parse_expression(code)
    function = get_callee_name(node)
    match node, level:
        case ast.Compare(left, [operator], right), bool() if type(operator) in NEGATED_COMPARISONS:
            operator = operator if level else NEGATED_COMPARISONS[type(operator)]()
            return _format_node(ast.Compare(left, [operator], right))
        case ast.Call(ast.Attribute(operand, "isin"), [choices]), bool():
            return f"{_format_node(operand)} {'in' if level else 'not in'} {_format_node(choices)}"
        case ast.Call(ast.Attribute(operand, "isna" | "isnull" | "notna" | "notnull"), []), bool():
            is_missing = level == function.startswith("is")
            return f"{_format_node(operand)} {'missing' if is_missing else 'not missing'}"
        case ast.Call(args=[operand, *_]), str(text) if function == "cut" and text.startswith(("(", "[")):
            return f"{_format_node(operand)} in {text}"
    return None


def _format_node(node: ast.expr) -> str:
    return format_expression(ast.unparse(node))


def is_filled_column(code: str) -> bool:
    """Return whether `code` is a source column with its missing values filled."""
    match parse_expression(code):
        case ast.Call(ast.Attribute(operand, "fillna")):
            return get_reference_name(operand, "Q") is not None
    return False


def classify_factor_shape(factor: Factor, column: str) -> Literal["line", "log", "curve"]:
    """Return whether a factor is linear in `column`, linear in its logarithm, or neither."""
    shape = (
        "line" if factor.info.is_bare_column else _classify_node_shape(parse_expression(factor.code), column)
    )
    return "line" if shape == "multiple" else shape


def _classify_node_shape(node: ast.expr, column: str) -> Literal["multiple", "line", "log", "curve"]:
    """A "multiple" is a line through 0: only its logarithm is linear in the logarithm of the column."""
    match node:
        case _ if get_reference_name(node, "Q") == column:
            return "multiple"
        case ast.UnaryOp(ast.USub(), operand):
            return _classify_node_shape(operand, column)
        case ast.BinOp(left, operator, right) if (is_left := column in find_references(left, "Q")) != (
            column in find_references(right, "Q")
        ):
            operand_shape = _classify_node_shape(left if is_left else right, column)
            if isinstance(operator, ast.Mult) or (isinstance(operator, ast.Div) and is_left):
                return operand_shape
            if isinstance(operator, ast.Add | ast.Sub):
                return "line" if operand_shape == "multiple" else operand_shape
        case ast.Call(args=[argument]):
            operand_shape, function = _classify_node_shape(argument, column), get_callee_name(node)
            if function == "I":
                return operand_shape
            if (transform := get_transform(node)) is not None and transform.is_linear:
                return "line" if operand_shape == "multiple" else operand_shape
            if function in LOGARITHM_BASES and operand_shape == "multiple":
                return "log"
    return "curve"
