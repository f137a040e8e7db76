"""One chain of the Gibbs sampler, which imputes each incomplete column in turn given all the others."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln, xlogy

from logitstat.errors import DataError
from logitstat.estimation.registry import POISSON
from logitstat.families.base import Family
from logitstat.families.glm import GAUSSIAN_FAMILY
from logitstat.imputation.analysis_model import AnalysisModel, draw_initial_rows
from logitstat.imputation.donors import (
    CandidateFunction,
    ResidualProposal,
    compute_class_probabilities,
    draw_indices,
    match_predicted_means,
    sample_by_rejection,
)
from logitstat.imputation.posterior import ParameterDraw, Regression, draw_parameters, select_family
from logitstat.imputation.predictors import ImputationProblem, PredictorMatrix, Predictors
from logitstat.imputation.variables import Variable
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array

MAX_PARAMETER_COUNT = 3000  # of one imputation model, which is refitted hundreds of times
MIN_REPEATED_ROW_COUNT = 20  # rows that must repeat their cluster's value, to exclude chance agreement


class Chain:
    """The state of one imputation, which starts from random observed values."""

    def __init__(self, problem: ImputationProblem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        source_rows = {name: draw_initial_rows(variable, rng) for name, variable in problem.variables.items()}
        self.state = PredictorMatrix(problem, source_rows)
        self._modes: dict[str | None, Array] = {}
        self._outcome: tuple[Family, Array] | None = None
        self._outcome_family: Family | None = None
        self._distinct_values: dict[str, tuple[Array, Array]] = {}
        self._cluster_donors = {
            variable.name: find_cluster_donors(variable, problem.clusters)
            for variable in problem.incomplete_variables
        }

    def update_variable(self, variable: Variable) -> Array:
        """Draw and return new donors for the missing rows of `variable`."""
        analysis, name = self.problem.analysis, variable.name
        if not variable.column_count:  # every observed value is the same
            return self.state.source_rows[name][variable.missing_rows]
        if (cluster_donors := self._cluster_donors[name]) is not None:
            donors = self._draw_by_cluster(variable, cluster_donors)
        elif analysis is None or name in analysis.outcome_names:
            omitted_names = [name] if analysis is None else [name, *analysis.design.variables]
            predictors = self.state.select_predictors(omitted_names, has_terms=True)
            rows = variable.observed_rows
            donors = self._draw_donors(variable, predictors, rows, rows, variable.missing_rows)
            self._outcome = None
        else:
            donors = self._draw_compatible_donors(variable, analysis)
        self.state.assign_donors(variable, donors)
        return donors

    def _draw_parameters(self, key: str | None, regression: Regression) -> ParameterDraw:
        """`key` is the column that the regression predicts, or None for the analysis model."""
        family, column_count = regression.family, regression.block.column_count
        if (parameter_count := family.equation_count * column_count) > MAX_PARAMETER_COUNT:
            raise DataError(
                f"The imputation model of {key or 'the outcome'} has {parameter_count:,} parameters, and the "
                f"limit is {MAX_PARAMETER_COUNT:,}. Merge its levels, or name more columns in exclude=."
            )
        draw = draw_parameters(regression, self._modes.get(key), self.rng)
        self._modes[key] = draw.mode
        return draw

    def _draw_donors(
        self, variable: Variable, predictors: Predictors, donors: Array, fitted_rows: Array, new_rows: Array
    ) -> Array:
        """Regress the values of `donors` on `fitted_rows` of the predictors, and draw for `new_rows`."""
        family, new_block = select_family(variable), predictors.block.take_rows(new_rows)
        block = replace(predictors.block.take_rows(fitted_rows), y=variable.values[donors])
        draw = self._draw_parameters(variable.name, Regression(family, block, predictors.is_indicator))
        if variable.level_rows is None:
            means = block.multiply_vector(draw.mode), new_block.multiply_vector(draw.params)
            return donors[match_predicted_means(*means, self.rng)]
        probabilities = compute_class_probabilities(family, new_block, draw.params)
        return variable.level_rows[draw_indices(probabilities, self.rng)]

    def _draw_by_cluster(self, variable: Variable, cluster_donors: Array) -> Array:
        """Impute one value for each cluster that has none, from the cluster means of the other columns."""
        donors, observed = cluster_donors.copy(), np.flatnonzero(cluster_donors >= 0)
        if len(missing := np.flatnonzero(cluster_donors < 0)):
            predictors = self.state.average_predictors(variable.name)
            donors[missing] = self._draw_donors(variable, predictors, donors[observed], observed, missing)
        self._outcome = None
        return donors[np.asarray(self.problem.clusters)[variable.missing_rows]]

    def _draw_compatible_donors(self, variable: Variable, analysis: AnalysisModel) -> Array:
        """Draw from f(x | other predictors) × f(outcome | x, other predictors), both fitted to all rows."""
        name, family, rows = variable.name, select_family(variable), variable.missing_rows
        compute_likelihood = self._draw_outcome_likelihood(variable, analysis)
        block, _, is_indicator = self.state.select_predictors([name, *analysis.outcome_names])
        values = variable.values[self.state.source_rows[name]]
        draw = self._draw_parameters(name, Regression(family, replace(block, y=values), is_indicator))
        new_block, current_donors = block.take_rows(rows), self.state.source_rows[name][rows]
        if variable.level_rows is not None:  # the few candidates of a factor are enumerated
            candidates = np.broadcast_to(variable.level_rows[:, None], (len(variable.level_rows), len(rows)))
            weights = compute_class_probabilities(family, new_block, draw.params)
            weights *= compute_likelihood(np.arange(len(rows)), candidates)
            donors = variable.level_rows[draw_indices(weights, self.rng)]
            return np.where(weights.any(axis=0), donors, current_donors)
        if name not in self._distinct_values:
            distinct, indices = np.unique(variable.values[variable.observed_rows], return_index=True)
            self._distinct_values[name] = distinct, variable.observed_rows[indices]
        means = block.multiply_vector(draw.mode)
        residuals = values - means
        residuals *= np.sqrt(draw.dispersion) / (residuals.std() or 1.0)
        proposal = ResidualProposal(
            means, residuals, new_block.multiply_vector(draw.params), *self._distinct_values[name]
        )
        return sample_by_rejection(proposal, compute_likelihood, current_donors, self.rng)

    def _draw_outcome_likelihood(self, variable: Variable, analysis: AnalysisModel) -> CandidateFunction:
        """Draw the analysis model's parameters. Columns outside the formula enter it as linear terms."""
        state = self.state
        predictors = state.select_predictors([*analysis.outcome_names, *analysis.design.variables], True)
        family, y = self._outcome = self._outcome or self._evaluate_outcome(analysis, predictors)
        block = replace(predictors.block, y=y)
        draw = self._draw_parameters(None, Regression(family, block, predictors.is_indicator))
        eta = family.compute_linear_predictor(block, draw.params)
        coefficient_count = family.equation_count * block.column_count
        coefficients = np.zeros((family.equation_count, len(state.matrix)))
        coefficients[:, predictors.indices] = draw.params[:coefficient_count].reshape(len(eta), -1)[
            :, : len(predictors.indices)
        ]

        def compute_likelihood(cells: Array, donors: Array) -> Array:
            rows = np.tile(variable.missing_rows[cells], len(donors))
            indices, values = state.evaluate_terms(variable.name, rows, donors.ravel())
            changes = Block((values - state.matrix[indices[:, None], rows],), y=y[rows], offset=eta[:, rows])
            params = np.append(coefficients[:, indices], draw.params[coefficient_count:])
            deviances = family.compute_residuals(changes, params, "deviance") ** 2
            is_defined = np.isfinite(values).all(axis=0) & ~np.isnan(deviances)
            return np.where(is_defined, np.exp(-deviances / (2 * draw.dispersion)), 0.0).reshape(donors.shape)

        return compute_likelihood

    def _evaluate_outcome(self, analysis: AnalysisModel, predictors: Predictors) -> tuple[Family, Array]:
        """Return the outcome's family and values. Counts get the better of the Poisson and linear models."""
        outcome = analysis.evaluate_outcome(self.state.source_rows)
        numbers = outcome.column.values.astype(float)
        if self._outcome_family is None:
            is_count = outcome.level_rows is None and numbers.min() >= 0 and not (numbers % 1).any()
            is_poisson = is_count and self._prefers_poisson(numbers, predictors)
            self._outcome_family = POISSON.family if is_poisson else select_family(outcome)
        family = self._outcome_family
        return family, numbers if family is POISSON.family else outcome.values

    def _prefers_poisson(self, counts: Array, predictors: Predictors) -> bool:
        block, is_indicator = replace(predictors.block, y=counts), predictors.is_indicator
        poisson, linear = (
            draw_parameters(Regression(family, block, is_indicator), None, self.rng)
            for family in (POISSON.family, GAUSSIAN_FAMILY)
        )
        means = np.exp(block.multiply_vector(poisson.mode))
        poisson_loglik = np.mean(xlogy(counts, means) - means - gammaln(counts + 1))
        return bool(poisson_loglik > -(np.log(2 * np.pi * linear.dispersion) + 1) / 2)


def find_cluster_donors(variable: Variable, clusters: Array | None) -> Array | None:
    """If `variable` is constant within clusters, return an observed row of each cluster, or -1."""
    if clusters is None:
        return None
    rows = variable.observed_rows
    donors = np.full(int(clusters.max()) + 1, -1)
    donors[clusters[rows]] = rows
    is_constant = np.array_equal(variable.values[rows], variable.values[donors[clusters[rows]]])
    return donors if is_constant and len(rows) - (donors >= 0).sum() >= MIN_REPEATED_ROW_COUNT else None
