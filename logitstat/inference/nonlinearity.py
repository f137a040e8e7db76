"""The test that a numeric variable has a linear effect, for any spline or polynomial basis."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitstat.dataset.new_data import encode_factor
from logitstat.errors import DataError, FormulaError, LogitstatError
from logitstat.estimation.estimate import Fit
from logitstat.formula.analysis import analyze_expression
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor, evaluate_factor
from logitstat.frames.frame import Frame
from logitstat.inference.anova import TestMethod, compute_likelihood_ratio, select_test_fit
from logitstat.inference.coefficients import expand_to_equations
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import Test, compute_wald_statistic, make_test
from logitstat.inference.reparameterization import get_variable_factors, replace_factors
from logitstat.linalg.block import Block
from logitstat.solvers.problem import Solution
from logitstat.sources.memory import MemoryDataset
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.typing import Array

TASK = "test_nonlinearity()"
KNOT_COUNT = 4  # Harrell's default, which gives 2 nonlinear degrees of freedom
RANK_TOLERANCE = 1e-10  # singular value, for columns of unit norm, that is rounding error
ROUNDING_FACTOR = 16  # multiples of a column's own rounding error that count as 0


class LinearityConstraints(NamedTuple):
    """Over the design's `columns`, the coefficients of a linear effect satisfy `nonlinear @ b == 0`.

    `nonlinear` is `(df, len(columns))`, and the rows of `linear` span the other estimable combinations.
    """

    columns: Array
    nonlinear: Array
    linear: Array


def compute_nonlinearity_test(fitted: FittedModel, variable: str, test: TestMethod | None = None) -> Test:
    """Test all nonlinear terms of `variable`, including their interactions, as in `rms::anova`.

    A variable that enters linearly is first expanded to a restricted cubic spline.
    """
    dataset = fitted.require_representative_dataset(TASK)
    is_wald = select_test_fit(fitted, test) is None
    factors = get_variable_factors(dataset.design, variable)
    axis, constraints = _find_linear_axis(dataset, variable, factors)
    if not len(constraints.nonlinear):
        if fitted.estimate.pooling:
            raise DataError(
                f"{variable} enters linearly, and linear imputations would bias the test toward 0. Put "
                f"rcs({variable}, {KNOT_COUNT}) in the formulas of both impute_missing and the model."
            )
        values = _compute_linear_values(dataset, factors, axis)
        fitted = fitted.refit_dataset(TASK, lambda linear: _expand_to_spline(linear, variable, values))
        dataset = fitted.require_dataset(TASK)
        spline_constraints = _build_constraints(dataset.design, dataset.frame, list(values), axis)
        assert spline_constraints is not None  # a natural spline contains its straight line
        constraints = spline_constraints
    estimate = fitted.estimate
    rows = _embed_rows(estimate.design, constraints.columns, constraints.nonlinear)
    weights = expand_to_equations(estimate, rows)
    if is_wald:
        return make_test(estimate, *compute_wald_statistic(estimate, weights))
    fit = fitted.require_fit(TASK)
    return make_test(
        estimate, *compute_likelihood_ratio(fit, weights, lambda: _refit_linear(fit, constraints))
    )


def _find_linear_axis(
    dataset: MemoryDataset, variable: str, factors: Sequence[Factor]
) -> tuple[Array, LinearityConstraints]:
    """Find the scale on which the model contains a straight line: `x`, or `log(x)` for `bs(log(x))`."""
    design, frame = dataset.design, dataset.frame
    for factor in factors:
        if len(factor.info.columns) > 1:
            raise DataError(
                f"test_nonlinearity({variable!r}) cannot isolate {variable} in {factor.name}, which combines "
                "several columns. Pass a column that holds the combination, or use lr_test() on two models."
            )
    for axis in _generate_axes(design, frame, factors):
        constraints = _build_constraints(design, frame, [factor.name for factor in factors], axis)
        if constraints is not None:
            return axis, constraints
    if all(design.codings[factor.name].levels is not None for factor in factors):
        raise DataError(
            f"test_nonlinearity() requires a numeric term, but {variable} enters as a factor. For ordered "
            f"levels, use test_trend({variable!r})."
        )
    raise DataError(
        f"The terms of {variable} do not contain a straight line, so the linear model is not nested in this "
        f"one. Add {variable} as a term."
    )


def _generate_axes(design: Design, frame: Frame, factors: Sequence[Factor]) -> Iterator[Array]:
    """Yield the subexpressions that are one varying numeric column, from the innermost outward."""
    nodes = (node for factor in factors for node in ast.walk(ast.parse(factor.code, mode="eval")))
    codes = dict.fromkeys(ast.unparse(node) for node in nodes if isinstance(node, ast.Call | ast.BinOp))
    for code in sorted((code for code in codes if analyze_expression(code).columns), key=len):
        try:
            column = evaluate_factor(Factor(code, code), frame, design.functions)
        except LogitstatError:  # a part of a valid expression need not be a column
            continue
        values = column.values
        if column.kind == "number" and values.ndim == 1 and 0 < np.ptp(values.astype(float)) < np.inf:
            yield values.astype(float)


def _build_constraints(
    design: Design, frame: Frame, factor_names: Sequence[str], axis: Array
) -> LinearityConstraints | None:
    """Return None if no coefficients give a nonconstant linear function of `axis`, `(row_count,)`.

    The effect is linear exactly when each row's predictor equals the interpolation between its predictors
    at the two extremes of the axis. That condition does not depend on the basis.
    """
    terms = [term for term in design.predictors if set(factor_names).intersection(term.factors)]
    factors = {design.factors[name] for term in terms for name in term.factors}
    values = {
        factor.name: encode_factor(design, factor, evaluate_factor(factor, frame, design.functions))
        for factor in factors
    }

    def build_matrix(row_indices: Array) -> Array:
        replaced = {name: values[name][row_indices] for name in factor_names}
        return design.build_term_block(terms, values | replaced, len(axis), expand=True)[1].to_dense()

    lowest, highest = (build_matrix(np.full(len(axis), index)) for index in (axis.argmin(), axis.argmax()))
    changes = build_matrix(np.arange(len(axis))) - lowest
    deviations = changes - (highest - lowest) * ((axis - axis.min()) / np.ptp(axis))
    columns = np.array([column for term in terms for column in term.columns])
    norms = np.linalg.norm(changes, axis=1)
    scale = np.where(norms > 0, norms, 1.0)
    # Subtraction amplifies the rounding error of a column whose mean is large relative to its spread.
    rounding_errors = design.precision[columns] * (1 + np.linalg.norm(lowest, axis=1) / scale) * (norms > 0)
    tolerance = max(RANK_TOLERANCE, ROUNDING_FACTOR * rounding_errors.max())
    change_factor, deviation_factor = (
        np.linalg.qr(matrix.T / scale, mode="r") for matrix in (changes, deviations)
    )
    _, singular_values, directions = np.linalg.svd(deviation_factor)
    df = int((singular_values > tolerance).sum())
    if df >= np.linalg.matrix_rank(change_factor, tolerance):
        return None
    directions[np.abs(directions) < RANK_TOLERANCE] = 0.0
    # Aliased columns have combinations that are 0 in every row. Their rounding error must not be refitted.
    linear = directions[df:] / scale
    combinations, sizes, _ = np.linalg.svd(linear @ (changes + lowest), full_matrices=False)
    return LinearityConstraints(columns, directions[:df] * scale, combinations.T[sizes > tolerance] @ linear)


def _compute_linear_values(
    dataset: MemoryDataset, factors: Sequence[Factor], axis: Array
) -> dict[str, Array]:
    """Recompute factors that are linear in `axis` from their extremes, without single-precision rounding."""
    extremes = [axis.argmin(), axis.argmax()]
    columns = {
        factor.name: evaluate_factor(factor, dataset.frame, dataset.design.functions) for factor in factors
    }
    return {
        name: np.interp(axis, axis[extremes], column.values[extremes].astype(float))
        for name, column in columns.items()
    }


def _expand_to_spline(dataset: MemoryDataset, variable: str, values: dict[str, Array]) -> MemoryDataset:
    distinct_count = len(np.unique(next(iter(values.values()))))
    if distinct_count < 3:
        raise DataError(
            f"test_nonlinearity() requires at least 3 distinct values, but {variable} has {distinct_count}."
        )
    if distinct_count <= KNOT_COUNT:  # the spline would be saturated, as this polynomial is
        return replace_factors(dataset, values, f"poly({{}}, {distinct_count - 1})")
    try:
        return replace_factors(dataset, values, f"rcs({{}}, {KNOT_COUNT})")
    except FormulaError:  # ties merged the knots, so take quantiles of the distinct values
        return replace_factors(dataset, values, f"cr({{}}, df={KNOT_COUNT - 1})")


def _embed_rows(design: Design, columns: Array, rows: Array) -> Array:
    embedded = np.zeros((len(rows), len(design.names)))
    embedded[:, columns] = rows
    return embedded


def _refit_linear(fit: Fit, constraints: LinearityConstraints) -> Solution:
    """Fit the model with only the combinations of the columns that are linear in the variable."""
    problem = fit.solution.problem
    source = problem.source
    assert isinstance(source, MemorySource)
    linear_columns, unused_columns = np.split(constraints.columns, [len(constraints.linear)])
    values = source.block.multiply_vector(
        _embed_rows(fit.estimate.design, constraints.columns, constraints.linear)
    )
    precision = problem.precision.copy()
    precision[linear_columns] = max(precision[constraints.columns].max(), RANK_TOLERANCE)
    block = source.block.replace_columns(linear_columns, Block((values,)))
    reduced = replace(problem, source=replace(source, block=block), precision=precision)
    return fit.solution.refit_problem(np.delete(np.arange(problem.column_count), unused_columns), reduced)
