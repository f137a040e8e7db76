"""The simulated survey that `reference/survey.R` wrote, with R's results and replicate weights."""

import numpy as np
import pandas as pd
from r_reference import TEST_DIRECTORY, load_fixture

import logitstat as ls

SURVEY = pd.read_csv(TEST_DIRECTORY / "cases" / "survey.csv")
EXPECTED = load_fixture("survey")
DOMAIN = "age >= 45 and stratum != 2 and unit != 41"
FORMULA = "y ~ grp + x"
FULL_DESIGN = ls.SurveyDesign("w", "stratum", "psu")


def get_replicate_weights(method):
    multipliers = np.array(EXPECTED["replicated"][method]["multipliers"])
    return multipliers[pd.factorize(SURVEY["unit"])[0]] * SURVEY[["w"]].to_numpy()


def build_replicate_design(method, **changes):
    options = {
        "replicate_weights": get_replicate_weights(method),
        "fay_coefficient": 0.3 if method == "fay" else None,
        "replicate_scales": EXPECTED["replicated"][method]["scales"] if method == "jkn" else None,
    }
    return ls.SurveyDesign("w", replicate_method=method, **options | changes)
