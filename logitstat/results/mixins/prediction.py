"""Predictions and residuals of a fitted model."""

from functools import partial
from typing import Literal

import pandas as pd

from logitstat.estimation.estimate import Estimate
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.random_effects import RandomEffectsMode, resolve_mode
from logitstat.results.predictions import (
    PredictionOptions,
    apply_to_data,
    compute_residuals,
    predict_values,
    tabulate_intervals,
)
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import (
    Array,
    ColumnValues,
    TableData,
    UnseenPolicy,
)


class PredictionMixin:
    _fitted: FittedModel
    _estimate: Estimate

    @enter_call_context("Predicting")
    def predict(
        self,
        data: TableData | None = None,
        which: Literal["mean", "linear"] = "mean",
        unseen: UnseenPolicy = "raise",
        *,
        offset: ColumnValues | None = None,
        groups: ColumnValues | None = None,
        random_effects: RandomEffectsMode | None = None,
    ) -> pd.Series | pd.DataFrame | Array:
        """Predict each row. The result is NaN where an input is missing or the fit does not determine it.

        Parameters
        ----------
        data : frame, dict or Series, optional
            Columns are matched by name. A dict of scalars, or a Series, is one row. By default, the
            training rows. A Dask frame gives a lazy result.
        which : {"mean", "linear"}
            The probability or mean, or the linear predictor.
        unseen : {"raise", "nan", "reference"}
            How to handle a level that the training data does not contain.
        offset, groups : array or Series, optional
            Only if the model was given these by value, not by name.
        random_effects : {"conditional", "marginal", "zero"}, optional
            For a mixed model: use each group's own effects (the default), integrate over the effects, or set
            them to 0. An unseen or missing group gets the marginal prediction.

        Returns
        -------
        Series, or a DataFrame with a column for each class. An array gives an array.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.predict({"FICO": 720, "Amount": 10_000}).round(2).tolist()
        [0.72]
        """
        options = PredictionOptions(
            unseen, offset, groups, resolve_mode(self._estimate, random_effects, "conditional")
        )
        return apply_to_data(partial(predict_values, which=which), self._fitted, data, options)

    @enter_call_context("Predicting")
    def predict_interval(
        self,
        data: TableData | None = None,
        alpha: float = 0.05,
        unseen: UnseenPolicy = "raise",
        *,
        offset: ColumnValues | None = None,
        groups: ColumnValues | None = None,
        random_effects: RandomEffectsMode | None = None,
    ) -> pd.DataFrame:
        """Return predictions with standard errors, and intervals computed on the link scale.

        Parameters
        ----------
        data, unseen, offset, groups
            As for `predict`.
        alpha : float
            1 minus the confidence level.
        random_effects : {"marginal", "zero"}, optional
            As for `predict`, but marginal by default.

        Returns
        -------
        DataFrame
            `predicted, se, ci_lower, ci_upper`. With several classes, a row for each row and `outcome`.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.predict_interval({"FICO": 720, "Amount": 10_000}).round(2)
           predicted    se  ci_lower  ci_upper
        0       0.72  0.02      0.68      0.75
        """
        options = PredictionOptions(
            unseen, offset, groups, resolve_mode(self._estimate, random_effects, "marginal")
        )
        return apply_to_data(partial(tabulate_intervals, alpha=alpha), self._fitted, data, options)

    @property
    def fittedvalues(self) -> pd.Series | pd.DataFrame:
        """The linear predictor on the rows used, offset included."""
        return self.predict(which="linear")

    @property
    def resid_response(self) -> pd.Series | pd.DataFrame:
        """The outcome minus its prediction; with trials, as proportions."""
        return compute_residuals(self._fitted, "response")

    @property
    def resid_pearson(self) -> pd.Series | pd.DataFrame:
        """Each residual divided by its standard deviation under the model."""
        return compute_residuals(self._fitted, "pearson")

    @property
    def resid_dev(self) -> pd.Series | pd.DataFrame:
        """The signed square root of each row's deviance; unsigned with several classes."""
        return compute_residuals(self._fitted, "deviance")
