"""Sentences, effect tables, plots and reports of a fitted model."""

from collections.abc import Sequence
from functools import partial

from logitstat.results.mixins.validation import ValidationMixin
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import (
    ColumnArgument,
    FilePath,
    IntervalMethod,
    StepSizes,
    TableData,
)
from logitstat.utils.validation import ensure_list, validate_count
lazy from logitstat.report.labels import LabelArgument, resolve_model_labels
lazy from logitstat.report.methods import describe_methods
lazy from logitstat.report.sentences import SentenceStyle, interpret_model
lazy from logitstat.report.table import Sentences, Table
lazy from logitstat.results.analysis_report import AnalysisReport
lazy from logitstat.results.effect_table import tabulate_effects
lazy from logitstat.results.optimism import MAX_RESAMPLE_COUNT
lazy from logitstat.results.plotting import Plots
lazy from logitstat.results.report_performance import assess_performance
lazy from logitstat.results.subgroup_table import tabulate_subgroups


class ReportMixin(ValidationMixin):
    """A report includes the measures of `ValidationMixin`."""

    @enter_call_context("Interpreting")
    def interpret(
        self,
        per: StepSizes = None,
        alpha: float = 0.05,
        *,
        style: SentenceStyle = "journal",
        labels: LabelArgument = None,
    ) -> Sentences:
        """Describe the fit in sentences, which print as text and display in Jupyter.

        Parameters
        ----------
        per : dict or "sd", optional
            The step for numeric variables; for one that enters as a logarithm, the multiple.
            By default 1, or a power of ten if the standard deviation is below 0.2 or at least 10.
        alpha : float
            1 minus the confidence level.
        style : {"journal", "tutorial"}
            The tutorial style also explains the measure and the intervals, and gives reciprocals.
        labels : dict, optional
            As for `tabulate_effects`.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> print(res.interpret(per={"FICO": 10}))
        Each 10-unit increase in FICO is associated with 2.42 times the odds of TF = True (95% CI 2.25 to
        2.60; p < 0.001), adjusted for Amount. ...
        """
        return interpret_model(self._fitted, per, alpha, style, labels)

    @enter_call_context("Tabulating")
    def tabulate_effects(
        self,
        measure: str | None = None,
        variables: str | Sequence[str] | None = None,
        digits: int = 2,
        *,
        crude: bool = True,
        per: StepSizes = None,
        labels: LabelArgument = None,
        alpha: float = 0.05,
        method: IntervalMethod | None = None,
    ) -> Table:
        """Tabulate counts, crude and adjusted effects, and a p-value for each variable.

        Parameters
        ----------
        measure : str, optional
            By default, the measure of the model's link. "risk_ratio" and "risk_difference" work for any
            model of a binary outcome, by standardization if they are not the link's measure.
        variables : str or list of str, optional
            The variables to show; by default, all.
        digits : int
            The minimum number of decimals of an estimate.
        crude : bool
            Whether to also fit each variable alone, on the same rows.
        per : dict or "sd", optional
            As for `interpret`.
        labels : dict, optional
            Text for a variable or the outcome, by name, and for a level, by `(name, level)` or as
            `{name: {level: text}}`. Other columns are ignored. The default is the labels of `read_spss`.
        alpha : float
            1 minus the confidence level.
        method : {"wald", "profile"}, optional
            The intervals and their tests. Wald by default, and profile after Firth's method.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("complication ~ age + diabetes", ls.datasets.load("study")).fit()
        >>> res.tabulate_effects("risk_ratio", variables="diabetes").to_frame()["level"].tolist()
        ['no', 'yes']
        """
        return tabulate_effects(
            self._fitted,
            measure,
            variables,
            digits,
            crude=crude,
            per=per,
            labels=labels,
            alpha=alpha,
            method=method,
        )

    @enter_call_context("Estimating subgroups")
    def estimate_subgroups(
        self,
        variable: str,
        by: ColumnArgument | Sequence[ColumnArgument],
        data: TableData | None = None,
        *,
        measure: str | None = None,
        per: StepSizes = None,
        labels: LabelArgument = None,
        digits: int = 2,
        alpha: float = 0.05,
        method: IntervalMethod | None = None,
    ) -> Table:
        """Estimate the effect of one variable in each subgroup, with events by arm and p for interaction.

        Each of `by` is added to the model in turn, with its interaction with `variable`.

        Parameters
        ----------
        variable : str
            The treatment or exposure. Any interactions that it has in the model are removed first.
        by : str, Series or list of these
            Variables of the model, columns of `data`, or one value for each row.
        data : frame, optional
            The frame that was fitted, for subgroups that are not in the model.
        measure, per, labels, digits, alpha, method
            As for `tabulate_effects`.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("complication ~ diabetes + sex + age", ls.datasets.load("study")).fit()
        >>> res.estimate_subgroups("diabetes", by="sex").to_frame()["variable"].tolist()
        ['Overall', 'sex', 'sex']
        """
        return tabulate_subgroups(
            self._fitted, variable, by, data, measure, per, labels, digits, alpha, method
        )

    @enter_call_context()
    def describe_methods(
        self, labels: LabelArgument = None, alpha: float = 0.05, *, measure: str | None = None
    ) -> Sentences:
        """Return a paragraph for the Methods section: the model, the rows, the estimator and the inference.

        Parameters
        ----------
        labels, alpha, measure
            As for `tabulate_effects`.

        Examples
        --------
        >>> import logitstat as ls
        >>> print(ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit().describe_methods())
        We used logistic regression to model the probability of TF = True as a function of FICO and ...
        """
        return describe_methods(self._fitted, measure, labels, alpha)

    @enter_call_context("Writing the report")
    def save_report(
        self,
        path: FilePath,
        validation_data: TableData | None = None,
        *,
        title: str | None = None,
        labels: LabelArgument = None,
        by: ColumnArgument | None = None,
        variables: str | Sequence[str] | None = None,
        measure: str | None = None,
        per: StepSizes = None,
        alpha: float = 0.05,
        resample_count: int = 200,
        seed: int = 0,
    ) -> None:
        """Write the methods, exclusions, Table 1, effects, forest plot, diagnostics and performance.

        Parameters
        ----------
        path : str or path
            A .docx file, or a self-contained .html file. If the save fails, an existing file is unchanged.
        validation_data : frame, optional
            The rows on which to measure performance. By default, it is corrected by `validate_bootstrap`.
        title : str, optional
        by : str or Series, optional
            The columns of Table 1; by default, the classes of the outcome.
        labels, variables, measure, per, alpha
            As for `tabulate_effects`.
        resample_count, seed : int
            As for `validate_bootstrap`. With 0 resamples, the report has only the apparent performance.

        Examples
        --------
        >>> import logitstat as ls, pathlib, tempfile
        >>> res = ls.Logit("complication ~ age + diabetes", ls.datasets.load("study")).fit()
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     res.save_report(path := pathlib.Path(directory, "report.html"), resample_count=0)
        ...     "Table 1. Characteristics" in path.read_text(encoding="utf-8")
        True
        """
        validate_count("resample_count", resample_count, 0, MAX_RESAMPLE_COUNT)
        validate_count("seed", seed, 0)
        names = None if variables is None else ensure_list(variables)
        report = AnalysisReport(
            self._fitted, resolve_model_labels(self._fitted, labels), by, names, measure, per, alpha
        )
        report.save(
            path, title, partial(assess_performance, self, validation_data, resample_count, seed, alpha)
        )

    @property
    def plot(self) -> Plots:
        """The plots of this fit, as in `res.plot.odds_ratios()`. They require the `plot` extra."""
        return Plots(self._fitted)
