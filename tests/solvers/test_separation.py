"""Limits under separation, against linear programs and refits that share no code with the solver."""

import pickle
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog

import logitstat as ls
from logitstat.estimation.limits import APPROXIMATE_CONE_NOTE
from logitstat.sklearn import LogitClassifier
from logitstat.solvers import cone

pytestmark = pytest.mark.filterwarnings(
    "ignore::logitstat.SeparationWarning", "ignore::logitstat.CollinearityWarning"
)
SEEDS = st.integers(0, 10**6)
BINARY_MODELS = {"logit": ls.Logit, "probit": ls.Probit, "cloglog": partial(ls.Binomial, link="cloglog")}


def find_separated_rows(constraints):
    row_count, dimension = constraints.shape
    solution = linprog(
        np.append(np.zeros(dimension), -np.ones(row_count)),
        A_ub=sparse.hstack([sparse.csr_array(-constraints), sparse.eye_array(row_count)]),
        b_ub=np.zeros(row_count),
        bounds=[(None, None)] * dimension + [(0, 1)] * row_count,
    )
    return solution.x[dimension:] > 0.5


def can_be_positive(constraints, function):
    return linprog(-function, -constraints, np.zeros(len(constraints)), bounds=(-1, 1)).fun < -1e-8


def compute_limit(constraints, function):
    """Return the limit of a linear function on the cone: +inf, -inf, NaN, or 0 if it is finite."""
    signs = can_be_positive(constraints, function), can_be_positive(constraints, -function)
    return {(True, True): np.nan, (True, False): np.inf, (False, True): -np.inf}.get(signs, 0.0)


def zero_finite_values(values):
    return np.where(np.isfinite(values), 0.0, values)


def to_frame(x):
    return pd.DataFrame(x).add_prefix("x")


def add_intercept(x):
    return np.column_stack([np.ones(len(x)), x])


def generate_separable_rows(seed, class_count=2):
    """Return predictors, classes that a linear score separates, and new rows."""
    rng = np.random.default_rng(seed)
    column_count = rng.integers(2, 7)
    x, new_x = (rng.normal(size=(count, column_count)).round(rng.choice([0, 2])) for count in (30, 12))
    ranks = (x @ rng.normal(size=column_count)).argsort().argsort()
    return x, ranks * class_count // len(x), np.vstack([new_x, x[:2]])


@settings(max_examples=4)
@given(SEEDS)
def test_finite_coefficients_equal_refit_on_remaining_rows(seed):
    rng = np.random.default_rng(seed)
    row_count, column_count, rare_count = 900, rng.integers(20, 101), rng.integers(2, 6)
    latent = rng.normal(size=(row_count, 4)) @ rng.normal(size=(4, column_count))
    x = rng.poisson(np.exp(1 + 0.3 * latent)).astype(float)
    y = rng.logistic(0.1 * (x[:, -1] - x[:, -2]) - 0.5) > 0
    for column in range(rare_count):
        rows = rng.choice(np.flatnonzero(y == (column % 2)), rng.integers(1, 5), replace=False)
        x[:, column] = 0 if column % 3 else x[:, -3 - column] + x[:, -4 - column]
        x[rows, column] += rng.integers(1, 4, len(rows))
    data = to_frame(x[:, rng.permutation(column_count)]).assign(y=y)
    design = add_intercept(data.drop(columns="y"))
    is_separated = find_separated_rows(design * (2 * y - 1)[:, None])

    result, refit = (ls.Logit("y ~ .", frame).fit() for frame in (data, data[~is_separated]))
    _, singular_values, vectors = np.linalg.svd(design[~is_separated], full_matrices=False)
    is_identified = np.linalg.norm(vectors[singular_values < 1e-8], axis=0) < 1e-8
    assert is_separated.any() and not refit.separated
    assert_array_equal(np.isfinite(result.params), is_identified)
    assert_array_equal(np.isinf(result.fittedvalues), is_separated)
    assert_allclose(result.params[is_identified], refit.params[is_identified], rtol=1e-7, atol=1e-9)
    assert_allclose(result.bse[is_identified], refit.bse[is_identified], rtol=1e-6)


@settings(max_examples=9)
@given(seed=SEEDS, link=st.sampled_from(list(BINARY_MODELS)))
def test_binary_limits_match_linear_program(seed, link, tmp_path_factory):
    x, y, new_x = generate_separable_rows(seed)
    constraints = add_intercept(x) * (2 * y - 1)[:, None]
    result = BINARY_MODELS[link]("y ~ .", to_frame(x).assign(y=y)).fit()
    result.save(path := tmp_path_factory.mktemp("model") / "model.json")
    limits = np.array([compute_limit(constraints, row) for row in add_intercept(new_x)])
    coefficient_limits = [compute_limit(constraints, row) for row in np.eye(x.shape[1] + 1)]
    for model in (result, ls.load(path)):
        predictions, is_checked = model.predict(to_frame(new_x)), limits != 0
        if APPROXIMATE_CONE_NOTE in model.notes:
            assert model is not result and x.shape[1] > 3
            is_checked &= ~np.isnan(limits)
        assert_array_equal(predictions[is_checked], np.sign(limits[is_checked]) / 2 + 0.5)
        assert_array_equal(zero_finite_values(model.params), coefficient_limits)


@settings(max_examples=4)
@given(SEEDS)
def test_multinomial_predictions_match_linear_program(seed):
    x, y, new_x = generate_separable_rows(seed, 3)
    classes = np.eye(3)[:, 1:]

    def build_margins(row, observed):
        return np.kron(np.delete(classes[observed] - classes, observed, axis=0), row)

    constraints = np.vstack([build_margins(*pair) for pair in zip(add_intercept(x), y, strict=True)])
    predictions = ls.MNLogit("y ~ .", to_frame(x).assign(y=y)).fit().predict(to_frame(new_x))
    for row, probabilities in zip(add_intercept(new_x), predictions.to_numpy(), strict=True):
        has_dominant_outcome = any(
            not any(can_be_positive(constraints, -margin) for margin in build_margins(row, dominant))
            for dominant in range(3)
        )
        assert np.isfinite(probabilities).all() == has_dominant_outcome


@settings(max_examples=4)
@given(SEEDS)
def test_ordinal_predictions_match_linear_program(seed):
    x, y, new_x = generate_separable_rows(seed, 3)
    cuts = np.eye(2)
    constraints = np.array(
        [np.append(-x[row], cuts[cut]) * (1 if y[row] <= cut else -1) for row, cut in np.ndindex(len(x), 2)]
    )
    predictions = ls.OrderedLogit("y ~ .", to_frame(x).assign(y=y)).fit().predict(to_frame(new_x))
    expected = [
        any(np.isnan(compute_limit(constraints, np.append(-row, cut))) for cut in cuts) for row in new_x
    ]
    assert predictions.isna().all(axis=1).tolist() == expected


@settings(max_examples=4)
@given(SEEDS)
def test_conditional_predictions_match_linear_program(seed):
    x, y, new_x = generate_separable_rows(seed)
    groups = np.arange(len(x)) // 5
    constraints = np.array(
        [x[i] - x[j] for i, j in product(range(len(x)), repeat=2) if groups[i] == groups[j] and y[i] > y[j]]
    )
    result = ls.ConditionalLogit("y ~ .", to_frame(x).assign(y=y, group=groups), groups="group").fit()
    predictions = result.predict(to_frame(new_x[:12]).assign(group=np.arange(12) // 3)).to_numpy()
    for rows, probabilities in zip(np.split(new_x[:12], 4), np.split(predictions, 4), strict=True):
        has_dominant_outcome = any(
            not any(can_be_positive(constraints, other - dominant) for other in rows) for dominant in rows
        )
        assert np.isfinite(probabilities).tolist() == [has_dominant_outcome] * 3


def test_saved_cone_has_no_rows_for_rare_levels(load_case):
    estimate = ls.Logit("y ~ x + grp", load_case("all_events_level")).fit()._fitted.estimate
    assert estimate.is_separated and estimate.cone.constraints.size == 0


def test_truncated_cone_gives_no_wrong_limit(monkeypatch):
    rng = np.random.default_rng(0)
    data = to_frame(rng.normal(size=(2000, 5))).assign(y=lambda frame: frame.x0 > 0)
    new = to_frame(rng.normal(size=(300, 5)))
    exact = ls.Logit("y ~ .", data).fit().predict(new)
    monkeypatch.setattr(cone, "MAX_CONSTRAINT_SIZE", 48)
    result = ls.Logit("y ~ .", data).fit()
    truncated = result.predict(new)
    assert "too large" in result.notes[0] and truncated.isna().sum() > exact.isna().sum()
    assert truncated.dropna().equals(exact[truncated.notna()])


@pytest.mark.parametrize("model", [*BINARY_MODELS.values(), ls.Poisson, partial(ls.Binomial, link="log")])
def test_level_without_events_is_separated_under_each_link(model, load_case):
    data = load_case("all_events_level").assign(y=lambda frame: 1 - frame.y)
    result, refit = (model("y ~ x + grp", frame).fit() for frame in (data, data[data.grp != "zone"]))
    assert (result.separated, result.params["grp[T.zone]"]) == (["grp[T.zone]"], -np.inf)
    assert_allclose(result.params[refit.params.index], refit.params, rtol=1e-7)
    assert "5 observations, all non-events, are predicted perfectly." in result.notes[0]
    assert ("firth" in result.notes[0]) == (model is ls.Logit)


def test_complete_separation_note_names_responsible_term(clean_data):
    note = ls.Logit("I(z > 2) ~ x + z + grp", clean_data).fit().notes[0]
    assert note.startswith(
        "Complete separation: z predicts I(z > 2) perfectly. The other coefficients are not"
    )
    assert "merge" not in note
    note = ls.Logit("I(z + x > 2) ~ x + z + age", clean_data).fit().notes[0]
    assert note.startswith("Complete separation: a combination of x, z predicts")


def test_advice_to_merge_levels_requires_factor(clean_data, load_case):
    assert (
        "merge the sparse levels of grp" in ls.Logit("y ~ grp", load_case("all_events_level")).fit().notes[0]
    )
    data = clean_data.assign(dose=clean_data.y * (clean_data.index < 9) * clean_data.age)
    assert ls.Logit("y ~ x + dose", data).fit().notes[0].endswith("fit_penalized(), or remove dose.")


def generate_sentinel_data(clean_data, value):
    """The coefficient of `rare` depends only on two rows, and one of them has `x == value`."""
    extra = pd.DataFrame({"y": [1, 0], "x": [value, 0.0], "rare": 1.0})
    return pd.concat([clean_data[["y", "x"]].assign(rare=0.0), extra], ignore_index=True)


@pytest.mark.parametrize("value", [99, 999, 2000])
def test_estimate_in_far_tail_is_found(clean_data, value):
    intercept, slope = ls.Logit("y ~ x", clean_data).fit().params
    result = ls.Logit("y ~ x + rare", generate_sentinel_data(clean_data, value)).fit()
    # The two rows have equal and opposite log-odds at the optimum.
    assert result.params.tolist() == pytest.approx([intercept, slope, -intercept - slope * value / 2])


@pytest.mark.parametrize("model", [ls.Logit, ls.Probit, ls.MNLogit, ls.OrderedLogit])
def test_unrepresentable_estimate_names_column_and_value(clean_data, model):
    with pytest.raises(ls.ConvergenceError, match="Column x has the extreme value 99,999"):
        model("y ~ x + rare", generate_sentinel_data(clean_data, 99_999)).fit()


def test_overflowing_column_is_named(clean_data):
    with pytest.raises(ls.DataError, match=r"Column x has the extreme value 1e\+200"):
        ls.Logit("y ~ z + x", clean_data.assign(x=clean_data.x.mask(clean_data.index == 3, 1e200))).fit()


def test_caravan_has_thirteen_separated_coefficients(real_data):
    data = pd.read_csv(real_data / "caravan.csv")
    result = ls.Logit("Purchase ~ .", data).fit()
    assert len(result.separated) == 13
    assert result.params["PLEVEN"] == pytest.approx(-0.23821457)  # R's glm
    assert ls.Logit("Purchase ~ . - MGEMOMV", data).fit().deviance == pytest.approx(2243.5228)


def test_separating_column_within_accounting_identity_is_infinite(real_data):
    """`recoveries` is a term of `total_pymnt`, so it is residualized, and it is nonzero only for events."""
    data = pd.read_csv(real_data / "2020Q1loans.csv").drop(columns=["Unnamed: 0", "index"])
    result = ls.Logit("target ~ .", data, event="high_risk").fit()
    is_separated = np.isinf(result.fittedvalues)
    refit = ls.Logit("target ~ .", data[~is_separated], event="high_risk").fit()
    assert result.params["recoveries"] == np.inf
    assert set(result.separated) == set(refit.aliased) - set(result.aliased)
    assert result.llf == pytest.approx(refit.llf, rel=1e-10)


@pytest.mark.parametrize("model_name", ["conditional", "multinomial", "ordinal", "probit", "poisson"])
def test_small_skewed_samples_fit_and_report_separation(model_name):
    separated_count = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        data = to_frame(rng.lognormal(0, 1.3, (20, 3)).round(1))
        data["g"] = rng.choice(list("abc"), 20, p=[0.5, 0.4, 0.1])
        class_count = 3 if model_name in ("multinomial", "ordinal") else 2
        data["y"] = pd.qcut(rng.logistic(np.log1p(data.x0) * 3), class_count, labels=False)
        model = {
            "conditional": partial(ls.ConditionalLogit, groups=np.arange(20) // 5),
            "multinomial": ls.MNLogit,
            "ordinal": ls.OrderedLogit,
            "probit": ls.Probit,
            "poisson": ls.Poisson,
        }[model_name]
        result, reversed_result = (model("y ~ .", frame).fit() for frame in (data, data[::-1]))
        assert result.separated == reversed_result.separated, seed
        assert result.deviance == pytest.approx(reversed_result.deviance, abs=1e-8), seed
        separated_count += bool(result.separated)
    assert separated_count >= 5


def test_tied_matched_rows_are_not_complete_separation():
    data = {"y": [1, 0, 1, 0], "x": [1, 0, 1, 1], "pair": [0, 0, 1, 1]}
    result = ls.ConditionalLogit("y ~ x", data, groups="pair").fit()
    assert result.notes[0].startswith("Separation: x is +inf")
    assert result.llf == pytest.approx(np.log(0.5))


@pytest.mark.parametrize("model", [ls.Logit, ls.Probit, ls.Poisson])
@pytest.mark.parametrize("formula", ["y ~ x + level", "y ~ x * level", "y ~ x + level + near"])
def test_one_sided_levels_in_large_data_equal_refit(model, formula):
    rng, row_count = np.random.default_rng(0), 12_000
    data = pd.DataFrame({"x": rng.normal(size=row_count), "level": rng.choice(list("bcd"), row_count)})
    data["y"] = 1 * (rng.logistic(data.x) > 0)
    data.loc[:5, ["level", "y"]] = "e", 0
    data.loc[6:9, ["level", "y"]] = "f", 0
    data["near"] = data.x**2 * (data.level != "e") + 1e5
    result, refit = (model(formula, frame).fit() for frame in (data, data[10:]))
    assert np.flatnonzero(np.isinf(result.fittedvalues)).tolist() == list(range(10))
    assert_allclose(result.params.drop(result.separated), refit.params, rtol=1e-8)
    assert_allclose(result.bse.drop(result.separated), refit.bse, rtol=1e-6)


def test_saved_and_pickled_models_omit_the_boundary_rows(tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 6))
    classifier = LogitClassifier().fit(x, x.sum(axis=1) > 0)
    assert classifier.result_._fitted.estimate.cone.constraints.size
    classifier.result_.save(tmp_path / "model.json")
    data = pd.DataFrame(x).add_prefix("x")
    expected = classifier.result_.predict(data)
    for model in (ls.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(classifier)).result_):
        assert not model._fitted.estimate.cone.constraints.size
        with pytest.warns(ls.SeparationWarning, match="saved without the training rows"):
            assert_array_equal(model.predict(data), expected)
