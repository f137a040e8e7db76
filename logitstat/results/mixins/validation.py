"""Measures of predictive performance of a fitted model."""

from typing import Any

import pandas as pd

from logitstat.inference.fitted_model import FittedModel
from logitstat.results.predictions import (
    PredictionOptions,
)
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import (
    ColumnArgument,
    ColumnValues,
    TableData,
    UnseenPolicy,
)
lazy from logitstat.report.result_frame import returns_result_frame
lazy from logitstat.results.evaluation import Evaluation
lazy from logitstat.results.optimism import tabulate_optimism
lazy from logitstat.results.scoring import evaluate_model


class ValidationMixin:
    _fitted: FittedModel
    model: Any

    @enter_call_context("Evaluating")
    def evaluate(
        self,
        data: TableData | None = None,
        threshold: float = 0.5,
        unseen: UnseenPolicy = "raise",
        *,
        y: ColumnValues | None = None,
        offset: ColumnValues | None = None,
        groups: ColumnValues | None = None,
        sampling_weights: ColumnArgument | None = None,
    ) -> Evaluation:
        """Measure predictive performance, on new data or on the training rows.

        Parameters
        ----------
        data : frame, optional
            With the outcome, and the weights or trials if the model named them.
        threshold : float
            For a binary outcome, the lowest probability at which a row is classified as an event.
        unseen, offset, groups
            As for `predict`. Rows that cannot be scored are counted.
        y : array or Series, optional
            The outcome of new rows, for a model that was fitted to arrays.
        sampling_weights : str, Series or array, optional
            The inverse probabilities of selection of the new rows, in place of any that the model named.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> round(res.evaluate(threshold=0.67).auc, 2)
        0.94
        """
        options = PredictionOptions(unseen, offset, groups)
        return evaluate_model(self._fitted, data, y, threshold, options, sampling_weights)

    def cross_validate(
        self,
        folds: int | ColumnArgument = 10,
        groups: ColumnArgument | None = None,
        seed: int = 0,
        threshold: float = 0.5,
        disp: int | None = None,
    ) -> Evaluation:
        """Evaluate the procedure that produced this result, on out-of-fold predictions.

        Each fold repeats the transforms, any term selection and any penalty tuning.

        Parameters
        ----------
        folds, groups, seed, threshold, disp
            As for the model's `cross_validate`.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount + Purpose", ls.datasets.load("loans")).select("bic")
        >>> round(res.cross_validate(folds=5).auc, 2)
        0.94
        """
        self._fitted.require_rows("cross_validate()")
        evaluation: Evaluation = self.model.cross_validate(folds, groups, seed, threshold, disp=disp)
        return evaluation

    @returns_result_frame
    def validate_bootstrap(
        self, resample_count: int = 200, seed: int = 0, disp: int | None = None
    ) -> pd.DataFrame:
        """Correct the performance on the training rows for optimism, by Harrell's bootstrap.

        Each resample repeats the transforms, any term selection and any penalty tuning. Clusters and matched
        groups are drawn whole.

        Parameters
        ----------
        resample_count : int
        seed : int
        disp : int, optional
            As for the model's `fit`.

        Returns
        -------
        DataFrame
            `apparent, optimism, corrected`, by measure. For a binary outcome, the measures are `auc, gini,
            brier, log_loss, calibration_intercept, calibration_slope, recalibration_intercept`.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.validate_bootstrap(50).loc["auc"].round(2).abs().to_dict()
        {'apparent': 0.94, 'optimism': 0.0, 'corrected': 0.94}
        """
        fit = self._fitted.require_fit("validate_bootstrap()")
        with enter_call_context("Resampling", disp):
            return tabulate_optimism(self.model._build_bootstrap_refits(fit), resample_count, seed)
