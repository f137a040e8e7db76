"""Constructors of sqlglot nodes. Names and levels enter only as identifiers and literals, never as code."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from sqlglot import exp

TABLE_ALIAS = "t"
MAX_CHAIN_LENGTH = 32  # operands; SQLite limits the depth of an expression, so longer chains are nested

type Node = exp.Expr


class UnsupportedExpressionError(Exception):
    """The argument describes the part of an expression that has no SQL form."""


def make_column(name: str) -> Node:
    """The alias makes a missing column an error in SQLite, which would otherwise read it as text."""
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=exp.to_identifier(TABLE_ALIAS))


def make_number(value: float) -> Node:
    """An exponent makes the literal a double, where a decimal type could overflow or round."""
    if not math.isfinite(value):
        raise UnsupportedExpressionError(f"the value {value}")
    text = repr(abs(float(value)))
    literal = exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)
    return exp.Paren(this=exp.Neg(this=literal)) if value < 0 else literal


def make_literal(value: Any) -> Node:
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if isinstance(value, str):
        return exp.Literal.string(value)
    return exp.Literal.number(value) if isinstance(value, int) else make_number(value)


def make_double(node: Node) -> Node:
    return exp.Cast(this=node.copy(), to=exp.DataType.build("DOUBLE"))


def make_binary(operator: type[exp.Binary], left: Node, right: Node) -> Node:
    node = operator(this=enclose_operand(left), expression=enclose_operand(right))
    if operator is exp.Div:
        node.set("typed", True)  # the operands are doubles already
    return node


def enclose_operand(node: Node) -> Node:
    return (
        exp.Paren(this=node.copy())
        if isinstance(node, exp.Binary | exp.Not | exp.Neg | exp.In)
        else node.copy()
    )


def chain_operands(operator: type[exp.Binary], operands: Sequence[Node]) -> Node:
    """Join operands with an associative operator. The result takes ownership of them."""
    if len(operands) > MAX_CHAIN_LENGTH:
        starts = range(0, len(operands), MAX_CHAIN_LENGTH)
        return chain_operands(
            operator, [chain_operands(operator, operands[i : i + MAX_CHAIN_LENGTH]) for i in starts]
        )
    result, *others = (
        exp.Paren(this=item) if isinstance(item, exp.Add | exp.Sub | exp.Connector) else item
        for item in operands
    )
    for operand in others:
        result = operator(this=result, expression=operand)
    return operands[0] if not others else result


def make_sum(operands: Sequence[Node]) -> Node:
    return chain_operands(exp.Add, operands) if operands else make_number(0.0)


def make_product(coefficient: float, node: Node) -> Node:
    return node.copy() if coefficient == 1 else make_binary(exp.Mul, make_number(coefficient), node)


def make_case(branches: Iterable[tuple[Node, Node]], default: Node | None = None) -> Node:
    """Return a searched CASE, which takes ownership of the nodes. Without a default, other rows are NULL."""
    clauses = [exp.If(this=condition, true=value) for condition, value in branches]
    return exp.Case(ifs=clauses, default=default) if clauses else default or make_double(exp.Null())


def make_null_test(node: Node) -> Node:
    return exp.Is(this=enclose_operand(node), expression=exp.Null())


def make_negation(node: Node) -> Node:
    return exp.Not(this=enclose_operand(node))


def make_membership(node: Node, values: Sequence[Any]) -> Node:
    if len(values) == 1:
        return make_binary(exp.EQ, node, make_literal(values[0]))
    if not values:
        return make_binary(exp.EQ, make_literal(0), make_literal(1))
    return exp.In(this=enclose_operand(node), expressions=list(map(make_literal, values)))


def make_clip(node: Node, lower: Node | None, upper: Node | None) -> Node:
    """LEAST and GREATEST ignore NULL in some databases, so this is a CASE."""
    bounds = ((exp.LT, lower), (exp.GT, upper))
    branches = [
        (make_binary(operator, node, bound), bound.copy()) for operator, bound in bounds if bound is not None
    ]
    return make_case(branches, node.copy())
