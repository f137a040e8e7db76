"""Screened stepwise selection against a search that refits every move."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from r_reference import DATA, assert_close

import logitstat as ls
from logitstat.model_selection.submodels import Submodels

pytestmark = pytest.mark.filterwarnings(
    "ignore::logitstat.SeparationWarning", "ignore::logitstat.CollinearityWarning"
)


def simulate_data(seed, row_count=300):
    """Return correlated, heavy-tailed, rare and categorical predictors, with outcomes for several models."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=row_count)
    data = pd.DataFrame({f"x{index}": latent + rng.normal(size=row_count) for index in range(4)})
    data["skewed"] = np.exp(latent + rng.normal(size=row_count))
    data["rare"] = 1.0 * (rng.permutation(row_count) < 4)
    data["level"] = rng.choice(list("abcd"), row_count, p=[0.5, 0.3, 0.17, 0.03])
    eta = 0.5 * data.x0 - 0.3 * data.x1 + 0.2 * np.log(data.skewed) + 0.5 * (data.level == "b")
    response = eta + rng.logistic(size=row_count)
    return data, {
        ls.Logit: response > 1,
        ls.Probit: response > 0,
        ls.OLS: response,
        ls.OrderedLogit: np.digitize(response, [-1, 1]),
        ls.MNLogit: np.digitize(response, [-1, 1]),
    }


def compute_aic(model_class, data, names):
    return model_class(f"y ~ {' + '.join(sorted(names)) or '1'}", data).fit().aic


@settings(max_examples=10)
@given(
    st.integers(0, 10_000),
    st.sampled_from([ls.Logit, ls.Probit, ls.OLS, ls.OrderedLogit, ls.MNLogit]),
    st.sampled_from(["both", "backward", "forward"]),
)
def test_selection_ends_where_an_exhaustive_search_ends(seed, model_class, direction):
    predictors, outcomes = simulate_data(seed)
    data, names = predictors.assign(y=outcomes[model_class]), set(predictors)
    selected = set() if direction == "forward" else names
    while True:
        moves = {"both": names, "backward": selected, "forward": names - selected}[direction]
        candidates = [selected, *(selected ^ {name} for name in sorted(moves))]
        best = min(candidates, key=lambda candidate: compute_aic(model_class, data, candidate))
        if best == selected:
            break
        selected = best
    assert_close(
        model_class("y ~ .", data).select("aic", direction).aic, compute_aic(model_class, data, selected)
    )


@pytest.mark.parametrize("direction", ["both", "forward"])
def test_refit_count_is_linear_in_the_term_count(direction, monkeypatch):
    term_count, rng = 40, np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1000, term_count))).add_prefix("x")
    data["y"] = data.iloc[:, :10].sum(axis=1) / 2 > rng.logistic(size=len(data))
    calls, fit_terms = [], Submodels.fit_terms
    monkeypatch.setattr(Submodels, "fit_terms", lambda *args: calls.append(args) or fit_terms(*args))
    result = ls.Logit("y ~ .", data).select("bic", direction)
    assert set(result.params.index) >= {f"x{index}" for index in range(10)}
    assert len(calls) < 4 * term_count


def test_aliased_terms_are_removed_first_starting_from_the_last():
    data = DATA.assign(constant=1.0, duplicate=2 * DATA.x)
    steps = ls.Logit("y ~ x + constant + z + duplicate + age", data).select("bic").steps
    assert steps[["term", "df"]][1:3].to_numpy().tolist() == [["duplicate", 0], ["constant", 0]]


def test_recoded_factor_is_scored_with_its_final_coding():
    data = DATA.assign(a=DATA.age > 45, b=DATA.amt > 12_000, c=DATA.x > 0)
    result = ls.Logit("y ~ a:b + a:c", data).select("bic")
    assert len(result.steps) > 1
    assert_close(result.steps["bic"].iloc[-1], result.bic)


def test_selection_with_clusters_reports_clustered_errors_for_the_selected_terms():
    formula = "y ~ grp + x + z + age + amt"
    result = ls.Logit(formula, DATA, clusters="cl").select("bic")
    assert result.model.formula == ls.Logit(formula, DATA).select("bic").model.formula
    expected = ls.Logit(result.model.formula, DATA, clusters="cl").fit()
    assert_close(result.bse, expected.bse)
    assert_close(result.pvalues, expected.pvalues)


def test_partly_aliased_factors_are_added_in_the_order_of_exact_refits(real_data):
    # Six factors share the level "No internet service". The order is that of R's step.
    data = pd.read_csv(real_data / "telco.csv").drop(columns=["customerID", "TotalCharges"])
    steps = ls.Logit("Churn ~ .", data).select("bic", "forward").steps
    assert steps.term[5:8].tolist() == ["StreamingMovies", "OnlineSecurity", "MultipleLines"]
