"""Rules that choose spline knots from the distribution of a variable."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from logitstat.formula.transform_input import TransformRows
from logitstat.utils.typing import Array

BOUNDARY_SHIFT = 1 / 8  # of the distance to the next knot; the constant of R's ns

# The constants of Harrell's rule (Regression Modeling Strategies, section 2.4.6; Hmisc::rcspline.eval).
MIN_RESTRICTED_KNOT_COUNT = 3
TIED_SHARE = 0.05  # a value with at least this share of the observations is tied
SMALL_SAMPLE_SIZE = 100  # below this, the outer knots are order statistics instead of quantiles
OUTER_RANK = 5  # the rank of those order statistics, from each end


@dataclass(frozen=True)
class FrequencyTable:
    """Sorted distinct `values` and their `counts`, so that frequency weights equal repeated rows."""

    values: Array
    counts: Array

    @classmethod
    def from_rows(cls, rows: TransformRows) -> FrequencyTable:
        if rows.freq_weights is None:
            return cls(*np.unique(rows.inputs[0], return_counts=True))
        values, codes = np.unique(rows.inputs[0], return_inverse=True)
        return cls(values, np.bincount(codes, rows.freq_weights))

    @property
    def observation_count(self) -> int:
        return int(self.counts.sum())

    def select_range(self, lower_bound: float, upper_bound: float) -> FrequencyTable:
        is_inside = (self.values >= lower_bound) & (self.values <= upper_bound)
        if not is_inside.any():
            raise ValueError(f"no value lies between {lower_bound:g} and {upper_bound:g}")
        return FrequencyTable(self.values[is_inside], self.counts[is_inside])

    def get_order_statistics(self, ranks: ArrayLike) -> Array:
        """Return the observations with these ranks, where the smallest has rank 1."""
        return self.values[np.searchsorted(np.cumsum(self.counts), ranks)]

    def compute_quantiles(self, probabilities: ArrayLike) -> Array:
        """Return type 7 quantiles (Hyndman and Fan 1996), the default of R and NumPy."""
        ranks = 1 + (self.observation_count - 1) * np.asarray(probabilities)
        lower, upper = self.get_order_statistics([np.floor(ranks), np.ceil(ranks)])
        return lower + (upper - lower) * (ranks % 1)


def choose_quantile_knots(table: FrequencyTable, knot_count: int) -> Array:
    """Return interior knots at equally spaced quantiles."""
    return table.compute_quantiles(np.linspace(0, 1, knot_count + 2)[1:-1])


def shift_boundary_knots(knots: Array, lower_bound: float, upper_bound: float) -> Array:
    """Move knots that equal a bound toward the next knot, as `ns` does from R 4.3."""
    for bound in (lower_bound, upper_bound):
        is_on_bound = knots == bound
        if is_on_bound.all():
            raise ValueError(
                f"every quantile knot equals the tied boundary value {bound:g}. Pass knots=[...]"
            )
        distances = knots[~is_on_bound] - bound
        knots = np.where(is_on_bound, bound + BOUNDARY_SHIFT * distances[np.abs(distances).argmin()], knots)
    return knots


def choose_restricted_knots(table: FrequencyTable, knot_count: int) -> Array:
    """Return the knots of `rms::rcs`. Ties can change their number."""
    if table.observation_count <= OUTER_RANK:
        raise ValueError(f"choosing knots requires more than {OUTER_RANK} observations. Pass knots=[...]")
    if len(table.values) <= knot_count + 2:
        return table.values[1:-1]

    # A tied extreme, such as a spike at 0, gets a knot at the adjacent value. The other knots are then
    # quantiles of the values beyond that one.
    is_tied = table.counts / table.observation_count >= TIED_SHARE
    is_lower_tied, is_upper_tied = (is_tied[[0, -1]] & ~is_tied[1:-1].any()).tolist()
    lower_knots = [table.values[1]] * is_lower_tied
    upper_knots = [table.values[-2]] * is_upper_tied
    table = table.select_range(table.values[2 * is_lower_tied], table.values[-1 - 2 * is_upper_tied])
    free_count = knot_count - is_lower_tied - is_upper_tied
    median = table.compute_quantiles(0.5)
    if free_count == 1:
        return np.unique([*lower_knots, median, *upper_knots])

    tail_probability = 0.1 if knot_count == 3 else 0.05 if knot_count <= 6 else 0.025
    knots = table.compute_quantiles(
        np.linspace(0.5 if free_count == 2 else tail_probability, 1 - tail_probability, free_count)
    )
    if len(set(knots)) < min(free_count, MIN_RESTRICTED_KNOT_COUNT):
        knots = table.compute_quantiles(np.linspace(tail_probability, 1 - tail_probability, 2 * free_count))
        if is_lower_tied and len(set(knots)) < MIN_RESTRICTED_KNOT_COUNT:
            first, last = lower_knots[0], upper_knots[0] if is_upper_tied else knots[-1]
            knots = np.array([first, (first + last) / 2 if is_upper_tied else median, last])

    knots_by_index = dict(enumerate(knots))
    if OUTER_RANK <= table.observation_count < SMALL_SAMPLE_SIZE:
        if not is_lower_tied:
            knots_by_index[0] = table.get_order_statistics(OUTER_RANK)
        if not is_upper_tied:
            rank = table.observation_count + 1 - OUTER_RANK
            knots_by_index[free_count - 1] = table.get_order_statistics(rank)
    return np.unique([*lower_knots, *knots_by_index.values(), *upper_knots])
