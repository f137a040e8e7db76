"""Translation of bound expressions to SQL, with the missing-value rules of `evaluate_factor`."""

import ast
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlglot import exp

from logitstat.export import sql_nodes as sql
from logitstat.export.sql_nodes import Node, UnsupportedExpressionError
from logitstat.export.sql_value import SqlValue, make_constant, unify_values
from logitstat.export.transform_sql import TRANSFORM_TRANSLATORS
from logitstat.formula.analysis import ExpressionInfo, analyze_expression
from logitstat.formula.cut_table import BinTable, build_bin_table
from logitstat.formula.design import Design
from logitstat.formula.expressions import evaluate_expression
from logitstat.formula.functions import (
    get_callee_name,
    get_reference_name,
    get_transform,
    has_columns,
    parse_code,
)
from logitstat.frames.column_types import FLOAT64_TYPE
from logitstat.frames.columns import to_level_key
from logitstat.utils.typing import Array

_ARITHMETIC = frozendict({ast.Add: exp.Add, ast.Sub: exp.Sub, ast.Mult: exp.Mul, ast.Div: exp.Div})
_CONNECTORS = frozendict({ast.BitAnd: exp.And, ast.BitOr: exp.Or})
_COMPARISONS = frozendict(
    {ast.Lt: exp.LT, ast.LtE: exp.LTE, ast.Gt: exp.GT, ast.GtE: exp.GTE, ast.Eq: exp.EQ, ast.NotEq: exp.NEQ}
)
_UNARY_FUNCTIONS: frozendict[str, Callable[[Node], Node]] = frozendict(
    log=lambda x: exp.Ln(this=x),
    log2=lambda x: sql.make_product(1 / math.log(2), exp.Ln(this=x)),
    log10=lambda x: sql.make_product(1 / math.log(10), exp.Ln(this=x)),
    log1p=lambda x: exp.Ln(this=sql.make_sum([sql.make_number(1), x])),
    exp=lambda x: exp.Exp(this=x),
    sqrt=lambda x: exp.Sqrt(this=x),
    square=lambda x: sql.make_binary(exp.Mul, x, x),
    abs=lambda x: exp.Abs(this=x),
    absolute=lambda x: exp.Abs(this=x),
    floor=lambda x: exp.Floor(this=x),
    ceil=lambda x: exp.Ceil(this=x),
)
_CLIP_KEYWORDS = frozendict(lower=0, min=0, a_min=0, upper=1, max=1, a_max=1)


@dataclass(frozen=True)
class ExpressionTranslator:
    design: Design
    code: str

    @property
    def info(self) -> ExpressionInfo:
        return analyze_expression(self.code)

    def translate_expression(self) -> SqlValue:
        return self._translate_node(parse_code(self.code))

    def combine_columns(self, weights: Array) -> Node:
        """Return the weighted sum of the columns of a numeric expression."""
        node = parse_code(self.code)
        if isinstance(node, ast.Call) and get_transform(node) is not None:
            return self._translate_transform(node, weights)
        if len(weights) > 1:
            raise UnsupportedExpressionError("an expression with several columns")
        return sql.make_product(weights[0], self.translate_number(node))

    def generate_missing_tests(self) -> Iterator[Node]:
        """Yield a test for each input whose missing values make the expression missing."""
        for name in self.info.columns:
            if name not in self.info.nullable_columns:
                yield self._translate_column(name).build_missing_test()
        for code in self.info.nested_cuts:
            yield ExpressionTranslator(self.design, code).translate_expression().build_missing_test()

    def generate_unseen_tests(self) -> Iterator[Node]:
        """Yield a test for each input whose unseen levels the expression would compare or map."""
        for name in filter(self.info.reads_levels, self.info.columns):
            column_type = self.design.column_types.get(name, FLOAT64_TYPE)
            if column_type.levels is not None:
                named_levels = () if column_type.is_ordered else sorted(self.info.string_literals)
                levels = list(dict.fromkeys([*column_type.levels, *named_levels]))
                yield sql.make_negation(self._translate_column(name).build_level_test(levels))

    def _translate_column(self, name: str) -> SqlValue:
        column_type, column = self.design.column_types.get(name, FLOAT64_TYPE), sql.make_column(name)
        if column_type.kind == "date":
            raise UnsupportedExpressionError(f"the dates in {name}")
        if column_type.kind == "number":
            return SqlValue(column, "number", column_type)
        if column_type.kind == "bool":
            return SqlValue(sql.make_membership(column, [True]), "condition")
        if column_type.levels is not None and not any(isinstance(level, str) for level in column_type.levels):
            return SqlValue(column, "number", column_type)
        is_blank = sql.make_membership(exp.Trim(this=column.copy()), [""])  # blank text is a missing value
        return SqlValue(sql.make_case([(sql.make_negation(is_blank), column)]), "label", column_type)

    def translate_number(self, node: ast.expr) -> Node:
        value = self._translate_node(node)
        if value.is_single_precision and not self.info.is_bare_column:
            raise UnsupportedExpressionError(
                "arithmetic in float32; convert the column to float64, and refit"
            )
        return value.to_number()

    def translate_condition(self, node: ast.expr) -> Node:
        value = self._translate_node(node)
        if value.kind != "condition":
            raise UnsupportedExpressionError("a logical operation on values other than True and False")
        return value.node

    def _translate_node(self, node: ast.expr) -> SqlValue:
        if (name := get_reference_name(node, "Q")) is not None:
            return self._translate_column(name)
        if not has_columns(node):
            return make_constant(evaluate_constant(node))
        match node:
            case ast.BinOp(left, operator, right) if type(operator) in _CONNECTORS:
                operands = [self.translate_condition(left), self.translate_condition(right)]
                return SqlValue(sql.chain_operands(_CONNECTORS[type(operator)], operands), "condition")
            case ast.BinOp(left, ast.Pow(), right):
                return SqlValue(
                    exp.Pow(this=self.translate_number(left), expression=self.translate_number(right)),
                    "number",
                )
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                if all(self._translate_node(item).kind == "condition" for item in (left, right)):
                    raise UnsupportedExpressionError("arithmetic on two conditions; use & or |")
                operands = [self.translate_number(left), self.translate_number(right)]
                if isinstance(operator, ast.Div) and has_columns(right):  # some databases raise an error at 0
                    operands[1] = exp.Nullif(this=operands[1], expression=sql.make_number(0))
                return SqlValue(sql.make_binary(_ARITHMETIC[type(operator)], *operands), "number")
            case ast.UnaryOp(ast.USub(), operand):
                return SqlValue(sql.make_product(-1, self.translate_number(operand)), "number")
            case ast.UnaryOp(ast.Invert(), operand):
                return SqlValue(sql.make_negation(self.translate_condition(operand)), "condition")
            case ast.Compare(left, [operator], [right]) if type(operator) in _COMPARISONS:
                return self._translate_comparison(_COMPARISONS[type(operator)], left, right)
            case ast.Call():
                return self._translate_call(node)
        raise UnsupportedExpressionError(ast.unparse(node))

    def _translate_comparison(self, operator: type[exp.Binary], left: ast.expr, right: ast.expr) -> SqlValue:
        values = [self._translate_node(left), self._translate_node(right)]
        if all(value.kind != "label" for value in values):
            nodes = [self.translate_number(left), self.translate_number(right)]
        elif operator in (exp.EQ, exp.NEQ):
            nodes = [value.node for value in values]
        else:
            raise UnsupportedExpressionError("the order of labels; use .isin([...])")
        return self._resolve_unknown(sql.make_binary(operator, *nodes), operator is exp.NEQ)

    def _resolve_unknown(self, condition: Node, default: bool = False) -> SqlValue:
        """NumPy's comparison with a missing value is false, or true for `!=`, where SQL's is unknown."""
        if not self.info.nullable_columns:
            return SqlValue(condition, "condition")
        decisive = sql.make_negation(condition) if default else condition
        flag = sql.make_case([(decisive, sql.make_literal(int(not default)))], sql.make_literal(int(default)))
        return SqlValue(sql.make_membership(flag, [1]), "condition")

    def _translate_transform(self, call: ast.Call, weights: Array) -> Node:
        name = get_callee_name(call)
        if name not in TRANSFORM_TRANSLATORS:
            raise UnsupportedExpressionError(f"{name}(...)")
        state = {str(keyword.arg): evaluate_constant(keyword.value) for keyword in call.keywords}
        return TRANSFORM_TRANSLATORS[name](self._translate_node(call.args[0]).to_number(), state, weights)

    def _translate_call(self, call: ast.Call) -> SqlValue:
        name, arguments = get_callee_name(call), list(call.args)
        if get_transform(call) is not None:
            return SqlValue(self._translate_transform(call, np.ones(1)), "number")
        if (table := build_bin_table(ast.unparse(call))) is not None:
            return _translate_cut(self._translate_node(call.args[0]), table)
        if isinstance(call.func, ast.Attribute) and has_columns(call.func.value):
            arguments.insert(0, call.func.value)  # a method is a function of its object
        elif not name or not ast.unparse(call.func).startswith((name, "np.", "pd.")):
            raise UnsupportedExpressionError("a user-defined function")
        if name == "clip":
            return self._translate_clip(arguments, call.keywords)
        if not call.keywords and (value := self._translate_function(name, arguments, call.func)) is not None:
            return value
        raise UnsupportedExpressionError(f"this call of {name}(...)")

    def _translate_clip(self, arguments: list[ast.expr], keywords: list[ast.keyword]) -> SqlValue:
        nodes = dict(enumerate(arguments[1:])) | {
            _CLIP_KEYWORDS.get(str(item.arg), -1): item.value for item in keywords
        }
        if nodes.keys() - {0, 1}:
            raise UnsupportedExpressionError("this call of clip(...)")
        lower, upper = (
            None
            if (node := nodes.get(index)) is None or ast.unparse(node) in ("None", "np.inf", "-np.inf")
            else self.translate_number(node)
            for index in range(2)
        )
        return SqlValue(sql.make_clip(self.translate_number(arguments[0]), lower, upper), "number")

    def _translate_function(
        self, name: str, arguments: list[ast.expr], function: ast.expr
    ) -> SqlValue | None:
        match name, arguments:
            case "I", [x]:
                return self._translate_node(x)
            case _, [x] if name in _UNARY_FUNCTIONS:
                return SqlValue(_UNARY_FUNCTIONS[name](self.translate_number(x)), "number")
            case "isna" | "isnull" | "isnan" | "notna" | "notnull", [x]:
                is_missing = self._translate_node(x).build_missing_test()
                return SqlValue(
                    is_missing if name.startswith("is") else sql.make_negation(is_missing), "condition"
                )
            case "minimum" | "maximum", [x, y]:
                first, second = self.translate_number(x), self.translate_number(y)
                operators = (exp.LTE, exp.GT) if name == "minimum" else (exp.GT, exp.LTE)
                conditions = [sql.make_binary(operator, first, second) for operator in operators]
                return SqlValue(sql.make_case(zip(conditions, (first, second), strict=True)), "number")
            case "where", [condition, x, y] if ast.unparse(function) == "np.where":
                (first, second), kind = unify_values([self._translate_node(x), self._translate_node(y)])
                return SqlValue(sql.make_case([(self.translate_condition(condition), first)], second), kind)
            case "fillna", [x, y]:
                (first, second), kind = unify_values([self._translate_node(x), self._translate_node(y)])
                return SqlValue(exp.Coalesce(this=first, expressions=[second]), kind)
            case "isin", [x, choices]:
                levels = list(map(to_level_key, evaluate_constant(choices)))
                return self._resolve_unknown(self._translate_node(x).build_level_test(levels))
            case "between", [x, lower, upper]:
                tests = [
                    self._translate_comparison(exp.GTE, x, lower),
                    self._translate_comparison(exp.LTE, x, upper),
                ]
                return SqlValue(sql.chain_operands(exp.And, [test.node for test in tests]), "condition")
            case "map", [x, ast.Dict() as mapping]:
                value, results = self._translate_node(x), evaluate_constant(mapping)
                nodes, kind = unify_values(list(map(make_constant, results.values())))
                return SqlValue(
                    sql.make_case(
                        zip((value.build_level_test([key]) for key in results), nodes, strict=True)
                    ),
                    kind,
                )
            case "to_numeric", [x]:
                value = self._translate_node(x)
                return SqlValue(
                    sql.make_double(value.node) if value.kind == "label" else value.to_number(), "number"
                )
            case "astype", [x, ast.Name("int" | "float" as dtype)]:
                value = self._translate_node(x)
                if value.kind == "condition" or (value.kind == "number" and dtype == "float"):
                    return SqlValue(value.to_number(), "number")
        return None


def evaluate_constant(node: ast.expr) -> Any:
    code = ast.unparse(node)
    if has_columns(node) or analyze_expression(code).functions:
        raise UnsupportedExpressionError("an argument that is not a constant")
    return evaluate_expression(code, {}, {}, code)


def _translate_cut(value: SqlValue, table: BinTable) -> SqlValue:
    """Test the regions of the real line in order, merging the adjacent ones that have the same result."""
    results, x = table.results.to_levels(), value.to_number()
    codes, branches = results.values.tolist(), []
    constants = [make_constant(to_level_key(level)) for level in results.levels]
    for region, code in enumerate(codes[:-1]):
        edge = table.edges[region // 2]
        if code != codes[region + 1] and np.isfinite(edge):
            condition = sql.make_binary(exp.LTE if region % 2 else exp.LT, x, sql.make_number(edge))
            branches.append((condition, exp.Null() if code < 0 else constants[code].node.copy()))
    last_code = codes[2 * int(table.edges.searchsorted(np.inf))]
    if last_code >= 0:
        branches.append((sql.make_negation(sql.make_null_test(x)), constants[last_code].node.copy()))
    return SqlValue(sql.make_case(branches), constants[0].kind)
