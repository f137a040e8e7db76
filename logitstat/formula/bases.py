"""Queries on the spline and polynomial bases of a fitted design."""

import ast

from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor
from logitstat.formula.functions import find_transform_calls, parse_code


def get_basis_kind(factor: Factor) -> str | None:
    """Return "spline" or "polynomial" if the factor's columns are such a basis, and otherwise None."""
    if not factor.info.has_transform:
        return None
    kinds = [transform.basis for _, transform in find_transform_calls(parse_code(factor.code))]
    return next(filter(None, reversed(kinds)), None)


def get_knots(design: Design) -> dict[str, list[float]]:
    """Return the knots of each spline, by factor name, in the form that its `knots=` argument takes.

    These are all knots for `rcs`, and the interior knots for the other splines. A factor with several
    splines, such as a tensor product, has the keys "name (1)", "name (2)" and so on.
    """
    knots_by_name = {}
    for name, factor in design.factors.items():
        knot_lists = [
            ast.literal_eval(keyword.value)
            for call, _ in find_transform_calls(parse_code(factor.code))
            for keyword in call.keywords
            if keyword.arg == "knots"
        ]
        for number, knots in enumerate(knot_lists, 1):
            knots_by_name[name if len(knot_lists) == 1 else f"{name} ({number})"] = knots
    return knots_by_name
