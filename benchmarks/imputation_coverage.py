"""Estimate the coverage of pooled 95% intervals, on simulated data that is missing at random.

    python benchmarks/imputation_coverage.py [replicate_count]

About 40% of `x` is missing, with a probability that depends on the outcome and on `z`, so that the
complete-case interval fails. The exit status is 1 if a pooled interval covers less than 94% of the time, or
if every complete-case interval of a scenario covers more than 90% of the time.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import logitstat as ls

ROW_COUNT, REPLICATE_COUNT, SEED = 400, 2_000, 1
IMPUTATION_COUNT = 5  # fewer than the default, for speed; the degrees of freedom allow for it
MIN_POOLED_COVERAGE, MAX_FAILED_COVERAGE = 94, 90


class Scenario(NamedTuple):
    formula: str
    coefficients: dict[str, float]
    imputation_options: dict[str, object]


SCENARIOS = {
    # With one incomplete column, plain chained equations converge in one iteration.
    "Main effects": Scenario("y ~ x + z", {"Intercept": -0.3, "x": 0.7, "z": 0.5}, {"iteration_count": 1}),
    "Interaction": Scenario(
        "y ~ x * z", {"Intercept": -0.3, "x": 0.5, "z": 0.5, "x:z": 1.0}, {"formula": "y ~ x * z"}
    ),
}


def simulate_data(coefficients, rng):
    z = rng.normal(size=ROW_COUNT)
    x = 0.4 * z + rng.normal(size=ROW_COUNT)
    columns = {"Intercept": 1.0, "x": x, "z": z, "x:z": x * z}
    y = rng.random(ROW_COUNT) < expit(sum(value * columns[name] for name, value in coefficients.items()))
    is_missing = rng.random(ROW_COUNT) < expit(-1 + y * (1 + 0.8 * z) - 0.4 * z)
    return pd.DataFrame({"y": y, "x": np.where(is_missing, np.nan, x), "z": z})


def simulate_scenario(scenario, replicate_count, rng):
    true_values = pd.Series(scenario.coefficients)
    estimates, is_covered = np.zeros((2, 2, replicate_count, len(true_values)))
    for replicate in range(replicate_count):
        data = simulate_data(scenario.coefficients, rng)
        imputations = ls.impute_missing(
            data, imputation_count=IMPUTATION_COUNT, seed=replicate, **scenario.imputation_options
        )
        for index, source in enumerate((data, imputations)):
            result = ls.Logit(scenario.formula, source).fit()
            lower, upper = result.conf_int().loc[true_values.index].to_numpy().T
            estimates[index, replicate] = result.params[true_values.index]
            is_covered[index, replicate] = (lower <= true_values.to_numpy()) & (
                true_values.to_numpy() <= upper
            )
    means, coverages = estimates.mean(axis=1), 100 * is_covered.mean(axis=1)
    return pd.DataFrame(
        {
            "true value": true_values,
            "complete-case mean": means[0].round(3),
            "complete-case coverage, %": coverages[0],
            "pooled mean": means[1].round(3),
            "pooled coverage, %": coverages[1],
        }
    )


def report_coverage(replicate_count):
    is_valid = True
    for (name, scenario), rng in zip(SCENARIOS.items(), np.random.default_rng(SEED).spawn(2), strict=True):
        table = simulate_scenario(scenario, replicate_count, rng)
        print(f"{name}: {scenario.formula}\n{table.to_string()}\n")
        is_valid &= table["pooled coverage, %"].min() >= MIN_POOLED_COVERAGE
        is_valid &= table["complete-case coverage, %"].min() <= MAX_FAILED_COVERAGE
    print(f"Monte Carlo standard error: {100 * np.sqrt(0.95 * 0.05 / replicate_count):.1f} points")
    return 0 if is_valid else 1


if __name__ == "__main__":
    sys.exit(report_coverage(int(sys.argv[1]) if len(sys.argv) > 1 else REPLICATE_COUNT))
