"""Rank detection, and a basis of columns in which Cholesky factorization is accurate.

This is Gram-Schmidt orthogonalization, applied only where it is needed. A column that earlier columns nearly
explain is replaced by its residual, computed from the rows. If the residual is rounding error, the column is
aliased. "Design coordinates" are the coefficients of X, and "working coordinates" those of this basis.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import compute_cholesky, equilibrate_matrix, invert_triangular
from logitstat.sources.base import Source
from logitstat.utils.typing import Array

COLLINEAR_SHARE = 1e-6  # residual share of the sum of squares below which a column is residualized
ALIASED_NORM = 1e-11  # relative residual norm below which a column is aliased, as in R's glm
NEARLY_ALIASED_NORM = 1e-7  # relative residual norm below which a kept column is reported; R's lm drops it
COLUMN_ROUNDING_FACTOR = 16  # multiples of a column's own rounding error that count as 0
RELATION_ROUNDING_FACTOR = 8  # the same for the summed rounding errors of the columns in a relation
RELATION_TOLERANCE = 1e-9  # relative size below which a term of an aliasing relation is rounding error
INVERSE_GROWTH_FACTOR = 10  # how far the inverse may exceed the bound that each pivot meets

# Extended precision is slow, and is needed only for few rows: in many, the rounding errors average out.
MAX_EXTENDED_PRECISION_WORK = 1_000_000  # multiplications

type BlockTransform = Callable[[Block], Block]


class Residualization(NamedTuple):
    """`columns`, and their regression `coefficients` on other columns, `(len(columns), column_count)`."""

    columns: Array
    coefficients: Array

    def to_combinations(self) -> Array:
        """Return each residual as coefficients of the original columns."""
        combinations = -self.coefficients
        combinations[np.arange(len(self.columns)), self.columns] = 1.0
        return combinations

    def transform_block(self, block: Block) -> Block:
        is_small = len(block) * self.coefficients.size < MAX_EXTENDED_PRECISION_WORK
        residuals = block.multiply_vector(self.to_combinations().astype(np.longdouble if is_small else float))
        return block.replace_columns(self.columns, Block((residuals.astype(float, copy=False),)))


@dataclass(frozen=True)
class Basis:
    """The `kept_columns` of X, after the residualization `steps`.

    Attributes
    ----------
    column_norms : (column_count,)
        The norms of the columns of X over all rows. A large fit may estimate them from its subsample.
    relations : (aliased_count, column_count)
        For each of `aliased_columns`, coefficients `r` with `X @ r == 0`.
    """

    kept_columns: Array
    column_norms: Array
    relations: Array
    steps: tuple[Residualization, ...] = ()
    aliased_columns: Array = field(default_factory=partial(np.empty, 0, int))
    nearly_aliased_columns: Array = field(default_factory=partial(np.empty, 0, int))

    @classmethod
    def from_columns(cls, columns: Array, column_norms: Array) -> Basis:
        """Return the basis that keeps `columns` unchanged."""
        return cls(columns, column_norms, np.empty((0, len(column_norms))))

    def to_design(self, params: Array, equation_count: int = 1, absolute: bool = False) -> Array:
        """Map working parameters, along the last axis, to the design. With `absolute`, bound their size."""
        for columns, coefficients in reversed(self.steps):
            shifts = np.abs(coefficients) if absolute else -coefficients
            params = _shift_params(params, columns, shifts, equation_count)
        return params

    def to_working(self, params: Array, equation_count: int = 1) -> Array:
        for columns, coefficients in self.steps:
            params = _shift_params(params, columns, coefficients, equation_count)
        return params

    def transform_source(self, source: Source) -> Source:
        for step in self.steps:
            source = source.map_blocks(step.transform_block)
        return source


def find_basis(
    source: Source, columns: Array, precision: Array, transform: BlockTransform | None = None
) -> tuple[Basis, Source]:
    """Return a well-conditioned basis for `columns`, and `source` in that basis.

    Of collinear columns, the later ones are aliased. `precision` is the relative rounding error of each
    column. `transform` returns the part of a block that informs the fit, if that is not all of it.
    """
    row_width = len(precision) if transform else 0
    gram = source.map_reduce(partial(_compute_gram, transform), row_width)
    squares = source.map_reduce(lambda block: block.sum_column_powers(2)) if transform else gram.diagonal()
    norms = np.sqrt(squares)
    basis = Basis.from_columns(columns, norms)
    min_norms = _compute_min_norms(norms, precision)
    while True:
        collinear = residualize_collinear_columns(gram, basis.kept_columns, COLLINEAR_SHARE, min_norms)
        if not len(collinear.columns):
            return basis, source
        combinations = collinear.to_combinations()
        residual_norms = np.zeros(len(combinations))
        if gram.diagonal()[collinear.columns].any():
            sum_squares = partial(_sum_squared_combinations, transform, combinations)
            residual_norms = np.sqrt(source.map_reduce(sum_squares, max(len(combinations), row_width)))

        relations = basis.to_design(combinations)
        is_aliased = residual_norms <= _bound_rounding_errors(collinear.columns, relations, norms, precision)
        aliased = collinear.columns[is_aliased]
        nearly_aliased = collinear.columns[residual_norms < NEARLY_ALIASED_NORM * norms[collinear.columns]]
        nearly_aliased = np.append(basis.nearly_aliased_columns, nearly_aliased)
        basis = replace(
            basis,
            kept_columns=basis.kept_columns[~np.isin(basis.kept_columns, aliased)],
            aliased_columns=np.append(basis.aliased_columns, aliased),
            relations=np.vstack([basis.relations, relations[is_aliased]]),
            nearly_aliased_columns=np.setdiff1d(nearly_aliased, aliased),
        )
        if is_aliased.all():
            return basis, source
        step = Residualization(collinear.columns[~is_aliased], collinear.coefficients[~is_aliased])
        basis, source = replace(basis, steps=(*basis.steps, step)), source.map_blocks(step.transform_block)
        gram = source.map_reduce(partial(_compute_gram, transform), row_width)


def confirm_basis(basis: Basis, sample: Source, source: Source, precision: Array) -> Basis | None:
    """Return the basis of `sample` if it is valid for all rows of `source`, and otherwise None.

    More rows cannot lower the rank, so only the relations of the aliased columns need a pass.
    """
    if len(basis.nearly_aliased_columns):
        return None
    if not len(basis.aliased_columns):
        return replace(basis, column_norms=basis.column_norms * np.sqrt(source.row_count / sample.row_count))

    def sum_squares(block: Block) -> tuple[Array, Array]:
        return block.sum_column_powers(2), _sum_squared_combinations(None, basis.relations, block)

    norms, residual_norms = map(np.sqrt, source.map_reduce(sum_squares, len(basis.relations)))
    max_norms = _bound_rounding_errors(basis.aliased_columns, basis.relations, norms, precision)
    is_valid = np.isfinite(norms).all() and (residual_norms <= max_norms).all()
    return replace(basis, column_norms=norms) if is_valid else None


def find_relation_terms(term_sizes: Array) -> Array:
    """Return a mask of the terms that are not rounding error, given `abs(relations) * column_norms`."""
    return term_sizes > RELATION_TOLERANCE * term_sizes.max(axis=1, keepdims=True)


def residualize_collinear_columns(
    gram: Array, columns: Array, min_share: float, min_norms: Array | None = None
) -> Residualization:
    """Regress each collinear column on the earlier independent ones.

    A column is collinear if its residual has less than `min_share` of its sum of squares, or a norm below
    its entry of `min_norms`.
    """
    scaled, scale = equilibrate_matrix(gram.take(columns, axis=0).take(columns, axis=1))
    min_pivots = np.full(len(scale), min_share)
    if min_norms is not None:
        min_pivots = np.maximum(min_share, (min_norms[columns] / scale) ** 2)
    is_independent, factor = _factorize_independent_columns(scaled, min_pivots)
    inverse = invert_triangular(factor)
    # Acceptable pivots can still form an ill-conditioned factor, which only the inverse reveals.
    while (is_unstable := np.vecdot(inverse.T, inverse.T) > INVERSE_GROWTH_FACTOR / min_share).any():
        is_independent[np.flatnonzero(is_independent)[is_unstable]] = False
        remaining = scaled[np.ix_(is_independent, is_independent)]
        is_factorized, factor = _factorize_independent_columns(remaining, np.zeros(len(remaining)))
        is_independent[is_independent] = is_factorized
        inverse = invert_triangular(factor)
    is_collinear = ~is_independent
    coefficients = np.zeros((len(columns) - len(factor), len(gram)))
    if len(coefficients):
        is_earlier = np.flatnonzero(is_independent)[:, None] < np.flatnonzero(is_collinear)
        slopes = inverse @ (is_earlier * (inverse.T @ scaled[np.ix_(is_independent, is_collinear)]))
        unscaled_slopes = slopes.T * scale[is_collinear, None] / scale[is_independent]
        coefficients[:, columns[is_independent]] = unscaled_slopes
    return Residualization(columns[is_collinear], coefficients)


def _compute_min_norms(norms: Array, precision: Array) -> Array:
    return np.maximum(ALIASED_NORM, COLUMN_ROUNDING_FACTOR * precision) * norms


def _bound_rounding_errors(columns: Array, relations: Array, norms: Array, precision: Array) -> Array:
    """Return the largest residual norm of each relation at which its entry of `columns` is aliased."""
    relation_errors = RELATION_ROUNDING_FACTOR * np.abs(relations) @ (precision * norms)
    return np.maximum(_compute_min_norms(norms, precision)[columns], relation_errors)


def _factorize_independent_columns(scaled: Array, min_pivots: Array) -> tuple[Array, Array]:
    """Factorize recursively, skipping columns with small pivots. Return a mask of the rest and the factor."""
    factor = compute_cholesky(scaled)
    if factor is not None and (factor.diagonal() ** 2 > min_pivots).all():
        return np.ones(len(scaled), dtype=bool), factor
    if (scaled.diagonal() <= min_pivots).all():
        return np.zeros(len(scaled), dtype=bool), np.empty((0, 0))
    half = len(scaled) // 2
    first_mask, upper = _factorize_independent_columns(scaled[:half, :half], min_pivots[:half])
    cross = solve_triangular(upper, scaled[:half, half:][first_mask], trans="T", check_finite=False)
    schur_complement = scaled[half:, half:] - cross.T @ cross
    second_mask, lower = _factorize_independent_columns(schur_complement, min_pivots[half:])
    factor = np.zeros((len(upper) + len(lower),) * 2)
    factor[: len(upper)] = np.hstack([upper, cross[:, second_mask]])
    factor[len(upper) :, len(upper) :] = lower
    return np.append(first_mask, second_mask), factor


def _shift_params(params: Array, columns: Array, shifts: Array, equation_count: int) -> Array:
    params, column_count = params.copy(), shifts.shape[1]
    for start in range(0, equation_count * column_count, column_count):
        params[..., start : start + column_count] += params[..., start + columns] @ shifts
    return params


def _compute_gram(transform: BlockTransform | None, block: Block) -> Array:
    return (transform(block) if transform else block).compute_gram(None)


def _sum_squared_combinations(transform: BlockTransform | None, combinations: Array, block: Block) -> Array:
    values = (transform(block) if transform else block).multiply_vector(combinations)
    return np.vecdot(values, values)
