"""ns and rcs against R. splines.R writes the expected values."""

import numpy as np
import pandas as pd
import pytest
from r_reference import load_fixture

import logitstat as ls
from logitstat.dataset.new_data import build_new_rows, read_new_data
from logitstat.formula.bases import get_knots

EXPECTED = load_fixture("splines")


def read_design(term, x):
    return ls.OLS(f"y ~ 0 + {term}", {"x": x, "y": np.arange(len(x))})._read_dataset().design


@pytest.mark.parametrize("term", EXPECTED["bases"])
def test_basis_equals_r_inside_and_beyond_the_training_range(term):
    design = read_design(term, EXPECTED["samples"]["normal"])
    block = build_new_rows(design, read_new_data(design, {"x": EXPECTED["points"]})).block
    np.testing.assert_allclose(block.to_dense().T, EXPECTED["bases"][term], rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("knot_count", "34567")
@pytest.mark.parametrize("sample", EXPECTED["samples"])
def test_restricted_spline_knots_equal_rms(sample, knot_count):
    (knots,) = get_knots(read_design(f"rcs(x, {knot_count})", EXPECTED["samples"][sample])).values()
    np.testing.assert_allclose(knots, EXPECTED["restricted_knots"][sample][knot_count], rtol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
def test_natural_spline_knot_on_a_bound_moves_an_eighth_toward_the_next(sign):
    x = sign * np.array([0] * 5 + [4, 8, 9, 10, 11])  # the tertiles are 0 and 8
    assert get_knots(read_design("ns(x, df=3)", x)) == {"ns(x, df=3)": sorted([sign * 1, sign * 8])}


@pytest.mark.parametrize(
    ("term", "knots", "deviance"),
    [("ns(pgr, df=3)", [11, 125], "3983.6864"), ("rcs(pgr, 4)", [1, 4, 88, 769], "3976.414")],
)
def test_rotterdam_fit_equals_r(real_data, term, knots, deviance):
    result = ls.Logit(f"death ~ {term} + age", pd.read_csv(real_data / "rotterdam.csv")).fit()
    assert result.get_knots()[term] == pytest.approx(knots)
    assert f"{-2 * result.llf:.{len(deviance) - 1}g}" == deviance
