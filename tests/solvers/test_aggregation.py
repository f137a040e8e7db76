"""Fits on aggregated rows equal fits on the original rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import logitstat as ls
from logitstat.linalg.block import Block
from logitstat.linalg.duplicates import group_equal_rows
from logitstat.solvers import aggregation


@pytest.fixture
def data():
    rng, row_count = np.random.default_rng(0), 12_000
    frame = pd.DataFrame(
        {"year": rng.integers(2020, 2024, row_count), "level": rng.integers(0, 12, row_count)}
    )
    latent = rng.logistic(0.3 * (frame.year - 2022) + 0.1 * frame.level)
    return frame.assign(
        y=1 * (latent > 0) * (frame.level != 5),
        grade=np.digitize(latent, [0, 1]),
        weight=rng.uniform(1, 3, row_count),
        shift=rng.integers(0, 2, row_count) / 2,
        size=rng.integers(1, 3, row_count),
    )


@pytest.mark.filterwarnings("ignore::logitstat.SeparationWarning", "ignore::logitstat.CollinearityWarning")
@pytest.mark.parametrize(
    ("model", "outcome", "keywords"),
    [
        (ls.Logit, "y", {}),
        (ls.Logit, "y", {"sampling_weights": "weight", "offset": "shift"}),
        (ls.Probit, "y", {"trials": "size"}),
        (ls.Poisson, "grade", {}),
        (ls.MNLogit, "grade", {}),
        (ls.OrderedLogit, "grade", {"freq_weights": "size"}),
        (ls.OLS, "grade", {}),
    ],
)
def test_aggregated_fit_equals_row_fit(model, outcome, keywords, data, monkeypatch):
    calls, aggregate = [], aggregation._aggregate_rows
    monkeypatch.setattr(aggregation, "_aggregate_rows", lambda *args: calls.append(1) or aggregate(*args))
    monkeypatch.setattr(aggregation, "CHUNK_ROW_COUNT", 5000)
    specified = model(f"{outcome} ~ year + I(2 * year) + C(level)", data, **keywords)
    actual = specified.fit()
    monkeypatch.setattr(aggregation, "MIN_ROW_COUNT", np.inf)
    expected = specified.fit()
    assert calls and actual.notes == expected.notes
    assert_allclose(actual.params, expected.params, rtol=1e-9, atol=1e-11)
    assert_allclose(actual.bse, expected.bse, rtol=1e-7)
    assert_allclose(actual.predict(), expected.predict(), rtol=1e-9)


def test_distinct_rows_are_not_aggregated(data, monkeypatch):
    monkeypatch.setattr(aggregation, "_aggregate_rows", lambda *args: pytest.fail("rows were aggregated"))
    assert ls.Logit("y ~ year + weight", data).fit().converged


def test_hash_collisions_do_not_merge_rows():
    columns = np.array([[1e18, 1e18, 1e18, 0], [0, 1, 1, 1]])
    rows, groups = group_equal_rows(Block((columns,), y=np.zeros(4)), np.ones(2))
    assert_array_equal(columns[:, rows[groups]], columns)
    assert len(rows) == 3
