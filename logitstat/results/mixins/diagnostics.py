"""Diagnostics of a fitted model."""

import pandas as pd

from logitstat.estimation.estimate import Estimate
from logitstat.inference.fitted_model import FittedModel
from logitstat.utils.call_context import enter_call_context
lazy from logitstat.diagnostics.collinearity import tabulate_vif
lazy from logitstat.diagnostics.influence import tabulate_influence
lazy from logitstat.report.diagnostics_table import diagnose_model
lazy from logitstat.report.result_frame import returns_result_frame
lazy from logitstat.report.table import Table


class DiagnosticMixin:
    _fitted: FittedModel
    _estimate: Estimate

    @enter_call_context()
    @returns_result_frame
    def vif(self) -> pd.DataFrame:
        """Return the generalized variance inflation factor of each term: `vif, df`.

        Examples
        --------
        >>> import logitstat as ls
        >>> ls.OLS("invest ~ value + capital", ls.datasets.load("investment")).fit().vif().round(1)
                 vif  df
        term
        value    1.4   1
        capital  1.4   1
        """
        return tabulate_vif(self._estimate)

    @enter_call_context()
    def influence(self, dfbetas: bool = False) -> pd.DataFrame:
        """Return each row's `leverage`, `cooks_d` and `std_resid`, for generalized linear models and OLS.

        Parameters
        ----------
        dfbetas : bool
            Also return, as `dfbetas_<name>`, each row's effect on each coefficient, in standard errors.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> round(float(res.influence()["leverage"].sum()), 6)
        3.0
        """
        return tabulate_influence(self._fitted, dfbetas)

    @enter_call_context("Checking")
    def diagnose(self, time_ordered: bool = False) -> Table:
        """Run the checks that apply to the model, each with its statistic, a verdict and advice.

        Parameters
        ----------
        time_ordered : bool
            Whether the rows are in time order, which the Durbin-Watson check of OLS requires.
            A sorted date index implies it.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.diagnose().to_frame().loc["Separation", "status"]
        'ok'
        """
        return diagnose_model(self._fitted, time_ordered)
