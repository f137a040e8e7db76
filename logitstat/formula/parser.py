"""Parse a formula into its outcome and terms.

The parser finds the factors, so that they can contain any column name. patsy then expands the term algebra
on placeholders, which are grouped so that its recursion stays shallow.
"""

import ast
import math
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby
from tokenize import TokenError
from typing import NamedTuple

from patsy import EvalFactor, ModelDesc, PatsyError

from logitstat.errors import FormulaError
from logitstat.formula.random_syntax import RandomTermTokens, split_random_terms
from logitstat.formula.tokenizer import (
    CLOSING_BRACKETS,
    OPENING_BRACKETS,
    Token,
    tokenize_formula,
    validate_quoting,
)
from logitstat.frames.checks import diagnose_file_parsing, quote_name

MAX_COEFFICIENTS = 5_000
MAX_TERM_BOUND = 2 * MAX_COEFFICIENTS  # higher, because the bound counts duplicate terms
MAX_UNDERLINE_LENGTH = 60  # characters that an error message underlines
CONTEXT_LENGTH = 40  # characters that it shows on each side

_FACTOR_TERMINATORS = ("~", "+", "-", "*", "/", ":", "**", "^", ")")
_FORBIDDEN_SYMBOLS = frozenset("#;\\'\"")  # comments, statements, continuations and unclosed strings
_COLUMN_PLACEHOLDER = re.compile(r"_logitstat_(\d+)_")


class Atom(NamedTuple):
    """A factor: its display `name`, its `code` with columns as Q('name'), and its original `text`."""

    name: str
    code: str
    text: str


class ParsedRandomTerm(NamedTuple):
    """The effects of one grouping, which is the interaction of `group`. The intercept is the empty term."""

    terms: tuple[tuple[Atom, ...], ...]
    group: tuple[Atom, ...]
    is_correlated: bool


class ParsedFormula(NamedTuple):
    """`removed` are the atoms in no term, as in `. - id`. `dot_columns` enter only through the dot."""

    outcome: Atom
    terms: tuple[tuple[Atom, ...], ...]
    has_intercept: bool
    removed: tuple[Atom, ...] = ()
    dot_columns: frozenset[str] = frozenset()
    random_terms: tuple[ParsedRandomTerm, ...] = ()


class _Subformula(NamedTuple):
    """Text for patsy, with an upper bound on its number of terms."""

    text: str
    term_bound: int
    has_intercept_literal: bool = False


def make_column_atom(name: str) -> Atom:
    return Atom(name, f"Q({name!r})", quote_name(name))


@lru_cache(maxsize=64)
def parse_formula(
    formula: str, names: tuple[str, ...], excluded_from_dot: frozenset[str] = frozenset()
) -> ParsedFormula:
    """Parse `outcome ~ terms`, for data with the column `names`."""
    parser = _Parser(formula, names)
    try:
        return parser.parse_formula(excluded_from_dot)
    except RecursionError:
        raise FormulaError(
            "The formula chains too many operations. Compute part of it as a column."
        ) from None
    except (PatsyError, FormulaError) as error:
        validate_quoting(formula, parser.tokens, names)
        message = (
            f"The formula cannot be parsed: {error.message}." if isinstance(error, PatsyError) else str(error)
        )
        raise FormulaError(message) from None


def parse_expression(text: str, names: tuple[str, ...]) -> Atom:
    """Parse a Python expression on the columns, such as an offset."""
    parser = _Parser(text, names)
    return parser.build_atom(parser.tokens[:-1])


class _Parser:
    """A recursive-descent parser with patsy's operator precedence."""

    def __init__(self, formula: str, names: tuple[str, ...]) -> None:
        self.formula, self.names = formula, names
        self.tokens = tokenize_formula(formula, frozenset(names))
        self.position = 0
        self.dot_names: list[str] = []
        self.explicit_names: set[str] = set()
        self.placeholders: dict[str, tuple[str, Atom]] = {}  # by the atom's name

    @property
    def current_token(self) -> Token:
        return self.tokens[self.position]

    def accept_symbol(self, *symbols: str) -> str:
        """Consume and return the current token if it is one of `symbols`; otherwise return ""."""
        if not self.current_token.is_symbol(*symbols):
            return ""
        self.position += 1
        return self.tokens[self.position - 1].text

    def parse_formula(self, excluded_from_dot: frozenset[str]) -> ParsedFormula:
        # An unquoted name with a hyphen would parse without error, as a subtraction.
        validate_quoting(self.formula, self.tokens, [name for name in self.names if "-" in name])
        if self.current_token.is_symbol("~") or not any(token.is_symbol("~") for token in self.tokens):
            raise FormulaError(f"A formula has the form 'outcome ~ x + z', but got {self.formula[:80]!r}.")
        outcome_tokens = self.consume_factor()
        if not self.accept_symbol("~"):
            raise self.build_error(
                "Put one outcome on the left side. For events out of a total, use trials=."
            )
        outcome = self.build_atom(outcome_tokens)
        fixed_tokens, random_tokens = split_random_terms(self.tokens[self.position :])
        random_terms = tuple(term for tokens in random_tokens for term in self.parse_random_term(tokens))
        self.placeholders.clear()
        group_tokens = (token for tokens in random_tokens for token in tokens.groups)
        excluded = excluded_from_dot | {
            token.text for token in (*outcome_tokens, *group_tokens) if token.kind == "column"
        }
        self.dot_names = [name for name in self.names if name not in excluded]
        all_terms = self.parse_terms(fixed_tokens)
        terms = tuple(filter(None, all_terms))
        used_atoms = {atom for term in terms for atom in term}
        removed = tuple(atom for _, atom in self.placeholders.values() if atom not in used_atoms)
        dot_columns = {atom.name for atom in used_atoms}.intersection(self.dot_names) - self.explicit_names
        return ParsedFormula(outcome, terms, () in all_terms, removed, frozenset(dot_columns), random_terms)

    def parse_terms(self, tokens: list[Token]) -> tuple[tuple[Atom, ...], ...]:
        """Expand a sum, whose `tokens` end with an "end" token. The intercept is the empty term."""
        formula_tokens, self.tokens, self.position = self.tokens, tokens, 0
        try:
            text = self.parse_sum().text
            if self.current_token.kind != "end":
                raise self.build_error("The formula cannot be parsed from this position.")
        finally:
            self.tokens = formula_tokens
        atoms = dict(self.placeholders.values())
        patsy_terms = ModelDesc.from_formula(text).rhs_termlist
        return tuple(tuple(atoms[factor.code] for factor in term.factors) for term in patsy_terms)

    def parse_random_term(self, tokens: RandomTermTokens) -> list[ParsedRandomTerm]:
        """Return one term for each grouping: `a/b` stands for `a` and `a:b`."""
        terms, groups = (
            self.parse_terms([*part, self.tokens[-1]]) if part else ()
            for part in (tokens.effects, tokens.groups)
        )
        if not terms or not any(groups):
            raise self.build_error(
                "A random term requires effects before the bar and a grouping column after it, "
                "as in (1 | g).",
                [*tokens.effects, *tokens.groups],
            )
        return [ParsedRandomTerm(terms, group, tokens.is_correlated) for group in groups if group]

    def parse_sum(self) -> _Subformula:
        start = self.position
        operands = [(self.accept_symbol("+", "-") or "+", self.parse_product())]
        while sign := self.accept_symbol("+", "-"):
            operands.append((sign, self.parse_product()))
        text = ""
        # Inside parentheses, 0 and 1 do not affect the intercept, so they are not grouped.
        for (sign, has_literal), run in groupby(
            operands, lambda pair: (pair[0], pair[1].has_intercept_literal)
        ):
            texts = [operand.text for _, operand in run]
            text += "".join(f" {sign} {part}" for part in (texts if has_literal else [_join_balanced(texts)]))
        term_bound = sum(operand.term_bound for sign, operand in operands if sign == "+")
        self.validate_term_bound(term_bound, start)
        has_literal = any(operand.has_intercept_literal for _, operand in operands)
        return _Subformula(text.removeprefix(" + "), term_bound, has_literal)

    def parse_product(self) -> _Subformula:
        return self.parse_binary(("*", "/"), self.parse_interaction)

    def parse_interaction(self) -> _Subformula:
        return self.parse_binary((":",), self.parse_power)

    def parse_binary(
        self, operators: tuple[str, ...], parse_operand: Callable[[], _Subformula]
    ) -> _Subformula:
        start = self.position
        left = parse_operand()
        while operator := self.accept_symbol(*operators):
            right = parse_operand()
            if left.text == right.text and left.term_bound == 1:
                raise self.build_power_error(start, "2")
            pair_count, main_count = left.term_bound * right.term_bound, left.term_bound + right.term_bound
            term_bound = {":": pair_count, "/": main_count, "*": pair_count + main_count}[operator]
            self.validate_term_bound(term_bound, start)
            has_literal = left.has_intercept_literal or right.has_intercept_literal
            left = _Subformula(f"{left.text}{operator}{right.text}", term_bound, has_literal)
        return left

    def parse_power(self) -> _Subformula:
        start = self.position
        base = self.parse_primary()
        if not self.accept_symbol("**", "^"):
            return base
        exponent = self.current_token
        self.position += exponent.kind != "end"
        if base.term_bound == 1:
            raise self.build_power_error(start, exponent.text)
        if not re.fullmatch("[1-9][0-9]?", exponent.text):
            raise self.build_error(
                "After a sum, ** takes the highest interaction order, such as 2.", [exponent]
            )
        term_bound = sum(math.comb(base.term_bound, order + 1) for order in range(int(exponent.text)))
        self.validate_term_bound(term_bound, start)
        return base._replace(text=f"{base.text}**{exponent.text}", term_bound=term_bound)

    def parse_primary(self) -> _Subformula:
        if self.accept_symbol("("):
            inner = self.parse_sum()
            if not self.accept_symbol(")"):
                raise self.build_error("A closing bracket is missing.")
            return inner._replace(text=f"({inner.text})")
        if self.accept_symbol("."):
            if not self.dot_names:
                cause = diagnose_file_parsing(self.names, "") or "The data has no other columns."
                raise FormulaError(f"'.' matches no columns. {cause}")
            placeholders = [self.register_atom(make_column_atom(name)) for name in self.dot_names]
            return _Subformula(_join_balanced(placeholders), len(placeholders))
        if self.accept_symbol("-"):
            return _Subformula(f"-{self.parse_primary().text}", 0, True)
        tokens = self.consume_factor()
        if len(tokens) == 1 and tokens[0].kind == "number":
            if tokens[0].text not in ("0", "1"):
                advice = "Write arithmetic inside I(...), and a numeric column name between backticks."
                raise self.build_error(f"The only numbers allowed as terms are 0 and 1. {advice}", tokens)
            return _Subformula(tokens[0].text, 1, True)
        atom = self.build_atom(tokens)
        self.explicit_names.add(atom.name)
        return _Subformula(self.register_atom(atom), 1)

    def consume_factor(self) -> list[Token]:
        """Consume the tokens up to the next formula operator outside brackets."""
        start, depth = self.position, 0
        while (token := self.current_token).kind != "end" and (
            depth or not token.is_symbol(*_FACTOR_TERMINATORS)
        ):
            depth += token.is_symbol(*OPENING_BRACKETS) - token.is_symbol(*CLOSING_BRACKETS)
            self.position += 1
        return self.tokens[start : self.position]

    def register_atom(self, atom: Atom) -> str:
        """Return the placeholder that represents `atom` in the text for patsy."""
        placeholder, existing = self.placeholders.setdefault(atom.name, (f"f{len(self.placeholders)}", atom))
        if existing.code != atom.code:
            raise FormulaError(
                f"{existing.text} and {atom.text} would have the same name. Rename the column."
            )
        return placeholder

    def build_atom(self, tokens: list[Token]) -> Atom:
        if not tokens:
            raise self.build_error("A column or an expression is missing at this position.")
        if len(tokens) == 1 and tokens[0].kind == "column":
            return make_column_atom(tokens[0].text)
        text = self.formula[tokens[0].start : tokens[-1].stop]
        symbols = {token.text for token in tokens if token.kind == "symbol"}
        if "^" in symbols:
            raise self.build_error(f"In Python, ^ is not a power. Write {text.replace('^', '**')}.", tokens)
        columns = [token.text for token in tokens if token.kind == "column"]
        source = " ".join(
            f"_logitstat_{columns.index(token.text)}_" if token.kind == "column" else token.text
            for token in tokens
        )
        try:
            if symbols & _FORBIDDEN_SYMBOLS or _COLUMN_PLACEHOLDER.search(text):
                raise SyntaxError
            tree = ast.parse(source, mode="eval").body
            normalized = EvalFactor(source).name()
        except SyntaxError, ValueError, TokenError, PatsyError, MemoryError:
            message = f"This is neither a column nor a Python expression. {_get_syntax_advice(text)}"
            raise self.build_error(message, tokens) from None
        if isinstance(getattr(tree, "op", None), ast.BitOr) and self.formula[: tokens[0].start].strip():
            advice = "as in y ~ x + (1 | g). For 'a or b', write I(a | b)."
            raise self.build_error(f"A random term is added in its own parentheses, {advice}", tokens)
        name = _COLUMN_PLACEHOLDER.sub(lambda match: columns[int(match[1])], normalized)
        code = _COLUMN_PLACEHOLDER.sub(lambda match: f"Q({columns[int(match[1])]!r})", normalized)
        return Atom(name, code, text)

    def validate_term_bound(self, term_bound: int, start: int) -> None:
        if term_bound > MAX_TERM_BOUND:
            raise self.build_error(
                f"This has {term_bound:,} terms, above the limit of {MAX_COEFFICIENTS:,} coefficients.",
                self.tokens[start : self.position],
            )

    def build_power_error(self, start: int, exponent: str) -> FormulaError:
        base = self.formula[self.tokens[start].start : self.tokens[self.position - 2].start].rstrip("*^: ")
        return self.build_error(
            f"A power of one term is the term itself. For arithmetic, write I({base}**{exponent}).",
            self.tokens[start : self.position],
        )

    def build_error(self, message: str, tokens: list[Token] | None = None) -> FormulaError:
        """Return an error that underlines `tokens`, by default the current one."""
        tokens = tokens or [self.current_token]
        start = tokens[0].start
        stop = min(tokens[-1].stop, start + MAX_UNDERLINE_LENGTH)
        line_start = max(0, start - CONTEXT_LENGTH)
        line = re.sub(r"\s", " ", self.formula[line_start : stop + CONTEXT_LENGTH])
        return FormulaError(f"{message}\n    {line}\n    {' ' * (start - line_start)}{'^' * (stop - start)}")


def _get_syntax_advice(text: str) -> str:
    if text.startswith("as.factor"):
        return "For a categorical variable, write C(x)."
    if "Boundary.knots" in text:
        return "Set the boundary knots with lower_bound= and upper_bound=."
    return "Join terms with +, and put an unusual column name between backticks."


def _join_balanced(texts: list[str]) -> str:
    """Return the sum of `texts` as a balanced tree, whose depth is logarithmic in their number."""
    half = len(texts) // 2
    return f"({_join_balanced(texts[:half])} + {_join_balanced(texts[half:])})" if half else texts[0]
