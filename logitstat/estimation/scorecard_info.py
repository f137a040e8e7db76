"""The records that a scorecard adds to the Estimate of its model."""

import math
from dataclasses import dataclass
from numbers import Real

from logitstat.errors import DataError
from logitstat.formula.woe_bins import Bins


@dataclass(frozen=True)
class ScoreScale:
    """`base_score` is the score at non-event odds of `base_odds`."""

    base_score: float
    base_odds: float
    points_to_double_odds: float
    round_points: bool = False

    def __post_init__(self) -> None:
        for name, minimum in (("base_score", -math.inf), ("base_odds", 0), ("points_to_double_odds", 0)):
            value: object = getattr(self, name)
            if not isinstance(value, Real) or not minimum < float(value) < math.inf:
                raise DataError(
                    f"{name} must be a {'finite' if minimum else 'positive'} number, not {value!r}."
                )

    @property
    def slope(self) -> float:
        """The points for each unit of the non-event log-odds."""
        return self.points_to_double_odds / math.log(2)

    def compute_points(self, event_log_odds: float) -> float:
        return self.base_score - self.slope * (event_log_odds + math.log(self.base_odds))


@dataclass(frozen=True)
class ExcludedVariable:
    """A candidate that is not in the scorecard. `information_value` is NaN if it was never binned."""

    name: str
    reason: str
    information_value: float = math.nan


@dataclass(frozen=True)
class ScorecardInfo:
    """The scale, and the summaries of the development sample that monitoring and the report require.

    `factor_bins` has the bins of each categorical term; an `encode_woe` term holds its own. `score_bins` are
    the deciles of the total points. `performance` has the development sample's "auc" and "ks".
    """

    scale: ScoreScale
    factor_bins: dict[str, Bins]
    score_bins: Bins
    excluded: tuple[ExcludedVariable, ...]
    performance: dict[str, float]
