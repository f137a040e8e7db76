"""Public data sets, read in place, against R's values and NIST's certified values."""

import re

import numpy as np
import pandas as pd
import pytest

import logitstat as ls


def test_lending_club_fit_matches_r(real_data):
    data = pd.read_csv(real_data / "loanf.csv")
    result = ls.Logit("TF ~ FICO.Score + Loan.Amount", data.assign(TF=data["Interest.Rate"] <= 12)).fit()
    np.testing.assert_allclose(result.params, [-60.12504528, 0.08742321566, -1.740279675e-4], rtol=1e-8)
    np.testing.assert_allclose(result.bse, [2.420462939, 0.003528054372, 1.100429949e-5], rtol=1e-7)
    statistics = [result.null_deviance, result.deviance, result.aic, result.bic]
    np.testing.assert_allclose(statistics, [3358.464131, 1597.516331, 1603.516331, 1620.988469], rtol=1e-9)
    new = {"FICO.Score": [720] * 3 + [820] * 3, "Loan.Amount": [10_000, 20_000, 30_000] * 2}
    expected = [0.7463785890, 0.3405398577, 0.0830835952, 0.9999457423, 0.9996908678, 0.9982408301]
    np.testing.assert_allclose(result.predict(new), expected, rtol=1e-8)
    ratios = result.odds_ratios(per={"FICO.Score": 10, "Loan.Amount": 1000}).iloc[:, :3]
    np.testing.assert_allclose(
        ratios, [[2.397034, 2.236883, 2.568651], [0.840273, 0.822344, 0.858593]], atol=1e-6
    )
    evaluation = result.evaluate(threshold=0.67)
    assert sorted(evaluation.confusion.to_numpy().ravel()) == [77, 315, 677, 1431]
    assert (evaluation.auc, *evaluation.auc_ci(), evaluation.ks) == pytest.approx(
        (0.9368215, 0.9276688, 0.9459742, 0.7269589), abs=1e-7
    )
    with pytest.raises(ls.DataError, match=r"Debt\.To\.Income\.Ratio contains numbers stored as text"):
        ls.Logit(
            "Loan.Length ~ Debt.To.Income.Ratio", pd.read_csv(real_data / "loansData.csv"), event="36 months"
        )


def test_admissions_fit_matches_r(real_data):
    result = ls.Logit("admit ~ gre + gpa + C(rank)", pd.read_csv(real_data / "admissions.csv")).fit()
    expected = [-3.989979073, -0.675442928, -1.340203916, -1.551463677, 0.002264425786, 0.804037549]
    np.testing.assert_allclose(result.params, expected, rtol=1e-8)
    assert (result.deviance, result.aic) == pytest.approx((458.5174925, 470.5174925), rel=1e-9)
    assert result.conf_int(method="profile").loc["gpa"].tolist() == pytest.approx(
        [0.16030, 1.46414], abs=1e-4
    )


def test_titanic_fit_matches_r(real_data):
    result = ls.Logit("Survived ~ C(Pclass) + Sex + Age", pd.read_csv(real_data / "titanic.csv")).fit()
    statistics = (result.nobs, result.params["Sex[T.male]"], result.bse["Sex[T.male]"], result.deviance)
    assert statistics == pytest.approx((714, -2.522780920, 0.207390924, 647.2831255), rel=1e-7)
    assert "Dropped 177 rows" in str(result.summary())


def test_wine_likelihoods_match_r(real_data):
    data, formula = (
        pd.read_csv(real_data / "winequality-red.csv", sep=";"),
        "quality ~ alcohol + `volatile acidity` + sulphates",
    )
    ordinal = ls.OrderedLogit(formula, data).fit()
    assert (ordinal.llf, ordinal.params["alcohol"]) == pytest.approx((-1569.017651, 0.937425), abs=1e-6)
    assert ls.MNLogit(formula, data).fit().llf == pytest.approx(-1541.599333, abs=1e-6)


def test_bank_reports_aliasing_and_separation(real_data):
    with pytest.warns((ls.SeparationWarning, ls.CollinearityWarning)):
        result = ls.Logit("y ~ .", pd.read_csv(real_data / "bank-additional-full.csv", sep=";")).fit()
    assert (result.aliased, result.separated, result.params["default[T.yes]"]) == (
        ["loan[T.unknown]"],
        ["default[T.yes]"],
        -np.inf,
    )
    assert "0 events in 3 rows" in result.notes[1]
    assert result.deviance == pytest.approx(17077.83, abs=0.005)


def test_telco_fits_after_the_advised_conversion(real_data):
    data = pd.read_csv(real_data / "telco.csv")
    with pytest.raises(ls.DataError, match="customerID"):
        ls.Logit("Churn ~ .", data).fit()
    with pytest.raises(ls.DataError, match="TotalCharges") as error_info:
        ls.Logit("Churn ~ . - customerID", data).fit()
    exec(re.search(r"df\[.*'coerce'\)", str(error_info.value))[0], {"df": data, "pd": pd})
    with pytest.warns(ls.CollinearityWarning):
        result = ls.Logit("Churn ~ . - customerID", data).fit()
    assert (result.nobs, len(result.aliased), result.converged) == (7032, 7, True)


def test_lending_club_out_of_time_accuracy(real_data):
    train, test = (
        pd.read_csv(real_data / f"{year}loans.csv").drop(columns=["Unnamed: 0", "index"])
        for year in ("2019", "2020Q1")
    )
    model = ls.Logit("target ~ .", train, event="high_risk")
    with pytest.warns((ls.SeparationWarning, ls.CollinearityWarning)):
        result = model.fit()
        accuracy = result.evaluate(test).accuracy
    assert len(result.aliased) == 8
    assert result.separated == ["debt_settlement_flag[T.Y]", "acc_now_delinq", "delinq_amnt"]
    assert train.target[train.delinq_amnt > 0].tolist() == ["low_risk"]
    assert (result.deviance, accuracy) == (pytest.approx(14752.2, abs=0.05), pytest.approx(0.565, abs=0.002))
    assert model.fit_penalized(1 / 12180, l1_ratio=0).evaluate(test).accuracy == pytest.approx(
        0.76776, abs=5e-6
    )


# Within a digit of the best of statsmodels, R and a centered QR.
MIN_CORRECT_DIGITS = {"Filip": 7, "Longley": 12, "Norris": 11.8, "Pontius": 11.7, "NoInt1": 13, "NoInt2": 13}
MIN_CORRECT_DIGITS |= {f"Wampler{i + 1}": digits for i, digits in enumerate([8.9, 12.5, 8.5, 7, 4.9])}


@pytest.mark.parametrize("name", MIN_CORRECT_DIGITS)
def test_least_squares_matches_nist_certified_values(real_data, name):
    lines = (real_data / "nist" / f"{name}.dat").read_text().splitlines()
    certified = np.array([line.split()[1:3] for line in lines if re.match(r"\s*B\d+\s", line)], dtype=float)
    data = pd.DataFrame(np.loadtxt(lines[60:])).add_prefix("x")
    powers = " + ".join(f"I(x1 ** {k})" for k in range(1, len(certified)))
    result = ls.OLS("x0 ~ " + ("." if name == "Longley" else powers or "0 + x1"), data).fit()
    assert np.abs(result.params / certified[:, 0] - 1).max() <= 10.0 ** -MIN_CORRECT_DIGITS[name]
    np.testing.assert_allclose(
        result.bse, certified[:, 1], rtol=1e-6, atol=1e-8 * (not certified[:, 1].any())
    )
