"""Cross-validation repeats the whole procedure, and respects weights and clusters."""

import numpy as np
import pandas as pd
import pytest

import logitstat as ls


@pytest.fixture
def frequency_table(clean_data):
    rows = pd.DataFrame({"a": clean_data.x > 0, "g": clean_data.grp, "y": clean_data.y})
    return rows.value_counts().rename("n").reset_index()


def repeat_rows(table):
    return table.loc[table.index.repeat(table.n)]


def simulate_noise(row_count, column_count):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    return data.assign(y=rng.integers(0, 2, row_count))


def test_frequency_weights_give_the_folds_of_repeated_rows(frequency_table):
    weighted = ls.Logit("y ~ a + g", frequency_table, freq_weights="n")
    repeated = ls.Logit("y ~ a + g", repeat_rows(frequency_table))
    actual, expected = weighted.cross_validate(5), repeated.cross_validate(5)
    assert (actual.nobs, actual.auc, actual.log_loss) == pytest.approx(
        (expected.nobs, expected.auc, expected.log_loss)
    )
    np.testing.assert_allclose(
        weighted.fit_penalized(folds=5).cv, repeated.fit_penalized(folds=5).cv, rtol=1e-4
    )


def test_large_frequency_weights_are_divided_without_expansion(frequency_table):
    result = ls.Logit("y ~ a + g", frequency_table.eval("n = n * 10**9"), freq_weights="n").fit()
    assert result.cross_validate().log_loss == pytest.approx(result.evaluate().log_loss, rel=1e-6)


def test_trials_are_divided_among_folds(frequency_table):
    table = frequency_table.eval("k = n * y").groupby(["a", "g"], as_index=False)[["k", "n"]].sum()
    actual = ls.Logit("k ~ a + g", table, trials="n").cross_validate()
    expected = ls.Logit("y ~ a + g", repeat_rows(frequency_table)).cross_validate()
    assert actual.nobs == expected.nobs
    assert actual.log_loss == pytest.approx(expected.log_loss, abs=0.02)


def test_weight_column_keeps_its_values_as_a_predictor(clean_data):
    keywords = {"data": clean_data.assign(size=clean_data.w), "freq_weights": "w"}
    actual, expected = (ls.Logit(f"y ~ x + {name}", **keywords).cross_validate(4) for name in ("w", "size"))
    assert actual.log_loss == expected.log_loss


def test_copies_of_matched_groups_are_divided_among_folds():
    trips = ls.datasets.load("travel").eval("w = 1 + traveller % 3")
    evaluation = ls.ConditionalLogit(
        "chosen ~ cost + wait", trips, groups="traveller", freq_weights="w"
    ).cross_validate(3)
    assert (evaluation.nobs, evaluation.unscored) == (trips.w.sum(), 0)


def test_clusters_define_the_folds():
    subjects = simulate_noise(50, 15).assign(subject=range(50))
    data = subjects.loc[subjects.index.repeat(8)]
    expected = ls.Logit("y ~ .", data).cross_validate(groups="subject").auc
    clustered = ls.Logit("y ~ .", data, clusters="subject")
    fitted = ls.Logit("y ~ .", data).fit(cov_type="cluster", cov_kwds={"groups": "subject"})
    assert "subject" not in clustered.exog_names
    assert clustered.cross_validate().auc == fitted.cross_validate().auc == expected < 0.65
    assert ls.Logit("y ~ . - subject", data).cross_validate().auc > 0.75
    tuned = clustered.fit_penalized(folds=5)
    assert tuned.strength == ls.Logit("y ~ .", data).fit_penalized(folds=5, groups="subject").strength


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda model: model.select("aic", direction="forward"),
        lambda model: model.fit_penalized("cv", folds=3),
        lambda model: model.fit(method="firth"),
    ],
    ids=["selection", "tuning", "firth"],
)
def test_each_fold_repeats_the_procedure(fit_model):
    data = simulate_noise(120, 10)
    folds = np.arange(len(data)) % 3
    expected = pd.concat(
        fit_model(ls.Logit("y ~ .", data[folds != fold])).predict(data[folds == fold]) for fold in range(3)
    )
    actual = fit_model(ls.Logit("y ~ .", data)).cross_validate(folds).predictions
    np.testing.assert_allclose(actual, expected.sort_index(), rtol=1e-7)


def test_fold_column_is_excluded_from_the_dot(clean_data):
    model = ls.Logit("y ~ .", clean_data[["y", "x"]].assign(fold=clean_data.index % 4))
    expected = ls.Logit("y ~ x", clean_data).cross_validate(clean_data.index % 4)
    assert model.cross_validate("fold").log_loss == expected.log_loss
    assert model.fit_penalized(folds="fold").params.index.tolist() == ["Intercept", "x"]
