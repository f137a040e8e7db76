"""The effect table of a fitted model: validation of its arguments, estimation and formatting."""

from collections.abc import Sequence

from logitstat.errors import DataError
from logitstat.inference.adjusted_effects import TASK, estimate_adjusted_effects
from logitstat.inference.contrasts import VariableContrasts, build_variable_contrasts
from logitstat.inference.effect_measures import Measure, resolve_measure
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import require_standard_errors
from logitstat.report.effect_table import EffectLayout, build_effect_table
from logitstat.report.labels import LabelArgument, resolve_model_labels
from logitstat.report.table import Table
from logitstat.utils.typing import IntervalMethod, StepSizes
from logitstat.utils.validation import ensure_list, validate_choice, validate_count, validate_fraction

DEFAULT_DIGITS = 2
MAX_DIGITS = 12  # further digits are rounding error


def tabulate_effects(
    fitted: FittedModel,
    measure: str | None = None,
    variables: str | Sequence[str] | None = None,
    digits: int = DEFAULT_DIGITS,
    *,
    crude: bool = True,
    per: StepSizes = None,
    labels: LabelArgument = None,
    alpha: float = 0.05,
    method: IntervalMethod | None = None,
) -> Table:
    estimate = fitted.estimate
    resolved_measure = resolve_measure(estimate, measure)
    fitted.require_representative_dataset(TASK)
    validate_fraction("alpha", alpha)
    validate_count("digits", digits, 1, MAX_DIGITS)
    require_standard_errors(estimate, "table of intervals and p-values")
    contrasts = {
        variable.name: variable for variable in build_variable_contrasts(estimate, fitted.variables, per)
    }
    if not contrasts:
        raise DataError("The model has no predictors, so there are no effects to tabulate.")
    names = list(contrasts) if variables is None else ensure_list(variables)
    if not names:
        raise DataError("variables must name at least one variable, or be None for all of them.")
    for name in names:
        validate_choice("variable in variables=", name, contrasts)
    resolved_labels = resolve_model_labels(fitted, labels)
    selected = [contrasts[name] for name in dict.fromkeys(names)]
    effects = estimate_adjusted_effects(fitted, selected, resolved_measure, crude, alpha, method)
    omitted_names = [name for name in contrasts if name not in names]
    return build_effect_table(estimate, effects, resolved_labels, digits, omitted_names)


def build_adjusted_layout(
    fitted: FittedModel,
    variables: Sequence[VariableContrasts],
    labels: LabelArgument,
    digits: int,
    alpha: float,
    method: IntervalMethod | None = None,
    measure_name: str | None = None,
) -> EffectLayout:
    """Lay out the adjusted effects alone. Unlike the table, this supports loaded, Dask and penalized fits."""
    validate_fraction("alpha", alpha)
    validate_count("digits", digits, 1, MAX_DIGITS)
    estimate = fitted.estimate
    measure = resolve_measure(estimate, measure_name)
    if measure.is_standardized and not fitted.has_rows:
        measure = Measure(estimate.effect_scale, "coefficient")
    effects = estimate_adjusted_effects(fitted, variables, measure, False, alpha, method)
    return EffectLayout(estimate, effects, resolve_model_labels(fitted, labels), digits)
