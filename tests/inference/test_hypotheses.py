"""Parsing of hypotheses, and tests on fits with aliased or infinite coefficients."""

import numpy as np
import pytest
from r_reference import DATA, assert_close

import logitstat as ls


def test_hypotheses_accept_names_as_typed_in_the_formula():
    data = DATA.rename(columns={"amt": "Loan Amount", "z": "2"})
    result = ls.Logit("y ~ x + I(x**2) + `Loan Amount` + `2`", data).fit()
    for text, name in [("I(x**2)", "I(x ** 2)"), ("`Loan Amount`", "Loan Amount"), ("`2`", "2")]:
        assert_close(result.t_test(f"{text} = 0").statistic, result.tvalues[name])
    assert_close(result.t_test("x = 2").statistic, (result.params["x"] - 2) / result.bse["x"])


def test_t_test_addresses_class_coefficients_and_cut_points():
    result = ls.MNLogit("os ~ x", DATA).fit()
    assert_close(result.t_test("mid:x = 0").statistic, result.tvalues.loc["x", "mid"])
    result = ls.OrderedLogit("o ~ x", DATA).fit()
    assert_close(result.t_test(np.eye(4)).statistic, result.tvalues)


def test_wald_test_ignores_redundant_hypotheses_and_rejects_contradictory_ones():
    result = ls.Logit("y ~ x + z", DATA).fit()
    test = result.wald_test("x = 0, z = 0, x = z")
    assert_close([test.statistic, test.df], [result.wald_test("x = 0, z = 0").statistic, 2])
    with pytest.raises(ls.DataError, match="contradict"):
        result.wald_test("x = 0, x = 1")
    with pytest.raises(ls.FormulaError, match="Intercept, x, z"):
        result.wald_test("age = 0")


@pytest.mark.parametrize("test", ["lr", "wald"])
def test_aliased_term_has_zero_degrees_of_freedom(test):
    with pytest.warns(ls.CollinearityWarning):
        result = ls.Logit("y ~ x + z + duplicate", DATA.assign(duplicate=2 * DATA.x)).fit()
    table = result.anova(test=test)
    assert table.df.tolist() == [0, 1, 0]
    assert list(table.attrs["absent"]) == ["x", "duplicate"]
    assert_close(table.loc["z"], ls.Logit("y ~ x + z", DATA).fit().anova(test=test).loc["z"])


def test_separated_term_has_a_likelihood_ratio_but_no_wald_test(load_case):
    data = load_case("all_events_level")
    with pytest.warns(ls.SeparationWarning):
        result = ls.Logit("y ~ x + grp", data).fit()
    assert_close(result.anova().statistic["grp"], ls.Logit("y ~ x", data).fit().deviance - result.deviance)
    assert "infinite" in result.anova(test="wald").attrs["absent"]["grp"]


def test_wald_test_is_undefined_with_too_few_clusters():
    result = ls.Logit("y ~ x + z + grp", DATA).fit(cov_type="cluster", cov_kwds={"groups": DATA.cl % 3})
    assert repr(result.wald_test(np.eye(5)[1:])) == "No test: there are too few clusters for it."
    assert "no test against the null model" in str(result.summary())
