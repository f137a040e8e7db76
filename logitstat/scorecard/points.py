"""The points of each bin, and the scores and reason codes of rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from logitstat.dataset.new_data import read_new_data
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.scorecard_info import ScoreScale
from logitstat.formula.contrasts import Term
from logitstat.formula.design import Design
from logitstat.formula.expressions import assign_bins
from logitstat.formula.woe_bins import Bins
from logitstat.formula.woe_calls import WoeCall, parse_woe_call
from logitstat.frames.frame import Frame
from logitstat.scorecard.bin_tables import get_variable_names, warn_empty_bins
from logitstat.utils.typing import Array, TableData
from logitstat.utils.validation import validate_count

MAX_REASON_COUNT = 100  # an adverse action notice usually lists four
SHORTFALL_TOLERANCE = 1e-9  # points; a smaller shortfall is rounding error, and is not a reason


class Characteristic(NamedTuple):
    """One variable of a scorecard. `log_odds` and `points` have an entry for each bin index."""

    name: str
    term: Term
    call: WoeCall
    log_odds: Array
    points: Array

    @property
    def max_points(self) -> float:
        return self.points[~self.call.bins.is_empty].max()


@dataclass(frozen=True)
class PointsTable:
    """The intercept's points are divided equally among the characteristics, so a score is their sum."""

    design: Design
    intercept: float
    characteristics: tuple[Characteristic, ...]

    def assign_rows(self, frame: Frame, should_warn: bool = True) -> Iterator[tuple[Characteristic, Array]]:
        """Yield each characteristic with the bin index of each row."""
        masks = {}
        for characteristic in self.characteristics:
            indices = assign_bins(characteristic.call, frame, self.design.functions)
            if should_warn and np.count_nonzero(is_empty := characteristic.call.bins.is_empty.take(indices)):
                masks[characteristic.name] = is_empty
            yield characteristic, indices
        warn_empty_bins(masks)

    def compute_points(self, frame: Frame, should_warn: bool = True) -> Array:
        return reduce(
            np.add,
            (
                characteristic.points.take(indices)
                for characteristic, indices in self.assign_rows(frame, should_warn)
            ),
        )

    def compute_log_odds(self, frame: Frame, should_warn: bool = True) -> Array:
        parts = (
            characteristic.log_odds.take(indices)
            for characteristic, indices in self.assign_rows(frame, should_warn)
        )
        return reduce(np.add, parts) + self.intercept

    def predict_probabilities(self, data: TableData) -> pd.Series:
        frame = read_new_data(self.design, data)
        return pd.Series(expit(self.compute_log_odds(frame)), frame.index, name="probability", copy=False)

    def predict_points(self, data: TableData, by_variable: bool) -> pd.Series | pd.DataFrame:
        frame = read_new_data(self.design, data)
        if not by_variable:
            return pd.Series(self.compute_points(frame), frame.index, name="points", copy=False)
        columns = {
            characteristic.name: characteristic.points.take(indices)
            for characteristic, indices in self.assign_rows(frame)
        }
        return pd.DataFrame(columns, frame.index)

    def find_reasons(self, data: TableData, reason_count: int) -> pd.DataFrame:
        """Return the variables with the largest shortfalls. Ties keep the order of the formula."""
        frame = read_new_data(self.design, data)
        negative_shortfalls = np.column_stack(
            [
                (characteristic.points - characteristic.max_points).take(indices)
                for characteristic, indices in self.assign_rows(frame)
            ]
        )
        order = np.argsort(negative_shortfalls, axis=1, kind="stable")[:, :reason_count]
        codes = np.full((len(frame), reason_count), -1)
        is_reason = np.take_along_axis(negative_shortfalls, order, axis=1) < -SHORTFALL_TOLERANCE
        codes[:, : order.shape[1]] = np.where(is_reason, order, -1)
        names = pd.array([characteristic.name for characteristic in self.characteristics], dtype="str")
        columns = {
            f"reason_{rank}": names.take(column, allow_fill=True) for rank, column in enumerate(codes.T, 1)
        }
        return pd.DataFrame(columns, frame.index)


def build_points_table(estimate: Estimate, scale: ScoreScale, factor_bins: Mapping[str, Bins]) -> PointsTable:
    design, params = estimate.design, estimate.params
    intercept = float(params[design.intercept_index] * design.intercept_value)
    base_points = scale.compute_points(intercept) / len(design.predictors)
    factor_names = [
        name for name in design.factors if any(term.factors == (name,) for term in design.predictors)
    ]
    terms = {term.factors[0]: term for term in design.predictors}
    characteristics = []
    for factor_name, name in get_variable_names(
        {name: design.factors[name] for name in factor_names}
    ).items():
        term, code = terms[factor_name], design.factors[factor_name].code
        if (call := parse_woe_call(code)) is not None:
            log_odds = params[term.start] * call.bins.woe
        else:
            call = WoeCall(code, factor_bins[factor_name])
            log_odds = _compute_level_log_odds(estimate, term, call.bins)
        points = base_points - scale.slope * log_odds
        points = np.rint(points).astype(np.int64) if scale.round_points else points
        characteristics.append(Characteristic(name, term, call, log_odds, points))
    return PointsTable(design, intercept, tuple(characteristics))


def _compute_level_log_odds(estimate: Estimate, term: Term, bins: Bins) -> Array:
    """A bin without training rows gets the sample's mean effect, which corresponds to no evidence."""
    level_count = bins.regular_count
    codes = {term.factors[0]: np.arange(level_count)}
    columns, block = estimate.design.build_term_block([term], codes, level_count, expand=True)
    effects = block.multiply_vector(estimate.params[None, columns])[0]
    sizes = bins.counts.sum(axis=0)
    log_odds = np.full(len(sizes), np.average(effects, weights=sizes[:level_count]))
    log_odds[:level_count] = np.where(sizes[:level_count] > 0, effects, log_odds[0])
    return log_odds


def validate_reason_count(reason_count: object) -> None:
    validate_count("reason_count", reason_count, 1, MAX_REASON_COUNT)
