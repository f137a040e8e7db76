"""InformationFactor against NumPy's dense linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from logitstat import DataError
from logitstat.linalg.cholesky import InformationFactor


@pytest.fixture
def matrix():
    x = np.random.default_rng(0).normal(size=(20, 4))
    return x.T @ x


def test_factor_is_accurate_for_columns_of_any_scale(matrix):
    scale = np.array([1e-100, 1.0, 1e5, 1e100])
    factor, inverse = InformationFactor(matrix * scale * scale[:, None]), np.linalg.inv(matrix)
    assert_allclose(factor.solve_system(scale) * scale, inverse.sum(axis=1))
    assert_allclose(np.linalg.norm(factor.covariance_factor, axis=1) * scale, np.sqrt(inverse.diagonal()))
    assert factor.max_variance_inflation == pytest.approx((inverse.diagonal() * matrix.diagonal()).max())
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1] + 2 * np.log(1e5))


def test_step_satisfies_latest_secant_equation(matrix):
    steps = np.random.default_rng(1).normal(size=(3, 4))
    secants = [(step, matrix @ step) for step in steps]
    step, decrement = InformationFactor(np.eye(4)).compute_step(np.zeros(4), secants[-1][1], secants)
    assert_allclose(step, steps[-1])
    assert decrement == pytest.approx(steps[-1] @ matrix @ steps[-1])


def test_singular_matrix_is_damped():
    factor = InformationFactor(np.ones((2, 2)))
    assert (factor.is_damped, factor.max_variance_inflation) == (True, np.inf)
    assert factor.solve_system(np.ones(2)).sum() == pytest.approx(1)


def test_overflow_raises():
    with pytest.raises(DataError, match="overflows"):
        InformationFactor(np.diag([1.0, np.inf]))
