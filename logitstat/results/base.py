"""Results: the coefficients, fit statistics and summary of a fit. Mixins add the other methods."""

from dataclasses import replace
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.metadata import PenaltyInfo
from logitstat.formula.bases import get_knots
from logitstat.inference.coefficients import find_separated_coefficients
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.pooled_df import compute_missing_information
from logitstat.inference.random_effects import require_modes
from logitstat.results.mixins.diagnostics import DiagnosticMixin
from logitstat.results.mixins.effects import EffectMixin
from logitstat.results.mixins.hypothesis import HypothesisMixin
from logitstat.results.mixins.prediction import PredictionMixin
from logitstat.results.mixins.reporting import ReportMixin
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import (
    Array,
    FilePath,
    IntervalMethod,
)
lazy from logitstat.export.model_sql import export_model
lazy from logitstat.inference.hypothesis import (
    require_standard_errors,
)
lazy from logitstat.model_selection.penalty import get_path
lazy from logitstat.report.result_frame import returns_result_frame
lazy from logitstat.report.summary import build_summary_table
lazy from logitstat.report.table import Table
lazy from logitstat.serialization.model_file import write_estimate


class ModelDescription(Protocol):
    @property
    def formula(self) -> str: ...

    @property
    def endog_names(self) -> str: ...

    @property
    def exog_names(self) -> list[str]: ...


class SavedModel(NamedTuple):
    """The `model` of a loaded result, which has no data."""

    formula: str
    endog_names: str
    exog_names: list[str]


def complete_estimate(fitted: FittedModel) -> Estimate:
    """Return the Estimate with every statistic that a result without training data needs."""
    if fitted.estimate.penalty:
        get_path(fitted)
    return fitted.complete_estimate()


def _make_statistic_property(name: str, doc: str) -> property:
    uses_null_model = name in ("llnull", "llr", "llr_pvalue", "null_deviance")
    return property(attrgetter(f"_fitted.{'null' if uses_null_model else 'fit'}_statistics.{name}"), doc=doc)


class Results(PredictionMixin, HypothesisMixin, EffectMixin, DiagnosticMixin, ReportMixin):
    """A fitted model. `fit`, `fit_penalized`, `select` and `logitstat.load` return one.

    Attributes
    ----------
    model
        The model that was fitted, with only the columns that it used.

    Examples
    --------
    >>> import logitstat as ls
    >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
    >>> res.nobs, res.converged
    (2500, True)
    """

    def __init__(self, fitted: FittedModel, model: ModelDescription | None = None) -> None:
        estimate = fitted.estimate
        self._fitted, self._estimate = fitted, estimate
        self.model: Any = model or SavedModel(
            estimate.design.formula, estimate.design.outcome.name, list(dict.fromkeys(estimate.names))
        )

    def _label_coefficients(self, values: Array) -> pd.Series | pd.DataFrame:
        """Return a Series by coefficient, or with several equations a frame with a column for each class."""
        classes, names = self._estimate.classes, list(self._estimate.design.names)
        if not classes:
            return pd.Series(values, self._fitted.coefficient_index, copy=True)
        return pd.DataFrame(values.reshape(len(classes), -1).T, names, classes, copy=True)

    @property
    def params(self) -> pd.Series | pd.DataFrame:
        """The coefficients: NaN where aliased, and infinite where separated."""
        return self._label_coefficients(self._fitted.coefficients.value)

    @property
    def bse(self) -> pd.Series | pd.DataFrame:
        """The standard errors of the coefficients."""
        return self._label_coefficients(self._fitted.coefficients.std_error)

    @property
    def tvalues(self) -> pd.Series | pd.DataFrame:
        """Each coefficient divided by its standard error."""
        return self._label_coefficients(self._fitted.coefficients.statistic)

    @property
    def pvalues(self) -> pd.Series | pd.DataFrame:
        """Two-sided p-values: Wald's, or after Firth's method the penalized likelihood ratio's."""
        return self._label_coefficients(self._fitted.get_p_values())

    nobs = _make_statistic_property("nobs", "The number of rows used; the sum of any frequency weights.")
    df_model = _make_statistic_property("df_model", "The rank of the model, minus that of the null model.")
    df_resid = _make_statistic_property("df_resid", "`nobs` minus the rank of the model.")
    llf = _make_statistic_property(
        "llf", "The log-likelihood: penalized after Firth's method, and NaN under sampling weights."
    )
    llnull = _make_statistic_property(
        "llnull", "The log-likelihood of the null model, which has the intercept and the offset."
    )
    llr = _make_statistic_property("llr", "The likelihood-ratio statistic against the null model.")
    llr_pvalue = _make_statistic_property("llr_pvalue", "The p-value of `llr`.")
    deviance = _make_statistic_property(
        "deviance", "The residual deviance; for least squares, the residual sum of squares."
    )
    null_deviance = _make_statistic_property("null_deviance", "The deviance of the null model.")
    aic = _make_statistic_property("aic", "Akaike's information criterion.")
    bic = _make_statistic_property("bic", "The Bayesian information criterion.")

    @property
    def aliased(self) -> list[str]:
        """The coefficients whose columns are linear combinations of earlier columns."""
        return [self._estimate.design.names[column] for column in self._estimate.aliased_columns]

    @property
    def separated(self) -> list[str]:
        """The coefficients that are infinite; in a multinomial model, as "class:name"."""
        return list(compress(self._estimate.full_names, find_separated_coefficients(self._estimate)))

    @property
    def notes(self) -> list[str]:
        """The notes that the summary prints below its table."""
        return list(self._estimate.notes)

    @property
    def converged(self) -> bool:
        """Whether every estimate is finite. Any other failure to converge raises ConvergenceError."""
        return not self._estimate.is_separated

    @property
    def iterations(self) -> int:
        """The number of Newton iterations on all rows."""
        return self._estimate.iteration_count

    @property
    def cov_type(self) -> str:
        """The covariance estimator, as a value of `cov_type` in `fit`."""
        return self._estimate.covariance.cov_type

    @property
    def steps(self) -> pd.DataFrame:
        """After `select`: each step, and the value of the criterion after it."""
        if (selection := self._estimate.selection) is None:
            raise AttributeError("Only a result of select() has steps.")
        steps = pd.DataFrame(selection.steps).rename(columns={"criterion": selection.criterion})
        return steps if selection.criterion == "p_value" else steps.drop(columns="reason")

    @property
    def missing_information(self) -> pd.Series:
        """After multiple imputation: each coefficient's fraction of missing information, as mice's `fmi`."""
        if self._estimate.pooling is None:
            raise AttributeError("Only a fit to multiply imputed data has missing_information.")
        fractions = compute_missing_information(self._estimate, self._fitted.coefficients.covariance_factor)
        return pd.Series(fractions, self._fitted.coefficient_index, name="missing_information")

    def _require_penalty(self, attribute: str) -> PenaltyInfo:
        if self._estimate.penalty is None:
            raise AttributeError(f"Only a result of fit_penalized() has the attribute {attribute}.")
        return self._estimate.penalty

    @property
    def strength(self) -> float:
        """After `fit_penalized`: the strength of the penalty."""
        return self._require_penalty("strength").strength

    @property
    def path(self) -> pd.DataFrame:
        """After `fit_penalized`: the coefficients at each strength, in descending order of strength."""
        self._require_penalty("path")
        path = get_path(self._fitted)
        return pd.DataFrame(
            path[:, 1:], pd.Index(path[:, 0], name="strength"), self._estimate.names, copy=True
        )

    @property
    def cv(self) -> pd.DataFrame:
        """After a cross-validated penalty: the mean held-out `deviance` and its `std_error`, by strength."""
        if not self._require_penalty("cv").rule:
            raise AttributeError(
                "The attribute cv requires a cross-validated penalty. Use fit_penalized(strength='cv')."
            )
        curve = self._estimate.arrays["cv"]
        return pd.DataFrame(
            curve[:, 1:], pd.Index(curve[:, 0], name="strength"), ["deviance", "std_error"], copy=True
        )

    def conf_int(self, alpha: float = 0.05, method: IntervalMethod | None = None) -> pd.DataFrame:
        """Return confidence intervals for the coefficients, in columns 0 and 1.

        Parameters
        ----------
        alpha : float
            1 minus the confidence level.
        method : {"wald", "profile"}, optional
            Wald by default, and profile after Firth's method.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.conf_int(method="profile").loc["FICO"].round(3).tolist()
        [0.081, 0.096]
        """
        require_standard_errors(self._estimate, "intervals")
        return pd.DataFrame(
            np.transpose(self._fitted.get_interval(alpha, method)), self._fitted.coefficient_index
        )

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance matrix of the coefficients.

        Examples
        --------
        >>> import logitstat as ls
        >>> ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit().cov_params().shape
        (2, 2)
        """
        require_standard_errors(self._estimate, "covariance")
        factor, index = self._fitted.coefficients.covariance_factor, self._fitted.coefficient_index
        return pd.DataFrame(factor.T @ factor, index, index)

    @returns_result_frame
    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return one row for each coefficient, with its standard error, test and interval.

        Parameters
        ----------
        alpha : float
            1 minus the confidence level.

        Examples
        --------
        >>> import logitstat as ls
        >>> ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit().tidy().columns.tolist()
        ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'ci_lower', 'ci_upper']
        """
        return self._fitted.tabulate_coefficients(alpha)

    @enter_call_context()
    def summary(self, alpha: float = 0.05) -> Table:
        """Return the table of coefficients and fit statistics, for the console, Jupyter, LaTeX or Word.

        Parameters
        ----------
        alpha : float
            1 minus the confidence level.

        Examples
        --------
        >>> import logitstat as ls
        >>> print(ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit().summary())
        Logistic regression: TF ~ FICO + Amount
        Event: TF = True, in ... of 2,500 rows ...
        """
        return build_summary_table(self._fitted, alpha)

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def save(self, path: FilePath, include_random_effects: bool = False) -> None:
        """Write the model as JSON, without any rows of data. `logitstat.load` reads the file.

        Parameters
        ----------
        path : str or path
            If the save fails, an existing file is unchanged.
        include_random_effects : bool
            Also write a mixed model's group identifiers and effects, which conditional predictions require.

        Examples
        --------
        >>> import logitstat as ls, pathlib, tempfile
        >>> res = ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit()
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     res.save(pathlib.Path(directory, "model.json"))
        ...     ls.load(pathlib.Path(directory, "model.json")).params.equals(res.params)
        True
        """
        estimate = complete_estimate(self._fitted)
        if include_random_effects:
            require_modes(estimate, "include_random_effects=True")
        elif estimate.mixed:
            estimate = replace(estimate, mixed=replace(estimate.mixed, effects=()))
        write_estimate(estimate, path)

    @enter_call_context()
    def export_sql(self, table: str = "applicants", dialect: str = "ansi") -> str:
        """Return a query that computes `predict(unseen="nan")` in a database. It requires sqlglot.

        Parameters
        ----------
        table : str
            The table or view with the model's columns, as "name" or "schema.name".
        dialect : str
            "ansi", or a dialect of sqlglot, such as "postgres", "duckdb", "sqlite" or "snowflake".

        Returns
        -------
        str
            One SELECT of the table's columns and `probability`; for a count or a measurement, `prediction`.

        Examples
        --------
        >>> import logitstat as ls
        >>> sql = ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit().export_sql("loans")
        >>> sql.splitlines()[-1]
        'FROM "loans" AS t'
        """
        return export_model(self._estimate, table, dialect)

    def get_knots(self) -> dict[str, list[float]]:
        """The knots of each spline, by term: the interior knots, or for `rcs` all of them.

        Examples
        --------
        >>> import logitstat as ls
        >>> ls.Logit("TF ~ ns(FICO, df=2)", ls.datasets.load("loans")).fit().get_knots()
        {'ns(FICO, df=2)': [700.0]}
        """
        return get_knots(self._estimate.design)
