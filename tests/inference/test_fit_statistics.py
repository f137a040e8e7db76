"""Pseudo-R² statistics."""

import pytest

import logitstat as ls


@pytest.mark.parametrize("kind", ["mcfadden", "cox_snell", "nagelkerke", "tjur"])
@pytest.mark.parametrize("model", [ls.Logit, ls.Probit])
def test_pseudo_r_squared_with_trials_equals_that_of_expanded_rows(model, kind, clean_data):
    rows = clean_data.assign(band=clean_data.x.round())
    table = rows.groupby(["band", "grp"], as_index=False).y.agg(k="sum", n="size")
    actual = model("k ~ band + grp", table, trials="n").fit().pseudo_rsquared(kind)
    assert actual == pytest.approx(model("y ~ band + grp", rows).fit().pseudo_rsquared(kind), rel=1e-9)
