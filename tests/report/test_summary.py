"""The summary, the frames of ratios, and the model comparison table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from r_reference import DATA
from statsmodels.iolib.summary2 import summary_col

import logitstat as ls


@pytest.mark.parametrize(
    "basis",
    [
        "cr(x, df=3, constraints='center')",
        "ns(x, df=3)",
        "rcs(x, 4)",
        "poly(x, 2)",
        "C(w, Poly)",
        "x + I(x**2)",
        "x + I(x * x)",
    ],
)
def test_basis_columns_have_no_odds_ratio(basis, tmp_path):
    fitted_result = ls.Logit(f"y ~ {basis} + z", DATA).fit()
    fitted_result.save(tmp_path / "model.json")
    for result in (fitted_result, ls.load(tmp_path / "model.json")):
        ratios, summary = result.odds_ratios(), result.summary()
        assert ratios.dropna(how="all").index.tolist() == ["z"]
        assert [name for name, *_, ratio, interval in summary.grids[0].rows if ratio or interval] == ["z"]
        assert "contrast()" in ratios.attrs["notes"][0]
        assert ratios.attrs["notes"][0] in summary.notes


def test_single_power_keeps_its_odds_ratio():
    assert ls.Logit("y ~ I(x**2) + z", DATA).fit().odds_ratios().notna().all(axis=None)


@pytest.mark.parametrize(
    ("fit_model", "phrase"),
    [
        (lambda: ls.Logit("y ~ x", DATA.assign(site=DATA.index % 8), clusters="site").fit(), "8 clusters"),
        (lambda: ls.Logit("y ~ x + z", DATA).select("aic"), "selected on the same data"),
    ],
)
def test_inference_notes_accompany_every_table(fit_model, phrase):
    result = fit_model()
    for table in (result.summary(), result.odds_ratio_table(), ls.compare(result, result)):
        assert phrase in " ".join(table.notes)
    assert phrase in " ".join(result.odds_ratios().attrs["notes"])


@pytest.mark.parametrize(
    ("model", "measure"),
    [
        (ls.Logit("y ~ x", DATA), "odds_ratio"),
        (ls.Binomial("y ~ x", DATA, link="cloglog"), "hazard_ratio"),
        (ls.Poisson("y ~ x", DATA), "risk_ratio"),
        (ls.Poisson("k ~ x", DATA), "rate_ratio"),
    ],
)
def test_link_names_the_ratio(model, measure):
    result = model.fit()
    assert result.compute_ratios(per={"x": 2}).loc["x", measure] == pytest.approx(
        np.exp(2 * result.params["x"])
    )
    assert result.summary().grids[0].header[-2] == measure.replace("_", " ").capitalize()
    if measure != "odds_ratio":
        with pytest.raises(ls.DataError, match="compute_ratios"):
            result.odds_ratios()


@pytest.mark.parametrize("link", ["probit", "identity"])
def test_link_without_ratio_shows_coefficient_intervals(link):
    result = ls.Binomial("y ~ grp", DATA, link=link).fit()
    grid = result.summary().grids[0]
    assert grid.header[-2:] == ("p", "95% CI")
    assert_allclose([[*map(float, row[-1].split(" to "))] for row in grid.rows], result.conf_int(), rtol=1e-3)
    with pytest.raises(ls.DataError, match="not logarithms of ratios"):
        result.compute_ratios()


def test_heading_gives_unweighted_and_weighted_percentages():
    heading = ls.Logit("y ~ x", DATA, sampling_weights="sw").fit().summary().above[0]
    assert heading.endswith(f"({DATA.y.mean():.1%}; weighted {np.average(DATA.y, weights=DATA.sw):.1%})")


def test_compare_aligns_terms_and_detects_different_rows():
    small, large = ls.Logit("y ~ x", DATA).fit(), ls.Logit("y ~ x + z", DATA).fit()
    table = ls.compare(small, large)
    assert_allclose(table.to_frame().loc[["z", "AIC"]], [[np.nan, large.params["z"]], [small.aic, large.aic]])
    assert "different rows" not in str(table)
    for model in (ls.Logit("y ~ x", DATA[1:]), ls.Logit("yq ~ x", DATA)):
        assert "different rows" in str(ls.compare(small, model.fit()))


def test_compare_labels_firth_likelihood_as_penalized():
    model = ls.Logit("y ~ x", DATA)
    plain, firth = model.fit(), model.fit("firth")
    values = ls.compare(plain, firth).to_frame().loc[["Log-likelihood", "Penalized log-likelihood"]]
    assert_allclose(values, [[plain.llf, np.nan], [np.nan, firth.llf]])


def test_compare_notes_incomparable_likelihoods_only():
    logit, probit, poisson = (model("y ~ x", DATA).fit() for model in (ls.Logit, ls.Probit, ls.Poisson))
    assert "different scales" in " ".join(ls.compare(logit, probit).notes)
    assert "cannot be compared" not in " ".join(ls.compare(logit, probit).notes)
    assert "cannot be compared" in " ".join(ls.compare(logit, poisson).notes)


def test_statsmodels_summary_col_accepts_results():
    results = [
        ls.Logit("y ~ x", DATA).fit(),
        ls.OLS("u ~ x + z", DATA).fit(),
        ls.OrderedLogit("o ~ x", DATA).fit(),
    ]
    text = str(summary_col(results, stars=True, info_dict={"N": lambda result: str(result.nobs)}))
    for result in results:
        assert f"{result.params['x']:.4f}***" in text
        assert f"({result.bse['x']:.4f})" in text
