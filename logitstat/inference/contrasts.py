"""The contrasts that describe each variable. Sentences and effect tables are both built from them."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.variable_summary import VariableSummary
from logitstat.formula.contrasts import Term
from logitstat.formula.design import Design
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.inference.subexpressions import classify_factor_shape
from logitstat.inference.variable_design import VariableDesign
from logitstat.utils.formatting import format_value
from logitstat.utils.typing import Array, StepSizes
from logitstat.utils.validation import validate_choice

MAX_SETTING_COUNT = 8  # combinations of interacting variables at which a contrast is reported
DEFAULT_MULTIPLIER = 2.0  # for a variable that enters as a logarithm
# The default step is 1 for a standard deviation between these limits, and otherwise a power of ten.
MAX_SMALL_SD = 0.2
MIN_LARGE_SD = 10.0


@dataclass(frozen=True)
class Contrast:
    """The variable `name` at the value `compared` against `reference`, with those in `where` held fixed.

    Attributes
    ----------
    kind
        "step" adds `size` to the variable and "multiple" multiplies it by `size`. "level" compares two
        levels, and "between" two numbers. For "term", `name` is a term that no single variable controls, and
        the two values are numbers or level codes of its factor.
    labels, conditions
        For two levels, the text of each, as "male" and as "sex = male".
    where_labels
        The entries of `where`, as conditions.
    """

    kind: Literal["step", "multiple", "level", "between", "term"]
    name: str
    compared: Any
    reference: Any
    variable_design: VariableDesign = field(repr=False, compare=False)
    labels: tuple[str, str] = ("", "")
    conditions: tuple[str, str] = ("", "")
    size: float = 1.0
    where: dict[str, Any] = field(default_factory=dict)
    where_labels: tuple[str, ...] = ()

    @property
    def is_between_levels(self) -> bool:
        return self.labels[0] != self.labels[1]

    @property
    def description(self) -> str:
        return f"{self.name} where {' and '.join(self.where_labels)}" if self.where_labels else self.name

    def find_term(self, design: Design) -> Term:
        return next(term for term in design.predictors if term.factors == (self.name,))

    def compute_row(self, design: Design) -> Array:
        """Return the design row at `compared` minus that at `reference`. `design` can lack some terms."""
        if self.kind == "term":
            return compute_design_difference(
                design, [self.find_term(design)], {self.name: np.array([self.compared, self.reference])}
            )
        variable_design = self.variable_design
        if design is not variable_design.source_design:
            variable_design = VariableDesign(design, variable_design.variables)
        columns = variable_design.make_variable_columns(self.name, [self.compared, self.reference])
        if self.kind in ("step", "multiple"):  # rounding to a float32 training type would change the step
            columns = dict.fromkeys(columns, Column(np.array([self.compared, self.reference], dtype=float)))
        terms = variable_design.get_terms(columns)
        for name, value in self.where.items():
            columns |= variable_design.make_variable_columns(name, [value, value])
        frame = Frame(tuple(columns), pd.RangeIndex(2), None, columns)
        return compute_design_difference(design, terms, variable_design.evaluate_factors(terms, frame))


@dataclass(frozen=True)
class VariableContrasts:
    """How one variable enters the model. `has_single_effect` is false for a curve or an interaction."""

    name: str
    terms: tuple[Term, ...]
    contrasts: tuple[Contrast, ...]
    has_single_effect: bool = True
    interacting_variables: tuple[str, ...] = ()
    is_nonlinear: bool = False
    is_aliased: bool = False


def compute_design_difference(
    design: Design, terms: Sequence[Term], factor_values: Mapping[str, Array]
) -> Array:
    """Return the first design row minus the second, `(column_count,)`, given two rows of factor values."""
    columns, block = design.build_term_block(terms, factor_values, 2, expand=True)
    row = np.zeros(len(design.names))
    row[columns] = block.dense[0][:, 0] - block.dense[0][:, 1]
    return row


def are_terms_aliased(estimate: Estimate, terms: Sequence[Term]) -> bool:
    return all(column in estimate.aliased_columns for term in terms for column in term.columns)


def validate_steps(per: object, valid_names: Collection[str]) -> dict[str, float]:
    if not isinstance(per, Mapping):
        raise DataError(f"per must be a dict of steps, as in per={{'age': 10}}, or 'sd', not {per!r}.")
    for name, step in per.items():
        validate_choice("numeric variable in per=", name, valid_names)
        if not isinstance(step, Real) or not np.isfinite(float(step)) or step == 0:
            raise DataError(f"The step for {name} must be a number other than 0, not {step!r}.")
    return {name: float(step) for name, step in per.items()}


def build_variable_contrasts(
    estimate: Estimate, variables: Mapping[str, VariableSummary], per: StepSizes
) -> list[VariableContrasts]:
    """Return the contrasts of each variable, or of the one term through which several variables enter."""
    variable_design = VariableDesign(estimate.design, variables)
    steps = _resolve_steps(estimate, variable_design, per)
    entries: dict[str, VariableContrasts] = {}
    for name in variables:
        terms = tuple(variable_design.get_variable_terms(name))
        interacting_names = tuple(variable_design.get_interacting_variables(name))
        factors = (variable_design.design.factors[factor] for term in terms for factor in term.factors)
        is_assignable = all(factor.is_rowwise for factor in factors) and all(
            variables[variable].is_assignable for variable in (name, *interacting_names)
        )
        is_single_term = len(terms[0].factors) == 1 and all(
            len(variable_design.get_variable_terms(variable)) == 1 for variable in (name, *interacting_names)
        )
        has_merged_levels = len(variables[name].levels) > len(terms[0].columns) + 1
        if is_single_term and (interacting_names or has_merged_levels or not is_assignable):
            entry = _build_term_contrasts(variable_design, terms[0], steps.get(terms[0].name, 1.0))
        elif is_assignable:
            entry = VariableContrasts(name, terms, (), interacting_variables=interacting_names)
            entry = _build_contrasts(variable_design, entry, steps.get(name))
        else:
            entry = VariableContrasts(
                name, terms, (), has_single_effect=False, interacting_variables=interacting_names
            )
        is_aliased = are_terms_aliased(estimate, terms)
        entries[entry.name] = (
            VariableContrasts(entry.name, terms, (), is_aliased=True) if is_aliased else entry
        )
    for name in steps if isinstance(per, Mapping) else ():
        validate_choice(
            "variable in per=", name, [entry.name for entry in entries.values() if entry.contrasts]
        )
    return list(entries.values())


def _resolve_steps(estimate: Estimate, variable_design: VariableDesign, per: StepSizes) -> dict[str, float]:
    design, variables = variable_design.design, variable_design.variables
    count = sum(estimate.sample.class_counts)  # as in compute_column_sd
    numeric_names = [name for name, variable in variables.items() if variable.quartiles]
    if isinstance(per, str) and per == "sd":
        # The step of a logarithm is a multiplier, so it remains a doubling.
        return {
            name: variables[name].sd * math.sqrt(count / max(count - 1, 1))
            for name in numeric_names
            if variables[name].sd and _get_shapes(variable_design, name) != {"log"}
        }
    term_names = [
        term.name for term in design.predictors if len(term.columns) == 1 and not design.is_categorical(term)
    ]
    # The name of a term also selects the variable that is that term, such as age for age.fillna(30).
    synonyms = {
        variable_design.expressions[text].name: name
        for name in numeric_names
        for text in variables[name].expressions
    }
    steps = validate_steps({} if per is None else per, dict.fromkeys(numeric_names + term_names))
    return {synonyms.get(name, name): step for name, step in steps.items()}


def _build_term_contrasts(variable_design: VariableDesign, term: Term, step: float) -> VariableContrasts:
    """Describe a term such as I(debt / income) by the value of its factor."""
    name, coding = term.factors[0], variable_design.design.codings[term.factors[0]]
    contrasts: list[Contrast] = []
    if coding.levels is not None:
        reference_index = coding.reference_index
        for index, level in enumerate(coding.levels):
            if index != reference_index:
                labels = str(level), str(coding.levels[reference_index])
                conditions = f"{name} = {labels[0]}", f"{name} = {labels[1]}"
                contrasts.append(
                    Contrast("term", name, index, reference_index, variable_design, labels, conditions)
                )
    elif coding.column_count == 1:
        contrasts.append(Contrast("term", name, step, 0.0, variable_design, size=step))
    return VariableContrasts(term.name, (term,), tuple(contrasts), has_single_effect=bool(contrasts))


def _get_shapes(variable_design: VariableDesign, name: str) -> set[str]:
    (column,) = variable_design.get_columns(name)
    return {
        classify_factor_shape(factor, column)
        if variable_design.design.codings[factor.name].levels is None
        else "curve"
        for factor in variable_design.get_factors(name)
    }


def _is_nonlinear(variable_design: VariableDesign, entry: VariableContrasts) -> bool:
    factor_names = {factor.name for factor in variable_design.get_factors(entry.name)}
    is_self_product = any(len(factor_names.intersection(term.factors)) > 1 for term in entry.terms)
    return is_self_product or _get_shapes(variable_design, entry.name) not in ({"line"}, {"log"})


def _build_contrasts(
    variable_design: VariableDesign, entry: VariableContrasts, step: float | None
) -> VariableContrasts:
    name, variable = entry.name, variable_design.variables[entry.name]
    settings = _list_settings(variable_design.variables, entry.interacting_variables)
    is_nonlinear = not variable.levels and _is_nonlinear(variable_design, entry)
    if variable.levels:
        (reference, reference_label, reference_condition), *other_levels = zip(
            variable.levels, variable.labels, variable.format_conditions(name), strict=True
        )
        contrasts = [
            Contrast(
                "level",
                name,
                level,
                reference,
                variable_design,
                (label, reference_label),
                (condition, reference_condition),
            )
            for level, label, condition in other_levels
        ]
    elif is_nonlinear:
        contrasts = [
            Contrast("between", name, end, start, variable_design)
            for start, end in _list_ranges(variable, step)
        ]
    elif _get_shapes(variable_design, name) == {"log"}:
        if step is not None and step <= 0:
            raise DataError(
                f"{name} enters as a logarithm, so its step is a multiplier, and must be above 0."
            )
        median, multiplier = variable.quartiles[1], step or DEFAULT_MULTIPLIER
        contrasts = [
            Contrast("multiple", name, median * multiplier, median, variable_design, size=multiplier)
        ]
    else:
        median, step = variable.quartiles[1], step or _choose_step(variable)
        contrasts = [Contrast("step", name, median + step, median, variable_design, size=step)]
    return replace(
        entry,
        contrasts=tuple(
            replace(contrast, where=where, where_labels=labels)
            for contrast in contrasts
            for where, labels in settings
        ),
        has_single_effect=not entry.interacting_variables and not is_nonlinear,
        is_nonlinear=is_nonlinear,
    )


def _list_ranges(variable: VariableSummary, step: float | None) -> list[tuple[float, float]]:
    """Return the ranges over which to describe a curve: between quartiles, or a step from the outer two."""
    lower, median, upper = variable.quartiles
    ranges = (
        [(lower, median), (median, upper)] if step is None else [(lower, lower + step), (upper, upper + step)]
    )
    distinct_ranges = [(start, end) for start, end in dict.fromkeys(ranges) if start != end]
    return distinct_ranges or [(median, median + _round_down_to_power_of_ten(variable.sd))]


def _list_settings(
    variables: Mapping[str, VariableSummary], names: Sequence[str]
) -> list[tuple[dict[str, Any], tuple[str, ...]]]:
    """Return each combination of levels or outer quartiles with its labels, or none if there are too many."""
    choices = [_get_setting_values(name, variables[name]) for name in names]
    if math.prod(map(len, choices)) > MAX_SETTING_COUNT:
        return []
    return [
        ({name: values[label] for name, values, label in zip(names, choices, labels, strict=True)}, labels)
        for labels in product(*choices)
    ]


def _get_setting_values(name: str, variable: VariableSummary) -> dict[str, Any]:
    if variable.levels:
        return dict(zip(variable.format_conditions(name), variable.levels, strict=True))
    return {f"{name} = {format_value(value)}": value for value in variable.quartiles[::2]}


def _round_down_to_power_of_ten(sd: float) -> float:
    return float(10 ** np.floor(np.log10(sd))) if sd > 0 else 1.0


def _choose_step(variable: VariableSummary) -> float:
    """The step depends only on the spread, so that it is the same in every model of the same rows."""
    is_rescaled = variable.sd >= MIN_LARGE_SD or (variable.sd < MAX_SMALL_SD and not variable.is_step)
    return _round_down_to_power_of_ten(variable.sd) if is_rescaled else 1.0
