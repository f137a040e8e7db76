"""Twenty imputations of simulated data, and then the pooled fit. Random answers are not compared."""

from functools import partial

import numpy as np
import pandas as pd
from peers import r_adapter
from records import Case, Task
from scipy.special import expit

import logitstat as ls

ROW_COUNT, PREDICTOR_COUNT, MISSING_SHARE = 10_000, 8, 0.2
FORMULA = "y ~ " + " + ".join(f"x{index}" for index in range(PREDICTOR_COUNT))


def simulate_data(has_factors):
    """Three predictors are incomplete. With `has_factors`, two of them have 2 and 4 levels."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(ROW_COUNT, PREDICTOR_COUNT)) + 0.5 * rng.normal(size=(ROW_COUNT, 1))
    if has_factors:
        values[:, 1], values[:, 2] = values[:, 1] > 0, np.digitize(values[:, 2], [-0.8, 0, 0.8])
    y = rng.random(ROW_COUNT) < expit(values @ np.linspace(-0.5, 0.5, PREDICTOR_COUNT))
    values[:, :3][rng.random((ROW_COUNT, 3)) < MISSING_SHARE] = np.nan
    return pd.DataFrame(values).add_prefix("x").assign(y=y.astype(float))


def convert_factors(frame):
    return frame.astype({"x1": "category", "x2": "category"})


def impute_and_fit(frame):
    return ls.Logit(FORMULA, ls.impute_missing(frame, disp=0)).fit(disp=0).pvalues


def generate_cases():
    # mice runs its default of 5 iterations, against our default of 10.
    expression = f"summary(pool(with(mice(frame, m = 20, printFlag = FALSE), glm({FORMULA}, binomial))))"
    factor_code = "frame[2:3] <- lapply(frame[2:3], factor, exclude = NaN)"  # by default, NaN is a level
    for name, has_factors in {"3 incomplete numbers": False, "1 number and 2 factors": True}.items():
        mice = r_adapter.create_task(
            expression, f"library(mice); {factor_code * has_factors}", has_answer=False
        )
        yield Case(
            f"20 imputations of 10,000 × 9, {name}",
            5,
            partial(simulate_data, has_factors),
            Task(impute_and_fit, convert_factors if has_factors else None),
            {"R mice": mice},
        )
