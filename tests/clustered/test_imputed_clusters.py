"""Rubin's rules for mixed models, GEE and the cluster covariances."""

import numpy as np
import pytest
from r_reference import assert_close

import logitstat as ls


@pytest.mark.parametrize(
    ("formula", "clusters", "options"),
    [
        ("y ~ x + (1 | patient)", None, {}),
        ("y ~ x", "patient", {"method": "gee", "correlation": "ar1", "time": "visit"}),
        ("y ~ x", "clinic", {"cov_type": "CR3"}),
        ("y ~ x", ["clinic", "rater"], {}),
    ],
)
def test_pooled_fit_follows_rubins_rules(load_case, formula, clusters, options):
    frame, rng = load_case("clustered"), np.random.default_rng(0)
    frames = [frame.assign(x=frame.x.mask(frame.rater < 3, rng.normal(size=len(frame)))) for _ in range(3)]
    pooled, *results = (
        ls.Logit(formula, data, clusters=clusters).fit(**options) for data in (frames, *frames)
    )
    params, errors = np.array([[result.params, result.bse] for result in results]).swapaxes(0, 1)
    assert_close(pooled.params, params.mean(axis=0))
    assert_close(pooled.bse**2, (errors**2).mean(axis=0) + 4 / 3 * params.var(axis=0, ddof=1))
