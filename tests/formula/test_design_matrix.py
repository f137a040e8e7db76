"""The design matrix and its column names equal patsy's."""

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logitstat import OLS, DataError, FormulaError, Logit
from logitstat.formula import design as design_module

FACTORS = [
    *("x", "z", "g", "h", "b", "cat", "C(k)", "C(g, Sum)", "C(h, Treatment('q'))", "C(k, Poly)"),
    *("C(g, Helmert)", "C(h, levels=['r', 'p', 's', 'q'])", "C(k, Diff)", "np.log(u)", "I(x > 0)"),
    *("I(z ** 2)", "center(x)", "standardize(z)", "bs(u, df=5)", "cr(z, df=3, constraints='center')"),
    *("cc(u, df=4, constraints=None)", "te(cr(x, df=3), cc(z, df=3), constraints='center')"),
]
TERMS = st.builds(
    str.join,
    st.sampled_from([":", "*", "/"]),
    st.lists(st.sampled_from(FACTORS), min_size=1, max_size=3, unique=True),
)


def simulate_frame(rng, row_count):
    data = pd.DataFrame({name: rng.normal(size=row_count) for name in "xzy"})
    data = data.assign(u=rng.gamma(2, size=row_count), b=rng.random(row_count) < 0.5)
    levels = {"g": list("cab"), "h": list("pqrs"), "k": [3, 10, 2, 7, 5], "cat": ["lo", "hi", "mid"]}
    for name, values in levels.items():
        data[name] = rng.permutation(np.resize(values, row_count)).tolist()
    return data.astype({"cat": pd.CategoricalDtype(["mid", "lo", "hi"])})


@settings(max_examples=120)
@given(
    st.lists(TERMS, min_size=1, max_size=3),
    st.sampled_from(["", " - 1", " + 0"]),
    st.integers(0, 99),
    st.sampled_from([0, 10**9]),
)
def test_design_matrix_equals_patsy(terms, intercept_suffix, seed, max_dense_size):
    rng = np.random.default_rng(seed)
    data, formula = simulate_frame(rng, 60), " + ".join(terms) + intercept_suffix
    expected = patsy.dmatrix(formula, data.astype({"g": object, "h": object}), return_type="dataframe")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(design_module, "MAX_DENSE_SIZE", max_dense_size)
        patch.setattr(design_module, "MAX_NARROW_DENSE_SIZE", max_dense_size)
        dataset = OLS(f"y ~ {formula}", data)._read_dataset()
    block, weights, x = dataset.source.block, rng.normal(size=len(data)), expected.to_numpy()
    assert list(dataset.design.names) == list(expected.columns)
    np.testing.assert_allclose(block.to_dense().T, x, atol=1e-10)
    np.testing.assert_allclose(block.compute_gram(weights), x.T * weights @ x, atol=1e-8)
    np.testing.assert_allclose(block.multiply_transpose(weights[None])[0], weights @ x, atol=1e-8)
    np.testing.assert_allclose(block.multiply_vector(x[0]), x @ x[0], atol=1e-8)


def test_reference_keyword_equals_treatment_contrast(clean_data):
    result = Logit("y ~ grp + C(o)", clean_data, reference={"grp": "west", "o": 2}).fit()
    expected = Logit("y ~ C(grp, Treatment('west')) + C(o, Treatment(2))", clean_data).fit()
    assert list(result.params.index[1:4]) == ["grp[T.east]", "grp[T.north]", "C(o)[T.0]"]
    assert "Reference levels: grp = west, C(o) = 2" in str(result.summary())
    np.testing.assert_allclose(result.params, expected.params)


@pytest.mark.parametrize(
    "factor", ["C(grp, Treatment(-1))", "C(grp, Treatment(1))", "C(grp, [[1], [0], [-1]])"]
)
def test_contrast_by_index_or_matrix_has_patsy_names(clean_data, factor):
    expected = patsy.dmatrix(factor, clean_data.astype({"grp": object})).design_info.column_names
    assert Logit(f"y ~ {factor}", clean_data).exog_names == expected


def test_contrast_matrix_of_wrong_height_raises(clean_data):
    with pytest.raises(FormulaError, match="one row for each level"):
        Logit("y ~ C(grp, [[1], [-1]])", clean_data)


def test_coefficient_limit_error_names_the_term():
    data = pd.DataFrame(np.random.default_rng(0).integers(0, [100, 100, 2], (20_000, 3)), columns=list("aby"))
    with pytest.raises(DataError, match=r"limit of 5,000.*C\(a\):C\(b\)"):
        Logit("y ~ C(a) * C(b)", data)
    with pytest.raises(DataError, match=r"C\(id\) has 20,000 levels"):
        Logit("y ~ C(id)", data.assign(id=data.index))
