"""Queries on the factors that call `encode_woe`. Such a call is always a whole factor."""

import ast
from functools import lru_cache
from typing import NamedTuple

from logitstat.formula.analysis import EXPRESSION_CACHE_SIZE
from logitstat.formula.functions import parse_code
from logitstat.formula.woe_bins import Bins

WOE_FUNCTION = "encode_woe"


class WoeCall(NamedTuple):
    input_code: str
    bins: Bins


def is_woe_call(code: str) -> bool:
    return code.startswith(f"{WOE_FUNCTION}(")


@lru_cache(maxsize=EXPRESSION_CACHE_SIZE)
def parse_woe_call(code: str) -> WoeCall | None:
    """Return the input and the bins of a fitted call of `encode_woe`, and None for any other expression."""
    if not is_woe_call(code) or not isinstance(call := parse_code(code), ast.Call):
        return None
    state = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    return WoeCall(ast.unparse(call.args[0]), Bins(**state))
