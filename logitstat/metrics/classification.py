"""The confusion matrix, and the rates that are computed from its cells."""

from typing import Any, NamedTuple

import numpy as np

from logitstat.utils.typing import Array

# The numerator and denominator of each rate.
_RATE_DEFINITIONS = frozendict(
    precision=lambda tp, fp, fn, tn: (tp, tp + fp),
    npv=lambda tp, fp, fn, tn: (tn, tn + fn),
    recall=lambda tp, fp, fn, tn: (tp, tp + fn),
    specificity=lambda tp, fp, fn, tn: (tn, tn + fp),
    fpr=lambda tp, fp, fn, tn: (fp, tn + fp),
    fnr=lambda tp, fp, fn, tn: (fn, tp + fn),
    f1=lambda tp, fp, fn, tn: (2 * tp, 2 * tp + fp + fn),
    accuracy=lambda tp, fp, fn, tn: (tp + tn, tp + fp + fn + tn),
)


class ConfusionCounts(NamedTuple):
    """The cells of binary confusion matrices: `(threshold_count,)` or `(class_count,)` each."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array

    def compute_rate(self, name: str) -> Array:
        return divide_counts(*_RATE_DEFINITIONS[name](*self))


def divide_counts(numerator: Array | float, denominator: Array | float) -> Any:
    """Divide without a warning. 0 / 0 is NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.true_divide(numerator, denominator)


def compute_confusion_matrix(
    actual: Array, predicted: Array, class_count: int, weights: Array | None
) -> Array:
    """Return the counts of actual by predicted class indices, `(class_count, class_count)`."""
    cell_indices = actual.astype(np.intp) * class_count + predicted
    return np.bincount(cell_indices, weights, minlength=class_count**2).reshape(class_count, class_count)


def compute_one_vs_rest_counts(matrix: Array) -> ConfusionCounts:
    """Return the binary confusion counts of each class against all others."""
    true_positives, is_other_class = np.diag(matrix), 1 - np.eye(len(matrix))
    # A sum is exactly 0 for an empty cell under any weights. A difference from the total would not be.
    true_negatives = ((is_other_class @ matrix) * is_other_class).sum(axis=1)
    return ConfusionCounts(
        true_positives,
        matrix.sum(axis=0) - true_positives,
        matrix.sum(axis=1) - true_positives,
        true_negatives,
    )
