"""SqlValue: an SQL expression with its type, and the tests and conversions that depend on that type."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from sqlglot import exp

from logitstat.export import sql_nodes as sql
from logitstat.export.sql_nodes import Node, UnsupportedExpressionError
from logitstat.frames.column_types import ColumnType


class SqlValue(NamedTuple):
    """An SQL expression, which is NULL where the value is missing.

    A "condition" is a predicate, which some databases cannot use as a value. `source` is the type of a column
    that is read without conversion.
    """

    node: Node
    kind: Literal["number", "condition", "label"]
    source: ColumnType | None = None

    def to_number(self) -> Node:
        if self.kind == "condition":
            branches = [
                (self.node.copy(), sql.make_number(1)),
                (sql.make_negation(self.node), sql.make_number(0)),
            ]
            return sql.make_case(branches)
        if self.kind == "label":
            raise UnsupportedExpressionError("arithmetic on labels")
        return sql.make_double(self.node) if self.source else self.node.copy()

    def build_level_test(self, levels: Sequence[Any]) -> Node:
        if self.kind == "condition":
            return sql.make_membership(self.to_number(), [int(level) for level in levels if level in (0, 1)])
        if self.is_single_precision:
            ranges = [
                [self.build_bound_test(level), sql.make_negation(self.build_bound_test(level, True))]
                for level in levels
            ]
            return sql.chain_operands(exp.Or, [sql.chain_operands(exp.And, pair) for pair in ranges])
        return sql.make_membership(self.node, levels)

    def build_missing_test(self) -> Node:
        return sql.make_null_test(self.to_number() if self.kind == "condition" else self.node)

    @property
    def is_single_precision(self) -> bool:
        return self.source is not None and self.source.dtype in ("float32", "float16")

    def build_bound_test(self, bound: float, is_strict: bool = False) -> Node:
        """For a float32 column, the threshold is halfway between two values, so it suits any SQL type."""
        if self.source is None or not self.is_single_precision:
            return sql.make_binary(exp.GT if is_strict else exp.GTE, self.node, sql.make_number(bound))
        rounded = np.dtype(self.source.dtype).type(bound)
        neighbor = np.nextafter(rounded, np.inf if is_strict else -np.inf)
        return sql.make_binary(
            exp.GTE, self.to_number(), sql.make_number((float(rounded) + float(neighbor)) / 2)
        )


def make_constant(value: Any) -> SqlValue:
    if isinstance(value, str):
        return SqlValue(sql.make_literal(value), "label")
    if not isinstance(value, int | float):
        raise UnsupportedExpressionError(f"the constant {value!r:.40}")
    return SqlValue(sql.make_double(exp.Null()) if math.isnan(value) else sql.make_number(value), "number")


def unify_values(values: Sequence[SqlValue]) -> tuple[list[Node], Literal["number", "label"]]:
    """Return the alternatives of a CASE or a COALESCE in one type."""
    if all(value.kind == "label" for value in values):
        return [value.node for value in values], "label"
    return [value.to_number() for value in values], "number"
