"""Estimate the coverage of 95% confidence intervals under a stratified cluster design.

    python benchmarks/survey_coverage.py [replicate_count]

One finite population is simulated, and each true value is computed from all of its rows. Samples draw PSUs
without replacement at rates that differ by stratum. The exit status is 1 if a design-based coverage is
below 94%. The last column shows the same estimates with errors that ignore the strata and the PSUs.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import logitstat as ls

REPLICATE_COUNT, SEED, MIN_COVERAGE = 2_000, 15, 0.94
STRATUM_COUNT, SAMPLED_PSU_COUNT, PSU_SIZE = 40, 4, 15
FORMULA, SUBPOPULATION = "y ~ exposed + x", "age >= 50"
DESIGN = ls.SurveyDesign("weight", "stratum", "psu", population_size="psu_count")
QUANTITY_NAMES = (
    "Intercept",
    "Log odds ratio, exposed",
    "Log odds ratio, x",
    "Log odds ratio, exposed, in a subpopulation",
    "Risk difference, exposed",
    "Average slope of x",
    "Adjusted risk, if all were exposed",
)


def simulate_population(rng):
    """The effect of x differs by stratum, so an unweighted fit is biased."""
    psu_counts = np.linspace(20, 80, STRATUM_COUNT).astype(int)
    psu_strata = np.repeat(np.arange(STRATUM_COUNT), psu_counts)
    psus = np.repeat(np.arange(len(psu_strata)), PSU_SIZE)
    strata = psu_strata[psus]
    risk_shift, x_shift, exposure_shift = rng.normal(size=(3, len(psu_strata)))[:, psus]
    gradient = strata / STRATUM_COUNT - 0.5
    x = gradient + 0.7 * x_shift + rng.normal(size=len(psus))
    exposed = rng.random(len(psus)) < expit(1.5 * exposure_shift)
    log_odds = -0.8 + 0.5 * exposed + (0.6 + gradient) * x + gradient + 0.7 * risk_shift
    columns = {"stratum": strata, "psu": psus, "psu_count": psu_counts[strata], "x": x, "exposed": exposed}
    return pd.DataFrame(columns).assign(
        y=rng.random(len(psus)) < expit(log_odds),
        age=rng.integers(20, 80, len(psus)),
        weight=psu_counts[strata] / SAMPLED_PSU_COUNT,
    )


def estimate_quantities(data, **keywords):
    """Return the estimate and the limits of each of `QUANTITY_NAMES`, `(3, quantity_count)`."""
    result = ls.Logit(FORMULA, data, **keywords).fit()
    domain = ls.Logit(FORMULA, data, subpopulation=SUBPOPULATION, **keywords).fit()
    coefficients = [np.column_stack([fit.params, fit.conf_int()]) for fit in (result, domain)]
    averages = [result.marginal_effects(), result.predict_average(at={"exposed": True})]
    limits = [table[["estimate", "ci_lower", "ci_upper"]] for table in averages]
    return np.vstack([coefficients[0], coefficients[1][1:2], *limits]).T


def measure_coverage(replicate_count):
    rng = np.random.default_rng(SEED)
    population = simulate_population(rng)
    true_values = estimate_quantities(population)[0]
    stratum_psus = population.groupby("stratum")["psu"].unique()
    methods = {"survey design": {"survey": DESIGN}, "weights alone": {"sampling_weights": "weight"}}
    coverage = pd.DataFrame(0.0, QUANTITY_NAMES, list(methods))
    for _ in range(replicate_count):
        psus = np.concatenate([rng.choice(psus, SAMPLED_PSU_COUNT, replace=False) for psus in stratum_psus])
        sample = population.take((psus[:, None] * PSU_SIZE + np.arange(PSU_SIZE)).ravel())
        for name, keywords in methods.items():
            _, lower, upper = estimate_quantities(sample, **keywords)
            coverage[name] += (lower <= true_values) & (true_values <= upper)
    return coverage / replicate_count


if __name__ == "__main__":
    coverage = measure_coverage(int(sys.argv[1]) if len(sys.argv) > 1 else REPLICATE_COUNT)
    print(coverage.to_string(float_format="{:.2%}".format))
    sys.exit(int(coverage["survey design"].min() < MIN_COVERAGE))
