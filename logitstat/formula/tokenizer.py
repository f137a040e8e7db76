"""Split a formula into tokens, recognizing column names that are not Python identifiers."""

import ast
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from logitstat.errors import FormulaError
from logitstat.frames.checks import quote_name

MAX_FORMULA_LENGTH = 200_000  # characters
MAX_NESTING_DEPTH = 30  # of brackets; keeps the parser and patsy within the recursion limit
MAX_DOTTED_NAME_LENGTH = 1000  # characters searched for a column prefix, which takes quadratic time

OPENING_BRACKETS = ("(", "[", "{")
CLOSING_BRACKETS = (")", "]", "}")

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_TOKEN_PATTERN = re.compile(
    rf"""(?P<space>\s+)|(?P<quoted>`[^`]*`|Q\(\s*{_STRING}\s*\))|(?P<string>[rRuUbB]?{_STRING})
    |(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<name>(?:[A-Za-z_]|[^\x00-\x7f\s])(?:[\w.]|[^\x00-\x7f\s])*)|(?P<symbol>\*\*|//|<<|>>|[=!<>]=|.)""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORD_OPERATORS = frozenset({"and", "or", "in", "is", "if", "else", "for"})


class Token(NamedTuple):
    """`kind` is "column", "name", "string", "number", "symbol" or "end". A column's `text` is unquoted."""

    kind: str
    text: str
    start: int
    stop: int

    def is_symbol(self, *symbols: str) -> bool:
        return self.kind == "symbol" and self.text in symbols


def tokenize_formula(formula: str, column_names: frozenset[str]) -> list[Token]:
    """Return the tokens, followed by an "end" token."""
    if len(formula) > MAX_FORMULA_LENGTH:
        raise FormulaError(
            f"The formula is longer than the limit of {MAX_FORMULA_LENGTH:,} characters. Use y ~ . instead."
        )
    raw_tokens = [
        Token(str(match.lastgroup), match[0], *match.span())
        for match in _TOKEN_PATTERN.finditer(formula)
        if match.lastgroup != "space"
    ]
    end = Token("end", "", len(formula), len(formula) + 1)
    tokens: list[Token] = []
    depth = 0
    for token, following in pairwise([*raw_tokens, end]):
        depth += token.is_symbol(*OPENING_BRACKETS) - token.is_symbol(*CLOSING_BRACKETS)
        if depth > MAX_NESTING_DEPTH:
            raise FormulaError(f"The formula nests brackets deeper than the limit of {MAX_NESTING_DEPTH}.")
        preceding = tokens[-1] if tokens else Token("symbol", "~", 0, 0)
        if token.kind == "quoted":
            tokens.append(token._replace(kind="column", text=_unquote_name(token.text)))
        elif token.kind == "name" and (
            name := _find_column_prefix(token.text, preceding, following, column_names)
        ):
            split = token.start + len(name)
            tokens.append(Token("column", name, token.start, split))
            if split < token.stop:
                tokens.append(Token("name", token.text.removeprefix(name), split, token.stop))
        else:
            tokens.append(token)
    return [*tokens, end]


def validate_quoting(formula: str, tokens: Sequence[Token], column_names: Sequence[str]) -> None:
    """Raise if the formula contains, without backticks, one of `column_names` that requires them."""
    starts = {token.start for token in tokens if formula[token.start : token.start + 1] not in "`'\""}
    stops = {token.stop for token in tokens}
    for name in column_names:
        if quote_name(name) == name or not any(map(str.isalpha, name)):
            continue
        start = -1
        while (start := formula.find(name, start + 1)) >= 0:
            if start in starts and start + len(name) in stops:
                raise FormulaError(f"The column name {name!r} requires backticks: write {quote_name(name)}.")


def _unquote_name(text: str) -> str:
    try:
        return text[1:-1] if text[0] == "`" else ast.literal_eval(text[2:-1].strip())
    except (SyntaxError, ValueError) as error:
        raise FormulaError(f"The name in {text} cannot be parsed. Put it between backticks.") from error


def _find_column_prefix(text: str, preceding: Token, following: Token, column_names: frozenset[str]) -> str:
    """Return the longest prefix of a dotted name that is a column, or "".

    An attribute, a keyword argument, an operator and a called function are never columns.
    """
    follows_value = preceding.kind != "symbol" or preceding.is_symbol(")", "]")
    if preceding.is_symbol(".") or following.text == "=" or (follows_value and text in _KEYWORD_OPERATORS):
        return ""
    if text in column_names and following.text != "(":
        return text
    prefixes = [text[: match.start()] for match in re.finditer(r"\.", text[:MAX_DOTTED_NAME_LENGTH])]
    return next(
        (name for name in reversed(prefixes) if name in column_names and name not in ("np", "pd")), ""
    )
