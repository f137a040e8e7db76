"""`encode_woe`, `impute_median` and `clip_quantiles`, against exhaustive search and pandas."""

from itertools import combinations, groupby, pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import logitstat as ls
from logitstat.formula.optimal_binning import TRENDS, choose_prebins, find_optimal_bins

ALLOWED_DIRECTIONS = {  # of the event rate, after merging repeats
    "ascending": {(), (1,)},
    "descending": {(), (-1,)},
    "peak": {(), (1,), (-1,), (1, -1)},
    "valley": {(), (1,), (-1,), (-1, 1)},
    "auto": {(), (1,), (-1,), (1, -1), (-1, 1)},
}


def compute_partition_value(counts, starts, min_size, trend):
    """Return the information value of a partition, or -inf if it violates a constraint."""
    cells = np.array([counts[:, start:stop].sum(axis=1) for start, stop in pairwise([*starts, None])])
    if len(cells) > 1 and cells.sum(axis=1).min() < min_size:
        return -np.inf
    shares = (cells + 0.5 * (cells == 0).any(axis=1, keepdims=True)) / counts.sum(axis=1)
    woe = np.log(shares[:, 0] / shares[:, 1])
    directions = tuple(key for key, _ in groupby(np.sign(-np.diff(woe).round(11))))
    if trend is not None and directions not in ALLOWED_DIRECTIONS[trend]:
        return -np.inf
    return (shares[:, 0] - shares[:, 1]) @ woe


def search_partitions(counts, min_size, trend):
    boundaries = range(1, counts.shape[1])
    subsets = (subset for size in range(counts.shape[1]) for subset in combinations(boundaries, size))
    return max(compute_partition_value(counts, [0, *subset], min_size, trend) for subset in subsets)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)).filter(any), min_size=1, max_size=8),
    st.integers(0, 30),
    st.sampled_from(TRENDS),
)
def test_optimal_bins_equal_exhaustive_search(pairs, min_size, trend):
    counts = np.array([*pairs, (1, 1)], dtype=float).T
    starts = find_optimal_bins(counts, counts.sum(axis=1), min_size, trend)
    expected = search_partitions(counts, min_size, trend)
    assert compute_partition_value(counts, starts, min_size, trend) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("trend", TRENDS)
def test_formula_bins_equal_exhaustive_search(trend):
    generator = np.random.default_rng(1)
    x = generator.integers(0, 10, 400)
    data = pd.DataFrame({"x": x, "y": generator.random(400) < generator.uniform(0.2, 0.8, 10)[x]})
    result = ls.Logit(f"y ~ encode_woe(x, monotonic={trend!r}, min_bin_share=0.1)", data).fit()
    expected = search_partitions(pd.crosstab(data.y, data.x).to_numpy(), 40, trend)
    assert result.get_bin_table("x").iv.sum() == pytest.approx(expected)


def test_tied_values_leave_at_least_twenty_prebins():
    assert len(choose_prebins(np.array([9500.0, *np.ones(500)]), 0.05)) >= 20


def test_bin_table_matches_pandas(applicants):
    formula = "bad ~ encode_woe(dti, special_values=[-999], edges=[10, 20.5])"
    result = ls.Logit(formula, applicants).fit()
    codes = pd.cut(applicants.dti, [-np.inf, 10, 20.5, np.inf], right=False, labels=False)
    counts = pd.crosstab(codes.mask(applicants.dti == -999, 3).fillna(4), applicants.bad)
    shares, table = counts / counts.sum(), result.get_bin_table("dti")
    assert table.bin.tolist() == ["[-inf, 10)", "[10, 20.5)", "[20.5, inf)", "Special: -999", "Missing"]
    np.testing.assert_allclose(table.woe, np.log(shares[0] / shares[1]))
    np.testing.assert_allclose(table.iv, (shares[0] - shares[1]) * np.log(shares[0] / shares[1]))
    assert result.nobs == len(applicants)
    assert result.params.iloc[1] == pytest.approx(-1)  # the model of one variable is saturated
    assert any("optimistic" in note for note in result.notes)


@pytest.mark.parametrize(
    "term", ["dti, special_values=[-999]", "age", "region", "np.log(income)", "dti > 20"]
)
def test_training_rows_reproduce_the_learned_table(applicants, term):
    result = ls.Logit(f"bad ~ encode_woe({term})", applicants).fit()
    table = result.get_bin_table(result.params.index[1])
    recounted = result.get_bin_table(result.params.index[1], applicants)
    pd.testing.assert_frame_equal(recounted.drop(columns="training_woe"), table)


def test_bin_table_of_new_rows_without_the_outcome(applicants):
    result = ls.Logit("bad ~ encode_woe(region)", applicants).fit()
    table = result.get_bin_table("region", {"region": ["south", "mars", None, "south"]}).set_index("bin")
    assert table["count"][["south", "Missing", "Unseen"]].tolist() == [2, 1, 1]
    assert table.woe.isna().all()


@pytest.mark.parametrize("column", ["dti", "region"])
def test_weights_and_trials_equal_repeated_rows(applicants, column):
    data = applicants.assign(frequency=applicants.age % 3 + 1, dti=applicants.dti.round())
    formula, repeated = f"bad ~ encode_woe({column})", data.loc[data.index.repeat(data.frequency)]
    expected = ls.Logit(formula, repeated).fit().get_bin_table(column)
    weighted = ls.Logit(formula, data, freq_weights="frequency").fit()
    grouped = repeated.groupby(column, dropna=False).bad.agg(bad="sum", total="size").reset_index()
    pd.testing.assert_frame_equal(weighted.get_bin_table(column), expected)
    pd.testing.assert_frame_equal(
        ls.Logit(formula, grouped, trials="total").fit().get_bin_table(column), expected
    )
    sampled = ls.Logit(formula, data, sampling_weights=data.frequency / 1000).fit()
    np.testing.assert_allclose(sampled.get_bin_table(column).woe, expected.woe)


def test_pure_bin_adds_a_half_to_both_counts():
    data = {"x": [1] * 10 + [2] * 20, "y": [0] * 20 + [1] * 10}
    table = ls.screen_variables("y ~ x", data)
    woe = np.log([(10.5 / 20) / (0.5 / 10), (10 / 20) / (10 / 10)])
    assert table.iv["x"] == pytest.approx(woe @ [10.5 / 20 - 0.5 / 10, 10 / 20 - 1])


def test_float32_and_infinite_values_are_binned(applicants):
    data = applicants.assign(x=(applicants.age % 10 / 10).astype("float32"), z=applicants.dti.fillna(np.inf))
    result = ls.Logit("bad ~ encode_woe(x, edges=[0.7]) + encode_woe(z)", data).fit()
    assert result.get_bin_table("x")["count"].iloc[1] == (applicants.age % 10 >= 7).sum()
    assert result.get_bin_table("z", data)["count"].tolist() == result.get_bin_table("z")["count"].tolist()


def test_unseen_value_gets_zero_woe_or_nan(applicants):
    result = ls.Logit("bad ~ encode_woe(region) + encode_woe(age)", applicants).fit()
    new = {"region": ["mars", "south"], "age": [np.nan, 30]}
    with pytest.warns(ls.UnseenValueWarning, match=r"1 row .* encode_woe\(region\) \(1\)"):
        assert result.predict(new, which="linear")[0] == pytest.approx(result.params["Intercept"])
    assert result.predict(new, unseen="nan").isna().tolist() == [True, False]


def test_cross_validation_on_noise_is_at_chance():
    generator = np.random.default_rng(2)
    data = (
        pd.DataFrame(generator.normal(size=(1000, 15))).add_prefix("x").assign(y=generator.random(1000) < 0.3)
    )
    result = ls.fit_scorecard("y ~ .", data).result
    assert result.evaluate().auc > 0.65
    assert result.cross_validate(5).auc == pytest.approx(0.5, abs=0.05)


def test_dask_fits_given_edges_and_levels(applicants):
    formula = "bad ~ encode_woe(dti, edges=[0, 20]) + encode_woe(region)"
    partitioned = dd.from_pandas(applicants, 3)
    expected = ls.Logit(formula, applicants).fit().params
    pd.testing.assert_series_equal(ls.Logit(formula, partitioned).fit().params, expected)
    with pytest.raises(ls.DataError, match="edges="):
        ls.Logit("bad ~ encode_woe(dti)", partitioned).fit()


def test_quantile_transforms_keep_the_training_state(applicants):
    train, test = applicants[:2000], applicants[2000:]

    def prepare_columns(frame):
        bounds = train.income.quantile([0.05, 0.9])
        return frame.assign(dti=frame.dti.fillna(train.dti.median()), income=frame.income.clip(*bounds))

    result = ls.Logit("bad ~ impute_median(dti) + clip_quantiles(income, 0.05, 0.9)", train).fit()
    expected = ls.Logit("bad ~ dti + income", prepare_columns(train)).fit()
    np.testing.assert_allclose(result.predict(test), expected.predict(prepare_columns(test)))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("bad ~ encode_woe(age, monotonic='up')", "Unknown monotonic="),
        ("bad ~ encode_woe(age, min_bin_share=5)", "min_bin_share"),
        ("bad ~ encode_woe(age, edges=[40, 30])", "strictly increasing"),
        ("bad ~ encode_woe(region, edges=[1])", "groups="),
        ("bad ~ encode_woe(region, groups=[['north']])", "does not list 'east'"),
        ("bad ~ I(2 * encode_woe(age))", "whole factor"),
        ("bad ~ encode_woe(key)", "identifier.*categorical=True"),
        ("bad ~ clip_quantiles(age, 0.9, 0.1)", "less than upper"),
    ],
)
def test_invalid_calls_are_rejected(applicants, formula, message):
    with pytest.raises(ls.LogitstatError, match=message):
        ls.Logit(formula, applicants.assign(key="k" + applicants.index.astype(str)))


def test_binning_requires_a_binary_outcome(applicants):
    with pytest.raises(ls.DataError, match="binary outcome"):
        ls.OLS("income ~ encode_woe(age)", applicants)


def test_levels_that_contain_commas_are_separated_by_semicolons():
    data = pd.DataFrame(
        {"city": ["Paris, TX", "Rome, GA", "Oslo"] * 40, "y": [0, 0, 1] * 30 + [1, 1, 0] * 10}
    )
    table = ls.Logit("y ~ encode_woe(city, min_bin_share=0.1)", data).fit().get_bin_table("city")
    assert "Paris, TX; Rome, GA" in table["bin"].tolist()
