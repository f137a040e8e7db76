"""Design columns that belong to a spline or polynomial basis, and so have no effect of their own."""

import ast
import re

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.formula.bases import get_basis_kind
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor
from logitstat.formula.functions import get_callee_name, parse_code
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array


def find_basis_columns(design: Design) -> Array:
    """Return a mask, `(column_count,)`, of the columns of terms that contain a basis factor."""
    basis_names = {factor.name for factor in _find_basis_factors(design)}
    mask = np.zeros(len(design.names), dtype=bool)
    for term in design.predictors:
        mask[term.start : term.stop] = not basis_names.isdisjoint(term.factors)
    return mask


def build_basis_note(estimate: Estimate) -> str:
    """Return the note that explains the omitted effects, or "" if the model has no basis."""
    names = dict.fromkeys(
        name for factor in _find_basis_factors(estimate.design) for name in factor.info.columns
    )
    if not names:
        return ""
    return (
        f"The spline or polynomial columns of {format_list(names, quote=False)} cannot be interpreted "
        "individually. To compare two values, use contrast() or plot.effect()."
    )


def _find_basis_factors(design: Design) -> list[Factor]:
    """Return basis transforms, polynomial contrasts, and the factors of polynomials such as `x + I(x**2)`."""
    basis_factors = [
        factor
        for factor in design.factors.values()
        if get_basis_kind(factor) or _has_polynomial_contrast(design, factor)
    ]
    for factors in design.variables.values():
        numeric_factors = [
            factor
            for factor in factors
            if len(factor.info.columns) == 1 and design.codings[factor.name].levels is None
        ]
        if len(numeric_factors) > 1 and any(map(_has_power, numeric_factors)):
            basis_factors += numeric_factors
    return basis_factors


def _has_polynomial_contrast(design: Design, factor: Factor) -> bool:
    return design.codings[factor.name].matrices is not None and bool(re.search(r"\bPoly\b", factor.name))


def _has_power(factor: Factor) -> bool:
    for node in () if factor.info.is_bare_column else ast.walk(parse_code(factor.code)):
        match node:
            case ast.BinOp(op=ast.Pow()):
                return True
            case ast.BinOp(left, ast.Mult(), right) if ast.compare(left, right):
                return True
            case ast.Call() if get_callee_name(node) in ("square", "power", "pow"):
                return True
    return False
