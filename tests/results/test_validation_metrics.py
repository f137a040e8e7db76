"""Metric intervals, net benefit, calibration curves and tests, and the evaluation of arbitrary scores."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from r_reference import DATA, assert_close, load_fixture
from sklearn.metrics import roc_auc_score

import logitstat as ls

EXPECTED = load_fixture("validation")
Y, P = DATA.y, ls.sigmoid(0.9 * DATA.x + 0.3 * DATA.z - 0.3)
REPEATED_ROWS = DATA.index.repeat(DATA.w)
INTERVAL_COLUMNS = ["estimate", "ci_lower", "ci_upper"]
EDGES = [0.2, 0.5]

TABULATORS = {
    "metrics": lambda evaluation: evaluation.tabulate_metrics().to_frame().drop(columns="label"),
    "net benefit": lambda evaluation: evaluation.compute_net_benefit(),
    "curve": lambda evaluation: evaluation.compute_calibration_curve(),
    "grades": lambda evaluation: evaluation.test_calibration(),
}


def get_grade_values(name):
    return [grade[name] for grade in EXPECTED["grades"]]


@pytest.mark.parametrize(("fixture_name", "clusters"), [("metrics", None), ("clustered_metrics", DATA.cl)])
def test_metric_intervals_match_r(fixture_name, clusters):
    frame = ls.evaluate(Y, P, threshold=0.4, clusters=clusters).tabulate_metrics().to_frame()
    for name, expected in EXPECTED[fixture_name].items():
        assert_close(frame.loc[name, INTERVAL_COLUMNS], expected)


def test_metric_table_has_clinical_names_and_the_confidence_level():
    text = str(ls.evaluate(Y, P).tabulate_metrics(alpha=0.1))
    for name in ("C-statistic", "Sensitivity", "Specificity", "PPV", "NPV", "Observed/expected", "90% CI"):
        assert name in text


def test_metric_table_explains_undefined_measures():
    table = ls.evaluate([0, 0, 0], [0.1, 0.2, 0.3]).tabulate_metrics()
    assert table.to_frame().loc[["auc", "sensitivity", "ppv"], INTERVAL_COLUMNS].isna().all(axis=None)
    assert "PPV (precision): no row is predicted to be 1." in table.notes
    assert any(note.startswith("C-statistic") and note.endswith("no row is 1.") for note in table.notes)


def test_metric_table_states_its_method_under_sampling_weights():
    table = ls.evaluate(Y, P, sampling_weights=DATA.sw).tabulate_metrics()
    frame = table.to_frame()
    assert_close(frame.loc["auc", "estimate"], roc_auc_score(Y, P, sample_weight=DATA.sw))
    assert frame[["std_error", "ci_lower", "ci_upper"]].notna().all(axis=None)
    assert any(note.startswith("Intervals allow for the sampling weights") for note in table.notes)


def test_duplicating_rows_within_clusters_does_not_narrow_intervals():
    rows = DATA.index.repeat(3)
    single = ls.evaluate(Y, P, clusters=DATA.index).tabulate_metrics().to_frame()
    tripled = ls.evaluate(Y[rows], P[rows], clusters=rows).tabulate_metrics().to_frame()
    assert_close(
        tripled.std_error, single.std_error, 0.01
    )  # a rate's variance gains a factor of n / (n - 1) at most


@pytest.mark.parametrize("name", TABULATORS)
@pytest.mark.parametrize("is_clustered", [False, True])
def test_frequency_weights_equal_repeated_rows(name, is_clustered):
    clusters = DATA.cl if is_clustered else None
    weighted = ls.evaluate(Y, P, weights=DATA.w, clusters=clusters)
    repeated_clusters = DATA.cl[REPEATED_ROWS] if is_clustered else None
    repeated = ls.evaluate(Y[REPEATED_ROWS], P[REPEATED_ROWS], clusters=repeated_clusters)
    assert_close(TABULATORS[name](weighted), TABULATORS[name](repeated).to_numpy())


@pytest.mark.parametrize("scale", [1e-3, 1000])
def test_sampling_weight_scale_does_not_matter(scale):
    unscaled, scaled = (ls.evaluate(Y, P, sampling_weights=DATA.w * factor) for factor in (1, scale))
    for name, tabulate in TABULATORS.items():
        columns = tabulate(unscaled).columns.difference(["rows", "events"] if name == "grades" else [])
        assert_close(tabulate(scaled)[columns], tabulate(unscaled)[columns].to_numpy())


@settings(max_examples=25)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 10), st.integers(1, 4)), min_size=1, max_size=12))
def test_net_benefit_equals_its_definition(rows):
    y, tenths, weights = np.transpose(rows)
    frame = ls.evaluate(y, tenths / 10, weights=weights).compute_net_benefit(np.arange(10) / 10)
    for threshold, net_benefit, treat_all, treat_none in frame.to_numpy():
        benefits = np.where(y == 1, 1, -threshold / (1 - threshold))
        assert_close(net_benefit, np.average(benefits * (tenths / 10 >= threshold), weights=weights))
        assert_close([treat_all, treat_none], [np.average(benefits, weights=weights), 0])


def test_population_event_rate_equals_reweighted_classes():
    weights = np.where(Y == 1, 0.05 / Y.mean(), 0.95 / (1 - Y.mean()))
    expected = ls.evaluate(Y, P, sampling_weights=weights).compute_net_benefit()
    assert_close(ls.evaluate(Y, P).compute_net_benefit(population_event_rate=0.05), expected.to_numpy())


def test_calibration_curve_matches_r():
    assert_close(ls.evaluate(Y, P).compute_calibration_curve().iloc[[0, -1]], EXPECTED["curve_ends"])


def test_calibration_curve_of_two_predictions_passes_through_their_rates():
    curve = ls.evaluate(
        [0, 1, 0, 1], [0.2, 0.2, 0.7, 0.7], weights=[90, 10, 50, 50]
    ).compute_calibration_curve()
    assert_close(curve.iloc[[0, -1], :2], [[0.2, 0.1], [0.7, 0.5]])


@pytest.mark.parametrize("probabilities", [[0.3] * 4, [0.1, 0.2, 0.8, 0.9], [1, 0.2, 0.1, 0.9]])
def test_undefined_calibration_curve_raises(probabilities):
    with pytest.raises(ls.DataError, match="no smooth calibration curve"):
        ls.evaluate([0, 0, 1, 1], probabilities).compute_calibration_curve()


def test_grade_p_values_match_r():
    evaluation = ls.evaluate(Y, P)
    greater, less = get_grade_values("greater"), get_grade_values("less")
    assert_close(evaluation.test_calibration(EDGES).binomial_p_value, greater)
    assert_close(evaluation.test_calibration(EDGES).jeffreys_p_value, get_grade_values("jeffreys"))
    assert_close(evaluation.test_calibration(EDGES, "less").binomial_p_value, less)
    two_sided = np.minimum(2 * np.minimum(greater, less), 1)
    assert_close(evaluation.test_calibration(EDGES, "two-sided").binomial_p_value, two_sided)


def test_effective_sizes_match_r():
    weighted, clustered = ls.evaluate(Y, P, sampling_weights=DATA.sw), ls.evaluate(Y, P, clusters=DATA.cl)
    assert_close(weighted.test_calibration(EDGES).effective_rows, get_grade_values("weighted_size"))
    assert_close(clustered.test_calibration(EDGES).effective_rows, get_grade_values("clustered_size"))


def test_effective_sizes_count_frequencies_under_sampling_weights():
    weighted = ls.evaluate(Y, P, weights=DATA.w, sampling_weights=DATA.sw)
    repeated = ls.evaluate(Y[REPEATED_ROWS], P[REPEATED_ROWS], sampling_weights=DATA.sw[REPEATED_ROWS])
    assert_close(weighted.test_calibration(EDGES), repeated.test_calibration(EDGES).to_numpy())


@pytest.mark.parametrize("edges", [[0.2, 0.5, 0.6], [0, 0.2, 0.5, 0.6, 1], [-np.inf, 0.2, 0.5, 0.6, np.inf]])
def test_grades_are_left_closed_and_may_be_empty(edges):
    frame = ls.evaluate([0, 0, 1, 1], [0.1, 0.2, 0.6, 1]).test_calibration(edges)
    assert frame.rows.tolist() == [1, 1, 0, 2]
    assert_close(frame.binomial_p_value, [1, 1, np.nan, 0.8**2])


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("test_calibration", [580, 640], "edges must be probabilities"),
        ("test_calibration", [0.5, 0.2], "strictly increasing"),
        ("test_calibration", [np.nan], "edges must be probabilities"),
        ("test_calibration", ["A"], "one or more numbers"),
        ("compute_net_benefit", [5, 10], "thresholds must be probabilities"),
        ("compute_net_benefit", 1, "below 1"),
        ("compute_net_benefit", [], "one or more numbers"),
    ],
)
def test_invalid_probability_arguments_raise(method, argument, message):
    with pytest.raises(ls.DataError, match=message):
        getattr(ls.evaluate(Y, P), method)(argument)


def test_evaluate_takes_sampling_weights_by_name_or_value():
    result = ls.Logit("y ~ x + z", DATA).fit()
    expected = roc_auc_score(Y, result.predict(DATA), sample_weight=DATA.sw)
    for weights in ("sw", DATA.sw[::-1], DATA.sw.to_numpy()):
        assert_close(result.evaluate(DATA, sampling_weights=weights).auc, expected)
    assert result.evaluate(DATA.assign(sw=DATA.sw.mask(DATA.index < 3)), sampling_weights="sw").unscored == 3


def test_sampling_weights_replace_those_of_the_model_and_multiply_trials():
    result = ls.Logit("k ~ x", DATA, trials="n", sampling_weights="w").fit()
    evaluation = result.evaluate(DATA.drop(columns="w"), sampling_weights="sw")
    assert_close(evaluation.base_rate, DATA.k @ DATA.sw / (DATA.n @ DATA.sw))
    assert not evaluation.notes


def test_a_frequency_column_that_is_passed_as_sampling_weights_counts_once():
    result = ls.Logit("y ~ x", DATA, freq_weights="w").fit()
    assert_close(result.evaluate(DATA, sampling_weights="w").base_rate, np.average(Y, weights=DATA.w))


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [(DATA, "x", "0 or more"), (DATA, "grp", "must be numbers"), (DATA, "sww", "sw"), (None, "sw", "data=")],
)
def test_invalid_sampling_weights_raise(data, name, message):
    with pytest.raises(ls.DataError, match=message):
        ls.Logit("y ~ x", DATA).fit().evaluate(data, sampling_weights=name)


@pytest.mark.parametrize("keywords", [{}, {"weights": DATA.w}, {"clusters": DATA.cl}])
@pytest.mark.parametrize("sign", [1, -1])
def test_ranking_is_invariant_to_a_monotonic_transform(sign, keywords):
    probabilities = P.round(1)  # with ties
    expected = ls.evaluate(Y, probabilities, **keywords)
    ranking = ls.evaluate_ranking(Y, sign * (1000 * probabilities - 400), sign > 0, **keywords)
    for name in ("auc", "gini", "ks", "average_precision"):
        assert_close(getattr(ranking, name), getattr(expected, name))
    assert_close(ranking.auc_ci(), expected.auc_ci())
    for method in ("gains", "roc", "precision_recall"):
        table = getattr(expected, method)()
        table["threshold"] = sign * (1000 * table.threshold - 400)
        assert_close(getattr(ranking, method)(), table.to_numpy())


def test_ranking_notes_a_reversed_score_and_has_no_calibration():
    ranking = ls.evaluate_ranking(Y, -DATA.x)
    assert_close(ranking.auc, roc_auc_score(Y, -DATA.x))
    assert "The AUC is below 0.5" in str(ranking)
    with pytest.raises(ls.LogitstatError, match="requires probabilities"):
        ranking.plot.calibration()


def test_ranking_accepts_infinite_and_missing_scores():
    ranking = ls.evaluate_ranking(["bad", "ok", "bad", "ok"], [np.inf, -np.inf, None, 0], event="bad")
    assert (ranking.auc, ranking.unscored, ranking.gains(1).events.item()) == (1, 1, 1)


def test_evaluate_with_clusters_equals_a_clustered_model():
    result = ls.Logit("y ~ x + z", DATA, clusters="cl").fit()
    assert_close(
        ls.evaluate(Y, result.predict(DATA), clusters=DATA.cl[::-1]).auc_ci(), result.evaluate(DATA).auc_ci()
    )
    with pytest.raises(ls.DataError, match="clusters is missing in 10 rows"):
        ls.evaluate(Y, P, clusters=DATA.cl.where(DATA.cl > 0))


def test_clustered_comparison_equals_obuchowskis_formula():
    scores = {"first": P, "second": ls.sigmoid(DATA.z)}
    is_event, cluster_count = (Y == 1).to_numpy(), DATA.cl.nunique()
    first, second = (np.subtract.outer(p[is_event].values, p[~is_event].values) for p in scores.values())
    kernel = (np.sign(second) - np.sign(first)) / 2
    event_sums, nonevent_sums = (
        pd.Series(kernel.mean(axis) - kernel.mean()).groupby(DATA.cl[mask].values).sum() / mask.sum()
        for axis, mask in ((1, is_event), (0, ~is_event))
    )
    variance = sum(len(sums) / (len(sums) - 1) * (sums**2).sum() for sums in (event_sums, nonevent_sums))
    variance += 2 * cluster_count / (cluster_count - 1) * (event_sums * nonevent_sums).sum()
    table = ls.compare_scores(Y, scores, clusters=DATA.cl)
    assert_close(table.to_frame().statistic["second"], kernel.mean() / np.sqrt(variance))
    assert "20 clusters" in table.notes[0]


def test_decision_curves_share_thresholds_and_reference_strategies():
    ax, evaluation = Figure().subplots(), ls.evaluate(Y, P)
    evaluation.plot.decision_curve(ax, label="new")
    ls.evaluate(Y, P / 2).plot.decision_curve(ax, label="old")
    lines, labels = ax.get_legend_handles_labels()
    assert labels == ["new", "old", "Treat all", "Treat none"]
    assert_close(lines[0].get_ydata(), evaluation.compute_net_benefit(lines[1].get_xdata()).net_benefit)


def test_smooth_calibration_plot_has_the_curve_a_band_and_a_histogram():
    evaluation = ls.evaluate(Y, P)
    ax = evaluation.plot.calibration(Figure().subplots(), smooth=True)
    assert_close(ax.lines[0].get_xydata(), evaluation.compute_calibration_curve().iloc[:, :2].to_numpy())
    assert (len(ax.collections), len(ax.child_axes[0].patches)) == (1, 2)
    assert min(ax.get_yticks()) == 0


@pytest.mark.parametrize("higher_is_event", [True, False])
def test_ks_plot_of_a_score_shows_distribution_functions(higher_is_event):
    ax = ls.evaluate_ranking(Y, DATA.fico, higher_is_event).plot.ks(Figure().subplots())
    assert ax.get_xlim()[0] < DATA.fico.min() < DATA.fico.max() < ax.get_xlim()[1]
    scores, proportions = ax.lines[1].get_xydata()[1:-1].T
    is_below = np.less if higher_is_event else np.less_equal  # the steps are drawn in opposite directions
    assert_close(proportions, is_below.outer(DATA.fico[Y == 1].values, scores).mean(axis=0))
