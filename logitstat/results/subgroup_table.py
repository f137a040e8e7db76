"""The subgroup table of a fitted model: validation of its arguments, estimation and formatting."""

from collections.abc import Sequence

from logitstat.errors import DataError
from logitstat.inference.effect_measures import resolve_effect_method, resolve_measure
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import require_standard_errors
from logitstat.inference.row_groups import read_row_groups
from logitstat.inference.subgroups import TASK, SubgroupEstimator, remove_interactions
from logitstat.report.labels import LabelArgument, resolve_model_labels
from logitstat.report.subgroup_table import SubgroupLayout
from logitstat.report.table import Table
from logitstat.results.effect_table import MAX_DIGITS
from logitstat.utils.call_context import track_progress
from logitstat.utils.typing import ColumnArgument, IntervalMethod, StepSizes, TableData
from logitstat.utils.validation import ensure_list, validate_count, validate_fraction


def tabulate_subgroups(
    fitted: FittedModel,
    variable: str,
    by: ColumnArgument | Sequence[ColumnArgument],
    data: TableData | None,
    measure: str | None,
    per: StepSizes,
    labels: LabelArgument,
    digits: int,
    alpha: float,
    method: IntervalMethod | None,
) -> Table:
    row_count = len(fitted.require_representative_dataset(TASK).frame)
    require_standard_errors(fitted.estimate, "subgroup analysis")
    validate_fraction("alpha", alpha)
    validate_count("digits", digits, 1, MAX_DIGITS)
    resolved_measure = resolve_measure(fitted.estimate, measure)
    method = resolve_effect_method(fitted, resolved_measure, method)
    arguments = ensure_list(by) if isinstance(by, list | tuple) and len(by) < row_count else [by]
    if not arguments or any(isinstance(argument, str) and argument == variable for argument in arguments):
        raise DataError(f"by= must name at least one subgroup variable, and cannot include {variable!r}.")
    groupings = [read_row_groups(fitted, argument, data) for argument in arguments]
    resolved_labels = resolve_model_labels(fitted, labels, data)
    estimator = SubgroupEstimator(
        *remove_interactions(fitted, variable, per), resolved_measure, alpha, method
    )
    analyses = [estimator.estimate_groups(groups) for groups in track_progress(groupings, "variables")]
    return SubgroupLayout(
        estimator, estimator.estimate_overall(), analyses, resolved_labels, digits
    ).build_table()
