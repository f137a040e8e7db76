"""Linear hypotheses on the coefficients, from text such as "a = b, c = 0" or from a matrix."""

import re

import numpy as np
import pandas as pd
from patsy import DesignInfo, PatsyError

from logitstat.errors import FormulaError
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array, Hypothesis
from logitstat.utils.validation import validate_choice


def read_constraints(hypothesis: Hypothesis, names: list[str]) -> tuple[Array, Array]:
    """Return `R`, `(constraint_count, len(names))`, and `q` for the hypothesis `R @ params == q`."""
    if isinstance(hypothesis, pd.Series | pd.DataFrame):
        frame = hypothesis.to_frame().T if isinstance(hypothesis, pd.Series) else hypothesis
        for name in frame.columns:
            validate_choice("coefficient", name, names)
        hypothesis = frame.reindex(columns=names, fill_value=0.0).to_numpy()
    if isinstance(hypothesis, str):
        # In "x = 2", 2 is a number, even if a column has that name.
        names = [f"`{name}`" if re.fullmatch(r"[\d.]+", name) else name for name in names]
        hypothesis = _normalize_names(hypothesis, names)
    try:
        constraint = DesignInfo(names).linear_constraint(hypothesis)
    except (PatsyError, ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise FormulaError(
            f"The hypothesis cannot be parsed: {error}\nWrite it as in 'a = b, c = 0', or as a matrix with "
            f"{len(names)} columns. The coefficients are {format_list(names, 40, quote=False)}."
        ) from None
    if not np.isfinite(constraint.coefs).all() or not np.isfinite(constraint.constants).all():
        raise FormulaError("The hypothesis must contain only finite numbers.")
    return constraint.coefs, constraint.constants[:, 0]


def _normalize_names(text: str, names: list[str]) -> str:
    """Spell coefficients as `names` does: without backticks, and with the spaces of I(x ** 2)."""
    text = re.sub("`([^`]*)`", lambda match: match[0] if match[0] in names else match[1], text)
    for name in names:
        compact_name = name.replace(" ", "")
        if "(" in name and name not in text and compact_name in text.replace(" ", ""):
            text = name.join(re.split(" *".join(map(re.escape, compact_name)), text))
    return text
