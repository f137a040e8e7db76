"""Multiple imputation of a frame: selection of the variables, and one chain for each imputation."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from logitstat.errors import DataError
from logitstat.formula.spec import ModelSpec
from logitstat.frames.frame import Frame
from logitstat.imputation.analysis_model import build_analysis_model
from logitstat.imputation.chain import Chain, find_cluster_donors
from logitstat.imputation.completed_data import CompletedData, ImputationModel
from logitstat.imputation.predictors import ImputationProblem
from logitstat.imputation.structure import RowStructure
from logitstat.imputation.variables import Variable, select_variables
from logitstat.sources.imputed import ImputedColumn
from logitstat.utils.blas import limit_blas_threads
from logitstat.utils.call_context import track_progress
from logitstat.utils.typing import Array


class ChainOptions(NamedTuple):
    imputation_count: int
    iteration_count: int
    seed: int


def impute_frame(
    frame: Frame,
    spec: ModelSpec | None,
    excluded_names: Sequence[str],
    structure: RowStructure,
    options: ChainOptions,
) -> tuple[CompletedData, ImputationModel]:
    """Each chain has its own random stream, so an imputation does not depend on `imputation_count`."""
    imputation_count, iteration_count, seed = options
    formula_names = [] if spec is None else spec.columns
    if conflicts := [name for name in formula_names if name in excluded_names]:
        raise DataError(f"{conflicts[0]} is in both formula= and exclude=. Remove it from one of them.")
    reasons = dict.fromkeys(excluded_names, "excluded") | dict(structure.column_roles)
    selection = select_variables(frame, reasons, [*formula_names, structure.weight_name])
    design_rng, *chain_rngs = np.random.default_rng(seed).spawn(imputation_count + 1)
    problem = ImputationProblem(selection.variables, len(frame), None, structure.strata, structure.clusters)
    if spec is not None:
        problem = replace(problem, analysis=build_analysis_model(spec, frame, selection, design_rng))
    with limit_blas_threads():  # the order of a threaded sum could change the nearest donor
        columns, traces = _run_chains(problem, chain_rngs, iteration_count)
    cluster_level_names = frozenset(
        variable.name
        for variable in problem.incomplete_variables
        if find_cluster_donors(variable, problem.clusters) is not None
    )
    factor_names = {name for name, variable in problem.variables.items() if variable.level_rows is not None}
    predictor_names = {*problem.variables, *formula_names}
    model = ImputationModel(
        iteration_count,
        seed,
        {
            variable.name: _describe_method(problem, variable, variable.name in cluster_level_names)
            for variable in problem.incomplete_variables
        },
        tuple(name for name in frame.names if name in predictor_names),
        frozenset(factor_names),
        {name: reason for name, reason in selection.unused_reasons.items() if name not in formula_names},
        None if problem.analysis is None else problem.analysis.design,
        cluster_level_names,
        structure.descriptions,
        traces,
    )
    return CompletedData(frame, columns, imputation_count, model), model


def _run_chains(
    problem: ImputationProblem, rngs: Sequence[np.random.Generator], iteration_count: int
) -> tuple[dict[str, ImputedColumn], dict[str, Array]]:
    variables, index_type = problem.incomplete_variables, np.min_scalar_type(problem.row_count)
    columns = {
        variable.name: ImputedColumn(
            variable.column,
            variable.missing_rows,
            np.empty((len(rngs), len(variable.missing_rows)), index_type),
        )
        for variable in variables
    }
    traces = {name: np.empty((2, len(rngs), iteration_count)) for name in columns}
    steps = list(product(range(len(rngs)), range(iteration_count))) if variables else []
    for index, iteration in track_progress(steps, "iterations"):
        if not iteration:
            chain = Chain(problem, rngs[index])
        for variable in variables:
            columns[variable.name].donors[index] = donors = chain.update_variable(variable)
            values = variable.column.values[donors]
            traces[variable.name][:, index, iteration] = values.mean(dtype=float), values.std(dtype=float)
    return columns, traces


def _describe_method(problem: ImputationProblem, variable: Variable, is_cluster_level: bool) -> str:
    if not variable.column_count:
        return "constant"
    is_predictor = problem.analysis is not None and variable.name not in problem.analysis.outcome_names
    is_compatible = is_predictor and not is_cluster_level
    if variable.level_rows is None:
        method = "rejection sampling" if is_compatible else "predictive mean matching"
    elif variable.column_count == 1:
        method = "logit"
    else:
        method = "ordinal logit" if variable.column.is_ordered else "multinomial logit"
    return f"{method}, by cluster" if is_cluster_level else method
