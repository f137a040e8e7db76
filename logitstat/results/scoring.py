"""The Evaluation of a model's predictions on a frame, with the frame's outcome, weights and clusters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from logitstat.dataset.filtering import require_numeric
from logitstat.dataset.groupings import choose_resampling_unit, read_cluster_codes
from logitstat.dataset.new_data import build_new_rows, read_new_data
from logitstat.dataset.new_outcomes import read_available_weights, read_outcome_values, read_trial_counts
from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.families.base import Family
from logitstat.formula.design import Design
from logitstat.formula.spec import get_role_column_name
from logitstat.frames.columns import read_column
from logitstat.frames.frame import Frame, align_values, is_dask_frame
from logitstat.frames.identifiers import to_group_levels
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.prediction import needs_log_probabilities, predict_for_evaluation, predict_mean
from logitstat.metrics.sampling_variance import SurveyRows
from logitstat.results.evaluation.base import Evaluation, Observations
from logitstat.results.evaluation.binary import BinaryEvaluation
from logitstat.results.evaluation.classes import ClassEvaluation
from logitstat.results.evaluation.linear import CountEvaluation, LinearEvaluation
from logitstat.results.predictions import (
    PredictionOptions,
    count_invalid_means,
    describe_invalid_means,
    prepare_rows,
)
from logitstat.utils.formatting import format_count
from logitstat.utils.typing import Array, ColumnArgument, ColumnValues, TableData

TRAINING_ROWS_NOTE = "These statistics use the training rows, so they are optimistic. See cross_validate()."


def evaluate_model(
    fitted: FittedModel,
    data: TableData | None,
    y: ColumnValues | None,
    threshold: float,
    options: PredictionOptions,
    sampling_weights: ColumnArgument | None = None,
) -> Evaluation:
    """Evaluate a fitted model on new data. If `data` is None, use the training rows."""
    estimate, design = fitted.estimate, fitted.estimate.design
    notes: list[str] = []
    if data is None:
        if y is not None:
            raise DataError("y= is the outcome of new rows, so it requires data=.")
        if sampling_weights is not None:
            raise DataError("sampling_weights= weights new rows, so it requires data=.")
        dataset = fitted.require_rows("evaluate(data=None)")
        rows = prepare_rows(fitted, None, options)
        notes.append(TRAINING_ROWS_NOTE)
    elif is_dask_frame(data):
        raise DataError(
            "evaluate() requires the rows in memory. Pass a sample, such as ddf.sample(frac=0.01).compute()."
        )
    else:
        frame = read_new_data(design, data, offset=options.offset, groups=options.groups, y=y)
        rows = prepare_rows(fitted, frame, PredictionOptions(options.unseen))
        if options.unseen == "reference" and (
            unseen_count := rows.source.row_count - len(build_new_rows(design, frame, "nan").block)
        ):
            notes.append(
                f"{format_count(unseen_count, 'row')} had a level absent from the training data, "
                "and used the reference level (unseen='reference')."
            )
    if estimate.mixed:
        notes.append("The predictions integrate over the random effects, as for a new group.")
    means, log_probabilities = rows.apply_function(predict_mean), None
    if needs_log_probabilities(estimate, means):
        log_probabilities = rows.apply_function(predict_for_evaluation)
    notes += _describe_omitted_rows(estimate.family, count_invalid_means(rows, means))
    if data is None:
        clusters, survey = dataset.row_labels.get("clusters"), SurveyRows.from_dataset(dataset)
        observations = read_observations(design, rows.frame, notes, clusters, survey=survey)
    else:
        observations = read_new_observations(estimate, rows.frame, notes, sampling_weights)
    return build_evaluation(design, estimate.family, observations, threshold, means, log_probabilities)


def evaluate_predictions(
    design: Design, family: Family, observations: Observations, predictions: Array, threshold: float = 0.5
) -> Evaluation:
    """Evaluate the output of `predict_for_evaluation(strict=False)`, such as out-of-fold predictions."""
    means, log_probabilities = predictions, None
    if _has_classes(design):
        means, log_probabilities = np.exp(predictions), predictions
        is_invalid = family.find_invalid_means(means).any(axis=0)  # a negative mean has a complement above 1
        means[:, is_invalid] = np.nan
        notes = [*observations.notes, *_describe_omitted_rows(family, int(is_invalid.sum()))]
        observations = replace(observations, notes=notes)
    return build_evaluation(design, family, observations, threshold, means, log_probabilities)


def build_evaluation(
    design: Design,
    family: Family,
    observations: Observations,
    threshold: float,
    means: Array,
    log_probabilities: Array | None = None,
) -> Evaluation:
    """Both arrays are `(class_count, row_count)`. `means` can have one row: the event's, or a mean."""
    outcome = design.outcome
    is_binary = family.is_probability and outcome.kind in ("binary", "trials")
    if threshold != 0.5 and not is_binary:
        raise DataError("threshold= applies only to the predicted probabilities of a binary outcome.")
    if outcome.kind == "number":
        return LinearEvaluation(observations, means[0])
    if not family.is_probability:  # with an offset, a Poisson model predicts a count even for a 0/1 outcome
        return CountEvaluation(observations, means[-1])
    if not is_binary:
        transposed = None if log_probabilities is None else log_probabilities.T
        return ClassEvaluation(observations, means.T, outcome.labels, transposed)
    log_odds = None if log_probabilities is None else log_probabilities[1] - log_probabilities[0]
    if outcome.kind == "binary":
        return BinaryEvaluation(observations, means[-1], outcome.labels, threshold, log_odds)
    return BinaryEvaluation(
        observations,
        np.tile(means[-1], 2),
        threshold=threshold,
        log_odds=None if log_odds is None else np.tile(log_odds, 2),
        event_description=f"{outcome.name} out of {design.roles['trials'].name}",
    )


def _describe_omitted_rows(family: Family, invalid_count: int) -> list[str]:
    if not invalid_count:
        return []
    return [f"{describe_invalid_means(family, invalid_count)} The statistics omit those rows."]


def _has_classes(design: Design) -> bool:
    return design.outcome.kind not in ("number", "count")


def read_observations(
    design: Design,
    frame: Frame,
    notes: Sequence[str] = (),
    clusters: Array | None = None,
    sampling_weights: ColumnArgument | None = None,
    survey: SurveyRows | None = None,
) -> Observations:
    """Read the outcome and the weights. `sampling_weights` replaces those that the model names."""
    outcome, roles, notes = design.outcome, design.roles, list(notes)
    outcome_column = get_role_column_name("y")
    if roles["outcome"].info.columns == (outcome_column,) and outcome_column not in frame.names:
        raise DataError("The model was fitted to arrays, so new rows need their outcome: pass y=.")
    y = read_outcome_values(design, frame)

    weights_by_role = {}
    if sampling_weights is not None:
        weights_by_role["sampling_weights"] = _read_sampling_weights(sampling_weights, frame)
        if isinstance(sampling_weights, str) and "freq_weights" in roles:  # one column never counts twice
            is_same_column = roles["freq_weights"].info.columns == (sampling_weights,)
            roles = {role: roles[role] for role in roles if role != "freq_weights" or not is_same_column}
    model_roles = [role for role in ("freq_weights", "sampling_weights") if role in roles]
    unread_roles = [role for role in model_roles if role not in weights_by_role]
    weights_by_role |= read_available_weights(design, frame, unread_roles)
    for role in model_roles:
        if role not in weights_by_role:
            notes.append(f"The data has no {roles[role].name}, so these statistics are unweighted.")

    if "groups" in roles:
        groups = frame.get_column(roles["groups"].info.columns[0]).to_levels().values.astype(np.intp) + 1
        y[np.bincount(groups, np.nan_to_num(y))[groups] != 1] = np.nan  # group 0 has the missing identifiers
        if clusters is None and survey is None:  # the outcomes and predictions of a group are dependent
            clusters = groups
        notes.append(
            "A prediction is the probability of being the only event in a group, so only groups with "
            "exactly one event are evaluated."
        )
    if (counts := weights_by_role.get("freq_weights")) is not None:
        y, counts = np.where(np.isnan(counts), np.nan, y), np.nan_to_num(counts.astype(float), nan=1.0)
    observations = Observations(y, counts, False, clusters, frame.index, outcome.name, notes, survey=survey)
    if outcome.kind == "trials":
        observations = _expand_trials(design, frame, observations)
    if (weights := weights_by_role.get("sampling_weights")) is None:
        return observations
    return observations.add_sampling_weights(np.resize(weights.astype(float), len(observations.y)))


def read_new_observations(
    estimate: Estimate,
    frame: Frame,
    notes: Sequence[str] = (),
    sampling_weights: ColumnArgument | None = None,
) -> Observations:
    """Read rows other than the training rows, with the clusters of the fit if they have that column."""
    clusters, cluster_notes = _read_clusters(estimate, frame)
    observations = read_observations(estimate.design, frame, notes, clusters, sampling_weights)
    survey = estimate.covariance.survey
    has_dependent_rows = survey is not None and (estimate.covariance.cluster_count or survey.replicate_count)
    if has_dependent_rows and clusters is None and observations.has_sampling_weights:
        return replace(observations, has_unknown_design=True)
    return replace(observations, notes=[*observations.notes, *cluster_notes])


def _read_sampling_weights(weights: ColumnArgument, frame: Frame) -> Array:
    role = "sampling_weights"
    if isinstance(weights, str):
        return require_numeric(role, weights, frame.get_column(weights)).values
    return require_numeric(role, role, read_column(align_values(weights, frame.index, role), role)).values


def _expand_trials(design: Design, frame: Frame, observations: Observations) -> Observations:
    """Replace each row by two: its events and its non-events, weighted by their counts."""
    event_counts, trials = read_trial_counts(design, frame, observations.y)
    index = frame.index
    counts = np.concatenate([event_counts, trials - event_counts])
    weights = counts if observations.weights is None else counts * np.tile(observations.weights, 2)
    return replace(
        observations,
        y=np.where(np.isnan(weights), np.nan, np.repeat([1.0, 0.0], len(trials))),
        weights=np.nan_to_num(weights),
        clusters=None if observations.clusters is None else np.tile(observations.clusters, 2),
        index=index.append(index),
        survey=observations.survey and observations.survey.take_rows(np.tile(np.arange(len(index)), 2)),
    )


def _read_clusters(estimate: Estimate, frame: Frame) -> tuple[Array | None, list[str]]:
    """Return the codes of the model's cluster column in new data, and any notes on the intervals."""
    design, name, codes = estimate.design, estimate.covariance.cluster_name, None
    if not ((estimate.covariance.cluster_count or estimate.mixed) and _has_classes(design)):
        return None, []
    if estimate.mixed:
        grouping = design.random_layout.groupings[choose_resampling_unit(estimate.mixed.level_counts)]
        name, codes = grouping.name, read_cluster_codes(design, grouping, frame)
    elif name and name in frame.names:
        codes = to_group_levels(name, frame.get_column(name)).values.astype(np.intp)
    if codes is None:
        description = f"no column {name}" if name else "no cluster column"
        return None, [f"The data has {description}, so the intervals treat the rows as independent."]
    if not (missing_count := int(np.count_nonzero(codes < 0))):
        return codes, []
    codes[codes < 0] = -1 - np.arange(missing_count)
    return codes, [f"{name} is missing in {format_count(missing_count, 'row')}; each counts as one cluster."]
