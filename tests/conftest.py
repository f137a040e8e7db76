"""Shared fixtures. The files in `cases/` are simulated; the real data sets are outside the repository."""

import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

TEST_DIRECTORY = Path(__file__).parent
REAL_DATA_DIRECTORY = TEST_DIRECTORY.parents[1] / "shared" / "data"


@pytest.fixture
def load_case():
    """A function that reads a simulated data set by name."""
    return lambda name: pd.read_csv(TEST_DIRECTORY / "cases" / f"{name}.csv")


@pytest.fixture
def clean_data(load_case):
    """200 simulated rows with no missing values, aliasing or separation."""
    return load_case("ordinary")


@pytest.fixture
def real_data():
    """The directory of public data sets that the project may not redistribute."""
    if not REAL_DATA_DIRECTORY.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return REAL_DATA_DIRECTORY
