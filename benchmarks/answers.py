"""Convert results to comparable answers, and compare them. The peer interpreter imports this module too."""

from typing import NamedTuple

import numpy as np

# Relative difference above which two answers count as different. R interpolates profile intervals to
# about four digits, so a tighter tolerance would reject it.
ANSWER_TOLERANCE = 1e-3


class Estimates(NamedTuple):
    """A mapping from coefficient name to `(estimate, standard_error)`."""

    by_name: dict[str, tuple[float, float]]


def collect_estimates(names, coefficients, standard_errors):
    """Normalize the level notation `g[T.a]` to `g[a]`, so that names match across libraries."""
    rows = zip(names, coefficients, standard_errors, strict=True)
    return Estimates({name.replace("[T.", "["): (float(value), float(error)) for name, value, error in rows})


def convert_to_array(values):
    return np.squeeze(np.asarray(values, dtype=float))


def sort_values(values):
    """Flatten and sort `values`, for libraries that order their parameters differently."""
    return np.sort(np.ravel(values))


def compare_estimates(reference, candidate):
    """Return the largest difference in a coefficient or its standard error, in standard errors."""
    names = [name for name, pair in reference.items() if name in candidate and np.isfinite(pair).all()]
    # patsy numbers the columns of a spline basis from 0 and formulaic from 1, so equal names are not pairs.
    names = [name for name in names if not name.startswith("bs(")]
    if not np.isfinite(list(reference.values())).all():
        # Under aliasing or separation, level contrasts depend on how a library resolves the singularity.
        names = [name for name in names if "[" not in name and name != "Intercept"]
    if not names:
        return np.inf
    expected, actual = (np.array([answer[name] for name in names]) for answer in (reference, candidate))
    return np.max(np.abs(actual - expected) / expected[:, 1:])


def compute_difference(reference, candidate):
    """Return the largest relative difference between two answers, or None if either is absent."""
    if reference is None or candidate is None:
        return None
    if isinstance(reference, Estimates):
        difference = compare_estimates(reference.by_name, candidate.by_name)
    elif reference.shape != candidate.shape:
        difference = np.inf
    else:
        is_equal = (reference == candidate) | (np.isnan(reference) & np.isnan(candidate))
        with np.errstate(divide="ignore", invalid="ignore"):
            difference = np.max(np.where(is_equal, 0, np.abs((candidate - reference) / reference)))
    return np.inf if np.isnan(difference) else float(difference)
