"""Every method of a pooled fit has a pooled meaning, or raises with the reason."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from r_reference import DATA

import logitstat as ls

FORMULA = "y ~ x * grp + ns(age, df=2)"
COLUMNS = ["y", "x", "z", "grp", "age", "u", "o", "k", "n", "set", "cl", "sw"]
COMPLETE = DATA[COLUMNS].assign(quartile=pd.qcut(DATA.z, 4, labels=False), stratum=DATA.cl % 3)
INCOMPLETE = COMPLETE.assign(
    **{name: COMPLETE[name].mask(DATA.index % 7 == index) for index, name in enumerate(["x", "grp", "age"])}
)
LINEAR_IMPUTATIONS = ls.impute_missing(INCOMPLETE, imputation_count=4, iteration_count=3)
COMPATIBLE_IMPUTATIONS = ls.impute_missing(INCOMPLETE, FORMULA, imputation_count=4, iteration_count=3)
DESIGN = ls.SurveyDesign("sw", "stratum", "cl")


@pytest.fixture(scope="module")
def result():
    return ls.Logit(FORMULA, COMPATIBLE_IMPUTATIONS).fit()


def apply_rubins_rules(estimates, std_errors):
    estimates, variances = np.array(estimates, dtype=float), np.square(np.array(std_errors, dtype=float))
    total = variances.mean(axis=0) + (1 + 1 / len(estimates)) * estimates.var(axis=0, ddof=1)
    return estimates.mean(axis=0), np.sqrt(total)


MODELS = {
    "logit": (ls.Logit, "y", {}, {}),
    "firth": (ls.Logit, "y", {}, {"method": "firth"}),
    "trials": (ls.Logit, "k", {"trials": "n"}, {}),
    "offset": (ls.Poisson, "k", {"offset": "np.log(age)"}, {}),
    "cloglog": (ls.Binomial, "y", {"link": "cloglog"}, {"cov_type": "HC1"}),
    "linear": (ls.OLS, "u", {}, {}),
    "ordinal": (ls.OrderedLogit, "o", {}, {}),
    "multinomial": (ls.MNLogit, "o", {}, {}),
    "matched": (ls.ConditionalLogit, "y", {"groups": "set"}, {}),
    "gee": (ls.Logit, "y", {"clusters": "cl"}, {"method": "gee"}),
    "survey": (ls.Logit, "y", {"survey": DESIGN, "subpopulation": "z > -1"}, {}),
}


@pytest.mark.parametrize(("model_class", "outcome", "keywords", "options"), MODELS.values(), ids=MODELS)
def test_every_model_follows_rubins_rules(model_class, outcome, keywords, options, tmp_path):
    def fit_model(data):
        return model_class(f"{outcome} ~ x + grp", data, **keywords).fit(**options)

    pooled, fits = fit_model(LINEAR_IMPUTATIONS), [fit_model(frame) for frame in LINEAR_IMPUTATIONS]
    expected = apply_rubins_rules([item.params for item in fits], [item.bse for item in fits])
    np.testing.assert_allclose([pooled.params, pooled.bse], expected, rtol=1e-7)
    if "groups" not in keywords:
        effects, tables = pooled.marginal_effects(), [item.marginal_effects() for item in fits]
        expected = apply_rubins_rules([item.estimate for item in tables], [item.std_error for item in tables])
        np.testing.assert_allclose([effects.estimate, effects.std_error], expected, rtol=1e-6)
    for output in (pooled.summary(), pooled.interpret(), pooled.tabulate_effects(), ls.compare(pooled)):
        assert "pooled over 4 imputations" in " ".join(str(output).split())
    pooled.save(tmp_path / "model.json")
    for copy in (ls.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(pooled))):
        assert str(copy.summary()) == str(pooled.summary())
        pd.testing.assert_series_equal(copy.missing_information, pooled.missing_information)
        pd.testing.assert_frame_equal(copy.anova(), pooled.anova())


def test_mixed_model_pools_coefficients_and_standard_deviations(tmp_path):
    formula = "k ~ x + (1 | cl)"
    data = INCOMPLETE.assign(k=INCOMPLETE.k + 2 * (INCOMPLETE.cl % 3))[["k", "x", "z", "cl"]]
    imputations = ls.impute_missing(data, formula, 3, 2)
    assert "Clustered: 20 clusters" in str(imputations)
    pooled, *fits = (ls.Poisson(formula, source).fit() for source in (imputations, *imputations))
    expected = apply_rubins_rules([item.params for item in fits], [item.bse for item in fits])
    np.testing.assert_allclose([pooled.params, pooled.bse], expected, rtol=1e-6)
    std_devs = [item.variance_components.std_dev.item() for item in (pooled, *fits)]
    assert std_devs[0] == pytest.approx(np.mean(std_devs[1:]))
    modes = [item.random_effects["cl"].Intercept for item in (pooled, *fits)]
    np.testing.assert_allclose(modes[0], np.mean(modes[1:], axis=0))
    np.testing.assert_allclose(
        pooled.predict(), np.mean([pooled.predict(item) for item in imputations], axis=0)
    )
    pooled.save(tmp_path / "model.json")
    assert str(ls.load(tmp_path / "model.json")) == str(pooled)
    with pytest.raises(ls.DataError, match="no single likelihood"):
        pooled.test_random_effects()
    with pytest.raises(ls.DataError, match="random slope of an imputed column"):
        ls.Poisson("k ~ x + (1 + x | cl)", imputations).fit()


def test_interaction_measures_use_the_pooled_df(result):
    table = result.estimate_interaction("x", "grp", levels={"x": (1, 0), "grp": ("west", "east")})
    assert table.loc["multiplicative", "p_value"] == pytest.approx(result.pvalues["x:grp[T.west]"])


def test_list_of_frames_gives_the_same_fit():
    expected = ls.Logit("y ~ x + grp", LINEAR_IMPUTATIONS).fit()
    pd.testing.assert_frame_equal(
        ls.Logit("y ~ x + grp", list(LINEAR_IMPUTATIONS)).fit().tidy(), expected.tidy()
    )
    pd.testing.assert_frame_equal(expected.model.fit().tidy(), expected.tidy())


def test_all_imputations_share_the_knots(result):
    (knots,) = result.get_knots().values()
    fits = [
        ls.Logit(f"y ~ x * grp + ns(age, knots={knots})", frame).fit() for frame in COMPATIBLE_IMPUTATIONS
    ]
    np.testing.assert_allclose(result.params, np.mean([item.params for item in fits], axis=0))


@pytest.mark.parametrize("keywords", [{}, {"survey": DESIGN}])
def test_identical_frames_give_the_complete_data_wald_statistics(keywords):
    pooled, single = (ls.Logit(FORMULA, data, **keywords).fit() for data in ([COMPLETE] * 3, COMPLETE))
    np.testing.assert_allclose(pooled.bse, single.bse)
    np.testing.assert_allclose(pooled.vif(), single.vif())
    for anova_type in (1, 2):
        table, expected = pooled.anova(anova_type), single.anova(anova_type, "wald")
        np.testing.assert_allclose(table.statistic * (1 if keywords else table.df), expected.statistic)


def test_groups_of_an_imputed_column_differ_by_imputation():
    tables = [
        ls.Logit("y ~ x + grp", data).fit().predict_average(by="grp")
        for data in (LINEAR_IMPUTATIONS, *LINEAR_IMPUTATIONS)
    ]
    np.testing.assert_allclose(tables[0].estimate, np.mean([table.estimate for table in tables[1:]], axis=0))
    assert tables[0].grp.tolist() == ["east", "north", "west"]


def test_training_predictions_average_the_imputations(result):
    np.testing.assert_allclose(
        result.predict(), np.mean([result.predict(item) for item in COMPATIBLE_IMPUTATIONS], axis=0)
    )


def test_specification_tests_are_pooled(result):
    assert result.test_nonlinearity("age").distribution == "F"
    trend = ls.Logit("y ~ x + C(quartile)", LINEAR_IMPUTATIONS).fit().test_trend("quartile")
    expected = ls.Logit("y ~ x + quartile", LINEAR_IMPUTATIONS).fit().wald_test("quartile = 0")
    assert trend.pvalue == pytest.approx(expected.pvalue)


def test_observation_interval_adds_the_mean_residual_variance():
    pooled = ls.OLS("u ~ x", LINEAR_IMPUTATIONS).fit()
    mean, observation = (
        pooled.predict_interval({"x": 1}, kind=kind).se.item() for kind in ("mean", "observation")
    )
    variance = np.mean([ls.OLS("u ~ x", frame).fit().deviance / 198 for frame in LINEAR_IMPUTATIONS])
    assert observation**2 == pytest.approx(mean**2 + variance)


def test_effect_plot_shows_the_pooled_intervals(result):
    ax = result.plot.effect("x", at={"grp": "east", "age": 40})
    x, y = ax.lines[0].get_xydata().T
    np.testing.assert_allclose(y, result.predict({"x": x, "grp": "east", "age": 40}))
    assert "pooled over 4 imputations" in " ".join(result.plot.odds_ratios().texts[-1].get_text().split())
    plt.close("all")


def test_likelihood_statistics_are_nan_with_the_reason(result):
    names = ["llf", "llnull", "llr", "llr_pvalue", "deviance", "null_deviance", "aic", "bic", "prsquared"]
    assert np.isnan([getattr(result, name) for name in names]).all()
    assert np.isnan(
        [result.pseudo_rsquared("nagelkerke"), ls.OLS("u ~ x", LINEAR_IMPUTATIONS).fit().rsquared]
    ).all()
    assert "no single likelihood" in " ".join(str(result).split())


@pytest.mark.parametrize(
    "call",
    [
        lambda result: result.model.select(),
        lambda result: ls.Logit("y ~ encode_woe(z)", list(LINEAR_IMPUTATIONS)),
        lambda result: ls.impute_missing(INCOMPLETE, "y ~ encode_woe(x)"),
        lambda result: result.estimate_subgroups("age", by="grp"),
        lambda result: result.model.fit_penalized(0.1),
        lambda result: result.model.cross_validate(),
        lambda result: result.cross_validate(),
        lambda result: result.evaluate(),
        lambda result: result.validate_bootstrap(),
        lambda result: result.estimate_interaction("x", "age", levels={"age": (50, 40)}),
        lambda result: result.diagnose(),
        lambda result: result.influence(),
        lambda result: result.resid_dev,
        lambda result: result.classify(),
        lambda result: result.predict_interval(),
        lambda result: result.plot.residuals(),
        lambda result: result.pseudo_rsquared("tjur"),
        lambda result: result.conf_int(method="profile"),
        lambda result: result.anova(test="lr"),
        lambda result: result.test_nonlinearity("x"),
        lambda result: ls.lr_test(result, result),
    ],
)
def test_methods_without_a_pooled_form_raise(result, call):
    with pytest.raises(ls.DataError, match=r"imput|pooled"):
        call(result)


@pytest.mark.parametrize("terms", ["x * z", "I(x**2)", "np.log(age)", "bs(x, df=4)", "I(x > 0)", "grp:z"])
def test_term_that_the_imputation_lacked_is_rejected(terms):
    with pytest.raises(ls.DataError) as error:
        ls.Logit(f"y ~ {terms}", LINEAR_IMPUTATIONS).fit()
    assert f"ls.impute_missing(data, formula='y ~ {terms}')" in str(error.value)


@pytest.mark.parametrize(
    ("imputations", "formula"),
    [
        (LINEAR_IMPUTATIONS, "y ~ center(x) + I(age / 10) + I(grp == 'west')"),
        (LINEAR_IMPUTATIONS, "y ~ x + z * u + I(z**2)"),
        (COMPATIBLE_IMPUTATIONS, "y ~ C(grp) * standardize(x) + age + z"),
    ],
)
def test_terms_that_the_imputation_spans_are_accepted(imputations, formula):
    assert ls.Logit(formula, imputations).fit().nobs == 200


def test_formula_of_another_outcome_does_not_preserve_an_interaction():
    with pytest.raises(ls.DataError, match="lacked the interaction"):
        ls.OLS("u ~ x * grp", COMPATIBLE_IMPUTATIONS).fit()


def test_imputed_outcome_requires_every_interaction():
    imputations = ls.impute_missing(COMPLETE.assign(y=COMPLETE.y.mask(COMPLETE.index < 30)), None, 2, 1)
    assert ls.Logit("y ~ x + C(quartile)", imputations).fit().nobs == 200
    with pytest.raises(ls.DataError, match="imputation of y lacked the interaction x:z"):
        ls.Logit("y ~ x * z", imputations).fit()


def test_excluded_outcome_is_rejected_and_excluded_predictor_is_noted():
    imputations = ls.impute_missing(INCOMPLETE, None, 2, 1, exclude=["y", "age"])
    with pytest.raises(ls.DataError, match=r"outcome y was left out of the imputation \(excluded\)"):
        ls.Logit("y ~ x", imputations).fit()
    result = ls.OLS("u ~ x + age", imputations).fit()
    assert result.nobs == INCOMPLETE.age.count()
    assert "did not use age" in result.notes[0]


@pytest.mark.parametrize(
    "keywords", [{"clusters": "grp"}, {"sampling_weights": "age"}, {"subpopulation": "age > 40"}]
)
def test_imputed_row_structure_is_rejected(keywords):
    with pytest.raises(ls.DataError, match="which has imputed values"):
        ls.Logit("y ~ x", LINEAR_IMPUTATIONS, **keywords).fit()


def test_separation_is_pooled_only_if_it_is_the_same_in_every_imputation():
    frames = [frame.assign(rare=(frame.y == 0) & (frame.index < 20)) for frame in LINEAR_IMPUTATIONS]
    with pytest.warns(ls.SeparationWarning):
        result = ls.Logit("y ~ x + rare", frames).fit()
    expected = ls.Logit("y ~ x", [frame[~frame.rare] for frame in frames]).fit()
    assert result.params["rare[T.True]"] == -np.inf
    assert result.bse["x"] == pytest.approx(expected.bse["x"])
    frames[1].loc[frames[1].y.idxmax(), "rare"] = True
    with pytest.raises(ls.DataError, match=r"rare\[T.True\] infinite in 3 of 4 imputations"):
        ls.Logit("y ~ x + rare", frames).fit()


def test_aliased_column_is_reported_once():
    with pytest.warns(ls.CollinearityWarning) as warnings:
        result = ls.Logit("y ~ x + I(2 * x) + z", LINEAR_IMPUTATIONS).fit()
    assert len(warnings) == 1
    assert result.bse["z"] == pytest.approx(ls.Logit("y ~ x + z", LINEAR_IMPUTATIONS).fit().bse["z"])


def edit_cell(frame, row, name, value):
    frame.loc[row, name] = value
    return frame


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.iloc[1:], "200 and 199 rows"),
        (lambda frame: frame.iloc[::-1], "differ in their rows"),
        (lambda frame: frame.iloc[::-1].reset_index(drop=True), "x differs between the completed frames"),
        (lambda frame: frame.drop(columns="z"), "different columns: 'z'"),
        (lambda frame: INCOMPLETE, "x is missing in different rows"),
        (lambda frame: edit_cell(frame, 5, "z", 0.1234), "z has other observed values in completed frame 2"),
        (lambda frame: edit_cell(frame, 5, "x", 0.1234), "x has other observed values in completed frame 2"),
        (lambda frame: edit_cell(frame, 1, "grp", "south"), "levels of grp differ between imputations"),
    ],
)
def test_inconsistent_frames_are_rejected(change, message):
    frames = list(LINEAR_IMPUTATIONS)
    frames[2] = change(frames[2])
    with pytest.raises(ls.DataError, match=message):
        ls.Logit("y ~ x + grp", frames).fit()


def test_complete_case_fit_suggests_imputation_above_a_tenth():
    notes = [
        ls.Logit("y ~ x", COMPLETE.assign(x=COMPLETE.x.mask(COMPLETE.index < count))).fit().notes
        for count in (20, 21)
    ]
    assert notes[0] == []
    assert "impute_missing" in notes[1][0]
    array_note = ls.Logit(INCOMPLETE.y, INCOMPLETE[["x"]].assign(constant=1)).fit().notes[0]
    assert "Missing values removed" in array_note and "impute_missing" not in array_note
