"""The public plot methods of a multiple imputation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from matplotlib.axes import Axes

from logitstat.errors import DataError
from logitstat.imputation.completed_data import CompletedData, ImputationModel
from logitstat.report.plots.imputations import draw_distributions, draw_traces
from logitstat.report.plots.style import AxisData
from logitstat.results.prediction_grid import format_axis_value
from logitstat.utils.typing import Array
from logitstat.utils.validation import ensure_list, validate_choice

MAX_PLOTTED_VARIABLES = 24  # a figure with more panels does not fit on a page or a screen


@dataclass(frozen=True, repr=False)
class ImputationPlots:
    """The diagnostic plots of `impute_missing`, available as `imputations.plot`.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.impute_missing(ls.datasets.load("penguins"), imputation_count=2).plot
    Plots of the imputations: trace(), distributions()
    """

    _data: CompletedData
    _model: ImputationModel

    def __repr__(self) -> str:
        return "Plots of the imputations: trace(), distributions()"

    def trace(self, variables: str | Sequence[str] | None = None, ax: Axes | Array | None = None) -> Array:
        """Plot the mean and the SD of the imputed values at each iteration, with a line for each imputation.

        Lines that mix well and have no trend indicate convergence. Labels are plotted as level codes.

        Parameters
        ----------
        variables : str or list of str, optional
            By default, every imputed column.
        ax : array of Axes, optional
            Two for each variable.

        Returns
        -------
        array of Axes, of shape (variable_count, 2)

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> imputations = ls.impute_missing(ls.datasets.load("penguins"), imputation_count=2)
        >>> imputations.plot.trace("sex", Figure().subplots(1, 2))[0, 0].get_xlabel()
        'Iteration'
        """
        return draw_traces(ax, {name: self._model.traces[name] for name in self._select_names(variables)})

    def distributions(
        self, variables: str | Sequence[str] | None = None, ax: Axes | Array | None = None
    ) -> Array:
        """Plot the distribution of the observed values beside that of each imputation's values.

        They need not agree when data is missing at random, but a difference should have an explanation.

        Parameters
        ----------
        variables : str or list of str, optional
            By default, every imputed column.
        ax : Axes or array of Axes, optional
            One for each variable.

        Returns
        -------
        array of Axes, of shape (variable_count,)

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> imputations = ls.impute_missing(ls.datasets.load("penguins"), imputation_count=2)
        >>> imputations.plot.distributions("sex", Figure().subplots())[0].get_ylabel()
        'Proportion'
        """
        return draw_distributions(ax, [self._split_values(name) for name in self._select_names(variables)])

    def _select_names(self, variables: str | Sequence[str] | None) -> list[str]:
        names = list(self._data.columns) if variables is None else ensure_list(variables)
        for name in names:
            validate_choice("imputed column in variables=", name, self._data.columns)
        if not names:
            raise DataError("There is no imputed column to plot.")
        if len(names) > MAX_PLOTTED_VARIABLES:
            raise DataError(
                f"A plot shows at most {MAX_PLOTTED_VARIABLES} of the {len(names)} imputed columns. Name "
                "them in variables=."
            )
        return names

    def _split_values(self, name: str) -> tuple[AxisData, Array]:
        column, missing_rows, donors = self._data.columns[name]
        observed = np.delete(column.values, missing_rows)
        if name not in self._model.factor_names:
            return AxisData(name, observed), column.values[donors]
        distinct, codes = np.unique(observed, return_inverse=True)
        levels = distinct.tolist() if column.kind == "number" else [column.levels[code] for code in distinct]
        labels = list(map(format_axis_value, levels))
        return AxisData(name, codes, labels), np.searchsorted(distinct, column.values[donors])
