"""Detection of separation: the rows that are predicted perfectly, and the directions that do it.

A direction separates if it has no negative margin and a positive one (Albert and Anderson 1984). A diverging
fit only suggests candidate rows. The directions that leave the margins of all other rows at 0 form a small
space, and the cone of separating directions is found exactly within it, by cutting planes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space, qr

from logitstat.families.base import MARGIN_TOLERANCE, Family
from logitstat.families.glm import GLMFamily
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import InformationFactor
from logitstat.linalg.polyhedral import find_distinct_rows, find_interior_point
from logitstat.solvers.basis import Basis, residualize_collinear_columns
from logitstat.sources.base import Source
from logitstat.utils.typing import Array

# Directions have unit length after each parameter is multiplied by the typical size of its column.
ZERO_MARGIN = 1e-8  # a smaller margin along a unit direction is rounding error
ZERO_COMPONENT = 1e-10  # a smaller component of a unit direction is rounding error
CANCELLATION_SHARE = 1e-9  # a sum below this share of its terms' magnitudes is rounding error
NULL_SPACE_SHARE = 1e-8  # residual share of a sum of squares below which a direction is examined
SPURIOUS_COMPONENT = 1e-5  # bound on the error of a component that is solved from a Gram matrix
GRAM_ROUNDING_ERROR = 1e-13  # relative error of a Gram matrix, with a safety factor
MIN_SCALE_SHARE = 1e-6  # a residualized column's scale is at least this share of the columns that cancel
NEGLIGIBLE_NORM_SHARE = 1e-4  # of that minimum scale; a smaller residual norm is rounding error

# Each pass adds at most this many constraints. Separation by rare levels then needs only one pass.
BASE_BATCH_SIZE = 300
BATCH_SIZE_PER_DIMENSION = 5


class Cone(NamedTuple):
    """The separating directions, in working coordinates.

    Attributes
    ----------
    center : (parameter_count,)
        An interior direction. Its margin is at least 1 in separated rows, and 0 in the others.
    space : (dimension, parameter_count)
        A basis of the cone's span: the directions that the other rows do not identify.
    scale : (parameter_count,)
        The typical size of each parameter's column.
    constraints : (constraint_count, dimension) or None
        All distinct margins along `space`, with unit length, if the search collected them all.
    """

    center: Array
    space: Array
    scale: Array
    constraints: Array | None = None


def find_cone(
    source: Source, basis: Basis, family: Family, indices: Array, null_params: Array, candidate: Array
) -> Cone | None:
    """Return the cone of directions that separate only rows whose margin along `candidate` exceeds 1.

    `indices` are the parameters that may vary. At `null_params`, no row has an extreme probability.
    """
    gram = source.map_reduce(lambda block: _compute_remaining_gram(family, null_params, candidate, block))
    if family.difference_within_groups:  # its information has rounding error where a column is constant
        is_nonzero = np.sqrt(gram.diagonal()) > GRAM_ROUNDING_ERROR * basis.column_norms
        gram *= np.outer(is_nonzero, is_nonzero)
    # A residualized column is only as accurate as the columns that cancel in it.
    cancellation = MIN_SCALE_SHARE * basis.to_design(np.eye(len(gram)), family.equation_count, absolute=True)
    norms = np.sqrt(gram.diagonal())
    vanishing, vanishing_directions = _find_vanishing_columns(
        source, basis, family, indices, candidate, norms
    )
    other_indices = indices[~np.isin(indices, vanishing)]
    space = _find_null_space(gram, other_indices, NEGLIGIBLE_NORM_SHARE * cancellation @ norms)
    is_exact = np.count_nonzero(space, axis=1) == 1
    space = np.vstack([space, vanishing_directions])
    if not len(space):
        return None
    scale = norms / np.sqrt(source.row_count)
    if len(unused := indices[norms[indices] == 0]):
        scale[unused] = _compute_typical_margins(source, family, np.eye(len(gram))[unused])
    scale = np.maximum(scale, cancellation @ scale) + (scale == 0)
    if not is_exact.all():
        space = _refine_null_space(source, family, _normalize_directions(space, scale), candidate)
    return search_cone(source, family, space, scale, candidate)


def find_cone_in_all_rows(source: Source, family: Family, indices: Array, start: Array) -> Cone | None:
    """Return the cone of the parameters at `indices`, without candidate rows. `start` orders the search."""
    space, scale = np.eye(len(start))[indices], np.ones(len(start))
    scale[indices] = _compute_typical_margins(source, family, space)
    return search_cone(source, family, space, scale, start)


def search_cone(source: Source, family: Family, space: Array, scale: Array, candidate: Array) -> Cone | None:
    """Return the cone within `space`, starting from the constraints that `candidate` satisfies least."""
    while len(space):
        space = _normalize_directions(space, scale)
        point = np.linalg.lstsq((space * scale).T, candidate * scale)[0]
        margins, is_complete = collect_constraints(source, family, space, point)
        if not len(margins):
            return None
        while True:
            constraints = margins / np.linalg.norm(margins, axis=1, keepdims=True)
            center, equalities = find_interior_point(constraints)
            if center is None:
                space = _restrict_space(space, margins, equalities)
                break
            if not is_complete:
                batch, _ = collect_constraints(source, family, space, center, max_margin=1 / 2)
                if len(batch) and len(extended := _merge_constraints([margins, batch])) > len(margins):
                    margins = extended
                    continue
            min_margin = (margins @ center).min()
            if not is_complete:
                min_margin = _find_min_margin(source, family, space, center)
            if min_margin <= 0:
                return None
            center = _combine_directions(center / min_margin, space)
            return Cone(center, space, scale, constraints if is_complete else None)
    return None


def collect_constraints(
    source: Source,
    family: Family,
    space: Array,
    point: Array,
    max_margin: float = np.inf,
    max_count: int | None = None,
) -> tuple[Array, bool]:
    """Return the distinct nonzero margins along `space`, `(count, dimension)`, and whether that is all.

    Scaled to unit length, they are those with the lowest values below `max_margin` at `point`. Of parallel
    margins, the shortest is returned.
    """
    count = max_count or BASE_BATCH_SIZE + BATCH_SIZE_PER_DIMENSION * len(space)

    def select_lowest(margins: Array, count: int) -> tuple[Array, bool]:
        values = margins @ point / np.linalg.norm(margins, axis=1)
        margins, values = margins[values < max_margin], values[values < max_margin]
        if len(margins) <= count:
            return margins, False
        return margins[np.sort(np.argpartition(values, count)[:count])], True

    def collect_block(block: Block) -> tuple[list[Array], int]:
        margins = _merge_constraints([_compute_nonzero_margins(family, space, block)])
        # A large limit bounds memory, so the blocks share it.
        block_count = count if max_count is None else -(-count * len(block) // source.row_count)
        margins, is_truncated = select_lowest(margins, block_count)
        return [margins], int(is_truncated)

    parts, truncated_block_count = source.map_reduce(collect_block, len(space) * family.class_count)
    margins, is_truncated = select_lowest(parts[0] if len(parts) == 1 else _merge_constraints(parts), count)
    return margins, not (is_truncated or truncated_block_count)


def zero_rounding_errors(sums: Array, magnitudes: Array) -> Array:
    """Return `sums`, with exact zeros where terms of the given total `magnitudes` cancel."""
    return np.where(np.abs(sums) > CANCELLATION_SHARE * magnitudes, sums, 0.0)


def find_pivots(directions: Array) -> Array:
    """Return coordinates that determine a combination of `directions`, by QR with column pivoting."""
    return np.sort(qr(directions, mode="r", pivoting=True)[1][: len(directions)])


def _compute_remaining_gram(family: Family, null_params: Array, candidate: Array, block: Block) -> Array:
    """Return a Gram matrix of the margins that are at most 1 along `candidate`."""
    if isinstance(family, GLMFamily) and family.equation_count == 1:
        return block.compute_gram(1.0 * (np.abs(block.multiply_vector(candidate)) <= 1))
    limit_family = replace(family, limit_direction=candidate * MARGIN_TOLERANCE)
    return limit_family.evaluate_likelihood(replace(block, offset=None), null_params).compute_information()


def _find_null_space(gram: Array, indices: Array, min_norms: Array) -> Array:
    """Return a basis of the approximate null space of `gram`, each direction with the fewest parameters.

    Regression on correlated columns leaves small coefficients on columns that are not in the relation. Each
    would make a finite coefficient infinite, so the regression is repeated without them.
    """
    collinear = residualize_collinear_columns(gram, indices, NULL_SPACE_SHARE, min_norms)
    space, norms = collinear.to_combinations(), np.sqrt(gram.diagonal())
    for direction, column in zip(space, collinear.columns, strict=True):
        sizes = np.abs(direction) * norms
        is_spurious = (sizes > 0) & (sizes < SPURIOUS_COMPONENT * sizes.max())
        is_spurious[column] = False
        if not is_spurious.any():
            continue
        used = np.setdiff1d(np.flatnonzero(direction), column)
        factor = InformationFactor(gram[np.ix_(used, used)])
        inverse_factor = factor.covariance_factor * factor.scale[:, None]
        inverse_row_sums = np.abs(inverse_factor @ inverse_factor.T).sum(axis=1)
        error_bounds = GRAM_ROUNDING_ERROR * sizes.sum() * inverse_row_sums
        kept = used[~is_spurious[used] | (sizes[used] > error_bounds)]
        direction[used] = 0.0
        direction[kept] = -InformationFactor(gram[np.ix_(kept, kept)]).solve_system(gram[kept, column])
    return space


def _find_vanishing_columns(
    source: Source, basis: Basis, family: Family, indices: Array, candidate: Array, norms: Array
) -> tuple[Array, Array]:
    """Return the residualized parameters whose design column is 0 in the remaining rows, and their axes.

    In working coordinates such an axis involves many columns, and a regression would find it inaccurately.
    """
    axes = basis.to_working(np.eye(len(norms))[indices], family.equation_count)
    is_residualized = np.count_nonzero(axes, axis=1) > 1
    indices, axes = indices[is_residualized], axes[is_residualized]
    if not len(axes):
        return indices, axes
    remaining_norms = np.sqrt(_sum_remaining_products(source, family, axes, candidate, 0.0).diagonal())
    is_vanishing = remaining_norms <= GRAM_ROUNDING_ERROR * np.abs(axes) @ norms
    # Working columns that are 0 too are in the null space already. Without them, the axes are less collinear.
    is_vanishing &= norms[indices] > 0
    return indices[is_vanishing], axes[is_vanishing] * (norms > 0)


def _refine_null_space(source: Source, family: Family, space: Array, candidate: Array) -> Array:
    """Return the part of `space` in which the remaining rows have no margin, computed from those rows.

    A Gram matrix cannot tell an exact relation from one that holds only to several digits.
    """
    gram = _sum_remaining_products(source, family, space, candidate, ZERO_MARGIN)
    return _combine_directions(_find_null_space(gram, np.arange(len(space)), np.zeros(len(space))), space)


def _sum_remaining_products(
    source: Source, family: Family, directions: Array, candidate: Array, min_margin: float
) -> Array:
    """Return the Gram matrix of the margins along `directions`, in the rows that are not candidates."""
    stacked = np.vstack([candidate, directions])

    def sum_block(block: Block) -> Array:
        margins = family.compute_margins(block, stacked)
        margins = margins[1:] * ((np.abs(margins[1:]) > min_margin) & (np.abs(margins[0]) <= 1))
        return margins @ margins.T

    return source.map_reduce(sum_block, len(stacked) * family.class_count)


def _compute_typical_margins(source: Source, family: Family, directions: Array) -> Array:
    """Return the geometric mean of the nonzero margins along each direction, which is robust to outliers."""

    def sum_logarithms(block: Block) -> tuple[Array, Array]:
        margins = family.compute_margins(block, directions)
        direction_indices, row_indices = np.nonzero(margins)
        logarithms = np.log(np.abs(margins[direction_indices, row_indices]))
        return (
            np.bincount(direction_indices, logarithms, len(directions)),
            np.bincount(direction_indices, minlength=len(directions)),
        )

    sums, counts = source.map_reduce(sum_logarithms, len(directions) * family.class_count)
    return np.exp(sums / np.maximum(counts, 1))


def _compute_nonzero_margins(family: Family, space: Array, block: Block) -> Array:
    margins = family.compute_margins(block, space)
    return margins[:, np.einsum("ij,ij->j", margins, margins) > ZERO_MARGIN**2].T


def _find_min_margin(source: Source, family: Family, space: Array, point: Array) -> float:
    def find_block_minimum(block: Block) -> list[float]:
        return [float((_compute_nonzero_margins(family, space, block) @ point).min(initial=np.inf))]

    return min(source.map_reduce(find_block_minimum, len(space) * family.class_count))


def _merge_constraints(parts: list[Array]) -> Array:
    """Stack margins, keeping the shortest of those that are parallel."""
    margins = np.vstack(parts)
    lengths = np.linalg.norm(margins, axis=1)
    order = np.argsort(lengths)
    return margins[order[find_distinct_rows(margins[order] / lengths[order, None])]]


def _restrict_space(space: Array, margins: Array, equalities: Array) -> Array:
    """Return a sparse basis of the part of `space` in which the margins at `equalities` are 0.

    Further equalities among `margins` are applied too, which saves a pass for each.
    """
    subspace, remaining = np.eye(len(space)), margins
    while len(equalities):
        rows = remaining[equalities]
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        is_used = rows.any(axis=0)  # the other directions stay exactly as they are
        restricted = null_space(rows[:, is_used], ZERO_MARGIN).T @ subspace[is_used]
        subspace = np.vstack([subspace[~is_used], restricted])
        remaining = margins @ subspace.T
        lengths = np.linalg.norm(remaining, axis=1)
        is_nonzero = lengths > ZERO_MARGIN * np.maximum(1, np.linalg.norm(margins, axis=1))
        if not is_nonzero.any():
            break
        remaining = remaining[is_nonzero]
        equalities = find_interior_point(remaining / lengths[is_nonzero, None])[1]
    if not len(subspace):
        return space[:0]
    echelon = np.linalg.solve(subspace[:, find_pivots(subspace)], subspace)
    return _combine_directions(np.where(np.abs(echelon) > ZERO_COMPONENT, echelon, 0.0), space)


def _normalize_directions(directions: Array, scale: Array) -> Array:
    scaled = directions * scale
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
    return np.where(np.abs(scaled) > ZERO_COMPONENT, scaled, 0.0) / scale


def _combine_directions(weights: Array, directions: Array) -> Array:
    return zero_rounding_errors(weights @ directions, np.abs(weights) @ np.abs(directions))
