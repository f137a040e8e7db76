"""scikit-learn's fastest unpenalized solver at our accuracy."""

import numpy as np
from sklearn.linear_model import LogisticRegression


def create_classifier():
    return LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8)


def split_arrays(arrays):
    """Convert `(outcome, design)` to scikit-learn's `(features, outcome)`, without the constant column."""
    outcome, design = arrays
    return np.ascontiguousarray(design[:, 1:]), outcome
