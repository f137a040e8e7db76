"""The exact conditional logit: the probability of a group's set of events, given their number.

The sum over all sets of events uses the recursion of Gail, Lubin and Rubinstein (1981), vectorized over
groups.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from logitstat.errors import DataError
from logitstat.families.base import (
    INFINITE_PREDICTOR,
    MARGIN_TOLERANCE,
    Family,
    LikelihoodTerms,
    ResidualKind,
    RowDerivatives,
)
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array

MAX_GROUP_WORK = 25_000_000  # a group's row count times its event count


class _GroupLayout(NamedTuple):
    """Row indices, `(max_group_size, group_count)`. Smaller groups are padded with their first row."""

    row_indices: Array
    is_present: Array

    @classmethod
    def from_block(cls, block: Block) -> _GroupLayout:
        boundaries = np.flatnonzero(np.diff(block.groups, prepend=-1, append=-1))
        sizes = np.diff(boundaries)
        within_group_index = np.arange(sizes.max())[:, None]
        is_present = within_group_index < sizes
        return cls(boundaries[:-1] + within_group_index * is_present, is_present)

    def flatten_values(self, values: ArrayLike) -> Array:
        """Convert values that broadcast to this layout to `(row_count,)`."""
        return np.broadcast_to(values, self.is_present.shape).T[self.is_present.T]

    def find_outcomes(self, block: Block) -> tuple[Array, Array]:
        """Return masks of the events and of the non-events."""
        y = block.y[self.row_indices]
        return self.is_present & (y == 1), self.is_present & (y == 0)


class ConditionalFamily(Family):
    has_intercept = False

    def difference_within_groups(self, block: Block) -> Block:
        layout = _GroupLayout.from_block(block)
        is_case, is_control = layout.find_outcomes(block)
        is_informative = layout.flatten_values(is_case.any(axis=0) & is_control.any(axis=0))
        return Block((self.subtract_first_row(block, block.to_dense()) * is_informative,))

    def subtract_first_row(self, block: Block, values: Array) -> Array:
        """Subtract from each row's values, on the last axis, those of its group's first row."""
        layout = _GroupLayout.from_block(block)
        return values - values[:, layout.flatten_values(layout.row_indices[0])]

    def _find_informative_rows(self, block: Block, layout: _GroupLayout) -> tuple[Array, Array]:
        """Return masks of the cases and the controls whose outcome is not certain."""
        is_case, is_control = layout.find_outcomes(block)
        if self.limit_direction is not None:
            changes = block.multiply_vector(self.limit_direction)[layout.row_indices]
            lowest_case = np.where(is_case, changes, np.inf).min(axis=0)
            highest_control = np.where(is_control, changes, -np.inf).max(axis=0)
            is_case &= changes <= highest_control + MARGIN_TOLERANCE
            is_control &= changes >= lowest_case - MARGIN_TOLERANCE
        is_informative = is_case.any(axis=0) & is_control.any(axis=0)
        return is_case & is_informative, is_control & is_informative

    def evaluate_likelihood(self, block: Block, params: Array) -> LikelihoodTerms:
        layout = _GroupLayout.from_block(block)
        is_case, is_control = self._find_informative_rows(block, layout)
        # Selecting the controls is the same problem with the signs reversed, and may be the smaller one.
        is_reversed = is_case.sum(axis=0) > is_control.sum(axis=0)
        sign, is_selected = np.where(is_reversed, -1.0, 1.0), np.where(is_reversed, is_control, is_case)
        is_used, selected_counts = is_case | is_control, is_selected.sum(axis=0)
        eta = self.compute_linear_predictor(block, params)[0][layout.row_indices]
        eta = np.where(is_used, sign * eta, -INFINITE_PREDICTOR)
        eta = np.where(is_used, eta - eta.max(axis=0), -INFINITE_PREDICTOR)
        weights = np.ones(len(sign)) if block.weights is None else block.weights[layout.row_indices[0]]

        log_normalizer, inclusion, exclusion = _run_forward_recursion(eta, selected_counts)
        count_probabilities, zero_count_probability = _run_backward_recursion(
            inclusion, exclusion, selected_counts
        )
        scores = np.where(
            is_selected,
            (count_probabilities * exclusion).sum(axis=1) + zero_count_probability,
            -(count_probabilities * inclusion).sum(axis=1),
        )
        loglik = weights @ ((eta * is_selected).sum(axis=0) - log_normalizer)

        def compute_information() -> Array:
            """The variance of the selected rows' sum of x, summed over the inclusion decisions."""
            x, max_count = block.to_dense(), inclusion.shape[1]
            decision_sd = np.sqrt(weights * count_probabilities * inclusion * exclusion)
            conditional_sums = np.zeros((len(x), max_count + 1, len(sign)))  # by the number selected so far
            first_rows, information = x[:, layout.row_indices[0]], np.zeros((len(x), len(x)))
            for index, row_indices in enumerate(layout.row_indices):
                count = min(index + 1, max_count)
                centered = (x.take(row_indices, axis=1) - first_rows)[:, None]
                difference = centered + conditional_sums[:, :count] - conditional_sums[:, 1 : count + 1]
                conditional_sums[:, 1 : count + 1] += inclusion[index, :count] * difference
                scaled = (difference * decision_sd[index, :count]).reshape(len(x), -1)
                information += np.dot(scaled, scaled.T)
            return information

        row_scores = RowDerivatives(layout.flatten_values(weights * sign * scores)[None])
        return LikelihoodTerms(float(loglik), row_scores, compute_information)

    def compute_limit_offset(self, block: Block, direction: Array) -> Array:
        layout, changes = _GroupLayout.from_block(block), block.multiply_vector(direction)
        shortfalls = layout.flatten_values(changes[layout.row_indices].max(axis=0)) - changes
        return np.where(shortfalls > MARGIN_TOLERANCE, -INFINITE_PREDICTOR, 0.0)[None]

    def compute_mean(self, block: Block, eta: Array) -> Array:
        """Return the probability of being the group's only event."""
        layout = _GroupLayout.from_block(block)
        group_eta = eta[0][layout.row_indices]
        odds = np.exp(group_eta - group_eta.max(axis=0)) * layout.is_present
        return layout.flatten_values(odds / odds.sum(axis=0))[None]

    def compute_mean_derivatives(self, block: Block, eta: Array, mean_index: int) -> RowDerivatives:
        """These derivatives apply to the block that `center_block` returns."""
        return RowDerivatives(self.compute_mean(block, eta))

    def center_block(self, block: Block, eta: Array) -> Block:
        """Subtract each group's probability-weighted mean from its rows."""
        layout, x = _GroupLayout.from_block(block), block.to_dense()
        means = np.add.reduceat(x * self.compute_mean(block, eta), layout.row_indices[0], axis=1)
        centered = x - means[:, layout.flatten_values(np.arange(means.shape[1]))]
        return replace(block, dense=(centered,), coded=None, column_map=None)

    def compute_log_probabilities(self, block: Block, eta: Array) -> Array:
        layout = _GroupLayout.from_block(block)
        group_eta = np.where(layout.is_present, eta[0][layout.row_indices], -np.inf)
        group_eta -= group_eta.max(axis=0)
        log_mean = layout.flatten_values(group_eta - logsumexp(group_eta, axis=0))
        return np.array([np.log(-np.expm1(log_mean)), log_mean])

    def compute_residuals(self, block: Block, params: Array, kind: ResidualKind) -> Array:
        errors = self.evaluate_likelihood(replace(block, weights=None), params).row_scores.by_equation
        if kind == "response":
            return errors
        size = np.abs(errors)  # the probability of the outcome that was not observed
        return np.sign(errors) * np.sqrt(-2 * np.log1p(-size) if kind == "deviance" else size / (1 - size))

    def compute_margins(self, block: Block, directions: Array) -> Array:
        """There is one margin for each pair of an event and a non-event in the same group."""
        layout, changes = _GroupLayout.from_block(block), block.multiply_vector(directions)
        is_case, is_control = layout.find_outcomes(block)
        cases, controls, groups = np.nonzero(is_case[:, None] & is_control[None])
        case_rows, control_rows = layout.row_indices[cases, groups], layout.row_indices[controls, groups]
        return changes[:, case_rows] - changes[:, control_rows]

    def compute_null_params(self, totals: Sequence[float], mean_offset: float) -> tuple[Array, Array]:
        return np.zeros(1), np.empty(0)

    def compute_null_loglik(self, totals: Sequence[float]) -> None:
        return None

    def count_groups(self, block: Block) -> tuple[float, float, float]:
        """Return the number of groups, of those with no event, and of those with only events."""
        layout = _GroupLayout.from_block(block)
        case_counts, control_counts = (mask.sum(axis=0) for mask in layout.find_outcomes(block))
        sizes = case_counts + control_counts
        if (work := np.minimum(case_counts, control_counts) * sizes).max() > MAX_GROUP_WORK:
            raise DataError(
                f"A group of {sizes[work.argmax()]:,} rows with {case_counts[work.argmax()]:,} events "
                f"exceeds the limit of {MAX_GROUP_WORK:,} for rows times events. For groups this large, use "
                "Logit with C(group)."
            )
        frequencies = block.frequency_weights
        weights = np.ones(len(sizes)) if frequencies is None else frequencies[layout.row_indices[0]]
        return (
            float(weights.sum()),
            float(weights @ (case_counts == 0)),
            float(weights @ (control_counts == 0)),
        )


def _run_forward_recursion(eta: Array, selected_counts: Array) -> tuple[Array, Array, Array]:
    """Return each group's log normalizer, and two arrays of shape `(max_group_size, max_count, group_count)`.

    Element `[i, j]` is the probability that row `i` is selected, or is not, given that `j + 1` of rows 0 to
    `i` are.
    """
    max_group_size, group_count = eta.shape
    max_count = max(int(selected_counts.max()), 1)
    log_sums = np.full((max_count + 1, group_count), -INFINITE_PREDICTOR)
    log_sums[0] = 0.0
    inclusion, exclusion = np.empty((2, max_group_size, max_count, group_count))
    for index in range(max_group_size):
        with_row, without_row = eta[index] + log_sums[:-1], log_sums[1:]
        larger = np.maximum(with_row, without_row)
        np.exp(with_row - larger, out=inclusion[index])
        np.exp(without_row - larger, out=exclusion[index])
        total = inclusion[index] + exclusion[index]
        inclusion[index] /= total
        exclusion[index] /= total
        log_sums[1:] = larger + np.log(total)
    return log_sums[selected_counts, np.arange(group_count)], inclusion, exclusion


def _run_backward_recursion(
    inclusion: Array, exclusion: Array, selected_counts: Array
) -> tuple[Array, Array]:
    """Return probabilities `[i, j]` that `j + 1` of rows 0 to `i` are selected, and `[i]` that none is."""
    max_group_size, max_count, group_count = inclusion.shape
    probabilities = np.empty((max_group_size, max_count + 1, group_count))
    probabilities[-1] = np.arange(max_count + 1)[:, None] == selected_counts
    for index in range(max_group_size - 1, 0, -1):
        probabilities[index - 1, 0] = probabilities[index, 0]
        probabilities[index - 1, 1:] = probabilities[index, 1:] * exclusion[index]
        probabilities[index - 1, :-1] += probabilities[index, 1:] * inclusion[index]
    return probabilities[:, 1:], probabilities[:, 0]
