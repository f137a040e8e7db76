"""The sentences of `interpret`."""

import re
from pathlib import Path

import numpy as np
import pytest
from r_reference import DATA

import logitstat as ls

VERSION_1_FILES = sorted((Path(__file__).parents[1] / "saved" / "version1").glob("*.json"))


def interpret_logit(terms, data=DATA, **options):
    return ls.Logit(f"y ~ {terms}", data).fit().interpret(**options)


def test_odds_ratios_follow_journal_conventions():
    result = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
    table = result.odds_ratios(per={"FICO": 10, "Amount": 1000})
    first, second = result.interpret(per={"FICO": 10}).split("\n")
    ratio, lower, upper, _ = table.loc["FICO"]
    assert first.startswith(
        f"Each 10-unit increase in FICO is associated with {ratio:.2f} times the odds of TF = True "
        f"(95% CI {lower:.2f} to {upper:.2f}; p < 0.001), adjusted for Amount."
    )
    ratio, lower, upper, _ = table.loc["Amount"]
    assert second.startswith(
        f"Each 1,000-unit increase in Amount is associated with {1 - ratio:.0%} lower odds of TF = True "
        f"(OR {ratio:.2f}; 95% CI {lower:.2f} to {upper:.2f}; p < 0.001), adjusted for FICO."
    )
    assert not re.search("likely|risk|cause", first + second)


def test_average_effect_equals_marginal_effects():
    result = ls.Logit("y ~ x + grp", DATA).fit()
    row = result.marginal_effects("grp").iloc[0]
    assert (
        f"The average marginal effect on the probability of y = 1 is "
        f"{100 * row.estimate:+.1f} percentage points "
        f"(95% CI {100 * row.ci_lower:.1f} to {100 * row.ci_upper:.1f}; p = {row.p_value:.2f})."
    ) in result.interpret()


def test_probit_reports_the_average_slope():
    result = ls.Probit("y ~ x", DATA).fit()
    assert result.interpret().startswith(
        f"Each 1-unit increase in x is associated with a difference of "
        f"{100 * result.marginal_effects().estimate[0]:+.1f} percentage points in the probability of y = 1 "
        "(average marginal effect; 95% CI"
    )


@pytest.mark.parametrize("per", [None, "sd"])
def test_logarithm_is_described_per_doubling(per):
    result = ls.Logit("y ~ np.log(amt)", DATA).fit()
    expected = f"Each doubling of amt is associated with {2 ** result.params.iloc[1]:.2f} times"
    assert result.interpret(per).startswith(expected)


@pytest.mark.parametrize(("function", "base"), [("np.log", np.e), ("np.log10", 10)])
def test_logged_outcome_is_described_by_its_geometric_mean(function, base):
    result = ls.OLS(f"{function}(amt) ~ x", DATA).fit()
    percent = 100 * (base ** result.params["x"] - 1)
    direction = "higher" if percent > 0 else "lower"
    assert f"{abs(percent):#.2g}% {direction} geometric mean of amt" in result.interpret()


def test_term_of_two_variables_takes_its_own_step():
    result = ls.Logit("y ~ I(amt / fico)", DATA).fit()
    expected = (
        f"20-unit increase in I(amt / fico) is associated with {np.exp(20 * result.params.iloc[1]):.2f}"
    )
    assert expected in result.interpret({"I(amt / fico)": 20})
    with pytest.raises(ls.DataError, match=r"I\(amt / fico\)"):
        result.interpret({"amt": 1000})


@pytest.mark.parametrize("terms", ["x * grp", "x + I(x**2)", "poly(x, 2)", "bs(x, df=4)", "x * z * grp"])
def test_interactions_and_nonlinear_terms_have_no_unconditional_ratio(terms):
    text = interpret_logit(terms)
    assert "no single odds ratio" in text.split("\n")[0]
    assert "Each 1-unit increase in x" not in text


def test_interaction_has_its_wald_p_value():
    result = ls.Logit("y ~ x * age", DATA).fit()
    assert f"includes the x × age interaction (p = {result.pvalues['x:age']:.2f}" in result.interpret()


def test_product_is_not_described_as_nonlinear():
    assert "nonlinear" not in interpret_logit("x + z + I(x * z)")


@pytest.mark.parametrize(
    ("terms", "expected_prefix"),
    [
        ("I(age > 50)", "Compared with age <= 50, age > 50 is associated with"),
        ("I(grp == 'west')", "Compared with grp = east or north, grp = west is associated with"),
    ],
)
def test_levels_are_described_by_their_conditions(terms, expected_prefix):
    (paragraph,) = interpret_logit(terms).split("\n")
    assert paragraph.startswith(expected_prefix)


def test_separated_aliased_and_penalized_estimates_are_explained(load_case):
    with pytest.warns(ls.SeparationWarning):
        assert "for y = 1 tends to infinity" in interpret_logit("x + grp", load_case("all_events_level"))
    with pytest.warns(ls.CollinearityWarning):
        assert "duplicate is aliased" in interpret_logit("x + duplicate", DATA.assign(duplicate=DATA.x))
    text = ls.Logit("y ~ x + amt", DATA).fit_penalized(0.1).interpret()
    assert text.split("\n")[1].endswith("the penalty sets the estimate to 0.")
    assert " CI " not in text


@pytest.mark.parametrize(
    ("model", "phrase"),
    [
        (ls.MNLogit("os ~ x", DATA), "odds of os = low versus high"),
        (ls.OrderedLogit("o ~ x", DATA), "times the odds of being in a higher category of o"),
        (ls.ConditionalLogit("y ~ x", DATA, groups="set"), "within matched groups"),
        (ls.OLS("u ~ x", DATA), "in the mean of u"),
        (ls.Binomial("y ~ x", DATA, link="cloglog"), "times the hazard of y = 1"),
        (ls.Binomial("y ~ z", DATA, link="identity"), "percentage points in the risk of y = 1"),
        (ls.Poisson("y ~ x", DATA), "times the risk of y = 1"),
        (ls.Poisson("k ~ x", DATA), "rate of k"),
        (ls.Logit("y ~ 1", DATA), "no predictors"),
    ],
)
def test_effect_scale_sets_the_wording(model, phrase):
    assert phrase in model.fit().interpret()


def test_every_sentence_names_the_event_and_every_effect_has_an_interval():
    for sentence in re.split(r"\n|(?<=\.) (?=The)", interpret_logit("x * grp + np.log(amt) + poly(z, 2)")):
        assert "y = 1" in sentence
        assert "no single" in sentence or re.search(r"95% CI \S+ to \S+; p [=<>]", sentence)


def test_inference_notes_follow_the_sentences():
    result = ls.Logit("y ~ x", DATA.assign(site=DATA.index % 8), clusters="site").fit()
    assert "8 clusters" in result.interpret().split("\n")[-1]


def test_input_of_an_expression_over_all_rows_is_never_assigned():
    result = ls.Logit("y ~ I(x - x.mean()) * grp", DATA).fit()
    assert "Where I(x - x.mean()) = " in result.interpret()
    with pytest.raises(ls.DataError, match=r"center\(x\)"):
        result.contrast({"grp": "west"}, {"grp": "east"}, at={"x": 1})


@pytest.mark.parametrize("terms", ["center(x)", "standardize(x)", "I(3 - x / 10)"])
def test_rescaled_column_is_described_in_its_source_units(terms):
    assert interpret_logit(terms) == interpret_logit("x")


@pytest.mark.parametrize("path", VERSION_1_FILES, ids=lambda path: path.stem)
def test_version_1_file_gives_sentences(path):
    assert "is associated with" in ls.load(path).interpret()
