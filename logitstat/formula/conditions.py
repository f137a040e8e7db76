"""Row conditions such as `subpopulation=`, with the operators of `DataFrame.query` and SQL's NULL logic."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from logitstat.errors import DataError, FormulaError
from logitstat.formula.binding import Binder
from logitstat.formula.expressions import Factor, evaluate_factor
from logitstat.formula.functions import get_reference_name, parse_code
from logitstat.formula.parser import Atom, parse_expression
from logitstat.formula.tokenizer import CLOSING_BRACKETS, OPENING_BRACKETS, tokenize_formula
from logitstat.frames.checks import validate_compared_spelling
from logitstat.frames.columns import Column, to_level_key
from logitstat.frames.frame import Frame
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_choice

# Between false (0) and true (1), so that "and" is a minimum and "or" a maximum (Kleene logic).
UNKNOWN = 0.5

_OPERATOR_KEYWORDS = frozendict({"&": "and", "|": "or", "~": "not"})


@dataclass(frozen=True)
class Condition:
    """A logical operator, applied to other conditions or to factors that are true or false."""

    operator: Literal["and", "or", "not"]
    operands: tuple[Condition | Factor, ...]

    def list_factors(self) -> list[Factor]:
        groups = ([item] if isinstance(item, Factor) else item.list_factors() for item in self.operands)
        return [factor for group in groups for factor in group]

    def evaluate_rows(self, frame: Frame, functions: Mapping[str, Any]) -> Array:
        """Return 0, 1 or `UNKNOWN` for each row."""
        values = [
            to_truth_values(evaluate_factor(item, frame, functions), item.text)
            if isinstance(item, Factor)
            else item.evaluate_rows(frame, functions)
            for item in self.operands
        ]
        if self.operator == "not":
            return 1 - values[0]
        return reduce(np.minimum if self.operator == "and" else np.maximum, values)


def bind_condition(text: str, binder: Binder) -> Condition:
    """`text` is a column name or an expression. `&`, `|` and `~` have the precedence of and, or and not."""
    source = f"Q({text!r})" if text in binder.names else _replace_operators(text, binder.names)

    def convert_node(node: ast.expr) -> Condition | Factor:
        match node:
            case ast.BoolOp(operator, values):
                return Condition("and" if isinstance(operator, ast.And) else "or", convert_nodes(*values))
            case ast.UnaryOp(ast.Not(), operand):
                return Condition("not", convert_nodes(operand))
            case ast.Compare(left, [ast.NotIn()], right) | ast.Compare(
                left, [ast.NotEq()], [ast.List()] as right
            ):
                return Condition("not", convert_nodes(ast.Compare(left, [ast.In()], right)))
            case ast.Compare(left, [ast.In()], right) | ast.Compare(left, [ast.Eq()], [ast.List()] as right):
                return convert_node(ast.Call(ast.Attribute(left, "isin"), right))
            case ast.Compare(left, [_, _, *_] as operators, right):
                links = zip(pairwise([left, *right]), operators, strict=True)
                return Condition("and", convert_nodes(*(ast.Compare(a, [op], [b]) for (a, b), op in links)))
        return binder.bind_atom(Atom(text, ast.unparse(node), text))

    def convert_nodes(*nodes: ast.expr) -> tuple[Condition | Factor, ...]:
        return tuple(map(convert_node, nodes))

    try:
        code = parse_expression(source, binder.names).code
    except FormulaError:
        raise FormulaError(
            f"The condition {text!r:.200} cannot be parsed. Write it as in \"age >= 60 and sex == 'F'\", "
            "with Python variables named without @, and an unusual column name between backticks."
        ) from None
    return Condition("and", convert_nodes(parse_code(code)))


def validate_compared_values(condition: Condition, get_column: Callable[[str, object], Column]) -> None:
    """Reject a test of equality that no row can satisfy because of a misspelled level or a wrong type.

    It would otherwise select no row, or with `!=` every row. `get_column(name, value)` returns the column,
    or at least its distinct values.
    """
    literals = {literal for factor in condition.list_factors() for literal in factor.info.string_literals}
    validated_names: set[str] = set()
    for factor in condition.list_factors():
        for name, value in _find_compared_values(factor.code):
            column = get_column(name, value)
            if column.kind in ("number", "bool") and isinstance(value, str):
                raise DataError(
                    f"The condition {factor.text!r} compares {name} with the text {value!r}, but {name} "
                    f"is not text: it has {format_list(column.list_distinct_values(), 4)}. Remove the quotes."
                )
            if column.kind in ("text", "category"):
                levels = list(map(to_level_key, column.levels))
                if isinstance(value, str) or all(isinstance(level, str) for level in levels):
                    validate_choice(f"value of {name} in the condition {factor.text!r}", value, levels)
            if column.kind == "text" and name not in validated_names:
                validated_names.add(name)
                validate_compared_spelling(name, column.levels, literals)


def _find_compared_values(code: str) -> Iterator[tuple[str, object]]:
    """Yield the column and the literal of each `==`, `!=` and `isin`."""
    for node in ast.walk(parse_code(code)):
        match node:
            case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
                pairs = [(left, right), (right, left)]
            case ast.Call(ast.Attribute(left, "isin"), [ast.List(items) | ast.Tuple(items) | ast.Set(items)]):
                pairs = [(left, item) for item in items]
            case _:
                continue
        for operand, literal in pairs:
            name = get_reference_name(operand, "Q")
            if name is not None and isinstance(literal, ast.Constant) and literal.value not in (None, ""):
                yield name, literal.value


def to_truth_values(column: Column, name: str) -> Array:
    """Return 0, 1 or `UNKNOWN` for each row of a Boolean or 0/1 column."""
    numbers = column.to_numbers()
    if numbers is None or numbers.values.ndim > 1 or not np.isin(np.nan_to_num(numbers.values), (0, 1)).all():
        raise DataError(
            f"{name} must be true or false (or 1 or 0) in each row, but has "
            f"{format_list(column.list_distinct_values(), 4)}. Write a comparison, such as 'age >= 60'."
        )
    return np.nan_to_num(numbers.values.astype(float), nan=UNKNOWN)


def _replace_operators(text: str, column_names: tuple[str, ...]) -> str:
    """Replace `&`, `|` and `~` with keywords, except within the arguments of a call or a subscript."""
    pieces: list[str] = []
    is_call_stack: list[bool] = []
    start, follows_value = 0, False
    for token in tokenize_formula(text, frozenset(column_names)):
        if token.is_symbol(*OPENING_BRACKETS):
            is_call_stack.append(follows_value)
        elif token.is_symbol(*CLOSING_BRACKETS):
            del is_call_stack[-1:]
        elif token.is_symbol(*_OPERATOR_KEYWORDS) and not any(is_call_stack):
            pieces += [text[start : token.start], f" {_OPERATOR_KEYWORDS[token.text]} "]
            start = token.stop
        follows_value = token.kind in ("name", "column") and token.text not in _OPERATOR_KEYWORDS.values()
    return "".join([*pieces, text[start:]])
