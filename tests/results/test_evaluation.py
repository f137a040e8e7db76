"""`evaluate` and `compare_scores` against scikit-learn, R (reference/evaluation.json) and brute force."""

import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import binomtest

from logitstat import compare_scores, evaluate
from logitstat.errors import DataError, LogitstatError
from logitstat.metrics.calibration import compute_hosmer_lemeshow
from logitstat.results.evaluation.base import Observations
from logitstat.results.evaluation.binary import BinaryEvaluation
from logitstat.results.evaluation.classes import ClassEvaluation
from logitstat.results.evaluation.linear import LinearEvaluation

metrics = pytest.importorskip("sklearn.metrics")

R_RESULTS = json.loads((Path(__file__).parents[1] / "reference" / "evaluation.json").read_text())
Y, P, Q, WEIGHTS = (np.array(R_RESULTS["data"][name], dtype=float) for name in "ypqw")
parametrize_weights = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])

CLASS_LABELS = ["high", "low", "mid"]
CLASS_PROBABILITIES = np.random.default_rng(0).dirichlet([1, 1, 1], len(Y))
CLASS_INDICES = (CLASS_PROBABILITIES.cumsum(axis=1) < np.random.default_rng(1).random((len(Y), 1))).sum(
    axis=1
)


def assert_close(actual, expected):
    assert_allclose(np.array(actual, dtype=float), expected, rtol=1e-9, atol=1e-12)


@parametrize_weights
def test_binary_measures_match_scikit_learn(weights):
    evaluation, predicted = evaluate(Y, P, threshold=0.4, weights=weights), P >= 0.4
    cases = [
        (evaluation.confusion, metrics.confusion_matrix, Y, predicted),
        (evaluation.accuracy, metrics.accuracy_score, Y, predicted),
        (evaluation.error_rate, metrics.zero_one_loss, Y, predicted),
        (evaluation.precision, metrics.precision_score, Y, predicted),
        (evaluation.npv, metrics.precision_score, 1 - Y, ~predicted),
        (evaluation.recall, metrics.recall_score, Y, predicted),
        (evaluation.specificity, metrics.recall_score, 1 - Y, ~predicted),
        (evaluation.fpr, metrics.recall_score, 1 - Y, predicted),
        (evaluation.fnr, metrics.recall_score, Y, ~predicted),
        (evaluation.f1, metrics.f1_score, Y, predicted),
        (evaluation.log_loss, metrics.log_loss, Y, P),
        (evaluation.brier, metrics.brier_score_loss, Y, P),
        (evaluation.auc, metrics.roc_auc_score, Y, P),
        (evaluation.average_precision, metrics.average_precision_score, Y, P),
    ]
    for actual, compute_expected, *arguments in cases:
        assert_close(actual, compute_expected(*arguments, sample_weight=weights))
    assert_close(evaluation.base_rate, np.average(Y, weights=weights))
    fpr, tpr, thresholds = metrics.roc_curve(Y, P, sample_weight=weights, drop_intermediate=False)
    assert_close(evaluation.roc().T, [thresholds, fpr, tpr])
    precision, recall, thresholds = metrics.precision_recall_curve(Y, P, sample_weight=weights)
    assert_close(evaluation.precision_recall()[::-1].T, [thresholds, precision[:-1], recall[:-1]])


@parametrize_weights
def test_binary_measures_match_r(weights):
    evaluation = evaluate(Y, P, weights=weights)
    expected = R_RESULTS["plain" if weights is None else "repeated"]
    assert_close([evaluation.auc, evaluation.ks], [expected["auc"], expected["ks"]])
    assert_close(evaluation.gini, 2 * expected["auc"] - 1)
    assert_close(
        [evaluation.auc_ci(), evaluation.auc_ci(0.2)], [expected["interval"], expected["interval_80"]]
    )
    assert_allclose(evaluation.calibration_slope, expected["slope"], rtol=1e-7)
    assert_allclose(evaluation.calibration_intercept, expected["intercept"], rtol=1e-7)
    assert_close(evaluation.calibration()["rows"], expected["group_rows"])
    assert_close(compute_hosmer_lemeshow(Y, P, weights), expected["hosmer_lemeshow"])
    comparison = compare_scores(Y, {"p": P, "q": Q}, weights=weights).to_frame()
    assert_close(comparison.loc["q", ["statistic", "p_value"]], expected["paired"])
    assert_close(comparison.loc["p", ["ci_lower", "ci_upper"]], expected["interval"])


def test_concordance_gains_and_wilson_intervals_match_brute_force():
    evaluation, differences = evaluate(Y, P), P[Y == 1, None] - P[Y == 0]
    expected = [np.mean(differences > 0), np.mean(differences < 0), np.mean(differences == 0)]
    assert_close(evaluation.concordance(), expected)
    for group in evaluation.gains().itertuples():
        is_selected = group.threshold <= P
        assert_close(
            [group.share, group.gain, group.lift],
            [is_selected.mean(), is_selected[Y == 1].mean(), Y[is_selected].mean() / Y.mean()],
        )
    for group in evaluation.calibration().itertuples():
        expected = binomtest(int(group.events), int(group.rows)).proportion_ci(method="wilson")
        assert_close([group.ci_lower, group.ci_upper], expected)


@pytest.mark.parametrize(
    ("keywords", "compute_utility"),
    [
        ({}, lambda tn, fp, fn, tp: tp / (tp + fn) - fp / (fp + tn)),
        ({"method": "f1"}, lambda tn, fp, fn, tp: 2 * tp / (2 * tp + fp + fn)),
        ({"costs": {"fp": 1, "fn": 4}, "benefits": {"tn": 2}}, lambda tn, fp, fn, tp: 2 * tn - fp - 4 * fn),
        ({"costs": {"fp": 1, "tp": 1}}, lambda tn, fp, fn, tp: -fp - tp),
    ],
)
def test_best_threshold_matches_brute_force(keywords, compute_utility):
    def evaluate_threshold(threshold):
        return compute_utility(*np.bincount((2 * Y + (threshold <= P)).astype(int), minlength=4))

    assert evaluate(Y, P).best_threshold(**keywords) == max(
        [1.0, *np.unique(P)[::-1]], key=evaluate_threshold
    )


def generate_weighted_rows(scores):
    row = st.tuples(st.sampled_from([0.0, 1.0]), st.sampled_from(scores), st.integers(0, 4))
    return st.lists(row, min_size=1, max_size=25).filter(lambda rows: any(weight for *_, weight in rows))


@settings(max_examples=60)
@given(generate_weighted_rows([-0.0, 0.0, 0.1, 0.3, 0.5, 0.8, 1.0]), st.integers(0, 99))
def test_weights_equal_repeated_rows_in_any_order(rows, seed):
    y, p, weights = np.array(rows).T
    order = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(y)), weights.astype(int)))
    weighted, repeated = evaluate(y, p, weights=weights), evaluate(y[order], p[order])
    assert (weighted.nobs, weighted.reasons) == (repeated.nobs, repeated.reasons)
    assert_allclose(weighted.summary().to_frame(), repeated.summary().to_frame(), rtol=1e-7, atol=1e-7)
    for name in ("auc_ci", "concordance", "roc", "gains", "calibration", "thresholds", "best_threshold"):
        assert_close(getattr(weighted, name)(), getattr(repeated, name)())
    assert_close(compute_hosmer_lemeshow(y, p, weights), compute_hosmer_lemeshow(y[order], p[order], None))


@settings(max_examples=60)
@given(generate_weighted_rows([-np.inf, -900.0, -800.0, -1.0, -0.0, 0.0, 2.0, 40.0, 50.0, np.inf]))
def test_auc_from_log_odds_matches_pair_count(rows):
    y, log_odds, weights = np.array([*rows, (0, 0.5, 1), (1, 0.5, 1)]).T
    order = np.repeat(np.arange(len(y)), weights.astype(int))
    events, nonevents = (log_odds[order][y[order] == outcome] for outcome in (1, 0))
    expected = np.mean((events[:, None] > nonevents) + (events[:, None] == nonevents) / 2)
    weighted = BinaryEvaluation(Observations(y, weights), expit(log_odds), log_odds=log_odds)
    repeated = BinaryEvaluation(Observations(y[order]), expit(log_odds[order]), log_odds=log_odds[order])
    assert_close([weighted.auc, repeated.auc], expected)
    assert_close(weighted.roc(), repeated.roc())
    assert repeated.thresholds()["threshold"].is_unique


def test_hosmer_lemeshow_is_invariant_to_trials_and_rounding_noise():
    expected = R_RESULTS["plain"]["hosmer_lemeshow"]
    probabilities, events, trials = pd.Series(Y).groupby(P).agg(["sum", "size"]).reset_index().to_numpy().T
    assert_close(compute_hosmer_lemeshow(events, probabilities, None, trials), expected)
    assert_close(compute_hosmer_lemeshow(Y, np.nextafter(P, Y), None), expected)
    assert np.isnan(compute_hosmer_lemeshow(Y, np.where(P > 0.5, 0.7, 0.2), None).p_value)


def test_sampling_weights_are_scale_invariant():
    small, large = (
        BinaryEvaluation(Observations(Y, WEIGHTS * scale, has_sampling_weights=True), P)
        for scale in (0.01, 7.3)
    )
    assert_close(small.auc, R_RESULTS["repeated"]["auc"])
    assert_close(small.calibration()["observed"], large.calibration()["observed"])
    assert_close(small.auc_ci(), large.auc_ci())
    assert np.isfinite(small.auc_ci()).all()


@pytest.mark.parametrize(
    ("y", "event"), [([0, 0], None), ([False] * 2, None), (["no"] * 2, None), (["a"] * 2, "a")]
)
def test_single_class_gives_nan_with_reason(y, event):
    evaluation = evaluate(y, [0.2, 0.7], event=event)
    assert evaluation.accuracy == 0.5
    assert np.isnan([evaluation.auc, evaluation.ks, evaluation.best_threshold(), *evaluation.auc_ci()]).all()
    assert evaluation.concordance().isna().all()
    assert evaluation.reasons["auc"] in " ".join(str(evaluation).split())
    comparison = compare_scores(y, {"a": [0.2, 0.7], "b": [0.1, 0.2]}, event=event).to_frame()
    assert comparison["p_value"].isna().all()


def test_zero_probability_of_observed_outcome_gives_infinite_log_loss():
    evaluation = evaluate([1, 0, 1, 0], [0.0, 0.2, 0.6, 0.7])
    assert evaluation.log_loss == np.inf
    assert "probability 0" in evaluation.reasons["calibration_slope"]


def test_series_are_aligned_by_label_and_missing_rows_are_counted():
    y = pd.Series(np.where(Y == 1, "case", "control"), index=np.arange(len(Y)) + 7, name="status")
    p = pd.Series(P, y.index, dtype="Float64").mask(y.index < 10)
    evaluation = evaluate(y, p[::-1], event="case")
    assert_close(evaluation.auc, metrics.roc_auc_score(Y[3:], P[3:]))
    assert list(evaluation.confusion.index) == list(evaluation.confusion.columns) == ["control", "case"]
    assert evaluation.predictions.index.equals(y.index)
    assert "missing outcome or prediction: 3 rows" in str(evaluation)
    table = compare_scores(y, {"q": Q, "p": p, "copy of q": Q}, event="case")
    assert_close(table.to_frame().loc["q", "auc"], metrics.roc_auc_score(Y[3:], Q[3:]))
    assert table.to_frame().loc["copy of q", "p_value"] == 1
    assert "Event: status = case" in str(evaluation)
    assert "Event: status = case" in str(table)


def test_default_range_index_of_user_is_aligned_by_label():
    shuffled_y = pd.Series(Y).sample(frac=1, random_state=0)
    assert_close(evaluate(shuffled_y, pd.Series(P)).auc, R_RESULTS["plain"]["auc"])


def test_inputs_without_labels_are_matched_by_position():
    polars, pyarrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    y = pd.Series(Y, np.random.default_rng(0).permutation(len(Y)))
    for p in (P, list(P), P[:, None], polars.Series(P), polars.DataFrame({"p": P}), pyarrow.array(P)):
        assert_close(evaluate(y, p).auc, R_RESULTS["plain"]["auc"])
    class_table = polars.DataFrame({"yes": P, "no": 1 - P})
    assert_close(evaluate(y.map({0: "no", 1: "yes"}), class_table).auc, R_RESULTS["plain"]["auc"])


def test_evaluation_is_independent_of_later_edits_and_picklable():
    p = P.copy()
    evaluation = evaluate(Y, p)
    p[:] = 0.5
    assert_close(pickle.loads(pickle.dumps(evaluation)).auc, R_RESULTS["plain"]["auc"])


def test_frame_of_two_classes_gives_binary_evaluation():
    evaluation = evaluate(np.where(Y == 1, "yes", "no"), pd.DataFrame({"yes": P, "no": 1 - P}))
    assert_close(evaluation.auc_ci(), R_RESULTS["plain"]["interval"])


@parametrize_weights
def test_multiclass_measures_match_scikit_learn(weights):
    y, predicted = (
        np.take(CLASS_LABELS, CLASS_INDICES),
        np.take(CLASS_LABELS, CLASS_PROBABILITIES.argmax(axis=1)),
    )
    evaluation = evaluate(y, pd.DataFrame(CLASS_PROBABILITIES, columns=CLASS_LABELS), weights=weights)
    compute_f1 = partial(metrics.f1_score, y, predicted, sample_weight=weights)
    assert_close(evaluation.confusion, metrics.confusion_matrix(y, predicted, sample_weight=weights))
    assert_close(
        evaluation.per_class()[["precision", "recall", "f1", "rows"]].T,
        metrics.precision_recall_fscore_support(y, predicted, average=None, sample_weight=weights),
    )
    assert_close(evaluation.f1, compute_f1(average="macro"))
    assert_close(
        evaluation.auc,
        metrics.roc_auc_score(y, CLASS_PROBABILITIES, multi_class="ovr", sample_weight=weights),
    )
    assert_close(evaluation.log_loss, metrics.log_loss(y, CLASS_PROBABILITIES, sample_weight=weights))
    assert_close(evaluation.brier, metrics.brier_score_loss(y, CLASS_PROBABILITIES, sample_weight=weights))
    assert f"{compute_f1(average='weighted'):.3f}" in str(evaluation)


def test_unlabeled_columns_are_classes_if_outcomes_are_column_indices():
    expected = metrics.log_loss(CLASS_INDICES, CLASS_PROBABILITIES)
    assert_close(evaluate(CLASS_INDICES, CLASS_PROBABILITIES).log_loss, expected)


def test_absent_class_is_nan_and_excluded_from_averages():
    observations = Observations(np.where(CLASS_INDICES == 2, np.nan, CLASS_INDICES), notes=["A note."])
    evaluation = ClassEvaluation(observations, CLASS_PROBABILITIES, CLASS_LABELS)
    assert evaluation.unscored == np.sum(CLASS_INDICES == 2)
    assert np.isnan(evaluation.per_class().loc["mid", "recall"])
    assert_close(evaluation.recall, evaluation.per_class()["recall"][:2].mean())
    assert "(mid)" in evaluation.reasons["recall"]
    assert "A note." in evaluation._repr_html_()


@parametrize_weights
def test_linear_measures_match_scikit_learn(weights):
    functions = [metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score]
    assert_close(
        LinearEvaluation(Observations(P, weights), Q).summary().to_frame()["value"],
        [function(P, Q, sample_weight=weights) for function in functions],
    )
    assert np.isnan(LinearEvaluation(Observations(np.full(3, 0.1)), P[:3]).rsquared)


def test_measure_of_another_evaluation_type_raises():
    with pytest.raises(LogitstatError, match="continuous outcome has no 'auc'"):
        _ = LinearEvaluation(Observations(P), Q).auc
    with pytest.raises(LogitstatError, match="against_rest"):
        evaluate(CLASS_INDICES, CLASS_PROBABILITIES).best_threshold()
    assert not hasattr(evaluate(Y, P), "rmse")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate([0, 1], [0.2, 1.5]), "between 0 and 1, but include 1.5"),
        (lambda: evaluate([0, 1], ["low", "high"]), "probabilities.*'low'"),
        (lambda: evaluate([0, 1], [0.2]), "probabilities has 1 value"),
        (lambda: evaluate([0, 1], 0.2), "one value for each row"),
        (lambda: evaluate("y", [0.2]), "y must be a Series"),
        (lambda: evaluate([0, 1], [[0.2], [0.1, 0.9]]), "each row"),
        (lambda: evaluate([0, 1], [np.nan, None]), "nothing to evaluate"),
        (lambda: evaluate([1, 2], [0.2, 0.4]), "event="),
        (lambda: evaluate(pd.Categorical(["case", "control"], ordered=True), [0.2, 0.4]), "event="),
        (lambda: evaluate(["a", "b"], [0.2, 0.4], event="c"), "'c'"),
        (lambda: evaluate([0, 1], [0.2, 0.4], threshold=50), "threshold"),
        (lambda: evaluate([0, 1], [0.2, 0.4], weights=[1, 0.5]), "non-negative integers"),
        (lambda: evaluate(pd.Series([0, 1]), pd.Series([0.2, 0.4], [1, 2])), "index"),
        (lambda: evaluate(CLASS_INDICES + 1, CLASS_PROBABILITIES), "no labels"),
        (
            lambda: evaluate(CLASS_INDICES + 1, pd.DataFrame(CLASS_PROBABILITIES)),
            "no column in probabilities: 3",
        ),
        (lambda: evaluate(CLASS_INDICES, pd.DataFrame(CLASS_PROBABILITIES / 2)), "sum to 1"),
        (
            lambda: evaluate(CLASS_INDICES, pd.DataFrame(CLASS_PROBABILITIES, columns=[0, 1, 1])),
            "more than one",
        ),
        (lambda: evaluate(CLASS_INDICES, CLASS_PROBABILITIES, threshold=0.3), "against_rest"),
        (lambda: evaluate(Y, P).best_threshold("f1", costs={"fp": 1}), "not both"),
        (lambda: evaluate(Y, P).best_threshold(costs={"miss": 1}), "Unknown cell"),
        (lambda: evaluate(Y, P).gains(0), "groups"),
        (lambda: compare_scores(Y, [P, Q]), "by name"),
        (lambda: compare_scores(Y, {"a": np.c_[1 - P, P]}), r"scores\['a'\]"),
        (lambda: compare_scores(Y, pd.DataFrame(np.c_[P, Q], columns=["a", "a"])), "must be unique"),
    ],
)
def test_invalid_input_raises_data_error(call, message):
    with pytest.raises(DataError, match=message):
        call()


def test_whole_number_labels_print_without_decimals():
    text = str(evaluate(pd.Series([0.0, 1.0, np.nan], name="y"), [0.2, 0.3, 0.4]))
    assert "Event: y = 1\n" in text
    assert "no row is predicted to be 1.\n" in text + "\n"
