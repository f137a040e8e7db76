"""Logistic regressions of a binary outcome on its predicted log-odds (Cox, 1958)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from logitstat.errors import ConvergenceError
from logitstat.families.glm import LOGIT_FAMILY
from logitstat.formula.knots import MIN_RESTRICTED_KNOT_COUNT, FrequencyTable
from logitstat.formula.splines import apply_restricted_spline
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import InformationFactor
from logitstat.linalg.roundoff import DOUBLE_ROUNDOFF
from logitstat.metrics.sampling_variance import SamplingUnits
from logitstat.solvers.basis import Basis
from logitstat.solvers.continuation import continue_solution
from logitstat.solvers.maximum_likelihood import fit_logit_arrays
from logitstat.solvers.problem import Problem, Solution
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import Array

# The quantiles of Harrell's knots (Regression Modeling Strategies, section 2.4.6), by the minimum number of
# observations in the smaller class at which they are used.
KNOT_QUANTILES = frozendict(
    {
        500: (0.05, 0.275, 0.5, 0.725, 0.95),
        100: (0.05, 0.35, 0.65, 0.95),
        0: (0.1, 0.5, 0.9),
    }
)
CURVE_POINT_COUNT = 201
CURVE_TAIL_SHARE = 0.001  # the curve omits this share of the predictions at each end, which is too sparse

# Replacing log-odds by the means of bins this narrow changes a calibration coefficient by about 3e-5.
MAX_BIN_WIDTH = 0.02  # in log-odds
MIN_BIN_COUNT = 200
MAX_BIN_COUNT = 10_000  # log-odds with a wider range are not binned


class Recalibration(NamedTuple):
    """`columns` is `(column_count, row_count)`. The coefficients are NaN unless all are finite."""

    coefficients: Array
    columns: Array
    offset: Array | None


class CalibrationCurve(NamedTuple):
    """The observed log-odds and their standard errors at a grid of predicted log-odds."""

    predicted: Array
    observed: Array
    std_errors: Array


@dataclass(frozen=True)
class CalibrationSample:
    """Outcomes with finite predicted log-odds. Each array is `(row_count,)`.

    `units` is None for independent rows without sampling weights, whose covariance is model-based.
    """

    y: Array
    log_odds: Array
    weights: Array | None
    units: SamplingUnits | None

    @classmethod
    def from_rows(
        cls, y: Array, log_odds: Array, weights: Array | None, units: SamplingUnits | None
    ) -> CalibrationSample:
        """Omit infinite log-odds. If one of them is wrong, no recalibration exists, and no row is kept."""
        is_kept = np.isfinite(log_odds)
        if is_kept.all():
            return cls(y, log_odds, weights, units)
        is_kept &= ((log_odds > 0) == y)[~is_kept].all()
        weights = None if weights is None else weights[is_kept]
        return cls(y[is_kept], log_odds[is_kept], weights, units and units.take_rows(is_kept))

    def aggregate_rows(self) -> CalibrationSample:
        """Return an approximation without `units`: one weighted row for each class in each narrow bin."""
        lower, upper = self.log_odds.min(initial=np.inf), self.log_odds.max(initial=-np.inf)
        if not 0 < upper - lower < MAX_BIN_WIDTH * MAX_BIN_COUNT:
            return self
        width = min(MAX_BIN_WIDTH, (upper - lower) / MIN_BIN_COUNT)
        cells = (2 * np.rint((self.log_odds - lower) / width) + self.y).astype(np.intp)
        totals = np.bincount(cells, self.weights).astype(float)
        sums = np.bincount(cells, self.log_odds if self.weights is None else self.log_odds * self.weights)
        indices = np.flatnonzero(totals)
        return CalibrationSample(indices % 2.0, sums[indices] / totals[indices], totals[indices], None)

    @enter_call_context()
    def fit_shift_and_line(self, tolerance: float = 0.0) -> tuple[Recalibration, Recalibration]:
        """Fit an intercept with the log-odds as an offset, and an intercept with a slope.

        Both start from perfect calibration, where they share one pass. `tolerance` is a Newton decrement.
        """
        columns, shift, line = _build_columns(self.log_odds, ()), None, None
        if 0 < self.y.sum() < len(self.y):
            start = self._build_start(columns, None, np.array([0.0, 1.0]))
            value = start.evaluate_objective(start.point, True)
            assert value.information is not None
            line = continue_solution(start, tolerance, value)
            value = value._replace(score=value.score[:1], information=value.information[:1, :1])
            shift = continue_solution(
                self._build_start(columns[:1], self.log_odds, np.zeros(1)), tolerance, value
            )
        return (
            self._fit_columns(columns[:1], self.log_odds, shift),
            self._fit_columns(columns, None, line),
        )

    def fit_curve(self, has_sampling_weights: bool) -> CalibrationCurve | None:
        """Fit a restricted cubic spline. If it is not identified, use fewer knots, and finally a line."""
        if not len(self.y):
            return None
        values, codes = np.unique(self.log_odds, return_inverse=True)
        frequencies = None if has_sampling_weights else self.weights
        table = FrequencyTable(values, np.bincount(codes, frequencies))
        smaller_class_count = np.bincount(self.y.astype(np.intp), frequencies, 2).min()
        knot_sets = (
            tuple(np.unique(table.compute_quantiles(quantiles)))
            for min_count, quantiles in KNOT_QUANTILES.items()
            if smaller_class_count >= min_count
        )
        for knots in (*(knots for knots in knot_sets if len(knots) >= MIN_RESTRICTED_KNOT_COUNT), ()):
            fit = self._fit_columns(_build_columns(self.log_odds, knots))
            if not np.isnan(fit.coefficients).any():
                grid = _build_grid(*table.compute_quantiles([CURVE_TAIL_SHARE, 1 - CURVE_TAIL_SHARE]))
                columns = _build_columns(grid, knots)
                variances = np.vecdot(columns, self.compute_covariance(fit) @ columns, axis=0)
                return CalibrationCurve(grid, fit.coefficients @ columns, np.sqrt(variances.clip(0)))
        return None

    def compute_covariance(self, fit: Recalibration) -> Array:
        """Return the inverse information, or with `units` the sandwich estimate."""
        coefficients, columns, offset = fit
        if np.isnan(coefficients).any():
            return np.full((len(columns),) * 2, np.nan)
        predictor = coefficients @ columns + (0.0 if offset is None else offset)
        means = expit(predictor)
        row_weights = means * expit(-predictor) * (1.0 if self.weights is None else self.weights)
        factor = InformationFactor(columns * row_weights @ columns.T).covariance_factor
        bread = factor @ factor.T
        if self.units is None:
            return bread
        return self.units.compute_sum_covariance(bread @ columns * (self.y - means))

    def _build_start(self, columns: Array, offset: Array | None, params: Array) -> Solution:
        source = MemorySource(Block((columns,), y=self.y, weights=self.weights, offset=offset))
        indices, ones = np.arange(len(columns)), np.ones(len(columns))
        problem = Problem(source, LOGIT_FAMILY, DOUBLE_ROUNDOFF * ones, 0, ())
        return Solution(problem, source, LOGIT_FAMILY, Basis.from_columns(indices, ones), indices, params)

    def _fit_columns(
        self, columns: Array, offset: Array | None = None, solution: Solution | None = None
    ) -> Recalibration:
        if solution is not None:
            return Recalibration(solution.params, columns, offset)
        undefined = Recalibration(np.full(len(columns), np.nan), columns, offset)
        if not 0 < self.y.sum() < len(self.y):
            return undefined
        try:
            coefficients = fit_logit_arrays(self.y, columns, self.weights, offset)
        except ConvergenceError:  # the information underflows if every log-odds is extreme
            return undefined
        return Recalibration(coefficients, columns, offset) if np.isfinite(coefficients).all() else undefined


def _build_columns(log_odds: Array, knots: tuple[float, ...]) -> Array:
    basis = apply_restricted_spline(log_odds, knots).T if knots else log_odds
    return np.vstack([np.ones(len(log_odds)), basis])


def _build_grid(lower: float, upper: float) -> Array:
    """Return log-odds between two bounds. Their spacing is fine on the probability scale too."""
    angles = np.linspace(np.arctan(lower), np.arctan(upper), CURVE_POINT_COUNT)
    return np.tan(angles)
