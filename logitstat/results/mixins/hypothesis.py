"""Hypothesis tests of a fitted model."""

import pandas as pd

from logitstat.estimation.estimate import Estimate
from logitstat.inference.fitted_model import FittedModel
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import (
    Hypothesis,
)
lazy from logitstat.inference.anova import TestMethod, compute_term_tests, select_test_fit
lazy from logitstat.inference.hypothesis import (
    Test,
    compute_t_test,
    compute_wald_test,
    tabulate_tests,
)
lazy from logitstat.inference.nonlinearity import compute_nonlinearity_test
lazy from logitstat.inference.trend import TrendScores, compute_trend_test
lazy from logitstat.report.result_frame import returns_result_frame


class HypothesisMixin:
    _fitted: FittedModel
    _estimate: Estimate

    @enter_call_context()
    def t_test(self, h: Hypothesis) -> Test:
        """Test each linear hypothesis separately, by a z or t test.

        Parameters
        ----------
        h : str or matrix
            Such as "a = b, c = 0", or weights on the coefficients. A multinomial model's are "class:name".

        Examples
        --------
        >>> import logitstat as ls
        >>> ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit().t_test("FICO = 0.08")
        z = 2..., p = 0.0...
        """
        return compute_t_test(self._estimate, h)

    @enter_call_context()
    def wald_test(self, h: Hypothesis) -> Test:
        """Test several linear hypotheses jointly, by Wald's χ² test, or by F where the fit uses t.

        Parameters
        ----------
        h : str or matrix
            As for `t_test`.

        Examples
        --------
        >>> import logitstat as ls
        >>> ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit().wald_test("FICO = 0, Amount = 0")
        χ²(2) = ..., p < 0.001
        """
        return compute_wald_test(self._estimate, h)

    @enter_call_context("Testing")
    @returns_result_frame
    def anova(self, type: int = 2, test: TestMethod | None = None) -> pd.DataFrame:
        """Test each term, as `statistic, df, p_value`. The statistic is F wherever the fit uses t.

        Parameters
        ----------
        type : {2, 1}
            Type 2 tests each term adjusted for all terms that do not contain it. Type 1 adds terms in order.
        test : {"lr", "wald"}, optional
            The likelihood ratio by default, and Wald after robust errors or sampling weights.

        Examples
        --------
        >>> import logitstat as ls
        >>> ls.Logit("TF ~ FICO * Term", ls.datasets.load("loans")).fit().anova().index.tolist()
        ['FICO', 'Term', 'FICO:Term']
        """
        return tabulate_tests(compute_term_tests(self._estimate, select_test_fit(self._fitted, test), type))

    @enter_call_context("Testing")
    def test_nonlinearity(self, variable: str, test: TestMethod | None = None) -> Test:
        """Test a numeric variable's curve against a straight line.

        A variable that enters linearly is tested against a restricted cubic spline with four knots.

        Parameters
        ----------
        variable : str
        test : {"lr", "wald"}, optional
            As for `anova`.

        Examples
        --------
        >>> import logitstat as ls
        >>> ls.Logit("default ~ rcs(age, 4)", ls.datasets.load("credit_2019")).fit().test_nonlinearity("age")
        χ²(2) = 11.90, p = 0.003
        """
        return compute_nonlinearity_test(self._fitted, variable, test)

    @enter_call_context("Testing")
    def test_trend(
        self, variable: str, scores: TrendScores | None = None, test: TestMethod | None = None
    ) -> Test:
        """Test for a linear trend across the levels of an ordered factor or a binned variable.

        Parameters
        ----------
        variable : str
        scores : dict or sequence, optional
            A number for each level. By default, the levels are equally spaced.
        test : {"lr", "wald"}, optional
            As for `anova`.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("vote ~ ideology", ls.datasets.load("election"), event="Dole").fit()
        >>> res.test_trend("ideology")
        χ²(1) = ..., p < 0.001
        """
        return compute_trend_test(self._fitted, variable, scores, test)
