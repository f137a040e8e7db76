"""Estimate the coverage of 95% confidence intervals for marginal effects and contrasts.

    python benchmarks/interval_coverage.py [replicate_count]

The predictors are sampled once, because the intervals are conditional on them: each true effect is an
average over the same rows. The exit status is 1 if any coverage is outside 94% to 96%.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import logitstat as ls

ROW_COUNT, REPLICATE_COUNT, SEED = 2_000, 5_000, 1
FORMULA = "y ~ group * x + z + I(z**2)"


def compute_log_odds(rows):
    is_treated = rows["group"] == "treated"
    x, z = rows["x"], rows["z"]
    return -0.6 + 0.5 * is_treated + 0.7 * x - 0.4 * is_treated * x + 0.3 * z - 0.2 * z**2


def compute_true_values(data):
    def compute_risk(**changes):
        return expit(compute_log_odds(data.assign(**changes))).mean()

    def compute_slope(name, **fixed):
        upper, lower = (compute_risk(**{name: data[name] + step}, **fixed) for step in (1e-5, -1e-5))
        return (upper - lower) / 2e-5

    def compute_odds_ratio(profile, reference):
        return np.exp(compute_log_odds(profile) - compute_log_odds(reference))

    control = {"group": "control", "x": 1, "z": 0}
    return {
        "Risk difference, treated against control": compute_risk(group="treated")
        - compute_risk(group="control"),
        "Average slope of x, in an interaction": compute_slope("x"),
        "Average slope of z, with its square": compute_slope("z"),
        "Average slope of x, if all were treated": compute_slope("x", group="treated"),
        "Risk ratio, treated against control": compute_risk(group="treated") / compute_risk(group="control"),
        "Odds ratio, treated against control at x = 1": compute_odds_ratio(
            control | {"group": "treated"}, control
        ),
        "Odds ratio, z = 1 against z = -0.5": compute_odds_ratio(control | {"z": 1}, control | {"z": -0.5}),
    }


def compute_intervals(data):
    """Return the lower and upper limits, in the order of `compute_true_values`."""
    result = ls.Logit(FORMULA, data).fit()
    tables = [
        result.marginal_effects(["group", "x", "z"]),
        result.marginal_effects("x", at={"group": "treated"}),
        result.marginal_effects("group", scale="ratio"),
        result.contrast({"group": "treated"}, {"group": "control"}, at={"x": 1}),
        result.contrast({"z": 1}, {"z": -0.5}),
    ]
    return [np.concatenate([table[limit] for table in tables]) for limit in ("ci_lower", "ci_upper")]


def report_coverage(replicate_count):
    rng = np.random.default_rng(SEED)
    x = rng.normal(size=ROW_COUNT)
    group = np.where(rng.random(ROW_COUNT) < expit(x / 2), "treated", "control")
    data = pd.DataFrame({"group": pd.Categorical(group), "x": x, "z": 0.4 * x + rng.normal(size=ROW_COUNT)})
    true_values, probabilities = pd.Series(compute_true_values(data)), expit(compute_log_odds(data))
    coverage_counts = np.zeros(len(true_values))
    for _ in range(replicate_count):
        lower, upper = compute_intervals(data.assign(y=rng.random(ROW_COUNT) < probabilities))
        coverage_counts += (lower <= true_values.to_numpy()) & (true_values.to_numpy() <= upper)
    coverage = 100 * coverage_counts / replicate_count
    print(pd.DataFrame({"true value": true_values.round(4), "coverage, %": coverage.round(1)}).to_string())
    print(f"Monte Carlo standard error: {100 * np.sqrt(0.95 * 0.05 / replicate_count):.1f} points")
    return 0 if ((coverage >= 94) & (coverage <= 96)).all() else 1


if __name__ == "__main__":
    sys.exit(report_coverage(int(sys.argv[1]) if len(sys.argv) > 1 else REPLICATE_COUNT))
