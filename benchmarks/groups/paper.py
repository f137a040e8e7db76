"""A paper's Table 1, against the package tableone."""

import numpy as np
import pandas as pd
from records import Case, ExternalTask, Task

import logitstat as ls

ROW_COUNT = 1_000_000
NUMERIC_NAMES = tuple(f"x{index}" for index in range(14))
FACTOR_NAMES = tuple(f"g{index}" for index in range(6))


def simulate_sample():
    """Return 20 variables and a binary group. Every third variable has 5% missing values."""
    generator = np.random.default_rng(0)
    columns = {name: generator.lognormal(size=ROW_COUNT) for name in NUMERIC_NAMES}
    columns |= {name: generator.choice(list("abcd"), ROW_COUNT) for name in FACTOR_NAMES}
    frame = pd.DataFrame(columns)
    for name in frame.columns[::3]:
        frame[name] = frame[name].mask(generator.random(ROW_COUNT) < 0.05)
    return frame.assign(arm=generator.integers(2, size=ROW_COUNT))


def extract_medians(table):
    return table.to_frame().query("group == 'Overall'")["median"].dropna().to_numpy()


def generate_cases():
    yield Case(
        "Table 1, 1,000,000 × 20, with standardized differences",
        5,
        simulate_sample,
        Task(lambda frame: ls.describe_sample(frame, by="arm"), extract_answer=extract_medians),
        {"tableone": ExternalTask("peers.tableone_adapter", (NUMERIC_NAMES, FACTOR_NAMES))},
    )
