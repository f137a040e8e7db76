"""Cone computations against Qhull's convex hulls."""

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from logitstat.linalg import polyhedral


def to_constraints(points):
    return polyhedral.normalize_rows(np.column_stack([np.ones(len(points)), points]))


@pytest.mark.parametrize("dimension", [2, 3, 4])
@pytest.mark.parametrize("is_discrete", [False, True])
def test_facets_are_vertices_of_convex_hull(dimension, is_discrete):
    points = np.random.default_rng(dimension).normal(size=(300, dimension))
    points = np.unique(points.round(), axis=0) if is_discrete else points
    facets = polyhedral.remove_redundant_constraints(to_constraints(points), np.eye(dimension + 1)[0], 1e-9)
    expected = to_constraints(points[np.sort(ConvexHull(points).vertices)])
    np.testing.assert_array_equal(facets, expected)


@pytest.mark.parametrize("dimension", [2, 3, 5])
def test_counterexamples_are_points_outside_convex_hull(dimension):
    rng = np.random.default_rng(dimension)
    points, queries = rng.normal(size=(40, dimension)), rng.normal(size=(1000, dimension))
    constraints, functions = to_constraints(points), to_constraints(queries)
    outside = []
    for indices, directions in polyhedral.generate_counterexamples(
        constraints, np.eye(dimension + 1)[0], functions, 1e-9
    ):
        outside += indices.tolist()
        assert (directions @ constraints.T > -1e-12).all()
        assert (np.vecdot(functions[indices], directions) < 0).all()
    planes = ConvexHull(points).equations
    is_outside = (queries @ planes[:, :-1].T + planes[:, -1] > 0).any(axis=1)
    assert sorted(outside) == np.flatnonzero(is_outside).tolist()


def test_most_functions_need_no_least_squares_problem(monkeypatch):
    calls, solve = [], polyhedral._solve_nonnegative
    monkeypatch.setattr(polyhedral, "_solve_nonnegative", lambda *args: calls.append(1) or solve(*args))
    rng = np.random.default_rng(0)
    constraints, functions = (to_constraints(rng.normal(size=(count, 2))) for count in (30, 20_000))
    assert list(polyhedral.generate_counterexamples(constraints, np.eye(3)[0], functions, 1e-9))
    assert 0 < len(calls) < 400


@pytest.mark.parametrize("width", [1.0, 1e-5, 1e-9])
def test_interior_point_of_narrow_cone_is_found(width):
    constraints = polyhedral.normalize_rows(np.array([[1, width], [-1, width], [0.5, 1]]))
    point, _ = polyhedral.find_interior_point(constraints)
    assert (constraints @ point).min() == pytest.approx(1)


def test_opposite_constraints_are_equalities():
    point, equalities = polyhedral.find_interior_point(np.array([[1.0, 0], [0, 1], [-1, 0]]))
    assert (point, equalities.tolist()) == (None, [0, 2])
