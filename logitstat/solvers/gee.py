"""Generalized estimating equations (Liang and Zeger 1986), solved by Fisher scoring."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logitstat.errors import ConvergenceError, DataError
from logitstat.families.base import INFINITE_PREDICTOR
from logitstat.families.glm import GLMFamily
from logitstat.solvers.maximum_likelihood import DEFAULT_MAX_ITERATIONS, maximize_likelihood
from logitstat.solvers.newton import maximize_objective
from logitstat.solvers.objective import IterationError, Objective, ObjectiveValue
from logitstat.solvers.problem import Problem, Solution
from logitstat.solvers.working_correlation import Panel, SingularCorrelationError, WorkingCorrelation
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.call_context import begin_pass
from logitstat.utils.parallel import WORKER_COUNT, map_reduce
from logitstat.utils.typing import Array

PANEL_SIZE = 2**18  # entries of a panel's dense design matrix, which then stays in the processor's cache
TOLERANCE = 1e-13  # the Newton decrement; the estimates are then within 3e-7 standard errors


class RowTerms(NamedTuple):
    """Pearson residuals for one trial, and the derivatives of the means on the same scale."""

    residuals: Array
    derivatives: Array


class Moments(NamedTuple):
    """The terms of each panel at a point, and the nuisance parameters that they give."""

    terms: list[RowTerms]
    dispersion: float
    correlations: Array


@dataclass(frozen=True)
class EstimatingEquations:
    """`independent` is the maximum-likelihood solution, whose basis and free parameters these share."""

    independent: Solution
    panels: list[Panel]
    correlation: WorkingCorrelation

    @cached_property
    def pair_counts(self) -> Array:
        return np.sum([self._sum_products(panel, np.ones(len(panel.block))) for panel in self.panels], axis=0)

    def _sum_products(self, panel: Panel, values: Array) -> Array:
        """As in geepack, a pair of rows counts as the product of their trials."""
        trials = panel.block.trials
        return self.correlation.sum_products(panel, values if trials is None else values * trials)

    def estimate_moments(self, point: Array) -> Moments:
        family, params = self.independent.family, self.independent.embed_free(point)
        assert isinstance(family, GLMFamily)

        def sum_panel(panel: Panel) -> tuple[list[RowTerms], float, float, Array]:
            block = panel.block
            link = family.link(family.compute_linear_predictor(block, params)[0])
            std_devs = np.sqrt(family.distribution.compute_variance(link))
            residuals = family.distribution.compute_errors(block.y, link) / std_devs
            return (
                [RowTerms(residuals, link.compute_derivative() / std_devs)],
                float(block.apply_weights(residuals) @ residuals),
                float(len(block) if block.weights is None else block.weights.sum()),
                self._sum_products(panel, residuals),
            )

        begin_pass()
        terms, square_sum, weight, product_sums = map_reduce(sum_panel, self.panels, use_threads=True)
        dispersion = square_sum / weight
        if not np.isfinite(dispersion):
            return Moments(terms, np.nan, product_sums)
        return Moments(
            terms,
            dispersion,
            self.correlation.estimate_parameters(product_sums / dispersion, self.pair_counts),
        )

    def weight_vectors(self, moments: Moments, index: int, vectors: Array) -> Array:
        """For panel `index`, return `v` with `X' v` equal to `D' inverse(V)` times standardized `vectors`."""
        panel, block = self.panels[index], self.panels[index].block
        factors = moments.terms[index].derivatives / moments.dispersion
        if block.trials is not None:
            vectors, factors = vectors * np.sqrt(block.trials), factors * np.sqrt(block.trials)
        if block.frequency_weights is not None:
            factors = factors * block.frequency_weights
        return self.correlation.multiply_inverse(panel, moments.correlations, vectors) * factors

    def evaluate_equations(self, point: Array, needs_information: bool) -> ObjectiveValue:
        """The equations are not the gradient of a function. Infinite noise accepts every feasible step."""
        moments = self.estimate_moments(point)
        if np.isnan(moments.dispersion):
            return ObjectiveValue(np.nan, np.zeros(len(point)))

        def sum_panel(index: int) -> Array:
            block, (residuals, derivatives) = self.panels[index].block, moments.terms[index]
            vectors = residuals[None]
            if needs_information:
                vectors = np.vstack([vectors, block.to_dense() * derivatives])
            return block.multiply_transpose(self.weight_vectors(moments, index, vectors))

        sums = map_reduce(sum_panel, range(len(self.panels)), use_threads=True)
        information = self.independent.restrict_to_free(sums[1:]) if needs_information else None
        return ObjectiveValue(0.0, sums[0, self.independent.free_indices], information, noise=np.inf)


@dataclass(frozen=True, kw_only=True)
class GEESolution(Solution):
    """`loglik` is the quasi-likelihood, and `information_factor` is that of the model-based covariance.

    `times` is in the order of the source.
    """

    equations: EstimatingEquations
    moments: Moments
    times: Array

    def evaluate_objective(self, point: Array, needs_information: bool) -> ObjectiveValue:
        raise DataError("This computation requires a likelihood, which a GEE fit does not have.")

    def refit_problem(
        self, columns: Array | None, problem: Problem | None = None, start: Array | None = None
    ) -> Solution:
        independent = maximize_likelihood(problem or self.problem, columns)
        return solve_gee(independent, self.times, self.equations.correlation, DEFAULT_MAX_ITERATIONS)

    @cached_property
    def cluster_scores(self) -> Array:
        """The estimating function of each cluster, `(parameter_count, cluster_count)`."""
        scores = []
        for index, (panel, terms) in enumerate(zip(self.equations.panels, self.moments.terms, strict=True)):
            (row_scores,) = self.equations.weight_vectors(self.moments, index, terms.residuals[None])
            scores.append(panel.block.sum_by_group(row_scores, panel.cluster_indices, len(panel.starts)))
        return np.hstack(scores)


def solve_gee(
    independent: Solution, times: Array, correlation: WorkingCorrelation, max_iterations: int
) -> GEESolution:
    """Start from the maximum-likelihood solution. `times` is the rank of each row's time."""
    equations = EstimatingEquations(independent, _split_panels(independent, times), correlation)
    if not equations.pair_counts.any() and len(equations.pair_counts):
        raise DataError(
            f"No cluster has two observations, so the {correlation.title} correlation cannot be estimated. "
            "Check clusters=, or use correlation='independence'."
        )
    # Scoring alone can oscillate under the log and identity links, so the secants are kept.
    objective = Objective(equations.evaluate_equations, TOLERANCE, is_information_approximate=True)
    try:
        if np.isnan((initial_value := equations.evaluate_equations(independent.point, True)).value):
            raise ConvergenceError(
                "GEE requires fitted probabilities strictly between 0 and 1, and the fit without correlation "
                "has one at 0 or 1. Check the predictors for extreme values; for risk ratios, use Poisson."
            )
        result = maximize_objective(objective, independent.point, max_iterations, initial_value=initial_value)
    except SingularCorrelationError:
        raise ConvergenceError(
            f"The estimated {correlation.title} working correlation is not positive definite. Use a simpler "
            "structure; correlation='independence' always gives valid standard errors."
        ) from None
    except IterationError as error:
        if independent.family.predictor_bounds is None:
            raise
        raise ConvergenceError(
            f"GEE found no solution with fitted probabilities strictly between 0 and 1 in {error.iteration} "
            "iterations, and with this link none may exist. For risk ratios, use Poisson; for risk "
            "differences, use Logit and tabulate_effects('risk_difference')."
        ) from error
    solved = independent.apply_result(
        result._replace(value=independent.evaluate_objective(result.point, False).value)
    )
    return GEESolution(
        **{field.name: getattr(solved, field.name) for field in fields(Solution)},
        equations=equations,
        moments=equations.estimate_moments(result.point),
        times=times,
    )


def _split_panels(independent: Solution, times: Array) -> list[Panel]:
    """Separated rows are omitted: their variance is 0, so they have no Pearson residual."""
    assert isinstance(independent.source, MemorySource)
    block, time_count = independent.source.block, int(times.max()) + 1
    keys = block.clusters.astype(np.int64) * time_count + times
    # NumPy's stable sort is a radix sort for integers of up to 16 bits.
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    if independent.cone is not None:
        (eta,) = independent.family.compute_limit_predictor(block, independent.params)
        order = order[np.abs(eta[order]) < INFINITE_PREDICTOR / 2]
    panel_count = -(-len(order) * block.column_count // PANEL_SIZE)
    panel_count += -panel_count % WORKER_COUNT * (panel_count > 1)
    clusters = block.clusters[order]
    starts = np.unique(
        np.searchsorted(clusters, clusters[np.arange(panel_count) * len(order) // panel_count])
    )
    return [
        Panel(block.take_rows(order[start:stop]), times[order[start:stop]], time_count)
        for start, stop in pairwise([*starts, len(order)])
    ]
