"""The location of lme4's random terms, such as `(1 + time | patient)`, among the tokens of a formula."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from logitstat.formula.tokenizer import CLOSING_BRACKETS, OPENING_BRACKETS, Token


class RandomTermTokens(NamedTuple):
    """The tokens before and after the bar. `||` makes the effects uncorrelated."""

    effects: list[Token]
    groups: list[Token]
    is_correlated: bool


def split_random_terms(tokens: Sequence[Token]) -> tuple[list[Token], list[RandomTermTokens]]:
    """Separate the summands `(... | ...)` from the tokens of a right side, which end with an "end" token."""
    fixed: list[Token] = []
    random_terms, position = [], 0
    for start, bars, stop in _find_barred_brackets(tokens):
        is_added = not start or tokens[start - 1].is_symbol("+")
        is_summand = is_added and (tokens[stop + 1].kind == "end" or tokens[stop + 1].is_symbol("+", "-"))
        if is_summand and bars in ([bars[0]], [bars[0], bars[0] + 1]):
            fixed += tokens[position : max(start - 1, 0)]
            effects, groups = tokens[start + 1 : bars[0]], tokens[bars[-1] + 1 : stop]
            random_terms.append(RandomTermTokens(list(effects), list(groups), len(bars) == 1))
            position = stop + 1
    fixed += tokens[position:]
    if random_terms and len(fixed) == 1:
        fixed.insert(0, fixed[0]._replace(kind="number", text="1"))
    return fixed, random_terms


def _find_barred_brackets(tokens: Sequence[Token]) -> Iterator[tuple[int, list[int], int]]:
    """Yield the indices of each outermost pair of parentheses, and of the bars directly inside it."""
    depth, start, bars = 0, 0, list[int]()
    for index, token in enumerate(tokens):
        if token.is_symbol(*OPENING_BRACKETS):
            start, bars = (start, bars) if depth else (index, [])
            depth += 1
        elif token.is_symbol(*CLOSING_BRACKETS):
            depth -= 1
            if not depth and bars and tokens[start].text + token.text == "()":
                yield start, bars, index
        elif depth == 1 and token.is_symbol("|"):
            bars.append(index)
