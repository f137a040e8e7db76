"""A seeded procedure gives one result, whichever dtype stores the labels."""

import numpy as np
import pandas as pd
import pytest

import logitstat as ls

FORMULA = "complication ~ age + sex"
STUDY = ls.datasets.load("study").sample(frac=1, random_state=0)
DATA = STUDY.assign(weight=1 + STUDY["age"] % 3, stratum=STUDY["clinic"].str[-1])
DESIGN = ls.SurveyDesign("weight", strata="stratum", clusters="clinic")
LABEL_COLUMNS = ["clinic", "stratum", "sex", "smoking"]


def impute_rows(data, **options):
    columns = ["age", "bmi", "weight", *LABEL_COLUMNS]
    completed = ls.impute_missing(data[columns], imputation_count=2, iteration_count=2, **options)[0]
    return pd.get_dummies(completed[["bmi", "smoking"]], dtype=float)


PROCEDURES = {
    "clustered folds": lambda data: ls.Logit(FORMULA, data, clusters="clinic").cross_validate(3).log_loss,
    "matched folds": lambda data: ls.ConditionalLogit(FORMULA, data, groups="clinic").cross_validate(3).auc,
    "cluster bootstrap": lambda data: ls.Logit(FORMULA, data, clusters="clinic").fit().validate_bootstrap(3),
    "survey bootstrap": lambda data: ls.Logit(FORMULA, data, survey=DESIGN).fit().validate_bootstrap(3),
    "imputation": lambda data: impute_rows(data, clusters="clinic", survey=DESIGN),
}


@pytest.mark.parametrize("name", PROCEDURES)
def test_result_is_independent_of_the_label_dtype(name):
    run_procedure = PROCEDURES[name]
    categories = DATA.astype(dict.fromkeys(LABEL_COLUMNS, "category"))
    integers = DATA.assign(clinic=DATA["clinic"].str[1:].astype(int), stratum=DATA["stratum"].astype(int))
    expected = run_procedure(DATA)
    for data in (categories, integers):
        np.testing.assert_allclose(run_procedure(data), expected, rtol=1e-9, atol=1e-12)
