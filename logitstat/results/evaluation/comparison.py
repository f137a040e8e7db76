"""The comparison of several models' probabilities on the same rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.formula.outcome import encode_binary_outcome
from logitstat.inference.distributions import compute_two_sided_p_value
from logitstat.metrics.classification import divide_counts
from logitstat.report.grid import Grid
from logitstat.report.table import Table
from logitstat.results.evaluation.base import format_reasons
from logitstat.results.evaluation.binary import BinaryEvaluation
from logitstat.results.evaluation.scores import InputReader
from logitstat.utils.formatting import (
    format_confidence_level,
    format_count,
    format_fixed,
    format_interval,
    format_list,
    format_p_value,
    format_percent,
    format_significant,
)
from logitstat.utils.typing import ColumnValues, Label
from logitstat.utils.validation import validate_fraction


def compare_scores(
    y: ColumnValues,
    scores: Mapping[str, ColumnValues] | pd.DataFrame,
    *,
    event: Label | None = None,
    threshold: float = 0.5,
    weights: ColumnValues | None = None,
    clusters: ColumnValues | None = None,
    alpha: float = 0.05,
) -> Table:
    """Tabulate several models, and test each AUC against the first by DeLong's paired test.

    Parameters
    ----------
    y, event, threshold, weights, clusters
        As for `evaluate`. With clusters, the intervals and the test are Obuchowski's.
    scores : dict or DataFrame
        Each model's probabilities of the event, by name. Only rows that every model predicts are used.
    alpha : float
        One minus the confidence level.

    Returns
    -------
    Table
        Its `to_frame()` has a row for each model: `auc, ci_lower, ci_upper`; the `difference` from the first
        model's AUC, with its `statistic` and `p_value`; and `ks, accuracy, log_loss, brier`.

    Examples
    --------
    >>> scores = {"old": [0.1, 0.6, 0.4, 0.3, 0.7, 0.5], "new": [0.2, 0.3, 0.6, 0.5, 0.9, 0.8]}
    >>> compare_scores([0, 0, 0, 1, 1, 1], scores).to_frame()[["auc", "difference"]].round(2)
            auc  difference
    model
    old    0.67         NaN
    new    0.89        0.22
    """
    if not isinstance(scores, Mapping | pd.DataFrame) or not list(scores):
        raise DataError(
            "scores must give each model's probabilities by name, as in {'logit': p, 'forest': q}."
        )
    validate_fraction("alpha", alpha)
    model_names = pd.Index(list(scores), name="model", tupleize_cols=False)
    if not model_names.is_unique:
        raise DataError(f"The model names in scores must be unique, but are {format_list(model_names)}.")

    reader = InputReader(y, *(values for _, values in scores.items()), weights, clusters)
    columns = [reader.read_probabilities(values, f"scores[{name!r}]") for name, values in scores.items()]
    events, labels = encode_binary_outcome(reader.outcome, event)
    events = np.where(np.isnan(np.array(columns)).any(axis=0), np.nan, events)
    observations = reader.build_observations(events, weights, clusters)
    evaluations = [BinaryEvaluation(observations, column, labels, threshold) for column in columns]

    baseline, *alternatives = evaluations
    intervals = [(evaluation.auc, *evaluation.auc_ci(alpha)) for evaluation in evaluations]
    frame = pd.DataFrame(intervals, model_names, ["auc", "ci_lower", "ci_upper"])
    frame["difference"] = [np.nan, *(evaluation.auc - baseline.auc for evaluation in alternatives)]
    tests = (_compare_aucs(evaluation, baseline) for evaluation in alternatives)
    frame[["statistic", "p_value"]] = [(np.nan, np.nan), *tests]
    for measure in ("ks", "accuracy", "log_loss", "brier"):
        frame[measure] = [getattr(evaluation, measure) for evaluation in evaluations]
    return _build_table(frame, baseline, alpha)


def _compare_aucs(evaluation: BinaryEvaluation, baseline: BinaryEvaluation) -> tuple[float, float]:
    """Return the statistic and the two-sided p-value of the paired test."""
    differences = evaluation._compute_placements() - baseline._compute_placements()
    variance = baseline._compute_auc_variance(differences)
    if variance == 0 and not differences.any():  # identical rankings
        return 0.0, 1.0
    statistic = divide_counts(evaluation.auc - baseline.auc, np.sqrt(variance))
    return float(statistic), float(compute_two_sided_p_value(statistic, baseline._df))


def _build_table(frame: pd.DataFrame, baseline: BinaryEvaluation, alpha: float) -> Table:
    interval_title = f"{format_confidence_level(alpha)} CI"
    header = ["Model", "AUC", interval_title, "Difference", "p", "KS", "Accuracy", "Log loss", "Brier"]
    rows = [
        [
            str(row.Index),
            format_fixed(row.auc, 3),
            format_interval(format_fixed(row.ci_lower, 3), format_fixed(row.ci_upper, 3)),
            format_significant(row.difference, 2),
            format_p_value(row.p_value),
            format_fixed(row.ks, 3),
            format_percent(row.accuracy),
            format_significant(row.log_loss),
            format_significant(row.brier),
        ]
        for row in frame.itertuples()
    ]
    method = "DeLong's paired test"
    if baseline._cluster_count:
        method = (
            f"Obuchowski's paired test. It and the intervals allow for {baseline._cluster_count:,} clusters"
        )
    notes = [f"Difference and p: the AUC against that of {frame.index[0]}, by {method}."]
    if np.isnan(baseline.auc_ci()[0]):
        notes += format_reasons({"auc_ci": baseline.reasons["auc_ci"]})
    if np.isinf(frame["log_loss"]).any():
        notes.append("Log loss is infinite where an observed outcome has predicted probability 0.")
    if baseline.unscored:
        notes.append(
            f"Excluded from every model for a missing value: {format_count(baseline.unscored, 'row')}."
        )
    heading = [f"Event: {baseline.event_description}; accuracy at threshold {baseline.threshold:g}"]
    title = f"Comparison on {format_count(baseline.nobs, 'row')}"
    return Table(title, [Grid(header, rows, "lrldrrrdd")], frame, heading, notes)
