"""Survey designs against R's package survey."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from survey_data import (
    DOMAIN,
    EXPECTED,
    FORMULA,
    FULL_DESIGN,
    SURVEY,
    build_replicate_design,
    get_replicate_weights,
)

import logitstat as ls
from logitstat.covariance.survey_totals import read_survey_sample
from logitstat.frames.frame import read_frame

TOLERANCE = 1e-6
STRATA_FPC = {"strata": "stratum", "population_size": "row_total"}
FULL_FPC = {"strata": "stratum", "clusters": "psu", "population_size": "psu_total"}
LINEARIZED_DESIGNS = {
    "weights": {},
    "clusters": {"clusters": "unit"},
    "strata": {"strata": "stratum"},
    "strata_fpc": STRATA_FPC,
    "full": {"strata": "stratum", "clusters": "psu"},
    "full_fpc": FULL_FPC,
    "weights_domain": {},
    "strata_fpc_domain": STRATA_FPC,
    "full_fpc_domain": FULL_FPC,
    "center": {"strata": "stratum", "clusters": "merged_psu", "single_cluster": "center"},
    "certainty": {"strata": "stratum", "clusters": "merged_psu", "single_cluster": "certainty"},
}


def assert_matches_r(result, expected):
    assert_allclose(result.params, expected["params"], TOLERANCE)
    assert_allclose(result.cov_params(), expected["covariance"], TOLERANCE)
    assert_allclose(result.pvalues, expected["p_values"], TOLERANCE)
    assert result.t_test("x = 0").df == expected["df"]
    test = result.wald_test(np.eye(4)[1:3])
    assert_allclose([test.statistic, test.pvalue], expected["adjusted_wald"], TOLERANCE)
    assert test.df_denom == expected["df"] - 1


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
@pytest.mark.parametrize("is_partitioned", [False, True])
@pytest.mark.parametrize("name", LINEARIZED_DESIGNS)
def test_linearization_matches_svyglm(name, is_partitioned):
    data = SURVEY.assign(merged_psu=SURVEY["psu"].mask(SURVEY["stratum"].isin([3, 5]), 1))
    design = ls.SurveyDesign("w", **LINEARIZED_DESIGNS[name])
    subpopulation = DOMAIN if name.endswith("domain") else None
    if is_partitioned:
        data = pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=3)
    with pytest.importorskip("dask").config.set(scheduler="synchronous"):
        result = ls.Logit(FORMULA, data, survey=design, subpopulation=subpopulation).fit()
    assert_matches_r(result, EXPECTED["linearized"][name])


@pytest.mark.parametrize(
    ("name", "keywords"),
    [("weights", {}), ("clusters", {"clusters": "unit"}), ("weights_domain", {"subpopulation": DOMAIN})],
)
def test_sampling_weights_are_the_design_with_weights_alone(name, keywords):
    result = ls.Logit(FORMULA, SURVEY, sampling_weights="w", **keywords).fit()
    assert_matches_r(result, EXPECTED["linearized"][name])


@pytest.mark.parametrize(
    ("name", "model", "outcome"),
    [("probit", ls.Probit, "y"), ("poisson", ls.Poisson, "count"), ("linear", ls.OLS, "u")],
)
def test_other_families_match_svyglm(name, model, outcome):
    result = model(f"{outcome} ~ grp + x", SURVEY, survey=FULL_DESIGN).fit()
    assert_matches_r(result, EXPECTED["families"][name])


@pytest.mark.parametrize("method", EXPECTED["replicated"])
@pytest.mark.parametrize("subpopulation", [None, DOMAIN])
def test_replicate_methods_match_svyglm(method, subpopulation):
    columns = pd.DataFrame(get_replicate_weights(method)).add_prefix("replicate")
    design = build_replicate_design(method, replicate_weights=list(columns))
    result = ls.Logit(FORMULA, SURVEY.join(columns), survey=design, subpopulation=subpopulation).fit()
    assert_matches_r(result, EXPECTED["replicated"][method]["domain" if subpopulation else "all"])


@pytest.mark.parametrize("method", EXPECTED["replicated"])
def test_replicate_variance_of_a_total_matches_svytotal(method):
    sample = read_survey_sample(build_replicate_design(method), read_frame(SURVEY))
    variance = sample.estimate_total_covariance(SURVEY[["age"]].to_numpy().T - 50)
    assert_allclose(variance, EXPECTED["replicated"][method]["total_variance"], TOLERANCE)


def test_variance_of_a_domain_mean_matches_svymean():
    sample = read_survey_sample(ls.SurveyDesign("w", **FULL_FPC), read_frame(SURVEY))
    is_member, age = SURVEY.eval(DOMAIN).to_numpy(), SURVEY["age"].to_numpy()
    weights = sample.weights * is_member
    influence = is_member * (age - np.average(age, weights=weights)) / weights.sum()
    assert_allclose(sample.estimate_total_covariance(influence[None]), EXPECTED["mean_variance"], TOLERANCE)


def test_nhanes_matches_svyglm(real_data):
    data = pd.read_csv(real_data / "nhanes.csv")
    design = ls.SurveyDesign(weights="WTMEC2YR", strata="SDMVSTRA", clusters="SDMVPSU")
    formula, name = "HI_CHOL ~ C(race) + agecat + C(RIAGENDR)", "C(RIAGENDR)[T.2]"
    result = ls.Logit(formula, data, survey=design).fit()
    assert_allclose([result.params[name], result.bse[name]], [0.2127605, 0.0846126], TOLERANCE)
    assert "15 strata, 31 PSUs, 16 df" in str(result)

    condition = "race == 4 and agecat == '(59,Inf]'"
    result = ls.Logit("HI_CHOL ~ C(RIAGENDR)", data, survey=design, subpopulation=condition).fit()
    assert_allclose([result.params[name], result.bse[name]], [0.5362720, 0.6142470], TOLERANCE)

    replicates, scales = [], []
    for (stratum, psu), _ in data.groupby(["SDMVSTRA", "SDMVPSU"]):
        is_in_stratum = data["SDMVSTRA"] == stratum
        count = data["SDMVPSU"][is_in_stratum].nunique()
        multipliers = np.where(is_in_stratum, (data["SDMVPSU"] != psu) * count / (count - 1), 1)
        replicates.append(data["WTMEC2YR"] * multipliers)
        scales.append((count - 1) / count)
    design = ls.SurveyDesign(
        "WTMEC2YR", replicate_weights=replicates, replicate_method="jkn", replicate_scales=scales
    )
    assert_allclose(ls.Logit(formula, data, survey=design).fit().bse[name], 0.0846822, TOLERANCE)
