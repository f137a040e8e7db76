"""The public interface of multiple imputation."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, overload

import pandas as pd

from logitstat.errors import DataError
from logitstat.formula.spec import ModelOptions
from logitstat.frames.adapters import wrap_frame
from logitstat.frames.frame import is_dask_frame, read_frame
from logitstat.imputation.analysis_model import separate_random_terms
from logitstat.imputation.completed_data import CompletedData, ImputationModel
from logitstat.imputation.sampler import ChainOptions, impute_frame
from logitstat.imputation.structure import read_row_structure
from logitstat.report.imputation_summary import build_imputation_table
from logitstat.report.table import Table
from logitstat.sources.model_input import read_model_input
from logitstat.sources.survey_design import SurveyDesign
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import ColumnArgument, TableData
from logitstat.utils.validation import ensure_list, validate_choice, validate_count
lazy from logitstat.results.imputation_plots import ImputationPlots

MAX_IMPUTATION_COUNT = 10_000
MAX_ITERATION_COUNT = 10_000


class Imputations(Sequence[Any]):
    """The completed data sets of `impute_missing`. Pass it to a model instead of the data.

    `imputations[0]` is a new frame of the data's own library (pandas for a dict), with the missing cells
    filled. Only one copy of the data is stored, with an index for each imputed cell.

    Examples
    --------
    >>> import logitstat as ls
    >>> imputations = ls.impute_missing(ls.datasets.load("penguins"), imputation_count=3)
    >>> len(imputations), int(imputations[0].isna().sum().sum())
    (3, 0)
    """

    def __init__(self, source: Any, data: CompletedData, model: ImputationModel) -> None:
        self._source, self._data, self._model = source, data, model

    def __len__(self) -> int:
        return self._data.imputation_count

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[item_index] for item_index in range(len(self))[index]]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There are {len(self)} imputations, so index {index} is out of range.")
        frame = self._data.frame
        rows = {name: item.get_source_rows(len(frame), index) for name, item in self._data.columns.items()}
        if not isinstance(self._source, pd.DataFrame):
            table: Any = wrap_frame(self._source)
            return table.with_columns(*(table[name][indices] for name, indices in rows.items())).to_native()
        completed = self._source.copy(deep=False)
        for name, indices in rows.items():
            column_index = frame.column_indices[name]
            completed.isetitem(column_index, completed.iloc[indices, column_index].set_axis(completed.index))
        return completed

    def summary(self) -> Table:
        """Tabulate each imputed column: its missing count, its method, and its observed and imputed means.

        Examples
        --------
        >>> import logitstat as ls
        >>> imputations = ls.impute_missing(ls.datasets.load("penguins"), imputation_count=2)
        >>> imputations.summary().to_frame().loc["sex", "method"]
        'logit'
        """
        return build_imputation_table(self._data, self._model)

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    @property
    def plot(self) -> ImputationPlots:
        """The diagnostic plots, `plot.trace()` and `plot.distributions()`. They require the `plot` extra."""
        return ImputationPlots(self._data, self._model)


def impute_missing(
    data: TableData,
    formula: str | None = None,
    imputation_count: int = 20,
    iteration_count: int = 10,
    exclude: str | Sequence[str] | None = None,
    survey: SurveyDesign | None = None,
    clusters: ColumnArgument | None = None,
    seed: int = 0,
    *,
    variables: Mapping[str, object] | None = None,
    disp: int | None = None,
) -> Imputations:
    """Impute missing values several times, by chained equations, assuming that they are missing at random.

    Every column predicts the others, except identifiers and dates. Numbers are imputed by predictive mean
    matching, and factors by logit, ordinal or multinomial draws. Each imputed value is an observed one.

    Parameters
    ----------
    data : pandas, polars or Arrow frame, or dict
        It is not modified. It must contain the outcome of every later model.
    formula : str, optional
        The analysis model. It is required if that has an interaction or a nonlinear term in an incomplete
        column, or any such term and an incomplete outcome.
    imputation_count : int
        The number of completed data sets.
    iteration_count : int
        The number of passes over the incomplete columns, for each data set.
    exclude : str or list of str, optional
        Columns that are neither imputed nor used as predictors.
    survey : SurveyDesign, optional
        Its weights and strata become predictors.
    clusters : str, Series or array, optional
        Each row's cluster. The cluster means of all columns become predictors. By default, the first
        grouping of any random term in `formula`.
    seed : int
        The same seed and data give the same imputations.
    variables : dict, optional
        Functions and values that the formula names. By default, those of the calling code.
    disp : int, optional
        By default a progress bar appears after two seconds; 0 disables it, and 1 shows it immediately.

    Returns
    -------
    Imputations
        Pass it as a model's data to fit each data set and pool the fits by Rubin's rules.

    Examples
    --------
    >>> import logitstat as ls
    >>> imputations = ls.impute_missing(ls.datasets.load("penguins"), imputation_count=5)
    >>> ls.Logit("sex ~ body_mass_g + species", imputations, event="male").fit().nobs
    344
    """
    validate_count("imputation_count", imputation_count, 2, MAX_IMPUTATION_COUNT)
    validate_count("iteration_count", iteration_count, 1, MAX_ITERATION_COUNT)
    validate_count("seed", seed, 0)
    if not isinstance(formula, str | None):
        raise DataError(f"formula must be text, such as 'y ~ x * z', or None, not {formula!r:.40}.")
    with enter_call_context("Imputing", disp):
        source = _copy_source(data)
        frame, excluded_names = read_frame(source), [] if exclude is None else ensure_list(exclude)
        if not len(frame):
            raise DataError("The data has no rows to impute.")
        for name in excluded_names:
            validate_choice("column in exclude=", str(name), frame.names)
        excluded_names, spec = list(map(str, excluded_names)), None
        structure, frame = read_row_structure(frame, survey, clusters)
        if formula is not None:
            reserved_names = {
                *excluded_names,
                *structure.column_roles,
                *filter(None, [structure.weight_name]),
            }
            options = ModelOptions("number", reserved_columns=frozenset(reserved_names))
            model_input = read_model_input(formula, frame, options, variables)
            spec, group_names = separate_random_terms(model_input.spec)
            frame = model_input.data
            if group_names and clusters is None:
                structure, frame = read_row_structure(frame, survey, group_names[0])
        chain_options = ChainOptions(imputation_count, iteration_count, seed)
        completed, model = impute_frame(frame, spec, excluded_names, structure, chain_options)
        return Imputations(source, completed, model)


def _copy_source(data: TableData) -> Any:
    """Return a pandas, polars or Arrow frame that later changes to `data` do not affect."""
    if is_dask_frame(data):
        raise DataError("impute_missing requires the rows in memory. Call .compute() on the Dask frame.")
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=False)
    if (table := wrap_frame(data)) is not None:
        return table.clone().to_native()
    frame = read_frame(data)
    columns = {name: frame.get_source(name) for name in frame.names}
    arrays = {name: item.array if isinstance(item, pd.Series) else item for name, item in columns.items()}
    return pd.DataFrame(arrays, frame.index, copy=True)
