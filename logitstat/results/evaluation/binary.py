"""The evaluation of probabilities for a binary outcome."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import zip_longest
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit

from logitstat.errors import DataError
from logitstat.metrics import intervals, ranking
from logitstat.metrics.calibration import Alternative, compute_grade_p_values, compute_wilson_interval
from logitstat.metrics.classification import ConfusionCounts, divide_counts
from logitstat.metrics.net_benefit import compute_net_benefit
from logitstat.metrics.recalibration import CalibrationSample, Recalibration
from logitstat.report.grid import Grid
from logitstat.report.labels import format_level
from logitstat.report.metric_table import METRIC_LABELS, build_metric_grid, describe_interval_methods
from logitstat.report.result_frame import returns_result_frame
from logitstat.report.table import Table
from logitstat.results.evaluation.arguments import add_outer_edges, read_grade_edges, read_thresholds
from logitstat.results.evaluation.base import MEASURE_TITLES, Observations, format_reasons
from logitstat.results.evaluation.classifier import RATE_NAMES, ClassifierEvaluation
from logitstat.results.evaluation.ranking import (
    RANK_MEASURES,
    UNKNOWN_DESIGN_REASON,
    RankMeasures,
    tabulate_groups,
)
from logitstat.utils.formatting import (
    format_count,
    format_fixed,
    format_percent,
    format_significant,
    to_python_scalar,
)
from logitstat.utils.typing import Array, Label
from logitstat.utils.validation import validate_choice, validate_fraction

UTILITY_TOLERANCE = 1e-13  # relative; thresholds whose utilities differ only by rounding are tied
DEFAULT_THRESHOLDS = np.arange(1, 100) / 100
DEFAULT_GRADE_COUNT = 10

_THRESHOLD_MEASURES = ("accuracy", "base_rate", *RATE_NAMES)
_CLINICAL_NAMES = frozendict(recall="sensitivity", precision="ppv")
_LOSS_MEASURES = ("log_loss", "brier")
_CALIBRATION_MEASURES = ("calibration_slope", "calibration_intercept")


class BinaryEvaluation(RankMeasures, ClassifierEvaluation):
    """The evaluation of a binary outcome.

    Attributes
    ----------
    labels : tuple
        The non-event and the event.
    threshold : float
        The event is predicted where its probability is at least this.
    event_description : str
        The event as tables and plots name it, such as "default = yes".
    """

    _outcome_description = "two classes"
    _measure_names = (
        *_THRESHOLD_MEASURES,
        "error_rate",
        *RANK_MEASURES,
        *_LOSS_MEASURES,
        *_CALIBRATION_MEASURES,
    )
    _attribute_hint = "Its summary() lists the available measures."

    def __init__(
        self,
        observations: Observations,
        probabilities: Array,
        labels: Sequence[Label] = (0, 1),
        threshold: float = 0.5,
        log_odds: Array | None = None,
        event_description: str = "",
    ) -> None:
        """Both arrays are `(row_count,)`. Ranks, the log loss and calibration prefer `log_odds`."""
        validate_fraction("threshold", threshold, inclusive=True)
        super().__init__(observations, probabilities, labels)
        self.threshold = float(threshold)
        self._log_odds = None if log_odds is None else log_odds[self._scored_rows]
        self.event_description = event_description or self._describe_event()

    @cached_property
    def brier(self) -> float:
        """The mean squared difference between the probability and the 0/1 outcome."""
        return self._compute_mean((self._y - self._predicted) ** 2)

    @cached_property
    def calibration_slope(self) -> float:
        """The logistic slope of the outcome on the predicted log-odds. Below 1, they are too extreme."""
        return float(self._recalibrations[1].coefficients[1])

    @cached_property
    def calibration_intercept(self) -> float:
        """The logistic intercept with the predicted log-odds as an offset. Above 0, they are too low."""
        return float(self._recalibrations[0].coefficients[0])

    def thresholds(self) -> pd.DataFrame:
        """Return `threshold, precision, recall, specificity, f1, accuracy` at each distinct probability.

        Examples
        --------
        >>> import logitstat as ls
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.thresholds().accuracy.tolist()
        [0.75, 0.5, 0.75, 0.5]
        """
        return self._tabulate_rates(
            self._threshold_counts, ["precision", "recall", "specificity", "f1", "accuracy"]
        )

    def calibration(self, groups: int = 10, alpha: float = 0.05) -> pd.DataFrame:
        """Return the predicted and observed event rates by quantile group, in ascending order of score.

        Parameters
        ----------
        groups : int
            The number of quantile groups; ties stay in one group.
        alpha : float
            One minus the confidence level.

        Returns
        -------
        DataFrame
            `rows, events, predicted, observed, ci_lower, ci_upper`. The interval is Wilson's: with
            clusters or sampling weights, on the effective sample size.

        Examples
        --------
        >>> import logitstat as ls
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.calibration(2).predicted.round(3).tolist()
        [0.225, 0.6]
        """
        critical_value, table = self._compute_critical_value(alpha), self._group_rows(groups)
        rates, sizes = table.event_counts / table.row_counts, table.row_counts
        if self._df is not None:
            group_indices = np.searchsorted(table.min_scores, self._scores, "right") - 1
            sizes = self._units.estimate_rates(self._y, group_indices, len(rates)).effective_sizes
        lower, upper = compute_wilson_interval(rates, sizes, critical_value)
        return tabulate_groups(
            rows=table.row_counts,
            events=table.event_counts,
            predicted=table.expected_counts / table.row_counts,
            observed=rates,
            ci_lower=lower,
            ci_upper=upper,
        )

    def compute_calibration_curve(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return a smooth calibration curve: the logistic regression on a spline of the predicted log-odds.

        The restricted cubic spline has 3 knots; 4 if each class has 100 rows, and 5 if each has 500.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.

        Returns
        -------
        DataFrame
            `predicted, observed, ci_lower, ci_upper`, over the range of the predictions. The intervals are
            pointwise, and allow for clusters, sampling weights and a survey design.

        Examples
        --------
        >>> import logitstat as ls
        >>> evaluation = ls.Logit("TF ~ FICO", ls.datasets.load("loans")).cross_validate()
        >>> evaluation.compute_calibration_curve().columns.tolist()
        ['predicted', 'observed', 'ci_lower', 'ci_upper']
        """
        critical_value = self._compute_critical_value(alpha)
        curve = self._calibration_sample.fit_curve(self._has_sampling_weights)
        if curve is None:
            raise DataError(f"There is no smooth calibration curve: {self.reasons['calibration_slope']}.")
        half_widths = critical_value * curve.std_errors
        return pd.DataFrame(
            {
                "predicted": expit(curve.predicted),
                "observed": expit(curve.observed),
                "ci_lower": expit(curve.observed - half_widths),
                "ci_upper": expit(curve.observed + half_widths),
            }
        )

    @returns_result_frame
    def test_calibration(
        self, edges: ArrayLike | None = None, alternative: Alternative = "greater"
    ) -> pd.DataFrame:
        """Test each grade's event rate against its mean predicted probability.

        Parameters
        ----------
        edges : list of float, optional
            The probabilities at which grades start; 0 and 1 are implied. By default, the deciles.
        alternative : {"greater", "less", "two-sided"}
            By default a small p-value shows that the event rate is greater than predicted.

        Returns
        -------
        DataFrame
            By grade: `lower, upper, rows, events, predicted, observed, effective_rows, binomial_p_value,
            jeffreys_p_value`. The tests use `effective_rows`, which allows for clusters and sampling weights.

        Examples
        --------
        >>> import logitstat as ls
        >>> evaluation = ls.evaluate([0, 1, 1, 0], [0.1, 0.1, 0.6, 0.6], weights=[80, 20, 30, 20])
        >>> evaluation.test_calibration(edges=[0.5])[["observed", "binomial_p_value"]].round(3)
               observed  binomial_p_value
        grade
        1           0.2             0.002
        2           0.6             0.561
        """
        validate_choice("alternative=", alternative, ["greater", "less", "two-sided"])
        if edges is None:
            bounds = add_outer_edges(self._group_rows(DEFAULT_GRADE_COUNT).min_probabilities[1:])
        else:
            bounds = read_grade_edges(edges)
        grade_indices, grade_count = np.searchsorted(bounds[1:-1], self._predicted, "right"), len(bounds) - 1
        totals, rates, sizes = self._units.estimate_rates(self._y, grade_indices, grade_count)
        event_counts, expected_counts = (
            np.bincount(grade_indices, self._units.weights * values, grade_count)
            for values in (self._y, self._predicted)
        )
        predicted = divide_counts(expected_counts, totals)
        binomial, jeffreys = compute_grade_p_values(rates, sizes, predicted, alternative)
        frame = tabulate_groups(
            lower=bounds[:-1],
            upper=bounds[1:],
            rows=totals,
            events=event_counts,
            predicted=predicted,
            observed=rates,
            effective_rows=sizes,
            binomial_p_value=binomial,
            jeffreys_p_value=jeffreys,
        ).rename_axis("grade")
        frame.attrs["notes"] = self._complete_notes([])
        return frame

    def compute_net_benefit(
        self, thresholds: ArrayLike | None = None, *, population_event_rate: float | None = None
    ) -> pd.DataFrame:
        """Return the net benefit of acting on the rows whose probability is at least each threshold.

        The net benefit is `(true positives - false positives * t / (1 - t)) / rows` at threshold t.

        Parameters
        ----------
        thresholds : float or list of float, optional
            By default 0.01, 0.02, ..., 0.99.
        population_event_rate : float, optional
            For a case-control sample, the event rate of the population that the probabilities describe.

        Returns
        -------
        DataFrame
            `threshold, net_benefit`, and the net benefits of the strategies `treat_all` and `treat_none`.

        Examples
        --------
        >>> import logitstat as ls
        >>> ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute_net_benefit([0.2, 0.5])
           threshold  net_benefit  treat_all  treat_none
        0        0.2       0.4375      0.375         0.0
        1        0.5       0.2500      0.000         0.0
        """
        values = DEFAULT_THRESHOLDS if thresholds is None else read_thresholds(thresholds)
        if population_event_rate is not None:
            validate_fraction("population_event_rate", population_event_rate)
            if reason := self._explain_absent_class():
                raise DataError(f"population_event_rate= requires both classes, but {reason}.")
        model, treat_all = compute_net_benefit(self._threshold_counts, values, population_event_rate)
        return pd.DataFrame(
            {"threshold": values, "net_benefit": model, "treat_all": treat_all, "treat_none": 0.0}
        )

    def tabulate_metrics(self, alpha: float = 0.05) -> Table:
        """Tabulate discrimination, calibration and the rates at the threshold, with confidence intervals.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.

        Returns
        -------
        Table
            Its `to_frame()` has `label, estimate, std_error, ci_lower, ci_upper` for `base_rate, auc, brier,
            observed_expected_ratio, calibration_intercept, calibration_slope, sensitivity, specificity, ppv,
            npv, accuracy`. The intervals allow for clusters, sampling weights and a survey design.

        Examples
        --------
        >>> import logitstat as ls
        >>> table = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).tabulate_metrics()
        >>> table.to_frame().loc["sensitivity", ["estimate", "ci_lower", "ci_upper"]].astype(float).round(2)
        estimate    0.50
        ci_lower    0.09
        ci_upper    0.91
        Name: sensitivity, dtype: float64
        """
        estimates = self._estimate_intervals(self._compute_critical_value(alpha))
        frame = pd.DataFrame(map(estimates.get, METRIC_LABELS), pd.Index(METRIC_LABELS, name="measure"))
        frame.insert(0, "label", list(METRIC_LABELS.values()))
        if self._has_unknown_design:
            frame["std_error"] = np.nan
        reasons = {_CLINICAL_NAMES.get(name, name): reason for name, reason in self.reasons.items()}
        if self._has_unknown_design or "auc" in reasons:
            reasons.pop("auc_ci", None)
        titles = METRIC_LABELS | {"auc_ci": "C-statistic interval"}
        notes = [
            "PPV and NPV: positive and negative predictive value. Perfect calibration has a ratio of 1, an "
            "intercept of 0 and a slope of 1.",
            self._describe_interval_methods(),
            *format_reasons({name: reasons[name] for name in titles if name in reasons}, titles),
        ]
        return Table(
            f"Predictive performance on {format_count(self.nobs, 'row')}",
            [build_metric_grid(frame, self.threshold, alpha)],
            frame,
            [f"Event: {self.event_description}"],
            self._complete_notes(notes),
        )

    def best_threshold(
        self,
        method: Literal["youden", "f1"] | None = None,
        *,
        costs: Mapping[str, float] | None = None,
        benefits: Mapping[str, float] | None = None,
    ) -> float:
        """Return the threshold that maximizes a criterion on these rows. Ties go to the highest threshold.

        Parameters
        ----------
        method : {"youden", "f1"}, optional
            The criterion. The default is Youden's index, recall + specificity - 1.
        costs, benefits : dict, optional
            In place of `method`: the cost or benefit of a row in each cell (`"tp", "fp", "fn", "tn"`).

        Examples
        --------
        >>> import logitstat as ls
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.best_threshold(costs={"fp": 1, "fn": 5})
        0.35
        """
        counts = self._threshold_counts
        cells = counts.confusion_counts
        if costs is None and benefits is None:
            validate_choice("method", "youden" if method is None else method, ["youden", "f1"])
            utilities = (cells.compute_rate("f1") if method == "f1" else counts.tpr - counts.fpr)[1:]
        elif method is None:
            utilities = _sum_amounts(cells, benefits) - _sum_amounts(cells, costs)
        else:
            raise DataError("Pass best_threshold either method= or costs= and benefits=, not both.")
        if np.isnan(self.auc):
            return np.nan
        is_optimal = utilities >= utilities.max() - UTILITY_TOLERANCE * np.abs(utilities).max()
        threshold = float(counts.thresholds[-len(utilities) :][is_optimal.argmax()])
        # If predicting no events is optimal, a threshold of 1 does so unless a probability equals 1.
        return min(threshold, 1.0) if counts.probabilities[0] < 1 else threshold

    @property
    def reasons(self) -> dict[str, str]:
        """The reason for each measure that is NaN or infinite."""
        nonevent, event = map(format_level, self.labels)
        absent_class = self._explain_absent_class()
        log_loss_reason = self._explain_infinite_log_loss()
        calibration_reason = log_loss_reason.get(
            "log_loss", "the probabilities are all equal, separate the classes, or are too extreme to refit"
        )
        candidates = dict.fromkeys(self._measure_names, absent_class or calibration_reason) | log_loss_reason
        candidates["precision"] = f"no row is predicted to be {event}"
        candidates["npv"] = f"no row is predicted to be {nonevent}"
        reasons = {
            name: reason for name, reason in candidates.items() if not np.isfinite(getattr(self, name))
        }
        return reasons | self._explain_undefined_interval()

    def summary(self) -> Table:
        """Return the confusion matrix and the measures, with a footnote for each one that is undefined."""
        left_cells = [self._format_measure(name) for name in _THRESHOLD_MEASURES]
        right_cells = self._format_rank_measures()
        right_cells += map(self._format_measure, (*_LOSS_MEASURES, *_CALIBRATION_MEASURES))
        header = [f"At threshold {self.threshold:g}", "", "Over all thresholds", ""]
        rows = [[*left, *right] for left, right in zip_longest(left_cells, right_cells, fillvalue=["", ""])]
        heading = [f"Event: {self.event_description}", self._format_accuracy()]
        grids = [self._build_confusion_grid(), Grid(header, rows, "lrlr")]
        return self._build_table(heading, grids, self._build_rank_notes())

    @property
    def _scores(self) -> Array:
        return self._predicted if self._log_odds is None else self._log_odds

    @cached_property
    def _score_counts(self) -> ranking.ScoreCounts:
        return ranking.count_scores(self._y, self._predicted, self._weights, log_odds=self._log_odds)

    @cached_property
    def _threshold_counts(self) -> ranking.ScoreCounts:
        """A threshold cannot split scores whose probabilities round to the same value."""
        return self._score_counts.merge_ties(self._score_counts.probabilities)

    def _compute_validation_measures(self, tolerance: float) -> dict[str, float]:
        sample = self._calibration_sample
        shift, line = (sample.aggregate_rows() if tolerance else sample).fit_shift_and_line(tolerance)
        return super()._compute_validation_measures(tolerance) | {
            "calibration_intercept": shift.coefficients[0],
            "calibration_slope": line.coefficients[1],
            "recalibration_intercept": line.coefficients[0],
        }

    def _compute_observed_log_probabilities(self) -> Array:
        if self._log_odds is None:
            return np.log(np.abs(1 - self._y - self._predicted))
        return log_expit((2 * self._y - 1) * self._log_odds)

    def _predict_class_indices(self) -> Array:
        return self._predicted >= self.threshold

    def _reduce_classes(self, values: Array) -> float:
        return float(values[1])

    def _format_measure(self, name: str) -> list[str]:
        value = getattr(self, name)
        if name in _THRESHOLD_MEASURES and name != "f1":
            return [MEASURE_TITLES[name], format_percent(value)]
        return [
            MEASURE_TITLES[name],
            format_significant(value) if name in _LOSS_MEASURES else format_fixed(value, 3),
        ]

    @cached_property
    def _calibration_sample(self) -> CalibrationSample:
        log_odds = self._log_odds
        if log_odds is None:
            with np.errstate(divide="ignore"):
                log_odds = np.log(self._predicted / (1 - self._predicted))
        units = None if self._df is None else self._units
        return CalibrationSample.from_rows(self._y, log_odds, self._weights, units)

    @cached_property
    def _recalibrations(self) -> tuple[Recalibration, Recalibration]:
        return self._calibration_sample.fit_shift_and_line()

    def _describe_interval_methods(self) -> str:
        if self._has_unknown_design:
            return f"Intervals are not computed, because {UNKNOWN_DESIGN_REASON}."
        if self._has_sampling_weights:
            return (
                f"Intervals allow for {self._describe_design()}: Wilson's on the effective sample size for "
                "proportions, and linearized Wald intervals for the other measures."
            )
        return describe_interval_methods(self._cluster_count)

    def _estimate_intervals(self, critical_value: float) -> dict[str, intervals.MeasureInterval]:
        units, sample = self._units, self._calibration_sample
        estimates = intervals.estimate_rate_intervals(
            self._y, self._predict_class_indices(), units, critical_value
        )
        estimates["observed_expected_ratio"] = intervals.estimate_observed_expected_ratio(
            estimates["base_rate"], self._compute_mean(self._predicted), critical_value
        )
        for name, (value, std_error) in {
            "auc": (self.auc, np.sqrt(self._auc_variance)),
            "brier": units.estimate_mean((self._y - self._predicted) ** 2),
        }.items():
            estimates[name] = intervals.build_wald_interval(value, std_error, critical_value, True)
        for name, fit in zip(_CALIBRATION_MEASURES, reversed(self._recalibrations), strict=True):
            std_error = np.sqrt(sample.compute_covariance(fit)[-1, -1])
            estimates[name] = intervals.build_wald_interval(fit.coefficients[-1], std_error, critical_value)
        return estimates


def _sum_amounts(cells: ConfusionCounts, amounts: Mapping[str, float] | None) -> Array:
    """Return the total cost or benefit at each threshold, from the amount for one row in each cell."""
    totals = np.zeros(len(cells.tp))
    if amounts is None:
        return totals
    if not isinstance(amounts, Mapping) or not amounts:
        raise DataError("costs and benefits must be dicts by cell, as in costs={'fp': 1, 'fn': 5}.")
    for cell, amount in amounts.items():
        validate_choice("cell", cell, ConfusionCounts._fields)
        if not isinstance(amount, Real) or not np.isfinite(float(amount)):
            raise DataError(
                f"The amount for {cell!r} must be a finite number, not {to_python_scalar(amount)!r}."
            )
        totals += float(amount) * getattr(cells, cell)
    return totals
