"""Results of least squares."""

from functools import partial
from typing import Literal

import pandas as pd

from logitstat.inference.random_effects import RandomEffectsMode, resolve_mode
from logitstat.results.base import Results
from logitstat.results.predictions import (
    PredictionOptions,
    apply_to_data,
    tabulate_intervals,
)
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import ColumnValues, TableData, UnseenPolicy
from logitstat.utils.validation import validate_choice
lazy from logitstat.inference import hypothesis
lazy from logitstat.inference.fit_statistics import compute_dispersion, compute_r_squared


class OLSResults(Results):
    """A fitted linear model: the members of `Results`, R² and the F test.

    Examples
    --------
    >>> import logitstat as ls
    >>> round(ls.OLS("invest ~ value + capital", ls.datasets.load("investment")).fit().rsquared, 2)
    0.82
    """

    @property
    def rsquared(self) -> float:
        """The proportion of the outcome's variance that is explained; with no intercept, uncentered."""
        return compute_r_squared(self._estimate)[0]

    @property
    def rsquared_adj(self) -> float:
        """R², adjusted for the number of coefficients."""
        return compute_r_squared(self._estimate)[1]

    @enter_call_context()
    def _test_null_model(self) -> hypothesis.Test:
        return hypothesis.compute_null_test(self._estimate)

    @property
    def fvalue(self) -> float:
        """The F statistic against the null model; after robust errors, Wald's."""
        return self._test_null_model().statistic

    @property
    def f_pvalue(self) -> float:
        """The p-value of `fvalue`."""
        return self._test_null_model().pvalue

    @property
    def resid(self) -> pd.Series:
        """The outcome minus its fitted value."""
        return self.resid_response

    @enter_call_context("Predicting")
    def predict_interval(
        self,
        data: TableData | None = None,
        alpha: float = 0.05,
        unseen: UnseenPolicy = "raise",
        *,
        kind: Literal["mean", "observation"] = "mean",
        offset: ColumnValues | None = None,
        groups: ColumnValues | None = None,
        random_effects: RandomEffectsMode | None = None,
    ) -> pd.DataFrame:
        """Return predictions with standard errors and intervals: `predicted, se, ci_lower, ci_upper`.

        Parameters
        ----------
        data, unseen, offset, groups, random_effects
            As for `predict`.
        alpha : float
            1 minus the confidence level.
        kind : {"mean", "observation"}
            The interval for the mean at these values, or for one new observation.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.OLS("invest ~ value", ls.datasets.load("investment")).fit()
        >>> res.predict_interval({"value": 1000}, kind="observation").shape
        (1, 4)
        """
        validate_choice("kind=", kind, ["mean", "observation"])
        variance = compute_dispersion(self._estimate, self.df_resid)
        function = partial(
            tabulate_intervals, alpha=alpha, noise_variance=variance if kind == "observation" else 0.0
        )
        options = PredictionOptions(
            unseen, offset, groups, resolve_mode(self._estimate, random_effects, "marginal")
        )
        return apply_to_data(function, self._fitted, data, options)
