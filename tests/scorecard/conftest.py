import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture
def applicants():
    """3,000 simulated applicants, with missing and special values that are informative."""
    generator, row_count = np.random.default_rng(0), 3000
    frame = pd.DataFrame(
        {
            "income": generator.lognormal(10, 0.5, row_count).round(),
            "age": generator.integers(18, 80, row_count),
            "dti": generator.uniform(0, 40, row_count).round(2),
            "region": generator.choice(["north", "south", "east", "west"], row_count),
            "noise": generator.normal(size=row_count),
        }
    )
    is_missing, is_special = generator.random((2, row_count)) < 0.08
    log_odds = (
        -2.2
        - np.log(frame.income / 22000)
        + ((frame.age - 50) / 30) ** 2
        + np.select([is_missing, is_special], [1.5, -1.0], (frame.dti - 20) / 15)
        + 0.8 * (frame.region == "south")
    )
    frame["bad"] = (generator.random(row_count) < expit(log_odds)).astype(int)
    return frame.assign(dti=frame.dti.mask(is_special, -999).mask(is_missing))
