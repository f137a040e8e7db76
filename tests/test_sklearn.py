"""LogitClassifier reproduces the library's fits, and follows scikit-learn's conventions."""

import pickle
import types

import numpy as np
import pandas as pd
import pytest
from scipy import special

import logitstat as ls

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from logitstat.sklearn import LogitClassifier


@pytest.fixture(scope="module")
def loans():
    return ls.datasets.load("loans")


@pytest.mark.filterwarnings("ignore::logitstat.SeparationWarning", "ignore::logitstat.CollinearityWarning")
@pytest.mark.parametrize("options", [{}, {"strength": 0.01, "l1_ratio": 0.5}])
def test_estimator_checks_pass(options):
    results = check_estimator(LogitClassifier(**options), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("has_intercept", [True, False])
def test_fit_matches_unpenalized_logistic_regression(class_count, has_intercept):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 3)), rng.random(300)
    y = np.array(["c", "a", "b"])[(X[:, :class_count] + rng.gumbel(size=(300, class_count))).argmax(axis=1)]
    actual = LogitClassifier(fit_intercept=has_intercept).fit(X, y, weights)
    expected = LogisticRegression(tol=1e-12, fit_intercept=has_intercept, alpha=0).fit(X, y, weights)
    assert actual.classes_.tolist() == expected.classes_.tolist()
    assert actual.coef_.shape == expected.coef_.shape
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-6)
    np.testing.assert_array_equal(actual.predict(X), expected.predict(X))
    np.testing.assert_allclose(
        actual.decision_function(X), np.squeeze(X @ actual.coef_.T + actual.intercept_)
    )


@pytest.mark.parametrize("left_side", ["TF ~ ", "~ ", "", "`good rate` ~ "])
def test_outcome_is_y_for_any_left_side(loans, left_side):
    expected = ls.Logit("I(~TF) ~ FICO + Term", loans).fit()
    classifier = LogitClassifier(left_side + "FICO + Term").fit(loans, ~loans["TF"])
    pd.testing.assert_series_equal(classifier.result_.params, expected.params)
    np.testing.assert_allclose(classifier.predict_proba(loans[["Term", "FICO"]])[:, 1], expected.predict())


def test_outcome_with_name_of_feature_does_not_replace_it(loans):
    y = (loans["FICO"] + 10 * loans["Rate"]).rename("FICO") > 835
    classifier = LogitClassifier("log(FICO)").fit(loans, y)
    np.testing.assert_allclose(classifier.coef_[0], ls.Logit("y ~ log(FICO)", loans).fit().params[1:])


@pytest.mark.parametrize("orientation", ["list", "dict"])
def test_dict_of_columns_gives_the_frame_fit(loans, orientation):
    actual = LogitClassifier("FICO").fit(loans.to_dict(orientation), loans["TF"])
    np.testing.assert_allclose(actual.coef_, LogitClassifier("FICO").fit(loans, loans["TF"]).coef_)
    assert actual.feature_names_in_.tolist() == list(loans)


def test_y_is_matched_by_position(loans):
    X = loans[["FICO", "Amount"]].assign(short=loans["Term"] == "36 months")
    reindexed_y = loans["TF"].set_axis(loans.index[::-1])
    classifier = LogitClassifier().fit(X, reindexed_y)
    expected = ls.Logit(loans["TF"], X.assign(const=1)).fit().params
    np.testing.assert_allclose([*classifier.coef_[0], *classifier.intercept_], expected)


def test_integer_weights_are_frequency_weights(loans):
    counts = np.arange(len(loans)) % 3
    repeated = loans.loc[loans.index.repeat(counts)]
    weighted = LogitClassifier("FICO").fit(loans, loans["TF"], counts).result_
    pd.testing.assert_series_equal(weighted.bse, ls.Logit("TF ~ FICO", repeated).fit().bse)


def test_grid_search_over_penalty_in_pipeline(loans):
    X, pipeline = loans[["FICO", "Amount"]], make_pipeline(StandardScaler(), LogitClassifier())
    grid = {"logitclassifier__strength": [0.1, 0.001]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="neg_log_loss").fit(X, loans["TF"])
    expected = ls.Logit("TF ~ FICO + Amount", loans).fit_penalized(0.001).predict()
    np.testing.assert_allclose(search.predict_proba(X)[:, 1], expected, atol=1e-6)


def test_formula_variables_are_preserved_by_clone_and_pickle(loans):
    def create_classifier():
        max_score = 750  # noqa: F841 (the formula uses it)
        return LogitClassifier("special.cbrt(np.minimum(FICO, max_score))")

    classifier = pickle.loads(pickle.dumps(clone(create_classifier()))).fit(loans, loans["TF"])
    expected = ls.Logit("TF ~ x", loans.assign(x=special.cbrt(loans["FICO"].clip(upper=750)))).fit()
    np.testing.assert_allclose(classifier.predict_proba(loans)[:, 1], expected.predict())


def test_grid_search_over_formulas_resolves_user_functions(loans):
    def rescale_values(x):
        return x / 100

    grid = {"formula": ["rescale_values(Amount)", "rescale_values(FICO)"]}
    search = GridSearchCV(LogitClassifier(), grid, cv=2, error_score="raise").fit(loans, loans["TF"])
    assert search.best_params_ == {"formula": "rescale_values(FICO)"}
    explicit = LogitClassifier("f(FICO)", variables={"f": rescale_values}).fit(loans, loans["TF"])
    np.testing.assert_array_equal(explicit.coef_, search.best_estimator_.coef_)


@pytest.mark.parametrize("y", [[0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 2, 2]])
def test_probabilities_are_finite_after_separation(y):
    with pytest.warns(ls.SeparationWarning):
        classifier = LogitClassifier().fit(np.arange(6.0)[:, None], y)
    X = np.linspace(-2, 7, 91)[:, None]
    np.testing.assert_allclose(classifier.predict_proba(X).sum(axis=1), 1)
    assert np.isfinite(classifier.decision_function(X)).all()
    assert classifier.predict(np.arange(6.0)[:, None]).tolist() == y


def test_missing_values_and_unseen_levels_raise_by_default():
    study = ls.datasets.load("study")
    with pytest.raises(ls.DataError, match=r"NaN.*bmi"):
        LogitClassifier("bmi + sex").fit(study, study["complication"])
    classifier = LogitClassifier("bmi + sex", missing="drop").fit(study, study["complication"])
    assert classifier.result_.nobs == study["bmi"].count()
    with pytest.raises(ls.DataError, match="imputer"):
        classifier.predict(study)
    with pytest.raises(ls.DataError, match="'other'"):
        classifier.predict({"bmi": 25, "sex": "other"})
    p = classifier.set_params(unseen="reference").predict_proba({"bmi": 25, "sex": ["other", "female"]})
    np.testing.assert_array_equal(p[0], p[1])


@pytest.mark.parametrize(
    ("options", "outcome", "message"),
    [
        ({}, "TF", "holds text"),
        ({"formula": "FICO", "strength": 0.1}, "Purpose", "Only binary"),
        ({"formula": "FICO", "strength": 0.1, "method": "firth"}, "TF", "cannot be combined"),
        ({"formula": "fico"}, "TF", "Did you mean FICO"),
        ({"formula": "I(Rate < 12) ~ FICO"}, "TF", "left"),
    ],
)
def test_invalid_parameters_raise(loans, options, outcome, message):
    with pytest.raises(ls.LogitstatError, match=message):
        LogitClassifier(**options).fit(loans, loans[outcome])


@pytest.mark.parametrize("formula", [None, ".", "short + Amount + log(FICO)"])
def test_coefficients_are_in_feature_order(loans, formula):
    X = loans[["FICO", "Amount"]].assign(short=loans["Term"] == "36 months")
    numeric_features = X.astype(float).assign(FICO=np.log(X["FICO"]) if "log" in str(formula) else X["FICO"])
    expected = ls.Logit(loans["TF"], numeric_features.assign(const=1)).fit().params[:-1]
    selector = SelectFromModel(LogitClassifier(formula), max_features=1, threshold=-np.inf).fit(
        X, loans["TF"]
    )
    np.testing.assert_allclose(selector.estimator_.coef_[0], expected, rtol=1e-6)
    assert selector.get_feature_names_out().tolist() == [expected.abs().idxmax()]


def test_multiclass_coefficients_are_in_feature_order(loans):
    X = loans[["FICO"]].assign(short=loans["Term"] == "36 months")
    classifier = LogitClassifier(".").fit(X, loans["Purpose"])
    expected = X.to_numpy(float) @ classifier.coef_.T + classifier.intercept_
    np.testing.assert_allclose(classifier.decision_function(X), expected, atol=1e-10)


@pytest.fixture
def patients():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 9, (300, 3)), columns=["age", "dose", "weight"]).rename(
        "patient-{}".format
    )
    return frame.assign(y=rng.random(300) < frame["age"] / 10)


def assert_no_row_data(serialized, frame):
    assert b"patient-" not in serialized
    # Knots and variable summaries can equal a few row values.
    for name in ("age", "dose", "weight"):
        assert sum(value.tobytes() in serialized for value in frame[name].to_numpy()) < 10


@pytest.mark.parametrize("options", [{}, {"strength": "cv"}, {"method": "firth"}])
def test_pickle_has_no_training_rows_or_unrelated_variables(patients, options):
    # Each has the name of a column, a keyword or an attribute in the formula.
    age, dose, weight = patients["age"], patients["dose"].to_numpy(), "patient-1"  # noqa: F841
    y = df = log = patients  # noqa: F841
    classifier = LogitClassifier("y ~ cr(age, df=3) + np.log(dose) + I(weight / 10)", **options)
    classifier.fit(patients, patients["y"])
    serialized = pickle.dumps(classifier)
    assert_no_row_data(serialized, patients)
    restored = pickle.loads(serialized)
    np.testing.assert_array_equal(restored.predict_proba(patients), classifier.predict_proba(patients))
    assert str(restored.result_.summary()) == str(classifier.result_.summary())
    with pytest.raises(ls.DataError, match="training data"):
        restored.result_.predict()
    assert len(classifier.result_.predict()) == 300
    np.testing.assert_array_equal(restored.fit(patients, patients["y"]).coef_, classifier.coef_)


def test_pickled_search_has_no_variable_with_name_of_column(patients):
    dose = patients["dose"].to_numpy()  # noqa: F841
    search = GridSearchCV(LogitClassifier("age + log(dose)"), {"strength": [None, 0.01]}, cv=2)
    assert_no_row_data(pickle.dumps(search.fit(patients, patients["y"])), patients)


def test_pickle_has_no_frame_that_formula_summarizes(patients):
    classifier = LogitClassifier("I(age - patients.dose.mean())")
    assert_no_row_data(pickle.dumps(classifier.fit(patients, patients["y"])), patients)


def test_lazily_imported_function_is_resolved_and_pickled(loans):
    module = types.ModuleType("user_script")
    source = """
lazy from numpy import log10 as log
from logitstat.sklearn import LogitClassifier
classifier = LogitClassifier("log(FICO)")
"""
    exec(source, vars(module))
    classifier = pickle.loads(pickle.dumps(module.classifier)).fit(loans, loans["TF"])
    np.testing.assert_allclose(classifier.coef_[0], ls.Logit("TF ~ np.log10(FICO)", loans).fit().params[1:])
