"""Profile limits against their definition: a refit with the coefficient moved into the offset."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import logitstat as ls


@pytest.mark.filterwarnings("ignore::logitstat.SeparationWarning")
@pytest.mark.parametrize("model", [ls.Logit, ls.Probit, ls.Poisson])
@pytest.mark.parametrize("seed", range(8))
def test_likelihood_ratio_at_each_limit_equals_critical_value(model, seed):
    rng, row_count = np.random.default_rng(seed), [25, 400][seed % 2]
    data = pd.DataFrame({"x": rng.lognormal(size=row_count), "z": rng.normal(size=row_count)})
    data["y"] = 1 * (rng.logistic(data.x + data.z - 1.5) > 0)
    data["rare"] = data.y * (data.index < seed)
    formula = "y ~ z + rare" if data.rare.any() else "y ~ z"
    result = model(f"{formula} + x", data).fit(cov_type="nonrobust")
    for limit in result.conf_int(method="profile").loc["x"]:
        restricted = model(formula, data, offset=limit * data.x).fit(cov_type="nonrobust")
        assert restricted.deviance - result.deviance == pytest.approx(chi2.ppf(0.95, 1), abs=1e-7)
