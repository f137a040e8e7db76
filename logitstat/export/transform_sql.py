"""The SQL of each stateful transform, as a weighted sum of its columns."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from sqlglot import exp

from logitstat.export.sql_nodes import (
    Node,
    make_binary,
    make_case,
    make_clip,
    make_number,
    make_product,
    make_sum,
)
from logitstat.formula.splines import CUBIC_DEGREE
from logitstat.formula.transforms import TRANSFORMS
from logitstat.utils.typing import Array

type State = Mapping[str, Any]


def _translate_standardization(x: Node, state: State, weights: Array) -> Node:
    return make_product(
        weights[0] / state.get("sd", 1.0), make_binary(exp.Sub, x, make_number(state["mean"]))
    )


def _translate_imputation(x: Node, state: State, weights: Array) -> Node:
    return make_product(weights[0], exp.Coalesce(this=x.copy(), expressions=[make_number(state["median"])]))


def _translate_clipping(x: Node, state: State, weights: Array) -> Node:
    return make_product(
        weights[0], make_clip(x, make_number(state["lower_bound"]), make_number(state["upper_bound"]))
    )


def _translate_polynomial(x: Node, state: State, weights: Array) -> Node:
    if not state.get("alpha"):
        return _make_horner(x, np.append(0.0, weights))
    center, sd = state["alpha"][0], np.sqrt(state["norms"][1] / state["norms"][0])
    return _interpolate_piece(
        partial(TRANSFORMS["poly"], **state), weights, x, center - sd, center + sd, state["degree"]
    )


def _translate_spline(name: str, x: Node, state: State, weights: Array) -> Node:
    """Return one polynomial for each interval. A natural spline is linear beyond its outer knots."""
    bounds = [state[key] for key in ("lower_bound", "upper_bound") if key in state]
    knots, degree = sorted({*state["knots"], *bounds}), state.get("degree", CUBIC_DEGREE)
    pieces = [(lower, upper, degree) for lower, upper in pairwise(knots)]
    if "degree" not in state:  # only a B-spline has a degree, and its end polynomials continue
        span = knots[-1] - knots[0]
        pieces = [(knots[0] - span, knots[0], 1), *pieces, (knots[-1], knots[-1] + span, 1)]
    polynomials = [
        _interpolate_piece(partial(TRANSFORMS[name], **state), weights, x, *piece) for piece in pieces
    ]
    conditions = [make_binary(exp.LT, x, make_number(upper)) for _, upper, _ in pieces[:-1]]
    return make_case(zip(conditions, polynomials[:-1], strict=True), polynomials[-1])


def _interpolate_piece(
    compute_basis: Callable[[Array], Array], weights: Array, x: Node, lower: float, upper: float, degree: int
) -> Node:
    """Recover a polynomial from its values at Chebyshev nodes, so that no basis has a second definition."""
    center, radius = (lower + upper) / 2, (upper - lower) / 2
    points = center + radius * np.polynomial.chebyshev.chebpts1(degree + 1)
    values = np.reshape(compute_basis(points), (len(points), -1)) @ weights
    coefficients = np.linalg.solve(np.vander((points - center) / radius, increasing=True), values)
    return _make_horner(
        make_binary(exp.Sub, x, make_number(center)), coefficients / radius ** np.arange(degree + 1)
    )


def _make_horner(x: Node, coefficients: Array) -> Node:
    result = make_number(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = make_sum([make_number(coefficient), make_binary(exp.Mul, x, result)])
    return result


TRANSFORM_TRANSLATORS: frozendict[str, Callable[[Node, State, Array], Node]] = frozendict(
    dict.fromkeys(("center", "standardize", "scale"), _translate_standardization)
    | {name: partial(_translate_spline, name) for name in ("bs", "ns", "rcs", "cr")},
    poly=_translate_polynomial,
    impute_median=_translate_imputation,
    clip_quantiles=_translate_clipping,
)
