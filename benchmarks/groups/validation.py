"""Bootstrap validation. The libraries draw different resamples, so the apparent values are compared."""

from functools import partial

import numpy as np
import pandas as pd
from peers import r_adapter
from records import Case, Task

import logitstat as ls

RESAMPLE_COUNT = 200


def simulate_frame(row_count, column_count):
    generator = np.random.default_rng(0)
    columns = generator.normal(size=(row_count, column_count))
    probabilities = ls.sigmoid(columns @ np.linspace(-0.6, 0.6, column_count) - 0.5)
    return pd.DataFrame(columns).add_prefix("x").assign(y=generator.binomial(1, probabilities))


def generate_cases():
    subject = Task(
        lambda result: result.validate_bootstrap(RESAMPLE_COUNT, disp=0),
        lambda frame: ls.Logit("y ~ .", frame).fit(),
        lambda table: np.array(table.apparent["brier"]),
    )
    rms = r_adapter.create_task(
        f"validate(fit, B = {RESAMPLE_COUNT})['B', 'index.orig']",
        "suppressMessages(library(rms)); fit <- lrm(y ~ ., frame, x = TRUE, y = TRUE)",
    )
    for row_count, target in ((10_000, 10), (500, 2)):
        name = f"validate_bootstrap, {RESAMPLE_COUNT} resamples of {row_count:,} x 8"
        yield Case(name, target, partial(simulate_frame, row_count, 8), subject, {"R rms": rms})
