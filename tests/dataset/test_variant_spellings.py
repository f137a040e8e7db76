"""A variant spelling, or a rounded identifier, never changes a group or a comparison silently."""

import dask.dataframe as dd
import numpy as np
import pytest

import logitstat as ls

FORMULA = "complication ~ age"
MIXED_FORMULA = f"{FORMULA} + (1 | clinic)"
MESSAGE = "differ only in case, outer spaces or Unicode form"
STUDY = ls.datasets.load("study").assign(weight=1.0).sort_values("age", ignore_index=True)
IS_SECOND_HALF = STUDY.index >= len(STUDY) // 2


def respell_clinics(respell):
    """Change only the second half, so that two Dask partitions each have one spelling."""
    return STUDY.assign(clinic=STUDY["clinic"].mask(IS_SECOND_HALF, STUDY["clinic"].map(respell)))


def fit_survey(data, **design):
    return ls.Logit(FORMULA, data, survey=ls.SurveyDesign("weight", **design)).fit().bse


def evaluate_new_rows(data):
    return ls.Logit(FORMULA, STUDY, clusters="clinic").fit().evaluate(data).auc_ci()


PROCEDURES = {
    "clusters": lambda data: ls.Logit(FORMULA, data, clusters="clinic").fit().bse,
    "matched groups": lambda data: ls.ConditionalLogit(FORMULA, data, groups="clinic").fit().bse,
    "random effects": lambda data: ls.Logit(MIXED_FORMULA, data).fit().bse,
    "strata": lambda data: fit_survey(data, strata="clinic"),
    "sampling units": lambda data: fit_survey(data, clusters="clinic"),
    "folds": lambda data: ls.Logit(FORMULA, data).cross_validate(3, groups="clinic").auc,
    "imputation": lambda data: ls.impute_missing(data, clusters="clinic", imputation_count=2)[0]["bmi"],
    "evaluation of new rows": evaluate_new_rows,
    "evaluation of scores": lambda data: ls.evaluate(
        data["complication"], data["age"] / 100, clusters=data["clinic"]
    ).auc_ci(),
    "Dask clusters": lambda data: ls.Logit(FORMULA, dd.from_pandas(data, 2), clusters="clinic").fit().bse,
    "Dask strata": lambda data: fit_survey(dd.from_pandas(data, 2), strata="clinic"),
    "Dask sampling units": lambda data: fit_survey(dd.from_pandas(data, 2), clusters="clinic"),
}


@pytest.mark.parametrize("name", PROCEDURES)
@pytest.mark.parametrize("respell", [str.lower, "{} ".format])
def test_variant_spellings_raise(name, respell):
    with pytest.raises(ls.DataError, match=MESSAGE):
        PROCEDURES[name](respell_clinics(respell))


@pytest.mark.parametrize("name", PROCEDURES)
def test_categorical_identifiers_stay_distinct(name):
    actual = PROCEDURES[name](respell_clinics(str.lower).astype({"clinic": "category"}))
    np.testing.assert_allclose(actual, PROCEDURES[name](respell_clinics("other {}".format)), rtol=1e-7)


def test_prediction_distinguishes_a_misspelled_group_from_a_new_one():
    result = ls.Logit(MIXED_FORMULA, STUDY).fit()
    with pytest.raises(ls.DataError, match=MESSAGE):
        result.predict({"age": 60, "clinic": "C01 "})
    row = {"age": 60, "clinic": "C99"}
    np.testing.assert_allclose(result.predict(row), result.predict(row, random_effects="marginal"))


@pytest.mark.parametrize("name", PROCEDURES)
def test_rounded_identifiers_raise(name):
    data = STUDY.assign(clinic=(STUDY["clinic"].str[1:].astype(int) + 10**17).astype(float))
    with pytest.raises(ls.DataError, match="can round to the same number"):
        PROCEDURES[name](data)


def test_single_precision_identifiers_are_exact_up_to_their_limit():
    numbers = STUDY["clinic"].str[1:].astype(int)
    actual = PROCEDURES["clusters"](STUDY.assign(clinic=(2**24 - numbers).astype("float32")))
    np.testing.assert_allclose(actual, PROCEDURES["clusters"](STUDY))
    with pytest.raises(ls.DataError, match="float32 values above 16,777,216"):
        PROCEDURES["clusters"](STUDY.assign(clinic=(2**24 + numbers).astype("float32")))


@pytest.mark.parametrize("template", ["00{}", "{}.0"])
def test_numbers_in_two_text_formats_raise(template):
    numbers = STUDY["clinic"].str[1:].astype(int).astype(str)
    data = STUDY.assign(clinic=numbers.mask(IS_SECOND_HALF, numbers.map(template.format)))
    with pytest.raises(ls.DataError, match="the same number in different formats"):
        PROCEDURES["clusters"](data)


@pytest.mark.parametrize("convert", [lambda data: data, lambda data: dd.from_pandas(data, 2)])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("complication ~ I(clinic == 'C01')", {}),
        ("clinic.isin(['C01', 'C02']) ~ age", {}),
        (FORMULA, {"survey": ls.SurveyDesign("weight"), "subpopulation": "clinic != 'C01'"}),
    ],
)
def test_comparison_that_misses_a_spelling_raises(convert, formula, options):
    with pytest.raises(ls.DataError, match=r"'c0.', which differs from the expression's 'C0.'"):
        ls.Logit(formula, convert(respell_clinics(str.lower)), **options).fit()


@pytest.mark.parametrize("term", ["clinic.isin(['C01', 'c01'])", "I(clinic.str.upper() == 'C01')"])
def test_comparison_that_allows_for_each_spelling_equals_clean_data(term):
    actual = ls.Logit(f"complication ~ {term}", respell_clinics(str.lower)).fit().params
    np.testing.assert_allclose(actual, ls.Logit("complication ~ I(clinic == 'C01')", STUDY).fit().params)
