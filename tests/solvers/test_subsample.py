"""The weighted subsample of a large fit, and the rank decisions that are based on it."""

import numpy as np
import pandas as pd
import pytest

import logitstat as ls
from logitstat.linalg.block import Block
from logitstat.linalg.coded_factors import CodedFactors
from logitstat.solvers.maximum_likelihood import initialize_solution
from logitstat.sources.subsample import sample_rows

ROW_COUNT = 60_000


def test_sample_contains_rare_levels_and_skewed_extremes_with_unbiased_weights():
    rng = np.random.default_rng(0)
    dense = np.array([np.ones(ROW_COUNT), rng.lognormal(sigma=1.5, size=ROW_COUNT)])
    dense[1, 12_345] = 1e4
    codes = np.where(np.arange(ROW_COUNT) % 10_000 == 77, 0, rng.integers(1, 4, ROW_COUNT))
    block = Block((dense,), CodedFactors.from_parts([(codes, None, 4)]))
    sample = sample_rows(block, 2_000)
    weights = sample.weights * ROW_COUNT / len(sample)
    assert len(sample) < 2_300
    assert weights[sample.coded.codes[:, 0] == 0] == pytest.approx(np.ones(6))
    assert weights[sample.dense[0][1] == 1e4] == pytest.approx([1])
    assert weights.sum() == pytest.approx(ROW_COUNT, rel=0.01)


def test_sample_without_rare_rows_is_unweighted():
    block = Block((np.random.default_rng(0).normal(size=(3, ROW_COUNT)),))
    assert sample_rows(block, 2_000).weights is None


def test_column_norms_from_the_subsample_estimate_those_of_all_rows():
    rng = np.random.default_rng(0)
    x = rng.normal([0, 2000], [1, 5], (ROW_COUNT, 2))
    result = ls.Logit(rng.random(ROW_COUNT) < 0.5, x).fit()
    null, sample = initialize_solution(result._fitted.fit.solution.problem)
    assert sample.row_count < ROW_COUNT / 10
    assert null.basis.column_norms == pytest.approx(np.linalg.norm(x, axis=0), rel=0.05)


@pytest.mark.parametrize("exception_count", [0, 4])
def test_relation_of_the_subsample_is_verified_on_all_rows(exception_count):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(ROW_COUNT, 2)), columns=["a", "b"])
    data["y"], data["total"] = data.a + rng.logistic(size=ROW_COUNT) > 0, data.a + data.b
    rows = np.arange(exception_count) + 31_000
    data.loc[rows, "y"] = rows % 2 == 0
    data.loc[rows, "total"] += 0.5
    if exception_count:
        result = ls.Logit("y ~ a + b + total", data).fit()
        expected = ls.Logit("y ~ a + b + I(total - a - b)", data).fit()
    else:
        with pytest.warns(ls.CollinearityWarning, match="total is a linear combination of a"):
            result = ls.Logit("y ~ a + b + total", data).fit()
        expected = ls.Logit("y ~ a + b", data).fit()
    assert result.llf == pytest.approx(expected.llf, rel=1e-12)
    assert result.df_model == expected.df_model
