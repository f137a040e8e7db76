"""Fixtures that R computed, and the simulated data that `reference/common.R` computed them on."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

TEST_DIRECTORY = Path(__file__).parent
ABSOLUTE_TOLERANCE_RATIO = 1e-3  # of the relative tolerance, for expected values near 0


def load_fixture(name):
    return json.loads((TEST_DIRECTORY / "reference" / f"{name}.json").read_text())


def assert_close(actual, expected, tolerance=1e-7):
    np.testing.assert_allclose(
        np.asarray(actual, dtype=float), expected, rtol=tolerance, atol=ABSOLUTE_TOLERANCE_RATIO * tolerance
    )


def _read_cases():
    cases = pd.read_csv(TEST_DIRECTORY / "cases" / "ordinary.csv")
    cases["sw"] = cases.w / 3 + cases.z.abs()  # sampling weights
    cases["n"] = 2 + cases.age % 5  # trial counts
    cases["k"] = np.minimum(cases.n, cases.y + cases.o)  # event counts
    cases["u"] = np.exp(0.3 * cases.x + cases.o / 4 + cases.amt / 50000)  # a continuous outcome
    cases["set"] = np.floor(np.arange(len(cases)) ** 0.72).astype(int)  # matched sets of unequal size
    cases["setw"] = 1 + cases.set % 3  # a weight for each set
    cases["setcl"] = cases.set // 2  # clusters of sets
    cases["fold"] = np.arange(1, len(cases) + 1) % 5 + 1
    return cases


DATA = _read_cases()
CLUSTER_OPTIONS = {"cov_type": "cluster", "cov_kwds": {"groups": "cl"}}
