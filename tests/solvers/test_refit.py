"""Refits that reuse a parent's basis and cone equal independent fits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import logitstat as ls
from logitstat.linalg.block import Block
from logitstat.solvers import separation
from logitstat.solvers.maximum_likelihood import maximize_likelihood
from logitstat.solvers.refit import refit_columns, refit_with_appended_columns
from logitstat.utils.call_context import enter_call_context

pytestmark = pytest.mark.filterwarnings(
    "ignore::logitstat.SeparationWarning", "ignore::logitstat.CollinearityWarning"
)


@pytest.fixture(autouse=True)
def call_context():
    with enter_call_context():
        yield


def fit_parent(seed):
    """Return a small fit that is often separated, aliased or nearly collinear."""
    rng, row_count = np.random.default_rng(seed), 40
    data = pd.DataFrame(rng.poisson(2, (row_count, 3)), columns=list("abc"))
    candidates = [data.a + data.b, data.a + rng.normal(size=row_count) / 2**14, rng.normal(size=row_count)]
    data["d"] = candidates[seed % 3]
    data["g"] = rng.choice(list("pqrs"), row_count, p=[0.1, 0.5, 0.3, 0.1])
    latent = (data.a - data.c) * rng.choice([0.3, 3]) + rng.logistic(size=row_count)
    model, class_count = [
        (ls.Logit, 2),
        (ls.MNLogit, 3),
        (ls.OrderedLogit, 3),
        (lambda *args: ls.ConditionalLogit(*args, groups=np.arange(row_count) // 5), 2),
    ][seed % 4]
    data["y"] = pd.qcut(latent, class_count, labels=False)
    return model("y ~ a + b + c + d + g", data).fit()._fitted.fit.solution


def assert_same_optimum(actual, expected):
    assert actual.loglik == pytest.approx(expected.loglik, abs=1e-8)
    assert (actual.rank, len(actual.free_indices)) == (expected.rank, len(expected.free_indices))


@pytest.mark.parametrize("seed", range(36))
def test_refit_without_each_column_equals_new_fit(seed):
    parent = fit_parent(seed)
    for column in range(1, parent.problem.column_count):
        columns = np.delete(np.arange(parent.problem.column_count), column)
        assert_same_optimum(refit_columns(parent, columns), maximize_likelihood(parent.problem, columns))


@pytest.mark.parametrize("seed", range(36))
def test_refit_with_appended_column_equals_new_fit(seed):
    parent = fit_parent(seed)
    problem = parent.problem
    column = Block((np.random.default_rng(seed).poisson(0.5, (1, problem.source.row_count)) * 1.0,))
    source = problem.source.map_blocks(
        lambda block: block.replace_columns(np.array([block.column_count]), column)
    )
    wider = replace(problem, source=source, precision=np.append(problem.precision, 1e-16))
    assert_same_optimum(refit_with_appended_columns(parent, wider), maximize_likelihood(wider))


def test_dropping_unrelated_column_reuses_cone(load_case, monkeypatch):
    result = ls.Logit("y ~ x + grp", load_case("all_events_level")).fit()
    parent = result._fitted.fit.solution
    monkeypatch.setattr(separation, "search_cone", lambda *args: pytest.fail("the cone was searched again"))
    refit = refit_columns(parent, np.flatnonzero(result.params.index != "x"))
    np.testing.assert_array_equal(refit.cone.center, parent.cone.center)


@pytest.mark.parametrize(
    ("file_name", "outcome"),
    [("caravan.csv", "Purchase"), ("birthwt.csv", "low"), ("indo_rct.csv", "outcome")],
)
def test_separated_real_data_refits_without_each_term(real_data, file_name, outcome):
    data = pd.read_csv(real_data / file_name)
    data = data.loc[:, data.notna().all()]
    data[outcome] = data[outcome] == data[outcome].max()
    result = ls.Logit(f"{outcome} ~ .", data).fit()
    parent = result._fitted.fit.solution
    assert result.separated
    for term in result._fitted.estimate.design.predictors[::4]:
        columns = np.setdiff1d(np.arange(parent.problem.column_count), term.columns)
        assert_same_optimum(refit_columns(parent, columns), maximize_likelihood(parent.problem, columns))


@pytest.mark.parametrize("seed", range(12))
def test_refit_of_nearly_collinear_columns_after_complete_separation(seed):
    rng = np.random.default_rng(seed)
    a, difference, *noise = rng.normal(size=(6, 18))
    data = pd.DataFrame(np.array([a, 2 * a + difference / 2**15, *noise]).T * 2**30).add_prefix("x")
    data["y"] = pd.qcut(rng.logistic(5 * (a + difference)), 3, labels=False)
    parent = ls.MNLogit("y ~ .", data).fit()._fitted.fit.solution
    assert_same_optimum(
        refit_columns(parent, np.arange(3)), maximize_likelihood(parent.problem, np.arange(3))
    )
