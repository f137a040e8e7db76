"""Construction of the Design from the statistics of the rows, and of the training blocks from the Design."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from logitstat.dataset.filtering import FilteredRows
from logitstat.dataset.levels import build_numeric_text_note, encode_levels, order_levels
from logitstat.dataset.sample import SampleSummary, add_count_statistics, summarize_sample
from logitstat.dataset.source_types import learn_column_types
from logitstat.dataset.statistics import DataStatistics, FactorStatistics
from logitstat.dataset.training_rows import get_role_values, multiply_optional
from logitstat.errors import DataError
from logitstat.formula.contrasts import Coding, build_terms, code_levels
from logitstat.formula.design import Design
from logitstat.formula.outcome import Outcome, learn_outcome
from logitstat.formula.random_terms import RandomTerm
from logitstat.formula.spec import ModelSpec
from logitstat.frames.checks import quote_name
from logitstat.frames.columns import to_level_key
from logitstat.linalg.block import Block
from logitstat.utils.formatting import format_count, format_list
from logitstat.utils.validation import validate_choice

MAX_LISTED_COLUMNS = 12

_NUMERIC_CODING = Coding()


def learn_design(spec: ModelSpec, statistics: DataStatistics) -> tuple[Design, SampleSummary]:
    outcome_statistics = _require_rows(spec, statistics)
    outcome_notes = _check_dropped_classes(spec, statistics, outcome_statistics)
    outcome = _learn_outcome(spec, outcome_statistics)
    codings, suffixes, factor_notes = _learn_codings(spec, statistics)

    constants: dict[tuple[str, ...], float] = {
        term: value
        for term in spec.terms
        if len(term) == 1 and len(statistics.factors[term[0]].constants) == 1
        for value in statistics.factors[term[0]].constants
        if value
    }
    needs_intercept = spec.options.has_implicit_intercept and not constants and not spec.has_intercept
    equation_count = len(outcome.labels) - 1 if spec.options.outcome_kind == "classes" else 1
    terms, names = build_terms(((),) * needs_intercept + spec.terms, codings, suffixes, equation_count)
    intercept = next((term for term in terms if not term.factors or term.factors in constants), None)
    design = Design(
        formula=spec.formula,
        outcome=outcome,
        roles=spec.roles,
        factors=spec.factors,
        codings=codings,
        terms=terms,
        names=names,
        intercept_index=intercept.start if intercept else None,
        intercept_value=constants.get(intercept.factors, 1.0) if intercept else 1.0,
        functions=spec.functions,
        column_types=learn_column_types(spec, statistics.sources, codings),
        variable_labels=spec.variable_labels,
        random_terms=tuple(
            RandomTerm(term.grouping, *build_terms(term.terms, codings, suffixes, 1), term.is_correlated)
            for term in spec.random_terms
        ),
    )
    design.random_layout.validate_columns()
    sample = summarize_sample(outcome, statistics, (*outcome_notes, *factor_notes))
    if spec.options.outcome_kind == "count":
        sample = add_count_statistics(sample, outcome, outcome_statistics.counts)
    return design, sample


def build_training_block(design: Design, sample: SampleSummary, rows: FilteredRows) -> Block:
    """Return the design's rows, with the outcome, the weights and the offset."""
    values = {name: encode_levels(design, name, column) for name, column in rows.values.items()}
    y = design.outcome.encode_column(rows.roles["outcome"])
    frequencies, trials, sampling_weights = (
        get_role_values(rows, role) for role in ("freq_weights", "trials", "sampling_weights")
    )
    scaled_weights = None if sampling_weights is None else sampling_weights * sample.weight_scale
    return replace(
        design.build_block(rows.packed_names, rows.matrix, values),
        y=y if trials is None else y / trials,
        weights=multiply_optional(frequencies, trials, scaled_weights),
        frequency_weights=frequencies,
        trials=trials,
        offset=get_role_values(rows, "offset"),
        random_design=design.build_random_design(values, len(rows.frame)),
    )


def _require_rows(spec: ModelSpec, statistics: DataStatistics) -> FactorStatistics:
    """Apply `missing=`, and return the statistics of the outcome if any row remains."""
    if statistics.outcome is not None and not (statistics.dropped_count and spec.options.missing == "raise"):
        return statistics.outcome
    counts = (f"{name} ({count:,})" for name, count in statistics.missing_counts.items())
    cause = "Every weight is 0." if statistics.zero_weight_count else "The data is empty."
    if statistics.outside_count:
        cause = f"The subpopulation ({spec.roles['subpopulation'].name}) has no row with a positive weight."
    if statistics.dropped_count:
        cause = f"Values are missing in {format_list(counts, MAX_LISTED_COLUMNS, quote=False)}."
        if spec.options.missing == "raise":
            raise DataError(f"{cause} Fill or drop them, or pass missing='drop'.")
    raise DataError(f"No rows are left to fit {spec.roles['outcome'].name}. {cause}")


def _check_dropped_classes(
    spec: ModelSpec, statistics: DataStatistics, outcome: FactorStatistics
) -> list[str]:
    """Return a note for each class whose rows were all dropped. Raise DataError if the fit requires it."""
    if not statistics.dropped_classes:
        return []
    kind, name = spec.options.outcome_kind, spec.roles["outcome"].name
    kept_labels = {to_level_key(label) for label, pair in outcome.counts.items() if pair[0]}
    if kind == "count" and kept_labels - {0, 1}:
        return []
    notes = []
    for label, counts in statistics.dropped_classes.items():
        if label in kept_labels:
            continue
        description = f"{name} = {label!r}" if kind != "trials" else "an event" if label else "a non-event"
        causes = sorted(counts, key=counts.__getitem__, reverse=True)
        details = (f"{cause} in {format_count(counts[cause], 'row')}" for cause in causes)
        summary = format_list(details, MAX_LISTED_COLUMNS, quote=False)
        note = f"Every row with {description} was dropped: {summary}."
        if len(kept_labels) < 2 or (kind == "classes" and label == spec.options.outcome_choice):
            raise DataError(f"{note} The fit requires that class. Fill those values, or remove the column.")
        notes.append(note)
    return notes if kind in ("classes", "ordered") else []


def _learn_outcome(spec: ModelSpec, statistics: FactorStatistics) -> Outcome:
    form = next(iter(statistics.forms))
    return learn_outcome(
        spec.roles["outcome"].name,
        spec.options.outcome_kind,
        {label: pair[0] for label, pair in statistics.counts.items()},
        form.kind == "category",
        form.is_ordered,
        spec.options.outcome_choice,
    )


def _learn_codings(
    spec: ModelSpec, statistics: DataStatistics
) -> tuple[dict[str, Coding], dict[str, Sequence[list[str]]], list[str]]:
    """Return each factor's coding, the column name suffixes of the categorical ones, and any notes."""
    references = _resolve_references(spec, statistics)
    codings, suffixes, notes = {}, {}, []
    for name, (forms, counts, _) in statistics.factors.items():
        if len(forms) > 1 and len({form.kind == "number" for form in forms}) > 1:
            raise DataError(
                f"{name} holds numbers in some partitions and labels in others. Give it one dtype."
            )
        kind, _, column_count, is_single_precision = next(iter(forms))
        if kind == "number":
            is_default = column_count == 1 and not is_single_precision
            codings[name] = (
                _NUMERIC_CODING
                if is_default
                else Coding(column_count, is_single_precision=is_single_precision)
            )
            continue
        factor, contrast = spec.factors[name], spec.contrasts.get(name, (None, None))[0]
        levels = order_levels(spec, factor, kind, counts, statistics.row_count)
        codings[name], suffixes[name] = code_levels(name, levels, contrast, references.get(name))
        if note := build_numeric_text_note(factor, kind, levels):
            notes.append(note)
    return codings, suffixes, notes


def _resolve_references(spec: ModelSpec, statistics: DataStatistics) -> dict[str, Any]:
    """Return the levels of `reference=` by factor name. Its keys name factors or their columns."""
    references = spec.options.reference
    if not references:
        return {}
    factors = [
        spec.factors[name]
        for name, factor_statistics in statistics.factors.items()
        if factor_statistics.counts
    ]
    keys = {
        factor.name: factor.info.columns[0] if factor.info.is_bare_column else factor.name
        for factor in factors
    }
    choices = list(dict.fromkeys([*keys.values(), *keys]))
    for key in references:
        if key in spec.factors and key not in keys:
            raise DataError(
                f"{key} is numeric, so it has no reference level. Write C({quote_name(key)}) for levels."
            )
        validate_choice("categorical variable in reference=", key, choices)
    return {name: references.get(name, references.get(column)) for name, column in keys.items()}
