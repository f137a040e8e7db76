"""`evaluate` and `cross_validate` of fitted models: extreme predictions, clusters, notes and other links."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import logitstat as ls
from logitstat.results.evaluation.base import Observations
from logitstat.results.evaluation.binary import BinaryEvaluation

metrics = pytest.importorskip("sklearn.metrics")


@pytest.fixture(scope="module")
def frame():
    """Simulated rows in 25 clusters, which share part of both the predictor and the outcome."""
    rng = np.random.default_rng(0)
    clusters = rng.integers(0, 25, 300)
    x = rng.normal(size=25)[clusters] + rng.normal(size=300).round(1)
    latent = x + 2 * rng.normal(size=25)[clusters] + rng.logistic(size=300)
    return pd.DataFrame(
        {
            "x": x,
            "y": (latent > 0).astype(int),
            "grade": np.digitize(latent, [-1, 1]),
            "visits": rng.poisson(np.exp(0.3 * x)),
            "exposure": rng.uniform(0.5, 3, 300),
            "clinic": clusters,
            "region": rng.choice(["north", "south"], 300),
            "frequency": rng.integers(1, 4, 300),
        }
    )


def get_summary_text(evaluation):
    return " ".join(str(evaluation).split())


@pytest.mark.parametrize(
    ("link", "scale", "compute_log_probabilities"),
    [
        ("logit", 200, lambda eta: special.log_expit([-eta, eta])),
        ("probit", 200, lambda eta: special.log_ndtr([-eta, eta])),
        ("cloglog", 6, lambda eta: [-np.exp(eta), np.log(-np.expm1(-np.exp(eta)))]),
    ],
)
def test_ranks_and_log_loss_are_exact_where_probabilities_round(
    frame, link, scale, compute_log_probabilities
):
    result, new_frame = ls.Binomial("y ~ x", frame, link=link).fit(), frame.assign(x=scale * frame.x)
    assert (result.predict(new_frame) == 1).sum() > 10
    evaluation, eta = result.evaluate(new_frame), result.predict(new_frame, "linear").to_numpy()
    assert_allclose(evaluation.auc, metrics.roc_auc_score(frame.y, frame.x))
    assert_allclose(evaluation.average_precision, metrics.average_precision_score(frame.y, frame.x))
    assert_allclose(evaluation.log_loss, -np.choose(frame.y, compute_log_probabilities(eta)).mean())
    assert_allclose(evaluation.gains()["events"], result.evaluate(frame).gains()["events"])
    assert np.isfinite([evaluation.calibration_slope, evaluation.calibration_intercept]).all()


def test_calibration_uses_log_odds_where_probabilities_round(frame):
    result, new_frame = ls.Logit("y ~ x", frame).fit(), frame.assign(x=100 * frame.x)
    evaluation, eta = result.evaluate(new_frame), result.predict(new_frame, "linear")
    assert_allclose(evaluation.calibration_slope, 1 / 100, rtol=1e-7)
    expected_intercept = optimize.brentq(
        lambda shift: (frame.y - special.expit(eta + shift)).sum(), -500, 500
    )
    assert_allclose(evaluation.calibration_intercept, expected_intercept, rtol=1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("scale", [1e2, 1e4, 1e9])
def test_summary_of_extreme_predictions_explains_each_undefined_measure(frame, link, scale):
    evaluation = ls.Binomial("y ~ x", frame, link=link).fit().evaluate(frame.assign(x=scale * frame.x))
    values = evaluation.summary().to_frame()["value"]
    assert set(values.index[~np.isfinite(values)]) == set(evaluation.reasons)


@pytest.mark.parametrize("model_class", [ls.MNLogit, ls.OrderedLogit])
def test_multiclass_ranks_and_log_loss_are_exact_where_probabilities_round(frame, model_class):
    result, new_frame = model_class("grade ~ x", frame).fit(), frame.assign(x=1000 * frame.x)
    evaluation = result.evaluate(new_frame)
    expected = [
        metrics.roc_auc_score(frame.grade == 0, -frame.x),
        metrics.roc_auc_score(frame.grade == 2, frame.x),
    ]
    assert_allclose(evaluation.per_class()["auc"][[0, 2]], expected)
    assert 10 < evaluation.log_loss < np.inf


def test_multinomial_log_loss_matches_log_softmax(frame):
    result, new_frame = ls.MNLogit("grade ~ x", frame).fit(), frame.assign(x=1000 * frame.x)
    log_probabilities = special.log_softmax(np.c_[np.zeros(300), result.predict(new_frame, "linear")], axis=1)
    assert_allclose(result.evaluate(new_frame).log_loss, -log_probabilities[range(300), frame.grade].mean())


def test_cross_validation_uses_log_odds(frame):
    data = frame.assign(fold=frame.index % 2)
    data.loc[[0, 2], ["x", "y"]] = [[500, 0], [600, 1]]
    eta = pd.concat(
        ls.Logit("y ~ x", data[data.fold != fold]).fit().predict(data[data.fold == fold], "linear")
        for fold in (0, 1)
    ).sort_index()
    evaluation = ls.Logit("y ~ x", data).cross_validate("fold")
    assert_allclose(evaluation.auc, metrics.roc_auc_score(data.y, eta))
    assert_allclose(evaluation.log_loss, -special.log_expit((2 * data.y - 1) * eta).mean())


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_thresholds_reproduce_classify(frame, link):
    result = ls.Binomial("y ~ x", frame, link=link).fit()
    evaluation = result.evaluate(frame)
    assert (evaluation.predictions == result.predict(frame)).all()
    for row in evaluation.thresholds()[::20].itertuples():
        assert (result.classify(frame, row.threshold) == frame.y).mean() == pytest.approx(row.accuracy)


def compute_obuchowski_variance(y, scores, clusters):
    """Evaluate the sums of Obuchowski (1997) from the matrix of all event/non-event pairs."""
    kernel = (np.sign(scores[y == 1, None] - scores[y == 0]) + 1) / 2
    auc, (event_count, nonevent_count) = kernel.mean(), kernel.shape
    event_terms = pd.Series(kernel.mean(axis=1) - auc).groupby(clusters[y == 1]).sum()
    nonevent_terms = pd.Series(kernel.mean(axis=0) - auc).groupby(clusters[y == 0]).sum()
    s10 = len(event_terms) / (len(event_terms) - 1) / event_count * (event_terms**2).sum()
    s01 = len(nonevent_terms) / (len(nonevent_terms) - 1) / nonevent_count * (nonevent_terms**2).sum()
    s11 = len(set(clusters)) / (len(set(clusters)) - 1) * (event_terms * nonevent_terms).sum()
    return s10 / event_count + s01 / nonevent_count + 2 * s11 / (event_count * nonevent_count)


def get_auc_standard_error(evaluation, cluster_count):
    return np.ptp(evaluation.auc_ci()) / (2 * stats.t.ppf(0.975, cluster_count - 1))


def test_clustered_auc_interval_matches_pairwise_formula_and_jackknife(frame, tmp_path):
    result = ls.Logit("y ~ x", frame, clusters="clinic").fit()
    result.save(tmp_path / "model.json")
    y, x, clusters = frame[["y", "x", "clinic"]].to_numpy().T
    expected = np.sqrt(compute_obuchowski_variance(y, x, clusters))
    for evaluation in (
        result.evaluate(),
        result.evaluate(frame),
        ls.load(tmp_path / "model.json").evaluate(frame),
    ):
        assert_allclose(get_auc_standard_error(evaluation, 25), expected)
        assert "allows for 25 clusters" in get_summary_text(evaluation)
    # The delete-one-cluster jackknife estimates the same variance, up to terms of order 1 / cluster_count.
    jackknife_aucs = [
        metrics.roc_auc_score(y[clusters != cluster], x[clusters != cluster]) for cluster in range(25)
    ]
    assert_allclose(expected, np.sqrt(24 * np.var(jackknife_aucs)), rtol=0.1)


def test_cross_validated_auc_interval_allows_for_clusters(frame):
    evaluation = ls.Logit("y ~ x", frame, clusters="clinic").cross_validate(5)
    variance = compute_obuchowski_variance(
        frame.y.to_numpy(), evaluation.predictions.to_numpy(), frame.clinic.to_numpy()
    )
    assert_allclose(get_auc_standard_error(evaluation, 25), np.sqrt(variance))


def test_duplicating_rows_within_clusters_does_not_narrow_intervals(frame):
    y, p = frame.y.to_numpy(), special.expit(frame.x.to_numpy())
    independent = ls.evaluate(y, p)
    clustered = BinaryEvaluation(Observations(y.repeat(5), clusters=np.arange(300).repeat(5)), p.repeat(5))
    assert_allclose(
        get_auc_standard_error(clustered, 300), np.ptp(independent.auc_ci()) / (2 * stats.norm.ppf(0.975))
    )
    # t and the small-sample factor change the limits by less than 0.005.
    assert_allclose(clustered.calibration(3)["ci_lower"], independent.calibration(3)["ci_lower"], atol=0.005)


def test_clustered_intervals_are_equal_for_weights_trials_and_repeated_rows(frame):
    repeated = (
        ls.Logit("y ~ x", frame.loc[frame.index.repeat(frame.frequency)], clusters="clinic").fit().evaluate()
    )
    weighted = ls.Logit("y ~ x", frame, freq_weights="frequency", clusters="clinic").fit().evaluate()
    grouped = (
        ls.Logit("k ~ x", frame.assign(k=frame.y * frame.frequency), trials="frequency", clusters="clinic")
        .fit()
        .evaluate()
    )
    for evaluation in (weighted, grouped):
        assert_allclose(evaluation.auc_ci(), repeated.auc_ci())
        assert_allclose(evaluation.calibration(), repeated.calibration(), rtol=1e-6)
    assert "Event: k out of frequency" in str(grouped)


def test_absent_or_incomplete_cluster_column_is_noted(frame):
    result = ls.Logit("y ~ x", frame, clusters="clinic").fit()
    evaluation = result.evaluate(frame.drop(columns="clinic"))
    assert_allclose(evaluation.auc_ci(), ls.evaluate(frame.y, result.predict()).auc_ci())
    assert "no column clinic" in get_summary_text(evaluation)
    text = get_summary_text(result.evaluate(frame.assign(clinic=frame.clinic.mask(frame.index < 3))))
    assert "clinic is missing in 3 rows" in text
    assert "28 clusters" in text
    assert "two clusters" in result.evaluate(frame.assign(clinic=1)).reasons["auc_ci"]


@pytest.mark.parametrize("model_class", [ls.Logit, ls.MNLogit, ls.OLS])
def test_reference_level_substitution_is_noted(frame, model_class):
    result = model_class("y ~ x + region", frame).fit()
    new_frame = frame.assign(
        region=frame.region.mask(frame.index < 7, "west"), x=frame.x.mask(frame.index < 2)
    )
    assert "5 rows had a level absent" in get_summary_text(result.evaluate(new_frame, unseen="reference"))
    assert result.evaluate(frame, unseen="reference").notes == []


def test_count_measures_match_scikit_learn(frame):
    model = ls.Poisson("visits ~ x", frame, offset="np.log(exposure)", freq_weights="frequency")
    result = model.fit()
    functions = [metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.mean_poisson_deviance]
    expected = [
        function(frame.visits, result.predict(), sample_weight=frame.frequency) for function in functions
    ]
    assert_allclose(result.evaluate(frame).summary().to_frame()["value"], expected)
    assert_allclose(result.evaluate().mean_poisson_deviance * result.nobs, result.deviance)
    assert 1 < model.cross_validate(5).mean_poisson_deviance / expected[2] < 1.1
    with pytest.raises(ls.DataError, match="non-negative integer"):
        result.evaluate(frame.assign(visits=-1))
    with pytest.raises(ls.DataError, match="expected count"):
        result.classify()


def test_binary_poisson_outcome_with_offset_is_evaluated_as_count(frame):
    model = ls.Poisson("y ~ x", frame, offset="np.log(exposure)")
    result = model.fit()
    assert result.predict().max() > 1
    assert_allclose(
        result.evaluate().mean_poisson_deviance, metrics.mean_poisson_deviance(frame.y, result.predict())
    )
    evaluation = model.cross_validate(5)
    assert_allclose(
        evaluation.mean_poisson_deviance, metrics.mean_poisson_deviance(frame.y, evaluation.predictions)
    )


@pytest.mark.parametrize("link", ["log", "identity"])
def test_probabilities_outside_unit_interval_are_excluded_with_note(frame, link):
    result, new_frame = ls.Binomial("y ~ x", frame, link=link).fit(), frame.assign(x=3 * frame.x)
    eta = result.predict(new_frame, "linear")
    means = np.exp(eta) if link == "log" else eta
    is_valid = means.between(0, 1)
    evaluation = result.evaluate(new_frame)
    assert evaluation.unscored == (~is_valid).sum() > 0
    assert_allclose(evaluation.log_loss, metrics.log_loss(frame.y[is_valid], means[is_valid]))
    assert (
        f"The {link} link gives a probability outside 0 to 1 in {evaluation.unscored} rows"
        in evaluation.notes[0]
    )


def test_cross_validation_notes_probabilities_outside_unit_interval(frame):
    evaluation = ls.Poisson("y ~ x", frame.assign(y=frame.x > 0.5)).cross_validate(5)
    assert evaluation.predictions.max() <= 1
    assert f"outside 0 to 1 in {evaluation.unscored} rows" in get_summary_text(evaluation)
