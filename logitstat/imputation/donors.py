"""Random selection of donors: by predicted mean, by class probability, or by rejection sampling."""

from collections.abc import Callable

import numpy as np

from logitstat.families.base import Family
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array

DONOR_COUNT = 5
MATCHING_DECIMALS = 10  # standardized predictions that agree to this many decimals are tied
RESIDUAL_WINDOW_SHARE = 0.2  # of the rows; a narrower window truncates the tails of the proposals
MIN_RESIDUAL_WINDOW = 100  # rows, for the same reason
CANDIDATE_COUNTS = (8, 64, 1024)  # proposals for each row that is still rejected, in each round
MAX_BATCH_SIZE = 2**17  # candidates that are evaluated at once, which bounds the memory

type CandidateFunction = Callable[[Array, Array], Array]
"""Maps indices among the missing cells, `(cell_count,)`, and donors, `(candidate_count, cell_count)`, to the
likelihood of each cell's outcome with that donor, relative to its maximum."""


def match_predicted_means(observed_means: Array, missing_means: Array, rng: np.random.Generator) -> Array:
    """Return for each missing row one of the `DONOR_COUNT` nearest observed rows (Little 1988)."""
    means = observed_means.round(MATCHING_DECIMALS)
    order = np.argsort(means)
    means = means[order]
    donor_count = min(DONOR_COUNT, len(means))
    # The nearest values are adjacent in sorted order. Their window moves at the midpoints of its two ends.
    midpoints = (means[donor_count:] + means[:-donor_count]) / 2
    indices = np.searchsorted(midpoints, missing_means) + rng.integers(donor_count, size=len(missing_means))
    if not (is_tied := means[1:] == means[:-1]).any():
        return order[indices]
    # Tied rows are all donors. Their Bayesian bootstrap weights supply the between-imputation variance,
    # which the parameter draw cannot, since it does not change the nearest rows.
    tie_codes = np.cumsum(np.append(True, ~is_tied))
    order = np.sort(tie_codes * len(means) + order) % len(means)  # argsort leaves ties in arbitrary order
    bounds = np.append(0.0, np.cumsum(rng.standard_exponential(len(means))))
    lower, upper = (
        bounds[np.searchsorted(tie_codes, tie_codes[indices], side)] for side in ("left", "right")
    )
    return order[np.searchsorted(bounds[1:-1], rng.uniform(lower, upper), "right")]


def compute_class_probabilities(family: Family, block: Block, params: Array) -> Array:
    """Return `(class_count, row_count)`."""
    return np.exp(family.compute_log_probabilities(block, family.compute_limit_predictor(block, params)))


def draw_indices(weights: Array, rng: np.random.Generator) -> Array:
    """Draw an index along the first axis of `weights`, `(choice_count, row_count)`, for each row."""
    bounds = np.cumsum(weights, axis=0)
    return (bounds[:-1] < rng.random(weights.shape[1]) * bounds[-1]).sum(axis=0)


class ResidualProposal:
    """Proposes a prediction plus the residual of a row with a similar prediction, as an observed value.

    Local residuals (Schenker and Taylor 1996) keep the skewness and the variance of the column. Rounding to
    the nearest observed value keeps its range, so that every term of the formula stays defined.
    """

    def __init__(
        self, means: Array, residuals: Array, missing_means: Array, values: Array, rows: Array
    ) -> None:
        """`values` are the sorted, distinct observed values, and `rows` has a donor of each."""
        order = np.argsort(means.round(MATCHING_DECIMALS), kind="stable")
        self._window = min(max(int(RESIDUAL_WINDOW_SHARE * len(means)), MIN_RESIDUAL_WINDOW), len(means))
        starts = np.searchsorted(means[order], missing_means) - self._window // 2
        self._starts = starts.clip(0, len(means) - self._window)
        self._residuals, self._missing_means = residuals[order], missing_means
        self._midpoints, self._rows = (values[1:] + values[:-1]) / 2, rows

    def draw_donors(self, cells: Array, candidate_count: int, rng: np.random.Generator) -> Array:
        """Return `(candidate_count, len(cells))`."""
        indices = self._starts[cells] + rng.integers(self._window, size=(candidate_count, len(cells)))
        values = self._missing_means[cells] + self._residuals[indices]
        return self._rows[np.searchsorted(self._midpoints, values)]


def sample_by_rejection(
    proposal: ResidualProposal, compute_acceptance: CandidateFunction, donors: Array, rng: np.random.Generator
) -> Array:
    """Return new donors for the cells that now have `donors` (Bartlett and others 2015).

    A cell that rejects every proposal draws among the last ones, in proportion to their likelihood.
    """
    donors, pending = donors.copy(), np.arange(len(donors))
    for candidate_count in CANDIDATE_COUNTS:
        rejected = [pending[:0]]
        batch_length = MAX_BATCH_SIZE // candidate_count
        for start in range(0, len(pending), batch_length):
            cells = pending[start : start + batch_length]
            candidates = proposal.draw_donors(cells, candidate_count, rng)
            weights = compute_acceptance(cells, candidates)
            is_accepted = rng.random(weights.shape) < weights
            choices, is_resolved = is_accepted.argmax(axis=0), is_accepted.any(axis=0)
            if candidate_count == CANDIDATE_COUNTS[-1]:
                choices = np.where(is_resolved, choices, draw_indices(weights, rng))
                is_resolved = weights.any(axis=0)
            donors[cells[is_resolved]] = candidates[choices, np.arange(len(cells))][is_resolved]
            rejected.append(cells[~is_resolved])
        pending = np.concatenate(rejected)
    return donors
