"""Subgroup effects and interaction measures, against R and against second derivations."""

import numpy as np
import pandas as pd
import pytest
from r_reference import TEST_DIRECTORY, assert_close, load_fixture

import logitstat as ls

EXPECTED = load_fixture("paper")
DATA = pd.read_csv(TEST_DIRECTORY / "cases" / "survey.csv").fillna(0)[
    ["y", "x", "age", "grp", "u", "w", "psu", "stratum"]
]
DATA["old"], DATA["high"] = (DATA.age > 50).astype(int), (DATA.x > 0.5).astype(int)
DATA["partial"] = DATA.grp.mask(np.arange(1, len(DATA) + 1) % 7 == 0)


def assert_slopes_match(frame, expected):
    assert_close(np.log(frame.estimate), expected["estimate"], 1e-6)
    assert_close(frame.std_error / frame.estimate, expected["std_error"], 1e-6)


@pytest.mark.parametrize(
    "formula", ["y ~ high + age", "y ~ high + age + grp", "y ~ high * grp + age", "y ~ high * age"]
)
def test_subgroup_effects_match_r(formula):
    result = ls.Logit(formula, DATA).fit()
    frame = result.estimate_subgroups("high", "grp", DATA).to_frame()[1:]
    assert_slopes_match(frame, EXPECTED["subgroups"])
    assert_close(frame.p_interaction, EXPECTED["subgroups"]["wald"], 1e-6)
    counts = DATA.groupby(["high", "grp"]).y.agg(["sum", "size"])
    assert_close(frame[["events", "total"]], counts.loc[1])
    assert_close(frame[["reference_events", "reference_total"]], counts.loc[0])


def test_profile_method_uses_likelihood_ratio_test():
    table = ls.Logit("y ~ high + age", DATA).fit().estimate_subgroups("high", DATA.grp, method="profile")
    assert_close(table.to_frame().p_interaction[1:], EXPECTED["subgroups"]["lr"], 1e-6)


def test_missing_subgroup_keeps_survey_design():
    design = ls.SurveyDesign(weights="w", strata="stratum", clusters="psu")
    table = ls.Logit("y ~ high + age", DATA, survey=design).fit().estimate_subgroups("high", "partial", DATA)
    assert_slopes_match(table.to_frame()[1:], EXPECTED["survey_subgroups"])
    assert "The analysis by partial excludes 57 rows in which it is missing." in table.notes


def test_pooled_subgroups_match_pooled_contrasts():
    data, formula = (
        DATA.assign(u=DATA.u.mask(DATA.index % 5 == 0))[["y", "high", "old", "u"]],
        "y ~ high * old + u",
    )
    result = ls.Logit(formula, ls.impute_missing(data, formula, 3, 2)).fit()
    frame = result.estimate_subgroups("high", "old").to_frame()
    assert_close(
        frame[["estimate", "ci_lower", "ci_upper"]][2:],
        result.contrast({"high": 1}, {"high": 0}, {"old": 1}).iloc[:, :3],
        1e-6,
    )
    assert_close(frame.p_interaction[1:], result.pvalues["high:old"], 1e-6)
    with pytest.raises(ls.DataError, match=r"must contain high \* grp"):
        result.estimate_subgroups("high", DATA.grp)


def test_subgroups_align_with_dropped_and_shuffled_rows():
    data = DATA.assign(age=DATA.age.mask(DATA.index % 9 == 0))
    actual = ls.Logit("y ~ high + age", data).fit().estimate_subgroups("high", "grp", data[::-1])
    expected = ls.Logit("y ~ high + age + grp", data).fit().estimate_subgroups("high", "grp")
    assert_close(actual.to_frame().estimate[1:], expected.to_frame().estimate[1:])


def test_standardized_subgroups_match_marginal_effects():
    table = (
        ls.Logit("y ~ high + age + old", DATA)
        .fit()
        .estimate_subgroups("high", "old", measure="risk_difference")
    )
    expected = ls.Logit("y ~ high * old + age", DATA).fit().marginal_effects("high", by="old")
    columns = ["estimate", "std_error", "ci_lower", "ci_upper"]
    assert_close(table.to_frame()[columns][1:], expected[columns])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("high", "grp"), "Pass data=df"), (("high", "high"), "cannot include"), (("high", "x"), "pd.qcut")],
)
def test_invalid_subgroup_is_named(arguments, message):
    with pytest.raises(ls.DataError, match=message):
        ls.Logit("y ~ high + x", DATA).fit().estimate_subgroups(*arguments)


@pytest.mark.parametrize(
    "formula", ["y ~ high * old + grp", "y ~ high + old + grp", "y ~ C(high):C(old) + grp"]
)
def test_interaction_measures_match_r(formula):
    frame = ls.Logit(formula, DATA).fit().estimate_interaction("high", "old")
    assert frame.index.tolist() == ["multiplicative", "reri", "ap", "synergy"]
    assert_close(frame.estimate, EXPECTED["interaction"]["estimate"], 1e-6)
    assert_close(frame.std_error, EXPECTED["interaction"]["std_error"], 1e-6)


def test_standardized_reri_matches_cell_risks():
    risks = DATA.groupby(["high", "old"]).y.mean()
    frame = ls.Probit("y ~ high * old", DATA).fit().estimate_interaction("high", "old")
    assert_close(frame.estimate["reri"], (risks[1, 1] - risks[1, 0] - risks[0, 1]) / risks[0, 0] + 1, 1e-6)
    poisson = ls.Poisson("y ~ high * old", DATA).fit().estimate_interaction("high", "old")
    assert_close(frame.std_error, poisson.std_error, 1e-5)


def test_interaction_requires_levels_of_a_factor():
    result = ls.Logit("y ~ high * grp", DATA).fit()
    with pytest.raises(ls.DataError, match="levels="):
        result.estimate_interaction("high", "grp")
    frame = result.estimate_interaction("high", "grp", levels={"grp": ("west", "east")})
    assert_close(frame.estimate["multiplicative"], np.exp(result.params["high:grp[T.west]"]))
