"""The base class of evaluations: row selection, notes and the summary table."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from logitstat.errors import DataError, UnavailableMeasureError
from logitstat.metrics.sampling_variance import SamplingUnits, SurveyRows
from logitstat.report.grid import Grid
from logitstat.report.plots.evaluation import EvaluationPlots
from logitstat.report.table import Table
from logitstat.utils.formatting import format_count, format_list
from logitstat.utils.typing import Array

MEASURE_TITLES = frozendict(
    accuracy="Accuracy",
    error_rate="Error rate",
    base_rate="Base rate",
    precision="Precision",
    npv="Negative predictive value",
    recall="Recall",
    specificity="Specificity",
    fpr="False-positive rate",
    fnr="False-negative rate",
    f1="F1",
    auc="AUC",
    auc_ci="AUC interval",
    gini="Gini",
    ks="KS",
    average_precision="Average precision",
    log_loss="Log loss",
    brier="Brier score",
    calibration_slope="Calibration slope",
    calibration_intercept="Calibration intercept",
    rmse="Root mean squared error",
    mae="Mean absolute error",
    rsquared="R²",
    mean_poisson_deviance="Mean Poisson deviance",
)


@dataclass(frozen=True)
class Observations:
    """The outcomes that predictions are compared with. Each array is `(row_count,)`.

    Attributes
    ----------
    y
        Class indices or numeric outcomes, with NaN where missing.
    weights
        Frequency weights, unless `has_sampling_weights`.
    clusters
        Integer codes of the clusters, or None for independent rows.
    notes
        Statements that qualify every measure.
    frequencies
        The factor of `weights` that counts observations, if there are sampling weights too.
    survey
        The design of the training rows of a survey.
    has_unknown_design
        Whether the rows are from a survey whose PSUs or replicates they lack, so that no interval is valid.
    """

    y: Array
    weights: Array | None = None
    has_sampling_weights: bool = False
    clusters: Array | None = None
    index: pd.Index | None = None
    outcome_name: str = ""
    notes: Sequence[str] = ()
    frequencies: Array | None = None
    survey: SurveyRows | None = None
    has_unknown_design: bool = False

    def add_sampling_weights(self, weights: Array) -> Observations:
        """Multiply the frequency weights by `weights`. A row whose weight is NaN has no outcome."""
        if (is_invalid := (weights < 0) | np.isinf(weights)).any():
            raise DataError(
                "sampling_weights must be finite numbers, 0 or more, but include "
                f"{format_list(np.unique(weights[is_invalid]), 4)}."
            )
        return replace(
            self,
            y=np.where(np.isnan(weights), np.nan, self.y),
            weights=np.nan_to_num(weights, nan=1.0) * (1.0 if self.weights is None else self.weights),
            has_sampling_weights=True,
            frequencies=self.weights,
        )


class Evaluation(ABC):
    """Measures of how well predictions match outcomes. Each is computed on first access.

    A result's `evaluate`, `cross_validate` and `logitstat.evaluate` return one.

    Attributes
    ----------
    confusion : DataFrame
        Counts, actual by predicted.
    accuracy, error_rate, base_rate, log_loss, brier : float
    precision, npv, recall, specificity, fpr, fnr, f1, auc, gini : float
        With several classes, the macro average. `per_class()` gives the value for each class.
    ks, average_precision, calibration_slope, calibration_intercept : float
        For a binary outcome only, as are the methods `auc_ci`, `concordance`, `roc`, `precision_recall`,
        `gains`, `calibration`, `thresholds`, `best_threshold`, `tabulate_metrics`, `test_calibration`,
        `compute_calibration_curve` and `compute_net_benefit`.
    rmse, mae, rsquared : float
        For a continuous or count outcome only.
    mean_poisson_deviance : float
        For a count outcome only.
    reasons : dict
        The reason for each measure that is NaN or infinite.
    notes : list of str
        Statements that qualify every measure. The summary and the plots show them.
    nobs, unscored : int
        The number of rows evaluated, and the number excluded for a missing outcome or prediction.

    Examples
    --------
    >>> import logitstat as ls
    >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], threshold=0.9)
    >>> evaluation.auc, evaluation.precision
    (0.75, nan)
    >>> evaluation.reasons["precision"]
    'no row is predicted to be 1'
    """

    _outcome_description: ClassVar[str]
    _measure_names: ClassVar[tuple[str, ...]]
    _attribute_hint: ClassVar[str]  # ends the error for a member that only other evaluations have

    def __init__(self, observations: Observations, predictions: Array) -> None:
        """`predictions` is `(row_count,)` or `(row_count, class_count)`, with NaN where missing."""
        # Measures are computed lazily, so the arrays are copied in case the caller modifies them.
        y, weights = np.array(observations.y, dtype=float), observations.weights
        self._all_predictions = np.array(predictions, dtype=float)
        self._index, self._outcome_name = observations.index, observations.outcome_name
        self._has_sampling_weights, self.notes = observations.has_sampling_weights, list(observations.notes)

        is_missing = np.isnan(y) | np.isnan(self._all_predictions).any(axis=tuple(range(1, predictions.ndim)))
        is_scored = ~is_missing if weights is None else ~is_missing & (weights > 0)
        if not is_scored.any():
            message = "No row has both an outcome and a prediction, so there is nothing to evaluate."
            raise DataError(" ".join([message, *self.notes]))
        self._scored_rows: slice | Array = slice(None) if is_scored.all() else np.flatnonzero(is_scored)
        self._y, self._predicted = y[self._scored_rows], self._all_predictions[self._scored_rows]
        self._weights = None if weights is None else np.array(weights, dtype=float)[self._scored_rows]
        self._clusters = None
        if observations.clusters is not None:
            self._clusters = np.unique(observations.clusters[self._scored_rows], return_inverse=True)[1]
        frequency_weights = observations.frequencies if self._has_sampling_weights else weights
        self._frequencies = None if frequency_weights is None else frequency_weights[self._scored_rows]
        self._survey = observations.survey and observations.survey.take_rows(self._scored_rows)
        self._has_unknown_design = observations.has_unknown_design
        self.nobs, self.unscored = (
            int(np.count_nonzero(mask) if frequency_weights is None else round(frequency_weights @ mask))
            for mask in (is_scored, is_missing)
        )

    @property
    def predictions(self) -> pd.Series | pd.DataFrame:
        """The prediction for every input row, including those that were not evaluated."""
        return pd.Series(self._all_predictions, self._index, name="predicted", copy=True)

    @property
    def plot(self) -> EvaluationPlots:
        """The plots, such as `roc`, `gains`, `calibration`, `decision_curve` and `confusion`."""
        return EvaluationPlots(self)

    @property
    @abstractmethod
    def reasons(self) -> dict[str, str]:
        """The reason for each measure that is NaN or infinite."""

    @abstractmethod
    def summary(self) -> Table:
        """Return the measures as a table, with a footnote for each one that is undefined."""

    def _compute_validation_measures(self, tolerance: float) -> dict[str, float]:
        """Return the measures that the bootstrap corrects. A `tolerance` above 0 allows approximate fits."""
        return {name: getattr(self, name) for name in self._measure_names}

    @cached_property
    def _units(self) -> SamplingUnits:
        weights, frequencies = (
            np.ones(len(self._y)) if values is None else values
            for values in (self._weights, self._frequencies)
        )
        return SamplingUnits(
            weights, self._clusters, frequencies if self._has_sampling_weights else None, self._survey
        )

    def _compute_mean(self, values: Array) -> float:
        return float(values.mean() if self._weights is None else values @ self._weights / self._weights.sum())

    def _build_table(self, heading: Sequence[str], grids: Sequence[Grid], notes: Sequence[str] = ()) -> Table:
        values = pd.Series({name: getattr(self, name) for name in self._measure_names}, name="value")
        notes = self._complete_notes([*notes, *format_reasons(self.reasons)])
        title = f"Evaluation on {format_count(self.nobs, 'row')}"
        return Table(title, grids, values.rename_axis("measure").to_frame(), heading, notes)

    def _complete_notes(self, table_notes: Sequence[str]) -> list[str]:
        """Return the notes of one table, with those that every table has."""
        notes = [*self.notes, *table_notes]
        if self.unscored:
            notes.append(
                f"Excluded for a missing outcome or prediction: {format_count(self.unscored, 'row')}."
            )
        if self._has_sampling_weights:
            notes.append("Counts and measures use the sampling weights.")
        return notes

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and not hasattr(type(self), name):
            raise UnavailableMeasureError(
                f"An evaluation of {self._outcome_description} has no {name!r}. {self._attribute_hint}"
            )
        return object.__getattribute__(self, name)

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def format_reasons(reasons: Mapping[str, str], titles: Mapping[str, str] = MEASURE_TITLES) -> list[str]:
    """Return one footnote for each distinct reason, with the measures that it applies to."""
    return [
        f"{', '.join(titles[name] for name in reasons if reasons[name] == reason)}: {reason}."
        for reason in dict.fromkeys(reasons.values())
    ]
