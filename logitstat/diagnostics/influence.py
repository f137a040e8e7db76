"""Leverage, Cook's distance and DFBETAS of a generalized linear model (Pregibon 1981)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from logitstat.covariance.sandwich import MAX_LEVERAGE, compute_leverage
from logitstat.diagnostics.check_result import (
    MAX_LISTED_NAMES,
    CheckResult,
    make_skipped_result,
    make_threshold_result,
)
from logitstat.errors import DataError
from logitstat.estimation.estimate import Fit
from logitstat.inference.coefficients import estimate_coefficients
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import require_standard_errors
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import InformationFactor
from logitstat.sources.memory import MemoryDataset
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.formatting import format_count, format_list
from logitstat.utils.typing import Array

MAX_COOKS_DISTANCE = 0.5  # the conventional limit for inspecting a row


def tabulate_influence(fitted: FittedModel, dfbetas: bool) -> pd.DataFrame:
    require_standard_errors(fitted.estimate, "influence measures")
    index = fitted.require_dataset("influence()").frame.index
    columns = ["leverage", "cooks_d", "std_resid"]
    if dfbetas:
        columns += [f"dfbetas_{name}" for name in fitted.estimate.names]
    values = compute_influence(fitted.require_fit("influence()"), dfbetas)
    return pd.DataFrame(values.T, index, columns, copy=False)


def check_influence(fit: Fit, dataset: MemoryDataset) -> CheckResult:
    name, frequency_weights = "Influential rows", dataset.source.block.frequency_weights
    leverage, distances, _ = compute_influence(fit)
    if frequency_weights is not None:  # convert to the distance of one observation of the row
        distances = distances * ((1 - leverage) / (frequency_weights - leverage)) ** 2
    if np.isnan(distances).all():
        return make_skipped_result(name, "Every row has leverage 1, so Cook's distance is undefined.")
    distances = np.nan_to_num(distances)
    row_indices = np.flatnonzero(distances > MAX_COOKS_DISTANCE)
    labels = dataset.frame.index[row_indices[np.argsort(-distances[row_indices])]]
    return make_threshold_result(
        name,
        float(distances.max()),
        len(labels) > 0,
        warning=f"Cook's distance exceeds {MAX_COOKS_DISTANCE} in {format_count(len(labels), 'row')}.",
        advice=f"Verify the data at index {format_list(labels, MAX_LISTED_NAMES)}, and compare with a fit "
        "without those rows.",
        otherwise=f"No Cook's distance exceeds {MAX_COOKS_DISTANCE}.",
    )


def compute_influence(fit: Fit, dfbetas: bool = False) -> Array:
    """Return leverage, Cook's distance and the standardized deviance residual, `(3, row_count)`.

    With `dfbetas`, one row for each coefficient follows. A row is deleted with its whole frequency weight.
    """
    estimate, solution = fit.estimate, fit.solution
    estimate.model.require_support("influence()", lambda model: model.is_glm)
    if estimate.gee:
        raise DataError(
            "influence() assumes independent rows, so it is not defined after GEE. cov_type='CR3' allows for "
            "influential clusters."
        )
    if estimate.firth:  # the hat matrix uses the unpenalized information
        information = solution.evaluate_objective(solution.params[solution.free_indices], True).information
        assert information is not None
        solution = replace(solution, information_factor=InformationFactor(information))
    family, params, covariance_factor = solution.family, solution.params, solution.covariance_factor
    residual_df = estimate.sample.nobs - solution.rank
    dispersion = family.estimate_dispersion(solution.loglik, residual_df)
    correlation_factor = solution.to_design(covariance_factor)
    correlation_factor = correlation_factor / np.linalg.norm(correlation_factor, axis=0)
    correlation_factor[:, ~np.isfinite(estimate_coefficients(estimate).value)] = np.nan

    def compute_block_influence(block: Block) -> Array:
        leverage = compute_leverage(solution, replace(block, frequency_weights=None), covariance_factor)
        one_minus_leverage = np.where(leverage < MAX_LEVERAGE, 1 - leverage, np.nan)
        # The residuals already include the trials.
        weights = block.apply_weights(np.ones(len(block))) / (1 if block.trials is None else block.trials)
        scale = np.sqrt(weights / dispersion / one_minus_leverage)
        pearson = scale * family.compute_residuals(block, params, "pearson")[0]
        deviance = scale * family.compute_residuals(block, params, "deviance")[0]
        measures = [leverage, pearson**2 * leverage / one_minus_leverage / solution.rank, deviance]
        if dfbetas:
            scores = family.evaluate_likelihood(block, params).row_scores
            changes = correlation_factor.T @ scores.compute_directional_derivatives(block, covariance_factor)
            deleted_dispersion = (
                dispersion * (residual_df - pearson**2) / (residual_df - 1) if family.has_dispersion else 1.0
            )
            measures += list(changes / one_minus_leverage / np.sqrt(deleted_dispersion))
        return np.array(measures)

    assert isinstance(solution.source, MemorySource)
    return solution.source.map_rows(compute_block_influence, len(covariance_factor))
