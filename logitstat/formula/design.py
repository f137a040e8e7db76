"""Design: a frozen record of plain data that converts evaluated factors into a Block."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from logitstat.formula.contrasts import Coding, Subterm, Term
from logitstat.formula.expressions import Factor
from logitstat.formula.outcome import Outcome
from logitstat.formula.random_terms import RandomLayout, RandomTerm
from logitstat.frames.column_types import ColumnType
from logitstat.linalg.block import Block, ColumnMap
from logitstat.linalg.coded_factors import CodedFactors
from logitstat.linalg.roundoff import DOUBLE_ROUNDOFF, SINGLE_ROUNDOFF
from logitstat.utils.typing import Array

MAX_DENSE_SIZE = 100_000  # numbers; a smaller design is faster as one dense matrix
MAX_NARROW_DENSE_SIZE = 2_000_000  # the same limit for a design whose factors have few levels
MAX_NARROW_TERM_WIDTH = 3  # mean columns per term, in a design that counts as narrow
MAX_DENSE_EXPANSION = 2  # a subterm with at most this many columns per stored vector is stored dense
MAX_CELLS_PER_COLUMN = 4  # so is one with more cells per column, whose coded Gram matrix would be too large


@dataclass(frozen=True)
class SubtermMap:
    """The sparse map from a subterm's stored columns to its `column_count` design columns.

    A cell is a combination of levels, and a vector is a product of numeric columns. There is one stored
    column for each cell and vector.
    """

    stored_indices: Array
    column_indices: Array
    values: Array
    column_count: int
    cell_count: int
    vector_count: int

    @property
    def is_dense(self) -> bool:
        return (
            self.column_count <= MAX_DENSE_EXPANSION * self.vector_count
            or self.cell_count * self.vector_count > MAX_CELLS_PER_COLUMN * self.column_count
        )

    @cached_property
    def cell_table(self) -> Array:
        """The contrast value of each design column in each cell, `(column_count, cell_count)`."""
        table = np.zeros((self.column_count, self.cell_count))
        table[self.column_indices, self.stored_indices % self.cell_count] = self.values
        return table

    @cached_property
    def indicator_cells(self) -> Array | None:
        """The cell that each design column indicates, `(column_count, 1)`; None under other contrasts."""
        order = np.argsort(self.column_indices)
        has_one_cell_per_column = np.array_equal(self.column_indices[order], np.arange(self.column_count))
        if not has_one_cell_per_column or (self.values != 1).any():
            return None
        cells = self.stored_indices[order, None] % self.cell_count
        return cells.astype(np.min_scalar_type(-self.cell_count))

    @cached_property
    def vector_indices(self) -> Array:
        """The vector that multiplies each design column, `(column_count,)`."""
        indices = np.zeros(self.column_count, dtype=int)
        indices[self.column_indices] = self.stored_indices // self.cell_count
        return indices


@dataclass(frozen=True)
class Design:
    """The mapping from source columns to the columns of the design matrix.

    `roles` are the factors that are not predictors: the outcome, trials, weights, offset and groups.
    `intercept_index` is the constant column, if there is one. `formula` is empty for the array form.
    `column_types` has the training type of each column that a predictor, the offset or the outcome's
    expression reads; a version 1 file has none. Only `functions`, the user's, are not plain data.
    """

    formula: str
    outcome: Outcome
    roles: dict[str, Factor]
    factors: dict[str, Factor]
    codings: dict[str, Coding]
    terms: tuple[Term, ...]
    names: tuple[str, ...]
    intercept_index: int | None
    intercept_value: float = 1.0
    functions: dict[str, Any] = field(default_factory=dict, metadata={"saved": False})
    column_types: dict[str, ColumnType] = field(default_factory=dict)
    variable_labels: dict[str, str] = field(default_factory=dict)
    random_terms: tuple[RandomTerm, ...] = ()

    @cached_property
    def random_layout(self) -> RandomLayout:
        return RandomLayout(self.random_terms)

    @cached_property
    def predictors(self) -> tuple[Term, ...]:
        """The terms other than the intercept."""
        return tuple(term for term in self.terms if term.start != self.intercept_index)

    @cached_property
    def variables(self) -> dict[str, list[Factor]]:
        """Each source column of the predictors, with the factors that read it."""
        factors_by_column: dict[str, list[Factor]] = {}
        used_names = {name for term in self.predictors for name in term.factors}
        for factor in (factor for factor in self.factors.values() if factor.name in used_names):
            for column in factor.info.columns:
                factors_by_column.setdefault(column, []).append(factor)
        return factors_by_column

    @cached_property
    def plain_columns(self) -> dict[str, int]:
        """The design column index of each numeric source column that is a term by itself."""
        main_effects = (
            (self.factors[term.factors[0]], term) for term in self.terms if len(term.factors) == 1
        )
        return {
            factor.info.columns[0]: term.start
            for factor, term in main_effects
            if factor.info.is_bare_column
            and self.codings[factor.name].levels is None
            and term.stop == term.start + 1
        }

    @cached_property
    def precision(self) -> Array:
        """The relative rounding error in the source of each column, `(column_count,)`."""
        errors = np.full(len(self.names), DOUBLE_ROUNDOFF)
        if single_names := {name for name, coding in self.codings.items() if coding.is_single_precision}:
            for term in self.terms:
                if single_names.intersection(term.factors):
                    errors[term.start : term.stop] = SINGLE_ROUNDOFF
        return errors

    @cached_property
    def level_codes(self) -> dict[str, dict[Any, int]]:
        """The code of each level, for each categorical factor."""
        return {
            name: {level: code for code, level in enumerate(coding.levels)}
            for name, coding in self.codings.items()
            if coding.levels is not None
        }

    def accepts_any_text(self, column: str) -> bool:
        """Whether a source column is free text or an identifier, whose values must not be saved."""
        return column in self.column_types and self.column_types[column].accepts_any_text

    def is_categorical(self, term: Term) -> bool:
        return any(self.codings[name].levels is not None for name in term.factors)

    def get_variable_terms(self, variable: str) -> list[Term]:
        names = {factor.name for factor in self.variables[variable]}
        return [term for term in self.predictors if names.intersection(term.factors)]

    def get_term_levels(self, term: Term) -> list[tuple[Any, int | None]] | None:
        """For a treatment-coded main effect, return each level with its column, or None for the reference."""
        coding = self.codings[term.factors[0]] if len(term.factors) == 1 else Coding()
        if coding.levels is None or coding.matrices is not None:
            return None
        columns: list[int | None] = list(term.columns)
        if len(columns) < len(coding.levels):
            columns.insert(coding.reference_index, None)
        return list(zip(coding.levels, columns, strict=True))

    def build_block(self, packed_names: Sequence[str], matrix: Array, values: Mapping[str, Array]) -> Block:
        """Return the design's rows. `matrix` has a row for each packed column, after any row of ones."""
        column_count, (packed_count, row_count) = len(self.names), matrix.shape
        ones_count = packed_count - len(packed_names)
        packed_indices = [0] * ones_count + [self.plain_columns[name] for name in packed_names]
        if packed_indices == list(range(column_count)):
            return Block((matrix,))
        packed_starts = set(packed_indices)
        other_terms = [term for term in self.terms if term.start not in packed_starts]
        is_narrow = len(self.terms) < column_count <= MAX_NARROW_TERM_WIDTH * len(self.terms)
        if row_count * column_count < (MAX_NARROW_DENSE_SIZE if is_narrow else MAX_DENSE_SIZE):
            dense = np.empty((column_count, row_count))
            dense[packed_indices] = matrix
            for term in other_terms:
                self._write_subterms(term.subterms, values, dense[term.start : term.stop])
            return Block((dense,))
        if packed_indices == list(range(1, column_count)) and not other_terms[0].factors:
            return Block((np.broadcast_to(1.0, (1, row_count)), matrix))  # a view of new data lacks the ones
        shape = (packed_count, column_count)
        column_map = ColumnMap(
            np.arange(packed_count), np.array(packed_indices, dtype=int), np.ones(packed_count), shape
        )
        other_columns, other_block = self.build_term_block(other_terms, values, row_count)
        return Block((matrix,), column_map=column_map).replace_columns(other_columns, other_block)

    def build_random_design(self, values: Mapping[str, Array], row_count: int) -> Array | None:
        """Return the columns of the random terms, `(random_column_count, row_count)`, if there are any."""
        blocks = [self.build_term_block(term.terms, values, row_count, True)[1] for term in self.random_terms]
        return np.concatenate([block.dense[0] for block in blocks]) if blocks else None

    def build_term_block(
        self, terms: Sequence[Term], values: Mapping[str, Array], row_count: int, expand: bool = False
    ) -> tuple[Array, Block]:
        """Return the column indices of some terms, and a block of those columns.

        `values` holds each factor's numbers or codes. A wide subterm stays coded, unless `expand` is true.
        """
        dense_subterms: list[Subterm] = []
        dense_columns: list[int] = []
        coded_parts: list[tuple[Array, Array | None, int]] = []
        entries: list[tuple[Array, Array, Array]] = []
        column_start = stored_start = 0
        for subterm in (subterm for term in terms for subterm in term.subterms):
            mapping = self._get_subterm_map(subterm)
            if expand or mapping.is_dense:
                dense_subterms.append(subterm)
                dense_columns += range(column_start, column_start + mapping.column_count)
            else:
                vectors, codes = self._combine_factors(subterm, values)
                coded_parts += [(codes, vector, mapping.cell_count) for vector in vectors]
                indices = stored_start + mapping.stored_indices, column_start + mapping.column_indices
                entries.append((*indices, mapping.values))
                stored_start += mapping.cell_count * len(vectors)
            column_start += mapping.column_count
        term_columns = np.array([index for term in terms for index in term.columns], dtype=int)
        dense_count = len(dense_columns)
        matrix = np.empty((dense_count, row_count))
        self._write_subterms(dense_subterms, values, matrix)
        if not coded_parts:
            return term_columns, Block((matrix,))
        entries.append((np.arange(-dense_count, 0), np.array(dense_columns, dtype=int), np.ones(dense_count)))
        stored_indices, column_indices, weights = map(np.concatenate, zip(*entries, strict=True))
        shape = (dense_count + stored_start, column_start)
        column_map = ColumnMap(stored_indices + dense_count, column_indices, weights, shape)
        return term_columns, Block((matrix,), CodedFactors.from_parts(coded_parts), column_map)

    def _write_subterms(
        self, subterms: Sequence[Subterm], values: Mapping[str, Array], output: Array
    ) -> None:
        """Write the subterms' design columns into the rows of `output`, `(column_count, row_count)`."""
        for subterm in subterms:
            mapping = self._get_subterm_map(subterm)
            vectors, codes = self._combine_factors(subterm, values)
            rows, output = output[: mapping.column_count], output[mapping.column_count :]
            if codes is None:
                for row, vector in zip(rows, vectors, strict=True):
                    row[:] = 1.0 if vector is None else vector
                continue
            if mapping.indicator_cells is None:
                mapping.cell_table.take(codes, axis=1, out=rows, mode="clip")  # "raise" would buffer `out`
            else:
                np.equal(mapping.indicator_cells, codes, out=rows)
            if vectors[0] is not None:
                for row, vector_index in zip(rows, mapping.vector_indices, strict=True):
                    row *= vectors[vector_index]

    def _combine_factors(self, subterm: Subterm, values: Mapping[str, Array]) -> tuple[list[Any], Any]:
        """Return the vectors, or [None] without numeric factors, and each row's cell, or None."""
        vectors: list[Any] = [None]
        codes, cell_count = None, 1
        for name in subterm.factors:
            coding = self.codings[name]
            if coding.levels is None:
                columns = np.asarray(values[name], dtype=float).reshape(-1, coding.column_count).T
                vectors = [
                    np.ascontiguousarray(column) if vector is None else column * vector
                    for column in columns
                    for vector in vectors
                ]
            else:
                codes = values[name] if codes is None else codes + cell_count * values[name].astype(np.int32)
                cell_count *= len(coding.levels)
        return vectors, codes

    @cached_property
    def _subterm_maps(self) -> dict[Subterm, SubtermMap]:
        return {}

    def _get_subterm_map(self, subterm: Subterm) -> SubtermMap:
        if subterm not in self._subterm_maps:
            self._subterm_maps[subterm] = self._build_subterm_map(subterm)
        return self._subterm_maps[subterm]

    def _build_subterm_map(self, subterm: Subterm) -> SubtermMap:
        """The first factor varies fastest, and cells vary faster than numeric columns."""
        codings = [self.codings[name] for name in subterm.factors]
        cell_count = math.prod(len(coding.levels) for coding in codings if coding.levels is not None)
        stored_indices, column_indices, values = np.zeros(1, dtype=int), np.zeros(1, dtype=int), np.ones(1)
        strides, column_count = {True: 1, False: cell_count}, 1  # by whether the factor is categorical
        for coding, is_full_rank in zip(codings, subterm.is_full_rank, strict=True):
            rows, columns, entries, height, width = coding.get_sparse_entries(is_full_rank)
            stored_indices = np.add.outer(stored_indices, rows * strides[coding.levels is not None]).ravel()
            column_indices = np.add.outer(column_indices, columns * column_count).ravel()
            values = np.multiply.outer(values, entries).ravel()
            strides[coding.levels is not None] *= height
            column_count *= width
        vector_count = strides[False] // cell_count
        return SubtermMap(stored_indices, column_indices, values, column_count, cell_count, vector_count)
