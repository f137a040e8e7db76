"""Imputation of public data sets, against published software."""

import numpy as np
import pandas as pd
import pytest

import logitstat as ls


def test_pbc_agrees_with_mice(real_data):
    pbc = pd.read_csv(real_data / "pbc.csv")
    data = pbc[["age", "chol", "copper", "albumin"]].assign(died=pbc.status == 2, log_bili=np.log(pbc.bili))
    result = ls.Logit("died ~ .", ls.impute_missing(data, imputation_count=100, iteration_count=5)).fit()
    assert result.nobs == 418
    # mice gives 1.09 (0.186). The Monte Carlo error of the difference is about 0.01.
    assert result.params["log_bili"] == pytest.approx(1.09, abs=0.025)
    assert result.bse["log_bili"] == pytest.approx(0.186, abs=0.006)


def test_nhanes_outcome_is_imputed_under_its_design(real_data):
    nhanes = pd.read_csv(real_data / "nhanes.csv")
    design = ls.SurveyDesign("WTMEC2YR", "SDMVSTRA", "SDMVPSU")
    imputations = ls.impute_missing(nhanes, iteration_count=1, survey=design)
    result = ls.Logit("HI_CHOL ~ C(race) + agecat + C(RIAGENDR)", imputations, survey=design).fit()
    # Only the outcome is incomplete, so svyglm's complete-case estimate, 0.2128 (0.0846), is valid too.
    assert result.nobs == len(nhanes)
    assert result.params["C(RIAGENDR)[T.2]"] == pytest.approx(0.2128, abs=0.03)
    assert result.t_test("C(RIAGENDR)[T.2] = 0").df < 16
