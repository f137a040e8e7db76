"""Tests, predictions, effects, tables, plots and saving of mixed models."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from r_reference import TEST_DIRECTORY, assert_close
from scipy import special, stats

import logitstat as ls
from logitstat.estimation.procedure import FitProcedure
from logitstat.inference.fitted_model import FittedModel

FRAME = pd.read_csv(TEST_DIRECTORY / "cases" / "clustered.csv")


def fit_model(right_side, frame=FRAME, quadrature_points=None, **keywords):
    return ls.Logit(f"y ~ {right_side}", frame, **keywords).fit(quadrature_points=quadrature_points)


@pytest.fixture(scope="module")
def intercept_fit():
    return fit_model("arm + x + (1 | patient)")


@pytest.fixture(scope="module")
def slope_fit():
    return fit_model("arm + x + (x | patient) + (1 | rater)")


def test_icc_and_median_odds_ratio_follow_their_definitions(intercept_fit, slope_fit):
    (std_dev,) = intercept_fit.variance_components.std_dev
    assert_close(intercept_fit.icc, std_dev**2 / (std_dev**2 + stats.logistic.var()))
    assert_close(intercept_fit.median_odds_ratio, np.exp(stats.halfnorm.median(scale=np.sqrt(2) * std_dev)))
    with pytest.raises(ls.LogitstatError, match="random slopes"):
        _ = slope_fit.icc
    assert not any(
        hasattr(fit_model("x"), name) for name in ("icc", "variance_components", "random_effects", "qic")
    )


def test_term_tests_refit_the_mixed_model(intercept_fit):
    reduced = fit_model("x + (1 | patient)")
    assert_close(intercept_fit.anova().statistic["arm"], 2 * (intercept_fit.llf - reduced.llf), 1e-5)
    assert_close(ls.lr_test(reduced, intercept_fit).pvalue, intercept_fit.anova().p_value["arm"], 1e-5)
    assert_close(intercept_fit.llnull, fit_model("(1 | patient)").llf)
    assert intercept_fit.df_model == 2


def test_term_test_reestimates_a_zero_variance():
    result = fit_model("C(rater) + (1 | rater)")
    assert_close(result.anova().statistic, [2 * (result.llf - fit_model("(1 | rater)").llf)], 1e-5)


def test_variance_tests_use_the_boundary_mixture(intercept_fit):
    test = ls.lr_test(fit_model("arm + x"), intercept_fit)
    assert_close(test.statistic, 2 * (intercept_fit.llf - fit_model("arm + x").llf))
    assert_close(
        [test.pvalue, intercept_fit.test_random_effects().pvalue], stats.chi2.sf(test.statistic, 1) / 2, 1e-6
    )

    larger, laplace = fit_model("arm + x + (x | patient)"), fit_model("arm + x + (1 | patient)", FRAME, 1)
    test = ls.lr_test(intercept_fit, larger)
    assert_close(test.statistic, 2 * (larger.llf - laplace.llf))
    assert_close(test.pvalue, stats.chi2.sf(test.statistic, [1, 2]).mean())

    test = ls.lr_test(fit_model("arm + x + (x || patient)"), larger)
    assert_close(test.pvalue, stats.chi2.sf(test.statistic, 1))
    with pytest.raises(ls.DataError, match="lacks a random effect"):
        ls.lr_test(fit_model("x + (1 | rater)"), intercept_fit)


@pytest.mark.parametrize("structure", ["(1 | patient)", "(x | patient)"])
def test_profile_limits_invert_the_likelihood_ratio(structure):
    result = fit_model(f"arm + x + {structure}")
    for limit in result.conf_int(method="profile").loc["x"]:
        restricted = fit_model(f"arm + {structure}", offset=limit * FRAME.x)
        assert_close(2 * (result.llf - restricted.llf), stats.chi2.ppf(0.95, 1), 1e-5)


def test_nonlinearity_test_keeps_the_random_terms():
    linear, spline = (fit_model(f"{term} + (x | patient)") for term in ("x", "rcs(x, 4)"))
    assert_close(linear.test_nonlinearity("x").statistic, 2 * (spline.llf - linear.llf), 1e-5)


def test_predictions_follow_the_random_effects_option(slope_fit):
    params, effects = slope_fit.params, slope_fit.random_effects
    fixed = params["Intercept"] + params["arm[T.drug]"] * (FRAME.arm == "drug") + params["x"] * FRAME.x
    patient, rater = (effects[name].loc[FRAME[name]].reset_index() for name in ("patient", "rater"))
    eta = fixed + patient.Intercept + patient.x * FRAME.x + rater.Intercept
    assert_close(slope_fit.predict(FRAME), special.expit(eta))
    assert_close(slope_fit.fittedvalues, eta)
    assert_close(slope_fit.resid_response, FRAME.y - special.expit(eta))
    assert_close(slope_fit.predict(random_effects="zero"), special.expit(fixed))
    marginal = slope_fit.predict(FRAME[["arm", "x"]], random_effects="marginal")
    assert_close(slope_fit.predict(FRAME.assign(patient=-1, rater=np.nan)), marginal)
    assert_close(slope_fit.predict_interval(FRAME).predicted, marginal)
    assert_close(slope_fit.evaluate().brier, ((marginal - FRAME.y) ** 2).mean())
    assert_close(slope_fit.evaluate(FRAME).auc_ci(), slope_fit.evaluate().auc_ci())


def test_prediction_integrates_only_over_unseen_groups(slope_fit):
    row = FRAME.head(1).assign(rater=99)
    (eta,), std_dev = slope_fit.predict(row, which="linear"), slope_fit.variance_components.std_dev[2]
    assert_close(slope_fit.predict(row), [stats.norm.expect(lambda u: special.expit(eta + std_dev * u))])


def test_new_rows_match_groups_by_value(intercept_fit):
    expected = intercept_fit.predict(FRAME)
    for dtype in (float, str, "category"):
        assert_close(intercept_fit.predict(FRAME.astype({"patient": dtype})), expected)
    assert_close(intercept_fit.predict(FRAME.assign(x=FRAME.x.mask(FRAME.index < 5)))[5:], expected[5:])
    assert intercept_fit.predict(FRAME.head(0)).empty
    with pytest.raises(ls.DataError, match="requires the column patient"):
        intercept_fit.predict({"arm": "drug", "x": 0})


@pytest.mark.parametrize("right_side", ["arm + x + (1 | patient)", "arm + x + (x | patient) + (arm | rater)"])
def test_average_effects_integrate_over_the_random_effects(right_side):
    result = fit_model(right_side)
    estimate = result._estimate

    def compute_effects(params):
        shifted = type(result)(FittedModel(replace(estimate, params=params)))
        frames = [FRAME.assign(arm=arm) for arm in ("drug", "control")] + [
            FRAME.assign(x=FRAME.x + h) for h in (1e-3, -1e-3)
        ]
        means = [shifted.predict(frame, random_effects="marginal").mean() for frame in frames]
        return np.array([means[0] - means[1], (means[2] - means[3]) / 2e-3])

    steps = 1e-4 * estimate.covariance.factor
    differences = [
        compute_effects(estimate.params + step) - compute_effects(estimate.params - step) for step in steps
    ]
    effects = result.marginal_effects()
    assert_close(effects.estimate, compute_effects(estimate.params), 1e-5)
    assert_close(effects.std_error, np.linalg.norm(differences, axis=0) / 2e-4, 1e-4)


def test_cross_validation_refits_the_mixed_model(intercept_fit):
    folds = FRAME.visit % 3
    predictions = pd.concat(
        fit_model("arm + x + (1 | patient)", FRAME[folds != fold]).predict(
            FRAME[folds == fold], random_effects="marginal"
        )
        for fold in range(3)
    )
    assert_close(intercept_fit.cross_validate(folds).brier, ((predictions - FRAME.y) ** 2).mean())
    assert_close(
        intercept_fit.cross_validate(3).brier, intercept_fit.cross_validate(3, groups=FRAME.patient).brier
    )


def test_crude_odds_ratios_keep_the_random_terms(slope_fit):
    crude = fit_model("arm + (x | patient) + (1 | rater)").odds_ratios().iloc[0]
    assert f"{crude.odds_ratio:.2f} ({crude.ci_lower:.2f} to {crude.ci_upper:.2f})" in str(
        slope_fit.odds_ratio_table()
    )


def test_risk_difference_is_the_average_marginal_effect():
    result = ls.Probit("y ~ arm + (1 | patient)", FRAME).fit()
    difference = result.marginal_effects().estimate[0]
    assert f"{100 * difference:.1f}" in str(result.tabulate_effects("risk_difference"))


def test_subgroup_effects_keep_the_random_terms(intercept_fit):
    interaction = fit_model("arm * shift + x + (1 | patient)").odds_ratios().loc["arm[T.drug]"]
    table = intercept_fit.estimate_subgroups("arm", by="shift", data=FRAME)
    assert f"{interaction.odds_ratio:.2f} ({interaction.ci_lower:.2f} to {interaction.ci_upper:.2f})" in str(
        table
    )


def test_outputs_name_the_method_and_the_scope(intercept_fit, slope_fit):
    assert "adaptive Gauss-Hermite quadrature" in str(intercept_fit)
    assert "Laplace approximation" in str(slope_fit)
    comparison = ls.compare(intercept_fit, slope_fit)
    assert "quadrature_points=1" in " ".join(str(comparison).split())
    assert comparison.to_frame().loc["patient: SD(x)", "Model 2"] == slope_fit.variance_components.std_dev[1]
    for output in (slope_fit, slope_fit.interpret(), slope_fit.odds_ratio_table(), slope_fit.diagnose()):
        assert "cluster-specific" in str(output)


@pytest.mark.parametrize("name", ["odds_ratios", "effect", "regions", "residuals", "qq", "random_effects"])
def test_plots_are_drawn(slope_fit, name):
    assert getattr(slope_fit.plot, name)(ax=Figure().subplots()).has_data()


def test_effect_plot_holds_a_variable_with_only_a_random_slope():
    assert fit_model("visit + (x | patient)").plot.effect("visit", ax=Figure().subplots()).has_data()


def test_random_effects_plot_orders_the_modes(slope_fit):
    ax = slope_fit.plot.random_effects("rater", ax=Figure().subplots())
    modes = slope_fit.random_effects["rater"].Intercept.sort_values()
    assert_close(ax.lines[0].get_xdata(), modes)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(modes.index.astype(str))


def test_saved_model_omits_the_groups_by_default(tmp_path):
    frame, path = FRAME.assign(patient="private" + FRAME.patient.astype(str)), tmp_path / "model.json"
    result = fit_model("arm + (x | patient) + (1 | clinic:rater)", frame)
    result.save(path)
    loaded = ls.load(path)
    assert "private" not in path.read_text()
    assert (str(loaded), loaded.llnull) == (str(result), result.llnull)
    assert loaded.predict(frame, random_effects="marginal").equals(
        result.predict(frame, random_effects="marginal")
    )
    for call in (lambda: loaded.predict(frame), lambda: loaded.random_effects):
        with pytest.raises(ls.DataError, match="include_random_effects=True"):
            call()

    result.save(path, include_random_effects=True)
    assert ls.load(path).predict(frame).equals(result.predict(frame))
    assert ls.load(path).random_effects["clinic:rater"].equals(result.random_effects["clinic:rater"])


def test_result_can_be_pickled_after_a_profile():
    result = fit_model("x + (1 | patient)")
    result.conf_int(method="profile")
    assert pickle.loads(pickle.dumps(result)).anova().equals(result.anova())


def test_bootstrap_treats_a_group_drawn_twice_as_two(monkeypatch):
    result, level_counts, fit = fit_model("x + (1 | clinic/bed) + (1 | visit)"), [], FitProcedure.fit

    def record_level_counts(procedure, dataset, **keywords):
        level_counts.append([grouping.level_count for grouping in dataset.groupings])
        return fit(procedure, dataset, **keywords)

    monkeypatch.setattr(FitProcedure, "fit", record_level_counts)
    assert_close(result.validate_bootstrap(3).apparent["auc"], result.evaluate().auc)
    assert level_counts[-3:] == [[15, 120, 6]] * 3
