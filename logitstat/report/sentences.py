"""Describe a fit in sentences that follow journal conventions: associations, with intervals and p-values."""

import ast
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.notes import build_inference_notes
from logitstat.families.effect_scales import COEFFICIENT, RISK_DIFFERENCE, EffectScale
from logitstat.formula.functions import get_callee_name
from logitstat.inference.adjusted_effects import VariableEffects, estimate_adjusted_effects
from logitstat.inference.contrast_estimates import describe_wald_fallback
from logitstat.inference.contrasts import Contrast
from logitstat.inference.counterfactual import has_multiple_outcomes, merge_notes
from logitstat.inference.effect_measures import MARGINAL_EFFECT, Measure
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.interpretation import (
    ContrastResult,
    EffectStatistics,
    VariableResult,
    compute_variable_results,
)
from logitstat.inference.subexpressions import LOGARITHM_BASES, format_expression, parse_expression
from logitstat.inference.variable_design import VariableDesign
from logitstat.report.heading import format_effect_subject
from logitstat.report.labels import (
    LabelArgument,
    Labels,
    format_condition,
    format_level,
    get_level_label,
    get_name_label,
    resolve_model_labels,
)
from logitstat.report.table import Sentences
from logitstat.report.tutorial import explain_effect, explain_terms
from logitstat.utils.formatting import (
    format_confidence_level,
    format_interval,
    format_journal_ratio,
    format_list,
    format_p_clause,
    format_significant,
    format_value,
    format_words,
)
from logitstat.utils.typing import StepSizes
from logitstat.utils.validation import validate_choice, validate_fraction

MAX_NAMED_COVARIATES = 4
MAX_NAMED_TERMS = 4
MIN_TWO_DECIMAL_P_VALUE = 0.1  # smaller p-values have three decimals
MAX_DISPLAYED_P_VALUE = 0.99

type SentenceStyle = Literal["journal", "tutorial"]


def interpret_model(
    fitted: FittedModel,
    per: StepSizes,
    alpha: float,
    style: SentenceStyle = "journal",
    labels: LabelArgument = None,
) -> Sentences:
    """Return a paragraph for each contrast, followed by the notes that qualify the numbers."""
    validate_choice("style=", style, ["journal", "tutorial"])
    validate_fraction("alpha", alpha)
    writer = _SentenceWriter(
        fitted.estimate, alpha, resolve_model_labels(fitted, labels), is_tutorial=style == "tutorial"
    )
    return _describe_variables(fitted, writer, compute_variable_results(fitted, per, alpha), None)


def describe_report_effects(
    fitted: FittedModel,
    per: StepSizes,
    alpha: float,
    labels: Labels,
    variables: Collection[str] | None,
    measure: Measure,
) -> Sentences:
    """Describe `variables` by the `measure` of a report, whose Methods section defines the event."""
    writer = _SentenceWriter(fitted.estimate, alpha, labels, is_report=True)
    variable_results = compute_variable_results(fitted, per, alpha)
    if measure.is_standardized and measure.scale != MARGINAL_EFFECT:
        writer = replace(writer, standardized_scale=measure.scale)
        contrasts = [item.variable for item in variable_results]
        effects = estimate_adjusted_effects(fitted, contrasts, measure, False, alpha, None)
        variable_results = [
            item._replace(results=_convert_effects(entry, measure.scale))
            for item, entry in zip(variable_results, effects.variables, strict=True)
        ]
    return _describe_variables(fitted, writer, variable_results, variables)


def _convert_effects(entry: VariableEffects, scale: EffectScale) -> list[ContrastResult]:
    """Return the adjusted effects of a table's variable, on the inference scale."""
    results = []
    for contrast, effect in zip(entry.variable.contrasts, entry.adjusted, strict=True):
        with np.errstate(divide="ignore"):  # a separated ratio is 0
            value, lower, upper = np.log(effect.interval) if scale.is_ratio else effect.interval
        statistics = EffectStatistics(value, lower, upper, effect.p_value)
        results.append(ContrastResult(contrast, statistics, None, effect.notes))
    return results


def _describe_variables(
    fitted: FittedModel,
    writer: _SentenceWriter,
    variable_results: Sequence[VariableResult],
    variables: Collection[str] | None,
) -> Sentences:
    estimate = fitted.estimate
    if not variable_results:
        return Sentences([f"The model of {writer.describe_outcome()} has no predictors."])
    names = [item.variable.name for item in variable_results if not item.variable.is_aliased]
    variable_results = [
        item for item in variable_results if variables is None or item.variable.name in variables
    ]
    has_averages = any(result.average for item in variable_results for result in item.results)
    paragraphs = (
        list(explain_terms(estimate, writer.alpha, has_averages, bool(writer.logged_outcome)))
        if writer.is_tutorial
        else []
    )
    paragraphs += [
        paragraph for item in variable_results for paragraph in writer.describe_variable(item, names)
    ]
    paragraphs += merge_notes(
        note for item in variable_results for result in item.results for note in result.notes
    )
    paragraphs += describe_wald_fallback(
        result.contrast.description
        for item in variable_results
        for result in item.results
        if result.is_wald_fallback
    )
    if estimate.penalty:
        paragraphs.append(
            "The penalty shrinks these estimates, so they have no confidence intervals or p-values."
        )
    paragraphs += VariableDesign(estimate.design, fitted.variables).describe_shared_columns(names)
    return Sentences([*paragraphs, *build_inference_notes(estimate)])


@dataclass(frozen=True)
class _SentenceWriter:
    """A report has no advice on code, and names the event of an indicator outcome by its label alone."""

    estimate: Estimate
    alpha: float
    labels: Labels
    is_tutorial: bool = False
    is_report: bool = False
    standardized_scale: EffectScale | None = None

    @property
    def scale(self) -> EffectScale:
        return self.standardized_scale or self.estimate.effect_scale

    @cached_property
    def logged_outcome(self) -> tuple[str, float] | None:
        """For a numeric outcome that is a logarithm, its argument and the natural logarithm of its base."""
        design = self.estimate.design
        if design.outcome.kind != "number" or "outcome" not in design.roles:
            return None
        node = parse_expression(design.roles["outcome"].code)
        base = LOGARITHM_BASES.get(get_callee_name(node))
        if base is None or not isinstance(node, ast.Call) or len(node.args) != 1:
            return None
        return self._get_label(format_expression(ast.unparse(node.args[0]))), math.log(base)

    def describe_outcome(self, equation: int | None = None) -> str:
        """Name the event of one equation, or of the whole model."""
        outcome = self.estimate.design.outcome
        name = self._get_label(outcome.name)
        if outcome.kind != "classes":
            subject = format_effect_subject(self.estimate, self.labels)
            is_indicator = [*map(format_level, outcome.labels)] in (["0", "1"], ["False", "True"])
            has_code = subject.startswith(f"{name} (")
            return name if self.is_report and is_indicator and has_code else subject
        if equation is None:
            return name
        compared, base = (
            get_level_label(self.labels, outcome.name, level)
            for level in (self.estimate.classes[equation], outcome.labels[outcome.base_index])
        )
        return f"{name} = {compared} versus {base}"

    def _get_label(self, name: str) -> str:
        return get_name_label(self.labels, name)

    def _format_names(self, names: Sequence[str]) -> str:
        return format_words([*map(self._get_label, names)])

    def describe_variable(self, item: VariableResult, names: Sequence[str]) -> Iterator[str]:
        variable, label = item.variable, self._get_label(item.variable.name)
        if variable.is_aliased:
            yield (
                f"The association of {label} with {self.describe_outcome()} cannot be estimated: "
                f"{label} is aliased (constant, or collinear with other columns)."
            )
            return
        if not variable.has_single_effect:
            yield self._describe_structure(item)
        covariates = [name for name in names if name != variable.name]
        for result in item.results:
            fixed_names = variable.interacting_variables if result.contrast.where else ()
            adjustment = self._format_adjustment([name for name in covariates if name not in fixed_names])
            text = " ".join(self._describe_result(result, variable.interacting_variables, adjustment))
            yield self._merge_parentheses(text)

    def _merge_parentheses(self, text: str) -> str:
        """A labeled event ends in a parenthesis, as "death (y = 1)", which the statistics then share."""
        event, outcome = self.describe_outcome(), self.estimate.design.outcome
        has_code = outcome.kind == "binary" and event.startswith(f"{self._get_label(outcome.name)} (")
        return text.replace(f"{event} (", f"{event[:-1]}; ") if has_code else text

    def _describe_structure(self, item: VariableResult) -> str:
        """Explain why a variable has no single effect."""
        variable, scale = item.variable, self.scale
        label = self._get_label(variable.name)
        interactions = [
            f"the {' × '.join(map(self._get_label, names))} interaction"
            + _format_parenthesis([_format_p_value(p_value)])
            for names, p_value in item.interactions
        ]
        clauses = [f"includes {format_words(interactions)}"] if interactions else []
        if variable.is_nonlinear:
            clauses.append(f"is nonlinear in {label}")
        elif not clauses:
            terms = format_list((term.name for term in variable.terms), MAX_NAMED_TERMS, quote=False)
            clauses.append(f"has several coefficients for {label} ({terms})")
        sentence = (
            f"The model {format_words(clauses)}, so no single {scale.name} describes the association of "
            f"{label} with {self.describe_outcome()}."
        )
        if variable.contrasts or self.is_report:
            return sentence
        return f"{sentence} Use contrast() or marginal_effects()."

    def _format_adjustment(self, covariates: Sequence[str]) -> str:
        text = ", within matched groups" if self.estimate.model.is_matched else ""
        if len(covariates) > MAX_NAMED_COVARIATES:
            return f"{text}, adjusted for the {len(covariates)} other variables"
        return f"{text}, adjusted for {self._format_names(covariates)}" if covariates else text

    def _describe_result(
        self, result: ContrastResult, interacting_variables: Sequence[str], adjustment: str
    ) -> Iterator[str]:
        contrast, conditional, average, *_ = result
        if average is not None and conditional is None:
            subject = _format_subject(
                self.labels,
                contrast,
                f"Averaged over the observed values of {self._format_names(interacting_variables)}",
            )
            yield f"{subject} is associated with {self._format_average(average)}{adjustment}."
            return
        subject = _format_subject(
            self.labels, contrast, f"Where {_format_setting(self.labels, contrast)}" if contrast.where else ""
        )
        if average is not None and self.scale == COEFFICIENT:
            description = self._format_average(average, "average marginal effect")
            yield f"{subject} is associated with {description}{adjustment}."
            return
        for equation, statistics in enumerate(zip(*conditional or (), strict=True)):
            event = self.describe_outcome(equation)
            if explanation := self._explain_degenerate_estimate(contrast, statistics, event):
                yield explanation
                continue
            yield f"{subject} is associated with {self._format_effect(statistics, event)}{adjustment}."
            if self.is_tutorial:
                reverse = _format_reverse(self.labels, contrast)
                yield from explain_effect(self.scale, statistics, reverse)
        if average is not None:
            yield self._describe_marginal_effect(average)

    def _explain_degenerate_estimate(
        self, contrast: Contrast, statistics: Sequence[float], event: str
    ) -> str:
        """Return a sentence for an estimate that is undefined, infinite or exactly null, and otherwise ""."""
        (value, lower, upper, _), scale = statistics, self.scale
        setting = f" where {_format_setting(self.labels, contrast)}" if contrast.where else ""
        sides = _format_sides(self.labels, contrast)
        change = " versus ".join(sides) if sides else _format_change(self.labels, contrast)
        subject = f"For {change}{setting}, the {scale.name} for {event}"
        if math.isnan(value):
            return f"{subject} is not identified by the data."
        if math.isinf(value):
            limit = "infinity" if value > 0 else "0" if scale.is_ratio else "minus infinity"
            return (
                f"{subject} tends to {limit}, because some observations are predicted perfectly (separation)."
            )
        if value == 0 and not upper > lower:
            cause = "the penalty sets the estimate to 0" if self.estimate.penalty else "no term differs"
            return f"{subject} is exactly {int(scale.is_ratio)}, because {cause}."
        return ""

    def _format_effect(self, statistics: Sequence[float], event: str) -> str:
        scale, (*limits, p_value) = self.scale, statistics
        if self.logged_outcome is not None:
            name, log_base = self.logged_outcome
            ratio, interval = format_journal_ratio(*np.exp(np.multiply(limits, log_base)))
            details = self._format_details(interval, p_value, f"ratio {ratio}")
            return f"{_format_relative_change(limits[0] * log_base)} geometric mean of {name}{details}"
        if not scale.is_ratio:
            size, details = self._format_difference(statistics, is_probability=scale == RISK_DIFFERENCE)
            preposition = "for" if scale == COEFFICIENT else "of"
            return f"a difference of {size} in the {scale.quantity} {preposition} {event}{details}"
        ratio, interval = format_journal_ratio(*np.exp(limits))
        scope = "standardized" if self.standardized_scale else self.estimate.effect_scope
        if limits[0] >= 0:
            details = self._format_details(interval, p_value, scope)
            return f"{ratio} times the {scale.quantity} of {event}{details}"
        details = self._format_details(interval, p_value, f"{scope} {scale.abbreviation} {ratio}".lstrip())
        return f"{_format_relative_change(limits[0])} {scale.quantity} of {event}{details}"

    @property
    def average_target(self) -> str:
        """Name the prediction that an average marginal effect changes."""
        outcome = self.estimate.design.outcome
        if has_multiple_outcomes(self.estimate):
            return f"the probability of each category of {self._get_label(outcome.name)}"
        quantity = "probability" if self.estimate.family.is_probability else "mean"
        return f"the {quantity} of {self.describe_outcome()}"

    def _describe_marginal_effect(self, average: EffectStatistics) -> str:
        is_probability, rows = self.estimate.family.is_probability, list(zip(*average, strict=True))
        if len(rows) == 1:
            size, details = self._format_difference(rows[0], is_probability)
            return f"The average marginal effect on {self.average_target} is {size}{details}."
        return (
            f"The average marginal effects on {self.average_target} are {self._format_class_effects(rows)}."
        )

    def _format_class_effects(self, rows: Sequence[Sequence[float]]) -> str:
        outcome = self.estimate.design.outcome
        differences = (self._format_difference(row, is_probability=True) for row in rows)
        classes = (
            format_condition(self.labels, outcome.name, f"{outcome.name} = {label}")
            for label in outcome.labels
        )
        return format_words(
            [
                f"{size} for {text}{details}"
                for text, (size, details) in zip(classes, differences, strict=True)
            ]
        )

    def _format_average(self, average: EffectStatistics, label: str = "") -> str:
        rows = list(zip(*average, strict=True))
        if len(rows) > 1:
            return f"differences in probability of {self._format_class_effects(rows)}"
        if self.logged_outcome is not None:
            return self._format_effect(rows[0], self.describe_outcome())
        size, details = self._format_difference(rows[0], self.estimate.family.is_probability, label)
        return f"a difference of {size} in {self.average_target}{details}"

    def _format_difference(
        self, statistics: Sequence[float], is_probability: bool, label: str = ""
    ) -> tuple[str, str]:
        """Return the signed size of a difference, and the parenthesis with its interval and p-value."""
        *limits, p_value = statistics
        size, lower, upper = (
            _format_percentage_points(100 * limit) if is_probability else format_significant(limit, 3)
            for limit in limits
        )
        size = ("+" if limits[0] > 0 else "") + size + (" percentage points" if is_probability else "")
        return size, self._format_details(format_interval(lower, upper), p_value, label)

    def _format_details(self, interval: str, p_value: float, label: str = "") -> str:
        interval = interval and f"{format_confidence_level(self.alpha)} CI {interval}"
        return _format_parenthesis([label, interval, _format_p_value(p_value)])


def _format_setting(labels: Labels, contrast: Contrast) -> str:
    pairs = zip(contrast.where, contrast.where_labels, strict=True)
    return format_words([format_condition(labels, name, condition) for name, condition in pairs])


def _format_sides(labels: Labels, contrast: Contrast) -> list[str]:
    """Return the two conditions that a contrast compares, or none for a step or a multiplier."""
    if contrast.is_between_levels:
        return [format_condition(labels, contrast.name, condition) for condition in contrast.conditions]
    values = (contrast.compared, contrast.reference) if contrast.kind == "between" else ()
    return [f"{get_name_label(labels, contrast.name)} = {format_value(value)}" for value in values]


def _format_reverse(labels: Labels, contrast: Contrast) -> str:
    """Return the subject of a sentence on the opposite comparison."""
    if sides := _format_sides(labels, contrast):
        return f"compared with {sides[0]}, {sides[1]}"
    size = 1 / contrast.size if contrast.kind == "multiple" else -contrast.size
    return _format_change(labels, replace(contrast, size=size))


def _format_change(labels: Labels, contrast: Contrast) -> str:
    name, size = get_name_label(labels, contrast.name), contrast.size
    if contrast.kind != "multiple":
        return f"each {format_value(abs(size))}-unit {'increase' if size > 0 else 'decrease'} in {name}"
    noun = {2.0: "doubling", 0.5: "halving"}.get(size)
    return f"each {noun} of {name}" if noun else f"each multiplication of {name} by {format_value(size)}"


def _format_subject(labels: Labels, contrast: Contrast, prefix: str) -> str:
    """Return the subject of a sentence. No variable name starts it, or follows an indefinite article."""
    sides = _format_sides(labels, contrast)
    subject = f"compared with {sides[1]}, {sides[0]}" if sides else _format_change(labels, contrast)
    return f"{prefix}, {subject}" if prefix else subject[0].upper() + subject[1:]


def _format_relative_change(log_ratio: float) -> str:
    """Return "57% lower" or "8.0% higher", with enough digits that a finite decrease is never 100%."""
    percent = abs(100 * float(np.expm1(log_ratio)))
    if log_ratio < 0 and percent >= 99.5:
        return "more than 99% lower"
    return f"{format_significant(percent, 2)}% {'lower' if log_ratio < 0 else 'higher'}"


def _format_percentage_points(points: float) -> str:
    """Format percentage points with one decimal, or with two significant digits below 1."""
    return format_significant(points, 3 if abs(points) >= 9.95 else 2)


def _format_p_value(p_value: float) -> str:
    if math.isnan(p_value):
        return ""
    if p_value > MAX_DISPLAYED_P_VALUE:
        return f"p > {MAX_DISPLAYED_P_VALUE}"
    return format_p_clause(p_value) if p_value < MIN_TWO_DECIMAL_P_VALUE else f"p = {p_value:.2f}"


def _format_parenthesis(parts: Sequence[str]) -> str:
    return f" ({'; '.join(filter(None, parts))})" if any(parts) else ""
