"""Marginal effects, contrasts and interactions of a fitted model."""

from collections.abc import Mapping, Sequence
from typing import Literal

import pandas as pd

from logitstat.inference.fitted_model import FittedModel
from logitstat.utils.call_context import enter_call_context
lazy from logitstat.inference.additive_interaction import estimate_interaction
lazy from logitstat.inference.covariate_contrast import tabulate_contrast
lazy from logitstat.inference.marginal_effects import (
    GroupArgument,
    estimate_marginal_effects,
    predict_average,
)
lazy from logitstat.report.result_frame import returns_result_frame


class EffectMixin:
    _fitted: FittedModel

    @enter_call_context("Averaging")
    @returns_result_frame
    def marginal_effects(
        self,
        variables: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        by: GroupArgument = None,
        scale: Literal["difference", "ratio"] = "difference",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Estimate each variable's effect on the average prediction, through all terms that contain it.

        For a numeric variable, the effect is the average slope. For a categorical, 0/1 or binned variable,
        it is each level's adjusted risk difference or risk ratio against the reference level.

        Parameters
        ----------
        variables : str or list of str, optional
            Source columns; by default, all.
        at : dict, optional
            Values assigned to every row before averaging. Lists give every combination.
        by : str or list of str, optional
            Variables of the model within whose levels to average.
        scale : {"difference", "ratio"}
            For a numeric variable, the ratio is of the mean risk at x + 1 to that at x.
        alpha : float
            1 minus the confidence level.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + I(FICO**2) + Term", ls.datasets.load("loans")).fit()
        >>> res.marginal_effects()["contrast"].tolist()
        ['slope', '60 months vs 36 months']
        """
        return estimate_marginal_effects(self._fitted, variables, at, by, scale, alpha)

    @enter_call_context("Averaging")
    @returns_result_frame
    def predict_average(
        self, at: Mapping[str, object] | None = None, by: GroupArgument = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Return the average prediction over the training rows: for a binary outcome, adjusted risks.

        Parameters
        ----------
        at : dict, optional
            Values assigned to every row. Lists give one row for each combination, in the order given.
        by : str, Series or list of these, optional
            Variables of the model, or one value for each row, within whose levels to average.
        alpha : float
            1 minus the confidence level.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Term", ls.datasets.load("loans")).fit()
        >>> res.predict_average(at={"Term": ["60 months", "36 months"]})["contrast"].tolist()
        ['Term = 60 months', 'Term = 36 months']
        """
        return predict_average(self._fitted, at, by, alpha)

    @enter_call_context()
    @returns_result_frame
    def contrast(
        self,
        a: Mapping[str, object],
        b: Mapping[str, object],
        at: Mapping[str, object] | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Compare two covariate profiles by the model's effect measure, such as the odds ratio.

        Parameters
        ----------
        a, b : dict
            The values of the variables that differ.
        at : dict, optional
            Values common to `a` and `b`. Required only for variables that interact with theirs.
        alpha : float
            1 minus the confidence level.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO * Term", ls.datasets.load("loans")).fit()
        >>> res.contrast({"FICO": 720}, {"FICO": 700}, at={"Term": "36 months"}).columns.tolist()
        ['odds_ratio', 'ci_lower', 'ci_upper', 'p_value']
        """
        return tabulate_contrast(self._fitted, a, b, at, alpha)

    @enter_call_context()
    @returns_result_frame
    def estimate_interaction(
        self,
        first: str,
        second: str,
        *,
        levels: Mapping[str, tuple[object, object]] | None = None,
        at: Mapping[str, object] | None = None,
        measure: str | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Estimate the interaction of two exposures, on the multiplicative and the additive scale.

        The rows are the ratio of ratios, the relative excess risk due to interaction, the attributable
        proportion and the synergy index. A model that lacks the interaction is refitted with it.

        Parameters
        ----------
        first, second : str
            Variables of the model.
        levels : dict, optional
            `{name: (exposed, reference)}`. By default, a variable's two levels, or for a numeric variable
            its median plus the default step against its median.
        at : dict, optional
            Values of other variables that interact with either.
        measure : str, optional
            By default the link's ratio. "risk_ratio" standardizes any model of a binary outcome.
        alpha : float
            1 minus the confidence level.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("complication ~ diabetes * sex + age", ls.datasets.load("study")).fit()
        >>> res.estimate_interaction("diabetes", "sex").index.tolist()
        ['multiplicative', 'reri', 'ap', 'synergy']
        """
        return estimate_interaction(self._fitted, first, second, levels, at, measure, alpha)
