"""The rows in which a subexpression is infinite or NaN, where databases disagree with NumPy."""

import ast
import math
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from logitstat.export import sql_nodes as sql
from logitstat.export.expression_sql import ExpressionTranslator, evaluate_constant
from logitstat.formula.functions import get_callee_name, has_columns, parse_code

_LOGARITHM_POLES = frozendict(log=0, log2=0, log10=0, log1p=-1)


class Singularity(NamedTuple):
    """`value` is that of the whole expression where `condition` holds, or None if it is not known."""

    condition: sql.Node
    value: float | None


def find_singularities(translator: ExpressionTranslator) -> Iterator[Singularity]:
    """Yield inner singularities before outer ones. The first condition that holds applies."""
    return _find_in_subtree(translator, parse_code(translator.code))


def _find_in_subtree(translator: ExpressionTranslator, node: ast.AST) -> Iterator[Singularity]:
    match node:
        case ast.Call(ast.Name("I"), [argument]):
            yield from _find_in_subtree(translator, argument)
            return
        case ast.Call(ast.Attribute(ast.Name("np"), "where"), [condition, if_true, if_false]):
            yield from (item._replace(value=None) for item in _find_in_subtree(translator, condition))
            test = translator.translate_condition(condition)
            for branch, is_selected in ((if_true, test), (if_false, sql.make_negation(test))):
                for item in _find_in_subtree(translator, branch):
                    yield item._replace(condition=sql.make_binary(exp.And, is_selected, item.condition))
            return
    for child in ast.iter_child_nodes(node):
        yield from (item._replace(value=None) for item in _find_in_subtree(translator, child))
    yield from _find_at_node(translator, node)


def _find_at_node(translator: ExpressionTranslator, node: ast.AST) -> Iterator[Singularity]:
    def compare_operand(operand: ast.expr, operator: type[exp.Binary], bound: float = 0) -> sql.Node:
        return sql.make_binary(operator, translator.translate_number(operand), sql.make_number(bound))

    match node, get_callee_name(node):
        case ast.BinOp(numerator, ast.Div(), denominator), _ if has_columns(denominator):
            is_zero = compare_operand(denominator, exp.EQ)
            for operator, value in ((exp.GT, math.inf), (exp.LT, -math.inf), (exp.EQ, math.nan)):
                yield Singularity(
                    sql.make_binary(exp.And, is_zero, compare_operand(numerator, operator)), value
                )
        case ast.BinOp(base, ast.Pow(), exponent), _ if not has_columns(exponent):
            if (power := evaluate_constant(exponent)) < 0:
                yield Singularity(compare_operand(base, exp.EQ), math.inf)
            if power % 1:
                yield Singularity(compare_operand(base, exp.LT), math.nan)
        case ast.Call(args=[argument]), name if name in _LOGARITHM_POLES:
            yield Singularity(compare_operand(argument, exp.EQ, _LOGARITHM_POLES[name]), -math.inf)
            yield Singularity(compare_operand(argument, exp.LT, _LOGARITHM_POLES[name]), math.nan)
        case ast.Call(args=[argument]), "sqrt":
            yield Singularity(compare_operand(argument, exp.LT), math.nan)
