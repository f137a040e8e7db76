"""The evaluation of probabilities for several classes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from logitstat.metrics.classification import divide_counts
from logitstat.metrics.ranking import compute_one_vs_rest_log_odds
from logitstat.report.grid import Grid
from logitstat.report.labels import format_level
from logitstat.report.table import Table
from logitstat.results.evaluation.base import MEASURE_TITLES, Observations
from logitstat.results.evaluation.binary import BinaryEvaluation
from logitstat.results.evaluation.classifier import RATE_NAMES, ClassifierEvaluation
from logitstat.utils.formatting import format_fixed, format_list, format_significant, format_weighted_count
from logitstat.utils.typing import Array, Label
from logitstat.utils.validation import validate_choice

_SUMMARY_MEASURES = ("precision", "recall", "specificity", "f1", "auc")

# Each completes "undefined for a class that ...".
_UNDEFINED_CONDITIONS = frozendict(
    recall="no row has",
    fnr="no row has",
    f1="no row has",
    specificity="every row has",
    fpr="every row has",
    precision="is never predicted",
    npv="is always predicted",
)


class ClassEvaluation(ClassifierEvaluation):
    """The evaluation of several classes. The predicted class is the most probable one."""

    _outcome_description = "several classes"
    _measure_names = ("accuracy", "error_rate", "base_rate", *RATE_NAMES, "auc", "gini", "log_loss", "brier")
    _attribute_hint = "For the curves and thresholds of one class, use against_rest(label)."

    def __init__(
        self,
        observations: Observations,
        probabilities: Array,
        labels: Sequence[Label],
        log_probabilities: Array | None = None,
    ) -> None:
        """Both arrays are `(row_count, class_count)`. Ranks and the log loss prefer the second."""
        super().__init__(observations, probabilities, labels)
        self._log_probabilities = None if log_probabilities is None else log_probabilities[self._scored_rows]

    @property
    def predictions(self) -> pd.DataFrame:
        """The probabilities for every input row, including those that were not evaluated."""
        return pd.DataFrame(self._all_predictions, self._index, list(self.labels), copy=True)

    @property
    def base_rate(self) -> float:
        """The proportion of the most frequent class, which is the accuracy of always predicting it."""
        return float(self._class_proportions.max())

    @cached_property
    def brier(self) -> float:
        """The mean, over rows, of the squared errors of the probabilities, summed over classes."""
        is_observed = self._y[:, None] == np.arange(len(self.labels))
        return self._compute_mean(((self._predicted - is_observed) ** 2).sum(axis=1))

    @property
    def auc(self) -> float:
        """The macro average of the one-vs-rest AUCs."""
        return self._reduce_classes(self._class_aucs)

    def against_rest(self, label: Label, threshold: float = 0.5) -> BinaryEvaluation:
        """Return the binary evaluation of one class against all others, with its curves and thresholds.

        Parameters
        ----------
        label
            The class that is the event.
        threshold : float
            The class is predicted where its probability is at least this.

        Examples
        --------
        >>> import logitstat as ls
        >>> probabilities = [[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.1, 0.2, 0.7]]
        >>> evaluation = ls.evaluate([0, 1, 2], probabilities)
        >>> evaluation.against_rest(1, threshold=0.35).recall
        1.0
        """
        validate_choice("class", label, self.labels)
        class_index = self.labels.index(label)
        observations = Observations(
            self._y == class_index,
            self._weights,
            self._has_sampling_weights,
            self._clusters,
            outcome_name=self._outcome_name,
            notes=self.notes,
            frequencies=self._frequencies,
            survey=self._survey,
            has_unknown_design=self._has_unknown_design,
        )
        log_odds = None if self._log_odds is None else self._log_odds[class_index]
        return BinaryEvaluation(
            observations,
            self._predicted[:, class_index],
            (f"not {format_level(label)}", label),
            threshold,
            log_odds,
        )

    def per_class(self) -> pd.DataFrame:
        """Return one-vs-rest measures: `rows, precision, npv, recall, specificity, fpr, fnr, f1, auc`.

        Examples
        --------
        >>> import logitstat as ls
        >>> probabilities = [[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.1, 0.2, 0.7]]
        >>> evaluation = ls.evaluate([0, 1, 2], probabilities)
        >>> evaluation.per_class().recall.tolist()
        [1.0, 0.0, 1.0]
        """
        rates = {name: self._compute_class_rates(name) for name in RATE_NAMES}
        columns = {"rows": self.confusion.sum(axis=1).to_numpy(), **rates, "auc": self._class_aucs}
        return pd.DataFrame(columns, self.confusion.index.rename("class"))

    @property
    def reasons(self) -> dict[str, str]:
        """The reason for each measure that is undefined for some class. Averages exclude those classes."""
        table, reasons = self.per_class(), {}
        auc_condition = "no row has" if np.count_nonzero(table["rows"]) > 1 else "no row or every row has"
        for name, condition in {**_UNDEFINED_CONDITIONS, "auc": auc_condition}.items():
            if labels := format_list(table.index[table[name].isna()], quote=False):
                reasons[name] = (
                    f"undefined, and excluded from averages, for a class that {condition} ({labels})"
                )
        return reasons | self._explain_infinite_log_loss()

    def summary(self) -> Table:
        """Return the confusion matrix, the measures of each class, and their averages."""
        table = self.per_class()
        values = table[list(_SUMMARY_MEASURES)].to_numpy()
        averages = [_average_classes(values.T, weights) for weights in (1.0, self._class_proportions)]
        row_names = [*map(format_level, self.labels), "Average", "Weighted average"]
        row_counts = [*map(format_weighted_count, table["rows"]), "", ""]
        rows = [
            [name, count, *(format_fixed(value, 3) for value in row_values)]
            for name, count, row_values in zip(row_names, row_counts, [*values, *averages], strict=True)
        ]
        header = ["Class", "Rows", *(MEASURE_TITLES[name] for name in _SUMMARY_MEASURES)]
        heading = [
            self._format_accuracy(),
            f"Log loss {format_significant(self.log_loss)}; Brier score {format_significant(self.brier)}",
        ]
        return self._build_table(heading, [self._build_confusion_grid(), Grid(header, rows, "lrrrrrr")])

    @cached_property
    def _log_odds(self) -> Array | None:
        return (
            None
            if self._log_probabilities is None
            else compute_one_vs_rest_log_odds(self._log_probabilities.T)
        )

    @cached_property
    def _class_aucs(self) -> Array:
        return np.array([self.against_rest(label).auc for label in self.labels])

    def _compute_observed_log_probabilities(self) -> Array:
        cells = np.arange(len(self._y)), self._y.astype(np.intp)
        return (
            np.log(self._predicted[cells])
            if self._log_probabilities is None
            else self._log_probabilities[cells]
        )

    def _predict_class_indices(self) -> Array:
        return self._predicted.argmax(axis=1)

    def _reduce_classes(self, values: Array) -> float:
        return float(_average_classes(values, 1.0))


def _average_classes(values: Array, weights: Array | float) -> Any:
    """Average along the last axis, over the classes whose value is not NaN."""
    return divide_counts(np.nansum(weights * values, axis=-1), (weights * ~np.isnan(values)).sum(axis=-1))
