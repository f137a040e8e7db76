"""Out-of-fold predictions of a FitProcedure."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from logitstat.dataset.new_data import build_new_rows
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.procedure import FitProcedure
from logitstat.formula.design import Design
from logitstat.frames.columns import read_column
from logitstat.frames.frame import Frame
from logitstat.inference.prediction import predict_for_evaluation
from logitstat.metrics.sampling_variance import SurveyRows
from logitstat.model_selection.resampling import Splitter, Subsample, adapt_roles, fit_resamples
from logitstat.sources.memory import MemoryDataset
from logitstat.sources.memory_source import sort_by_group
from logitstat.utils.formatting import format_count
from logitstat.utils.typing import Array


class OutOfFoldPredictions(NamedTuple):
    """One row for each row and fold that holds copies of it, in data order.

    `predictions` is as `predict_for_evaluation` returns it. `clusters` codes dependent rows, if any are.
    """

    design: Design
    frame: Frame
    predictions: Array
    notes: list[str]
    clusters: Array | None
    survey: SurveyRows | None


def predict_out_of_fold(
    procedure: FitProcedure, dataset: MemoryDataset, splitter: Splitter
) -> OutOfFoldPredictions:
    design = dataset.design
    samples, fold_predictions, unseen_count, separated_count = [], [], 0, 0
    for fit, split in fit_resamples(procedure, dataset, splitter):
        estimate, frame = fit.estimate, split.test.select_frame(dataset)
        fold_predictions.append(predict_frame(estimate, frame, design))
        samples.append(split.test)
        if any(
            coding.levels != design.codings[name].levels for name, coding in estimate.design.codings.items()
        ):
            unseen_count += len(frame) - len(build_new_rows(estimate.design, frame, "nan").block)
        separated_count += estimate.is_separated

    notes = [f"These statistics use out-of-fold predictions from {len(samples)} folds."]
    if unseen_count:
        notes.append(
            f"{format_count(unseen_count, 'row')} had a level absent from the training folds, and used "
            "the reference level."
        )
    if separated_count:
        notes.append(
            f"{format_count(separated_count, 'fold')} had separation, so some predictions are exactly 0 or 1."
        )
    row_indices = np.concatenate([sample.row_indices for sample in samples])
    order = np.argsort(row_indices, kind="stable")
    pooled = Subsample(row_indices[order], np.hstack([sample.counts for sample in samples])[:, order])
    roles, frame = adapt_roles(design.roles), pooled.select_frame(dataset)
    if "groups" in roles:  # copies of a matched group in different folds are different groups
        fold_sizes = [len(sample.row_indices) for sample in samples]
        fold_indices = np.repeat(np.arange(len(samples)), fold_sizes)[order]
        groups = dataset.source.map_rows(lambda block: block.groups)[pooled.row_indices]
        frame = frame.replace_columns(
            {roles["groups"].info.columns[0]: read_column(groups * len(samples) + fold_indices, "groups")}
        )
    clusters = dataset.row_labels.get("groups", dataset.row_labels.get("clusters"))
    survey = SurveyRows.from_dataset(dataset)
    return OutOfFoldPredictions(
        replace(design, roles=roles),
        frame,
        np.hstack(fold_predictions)[:, order],
        notes,
        None if clusters is None else clusters[pooled.row_indices],
        survey and survey.take_rows(pooled.row_indices),
    )


def predict_frame(estimate: Estimate, frame: Frame, design: Design) -> Array:
    """Predict every row for the classes of `design`. A level that the fit lacks gets its reference level."""
    block = build_new_rows(estimate.design, frame, "reference").block
    values = sort_by_group(block).map_rows(partial(predict_for_evaluation, estimate, strict=False))
    return _align_classes(values, estimate.design, design)


def _align_classes(log_probabilities: Array, fold_design: Design, design: Design) -> Array:
    """Give probability 0 to the classes that the training folds lack."""
    labels, fold_labels = design.outcome.labels, fold_design.outcome.labels
    if design.outcome.kind not in ("classes", "ordered"):
        return log_probabilities
    aligned = np.full((len(labels), log_probabilities.shape[1]), -np.inf)
    aligned[[labels.index(label) for label in fold_labels]] = log_probabilities
    return aligned
