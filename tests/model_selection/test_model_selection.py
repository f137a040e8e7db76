"""Penalized fits against glmnet, selection against step, and invariants of cross-validation."""

import numpy as np
import pandas as pd
import pytest
from r_reference import DATA, assert_close, load_fixture

import logitstat as ls
from logitstat.model_selection.folds import prepare_folds

FIXTURE = load_fixture("model_selection")
EXTENDED_DATA = DATA.assign(
    v=DATA.u / DATA.u.std(ddof=0), constant=1.0, duplicate=DATA.x, split=1 * (DATA.x > 0)
)


def build_model(expected):
    model = ls.OLS if expected["formula"].startswith("v") else ls.Logit
    return model(expected["formula"], EXTENDED_DATA[: expected["row_count"]], **dict(expected["keywords"]))


@pytest.mark.parametrize("name", FIXTURE["penalized"])
def test_penalized_coefficients_match_glmnet(name):
    expected = FIXTURE["penalized"][name]
    result = build_model(expected).fit_penalized(expected["strength"], expected["l1_ratio"])
    assert result.params.to_dict() == pytest.approx(expected["params"], rel=1e-5, abs=1e-12)


@pytest.mark.parametrize(
    "name", [name for name, expected in FIXTURE["penalized"].items() if "cv" in expected]
)
def test_tuned_strength_matches_cv_glmnet(name):
    expected = FIXTURE["penalized"][name]
    best, one_se = (
        build_model(expected).fit_penalized(rule, expected["l1_ratio"], DATA.fold)
        for rule in ("cv", "cv_1se")
    )
    assert_close(
        [best.strength, one_se.strength], [expected["cv"]["lambda_min"], expected["cv"]["lambda_1se"]], 1e-5
    )
    common_length = min(len(best.cv), len(expected["cv"]["curve"]))
    assert common_length > 30
    assert_close(best.cv.reset_index()[:common_length], expected["cv"]["curve"][:common_length], 1e-5)


@pytest.mark.parametrize(
    "expected",
    FIXTURE["selected"],
    ids=lambda expected: f"{expected['formula'][:2]}{expected['criterion']}-{expected['direction']}",
)
def test_selection_matches_r_step(expected):
    model = (ls.OLS if expected["formula"][0] == "u" else ls.Logit)(
        expected["formula"], DATA, freq_weights=expected["freq_weights"] or None
    )
    result = model.select(expected["criterion"], expected["direction"], expected["keep"])
    assert {frozenset(term.split(":")) for term in result.anova().index} == {
        frozenset(term.split(":")) for term in expected["terms"]
    }
    scores = result.steps[expected["criterion"]]
    assert_close(scores - scores[0], expected["changes"], 1e-6)
    assert_close(
        [result.deviance, getattr(result, expected["criterion"])], [expected["deviance"], scores.iloc[-1]]
    )
    assert "optimistic" in str(result.summary())


def test_selection_uses_the_complete_rows_of_the_full_formula():
    result = ls.Logit("y ~ x + age", DATA.assign(age=DATA.age.mask(DATA.index < 20))).select("bic")
    assert (result.params.index.tolist(), result.nobs) == (["Intercept", "x"], 180)


def assign_folds(model, groups=None, seed=0):
    dataset, splitter = prepare_folds(model._read_dataset(), 5, groups, seed)
    tests = [split.test.row_indices for split in splitter.generate_splits(dataset)]
    return pd.concat(pd.Series(index, rows) for index, rows in enumerate(tests)).sort_index()


def test_folds_are_stratified_and_seeded():
    model = ls.MNLogit("o ~ x", DATA)
    counts = pd.crosstab(assign_folds(model), DATA.o)
    assert (counts.max() - counts.min() <= 1).all()
    assert assign_folds(model).equals(assign_folds(model))
    assert not assign_folds(model).equals(assign_folds(model, seed=1))


def test_groups_and_matched_sets_share_a_fold():
    assert assign_folds(ls.Logit("y ~ x", DATA), "cl").groupby(DATA.cl).nunique().max() == 1
    assert (
        assign_folds(ls.ConditionalLogit("y ~ x", DATA, groups="set")).groupby(DATA.set).nunique().max() == 1
    )


@pytest.mark.parametrize(
    ("model", "outcome", "measure"), [(ls.Logit, "y", "log_loss"), (ls.OLS, "u", "rmse")]
)
def test_knots_are_learned_inside_each_fold(model, outcome, measure):
    formula = f"{outcome} ~ bs(x, df=4) + standardize(age) + grp"
    p = pd.concat(
        model(formula, DATA[DATA.fold != k]).fit().predict(rows) for k, rows in DATA.groupby("fold")
    )
    y = DATA[outcome]
    expected = (
        -np.log(p.sort_index().where(y == 1, 1 - p)).mean()
        if outcome == "y"
        else ((y - p) ** 2).mean() ** 0.5
    )
    assert_close(getattr(model(formula, DATA).cross_validate(DATA.fold), measure), expected)


def test_level_absent_from_training_folds_is_reported():
    data = DATA.assign(grp=DATA.grp.mask(DATA.index == 7, "singleton"))
    evaluation = ls.Logit("y ~ x + grp", data).cross_validate(5)
    assert evaluation.confusion.to_numpy().sum() == len(data)
    assert "1 row had a level absent from the training folds" in " ".join(str(evaluation.summary()).split())


def test_class_absent_from_training_folds_keeps_every_row():
    data = DATA.assign(o=DATA.o.mask(DATA.index == 7, 9))
    for model in (ls.MNLogit, ls.OrderedLogit):
        assert model("o ~ x", data).cross_validate(5).confusion.to_numpy().sum() == len(data)


def test_held_out_probabilities_beyond_the_bounds_have_finite_loss():
    # Without the last row, the fitted line exceeds 1 at its x.
    data = pd.DataFrame({"x": [0] * 100 + [1] * 100 + [4], "y": [0] * 70 + [1] * 90 + [0] * 41})
    result = ls.Binomial("y ~ x", data, link="identity").fit_penalized("cv", folds=5)
    assert np.isfinite(result.cv.to_numpy()).all()
