"""Residuals in the forms that plots require: averaged in bins, or on the normal scale."""

import numpy as np
from scipy.special import betainc, ndtri, pdtr

from logitstat.errors import DataError
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.prediction import predict_mean
from logitstat.linalg.block import Block
from logitstat.results.evaluation.binary import BinaryEvaluation
from logitstat.results.evaluation.classes import ClassEvaluation
from logitstat.results.predictions import PredictionOptions, prepare_training_rows
from logitstat.results.scoring import evaluate_model
from logitstat.utils.typing import Array

MAX_DEFAULT_BINS = 100  # more bins overlap in a figure of default size
QUANTILE_SAMPLE_SIZE = 100_000  # rows that locate bin edges to within a fraction of a bin
MAX_EXPANDED_ROWS = 1_000_000  # limits memory; frequency weights with a larger sum are sampled
MIN_TAIL_PROBABILITY = 1e-16  # the spacing of float64 below 1, which keeps normal scores finite


def predict_training_means(fitted: FittedModel) -> Array:
    """Return `(mean_count, row_count)`. A Poisson model's mean for a binary outcome may exceed 1."""
    fitted.require_dataset("A residual plot")
    source = prepare_training_rows(fitted).source
    return source.map_rows(lambda block: predict_mean(fitted.estimate, block, strict=False))


def compute_binned_residuals(fitted: FittedModel, bin_count: int | None) -> dict[str, Array]:
    """Return each bin's mean prediction, mean residual and standard error, `(3, bin_count)`, by class.

    A binary outcome has the single key "".
    """
    evaluation = evaluate_model(fitted, None, None, 0.5, PredictionOptions())
    assert isinstance(evaluation, BinaryEvaluation | ClassEvaluation)
    has_sampling_weights = fitted.estimate.has_sampling_weights  # their sums are not sample sizes
    sample_size = (
        fitted.estimate.sample.nobs if has_sampling_weights else evaluation.confusion.to_numpy().sum()
    )
    bin_count = bin_count or int(np.clip(np.sqrt(sample_size), 2, MAX_DEFAULT_BINS))
    if isinstance(evaluation, ClassEvaluation):
        evaluations = {str(label): evaluation.against_rest(label) for label in evaluation.labels}
    else:
        evaluations = {"": evaluation}
    bins_by_class = {}
    for label, class_evaluation in evaluations.items():
        table = class_evaluation.calibration(bin_count)
        predicted, observed, row_counts = table[["predicted", "observed", "rows"]].to_numpy().T
        std_error = np.sqrt(predicted * (1 - predicted) / row_counts) * (
            np.nan if has_sampling_weights else 1
        )
        bins_by_class[label] = np.array([predicted, observed - predicted, std_error])
    return bins_by_class


def compute_residual_trend(means: Array, residuals: Array, block: Block, bin_count: int | None) -> Array:
    """Return the average mean and residual, `(2, bin_count)`, in quantile bins of `means`."""
    bin_count = bin_count or int(np.clip(np.cbrt(len(means)), 2, MAX_DEFAULT_BINS))
    edges = np.quantile(means[:: 1 + len(means) // QUANTILE_SAMPLE_SIZE], np.arange(1, bin_count) / bin_count)
    bin_indices = np.searchsorted(edges, means)
    weights, *sums = (
        np.bincount(bin_indices, block.apply_weights(values))
        for values in (np.ones(len(block)), means, residuals)
    )
    return (np.array(sums) / weights)[:, weights > 0]


def compute_normal_scores(fitted: FittedModel, block: Block, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return normal quantiles, and sorted residuals that are standard normal under the model.

    A discrete outcome gets randomized quantile residuals (Dunn and Smyth 1996).
    """
    indices, means = _expand_frequencies(block, rng), predict_training_means(fitted)
    sampling_weights = block.apply_weights(np.ones(len(block)))
    for counts in (block.frequency_weights, block.trials):
        sampling_weights = sampling_weights if counts is None else sampling_weights / counts
    weights, family = sampling_weights[indices], fitted.estimate.family
    if family.has_dispersion:
        residuals = (block.y - means[0])[indices]
        scores = residuals / np.sqrt(np.average(residuals**2, weights=weights))
        if not np.isfinite(scores).all():
            raise DataError("The model fits every row exactly, so there are no residuals to plot.")
    else:
        compute_cdf = _compute_class_cdf if family.is_probability else _compute_poisson_cdf
        lower, upper = compute_cdf(means, block)[:, indices]
        probabilities = lower + rng.random(len(indices)) * (upper - lower)
        scores = ndtri(probabilities.clip(MIN_TAIL_PROBABILITY, 1 - MIN_TAIL_PROBABILITY))
    order = np.argsort(scores)
    return ndtri((np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()), scores[order]


def _expand_frequencies(block: Block, rng: np.random.Generator) -> Array:
    """Return row indices, each repeated by its frequency weight."""
    indices, frequencies = np.arange(len(block)), block.frequency_weights
    if frequencies is None:
        return indices
    if frequencies.sum() <= MAX_EXPANDED_ROWS:
        return np.repeat(indices, frequencies.astype(int))
    return rng.choice(indices, MAX_EXPANDED_ROWS, p=frequencies / frequencies.sum())


def _compute_poisson_cdf(means: Array, block: Block) -> Array:
    """Return P(Y < y) and P(Y <= y), `(2, row_count)`."""
    counts = block.y.astype(float)
    return np.array([np.where(counts > 0, pdtr(counts - 1, means[0]), 0), pdtr(counts, means[0])])


def _compute_class_cdf(means: Array, block: Block) -> Array:
    """Return P(Y < y) and P(Y <= y), `(2, row_count)`, for a class index or a binomial count."""
    if (trials := block.trials) is not None:
        events = np.rint(block.y * trials) - np.array([[1], [0]])
        return np.select(
            [events < 0, events >= trials], [0, 1], betainc(trials - events, events + 1, 1 - means[0])
        )
    probabilities = means if len(means) > 1 else np.vstack([1 - means, means])
    observed = block.y.astype(int), np.arange(len(block))
    upper = probabilities.cumsum(axis=0)[observed]
    return np.array([upper - probabilities[observed], upper])
