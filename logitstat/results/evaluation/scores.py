"""The evaluation of probabilities or scores from any model."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from logitstat.dataset.filtering import require_numeric
from logitstat.errors import DataError
from logitstat.formula.outcome import encode_binary_outcome
from logitstat.frames.columns import read_column, to_level_key
from logitstat.frames.frame import align_values, read_frame, read_matrix
from logitstat.frames.identifiers import to_group_levels
from logitstat.results.evaluation.base import Evaluation, Observations
from logitstat.results.evaluation.binary import BinaryEvaluation
from logitstat.results.evaluation.classes import ClassEvaluation
from logitstat.results.evaluation.ranking import RankingEvaluation
from logitstat.utils.formatting import format_count, format_list
from logitstat.utils.generated_index import GeneratedIndex, has_row_labels
from logitstat.utils.typing import Array, ColumnValues, Label, TableData
from logitstat.utils.validation import validate_choice

PROBABILITY_SUM_TOLERANCE = 1e-3  # allows for class probabilities that were rounded to four decimals


def evaluate(
    y: ColumnValues,
    probabilities: ColumnValues | TableData,
    *,
    event: Label | None = None,
    threshold: float = 0.5,
    weights: ColumnValues | None = None,
    sampling_weights: ColumnValues | None = None,
    clusters: ColumnValues | None = None,
) -> Evaluation:
    """Evaluate the probabilities of any model.

    Parameters
    ----------
    y : Series or array
        The outcomes.
    probabilities : Series, array or DataFrame
        The probability of the event, or a frame with a column named for each class. pandas objects are
        aligned by index. Other inputs, and predictions for data without an index, are matched by position.
        Rows with a missing outcome or probability are excluded, and counted in `unscored`.
    event : label, optional
        Required unless the outcome is 1/0, True/False or yes/no.
    threshold : float
        With two classes, the event is predicted where its probability is at least this.
    weights : Series or array, optional
        Frequency weights.
    sampling_weights : Series or array, optional
        Inverse probabilities of selection. The measures are weighted, and their intervals are design-based.
    clusters : Series or array, optional
        Each row's cluster, such as a patient or a clinic. The intervals then allow for dependent rows.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> evaluation = evaluate(["no", "no", "yes", "yes"], [0.1, 0.4, 0.35, 0.8])
    >>> evaluation.confusion
    predicted  no  yes
    actual
    no          2    0
    yes         1    1
    >>> evaluation.auc
    0.75
    """
    reader = InputReader(y, probabilities, weights, sampling_weights, clusters)
    build_observations = partial(
        reader.build_observations, weights=weights, clusters=clusters, sampling_weights=sampling_weights
    )
    if not _has_several_columns(probabilities):
        values = reader.read_probabilities(probabilities, "probabilities")
        events, labels = encode_binary_outcome(reader.outcome, event)
        return BinaryEvaluation(build_observations(events), values, labels, threshold)

    class_labels, values = _read_class_probabilities(reader, probabilities)
    class_indices = _encode_classes(reader.outcome, class_labels)
    if len(class_labels) == 2:
        is_event, labels = encode_binary_outcome(class_labels, event)
        events = np.where(class_indices < 0, np.nan, is_event[class_indices])
        observations = build_observations(events)
        return BinaryEvaluation(observations, values[:, is_event.argmax()], labels, threshold)
    if event is not None or threshold != 0.5:
        raise DataError(
            "event= and threshold= do not apply to several classes, where the most probable class is "
            "predicted. For one class, use evaluate(y, probabilities).against_rest(label, threshold)."
        )
    observations = build_observations(np.where(class_indices < 0, np.nan, class_indices))
    return ClassEvaluation(observations, values, class_labels)


def evaluate_ranking(
    y: ColumnValues,
    score: ColumnValues,
    higher_is_event: bool = True,
    *,
    event: Label | None = None,
    weights: ColumnValues | None = None,
    sampling_weights: ColumnValues | None = None,
    clusters: ColumnValues | None = None,
) -> RankingEvaluation:
    """Evaluate how well any score, such as points or a biomarker, ranks a binary outcome.

    Parameters
    ----------
    y, event, weights, sampling_weights, clusters
        As for `evaluate`.
    score : Series or array
        Numbers on any scale. Rows with a missing outcome or score are excluded, and counted in `unscored`.
    higher_is_event : bool
        Pass False if lower scores predict the event, as credit scores predict default.

    Returns
    -------
    RankingEvaluation
        With `auc`, `gini`, `ks`, `auc_ci()`, `gains()`, `roc()`, `summary()` and their plots.

    Examples
    --------
    >>> ranking = evaluate_ranking([0, 0, 1, 1], [720, 640, 650, 580], higher_is_event=False)
    >>> ranking.auc, ranking.gini, ranking.ks
    (0.75, 0.5, 0.5)
    """
    validate_choice("higher_is_event=", higher_is_event, [True, False])
    reader = InputReader(y, score, weights, sampling_weights, clusters)
    scores = reader.read_numbers(score, "score")
    events, labels = encode_binary_outcome(reader.outcome, event)
    observations = reader.build_observations(events, weights, clusters, sampling_weights)
    return RankingEvaluation(observations, scores, labels, higher_is_event)


class InputReader:
    """Reads vectors in one row order: that of the first input with row labels, or else by position."""

    def __init__(self, y: Any, *other_inputs: Any) -> None:
        if isinstance(y, str) or not hasattr(y, "__len__"):
            raise DataError(f"y must be a Series or an array of outcomes, not a {type(y).__name__}.")
        indexes = (values.index for values in (y, *other_inputs) if has_row_labels(values))
        self.index: pd.Index = next(indexes, GeneratedIndex(len(y)))
        self.outcome = self.align_rows(y, "y")
        name = getattr(self.outcome, "name", None)
        self.outcome_name = name if isinstance(name, str) else ""

    def align_rows(self, values: Any, name: str) -> Any:
        if isinstance(values, str) or not hasattr(values, "__len__"):
            raise DataError(f"{name} must have one value for each row, but is a {type(values).__name__}.")
        if _get_shape(values)[1:] == (1,) and not isinstance(values, pd.DataFrame):
            values = np.asarray(values)[:, 0]
        return align_values(values, self.index, name)

    def read_numbers(self, values: Any, name: str) -> Array:
        column = read_column(self.align_rows(values, name), name)
        return np.asarray(require_numeric("The values", name, column).values, dtype=float)

    def read_probabilities(self, values: Any, name: str) -> Array:
        probabilities = self.read_numbers(values, name)
        if (is_invalid := (probabilities < 0) | (probabilities > 1)).any():
            raise DataError(
                f"The values of {name} must be between 0 and 1, but include "
                f"{format_list(probabilities[is_invalid], 3)}. Convert log-odds with logitstat.sigmoid."
            )
        return probabilities

    def build_observations(
        self,
        y: Array,
        weights: ColumnValues | None,
        clusters: ColumnValues | None = None,
        sampling_weights: ColumnValues | None = None,
    ) -> Observations:
        counts = None if weights is None else self.read_numbers(weights, "weights")
        if counts is not None:
            is_invalid = ~np.isfinite(counts) | (counts < 0) | (counts != counts.round())
            if is_invalid.any():
                raise DataError(
                    "weights are frequencies, so they must be non-negative integers, but include "
                    f"{format_list(counts[is_invalid], 3)}."
                )
        codes = None if clusters is None else self._read_clusters(clusters, ~np.isnan(y))
        observations = Observations(y, counts, False, codes, self.index, self.outcome_name)
        if sampling_weights is None:
            return observations
        return observations.add_sampling_weights(self.read_numbers(sampling_weights, "sampling_weights"))

    def _read_clusters(self, clusters: ColumnValues, is_required: Array) -> Array:
        column = read_column(self.align_rows(clusters, "clusters"), "clusters")
        codes = to_group_levels("clusters", column).values
        if (is_missing := (codes < 0) & is_required).any():
            raise DataError(
                f"clusters is missing in {format_count(int(is_missing.sum()), 'row')}, at index "
                f"{format_list(self.index[is_missing], 4)}. Fill in the values, or drop those rows."
            )
        return codes


def _get_shape(values: Any) -> tuple[int, ...]:
    """Return the shape of an array, a frame or nested lists, and () for other objects."""
    if isinstance(values, list | tuple) and values and isinstance(values[0], list | tuple | np.ndarray):
        return np.array(values, dtype=object).shape
    return tuple(getattr(values, "shape", ()))


def _has_several_columns(values: Any) -> bool:
    shape = _get_shape(values)
    return len(shape) == 2 and shape[1] > 1


def _read_class_probabilities(reader: InputReader, table: Any) -> tuple[list[Label], Array]:
    """Return the class of each column, and the probabilities, `(row_count, class_count)`."""
    labels: list[Label]
    if isinstance(table, np.ndarray | list | tuple):
        labels = list(range(_get_shape(table)[1]))
        outcome = read_column(reader.outcome, "y")
        values = outcome.values
        if outcome.kind != "number" or np.unique(values[~np.isnan(values)]).tolist() != labels:
            raise DataError(
                "The columns of probabilities have no labels. Pass the event's column, as in p[:, 1], "
                "or name the classes, as in pd.DataFrame(p, columns=model.classes_)."
            )
        frame = read_matrix(table, list(map(str, labels)))
    else:
        frame = read_frame(table)
        labels = table.columns.tolist() if isinstance(table, pd.DataFrame) else list(frame.names)
    if duplicates := [name for name, index in frame.column_indices.items() if index < 0]:
        raise DataError(f"probabilities has more than one column for {format_list(duplicates)}.")
    assert frame.fetch_column is not None
    columns = map(frame.fetch_column, range(len(labels)))
    values = np.column_stack([reader.read_probabilities(column, "probabilities") for column in columns])
    sums = values.sum(axis=1)
    if (is_invalid := np.abs(sums - 1) > PROBABILITY_SUM_TOLERANCE).any():
        raise DataError(
            f"Each row of probabilities must sum to 1, not {format_list(sums[is_invalid], 3)}. "
            "Pass a column for every class. To compare several models, use compare_scores."
        )
    return labels, values


def _encode_classes(outcome: Any, labels: list[Label]) -> Array:
    """Return each outcome's index in `labels`, or -1 where it is missing."""
    column = read_column(outcome, "y").to_levels()
    class_indices = {to_level_key(label): index for index, label in enumerate(labels)}
    for level, count in column.count_levels().items():
        if count:
            validate_choice("label in y, with no column in probabilities", to_level_key(level), class_indices)
    return column.map_levels(class_indices)
