"""Design-based intervals of performance measures, against R's survey package."""

import numpy as np
import pandas as pd
import pytest
from r_reference import assert_close, load_fixture
from survey_data import FORMULA, FULL_DESIGN, SURVEY, build_replicate_design

import logitstat as ls
from logitstat.inference.distributions import compute_critical_value

EXPECTED = load_fixture("survey_metrics")
DESIGN_OPTIONS = {
    "weights": {"sampling_weights": "w"},
    "clusters": {"sampling_weights": "w", "clusters": "unit"},
    "strata_fpc": {"survey": ls.SurveyDesign("w", "stratum", population_size="row_total")},
    "full": {"survey": FULL_DESIGN},
    "full_fpc": {"survey": ls.SurveyDesign("w", "stratum", "psu", population_size="psu_total")},
}


def get_std_errors(evaluation):
    return evaluation.tabulate_metrics().to_frame().std_error


@pytest.mark.parametrize("name", DESIGN_OPTIONS)
def test_standard_errors_match_r(name):
    evaluation = ls.Logit(FORMULA, SURVEY, **DESIGN_OPTIONS[name]).fit().evaluate()
    expected, actual = pd.Series(EXPECTED["linearized"][name]["std_errors"]), get_std_errors(evaluation)
    rate_names = ["base_rate", "sensitivity"]
    assert_close(actual[expected.index].drop(rate_names), expected.drop(rate_names), 1e-6)
    half_width = compute_critical_value(0.05, EXPECTED["linearized"][name]["df"]) * expected["auc"]
    assert_close(evaluation.auc_ci(), [evaluation.auc - half_width, evaluation.auc + half_width], 1e-6)
    if "survey" in DESIGN_OPTIONS[name]:  # an effective size is at most the number of observations
        rates = np.array([evaluation.base_rate, evaluation.recall])
        counts = np.array([evaluation.nobs, SURVEY.y[SURVEY.x.notna()].sum()])
        minimums = np.sqrt(rates * (1 - rates) / counts)
        assert_close(actual[rate_names], np.maximum(expected[rate_names], minimums), 1e-6)


def test_replicate_auc_error_is_near_that_of_recomputing_the_auc():
    evaluation = ls.Logit(FORMULA, SURVEY, survey=build_replicate_design("jkn")).fit().evaluate()
    assert get_std_errors(evaluation)["auc"] == pytest.approx(EXPECTED["jackknife_auc_error"], rel=0.03)


@pytest.mark.parametrize("design", [FULL_DESIGN, ls.SurveyDesign("w", "stratum")])
def test_frequency_weights_equal_repeated_rows(design):
    data = SURVEY.assign(frequency=1 + SURVEY.age % 3)
    weighted = ls.Logit(FORMULA, data, survey=design, freq_weights="frequency").fit()
    repeated = ls.Logit(FORMULA, data.loc[data.index.repeat(data.frequency)], survey=design).fit()
    assert_close(get_std_errors(weighted.evaluate()), get_std_errors(repeated.evaluate()), 1e-6)


def test_trials_equal_repeated_rows_within_clusters():
    data = SURVEY.assign(trials=3, events=SURVEY.y + SURVEY.o // 2)
    rows = data.loc[data.index.repeat(3)]
    rows = rows.assign(y=rows.groupby(level=0).cumcount() < rows.events)
    aggregated = ls.Logit("events ~ x", data, trials="trials", survey=FULL_DESIGN).fit()
    repeated = ls.Logit("y ~ x", rows, survey=FULL_DESIGN).fit()
    assert_close(get_std_errors(aggregated.evaluate()), get_std_errors(repeated.evaluate()), 1e-6)


def test_cross_validation_and_single_classes_use_the_design():
    evaluations = [
        ls.Logit(FORMULA, SURVEY, survey=FULL_DESIGN).cross_validate(3),
        ls.MNLogit("o ~ x", SURVEY, survey=FULL_DESIGN).fit().evaluate().against_rest(2),
    ]
    for evaluation in evaluations:
        assert "The AUC interval allows for the survey design (17 df)." in evaluation.summary().notes
        assert evaluation.calibration(3).ci_lower.notna().all()
        assert evaluation.compute_calibration_curve().ci_lower.notna().all()
    expected = EXPECTED["linearized"]["full"]["std_errors"]["base_rate"]
    assert_close(get_std_errors(evaluations[0])["base_rate"], expected, 1e-6)


def test_new_rows_use_the_cluster_column():
    result = ls.Logit(FORMULA, SURVEY, survey=ls.SurveyDesign("w", "stratum", "unit")).fit()
    expected = EXPECTED["linearized"]["clusters"]["std_errors"]["auc"]
    assert_close(get_std_errors(result.evaluate(SURVEY))["auc"], expected, 1e-6)


@pytest.mark.parametrize("design", [FULL_DESIGN, build_replicate_design("jkn")])
def test_new_rows_without_their_design_have_no_intervals(design):
    evaluation = ls.Logit(FORMULA, SURVEY, survey=design).fit().evaluate(SURVEY)
    table = evaluation.tabulate_metrics()
    assert table.to_frame()[["std_error", "ci_lower", "ci_upper"]].isna().all(axis=None)
    assert "not known for these rows" in evaluation.reasons["auc_ci"]
    assert not any("independent" in note for note in table.notes)


def test_auc_interval_requires_each_class_in_two_units():
    evaluation = ls.evaluate(
        [0, 0, 1, 1], [0.1, 0.4, 0.3, 0.8], sampling_weights=[1, 2, 3, 4], clusters=[0, 1, 2, 2]
    )
    assert np.isnan(evaluation.auc_ci()).all()
    assert "two sampling units" in evaluation.reasons["auc_ci"]
