"""Selection by p-value, against the same search written with statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import logitstat as ls

TERMS = ["x0", "x1", "x2", "x3", "x4", "x5", "g"]
FORMULA = f"y ~ {' + '.join(TERMS)}"


@pytest.fixture
def data():
    generator = np.random.default_rng(3)
    x = generator.normal(size=(600, 6)) + generator.normal(size=(600, 1))
    frame = (
        pd.DataFrame(x).add_prefix("x").assign(g=generator.choice(list("abc"), 600), site=np.arange(600) % 60)
    )
    log_odds = x @ [0.8, -0.5, 0.25, 0.1, 0, 0] + 0.7 * (frame.g == "b")
    return frame.assign(y=(generator.logistic(size=600) < log_odds).astype(int))


def compute_p_values(data, terms):
    result = smf.logit(f"y ~ {' + '.join(terms)}", data).fit(disp=0)
    return result.wald_test_terms(scalar=True).table.pvalue[terms].astype(float)


def test_backward_steps_match_statsmodels(data):
    terms, expected = list(TERMS), {}
    while (p_values := compute_p_values(data, terms)).max() > 0.01:
        expected[p_values.idxmax()] = p_values.max()
        terms.remove(p_values.idxmax())
    steps = ls.Logit(FORMULA, data).select("p_value", "backward", removal_alpha=0.01).steps[1:]
    assert steps.term.tolist() == list(expected)
    np.testing.assert_allclose(steps.p_value, list(expected.values()), rtol=1e-5)


def test_forward_steps_match_statsmodels(data):
    terms = []
    while True:
        p_values = pd.Series(
            {term: compute_p_values(data, [*terms, term])[term] for term in TERMS if term not in terms}
        )
        if p_values.min() >= 0.05:
            break
        terms.append(p_values.idxmin())
    assert ls.Logit(FORMULA, data).select("p_value", "forward").steps.term[1:].tolist() == terms


def test_selection_respects_signs_and_required_terms(data):
    result = ls.Logit(FORMULA, data).select("p_value", keep="x5", coefficient_signs={"x0": 1, "x1": 1})
    assert {"x0", "x5"} <= set(result.params.index) - {"x1"}
    assert result.steps.set_index("term").reason["x1"] == "sign"
    assert "x1" not in result.params
    assert 0.6 < result.cross_validate(3).auc < result.evaluate().auc


@pytest.mark.parametrize("options", [{"clusters": "site"}, {"sampling_weights": 1 + np.arange(600) % 5}])
def test_robust_errors_give_the_p_values(data, options):
    model = ls.Logit(FORMULA, data, **options)
    assert model.select("p_value").steps.p_value[1] == pytest.approx(model.fit().anova().p_value.max())


def test_selection_removes_aliased_terms_and_nonsignificant_interactions(data):
    result = ls.Logit("y ~ x0 + I(2 * x0) + x4 * g", data).select("p_value")
    assert result.steps[["term", "reason"]].iloc[1].tolist() == ["I(2 * x0)", "aliased"]
    assert result.model.formula == "y ~ x0 + g"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "p_value", "entry_alpha": 0.2}, "must not exceed removal_alpha"),
        ({"criterion": "p_value", "coefficient_signs": {"g": 1}}, "no single sign"),
        ({"criterion": "aic", "coefficient_signs": -1}, "require criterion='p_value'"),
    ],
)
def test_invalid_options_raise(data, options, message):
    with pytest.raises(ls.DataError, match=message):
        ls.Logit(FORMULA, data).select(**options)
