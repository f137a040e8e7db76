"""The arguments `survey=` and `subpopulation=`: accepted forms, and errors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from survey_data import DOMAIN, FORMULA, FULL_DESIGN, SURVEY, build_replicate_design, get_replicate_weights

import logitstat as ls

REPLICATES = get_replicate_weights("brr")


def replace_value(name, value, index=6):
    """Row 6 is incomplete, so the fit drops it, but it stays in the design."""
    return SURVEY.assign(**{name: SURVEY[name].mask(SURVEY.index == index, value)})


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ("psu == 2 & age >= 50", "psu == 2 and age >= 50"),
        ("(grp == 'west') | ~(age < 50)", "grp == 'west' or age >= 50"),
        ("30 < age <= 60", "30 < age <= 60"),
        ("grp in ['east', 'west'] and stratum not in (1, 2)", "grp != 'north' and stratum > 2"),
        ("age.between(30, 60) & ~grp.isin(['east'])", "30 <= age <= 60 and grp != 'east'"),
        ("np.where((age > 40) & (psu < 3), 1, 0)", "age > 40 and psu < 3"),
        ("x > 0 or age > 50", "x > 0 or age > 50"),
        ("not x > 0", "x <= 0"),
        ("stratum == [1, 2, 3] and psu != [3, 4]", "stratum <= 3 and psu <= 2"),
        ("age > minimum_age", "age > 40"),
        ("is old", "age > 60"),
    ],
)
def test_subpopulation_expression_selects_the_rows_of_the_query(condition, query):
    data = SURVEY.assign(**{"is old": SURVEY["age"] > 60})
    actual, expected = (
        ls.Logit(
            "y ~ age", data, survey=FULL_DESIGN, subpopulation=value, variables={"minimum_age": 40}
        ).fit()
        for value in (condition, SURVEY.eval(query).to_numpy())
    )
    assert actual.nobs == len(SURVEY.query(query))
    assert_allclose(actual.bse, expected.bse)


def test_summary_counts_missing_values_only_within_the_subpopulation():
    text = str(ls.Logit(FORMULA, SURVEY, survey=FULL_DESIGN, subpopulation="age >= 60").fit())
    members = SURVEY.query("age >= 60")
    assert f"Subpopulation: age >= 60, which excludes {len(SURVEY) - len(members)} rows" in text
    assert f"Dropped {members['x'].isna().sum()} rows with missing values: x" in text
    assert "count of 0" not in text
    ls.Logit(FORMULA, SURVEY, survey=FULL_DESIGN, subpopulation="x > 0 and x.notna()", missing="raise").fit()


@pytest.mark.parametrize("condition", ["psu = 1", "age > @minimum_age", "psu == 1 && age > 40"])
def test_condition_syntax_error_shows_a_valid_condition(condition):
    with pytest.raises(ls.FormulaError, match="age >= 60 and sex == 'F'"):
        ls.Logit(FORMULA, SURVEY, survey=FULL_DESIGN, subpopulation=condition)


@pytest.mark.parametrize(
    ("keywords", "cluster_advice"),
    [
        ({"survey": FULL_DESIGN}, None),
        ({"survey": build_replicate_design("brr")}, None),
        ({"survey": ls.SurveyDesign("w", "stratum")}, "pass clusters= to the SurveyDesign"),
        ({"sampling_weights": "w", "clusters": "unit"}, None),
        ({"sampling_weights": "w"}, "pass clusters= to the model"),
    ],
)
@pytest.mark.parametrize(
    ("random_term", "options", "advice"),
    [
        (" + (1 | unit)", {}, "Remove the random terms"),
        ("", {"method": "gee"}, "Remove method='gee'"),
        ("", {"cov_type": "CR3"}, "Omit cov_type="),
        ("", {"cov_type": "HC1"}, "Omit cov_type="),
    ],
)
def test_unsupported_method_advises_the_design_based_fit(
    keywords, cluster_advice, random_term, options, advice
):
    with pytest.raises(ls.DataError, match=f"{next(iter(keywords))}=.*{advice}") as error:
        ls.Logit(FORMULA + random_term, SURVEY, **keywords).fit(**options)
    assert cluster_advice in str(error.value) if cluster_advice else "clusters=" not in str(error.value)
    assert "design-based" in str(ls.Logit(FORMULA, SURVEY, **keywords).fit())


def test_design_columns_are_not_implicit_predictors():
    data = SURVEY[["y", "x", "w", "stratum", "psu"]].assign(member=SURVEY["age"] > 40)
    original, keywords = data.copy(), {"survey": FULL_DESIGN, "subpopulation": "member"}
    assert ls.Logit("y ~ .", data, **keywords).exog_names == ["Intercept", "x"]
    assert ls.Logit(data["y"], data.drop(columns="y"), **keywords).exog_names == ["x"]
    pd.testing.assert_frame_equal(data, original)


def test_design_accepts_values_and_polars():
    expected = ls.Logit(FORMULA, SURVEY, survey=FULL_DESIGN, subpopulation=DOMAIN).fit().bse
    shuffled = SURVEY.sample(frac=1, random_state=0)
    design = ls.SurveyDesign(shuffled["w"], SURVEY["stratum"].tolist(), shuffled["psu"])
    assert_allclose(
        ls.Logit(FORMULA, SURVEY, survey=design, subpopulation=shuffled.eval(DOMAIN)).fit().bse, expected
    )
    table = pytest.importorskip("polars").from_pandas(SURVEY)
    assert_allclose(ls.Logit(FORMULA, table, survey=FULL_DESIGN, subpopulation=DOMAIN).fit().bse, expected)


@pytest.mark.parametrize(
    "design", [FULL_DESIGN, ls.SurveyDesign("w", "stratum"), build_replicate_design("fay")]
)
def test_refits_keep_the_design(design):
    keywords = {"survey": design, "subpopulation": DOMAIN}
    result = ls.Logit("y ~ grp + age", SURVEY, **keywords).fit()
    crude = ls.Logit("y ~ grp", SURVEY, **keywords).fit()
    assert f"{crude.odds_ratios()['ci_upper'].iloc[-1]:.3g}" in str(result.odds_ratio_table(crude=True))
    assert result.test_nonlinearity("age").df_denom < result.t_test("age = 0").df
    assert 0 < result.cross_validate(3).auc < 1


@pytest.mark.parametrize(
    ("data", "keywords", "message"),
    [
        (replace_value("w", np.nan), {}, r"w is missing in 1 row \(index 6\)"),
        (replace_value("w", -1), {}, "w has -1"),
        (replace_value("stratum", np.nan), {}, "stratum is missing"),
        (replace_value("psu", np.nan), {}, "psu is missing"),
        (replace_value("psu_total", np.nan), {}, "psu_total is missing"),
        (replace_value("psu_total", -3), {}, "psu_total has -3"),
        (replace_value("psu_total", 90), {}, "psu_total varies in stratum 1 of stratum"),
        (SURVEY.assign(psu_total=3), {}, "psu_total is 3 in stratum 2 of stratum, which has 4 sampled PSUs"),
        (SURVEY.query("unit != 32"), {}, "only one PSU in stratum 3 of stratum"),
        (SURVEY.rename(columns={"psu": "PSU"}), {}, "clusters='psu'.*PSU"),
        (SURVEY, {"sampling_weights": "w"}, "sampling_weights= belongs in"),
        (SURVEY, {"clusters": "unit"}, "clusters= belongs in"),
        (SURVEY, {"survey": ls.SurveyDesign("w", clusters=["psu", "pair"])}, "give the first stage"),
        (SURVEY, {"survey": "w"}, "must be a SurveyDesign"),
        (SURVEY, {"subpopulation": "age"}, "age must be true or false"),
        (SURVEY, {"subpopulation": "age > 200"}, r"subpopulation \(age > 200\) has no row"),
        (SURVEY, {"subpopulation": "grp != 'West'"}, "Did you mean 'west'"),
        (SURVEY, {"subpopulation": "grp in ['east', 'wset']"}, "Did you mean 'west'"),
        (SURVEY, {"subpopulation": "grp != 1"}, "Unknown value of grp"),
        (SURVEY, {"subpopulation": "stratum != '1'"}, "Remove the quotes"),
        (SURVEY, {"subpopulation": "unit == 41"}, "at least two clusters"),
        (SURVEY, {"subpopulation": [True, False]}, "subpopulation has 2 values"),
    ],
)
def test_invalid_design_names_the_column(data, keywords, message):
    keywords = {"survey": ls.SurveyDesign("w", "stratum", "psu", "psu_total")} | keywords
    with pytest.raises(ls.DataError, match=message):
        ls.Logit(FORMULA, data, **keywords).fit()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"replicate_weights": [REPLICATES[:, 0], REPLICATES[1:, 1]]},
            r"replicate_weights\[1\] has 399 values",
        ),
        ({"replicate_weights": ["row_total", "x"]}, "x is missing"),
        ({"replicate_weights": -REPLICATES}, r"replicate_weights\[0\] has -"),
        ({"replicate_weights": REPLICATES / SURVEY[["w"]].to_numpy()}, "must be complete weights"),
        ({"replicate_weights": ["w", "row_total"]}, "includes the full-sample weight w"),
        ({"replicate_weights": "w"}, "at least 2 columns"),
        ({"replicate_method": None}, "must be given together"),
        ({"replicate_method": "BRR"}, "Did you mean 'brr'"),
        ({"replicate_method": "fay"}, "fay_coefficient="),
        ({"replicate_method": "fay", "fay_coefficient": 1}, "from 0 to below 1"),
        ({"fay_coefficient": 0.5}, "replicate_method='fay'"),
        ({"replicate_method": "jkn"}, "replicate_scales="),
        ({"replicate_method": "jkn", "replicate_scales": [1, 1]}, "each of the 12 replicates"),
        ({"strata": "stratum"}, "strata= does not apply"),
        ({"degrees_of_freedom": 0}, "must be a positive"),
    ],
)
def test_invalid_replicate_design_is_rejected(changes, message):
    options = {"replicate_weights": REPLICATES, "replicate_method": "brr"} | changes
    with pytest.raises(ls.DataError, match=message):
        ls.Logit(FORMULA, SURVEY, survey=ls.SurveyDesign("w", **options)).fit()


@pytest.mark.parametrize("query", ["unit == 41", "unit == 41 or (unit == 42 and y == 0)"])
def test_coefficient_without_a_finite_estimate_in_a_replicate_is_an_error(query):
    data = SURVEY.assign(flag=1.0 * SURVEY.eval(query))
    with pytest.raises(ls.DataError, match=r"replicate_weights\[\d+\], flag has no finite estimate"):
        ls.Logit("y ~ x + flag", data, survey=build_replicate_design("jkn")).fit()


def test_matched_group_must_lie_within_one_psu():
    data = SURVEY.assign(w=1.0, group=SURVEY.index // 7)
    with pytest.raises(ls.DataError, match="must be constant within a matched group"):
        ls.ConditionalLogit("y ~ x", data, groups="group", survey=FULL_DESIGN)


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"survey": build_replicate_design("brr")}, "requires the rows in memory"),
        ({"survey": ls.SurveyDesign("w", SURVEY["stratum"])}, "strata must name a column"),
        ({"survey": FULL_DESIGN, "subpopulation": "age > age.mean()"}, "depends on the other rows"),
        ({"survey": FULL_DESIGN, "subpopulation": "grp != 'West'"}, "Did you mean 'west'"),
        ({"survey": FULL_DESIGN, "subpopulation": "psu != '1'"}, "Remove the quotes"),
        ({"survey": ls.SurveyDesign("w", "x")}, "x is missing"),
    ],
)
def test_invalid_design_for_a_dask_frame_is_rejected(keywords, message):
    data = pytest.importorskip("dask.dataframe").from_pandas(SURVEY, npartitions=3)
    with (
        pytest.importorskip("dask").config.set(scheduler="synchronous"),
        pytest.raises(ls.DataError, match=message),
    ):
        ls.Logit(FORMULA, data, **keywords).fit()


def test_replicates_reject_a_subpopulation_within_one_psu():
    with pytest.raises(ls.DataError, match="within one PSU"):
        ls.Logit("y ~ x", SURVEY, survey=build_replicate_design("fay"), subpopulation="unit == 41").fit()
