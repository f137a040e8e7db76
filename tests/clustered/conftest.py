"""The simulated data that `reference/clustered.R` wrote."""

import pytest


@pytest.fixture
def clustered_data(load_case):
    return load_case("clustered")
