"""The Transform interface, and the behavior that all transforms share."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import logitstat as ls
from logitstat.dataset.transform_state import TransformFitter
from logitstat.formula.bases import get_basis_kind, get_knots
from logitstat.formula.transforms import TRANSFORMS, Transform
from logitstat.frames.frame import read_frame


def read_design(formula, data, **keywords):
    return ls.OLS(formula, data, **keywords)._read_dataset().design


@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(20, 120), st.sampled_from([0.0, 0.15]))
def test_frequency_weights_give_the_knots_of_repeated_rows(seed, row_count, zero_share):
    rng = np.random.default_rng(seed)
    x = rng.gamma(2, 30, row_count).round() * (np.arange(row_count) >= zero_share * row_count)
    data = pd.DataFrame({"x": x, "y": rng.normal(size=row_count), "w": rng.integers(0, 4, row_count)})
    formula = "y ~ ns(x, df=3) + rcs(x, 3) + rcs(x, 5) + bs(x, df=6) + cr(x, df=4)"
    repeated = data.loc[data.index.repeat(data.w)]
    assert get_knots(read_design(formula, data, freq_weights="w")) == get_knots(
        read_design(formula, repeated)
    )


@pytest.mark.parametrize("term", ["ns(x, df=4)", "ns(x, knots=[-1, 1])", "rcs(x)", "rcs(x, [-1, 0, 1])"])
def test_loaded_model_has_the_same_knots_and_predictions(clean_data, term, tmp_path):
    result = ls.Logit(f"y ~ {term} * grp", clean_data).fit()
    result.save(tmp_path / "model.json")
    loaded, new_data = ls.load(tmp_path / "model.json"), clean_data.assign(x=clean_data.x * 2)
    assert loaded.predict(new_data).equals(result.predict(new_data))
    assert loaded.get_knots() == result.get_knots() != {}


@pytest.mark.parametrize("term", ["ns(x, df=4)", "rcs(x, 5)"])
def test_natural_splines_are_linear_far_beyond_the_knots(clean_data, term):
    x = np.array([10.0, 20.0, 1e9, -10.0, -20.0, -1e9])
    linear = ls.OLS(f"z ~ {term}", clean_data).fit().predict({"x": x}).to_numpy()
    slopes = np.diff(linear.reshape(2, 3)) / np.diff(x.reshape(2, 3))
    np.testing.assert_allclose(slopes[:, 0], slopes[:, 1], rtol=1e-9)


def test_reported_knots_reproduce_the_fit(clean_data):
    result = ls.Logit("y ~ ns(x, df=3) + rcs(age, 4) + center(z)", clean_data).fit()
    knots = result.get_knots()
    assert list(knots) == ["ns(x, df=3)", "rcs(age, 4)"]
    formula = "y ~ ns(x, knots={}) + rcs(age, knots={}) + center(z)".format(*knots.values())
    np.testing.assert_allclose(ls.Logit(formula, clean_data).fit().params, result.params)


def test_tensor_product_has_knots_for_each_margin(clean_data):
    name = "te(cr(x, knots=[0]), cr(z, knots=[1]))"
    assert get_knots(read_design(f"y ~ {name}", clean_data)) == {f"{name} (1)": [0.0], f"{name} (2)": [1.0]}


def test_basis_kind_identifies_splines_and_polynomials(clean_data):
    design = read_design(
        "y ~ x + center(z) + poly(age, 2) + rcs(np.log(amt), 3) + center(ns(x, 2))", clean_data
    )
    kinds = [get_basis_kind(factor) for factor in design.factors.values()]
    assert kinds == [None, None, "polynomial", "spline", "spline"]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("bs(x, df=2)", "at least 3"),
        ("poly(o, 4)", "distinct values"),
        ("ns(x, df=0)", "df must be an integer from 1"),
        ("ns(x, df=3, knots=[0])", "requires 2 knots"),
        ("ns(x, knots=[0, 99])", "interior knots"),
        ("ns(x, knots=[np.nan])", "finite"),
        ("ns(np.maximum(x, 1), df=2)", "tied boundary value 1"),
        ("ns(x, intercept=True)", r"ns\(x, df, knots, include_intercept"),
        ("ns(poly(x, 2), 3)", "one column"),
        ("rcs(x, 2)", "number of knots must be an integer from 3"),
        ("rcs(x, df=4)", r"rcs\(x, knots\)"),
        ("rcs(x, [0, 1, 1])", "3 distinct knots"),
        ("rcs(o, 3)", "3 distinct knots"),
    ],
)
def test_invalid_transform_argument_raises(clean_data, term, message):
    with pytest.raises(ls.FormulaError, match=message):
        ls.Logit(f"y ~ {term}", clean_data)


def test_transform_receives_the_encoded_outcome_weights_and_missing_values():
    data = {"x": [1.0, np.nan, 3.0, 4.0], "y": ["bad", "good", "good", None], "w": [2, 3, 1, 1]}
    spec = ls.Logit("y ~ x.fillna(0)", data, event="bad", freq_weights="w")._spec
    frame = read_frame(data)
    transform = Transform(dict, np.nan_to_num, accepts_missing=True, uses_outcome=True)
    fitter = TransformFitter(spec, lambda function: function(frame), frame)
    rows = fitter.build_input(transform, ["Q('x')"], "x").collect_rows()
    np.testing.assert_array_equal(rows.inputs[0], [1.0, np.nan, 3.0])
    assert (rows.outcome.tolist(), rows.freq_weights.tolist()) == ([1, 0, 0], [2, 3, 1])
    assert transform([np.nan, 2.0]).tolist() == [0.0, 2.0]
    assert np.isnan(TRANSFORMS["center"]([np.nan], mean=1.0)).all()
