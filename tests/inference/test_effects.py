"""Marginal effects, average predictions and contrasts, against `predict` and closed-form derivatives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_reference import DATA
from scipy.special import expit
from scipy.stats import norm

import logitstat as ls
from logitstat.families.effect_scales import RISK_DIFFERENCE, RISK_RATIO
from logitstat.families.multinomial import MultinomialFamily
from logitstat.inference import counterfactual
from logitstat.inference.contrasts import build_variable_contrasts
from logitstat.inference.standardization import estimate_standardized_effect

FRAME = DATA.assign(flag=DATA.z > 0, old=1 * (DATA.age > 45), visits=DATA.w - 1)
NUMERIC_COLUMNS = ["estimate", "std_error"]


def predict_mean(result, **values):
    return np.atleast_1d(result.predict(FRAME.assign(**values)).mean())


def compute_delta_error(result, statistic):
    """Return the delta-method standard error of `statistic(params)`, by complex-step differentiation."""
    params = result.params.to_numpy()
    gradient = np.array([statistic(params + 1e-30j * unit).imag / 1e-30 for unit in np.eye(len(params))])
    return np.sqrt(gradient @ result.cov_params().to_numpy() @ gradient)


def compute_logistic(eta):
    return 1 / (1 + np.exp(-eta))


class TestSlopes:
    @pytest.mark.parametrize("model", [ls.Logit, ls.Probit, ls.MNLogit, ls.OrderedLogit, ls.OLS])
    def test_plain_column_equals_rescaled_expression(self, model):
        outcome = "y" if model in (ls.Logit, ls.Probit) else "o"
        plain, rescaled = (
            model(f"{outcome} ~ {term} + z + age + grp", DATA, offset="off", sampling_weights="sw")
            .fit()
            .marginal_effects("x")
            for term in ("x", "I(2 * x)")
        )
        assert_allclose(plain[NUMERIC_COLUMNS], rescaled[NUMERIC_COLUMNS], rtol=1e-6)

    @pytest.mark.parametrize("model", [ls.Logit, ls.MNLogit, ls.OrderedLogit])
    @pytest.mark.parametrize(
        "terms", ["np.log(amt)", "bs(amt, df=4)", "poly(amt, 2) * flag", "I(x / amt)", "amt:np.log(amt)"]
    )
    def test_slope_equals_difference_of_predictions(self, model, terms):
        result = model(f"{'y' if model is ls.Logit else 'o'} ~ {terms}", FRAME).fit()
        upper, lower = (predict_mean(result, amt=FRAME.amt + step) for step in (0.01, -0.01))
        assert_allclose(result.marginal_effects("amt").estimate, (upper - lower) / 0.02, rtol=1e-5)

    @pytest.mark.parametrize("shift", [1.0, 1e-3, 1e-7])
    def test_shifted_logarithm_has_its_derivative_at_zero(self, shift):
        income = np.where(DATA.z > 1, 0, 100 * DATA.amt)
        result = ls.Logit(f"y ~ np.log(income + {shift})", DATA.assign(income=income)).fit()

        def compute_slope(params):
            p = compute_logistic(params[0] + params[1] * np.log(income + shift))
            return np.mean(params[1] * p * (1 - p) / (income + shift))

        table = result.marginal_effects()
        expected = [compute_slope(result.params.to_numpy()), compute_delta_error(result, compute_slope)]
        assert_allclose(table[NUMERIC_COLUMNS].iloc[0], expected, rtol=1e-7)
        assert "Rows with income = 0" in table.attrs["notes"][0]
        assert "Compared with income" in result.interpret()

    @pytest.mark.parametrize("terms", ["{}", "I({} / 1000)", "bs({}, df=4)", "poly({}, 2)", "center({}) * z"])
    def test_slope_is_invariant_to_a_large_mean(self, terms):
        frame = DATA.assign(shifted=DATA.x + 1e9).eval("centered = shifted - 1e9")
        actual, expected = (
            ls.Logit(f"y ~ {terms.format(name)}", frame).fit().marginal_effects(name)[NUMERIC_COLUMNS]
            for name in ("shifted", "centered")
        )
        assert_allclose(actual, expected, rtol=1e-6)

    def test_float32_column_is_differentiated_in_float64(self):
        single = DATA.assign(amt=DATA.amt.astype("float32"))
        result = ls.Logit("y ~ np.log(amt)", single).fit()
        p = result.predict()
        expected = (result.params.iloc[1] * p * (1 - p) / DATA.amt).mean()
        assert_allclose(result.marginal_effects().estimate, expected, rtol=1e-7)

    def test_slope_includes_the_offset(self):
        result = ls.Logit("y ~ age", FRAME, offset="np.log(age)").fit()
        p = result.predict()
        expected = (p * (1 - p) * (result.params["age"] + 1 / FRAME.age)).mean()
        assert_allclose(result.marginal_effects().estimate, expected, rtol=1e-8)

    def test_slope_excludes_jumps(self):
        assert (FRAME.age == 40).any()
        result = ls.Logit("y ~ age + I(age > 40)", FRAME).fit()
        p, table = result.predict(), result.marginal_effects()
        assert_allclose(table.estimate, (p * (1 - p)).mean() * result.params["age"], rtol=1e-8)
        assert "excludes the jumps of I(age > 40)" in table.attrs["notes"][0]

    def test_row_at_a_jump_has_the_slope_of_its_own_branch(self):
        result = ls.Logit("y ~ np.where(age > 40, age, 0)", FRAME).fit()
        p = result.predict()
        expected = (p * (1 - p) * (FRAME.age > 40)).mean() * result.params.iloc[1]
        assert_allclose(result.marginal_effects().estimate, expected, rtol=1e-8)

    def test_probit_slope_is_the_average_density(self):
        result = ls.Probit("y ~ x", DATA).fit()
        intercept, slope = result.params
        assert_allclose(
            result.marginal_effects().estimate, slope * norm.pdf(intercept + slope * DATA.x).mean()
        )

    def test_multinomial_work_is_quadratic_in_the_class_count(self, monkeypatch):
        """Each call costs one array of `class_count` rows, so the call count must be linear."""
        original, calls, call_counts = MultinomialFamily.compute_mean_derivatives, [], []
        monkeypatch.setattr(
            MultinomialFamily, "compute_mean_derivatives", lambda *args: calls.append(1) or original(*args)
        )
        for class_count in (5, 10):
            result = ls.MNLogit("c ~ x + z", DATA.assign(c=np.arange(len(DATA)) % class_count)).fit()
            calls.clear()
            result.marginal_effects()
            call_counts.append(len(calls))
        assert 0 < call_counts[1] <= 2 * call_counts[0]


class TestLevels:
    @pytest.mark.parametrize(
        ("terms", "name", "contrast", "exposed", "reference"),
        [
            ("flag", "flag", "True vs False", True, False),
            ("old", "old", "1 vs 0", 1, 0),
            ("C(w)", "w", "2 vs 1", 2, 1),
            ("I(age > 50)", "age", "age > 50 vs age <= 50", 60, 30),
            ("I(age > 30) + I(age > 50)", "age", "age > 30 and age <= 50 vs age <= 30", 40, 25),
            ("pd.cut(age, [0, 35, 100])", "age", "age in (35, 100] vs age in (0, 35]", 60, 30),
            ("grp.isin(['east', 'west'])", "grp", "east or west vs north", "west", "north"),
        ],
    )
    def test_level_effect_equals_difference_of_predictions(self, terms, name, contrast, exposed, reference):
        result = ls.Logit(f"y ~ x + {terms}", FRAME).fit()
        row = result.marginal_effects(name).iloc[0]
        expected = predict_mean(result, **{name: exposed}) - predict_mean(result, **{name: reference})
        assert row.contrast == contrast
        assert_allclose(row.estimate, expected)

    def test_undefined_effects_have_reasons(self, load_case):
        with pytest.warns(ls.SeparationWarning):
            table = ls.Logit("y ~ x + grp", load_case("all_events_level")).fit().marginal_effects()
        assert table.std_error.isna().tolist() == table.contrast.str.startswith("zone").tolist()
        assert table.attrs["absent"] == {"grp": "it involves an infinite coefficient"}
        with pytest.warns(ls.CollinearityWarning):
            result = ls.Logit("y ~ x + duplicate", DATA.assign(duplicate=DATA.x)).fit()
        assert "collinear" in result.marginal_effects().attrs["absent"]["duplicate"]
        assert np.isnan(result.contrast({"duplicate": 1}, {"duplicate": 0}).odds_ratio).all()
        penalized = ls.Logit("y ~ x", DATA).fit_penalized(0.01).marginal_effects()
        assert "penalized" in penalized.attrs["absent"]["x"]

    def test_average_is_undefined_exactly_where_a_prediction_is(self):
        frame = FRAME.assign(
            y=FRAME.y.where(FRAME.grp != "west", 1).where((FRAME.w != 5) | (FRAME.grp == "west"), 0)
        )
        frame = frame[(frame.w != 5) | (frame.grp != "west")]
        with pytest.warns(ls.SeparationWarning):
            result = ls.Logit("y ~ x + grp + C(w)", frame).fit()
        expected = [result.predict(frame.assign(grp=level)).mean(skipna=False) for level in ("east", "west")]
        table = result.predict_average(at={"grp": ["east", "west"]})
        assert np.isnan(expected).tolist() == [False, True]
        assert_allclose(table.estimate, expected)
        assert "undetermined" in table.attrs["absent"]["grp"]

    def test_finite_variables_skip_the_separation_test(self, load_case, monkeypatch):
        frame = load_case("all_events_level")
        with pytest.warns(ls.SeparationWarning):
            result = ls.Logit("y ~ x + I(x > 0) + flag + grp", frame.assign(flag=frame.index % 2)).fit()
        monkeypatch.setattr(counterfactual, "has_undetermined_rows", None)
        assert result.marginal_effects(["x", "flag"]).std_error.notna().all()


class TestAveragePredictions:
    @staticmethod
    def make_average(result, **values):
        matrix = np.column_stack([np.ones(len(FRAME)), *FRAME.assign(**values)[["old", "x"]].to_numpy().T])
        return lambda params: np.average(compute_logistic(matrix @ params), weights=FRAME.w)

    @pytest.fixture
    def result(self):
        return ls.Logit("y ~ old + x", FRAME, freq_weights="w").fit()

    def test_rows_follow_the_order_of_the_settings(self, result):
        table = result.predict_average(at={"old": [1, 0]})
        assert table.columns.tolist() == [*result.marginal_effects().columns, "old"]
        assert table.old.tolist() == [1, 0]
        for row in table.itertuples():
            average = self.make_average(result, old=row.old)
            expected = [average(result.params.to_numpy()), compute_delta_error(result, average)]
            assert_allclose([row.estimate, row.std_error], expected)

    def test_default_is_the_observed_event_rate(self, result):
        assert_allclose(result.predict_average().estimate, np.average(FRAME.y, weights=FRAME.w))

    @pytest.mark.parametrize("convert", [lambda series: series.iloc[::-1], np.asarray, list])
    def test_groups_come_from_values_outside_the_model(self, convert):
        frame = FRAME.assign(x=FRAME.x.where(FRAME.index % 7 > 0))
        result = ls.Logit("y ~ x", frame).fit()
        p = result.predict().dropna()
        by = convert(frame.grp)
        assert_allclose(result.predict_average(by=by).estimate, p.groupby(frame.grp).mean())
        expected_slopes = (p * (1 - p)).groupby(frame.grp).mean() * result.params["x"]
        assert_allclose(result.marginal_effects(by=by).estimate, expected_slopes)

    def test_standardized_effects_equal_the_delta_method(self, result):
        fitted, params = result._fitted, result.params.to_numpy()
        contrast = build_variable_contrasts(fitted.estimate, fitted.variables, None)[0].contrasts[0]
        data = counterfactual.read_training_data(fitted, "test")
        exposed, reference = self.make_average(result, old=1), self.make_average(result, old=0)
        statistics = {
            RISK_DIFFERENCE: lambda params: exposed(params) - reference(params),
            RISK_RATIO: lambda params: np.log(exposed(params) / reference(params)),
        }
        for scale, statistic in statistics.items():
            standardized = estimate_standardized_effect(data, contrast, scale)
            assert_allclose(standardized.effect.value, statistic(params))
            assert_allclose(standardized.effect.std_error, compute_delta_error(result, statistic))
            assert_allclose(standardized.exposed_mean.value, exposed(params))

    def test_log_link_averages_are_never_clipped(self):
        result = ls.Poisson("y ~ x + old", FRAME).fit()
        ratio = result.marginal_effects("x", scale="ratio")
        assert_allclose(ratio.estimate, np.exp(result.params["x"]))
        assert "outside 0 to 1" in ratio.attrs["notes"][0]
        table = result.predict_average(at={"x": [0, 10]})
        assert table.estimate.isna().tolist() == [False, True]
        assert "outside 0 to 1" in table.attrs["absent"]["x"]

    def test_frames_repeat_the_inference_notes(self):
        result = ls.Logit("y ~ x", DATA.assign(site=DATA.index % 8), clusters="site").fit()
        for table in (
            result.marginal_effects(),
            result.predict_average(),
            result.contrast({"x": 1}, {"x": 0}),
        ):
            assert "8 clusters" in table.attrs["notes"][0]


class TestContrasts:
    def test_firth_contrast_equals_the_odds_ratio(self):
        result = ls.Logit("y ~ x + grp", DATA).fit(method="firth")
        assert_allclose(
            result.contrast({"grp": "west"}, {"grp": "east"}), result.odds_ratios().loc[["grp[T.west]"]]
        )

    def test_firth_contrast_of_several_coefficients_has_a_profile_interval(self):
        actual = ls.Logit("y ~ x + grp", DATA).fit(method="firth").contrast({"grp": "west"}, {"grp": "north"})
        recoded = ls.Logit("y ~ x + C(grp, Treatment('north'))", DATA).fit(method="firth")
        assert_allclose(actual.iloc[0], recoded.odds_ratios().filter(like="west", axis=0).iloc[0], rtol=1e-5)

    def test_loaded_firth_fit_states_its_wald_intervals(self, tmp_path):
        result = ls.Logit("y ~ x + old * flag + grp", FRAME).fit(method="firth")
        result.save(tmp_path / "model.json")
        loaded = ls.load(tmp_path / "model.json")
        for model, has_note in [(result, False), (loaded, True)]:
            notes = model.contrast({"grp": "west"}, {"grp": "north"}).attrs["notes"]
            assert any("Wald intervals" in note for note in notes) == has_note
            for text in (model.interpret(), str(ls.compare(model, model, scale="ratio"))):
                assert (
                    "Wald intervals and tests: old where flag = True" in " ".join(text.split())
                ) == has_note
        single = loaded.contrast({"grp": "west"}, {"grp": "east"})
        assert_allclose(single, result.contrast({"grp": "west"}, {"grp": "east"}))
        assert not single.attrs["notes"]

    @pytest.mark.parametrize(
        ("terms", "equivalent_terms"), [("grp + grp:x", "grp * x"), ("grp:flag", "grp * flag")]
    )
    def test_interaction_p_value_does_not_depend_on_the_coding(self, terms, equivalent_terms, tmp_path):
        result = ls.Logit(f"y ~ {terms}", FRAME).fit()
        expected = ls.Logit(f"y ~ {equivalent_terms}", FRAME).fit().anova(test="wald").p_value.iloc[-1]
        assert f"interaction (p = {expected:.2f})" in result.interpret()
        result.save(tmp_path / "model.json")
        assert "interaction (p" not in ls.load(tmp_path / "model.json").interpret()

    def test_profiles_take_source_values_or_levels(self):
        result = ls.Logit("y ~ I(age > 50) * x", DATA).fit()
        expected = np.exp(result.params.iloc[1] + 2 * result.params.iloc[3])
        for exposed, reference in [(60, 30), ("age > 50", "age <= 50"), (60, "age <= 50")]:
            assert_allclose(
                result.contrast({"age": exposed}, {"age": reference}, {"x": 2}).odds_ratio, expected
            )

    def test_setting_propagates_to_a_step_of_several_columns(self):
        result = ls.Logit("y ~ I(amt / fico > 15)", DATA).fit()
        actual = result.predict_average(at={"amt": 10_500}).estimate
        assert_allclose(
            actual, expit(result.params @ [1, 0] + result.params.iloc[1] * (DATA.fico < 700)).mean()
        )
        with pytest.raises(ls.DataError, match="depends on fico"):
            result.contrast({"amt": 20_000}, {"amt": 5000})

    @pytest.mark.parametrize(
        ("model", "column"), [(ls.Logit, "odds_ratio"), (ls.Poisson, "risk_ratio"), (ls.Probit, "estimate")]
    )
    def test_link_determines_the_column_name(self, model, column):
        result = model("y ~ x", DATA).fit()
        expected = result.params["x"] if model is ls.Probit else np.exp(result.params["x"])
        assert_allclose(result.contrast({"x": 1}, {"x": 0})[column], expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.marginal_effects("X"), "Choose from 'x', 'grp', 'z', 'visits'"),
        (lambda result: result.marginal_effects("x", at={"grp": "south"}), "'east', 'north', 'west'"),
        (lambda result: result.marginal_effects("x", at={"z": []}), "a list of values"),
        (lambda result: result.marginal_effects("x", by="x"), "use at="),
        (lambda result: result.marginal_effects("x", by="age"), "pass its Series"),
        (lambda result: result.marginal_effects("x", by=pd.Series([1, 2])), "index"),
        (lambda result: result.marginal_effects(), "visits has no average slope.*at visits = 0"),
        (lambda result: result.predict_average(at={"visits": -1}), "undefined"),
        (lambda result: result.contrast({"x": 1}, {"x": 0}), "depends on grp"),
        (lambda result: result.contrast({"z": 1}, {"z": 0}, at={"grp": "south"}), "Unknown level of grp"),
        (lambda result: result.contrast({"z": 1}, {"z": 1}), "same row"),
        (lambda result: result.contrast({"z": 1}, {"z": None}), "one value of z"),
        (lambda result: result.contrast({"z": 1}, {"x": 0}), "Only one profile"),
        (lambda result: result.estimate_interaction("x", "z", levels=["x"]), "levels must be a dict"),
        (lambda result: result.estimate_interaction("x", "z", at=3), "at must be a dict"),
        (lambda result: result.estimate_interaction("x", "z", at={"z": 1}), "cannot fix the exposure z"),
        (lambda result: result.test_trend(["grp"]), "one column or factor"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(ls.DataError, match=message):
        call(ls.Logit("y ~ x * grp + z + np.sqrt(visits)", FRAME).fit())
