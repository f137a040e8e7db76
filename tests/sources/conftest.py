"""Simulated data and Dask schedulers."""

import warnings

import numpy as np
import pandas as pd
import pytest

ROW_COUNT = 12_000


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": rng.normal(size=ROW_COUNT), "year": rng.integers(2000, 2020, ROW_COUNT)})
    data["g"] = rng.choice(["a", "b", "c"], ROW_COUNT)
    data.loc[ROW_COUNT - 40 :, "g"] = "late"  # only in the last partition
    latent = data.x + 0.05 * (data.year - 2010) + 0.4 * (data.g == "b") + rng.logistic(size=ROW_COUNT)
    data = data.assign(y=latent > 0, o=np.digitize(latent, [-1, 0, 1]), v=latent, twice=2 * data.x)
    data = data.assign(w=rng.integers(0, 4, ROW_COUNT), clinic=rng.integers(0, 50, ROW_COUNT).astype(str))
    data = data.assign(
        rare=(data.index % 1000 == 7) & data.y, noise=rng.normal(size=ROW_COUNT), unused="SECRET"
    )
    data.loc[::97, "x"] = np.nan
    return data


@pytest.fixture
def threaded_scheduler():
    with pytest.importorskip("dask").config.set(scheduler="threads"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Running on a single-machine scheduler")  # a cluster may be idle
        yield
