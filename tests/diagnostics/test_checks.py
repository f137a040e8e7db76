"""The statuses and the advice of `diagnose()`."""

import numpy as np
import pandas as pd
import pytest
from r_reference import DATA, assert_close, load_fixture

import logitstat as ls

INFLUENCE = load_fixture("specification")["influence"]
LINK_MODELS = {
    "probit": ls.Probit("y ~ x + z", DATA),
    "cloglog": ls.Binomial("y ~ x + z", DATA, link="cloglog"),
    "log": ls.Binomial("y ~ age + z", DATA, link="log"),
    "identity": ls.Binomial("y ~ age + z", DATA, link="identity"),
    "poisson": ls.Poisson("k ~ x + z", DATA),
}


def simulate_data(row_count):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({name: rng.normal(size=row_count) for name in ("x", "z", "e")})
    return data.assign(noise=rng.logistic(size=row_count)), rng


def run_checks(model):
    return model.fit().diagnose().to_frame()


def get_warning_names(model):
    checks = run_checks(model)
    return set(checks.index[checks.status == "warning"])


def test_significant_but_negligible_departures_give_no_warning():
    data, _ = simulate_data(500_000)
    eta = data.x + 0.5 * data.z + 0.02 * data.x**2
    data = data.assign(y=eta > data.noise, u=20 + eta + data.e * (1 + 0.02 * data.z))
    data["o"] = np.digitize(eta + data.noise * (1 + 0.02 * data.z), [-1, 0, 1])
    for model_class, outcome in [(ls.Logit, "y"), (ls.OLS, "u"), (ls.OrderedLogit, "o")]:
        checks = run_checks(model_class(f"{outcome} ~ x + z", data))
        assert (checks.status == "ok").all()
        assert (checks.p_value < 0.001).any()


@pytest.mark.parametrize("intercept", [0, -5])
def test_omitted_nonlinearity_is_detected_for_common_and_rare_outcomes(intercept):
    data, _ = simulate_data(60_000)
    data["y"] = intercept + data.x + 2 * (data.x < -1) > data.noise
    assert get_warning_names(ls.Logit("y ~ x + z", data)) == {"Linearity of the logit", "Hosmer-Lemeshow"}


def test_each_violation_gives_its_warning(load_case):
    data, rng = simulate_data(2_000)
    data = data.assign(
        y=data.x > data.noise,
        collinear=data.x + data.e / 10,
        k=rng.binomial(20, ls.sigmoid(data.x + data.e)),
        n=20,
        count=rng.poisson(np.exp(2 + np.abs(data.x) + data.e / 2)),
        o=np.digitize(data.noise * np.exp(data.x / 2), [-1, 1]),
        skewed=np.exp(data.x / 2 + data.e / 2),
        outlier=(data.x + data.e).mask(data.index == data.x.idxmax(), 500),
    )
    expectations = [
        (ls.Logit("y ~ x + collinear", data), {"Collinearity"}),
        (ls.Logit("y ~ x + z + e", data[:40]), {"Events per parameter"}),
        (ls.Logit("k ~ x", data, trials="n"), {"Overdispersion"}),
        (ls.Poisson("count ~ x", data), {"Overdispersion", "Linearity under the log link"}),
        (ls.OrderedLogit("o ~ x", data), {"Proportional odds"}),
        (
            ls.OLS("skewed ~ x", data),
            {"Breusch-Pagan", "Normality (Jarque-Bera)", "Box-Cox power", "Linearity"},
        ),
        (ls.OLS("outlier ~ x", data), {"Influential rows"}),
    ]
    for model, names in expectations:
        assert names <= get_warning_names(model)
    with pytest.warns(ls.SeparationWarning):
        assert "Separation" in get_warning_names(ls.Logit("y ~ x + grp", load_case("all_events_level")))


def test_serial_correlation_warning_requires_a_stated_row_order():
    data, _ = simulate_data(500)
    data["u"] = data.x + data.e.cumsum()
    result = ls.OLS("u ~ x", data).fit()
    assert result.diagnose().to_frame().status["Durbin-Watson"] == "absent"
    assert result.diagnose(time_ordered=True).to_frame().status["Durbin-Watson"] == "warning"
    dated = data.set_axis(pd.date_range("2020", periods=len(data)))
    assert "Durbin-Watson" in get_warning_names(ls.OLS("u ~ x", dated))


def test_nonsignificant_tests_report_no_evidence():
    checks = run_checks(ls.Logit("y ~ x + z", DATA)).query("p_value >= 0.05")
    assert len(checks) > 0
    for check in checks.itertuples():
        assert check.verdict.startswith("No evidence of")
        assert f"(p = {check.p_value:.3f})" in check.verdict


@pytest.mark.parametrize(
    ("term", "advises_logarithm"), [("positive", True), ("with_zero", False), ("np.log(positive)", False)]
)
def test_logarithm_is_advised_only_for_a_positive_unlogged_term(term, advises_logarithm):
    data, _ = simulate_data(1_000)
    data = data.assign(positive=data.x + 10, with_zero=data.x - data.x.min(), y=data.x**2 - 1 > data.noise)
    verdict = run_checks(ls.Logit(f"y ~ {term}", data)).verdict["Linearity of the logit"]
    assert f"rcs({term}, 4)" in verdict
    assert ("logarithm" in verdict) == advises_logarithm


def test_box_cox_advises_no_second_logarithm():
    data, _ = simulate_data(1_000)
    data["u"] = np.exp(np.exp(data.x / 2 + data.e / 2))
    assert "already a logarithm" in run_checks(ls.OLS("np.log(u) ~ x", data)).verdict["Box-Cox power"]


@pytest.mark.filterwarnings("ignore::logitstat.SeparationWarning", "ignore::logitstat.CollinearityWarning")
def test_advice_depends_on_the_column_type_and_the_model(load_case):
    data = DATA.assign(split=DATA.x > 0, duplicate=2 * DATA.z)
    verdicts = run_checks(ls.Probit("split ~ x + z + duplicate", data)).verdict
    assert "duplicate" in verdicts["Collinearity"]
    assert not verdicts.str.contains("merg|firth").any()
    verdict = run_checks(ls.Logit("y ~ x + grp", load_case("all_events_level"))).verdict["Separation"]
    assert "merging sparse levels of grp" in verdict
    assert "firth" in verdict


@pytest.mark.parametrize("name", INFLUENCE)
def test_influence_matches_glm_for_each_link(name):
    influence = LINK_MODELS[name].fit().influence(dfbetas=True)
    assert_close(influence[:10], INFLUENCE[name]["measures"], 1e-5)


@pytest.mark.parametrize("name", LINK_MODELS)
def test_checks_depend_on_the_link_and_the_outcome(name):
    checks = run_checks(LINK_MODELS[name])
    is_count = name == "poisson"
    assert checks.status[f"Linearity under the {'log' if is_count else name} link"] != "absent"
    assert ("Hosmer-Lemeshow" in checks.index, "Overdispersion" in checks.index) == (not is_count, is_count)
    if is_count:
        assert_close(checks.statistic["Overdispersion"], INFLUENCE[name]["dispersion"])


def test_hosmer_lemeshow_ignores_the_order_of_tied_rows():
    p_values = [
        run_checks(ls.Logit("y ~ grp + w", DATA.sample(frac=1, random_state=seed))).p_value["Hosmer-Lemeshow"]
        for seed in range(4)
    ]
    assert 0 < p_values[0] < 1
    assert_close(p_values, p_values[0], 1e-9)


def test_residual_checks_do_not_depend_on_the_coding_of_the_constant():
    first, second = (run_checks(ls.OLS(f"u ~ {term} + x", DATA)) for term in ("grp", "0 + grp"))
    assert_close(first.p_value[:4], second.p_value[:4], 1e-6)


@pytest.mark.parametrize(
    ("model", "name", "reason"),
    [
        (ls.OLS("I(2 * x + 1) ~ x", DATA), "Breusch-Pagan", "exact"),
        (ls.OLS("u ~ x", DATA, sampling_weights="sw"), "Breusch-Pagan", "sampling weights"),
        (ls.OLS("u ~ 0 + x", DATA), "Box-Cox power", "intercept"),
        (ls.Logit("y ~ 1", DATA), "Collinearity", "no predictors"),
        (ls.Logit("y ~ I(x > 0)", DATA), "Hosmer-Lemeshow", "fewer than three groups"),
    ],
)
def test_inapplicable_check_states_the_reason(model, name, reason):
    check = run_checks(model).loc[name]
    assert check.status == "absent"
    assert reason in check.verdict


def test_firth_leverages_sum_to_the_rank():
    assert_close(ls.Logit("y ~ x + grp", DATA).fit(method="firth").influence().leverage.sum(), 4)
