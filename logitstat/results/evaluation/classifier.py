"""The base class of binary and multiclass evaluations: the confusion matrix, its rates and the log loss."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from logitstat.metrics.classification import compute_confusion_matrix, compute_one_vs_rest_counts
from logitstat.report.grid import Grid
from logitstat.report.labels import format_level
from logitstat.results.evaluation.base import Evaluation, Observations
from logitstat.utils.formatting import format_percent, format_weighted_count, to_python_scalar
from logitstat.utils.typing import Array, Label

RATE_NAMES = ("precision", "npv", "recall", "specificity", "fpr", "fnr", "f1")


def _make_rate_property(name: str, doc: str) -> property:
    return property(lambda self: self._reduce_classes(self._compute_class_rates(name)), doc=doc)


class ClassifierEvaluation(Evaluation):
    """The evaluation of class probabilities, and of the classes that are predicted from them."""

    precision = _make_rate_property("precision", "The proportion of predicted events that are events.")
    npv = _make_rate_property("npv", "The proportion of predicted non-events that are non-events.")
    recall = _make_rate_property("recall", "The sensitivity: the proportion of events classified correctly.")
    specificity = _make_rate_property("specificity", "The proportion of non-events classified correctly.")
    fpr = _make_rate_property("fpr", "The proportion of non-events that are classified as events.")
    fnr = _make_rate_property("fnr", "The proportion of events that are classified as non-events.")
    f1 = _make_rate_property("f1", "The harmonic mean of precision and recall.")

    def __init__(self, observations: Observations, probabilities: Array, labels: Sequence[Label]) -> None:
        super().__init__(observations, probabilities)
        self.labels: tuple[Label, ...] = tuple(map(to_python_scalar, labels))

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts, with a row for each actual class and a column for each predicted class."""
        matrix = self._confusion_matrix
        is_integer = not self._has_sampling_weights and (matrix % 1 == 0).all()
        index = pd.Index(self.labels, name="actual", tupleize_cols=False)
        return pd.DataFrame(matrix.astype(int if is_integer else float), index, index.rename("predicted"))

    @property
    def accuracy(self) -> float:
        """The proportion of rows that are classified correctly."""
        return float(np.trace(self._confusion_matrix) / self._confusion_matrix.sum())

    @property
    def error_rate(self) -> float:
        """One minus the accuracy."""
        return 1 - self.accuracy

    @property
    def gini(self) -> float:
        """2 AUC - 1, which is Somers' D."""
        return 2 * self.auc - 1

    @cached_property
    def log_loss(self) -> float:
        """The mean negative log-probability of the observed class."""
        with np.errstate(divide="ignore", under="ignore"):
            return 0 - self._compute_mean(self._compute_observed_log_probabilities())  # never -0.0

    def _compute_validation_measures(self, tolerance: float) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("auc", "gini", "brier", "log_loss")}

    @abstractmethod
    def _compute_observed_log_probabilities(self) -> Array: ...

    @abstractmethod
    def _predict_class_indices(self) -> Array: ...

    @abstractmethod
    def _reduce_classes(self, values: Array) -> float:
        """Reduce one-vs-rest values, `(class_count,)`, to the value that is reported."""

    @cached_property
    def _confusion_matrix(self) -> Array:
        return compute_confusion_matrix(
            self._y, self._predict_class_indices(), len(self.labels), self._weights
        )

    @property
    def _class_proportions(self) -> Array:
        return self._confusion_matrix.sum(axis=1) / self._confusion_matrix.sum()

    def _compute_class_rates(self, name: str) -> Array:
        return compute_one_vs_rest_counts(self._confusion_matrix).compute_rate(name)

    def _explain_infinite_log_loss(self) -> dict[str, str]:
        return (
            {"log_loss": "an observed outcome has predicted probability 0"} if np.isinf(self.log_loss) else {}
        )

    def _build_confusion_grid(self) -> Grid:
        rows = [
            [format_level(label), *map(format_weighted_count, counts)]
            for label, counts in zip(self.labels, self._confusion_matrix, strict=True)
        ]
        return Grid(["Actual \\ predicted", *map(format_level, self.labels)], rows, "l" + "r" * len(rows))

    def _format_accuracy(self) -> str:
        proportions = self._class_proportions
        label = format_level(self.labels[proportions.argmax()])
        return (
            f"Accuracy {format_percent(self.accuracy)}; always predicting "
            f"{label} would give {format_percent(proportions.max())}"
        )
