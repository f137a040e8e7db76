"""The columns of each term and their names. patsy chooses the coding, without access to the rows."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import patsy
import patsy.builtins

from logitstat.errors import DataError, FormulaError
from logitstat.formula.parser import MAX_COEFFICIENTS
from logitstat.frames.columns import to_level_key
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array, Label
from logitstat.utils.validation import validate_choice

MAX_CROSSED_FACTOR_COUNT = 9  # categorical factors in one interaction; patsy's time is exponential in it

type ColumnSuffixes = Sequence[list[str]]
"""The suffixes of a categorical factor's column names, under reduced-rank and then full-rank coding."""


@dataclass(frozen=True)
class Coding:
    """The coding of one factor: `column_count` numeric columns, or `levels` under a contrast.

    Treatment coding requires only `reference_index`. Other contrasts have `matrices`: the reduced-rank one,
    then the full-rank one. `is_single_precision` marks numbers that were stored as float32.
    """

    column_count: int = 1
    levels: tuple[Any, ...] | None = None
    reference_index: int = 0
    matrices: tuple[tuple[tuple[float, ...], ...], ...] | None = None
    is_single_precision: bool = False

    def get_sparse_entries(self, is_full_rank: bool) -> tuple[Array, Array, Array, int, int]:
        """Return the contrast matrix as (rows, columns, values, row_count, column_count)."""
        row_count = self.column_count if self.levels is None else len(self.levels)
        if self.matrices is not None:
            matrix = np.array(self.matrices[is_full_rank]).reshape(row_count, -1)
            rows, columns = np.nonzero(matrix)
            return rows, columns, matrix[rows, columns], row_count, matrix.shape[1]
        rows = np.arange(row_count)
        if self.levels is not None and not is_full_rank:
            rows = rows[rows != self.reference_index]
        return rows, np.arange(len(rows)), np.ones(len(rows)), row_count, len(rows)


@dataclass(frozen=True)
class Subterm:
    """A product of factors. `is_full_rank` marks the categorical ones that have a column for every level."""

    factors: tuple[str, ...]
    is_full_rank: tuple[bool, ...]


@dataclass(frozen=True)
class Term:
    """A term of the formula, which occupies the design columns from `start` up to `stop`."""

    name: str
    factors: tuple[str, ...]
    subterms: tuple[Subterm, ...]
    start: int
    stop: int

    @property
    def columns(self) -> range:
        return range(self.start, self.stop)


def code_levels(
    name: str, levels: list[Any], contrast: Any, reference: Label | None
) -> tuple[Coding, ColumnSuffixes]:
    """Code a categorical factor. `contrast` is the argument of C(), and `reference` that of reference=."""
    keys = tuple(map(to_level_key, levels))
    contrast = contrast() if callable(contrast) else contrast
    if contrast is None or isinstance(contrast, patsy.Treatment) or len(levels) == 1:
        index = _find_reference_index(name, keys, getattr(contrast, "reference", None), reference)
        labels = [level if isinstance(level, str) else repr(level) for level in levels]
        reduced_suffixes = [f"[T.{label}]" for label in labels[:index] + labels[index + 1 :]]
        return Coding(levels=keys, reference_index=index), [
            reduced_suffixes,
            [f"[{label}]" for label in labels],
        ]
    if reference is not None:
        raise FormulaError(f"{name} specifies a contrast, so reference= does not apply to it.")
    try:
        contrast_matrices = _build_contrast_matrices(contrast, levels)
    except (patsy.PatsyError, ValueError, TypeError, IndexError) as error:
        raise FormulaError(
            f"The contrast in {name} is invalid for the levels {format_list(keys)}: {error}. "
            "To choose a reference level, write Treatment('level')."
        ) from error
    matrices = tuple(tuple(map(tuple, coded.matrix.astype(float).tolist())) for coded in contrast_matrices)
    return Coding(levels=keys, matrices=matrices), [
        list(coded.column_suffixes) for coded in contrast_matrices
    ]


def build_terms(
    terms: tuple[tuple[str, ...], ...],
    codings: Mapping[str, Coding],
    suffixes: Mapping[str, ColumnSuffixes],
    equation_count: int,
) -> tuple[tuple[Term, ...], tuple[str, ...]]:
    """Return the terms in patsy's order, and the name of each column."""
    level_counts = {name: len(coding.levels) for name, coding in codings.items() if coding.levels is not None}
    for factors in terms:
        _validate_interaction(factors, level_counts)

    def get_suffixes(name: str, is_full_rank: bool) -> list[str]:
        if name in level_counts:
            return suffixes[name][is_full_rank]
        column_count = codings[name].column_count
        return [f"[{index}]" for index in range(column_count)] if column_count > 1 else [""]

    layout, start = [], 0
    for factors, subterms in _compute_subterms(terms, frozenset(level_counts)):
        if 1 in map(level_counts.get, factors):
            subterms = tuple(_keep_single_levels(subterm, level_counts) for subterm in subterms)
        column_count = sum(
            math.prod(map(len, map(get_suffixes, subterm.factors, subterm.is_full_rank, strict=True)))
            for subterm in subterms
        )
        layout.append(Term(":".join(factors) or "Intercept", factors, subterms, start, start + column_count))
        start += column_count
    if start * equation_count > MAX_COEFFICIENTS:
        largest_term = max(layout, key=lambda term: len(term.columns))
        raise _build_size_error(
            f"{start * equation_count:,}", largest_term.name, len(largest_term.columns) * equation_count
        )

    names = []
    for subterm in (subterm for term in layout for subterm in term.subterms):
        labels = [
            [name + suffix for suffix in get_suffixes(name, is_full_rank)]
            for name, is_full_rank in zip(subterm.factors, subterm.is_full_rank, strict=True)
        ]
        # The first factor varies fastest.
        names += [":".join(reversed(parts)) or "Intercept" for parts in product(*reversed(labels))]
    if len(set(names)) < len(names):
        duplicate = Counter(names).most_common(1)[0][0]
        raise DataError(f"Two coefficients would be named {duplicate!r}. Rename one of their columns.")
    return tuple(layout), tuple(names)


def _find_reference_index(
    name: str, keys: tuple[Any, ...], treatment_reference: Label | None, reference: Label | None
) -> int:
    if reference is None and treatment_reference is None:
        return 0
    key = to_level_key(treatment_reference if reference is None else reference)
    is_index = (
        reference is None and isinstance(key, int) and key not in keys and -len(keys) <= key < len(keys)
    )
    if is_index:  # as in patsy, Treatment(1) is an index unless 1 is a level
        return key % len(keys)
    validate_choice(f"reference level of {name}", key, keys)
    return keys.index(key)


def _build_contrast_matrices(contrast: Any, levels: list[Any]) -> list[patsy.ContrastMatrix]:
    """Return the reduced-rank and the full-rank matrix."""
    if hasattr(contrast, "code_with_intercept"):
        return [contrast.code_without_intercept(levels), contrast.code_with_intercept(levels)]
    if not isinstance(contrast, patsy.ContrastMatrix):
        contrast = patsy.ContrastMatrix(
            contrast, [f"[custom{index}]" for index in range(np.shape(contrast)[1])]
        )
    if len(contrast.matrix) != len(levels):
        raise ValueError("the matrix must have one row for each level")
    return [contrast, contrast]


def _keep_single_levels(subterm: Subterm, level_counts: Mapping[str, int]) -> Subterm:
    """Give a factor with one level a column, which is then reported as aliased instead of omitted."""
    pairs = zip(subterm.factors, subterm.is_full_rank, strict=True)
    return Subterm(subterm.factors, tuple(is_full or level_counts.get(name) == 1 for name, is_full in pairs))


def _validate_interaction(factors: tuple[str, ...], level_counts: Mapping[str, int]) -> None:
    """Reject an oversized term before patsy expands it."""
    crossed_counts = [level_counts[name] for name in factors if name in level_counts]
    min_column_count = math.prod(max(count - 1, 1) for count in crossed_counts)
    if min_column_count > MAX_COEFFICIENTS:
        raise _build_size_error(f"at least {min_column_count:,}", ":".join(factors), min_column_count)
    if len(crossed_counts) > MAX_CROSSED_FACTOR_COUNT:
        raise FormulaError(
            f"{':'.join(factors)} crosses more than {MAX_CROSSED_FACTOR_COUNT} categorical variables."
        )


def _build_size_error(total: str, term_name: str, term_size: int) -> DataError:
    return DataError(
        f"The model would have {total} coefficients, above the limit of {MAX_COEFFICIENTS:,}. Its largest "
        f"term is {term_name}, with {term_size:,}. Merge rare levels, or remove terms."
    )


@lru_cache(maxsize=64)
def _compute_subterms(
    terms: tuple[tuple[str, ...], ...], categorical_names: frozenset[str]
) -> list[tuple[tuple[str, ...], tuple[Subterm, ...]]]:
    """Let patsy order and code the terms, on placeholder columns with no rows and two levels."""
    if not categorical_names:  # patsy would keep the order
        return [(factors, (Subterm(factors, (False,) * len(factors)),)) for factors in terms]
    placeholder_levels = [0, 1]
    lookups = {name: patsy.LookupFactor(name) for factors in terms for name in factors}
    data = {
        name: patsy.builtins.C([], levels=placeholder_levels) if name in categorical_names else np.empty(0)
        for name in lookups
    }
    patsy_terms = [patsy.Term([lookups[name] for name in factors]) for factors in terms]
    (info,) = patsy.design_matrix_builders([patsy_terms], lambda: iter([data]), patsy.EvalEnvironment([]))

    def convert_subterm(subterm: patsy.SubtermInfo) -> Subterm:
        contrasts = subterm.contrast_matrices
        is_full_rank = (
            factor in contrasts and contrasts[factor].matrix.shape[1] == len(placeholder_levels)
            for factor in subterm.factors
        )
        return Subterm(tuple(factor.name() for factor in subterm.factors), tuple(is_full_rank))

    return [
        (tuple(factor.name() for factor in term.factors), tuple(map(convert_subterm, subterms)))
        for term, subterms in info.term_codings.items()
    ]
