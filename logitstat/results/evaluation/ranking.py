"""The measures that depend only on the order of the scores, and the evaluation of an arbitrary score."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from logitstat.inference.distributions import compute_critical_value
from logitstat.metrics import auc_variance, ranking
from logitstat.metrics.calibration import QuantileGroups, group_by_quantile
from logitstat.metrics.classification import divide_counts
from logitstat.report.grid import Grid
from logitstat.report.labels import format_level
from logitstat.report.table import Table
from logitstat.results.evaluation.base import MEASURE_TITLES, Evaluation, Observations
from logitstat.utils.formatting import (
    format_count,
    format_fixed,
    format_interval,
    format_percent,
    to_python_scalar,
)
from logitstat.utils.typing import Array, Label
from logitstat.utils.validation import validate_count

RANK_MEASURES = ("auc", "gini", "ks", "average_precision")
UNKNOWN_DESIGN_REASON = "the PSUs or replicates of the survey design are not known for these rows"


class RankMeasures(Evaluation):
    """The measures of how well scores separate the events of a binary outcome from the non-events."""

    labels: tuple[Label, ...]
    event_description: str
    higher_is_event = True

    @property
    def base_rate(self) -> float:
        """The proportion of rows that are events."""
        return self._compute_mean(self._y)

    @cached_property
    def auc(self) -> float:
        """The probability that an event is ranked above a non-event. Ties count as 1/2."""
        return ranking.compute_auc(self._score_counts)

    @property
    def gini(self) -> float:
        """2 AUC - 1, which is Somers' D."""
        return 2 * self.auc - 1

    @cached_property
    def ks(self) -> float:
        """The maximum absolute difference between the true-positive and false-positive rates."""
        return ranking.compute_ks(self._score_counts)

    @cached_property
    def average_precision(self) -> float:
        """The mean, over events, of the precision at that event's score."""
        return ranking.compute_average_precision(self._score_counts)

    def auc_ci(self, alpha: float = 0.05) -> tuple[float, float]:
        """Return the lower and upper confidence limits of the AUC, truncated to 0 and 1.

        The variance is DeLong's. For clustered rows it is Obuchowski's, with t on one less than the number
        of clusters. Under sampling weights it is design-based, with t on the design's degrees of freedom.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.

        Examples
        --------
        >>> import logitstat as ls
        >>> lower, upper = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).auc_ci()
        >>> round(lower, 3), upper
        (0.057, 1.0)
        """
        half_width = self._compute_critical_value(alpha) * np.sqrt(self._auc_variance)
        lower, upper = np.clip([self.auc - half_width, self.auc + half_width], 0, 1)
        return float(lower), float(upper)

    def concordance(self) -> pd.Series:
        """Return the proportions of event/non-event pairs that are `concordant, discordant, tied`.

        Examples
        --------
        >>> import logitstat as ls
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.concordance().tolist()
        [0.75, 0.25, 0.0]
        """
        proportions = ranking.compute_concordance(self._score_counts)
        return pd.Series(proportions, ["concordant", "discordant", "tied"], name="share")

    def roc(self) -> pd.DataFrame:
        """Return `threshold, fpr, tpr` at each distinct score, after a row that predicts no events.

        Examples
        --------
        >>> import logitstat as ls
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.roc().tpr.tolist()
        [0.0, 0.5, 0.5, 1.0, 1.0]
        """
        counts = self._score_counts
        thresholds = self._score_sign * counts.thresholds
        return pd.DataFrame({"threshold": thresholds, "fpr": counts.fpr, "tpr": counts.tpr})

    def precision_recall(self) -> pd.DataFrame:
        """Return `threshold, precision, recall` at each distinct score, in descending order.

        Examples
        --------
        >>> import logitstat as ls
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.precision_recall().precision.round(2).tolist()
        [1.0, 0.5, 0.67, 0.5]
        """
        return self._tabulate_rates(self._score_counts, ["precision", "recall"])

    def gains(self, groups: int | None = 10) -> pd.DataFrame:
        """Return the cumulative gains table, starting with the scores that predict the event.

        Parameters
        ----------
        groups : int or None
            The number of quantile groups; ties stay in one group. None gives a row for each distinct score.

        Returns
        -------
        DataFrame
            Each group's `threshold, rows, events, event_rate`. Then, cumulatively: the `share` of all
            rows, the `gain` (the share of all events) and the `lift` (gain over share).

        Examples
        --------
        >>> import logitstat as ls
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.gains(4).gain.tolist()
        [0.5, 0.5, 1.0, 1.0]
        """
        if groups is None:
            thresholds, event_counts = self._score_counts.probabilities, self._score_counts.event_counts
            row_counts = event_counts + self._score_counts.nonevent_counts
        else:
            _, thresholds, row_counts, event_counts, _ = (values[::-1] for values in self._group_rows(groups))
        share = row_counts.cumsum() / row_counts.sum()
        gain = divide_counts(event_counts.cumsum(), event_counts.sum())
        return tabulate_groups(
            threshold=self._score_sign * thresholds,
            rows=row_counts,
            events=event_counts,
            event_rate=event_counts / row_counts,
            share=share,
            gain=gain,
            lift=gain / share,
        )

    @property
    @abstractmethod
    def _scores(self) -> Array:
        """`(row_count,)`. A higher value predicts the event."""

    @cached_property
    def _score_counts(self) -> ranking.ScoreCounts:
        return ranking.count_scores(self._y, self._scores, self._weights)

    @property
    def _score_sign(self) -> float:
        return 1.0 if self.higher_is_event else -1.0

    @property
    def _cluster_count(self) -> int | None:
        return None if self._clusters is None else int(self._clusters.max()) + 1

    @property
    def _df(self) -> float | None:
        """The degrees of freedom of t intervals, or None for independent rows without sampling weights."""
        if self._survey is not None:
            return self._survey.layout.df
        if self._cluster_count is not None:
            return self._cluster_count - 1
        return self.nobs - 1 if self._has_sampling_weights else None

    def _compute_auc_variance(self, placements: Array) -> float:
        """Return the variance of an AUC, or of a difference of AUCs, from its placement values."""
        return auc_variance.compute_placement_variance(self._y, placements, self._weights, self._clusters)

    @cached_property
    def _auc_variance(self) -> float:
        if self._has_sampling_weights:
            return auc_variance.compute_design_variance(self._y, self._compute_placements(), self._units)
        if self._clusters is None:
            return auc_variance.compute_delong_variance(self._score_counts)
        return self._compute_auc_variance(self._compute_placements())

    def _compute_placements(self) -> Array:
        return auc_variance.compute_row_placements(self._score_counts, self._y, self._scores)

    def _compute_critical_value(self, alpha: float) -> float:
        critical_value = compute_critical_value(alpha, self._df)
        return np.nan if self._has_unknown_design else critical_value

    def _describe_design(self) -> str:
        """Return what the intervals allow for under sampling weights."""
        if self._survey is not None:
            return f"the survey design ({self._df:,.10g} df)"
        clusters = f" and {format_count(self._cluster_count, 'cluster')}" if self._cluster_count else ""
        return f"the sampling weights{clusters}"

    def _describe_event(self) -> str:
        event = format_level(self.labels[1])
        return f"{self._outcome_name} = {event}" if self._outcome_name else event

    def _explain_absent_class(self) -> str:
        if not np.isnan(self.auc):
            return ""
        return f"no row is {format_level(self.labels[int(self.base_rate == 0)])}"

    def _explain_undefined_interval(self) -> dict[str, str]:
        if not np.isnan(self.auc_ci()[0]):
            return {}
        reason = "DeLong's method requires at least two rows of each class"
        if self._has_unknown_design:
            reason = UNKNOWN_DESIGN_REASON
        elif self._has_sampling_weights:
            reason = "a design-based variance requires each class in at least two sampling units"
        elif self._clusters is not None:
            reason = "Obuchowski's method requires each class in at least two clusters"
        return {"auc_ci": self._explain_absent_class() or reason}

    def _format_rank_measures(self) -> list[list[str]]:
        cells = [[MEASURE_TITLES[name], format_fixed(getattr(self, name), 3)] for name in RANK_MEASURES]
        interval = format_interval(*(format_fixed(limit, 3) for limit in self.auc_ci()))
        return [cells[0], ["AUC, 95% CI", interval], *cells[1:]]

    def _build_rank_notes(self) -> list[str]:
        notes = []
        if not np.isnan(self.auc):
            pairs = ", ".join(f"{format_percent(value)} {name}" for name, value in self.concordance().items())
            notes.append(f"Pairs of an event and a non-event: {pairs}.")
        if self._df is None or self._explain_undefined_interval():
            return notes
        if self._has_sampling_weights:
            notes.append(f"The AUC interval allows for {self._describe_design()}.")
        elif self._cluster_count:
            clusters = format_count(self._cluster_count, "cluster")
            notes.append(f"The AUC interval allows for {clusters}, by Obuchowski's method.")
        return notes

    def _group_rows(self, group_count: int) -> QuantileGroups:
        validate_count("groups", group_count, 1)
        with np.errstate(invalid="ignore"):  # a group can have infinite scores of both signs
            return group_by_quantile(self._score_counts, group_count, self.nobs)

    def _tabulate_rates(self, counts: ranking.ScoreCounts, names: Sequence[str]) -> pd.DataFrame:
        rates = {name: counts.confusion_counts.compute_rate(name)[1:] for name in names}
        return pd.DataFrame({"threshold": self._score_sign * counts.probabilities} | rates)


class RankingEvaluation(RankMeasures):
    """The evaluation of a score that is not a probability. `logitstat.evaluate_ranking` returns one.

    Thresholds are in the score's units. Tables start with the scores that predict the event.
    """

    _outcome_description = "a ranking"
    _measure_names = ("base_rate", *RANK_MEASURES)
    _attribute_hint = "That requires probabilities; pass them to logitstat.evaluate."

    def __init__(
        self, observations: Observations, scores: Array, labels: Sequence[Label], higher_is_event: bool
    ) -> None:
        super().__init__(observations, scores)
        self.labels = tuple(map(to_python_scalar, labels))
        self.event_description = self._describe_event()
        self.higher_is_event = bool(higher_is_event)
        if self.auc < 1 / 2:
            self.notes.append(
                f"The AUC is below 0.5: events tend to have {'lower' if higher_is_event else 'higher'} "
                f"scores, although higher_is_event={higher_is_event}."
            )

    @property
    def reasons(self) -> dict[str, str]:
        """The reason for each measure that is NaN."""
        names = [name for name in RANK_MEASURES if np.isnan(getattr(self, name))]
        return dict.fromkeys(names, self._explain_absent_class()) | self._explain_undefined_interval()

    def summary(self) -> Table:
        """Return the measures, with a footnote for each one that is undefined."""
        direction = "higher" if self.higher_is_event else "lower"
        heading = [f"Event: {self.event_description}, predicted by {direction} scores"]
        rows = [[MEASURE_TITLES["base_rate"], format_percent(self.base_rate)], *self._format_rank_measures()]
        return self._build_table(heading, [Grid(["Measure", "Value"], rows, "lr")], self._build_rank_notes())

    @cached_property
    def _scores(self) -> Array:
        return self._score_sign * self._predicted


def tabulate_groups(**columns: Array) -> pd.DataFrame:
    return pd.DataFrame(columns, pd.RangeIndex(1, len(columns["rows"]) + 1, name="group"))
