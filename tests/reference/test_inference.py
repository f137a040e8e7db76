"""Tests, effects and diagnostics against R, on a model with a factor, an interaction and a square."""

import re
from functools import cache

import pytest
from r_reference import CLUSTER_OPTIONS, DATA, assert_close, load_fixture
from scipy.stats import chi2, f

import logitstat as ls

FIXTURE = load_fixture("inference")
PREDICTORS = "grp * x + z + I(z**2)"
FIRST_LEVEL, SECOND_LEVEL = sorted(set(DATA.grp))[:2]
MODEL_BASED_CASES = ["plain", "freq", "offset", "trials"]


@cache
def fit_case(name):
    if name == "linear":
        return ls.OLS(f"u ~ {PREDICTORS}", DATA).fit()
    if name in ("ordered", "classes"):
        return (ls.OrderedLogit if name == "ordered" else ls.MNLogit)(f"o ~ {PREDICTORS}", DATA).fit()
    keywords = {
        "freq": {"freq_weights": "w"},
        "sampling": {"sampling_weights": "sw"},
        "offset": {"offset": "off"},
        "trials": {"trials": "n"},
    }.get(name.removesuffix("_cluster"), {})
    model = ls.Logit(f"{'k' if name == 'trials' else 'y'} ~ {PREDICTORS}", DATA, **keywords)
    return model.fit(**CLUSTER_OPTIONS) if name.endswith("cluster") else model.fit()


def assert_tests_close(frame, expected, tolerance=1e-6):
    assert_close(
        frame.loc[list(expected), ["statistic", "df", "p_value"]], list(expected.values()), tolerance
    )


@pytest.mark.parametrize("name", FIXTURE["logit_cases"])
def test_wald_tests_contrasts_and_vif_match_car(name):
    result, expected = fit_case(name), FIXTURE["logit_cases"][name]
    assert_tests_close(result.anova(test="wald"), expected["wald"])
    joint = result.wald_test("x = z, grp[T.west] = 0.1")
    assert_close([joint.statistic, joint.pvalue], expected["joint"], 1e-6)
    assert_close(result.t_test("x - 2 * z = 0.1").statistic, expected["t_test"])
    contrast = result.contrast({"grp": "west", "x": 1, "z": 2}, {"grp": "east", "x": 0, "z": 0.5})
    assert_close(contrast.iloc[0, :3], expected["contrast"])
    assert result.vif().vif.to_dict() == pytest.approx(expected.get("vif_car", expected["vif"]), rel=1e-7)


@pytest.mark.parametrize("name", MODEL_BASED_CASES)
def test_likelihood_ratio_tests_and_profile_intervals_match_r(name):
    result, expected = fit_case(name), FIXTURE["logit_cases"][name]
    assert_tests_close(result.anova(type=1), expected["type1"])
    assert_tests_close(result.anova(), expected["type2"])
    assert_close(result.conf_int(method="profile").loc[list(expected["names"])], expected["profile"], 1e-6)


@pytest.mark.parametrize("name", [name for name in FIXTURE["logit_cases"] if name not in MODEL_BASED_CASES])
def test_robust_fits_reject_likelihood_based_inference(name):
    result = fit_case(name)
    assert result.anova().equals(result.anova(test="wald"))
    for call in (lambda: result.anova(test="lr"), lambda: result.conf_int(method="profile")):
        with pytest.raises(ls.DataError, match="wald"):
            call()
    with pytest.raises(ls.DataError, match="wald_test"):
        ls.lr_test(result, result)


@pytest.mark.parametrize("name", [*MODEL_BASED_CASES, "ordered", "classes"])
def test_likelihood_ratio_tests_use_the_chi2_distribution(name):
    table = fit_case(name).anova(test="lr")
    assert_close(table.p_value, chi2.sf(table.statistic, table.df))


@pytest.mark.parametrize(
    "model",
    [
        ls.Logit("y ~ grp + x", DATA, clusters="cl"),
        ls.Poisson("k ~ grp + x", DATA, clusters="cl"),
        ls.MNLogit("o ~ grp + x", DATA, clusters="cl"),
        ls.OrderedLogit("o ~ grp + x", DATA, clusters="cl"),
        ls.ConditionalLogit("y ~ grp + x", DATA, groups="set", clusters="setcl"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_clusters_give_wald_f_tests_and_no_likelihood_ratio_f_test(model):
    result = model.fit()
    table = result.anova()
    cluster_count = DATA["setcl" if isinstance(model, ls.ConditionalLogit) else "cl"].nunique()
    assert_close(table.p_value, f.sf(table.statistic, table.df, cluster_count - 1))
    assert_close(result.llr_pvalue, chi2.sf(result.llr, result.df_model))
    with pytest.raises(ls.DataError, match="cov_type='cluster'"):
        result.anova(test="lr")
    table = model.fit(cov_type="nonrobust").anova()
    assert_close(table.p_value, chi2.sf(table.statistic, table.df))


@pytest.mark.parametrize("name", [*FIXTURE["logit_cases"], "linear", "ordered", "classes"])
def test_marginal_effects_match_complex_step_derivatives(name):
    result, expected = fit_case(name), FIXTURE["logit_cases"].get(name, FIXTURE.get(name))["effects"]
    level_query = f"contrast == '{SECOND_LEVEL} vs {FIRST_LEVEL}'"
    actual = {
        "x": result.marginal_effects("x"),
        "z": result.marginal_effects("z"),
        "grp": result.marginal_effects("grp").query(level_query),
        "x_at": result.marginal_effects("x", at={"z": 1, "grp": "west"}),
        "x_by": result.marginal_effects("x", by="grp").query("grp == 'west'"),
    }
    if name != "linear":
        actual["grp_ratio"] = result.marginal_effects("grp", scale="ratio").query(level_query)
        actual["z_ratio"] = result.marginal_effects("z", scale="ratio")
    for key, frame in actual.items():
        assert frame[["estimate", "std_error"]].to_numpy().tolist() == [
            pytest.approx(row, rel=1e-6, abs=1e-7) for row in expected[key]
        ]


def test_average_slope_combines_linear_and_quadratic_terms():
    effects = ls.Logit("yq ~ age + I(age**2)", DATA).fit().marginal_effects()
    assert effects.variable.tolist() == ["age"]
    assert_close(effects.estimate, [0.001797463], 1e-6)


def test_contrast_matches_emmeans():
    assert_close(
        fit_case("plain").contrast({"grp": FIRST_LEVEL}, {"grp": SECOND_LEVEL}, at={"x": 1}).iloc[0, :3],
        FIXTURE["emmeans"],
    )


def test_lr_test_matches_anova():
    for smaller, larger, expected in [
        (ls.Logit("y ~ x + z", DATA), "plain", FIXTURE["lr_test"]),
        (ls.OLS("u ~ x", DATA), "linear", FIXTURE["linear"]["f_test"]),
    ]:
        test = ls.lr_test(smaller.fit(), fit_case(larger))
        assert_close([test.statistic, test.df, test.pvalue], expected, 1e-6)


@pytest.mark.parametrize(
    ("smaller", "message"),
    [
        (ls.Logit("y ~ age", DATA), "do not span age"),
        (ls.Logit("y ~ x", DATA, offset="off"), "the offset"),
        (ls.Logit("y ~ x", DATA[1:]), "same rows"),
        (ls.Logit("yq ~ x", DATA), "same outcome"),
        (ls.Logit("y ~ x", DATA, freq_weights="w"), "weights"),
        (ls.OLS("y ~ x", DATA), "different kinds"),
        (ls.Logit(f"y ~ {PREDICTORS}", DATA), "same model"),
        (ls.Logit(f"y ~ {PREDICTORS} + age", DATA), "more coefficients"),
    ],
)
def test_lr_test_rejects_models_that_are_not_nested(smaller, message):
    with pytest.raises(ls.DataError, match=message):
        ls.lr_test(smaller.fit(), fit_case("plain"))


def test_term_tests_of_linear_ordinal_and_multinomial_models_match_r():
    assert_tests_close(fit_case("linear").anova(type=1), FIXTURE["linear"]["type1"])
    assert_tests_close(fit_case("linear").anova(), FIXTURE["linear"]["type2"])
    assert_tests_close(
        ls.OLS(f"u ~ {PREDICTORS}", DATA).fit(cov_type="HC3").anova(), FIXTURE["linear"]["robust"]
    )
    assert_tests_close(fit_case("ordered").anova(), FIXTURE["ordered"]["drop"])
    # car refits to nnet's default tolerance.
    assert_tests_close(fit_case("classes").anova(), FIXTURE["classes"]["type2"], 1e-4)
    assert_close(
        fit_case("ordered").conf_int(method="profile").loc["x"],
        list(FIXTURE["ordered"]["profile"].values()),
        1e-4,
    )


def test_brant_tests_match_separate_logits():
    assert_tests_close(fit_case("ordered").brant(), FIXTURE["ordered"]["brant"])
    weighted = ls.OrderedLogit(f"o ~ {PREDICTORS}", DATA, freq_weights="w").fit()
    assert_tests_close(weighted.brant(), FIXTURE["ordered"]["brant_freq"])


@pytest.mark.parametrize("name", ["plain", "trials", "linear", "freq"])
def test_influence_measures_match_r(name):
    assert_close(fit_case(name).influence()[:10], FIXTURE["influence"][name])


def test_dfbetas_match_lm():
    row = fit_case("linear").influence(dfbetas=True).iloc[2]
    assert_close(
        [row[f"dfbetas_{name}"] for name in FIXTURE["dfbetas"]["linear"]],
        list(FIXTURE["dfbetas"]["linear"].values()),
    )


def test_diagnostic_statistics_match_r():
    checks = fit_case("linear").diagnose().to_frame()
    assert_close(
        checks.statistic[["Durbin-Watson", "Breusch-Pagan", "Normality (Jarque-Bera)"]],
        FIXTURE["linear"]["checks"],
    )
    interval = re.findall(r"-?\d\.\d+", checks.verdict["Box-Cox power"])[:2]
    actual = [checks.statistic["Box-Cox power"], *map(float, interval)]
    assert actual == pytest.approx(FIXTURE["linear"]["box_cox"], abs=6e-4)  # the text has three decimals
    assert_close(
        fit_case("trials").diagnose().to_frame().statistic["Overdispersion"], FIXTURE["overdispersion"]
    )


def test_frequency_weights_give_the_diagnostics_of_expanded_rows():
    weighted = fit_case("freq").diagnose().to_frame().statistic
    expanded = ls.Logit(f"y ~ {PREDICTORS}", DATA.loc[DATA.index.repeat(DATA.w)]).fit().diagnose().to_frame()
    assert_close(weighted, expanded.statistic)
