"""Scorecard: the points of a fitted logistic model. Each member delegates to a lower layer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from logitstat.estimation.scorecard_info import ScorecardInfo
from logitstat.frames.frame import is_dask_frame
from logitstat.report.scorecard_tables import tabulate_points
from logitstat.report.table import Table
from logitstat.results.base import complete_estimate
from logitstat.scorecard.points import build_points_table, validate_reason_count
from logitstat.scorecard.stability import compute_stability
from logitstat.serialization.model_file import write_estimate
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import ColumnArgument, FilePath, TableData
lazy from logitstat.export.model_sql import export_scorecard
lazy from logitstat.results.scorecard_report import save_scorecard_report
lazy from logitstat.sources.dask import map_partitions

if TYPE_CHECKING:
    from logitstat.results.logistic import LogitResults


class Scorecard:
    """A logistic model of binned variables, scaled to points. A higher score means a lower risk.

    `fit_scorecard`, `build_scorecard` and `logitstat.load` return one. It scores every row: a value whose
    bin had no training rows gets a weight of evidence of 0, and an `UnseenValueWarning` counts those rows.

    Attributes
    ----------
    result : Results
        The model, for its summary, bin tables, plots, `evaluate` and `cross_validate`.

    Examples
    --------
    >>> import logitstat as ls
    >>> card = ls.fit_scorecard("TF ~ FICO + Amount", ls.datasets.load("loans"), event=False)
    >>> card.result.params.index.tolist()
    ['Intercept', 'encode_woe(FICO)', 'encode_woe(Amount)']
    """

    def __init__(self, result: LogitResults, info: ScorecardInfo) -> None:
        self.result, self._info = result, info
        self._table = build_points_table(result._estimate, info.scale, info.factor_bins)

    @property
    def variables(self) -> list[str]:
        """The variables that have points."""
        return [item.name for item in self._table.characteristics]

    @property
    def excluded(self) -> pd.DataFrame:
        """The candidates that `fit_scorecard` excluded, by variable: `reason`, and `iv` if it was binned."""
        items = self._info.excluded
        columns = {
            "reason": [item.reason for item in items],
            "iv": [item.information_value for item in items],
        }
        return pd.DataFrame(columns, pd.Index([item.name for item in items], name="variable"))

    def __repr__(self) -> str:
        return self.tabulate_points().as_text()

    def _repr_html_(self) -> str:
        return self.tabulate_points().as_html()

    @enter_call_context()
    def tabulate_points(self) -> Table:
        """Return the points of each bin. A row's score is the sum of the points of its bins.

        Returns
        -------
        Table
            Its `to_frame()` has `variable, bin, count, share, event_rate, woe, points`.

        Examples
        --------
        >>> import logitstat as ls
        >>> card = ls.fit_scorecard("TF ~ Term", ls.datasets.load("loans"), event=False)
        >>> card.tabulate_points().to_frame()["bin"].tolist()
        ['36 months', '60 months']
        """
        return tabulate_points(self.result._estimate, self._table, self._info)

    def _apply_to_data(self, function: Callable[[TableData], Any], data: TableData | None) -> Any:
        if data is None:
            return function(self.result._fitted.require_rows("Scoring with data=None").frame)
        return map_partitions(self._table.design, function, data) if is_dask_frame(data) else function(data)

    @enter_call_context("Scoring")
    def predict(self, data: TableData | None = None) -> pd.Series:
        """Return the probability of the event in each row. For a Dask frame, the result is lazy.

        Parameters
        ----------
        data : frame or dict, optional
            A dict of scalars is one row. By default, the training rows.

        Examples
        --------
        >>> import logitstat as ls
        >>> card = ls.fit_scorecard("TF ~ Term", ls.datasets.load("loans"), event=False)
        >>> bool(card.predict({"Term": "60 months"}).item() > card.predict({"Term": "36 months"}).item())
        True
        """
        return self._apply_to_data(self._table.predict_probabilities, data)

    @enter_call_context("Scoring")
    def predict_points(
        self, data: TableData | None = None, *, by_variable: bool = False
    ) -> pd.Series | pd.DataFrame:
        """Return the score of each row.

        Parameters
        ----------
        data : frame or dict, optional
            As for `predict`.
        by_variable : bool
            Return a column of points for each variable, instead of their sum.

        Examples
        --------
        >>> import logitstat as ls
        >>> card = ls.fit_scorecard("TF ~ FICO + Term", ls.datasets.load("loans"), event=False)
        >>> card.predict_points({"FICO": 720, "Term": "36 months"}, by_variable=True).columns.tolist()
        ['FICO', 'Term']
        """
        return self._apply_to_data(partial(self._table.predict_points, by_variable=by_variable), data)

    @enter_call_context("Scoring")
    def get_reason_codes(self, data: TableData | None = None, reason_count: int = 4) -> pd.DataFrame:
        """Rank each row's variables by their shortfall from the variable's maximum points.

        Parameters
        ----------
        data : frame or dict, optional
            As for `predict`.
        reason_count : int

        Returns
        -------
        DataFrame
            `reason_1`, `reason_2`, ..., from the largest shortfall. A variable without a shortfall is never
            a reason, so the last columns can be missing.

        Examples
        --------
        >>> import logitstat as ls
        >>> card = ls.fit_scorecard("TF ~ FICO + Term", ls.datasets.load("loans"), event=False)
        >>> card.get_reason_codes({"FICO": 660, "Term": "60 months"}, 2).iloc[0].tolist()
        ['FICO', 'Term']
        """
        validate_reason_count(reason_count)
        return self._apply_to_data(partial(self._table.find_reasons, reason_count=reason_count), data)

    @enter_call_context()
    def compute_stability(self, data: TableData, by: ColumnArgument | None = None) -> pd.DataFrame:
        """Return the population stability index of new rows, against the development sample.

        Parameters
        ----------
        data : frame
            It does not need the outcome.
        by : str, Series or array, optional
            Compute the index for each group, such as each month.

        Returns
        -------
        DataFrame
            `psi`, indexed by "score" and each variable; with `by`, by the group first. The bins of the score
            are its deciles in the development sample.

        Examples
        --------
        >>> import logitstat as ls
        >>> loans = ls.datasets.load("loans")
        >>> ls.fit_scorecard("TF ~ FICO", loans, event=False).compute_stability(loans)["psi"].to_dict()
        {'score': 0.0, 'FICO': 0.0}
        """
        return compute_stability(self._table, self._info.score_bins, data, by)

    @enter_call_context()
    def export_sql(self, table: str = "applicants", dialect: str = "ansi") -> str:
        """Return one SELECT of the table's columns, `probability` and `points`. It requires sqlglot.

        Parameters
        ----------
        table, dialect : str
            As for `Results.export_sql`.

        Examples
        --------
        >>> import logitstat as ls
        >>> card = ls.fit_scorecard("TF ~ FICO", ls.datasets.load("loans"), event=False)
        >>> "AS points" in card.export_sql()
        True
        """
        return export_scorecard(self._table, table, dialect)

    def save(self, path: FilePath) -> None:
        """Write the scorecard as JSON, without any rows of data. `logitstat.load` reads the file.

        Parameters
        ----------
        path : str or path
            If the save fails, an existing file is unchanged.

        Examples
        --------
        >>> import logitstat as ls, pathlib, tempfile
        >>> card = ls.fit_scorecard("TF ~ FICO", ls.datasets.load("loans"), event=False)
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     card.save(path := pathlib.Path(directory, "scorecard.json"))
        ...     ls.load(path).variables
        ['FICO']
        """
        write_estimate(replace(complete_estimate(self.result._fitted), scorecard=self._info), path)

    @enter_call_context("Reporting")
    def save_report(
        self,
        path: FilePath,
        validation_data: TableData | None = None,
        *,
        grade_edges: Sequence[float] | None = None,
        folds: int | None = 5,
    ) -> None:
        """Write the report for a model validator. It requires matplotlib, and for Word python-docx.

        Parameters
        ----------
        path : str or path
            A .docx file, or a self-contained .html file.
        validation_data : frame, optional
            Rows that were not used in development, such as a later period. Without the outcome, the report
            has only their stability.
        grade_edges : list of float, optional
            The probabilities between the rating grades. By default, the grades are the deciles of the
            development sample.
        folds : int or None
            The folds of the cross-validation, which repeats the whole development. None omits it.

        Examples
        --------
        >>> import logitstat as ls, pathlib, tempfile
        >>> loans = ls.datasets.load("loans")
        >>> card = ls.fit_scorecard("TF ~ FICO", loans[:1500], event=False)
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     card.save_report(pathlib.Path(directory, "scorecard.html"), loans[1500:])
        """
        save_scorecard_report(self.result, self._table, self._info, path, validation_data, grade_edges, folds)
