"""Descriptions of the model, its outcome and its rows, which all tables and plots share."""

import re
from collections.abc import Iterator, Mapping

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.metadata import MatchingInfo, PenaltyInfo, PoolingInfo
from logitstat.report.clustered import format_correlation_lines
from logitstat.report.labels import NO_LABELS, Labels, format_level, get_level_label, get_name_label
from logitstat.utils.formatting import format_count, format_list, format_percent, format_weighted_count
from logitstat.utils.typing import Label

MAX_LISTED_COLUMNS = 12  # keeps the list of incomplete columns to about one line
ROLE_TITLES = frozendict(
    freq_weights="Frequency weights", sampling_weights="Sampling weights", offset="Offset"
)

_CONDITION = re.compile(r"I\(([^()]*[<>=][^()]*)\)")  # a comparison, such as I(status == 2)


def format_formula(estimate: Estimate) -> str:
    design = estimate.design
    return design.formula or f"{design.outcome.name} on {format_count(len(design.factors), 'column')}"


def format_event(estimate: Estimate, labels: Labels = NO_LABELS) -> str:
    """Return "name = event" for a binary outcome, and otherwise the outcome's name."""
    outcome = estimate.design.outcome
    name = get_name_label(labels, outcome.name)
    if outcome.kind != "binary":
        return name
    event = get_level_label(labels, outcome.name, outcome.labels[1])
    if event == "True" and (match := _CONDITION.fullmatch(outcome.name)):
        return match[1] if name == outcome.name else f"{name} ({match[1]})"
    if name != outcome.name and event == format_level(outcome.labels[1]):
        # The label may be a phrase such as "a complication", which cannot precede "=".
        return f"{name} ({outcome.name} = {event})"
    return f"{name} = {event}"


def format_effect_subject(estimate: Estimate, labels: Labels = NO_LABELS) -> str:
    """Return the phrase that completes "Odds ratios for"."""
    prefix = "being in a higher category of " if estimate.design.outcome.kind == "ordered" else ""
    return prefix + format_event(estimate, labels)


def format_class_caption(estimate: Estimate, class_label: Label, labels: Labels = NO_LABELS) -> str:
    outcome = estimate.design.outcome
    compared, base = (
        get_level_label(labels, outcome.name, level)
        for level in (class_label, outcome.labels[outcome.base_index])
    )
    return f"{get_name_label(labels, outcome.name)} = {compared}, against {base}"


def format_outcome_note(estimate: Estimate) -> str:
    """Return a short sentence that names the event, or the outcome if there is no event."""
    has_event = estimate.design.outcome.kind in ("binary", "trials")
    return f"{'Event' if has_event else 'Outcome'}: {format_event(estimate)}."


def format_sample_size(estimate: Estimate, noun: str = "observation") -> str:
    """Return "88 observations", or "975 trials in 88 observations"."""
    size = format_count(estimate.sample.nobs, noun)
    if estimate.design.outcome.kind != "trials":
        return size
    return f"{format_count(sum(estimate.sample.class_counts), 'trial')} in {size}"


def format_outcome_line(estimate: Estimate) -> str:
    """Return the event or the outcome, with its counts."""
    outcome, sample = estimate.design.outcome, estimate.sample
    size = format_sample_size(estimate, "observation" if "freq_weights" in estimate.design.roles else "row")
    if outcome.kind in ("binary", "trials"):
        event_count, total_count = sample.class_counts[1], sum(sample.class_counts)
        percent = format_percent(event_count / total_count)
        if estimate.has_sampling_weights:
            percent += f"; weighted {format_percent(sample.outcome_totals[1] / sum(sample.outcome_totals))}"
        return (
            f"Event: {format_event(estimate)}, in {format_weighted_count(event_count)} of {size} ({percent})"
        )
    line = f"Outcome: {outcome.name}, in {size}"
    if not outcome.labels:
        return line
    classes = [
        f"{label} ({format_weighted_count(count)})"
        for label, count in zip(outcome.labels, sample.class_counts, strict=True)
    ]
    if outcome.kind == "ordered":
        return f"{line}: {' < '.join(classes)}"
    return f"{line}: {', '.join(classes)}; base class {outcome.labels[outcome.base_index]}"


def label_counts(counts: Mapping[str, int], labels: Labels) -> list[tuple[str, int]]:
    """Return each column's label with its count. A role that was passed by value is named as "offset="."""
    return [(get_name_label(labels, name.rstrip("=")), count) for name, count in counts.items()]


def format_column_counts(counts: Mapping[str, int], labels: Labels) -> str:
    """Return a list such as "age: 12, weight: 3", for use in parentheses."""
    items = (f"{name}: {count:,}" for name, count in label_counts(counts, labels))
    return format_list(items, MAX_LISTED_COLUMNS, quote=False)


def format_dropped_lines(estimate: Estimate, labels: Labels = NO_LABELS) -> Iterator[str]:
    sample = estimate.sample
    if role := estimate.design.roles.get("subpopulation"):
        condition = "passed by value" if role.name == "subpopulation" else role.name
        yield f"Subpopulation: {condition}, which excludes {format_count(sample.outside_count, 'row')}"
    if sample.dropped_count:
        counts = (f"{name} ({count:,})" for name, count in label_counts(sample.missing_counts, labels))
        columns = format_list(counts, MAX_LISTED_COLUMNS, quote=False)
        yield f"Dropped {format_count(sample.dropped_count, 'row')} with missing values: {columns}"
    if sample.zero_weight_count:
        yield f"Dropped {format_count(sample.zero_weight_count, 'row')} with a weight or trial count of 0"


def format_reference_lines(estimate: Estimate) -> Iterator[str]:
    design = estimate.design
    reduced_rank_names = {
        name
        for term in design.terms
        for subterm in term.subterms
        for name, is_full_rank in zip(subterm.factors, subterm.is_full_rank, strict=True)
        if not is_full_rank
    }
    references = [
        f"{name} = {coding.levels[coding.reference_index]}"
        for name, coding in design.codings.items()
        if name in reduced_rank_names and coding.levels is not None and coding.matrices is None
    ]
    if references:
        yield f"Reference {'levels' if len(references) > 1 else 'level'}: {', '.join(references)}"


def format_method_lines(estimate: Estimate, labels: Labels = NO_LABELS) -> Iterator[str]:
    """Yield the lines on matching, weights, the offset, the covariance and the estimator."""
    roles = estimate.design.roles
    if estimate.matching:
        yield _format_matching(get_name_label(labels, roles["groups"].name), estimate.matching)
    for role, title in ROLE_TITLES.items():
        if role in roles:
            name = roles[role].name
            yield f"{title}: {'passed by value' if name == role else get_name_label(labels, name)}"
    yield from format_correlation_lines(estimate)
    if estimate.is_robust:
        yield f"Standard errors: {estimate.covariance.description}"
    if estimate.pooling:
        yield _format_imputed_counts(estimate.pooling, labels)
    if estimate.firth or (estimate.pooling and estimate.pooling.is_firth):
        yield "Estimated by Firth's method (penalized likelihood)"
    if estimate.penalty:
        yield _format_penalty(estimate.penalty)


def describe_fit(estimate: Estimate, labels: Labels = NO_LABELS) -> list[str]:
    """Return the lines on dropped rows and on the method, as sentences."""
    lines = [*format_dropped_lines(estimate, labels), *format_method_lines(estimate, labels)]
    return [f"{line.removesuffix('.')}." for line in lines]


def _format_imputed_counts(pooling: PoolingInfo, labels: Labels) -> str:
    counts = [f"{name} ({count:,})" for name, count in label_counts(pooling.imputed_counts, labels)]
    if not counts:
        return "Imputed values: none in this model's columns"
    return f"Imputed values: {format_list(counts, MAX_LISTED_COLUMNS, quote=False)}; counts are averages"


def _format_matching(name: str, matching: MatchingInfo) -> str:
    line = f"Matched on {name}: {format_count(matching.group_count, 'group')}"
    if not (uninformative_count := matching.no_event_count + matching.only_event_count):
        return line
    return (
        f"{line}, of which {format_weighted_count(uninformative_count)} "
        f"{'carries' if uninformative_count == 1 else 'carry'} no information "
        f"({format_weighted_count(matching.no_event_count)} with no event, "
        f"{format_weighted_count(matching.only_event_count)} with only events)"
    )


def _format_penalty(penalty: PenaltyInfo) -> str:
    kind = {0.0: "ridge", 1.0: "lasso"}.get(penalty.l1_ratio, f"elastic net (l1_ratio {penalty.l1_ratio:g})")
    line = f"Penalty: {kind}, strength {penalty.strength:.4g}"
    if not penalty.rule:
        return line
    rule = "minimum loss" if penalty.rule == "cv" else "one-standard-error rule"
    return f"{line}, selected by {penalty.fold_count}-fold cross-validation ({rule})"
