"""Results of models for a categorical or count outcome."""

from functools import partial
from typing import Self

import pandas as pd

from logitstat.estimation.scorecard_info import ScoreScale
from logitstat.inference.fitted_model import DEFAULT_ALPHA, FittedModel
from logitstat.inference.random_effects import RandomEffectsMode, resolve_mode, tabulate_random_effects
from logitstat.results.base import Results, complete_estimate
from logitstat.results.predictions import (
    PredictionOptions,
    apply_to_data,
    predict_classes,
)
from logitstat.scorecard.bin_tables import tabulate_bins
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import Array, ColumnValues, IntervalMethod, StepSizes, TableData, UnseenPolicy
lazy from logitstat.diagnostics.brant import compute_brant_tests
lazy from logitstat.inference.hypothesis import Test, tabulate_tests
lazy from logitstat.inference.intercept_adjustment import adjust_intercept
lazy from logitstat.inference.pseudo_r_squared import compute_pseudo_r_squared
lazy from logitstat.inference.ratios import compute_odds_ratios, compute_ratios
lazy from logitstat.inference.variance_components import (
    compute_icc,
    compute_median_odds_ratio,
    compute_random_effects_test,
    tabulate_variance_components,
)
lazy from logitstat.inference.working_correlation import require_gee, tabulate_working_correlation
lazy from logitstat.report.labels import LabelArgument
lazy from logitstat.report.result_frame import returns_result_frame
lazy from logitstat.report.table import Table
lazy from logitstat.results.scorecard import Scorecard
lazy from logitstat.scorecard.development import describe_development


class LogitResults(Results):
    """A fitted model of a categorical or count outcome: the members of `Results`, and effect measures.

    Examples
    --------
    >>> import logitstat as ls
    >>> round(ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit().prsquared, 1)
    0.5
    """

    @property
    def prsquared(self) -> float:
        """McFadden's pseudo-R²."""
        return self._fitted.null_statistics.prsquared

    @enter_call_context()
    def pseudo_rsquared(self, kind: str = "mcfadden") -> float:
        """Return a pseudo-R².

        Parameters
        ----------
        kind : {"mcfadden", "cox_snell", "nagelkerke", "tjur"}
            Tjur's, for a binary outcome, is the mean prediction among events minus that among non-events.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> round(res.pseudo_rsquared("nagelkerke"), 1)
        0.7
        """
        return compute_pseudo_r_squared(self._fitted, kind)

    @enter_call_context()
    @returns_result_frame
    def odds_ratios(
        self, per: StepSizes = None, alpha: float = 0.05, method: IntervalMethod | None = None
    ) -> pd.DataFrame:
        """Return the odds ratio of each slope; in a multinomial model, relative risk ratios.

        Parameters
        ----------
        per : dict or "sd", optional
            The step for numeric coefficients; "sd" is each one's standard deviation.
        alpha, method
            As for `conf_int`.

        Returns
        -------
        DataFrame
            `odds_ratio, ci_lower, ci_upper, p_value`.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.odds_ratios(per={"FICO": 10, "Amount": 1000}).round(2)
                odds_ratio  ci_lower  ci_upper  p_value
        FICO          2.42      2.25      2.60      0.0
        Amount        0.84      0.82      0.85      0.0
        """
        return compute_odds_ratios(self._fitted, per, alpha, method)

    @enter_call_context()
    @returns_result_frame
    def compute_ratios(
        self, per: StepSizes = None, alpha: float = 0.05, method: IntervalMethod | None = None
    ) -> pd.DataFrame:
        """Return `exp(step * coefficient)` for each slope, named by the model's effect measure.

        Parameters
        ----------
        per, alpha, method
            As for `odds_ratios`.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Poisson("complication ~ age + diabetes", ls.datasets.load("study")).fit()
        >>> res.compute_ratios(per={"age": 10}).columns.tolist()
        ['risk_ratio', 'ci_lower', 'ci_upper', 'p_value']
        """
        return compute_ratios(self._fitted, per, alpha, method)

    @enter_call_context("Predicting")
    def classify(
        self,
        data: TableData | None = None,
        threshold: float = 0.5,
        unseen: UnseenPolicy = "raise",
        *,
        offset: ColumnValues | None = None,
        groups: ColumnValues | None = None,
        random_effects: RandomEffectsMode | None = None,
    ) -> pd.Series | Array:
        """Return each row's predicted class label, or a missing value where there is no prediction.

        Parameters
        ----------
        data, unseen, offset, groups, random_effects
            As for `predict`.
        threshold : float
            The lowest probability at which the event is predicted. It applies only to a binary outcome;
            with several classes, the most probable class is predicted.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.classify({"FICO": [680, 760], "Amount": 10_000}).tolist()
        [False, True]
        """
        options = PredictionOptions(
            unseen, offset, groups, resolve_mode(self._estimate, random_effects, "conditional")
        )
        return apply_to_data(partial(predict_classes, threshold=threshold), self._fitted, data, options)

    @enter_call_context("Tabulating")
    def odds_ratio_table(
        self,
        crude: bool = True,
        per: StepSizes = None,
        labels: LabelArgument = None,
        alpha: float = 0.05,
        method: IntervalMethod | None = None,
    ) -> Table:
        """Tabulate events, crude and adjusted odds ratios, and p-values, as in a paper's "Table 2".

        Parameters
        ----------
        crude, per, labels, alpha, method
            As for `tabulate_effects`. This is its "odds_ratio" case, which requires the logit link.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Term", ls.datasets.load("loans")).fit()
        >>> res.odds_ratio_table(per={"FICO": 10}).to_frame()["level"].tolist()
        ['per 10', '36 months', '60 months']
        """
        return self.tabulate_effects(
            "odds_ratio", crude=crude, per=per, labels=labels, alpha=alpha, method=method
        )

    @enter_call_context()
    def get_bin_table(self, variable: str, data: TableData | None = None) -> pd.DataFrame:
        """Return the bins that `encode_woe` learned for a variable, with counts and weights of evidence.

        Parameters
        ----------
        variable : str
            A column, or the name of its term.
        data : frame, optional
            New rows to count in the same bins. By default, the training rows.

        Returns
        -------
        DataFrame
            `bin, count, share, nonevents, events, event_rate, woe, iv`, for each bin that has rows. With
            `data`, these describe the new rows, and `training_woe` is the value that the model uses.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ encode_woe(FICO, edges=[700, 750])", ls.datasets.load("loans")).fit()
        >>> res.get_bin_table("FICO")["bin"].tolist()
        ['[-inf, 700)', '[700, 750)', '[750, inf)']
        """
        return tabulate_bins(self._estimate.design, variable, data)

    @enter_call_context()
    def adjust_intercept(self, population_event_rate: float) -> Self:
        """Return the result with the intercept of a population, after sampling on the outcome.

        The slopes, their standard errors and the likelihood are unchanged. It requires the logit link.

        Parameters
        ----------
        population_event_rate : float
            The proportion of events in the population that the rows were sampled from.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ 1", ls.datasets.load("loans")).fit()
        >>> round(float(res.adjust_intercept(0.05).predict().iloc[0]), 4)
        0.05
        """
        estimate = adjust_intercept(complete_estimate(self._fitted), population_event_rate)
        return type(self)(FittedModel(estimate, dataset=self._fitted.dataset), self.model)

    @enter_call_context()
    def build_scorecard(
        self,
        base_score: float = 600,
        base_odds: float = 50,
        points_to_double_odds: float = 20,
        *,
        round_points: bool = False,
    ) -> Scorecard:
        """Scale a logistic model to points. Each term must be an `encode_woe` term or a factor.

        Parameters
        ----------
        base_score, base_odds, points_to_double_odds, round_points
            As for `fit_scorecard`.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ encode_woe(FICO) + Term", ls.datasets.load("loans")).fit()
        >>> res.build_scorecard().variables
        ['FICO', 'Term']
        """
        scale = ScoreScale(base_score, base_odds, points_to_double_odds, round_points)
        return Scorecard(self, describe_development(self._fitted, scale))

    @property
    @enter_call_context()
    def variance_components(self) -> pd.DataFrame:
        """For a mixed model: `group, term, std_dev, ci_lower, ci_upper, correlation`, with 95% intervals.

        Each standard deviation has a row, followed by a row for each correlation.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("complication ~ age + (1 | clinic)", ls.datasets.load("study")).fit()
        >>> res.variance_components[["group", "term"]].to_numpy().tolist()
        [['clinic', 'Intercept']]
        """
        return tabulate_variance_components(self._estimate, DEFAULT_ALPHA)

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """For a mixed model: a frame for each grouping, of conditional modes and their `<term>_std_dev`."""
        return tabulate_random_effects(self._estimate)

    @property
    def icc(self) -> float:
        """For random intercepts: the latent correlation of two observations that share all their groups."""
        return compute_icc(self._estimate)

    @property
    def median_odds_ratio(self) -> float:
        """For random intercepts: the median odds ratio between two groups, the higher against the lower."""
        return compute_median_odds_ratio(self._estimate)

    def test_random_effects(self) -> Test:
        """Test that every variance is 0, by the likelihood ratio against a mixture of χ² distributions.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("complication ~ age + (1 | clinic)", ls.datasets.load("study")).fit()
        >>> res.test_random_effects()
        mixture χ²(1) = ...
        """
        return compute_random_effects_test(self._estimate)

    @property
    def working_correlation(self) -> pd.DataFrame:
        """After GEE: the working correlation matrix, by time or by position in a cluster, up to 100 rows."""
        return tabulate_working_correlation(self._estimate)

    @property
    def qic(self) -> float:
        """After GEE: Pan's quasi-likelihood information criterion. Lower is better."""
        return require_gee(self._estimate, "qic").qic


class OrderedLogitResults(LogitResults):
    """A fitted proportional-odds model: the members of `LogitResults`, and the Brant test.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.OrderedLogit("party ~ age", ls.datasets.load("election")).fit().params.index[0]
    'age'
    """

    @enter_call_context("Testing")
    @returns_result_frame
    def brant(self) -> pd.DataFrame:
        """Run Brant's test that the odds ratios are equal at every cut-point, overall and for each term.

        Examples
        --------
        >>> import logitstat as ls
        >>> ls.OrderedLogit("party ~ age + income", ls.datasets.load("election")).fit().brant()["df"].tolist()
        [10, 5, 5]
        """
        return tabulate_tests(compute_brant_tests(self._fitted.require_fit("brant()")))
