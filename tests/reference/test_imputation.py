"""Pooling of the frames that mice completed agrees with mice, mitml and survey."""

import numpy as np
import pytest
from r_reference import DATA, assert_close, load_fixture
from scipy import special

import logitstat as ls

EXPECTED = load_fixture("imputation")
FORMULA = "y ~ x + z + grp"


def build_frames():
    frames = [DATA.assign(stratum=DATA.cl % 3) for _ in EXPECTED["cells"]["x"]["values"]]
    for name, cells in EXPECTED["cells"].items():
        for frame, values in zip(frames, cells["values"], strict=True):
            frame.loc[cells["rows"], name] = values
    return frames


FRAMES = build_frames()


def assert_pooled_coefficients(result, expected, tolerance=1e-6):
    names = expected["names"]
    assert_close(result.params[names], expected["estimate"], tolerance)
    assert_close(result.bse[names], expected["std_error"], tolerance)
    order = result.params.index.get_indexer(names)
    assert_close(result.t_test(np.eye(len(names))[order]).df, expected["df"], 10 * tolerance)


@pytest.mark.parametrize(
    ("key", "model_class", "outcome"),
    [
        ("logit", ls.Logit, "y"),
        ("probit", ls.Probit, "y"),
        ("poisson", ls.Poisson, "k"),
        ("linear", ls.OLS, "u"),
    ],
)
def test_coefficients_match_mice(key, model_class, outcome):
    result, expected = (
        model_class(f"{outcome} ~ x + z + grp", FRAMES).fit(cov_type="nonrobust"),
        EXPECTED[key],
    )
    assert_pooled_coefficients(result, expected)
    names = expected["names"]
    assert_close(result.pvalues[names], expected["p_value"], 1e-5)
    assert_close(result.conf_int().loc[names, 0], expected["ci_lower"], 1e-5)
    assert_close(result.missing_information[names], expected["fmi"], 1e-5)


def test_ordinal_coefficients_match_mice():
    result = ls.OrderedLogit("o ~ x + z", FRAMES).fit()
    assert_pooled_coefficients(result, EXPECTED["ordinal"], 1e-4)  # polr differentiates numerically


def test_clustered_errors_pool_with_the_cluster_df():
    assert_pooled_coefficients(ls.Logit(FORMULA, FRAMES, clusters="cl").fit(), EXPECTED["clustered"])


def test_survey_errors_pool_with_the_design_df():
    design = ls.SurveyDesign(weights="sw", strata="stratum", clusters="cl")
    assert_pooled_coefficients(ls.Logit(FORMULA, FRAMES, survey=design).fit(), EXPECTED["survey"])


@pytest.mark.parametrize(
    ("key", "hypothesis"),
    [
        ("d1_x", "x = 0"),
        ("d1_group", "grp[T.north] = 0, grp[T.west] = 0"),
        ("d1_null", "x = 0, z = 0, grp[T.north] = 0, grp[T.west] = 0"),
    ],
)
def test_joint_tests_match_d1(key, hypothesis):
    test = ls.Logit(FORMULA, FRAMES).fit().wald_test(hypothesis)
    assert_close([test.statistic, test.df, test.df_denom, test.pvalue], EXPECTED[key], 1e-6)


def test_term_tests_match_d1():
    table = ls.Logit(FORMULA, FRAMES).fit().anova()
    assert_close(table.loc[["x", "grp"], "p_value"], [EXPECTED["d1_x"][3], EXPECTED["d1_group"][3]], 1e-6)


def compute_half_widths(expected):
    return special.stdtrit(expected["df"], 0.975) * np.array(expected["std_error"])


def test_average_effect_is_pooled_over_imputations():
    expected = EXPECTED["risk_difference"]
    row = ls.Logit(FORMULA, FRAMES).fit().marginal_effects("grp").iloc[-1]
    assert_close([row.estimate, row.std_error], [expected["estimate"], expected["std_error"]], 1e-6)
    assert_close(row.ci_upper - row.estimate, compute_half_widths(expected), 1e-6)


def test_predictions_are_pooled_on_the_link_scale():
    expected = EXPECTED["prediction"]
    table = ls.Logit(FORMULA, FRAMES).fit().predict_interval({"x": [-1, 2], "z": 0.5, "grp": "west"})
    assert_close(ls.logit(table.predicted), expected["estimate"], 1e-6)
    assert_close(ls.logit(table.ci_upper) - ls.logit(table.predicted), compute_half_widths(expected), 1e-6)


def test_crude_estimates_are_pooled():
    table = ls.Logit(FORMULA, FRAMES).fit().odds_ratio_table().to_frame()
    row = table.query("variable == 'grp' and level == 'west'").iloc[0]
    expected = EXPECTED["crude"]
    assert_close(
        np.log([row.crude_odds_ratio, row.crude_ci_lower]),
        [expected["estimate"][2], expected["ci_lower"][2]],
        1e-6,
    )
    assert_close(row.total, np.mean([(frame.grp == "west").sum() for frame in FRAMES]))
