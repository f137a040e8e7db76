"""Whether imputations preserve the terms of an analysis model (congeniality; Meng 1994)."""

from collections.abc import Collection, Iterator

import numpy as np

from logitstat.errors import DataError
from logitstat.formula.contrasts import Term
from logitstat.formula.design import Design
from logitstat.imputation.analysis_model import evaluate_terms, get_term_sources
from logitstat.imputation.completed_data import ImputationModel
from logitstat.sources.memory import MemoryDataset
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array

SPAN_TOLERANCE = 1e-6  # relative residual norm that is rounding error, also in single precision


def validate_compatibility(model: ImputationModel, dataset: MemoryDataset) -> list[str]:
    """Raise DataError if the imputations attenuate a term of `dataset`. Return notes on other omissions."""
    design, outcome = dataset.design, dataset.design.roles["outcome"]
    for name in outcome.info.columns:
        if name not in model.predictor_names:
            reason = model.unused_reasons.get(name, "not a column of the data")
            raise DataError(
                f"The outcome {name} was left out of the imputation ({reason}), which biases the effects of "
                f"imputed columns toward 0. Call {_format_call(design)}, without {name} in exclude=."
            )
    imputed_names = model.methods.keys()
    has_imputed_outcome = not imputed_names.isdisjoint(outcome.info.columns)
    for term in design.predictors:
        sources = get_term_sources(design, [term])
        names = [name for name in (*sources, *outcome.info.columns) if name in imputed_names]
        is_affected = has_imputed_outcome or not imputed_names.isdisjoint(sources)
        is_known = all(name in model.predictor_names for name in sources)
        if is_affected and (is_known or len(sources) > 1) and not _is_preserved(model, dataset, term):
            raise _build_term_error(model, design, term, names)
    omitted_names = [
        name
        for name in design.variables
        if name not in model.predictor_names and model.unused_reasons.get(name) not in ("strata", "clusters")
    ]
    notes = []
    if omitted_names:
        names_text = format_list(omitted_names, quote=False)
        notes.append(
            f"The imputation did not use {names_text}, which can bias the estimates. Pass this model's "
            "formula to impute_missing."
        )
    if (dataset.survey or dataset.clusters or dataset.groupings) and not model.structure:
        keyword = "clusters" if dataset.survey is None else "survey"
        notes.append(
            f"The imputation treated the rows as independent, which can bias the standard errors. Pass "
            f"{keyword}= to impute_missing too."
        )
    return [] if imputed_names.isdisjoint(dataset.spec.columns) else notes


def _format_call(design: Design) -> str:
    return f"ls.impute_missing(data, formula={design.formula!r})"


def _build_term_error(model: ImputationModel, design: Design, term: Term, names: list[str]) -> DataError:
    kind = "interaction" if len(term.factors) > 1 else "curve"
    cause = (
        f"The imputation of {format_list(names, quote=False)} lacked the {kind} {term.name}, which would be "
        "biased toward 0."
    )
    if model.cluster_level_names.intersection(names):
        return DataError(
            f"{cause} A column that is constant within clusters is imputed without the formula. Remove the "
            "term, or impute the data with one row for each cluster."
        )
    return DataError(f"{cause} Impute again with {_format_call(design)}.")


def _is_preserved(model: ImputationModel, dataset: MemoryDataset, term: Term) -> bool:
    """Whether the term is in the imputation's formula, or in the span of the imputation's columns."""
    design, sources = dataset.design, get_term_sources(dataset.design, [term])
    formula_terms = list(_find_formula_terms(model, design, sources))
    if any(set(other.factors) == set(term.factors) for other in formula_terms):
        return True
    if len(sources) == 1 and sources[0] in model.factor_names:
        return True
    columns: list[Array] = [np.ones((1, len(dataset.frame)))]
    for name in sources:
        column = dataset.frame.get_column(name)
        if name in model.factor_names:
            columns.append(np.unique(column.values)[:, None] == column.values)
        elif column.kind == "number" and column.missing is None:
            columns.append((column.values - column.values.mean(dtype=float))[None])
    if model.design is not None and formula_terms:
        columns.append(evaluate_terms(model.design, formula_terms, dataset.frame))
    return _is_in_span(evaluate_terms(design, [term], dataset.frame), np.vstack(columns, dtype=float))


def _find_formula_terms(model: ImputationModel, design: Design, sources: Collection[str]) -> Iterator[Term]:
    """Yield the terms of the imputation's formula that read only `sources`, if it has the same outcome."""
    if model.design is None or model.cluster_level_names.intersection(sources):
        return
    if set(model.design.roles["outcome"].info.columns) == set(design.roles["outcome"].info.columns):
        for term in model.design.predictors:
            if set(get_term_sources(model.design, [term])) <= set(sources):
                yield term


def _is_in_span(columns: Array, basis: Array) -> bool:
    """Both are `(column_count, row_count)`, and `basis` spans the constant."""
    norms = np.linalg.norm(basis, axis=1, keepdims=True)
    basis = np.nan_to_num(basis / norms).T
    centered = (columns - columns.mean(axis=1, keepdims=True)).T
    residuals = centered - basis @ np.linalg.lstsq(basis, centered)[0]
    return bool(np.linalg.norm(residuals) <= SPAN_TOLERANCE * np.linalg.norm(centered))
