"""The paragraph for a paper's Methods section. Every statement comes from the record of the fit."""

from collections.abc import Iterator, Sequence

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.metadata import PenaltyInfo
from logitstat.families.effect_scales import RISK_RATIO
from logitstat.formula.bases import get_basis_kind, get_knots
from logitstat.formula.expressions import Factor
from logitstat.formula.woe_calls import is_woe_call
from logitstat.inference.effect_measures import Measure, resolve_effect_method, resolve_measure
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.interactions import get_component_names, group_terms
from logitstat.inference.subexpressions import classify_factor_shape
from logitstat.inference.variable_design import VariableDesign
from logitstat.report.clustered import describe_approximation
from logitstat.report.heading import format_column_counts, format_event, format_sample_size
from logitstat.report.labels import (
    LabelArgument,
    Labels,
    get_level_label,
    get_name_label,
    resolve_model_labels,
)
from logitstat.report.table import Sentences
from logitstat.solvers.working_correlation import WORKING_CORRELATIONS
from logitstat.utils.formatting import (
    format_confidence_level,
    format_count,
    format_percent,
    format_value,
    format_weighted_count,
    format_words,
)
from logitstat.utils.validation import validate_fraction
from logitstat.utils.version import __version__

MAX_NAMED_VARIABLES = 25
SPLINE_NAMES = frozendict(rcs="restricted cubic spline", ns="natural cubic spline", bs="B-spline")
SOFTWARE_SENTENCE = f"The analysis used logitstat {__version__} for Python."


def describe_methods(
    fitted: FittedModel, measure: str | None, labels: LabelArgument, alpha: float
) -> Sentences:
    validate_fraction("alpha", alpha)
    resolved_measure = resolve_measure(fitted.estimate, measure)
    sentences = list_method_sentences(fitted, resolved_measure, resolve_model_labels(fitted, labels), alpha)
    return Sentences([" ".join([*sentences, SOFTWARE_SENTENCE])])


def list_method_sentences(fitted: FittedModel, measure: Measure, labels: Labels, alpha: float) -> list[str]:
    estimate = fitted.estimate
    return [
        _describe_model(fitted, labels),
        *_describe_terms(fitted, labels),
        *_describe_random_terms(estimate, labels),
        *_describe_sample(estimate, labels),
        *_describe_roles(estimate, labels),
        *_describe_estimator(estimate),
        *_describe_covariance(estimate, labels),
        *_describe_inference(fitted, measure, alpha),
    ]


def _describe_model(fitted: FittedModel, labels: Labels) -> str:
    estimate, outcome = fitted.estimate, fitted.estimate.design.outcome
    method, event = estimate.model.inline_title, format_event(estimate, labels)
    levels = [get_level_label(labels, outcome.name, level) for level in outcome.labels]
    quantity = "probability" if estimate.family.is_probability else estimate.effect_scale.quantity
    subject = f"the {quantity} of {event}"
    if outcome.kind == "ordered":
        subject, method = f"{event} ({' < '.join(levels)})", f"proportional-odds {method}"
    elif outcome.kind == "classes":
        subject = f"{event} ({len(levels)} categories; base category {levels[outcome.base_index]})"
    elif estimate.model.is_matched:
        subject = f"the odds of {event}"
    names = [get_name_label(labels, name) for name in fitted.variables]
    if not names:
        return f"We used {method} to estimate {subject}, with no predictors."
    predictors = format_words(names) if len(names) <= MAX_NAMED_VARIABLES else f"{len(names):,} variables"
    return f"We used {method} to model {subject} as a function of {predictors}."


def _describe_terms(fitted: FittedModel, labels: Labels) -> Iterator[str]:
    design = fitted.estimate.design
    variable_design, references = VariableDesign(design, fitted.variables), []
    for name, variable in fitted.variables.items():
        label = get_name_label(labels, name)
        if variable.levels:
            reference = get_level_label(labels, name, variable.labels[0])
            references.append(reference if reference.startswith(f"{label} ") else f"{reference} for {label}")
        elif forms := _list_nonlinear_forms(variable_design, name):
            yield f"We modeled {label} with {format_words(forms)}."
    if 0 < len(references) <= MAX_NAMED_VARIABLES:
        subject = "The reference categories were" if len(references) > 1 else "The reference category was"
        yield f"{subject} {format_words(references)}."
    interactions = [
        " × ".join(get_name_label(labels, name) for name in get_component_names(variable_design, terms[0]))
        for names, terms in group_terms(variable_design).items()
        if len(names) > 1
    ]
    if interactions:
        noun = "interactions" if len(interactions) > 1 else "interaction"
        yield f"The model included the {format_words(interactions)} {noun}."


def _list_nonlinear_forms(variable_design: VariableDesign, name: str) -> list[str]:
    """Describe each factor of a numeric variable, or none if it enters only linearly."""
    factors, column = variable_design.get_factors(name), variable_design.get_columns(name)[0]
    shapes = [classify_factor_shape(factor, column) for factor in factors]
    if set(shapes) == {"line"} or any(len(factor.info.columns) > 1 for factor in factors):
        return []
    knots = get_knots(variable_design.source_design)
    return [
        "a linear term" if shape == "line" else _describe_factor(factor, shape, knots.get(factor.name, ()))
        for factor, shape in zip(factors, shapes, strict=True)
    ]


def _describe_factor(factor: Factor, shape: str, knots: Sequence[float]) -> str:
    if shape == "log":
        return "a logarithmic term"
    if get_basis_kind(factor) != "spline" or not knots:
        text = factor.name[2:-1] if factor.name.startswith("I(") else factor.name
        return f"the term {text.replace('np.', '')}"
    function, argument = factor.name.partition("(")[::2]
    if "(" in argument.partition(",")[0] or function not in SPLINE_NAMES:  # the knots are on another scale
        return f"the spline {factor.name}"
    noun = f"{'interior ' if function != 'rcs' else ''}knot{'s' if len(knots) > 1 else ''}"
    positions = format_words([format_value(knot).replace(",", "") for knot in knots])
    return f"a {SPLINE_NAMES[function]} ({noun} at {positions})"


def _describe_random_terms(estimate: Estimate, labels: Labels) -> Iterator[str]:
    if estimate.mixed is None:
        return
    layout = estimate.design.random_layout
    for grouping, count in zip(layout.groupings, estimate.mixed.level_counts, strict=True):
        terms = [term for term in estimate.design.random_terms if term.grouping == grouping]
        effects = [
            f"a random slope for {get_name_label(labels, ':'.join(part.factors))}"
            if part.factors
            else "a random intercept"
            for term in terms
            for part in term.terms
        ]
        is_correlated = any(term.is_correlated and len(term.names) > 1 for term in terms)
        suffix = f", {'correlated' if is_correlated else 'uncorrelated'}" if len(effects) > 1 else ""
        yield (
            f"Each level of {get_name_label(labels, grouping.name)} ({format_count(count, 'group')}) had "
            f"{format_words(effects)}{suffix}."
        )


def _describe_sample(estimate: Estimate, labels: Labels) -> Iterator[str]:
    sample, kind = estimate.sample, estimate.design.outcome.kind
    if role := estimate.design.roles.get("subpopulation"):
        condition = "a subpopulation" if role.name == "subpopulation" else f"the subpopulation {role.name}"
        yield (
            f"The analysis was restricted to {condition}; the other "
            f"{format_count(sample.outside_count, 'row')} remained in the design for variance estimation."
        )
    if (pooling := estimate.pooling) is not None:
        details = (
            f" ({format_column_counts(pooling.imputed_counts, labels)})" if pooling.imputed_counts else ""
        )
        yield (
            f"Missing values{details} were handled by multiple imputation, with {pooling.imputation_count} "
            "imputed data sets, assuming that they were missing at random. Estimates were pooled by Rubin's "
            "rules, with Barnard-Rubin degrees of freedom, and joint tests by the D1 method."
        )
    if sample.dropped_count:
        row_count = sample.row_count + sample.dropped_count + sample.zero_weight_count
        yield (
            f"We excluded {sample.dropped_count:,} of {format_count(row_count, 'row')} "
            f"({format_percent(sample.dropped_count / row_count)}) with missing values "
            f"({format_column_counts(sample.missing_counts, labels)})"
            f"{', in a complete-case analysis' if pooling is None else ''}."
        )
    if sample.zero_weight_count:
        yield f"We excluded {format_count(sample.zero_weight_count, 'row')} with a weight of 0 or no trials."
    events = f", with {format_count(sample.class_counts[1], 'event')}" if kind in ("binary", "trials") else ""
    yield f"The analysis included {format_sample_size(estimate)}{events}."


def _describe_roles(estimate: Estimate, labels: Labels) -> Iterator[str]:
    def format_source(role: str) -> str:
        name = estimate.design.roles[role].name
        return "" if name == role else f" ({get_name_label(labels, name)})"

    if matching := estimate.matching:
        yield (
            f"The likelihood was conditional on {format_count(matching.group_count, 'matched group')}"
            f"{format_source('groups')}."
        )
        if uninformative_count := matching.no_event_count + matching.only_event_count:
            yield f"Of these, {format_weighted_count(uninformative_count)} had no variation in the outcome."
    templates = {
        "offset": "The model included an offset{}.",
        "freq_weights": "Rows had frequency weights{}.",
        "sampling_weights": "Estimates used the sampling weights{}.",
    }
    for role, template in templates.items():
        if role in estimate.design.roles:
            yield template.format(format_source(role))


def _describe_estimator(estimate: Estimate) -> Iterator[str]:
    if any(is_woe_call(factor.code) for factor in estimate.design.factors.values()):
        yield "Weights of evidence were learned from the same outcomes, so the inference is optimistic."
    if estimate.selection:
        criterion = estimate.selection.criterion.upper().replace("P_VALUE", "p-value")
        yield (
            f"Terms were selected stepwise by {criterion}; the intervals and "
            "p-values do not allow for that selection."
        )
    if estimate.penalty:
        yield _describe_penalty(estimate.penalty)
    elif mixed := estimate.mixed:
        approximation = describe_approximation(mixed.node_count)
        yield f"Coefficients were estimated by maximum likelihood, with {approximation}."
    elif gee := estimate.gee:
        yield (
            "Coefficients were estimated by generalized estimating equations, with an "
            f"{WORKING_CORRELATIONS[gee.correlation].title} working correlation."
        )
    elif estimate.firth or (estimate.pooling and estimate.pooling.is_firth):
        yield "Coefficients were estimated by Firth's penalized likelihood."
    elif estimate.family.has_dispersion:
        yield "Coefficients were estimated by least squares."
    else:
        objective = "pseudo-likelihood" if estimate.has_sampling_weights else "likelihood"
        yield f"Coefficients were estimated by maximum {objective}."
    if estimate.population_event_rate is not None:
        rate = format_percent(estimate.population_event_rate)
        yield f"The intercept was then adjusted to a population event rate of {rate}."
    if estimate.aliased_columns:
        yield f"We omitted {format_count(len(estimate.aliased_columns), 'column')} as constant or collinear."
    if estimate.is_separated:
        yield "Some observations were predicted perfectly (separation), so some estimates are not finite."
    if estimate.boundary_row_count:
        yield "The estimate lay on the boundary of the parameter space, where inference is approximate."


def _describe_penalty(penalty: PenaltyInfo) -> str:
    kind = {0.0: "a ridge", 1.0: "a lasso"}.get(penalty.l1_ratio, "an elastic net")
    details = f"strength {penalty.strength:.4g}"
    if 0 < penalty.l1_ratio < 1:
        details += f", L1 ratio {penalty.l1_ratio:g}"
    if penalty.rule:
        details += f", chosen by {penalty.fold_count}-fold cross-validation"
        details += " with the one-standard-error rule" if penalty.rule != "cv" else ""
    return f"Coefficients were estimated with {kind} penalty ({details})."


def _describe_covariance(estimate: Estimate, labels: Labels) -> Iterator[str]:
    covariance = estimate.covariance
    if covariance.survey:
        method = "replication" if covariance.survey.replicate_count else "Taylor linearization"
        details = covariance.description.removeprefix("design-based, ").replace(
            "PSU", "primary sampling unit"
        )
        yield f"Design-based standard errors were estimated by {method} ({details})."
    elif covariance.cluster_count and estimate.has_covariance:
        name, (method, _, clusters) = covariance.cluster_name, covariance.description.partition("clustered ")
        clusters = clusters.replace(f"by {name} ", f"by {get_name_label(labels, name)} ", 1)
        suffix = f", using the {method.rstrip(', ')}" if method else ""
        yield f"Standard errors were robust to clustering {clusters}{suffix}."
    elif estimate.is_robust:
        is_modified = estimate.effect_scale == RISK_RATIO and not estimate.model.family.is_probability
        suffix = ", as in modified Poisson regression" if is_modified else ""
        yield f"Standard errors were {covariance.description}{suffix}."


def _describe_inference(fitted: FittedModel, measure: Measure, alpha: float) -> Iterator[str]:
    estimate = fitted.estimate
    effects = f"{measure.scale.name}s"
    if measure.is_standardized:
        effects += ", obtained by standardization over the sample,"
    elif estimate.effect_scope:
        effects = f"{estimate.effect_scope} {effects}"
    if not estimate.has_covariance:
        yield f"We report {effects} without confidence intervals or p-values, which the penalty invalidates."
        return
    if resolve_effect_method(fitted, measure, None) == "profile":
        interval, tests = "profile penalized likelihood", "penalized likelihood-ratio tests"
    else:
        interval = "delta-method" if measure.is_standardized else "Wald"
        tests = "Wald tests" if estimate.df is None else "t and F tests"
    level = format_confidence_level(alpha)
    yield f"We report {effects} with {level} {interval} confidence intervals."
    yield f"P-values are two-sided, from {tests}."
