"""`describe_sample`: the selection and classification of the columns of a paper's "Table 1"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from logitstat.covariance.survey_totals import read_survey_sample
from logitstat.errors import DataError
from logitstat.frames.checks import MAX_CODED_LEVEL_COUNT, is_numeric_text
from logitstat.frames.columns import Column, read_column
from logitstat.frames.frame import Frame, align_values, is_dask_frame, read_frame, read_variable_labels
from logitstat.frames.identifiers import PROBE_ROW_COUNT
from logitstat.inference.group_tests import compare_levels, compare_numbers
from logitstat.inference.row_groups import MAX_GROUP_COUNT, RowGroups, compact_levels, make_row_groups
from logitstat.inference.sample_description import GroupedSample
from logitstat.report.labels import LabelArgument, resolve_labels
from logitstat.report.sample_table import MAX_DECIMALS, SampleLayout, VariableDescription
from logitstat.report.table import Table
from logitstat.results.imputations import Imputations
from logitstat.sources.survey_design import SurveyDesign
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array, ColumnArgument, ColumnValues, TableData
from logitstat.utils.validation import ensure_list, validate_choice, validate_count

type Statistic = Literal["median", "mean", "count"]

MAX_CODED_VALUE_COUNT = 7  # a column of whole numbers with no more values than this is a coded factor
MAX_LEVEL_COUNT = 2 * MAX_GROUP_COUNT  # a longer list of levels is not a summary
MIN_MEAN_LEVEL_SIZE = 2  # rows; with fewer, the levels of a column identify its rows


def describe_sample(
    data: TableData | Imputations,
    variables: str | Sequence[str] | None = None,
    by: ColumnArgument | None = None,
    labels: LabelArgument = None,
    survey: SurveyDesign | None = None,
    test: bool = False,
    *,
    statistic: Literal["median", "mean"] | Mapping[str, Statistic] = "median",
    subpopulation: ColumnValues | None = None,
    digits: int | None = None,
) -> Table:
    """Summarize each variable overall and by group, with missing counts, as in a paper's "Table 1".

    Text, Booleans, categoricals, and whole numbers with at most seven values are counted by level.

    Parameters
    ----------
    data : frame
        Imputations are described by their observed values.
    variables : str or list of str, optional
        By default, all columns other than `by`, the survey design, dates and identifiers.
    by : str or Series, optional
        Adds a column for each group, and standardized mean differences.
    labels : dict, optional
        As for `Results.tabulate_effects`.
    survey : SurveyDesign, optional
        Weights every statistic other than the counts, and makes the tests design-based.
    test : bool
        Whether to add a p-value for the difference between the groups.
    statistic : {"median", "mean"} or dict
        Median (IQR) or mean (SD). A dict chooses by variable, and also accepts "count" for n (%).
    subpopulation : Boolean array or Series, optional
        The rows to describe. Unlike a subset of `data`, it preserves the survey design's variance estimate.
    digits : int, optional
        The decimals of numeric summaries. By default they depend on each variable's spread.

    Examples
    --------
    >>> import logitstat as ls
    >>> table = ls.describe_sample(ls.datasets.load("study"), ["age", "sex"], by="diabetes")
    >>> table.to_frame().query("variable == 'age'")["group"].tolist()
    ['Overall', 'no', 'yes']
    """
    if is_dask_frame(data):
        raise DataError(
            "describe_sample() requires the rows in memory. Call .compute() on the columns first."
        )
    data = data._source if isinstance(data, Imputations) else data
    frame, groups = read_frame(data), None
    if isinstance(by, str):
        groups = make_row_groups(by, frame.get_column(by))
    elif by is not None:
        name = str(getattr(by, "name", None) or "group")
        groups = make_row_groups(name, read_column(align_values(by, frame.index, "by="), name))
    elif test:
        raise DataError("test=True compares groups, so it requires by=.")
    sample = _restrict_sample(build_grouped_sample(len(frame), groups), frame, survey, subpopulation)
    excluded_names = {
        by if isinstance(by, str) else None,
        *(sample.survey.column_names if sample.survey else ()),
    }
    names = [name for name in frame.names if name not in excluded_names] if variables is None else variables
    options = DescriptionOptions(statistic, test, digits, skips_unsuitable=variables is None)
    columns = {str(name): frame.get_column(str(name)) for name in ensure_list(names)}
    for name in statistic if isinstance(statistic, Mapping) else ():
        validate_choice("variable in statistic=", name, frame.names)
    return tabulate_sample(columns, sample, groups, options, labels, read_variable_labels(data))


@dataclass(frozen=True)
class DescriptionOptions:
    """With `skips_unsuitable`, a column that has no summary gets a footnote instead of an error."""

    statistic: str | Mapping[str, str] = "median"
    has_tests: bool = False
    digits: int | None = None
    skips_unsuitable: bool = True


def build_grouped_sample(row_count: int, groups: RowGroups | None) -> GroupedSample:
    if groups is None:
        return GroupedSample(np.zeros(row_count, dtype=np.intp), 0)
    codes, group_count = groups.column.values.astype(np.intp), len(groups.column.levels)
    return GroupedSample(np.where(codes < 0, group_count, codes), group_count)


def tabulate_sample(
    columns: Mapping[str, Column],
    sample: GroupedSample,
    groups: RowGroups | None,
    options: DescriptionOptions,
    labels: LabelArgument,
    default_labels: Mapping[str, str],
) -> Table:
    if options.digits is not None:
        validate_count("digits", options.digits, 0, MAX_DECIMALS)
    descriptions, skipped_names = [], []
    levels = {groups.name: groups.column.levels} if groups else {}
    for name, column in columns.items():
        statistic = _resolve_statistic(name, column, options.statistic)
        if reason := _explain_unsuitable(column, statistic):
            if not options.skips_unsuitable:
                raise DataError(f"{name} cannot be summarized: {reason}.")
            skipped_names.append(name)
        elif statistic == "count":
            column = compact_levels(column, name)
            test = compare_levels(sample, column) if options.has_tests else None
            descriptions.append(VariableDescription(name, sample.summarize_levels(column), test=test))
            levels[name] = column.levels
        else:
            column, uses_median = _require_numbers(name, column), statistic == "median"
            test = compare_numbers(sample, column, uses_median) if options.has_tests else None
            descriptions.append(
                VariableDescription(name, sample.summarize_numbers(column), uses_median, test)
            )
    if not descriptions or not len(sample.codes[sample.selections[0]]):
        raise DataError(
            "describe_sample() requires at least one row, and one variable that it can summarize."
        )
    skipped = format_list(skipped_names, MAX_GROUP_COUNT, quote=False)
    notes = [f"Omitted as dates, or as text with too many values to list: {skipped}."] if skipped else []
    resolved_labels = resolve_labels(labels, default_labels, levels)
    return SampleLayout(sample, groups, descriptions, resolved_labels, options.digits).build_table(notes)


def _restrict_sample(
    sample: GroupedSample, frame: Frame, survey: SurveyDesign | None, subpopulation: ColumnValues | None
) -> GroupedSample:
    """Add the weights of `survey`, and exclude the rows of weight 0 and those outside `subpopulation`."""
    if subpopulation is not None:
        column = read_column(align_values(subpopulation, frame.index, "subpopulation"), "subpopulation")
        if column.kind != "bool":
            raise DataError("subpopulation must be Boolean, as in subpopulation=df['age'] >= 60.")
        sample = replace(sample, is_included=column.values == 1)
    if survey is None:
        return sample
    if not isinstance(survey, SurveyDesign):
        raise DataError(f"survey must be a SurveyDesign, not a {type(survey).__name__}.")
    design = read_survey_sample(survey, frame)
    is_included = (design.weights > 0) & (True if sample.is_included is None else sample.is_included)
    return replace(sample, weights=design.weights, is_included=is_included, survey=design)


def _resolve_statistic(name: str, column: Column, statistic: str | Mapping[str, str]) -> str:
    if isinstance(statistic, Mapping):
        if name in statistic:
            validate_choice(f"statistic for {name}", statistic[name], ["median", "mean", "count"])
            return statistic[name]
        statistic = "median"
    validate_choice("statistic=", statistic, ["median", "mean"])
    return statistic if column.kind == "number" and not _is_coded(column.values) else "count"


def _is_coded(values: Array) -> bool:
    """Whether numbers are a few repeated integers. The first rows usually show that they are not."""
    for rows in (values[:PROBE_ROW_COUNT], values):
        distinct = pd.unique(rows)
        distinct = distinct[~np.isnan(distinct)]
        if len(distinct) > MAX_CODED_VALUE_COUNT or (distinct != np.floor(distinct)).any():
            return False
    return 0 < len(distinct) <= max(2, len(values) / MIN_MEAN_LEVEL_SIZE)


def _explain_unsuitable(column: Column, statistic: str) -> str:
    if column.kind == "date":
        return "it contains dates. Derive a number from it, such as the year"
    if statistic != "count":
        return ""
    level_count = len(column.to_levels().levels)
    is_identifier = level_count > max(MAX_CODED_VALUE_COUNT, len(column.values) / MIN_MEAN_LEVEL_SIZE)
    is_numeric = column.kind == "text" and is_numeric_text(column.levels)
    max_level_count = MAX_CODED_LEVEL_COUNT if is_numeric else MAX_LEVEL_COUNT
    if level_count <= max_level_count and not (is_identifier and column.kind == "text"):
        return ""
    advice = "Convert it with pd.to_numeric" if is_numeric else "Merge its levels, or omit it"
    return f"it has {level_count:,} levels in {len(column.values):,} rows. {advice}"


def _require_numbers(name: str, column: Column) -> Column:
    numbers = column.to_numbers()
    if numbers is None:
        raise DataError(f"{name} contains labels, so it has no median or mean. Use statistic 'count' for it.")
    if numbers.has_infinity:
        raise DataError(f"{name} has infinite values. Correct them, or replace them with NaN.")
    return numbers
