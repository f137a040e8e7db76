"""The matrix of predictors that all imputation models of one chain share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logitstat.imputation.analysis_model import AnalysisModel, evaluate_terms
from logitstat.imputation.variables import Variable
from logitstat.linalg.block import Block, ColumnMap
from logitstat.linalg.coded_factors import CodedFactors
from logitstat.utils.typing import Array

MAX_INDICATOR_CLUSTER_COUNT = 50  # the means of this few clusters are nearly collinear; indicators span them
MIN_CLUSTERS_PER_MEAN = 2  # with fewer, the other rows' mean of a column would determine the row's own value


@dataclass(frozen=True)
class ImputationProblem:
    """The input that all chains share. `strata` and `clusters` are codes, `(row_count,)`."""

    variables: Mapping[str, Variable]
    row_count: int
    analysis: AnalysisModel | None = None
    strata: Array | None = None
    clusters: Array | None = None

    @property
    def incomplete_variables(self) -> list[Variable]:
        return [variable for variable in self.variables.values() if len(variable.missing_rows)]


class Predictors(NamedTuple):
    """Some columns of the matrix in every row. `indices` has those of the block's dense columns."""

    block: Block
    indices: Array
    is_indicator: Array


class PredictorMatrix:
    """The intercept, each variable's columns, their cluster means, and the analysis model's terms.

    `source_rows` has, for each variable, the observed row whose value each row holds.
    """

    def __init__(self, problem: ImputationProblem, source_rows: dict[str, Array]) -> None:
        self.problem, self.source_rows = problem, source_rows
        self._parts, self._is_indicator = [np.ones((1, problem.row_count))], [False]
        self.variable_indices = {
            name: self._append_columns(
                variable.encode_rows(source_rows[name]), variable.level_rows is not None
            )
            for name, variable in problem.variables.items()
        }
        self._groups = [] if problem.strata is None else [problem.strata]
        self._mean_indices: dict[str, Array] = {}
        if (clusters := problem.clusters) is not None:
            mean_count = len(self._is_indicator) + sum(int(codes.max()) for codes in self._groups)
            if clusters.max() < max(MAX_INDICATOR_CLUSTER_COUNT, MIN_CLUSTERS_PER_MEAN * mean_count):
                self._groups.append(clusters)
            else:
                for name, part in zip(problem.variables, self._parts[1:], strict=True):
                    self._mean_indices[name] = self._append_columns(
                        _compute_other_means(part, clusters), False
                    )
        self.term_indices = np.empty(0, dtype=int)
        if problem.analysis is not None:
            self._append_terms(problem.analysis)
        self.matrix = np.vstack(self._parts)
        self._parts.clear()

    def _append_columns(self, columns: Array, is_indicator: bool) -> Array:
        self._parts.append(columns)
        self._is_indicator += [is_indicator] * len(columns)
        return np.arange(len(self._is_indicator) - len(columns), len(self._is_indicator))

    def _append_terms(self, analysis: AnalysisModel) -> None:
        design, frame = analysis.design, analysis.complete_frame(self.source_rows)
        interacting_names = {name for term in design.terms if len(term.factors) > 1 for name in term.factors}
        self._centers, self._scales = np.zeros((len(design.names), 1)), np.ones((len(design.names), 1))
        self._design_indices = np.zeros(len(design.names), dtype=int)
        for term in design.predictors:
            columns, rows = evaluate_terms(design, [term], frame), slice(term.start, term.stop)
            is_indicator = design.is_categorical(term) and interacting_names.isdisjoint(term.factors)
            if not is_indicator:
                self._centers[rows, 0], spreads = np.nanmean(columns, axis=1), np.nanstd(columns, axis=1)
                self._scales[rows, 0] = np.where(spreads > 0, spreads, 1.0)
            # A random start can combine values for which a term of several columns is undefined.
            columns = np.nan_to_num((columns - self._centers[rows]) / self._scales[rows], posinf=0, neginf=0)
            self._design_indices[rows] = self._append_columns(columns, is_indicator)
        self.term_indices = self._design_indices[self._design_indices > 0]

    def select_predictors(self, omitted_names: Collection[str], has_terms: bool = False) -> Predictors:
        """Return the columns of the variables other than `omitted_names`, and of all strata and clusters."""
        parts = [indices for name, indices in self.variable_indices.items() if name not in omitted_names]
        terms = [self.term_indices] * has_terms
        indices = np.concatenate([[0], *terms, *parts, *self._mean_indices.values()])
        block = _build_block(self.matrix[indices], self._groups)
        is_indicator = np.ones(block.column_count, dtype=bool)
        is_indicator[: len(indices)] = np.array(self._is_indicator)[indices]
        return Predictors(block, indices, is_indicator)

    def average_predictors(self, omitted_name: str) -> Predictors:
        """Return the mean of the other variables' columns in each cluster, with one row for each cluster."""
        clusters = np.asarray(self.problem.clusters)
        parts = [indices for name, indices in self.variable_indices.items() if name != omitted_name]
        indices = np.concatenate([[0], *parts])
        means = np.array([np.bincount(clusters, row) for row in self.matrix[indices]]) / np.bincount(clusters)
        return Predictors(Block((means,)), indices, np.array(self._is_indicator)[indices])

    def evaluate_terms(self, name: str, rows: Array, donors: Array) -> tuple[Array, Array]:
        """Return the indices and values of the analysis model's columns that read `name`, given `donors`."""
        analysis = self.problem.analysis
        if analysis is None or name not in analysis.design.variables:
            return self.variable_indices[name], self.problem.variables[name].encode_rows(donors)
        columns = [index for term in analysis.design.get_variable_terms(name) for index in term.columns]
        values = analysis.evaluate_candidates(name, rows, donors, self.source_rows)
        return self._design_indices[columns], (values - self._centers[columns]) / self._scales[columns]

    def assign_donors(self, variable: Variable, donors: Array) -> None:
        """Fill the missing rows of `variable`, and update every column that depends on it."""
        name, rows, indices = variable.name, variable.missing_rows, self.variable_indices[variable.name]
        self.source_rows[name][rows] = donors
        self.matrix[indices[:, None], rows] = variable.encode_rows(donors)
        if name in self._mean_indices:
            means = _compute_other_means(self.matrix[indices], np.asarray(self.problem.clusters))
            self.matrix[self._mean_indices[name]] = means
        if self.problem.analysis is not None and name in self.problem.analysis.design.variables:
            term_indices, values = self.evaluate_terms(name, rows, donors)
            self.matrix[term_indices[:, None], rows] = np.nan_to_num(values, posinf=0, neginf=0)


def _build_block(dense: Array, groups: Sequence[Array]) -> Block:
    """Append an indicator for each group, stored as codes, so that hundreds of strata cost one column."""
    block = Block((dense,))
    if not groups:
        return block
    parts = [(codes, None, int(codes.max()) + 1) for codes in groups]
    indices = np.arange(len(dense) + sum(count for *_, count in parts))
    column_map = ColumnMap(indices, indices, np.ones(len(indices)), (len(indices), len(indices)))
    return replace(block, coded=CodedFactors.from_parts(parts), column_map=column_map)


def _compute_other_means(columns: Array, clusters: Array) -> Array:
    """Return the mean of each column over the other rows of the cluster, or over all rows if there are none.

    A mean that included the row would predict its current value, and the chain would not mix.
    """
    other_counts, means = np.bincount(clusters)[clusters] - 1, np.empty_like(columns)
    for values, output in zip(columns, means, strict=True):
        other_sums = np.bincount(clusters, values)[clusters] - values
        output[:] = np.where(other_counts > 0, other_sums / other_counts.clip(1), values.mean())
    return means
