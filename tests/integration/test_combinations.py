"""Every combination of features gives the result of an equivalent sample, or raises a logitstat error."""

import re
from itertools import cycle, product

import numpy as np
import pandas as pd
import pytest
from integration.combinations import (
    DATA,
    IMPUTATIONS,
    MODELS,
    SAMPLES,
    SURVEY,
    TERMS,
    Case,
    Sample,
    repeat_rows,
)
from integration.result_calls import (
    DRAWING_CALLS,
    INVARIANT_CALLS,
    OTHER_CALLS,
    evaluate_call,
    get_member_name,
    ignore_library_warnings,
)

import logitstat as ls

pytestmark = ignore_library_warnings

# Patterns of "<call> <column>", for the values that an equivalence leaves free.
NOTHING = r"^$"
INFERENCE = (
    r"ci_|conf_int|p_?value|p_interaction|statistic|tvalues|fvalue|df|nobs|total|events|count|rows|share"
    r"|^ll|deviance|^[abq]ic|rsquared|missing_information"
)
INFERENCE_AND_ERRORS = rf"{INFERENCE}|std_error|se$|cov_params|vif"

# For each sample: an equivalent sample, and what may differ.
EQUIVALENT_SAMPLES = {
    "plain": (Sample(DATA.sample(frac=1, random_state=0)), NOTHING),
    "frequency weights": (Sample(repeat_rows(DATA, DATA.weight)), NOTHING),
    "sampling weights": (
        Sample(
            DATA.assign(weight=100 * DATA.weight, psu=DATA.index),
            {"survey": ls.SurveyDesign("weight", clusters="psu")},
        ),
        NOTHING,
    ),
    "survey": (SAMPLES["frequency weights"], INFERENCE_AND_ERRORS),
    "replicate weights": (SAMPLES["survey"], INFERENCE_AND_ERRORS),
    "subpopulation": (
        Sample(DATA[DATA.is_eligible], {"survey": SURVEY}),
        NOTHING,
    ),  # it has rows in every PSU
    "clusters": (Sample(repeat_rows(DATA, DATA.weight), {"clusters": "site"}), NOTHING),
    "CR3": (SAMPLES["CR3"]._replace(data=repeat_rows(DATA, 2)), INFERENCE),  # copies add no information
    "two-way clustering": (Sample(DATA, {"clusters": ["wave", "site"]}), NOTHING),
    "imputations": (Sample([repeat_rows(frame, frame.weight) for frame in IMPUTATIONS[::-1]]), NOTHING),
    "identical imputations": (SAMPLES["plain"], INFERENCE),
    "imputed clusters": (Sample(DATA, {"clusters": "site"}), INFERENCE),
    "imputed survey": (SAMPLES["survey"], INFERENCE),
}

TOLERANCES = {"path": 1e-3}  # the solver stops earlier along the path than at the chosen strength

UNCLUSTERED_SAMPLES = ["plain", "frequency weights", "imputations", "identical imputations"]
BINARY_MODELS = ["Logit", "logit", "probit", "cloglog", "binary"]
# estimator: (models, samples). The support page's test checks that the other combinations raise.
SUPPORTED = {
    "likelihood": (list(MODELS), list(SAMPLES)),
    "Firth": (["Logit", "logit"], UNCLUSTERED_SAMPLES[1:3]),
    "mixed": (["count", *BINARY_MODELS], UNCLUSTERED_SAMPLES[1:]),
    "GEE": (["identity", "count", "Logit"], ["clusters", "imputations", "imputed clusters"]),
    "penalty": (
        ["OLS", "identity", "count", "Logit"],
        ["frequency weights", "survey", "subpopulation", "clusters"],
    ),
    "AIC": (["OrderedLogit", "Logit"], ["frequency weights", "clusters"]),
    "p-value": (["Logit", "MNLogit", "OLS"], ["sampling weights", "subpopulation", "two-way clustering"]),
    "adjusted": (["Logit", "logit"], ["frequency weights", "survey", "imputations"]),
}


def list_cases():
    """Pair each estimator with its samples. Models and terms rotate, since the product takes an hour."""
    all_terms = cycle(TERMS)
    for estimator, (models, samples) in SUPPORTED.items():
        for model, sample, terms in zip(cycle(models), samples, all_terms):
            yield Case(model, estimator, sample, terms if can_compare(model, sample, terms) else "linear")


def can_compare(model, sample, terms):
    if sample == "survey":  # its equivalent has frequency weights, which give other knots and bins
        return terms not in ("spline", "learned bins")
    return terms != "learned bins" or (model in BINARY_MODELS and not isinstance(SAMPLES[sample].data, list))


def to_frame(value):
    """Return the numbers of any result as a frame."""
    if isinstance(value, ls.Table):
        assert not re.search(r"\bnan\b", value.as_text())
        return value.to_frame()
    if isinstance(value, ls.Evaluation):
        names = [name for name in ("auc", "brier", "log_loss", "rmse") if hasattr(value, name)]
        measures = {name: getattr(value, name) for name in names}
        if hasattr(value, "auc_ci"):
            measures["ci_lower"], measures["ci_upper"] = value.auc_ci()
        return pd.DataFrame([measures])
    if hasattr(value, "pvalue"):
        return pd.DataFrame({"statistic": np.ravel(value.statistic), "p_value": np.ravel(value.pvalue)})
    return value if isinstance(value, pd.DataFrame) else pd.DataFrame({"": np.ravel(value)})


def assert_equal_numbers(call, actual, expected, ignored_pattern, tolerance):
    actual, expected = (to_frame(value).select_dtypes("number") for value in (actual, expected))
    for column in actual:
        if not re.search(ignored_pattern, label := f"{call} {column}".strip()):
            np.testing.assert_allclose(
                *(frame[column].astype(float) for frame in (actual, expected)),
                tolerance,
                tolerance,
                err_msg=label,
            )


def get_frame(sample):
    """Of three imputations, the middle one is the same in both orders."""
    return sample.data[1] if isinstance(sample.data, list) else sample.data


@pytest.mark.parametrize(("case", "drawing_call"), list(zip(list_cases(), cycle(DRAWING_CALLS))), ids=str)
def test_every_member_matches_an_equivalent_sample_or_raises(case, drawing_call, tmp_path):
    equivalent_sample, ignored_pattern = EQUIVALENT_SAMPLES[case.sample]
    result, equivalent = case.fit_sample(), case.fit_sample(equivalent_sample)
    result.save(tmp_path / "model.json", include_random_effects=case.estimator == "mixed")
    loaded, data = ls.load(tmp_path / "model.json"), get_frame(SAMPLES[case.sample])
    assert str(loaded.summary()) == str(result.summary())

    for call in (*INVARIANT_CALLS, *OTHER_CALLS, drawing_call):
        value = evaluate_call(result, call, data)
        if isinstance(value, Exception):
            assert "loaded model" not in str(value)
            continue
        if isinstance(value, str):
            assert not re.search(r"\b(nan|None)\b", value), call
        if isinstance(loaded_value := evaluate_call(loaded, call, data), Exception):
            assert re.search("loaded model|adjust_intercept", str(loaded_value)), call
        elif call in INVARIANT_CALLS:
            assert_equal_numbers(call, loaded_value, value, NOTHING, 1e-10)
        if call in INVARIANT_CALLS:
            expected = evaluate_call(equivalent, call, get_frame(equivalent_sample))
            if isinstance(expected, Exception):  # such as missing_information, without imputations
                assert ignored_pattern != NOTHING, (call, expected)
            else:
                assert_equal_numbers(call, value, expected, ignored_pattern, TOLERANCES.get(call, 1e-4))


def test_calls_cover_every_public_member():
    results = [Case(model).fit_sample() for model in ("OrderedLogit", "OLS")]
    members = {name for result in results for name in dir(result) if not name.startswith("_")}
    assert members == set(map(get_member_name, (*INVARIANT_CALLS, *OTHER_CALLS, *DRAWING_CALLS)))


@pytest.mark.parametrize(
    ("model", "sample"),
    list(product(["Logit", "binary"], ["plain", "clusters", "survey", "identical imputations"])),
)
def test_separation_advice_names_exactly_the_estimators_that_apply(model, sample):
    result = Case(model, "likelihood", sample, "separation").fit_sample()
    for estimator, advice in {"Firth": "fit(method='firth')", "penalty": "fit_penalized()"}.items():
        try:
            is_supported = Case(model, estimator, sample, "separation").fit_sample().converged
        except ls.DataError:
            is_supported = False
        for message in (result.notes[0], str(evaluate_call(result, "export_sql()"))):
            assert (advice in message) == is_supported


def test_penalty_is_tuned_in_resamples_with_fewer_clusters_than_folds():
    model = ls.Logit("event ~ x + z", DATA, clusters="stratum")
    with pytest.raises(ls.DataError, match=r"groups \(5\)"):
        model.fit_penalized(folds=6)
    result = model.fit_penalized(l1_ratio=0, folds=5)
    assert result.cross_validate(2).nobs == len(DATA)
    assert result.validate_bootstrap(2).attrs["resample_counts"]["auc"] == 2
    unclustered = ls.Logit("event ~ x + z", DATA).fit_penalized(l1_ratio=0, folds=3)
    assert unclustered.cross_validate(DATA.site % 2).nobs == len(DATA)


def test_penalized_fit_evaluates_new_data_with_its_clusters():
    result = Case(estimator="penalty", sample="clusters").fit_sample()
    assert result.evaluate(DATA).auc_ci() == pytest.approx(result.evaluate().auc_ci())


def test_gee_with_repeated_trials_refuses_resampling():
    result = Case("logit", "GEE", "clusters").fit_sample()
    for call in ("cross_validate(2)", "validate_bootstrap(2)"):
        assert "Repeat the rows" in str(evaluate_call(result, call))


def test_loaded_firth_contrast_states_that_it_is_wald(tmp_path):
    result = Case(estimator="Firth").fit_sample()
    result.save(tmp_path / "model.json")
    for model, is_wald in ((result, False), (ls.load(tmp_path / "model.json"), True)):
        assert ("Wald" in str(model.contrast({"x": 1}, {"x": 0}).attrs["notes"])) == is_wald


@pytest.mark.parametrize("function", [ls.fit_scorecard, ls.screen_variables])
def test_binning_imputed_data_recommends_the_incomplete_data(function):
    with pytest.raises(ls.DataError, match="Pass the incomplete data"):
        function("event ~ x + z", IMPUTATIONS)
