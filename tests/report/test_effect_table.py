"""Effect tables, checked against closed forms, statsmodels and separate fits."""

import html

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from r_reference import CLUSTER_OPTIONS, DATA
from scipy import optimize, stats

import logitstat as ls

RATIO_COLUMNS = ["odds_ratio", "ci_lower", "ci_upper"]
CRUDE_COLUMNS = [f"crude_{name}" for name in RATIO_COLUMNS]
CRITICAL_VALUE = stats.norm.isf(0.025)


def get_text(table):
    return " ".join(table.as_text().split())


def make_trial(event_counts=(2, 8), arm_size=30):
    outcomes = np.concatenate([np.arange(arm_size) < count for count in event_counts])
    return pd.DataFrame({"arm": np.repeat(list("abc"[: len(event_counts)]), arm_size), "y": 1 * outcomes})


@pytest.mark.parametrize(
    ("model_options", "fit_options"),
    [
        ({}, {}),
        ({"freq_weights": "w"}, CLUSTER_OPTIONS),
        ({"sampling_weights": "sw"}, {}),
        ({}, {"method": "firth"}),
    ],
)
def test_table_matches_separate_fits_on_the_same_rows(model_options, fit_options):
    data = DATA.assign(x=DATA.x.mask(DATA.index % 9 == 0))
    result = ls.Logit("y ~ grp + x", data, **model_options).fit(**fit_options)
    table = result.odds_ratio_table(per={"x": 2}).to_frame()
    assert table.level.tolist() == ["east", "north", "west", "per 2"]
    assert_allclose(table[RATIO_COLUMNS][1:], result.odds_ratios({"x": 2})[RATIO_COLUMNS])
    assert_allclose(table.p_value[2:], result.anova(test=None if "method" in fit_options else "wald").p_value)
    crude_data = data.assign(grp=data.grp.where(data.x.notna()))
    crude_result = ls.Logit("y ~ grp", crude_data, **model_options).fit(**fit_options)
    assert_allclose(table[CRUDE_COLUMNS][1:3], crude_result.odds_ratios()[RATIO_COLUMNS])
    rows = data.dropna()
    frequencies = rows.w if "freq_weights" in model_options else 1
    counts = rows.assign(events=rows.y * frequencies, total=frequencies).groupby("grp")[["events", "total"]]
    assert_allclose(table[["events", "total"]][:3], counts.sum())


@pytest.mark.parametrize(
    ("predictors", "options", "totals"),
    [
        ("I(age > 35) + I(age > 50)", {}, pd.cut(DATA.age, [0, 35, 50, 200]).value_counts(sort=False)),
        ("I(1.0 * (age > 50))", {}, (DATA.age > 50).value_counts().sort_index()),
        ("pd.qcut(x, 3)", {}, pd.qcut(DATA.x, 3).value_counts(sort=False)),
        ("C(w)", {"reference": {"w": 3}}, DATA.w.value_counts()[[3, 1, 2, 4, 5]]),
        ("C(grp, Sum)", {}, DATA.grp.value_counts().sort_index()),
    ],
)
def test_counts_correspond_to_levels(predictors, options, totals):
    table = ls.Logit(f"y ~ {predictors}", DATA, **options).fit().odds_ratio_table().to_frame()
    assert table.total.tolist() == totals.tolist()
    odds = table.events / (table.total - table.events)
    assert_allclose(table.odds_ratio, odds / odds[0])


def test_array_model_gives_the_formula_table():
    result = ls.Logit(DATA.y, DATA[["x", "z"]].assign(const=1.0)).fit()
    expected = ls.Logit("y ~ x + z", DATA).fit().odds_ratio_table().to_frame()
    pd.testing.assert_frame_equal(result.odds_ratio_table().to_frame(), expected)


def test_titanic_table_shows_counts_and_dropped_rows(real_data):
    result = ls.Logit("Survived ~ C(Pclass) + Sex + Age", pd.read_csv(real_data / "titanic.csv")).fit()
    text = get_text(result.odds_ratio_table(labels={("Sex", "male"): "Men"}))
    assert "Men 93 / 453 (20.5) 0.084 (0.058 to 0.12) 0.080 (0.053 to 0.12)" in text
    assert "Dropped 177 rows" in text


def test_default_interval_and_p_value_are_both_wald():
    table = ls.Logit("y ~ arm", make_trial()).fit().odds_ratio_table()
    log_ratio, std_error = np.log(8 * 28 / (22 * 2)), np.sqrt(1 / 2 + 1 / 28 + 1 / 8 + 1 / 22)
    row = table.to_frame().iloc[1]
    assert row.ci_lower == pytest.approx(np.exp(log_ratio - CRITICAL_VALUE * std_error))
    assert row.p_value == pytest.approx(2 * stats.norm.sf(log_ratio / std_error))
    assert "Wald intervals and tests." in get_text(table)


def test_profile_method_uses_likelihood_ratio_test():
    table = ls.Logit("y ~ arm", make_trial()).fit().odds_ratio_table(method="profile")
    expected = stats.chi2_contingency([[2, 28], [8, 22]], correction=False, lambda_="log-likelihood")
    row = table.to_frame().iloc[1]
    assert row.p_value == pytest.approx(expected.pvalue)
    assert row.ci_lower > 1
    assert row.crude_ci_lower == pytest.approx(row.ci_lower)
    assert "Profile-likelihood intervals and likelihood-ratio tests." in get_text(table)


def test_profile_interval_of_two_coefficients_matches_offset_refits():
    data = DATA.assign(high=1 * (DATA.z > 0))
    table = ls.Logit("y ~ x * high", data).fit().odds_ratio_table(method="profile").to_frame()
    row = table.set_index("level").loc["per unit, at high = 1"]
    nuisance = np.column_stack([np.ones(len(data)), data.high, data.x * (1 - data.high)])

    def compute_deviance(slope):
        offset = slope * data.x * data.high
        return sm.GLM(data.y, nuisance, sm.families.Binomial(), offset=offset).fit().deviance

    optimum = np.log(row.odds_ratio)
    target = compute_deviance(optimum) + CRITICAL_VALUE**2
    limits = [optimize.brentq(lambda b: compute_deviance(b) - target, optimum, optimum + d) for d in (-3, 3)]
    assert_allclose([row.ci_lower, row.ci_upper], np.exp(limits), rtol=1e-5)


def test_firth_table_does_not_depend_on_factor_coding():
    data = make_trial((0, 4, 9))
    treatment, deviation = (
        ls.Logit(f"y ~ {term}", data).fit("firth").odds_ratio_table() for term in ("arm", "C(arm, Sum)")
    )
    pd.testing.assert_frame_equal(treatment.to_frame(), deviation.to_frame(), rtol=1e-5)
    assert "penalized likelihood-ratio tests" in get_text(deviation)


def test_separated_variable_gets_marked_likelihood_ratio_test():
    with pytest.warns(ls.SeparationWarning):
        result = ls.Logit("y ~ arm", make_trial((5, 0))).fit()
    table = result.odds_ratio_table()
    p_value = stats.chi2_contingency([[5, 25], [0, 30]], correction=False, lambda_="log-likelihood").pvalue
    assert table.to_frame().p_value[0] == pytest.approx(p_value)
    assert f"{p_value:.3f}*" in get_text(table)
    assert "* Likelihood-ratio test" in get_text(table)


@pytest.mark.parametrize(("method", "test"), [("wald", "wald"), ("profile", "lr")])
def test_each_interaction_has_a_row_with_its_type_2_test(method, test):
    result = ls.Logit("y ~ x * z * grp", DATA).fit()
    table = result.odds_ratio_table(method=method).to_frame().query("level == 'interaction'")
    p_values = table.set_index(table.variable.str.replace(" × ", ":")).p_value
    expected = result.anova(test=test).p_value.filter(like=":")
    assert_allclose(p_values[expected.index], expected)


@pytest.mark.parametrize("method", ["wald", "profile"])
@pytest.mark.parametrize(
    ("nested_terms", "crossed_terms"),
    [
        ("grp / x", "grp * x"),
        ("0 + grp + grp:x", "grp * x"),
        ("grp:os", "grp * os"),
        ("x + z + I(x * z)", "x * z"),
    ],
)
def test_interaction_p_value_does_not_depend_on_parameterization(nested_terms, crossed_terms, method):
    nested, crossed = (
        ls.Logit(f"y ~ {terms}", DATA)
        .fit()
        .odds_ratio_table(method=method)
        .to_frame()
        .query("level == 'interaction'")
        for terms in (nested_terms, crossed_terms)
    )
    assert nested.p_value.tolist() == [pytest.approx(crossed.p_value.item())]


def test_interaction_row_names_the_variables_of_the_table():
    table = ls.Logit("y ~ I(age // 10) * grp", DATA).fit().odds_ratio_table().to_frame()
    assert table.variable.unique().tolist() == ["I(age // 10)", "grp", "I(age // 10) × grp"]


def test_ratio_of_two_columns_is_not_an_interaction():
    table = ls.Logit("y ~ I(amt / fico) * grp", DATA).fit().odds_ratio_table().to_frame()
    assert table.query("level == 'interaction'").variable.tolist() == ["I(amt / fico) × grp"]


def test_interaction_row_covers_all_polynomial_terms():
    result = ls.Logit("y ~ (x + I(x**2)) * z", DATA).fit()
    table = result.odds_ratio_table().to_frame().query("level == 'interaction'")
    constraints = np.eye(len(result.params))[[":" in name for name in result.params.index]]
    assert table.p_value.tolist() == [pytest.approx(result.wald_test(constraints).pvalue)]


@pytest.mark.parametrize(
    ("labels", "expected_subject"),
    [
        (None, "status = case"),
        ({"status": "a relapse"}, "a relapse (status = case)"),
        ({"status": "Status", ("status", "case"): "Relapse"}, "Status = Relapse"),
    ],
)
def test_title_names_the_event(labels, expected_subject):
    data = DATA.assign(status=np.where(DATA.y, "case", "control"))
    table = ls.Logit("status ~ x", data, event="case").fit().odds_ratio_table(labels=labels)
    assert table.title == f"Odds ratios for {expected_subject}"


def test_labels_are_escaped_in_every_format(tmp_path):
    levels, label = {"east": "007", "north": "a|b_c", "west": "<script>"}, "5% & $1"
    result = ls.Logit("y ~ grp", DATA.assign(grp=DATA.grp.map(levels))).fit()
    table = result.odds_ratio_table(labels={"grp": label})
    table.save(tmp_path / "table.docx")
    cells = [row.cells[0].text for row in docx.Document(tmp_path / "table.docx").tables[0].rows]
    for text in (label, *levels.values()):
        assert text in table.as_text()
        assert text in cells
        assert text in html.unescape(table.as_html())
    assert "<script>" not in table.as_html() + result._repr_html_() + result.interpret()._repr_html_()
    assert "<script>" not in ls.compare(result, result).as_html()
    assert r"a\|b" in table.as_markdown()
    assert r"5\% \& \$1" in table.as_latex()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {("grp", "south"): "South"}}, "Choose from"),
        ({"labels": ["grp"]}, "must be a dict"),
        ({"variables": ["group"]}, "Choose from 'grp'"),
        ({"variables": []}, "at least one"),
        ({"digits": 0}, "digits must be an integer"),
        ({"measure": "hazard_ratio"}, "Choose from 'odds_ratio'"),
        ({"measure": "risk_ratio", "method": "profile"}, "standardization"),
    ],
)
def test_invalid_argument_is_named(options, message):
    with pytest.raises(ls.DataError, match=message):
        ls.Logit("y ~ grp", DATA).fit().tabulate_effects(**options)


def test_variables_select_rows_and_footnote_lists_other_covariates():
    result = ls.Logit("y ~ grp + x + z", DATA).fit()
    table = result.tabulate_effects(variables=["z", "x"], digits=3)
    assert table.to_frame().variable.tolist() == ["z", "x"]
    assert f"{np.exp(result.params['x']):.3f} (" in get_text(table)
    assert "and for grp." in get_text(table)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "log", "identity"])
def test_saturated_model_gives_closed_form_risk_measures_under_every_link(link):
    result = ls.Binomial("y ~ arm", make_trial((6, 15)), link=link).fit()
    margins = np.array([0, -CRITICAL_VALUE, CRITICAL_VALUE])
    expected_values = {
        "risk_ratio": 2.5 * np.exp(margins * np.sqrt(1 / 6 + 1 / 15 - 2 / 30)),
        "risk_difference": 0.3 + margins * np.sqrt((0.2 * 0.8 + 0.5 * 0.5) / 30),
    }
    for measure, expected in expected_values.items():
        table = result.tabulate_effects(measure).to_frame()
        assert_allclose(table.loc[1, [measure, "ci_lower", "ci_upper"]].tolist(), expected, rtol=1e-6)
        assert table.loc[1, f"crude_{measure}"] == pytest.approx(expected[0])
        assert_allclose(table.adjusted_risk, [0.2, 0.5], rtol=1e-6)
    assert "b 15 / 30 (50.0) 30.00 (7.09 to 52.91) 50.0 30.00" in get_text(result.tabulate_effects(measure))


def test_standardized_risks_are_mean_predictions():
    result = ls.Logit("y ~ grp + x", DATA).fit()
    table = result.tabulate_effects("risk_ratio", per={"x": 2}).to_frame()
    risks = [result.predict(DATA.assign(grp=level)).mean() for level in ("east", "north", "west")]
    shifted_risk = result.predict(DATA.assign(x=DATA.x + 2)).mean()
    assert_allclose(table.adjusted_risk, [*risks, shifted_risk])
    assert_allclose(table.risk_ratio, [*np.divide(risks, risks[0]), shifted_risk / DATA.y.mean()])


def test_probit_defaults_to_average_marginal_effects():
    result = ls.Probit("y ~ grp + x", DATA).fit()
    table = result.tabulate_effects()
    assert table.title == "Average marginal effects for y = 1"
    values = table.to_frame()[["average_marginal_effect", "ci_lower", "ci_upper"]][1:]
    assert_allclose(values, result.marginal_effects()[["estimate", "ci_lower", "ci_upper"]])
    with pytest.raises(ls.DataError, match="does not estimate odds ratios"):
        result.odds_ratio_table()


def test_count_outcome_has_rate_ratios_and_no_events():
    result = ls.Poisson("k ~ grp", DATA).fit()
    table, groups = result.tabulate_effects(), DATA.groupby("grp").k
    assert_allclose(table.to_frame().rate_ratio, groups.mean() / groups.mean().iloc[0])
    assert_allclose(table.to_frame().total, groups.size())
    assert "event" not in (get_text(table) + get_text(result.summary())).lower()
    with pytest.raises(ls.DataError, match="probability of one event"):
        result.tabulate_effects("risk_difference")


def test_empty_crude_column_is_omitted():
    table = ls.Logit("y ~ x * grp", DATA).fit().tabulate_effects()
    assert "Crude" not in table.as_text()
    assert table.to_frame()[CRUDE_COLUMNS].isna().all(axis=None)


def test_footnote_counts_trials():
    data = pd.DataFrame({"arm": ["a", "b"], "events": [2, 8], "size": [30, 30]})
    table = ls.Logit("events ~ arm", data, trials="size").fit().tabulate_effects()
    assert "on 60 trials in 2 observations" in get_text(table)
