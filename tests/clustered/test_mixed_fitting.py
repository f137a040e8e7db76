"""The formulas, invariants, boundary estimates and errors of mixed models."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from r_reference import TEST_DIRECTORY, assert_close

import logitstat as ls
from logitstat.solvers.mixed import partitions, precision

FRAME = pd.read_csv(TEST_DIRECTORY / "cases" / "clustered.csv")
STRUCTURES = [
    "(1 | patient)",
    "(x | patient)",
    "(x | patient) + (1 | clinic)",
    "(1 | patient) + (x || rater)",
]


def fit_model(formula, frame=FRAME, constructor=ls.Logit, **keywords):
    return constructor(formula, frame, **keywords).fit()


def assert_equal_fits(actual, expected):
    assert_close(actual.llf, expected.llf, 1e-8)
    np.testing.assert_allclose(actual.params[expected.params.index], expected.params, atol=1e-5)
    assert_close(actual.bse[expected.bse.index], expected.bse, 1e-4)
    np.testing.assert_allclose(
        *(np.sort(result.variance_components.std_dev.dropna()) for result in (actual, expected)), atol=1e-5
    )


@pytest.mark.parametrize(
    ("formula", "equivalent"),
    [
        ("y ~ (1|patient)", "y ~ 1 + (1 | patient)"),
        ("y ~ (1 | patient) + x - 1", "y ~ 0 + x + (1 | patient)"),
        ("y ~ x + (x | patient)", "y ~ x + (1 + x | `patient`)"),
        ("y ~ x + (x || patient)", "y ~ x + (1 | patient) + (0 + x | patient)"),
        ("y ~ x + (1 | clinic/bed)", "y ~ x + (1 | patient) + (1 | clinic)"),
        ("y ~ x + (1 | clinic:bed)", "y ~ x + (1 | I(clinic * 100 + bed))"),
        ("y ~ I((x > 1) | (x < 0)) + (1 | C(patient))", "y ~ I((x > 1) | (x < 0)) + (1 | patient)"),
    ],
)
def test_equivalent_formulas_give_equal_fits(formula, equivalent):
    assert_equal_fits(fit_model(formula), fit_model(equivalent))


def test_dot_excludes_the_grouping():
    assert list(fit_model("y ~ . + (1 | patient)", FRAME[["y", "x", "patient"]]).params.index) == [
        "Intercept",
        "x",
    ]


def test_factor_slopes_do_not_depend_on_the_coding():
    fit_trials = partial(fit_model, trials="size")
    assert_close(*(fit_trials(f"events ~ shift + ({term} | patient)").llf for term in ("shift", "0 + shift")))


@settings(max_examples=8)
@given(st.sampled_from(STRUCTURES), st.integers(0, 1000))
def test_row_order_and_labels_do_not_change_the_fit(structure, seed):
    shuffled = FRAME.sample(frac=1, random_state=seed).assign(
        patient=lambda frame: "p" + frame.patient.astype(str)
    )
    assert_equal_fits(fit_model(f"y ~ x + {structure}", shuffled), fit_model(f"y ~ x + {structure}"))


@pytest.mark.parametrize("structure", STRUCTURES)
def test_partitions_and_sparse_products_do_not_change_the_fit(structure, monkeypatch):
    expected = fit_model(f"y ~ x + {structure}")
    monkeypatch.setattr(partitions, "PARTITION_ROW_COUNT", 200)
    monkeypatch.setattr(precision, "MIN_DENSE_SHARE", 1.0)
    monkeypatch.setattr(precision, "MAX_PRODUCT_SIZE", 200)
    actual = fit_model(f"y ~ x + {structure}")
    assert_equal_fits(actual, expected)
    np.testing.assert_allclose(
        actual.random_effects["patient"], expected.random_effects["patient"], atol=1e-5
    )


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-6, 0), (1, 2020), (1e3, 1e9)])
def test_units_and_origin_of_a_random_slope_do_not_change_the_fit(scale, shift):
    formula = "y ~ x + (x | patient)"
    actual, expected = fit_model(formula, FRAME.assign(x=FRAME.x * scale + shift)), fit_model(formula)
    assert_close(actual.llf, expected.llf)
    assert_close(
        [actual.params["x"] * scale, actual.bse["x"] * scale], [expected.params["x"], expected.bse["x"]], 1e-4
    )
    assert_close(actual.variance_components.std_dev[1] * scale, expected.variance_components.std_dev[1], 1e-4)


@pytest.mark.parametrize("structure", STRUCTURES[:3])
def test_frequency_weights_equal_repeated_rows(structure):
    frame = FRAME.assign(frequency=FRAME["size"] % 3)
    repeated = frame.loc[frame.index.repeat(frame.frequency)]
    formula = f"y ~ x + {structure}"
    assert_equal_fits(fit_model(formula, frame, freq_weights="frequency"), fit_model(formula, repeated))


def test_rows_without_a_group_are_dropped():
    frame = FRAME.assign(patient=FRAME.patient.mask(FRAME.rater == 1))
    result = fit_model("y ~ x + (1 | patient)", frame)
    assert_equal_fits(result, fit_model("y ~ x + (1 | patient)", frame.dropna()))
    assert "missing values: patient" in str(result)


def test_aliased_column_has_no_coefficient():
    with pytest.warns(ls.CollinearityWarning):
        result = fit_model("y ~ x + I(2 * x) + (1 | patient)")
    assert result.aliased == ["I(2 * x)"]
    assert_equal_fits(result, fit_model("y ~ x + (1 | patient)"))


@pytest.mark.parametrize("structure", STRUCTURES[:2])
@pytest.mark.parametrize(
    ("constructor", "outcome"), [(ls.Logit, "y"), (ls.Probit, "y"), (ls.Poisson, "count")]
)
def test_separation_is_named(constructor, outcome, structure):
    frame = FRAME.assign(flag=(FRAME.clinic == 1) & (FRAME[outcome] == 0))
    with pytest.warns(ls.SeparationWarning, match=r"flag\[T.True\] is -inf"):
        result = fit_model(f"{outcome} ~ x + flag + {structure}", frame, constructor)
    assert_equal_fits(result, fit_model(f"{outcome} ~ x + {structure}", frame[~frame.flag], constructor))
    assert (result.predict()[frame.flag] == 0).all()
    assert np.isfinite(result.resid_pearson).all()
    assert np.isfinite(result.marginal_effects("x").std_error).all()


def test_zero_variance_equals_the_ordinary_fit():
    result, expected = fit_model("y ~ x + C(clinic) + (1 | clinic)"), fit_model("y ~ x + C(clinic)")
    assert result.variance_components.std_dev.tolist() == [0]
    assert_close(result.params, expected.params, 1e-5)
    assert_close(result.bse, expected.bse, 1e-5)
    assert (result.icc, result.median_odds_ratio, result.test_random_effects().pvalue) == (0, 1, 1)
    assert any("by clinic is estimated as 0" in note for note in result.notes)
    with pytest.raises(ls.DataError, match="singular"):
        result.conf_int(method="profile")


def test_unit_correlation_is_reported():
    result = fit_model("y ~ arm + visit + (visit | patient)")
    assert abs(result.variance_components.correlation[2]) == 1
    assert any("have an estimated correlation of" in note for note in result.notes)


def test_overdispersed_counts_get_a_note():
    frame = FRAME.assign(count=FRAME["count"] * 5)
    assert any(
        "standard errors are too small" in note
        for note in fit_model("count ~ x + (1 | patient)", frame, ls.Poisson).notes
    )
    assert not any(
        "too small" in note for note in fit_model("count ~ x + (x | patient)", FRAME, ls.Poisson).notes
    )


def test_large_counts_converge():
    rng = np.random.default_rng(0)
    effects = rng.normal(size=121)[FRAME.patient]
    frame = FRAME.assign(count=rng.poisson(np.exp(13 + 0.3 * FRAME.x + effects)))
    model = ls.Poisson("count ~ x + arm + (1 | patient)", frame)
    assert_equal_fits(model.fit(quadrature_points=1), result := model.fit())
    assert_close(result.bse["Intercept"], result.variance_components.std_dev[0] / np.sqrt(60), 1e-3)


def test_unconverged_fit_raises():
    with pytest.raises(ls.ConvergenceError, match="maxiter"):
        ls.Logit("y ~ x + (x | patient)", FRAME).fit(maxiter=1)


def test_crossed_structure_above_the_limit_is_rejected():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, [2, 8000, 6000], (60_000, 3)), columns=["y", "user", "item"])
    with pytest.raises(ls.DataError, match=r"by item\. The limit is 5,000"):
        fit_model("y ~ (1 | user) + (1 | item)", frame)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + (1 | I(0 * x))", "has only one level"),
        ("y ~ x + (1 | patient:visit)", "Each level of patient:visit has one observation"),
        ("I(patient % 3 == 0) ~ x + (1 | patient)", "constant within each level of patient"),
        ("y ~ I(2 * y) + (1 | patient)", r"Complete separation: I\(2 \* y\)"),
        ("y ~ x + (1 | patient) + (1 | clinic:bed)", "does not identify"),
        ("y ~ arm + (arm | patient)", "does not identify"),
        ("y ~ x + (x + I(2 * x) | patient)", r"random slope of I\(2 \* x\)"),
        ("y ~ x + (1 | patient) + (x | patient)", "random intercept by patient twice"),
        ("y ~ x + (C(patient) | clinic)", "above the limit"),
        ("y ~ x + 1 | patient", "own parentheses"),
        ("y ~ x * (1 | patient)", "own parentheses"),
        ("y ~ x + (0 | patient)", "requires effects"),
        ("y ~ x + (1 | )", "requires effects"),
        ("y ~ x + (1 | patiant)", "patient"),
    ],
)
def test_invalid_formula_is_rejected(formula, message):
    with pytest.raises((ls.DataError, ls.FormulaError), match=message):
        fit_model(formula)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda formula: ls.OLS(formula, FRAME), "does not support random effects"),
        (lambda formula: ls.Binomial(formula, FRAME, link="log"), "does not support random effects"),
        (lambda formula: ls.Logit(formula, dd.from_pandas(FRAME, npartitions=2)), "in memory"),
        (lambda formula: ls.Logit(formula, FRAME, sampling_weights="size").fit(), "sampling weights"),
        (lambda formula: ls.Logit(formula, FRAME, survey=ls.SurveyDesign("size")).fit(), "sampling weights"),
        (lambda formula: ls.Logit(formula, FRAME, clusters="clinic").fit(), "no clusters="),
        (lambda formula: ls.Logit(formula, FRAME).fit(cov_type="HC0"), "robust"),
        (lambda formula: ls.Logit(formula, FRAME).fit(method="firth"), "does not support Firth"),
        (lambda formula: ls.Logit(formula, FRAME).fit(method="gee"), "does not support method='gee'"),
        (lambda formula: ls.Logit(formula, FRAME).fit(quadrature_points=7), "one scalar"),
        (lambda formula: ls.Logit(formula, FRAME).fit(quadrature_points=0), "from 1 to"),
        (lambda formula: ls.Logit("y ~ x", FRAME).fit(quadrature_points=7), "random term"),
        (lambda formula: ls.Logit(formula, FRAME).fit_penalized(), "with random effects does not support"),
        (lambda formula: ls.Logit(formula, FRAME).fit_penalized(0.1), "with random effects does not support"),
        (lambda formula: ls.Logit(formula, FRAME).fit().adjust_intercept(0.1), "random effects"),
        (lambda formula: ls.Logit(formula, FRAME).fit().build_scorecard(), "random effects"),
        (lambda formula: ls.Logit(formula, FRAME).fit().export_sql(), "random effects"),
        (lambda formula: ls.fit_scorecard(formula, FRAME), "random"),
        (lambda formula: ls.Logit(formula, FRAME).select(), "random effects"),
        (lambda formula: ls.Logit(formula, FRAME).fit().influence(), "with random effects does not support"),
    ],
)
def test_unsupported_combination_is_rejected(call, message):
    with pytest.raises(ls.DataError, match=message):
        call("y ~ x + (x | patient)")
