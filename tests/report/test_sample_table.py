"""Table 1, against R."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from r_reference import TEST_DIRECTORY, assert_close, load_fixture
from scipy import stats

import logitstat as ls

EXPECTED = load_fixture("paper")
DATA = pd.read_csv(TEST_DIRECTORY / "cases" / "survey.csv").fillna(0)
DESIGN = ls.SurveyDesign(weights="w", strata="stratum", clusters="psu")
QUARTILES = ["q1", "median", "q3"]


def describe_rows(*arguments, **options):
    return ls.describe_sample(*arguments, **options).to_frame().set_index(["variable", "group"]).sort_index()


def test_summaries_and_standardized_differences_match_r():
    frame, expected = describe_rows(DATA, ["x", "grp"], "y", test=True), EXPECTED["sample"]
    assert_close(frame.loc[[("x", "1")], QUARTILES], [expected["quartiles"]])
    assert_close([frame.smd["x"].iloc[0], frame.smd["grp"].iloc[0]], expected["smd"])
    assert_close(frame.p_value["grp"], expected["pearson"])


@pytest.mark.parametrize(("statistic", "key"), [("median", "rank"), ("mean", "welch")])
def test_p_value_matches_the_statistic(statistic, key):
    assert_close(
        describe_rows(DATA, "age", "grp", test=True, statistic=statistic).p_value, EXPECTED["sample"][key]
    )


def test_simulated_fisher_test_approximates_the_exact_p_value():
    frame = describe_rows(DATA[:60].assign(band=DATA.age // 15), "band", "y", test=True)
    simulation_error = 0.5 / np.sqrt(20_000)  # the largest standard error of a proportion
    assert frame.p_value.iloc[0] == pytest.approx(EXPECTED["sample"]["fisher"], abs=3 * simulation_error)


def test_survey_summaries_match_r():
    frame, expected = (
        describe_rows(DATA, ["x", "grp"], "y", survey=DESIGN, test=True),
        EXPECTED["survey_sample"],
    )
    assert_close(
        frame.loc[[("x", "1")], [*QUARTILES, "mean", "sd"]], [expected["quartiles"] + expected["moments"]]
    )
    assert_close(frame.proportion["grp", "1"], expected["proportions"])
    assert_close(frame.p_value["grp"], expected["rao_scott"])


@pytest.mark.parametrize(("statistic", "key"), [("median", "rank_t"), ("mean", "mean_t")])
def test_survey_p_value_uses_the_t_statistic_of_r(statistic, key):
    expected = EXPECTED["survey_sample"]
    frame = describe_rows(
        DATA.assign(age=DATA.age + (DATA.index + 1) / 1000),
        "age",
        "y",
        survey=DESIGN,
        test=True,
        statistic=statistic,
    )
    assert_close(frame.p_value, 2 * stats.t.sf(abs(expected[key]), expected["df"]))


@settings(max_examples=25)
@given(st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), min_size=2, max_size=30))
def test_numeric_summary_matches_pandas(values):
    column = pd.Series([0.5, 1.5, *values])
    (row,) = ls.describe_sample({"x": column}).to_frame().itertuples()
    actual = [row.count, row.mean, row.sd, row.q1, row.median, row.q3]
    assert_close(actual, column.describe().drop(["min", "max"]), 1e-6)


def test_cells_show_bins_codes_and_missing_counts():
    data = pd.DataFrame(
        {"dose": [1, 2, 2, np.nan] * 2, "amount": pd.cut([250] * 4 + [500] * 4, [200, 400, np.inf])}
    )
    (grid,) = ls.describe_sample(data.assign(name=list("abcdefgh")), labels={"dose": {2: "Two"}}).grids
    assert [tuple(row) for row in grid.rows] == [
        ("dose, n (%)", ""),
        ("1", "2 (33.3)"),
        ("Two", "4 (66.7)"),
        ("Missing", "2"),
        ("amount, n (%)", ""),
        ("200 to 400", "4 (50.0)"),
        (">400", "4 (50.0)"),
    ]


def test_disjoint_levels_have_infinite_standardized_difference():
    assert np.isinf(describe_rows(DATA.assign(copy=DATA.y), "copy", "y").smd).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": True}, "requires by="),
        ({"by": "x"}, "groups"),
        ({"statistic": {"grp": "mean"}}, "contains labels"),
        ({"variables": "agee"}, "age"),
    ],
)
def test_invalid_argument_is_named(options, message):
    with pytest.raises(ls.DataError, match=message):
        ls.describe_sample(DATA, **options)


def test_numbers_stored_as_text_are_not_counted_as_levels():
    data = pd.DataFrame({"age": [*map(str, range(20, 70)), "."] * 20})
    with pytest.raises(ls.DataError, match=r"pd\.to_numeric"):
        ls.describe_sample(data, ["age"])
